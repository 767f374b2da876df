//! Finding the labels in an identity that change from render to render.
//!
//! A label tells the runs of one site apart: it is the item of a `range`, or the digest of the text that `tpl`
//! evaluates. A label that is made from a draw or the time would give its calls a new identity in every render. No
//! reading of the templates can rule that out, so where it is possible, the copy renders once more with other draws. A
//! `range` whose labels then move goes by position, and such a `tpl` gets no label.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::functions::{CallKind, sha256};
use super::log::{Call, CopyInput, GivenResult, Log};

/// This changes the year, the month, the day, the hour, the minute and the second.
const CLOCK_SHIFT: SignedDuration = SignedDuration::from_secs(400 * 86_400 + 3_661);
/// A shorter text in the values could equal a draw by chance.
const SHORTEST_SETTLED_TEXT: usize = 3;

#[derive(Default)]
pub struct Labels {
    /// The sites whose labels were seen to move.
    moving: BTreeSet<usize>,
    /// The sites that stand in a log which was handed out. They stay as they are, since results are given by its ids.
    decided: HashSet<usize>,
}

impl Labels {
    pub(super) fn moving(&self) -> &BTreeSet<usize> {
        &self.moving
    }

    /// Tells whether a label in the log may be made from a draw or the time. It cannot be if its site began before the
    /// first of those, or if it is one of `settled`, which are the keys and texts in the values.
    pub fn may_move(&self, log: &Log, settled: &[&str]) -> bool {
        let varies = |call: &Call| call.kind.is_drawn() || matches!(call.kind, CallKind::Clock | CallKind::Cipher);
        let Some(first) = log.calls.iter().position(varies) else { return false };
        let (before, after) = log.calls.split_at(first + 1);
        let early: HashSet<&str> = before.iter().flat_map(Call::labels).map(|label| label.run).collect();
        let mut doubtful: HashSet<&str> = HashSet::new();
        for label in after.iter().flat_map(Call::labels) {
            if !early.contains(label.run) && !self.decided.contains(&label.site) {
                doubtful.insert(label.text);
            }
        }
        for text in settled {
            if text.len() >= SHORTEST_SETTLED_TEXT && text.contains(char::is_alphabetic) {
                doubtful.remove(text);
            }
            if text.contains("{{") {
                doubtful.remove(sha256(text).as_str());
            }
        }
        !doubtful.is_empty()
    }

    /// Compares a log with that of a render that was given [`other_results`], and tells whether any label moved. The
    /// runs inside a label that moved have no counterpart, so it takes another comparison to judge those.
    pub fn learn(&mut self, log: &Log, other: &Log) -> bool {
        let (known, other) = (self.moving.len(), labels_by_run(other));
        for (run @ (site, _), labels) in labels_by_run(log) {
            if !self.decided.contains(&site) && other.get(&run).is_some_and(|others| *others != labels) {
                self.moving.insert(site);
            }
        }
        self.moving.len() > known
    }

    /// Notes that this log is handed out.
    pub fn decide(&mut self, log: &Log) {
        self.decided.extend(log.calls.iter().flat_map(Call::labels).map(|label| label.site));
    }
}

/// Returns the labels of each run of each site, in their order.
fn labels_by_run(log: &Log) -> HashMap<(usize, &str), Vec<&str>> {
    let mut by_run: HashMap<(usize, &str), Vec<&str>> = HashMap::new();
    for label in log.calls.iter().flat_map(Call::labels) {
        by_run.entry((label.site, label.run)).or_default().push(label.text);
    }
    by_run.values_mut().for_each(Vec::dedup);
    by_run
}

/// Returns what makes each draw and the time differ from those in the log. A short draw that was left to chance could
/// come out the same. All else is as in `given`.
pub fn other_results(log: &Log, given: &CopyInput) -> CopyInput {
    let mut results = BTreeMap::new();
    for call in &log.calls {
        let other = match CallKind::of(&call.site.function) {
            Some(CallKind::Text) => call.result.as_str().map(|text| text.chars().map(next_of_its_kind).collect()),
            Some(CallKind::Number) if call.kind == CallKind::Number => {
                next_number(call).map(|number| number.to_string())
            }
            _ => None,
        };
        if let Some(other) = other {
            results.insert(call.id.clone(), GivenResult { value: other.into(), args: Some(call.args.clone()) });
        }
    }
    let clock = log.clock().and_then(|time| time.parse::<Timestamp>().ok()?.checked_add(CLOCK_SHIFT).ok());
    CopyInput { results, clock: clock.map(|time| time.to_string()), ..given.clone() }
}

/// Returns another character that the same call could have drawn in this place.
fn next_of_its_kind(character: char) -> char {
    match character {
        '9' => '0',
        'f' => 'a',
        'z' => 'g',
        'Z' => 'A',
        _ if character.is_ascii_alphanumeric() => char::from(character as u8 + 1),
        _ => character,
    }
}

/// Returns the number after the one that `randInt` drew, or after its highest its lowest.
fn next_number(call: &Call) -> Option<i64> {
    let bounds: Vec<i64> = call.arguments().iter().filter_map(Value::as_i64).collect();
    let [lowest, end] = bounds[..] else { return None };
    let next = call.result.as_i64()? + 1;
    Some(if next < end { next } else { lowest })
}
