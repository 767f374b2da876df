//! This module finds what an automatic rollback would undo although the upgrade did not change it.
//!
//! A rollback applies the stored manifest of an earlier revision, and runs no post-renderer. So a password that was
//! rotated by hand and an autoscaler's replicas go back to the recorded values.

use serde_json::{Value, json};

use super::Plan;
use crate::manifest::{Id, Manifest, Object, Path, Role, Step};
use crate::random_values::Outcome;
use crate::verdict::facts::Facts;
use crate::verdict::manager_of;

/// The field manager under which a value is patched back if its earlier manager is not known.
const OWN_MANAGER: &str = "helm-nochange";

/// A field that the upgrade kept or carried, with the value that the cluster had before the upgrade.
pub struct FieldAtRisk<'a> {
    pub object: &'a Object,
    pub path: &'a Path,
    value: &'a Value,
    /// The field manager that had written the value. Giving the field back to it leaves the ownership as it was.
    pub manager: &'a str,
}

/// Returns the kept and carried fields whose live value is not the one in `target`, the manifest to roll back to.
pub fn at_risk<'a>(facts: &'a Facts, plan: &'a Plan, target: &Manifest) -> Vec<FieldAtRisk<'a>> {
    let kept = plan.fates.iter().filter(|fate| fate.outcome == Outcome::Kept).map(|fate| (&fate.id, &fate.path));
    let protected = |(id, path): (&Id, &'a Path)| {
        let is_same_resource = |object: &&Object| object.id == *id && object.role() == Role::Resource;
        let (object, live) =
            (facts.new.objects.iter().map(AsRef::as_ref).find(is_same_resource)?, facts.live_object(id)?);
        let recorded = target.objects.iter().map(AsRef::as_ref).find(is_same_resource)?.stored_tree();
        let value = path.get(live).filter(|value| path.get(&recorded).is_some_and(|recorded| recorded != *value))?;
        Some(FieldAtRisk { object, path, value, manager: manager_of(live, path).unwrap_or(OWN_MANAGER) })
    };
    kept.chain(plan.carried.edits.iter().map(|edit| (&edit.id, &edit.path))).filter_map(protected).collect()
}

impl FieldAtRisk<'_> {
    /// Returns the JSON patch that gives `live` the earlier value again. Returns `None` if it has that value, or if a
    /// list item on the path is gone.
    pub fn patch(&self, live: &Value) -> Option<Value> {
        if self.path.get(live) == Some(self.value) {
            return None;
        }
        let (mut pointer, mut parent) = (String::new(), live);
        for step in &self.path.0 {
            pointer += &match step {
                Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
                Step::Item { .. } => format!("/{}", step.position(parent.as_array()?)?),
            };
            parent = step.get(parent).unwrap_or(&Value::Null);
        }
        // In a map `add` sets the key, whether or not it is there. In a list it would insert an item.
        let operation = if self.path.last_key().is_some() { "add" } else { "replace" };
        Some(json!([{"op": operation, "path": pointer, "value": self.value}]))
    }
}
