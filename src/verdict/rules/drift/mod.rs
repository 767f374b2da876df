//! This module finds drift: whatever differs in the cluster from the deployed manifest, and this upgrade would repair.
//!
//! Say somebody ran `kubectl set image`, and an autoscaler has scaled the same Deployment.
//!
//! 1. [`screen`] compares the live object with the manifest, and finds two *suspects*, or fields that may have drifted:
//!    the image and `spec.replicas`. [`leftovers`] adds the fields that the manifest lacks and that an upgrade would
//!    clear.
//! 2. [`owners`] and [`scaling`] show that the autoscaler set the replicas, so they are left to it.
//! 3. The server gets a dry run of Helm's patch. The image comes back as the chart has it, so that is drift. A value
//!    that the server only spells in another way would come back unchanged.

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
use owners::FieldOwner;
pub use owners::manager_of;
pub use scaling::will_be_targeted;

const MISSING: &str = "is missing from the cluster, and the upgrade would create it again";

/// Returns the findings from comparing the live objects with the manifest, by each object's role and identity. They
/// include objects that could not be read and objects that the upgrade takes over. The user's ignore rules have been
/// applied to them.
pub fn findings(case: &Case) -> HashMap<(Role, Id), Vec<Finding>> {
    let (facts, mut found) = (case.facts, HashMap::new());
    let Some(release) = &facts.rendered else { return found };
    let about_object =
        |compared, why_real| vec![Finding { compared, ..Finding::without_field(Ruling::Real(why_real)) }];
    for object in facts.watched() {
        let findings = match facts.live.get(&object.id) {
            Some(LiveObject::Found(live)) if object.role() == Role::Hook => edited_hook_data(object, live),
            Some(LiveObject::Found(live)) => {
                Comparison::new(object, live, release, facts).findings(facts.patched.get(&object.id))
            }
            Some(LiveObject::Missing) => about_object(ComparedWith::MissingObject, WhyReal::Drift(MISSING.into())),
            Some(LiveObject::Unreadable(problem)) => about_object(ComparedWith::Cluster(None), unverified(problem)),
            None => about_object(ComparedWith::Cluster(None), unverified("the object was not read")),
        };
        found.insert((object.role(), object.id.clone()), findings);
    }
    for object in facts.may_take_over() {
        if let Some(live) = facts.live_object(&object.id) {
            found.insert((Role::Resource, object.id.clone()), Comparison::new(object, live, release, facts).takeover());
        }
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

/// Adds an object's drift to its findings. Drift is found against the deployed manifest, but the upgrade applies the
/// new one, so each finding is given the new manifest's value. Live values that a newly added field would overwrite are
/// added as drift too.
pub fn add_to(change: &mut Change, mut drifted: Vec<Finding>, facts: &Facts) {
    // Nothing is repaired in an object that leaves the release.
    let Some(new) = &change.pair.new else { return };
    if facts.watches_drift()
        && new.role() == Role::Resource
        && let Some(live) = facts.live_object(&new.id)
    {
        for added in change.findings.iter().filter(|finding| finding.is_real() && finding.difference.old.is_none()) {
            drifted.extend(overwritten_by(&added.difference, live));
        }
    }
    let tree = if drifted.is_empty() { Value::Null } else { new.stored_tree() };
    for mut finding in drifted {
        let applied = if finding.path().is_empty() { None } else { finding.path().get(&tree) };
        // If the new manifest has the live value too, as after a failed attempt, the upgrade does not change it.
        if applied.is_none() || applied != finding.difference.old.as_ref() {
            finding.difference.new = applied.cloned().or(finding.difference.new);
            change.findings.push(finding);
        }
    }
}

/// Returns a finding for each live value that another manager has set in a field which the upgrade adds to the
/// manifest.
fn overwritten_by(added: &Difference, live: &Value) -> Vec<Finding> {
    if added.path.is_empty() {
        return Vec::new();
    }
    let Some((now, new)) = added.path.get(live).zip(added.new.as_ref()) else {
        return Vec::new();
    };
    let finding = |inside: Difference| {
        if inside.old.is_none() || inside.new.is_none() {
            return None;
        }
        let path = Path([added.path.0.clone(), inside.path.0].concat());
        let manager = manager_of(live, &path)?;
        let ruling = Ruling::Real(WhyReal::Drift(format!("set in the cluster by {manager}")));
        let difference = Difference { path, old: inside.old, new: inside.new };
        Some(Finding { difference, compared: ComparedWith::Cluster(Some(manager.into())), ruling })
    };
    differences(now, new, ItemMatching::ByName).into_iter().filter_map(finding).collect()
}

/// Returns a finding for each data value of a hook that was changed in the cluster, since the upgrade creates the hook
/// again with the chart's data. A value that the chart leaves empty is there for others to fill, and does not count.
fn edited_hook_data(hook: &Object, live: &Value) -> Vec<Finding> {
    let all = differences(live, &hook.stored_tree(), ItemMatching::ByName).into_iter();
    let is_set = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let edited =
        all.filter(|difference| hook.id.is_data(&difference.path) && difference.new.as_ref().is_some_and(is_set));
    let ruling =
        Ruling::Real(WhyReal::Drift("changed in the cluster, and the upgrade would create the hook anew".into()));
    edited
        .map(|difference| Finding { difference, compared: ComparedWith::Cluster(None), ruling: ruling.clone() })
        .collect()
}

/// Returns the namespaces whose autoscalers have to be listed. In these, a workload has been scaled, and only an
/// autoscaler that targets it would excuse that. If `upgrade_runs`, a workload also counts whose scaling is excused
/// already, as by the name of its field manager.
pub fn namespaces_with_scaling<'a>(facts: &'a Facts, release: &Release, upgrade_runs: bool) -> BTreeSet<&'a str> {
    let replicas = Path::of(&["spec", "replicas"]);
    let is_scaled = |object: &&Object| {
        let live = facts.live_object(&object.id).filter(|live| replicas.get(live).is_some());
        let comparison = live.map(|live| Comparison::new(object, live, release, facts));
        comparison.is_some_and(|it| {
            it.suspects.contains(&replicas) || (upgrade_runs && it.left_to_others.contains(&replicas))
        })
    };
    facts.old.resources().into_iter().filter(is_scaled).map(|object| object.id.namespace.as_str()).collect()
}

/// Returns the fields of a deployed object that a controller has set and Helm would set back, each with its live value.
pub fn left_to_controllers(facts: &Facts, object: &Object) -> Vec<(Path, Value)> {
    let Some((live, release)) = facts.live_object(&object.id).zip(facts.rendered.as_ref()) else { return Vec::new() };
    let comparison = Comparison::new(object, live, release, facts);
    // A value that the API server filled in is left out, because the server keeps it or fills it in again.
    let is_set_by_controller = |path: &&Path| {
        (comparison.owner(path).is_some() || matches!(path.last_key(), Some("caBundle" | "replicas")))
            && comparison.would_be_patched(path)
    };
    comparison
        .left_to_others
        .iter()
        .filter(is_set_by_controller)
        .filter_map(|it| Some((it.clone(), it.get(live)?.clone())))
        .collect()
}

/// Returns the patch that the upgrade would send for each object with a suspect field, since only the server can tell
/// whether that has drifted. The caller sends them as dry runs, and puts the answers in `Facts::patched`.
pub fn patches_to_try<'a>(facts: &'a Facts, release: &Release) -> Vec<Write<'a>> {
    let is_server_side = release.method() == ApplyMethod::ServerSide;
    let patch = |object: &'a Object| {
        if !is_server_side && !object.id.is_built_in() {
            return None;
        }
        let live = facts.live_object(&object.id)?;
        Comparison::new(object, live, release, facts).suspects.first()?;
        Some(if is_server_side {
            Write::whole(WriteVerb::Apply { force: true }, object, release)
        } else {
            Write::patch(object, object, release)
        })
    };
    facts.watched().into_iter().filter(|object| object.role() == Role::Resource).filter_map(patch).collect()
}

/// Returns the reason that makes an upgrade real when `problem` has prevented the check for drift.
pub fn unverified(problem: &str) -> WhyReal {
    WhyReal::Unverified(format!("drift cannot be ruled out: {problem} (--no-drift skips this check)"))
}

/// The comparison of one live object with its manifest.
struct Comparison<'a> {
    object: &'a Object,
    /// The object as Helm would send it, without the fields that are never applied, such as `status`.
    wanted: Value,
    live: &'a Value,
    /// The field managers of the live object other than Helm.
    others: Vec<FieldOwner<'a>>,
    /// The fields that may have drifted.
    suspects: Vec<Path>,
    /// The fields that differ but are not drift, because a controller or the server is meant to set them.
    left_to_others: Vec<Path>,
    release: &'a Release,
    facts: &'a Facts,
}

impl<'a> Comparison<'a> {
    /// Compares the object with `live`, and sorts the fields that differ into suspects and those left to others.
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
            Self { object, wanted, live, others, suspects: Vec::new(), left_to_others: Vec::new(), release, facts };
        (comparison.left_to_others, comparison.suspects) =
            suspects.into_iter().partition(|it| comparison.is_left_to_others(it));
        for path in leftovers {
            let owned_by_others = comparison.left_to_others.iter().filter(|field| comparison.owner(field).is_some());
            if !owned_by_others.chain(&comparison.suspects).any(|known| path.0.starts_with(&known.0)) {
                comparison.suspects.push(path);
            }
        }
        comparison
    }

    /// Returns the field manager other than Helm that wrote the field, if there is one.
    fn owner(&self, path: &Path) -> Option<&FieldOwner<'_>> {
        self.others.iter().find(|owner| owner.owns(self.live, path))
    }

    /// Tells whether a field that differs is meant to be set by others. That holds for replicas that an autoscaler set,
    /// and for empty placeholders that a controller or the server filled.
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
            // Anyone may fill an empty `caBundle`, because the Jobs that issue certificates often do so with kubectl.
            [.., "caBundle"] => true,
            // These are no placeholders: an empty list of rules denies all traffic, and in a pod empty is a setting.
            _ if self.object.id.kind == "NetworkPolicy" || is_in_pods() => false,
            // If no other manager owns the field, either the server filled it in or an upgrade that was killed did.
            // Only the server's defaults are left alone.
            _ => {
                by_controller.is_some()
                    || (self.owner(path).is_none() && screen::is_server_default(&self.object.id, path, self.live))
            }
        }
    }

    /// Tells whether an upgrade would set the field back. Under client-side apply, Helm computes the patch of a custom
    /// resource from its two manifests without looking at the live object, so it restores only its ownership metadata.
    fn would_be_patched(&self, path: &Path) -> bool {
        let is_added_by_helm =
            |(owned, value): &(Path, Value)| owned == path && path.get(&self.object.tree()) != Some(value);
        self.release.method() == ApplyMethod::ServerSide
            || self.object.id.is_built_in()
            || ownership(self.release).iter().any(is_added_by_helm)
    }

    /// Returns a finding for each suspect field, except those that the dry run of the patch left as they are.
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

    /// Returns what the upgrade would change by taking over an object that is new to the release but exists already.
    fn takeover(&self) -> Vec<Finding> {
        let why_real = |path: &Path| {
            if ownership(self.release).iter().any(|(owned, _)| owned == path) {
                WhyReal::Ownership
            } else {
                WhyReal::Drift("differs in the object that is taken over".into())
            }
        };
        self.suspects.iter().map(|path| self.finding(path, None, Ruling::Real(why_real(path)))).collect()
    }

    /// Returns a finding whose old value is the live one, and whose new value is the manifest's.
    fn finding(&self, path: &Path, manager: Option<&str>, ruling: Ruling) -> Finding {
        let [old, new] = [self.live, &self.wanted].map(|tree| path.get(tree).cloned());
        let compared = ComparedWith::Cluster(manager.map(Into::into));
        Finding { difference: Difference { path: path.clone(), old, new }, compared, ruling }
    }
}
