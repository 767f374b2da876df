//! This module builds the requests that Helm would send to the API server for an object, so that the plugin can send
//! them as dry runs. It also has the type for the server's answer.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::release::Release;
use super::{Id, Object, Path};

/// The kind of request with which Helm writes an object.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WriteVerb {
    Create,
    Replace,
    /// A server-side apply. With `force`, it takes over the fields that other field managers own.
    Apply {
        force: bool,
    },
    /// A strategic merge patch, which client-side apply uses for built-in kinds.
    StrategicMerge,
    /// A JSON merge patch, which client-side apply uses for custom resources.
    Merge,
}

/// One request that writes an object to the API server.
pub struct Write<'a> {
    pub object: &'a Object,
    pub verb: WriteVerb,
    /// The body of the request, which is the whole object or a patch, depending on the verb.
    pub body: Value,
}

/// The outcome of sending a [`Write`] as a dry run.
#[derive(Clone)]
pub enum DryRunAnswer {
    /// The server accepted the write, and would store this object.
    Stored(Value),
    /// The server refused with this HTTP status and this `Status` object, which can quote the object and its secrets.
    Refused(u16, Value),
    /// The cluster does not serve the object's kind.
    Unserved,
    /// The request failed for this reason, so the server's answer is not known.
    Unknown(String),
}

impl<'a> Write<'a> {
    /// Returns a write whose body is the whole object, with the label and the annotations that Helm adds.
    pub fn whole(verb: WriteVerb, object: &'a Object, release: &Release) -> Self {
        let mut body = as_applied(object.tree(), release);
        // The namespace is left out of the body: the URL names it, and a cluster-scoped kind has none.
        Path::of(&["metadata", "namespace"]).set(&mut body, None);
        Self { object, verb, body }
    }

    /// Returns the patch with which client-side apply turns `old` into `new`. For a built-in kind, the patch also holds
    /// the fields that are in place already. Helm leaves those out, but the effect is the same.
    pub fn patch(old: &Object, new: &'a Object, release: &Release) -> Self {
        let verb = if new.id.is_built_in() { WriteVerb::StrategicMerge } else { WriteVerb::Merge };
        let (mut write, mut old) = (Self::whole(verb, new, release), old.tree());
        Path::of(&["metadata", "namespace"]).set(&mut old, None);
        into_patch(&new.id, &mut Vec::new(), &old, &mut write.body);
        write
    }
}

/// Returns the label and the annotations that mark an object as part of the release, each with its value. Helm writes
/// them on every object that it applies, and never into the manifest.
pub fn ownership(release: &Release) -> [(Path, Value); 3] {
    [
        (Path::of(&["metadata", "labels", "app.kubernetes.io/managed-by"]), "Helm".into()),
        (Path::of(&["metadata", "annotations", "meta.helm.sh/release-name"]), release.name.as_str().into()),
        (Path::of(&["metadata", "annotations", "meta.helm.sh/release-namespace"]), release.namespace.as_str().into()),
    ]
}

/// Returns the name and the namespace of the release that a live object is marked as part of.
pub fn owning_release(live: &Value) -> Option<(&str, &str)> {
    let annotations = &live["metadata"]["annotations"];
    Some((annotations["meta.helm.sh/release-name"].as_str()?, annotations["meta.helm.sh/release-namespace"].as_str()?))
}

/// Returns `tree` as Helm would send it, with the fields from [`ownership`] set.
pub fn as_applied(mut tree: Value, release: &Release) -> Value {
    for (path, value) in ownership(release) {
        let map = Path(path.0[..2].to_vec());
        if map.get(&tree).is_some_and(Value::is_null) {
            map.set(&mut tree, None);
        }
        path.set(&mut tree, Some(value));
    }
    tree
}

/// Tells whether a strategic merge clears those keys of a map that the patch does not name. `keys` is the path of the
/// map, with `[]` for an item of a list.
pub fn clears_other_keys(id: &Id, keys: &[impl AsRef<str>]) -> bool {
    match Vec::from_iter(keys.iter().map(AsRef::as_ref))[..] {
        ["spec", "strategy"] => id.is("apps", "Deployment"),
        [.., "spec", "volumes" | "resourceClaims", "[]"] => id.is_built_in(),
        _ => false,
    }
}

/// Returns the field by which a strategic merge pairs the items of the list at `keys`. Returns `None` for a list that a
/// patch replaces as a whole.
fn merge_key(id: &Id, keys: &[String]) -> Option<&'static str> {
    if !id.is_built_in() {
        return None;
    }
    Some(match keys.last()?.as_str() {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" if keys.len() > 1 => "name",
        "secrets" | "webhooks" | "matchConditions" | "resourceClaims" | "schedulingGates" | "variables" => "name",
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        "ownerReferences" => "uid",
        "ports" if id.kind == "Service" => "port",
        "ports" if keys.len() > 2 => "containerPort",
        _ => return None,
    })
}

/// Turns `new` into the patch that leads from `old` to it, chiefly by adding a deletion for each key and item that only
/// `old` has. `keys` is the path of the two values in the object.
fn into_patch(id: &Id, keys: &mut Vec<String>, old: &Value, new: &mut Value) {
    match new {
        Value::Object(map) => {
            let retained = Vec::from_iter(map.iter().filter(|(_, value)| !value.is_null()).map(|(key, _)| key.clone()));
            let gone = old.as_object().into_iter().flat_map(Map::keys).filter(|key| !map.contains_key(*key));
            let gone = Vec::from_iter(gone.map(|key| (key.clone(), Value::Null)));
            // Helm patches a custom resource from its two manifests alone, so it sends no field that they agree on.
            map.retain(|key, value| id.is_built_in() || old.get(key) != Some(value));
            for (key, value) in map.iter_mut() {
                keys.push(key.clone());
                into_patch(id, keys, &old[key], value);
                keys.pop();
            }
            map.extend(gone);
            if clears_other_keys(id, keys) && !retained.is_empty() {
                map.insert("$retainKeys".into(), retained.into());
            }
        }
        Value::Array(items) => {
            let Some(key) = merge_key(id, keys) else { return };
            let names: HashSet<String> = items.iter().map(|item| item[key].to_string()).collect();
            // A merge cannot tell two items with the same key apart, such as TCP and UDP on one port. Such a list is
            // replaced as a whole.
            if names.len() < items.len() {
                return items.push(json!({"$patch": "replace"}));
            }
            let old = old.as_array().map(Vec::as_slice).unwrap_or_default();
            keys.push("[]".into());
            for item in items.iter_mut() {
                let old_item = old.iter().find(|old_item| old_item[key] == item[key]).unwrap_or(&Value::Null);
                into_patch(id, keys, old_item, item);
            }
            keys.pop();
            let gone = old.iter().filter(|item| !names.contains(&item[key].to_string()));
            items.extend(gone.map(|item| json!({key: item[key], "$patch": "delete"})));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::{Manifest, yaml};

    #[test]
    fn a_patch_deletes_what_the_chart_drops_in_the_way_of_each_kind() {
        for (kind, old, new, expected) in [
            ("v1, kind: Pod", "{a: 1, b: 2, args: [x]}", "{a: 1, args: [z]}", "{a: 1, b: null, args: [z]}"),
            ("x.test/v1, kind: Pod", "{a: 1, b: 2, env: [{name: a}]}", "{a: 1, env: []}", "{b: null, env: []}"),
            (
                "v1, kind: Pod",
                "{env: [{name: a, value: x}, {name: b}]}",
                "{env: [{name: a, valueFrom: z}]}",
                "{env: [{name: a, value: null, valueFrom: z}, {name: b, $patch: delete}]}",
            ),
            (
                "apps/v1, kind: Deployment",
                "{}",
                "{strategy: {type: Recreate}}",
                "{strategy: {type: Recreate, $retainKeys: [type]}}",
            ),
        ] {
            let [old, new] = [old, new].map(|spec| {
                Manifest::parse(&format!("{{apiVersion: {kind}, metadata: {{name: a}}, spec: {spec}}}"), "prod", None)
            });
            let write = Write::patch(&old.objects[0], &new.objects[0], &Release::default());
            assert_eq!(write.body["spec"], yaml::parse(expected).unwrap());
        }
    }
}
