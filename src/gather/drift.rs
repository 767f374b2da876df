//! Reading the live objects, and asking the server about those that look changed.

use std::collections::HashSet;

use http::StatusCode;
use serde_json::Value;

use super::Sources;
use crate::cluster::Error;
use crate::cluster::live::Live;
use crate::manifest::release::Release;
use crate::manifest::{Id, Manifest, Object};
use crate::verdict::Finding;
use crate::verdict::drift::{self, Comparison, Confirmation};

#[derive(Default)]
pub struct LiveState {
    pub findings: Vec<(Id, Finding)>,
    pub existing: HashSet<Id>,
    /// The data of the live Secrets, in base64.
    pub secrets: Vec<String>,
}

impl LiveState {
    fn saw(&mut self, object: &Object, live: &Value) {
        self.existing.insert(object.id.clone());
        let data = live["data"].as_object().filter(|_| object.id.is_secret());
        self.secrets.extend(data.into_iter().flatten().filter_map(|(_, value)| value.as_str().map(str::to_owned)));
    }

    fn add(&mut self, object: &Object, findings: Vec<Finding>) {
        self.findings.extend(findings.into_iter().map(|finding| (object.id.clone(), finding)));
    }
}

impl Sources {
    fn read<'a>(&self, objects: Vec<&'a Object>) -> Vec<(&'a Object, Live)> {
        let live =
            self.cluster().map_or_else(|error| vec![Err(error); objects.len()], |cluster| cluster.read(&objects));
        objects.into_iter().zip(live).collect()
    }

    pub(super) fn existing(&self, objects: Vec<&Object>) -> HashSet<Id> {
        let found = self.read(objects).into_iter().filter(|(_, live)| matches!(live, Ok(Some(_))));
        found.map(|(object, _)| object.id.clone()).collect()
    }

    /// What applying `deployed` again would repair, by the apply method of `release`.
    pub(super) fn drift_of(&self, release: &Release, deployed: &Manifest) -> LiveState {
        let (objects, server_side) = (self.read(deployed.resources()), release.applies_server_side());
        let (mut state, mut doubtful) = (LiveState::default(), Vec::new());
        for (object, live) in &objects {
            match live {
                Err(error) => state.add(object, vec![drift::unverified(&error.to_string())]),
                Ok(None) => state.add(object, vec![drift::deleted()]),
                Ok(Some(live)) => {
                    state.saw(object, live);
                    match Comparison::new(object, live, &release.name, &release.namespace) {
                        comparison if comparison.needs_confirmation(server_side) => {
                            doubtful.push((*object, comparison))
                        }
                        comparison => state.add(object, comparison.findings(server_side, None)),
                    }
                }
            }
        }
        let patch = |object: &Object| drift::patch(object, &release.name, &release.namespace, server_side);
        let patches: Vec<_> = doubtful.iter().map(|(object, _)| (*object, patch(object))).collect();
        let answers = self.cluster().map(|cluster| cluster.try_patches(&patches, server_side)).unwrap_or_default();
        for ((object, comparison), answer) in doubtful.iter().zip(answers) {
            state.add(object, comparison.findings(server_side, Some(&confirmation(answer))));
        }
        state
    }

    /// Adds what `--take-ownership` would change in objects that are new to the release and exist already.
    pub(super) fn add_takeovers(&self, state: &mut LiveState, release: &Release, old: &Manifest, new: &Manifest) {
        let deployed: HashSet<_> = old.objects.iter().map(|object| &object.id).collect();
        let added = new.resources().into_iter().filter(|object| !deployed.contains(&object.id));
        for (object, live) in self.read(added.collect()) {
            if let Ok(Some(live)) = live {
                state.saw(object, &live);
                state.add(object, Comparison::new(object, &live, &release.name, &release.namespace).takeover());
            }
        }
    }
}

fn confirmation(answer: Live) -> Confirmation {
    match answer {
        Ok(Some(patched)) => Confirmation::Patched(patched),
        Ok(None) => Confirmation::Failed("the object vanished".into()),
        Err(Error::Refused(StatusCode::UNPROCESSABLE_ENTITY)) => Confirmation::Rejected,
        Err(error) => Confirmation::Failed(format!("a dry-run patch would tell, but {error}")),
    }
}
