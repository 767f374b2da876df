//! This module tells whether an autoscaler is in charge of a workload's replica count, so that a changed count is not
//! drift.

use serde_json::Value;

use super::owners::FieldOwner;
use crate::manifest::Id;
use crate::verdict::facts::Facts;

/// Tells whether the field manager is an autoscaler that wrote through the `scale` subresource. It knows the
/// HorizontalPodAutoscaler's controller, KEDA, and any manager whose name ends in `autoscaler`.
pub fn is_autoscaler(owner: &FieldOwner) -> bool {
    let is_known =
        matches!(owner.manager, "kube-controller-manager" | "horizontal-pod-autoscaler" | "keda" | "keda-operator");
    owner.subresource == "scale" && (is_known || owner.manager.ends_with("autoscaler"))
}

/// Tells whether an autoscaler in the cluster, the release's own or another, has the workload as its target.
pub fn is_targeted(workload: &Id, facts: &Facts) -> bool {
    let of_release = facts.live.keys().filter_map(|id| facts.live_object(id));
    let in_namespace = |autoscaler: &&Value| autoscaler["metadata"]["namespace"] == workload.namespace;
    of_release.chain(&facts.autoscalers).filter(in_namespace).any(|autoscaler| targets(autoscaler, workload))
}

/// Tells whether an autoscaler will target the workload after the upgrade. The upgrade may delete an autoscaler or the
/// object that created it, so those of the release count only if the new manifest has them.
pub fn will_be_targeted(workload: &Id, facts: &Facts) -> bool {
    let is_of_release = |kind: &Value, name: &Value| {
        let mut ids = facts.old.objects.iter().map(|object| &object.id);
        ids.any(|id| *kind == id.kind && *name == id.name && id.namespace == workload.namespace)
    };
    let is_outside = |autoscaler: &&Value| {
        let metadata = &autoscaler["metadata"];
        let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        metadata["namespace"] == workload.namespace
            && !is_of_release(&"HorizontalPodAutoscaler".into(), &metadata["name"])
            && !owners.any(|owner| is_of_release(&owner["kind"], &owner["name"]))
    };
    let own = facts.new.resources().into_iter().filter(|object| object.id.namespace == workload.namespace);
    own.filter(|object| object.canonical.contains("scaleTargetRef")).any(|object| targets(&object.tree(), workload))
        || facts.autoscalers.iter().filter(is_outside).any(|autoscaler| targets(autoscaler, workload))
}

/// Tells whether the autoscaler's `scaleTargetRef` names the workload.
fn targets(autoscaler: &Value, workload: &Id) -> bool {
    let target = &autoscaler["spec"]["scaleTargetRef"];
    // KEDA's ScaledObject names no kind for a Deployment.
    target["kind"].as_str().unwrap_or("Deployment") == workload.kind && target["name"] == workload.name
}
