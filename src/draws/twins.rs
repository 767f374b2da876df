//! A template that runs once more for a checksum gets the draws of its own render, so that the checksum is of the text
//! that is applied. Two runs that both reach the output stay two draws.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::locate::Located;
use crate::chart::{Call, Kind, Returned};

pub fn results(located: &Located, given: &BTreeMap<String, Returned>) -> Vec<(String, Returned)> {
    let log = &located.render.log;
    let mut hashed_in: HashMap<usize, String> = HashMap::new();
    for input in log.of_kind(Kind::Hash).map(Call::input) {
        hashed_in.extend(located.draws_in(&input).into_iter().map(|draw| (located.draws[draw].call, input.clone())));
    }
    let shown: HashSet<usize> = located.shown().values().map(|draw| located.draws[*draw].call).collect();
    let original = |at: usize, call: &Call| {
        call.in_own_render()
            .and_then(|id| given.get(id))
            .or_else(|| given.get(&in_helper(located, call, hashed_in.get(&at)?)?.id))
    };
    let hidden = log.calls.iter().enumerate();
    let hidden =
        hidden.filter(|(at, call)| call.kind.is_drawn() && !shown.contains(at) && !given.contains_key(&call.id));
    hidden.filter_map(|(at, call)| Some((call.id.clone(), original(at, call)?.clone()))).collect()
}

/// The run of the same call that the hashed text is a copy of. A helper for random strings serves many fields and the
/// nonce that restarts pods alike, so the text has to name the field.
fn in_helper<'l>(located: &'l Located, call: &Call, hashed: &str) -> Option<&'l Call> {
    let is_named = |draw: &usize| {
        located.fields_of(*draw).any(|field| {
            let (fixed, is_data) = (field.pattern.fixed_text(), located.object(field).id.is_data(&field.path));
            let first_part = fixed.split('\0').next().unwrap_or_default().trim();
            field.path.last_key().is_some_and(|key| is_data && hashed.contains(key))
                || (first_part.len() >= 8 && hashed.contains(first_part))
        })
    };
    let runs = (0..located.draws.len()).filter(|draw| located.call(*draw).number == call.number).filter(is_named);
    let mut runs: Vec<&Call> = runs.map(|draw| located.call(draw)).collect();
    runs.dedup_by_key(|run| &run.id);
    let best = runs.iter().map(|run| run.likeness(call)).max()?;
    runs.retain(|run| run.likeness(call) == best);
    runs.pop().filter(|_| runs.is_empty())
}
