//! This module turns the results of logged calls into the texts that a rendered field may contain.

use serde_json::Value;

use super::pem;
use crate::chart::{Call, CallKind};

/// Returns the texts of a call's result that may appear in a field.
///
/// Most calls have one. A call that makes a certificate has two, the certificate and then its key, both in canonical
/// PEM. A raw reading of the clock, the order of a map and a `lookup` have none. No text is empty.
pub fn texts_of(call: &Call) -> Vec<String> {
    let texts = match (call.kind, &call.result) {
        (CallKind::Clock | CallKind::MapOrder | CallKind::Lookup, _) => Vec::new(),
        (CallKind::Key, Value::String(key)) => Vec::from_iter(pem::canonical(key)),
        (CallKind::Certificate, pair) => {
            ["Cert", "Key"].iter().filter_map(|part| pem::canonical(pair[part].as_str()?)).collect()
        }
        // `htpasswd` returns `user:hash`. The user's name is fixed text, so only the hash counts.
        (CallKind::Salted, Value::String(line)) => Vec::from_iter(line.rfind("$2a$").map(|at| line[at..].to_owned())),
        (_, result) => vec![as_text(result)],
    };
    texts.into_iter().filter(|text| !text.is_empty()).collect()
}

/// Returns a string as it is, without quotes, and any other JSON value as JSON text.
pub fn as_text(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned)
}
