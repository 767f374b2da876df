//! Reading the live objects, and asking the server about those that look changed.

use std::collections::HashSet;

use http::StatusCode;

use super::Sources;
use crate::cluster::Error;
use crate::cluster::live::Live;
use crate::manifest::release::Release;
use crate::manifest::{Id, Object};
use crate::verdict::Finding;
use crate::verdict::drift::{self, Comparison, Confirmation};

#[derive(Default)]
pub struct Observed<'a>(Vec<(&'a Object, Live)>);

impl Sources {
    pub(super) fn observe<'a>(&self, objects: Vec<&'a Object>) -> Observed<'a> {
        if objects.is_empty() {
            return Observed::default();
        }
        let live =
            self.cluster().map_or_else(|error| vec![Err(error); objects.len()], |cluster| cluster.read(&objects));
        Observed(objects.into_iter().zip(live).collect())
    }
}

impl Observed<'_> {
    fn found(&self) -> impl Iterator<Item = (&Object, &serde_json::Value)> {
        self.0.iter().filter_map(|(object, live)| Some((*object, live.as_ref().ok()?.as_ref()?)))
    }

    pub fn existing(&self) -> HashSet<Id> {
        self.found().map(|(object, _)| object.id.clone()).collect()
    }

    /// The data of the live Secrets, in base64.
    pub fn secrets(&self) -> impl Iterator<Item = String> {
        let data =
            self.found().filter(|(object, _)| object.id.is_secret()).filter_map(|(_, live)| live["data"].as_object());
        data.flat_map(|data| data.values()).filter_map(|value| value.as_str().map(str::to_owned))
    }

    pub fn drift(&self, sources: &Sources, release: &Release, server_side: bool) -> Vec<(Id, Finding)> {
        let mut findings = Vec::new();
        let mut doubtful = Vec::new();
        let mut add = |object: &Object, found: Vec<Finding>| {
            findings.extend(found.into_iter().map(|finding| (object.id.clone(), finding)))
        };
        for (object, live) in &self.0 {
            match live {
                Err(error) => add(object, vec![drift::unverified(&error.to_string())]),
                Ok(None) => add(object, vec![drift::deleted()]),
                Ok(Some(live)) => match Comparison::new(object, live, &release.name, &release.namespace) {
                    comparison if comparison.needs_confirmation(server_side) => doubtful.push((*object, comparison)),
                    comparison => add(object, comparison.findings(server_side, None)),
                },
            }
        }
        let patch = |object: &Object| drift::as_applied(object.tree(), &release.name, &release.namespace);
        let patches: Vec<_> = doubtful.iter().map(|(object, _)| (*object, patch(object))).collect();
        let answers = sources.cluster().map(|cluster| cluster.try_patches(&patches, server_side)).unwrap_or_default();
        for ((object, comparison), answer) in doubtful.iter().zip(answers) {
            let confirmation = match answer {
                Ok(Some(patched)) => Confirmation::Patched(patched),
                Ok(None) => Confirmation::Failed("the object vanished".into()),
                Err(Error::Refused(StatusCode::UNPROCESSABLE_ENTITY)) => Confirmation::Rejected,
                Err(error) => Confirmation::Failed(format!("a dry-run patch would tell, but {error}")),
            };
            add(object, comparison.findings(server_side, Some(&confirmation)));
        }
        findings
    }

    pub fn takeovers(&self, release: &Release) -> Vec<(Id, Finding)> {
        let findings = |(object, live): (&Object, _)| {
            let found = Comparison::new(object, live, &release.name, &release.namespace).takeover();
            found.into_iter().map(|finding| (object.id.clone(), finding)).collect::<Vec<_>>()
        };
        self.found().flat_map(findings).collect()
    }
}
