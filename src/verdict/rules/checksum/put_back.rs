//! Rebuilding the text that the deployed digest was taken of, by undoing excused differences alone.

use std::collections::{HashMap, HashSet, VecDeque};

use super::search::hashes_to;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::{Judged, Object, Position, folder_of};
use crate::verdict::finding::Change;
use crate::verdict::rules::{flux_label, version_label};

/// A line as it is deployed, and the template file that it came from.
type Deployed<'a> = (&'a str, &'a str);

pub struct PutBack<'a> {
    changes: &'a [Change],
    /// By the line as it is rendered, from objects with no real difference.
    lines: HashMap<&'a str, Vec<Deployed<'a>>>,
}

impl<'a> PutBack<'a> {
    pub fn new(changes: &'a [Change]) -> Self {
        let mut lines: HashMap<&str, Vec<Deployed>> = HashMap::new();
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

    /// The keys of the lines that were put back, if that gives text which hashes to `digest`.
    /// If the text is the release's own, it may have been checked out with other line endings.
    pub fn reproduce(
        &self,
        text: &str,
        digest: &str,
        source: &str,
        covered: &[Position<Judged>],
        is_own: bool,
    ) -> Option<Vec<String>> {
        let endings: [fn(&str) -> String; 3] =
            [str::to_owned, |text| text.replace("\r\n", "\n"), |text| text.replace("\r\n", "\n").replace('\n', "\r\n")];
        let mut endings = endings.into_iter().take(if is_own { 3 } else { 1 });
        Some(moved_keys(&endings.find_map(|ended| self.old_text(text, digest, source, covered, ended))?, text))
    }

    fn old_text(
        &self,
        text: &str,
        digest: &str,
        source: &str,
        covered: &[Position<Judged>],
        ended: fn(&str) -> String,
    ) -> Option<String> {
        let whole_documents = || {
            let sides = covered.iter().filter_map(|at| excused_sides(&self.changes[*at]));
            sides.fold(ended(text), |text, (old, new)| text.replace(&ended(new.document.trim()), old.document.trim()))
        };
        // A post-renderer may have written the objects anew, so that their lines are not those that were hashed.
        let labels_alone = || {
            let mut sides = covered.iter().filter_map(|at| self.changes[*at].pair.both());
            sides.try_fold(ended(text), |text, (old, new)| with_labels_of(old, new, text))
        };
        let matches = |old: &String| hashes_to(old, digest);
        Some(self.line_by_line(&ended(text), source))
            .filter(matches)
            .or_else(|| Some(whole_documents()).filter(matches))
            .or_else(|| labels_alone().filter(matches))
    }

    fn line_by_line(&self, text: &str, source: &str) -> String {
        let put_back = |line: &str| {
            let known = self.lines.get(line.trim())?;
            let (before, _) = known.iter().find(|(_, from)| folder_of(from) == folder_of(source)).or(known.first())?;
            Some(line.replacen(line.trim(), before, 1))
        };
        text.split_inclusive('\n').map(|line| put_back(line).unwrap_or_else(|| line.to_owned())).collect()
    }
}

/// `text` with the version labels of `old` in place of those of `new`, if the two objects differ in nothing else.
pub fn with_labels_of(old: &Object, new: &Object, text: String) -> Option<String> {
    let found = differences(&old.stored_tree(), &new.stored_tree(), ItemMatching::ByName);
    // The chart hashed its text before Flux labelled it.
    found.iter().filter(|difference| !flux_label::is_dropped_label(difference)).try_fold(text, |text, difference| {
        let [.., "labels", key] = difference.path.keys()[..] else { return None };
        let (old, new) = difference.strings().filter(|_| version_label::KEYS.contains(&key))?;
        let put_back = |line: &str| if key_of(line.trim()) == key { line.replace(new, old) } else { line.to_owned() };
        Some(text.split_inclusive('\n').map(put_back).collect())
    })
}

fn excused_sides(change: &Change) -> Option<(&Object, &Object)> {
    let is_excused = !change.findings.is_empty() && !change.is_real();
    change.pair.both().filter(|(old, new)| is_excused && !old.is_in_list() && !new.is_in_list())
}

fn key_of(line: &str) -> &str {
    let key = if line.starts_with('#') { "#" } else { line.split_once(':').map_or(line, |(key, _)| key) };
    key.trim_start_matches("- ").trim_matches(['"', '\''])
}

/// Lines that only one side has, paired in order where their keys agree.
fn replaced_lines<'t>(old: &'t str, new: &'t str) -> Vec<(&'t str, &'t str)> {
    let [in_old, in_new] = [old, new].map(|text| text.lines().map(str::trim).collect::<HashSet<_>>());
    let mut gone: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in old.lines().map(str::trim).filter(|line| !in_new.contains(line)) {
        gone.entry(key_of(line)).or_default().push_back(line);
    }
    let arrived = new.lines().map(str::trim).filter(|line| !in_old.contains(line));
    arrived.filter_map(|line| Some((gone.get_mut(key_of(line))?.pop_front()?, line))).collect()
}

pub fn moved_keys(old: &str, new: &str) -> Vec<String> {
    let mut keys: Vec<String> = replaced_lines(old, new).into_iter().map(|(_, line)| key_of(line).to_owned()).collect();
    keys.sort();
    keys.dedup();
    keys
}
