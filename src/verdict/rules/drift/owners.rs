//! This module tells who wrote which field of a live object, from its `metadata.managedFields`.
//!
//! Each entry there has a *field set*: a tree in which `f:NAME` is a key of a map, `k:JSON` is the list item with those
//! key fields, and `v:JSON` is the list item with that value.

use serde_json::Value;

use crate::manifest::{Path, Step};

/// A field manager of a live object, with the fields that it wrote. It is one entry of `managedFields`.
pub struct FieldOwner<'a> {
    pub manager: &'a str,
    /// The subresource that the manager wrote through, such as `scale`. It is empty for the object itself.
    pub subresource: &'a str,
    /// The manager's field set, from `fieldsV1`.
    pub fields: &'a Value,
}

/// The manager names of the tools that people edit objects with.
const BY_HAND: [&str; 7] = ["kubectl", "oc", "k9s", "Mozilla", "node-fetch", "dashboard", "curl"];
/// The manager names that client libraries and provisioning tools use by default. A controller gives its own name.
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

impl FieldOwner<'_> {
    /// Tells whether a person or a script wrote the fields, and not a controller, as far as the manager's name shows.
    pub fn is_by_hand(&self) -> bool {
        BY_HAND
            .iter()
            .chain(&BY_SCRIPT)
            .any(|tool| self.manager.strip_prefix(tool).is_some_and(|rest| !rest.starts_with(char::is_alphabetic)))
    }

    /// Tells whether this manager wrote the field, something inside it, or a list or map around it that is owned as a
    /// whole.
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

/// Tells whether the value is an empty map. In a field set, that means that the manager owns the field as a whole.
pub fn is_whole(fields: &Value) -> bool {
    fields.as_object().is_some_and(|members| members.is_empty())
}

/// Returns a function that finds the field set of a list item, given the field set of its list. The members of the
/// list's set are parsed only once, however many items are looked up.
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
        let identifies_item = |(is_key, member, _): &&(bool, Value, &Value)| {
            if *is_key { member.as_object().is_some_and(|key| key.iter().all(fits)) } else { member == item }
        };
        members.iter().find(identifies_item).map(|(.., inner)| *inner)
    }
}

/// Returns the field set that Helm last sent with server-side apply, or `None` if it has not applied the object so.
pub fn applied_by_helm(live: &Value) -> Option<&Value> {
    let mut entries = live["metadata"]["managedFields"].as_array()?.iter();
    Some(&entries.find(|entry| entry["manager"] == "helm" && entry["operation"] == "Apply")?["fieldsV1"])
}

/// Returns the object's field managers, except for Helm, the Helm inside Flux, and those that wrote the status.
pub fn others(live: &Value) -> Vec<FieldOwner<'_>> {
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let owners = entries.map(|entry| FieldOwner {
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
