//! The rule `equivalent`: other spellings that the API server stores alike.

use serde_json::json;

use super::{Case, Finding, Rule};
use crate::manifest::{Object, Path, Role, quantity};

pub fn judge(case: &Case, old: &Object, new: &Object, finding: &mut Finding) -> bool {
    let reason = if finding.path.keys() == ["metadata", "namespace"] && old.id.namespace == new.id.namespace {
        "the release's namespace, spelled out on one side"
    } else if let (Some(before), Some(after)) = (&finding.old, &finding.new)
        && quantity::is_quantity_field(&new.id, &finding.path)
        && quantity::equal(before, after)
    {
        "the same amount in other units"
    } else if case.inputs.is_some() && new.role() == Role::Resource && spells_out_no_annotations(finding) {
        "no annotations on either side, and Helm puts its own there"
    } else {
        return false;
    };
    finding.excuse(Rule::Equivalent, reason);
    true
}

/// Around a post-renderer Helm 4 drops an object's empty `annotations`, so a held upgrade stores none.
fn spells_out_no_annotations(finding: &Finding) -> bool {
    let is_empty = finding.new.as_ref().is_some_and(|new| new.is_null() || *new == json!({}));
    finding.old.is_none() && is_empty && finding.path.keys() == ["metadata", "annotations"]
}

/// Secrets are compared as stored, which hides a move between `stringData` and `data`. This names it.
pub fn secret_encoding(old: &Object, new: &Object) -> Option<Finding> {
    let moved = new.id.is_secret() && old.stored_tree()["data"] == new.stored_tree()["data"] && {
        let (old, new) = (old.tree(), new.tree());
        old["data"] != new["data"]
    };
    moved.then(|| Finding {
        path: Path::of(&["stringData"]),
        ..Finding::excused(Rule::Equivalent, "the same data, as `stringData` or as `data`")
    })
}
