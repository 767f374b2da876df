//! Telling a list of objects from an object whose kind happens to end in `List`.

use std::sync::Arc;

use serde_json::{Value, json};

pub fn is_list(root: &Value, first_item: Option<&Value>) -> bool {
    let is_nameless = root["metadata"]["name"].is_null() && root["metadata"]["generateName"].is_null();
    let has_objects = || match first_item {
        Some(item) => item["kind"].is_string() || is_nameless,
        None => envelope_of_custom(root).is_none(),
    };
    root["kind"].as_str().is_some_and(|kind| kind == "List" || (kind.ends_with("List") && has_objects()))
}

/// What can matter of a list beside its items. Of a plain one that is only what Helm reads in its annotations.
pub fn envelope(root: &Value) -> Arc<str> {
    let for_helm = || {
        let annotations = root["metadata"]["annotations"].as_object().into_iter().flatten();
        let hook = annotations.filter(|(key, _)| key.starts_with("helm.sh/hook"));
        json!({"metadata": {"annotations": Value::from_iter(hook.map(|(key, value)| (key, value.clone())))}})
    };
    envelope_of_custom(root).unwrap_or_else(for_helm).to_string().into()
}

/// All but the items, if it has a name or fields of its own and so could be a custom resource.
fn envelope_of_custom(root: &Value) -> Option<Value> {
    let fields = root.as_object()?.iter().filter(|(key, _)| *key != "items");
    let has_own = fields.clone().any(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
    let is_named = ["name", "generateName"].iter().any(|key| !root["metadata"][key].is_null());
    let is_built_in = root["apiVersion"].as_str().is_some_and(|version| !version.contains('.'));
    (has_own || (is_named && !is_built_in)).then(|| fields.map(|(key, value)| (key, value.clone())).collect())
}
