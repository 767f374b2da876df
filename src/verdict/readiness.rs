//! Whether a live object is ready, by the tests that Helm's `--wait` applies.

use serde_json::Value;

use crate::manifest::Id;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wait {
    pub strategy: Strategy,
    pub jobs: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Strategy {
    /// Helm 4 wants every replica ready, and reads custom resources' conditions.
    Watcher,
    /// Helm 3, and `--wait=legacy`, allow for a rollout's `maxUnavailable`.
    Legacy,
}

#[derive(Debug, PartialEq)]
pub enum Readiness {
    Ready,
    Waiting(String),
    Failed(String),
}

impl Wait {
    pub fn is_watcher(self) -> bool {
        self.strategy == Strategy::Watcher
    }

    pub fn concerns(self, id: &Id) -> bool {
        match (id.group.as_str(), id.kind.as_str()) {
            ("apps", _) | ("", "Pod" | "Service" | "PersistentVolumeClaim" | "ReplicationController") => true,
            ("apiextensions.k8s.io", _) => true,
            ("batch", "Job") => self.jobs,
            _ => self.is_watcher() && !id.is_built_in(),
        }
    }

    pub fn judge(self, id: &Id, live: &Value) -> Readiness {
        if id.kind == "Job" && id.is_built_in() && has_failed(live) {
            return Readiness::Failed("the job failed".into());
        }
        self.obstacle(id, live).map_or(Readiness::Ready, Readiness::Waiting)
    }

    fn obstacle(self, id: &Id, live: &Value) -> Option<String> {
        let (spec, status) = (&live["spec"], &live["status"]);
        let unless = |ready: bool, why: &str| (!ready).then(|| why.to_owned());
        let observed = status["observedGeneration"].as_i64();
        let is_stale = (id.group == "apps" || observed.is_some()) && observed < live["metadata"]["generation"].as_i64();
        if spec["paused"] == true && id.kind == "Deployment" && !self.is_watcher() {
            return None;
        }
        if is_stale {
            return Some("its controller has not seen the latest generation".into());
        }
        if !id.is_built_in() {
            let troubled = condition(live, "Ready") == Some(false)
                || ["Stalled", "Reconciling"].iter().any(|kind| condition(live, kind) == Some(true));
            return unless(!troubled, "its conditions say that it is not ready");
        }
        match id.kind.as_str() {
            "Deployment" => self.deployment(live),
            "StatefulSet" => stateful_set(spec, status),
            "DaemonSet" => self.daemon_set(spec, status),
            "ReplicaSet" | "ReplicationController" => short_of(count(status, "readyReplicas"), replicas(spec), "ready"),
            "Job" => unless(
                condition(live, "Complete") == Some(true)
                    || count(status, "succeeded") >= spec["completions"].as_i64().unwrap_or(1),
                "it has not completed",
            ),
            "Pod" => unless(
                condition(live, "Ready") == Some(true) || (self.is_watcher() && status["phase"] == "Succeeded"),
                "it is not ready",
            ),
            "PersistentVolumeClaim" => unless(status["phase"] == "Bound", "it is not bound"),
            "CustomResourceDefinition" => unless(condition(live, "Established") == Some(true), "it is not established"),
            "Service" if spec["type"] == "LoadBalancer" && !self.is_watcher() => unless(
                spec["externalIPs"].is_array() || status["loadBalancer"]["ingress"].is_array(),
                "its load balancer has no address",
            ),
            _ => None,
        }
    }

    fn deployment(self, live: &Value) -> Option<String> {
        let (spec, status) = (&live["spec"], &live["status"]);
        let (wanted, updated) = (replicas(spec), count(status, "updatedReplicas"));
        let outdated = (count(status, "replicas") - updated).max(0);
        if self.is_watcher() {
            return short_of(updated, wanted, "updated")
                .or_else(|| short_of(count(status, "readyReplicas"), wanted, "ready"))
                .or_else(|| short_of(count(status, "availableReplicas"), wanted, "available"))
                .or_else(|| (outdated > 0).then(|| format!("{outdated} old pods remain")))
                .or_else(|| (condition(live, "Progressing") == Some(false)).then(|| "its rollout is stuck".into()));
        }
        // Pods of an older template may be among the ready ones, and do not count.
        let ready = (count(status, "readyReplicas") - outdated).clamp(0, updated);
        let rolling = &spec["strategy"]["rollingUpdate"];
        let unavailable = scaled(&rolling["maxUnavailable"], wanted, false);
        let least = i64::from(rolling.is_object() && scaled(&rolling["maxSurge"], wanted, true) == 0);
        short_of(ready, wanted - unavailable.max(least), "ready")
    }

    fn daemon_set(self, spec: &Value, status: &Value) -> Option<String> {
        let (wanted, strategy) = (count(status, "desiredNumberScheduled"), &spec["updateStrategy"]);
        if !self.is_watcher() && strategy["type"] == "OnDelete" {
            return None;
        }
        let spare =
            if self.is_watcher() { 0 } else { scaled(&strategy["rollingUpdate"]["maxUnavailable"], wanted, true) };
        short_of(count(status, "updatedNumberScheduled"), wanted, "updated")
            .or_else(|| short_of(count(status, "numberReady"), wanted - spare, "ready"))
    }
}

fn stateful_set(spec: &Value, status: &Value) -> Option<String> {
    if spec["updateStrategy"]["type"] == "OnDelete" {
        return None;
    }
    let partition = count(&spec["updateStrategy"]["rollingUpdate"], "partition");
    short_of(count(status, "readyReplicas"), replicas(spec), "ready")
        .or_else(|| short_of(count(status, "updatedReplicas"), replicas(spec) - partition, "updated"))
        .or_else(|| {
            (partition == 0 && status["currentRevision"] != status["updateRevision"])
                .then(|| "its rollout has not ended".into())
        })
}

fn has_failed(job: &Value) -> bool {
    condition(job, "Failed") == Some(true)
        || count(&job["status"], "failed") > job["spec"]["backoffLimit"].as_i64().unwrap_or(6)
}

fn count(map: &Value, field: &str) -> i64 {
    map[field].as_i64().unwrap_or(0)
}

fn replicas(spec: &Value) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

fn short_of(have: i64, need: i64, state: &str) -> Option<String> {
    (have < need).then(|| format!("{have} of {need} pods are {state}"))
}

fn condition(live: &Value, kind: &str) -> Option<bool> {
    Some(
        live["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)?["status"]
            == "True",
    )
}

/// A number, or a percentage of `total`.
fn scaled(value: &Value, total: i64, round_up: bool) -> i64 {
    let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.parse::<i64>().ok());
    percent.map_or(value.as_i64().unwrap_or(0), |percent| (percent * total + if round_up { 99 } else { 0 }) / 100)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn readiness(watcher: bool, api_version: &str, kind: &str, spec: Value, status: Value) -> Readiness {
        let live = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "generation": 2}, "spec": spec, "status": status});
        Wait { strategy: if watcher { Strategy::Watcher } else { Strategy::Legacy }, jobs: true }
            .judge(&Id::of(&live, "").unwrap(), &live)
    }

    #[test]
    fn only_helm_3_allows_for_max_unavailable() {
        let spec = json!({"replicas": 4, "strategy": {"rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}}});
        let status = json!({"observedGeneration": 2, "replicas": 4, "updatedReplicas": 4, "readyReplicas": 3, "availableReplicas": 3});
        assert_eq!(readiness(false, "apps/v1", "Deployment", spec.clone(), status.clone()), Readiness::Ready);
        assert_eq!(
            readiness(true, "apps/v1", "Deployment", spec, status),
            Readiness::Waiting("3 of 4 pods are ready".into())
        );
    }

    #[test]
    fn each_kind_is_ready_only_in_its_final_state() {
        let seen = |mut status: Value| {
            status["observedGeneration"] = 2.into();
            status
        };
        let condition = |kind: &str, status: &str| json!({"conditions": [{"type": kind, "status": status}]});
        for (api_version, kind, ready, waiting) in [
            (
                "apps/v1",
                "Deployment",
                json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}),
                json!({"replicas": 2, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}),
            ),
            (
                "apps/v1",
                "StatefulSet",
                json!({"updatedReplicas": 1, "readyReplicas": 1}),
                json!({"updatedReplicas": 1, "readyReplicas": 1, "updateRevision": "b"}),
            ),
            (
                "apps/v1",
                "DaemonSet",
                json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberReady": 2}),
                json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 1, "numberReady": 2}),
            ),
            ("batch/v1", "Job", json!({"succeeded": 1}), json!({"active": 1})),
            ("v1", "PersistentVolumeClaim", json!({"phase": "Bound"}), json!({"phase": "Pending"})),
            ("v1", "Pod", condition("Ready", "True"), condition("Ready", "False")),
            ("example.test/v1", "Widget", json!({}), condition("Ready", "False")),
        ] {
            for watcher in [false, true] {
                assert_eq!(
                    readiness(watcher, api_version, kind, json!({}), seen(ready.clone())),
                    Readiness::Ready,
                    "{kind}"
                );
                assert!(
                    matches!(
                        readiness(watcher, api_version, kind, json!({}), seen(waiting.clone())),
                        Readiness::Waiting(_)
                    ),
                    "{kind}"
                );
            }
        }
        assert!(matches!(
            readiness(false, "batch/v1", "Job", json!({}), condition("Failed", "True")),
            Readiness::Failed(_)
        ));
    }
}
