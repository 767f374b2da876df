//! Which workloads may keep their deployed pod template through a real upgrade, and keeping it.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Digest;

use super::{Change, Finding, Judgement, Rule};
use crate::manifest::workload::{PodTemplate, Selectors};
use crate::manifest::{DATA_BLOCKS, Id, Manifest, Object, Path, Role, emit, yaml};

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

/// The manifest with the deployed pod templates in place, and the workloads that got theirs.
pub fn apply(holds: &[Hold], text: &str, namespace: &str) -> (String, Vec<Id>) {
    let arrived = Manifest::parse(text, namespace, None);
    let data = data_digests(&arrived);
    let holds: Vec<&Hold> =
        holds.iter().filter(|hold| hold.data.iter().all(|(id, digest)| data.get(id) == Some(digest))).collect();
    let (mut output, mut held) = (String::with_capacity(text.len()), Vec::new());
    for document in &arrived.documents {
        let objects = &arrived.objects[document.objects.clone()];
        let concerned =
            objects.iter().any(|object| is_holdable(object) && holds.iter().any(|hold| hold.id == object.id));
        let rewritten = concerned.then(|| rewrite(&document.text, &holds, namespace, &mut held)).flatten();
        output.push_str("---\n");
        if !document.source.is_empty() {
            output.push_str(&format!("# Source: {}\n", document.source));
        }
        output.push_str(rewritten.as_deref().unwrap_or(&document.text));
        if !output.ends_with('\n') {
            output.push('\n');
        }
    }
    (output, held)
}

fn rewrite(document: &str, holds: &[&Hold], namespace: &str, held: &mut Vec<Id>) -> Option<String> {
    let mut tree = yaml::parse(document).ok()?;
    let put_back = |object: &mut Value| {
        let id = Id::of(object, namespace)?;
        let template = PodTemplate::of(&id, object)?;
        let hold = holds.iter().find(|hold| hold.id == id && hold.judged == *template.tree)?;
        Path::of(template.keys).set(object, Some(hold.deployed.clone()));
        Some(id)
    };
    let ids: Vec<Id> = match tree.get_mut("items").and_then(Value::as_array_mut) {
        Some(items) => items.iter_mut().filter_map(put_back).collect(),
        None => put_back(&mut tree).into_iter().collect(),
    };
    let text = Some(emit::to_yaml(&tree)).filter(|text| !ids.is_empty() && yaml::parse(text).as_ref() == Ok(&tree))?;
    held.extend(ids);
    Some(text)
}
