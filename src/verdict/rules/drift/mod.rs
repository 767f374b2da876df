//! Drift: what in the cluster differs from the deployed manifest, and this upgrade would repair.
//!
//! Say somebody ran `kubectl set image`, and an autoscaler has scaled the same Deployment.
//!
//! 1. [`screen`] compares the live object with the manifest, and suspects the image and `spec.replicas`. [`leftovers`]
//!    adds the fields that the manifest lacks and that an upgrade would clear.
//! 2. [`owners`] and [`scaling`] show that the replicas are the autoscaler's, so they are left to it.
//! 3. The server gets a dry run of Helm's patch. The image comes back as the chart has it, so that is drift. A value that
//!    the server only spells in another way would come back unchanged.

mod leftovers;
mod owners;
mod scaling;
mod screen;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::ignored;
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::patch::{Write, WriteVerb, as_applied, ownership};
use crate::manifest::release::{ApplyMethod, Release};
use crate::manifest::workload::PodTemplate;
use crate::manifest::{Id, Object, Path, Role};
use crate::verdict::case::Case;
use crate::verdict::facts::{Facts, LiveObject, PatchResult};
use crate::verdict::finding::{Change, ComparedWith, Finding};
use crate::verdict::ruling::{Ruling, WhyReal};
use owners::Owner;
pub use owners::manager_of;
pub use scaling::will_be_targeted;

const MISSING: &str = "is missing from the cluster, and the upgrade would create it again";

pub fn findings(case: &Case) -> HashMap<(Role, Id), Vec<Finding>> {
    let (facts, mut found) = (case.facts, HashMap::new());
    let Some(release) = &facts.rendered else { return found };
    let whole = |compared, ground| vec![Finding { compared, ..Finding::whole(Ruling::Real(ground)) }];
    for object in facts.watched() {
        let findings = match facts.live.get(&object.id) {
            Some(LiveObject::Found(live)) if object.role() == Role::Hook => edited_hook_data(object, live),
            Some(LiveObject::Found(live)) => {
                Comparison::new(object, live, release, facts).findings(facts.patched.get(&object.id))
            }
            Some(LiveObject::Missing) => whole(ComparedWith::WithNothing, WhyReal::Drift(MISSING.into())),
            Some(LiveObject::Unreadable(problem)) => whole(ComparedWith::WithCluster(None), unverified(problem)),
            None => whole(ComparedWith::WithCluster(None), unverified("the object was not read")),
        };
        found.insert((object.role(), object.id.clone()), findings);
    }
    for object in facts.may_take_over() {
        let takeover =
            |live| ((Role::Resource, object.id.clone()), Comparison::new(object, live, release, facts).takeover());
        found.extend(facts.live_object(&object.id).map(takeover));
    }
    for ((_, id), findings) in &mut found {
        for finding in findings {
            if let Some(ignored) = ignored::at(case, id, finding.path(), finding.concern()) {
                finding.ruling = ignored;
            }
        }
    }
    found
}

/// Adds an object's drift to its findings. Drift is found against the deployed manifest, and the new one is what counts.
pub fn add_to(change: &mut Change, mut drifted: Vec<Finding>, facts: &Facts) {
    // Nothing is repaired in an object that leaves the release.
    let Some(new) = &change.pair.new else { return };
    let live = facts.live_object(&new.id).filter(|_| facts.watches_drift() && new.role() == Role::Resource);
    for added in change.findings.iter().filter(|it| it.is_real() && it.difference.old.is_none()) {
        drifted.extend(live.into_iter().flat_map(|live| overwritten_by(&added.difference, live)));
    }
    let tree = if drifted.is_empty() { Value::Null } else { new.stored_tree() };
    for mut finding in drifted {
        let applied = finding.path().get(&tree).filter(|_| !finding.path().is_empty());
        // The upgrade leaves a live value that the new manifest has too, as after a failed try.
        if applied.is_none() || applied != finding.difference.old.as_ref() {
            finding.difference.new = applied.cloned().or(finding.difference.new);
            change.findings.push(finding);
        }
    }
}

/// Returns the live values that another manager has set in a field which the upgrade adds to the manifest.
fn overwritten_by(added: &Difference, live: &Value) -> Vec<Finding> {
    let Some((now, new)) = added.path.get(live).zip(added.new.as_ref()).filter(|_| !added.path.is_empty()) else {
        return Vec::new();
    };
    let finding = |inside: Difference| {
        let path = Path([added.path.0.clone(), inside.path.0].concat());
        let manager = manager_of(live, &path).filter(|_| inside.old.is_some() && inside.new.is_some())?;
        let ruling = Ruling::Real(WhyReal::Drift(format!("set in the cluster by {manager}")));
        let difference = Difference { path, old: inside.old, new: inside.new };
        Some(Finding { difference, compared: ComparedWith::WithCluster(Some(manager.into())), ruling })
    };
    differences(now, new, ItemMatching::ByName).into_iter().filter_map(finding).collect()
}

/// The upgrade creates the hook anew, with the chart's data. An empty value is there for others to fill.
fn edited_hook_data(hook: &Object, live: &Value) -> Vec<Finding> {
    let all = differences(live, &hook.stored_tree(), ItemMatching::ByName).into_iter();
    let is_set = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let edited =
        all.filter(|difference| hook.id.is_data(&difference.path) && difference.new.as_ref().is_some_and(is_set));
    let ruling =
        Ruling::Real(WhyReal::Drift("changed in the cluster, and the upgrade would create the hook anew".into()));
    edited
        .map(|difference| Finding { difference, compared: ComparedWith::WithCluster(None), ruling: ruling.clone() })
        .collect()
}

/// The namespaces in which a workload has been scaled, and only an autoscaler that targets it would excuse that.
/// For an upgrade that runs, also where the manager's name has excused it.
pub fn namespaces_with_scaling<'a>(facts: &'a Facts, release: &Release, runs: bool) -> BTreeSet<&'a str> {
    let replicas = Path::of(&["spec", "replicas"]);
    let is_scaled = |object: &&Object| {
        let live = facts.live_object(&object.id).filter(|live| replicas.get(live).is_some());
        let comparison = live.map(|live| Comparison::new(object, live, release, facts));
        comparison.is_some_and(|it| it.suspects.contains(&replicas) || (runs && it.left.contains(&replicas)))
    };
    facts.old.resources().into_iter().filter(is_scaled).map(|object| object.id.namespace.as_str()).collect()
}

/// The fields of a deployed object that a controller has set and Helm would set back, each with its live value.
pub fn left_to_controllers(facts: &Facts, object: &Object) -> Vec<(Path, Value)> {
    let Some((live, release)) = facts.live_object(&object.id).zip(facts.rendered.as_ref()) else { return Vec::new() };
    let comparison = Comparison::new(object, live, release, facts);
    // What the server filled in, it keeps or fills in again.
    let is_a_controllers = |path: &&Path| {
        (comparison.owner(path).is_some() || matches!(path.last_key(), Some("caBundle" | "replicas")))
            && comparison.would_be_patched(path)
    };
    comparison.left.iter().filter(is_a_controllers).filter_map(|it| Some((it.clone(), it.get(live)?.clone()))).collect()
}

/// For each object of which only the server can tell whether it has drifted: the patch that the upgrade would send.
pub fn patches_to_try<'a>(facts: &'a Facts, release: &Release) -> Vec<Write<'a>> {
    let is_server_side = release.method() == ApplyMethod::ServerSide;
    let patch = |object: &'a Object| {
        let live = facts.live_object(&object.id).filter(|_| is_server_side || object.id.is_built_in())?;
        Comparison::new(object, live, release, facts).suspects.first()?;
        Some(match is_server_side {
            true => Write::whole(WriteVerb::Apply { force: true }, object, release),
            false => Write::patch(object, object, release),
        })
    };
    facts.watched().into_iter().filter(|object| object.role() == Role::Resource).filter_map(patch).collect()
}

pub fn unverified(problem: &str) -> WhyReal {
    WhyReal::Unverified(format!("drift cannot be ruled out: {problem} (--no-drift skips this check)"))
}

/// A live object beside what the release says of it.
struct Comparison<'a> {
    object: &'a Object,
    wanted: Value,
    live: &'a Value,
    others: Vec<Owner<'a>>,
    suspects: Vec<Path>,
    /// The fields that differ, and are not drift.
    left: Vec<Path>,
    release: &'a Release,
    facts: &'a Facts,
}

impl<'a> Comparison<'a> {
    fn new(object: &'a Object, live: &'a Value, release: &'a Release, facts: &'a Facts) -> Self {
        let mut wanted = as_applied(object.stored_tree(), release);
        for unapplied in [
            &["status"][..],
            &["metadata", "namespace"],
            &["metadata", "creationTimestamp"],
            &["metadata", "resourceVersion"],
        ] {
            Path::of(unapplied).set(&mut wanted, None);
        }
        let others = owners::others(live);
        let suspects = screen::suspects(&object.id, &wanted, live, &others);
        let leftovers = match release.method() {
            ApplyMethod::ServerSide => leftovers::of_helm(&wanted, live),
            ApplyMethod::ClientSide => leftovers::of_others(&object.id, &wanted, live, &others),
        };
        let mut comparison =
            Self { object, wanted, live, others, suspects: Vec::new(), left: Vec::new(), release, facts };
        (comparison.left, comparison.suspects) = suspects.into_iter().partition(|it| comparison.is_left_to_others(it));
        for path in leftovers {
            let shared = comparison.left.iter().filter(|left| comparison.owner(left).is_some());
            if !shared.chain(&comparison.suspects).any(|known| path.0.starts_with(&known.0)) {
                comparison.suspects.push(path);
            }
        }
        comparison
    }

    fn owner(&self, path: &Path) -> Option<&Owner<'_>> {
        self.others.iter().find(|owner| owner.owns(self.live, path))
    }

    /// Replicas that an autoscaler set, and empty placeholders that a controller filled.
    fn is_left_to_others(&self, path: &Path) -> bool {
        let by_controller = self.owner(path).filter(|owner| !owner.is_by_hand());
        let is_empty = |value: &Value| {
            value.is_null() || *value == "" || *value == Value::Array(Vec::new()) || owners::is_whole(value)
        };
        let is_in_pods = || {
            path.starts_with(&["spec", "template"])
                || PodTemplate::of(&self.object.id, &self.wanted).is_some_and(|it| it.contains(path))
        };
        match path.keys().as_slice() {
            ["spec", "replicas"] => {
                // An autoscaler leaves a workload alone that has been scaled to nothing.
                let is_targeted =
                    || self.live["spec"]["replicas"] != 0 && scaling::is_targeted(&self.object.id, self.facts);
                self.owner(path).is_some_and(scaling::is_autoscaler) || is_targeted()
            }
            _ if !path.get(&self.wanted).is_some_and(is_empty) || path.get(self.live).is_none() => false,
            // The Jobs that issue certificates often fill it with kubectl.
            [.., "caBundle"] => true,
            // An empty list of rules denies all, and an empty field of a pod is a setting.
            _ if self.object.id.kind == "NetworkPolicy" || is_in_pods() => false,
            // With no other owner, the server filled it in, or else an upgrade that was killed.
            _ => {
                by_controller.is_some()
                    || (self.owner(path).is_none() && screen::is_servers(&self.object.id, path, self.live))
            }
        }
    }

    /// Under client-side apply Helm patches a custom resource from its two manifests, without looking at it.
    fn would_be_patched(&self, path: &Path) -> bool {
        let is_added_by_helm =
            |(owned, value): &(Path, Value)| owned == path && path.get(&self.object.tree()) != Some(value);
        self.release.method() == ApplyMethod::ServerSide
            || self.object.id.is_built_in()
            || ownership(self.release).iter().any(is_added_by_helm)
    }

    fn findings(&self, patched: Option<&PatchResult>) -> Vec<Finding> {
        let is_repaired =
            |path: &&Path| !matches!(patched, Some(PatchResult::To(to)) if path.get(to) == path.get(self.live));
        let finding = |path: &Path| {
            let manager = self.owner(path).map(|owner| owner.manager);
            let what =
                format!("changed in the cluster{}", manager.map(|name| format!(" by {name}")).unwrap_or_default());
            let drift = |reason| Ruling::Real(WhyReal::Drift(reason));
            let ruling = match patched {
                _ if !self.would_be_patched(path) => {
                    Ruling::Note(format!("{what}; under client-side apply an upgrade leaves a custom resource so"))
                }
                Some(PatchResult::Unknown(problem)) => {
                    drift(format!("{what}, it seems: {problem} (--no-drift skips this check)"))
                }
                Some(PatchResult::Rejected) => drift(format!("{what}, and the server may refuse to change it back")),
                _ => drift(what),
            };
            self.finding(path, manager, ruling)
        };
        self.suspects.iter().filter(is_repaired).map(finding).collect()
    }

    /// For an object that is new to the release but exists already: what taking it over would change.
    fn takeover(&self) -> Vec<Finding> {
        let ground = |path: &Path| match ownership(self.release).iter().any(|(owned, _)| owned == path) {
            true => WhyReal::Ownership,
            false => WhyReal::Drift("differs in the object that is taken over".into()),
        };
        self.suspects.iter().map(|path| self.finding(path, None, Ruling::Real(ground(path)))).collect()
    }

    fn finding(&self, path: &Path, manager: Option<&str>, ruling: Ruling) -> Finding {
        let [old, new] = [self.live, &self.wanted].map(|tree| path.get(tree).cloned());
        let compared = ComparedWith::WithCluster(manager.map(Into::into));
        Finding { difference: Difference { path: path.clone(), old, new }, compared, ruling }
    }
}
