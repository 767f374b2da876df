//! This module lets pods with a floating image tag, such as `latest`, restart as they would under plain Helm.
//!
//! Such a restart pulls whatever the tag points at now, so it may be the way in which a new build is deployed. When the
//! chart is rendered again with a kept password, the checksum over that password comes out as deployed, which would
//! prevent the restart.

use super::edit::Edit;
use crate::chart::CallKind;
use crate::manifest::{Logged, Partners};
use crate::random_values::LocatedValues;
use crate::verdict::facts::Facts;

/// Returns the edits that give each checksum in such a pod template its newly computed value, unless a rule names the
/// field. A credential in the template stays as it is. `deployed` has the deployed text of each located field.
pub fn restarts(facts: &Facts, located: &LocatedValues, deployed: &[Option<String>]) -> Vec<Edit> {
    let (in_judged, judged) =
        (Partners::<Logged>::new(&located.render.objects, &facts.new), located.texts_in(&facts.new));
    let mut edits = Vec::new();
    for ((field, deployed), judged) in located.fields.iter().zip(deployed).zip(judged) {
        let (Some(object), Some(judged)) = (in_judged.object(field.position), judged) else { continue };
        let is_reproduced = deployed.as_ref() == Some(&judged) && judged != field.text;
        let has_rule = facts.policy.rules.instruction(facts.release_name(), &object.id, &field.path).is_some();
        let is_checksum =
            field.value_ids().iter().all(|logged| located.kind(*logged) == CallKind::Hash) && !field.is_for_credentials;
        if is_reproduced && is_checksum && !has_rule && facts.pulls_anew_for(object, &field.path) {
            edits.push(Edit::of_stored_text(object, &field.path, &judged, &field.text));
        }
    }
    edits
}
