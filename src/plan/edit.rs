//! This module defines an edit of one field of an object, and applies edits to a manifest or a stream of YAML.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::{self, Document, DocumentText, Id, Manifest, Object, Path, emit, hook_events, yaml};

/// A replacement of one value in one object.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    pub id: Id,
    /// The object's hook events. They help to identify it, since a hook can have the name of another object of the
    /// release.
    pub hook_events: Vec<String>,
    /// The field to replace. An empty path stands for the whole object.
    pub path: Path,
    /// The value that the field must have. If it has any other, the edit is not made.
    pub expected: Value,
    pub replacement: Value,
    /// The comment lines to put at the top of the document. Helm stores them, and the cluster never sees them.
    pub comments: Vec<String>,
}

impl Edit {
    /// Returns an edit that replaces `expected` at `path`, and adds no comment.
    pub fn new(object: &Object, path: Path, expected: Value, replacement: Value) -> Self {
        Self {
            id: object.id.clone(),
            hook_events: object.hook_events.clone(),
            path,
            expected,
            replacement,
            comments: Vec::new(),
        }
    }

    /// Returns an edit that changes no field, and only puts a comment above the object.
    pub fn comment(object: &Object, comment: String) -> Self {
        let kind = Value::from(object.id.kind.as_str());
        Self { comments: vec![comment], ..Self::new(object, Path::of(&["kind"]), kind.clone(), kind) }
    }

    /// Returns an edit for a path and texts that are given as the API server stores them. The server moves a Secret's
    /// `stringData` into its `data`, so if the chart wrote the key under `stringData`, the edit goes there with the
    /// texts decoded.
    pub fn of_stored_text(object: &Object, path: &Path, expected: &str, replacement: &str) -> Self {
        let written = as_written(object, &object.tree(), path);
        let [expected, replacement] = [expected, replacement]
            .map(|text| if written == *path { text.into() } else { object.id.text_at(path, &text.into()).into() });
        Self::new(object, written, expected, replacement)
    }
}

/// Returns the path at which the chart wrote the field that the API server stores at `path`.
fn as_written(object: &Object, tree: &Value, path: &Path) -> Path {
    match path.keys()[..] {
        ["data", key] if object.id.is_secret() && tree["stringData"].get(key).is_some() => {
            Path::of(&["stringData", key])
        }
        _ => path.clone(),
    }
}

/// Returns the manifest with the edits made. Every object keeps its position.
pub fn applied(manifest: &Manifest, edits: &[Edit]) -> Manifest {
    let edited = |document: &Document| {
        let objects = &manifest.objects[document.objects.clone()];
        let is_concerned = objects.iter().any(|object| edits.iter().any(|edit| edit.id == object.id));
        if is_concerned { edit_document(&document.text, &manifest.namespace, edits) } else { None }
    };
    let texts: Vec<Option<String>> = manifest.documents.iter().map(edited).collect();
    let documents = manifest.documents.iter().zip(&texts).map(|(document, edited)| DocumentText {
        source: &document.source,
        body: edited.as_deref().unwrap_or(&document.text),
        ..DocumentText::default()
    });
    Manifest::from_documents(documents, &manifest.namespace, Some(manifest))
}

/// Returns the stream of YAML with the edits made. Documents without an edit keep their bytes.
pub fn apply(stream: &str, namespace: &str, edits: &[Edit]) -> String {
    let edited = |document: DocumentText| {
        format!(
            "{}{}",
            document.head,
            edit_document(document.body, namespace, edits).as_deref().unwrap_or(document.body)
        )
    };
    manifest::documents(stream).map(edited).collect()
}

/// Returns the new text of one document, which may be a list of objects. Returns `None` if the document is to stay as
/// it is: it cannot be parsed, no edit applies to it, or the new text would not read back as the edited tree.
fn edit_document(text: &str, namespace: &str, edits: &[Edit]) -> Option<String> {
    let (mut tree, mut made) = (yaml::parse(text).ok()?, Vec::new());
    let events = hook_events(&tree);
    let objects = if tree["items"].is_array() {
        tree["items"].as_array_mut()?.as_mut_slice()
    } else {
        std::slice::from_mut(&mut tree)
    };
    for object in objects {
        let id = Id::of(object, namespace);
        for edit in edits.iter().filter(|edit| Some(&edit.id) == id.as_ref() && edit.hook_events == events) {
            if edit.path.get(object) == Some(&edit.expected) {
                if edit.path.is_empty() {
                    object.clone_from(&edit.replacement);
                } else {
                    edit.path.set(object, Some(edit.replacement.clone()));
                }
                made.push(edit);
            }
        }
    }
    if made.is_empty() {
        return None;
    }
    let comments: String = made.iter().flat_map(|edit| &edit.comments).map(|line| format!("{line}\n")).collect();
    let text = comments + &emit::to_document(&tree);
    (yaml::parse(&text).ok()? == tree).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::tests::{CONFIG, edited};

    fn with_level_changed(stream: &str) -> String {
        let config = Manifest::parse(CONFIG, "prod", None);
        let edit = Edit::new(&config.objects[0], Path::of(&["data", "level"]), "info".into(), "debug".into());
        apply(stream, "prod", &[edit])
    }

    #[test]
    fn other_documents_keep_their_bytes() {
        let (before, after) = ("# odd  \n---  \nnot: [yaml\n---\n# Source: a.yaml\n", "---\n\n---\nlast: |+\n  a\n\n");
        let applied = with_level_changed(&format!("{before}{CONFIG}{after}"));
        let middle = applied.strip_prefix(before).unwrap().strip_suffix(after).unwrap();
        assert_eq!(yaml::parse(middle), yaml::parse(&edited(CONFIG, "info", "debug")));
    }

    #[test]
    fn an_edit_is_for_one_value_of_one_object() {
        let hook = edited(CONFIG, "  labels:", "  annotations: {helm.sh/hook: test}\n  labels:");
        for other in [edited(CONFIG, "info", "warn"), edited(CONFIG, "name: web", "name: api"), hook] {
            assert_eq!(with_level_changed(&other), other);
        }
        let list = format!("{{apiVersion: v1, kind: List, items: [{}]}}", yaml::parse(CONFIG).unwrap());
        assert_eq!(yaml::parse(&with_level_changed(&list)).unwrap()["items"][0]["data"]["level"], "debug");
    }
}
