//! What the copy is given in a probe, which is a further render that shows where the short draws stand.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::decide::same_results;
use super::index::CallId;
use super::locate::{CopyRender, LocatedValues};
use super::results::texts_of;
use crate::chart::{Call, CallKind, CopyInput, GivenResult};

/// Each probe at least halves the calls that share a series, so this many tell thousands of coin tosses apart.
const MOST_PROBES: usize = 16;

/// Returns what the next probe is given, or `None` if the series so far tell all short draws apart.
pub fn next_probe(located: &LocatedValues, probes: &[CopyRender]) -> Option<CopyInput> {
    let series = located.series(probes);
    let mut owners: HashMap<&[String], HashSet<usize>> = HashMap::new();
    let mut has_unmoved = false;
    for (at, own) in series.iter().filter(|(at, _)| other_results(&located[**at]).next().is_some()) {
        // The steps after a draw may well repeat its series, so they count as one with it.
        owners.entry(own).or_default().insert(located.render.log.first_operand(at.0));
        has_unmoved |= own.iter().all(|text| *text == own[0]);
    }
    if probes.len() == MOST_PROBES || !(has_unmoved || owners.values().any(|calls| calls.len() > 1)) {
        return None;
    }

    let mut given = same_results(&located.render.log);
    // A step has to follow its operands, so none that has a short one is given anything.
    for at in located.call_ids() {
        let operands = CallId(located.render.log.first_operand(at.0))..=at;
        if series.range(operands).next().is_some() {
            given.results.remove(&located[at].id);
        }
    }
    let mut taken: HashMap<&[String], usize> = HashMap::new();
    for (at, own) in &series {
        let call = &located[*at];
        if located.render.log.first_operand(at.0) < at.0 {
            continue;
        }
        // The first probe moves every call. Later ones may use the first result too, or a coin would have one side.
        let first = own.first().filter(|_| !probes.is_empty()).cloned();
        let choices = Vec::from_iter(other_results(call).chain(first));
        let turn = taken.entry(own).or_insert(probes.len());
        if let Some(choice) = choices.get(*turn % choices.len().max(1)) {
            given.results.insert(call.id.clone(), GivenResult { value: choice.as_str().into(), args: None });
        }
        *turn += 1;
    }
    Some(given)
}

/// Adds to `given` another result for each short draw that it leaves open, so that none repeats `replay` by chance.
pub fn with_other_results(mut given: CopyInput, located: &LocatedValues, replay: &CopyRender) -> CopyInput {
    let replayed = replay.calls_by_id();
    for at in located.short_calls().filter(|at| located.render.log.first_operand(at.0) == at.0) {
        let call = &located[at];
        let last = replayed.get(&*call.id).map(|call| texts_of(call)).unwrap_or_default();
        if let Some(other) = other_results(call).chain(texts_of(call)).find(|text| !last.contains(text)) {
            given.results.entry(call.id.clone()).or_insert(GivenResult { value: other.into(), args: None });
        }
    }
    given
}

/// Returns results that the call could have had in place of its own, each once.
fn other_results(call: &Call) -> impl Iterator<Item = String> {
    let results: Vec<String> = match call.arguments().iter().filter_map(Value::as_i64).collect::<Vec<_>>()[..] {
        [least, end] if call.kind == CallKind::Number => {
            (least..end).take(64).map(|number| number.to_string()).collect()
        }
        _ if call.kind == CallKind::Shuffle => vec![call.input(), call.input().chars().rev().collect()],
        _ => call.samples.to_vec(),
    };
    let mut seen: HashSet<String> = texts_of(call).into_iter().chain([String::new()]).collect();
    results.into_iter().filter(move |result| seen.insert(result.clone()))
}
