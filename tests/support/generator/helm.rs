//! The Helm on PATH, with the plugin in a folder of its own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::files::Files;

pub struct Helm {
    home: TempDir,
    kubeconfig: PathBuf,
    pub is_4: bool,
}

impl Helm {
    pub fn new(sandbox: &Path, kubeconfig: &Path) -> Result<Self> {
        let home = tempfile::tempdir_in(sandbox)?;
        let plugin = home.path().join("plugins/nochange");
        fs::create_dir_all(plugin.join("bin"))?;
        fs::write(plugin.join("plugin.yaml"), include_str!("../../../plugin.yaml"))?;
        symlink(env!("CARGO_BIN_EXE_helm-nochange"), plugin.join("bin/helm-nochange"))?;
        let is_4 = succeed(Command::new("helm").args(["version", "--short"]))?.starts_with("v4");
        Ok(Self { home, kubeconfig: kubeconfig.into(), is_4 })
    }

    /// Writes out a chart and values, and makes the command that gives them to `helm` with these words.
    pub fn command(&self, words: &[&str], namespace: &str, chart: &Files, values: &Value) -> Result<Command> {
        let folder = self.home.path().join("work");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        for (name, text) in chart {
            let file = folder.join("app").join(name);
            fs::create_dir_all(file.parent().context("no folder")?)?;
            fs::write(file, text)?;
        }
        fs::write(folder.join("values.json"), values.to_string())?;
        let mut command = Command::new("helm");
        command.args(words).args(["web", "./app", "--values=values.json", "--namespace", namespace]);
        command.env("HELM_PLUGINS", self.home.path().join("plugins")).env("KUBECONFIG", &self.kubeconfig);
        command.current_dir(folder).stdin(Stdio::null());
        Ok(command)
    }

    /// A file that the last command wrote.
    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.home.path().join("work").join(name)).ok()
    }
}

pub fn succeed(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run helm")?;
    let words: Vec<_> = command.get_args().collect();
    ensure!(output.status.success(), "helm {words:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
