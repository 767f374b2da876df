//! Running Helm and the plugin, and printing tables.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

pub const BINARY: &str = env!("CARGO_BIN_EXE_helm-nochange");

pub fn succeed(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = command.output().with_context(|| format!("{command:?}"))?;
    ensure!(status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&stderr));
    Ok(String::from_utf8(stdout)?)
}

/// Returns the seconds that a command takes. It has to exit with `code`, so that no failure is timed.
pub fn seconds(command: &mut Command, code: i32) -> Result<f64> {
    let started = Instant::now();
    let Output { status, stderr, .. } = command.output()?;
    ensure!(status.code() == Some(code), "{command:?} ended with {status}: {}", String::from_utf8_lossy(&stderr));
    Ok(started.elapsed().as_secs_f64())
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    println!("\n| {} |\n|---|{}", header.join(" | "), "--:|".repeat(header.len() - 1));
    rows.into_iter().for_each(|row| println!("| {} |", row.join(" | ")));
}

/// The Helm on PATH, with a plugin folder of its own.
pub struct Helm {
    scratch: tempfile::TempDir,
    pub is_4: bool,
}

impl Helm {
    /// Installs the plugin.
    pub fn with_plugins() -> Result<Self> {
        let helm = Self::without_plugins()?;
        let plugin = helm.add_plugin("nochange", include_str!("../../plugin.yaml"))?;
        fs::create_dir(plugin.join("bin"))?;
        symlink(BINARY, plugin.join("bin/helm-nochange"))?;
        symlink("helm-nochange", helm.wrapper())?;
        Ok(helm)
    }

    /// Installs helm-diff from its binary, and not the plugin.
    pub fn with_helm_diff(binary: &Path) -> Result<Self> {
        let helm = Self::without_plugins()?;
        let plugin = helm.add_plugin("diff", "{name: diff, version: 3.15.11, command: '${HELM_PLUGIN_DIR}/diff'}")?;
        symlink(binary, plugin.join("diff"))?;
        eprint!("helm-diff {}", succeed(&mut helm.command("helm diff version"))?);
        Ok(helm)
    }

    fn without_plugins() -> Result<Self> {
        let is_4 = succeed(Command::new("helm").args(["version", "--short"]))?.starts_with("v4");
        Ok(Self { scratch: tempfile::tempdir()?, is_4 })
    }

    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// Returns the program that helmfile runs in Helm's place, once the plugin is installed.
    pub fn wrapper(&self) -> PathBuf {
        self.folder().join("plugins/nochange/bin/helm-nochange-wrapper")
    }

    pub fn add_plugin(&self, name: &str, manifest: &str) -> Result<PathBuf> {
        let folder = self.folder().join("plugins").join(name);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("plugin.yaml"), manifest)?;
        Ok(folder)
    }

    /// `words` is a program and its arguments, split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut words = words.split_whitespace();
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(self.folder()).env("HELM_PLUGINS", self.folder().join("plugins"));
        command
    }

    /// The flags that make this program Helm's post-renderer, with `verb` and our folder as its arguments.
    pub fn post_renderer(&self, verb: &str) -> Result<Vec<String>> {
        let mut program = env::current_exe()?.to_string_lossy().into_owned();
        if self.is_4 {
            let manifest = serde_json::json!({
                "name": verb, "version": "1.0.0", "apiVersion": "v1", "type": "postrenderer/v1", "runtime": "subprocess",
                "runtimeConfig": {"platformCommand": [{"command": program}]},
            });
            self.add_plugin(verb, &manifest.to_string())?;
            program = verb.to_owned();
        }
        let arguments = [verb.to_owned(), self.folder().display().to_string()]
            .map(|argument| format!("--post-renderer-args={argument}"));
        Ok([format!("--post-renderer={program}")].into_iter().chain(arguments).collect())
    }

    /// Returns the flag with which `helm template` asks the cluster.
    pub fn validating(&self) -> &'static str {
        if self.is_4 { "--dry-run=server" } else { "--validate" }
    }
}
