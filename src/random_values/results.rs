//! The results of logged calls, as the text that a field may hold.

use serde_json::Value;

use super::pem;
use crate::chart::{Call, CallKind};

/// Returns the texts of a call's result that may stand in a field.
pub fn texts_of(call: &Call) -> Vec<String> {
    let texts = match (call.kind, &call.result) {
        (CallKind::Clock | CallKind::MapOrder | CallKind::Lookup, _) => Vec::new(),
        (CallKind::Key, Value::String(key)) => Vec::from_iter(pem::canonical(key)),
        (CallKind::Certificate, pair) => {
            ["Cert", "Key"].iter().filter_map(|part| pem::canonical(pair[part].as_str()?)).collect()
        }
        // The user's name before it is fixed text.
        (CallKind::Salted, Value::String(line)) => Vec::from_iter(line.rfind("$2a$").map(|at| line[at..].to_owned())),
        (_, result) => vec![as_text(result)],
    };
    texts.into_iter().filter(|text| !text.is_empty()).collect()
}

pub fn as_text(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned)
}
