//! This module gives the same random values to a template that runs a second time for a checksum.
//!
//! A chart often hashes a Secret with `include (print $.Template.BasePath "/secret.yaml") . | sha256sum`. That runs the
//! template again, and each random call in it generates a second value, which only the checksum ever sees. We call such
//! a second run of a call its *twin*. In a replay, which is a render whose calls are given their results, the twin gets
//! the result of the original. The checksum is then that of the text which is applied.
//!
//! Two runs that both reach the output stay two separate values.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::DISTINCTIVE;
use super::index::{CallId, LoggedValueId};
use super::locate::LocatedValues;
use crate::chart::{Call, CallKind, GivenResult};

/// Returns the result to give to each twin, with the twin's call identity. `given` has the results that the replay is
/// given so far. A twin whose original is not among them is left out.
pub fn results(located: &LocatedValues, given: &BTreeMap<String, GivenResult>) -> Vec<(String, GivenResult)> {
    let mut hashed_in: HashMap<CallId, &Call> = HashMap::new();
    for hash in located.value_ids().filter(|value_id| located.kind(*value_id) == CallKind::Hash) {
        hashed_in.extend(located[hash].inputs.iter().map(|input| (located[*input].call, located.call(hash))));
    }
    let shown: HashSet<CallId> = located.values.iter().filter(|it| !it.fields.is_empty()).map(|it| it.call).collect();
    // A call in a file that was included again has its original in that file's own render. For a call in a helper, the
    // hashed text has to show which run is the original.
    let original = |call_id: CallId, call: &Call| {
        call.in_own_render()
            .and_then(|id| given.get(id))
            .or_else(|| given.get(&original_in_helper(located, call, &hashed_in.get(&call_id)?.input())?.id))
    };
    let hidden = located.call_ids().map(|call_id| (call_id, &located[call_id]));
    let hidden = hidden
        .filter(|(call_id, call)| call.kind.is_random() && !shown.contains(call_id) && !given.contains_key(&call.id));
    hidden.filter_map(|(call_id, call)| Some((call.id.clone(), original(call_id, call)?.clone()))).collect()
}

/// Returns the original of a twin in a helper: the run of the same call that the `hashed` text is a copy of.
///
/// One helper for random strings may be used for many fields, and for the random annotation that restarts pods too. So
/// the hashed text has to name the field, by its key or by the fixed text that it starts with. Of the runs that remain,
/// the one whose identity is most like the twin's is taken. Returns `None` if there is none, or a tie.
fn original_in_helper<'l>(located: &'l LocatedValues, call: &Call, hashed: &str) -> Option<&'l Call> {
    let is_named_in_hashed_text = |value_id: &LoggedValueId| {
        located.fields_of(*value_id).any(|field| {
            let (fixed, is_data) = (field.pattern.fixed_text(), located.object(field).id.is_data(&field.path));
            let first_part = fixed.split('\0').next().unwrap_or_default().trim();
            field.path.last_key().is_some_and(|key| is_data && hashed.contains(key))
                || (first_part.len() >= DISTINCTIVE && hashed.contains(first_part))
        })
    };
    let runs = located
        .value_ids()
        .filter(|value_id| located.call(*value_id).number == call.number)
        .filter(is_named_in_hashed_text);
    let mut runs: Vec<&Call> = runs.map(|value_id| located.call(value_id)).collect();
    runs.dedup_by_key(|run| &run.id);
    let best = runs.iter().map(|run| run.likeness(call)).max()?;
    runs.retain(|run| run.likeness(call) == best);
    if let [only] = runs[..] { Some(only) } else { None }
}
