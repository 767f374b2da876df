//! This module is the rule `equivalent`, which excuses different spellings that the API server stores alike.

use serde_json::json;

use crate::manifest::diff::Difference;
use crate::manifest::{Object, Path, Role, quantity};
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::finding::Finding;
use crate::verdict::ruling::{Excuse, Ruling};

/// Excuses a field whose two values mean the same: the release's namespace written out or omitted, one quantity in two
/// units, or `annotations` that are empty on one side and absent on the other.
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

/// Returns an excused finding if a Secret has the same data on both sides, but has moved it between `stringData` and
/// `data`. Secrets are compared as the server stores them, so no other finding would report that.
pub fn secret_encoding(old: &Object, new: &Object) -> Option<Finding> {
    let same_data = new.id.is_secret() && old.stored_tree()["data"] == new.stored_tree()["data"];
    (same_data && old.tree()["data"] != new.tree()["data"]).then(|| {
        let ruling = Ruling::Excused(Excuse::Equivalent("the same data, as `stringData` or as `data`"));
        Finding::new(Difference { path: Path::of(&["stringData"]), ..Difference::default() }, ruling)
    })
}
