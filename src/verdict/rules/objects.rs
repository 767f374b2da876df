//! This module rules on whole objects: those that are added or removed, and those whose text differs but parses to the
//! same object, which the rule `formatting` excuses.

use serde_json::json;

use super::{hooks, ignored, variation};
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::{Judged, Manifest, Pair, Path, Position, Role, yaml};
use crate::verdict::case::Case;
use crate::verdict::facts::Facts;
use crate::verdict::finding::Finding;
use crate::verdict::rules_file::Concern;
use crate::verdict::ruling::{Excuse, Removal, Ruling, WhyChanged, WhyReal};

/// Returns the ruling on an object that only one side has, or that parses the same on both sides. Returns `None` if
/// there is nothing to report. The caller compares all other objects field by field.
pub fn rule(case: &Case, position: Position<Judged>, pair: &Pair) -> Option<Ruling> {
    let object = pair.object();
    let why_real = match (&pair.old, &pair.new) {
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
    ignored::at(case, &object.id, &Path::default(), Concern::Manifests).or(Some(Ruling::Real(why_real)))
}

/// Returns the differences in the `List` that an object is an item of, such as the event of a list that is a hook.
pub fn envelope(case: &Case, pair: &Pair) -> Vec<Finding> {
    let Some((old, new)) = pair.both().filter(|(old, new)| old.envelope != new.envelope) else { return Vec::new() };
    // An object that is in no list has its own annotations compared, so here it counts as in a list that has none.
    let no_list = json!({"metadata": {"annotations": {}}});
    let [old, new] = [old, new]
        .map(|object| json!({"list": object.envelope.as_deref().map_or(no_list.clone(), yaml::from_canonical)}));
    let finding = |difference: Difference| {
        let ignored = ignored::at(case, &pair.object().id, &difference.path, Concern::Manifests);
        Finding::new(difference, ignored.unwrap_or(Ruling::changed(WhyChanged::Unexplained)))
    };
    differences(&old, &new, ItemMatching::ByName).into_iter().map(finding).collect()
}

/// Returns the excuse `formatting` if the two manifests have their objects in a different order. The judge asks only
/// when nothing else differs.
pub fn order(facts: &Facts) -> Option<Ruling> {
    let [old, new] = [&facts.old, &facts.new].map(Manifest::resources);
    let differs = old.len() == new.len() && old.iter().zip(new).any(|(old, new)| old.id != new.id);
    formatting(differs, "the documents are in another order")
}

/// Returns the excuse `formatting` with the description `how`, or `None` if nothing differs.
fn formatting(differs: bool, how: &'static str) -> Option<Ruling> {
    differs.then_some(Ruling::Excused(Excuse::Formatting(how)))
}
