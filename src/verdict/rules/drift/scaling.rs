//! Whether a replica count is an autoscaler's business.

use serde_json::Value;

use super::owners::Owner;
use crate::manifest::Id;
use crate::verdict::facts::Facts;

/// The HorizontalPodAutoscaler's controller, KEDA, and any manager that calls itself an autoscaler.
pub fn is_autoscaler(owner: &Owner) -> bool {
    let is_known =
        matches!(owner.manager, "kube-controller-manager" | "horizontal-pod-autoscaler" | "keda" | "keda-operator");
    owner.subresource == "scale" && (is_known || owner.manager.ends_with("autoscaler"))
}

/// Whether an autoscaler in the cluster, the release's own or another, has the workload as its target.
pub fn is_targeted(workload: &Id, facts: &Facts) -> bool {
    let of_release = facts.live.keys().filter_map(|id| facts.live_object(id));
    let mut autoscalers = of_release.chain(&facts.autoscalers);
    autoscalers.any(|autoscaler: &Value| {
        let target = &autoscaler["spec"]["scaleTargetRef"];
        // KEDA's ScaledObject names no kind for a Deployment.
        let is_kind = target["kind"].as_str().unwrap_or("Deployment") == workload.kind;
        is_kind && target["name"] == workload.name && autoscaler["metadata"]["namespace"] == workload.namespace
    })
}
