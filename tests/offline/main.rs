//! The binary alone, with no Helm and no cluster.

mod comment;
mod display;
mod files;
mod links;
mod rules;
#[path = "../support/run.rs"]
mod run;
#[path = "../support/schema.rs"]
mod schema;
mod schemas;
mod snapshots;
mod structure;
mod usage;

use std::fs;
use std::process::Command;

use run::Run;

const OLD: &str = include_str!("../../examples/old.yaml");
const NEW: &str = include_str!("../../examples/new.yaml");

struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
        Self(folder)
    }

    fn of(old: &str, new: &str) -> Self {
        Self::with(&[("old", old.as_bytes()), ("new", new.as_bytes())])
    }

    fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_helm-nochange"));
        command.args(words.split_whitespace()).current_dir(&self.0).env_clear();
        command
    }

    fn run(&self, words: &str) -> Run {
        Run::of(&mut self.command(words))
    }
}

fn compare(old: &str, new: &str, flags: &str) -> Run {
    Folder::of(old, new).run(&format!("compare old new {flags}"))
}

fn config_map(name: &str, data: serde_json::Value) -> String {
    serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}).to_string()
}
