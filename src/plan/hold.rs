//! Which workloads may keep their deployed pod template through a real upgrade.
//!
//! Say an umbrella chart brings a new image for its application, and a new version label for its broker. Each finding
//! in the broker's pod template is excused, so the broker is a candidate. It is held unless the upgrade changes an object
//! that could feed its pods, another object names the new label, or the next check could not prove its checksum. The hold is
//! one edit, which puts the deployed pod template in place of the rendered one.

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

#[derive(Debug, Default)]
pub struct Holds {
    /// Each puts the deployed pod template in place of the judged one.
    pub holds: Vec<Edit>,
    /// Workloads with nothing but noise in their pod template that restart all the same, and why.
    pub refused: Vec<(Id, String)>,
}

impl Holds {
    pub fn of(assessment: &Assessment) -> Self {
        let changed = assessment.changes.iter().filter(|change| is_changed(assessment, change));
        let planner = Planner { facts: &assessment.facts, changed: changed.collect(), users: RefCell::default() };
        let (mut plan, is_allowed) = (Self::default(), assessment.allows_holding());
        for change in assessment.changes.iter().filter(|_| is_allowed) {
            match planner.consider(change) {
                Some(Ok(hold)) => plan.holds.push(hold),
                Some(Err(reason)) => plan.refused.push((change.id().clone(), reason)),
                None => {}
            }
        }
        plan
    }
}

struct Planner<'a> {
    facts: &'a Facts,
    changed: Vec<&'a Change>,
    /// By key and value: an object that names the label. All workloads of a chart ask about the same one.
    users: RefCell<HashMap<[String; 2], Option<&'a Object>>>,
}

impl Planner<'_> {
    fn consider(&self, change: &Change) -> Option<Result<Edit, String>> {
        let (old, new) = change.pair.both().filter(|(_, new)| is_holdable(new))?;
        let trees = [old.tree(), new.tree()];
        let (deployed, judged) = (PodTemplate::of(&old.id, &trees[0])?, PodTemplate::of(&new.id, &trees[1])?);
        let moved: Vec<&Finding> = change
            .findings
            .iter()
            .filter(|finding| judged.contains(finding.path()) && finding.alters_object())
            .collect();
        if moved.is_empty() || moved.iter().any(|finding| finding.is_real()) {
            return None;
        }
        // A Job's pod template cannot change, so nothing restarts it. One that is gone is created as the chart has it now.
        let is_job = new.id.is("batch", "Job");
        if is_job && matches!(self.facts.live.get(&new.id), Some(LiveObject::Missing)) {
            return None;
        }
        if self.facts.base.is_some() && !self.is_live_as_deployed(&new.id, &moved) {
            return Some(Err("a failed upgrade may have changed its pod template".into()));
        }
        let checksums: Vec<_> = moved.iter().filter_map(|finding| finding.ruling.checksum()).collect();
        let pod = Pod { workload: &new.id, template: &judged, checksums: &checksums, rendered: &self.facts.new };
        if let Some(changed) = self.changed.iter().find(|changed| !is_job && pod.may_be_fed_by(changed)) {
            return Some(Err(format!("it depends on {}, which this upgrade changes", changed.id())));
        }
        if let Some(reason) = moved.iter().find_map(|finding| self.objection(finding)) {
            return Some(Err(reason));
        }
        let comments = checksums.iter().flat_map(|(_, hashed)| hashed.hold_records.clone()).collect();
        let edit = Edit::new(new, Path::of(judged.keys), judged.tree.clone(), deployed.tree.clone());
        Some(Ok(Edit { comments, ..edit }))
    }

    /// Tells whether the cluster has the deployed value in each of these fields. Any other change there shows as drift.
    fn is_live_as_deployed(&self, id: &Id, moved: &[&Finding]) -> bool {
        let live = self.facts.live_object(id).filter(|_| self.facts.watches_drift());
        live.is_some_and(|live| moved.iter().all(|finding| finding.path().get(live) == finding.difference.old.as_ref()))
    }

    fn objection(&self, finding: &Finding) -> Option<String> {
        let key = finding.path().last_key().unwrap_or_default();
        let label = finding.difference.strings().filter(|_| finding.path().keys().contains(&"labels"));
        let user_of = |value: &str| {
            let find =
                || self.facts.new.objects.iter().map(AsRef::as_ref).find(|object| uses_label(object, key, value));
            *self.users.borrow_mut().entry([key, value].map(str::to_owned)).or_insert_with(find)
        };
        if let Some(user) = label.and_then(|(_, value)| user_of(value)) {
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

/// Whether the upgrade changes, adds or removes the object, by more than a version label, a checksum or the time.
fn is_changed(assessment: &Assessment, change: &Change) -> bool {
    let matters = |finding: &Finding| {
        finding.alters_object()
            && !matches!(finding.ruling.rule(), Some(Rule::VersionLabel | Rule::Checksum))
            && !assessment.is_moved_by_time(change, finding)
    };
    change.pair.object().is_applied_by_upgrade() && change.findings.iter().any(matters)
}

/// The pods of a workload, with the checksums that a hold would keep.
struct Pod<'a> {
    workload: &'a Id,
    template: &'a PodTemplate<'a>,
    checksums: &'a [(Option<Proof>, &'a HashedText)],
    rendered: &'a Manifest,
}

impl Pod<'_> {
    fn covers(&self, id: &Id) -> bool {
        self.checksums.iter().any(|(_, hashed)| hashed.covers.contains(id))
    }

    /// No list of reference fields is complete, so this asks what could reach the pods at all.
    fn may_be_fed_by(&self, change: &Change) -> bool {
        let (object, id) = (change.pair.object(), change.id());
        if self.covers(id) || (change.pair.new.is_none() && self.may_have_covered(object)) {
            return true;
        }
        let namespace = &self.workload.namespace;
        // A controller may make a Secret of another name from it, as from a Certificate or an ExternalSecret.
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

    /// Whether a deployed digest that was not reproduced may be of text that held an object which is now removed.
    fn may_have_covered(&self, removed: &Object) -> bool {
        let is_from_its_file =
            |id: &Id| self.rendered.objects.iter().any(|object| object.id == *id && object.source == removed.source);
        let mut presumed =
            self.checksums.iter().filter(|(proof, _)| !matches!(proof, Some(Proof::BothSides | Proof::Held)));
        presumed.any(|(_, hashed)| removed.id.has_data() || hashed.covers.iter().any(is_from_its_file))
    }
}

/// Whether the label's key and value both stand in the object, outside the labels that it sets on itself or its pods.
fn uses_label(object: &Object, key: &str, value: &str) -> bool {
    fn without_labels(parent: &str, tree: &mut Value) {
        match tree {
            Value::Object(map) => {
                map.retain(|key, _| key != "labels" || !parent.ends_with("etadata"));
                map.iter_mut().for_each(|(key, child)| without_labels(key, child));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| without_labels(parent, item)),
            _ => {}
        }
    }
    let has_both = |text: &str| text.contains(key) && text.contains(value);
    has_both(&object.canonical) && {
        let mut tree = object.tree();
        without_labels("", &mut tree);
        has_both(&tree.to_string())
    }
}

fn is_holdable(object: &Object) -> bool {
    let kind = (object.id.group.as_str(), object.id.kind.as_str());
    object.role() == Role::Resource
        && matches!(kind, ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("batch", "CronJob" | "Job"))
}
