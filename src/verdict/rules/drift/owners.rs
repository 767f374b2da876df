//! Who wrote which field of a live object, from its `managedFields`.

use serde_json::Value;

use crate::manifest::{Path, Step};

pub struct Owner<'a> {
    pub manager: &'a str,
    pub subresource: &'a str,
    pub fields: &'a Value,
}

impl Owner<'_> {
    /// Whether the manager is a tool that people edit objects with, as far as its name tells.
    pub fn is_by_hand(&self) -> bool {
        ["kubectl", "oc", "k9s", "Mozilla", "node-fetch", "dashboard", "curl"]
            .iter()
            .any(|tool| self.manager.strip_prefix(tool).is_some_and(|rest| !rest.starts_with(char::is_alphabetic)))
    }

    /// Whether it wrote the field, something in it, or a list or map that holds it as one piece.
    pub fn owns(&self, live: &Value, path: &Path) -> bool {
        let mut fields = self.fields;
        for (depth, step) in path.0.iter().enumerate() {
            if depth > 0 && is_whole(fields) {
                return true;
            }
            let inner = match step {
                Step::Key(key) => fields.get(format!("f:{key}")),
                Step::Item { .. } => {
                    Path(path.0[..=depth].to_vec()).get(live).and_then(|item| item_fields(fields, item))
                }
            };
            let Some(inner) = inner else { return false };
            fields = inner;
        }
        true
    }
}

/// A set with no members stands for the whole value.
pub fn is_whole(fields: &Value) -> bool {
    fields.as_object().is_some_and(|members| members.is_empty())
}

/// The member of a list's field set that stands for `item`.
pub fn item_fields<'a>(fields: &'a Value, item: &Value) -> Option<&'a Value> {
    fields.as_object()?.iter().find_map(|(member, inner)| {
        let key: Value = serde_json::from_str(member.strip_prefix("k:")?).ok()?;
        key.as_object()?.iter().all(|(field, value)| item.get(field).is_none_or(|own| own == value)).then_some(inner)
    })
}

/// The managers other than Helm, but for writers of the status.
pub fn others(live: &Value) -> Vec<Owner<'_>> {
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let owners = entries.map(|entry| Owner {
        manager: entry["manager"].as_str().unwrap_or("unknown"),
        subresource: entry["subresource"].as_str().unwrap_or_default(),
        fields: &entry["fieldsV1"],
    });
    owners.filter(|owner| owner.manager != "helm" && owner.subresource != "status").collect()
}
