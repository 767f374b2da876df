//! This module recognizes and removes the labels that Flux's helm-controller puts on every object of a release. Flux
//! adds them with a post-renderer of its own, so the stored manifest has them and a render of the chart does not.

use serde_json::Value;

use super::{DocumentText, Id, Manifest, Object, emit};

/// The keys of the two labels, which hold the name and the namespace of the HelmRelease.
pub const LABELS: [&str; 2] = ["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"];

/// Returns the HelmRelease that an object's labels name.
pub fn named_by(object: &Value) -> Option<Id> {
    let [name, namespace] = LABELS.map(|key| object["metadata"]["labels"][key].as_str().map(str::to_owned));
    Some(Id { group: "helm.toolkit.fluxcd.io".into(), kind: "HelmRelease".into(), namespace: namespace?, name: name? })
}

/// Returns the HelmRelease that the labels of all objects name, or `None` if they do not all name the same one. Hooks
/// are left out, because they may not pass through the post-renderer.
pub fn helm_release(manifest: &Manifest) -> Option<Id> {
    // The search of the text saves parsing an object that cannot have the labels.
    let origin = |object: &Object| if object.canonical.contains(LABELS[0]) { named_by(&object.tree()) } else { None };
    let mut origins = manifest.resources().into_iter().map(origin);
    origins.next()?.filter(|first| origins.all(|other| other.as_ref() == Some(first)))
}

/// Tells whether Flux has labelled the manifest, which means that all objects but hooks name the same HelmRelease.
pub fn has_labelled(manifest: &Manifest) -> bool {
    helm_release(manifest).is_some()
}

/// Returns the object's tree without Flux's labels. If no other label is left, the `labels` map is removed too.
fn unlabelled(object: &Object) -> Value {
    let mut tree = object.tree();
    if let Some(metadata) = tree["metadata"].as_object_mut() {
        let labels = metadata.remove("labels").and_then(|labels| labels.as_object().cloned()).unwrap_or_default();
        let others: serde_json::Map<_, _> =
            labels.into_iter().filter(|(key, _)| !LABELS.contains(&key.as_str())).collect();
        if !others.is_empty() {
            metadata.insert("labels".to_owned(), others.into());
        }
    }
    tree
}

/// Returns the stored manifest without Flux's labels. `rendered` is a render of the stored chart. If it has an object
/// with the same content, its text is used, which brings back the chart's own formatting.
pub fn as_the_chart_wrote(stored: &Manifest, rendered: &Manifest) -> Manifest {
    let texts: Vec<(&str, String)> = stored
        .objects
        .iter()
        .map(|object| {
            let tree = unlabelled(object);
            match rendered.objects.iter().find(|other| other.id == object.id && unlabelled(other) == tree) {
                Some(written) => (&*written.source, written.text().into_owned()),
                None => (&*object.source, emit::to_yaml(&tree)),
            }
        })
        .collect();
    let documents = texts.iter().map(|(source, body)| DocumentText { source, body, ..DocumentText::default() });
    Manifest::from_documents(documents, &stored.namespace, None)
}
