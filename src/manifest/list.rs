//! This module tells a list of objects from a single object whose kind happens to end in `List`, as that of a custom
//! resource may.

use std::sync::Arc;

use serde_json::{Value, json};

/// Tells whether the tree is a list whose items are the real objects. `first_item` is the first entry of its `items`,
/// which the parser may keep apart from `root`.
pub fn is_list(root: &Value, first_item: Option<&Value>) -> bool {
    let is_nameless = root["metadata"]["name"].is_null() && root["metadata"]["generateName"].is_null();
    let has_objects = || match first_item {
        Some(item) => item["kind"].is_string() || is_nameless,
        None => envelope_of_custom(root).is_none(),
    };
    root["kind"].as_str().is_some_and(|kind| kind == "List" || (kind.ends_with("List") && has_objects()))
}

/// Returns a list's envelope as JSON, which is the fields beside its items that can matter. For a plain list these are
/// only Helm's hook annotations. For one that could be a custom resource, they are all its other fields.
pub fn envelope(root: &Value) -> Arc<str> {
    let hook_annotations = || {
        let annotations = root["metadata"]["annotations"].as_object().into_iter().flatten();
        let hook = annotations.filter(|(key, _)| key.starts_with("helm.sh/hook"));
        json!({"metadata": {"annotations": Value::from_iter(hook.map(|(key, value)| (key, value.clone())))}})
    };
    envelope_of_custom(root).unwrap_or_else(hook_annotations).to_string().into()
}

/// Returns all fields but `items` if the tree could be a custom resource, because it has a name or fields of its own.
/// Returns `None` for a plain list.
fn envelope_of_custom(root: &Value) -> Option<Value> {
    let fields = root.as_object()?.iter().filter(|(key, _)| *key != "items");
    let has_own_fields = fields.clone().any(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
    let is_named = ["name", "generateName"].iter().any(|key| !root["metadata"][key].is_null());
    let is_built_in = root["apiVersion"].as_str().is_some_and(|version| !version.contains('.'));
    (has_own_fields || (is_named && !is_built_in)).then(|| fields.map(|(key, value)| (key, value.clone())).collect())
}
