//! A template that runs once more for a checksum gets the draws of its own render, so that the checksum is of the text
//! that is applied. Two runs that both reach the output stay two draws.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::DISTINCTIVE;
use super::index::{CallId, LoggedValueId};
use super::locate::LocatedValues;
use crate::chart::{Call, CallKind, GivenResult};

pub fn results(located: &LocatedValues, given: &BTreeMap<String, GivenResult>) -> Vec<(String, GivenResult)> {
    let mut hashed_in: HashMap<CallId, &Call> = HashMap::new();
    for hash in located.draw_ids().filter(|draw| located.kind(*draw) == CallKind::Hash) {
        hashed_in.extend(located[hash].inputs.iter().map(|input| (located[*input].call, located.call(hash))));
    }
    let shown: HashSet<CallId> = located.draws.iter().filter(|it| !it.fields.is_empty()).map(|it| it.call).collect();
    let original = |at: CallId, call: &Call| {
        call.in_own_render()
            .and_then(|id| given.get(id))
            .or_else(|| given.get(&in_helper(located, call, &hashed_in.get(&at)?.input())?.id))
    };
    let hidden = located.call_ids().map(|at| (at, &located[at]));
    let hidden =
        hidden.filter(|(at, call)| call.kind.is_drawn() && !shown.contains(at) && !given.contains_key(&call.id));
    hidden.filter_map(|(at, call)| Some((call.id.clone(), original(at, call)?.clone()))).collect()
}

/// The run of the same call that the hashed text is a copy of. A helper for random strings serves many fields and the
/// nonce that restarts pods alike, so the text has to name the field.
fn in_helper<'l>(located: &'l LocatedValues, call: &Call, hashed: &str) -> Option<&'l Call> {
    let is_named = |draw: &LoggedValueId| {
        located.fields_of(*draw).any(|field| {
            let (fixed, is_data) = (field.pattern.fixed_text(), located.object(field).id.is_data(&field.path));
            let first_part = fixed.split('\0').next().unwrap_or_default().trim();
            field.path.last_key().is_some_and(|key| is_data && hashed.contains(key))
                || (first_part.len() >= DISTINCTIVE && hashed.contains(first_part))
        })
    };
    let runs = located.draw_ids().filter(|draw| located.call(*draw).number == call.number).filter(is_named);
    let mut runs: Vec<&Call> = runs.map(|draw| located.call(draw)).collect();
    runs.dedup_by_key(|run| &run.id);
    let best = runs.iter().map(|run| run.likeness(call)).max()?;
    runs.retain(|run| run.likeness(call) == best);
    runs.pop().filter(|_| runs.is_empty())
}
