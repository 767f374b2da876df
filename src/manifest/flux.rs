//! The labels that Flux's helm-controller puts on every object of a release, through a post-renderer of its own.

use serde_json::Value;

use super::{DocumentText, Id, Manifest, Object, emit};

pub const LABELS: [&str; 2] = ["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"];

/// Returns the HelmRelease that an object's labels name.
pub fn named_by(object: &Value) -> Option<Id> {
    let [name, namespace] = LABELS.map(|key| object["metadata"]["labels"][key].as_str().map(str::to_owned));
    Some(Id { group: "helm.toolkit.fluxcd.io".into(), kind: "HelmRelease".into(), namespace: namespace?, name: name? })
}

/// Returns the HelmRelease that all objects name. Hooks need not, since they may miss the post-renderer.
pub fn helm_release(manifest: &Manifest) -> Option<Id> {
    let origin = |object: &Object| named_by(&object.canonical.contains(LABELS[0]).then(|| object.tree())?);
    let mut origins = manifest.resources().into_iter().map(origin);
    origins.next()?.filter(|first| origins.all(|other| other.as_ref() == Some(first)))
}

pub fn has_labelled(manifest: &Manifest) -> bool {
    helm_release(manifest).is_some()
}

/// The tree without those labels, and without a map of labels that holds no others.
fn unlabelled(object: &Object) -> Value {
    let mut tree = object.tree();
    if let Some(metadata) = tree["metadata"].as_object_mut() {
        let labels = metadata.remove("labels").and_then(|labels| labels.as_object().cloned()).unwrap_or_default();
        let others: serde_json::Map<_, _> =
            labels.into_iter().filter(|(key, _)| !LABELS.contains(&key.as_str())).collect();
        metadata.extend((!others.is_empty()).then(|| ("labels".to_owned(), others.into())));
    }
    tree
}

/// `stored` without the labels. Each object that `rendered` has just so gets its text from there.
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
