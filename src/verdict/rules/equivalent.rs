//! The rule `equivalent`: other spellings that the API server stores alike.

use serde_json::json;

use crate::manifest::diff::Difference;
use crate::manifest::{Object, Path, Role, quantity};
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::finding::Finding;
use crate::verdict::ruling::{Excuse, Ruling};

pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let Difference { path, old, new } = field.difference;
    let how = match (path.keys().as_slice(), old, new) {
        (["metadata", "namespace"], ..) if field.old.id.namespace == field.new.id.namespace => {
            "the release's namespace, spelled out on one side"
        }
        (_, Some(old), Some(new)) if quantity::is_quantity_field(&field.new.id, path) && quantity::equal(old, new) => {
            "the same amount in other units"
        }
        // Around a post-renderer Helm 4 drops an object's empty `annotations`, and other tools add one.
        (["metadata", "annotations"], None, Some(only)) | (["metadata", "annotations"], Some(only), None)
            if (only.is_null() || *only == json!({}))
                && case.inputs.is_some()
                && field.new.role() == Role::Resource =>
        {
            "no annotations on either side, and Helm puts its own there"
        }
        _ => return None,
    };
    Some(Ruling::Excused(Excuse::Equivalent(how)))
}

/// Secrets are compared as stored, which hides a move between `stringData` and `data`. This names it.
pub fn secret_encoding(old: &Object, new: &Object) -> Option<Finding> {
    let same_data = new.id.is_secret() && old.stored_tree()["data"] == new.stored_tree()["data"];
    (same_data && old.tree()["data"] != new.tree()["data"]).then(|| {
        let ruling = Ruling::Excused(Excuse::Equivalent("the same data, as `stringData` or as `data`"));
        Finding::new(Difference { path: Path::of(&["stringData"]), ..Difference::default() }, ruling)
    })
}
