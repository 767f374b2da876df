//! This module reads live objects, and asks the API server what an upgrade would do to those that look changed.

use std::collections::HashMap;

use serde_json::Value;

use super::Sources;
use crate::cluster::{self, live::LiveRead};
use crate::manifest::patch::{DryRunAnswer, Write};
use crate::manifest::release::Release;
use crate::manifest::{Id, Object};
use crate::verdict::facts::{Facts, LiveObject, PatchResult};
use crate::verdict::{namespaces_with_scaling, patches_to_try};

impl Sources {
    /// Returns what the cluster has for each object, in the same order. An object that was read ahead is not read
    /// again.
    pub(super) fn read(&self, objects: &[&Object]) -> Vec<(Id, LiveObject)> {
        let take_read_ahead =
            |it: &&Object| self.live_ahead.borrow_mut().remove(&(it.id.clone(), it.api_version.clone()));
        let read_ahead = Vec::from_iter(objects.iter().map(take_read_ahead));
        let unread = objects.iter().zip(&read_ahead).filter(|(_, live)| live.is_none()).map(|(object, _)| *object);
        let mut answers = self.read_from_cluster(&Vec::from_iter(unread)).into_iter();
        let seen = |(object, live): (&&Object, Option<Value>)| match live {
            Some(live) => Some((object.id.clone(), LiveObject::Found(live.into()))),
            None => answers.next(),
        };
        objects.iter().zip(read_ahead).filter_map(seen).collect()
    }

    /// Reads each object from the API server. A read that fails gives [`LiveObject::Unreadable`].
    fn read_from_cluster(&self, objects: &[&Object]) -> Vec<(Id, LiveObject)> {
        if objects.is_empty() {
            return Vec::new();
        }
        let answers =
            self.cluster().map_or_else(|error| vec![Err(error); objects.len()], |cluster| cluster.read(objects));
        let seen = |(object, answer): (&&Object, LiveRead)| match answer {
            Ok(live) => (object.id.clone(), live.map_or(LiveObject::Missing, |live| LiveObject::Found(live.into()))),
            Err(error) => {
                self.note_failed_read(&object.id.to_string(), &error);
                (object.id.clone(), LiveObject::Unreadable(error.to_string()))
            }
        };
        objects.iter().zip(answers).map(seen).collect()
    }

    /// Notes a failed read as unanswered, unless every later run would get the same error.
    fn note_failed_read(&self, what: &str, error: &cluster::ClusterError) {
        if !error.is_permanent() {
            self.note_unanswered(format!("{what} could not be read: {error}"));
        }
    }

    /// Returns the HorizontalPodAutoscalers of the namespaces in which a workload of the release has been scaled.
    /// Without the right to list them there are none, and the scaling counts as drift.
    ///
    /// With `upgrade_runs`, this includes scaling that the name of its field manager has excused already.
    pub(super) fn autoscalers(&self, facts: &Facts, release: &Release, upgrade_runs: bool) -> Vec<Value> {
        let listed = |namespace| {
            let listed = self.cluster().and_then(|cluster| cluster.autoscalers(namespace));
            listed.inspect_err(|error| self.note_failed_read("the HorizontalPodAutoscalers", error)).unwrap_or_default()
        };
        namespaces_with_scaling(facts, release, upgrade_runs).into_iter().flat_map(listed).collect()
    }

    /// Sends each write to the API server as a dry run, and returns the answers in the same order.
    pub(super) fn try_writes(&self, writes: &[Write]) -> Vec<DryRunAnswer> {
        let unknown = |error: cluster::ClusterError| vec![DryRunAnswer::Unknown(error.to_string()); writes.len()];
        self.cluster().map_or_else(unknown, |cluster| cluster.try_writes(writes))
    }
}

/// Returns what the upgrade's patches would make of the objects that may have drifted. The patches follow the apply
/// method of `release`, and `try_writes` sends them as dry runs.
pub(super) fn dry_run_patches(
    facts: &Facts,
    release: &Release,
    try_writes: impl FnOnce(&[Write]) -> Vec<DryRunAnswer>,
) -> HashMap<Id, PatchResult> {
    let patches = patches_to_try(facts, release);
    let answers = try_writes(&patches).into_iter().map(|answer| match answer {
        DryRunAnswer::Stored(patched) => PatchResult::To(patched),
        DryRunAnswer::Refused(404, _) | DryRunAnswer::Unserved => PatchResult::Unknown("the object vanished".into()),
        DryRunAnswer::Refused(422, _) => PatchResult::Rejected,
        DryRunAnswer::Refused(status, _) => {
            PatchResult::Unknown(format!("a dry-run patch would tell, but the API server answered {status}"))
        }
        DryRunAnswer::Unknown(error) => PatchResult::Unknown(format!("a dry-run patch would tell, but {error}")),
    });
    patches.iter().map(|patch| patch.object.id.clone()).zip(answers).collect()
}
