//! This module reads CustomResourceDefinitions and compares them with those in the cluster. That matters for the ones
//! in a chart's `crds/` folder, which Helm installs once and never upgrades.

use serde_json::Value;

use super::Object;
use super::diff::{Difference, ItemMatching, differences};

/// Returns the group and the kind that a CustomResourceDefinition defines, or `None` for any other object.
pub fn defined_by(object: &Object) -> Option<(String, String)> {
    if !object.id.is("apiextensions.k8s.io", "CustomResourceDefinition") {
        return None;
    }
    let tree = object.tree();
    Some((tree["spec"]["group"].as_str()?.into(), tree["spec"]["names"]["kind"].as_str()?.into()))
}

/// Tells whether Helm installs the file at this path in a chart as part of the `crds/` folder.
pub fn is_in_crds(path: &str) -> bool {
    path.starts_with("crds/") && [".yaml", ".yml", ".json"].iter().any(|ending| path.to_lowercase().ends_with(ending))
}

/// Tells whether the `spec` of a chart's definition differs from that of the live one, apart from what the API server
/// or a controller fills in.
pub fn differs(wanted: &Object, live: &Value) -> bool {
    let [wanted, live] = [wanted.tree()["spec"].take(), live["spec"].clone()].map(|mut spec| {
        drop_empty(&mut spec);
        spec
    });
    // Under `versions` every difference counts. Elsewhere the server adds defaults, so a field that only the live side
    // has does not count. Neither does `caBundle`, which a controller may fill in.
    let counts = |difference: &Difference| {
        difference.path.starts_with(&["versions"])
            || (difference.old.is_some() && difference.path.last_key() != Some("caBundle"))
    };
    differences(&wanted, &live, ItemMatching::ByName).iter().any(counts)
}

/// Removes the fields that are null, false or empty, because the API server does not store them in a schema. Those that
/// mean something stay: a default, an example, and the empty `status` that switches on that subresource.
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
