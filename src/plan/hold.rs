//! Which workloads may keep their deployed pod template through a real upgrade.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Digest;

use super::edit::Edit;
use crate::manifest::workload::{PodTemplate, Selectors};
use crate::manifest::{DATA_BLOCKS, Id, Manifest, Object, Path, Role};
use crate::verdict::ruling::Rule;
use crate::verdict::{Assessment, Change, Finding};

#[derive(Debug, Serialize, Deserialize)]
pub struct Hold {
    /// Puts the deployed pod template in place of the one that the check judged. Any other is applied as it comes.
    pub edit: Edit,
    /// Digests of the data that the pod depends on, as the check saw it.
    data: Vec<(Id, String)>,
}

#[derive(Debug, Default)]
pub struct Holds {
    pub holds: Vec<Hold>,
    /// Workloads with nothing but noise in their pod template that restart all the same, and why.
    pub refused: Vec<(Id, String)>,
}

impl Holds {
    pub fn of(assessment: &Assessment) -> Self {
        let rendered = &assessment.facts.new;
        let touches_data = |finding: &Finding| {
            finding.alters_object() && finding.path().keys().first().is_none_or(|key| DATA_BLOCKS.contains(key))
        };
        let changed = assessment.changes.iter().filter(|change| change.id().holds_data());
        let changed = changed.filter(|change| change.findings.iter().any(touches_data));
        let planner = Planner {
            changed_data: changed.map(Change::id).collect(),
            selectors: Selectors::of(rendered),
            data: data_digests(rendered),
        };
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

/// The edits of the holds whose data has arrived at the post-renderer as the check saw it.
pub fn edits(holds: &[Hold], arrived: &Manifest) -> Vec<Edit> {
    let data = data_digests(arrived);
    let is_as_judged = |hold: &&Hold| hold.data.iter().all(|(id, digest)| data.get(id) == Some(digest));
    holds.iter().filter(is_as_judged).map(|hold| hold.edit.clone()).collect()
}

struct Planner<'a> {
    changed_data: HashSet<&'a Id>,
    selectors: Selectors,
    data: HashMap<&'a Id, String>,
}

impl Planner<'_> {
    fn consider(&self, change: &Change) -> Option<Result<Hold, String>> {
        let (old, new) = change.pair.both().filter(|(_, new)| is_holdable(new))?;
        let trees = [old.tree(), new.tree()];
        let (deployed, judged) = (PodTemplate::of(&old.id, &trees[0])?, PodTemplate::of(&new.id, &trees[1])?);
        let moved: Vec<&Finding> =
            change.findings.iter().filter(|finding| judged.holds(finding.path()) && finding.alters_object()).collect();
        if moved.is_empty() || moved.iter().any(|finding| finding.is_real()) {
            return None;
        }
        let covered =
            moved.iter().filter_map(|finding| finding.ruling.checksum()).flat_map(|(_, hashed)| hashed.covers.clone());
        let depends_on: Vec<Id> = judged.references(&new.id.namespace).into_iter().chain(covered).collect();
        if let Some(changed) = depends_on.iter().find(|id| self.changed_data.contains(id)) {
            return Some(Err(format!("it depends on {changed}, whose data changes")));
        }
        if let Some(reason) = moved.iter().find_map(|finding| self.objection(finding)) {
            return Some(Err(reason));
        }
        let data = depends_on.into_iter().filter_map(|id| Some((id.clone(), self.data.get(&id)?.clone()))).collect();
        Some(Ok(Hold { edit: Edit::new(new, Path::of(judged.keys), judged.tree.clone(), deployed.tree.clone()), data }))
    }

    fn objection(&self, finding: &Finding) -> Option<String> {
        let key = finding.path().last_key().unwrap_or_default();
        match finding.ruling.rule() {
            _ if finding.path().keys().contains(&"labels") && self.selectors.name(key) => {
                Some(format!("a selector names its label {key}"))
            }
            Some(Rule::VersionLabel) => None,
            Some(Rule::Checksum) if finding.ruling.checksum().is_some_and(|(_, hashed)| hashed.new_side_suffices) => {
                None
            }
            Some(Rule::Checksum) => Some(format!("the next check could not prove a held {key}")),
            _ => Some(format!("{} is neither a version label nor a checksum", finding.path())),
        }
    }
}

fn is_holdable(object: &Object) -> bool {
    let kind = (object.id.group.as_str(), object.id.kind.as_str());
    object.role() == Role::Resource
        && matches!(kind, ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("batch", "CronJob"))
}

fn data_digests(manifest: &Manifest) -> HashMap<&Id, String> {
    let digest = |object: &Object| {
        let tree = object.stored_tree();
        hex::encode(sha2::Sha256::digest(Value::from_iter(DATA_BLOCKS.map(|block| tree[block].clone())).to_string()))
    };
    let with_data = manifest.resources().into_iter().filter(|object| object.id.holds_data());
    with_data.map(|object| (&object.id, digest(object))).collect()
}
