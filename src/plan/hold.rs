//! This module decides which workloads are *held*, which means that they keep their deployed pod template through a
//! real upgrade, so that their pods do not restart.
//!
//! Say an umbrella chart brings a new image for its application, and a new version label for its broker. Each finding
//! in the broker's pod template is *excused*, that is, the judge has found it harmless. So the broker is a candidate.
//! It is held unless the upgrade changes an object that could feed its pods, another object names the new label, or the
//! next check could not prove its checksum. The hold is one edit, which puts the deployed pod template in place of the
//! rendered one.

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashMap;

use serde_json::Value;

use super::edit::Edit;
use crate::manifest::workload::{PodTemplate, mentions};
use crate::manifest::{Id, LiveObject, Manifest, Object, Path, Role};
use crate::verdict::facts::Facts;
use crate::verdict::ruling::{HashedText, Proof, Rule};
use crate::verdict::{Assessment, Change, Finding};

/// The workloads that an upgrade holds, and the candidates that it cannot hold.
#[derive(Debug, Default)]
pub struct Holds {
    /// One edit for each held workload, which puts the deployed pod template in place of the new one.
    pub holds: Vec<Edit>,
    /// The workloads that restart although their pod template has no real change, each with the reason.
    pub not_held: Vec<(Id, String)>,
}

impl Holds {
    /// Decides which workloads of the upgrade are held. Nothing is held if no revision is deployed, or under
    /// `--recreate-pods`.
    pub fn of(assessment: &Assessment) -> Self {
        let changed = assessment.changes.iter().filter(|change| is_changed(assessment, change));
        let planner = Planner { facts: &assessment.facts, changed: changed.collect(), label_users: RefCell::default() };
        let mut plan = Self::default();
        if !assessment.allows_holding() {
            return plan;
        }
        for change in &assessment.changes {
            match planner.consider(change) {
                Some(Ok(hold)) => plan.holds.push(hold),
                Some(Err(reason)) => plan.not_held.push((change.id().clone(), reason)),
                None => {}
            }
        }
        plan
    }
}

/// What the decisions on all workloads of one upgrade share.
struct Planner<'a> {
    facts: &'a Facts,
    /// The objects that the upgrade changes in a way that could matter to pods.
    changed: Vec<&'a Change>,
    /// A cache that maps a label's key and value to an object that names the label, if there is one. All workloads of a
    /// chart ask about the same label.
    label_users: RefCell<HashMap<[String; 2], Option<&'a Object>>>,
}

impl Planner<'_> {
    /// Returns the edit that holds the workload, or the reason why it cannot be held. Returns `None` if the object is
    /// no candidate, as when its pod template is unchanged or has a real change.
    fn consider(&self, change: &Change) -> Option<Result<Edit, String>> {
        let (old, new) = change.pair.both().filter(|(_, new)| is_holdable(new))?;
        let trees = [old.tree(), new.tree()];
        let (deployed, judged) = (PodTemplate::of(&old.id, &trees[0])?, PodTemplate::of(&new.id, &trees[1])?);
        let in_template: Vec<&Finding> = change
            .findings
            .iter()
            .filter(|finding| judged.contains(finding.path()) && finding.alters_object())
            .collect();
        if in_template.is_empty() || in_template.iter().any(|finding| finding.is_real()) {
            return None;
        }
        // A Job's pod template cannot be changed, so a Job is held whatever feeds it. But a Job that is gone from the
        // cluster is created as the chart has it now.
        let is_job = new.id.is("batch", "Job");
        if is_job && matches!(self.facts.live.get(&new.id), Some(LiveObject::Missing)) {
            return None;
        }
        if self.facts.base.is_some() && !self.is_live_as_deployed(&new.id, &in_template) {
            return Some(Err("a failed upgrade may have changed its pod template".into()));
        }
        let checksums: Vec<_> = in_template.iter().filter_map(|finding| finding.ruling.checksum()).collect();
        let pods =
            WorkloadPods { workload: &new.id, template: &judged, checksums: &checksums, rendered: &self.facts.new };
        if !is_job && let Some(changed) = self.changed.iter().find(|changed| pods.may_be_fed_by(changed)) {
            return Some(Err(format!("it depends on {}, which this upgrade changes", changed.id())));
        }
        if let Some(reason) = in_template.iter().find_map(|finding| self.objection(finding)) {
            return Some(Err(reason));
        }
        let comments = checksums.iter().flat_map(|(_, hashed)| hashed.hold_records.clone()).collect();
        let edit = Edit::new(new, Path::of(judged.keys), judged.tree.clone(), deployed.tree.clone());
        Some(Ok(Edit { comments, ..edit }))
    }

    /// Tells whether the cluster is known to have the deployed value in each of these fields. Any other change of the
    /// live pod template shows as drift, so the answer is no if drift is not looked for.
    fn is_live_as_deployed(&self, id: &Id, in_template: &[&Finding]) -> bool {
        if !self.facts.watches_drift() {
            return false;
        }
        let Some(live) = self.facts.live_object(id) else { return false };
        in_template.iter().all(|finding| finding.path().get(live) == finding.difference.old.as_ref())
    }

    /// Returns the reason why this field of a pod template cannot keep its deployed value, if there is one.
    fn objection(&self, finding: &Finding) -> Option<String> {
        let key = finding.path().last_key().unwrap_or_default();
        let user_of = |value: &str| {
            let find =
                || self.facts.new.objects.iter().map(AsRef::as_ref).find(|object| uses_label(object, key, value));
            *self.label_users.borrow_mut().entry([key, value].map(str::to_owned)).or_insert_with(find)
        };
        if finding.path().keys().contains(&"labels")
            && let Some((_, new_value)) = finding.difference.strings()
            && let Some(user) = user_of(new_value)
        {
            return Some(format!("{} names the new value of its label {key}", user.id));
        }
        match (finding.ruling.rule(), finding.ruling.checksum()) {
            (Some(Rule::VersionLabel), _) => None,
            (_, Some((_, hashed))) => {
                hashed.hold_records.is_empty().then(|| format!("the next check could not prove a held {key}"))
            }
            _ => Some(format!("{} is neither a version label nor a checksum", finding.path())),
        }
    }
}

/// Tells whether the upgrade adds or removes the object, or changes more in it than a version label, a checksum or the
/// time of the render.
fn is_changed(assessment: &Assessment, change: &Change) -> bool {
    let matters = |finding: &Finding| {
        finding.alters_object()
            && !matches!(finding.ruling.rule(), Some(Rule::VersionLabel | Rule::Checksum))
            && !assessment.is_moved_by_time(change, finding)
    };
    change.pair.object().is_applied_by_upgrade() && change.findings.iter().any(matters)
}

/// The pods of a workload, with the checksums that a hold would keep.
struct WorkloadPods<'a> {
    workload: &'a Id,
    template: &'a PodTemplate<'a>,
    checksums: &'a [(Option<Proof>, &'a HashedText)],
    rendered: &'a Manifest,
}

impl WorkloadPods<'_> {
    /// Tells whether one of the checksums is computed over this object.
    fn covers(&self, id: &Id) -> bool {
        self.checksums.iter().any(|(_, hashed)| hashed.covers.contains(id))
    }

    /// Tells whether the changed object could affect the pods. No list of the fields that refer to other objects is
    /// complete, so this asks what could reach the pods at all.
    fn may_be_fed_by(&self, change: &Change) -> bool {
        let (object, id) = (change.pair.object(), change.id());
        if self.covers(id) || (change.pair.new.is_none() && self.may_have_covered(object)) {
            return true;
        }
        let namespace = &self.workload.namespace;
        // A controller may make a Secret of another name from a custom resource, such as a Certificate or an
        // ExternalSecret. So a resource counts if its spec names something that the pods refer to.
        let names_a_reference = || {
            let sides = [&change.pair.old, &change.pair.new].into_iter().flatten().map(|side| side.tree());
            let references = self.template.references(namespace);
            sides.into_iter().any(|tree| references.iter().any(|reference| mentions(&tree["spec"], &reference.name)))
        };
        match (id.group.as_str(), id.kind.as_str()) {
            // Admission reads these when a pod starts, to inject a sidecar or to set default resources.
            ("", "Namespace") => id.name == *namespace,
            ("", "LimitRange") => id.namespace == *namespace,
            _ => !id.feeds_no_pod() && (self.template.mentions(id) || (!id.is_built_in() && names_a_reference())),
        }
    }

    /// Tells whether a deployed checksum may have covered an object that the upgrade removes. That is possible only for
    /// a checksum whose deployed digest was not reproduced.
    fn may_have_covered(&self, removed: &Object) -> bool {
        let is_from_its_file =
            |id: &Id| self.rendered.objects.iter().any(|object| object.id == *id && object.source == removed.source);
        let mut unproved =
            self.checksums.iter().filter(|(proof, _)| !matches!(proof, Some(Proof::BothSides | Proof::Held)));
        unproved.any(|(_, hashed)| removed.id.has_data() || hashed.covers.iter().any(is_from_its_file))
    }
}

/// Tells whether the label's key and value both appear in the object, outside the labels that it sets on itself or its
/// pods.
fn uses_label(object: &Object, key: &str, value: &str) -> bool {
    fn without_labels(parent: &str, tree: &mut Value) {
        match tree {
            Value::Object(map) => {
                map.retain(|key, _| key != "labels" || !parent.ends_with("etadata"));
                for (key, child) in map {
                    without_labels(key, child);
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| without_labels(parent, item)),
            _ => {}
        }
    }
    let has_both = |text: &str| text.contains(key) && text.contains(value);
    if !has_both(&object.canonical) {
        return false;
    }
    let mut tree = object.tree();
    without_labels("", &mut tree);
    has_both(&tree.to_string())
}

/// Tells whether the object is a kind of workload that can be held, and is no hook.
fn is_holdable(object: &Object) -> bool {
    let kind = (object.id.group.as_str(), object.id.kind.as_str());
    object.role() == Role::Resource
        && matches!(kind, ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("batch", "CronJob" | "Job"))
}
