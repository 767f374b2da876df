//! Why a real difference comes back on every upgrade: chance, the clock or the revision.
//! This only explains. It excuses nothing.

use serde_json::Value;

use super::regenerated::{decoded_text, follows_clock};
use super::{Case, Cause, Evidence, Finding, Inputs};
use crate::manifest::{Object, Pair};

pub fn of_field(case: &Case, object: &Object, second: Option<&Value>, finding: &mut Finding) {
    let again = second.map(|tree| finding.path.get(tree));
    if let (Some(trace), Some(again)) = (case.trace, again.filter(|again| *again != finding.new.as_ref())) {
        let [first, again] =
            [finding.new.as_ref(), again].map(|value| value.map(|value| decoded_text(object, &finding.path, value)));
        let is_clock = first.zip(again).is_some_and(|(first, again)| follows_clock(&first, &again));
        finding.cause = Some(if is_clock { Cause::Clock } else { Cause::DrawnEveryRender });
        finding.reason = if is_clock { "holds the time of the render" } else { "differs on every render" }.into();
        let key = finding.path.last_key().and_then(|key| trace.pinning_key(&object.source, key));
        finding.evidence = key.map(|key| Box::new(Evidence::PinnedBy(key)));
    } else if let (Some(inputs), Some((old, new))) = (case.inputs, finding.strings())
        && inputs.same_values()
        && inputs.same_chart != Some(false)
        && at_old_revision(&inputs, new).any(|text| text == old)
    {
        finding.cause = Some(Cause::Revision);
        finding.reason = "follows the release's revision".into();
    }
}

/// An object that comes or goes because its name moves.
pub fn of_object(case: &Case, pair: &Pair, finding: &mut Finding) {
    let (Some(new), Some(inputs)) = (&pair.new, case.inputs) else { return };
    let was_deployed =
        |name: String| case.old.objects.iter().any(|old| old.id.kind == new.id.kind && old.id.name == name);
    if case.trace.is_some_and(|trace| trace.second_tree(new).is_none()) {
        finding.cause = Some(Cause::DrawnEveryRender);
        finding.reason = "would be created, under another name on every render".into();
    } else if at_old_revision(&inputs, &new.id.name).any(was_deployed) {
        finding.cause = Some(Cause::Revision);
        finding.reason = "would be created, named after the revision".into();
    }
}

/// `text` with the new revision's number put back to the old, at each of its first few places.
pub fn at_old_revision(inputs: &Inputs, text: &str) -> impl Iterator<Item = String> {
    let (old, new) = (inputs.old_revision, inputs.new_revision.to_string());
    let joins = |c: char| c.is_ascii_digit() || c == '.';
    let ends = text.match_indices(&new).map(|(at, found)| (&text[..at], &text[at + found.len()..]));
    let alone = ends.filter(|(before, after)| !before.ends_with(joins) && !after.starts_with(joins));
    alone.take(16).map(|(before, after)| format!("{before}{old}{after}")).collect::<Vec<_>>().into_iter()
}
