//! Which workloads may keep their deployed pod template through a real upgrade.

mod apply;
mod line_breaks;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Digest;

use super::{Change, Finding, Judgement, Rule};
use crate::manifest::workload::{PodTemplate, Selectors};
use crate::manifest::{DATA_BLOCKS, Id, Manifest, Object, Role};
pub use apply::apply;
pub use line_breaks::LineBreaks;

#[derive(Debug, Serialize, Deserialize)]
pub struct Hold {
    pub id: Id,
    /// The pod template that the check judged. Any other is applied as it comes.
    judged: Value,
    deployed: Value,
    /// Digests of the data that the pod depends on, as the check saw it.
    data: Vec<(Id, String)>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub holds: Vec<Hold>,
    /// Workloads with nothing but noise in their pod template that restart all the same, and why.
    pub refused: Vec<(Id, String)>,
}

impl Plan {
    pub fn new(judgement: &Judgement, rendered: &Manifest) -> Self {
        let touches_data = |finding: &Finding| {
            finding.alters_object() && finding.path.keys().first().is_none_or(|key| DATA_BLOCKS.contains(key))
        };
        let changed = judgement
            .changes
            .iter()
            .filter(|change| change.id().holds_data() && change.findings.iter().any(touches_data));
        let planner = Planner {
            changed_data: changed.map(Change::id).collect(),
            selectors: Selectors::of(rendered),
            data: data_digests(rendered),
        };
        let mut plan = Self::default();
        for change in &judgement.changes {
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
            change.findings.iter().filter(|finding| judged.holds(&finding.path) && finding.alters_object()).collect();
        if moved.is_empty() || moved.iter().any(|finding| finding.real) {
            return None;
        }
        let covered = moved.iter().filter_map(|finding| finding.hashed()).flat_map(|hashed| hashed.covers.clone());
        let depends_on: Vec<Id> = judged.references(&new.id.namespace).into_iter().chain(covered).collect();
        if let Some(changed) = depends_on.iter().find(|id| self.changed_data.contains(id)) {
            return Some(Err(format!("it depends on {changed}, whose data changes")));
        }
        if let Some(reason) = moved.iter().find_map(|finding| self.objection(finding)) {
            return Some(Err(reason));
        }
        let data = depends_on.into_iter().filter_map(|id| Some((id.clone(), self.data.get(&id)?.clone()))).collect();
        Some(Ok(Hold { id: new.id.clone(), judged: judged.tree.clone(), deployed: deployed.tree.clone(), data }))
    }

    fn objection(&self, finding: &Finding) -> Option<String> {
        let key = finding.path.last_key().unwrap_or_default();
        match finding.rule {
            _ if finding.path.keys().contains(&"labels") && self.selectors.name(key) => {
                Some(format!("a selector names its label {key}"))
            }
            Rule::VersionLabel => None,
            Rule::Checksum if finding.hashed().is_some_and(|hashed| hashed.new_side_suffices) => None,
            Rule::Checksum => Some(format!("the next check could not prove a held {key}")),
            _ => Some(format!("{} is neither a version label nor a checksum", finding.path)),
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
    manifest
        .resources()
        .into_iter()
        .filter(|object| object.id.holds_data())
        .map(|object| (&object.id, digest(object)))
        .collect()
}
