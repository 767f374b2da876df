//! This module writes the files that are added to the copy, which is the rewritten chart that logs its calls. They are
//! our helpers, the initial state, a first file that loads the state, and a last file that prints the log.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::*;
use serde_json::{Value, json};

use super::log::{CopyInput, LOG_END, LOG_START};
use super::{Templates, bytes, skeleton};

/// The most bytes of the encoded state that go into one file. Helm refuses a file of more than 5 MiB, so the state is
/// spread over several.
const STATE_BYTES_PER_FILE: usize = 1 << 20;
/// The path of the file with our helpers.
const HELPERS: &str = "templates/_nochange.tpl";
/// The start of the paths of the files with the initial state.
const STATE: &str = "templates/_nochange-state";

/// The part of Helm's output in which the copy prints its log.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlet {
    /// The log is in the notes, so it is no object and passes no post-renderer.
    Notes,
    /// The log is a comment in the manifest, because `helm template` prints no notes.
    Comment,
}

impl Outlet {
    /// Returns the file that prints the log. Helm renders the files of one folder in reverse order of their names, so
    /// this name makes it the last.
    fn path(self) -> &'static str {
        match self {
            Self::Notes => "templates/!NOTES.txt",
            Self::Comment => "templates/!log.yaml",
        }
    }
}

/// The facts about the rewritten chart that the helpers in `runtime.tpl` need.
pub struct Runtime<'a> {
    /// The path of the added file that creates the state.
    pub first_file: &'a str,
    /// The bodies of the helpers that log one function each, by name.
    pub helpers: &'a BTreeMap<String, String>,
    /// The sites that have a helper which generates samples of their results.
    pub sampled: &'a BTreeSet<usize>,
    /// The sites whose labels differ between renders, and so are left out of identities.
    pub moving: &'a BTreeSet<usize>,
    /// The names of the helpers and files that take the state with their argument.
    pub with_state: Vec<&'a str>,
    /// The rewritten skeletons of the texts for `tpl`, by the digest of the original skeleton.
    pub texts: &'a BTreeMap<String, String>,
}

/// Returns a path for a file that Helm renders before all others. Helm renders the deepest paths first, so this one is
/// deeper than any in the chart.
pub fn first_file(templates: &Templates) -> String {
    let depth = templates.iter().map(|(path, _)| path.matches('/').count()).max().unwrap_or(0);
    format!("templates/{}first.yaml", "nochange/".repeat(depth))
}

/// Returns the paths of the added files, so that a caller can check beforehand whether `.helmignore` may hide one.
pub fn paths(first_file: &str) -> [String; 5] {
    [HELPERS, &state_file(0), first_file, Outlet::Notes.path(), Outlet::Comment.path()].map(str::to_owned)
}

fn state_file(number: usize) -> String {
    format!("{STATE}-{number}.tpl")
}

/// Returns the template text that defines a helper with this name and body.
pub fn define(name: &str, body: &str) -> String {
    format!("{{{{ define \"{name}\" }}}}{body}{{{{ end }}}}")
}

/// Returns a map that has these keys, for use as a set. Templates have no sets.
fn set(keys: impl IntoIterator<Item = impl ToString>) -> Value {
    keys.into_iter().map(|key| (key.to_string(), true)).collect()
}

impl Runtime<'_> {
    /// Returns the added files for a render with this input, each as its path in the chart and its text.
    pub fn files(&self, given: &CopyInput, outlet: Outlet) -> Vec<(String, String)> {
        let helpers: String = self.helpers.iter().map(|(name, body)| define(name, body)).collect();
        let mut files = vec![(HELPERS.to_owned(), include_str!("runtime.tpl").to_owned() + &helpers)];

        let state = BASE64_STANDARD.encode(self.state(given).to_string());
        let mut parts = String::new();
        for (number, part) in state.as_bytes().chunks(STATE_BYTES_PER_FILE).enumerate() {
            let name = format!("nochange.state.{number}");
            files.push((state_file(number), define(&name, &String::from_utf8_lossy(part))));
            parts += &format!(" (include \"{name}\" .)");
        }
        let first = format!(r#"{{{{ print{parts} | b64dec | fromJson | list . | include "nochange.first" }}}}"#);
        let revision = given.revision.map(|number| format!(r#"{{{{ $_ := set .Release "Revision" {number} }}}}"#));
        files.push((self.first_file.to_owned(), revision.unwrap_or_default() + &first));
        files.push((outlet.path().to_owned(), format!(r#"{LOG_START}{{{{ include "nochange.last" . }}}}{LOG_END}"#)));
        files
    }

    /// Returns the state with which a render begins. The helpers in `runtime.tpl` read its keys.
    fn state(&self, given: &CopyInput) -> Value {
        let sampled = if given.results.is_empty() || given.with_samples { set(self.sampled) } else { json!({}) };
        // A result that was not UTF-8 has lost bytes in the log's JSON, so it is not given back. Its step runs again,
        // on the results that its operands are given.
        let is_intact = |value: &Value| !value.as_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER));
        let results: BTreeMap<_, _> = given.results.iter().filter(|(_, result)| is_intact(&result.value)).collect();
        let texts = self.texts.iter().map(|(digest, text)| (digest, BASE64_STANDARD.encode(bytes::encode(text))));
        json!({
            "log": {}, "counts": {}, "lastArgs": {}, "samples": {}, "seen": {},
            "given": results, "clock": given.clock, "reversed": given.reverses_maps, "cluster": given.cluster,
            "unseen": set(&given.unseen),
            "sampled": sampled, "moving": set(self.moving), "takesState": set(&self.with_state),
            "texts": Value::from_iter(texts), "gap": skeleton::GAP, "action": skeleton::ACTION,
        })
    }
}
