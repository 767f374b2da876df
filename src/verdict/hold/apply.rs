//! Putting the deployed pod templates into the manifest that arrives at the post-renderer.

use serde_json::Value;

use super::{Hold, LineBreaks, data_digests};
use crate::manifest::workload::PodTemplate;
use crate::manifest::{self, Id, Manifest, Path, emit, hook_events, yaml};

/// The manifest with the deployed pod templates in place, and the workloads that got theirs.
pub fn apply(holds: &[Hold], line_breaks: &LineBreaks, text: &str, namespace: &str) -> (String, Vec<Id>) {
    let (text, _) = edit_objects(text, namespace, |id, object| line_breaks.restore(id, object));
    let arrived = Manifest::parse(&text, namespace, None);
    let data = data_digests(&arrived);
    let holds: Vec<&Hold> =
        holds.iter().filter(|hold| hold.data.iter().all(|(id, digest)| data.get(id) == Some(digest))).collect();
    edit_objects(&text, namespace, |id, object| {
        let Some(template) = PodTemplate::of(id, object).filter(|_| hook_events(object).is_empty()) else { return };
        if let Some(hold) = holds.iter().find(|hold| hold.id == *id && hold.judged == *template.tree) {
            Path::of(template.keys).set(object, Some(hold.deployed.clone()));
        }
    })
}

/// The text after `edit` has seen each object, and the objects that it changed. Other documents keep their bytes.
fn edit_objects(text: &str, namespace: &str, edit: impl Fn(&Id, &mut Value)) -> (String, Vec<Id>) {
    let (mut output, mut changed) = (String::with_capacity(text.len()), Vec::new());
    for document in manifest::documents(text).filter(|document| !document.body.trim().is_empty()) {
        let (body, ids) =
            edit_document(document.body, namespace, &edit).unwrap_or_else(|| (document.body.to_owned(), Vec::new()));
        changed.extend(ids);
        output.push_str("---\n");
        if !document.source.is_empty() {
            output.push_str(&format!("# Source: {}\n", document.source));
        }
        output.push_str(&body);
        if !output.ends_with('\n') {
            output.push('\n');
        }
    }
    (output, changed)
}

fn edit_document(text: &str, namespace: &str, edit: &impl Fn(&Id, &mut Value)) -> Option<(String, Vec<Id>)> {
    let mut tree = yaml::parse(text).ok()?;
    let edit_object = |object: &mut Value| {
        let (id, before) = (Id::of(object, namespace)?, object.clone());
        edit(&id, object);
        (*object != before).then_some(id)
    };
    let changed: Vec<Id> = match tree.get_mut("items").and_then(Value::as_array_mut) {
        Some(items) => items.iter_mut().filter_map(edit_object).collect(),
        None => edit_object(&mut tree).into_iter().collect(),
    };
    let text = (!changed.is_empty()).then(|| emit::to_yaml(&tree))?;
    (yaml::parse(&text).ok()? == tree).then_some((text, changed))
}
