//! This module writes helm-diff's format `structured`, which has an entry for each changed leaf of an object.
//!
//! The leaves are compared unmasked, so that a change between two hidden values is not lost. Their values come from
//! copies that were masked as whole objects, since a `value` is known to be secret by the `name` beside it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::items::{ChangeKind, DiffItem};
use super::options::Options;
use crate::report::Report;

/// One changed object, under helm-diff's keys.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ObjectEntry<'a> {
    api_version: Option<&'a str>,
    kind: Option<&'a str>,
    namespace: Option<&'a str>,
    name: &'a str,
    change_type: ChangeKind,
    resource_status: ResourceStatus,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<FieldChange>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    changes_suppressed: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ResourceStatus {
    old_exists: bool,
    new_exists: bool,
}

/// One changed leaf. `path` leads to its parent, and `field` is its own key or index.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FieldChange {
    #[serde(skip_serializing_if = "String::is_empty")]
    path: String,
    field: String,
    change: &'static str,
    old_value: Option<Value>,
    new_value: Option<Value>,
}

/// Returns the whole output of the format `structured`.
pub fn render(report: &Report, items: &[DiffItem], options: &Options) -> Result<String> {
    let entries = Vec::from_iter(items.iter().map(|item| entry(report, item, options)));
    Ok(serde_json::to_string_pretty(&entries)? + "\n")
}

fn entry<'a>(report: &Report, item: &'a DiffItem, options: &Options) -> ObjectEntry<'a> {
    // helm-diff names an object by its old side, and an object that changes its owner by the header alone.
    let object = item.sides.old().unwrap_or(item.object);
    let is_described = item.kind != ChangeKind::Ownership;
    let changes_suppressed = is_described && options.suppresses(&object.id.kind);
    let mut changes = Vec::new();
    if item.kind == ChangeKind::Modify && !changes_suppressed {
        let compared = [0, 1].map(|side| item.sides.unmasked_tree(side, report, options));
        let shown = [0, 1].map(|side| item.sides.shown_tree(side, report, options));
        let [old, new] =
            [0, 1].map(|side| SideValue { compared: compared[side].as_ref(), shown: shown[side].as_ref() });
        add_changes(&mut Vec::new(), old, new, &mut changes);
    }
    ObjectEntry {
        api_version: is_described.then_some(&object.api_version),
        kind: is_described.then_some(&object.id.kind),
        namespace: is_described.then_some(&object.id.namespace),
        name: if is_described { &object.id.name } else { &item.header },
        change_type: item.kind,
        resource_status: ResourceStatus {
            old_exists: matches!(item.kind, ChangeKind::Modify | ChangeKind::Remove),
            new_exists: matches!(item.kind, ChangeKind::Modify | ChangeKind::Add),
        },
        changes,
        changes_suppressed,
    }
}

/// One place in one side of an object, as it is compared and as it is shown. Both are `None` if the side lacks it.
#[derive(Clone, Copy)]
struct SideValue<'a> {
    compared: Option<&'a Value>,
    shown: Option<&'a Value>,
}

impl SideValue<'_> {
    fn child(self, index: impl serde_json::value::Index) -> Self {
        Self { compared: self.compared.and_then(|it| it.get(&index)), shown: self.shown.and_then(|it| it.get(&index)) }
    }

    /// Returns the value to show, or `None` if it is absent or null.
    fn value(self) -> Option<Value> {
        self.shown.filter(|value| !value.is_null()).cloned()
    }
}

/// Adds the changes under the place that `steps` lead to. As in helm-diff, a map that is added has an entry for each of
/// its leaves, while one that is removed has a single entry, and so has a list's item that comes or goes.
fn add_changes(steps: &mut Vec<String>, old: SideValue, new: SideValue, changes: &mut Vec<FieldChange>) {
    if old.compared == new.compared {
        return;
    }
    let count_before = changes.len();
    match new.compared {
        Some(Value::Object(new_map)) => {
            let old_keys = old.compared.and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
            for key in BTreeSet::from_iter(old_keys.chain(new_map.keys())) {
                steps.push(key.clone());
                add_changes(steps, old.child(key), new.child(key), changes);
                steps.pop();
            }
        }
        Some(Value::Array(new_items)) => {
            let old_length = old.compared.and_then(Value::as_array).map_or(0, Vec::len);
            for index in 0..old_length.max(new_items.len()) {
                steps.push(index.to_string());
                if index < old_length {
                    add_changes(steps, old.child(index), new.child(index), changes);
                } else {
                    changes.push(FieldChange::at(steps, old.child(index), new.child(index)));
                }
                steps.pop();
            }
        }
        _ => {}
    }
    // This is a leaf, or an empty map or list, which has no leaves that could show its change.
    if changes.len() == count_before {
        changes.push(FieldChange::at(steps, old, new));
    }
}

impl FieldChange {
    /// Returns the change of the leaf that `steps` lead to.
    fn at(steps: &[String], old: SideValue, new: SideValue) -> Self {
        let (field, parents) = steps.split_last().map_or(("", steps), |(last, parents)| (last, parents));
        let mut path = String::new();
        for step in parents {
            // helm-diff writes every step of digits as an index, also the key of a map.
            if step.bytes().all(|byte| byte.is_ascii_digit()) {
                path += &format!("[{step}]");
            } else {
                path += &format!("{}{step}", if path.is_empty() { "" } else { "." });
            }
        }
        let (old_value, new_value) = (old.value(), new.value());
        let change = match (&old_value, &new_value) {
            (_, None) => "remove",
            (None, _) => "add",
            _ => "replace",
        };
        Self { path, field: field.to_owned(), change, old_value, new_value }
    }
}
