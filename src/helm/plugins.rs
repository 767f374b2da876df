//! This module finds the plugins in Helm's plugin folders, and reads how to run them.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use anyhow::Result;
use lazy_regex::regex;
use regex::Captures;
use serde::Deserialize;

use super::Helm;

/// An installed Helm plugin, as its `plugin.yaml` describes it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Plugin {
    pub name: String,
    pub version: String,
    /// How Helm 4 runs the plugin, which is `subprocess` for a program.
    runtime: String,
    runtime_config: RuntimeConfig,
    /// The folder that holds its `plugin.yaml`.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RuntimeConfig {
    platform_command: Vec<PlatformCommand>,
}

/// A plugin's command for one platform. An empty `os` or `arch` fits any.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PlatformCommand {
    os: String,
    arch: String,
    command: String,
    args: Vec<String>,
}

/// Returns Helm's plugin folders, from `HELM_PLUGINS` or else from `helm env`.
pub fn folders(helm: &Helm) -> Result<Vec<PathBuf>> {
    let list = match env::var_os("HELM_PLUGINS").filter(|list| !list.is_empty()) {
        Some(list) => list,
        None => String::from_utf8(helm.output("env", &["HELM_PLUGINS"])?)?.trim_end().into(),
    };
    Ok(env::split_paths(&list).collect())
}

/// Returns the plugins in these folders, and passes over whatever cannot be read.
fn plugins_in(folders: &[PathBuf]) -> impl Iterator<Item = Plugin> {
    let entries = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    entries.filter_map(|entry| {
        let plugin: Plugin = yaml_serde::from_slice(&fs::read(entry.path().join("plugin.yaml")).ok()?).ok()?;
        Some(Plugin { folder: entry.path(), ..plugin })
    })
}

/// Returns all plugins of this name, in the order of the folders.
pub fn named(folders: &[PathBuf], name: &str) -> Vec<Plugin> {
    plugins_in(folders).filter(|plugin| plugin.name == name).collect()
}

/// Links the plugins of all `folders` into `target`, so that one folder has them all. Helm 4 does not split
/// `HELM_PLUGINS` when it looks for a downloader.
pub fn link_into(target: &Path, folders: &[PathBuf]) -> io::Result<()> {
    // Helm refuses a folder in which two plugins have one name.
    let mut names: HashSet<String> = plugins_in(&[target.to_owned()]).map(|plugin| plugin.name).collect();
    for plugin in plugins_in(folders).filter(|plugin| names.insert(plugin.name.clone())) {
        let link = target.join(plugin.folder.file_name().unwrap_or_default());
        if !link.exists() {
            symlink(path::absolute(&plugin.folder)?, link)?;
        }
    }
    Ok(())
}

impl Plugin {
    /// Returns the environment variables in which Helm tells a plugin its name and its folder.
    pub fn variables(&self) -> HashMap<String, String> {
        [
            ("HELM_PLUGIN_NAME".into(), self.name.clone()),
            ("HELM_PLUGIN_DIR".into(), self.folder.to_string_lossy().into_owned()),
        ]
        .into()
    }

    /// Returns the program and arguments of a Helm 4 plugin for this platform, with variables expanded. Returns `None`
    /// if the plugin does not run as a process, or has no command that fits.
    pub fn command(&self) -> Option<Vec<String>> {
        if self.runtime != "subprocess" {
            return None;
        }
        let os = env::consts::OS.replace("macos", "darwin");
        let arch = env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
        let fits = |wanted: &str, own: &str| wanted.is_empty() || wanted.eq_ignore_ascii_case(own);
        let fitting = self
            .runtime_config
            .platform_command
            .iter()
            .filter(|entry| fits(&entry.os, &os) && fits(&entry.arch, &arch));
        let entry = fitting.min_by_key(|entry| (entry.os.is_empty(), entry.arch.is_empty()))?;

        let own = self.variables();
        let value = |found: &Captures| {
            let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
            own.get(name).cloned().or_else(|| env::var(name).ok()).unwrap_or_default()
        };
        let words = entry.command.split(' ').chain(entry.args.iter().map(String::as_str));
        Some(words.map(|word| regex!(r"\$\{(\w+)\}|\$(\w+)").replace_all(word, value).into_owned()).collect())
    }
}
