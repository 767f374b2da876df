//! Whole objects: those that come or go, and the rule `formatting` for those that parse alike.

use serde_json::json;

use super::{hooks, ignored, variation};
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::{Judged, Manifest, Pair, Path, Position, Role, yaml};
use crate::verdict::case::Case;
use crate::verdict::facts::Facts;
use crate::verdict::finding::Finding;
use crate::verdict::rules_file::Concern;
use crate::verdict::ruling::{Excuse, Removal, Ruling, WhyChanged, WhyReal};

pub fn rule(case: &Case, position: Position<Judged>, pair: &Pair) -> Option<Ruling> {
    let object = pair.object();
    let ground = match (&pair.old, &pair.new) {
        (Some(old), Some(new))
            if !(old.is_in_list() && new.is_in_list()) && old.document.trim() != new.document.trim() =>
        {
            return formatting(true, "the text differs, but means the same object");
        }
        (Some(old), Some(new)) => return formatting(old.source != new.source, "moved to another template file"),
        _ if let Some(ruling) = hooks::for_install_alone(case, object) => return Some(ruling),
        (None, _) => WhyReal::Added(variation::of_name(case, position, &object.id)),
        _ if object.role() != Role::Resource => WhyReal::Removed(Removal::Hook),
        _ if case.facts.outlives_the_release(object) => WhyReal::Removed(Removal::Left),
        _ => WhyReal::Removed(Removal::Deleted),
    };
    ignored::at(case, &object.id, &Path::default(), Concern::Manifests).or(Some(Ruling::Real(ground)))
}

/// The differences in the list that an object is an item of, such as the event of a list that is a hook.
pub fn envelope(case: &Case, pair: &Pair) -> Vec<Finding> {
    let Some((old, new)) = pair.both().filter(|(old, new)| old.envelope != new.envelope) else { return Vec::new() };
    // An object that stands alone is compared by its own annotations.
    let plain = json!({"metadata": {"annotations": {}}});
    let [old, new] = [old, new]
        .map(|object| json!({"list": object.envelope.as_deref().map_or(plain.clone(), yaml::from_canonical)}));
    let finding = |difference: Difference| {
        let ignored = ignored::at(case, &pair.object().id, &difference.path, Concern::Manifests);
        Finding::new(difference, ignored.unwrap_or(Ruling::changed(WhyChanged::Unexplained)))
    };
    differences(&old, &new, ItemMatching::ByName).into_iter().map(finding).collect()
}

pub fn order(facts: &Facts) -> Option<Ruling> {
    let [old, new] = [&facts.old, &facts.new].map(Manifest::resources);
    let differs = old.len() == new.len() && old.iter().zip(new).any(|(old, new)| old.id != new.id);
    formatting(differs, "the documents are in another order")
}

fn formatting(differs: bool, how: &'static str) -> Option<Ruling> {
    differs.then_some(Ruling::Excused(Excuse::Formatting(how)))
}
