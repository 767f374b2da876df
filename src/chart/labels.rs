//! This module finds the labels in the identities of calls that differ from render to render.
//!
//! A label is the part of an identity that tells the passes through one site apart. It is the item of a `range`, or the
//! digest of the text that `tpl` evaluates. If a label is made from a random value or the time, the calls under it get
//! a new identity in every render, and could never be given their results.
//!
//! Reading the templates cannot rule that out. So where it is possible, the copy (the rewritten chart that logs its
//! calls) renders once more with other random values. A `range` whose labels then differ identifies its items by
//! position, and such a `tpl` gets no label.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::functions::{CallKind, sha256};
use super::log::{Call, CopyInput, GivenResult, Log};

/// The amount by which the clock is moved for the second render. It changes the year, the month, the day, the hour, the
/// minute and the second.
const CLOCK_SHIFT: SignedDuration = SignedDuration::from_secs(400 * 86_400 + 3_661);
/// The length from which a label that is also in the values is taken to come from there. A shorter text in the values
/// could equal a random value by chance.
const SHORTEST_TEXT_FROM_VALUES: usize = 3;

/// What is known so far about which sites have labels that differ between renders.
#[derive(Default)]
pub struct Labels {
    /// The sites whose labels were seen to differ between renders.
    moving: BTreeSet<usize>,
    /// The sites that are in a log which was handed to a caller. Their labels have to stay as they are, because results
    /// are given back by the identities in that log.
    decided: HashSet<usize>,
}

impl Labels {
    /// Returns the sites whose labels were seen to differ between renders, and so are left out of identities.
    pub(super) fn moving(&self) -> &BTreeSet<usize> {
        &self.moving
    }

    /// Tells whether a label in the log may be made from a random value or the time, so that a second render is needed.
    /// A label cannot be if its `range` or `tpl` began before the first such call, or if it is one of
    /// `texts_in_values`, which are the keys and strings in the values.
    pub fn may_move(&self, log: &Log, texts_in_values: &[&str]) -> bool {
        let varies = |call: &Call| call.kind.is_random() || matches!(call.kind, CallKind::Clock | CallKind::Cipher);
        let Some(first) = log.calls.iter().position(varies) else { return false };
        let (before, after) = log.calls.split_at(first + 1);
        let early: HashSet<&str> = before.iter().flat_map(Call::labels).map(|label| label.run).collect();
        let mut doubtful: HashSet<&str> = HashSet::new();
        for label in after.iter().flat_map(Call::labels) {
            if !early.contains(label.run) && !self.decided.contains(&label.site) {
                doubtful.insert(label.text);
            }
        }
        for text in texts_in_values {
            if text.len() >= SHORTEST_TEXT_FROM_VALUES && text.contains(char::is_alphabetic) {
                doubtful.remove(text);
            }
            if text.contains("{{") {
                doubtful.remove(sha256(text).as_str());
            }
        }
        !doubtful.is_empty()
    }

    /// Compares a log with that of a render that was given [`other_results`], and notes the sites whose labels differ.
    /// Tells whether it found a new such site. The sites nested under a label that differs have no counterpart in the
    /// other log, so it takes another comparison to judge those.
    pub fn learn(&mut self, log: &Log, other: &Log) -> bool {
        let (known, other) = (self.moving.len(), labels_by_run(other));
        for (run @ (site, _), labels) in labels_by_run(log) {
            if !self.decided.contains(&site) && other.get(&run).is_some_and(|others| *others != labels) {
                self.moving.insert(site);
            }
        }
        self.moving.len() > known
    }

    /// Notes that this log is handed to a caller, so that the labels of its sites no longer change.
    pub fn decide(&mut self, log: &Log) {
        self.decided.extend(log.calls.iter().flat_map(Call::labels).map(|label| label.site));
    }
}

/// Returns the labels of each run of each site, in their order. The key is the site and the identity up to it.
fn labels_by_run(log: &Log) -> HashMap<(usize, &str), Vec<&str>> {
    let mut by_run: HashMap<(usize, &str), Vec<&str>> = HashMap::new();
    for label in log.calls.iter().flat_map(Call::labels) {
        by_run.entry((label.site, label.run)).or_default().push(label.text);
    }
    by_run.values_mut().for_each(Vec::dedup);
    by_run
}

/// Returns the input for a render in which the time and each random string and number differ from those in the log.
/// They are not left to chance, because a short random value could come out the same. All else is as in `given`.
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

/// Returns another character that the same call could have generated in this place. A digit stays a digit, a letter
/// keeps its case, and a lower-case hex digit stays one. Punctuation is returned unchanged.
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

/// Returns the number after the one that `randInt` gave. After the highest number in its range comes the lowest.
fn next_number(call: &Call) -> Option<i64> {
    let bounds: Vec<i64> = call.arguments().iter().filter_map(Value::as_i64).collect();
    let [lowest, end] = bounds[..] else { return None };
    let next = call.result.as_i64()? + 1;
    Some(if next < end { next } else { lowest })
}
