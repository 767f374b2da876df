//! This module has the rule for an upgrade that would fail halfway, because the API server would refuse one object
//! after Helm has applied others.

use super::loss::{Consequence, Loss, LossCause};
use super::upgrade::PlannedUpgrade;
use crate::manifest::Object;
use crate::manifest::workload::PodTemplate;
use crate::plan::refusal::Refusal;

/// Returns a loss for each object that the API server has refused in a dry run. It stops the upgrade only if the real
/// write is certain to be refused too.
pub fn losses(upgrade: &PlannedUpgrade) -> Vec<Loss> {
    let event = if upgrade.facts.installed().is_some() { "pre-upgrade" } else { "pre-install" };
    let runs_a_pod_first = |hook: &Object| {
        hook.hook_events.iter().any(|hook_event| hook_event == event)
            && PodTemplate::of(&hook.id, &hook.tree()).is_some()
    };
    // A hook that runs a pod before the upgrade may well be there to delete the object that is in the way.
    let may_be_cleared =
        upgrade.facts.runs_hooks() && upgrade.applied.objects.iter().any(|hook| runs_a_pod_first(hook));
    let mut losses = Vec::new();
    for (id, refusal) in &upgrade.refusals.refused {
        let is_certain = match refusal {
            // A policy may depend on other objects of this upgrade, and a port may be freed by one of them.
            Refusal::Admission(_) => false,
            Refusal::Invalid(words) => !words.contains("already allocated"),
            Refusal::Conflict(_) | Refusal::Immutable(_) => true,
        };
        let consequence = if is_certain && !may_be_cleared { Consequence::Stops } else { Consequence::Warns };
        losses.push(Loss { consequence, ..Loss::of_object(id, LossCause::Refused(refusal.clone())) });
    }
    losses
}
