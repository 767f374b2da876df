//! This module rebuilds the text that the deployed digest was computed from. It starts from the text behind the new
//! digest, and undoes only differences that are excused. If the result hashes to the deployed digest, nothing else in
//! the text has changed.

use std::collections::{HashMap, HashSet, VecDeque};

use super::search::hashes_to;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::{Judged, Object, Position, folder_of};
use crate::verdict::finding::Change;
use crate::verdict::rules::{flux_label, version_label};

/// A line as it is deployed, and the template file that it came from.
type DeployedLine<'a> = (&'a str, &'a str);

/// The excused differences of a release, arranged so that they can be undone in a hashed text.
pub struct PutBack<'a> {
    changes: &'a [Change],
    /// For each rendered line, the deployed lines that it replaces. They come only from objects with no real change.
    lines: HashMap<&'a str, Vec<DeployedLine<'a>>>,
}

impl<'a> PutBack<'a> {
    /// Collects the changed lines of all objects whose differences are all excused.
    pub fn new(changes: &'a [Change]) -> Self {
        let mut lines: HashMap<&str, Vec<DeployedLine>> = HashMap::new();
        for (old, new) in changes.iter().filter_map(excused_sides) {
            for (before, after) in replaced_lines(&old.document, &new.document) {
                let known = lines.entry(after).or_default();
                if !known.iter().any(|(line, _)| *line == before) {
                    known.push((before, &new.source));
                }
            }
        }
        Self { changes, lines }
    }

    /// Tries to turn `text` into one that hashes to the deployed `digest`, and returns the keys of the lines that it
    /// had to put back. Returns `None` if it does not succeed.
    ///
    /// `source` is the template file of the object that has the digest. `is_from_release` says that the text is an
    /// object or a chart's file. That may have been checked out with other line endings, so both LF and CRLF are tried.
    pub fn reproduce(
        &self,
        text: &str,
        digest: &str,
        source: &str,
        covered: &[Position<Judged>],
        is_from_release: bool,
    ) -> Option<Vec<String>> {
        let endings: [fn(&str) -> String; 3] =
            [str::to_owned, |text| text.replace("\r\n", "\n"), |text| text.replace("\r\n", "\n").replace('\n', "\r\n")];
        let mut endings = endings.into_iter().take(if is_from_release { 3 } else { 1 });
        let old_text =
            endings.find_map(|convert_endings| self.old_text(text, digest, source, covered, convert_endings))?;
        Some(changed_keys(&old_text, text))
    }

    /// Returns the text that hashes to the deployed `digest`, if one of three ways gives it: putting back single lines,
    /// whole documents, or only the version labels.
    fn old_text(
        &self,
        text: &str,
        digest: &str,
        source: &str,
        covered: &[Position<Judged>],
        convert_endings: fn(&str) -> String,
    ) -> Option<String> {
        let whole_documents = || {
            let sides = covered.iter().filter_map(|at| excused_sides(&self.changes[*at]));
            sides.fold(convert_endings(text), |text, (old, new)| {
                text.replace(&convert_endings(new.document.trim()), old.document.trim())
            })
        };
        // A post-renderer may have rewritten the objects, so that their lines are not those that were hashed.
        let labels_alone = || {
            let mut sides = covered.iter().filter_map(|at| self.changes[*at].pair.both());
            sides.try_fold(convert_endings(text), |text, (old, new)| with_labels_of(old, new, text))
        };
        let matches = |old: &String| hashes_to(old, digest);
        Some(self.line_by_line(&convert_endings(text), source))
            .filter(matches)
            .or_else(|| Some(whole_documents()).filter(matches))
            .or_else(|| labels_alone().filter(matches))
    }

    /// Returns `text` with each line that has an excused change as it is deployed. Where several deployed lines are
    /// possible, one from the same folder as `source` is preferred.
    fn line_by_line(&self, text: &str, source: &str) -> String {
        let put_back = |line: &str| {
            let known = self.lines.get(line.trim())?;
            let (before, _) = known.iter().find(|(_, from)| folder_of(from) == folder_of(source)).or(known.first())?;
            Some(line.replacen(line.trim(), before, 1))
        };
        text.split_inclusive('\n').map(|line| put_back(line).unwrap_or_else(|| line.to_owned())).collect()
    }
}

/// Returns `text` with the version labels of `old` in place of those of `new`. Returns `None` if the two objects differ
/// in anything else.
pub fn with_labels_of(old: &Object, new: &Object, text: String) -> Option<String> {
    let found = differences(&old.stored_tree(), &new.stored_tree(), ItemMatching::ByName);
    // Flux's labels are passed over, because the chart hashed its text before Flux added them.
    found.iter().filter(|difference| !flux_label::is_dropped_label(difference)).try_fold(text, |text, difference| {
        let [.., "labels", key] = difference.path.keys()[..] else { return None };
        if !version_label::KEYS.contains(&key) {
            return None;
        }
        let (old, new) = difference.strings()?;
        let put_back = |line: &str| if key_of(line.trim()) == key { line.replace(new, old) } else { line.to_owned() };
        Some(text.split_inclusive('\n').map(put_back).collect())
    })
}

/// Returns the old and the new object, if they have findings, none of those is real, and neither is an item of a list.
fn excused_sides(change: &Change) -> Option<(&Object, &Object)> {
    let is_excused = !change.findings.is_empty() && !change.is_real();
    if !is_excused {
        return None;
    }
    change.pair.both().filter(|(old, new)| !old.is_in_list() && !new.is_in_list())
}

/// Returns the YAML key of a trimmed line. For a comment it returns `#`, and for a line with no key the line's text.
fn key_of(line: &str) -> &str {
    let key = if line.starts_with('#') { "#" } else { line.split_once(':').map_or(line, |(key, _)| key) };
    key.trim_start_matches("- ").trim_matches(['"', '\''])
}

/// Returns the lines that only one side has, as pairs of old and new. Lines with the same key are paired in order.
fn replaced_lines<'t>(old: &'t str, new: &'t str) -> Vec<(&'t str, &'t str)> {
    let [in_old, in_new] = [old, new].map(|text| text.lines().map(str::trim).collect::<HashSet<_>>());
    let mut gone: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in old.lines().map(str::trim).filter(|line| !in_new.contains(line)) {
        gone.entry(key_of(line)).or_default().push_back(line);
    }
    let arrived = new.lines().map(str::trim).filter(|line| !in_old.contains(line));
    arrived.filter_map(|line| Some((gone.get_mut(key_of(line))?.pop_front()?, line))).collect()
}

/// Returns the keys of the lines that `new` has in place of lines of `old`, sorted and each only once.
pub fn changed_keys(old: &str, new: &str) -> Vec<String> {
    let mut keys: Vec<String> = replaced_lines(old, new).into_iter().map(|(_, line)| key_of(line).to_owned()).collect();
    keys.sort();
    keys.dedup();
    keys
}
