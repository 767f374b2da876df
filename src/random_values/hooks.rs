//! This module finds the random values that cannot be kept because a hook holds them.
//!
//! Helm 3 lets no post-renderer edit a hook, so it applies its own render of the hook, with newly generated values.
//! Every field that shares a value with the hook has to come from that render too, or the two would disagree.

use std::collections::BTreeMap;

use super::chain::Chain;
use super::index::LoggedValueId;
use super::instructions::Instructions;
use super::locate::LocatedValues;
use crate::chart::CallKind;
use crate::manifest::{Id, Role};

/// Returns each logged value that has to come from Helm's own render, with the hook that is the cause.
///
/// These are the values in the hooks that this upgrade runs, and in turn all values that share a field or a certificate
/// chain with one of them.
pub fn shared(located: &LocatedValues, chains: &[Chain], instructions: &Instructions) -> BTreeMap<LoggedValueId, Id> {
    let mut waiting: Vec<(LoggedValueId, &Id)> = Vec::new();
    for field in &located.fields {
        let hook = located.object(field);
        if hook.role() != Role::Hook || !instructions.applies(hook) {
            continue;
        }
        let mut value_ids = field.value_ids();
        if field.path.keys().contains(&"annotations") {
            value_ids.retain(|value_id| located.kind(*value_id) != CallKind::Hash);
        } else if value_ids.is_empty() {
            // The field follows from a random value in a way that the log does not show, so all values of the hook's
            // template file count.
            value_ids.extend(located.value_ids().filter(|value_id| located.call(*value_id).file() == &*hook.source));
        }
        let inputs = value_ids.iter().flat_map(|value_id| &located[*value_id].inputs);
        waiting.extend(value_ids.iter().chain(inputs).map(|value_id| (*value_id, &hook.id)));
    }
    waiting.retain(|(value_id, _)| located.kind(*value_id).is_random() && !located[*value_id].fields.is_empty());

    // A field or a chain comes from one render as a whole, so each value takes its neighbours with it.
    let mut shared = BTreeMap::new();
    while let Some((value_id, hook)) = waiting.pop() {
        if shared.insert(value_id, hook.clone()).is_none() {
            let neighbours = located.fields_of(value_id).flat_map(|field| field.value_ids());
            let chain =
                chains.iter().filter(|chain| chain.shown.contains(&value_id)).flat_map(|chain| chain.shown.clone());
            waiting.extend(neighbours.chain(chain).map(|other| (other, hook)));
        }
    }
    shared
}
