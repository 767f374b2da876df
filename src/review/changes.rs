//! This module lists and describes the real changes of an upgrade in a way that `check`, `diff` and `upgrade` all agree
//! on, so that each of them computes the same fingerprint.

use serde_json::{Value, json};

use super::starting_point;
use crate::manifest::{Judged, Manifest, Object, Partners, Path, Position, Role};
use crate::random_values::{Fate, Outcome};
use crate::verdict::facts::{Facts, OptionalPart, Policy, Question, StoredValues, Strictness, UpgradeOptions};
use crate::verdict::{Assessment, Change, ComparedWith, Finding, Unreadable, judge};

/// One real change that goes into the fingerprint. Its new value is not stored here, since that may have to be read
/// from another render; see [`values_in`].
pub struct ReviewedChange {
    /// The position of the object in the judged manifest, or `None` if the upgrade removes it.
    position: Option<Position<Judged>>,
    /// The field that changes. An empty path stands for the whole object.
    path: Path,
    /// The part of the description that is the same in every render: the deployed object's name, the path, the deployed
    /// value, and the kind of change.
    fixed: Value,
}

/// Returns the real changes of the upgrade.
///
/// It judges the manifests once more, without what the commands count differently, which is drift, flags, stored values
/// and test hooks. A value that is merely generated anew is left out too, unless `fates` shows it to be a credential
/// that is not kept.
pub fn of(facts: &Facts, fates: &[Fate]) -> Result<Vec<ReviewedChange>, Unreadable> {
    let mut left_out = vec![OptionalPart::Drift, OptionalPart::Tests];
    if !facts.runs_hooks() {
        left_out.push(OptionalPart::Hooks);
    }
    let policy = Policy { strictness: Strictness::Excusing, left_out, ..facts.policy.clone() };
    let rendered_by = facts.upgrade().map(|upgrade| upgrade.rendered_by).unwrap_or_default();
    let question =
        Question::Upgrade(UpgradeOptions { values: StoredValues::Ignore, rendered_by, ..UpgradeOptions::default() });
    let mut neutral = Facts { policy, question, ..facts.clone() };
    if starting_point(facts).is_none() {
        (neutral.newest, neutral.old) = (None, Manifest::parse("", &facts.new.namespace, None));
    }
    let Assessment { changes, .. } = judge(neutral)?;

    let mut reviewed = Vec::new();
    for (position, change) in Position::each().zip(&changes) {
        let is_only_redrawn = |path: &Path| {
            facts.replay.as_ref().is_some_and(|replay| replay.redrawn.contains(&(position, path.clone())))
                && !fates.iter().any(|fate| fate.is_at(change.id(), path) && fate.outcome != Outcome::Kept)
        };
        for finding in &change.findings {
            if finding.is_real() && finding.compared == ComparedWith::Manifests && !is_only_redrawn(finding.path()) {
                let (position, path) = (change.pair.new.as_ref().map(|_| position), finding.path().clone());
                reviewed.push(ReviewedChange { position, path, fixed: fixed_part(change, finding) });
            }
        }
    }
    Ok(reviewed)
}

/// Returns the part of a change's description that is the same in every render. It says something of the new side only
/// where [`values_in`] cannot read that from the new object.
fn fixed_part(change: &Change, finding: &Finding) -> Value {
    let (path, difference) = (finding.path(), &finding.difference);
    let name = change.pair.old.as_ref().map(|old| json!([old.id, old.role() == Role::Resource]));
    let new = match &change.pair.new {
        None => Some(finding.ruling.to_string().into()),
        // A difference in the list around an object has no place in the object's own tree.
        Some(new) if !path.is_empty() && path.get(&new.stored_tree()).is_none() => difference.new.clone(),
        Some(_) => None,
    };
    json!([name, path.to_string(), difference.old, new])
}

/// Returns the value that each change has in `render`, which is the judged manifest or another render of its chart.
/// The value of an added object is its whole tree.
pub fn values_in(changes: &[ReviewedChange], judged: &Manifest, render: &Manifest) -> Vec<Value> {
    let partners = Partners::<Judged>::new(judged, render);
    let of_object = |changes: &[ReviewedChange]| {
        let tree = changes[0].position.and_then(|at| partners.object(at)).map(Object::stored_tree).unwrap_or_default();
        Vec::from_iter(changes.iter().map(|change| Value::from_iter(change.path.get(&tree).cloned())))
    };
    changes.chunk_by(|one, other| one.position == other.position).flat_map(of_object).collect()
}

/// Returns a description of each change for the fingerprint, from what its values in two renders have in common. A
/// field that differs between the two counts only by its path.
pub fn described(changes: &[ReviewedChange], [first, second]: [&[Value]; 2]) -> Vec<Value> {
    let values = first.iter().zip(second).map(|(one, other)| common(one, other));
    changes.iter().zip(values).map(|(change, value)| json!([change.fixed, value])).collect()
}

/// Returns what the two values have in common, with a fixed marker in place of each part that differs.
fn common(one: &Value, other: &Value) -> Value {
    match (one, other) {
        _ if one == other => one.clone(),
        (Value::Object(one), Value::Object(other)) if one.keys().eq(other.keys()) => {
            one.iter().map(|(key, value)| (key, common(value, &other[key]))).collect()
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => {
            one.iter().zip(other).map(|(one, other)| common(one, other)).collect()
        }
        _ => json!({"moves": true}),
    }
}

/// Tells whether this drift is a generated value that a failed try of the upgrade has written. `failed` is the manifest
/// of that try.
///
/// The next try generates another value, so no review can show it. Whatever else such a try wrote equals the new
/// manifest, and is no drift at all.
pub fn is_left_by_failed_try(facts: &Facts, failed: &Manifest, position: Position<Judged>, drift: &Finding) -> bool {
    let is_generated = facts.replay.as_ref().is_some_and(|replay| replay.origin(position, drift.path()).is_some());
    let tried = Partners::new(&facts.new, failed).object(position).map(Object::stored_tree).unwrap_or_default();
    is_generated && !drift.path().is_empty() && drift.path().get(&tried) == drift.difference.old.as_ref()
}
