//! The draws that cannot be kept because a hook holds them. Helm 3 applies its own render of a hook, so every field
//! that shares a draw with one has to come from that render too.

use std::collections::BTreeMap;

use super::chain::Chain;
use super::index::LoggedValueId;
use super::instructions::Instructions;
use super::locate::LocatedValues;
use crate::chart::CallKind;
use crate::manifest::{Id, Role};

/// Returns each such draw with its hook.
pub fn shared(located: &LocatedValues, chains: &[Chain], instructions: &Instructions) -> BTreeMap<LoggedValueId, Id> {
    let mut waiting: Vec<(LoggedValueId, &Id)> = Vec::new();
    for field in &located.fields {
        let hook = located.object(field);
        if hook.role() != Role::Hook || !instructions.applies(hook) {
            continue;
        }
        let mut draws = field.draws();
        if field.path.keys().contains(&"annotations") {
            draws.retain(|draw| located.kind(*draw) != CallKind::Hash);
        } else if draws.is_empty() {
            // The field follows from a draw in a way that the log does not show.
            draws.extend(located.draw_ids().filter(|draw| located.call(*draw).file() == &*hook.source));
        }
        let inputs = draws.iter().flat_map(|draw| &located[*draw].inputs);
        waiting.extend(draws.iter().chain(inputs).map(|draw| (*draw, &hook.id)));
    }
    waiting.retain(|(draw, _)| located.kind(*draw).is_drawn() && !located[*draw].fields.is_empty());

    let mut shared = BTreeMap::new();
    while let Some((draw, hook)) = waiting.pop() {
        if shared.insert(draw, hook.clone()).is_none() {
            let neighbours = located.fields_of(draw).flat_map(|field| field.draws());
            let chain = chains.iter().filter(|chain| chain.shown.contains(&draw)).flat_map(|chain| chain.shown.clone());
            waiting.extend(neighbours.chain(chain).map(|other| (other, hook)));
        }
    }
    shared
}
