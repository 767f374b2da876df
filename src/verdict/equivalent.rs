//! The rule `equivalent`: other spellings that the API server stores alike.

use super::{Finding, Rule};
use crate::manifest::{Object, Path, quantity};

pub fn judge(old: &Object, new: &Object, finding: &mut Finding) -> bool {
    let reason = if finding.path.keys() == ["metadata", "namespace"] && old.id.namespace == new.id.namespace {
        "the release's namespace, spelled out on one side"
    } else if let (Some(before), Some(after)) = (&finding.old, &finding.new)
        && quantity::is_quantity_field(&new.id, &finding.path)
        && quantity::equal(before, after)
    {
        "the same amount in other units"
    } else {
        return false;
    };
    finding.excuse(Rule::Equivalent, reason);
    true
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
