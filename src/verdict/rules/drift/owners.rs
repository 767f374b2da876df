//! Who wrote which field of a live object, from its `managedFields`.

use serde_json::Value;

use crate::manifest::{Path, Step};

pub struct Owner<'a> {
    pub manager: &'a str,
    pub subresource: &'a str,
    pub fields: &'a Value,
}

/// Tools that people edit objects with.
const BY_HAND: [&str; 7] = ["kubectl", "oc", "k9s", "Mozilla", "node-fetch", "dashboard", "curl"];
/// What client libraries and provisioning tools call themselves. A controller gives its own name.
const BY_SCRIPT: [&str; 16] = [
    "OpenAPI-Generator",
    "Swagger-Codegen",
    "python-requests",
    "Python-urllib",
    "Go-http-client",
    "Kubernetes Java Client",
    "fabric8",
    "okhttp",
    "axios",
    "undici",
    "rest-client",
    "ansible",
    "Terraform",
    "HashiCorp",
    "pulumi-kubernetes",
    "unknown",
];

impl Owner<'_> {
    /// Whether a person or a script wrote the fields, as far as the manager's name tells.
    pub fn is_by_hand(&self) -> bool {
        BY_HAND
            .iter()
            .chain(&BY_SCRIPT)
            .any(|tool| self.manager.strip_prefix(tool).is_some_and(|rest| !rest.starts_with(char::is_alphabetic)))
    }

    /// Whether it wrote the field, something in it, or a list or map that holds it as one piece.
    pub fn owns(&self, live: &Value, path: &Path) -> bool {
        let mut fields = self.fields;
        for (depth, step) in path.0.iter().enumerate() {
            if depth > 0 && is_whole(fields) {
                return true;
            }
            let inner = match step {
                Step::Key(key) => fields.get(format!("f:{key}")),
                Step::Item { .. } => {
                    Path(path.0[..=depth].to_vec()).get(live).and_then(|item| item_fields(fields)(item))
                }
            };
            let Some(inner) = inner else { return false };
            fields = inner;
        }
        true
    }
}

/// A set with no members stands for the whole value.
pub fn is_whole(fields: &Value) -> bool {
    fields.as_object().is_some_and(|members| members.is_empty())
}

/// Finds the member of a list's field set that stands for an item. Each member is parsed once.
pub fn item_fields<'a>(fields: &'a Value) -> impl Fn(&Value) -> Option<&'a Value> {
    let parse = |(member, inner): (&String, &'a Value)| {
        let (kind, json) = member.split_once(':').filter(|(kind, _)| matches!(*kind, "k" | "v"))?;
        Some((kind == "k", serde_json::from_str::<Value>(json).ok()?, inner))
    };
    let members = Vec::from_iter(fields.as_object().into_iter().flatten().filter_map(parse));
    move |item| {
        let fits = |(field, value): (&String, &Value)| match item.get(field).filter(|own| !own.is_null()) {
            Some(own) => own == value,
            None => field != "protocol" || value == "TCP",
        };
        let is_it = |(is_key, member, _): &&(bool, Value, &Value)| match is_key {
            true => member.as_object().is_some_and(|key| key.iter().all(fits)),
            false => member == item,
        };
        members.iter().find(is_it).map(|(.., inner)| *inner)
    }
}

/// The fields that Helm last sent with server-side apply.
pub fn applied_by_helm(live: &Value) -> Option<&Value> {
    let mut entries = live["metadata"]["managedFields"].as_array()?.iter();
    Some(&entries.find(|entry| entry["manager"] == "helm" && entry["operation"] == "Apply")?["fieldsV1"])
}

/// The managers other than Helm and the Helm inside Flux, but for writers of the status.
pub fn others(live: &Value) -> Vec<Owner<'_>> {
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let owners = entries.map(|entry| Owner {
        manager: entry["manager"].as_str().unwrap_or("unknown"),
        subresource: entry["subresource"].as_str().unwrap_or_default(),
        fields: &entry["fieldsV1"],
    });
    owners
        .filter(|owner| !matches!(owner.manager, "helm" | "helm-controller") && owner.subresource != "status")
        .collect()
}

/// Returns the manager other than Helm that wrote the field, if there is one.
pub fn manager_of<'a>(live: &'a Value, path: &Path) -> Option<&'a str> {
    others(live).into_iter().find(|owner| owner.owns(live, path)).map(|owner| owner.manager)
}
