//! This module tells whether Helm's `--wait` would find the release ready, using the same checks as Helm.
//!
//! Under `--wait`, a release that is not ready is never skipped. Helm has to do the waiting itself, so that a failure
//! leaves a revision to roll back.

use serde_json::Value;

use super::facts::{Facts, LiveObject};
use super::ruling::WhyReal;
use crate::manifest::release::Release;
use crate::manifest::{Id, Object};

/// The way in which Helm waits for this upgrade.
#[derive(Clone, Copy)]
struct Wait {
    /// True for the status watcher of Helm 4, which wants every replica ready and looks at every object. Helm 3 looks
    /// only at some kinds, and allows for a rollout's `maxUnavailable`.
    is_watcher: bool,
    /// True under `--wait-for-jobs`, with which Jobs have to complete.
    waits_for_jobs: bool,
}

/// Returns the objects that Helm would wait for and that have not been read from the cluster yet.
pub fn unread(facts: &Facts) -> Vec<&Object> {
    let Some(wait) = Wait::of(facts) else { return Vec::new() };
    wait.objects(facts).filter(|object| !facts.live.contains_key(&object.id)).collect()
}

/// Returns a reason to run the upgrade for each object that Helm would wait for and that is not ready, or whose state
/// is unknown.
pub(super) fn reasons_to_wait(facts: &Facts) -> Vec<WhyReal> {
    let Some(wait) = Wait::of(facts) else { return Vec::new() };
    let why_real = |Object { id, .. }: &Object| {
        let unknown = |why: &str| Some(WhyReal::Unverified(format!("{id} may not be ready: {why}")));
        let obstacle = match facts.live.get(id) {
            Some(LiveObject::Found(live)) => wait.obstacle(id, live),
            // If drift is checked, a missing object is left to that rule, where the user can ignore its absence.
            Some(LiveObject::Missing) => {
                (wait.must_become_ready(id) && !facts.watches_drift()).then(|| "it does not exist".into())
            }
            Some(LiveObject::Unreadable(problem)) => return unknown(problem),
            None => return unknown("it was not read"),
        };
        Some(WhyReal::NotReady(id.clone(), obstacle?))
    };
    wait.objects(facts).filter_map(why_real).collect()
}

impl Wait {
    /// Returns how Helm waits, or `None` if the upgrade does not wait or the newest revision is not deployed.
    fn of(facts: &Facts) -> Option<Self> {
        let flags = facts.upgrade()?;
        if !facts.newest.as_ref().is_some_and(Release::is_deployed) {
            return None;
        }
        // Only Helm 4 records an apply method.
        let is_watcher = facts.rendered.as_ref()?.apply_method.is_some() && !flags.waits_as_helm_3;
        let waits = ["wait", "atomic", "rollback-on-failure"].iter().any(|switch| flags.has(switch));
        waits.then(|| Self { is_watcher, waits_for_jobs: flags.has("wait-for-jobs") })
    }

    /// Returns the deployed objects that Helm looks at while it waits.
    fn objects(self, facts: &Facts) -> impl Iterator<Item = &Object> {
        facts.old.resources().into_iter().filter(move |object| self.is_watcher || self.must_become_ready(&object.id))
    }

    /// Tells whether objects of this kind have to become ready. Helm 4 looks at the other kinds too, but only requires
    /// that they are not in trouble.
    fn must_become_ready(self, id: &Id) -> bool {
        match (id.group.as_str(), id.kind.as_str()) {
            ("apps", _) | ("", "Pod" | "Service" | "PersistentVolumeClaim" | "ReplicationController") => true,
            ("apiextensions.k8s.io", _) => true,
            ("batch", "Job") => self.waits_for_jobs,
            _ => self.is_watcher && !id.is_built_in(),
        }
    }

    /// Returns why the live object is not ready, or `None` if it is ready.
    fn obstacle(self, id: &Id, live: &Value) -> Option<String> {
        let (spec, status) = (&live["spec"], &live["status"]);
        let unless = |ready: bool, why: &str| (!ready).then(|| why.to_owned());
        let is = |kind| condition(live, kind) == Some(true);
        let observed = status["observedGeneration"].as_i64();
        let is_stale = (id.group == "apps" || observed.is_some()) && observed < live["metadata"]["generation"].as_i64();
        let built_in_kind = if id.is_built_in() { id.kind.as_str() } else { "" };
        match built_in_kind {
            "Deployment" if spec["paused"] == true => None,
            _ if self.is_watcher && live["metadata"]["deletionTimestamp"].is_string() => {
                Some("it is being deleted".into())
            }
            _ if is_stale => Some("its controller has not seen the latest generation".into()),
            "Deployment" => self.deployment(live),
            "StatefulSet" => stateful_set(spec, status),
            "DaemonSet" => self.daemon_set(spec, status),
            "ReplicaSet" | "ReplicationController" => short_of(count(status, "readyReplicas"), replicas(spec), "ready"),
            "Job" if is("Failed") || count(status, "failed") > spec["backoffLimit"].as_i64().unwrap_or(6) => {
                Some("it has failed".into())
            }
            "Job" if is("Complete") => None,
            "Job" if !self.waits_for_jobs => {
                unless(status["startTime"].is_string() || is("Suspended"), "it has not started")
            }
            "Job" => unless(
                !self.is_watcher && count(status, "succeeded") >= count(spec, "completions"),
                "it has not completed",
            ),
            "Pod" if self.is_watcher && (status["phase"] == "Succeeded" || status["phase"] == "Failed") => None,
            "Pod" => unless(is("Ready"), "it lacks the Ready condition"),
            "PersistentVolumeClaim" => unless(status["phase"] == "Bound", "it is not bound"),
            "CustomResourceDefinition" => unless(is("Established"), "it is not established"),
            "Service" if spec["type"] == "LoadBalancer" && !self.is_watcher => unless(
                spec["externalIPs"].is_array() || status["loadBalancer"]["ingress"].is_array(),
                "its load balancer has no address",
            ),
            _ => unless(
                condition(live, "Ready") != Some(false) && !is("Stalled") && !is("Reconciling"),
                "its conditions say so",
            ),
        }
    }

    /// Returns why a Deployment is not ready, or `None` if it is ready.
    fn deployment(self, live: &Value) -> Option<String> {
        let (spec, status) = (&live["spec"], &live["status"]);
        let (wanted, updated) = (replicas(spec), count(status, "updatedReplicas"));
        let outdated = (count(status, "replicas") - updated).max(0);
        if self.is_watcher {
            return short_of(updated, wanted, "updated")
                .or_else(|| short_of(count(status, "readyReplicas"), wanted, "ready"))
                .or_else(|| short_of(count(status, "availableReplicas"), wanted, "available"))
                .or_else(|| (outdated > 0).then(|| format!("{outdated} old pods remain")))
                .or_else(|| (condition(live, "Progressing") == Some(false)).then(|| "its rollout is stuck".into()));
        }
        // Pods of an older template may be among the ready ones, and do not count.
        let ready = (count(status, "readyReplicas") - outdated).clamp(0, updated);
        let rolling = &spec["strategy"]["rollingUpdate"];
        let unavailable = number_or_percentage(&rolling["maxUnavailable"], wanted, false);
        let least_unavailable =
            i64::from(rolling.is_object() && number_or_percentage(&rolling["maxSurge"], wanted, true) == 0);
        short_of(ready, wanted - unavailable.max(least_unavailable), "ready")
    }

    /// Returns why a DaemonSet is not ready, or `None` if it is ready.
    fn daemon_set(self, spec: &Value, status: &Value) -> Option<String> {
        let (wanted, strategy) = (count(status, "desiredNumberScheduled"), &spec["updateStrategy"]);
        if !self.is_watcher && strategy["type"] == "OnDelete" {
            return None;
        }
        let spare = if self.is_watcher {
            0
        } else {
            number_or_percentage(&strategy["rollingUpdate"]["maxUnavailable"], wanted, true)
        };
        short_of(count(status, "updatedNumberScheduled"), wanted, "updated")
            .or_else(|| short_of(count(status, "numberReady"), wanted - spare, "ready"))
            .or_else(|| {
                if self.is_watcher { short_of(count(status, "numberAvailable"), wanted, "available") } else { None }
            })
    }
}

/// Returns why a StatefulSet is not ready, or `None` if it is ready.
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

fn count(map: &Value, field: &str) -> i64 {
    map[field].as_i64().unwrap_or(0)
}

fn replicas(spec: &Value) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

/// Returns a reason such as "3 of 4 pods are ready", if fewer pods are in that state than are needed.
fn short_of(have: i64, need: i64, state: &str) -> Option<String> {
    (have < need).then(|| format!("{have} of {need} pods are {state}"))
}

/// Tells whether the status condition of this type is true. Returns `None` if the object has no such condition.
fn condition(live: &Value, kind: &str) -> Option<bool> {
    Some(
        live["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)?["status"]
            == "True",
    )
}

/// Returns the number of pods that a field such as `maxUnavailable` means, which is a number or a percentage of
/// `total`.
fn number_or_percentage(value: &Value, total: i64, round_up: bool) -> i64 {
    let percent = value.as_str().and_then(|text| text.strip_suffix('%')?.parse::<i64>().ok());
    percent.map_or(value.as_i64().unwrap_or(0), |percent| (percent * total + if round_up { 99 } else { 0 }) / 100)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn obstacle(is_watcher: bool, api_version: &str, kind: &str, spec: Value, status: Value) -> Option<String> {
        let live = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "generation": 2}, "spec": spec, "status": status});
        Wait { is_watcher, waits_for_jobs: true }.obstacle(&Id::of(&live, "").unwrap(), &live)
    }

    #[test]
    fn only_helm_3_allows_for_max_unavailable() {
        let spec = json!({"replicas": 4, "strategy": {"rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}}});
        let status = json!({"observedGeneration": 2, "replicas": 4, "updatedReplicas": 4, "readyReplicas": 3, "availableReplicas": 3});
        assert_eq!(obstacle(false, "apps/v1", "Deployment", spec.clone(), status.clone()), None);
        assert_eq!(obstacle(true, "apps/v1", "Deployment", spec, status).unwrap(), "3 of 4 pods are ready");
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
                json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberReady": 2, "numberAvailable": 2}),
                json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 1, "numberReady": 2}),
            ),
            ("batch/v1", "Job", condition("Complete", "True"), json!({"active": 1})),
            ("batch/v1", "Job", condition("Complete", "True"), condition("Failed", "True")),
            ("v1", "PersistentVolumeClaim", json!({"phase": "Bound"}), json!({"phase": "Pending"})),
            ("v1", "Pod", condition("Ready", "True"), condition("Ready", "False")),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", condition("Established", "True"), json!({})),
            ("example.test/v1", "Widget", json!({}), condition("Ready", "False")),
        ] {
            for is_watcher in [false, true] {
                let of = |status: &Value| {
                    obstacle(is_watcher, api_version, kind, json!({"completions": 1}), seen(status.clone()))
                };
                assert!(of(&ready).is_none() && of(&waiting).is_some(), "{kind}");
            }
        }
    }
}
