//! The files that the copy has beside the chart's own: our helpers, the first file to be rendered, and the last.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::*;
use serde_json::{Value, json};

use super::log::{CopyInput, LOG_END, LOG_START};
use super::{Templates, bytes, skeleton};

/// Helm refuses a file of more than 5 MiB, so the state is spread over files of this size.
const STATE_BYTES_PER_FILE: usize = 1 << 20;
const HELPERS: &str = "templates/_nochange.tpl";
const STATE: &str = "templates/_nochange-state";

/// How the log leaves Helm.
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

/// What the helpers in `runtime.tpl` need to know about the rewritten chart.
pub struct Runtime<'a> {
    /// The file that creates the state.
    pub first_file: &'a str,
    /// The helpers that log one function each, by name.
    pub helpers: &'a BTreeMap<String, String>,
    /// The sites that have a helper which draws samples.
    pub sampled: &'a BTreeSet<usize>,
    /// The sites whose labels change from render to render.
    pub moving: &'a BTreeSet<usize>,
    /// The helpers and files that take the state with their argument.
    pub with_state: Vec<&'a str>,
    /// The rewritten skeletons for `tpl`, by the digest of each as it was.
    pub texts: &'a BTreeMap<String, String>,
}

/// Returns a path for a file that Helm renders before all others. It renders the deepest paths first.
pub fn first_file(templates: &Templates) -> String {
    let depth = templates.iter().map(|(path, _)| path.matches('/').count()).max().unwrap_or(0);
    format!("templates/{}first.yaml", "nochange/".repeat(depth))
}

/// Returns the paths of the added files, so that one can see beforehand whether `.helmignore` may hide one.
pub fn paths(first_file: &str) -> [String; 5] {
    [HELPERS, &state_file(0), first_file, Outlet::Notes.path(), Outlet::Comment.path()].map(str::to_owned)
}

fn state_file(number: usize) -> String {
    format!("{STATE}-{number}.tpl")
}

pub fn define(name: &str, body: &str) -> String {
    format!("{{{{ define \"{name}\" }}}}{body}{{{{ end }}}}")
}

/// Returns a map that has these keys, since templates have no sets.
fn set(keys: impl IntoIterator<Item = impl ToString>) -> Value {
    keys.into_iter().map(|key| (key.to_string(), true)).collect()
}

impl Runtime<'_> {
    /// Returns the files by their path in the chart.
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

    fn state(&self, given: &CopyInput) -> Value {
        let sampled = if given.results.is_empty() || given.with_samples { set(self.sampled) } else { json!({}) };
        // JSON has lost the bytes of a result that is not UTF-8. Such a step runs again, on what its operands are given.
        let is_whole = |value: &Value| !value.as_str().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER));
        let results: BTreeMap<_, _> = given.results.iter().filter(|(_, result)| is_whole(&result.value)).collect();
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
