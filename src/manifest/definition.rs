//! CustomResourceDefinitions, and those under a chart's `crds/`, which Helm installs once and never upgrades.

use serde_json::Value;

use super::Object;
use super::diff::{Difference, ItemMatching, differences};

/// The group and the kind, if the object is a definition.
pub fn defined_by(object: &Object) -> Option<(String, String)> {
    let tree = object.id.is("apiextensions.k8s.io", "CustomResourceDefinition").then(|| object.tree())?;
    Some((tree["spec"]["group"].as_str()?.into(), tree["spec"]["names"]["kind"].as_str()?.into()))
}

/// Whether Helm installs the file at this path in a chart.
pub fn is_in_crds(path: &str) -> bool {
    path.starts_with("crds/") && [".yaml", ".yml", ".json"].iter().any(|ending| path.to_lowercase().ends_with(ending))
}

pub fn differs(wanted: &Object, live: &Value) -> bool {
    let [wanted, live] = [wanted.tree()["spec"].take(), live["spec"].clone()].map(|mut spec| {
        drop_empty(&mut spec);
        spec
    });
    // Outside the versions the server adds defaults, and a controller may put in its authority.
    let counts = |it: &Difference| {
        it.path.starts_with(&["versions"]) || (it.old.is_some() && it.path.last_key() != Some("caBundle"))
    };
    differences(&wanted, &live, ItemMatching::ByName).iter().any(counts)
}

/// The server stores no empty field of a schema.
fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Object(map) => map.retain(|key, value| {
            let is_data = matches!(key.as_str(), "default" | "example" | "enum") && value.get("type").is_none();
            if !is_data {
                drop_empty(value);
            }
            match value {
                Value::Null => false,
                Value::Array(items) if key != "default" => !items.is_empty(),
                Value::Object(map) if !is_data => !map.is_empty() || key == "status",
                _ => is_data || (*value != "" && *value != false),
            }
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use crate::manifest::{Manifest, yaml};

    #[test]
    fn the_servers_defaults_are_no_difference_and_any_change_of_a_version_is() {
        let version = |fields: &str| format!("versions: [{{name: v1, {fields}}}]");
        for (wanted, live, expected) in [
            (
                "names: {kind: A}".into(),
                "names: {kind: A, listKind: AList}, conversion: {strategy: None}".into(),
                false,
            ),
            ("names: {shortNames: [a]}".into(), "names: {kind: A}".into(), true),
            (
                version("deprecated: false, schema: {required: [], type: object}"),
                version("schema: {type: object}"),
                false,
            ),
            (version("schema: {a: {type: x}}"), version("schema: {a: {type: x}, b: {type: x}}"), true),
            (version("schema: {type: x, default: false}"), version("schema: {type: x}"), true),
            (version("subresources: {status: {}}"), version(""), true),
            (version("served: false"), version("served: true"), true),
        ] {
            let text =
                |spec: &String| format!("{{apiVersion: a/v1, kind: A, metadata: {{name: a}}, spec: {{{spec}}}}}");
            let chart = Manifest::parse(&text(&wanted), "prod", None);
            assert_eq!(super::differs(&chart.objects[0], &yaml::parse(&text(&live)).unwrap()), expected, "{wanted}");
        }
    }
}
