//! This module has the types for one Kubernetes object of a manifest: its identity, its content, and what Helm does
//! with it.

use std::borrow::Cow;
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Path, emit, yaml};

/// The fields of a Secret or ConfigMap that hold its data.
pub const DATA_BLOCKS: [&str; 3] = ["data", "stringData", "binaryData"];

/// The identity of an object, which prints as `KIND/NAME`. The API version is not part of it, because an object stays
/// the same object in another version.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display)]
#[display("{kind}/{name}")]
pub struct Id {
    /// The API group, which is empty for the core group.
    pub group: String,
    pub kind: String,
    /// The object's namespace, or the release's if the object names none. Cluster-scoped kinds get the release's too.
    pub namespace: String,
    /// The object's name, or its `generateName` if it has no name.
    pub name: String,
}

impl Id {
    /// Returns the identity of an object, or `None` if it lacks an `apiVersion`, a kind or a name. `namespace` is used
    /// if the object names none.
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

    /// Tells whether the object is of this API group and kind. The core group is the empty string.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Tells whether the object is a Secret of the core group, and not a custom resource whose kind has the same name.
    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Tells whether the object is a Secret or a ConfigMap.
    pub fn has_data(&self) -> bool {
        self.is_secret() || self.is("", "ConfigMap")
    }

    /// Tells whether `path` leads to one value in the data of a Secret or ConfigMap.
    pub fn is_data(&self, path: &Path) -> bool {
        self.has_data() && matches!(path.keys().as_slice(), [block, _] if DATA_BLOCKS.contains(block))
    }

    /// Tells whether `path` leads to the schedule of a CronJob.
    pub fn is_schedule(&self, path: &Path) -> bool {
        self.is("batch", "CronJob") && path.keys() == ["spec", "schedule"]
    }

    /// Returns a field's value as text. Base64 in the data of a Secret or ConfigMap is decoded if the result is UTF-8.
    /// A value that is not a string is returned as JSON.
    pub fn text_at(&self, path: &Path, value: &Value) -> String {
        let Some(text) = value.as_str() else { return value.to_string() };
        if !self.is_data(path) {
            return text.to_owned();
        }
        String::from_utf8(decode_data(self, path.keys()[0], text)).unwrap_or_else(|_| text.to_owned())
    }

    /// Tells whether the object is of a built-in kind from which a starting pod takes nothing, such as a Service or a
    /// Role.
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

    /// Tells whether Helm has a Go type for the kind. Helm treats all other kinds as custom resources.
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

/// The way in which Helm treats an object, which follows from its `helm.sh/hook` annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// An ordinary object of the release, which is not a hook.
    Resource,
    /// A hook with at least one event that is not a test.
    Hook,
    /// A hook that only `helm test` runs.
    Test,
}

/// The cluster's answer when it was asked for an object.
#[derive(Clone)]
pub enum LiveObject {
    Found(Arc<Value>),
    /// The object does not exist.
    Missing,
    /// The read failed for this reason, so it is not known whether the object exists.
    Unreadable(String),
}

impl LiveObject {
    /// Returns the live object, or `None` if it is missing or could not be read.
    pub fn object(&self) -> Option<&Value> {
        if let Self::Found(live) = self { Some(live) } else { None }
    }
}

/// One object of a manifest. It is kept as text, because a tree takes ten times the memory. [`Self::tree`] builds the
/// tree when it is needed.
#[derive(Debug)]
pub struct Object {
    pub id: Id,
    pub api_version: String,
    /// The events for which Helm runs the object as a hook, such as `pre-upgrade`. It is empty for an ordinary object.
    pub hook_events: Vec<String>,
    /// The template file that Helm names for the object, or an empty string if it names none.
    pub source: Arc<str>,
    /// The text of the document that the object is in. For an item of a `List`, that is the whole list.
    pub document: Arc<str>,
    /// The fields of the surrounding list that can matter, as JSON. It is `None` if the object is not an item of a
    /// list.
    pub envelope: Option<Arc<str>>,
    /// The tree as JSON with sorted keys. If two objects have the same text here, Kubernetes reads them alike.
    pub canonical: Box<str>,
}

impl Object {
    /// Returns whether the object is an ordinary one, a hook or a test.
    pub fn role(&self) -> Role {
        match &self.hook_events {
            events if events.is_empty() => Role::Resource,
            events if events.iter().all(|event| matches!(event.as_str(), "test" | "test-success")) => Role::Test,
            _ => Role::Hook,
        }
    }

    /// Tells whether the object is an item of a list, and so has no document of its own.
    pub fn is_in_list(&self) -> bool {
        self.envelope.is_some()
    }

    /// Tells whether an upgrade that runs its hooks creates or patches the object.
    pub fn is_applied_by_upgrade(&self) -> bool {
        self.role() == Role::Resource || self.hook_events.iter().any(|event| event.ends_with("-upgrade"))
    }

    /// Tells whether the object is a hook that no upgrade, rollback, test or uninstall runs.
    pub fn runs_only_at_install(&self) -> bool {
        self.role() == Role::Hook && self.hook_events.iter().all(|event| event.ends_with("-install"))
    }

    /// Tells whether an upgrade that runs its hooks applies the object and leaves it in the cluster.
    pub fn outlives_an_upgrade(&self) -> bool {
        self.role() == Role::Resource || (self.is_applied_by_upgrade() && self.outlives_its_run())
    }

    /// Tells whether the object is a hook that Helm leaves in the cluster after it has run successfully.
    pub fn outlives_its_run(&self) -> bool {
        // For an item of a list, Helm reads the annotations of the list.
        let annotated = self.envelope.as_deref().unwrap_or(&self.canonical);
        let policy = &yaml::from_canonical(annotated)["metadata"]["annotations"]["helm.sh/hook-delete-policy"];
        self.role() == Role::Hook
            && !policy.as_str().is_some_and(|policy| policy.to_lowercase().contains("hook-succeeded"))
    }

    /// Returns the object as a tree. Each call parses the JSON text again.
    pub fn tree(&self) -> Value {
        yaml::from_canonical(&self.canonical)
    }

    /// Returns the tree as the API server stores it, which means that a Secret's `stringData` is merged into its
    /// `data`.
    pub fn stored_tree(&self) -> Value {
        let mut tree = self.tree();
        if self.id.is_secret() {
            fold_string_data(&mut tree);
        }
        tree
    }

    /// Returns the object as YAML. That is its document as it was written, or newly written text for an item of a list.
    pub fn text(&self) -> Cow<'_, str> {
        if self.is_in_list() { emit::to_yaml(&self.tree()).into() } else { (*self.document).into() }
    }

    /// Tells whether the object has `helm.sh/resource-policy: keep`, with which Helm leaves it in the cluster once the
    /// chart no longer renders it.
    pub fn has_keep_policy(&self) -> bool {
        self.tree()["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    }

    /// Returns the keys of a Secret or ConfigMap, each with its decoded value.
    pub fn data(&self) -> Vec<(String, Vec<u8>)> {
        let tree = self.stored_tree();
        let blocks = DATA_BLOCKS.iter().filter_map(|block| Some((*block, tree[block].as_object()?)));
        let entries = blocks.flat_map(|(block, map)| map.iter().map(move |(key, value)| (block, key, value)));
        entries
            .filter_map(|(block, key, value)| Some((key.clone(), decode_data(&self.id, block, value.as_str()?))))
            .collect()
    }

    /// Tells whether this template file may have rendered the object. An object with no source may be from any file,
    /// because a post-renderer can remove the comment that names the template.
    pub fn may_be_from(&self, file: &str) -> bool {
        self.source.is_empty() || &*self.source == file
    }
}

/// Returns the bytes of a value under `block`, which is one of [`DATA_BLOCKS`]. The value is decoded if that block
/// holds base64. A value that is not valid base64 is returned as it is.
pub fn decode_data(id: &Id, block: &str, value: &str) -> Vec<u8> {
    let is_base64 = block == "binaryData" || (block == "data" && id.is_secret());
    if !is_base64 {
        return value.into();
    }
    BASE64_STANDARD.decode(value.replace(['\r', '\n'], "")).unwrap_or_else(|_| value.into())
}

/// Moves the entries of a Secret's `stringData` into its `data`, as the API server does. It changes nothing if
/// `stringData` is empty, or if either field has the wrong type.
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

/// Returns the events that an object's `helm.sh/hook` annotation lists, trimmed and in lower case.
pub fn hook_events(tree: &Value) -> Vec<String> {
    let listed = tree["metadata"]["annotations"]["helm.sh/hook"].as_str();
    listed.into_iter().flat_map(|events| events.split(',')).map(|event| event.trim().to_lowercase()).collect()
}
