//! Helm's plugin folders.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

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

pub fn named(folders: &[PathBuf], name: &str) -> Vec<Plugin> {
    let entries = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let plugins = entries.filter_map(|entry| {
        let plugin: Plugin = yaml_serde::from_slice(&fs::read(entry.path().join("plugin.yaml")).ok()?).ok()?;
        Some(Plugin { folder: entry.path(), ..plugin })
    });
    plugins.filter(|plugin| plugin.name == name).collect()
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
