//! Whole objects: those that come or go, and the rule `formatting` for those that parse alike.

use super::{ignored, variation};
use crate::manifest::{Manifest, Pair, Path, Role};
use crate::verdict::case::Case;
use crate::verdict::facts::Facts;
use crate::verdict::ruling::{Excuse, Ground, Ruling};

pub fn rule(case: &Case, position: usize, pair: &Pair) -> Option<Ruling> {
    let object = pair.object();
    let ground = match (&pair.old, &pair.new) {
        (Some(old), Some(new)) if !(old.in_list && new.in_list) && old.document.trim() != new.document.trim() => {
            return formatting(true, "other text, the same object");
        }
        (Some(old), Some(new)) => return formatting(old.source != new.source, "moved to another template file"),
        (None, _) => Ground::Added(variation::of_name(case, position, &object.id)),
        _ if object.role() != Role::Resource => Ground::Removed("would no longer run"),
        _ if object.is_kept() => Ground::Removed("would leave the release, and stay in the cluster"),
        _ => Ground::Removed("would be deleted"),
    };
    ignored::at(case, &object.id, &Path::default()).or(Some(Ruling::Real(ground)))
}

pub fn order(facts: &Facts) -> Option<Ruling> {
    let [old, new] = [&facts.old, &facts.new].map(Manifest::resources);
    let differs = old.len() == new.len() && old.iter().zip(new).any(|(old, new)| old.id != new.id);
    formatting(differs, "the documents are in another order")
}

fn formatting(differs: bool, how: &'static str) -> Option<Ruling> {
    differs.then_some(Ruling::Excused(Excuse::Formatting(how)))
}
