//! What keeps a label or a checksum real although its rule would excuse it.

use crate::manifest::Role;
use crate::manifest::workload::PodTemplate;
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::ruling::{Objection, Ruling, WhyChanged};

pub fn typed(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let (old, new) = field.difference.strings()?;
    (case.is_typed(old) || case.is_typed(new)).then(|| Ruling::changed(WhyChanged::TypedMetadata))
}

pub fn objection(field: &ChangedField, case: &Case) -> Option<Objection> {
    let (map, key) = field.metadata_entry().filter(|_| field.new.role() != Role::Test)?;
    let (old, new) = field.difference.strings()?;
    if map == "labels" && [old, new].iter().any(|value| case.selectors().depend_on(key, value)) {
        return Some(Objection::Selected);
    }
    let template = field.template.filter(|template| template.contains(field.path()))?;
    if template.reads_metadata(map, key) {
        return Some(Objection::ReadByPod);
    }
    // The server sets the pull policy once, and it outlives the tag `latest` that it was set for.
    let live = case.facts.live_object(&field.new.id).and_then(|live| PodTemplate::of(&field.new.id, live));
    template.floating_image().or_else(|| live?.floating_image()).map(|_| Objection::FloatingImage)
}
