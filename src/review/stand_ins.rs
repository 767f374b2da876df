//! This module supplies *stand-ins*, which are fixed values in place of the clock and of each random value.
//!
//! They are given to *the copy*, a rewritten chart that logs its random calls and can be given their results. It then
//! renders the same text in the review and in the deploy, so that both get the same fingerprint. Such a render is only
//! hashed and compared, and never applied.

use std::collections::HashSet;

use base64::prelude::*;
use serde_json::{Value, json};

use super::starting_point;
use crate::chart::{Call, CallKind, CopyInput, GivenResult, Log};
use crate::random_values::{DISTINCTIVE, pem, texts_of};
use crate::verdict::facts::Facts;

/// The time that `now` returns in a render with stand-ins.
const CLOCK: &str = "2001-02-03T04:05:06Z";
/// The word that takes the place of a shuffle, a ciphertext, a key or a certificate.
const GENERATED: &str = "generated";

/// Returns what the first render with stand-ins is given. Its log then shows which random calls need a stand-in.
///
/// A failed try of the upgrade raises the revision, and leaves objects that `lookup` would find. The next try has to
/// render the same text. So the revision is fixed too, and the objects that the upgrade adds are hidden from `lookup`.
pub fn at_first(facts: &Facts) -> CopyInput {
    let is_install = starting_point(facts).is_none();
    let added = if is_install { facts.new.resources() } else { facts.new.resources_beyond(&facts.old) };
    CopyInput {
        clock: Some(CLOCK.into()),
        revision: Some(if is_install { 1 } else { 2 }),
        unseen: added.iter().map(|object| object.id.to_string()).collect(),
        ..CopyInput::default()
    }
}

/// Adds to `given` a stand-in for each random call of the log, and tells whether any was missing. If so, the copy has
/// to render again.
pub fn add_for_random_calls(given: &mut CopyInput, log: &Log) -> bool {
    let known = given.results.len();
    for call in &log.calls {
        if let Some(value) = stand_in(call) {
            given.results.entry(call.id.clone()).or_insert(GivenResult { value: value.into(), args: None });
        }
    }
    given.results.len() > known
}

/// Returns the fixed result for a call, or `None` if it gets none. A random string keeps its length and roughly its
/// form, and a number is the lowest of its range.
fn stand_in(call: &Call) -> Option<String> {
    let fresh = call.result.as_str().unwrap_or_default();
    // This goes by the function and not by `call.kind`. So a step such as `lower` after a random call gets no stand-in,
    // and is computed from that of its operand.
    Some(match CallKind::of(&call.site.function)? {
        CallKind::Text if call.site.function == "uuidv4" => "00000000-0000-4000-8000-000000000000".into(),
        CallKind::Text if call.site.function == "randBytes" => fresh.replace(|c| c != '=', "A"),
        CallKind::Text if call.site.function == "randNumeric" => "1".repeat(fresh.len()),
        CallKind::Text => "x".repeat(fresh.len()),
        CallKind::Number => call.arguments().first()?.to_string(),
        CallKind::Salted => format!("$2a$10${}", "x".repeat(53)),
        CallKind::Shuffle | CallKind::Cipher => GENERATED.into(),
        _ => return None,
    })
}

/// Returns the arguments of the calls whose stand-in does not show them, such as the password behind a bcrypt hash and
/// the hosts of a certificate. The fingerprint has to change when those do.
pub fn hidden_inputs(log: &Log) -> Vec<Value> {
    let hides = |call: &&Call| {
        matches!(
            call.kind,
            CallKind::Salted | CallKind::Shuffle | CallKind::Cipher | CallKind::Key | CallKind::Certificate
        )
    };
    let inputs = log.calls.iter().filter(hides).map(|call| json!([call.site.function, call.arguments()]));
    without_generated_blocks(inputs.collect(), log)
}

/// Returns the values with a fixed word in place of each key and certificate that the render generated, also in base64.
/// A chart parses those, so the copy cannot be given stand-ins for them, and they are replaced afterwards.
pub fn without_generated_blocks(mut values: Vec<Value>, log: &Log) -> Vec<Value> {
    fn replace_in(value: &mut Value, generated: &HashSet<String>) {
        match value {
            Value::Object(map) => map.values_mut().for_each(|child| replace_in(child, generated)),
            Value::Array(items) => items.iter_mut().for_each(|item| replace_in(item, generated)),
            Value::String(text) => {
                let decoded = BASE64_STANDARD.decode(&*text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                let plain = decoded.unwrap_or_else(|| text.clone());
                let is_generated = |block: &&str| pem::canonical(block).is_some_and(|it| generated.contains(&it));
                let blocks = pem::blocks(&plain).map(|block| block.as_str()).filter(is_generated);
                let replaced = blocks.fold(plain.clone(), |text, block| text.replace(block, GENERATED));
                if replaced != plain {
                    *text = replaced;
                }
            }
            _ => {}
        }
    }
    let generated: HashSet<String> =
        log.of_kind(CallKind::Key).chain(log.of_kind(CallKind::Certificate)).flat_map(texts_of).collect();
    if !generated.is_empty() {
        values.iter_mut().for_each(|value| replace_in(value, &generated));
    }
    values
}

/// Returns the template files of which two renders may agree by chance, although a third differs. They use the order of
/// a map, or a short random value.
pub fn unsteady_files(log: &Log) -> HashSet<String> {
    let is_short = |call: &Call| call.kind.is_random() && texts_of(call).iter().any(|text| text.len() < DISTINCTIVE);
    let calls = log.calls.iter().filter(|call| call.kind == CallKind::MapOrder || is_short(call));
    calls.map(|call| call.file().to_owned()).collect()
}
