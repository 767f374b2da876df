//! Reading the live objects, and asking the server about those that look changed.

use std::collections::HashMap;

use http::StatusCode;
use serde_json::Value;

use super::Sources;
use crate::cluster::Error;
use crate::manifest::release::Release;
use crate::manifest::{Id, Object};
use crate::verdict::facts::{Facts, Patched, Seen};
use crate::verdict::{namespaces_with_scaling, patches_to_try};

impl Sources {
    pub(super) fn read(&self, objects: &[&Object]) -> Vec<(Id, Seen)> {
        if objects.is_empty() {
            return Vec::new();
        }
        let answers =
            self.cluster().map_or_else(|error| vec![Err(error); objects.len()], |cluster| cluster.read(objects));
        let seen = answers.into_iter().map(|answer| match answer {
            Ok(live) => live.map_or(Seen::Missing, Seen::Found),
            Err(error) => Seen::Unreadable(error.to_string()),
        });
        objects.iter().map(|object| object.id.clone()).zip(seen).collect()
    }

    /// Without the right to list them there are none, and the scaling counts as drift.
    pub(super) fn autoscalers(&self, facts: &Facts, release: &Release) -> Vec<Value> {
        let listed = |namespace| self.cluster().and_then(|cluster| cluster.autoscalers(namespace)).unwrap_or_default();
        namespaces_with_scaling(facts, release).into_iter().flat_map(listed).collect()
    }

    /// What the patches of an upgrade would make of the suspect objects, by the apply method of `release`.
    pub(super) fn try_patches(&self, facts: &Facts, release: &Release) -> HashMap<Id, Patched> {
        let patches = patches_to_try(facts, release);
        let answers = self.cluster().map(|cluster| cluster.try_patches(&patches, release.method())).unwrap_or_default();
        let answers = answers.into_iter().map(|answer| match answer {
            Ok(Some(patched)) => Patched::To(patched),
            Ok(None) => Patched::Unknown("the object vanished".into()),
            Err(Error::Refused(StatusCode::UNPROCESSABLE_ENTITY)) => Patched::Rejected,
            Err(error) => Patched::Unknown(format!("a dry-run patch would tell, but {error}")),
        });
        patches.iter().map(|(object, _)| object.id.clone()).zip(answers).collect()
    }
}
