//! The JSON Schemas in `docs`.

use serde_json::Value;

pub fn validate(name: &str, value: &Value) -> Result<(), String> {
    let (mut schemas, path) = (boon::Schemas::new(), format!("{}/docs/{name}.schema.json", env!("CARGO_MANIFEST_DIR")));
    let schema = boon::Compiler::new().compile(&path, &mut schemas).unwrap();
    schemas.validate(value, schema).map_err(|error| format!("{error:#}"))
}
