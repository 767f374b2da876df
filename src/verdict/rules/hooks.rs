//! This module is the rule `hook`, which excuses the differences in hooks that change nothing in what Helm runs.

use super::variation::at_old_revision;
use crate::manifest::release::Release;
use crate::manifest::{Object, Pair, Role, is_in_subchart};
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::facts::Question;
use crate::verdict::ruling::{Excuse, Ruling};

/// Excuses a hook that enters or leaves the render of an installed release, if only an install runs it.
pub fn for_install_alone(case: &Case, object: &Object) -> Option<Ruling> {
    let is_upgrade = matches!(case.facts.question, Question::Upgrade(_) | Question::PastUpgrade);
    (is_upgrade && case.inputs.is_some() && object.runs_only_at_install())
        .then_some(Ruling::Excused(Excuse::Hook("a hook that only an install runs")))
}

/// Pairs each new hook with the deployed hook whose name differs from its own only by the revision number. The two are
/// then compared field by field, and not reported as one added and one removed object.
pub fn pair_by_revision(case: &Case, mut pairs: Vec<Pair>) -> Vec<Pair> {
    for at in 0..case.facts.new.objects.len() {
        let Pair { old: None, new: Some(new) } = &pairs[at] else { continue };
        let is_its_predecessor = |pair: &Pair| pair.new.is_none() && is_named_by_revision(case, pair.object(), new);
        if let Some(removed) = pairs.iter().position(is_its_predecessor) {
            pairs[at].old = pairs.remove(removed).old;
        }
    }
    pairs
}

/// Excuses a hook's name that differs only by the revision number, also where the hook repeats that name in its own or
/// its pods' metadata.
pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let is_the_name = field.difference.strings()? == (field.old.id.name.as_str(), field.new.id.name.as_str());
    (is_the_name && field.path().keys().contains(&"metadata") && is_named_by_revision(case, field.old, field.new))
        .then_some(Ruling::Excused(Excuse::Hook("a hook's name that follows the revision")))
}

/// Tells whether `old` and `new` are the same hook, with names that differ only because they contain the revision.
///
/// A name may go from `migrate-1` to `migrate-2` on purpose. So the chart has to use its revision, and everything else
/// that could have changed the name has to be as deployed. The release record cannot show that for a subchart.
fn is_named_by_revision(case: &Case, old: &Object, new: &Object) -> bool {
    let Some(inputs) = case.inputs.filter(|it| it.same_values && it.same_chart == Some(true)) else { return false };
    let is_same_hook = new.role() == Role::Hook
        && (&old.hook_events, &old.source) == (&new.hook_events, &new.source)
        && (&old.id.group, &old.id.kind, &old.id.namespace) == (&new.id.group, &new.id.kind, &new.id.namespace);
    let other_inputs =
        |release: &'_ Release| release.chart.as_ref().map(|it| (it.metadata.app_version.clone(), it.files.clone()));
    is_same_hook
        && !is_in_subchart(&new.source)
        && at_old_revision(&inputs, &new.id.name).contains(&old.id.name)
        && inputs.new.uses_its_revision()
        && other_inputs(inputs.old) == other_inputs(inputs.new)
}
