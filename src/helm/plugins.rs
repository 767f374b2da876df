//! Helm's plugin folders.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::symlink;
use std::path::{self, Path, PathBuf};
use std::{env, fs, io};

use anyhow::Result;
use lazy_regex::regex;
use regex::Captures;
use serde::Deserialize;

use super::Helm;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Plugin {
    pub name: String,
    pub version: String,
    runtime: String,
    runtime_config: RuntimeConfig,
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RuntimeConfig {
    platform_command: Vec<PlatformCommand>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PlatformCommand {
    os: String,
    arch: String,
    command: String,
    args: Vec<String>,
}

pub fn folders(helm: &Helm) -> Result<Vec<PathBuf>> {
    let list = match env::var_os("HELM_PLUGINS").filter(|list| !list.is_empty()) {
        Some(list) => list,
        None => String::from_utf8(helm.output("env", &["HELM_PLUGINS"])?)?.trim_end().into(),
    };
    Ok(env::split_paths(&list).collect())
}

fn all(folders: &[PathBuf]) -> impl Iterator<Item = Plugin> {
    let entries = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    entries.filter_map(|entry| {
        let plugin: Plugin = yaml_serde::from_slice(&fs::read(entry.path().join("plugin.yaml")).ok()?).ok()?;
        Some(Plugin { folder: entry.path(), ..plugin })
    })
}

pub fn named(folders: &[PathBuf], name: &str) -> Vec<Plugin> {
    all(folders).filter(|plugin| plugin.name == name).collect()
}

/// Makes `target` stand for all of `folders`, since Helm 4 does not split `HELM_PLUGINS` to look for a downloader.
pub fn link_into(target: &Path, folders: &[PathBuf]) -> io::Result<()> {
    // Helm refuses a folder in which two plugins have one name.
    let mut names: HashSet<String> = all(&[target.to_owned()]).map(|plugin| plugin.name).collect();
    for plugin in all(folders).filter(|plugin| names.insert(plugin.name.clone())) {
        let link = target.join(plugin.folder.file_name().unwrap_or_default());
        if !link.exists() {
            symlink(path::absolute(&plugin.folder)?, link)?;
        }
    }
    Ok(())
}

impl Plugin {
    pub fn variables(&self) -> HashMap<String, String> {
        [
            ("HELM_PLUGIN_NAME".into(), self.name.clone()),
            ("HELM_PLUGIN_DIR".into(), self.folder.to_string_lossy().into_owned()),
        ]
        .into()
    }

    /// The program and arguments of a Helm 4 plugin that runs as a process.
    pub fn command(&self) -> Option<Vec<String>> {
        let os = env::consts::OS.replace("macos", "darwin");
        let arch = env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
        let fits = |wanted: &str, own: &str| wanted.is_empty() || wanted.eq_ignore_ascii_case(own);
        let fitting = self
            .runtime_config
            .platform_command
            .iter()
            .filter(|entry| fits(&entry.os, &os) && fits(&entry.arch, &arch));
        let entry = fitting
            .min_by_key(|entry| (entry.os.is_empty(), entry.arch.is_empty()))
            .filter(|_| self.runtime == "subprocess")?;

        let own = self.variables();
        let value = |found: &Captures| {
            let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
            own.get(name).cloned().or_else(|| env::var(name).ok()).unwrap_or_default()
        };
        let words = entry.command.split(' ').chain(entry.args.iter().map(String::as_str));
        Some(words.map(|word| regex!(r"\$\{(\w+)\}|\$(\w+)").replace_all(word, value).into_owned()).collect())
    }
}
