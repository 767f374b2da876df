//! One Kubernetes object of a manifest.

use std::borrow::Cow;
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Path, emit, yaml};

/// The fields of a Secret or ConfigMap that hold its data.
pub const DATA_BLOCKS: [&str; 3] = ["data", "stringData", "binaryData"];

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display)]
#[display("{kind}/{name}")]
pub struct Id {
    pub group: String,
    pub kind: String,
    /// The release's namespace where the object names none, for cluster-scoped kinds too.
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn of(tree: &Value, namespace: &str) -> Option<Self> {
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let metadata = &tree["metadata"];
        Some(Self {
            group: tree["apiVersion"].as_str()?.rsplit_once('/').map_or("", |(group, _)| group).to_owned(),
            kind: text(&tree["kind"])?,
            namespace: text(&metadata["namespace"]).unwrap_or_else(|| namespace.to_owned()),
            name: text(&metadata["name"]).or_else(|| text(&metadata["generateName"]))?,
        })
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    pub fn has_data(&self) -> bool {
        self.is_secret() || self.is("", "ConfigMap")
    }

    /// Whether `path` is that of one value in the data of a Secret or ConfigMap.
    pub fn is_data(&self, path: &Path) -> bool {
        self.has_data() && matches!(path.keys().as_slice(), [block, _] if DATA_BLOCKS.contains(block))
    }

    pub fn is_schedule(&self, path: &Path) -> bool {
        self.is("batch", "CronJob") && path.keys() == ["spec", "schedule"]
    }

    /// A field's value as text, with a Secret's base64 undone where it holds text.
    pub fn text_at(&self, path: &Path, value: &Value) -> String {
        let Some(text) = value.as_str() else { return value.to_string() };
        let bytes = self.is_data(path).then(|| decode_data(self, path.keys()[0], text));
        bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| text.to_owned())
    }

    /// Whether it is of a built-in kind from which nothing goes into a pod when that starts.
    pub fn feeds_no_pod(&self) -> bool {
        let groups =
            ["apps", "batch", "autoscaling", "policy", "networking", "rbac", "admissionregistration", "apiextensions"];
        match self.group.split('.').next().unwrap_or_default() {
            "" => matches!(
                self.kind.as_str(),
                "Service" | "Endpoints" | "Pod" | "ReplicationController" | "ResourceQuota"
            ),
            group => self.is_built_in() && groups.contains(&group),
        }
    }

    /// Whether Helm has a Go type for the kind. It treats all others as custom resources.
    pub fn is_built_in(&self) -> bool {
        const GROUPS: [&str; 15] = [
            "admissionregistration",
            "apiextensions",
            "authentication",
            "authorization",
            "certificates",
            "coordination",
            "discovery",
            "events",
            "flowcontrol.apiserver",
            "networking",
            "node",
            "rbac.authorization",
            "resource",
            "scheduling",
            "storage",
        ];
        !self.group.contains('.') || self.group.strip_suffix(".k8s.io").is_some_and(|group| GROUPS.contains(&group))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Resource,
    Hook,
    /// A hook that only `helm test` runs.
    Test,
}

/// What the cluster answered when it was asked for an object.
#[derive(Clone)]
pub enum LiveObject {
    Found(Arc<Value>),
    Missing,
    Unreadable(String),
}

impl LiveObject {
    pub fn object(&self) -> Option<&Value> {
        if let Self::Found(live) = self { Some(live) } else { None }
    }
}

/// An object, kept as text: a tree takes ten times the memory, so it is built when it is needed.
#[derive(Debug)]
pub struct Object {
    pub id: Id,
    pub api_version: String,
    pub hook_events: Vec<String>,
    /// The template file that Helm names for it, or empty.
    pub source: Arc<str>,
    /// The document that it stands in, which for an item of a `List` is the whole list.
    pub document: Arc<str>,
    /// For an item of a list: the fields of the list itself that can matter, as JSON.
    pub envelope: Option<Arc<str>>,
    /// The tree as JSON with sorted keys: equal here means equal to Kubernetes.
    pub canonical: Box<str>,
}

impl Object {
    pub fn role(&self) -> Role {
        match &self.hook_events {
            events if events.is_empty() => Role::Resource,
            events if events.iter().all(|event| matches!(event.as_str(), "test" | "test-success")) => Role::Test,
            _ => Role::Hook,
        }
    }

    pub fn is_in_list(&self) -> bool {
        self.envelope.is_some()
    }

    /// Whether an upgrade that runs its hooks creates or patches the object.
    pub fn is_applied_by_upgrade(&self) -> bool {
        self.role() == Role::Resource || self.hook_events.iter().any(|event| event.ends_with("-upgrade"))
    }

    /// Whether it is a hook that no upgrade, rollback, test or uninstall runs.
    pub fn runs_only_at_install(&self) -> bool {
        self.role() == Role::Hook && self.hook_events.iter().all(|event| event.ends_with("-install"))
    }

    /// Whether the cluster has it after an upgrade that runs its hooks.
    pub fn outlives_an_upgrade(&self) -> bool {
        self.role() == Role::Resource || (self.is_applied_by_upgrade() && self.outlives_its_run())
    }

    /// Whether it is a hook whose object Helm leaves in the cluster once it has run.
    pub fn outlives_its_run(&self) -> bool {
        let own = self.envelope.as_deref().unwrap_or(&self.canonical);
        let policy = &yaml::from_canonical(own)["metadata"]["annotations"]["helm.sh/hook-delete-policy"];
        self.role() == Role::Hook
            && !policy.as_str().is_some_and(|policy| policy.to_lowercase().contains("hook-succeeded"))
    }

    pub fn tree(&self) -> Value {
        yaml::from_canonical(&self.canonical)
    }

    /// The tree as the API server stores it: a Secret's `stringData` is part of its `data`.
    pub fn stored_tree(&self) -> Value {
        let mut tree = self.tree();
        if self.id.is_secret() {
            fold_string_data(&mut tree);
        }
        tree
    }

    pub fn text(&self) -> Cow<'_, str> {
        if self.is_in_list() { emit::to_yaml(&self.tree()).into() } else { (*self.document).into() }
    }

    /// Whether Helm leaves the object in the cluster when it leaves the chart.
    pub fn is_kept(&self) -> bool {
        self.tree()["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    }

    /// The values of a Secret or ConfigMap by key, decoded.
    pub fn data(&self) -> Vec<(String, Vec<u8>)> {
        let tree = self.stored_tree();
        let blocks = DATA_BLOCKS.iter().filter_map(|block| Some((*block, tree[block].as_object()?)));
        let entries = blocks.flat_map(|(block, map)| map.iter().map(move |(key, value)| (block, key, value)));
        entries
            .filter_map(|(block, key, value)| Some((key.clone(), decode_data(&self.id, block, value.as_str()?))))
            .collect()
    }

    /// A post-renderer may have taken out the comment that names the template.
    pub fn may_be_from(&self, file: &str) -> bool {
        self.source.is_empty() || &*self.source == file
    }
}

/// The bytes that a value of a data block stands for.
pub fn decode_data(id: &Id, block: &str, value: &str) -> Vec<u8> {
    let encoded = block == "binaryData" || (block == "data" && id.is_secret());
    let decoded = encoded.then(|| BASE64_STANDARD.decode(value.replace(['\r', '\n'], "")).ok()).flatten();
    decoded.unwrap_or_else(|| value.into())
}

pub fn fold_string_data(secret: &mut Value) {
    let foldable =
        secret["stringData"].as_object().is_some_and(|map| !map.is_empty() && map.values().all(Value::is_string));
    if !foldable || !secret.get("data").is_none_or(Value::is_object) {
        return;
    }
    if let Some(Value::Object(plain)) = secret.as_object_mut().and_then(|map| map.remove("stringData")) {
        for (key, value) in plain {
            secret["data"][key] = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
    }
}

pub fn hook_events(tree: &Value) -> Vec<String> {
    let listed = tree["metadata"]["annotations"]["helm.sh/hook"].as_str();
    listed.into_iter().flat_map(|events| events.split(',')).map(|event| event.trim().to_lowercase()).collect()
}
