//! This module has the guards: the cases in which a version label or a checksum counts as a real change although its
//! rule would excuse it.

use crate::manifest::Role;
use crate::manifest::workload::PodTemplate;
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::ruling::{Objection, Ruling, WhyChanged};

/// Rules that the field is a real change if its old or its new value is in the user's values.
pub fn set_by_user(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let (old, new) = field.difference.strings()?;
    (case.is_in_user_values(old) || case.is_in_user_values(new)).then(|| Ruling::changed(WhyChanged::TypedMetadata))
}

/// Returns why a change of this label or annotation has an effect: a selector depends on it, the pod reads it, or the
/// restart would pull the image again. Returns `None` if it has none of these, or if the object is a test hook.
pub fn objection(field: &ChangedField, case: &Case) -> Option<Objection> {
    let (map, key) = field.metadata_entry()?;
    if field.new.role() == Role::Test {
        return None;
    }
    let (old, new) = field.difference.strings()?;
    if map == "labels" && [old, new].iter().any(|value| case.selectors().depend_on(key, value)) {
        return Some(Objection::Selected);
    }
    let template = field.template.filter(|template| template.contains(field.path()))?;
    if template.reads_metadata(map, key) {
        return Some(Objection::ReadByPod);
    }
    // The live object is checked too. The server defaults the pull policy to `Always` for the tag `latest`, and that
    // policy stays when the tag changes.
    let live = case.facts.live_object(&field.new.id).and_then(|live| PodTemplate::of(&field.new.id, live));
    template.floating_image().or_else(|| live?.floating_image()).map(|_| Objection::FloatingImage)
}
