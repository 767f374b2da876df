//! This module reads manifests from the files that people save: YAML, JSON, or the output of `kubectl get`.

use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use super::{DocumentText, Manifest, Object, emit, yaml};

impl Manifest {
    /// Reads the text of a file. Unlike [`Self::parse`], it fails if any document cannot be read, or holds two objects
    /// with no `---` between them.
    pub fn from_file(text: &str, namespace: &str, known: Option<&Manifest>) -> Result<Self, yaml::Error> {
        let mut manifest = match json_as_yaml(text) {
            Some(documents) => {
                let texts = documents.iter().map(|body| DocumentText { body, ..DocumentText::default() });
                Self::from_documents(texts, namespace, known)
            }
            None => Self::parse(text, namespace, known),
        };
        if let Some((_, error)) = manifest.unreadable().next() {
            return Err(error.clone());
        }
        if let Some(line) = manifest.documents.iter().find_map(|document| document.joined_at) {
            return Err(yaml::Error { line, problem: "a second object begins here, with no `---` before it".into() });
        }
        manifest.objects.iter_mut().for_each(drop_server_fields);
        Ok(manifest)
    }
}

/// Returns the objects of a JSON file as YAML documents, or `None` if the text is not JSON. The file may hold one
/// object, several in a row, an array or a `List`.
fn json_as_yaml(text: &str) -> Option<Vec<String>> {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct JsonList<'a> {
        #[serde(default, rename = "apiVersion")]
        _version: &'a str,
        #[serde(default)]
        metadata: Value,
        kind: &'a str,
        #[serde(borrow)]
        items: Vec<&'a RawValue>,
    }
    let mut documents = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.ok()?;
        let items = match serde_json::from_str::<JsonList>(value.get()) {
            // A `List` is split into its items here, which saves memory. One with annotations stays whole, because
            // they may make it a hook.
            Ok(list) if list.kind == "List" && list.metadata["annotations"].is_null() => list.items,
            _ => serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]),
        };
        for item in items {
            documents.push(emit::to_yaml(&serde_json::from_str::<Value>(item.get()).ok()?));
        }
    }
    Some(documents)
}

/// Removes the status and the metadata that the API server adds, since they are no part of a manifest. It does so only
/// if the object has a `uid`, which shows that it was read from a server.
fn drop_server_fields(object: &mut Arc<Object>) {
    let Some(object) = Arc::get_mut(object).filter(|object| object.canonical.contains("\"uid\":")) else { return };
    let mut tree = object.tree();
    if let Some(metadata) = tree["metadata"].as_object_mut().filter(|metadata| metadata.contains_key("uid")) {
        for field in ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"] {
            metadata.remove(field);
        }
        super::Path::of(&["status"]).set(&mut tree, None);
        object.canonical = tree.to_string().into();
    }
}
