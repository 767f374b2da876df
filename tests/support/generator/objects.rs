//! Kubernetes objects as flat fields, so that a render and the cluster can be compared.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::prelude::*;
use derive_more::Display;
use serde::Deserialize;
use serde_json::Value;

#[derive(Clone, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[display("{object} {path}")]
pub struct Field {
    /// `Kind/name`.
    pub object: String,
    pub path: String,
}

/// A Secret's `data` is decoded, and holds its `stringData` too.
pub type Objects = BTreeMap<Field, String>;

pub fn parse(manifest: &str) -> Result<Objects> {
    let documents = yaml_serde::Deserializer::from_str(manifest).map(Value::deserialize);
    flatten(documents.collect::<Result<_, _>>()?)
}

/// Leaves out the hooks that no upgrade runs.
pub fn flatten(documents: Vec<Value>) -> Result<Objects> {
    let mut objects = Objects::new();
    for mut document in documents {
        let (Some(kind), Some(name)) = (document["kind"].as_str(), document["metadata"]["name"].as_str()) else {
            continue;
        };
        let object = format!("{kind}/{name}");
        if document["metadata"]["annotations"]["helm.sh/hook"]
            .as_str()
            .is_some_and(|events| !events.contains("upgrade"))
        {
            continue;
        }
        if kind == "Secret" {
            let data = document.get_mut("data").and_then(Value::as_object_mut);
            for value in data.into_iter().flat_map(|data| data.values_mut()) {
                *value = String::from_utf8_lossy(&BASE64_STANDARD.decode(value.as_str().unwrap_or_default())?).into();
            }
        }
        for (key, value) in document.as_object().into_iter().flatten() {
            add(&mut objects, &object, if key == "stringData" { "data" } else { key }, value);
        }
    }
    Ok(objects)
}

fn add(objects: &mut Objects, object: &str, path: &str, value: &Value) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, value)| add(objects, object, &format!("{path}.{key}"), value)),
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                let key = item["name"].as_str().map_or(at.to_string(), String::from);
                add(objects, object, &format!("{path}.{key}"), item);
            }
        }
        scalar => {
            let text = scalar.as_str().map_or(scalar.to_string(), String::from);
            objects.insert(Field { object: object.into(), path: path.into() }, text);
        }
    }
}

/// The live values of the fields that a manifest sets. The server adds many others.
pub fn within(live: &Objects, manifest: &Objects) -> Objects {
    manifest.keys().filter_map(|field| Some((field.clone(), live.get(field)?.clone()))).collect()
}
