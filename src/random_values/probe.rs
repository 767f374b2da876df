//! This module chooses the results that the chart's copy is given in a probe.
//!
//! A *probe* is a further render of the copy that shows where the short random values are. Each call with a short
//! result gets another one, and all other calls repeat theirs. The results of one call in the first render and in each
//! probe are its *series*. Probes are added until every series changes somewhere and no two calls have the same one.
//! `short` then finds the series in the fields.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::decide::same_results;
use super::index::CallId;
use super::locate::{CopyRender, LocatedValues};
use super::results::texts_of;
use crate::chart::{Call, CallKind, CopyInput, GivenResult};

/// The most probes for one render. Each probe at least halves the number of calls that share a series, so this many
/// tell thousands of calls apart, even if each has only two possible results.
const MOST_PROBES: usize = 16;

/// Returns what the next probe is given. Returns `None` if the probes so far tell all short values apart, or if there
/// are `MOST_PROBES` of them.
pub fn next_probe(located: &LocatedValues, probes: &[CopyRender]) -> Option<CopyInput> {
    let series = located.series(probes);
    let mut calls_by_series: HashMap<&[String], HashSet<usize>> = HashMap::new();
    let mut has_constant_series = false;
    for (call_id, results_so_far) in
        series.iter().filter(|(call_id, _)| other_results(&located[**call_id]).next().is_some())
    {
        // The steps after a random call may well repeat its series, so they count as one call with it.
        calls_by_series.entry(results_so_far).or_default().insert(located.render.log.first_operand(call_id.0));
        has_constant_series |= results_so_far.iter().all(|text| *text == results_so_far[0]);
    }
    if probes.len() == MOST_PROBES || !(has_constant_series || calls_by_series.values().any(|calls| calls.len() > 1)) {
        return None;
    }

    let mut given = same_results(&located.render.log);
    // A step has to be computed from its operands. So no result is given to a short call here, nor to a step that has
    // one among its operands.
    for call_id in located.call_ids() {
        let operands = CallId(located.render.log.first_operand(call_id.0))..=call_id;
        if series.range(operands).next().is_some() {
            given.results.remove(&located[call_id].id);
        }
    }
    // Calls that share a series so far take turns through the possible results, which splits them up.
    let mut turns: HashMap<&[String], usize> = HashMap::new();
    for (call_id, results_so_far) in &series {
        let call = &located[*call_id];
        if located.render.log.first_operand(call_id.0) < call_id.0 {
            continue;
        }
        // The first probe changes the result of every call. Later ones may use the first result too, since a call with
        // two possible results would otherwise have only one to choose from.
        let first = if probes.is_empty() { None } else { results_so_far.first().cloned() };
        let choices = Vec::from_iter(other_results(call).chain(first));
        let turn = turns.entry(results_so_far).or_insert(probes.len());
        if let Some(choice) = choices.get(*turn % choices.len().max(1)) {
            given.results.insert(call.id.clone(), GivenResult { value: choice.as_str().into(), args: None });
        }
        *turn += 1;
    }
    Some(given)
}

/// Returns `given` with a result added for each short random call that has none yet. The result differs from the one in
/// `replay`, so that the next render cannot repeat that by chance.
pub fn with_other_results(mut given: CopyInput, located: &LocatedValues, replay: &CopyRender) -> CopyInput {
    let replayed = replay.calls_by_id();
    for call_id in located.short_calls().filter(|call_id| located.render.log.first_operand(call_id.0) == call_id.0) {
        let call = &located[call_id];
        let last = replayed.get(&*call.id).map(|call| texts_of(call)).unwrap_or_default();
        if let Some(other) = other_results(call).chain(texts_of(call)).find(|text| !last.contains(text)) {
            given.results.entry(call.id.clone()).or_insert(GivenResult { value: other.into(), args: None });
        }
    }
    given
}

/// Returns results that the call could have had in place of its own, each once. They are up to 64 numbers in the range
/// of a `randInt`, the input of a `shuffle` forwards and backwards, or the samples that the copy generated for the
/// call.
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
