//! What the judge reads of the plugin's JSON report. Plain Helm writes none, which counts as an empty one.

use derive_more::Display;
use serde::Deserialize;

use super::stop::Target;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Report {
    pub stops: Vec<Entry>,
    /// The stops that `--allow` lifted.
    pub allowed: Vec<Entry>,
    renewed: Vec<Entry>,
    replaced: Vec<Entry>,
}

#[derive(Deserialize, Display)]
#[display("{object} {path} ({cause})")]
pub struct Entry {
    /// `Kind/name`.
    object: String,
    /// It is empty if the entry is about the whole object.
    path: String,
    /// The rule that stops the upgrade. Only stops have one.
    #[serde(default)]
    pub cause: String,
}

impl Report {
    /// Tells whether the report says that the value in one of these places is given up.
    pub fn announces(&self, targets: &[Target]) -> bool {
        self.renewed.iter().chain(&self.replaced).chain(&self.allowed).any(|entry| entry.names_one_of(targets))
    }
}

impl Entry {
    pub fn names_one_of(&self, targets: &[Target]) -> bool {
        targets.iter().filter(|target| target.object == self.object).any(|target| match &target.key {
            Some(key) => has_key(&self.path, key),
            None => self.path.is_empty(),
        })
    }
}

/// Tells whether `key` stands in `path`, and not just as the beginning of a longer key.
fn has_key(path: &str, key: &str) -> bool {
    let continues_a_key = |next: char| next.is_alphanumeric() || next == '_';
    path.match_indices(key).any(|(at, _)| !path[at + key.len()..].starts_with(continues_a_key))
}
