//! The rule `regenerated`: a value that the chart draws afresh on every render.

mod clock;
mod hashes;
mod pem;
mod pin;
mod shape;

use serde_json::Value;

use super::guards::{Guards, Subject};
use super::{Case, Cause, Change, Finding, Rule};
use crate::manifest::{DATA_BLOCKS, Id, Object, Path, Role, decode_data};
pub use pin::pinning_key;
pub use shape::{follows_clock, holds_shifted_time};

pub fn judge(case: &Case, subject: &Subject, guards: &Guards, second: Option<&Value>, finding: &mut Finding) {
    let object = subject.object;
    let in_place = object.role() == Role::Test || is_data(&object.id, &finding.path) || is_ca_bundle(&finding.path);
    let (Some(inputs), Some(old), Some(new), true) = (case.inputs, &finding.old, &finding.new, in_place) else {
        return;
    };
    let [old, new] = [old, new].map(|value| decoded_text(object, &finding.path, value));
    if finding.strings().is_none() {
        return;
    }
    if guards.is_typed(&old) || guards.is_typed(&new) {
        if !finding.is_volatile() {
            finding.cause = Some(Cause::TypedByUser);
        }
        return;
    }
    let same_inputs = inputs.same_values() && inputs.same_chart == Some(true);
    let Some(trace) = case.trace.filter(|trace| trace.shows_regeneration) else {
        finding.awaits_trace = same_inputs && case.trace.is_none();
        return;
    };
    let Some(again) = second.and_then(|tree| finding.path.get(tree)).filter(|_| finding.is_volatile()) else { return };
    let again = decoded_text(object, &finding.path, again);

    let proven = if !inputs.same_values() {
        Err("the values changed too")
    } else if !same_inputs {
        Err("the chart's templates or default values are not known to be as deployed")
    } else if again == old {
        Err("only with the clock as it is now, so a rotation is due")
    } else if object.role() == Role::Resource && !case.existing.contains(&object.id) {
        Err("the object was not seen in the cluster")
    } else {
        shape::Test { case, trace, in_test_hook: object.role() == Role::Test }.compare(&old, &new, &again)
    };
    match proven {
        Ok(()) => {
            finding.excuse(Rule::Regenerated, format!("{}, and the deployed value has the same shape", finding.reason))
        }
        Err(doubt) => finding.uphold(format!("{}, but {doubt}", finding.reason)),
    }
}

fn is_data(id: &Id, path: &Path) -> bool {
    id.holds_data() && matches!(path.keys().as_slice(), [block, _] if DATA_BLOCKS.contains(block))
}

fn is_ca_bundle(path: &Path) -> bool {
    path.last_key() == Some("caBundle")
}

/// A field's value as text, with a Secret's base64 undone where it holds text.
pub fn decoded_text(object: &Object, path: &Path, value: &Value) -> String {
    let Some(text) = value.as_str() else { return value.to_string() };
    let bytes = is_data(&object.id, path).then(|| decode_data(&object.id, path.keys()[0], text));
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| text.to_owned())
}

pub fn holds_credential(change: &Change, finding: &Finding) -> bool {
    let id = change.id();
    change.pair.object().role() != Role::Test
        && ((id.is_secret() && is_data(id, &finding.path)) || is_ca_bundle(&finding.path))
}

/// Whether it is worth a render to learn if the chart generated this value.
pub fn may_be_credential(change: &Change, finding: &Finding) -> bool {
    let changed = matches!(finding.rule, Rule::Changed) && finding.strings().is_some();
    changed && finding.cause != Some(Cause::TypedByUser) && holds_credential(change, finding)
}
