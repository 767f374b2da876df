//! Rebuilding the text that the deployed digest was taken of, by undoing excused differences alone.

use std::collections::{HashMap, HashSet, VecDeque};

use super::search::hashes_to;
use crate::manifest::Object;
use crate::verdict::finding::Change;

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
    pub fn reproduce(&self, text: &str, digest: &str, source: &str, covered: &[usize]) -> Option<Vec<String>> {
        let whole_documents = || {
            let sides = covered.iter().filter_map(|at| excused_sides(&self.changes[*at]));
            sides.fold(text.to_owned(), |text, (old, new)| text.replace(new.document.trim(), old.document.trim()))
        };
        let matches = |old: &String| hashes_to(old, digest);
        let old = Some(self.line_by_line(text, source))
            .filter(matches)
            .or_else(|| Some(whole_documents()).filter(matches))?;
        Some(moved_keys(&old, text))
    }

    fn line_by_line(&self, text: &str, source: &str) -> String {
        let chart = |source: &'_ str| source.rsplit_once("/templates/").map(|(chart, _)| chart.to_owned());
        let put_back = |line: &str| {
            let known = self.lines.get(line.trim())?;
            let (before, _) = known.iter().find(|(_, from)| chart(from) == chart(source)).or(known.first())?;
            Some(line.replacen(line.trim(), before, 1))
        };
        text.split_inclusive('\n').map(|line| put_back(line).unwrap_or_else(|| line.to_owned())).collect()
    }
}

fn excused_sides(change: &Change) -> Option<(&Object, &Object)> {
    let is_excused = !change.findings.is_empty() && !change.is_real();
    change.pair.both().filter(|(old, new)| is_excused && !old.in_list && !new.in_list)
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
