//! What Helm sends to the API server for an object, and what comes back.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::release::Release;
use super::{Id, Object, Path};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WriteVerb {
    Create,
    Replace,
    Apply { force: bool },
    StrategicMerge,
    Merge,
}

pub struct Write<'a> {
    pub object: &'a Object,
    pub verb: WriteVerb,
    pub body: Value,
}

/// What the dry run of a write came to.
#[derive(Clone)]
pub enum DryRunAnswer {
    Stored(Value),
    /// The HTTP status, and the server's `Status`, which can quote the object.
    Refused(u16, Value),
    Unserved,
    Unknown(String),
}

impl<'a> Write<'a> {
    pub fn whole(verb: WriteVerb, object: &'a Object, release: &Release) -> Self {
        let mut body = as_applied(object.tree(), release);
        // The address names the namespace, and a cluster-scoped kind has none.
        Path::of(&["metadata", "namespace"]).set(&mut body, None);
        Self { object, verb, body }
    }

    /// The patch of client-side apply. For a built-in kind it also holds what is in place already, to the same effect.
    pub fn patch(old: &Object, new: &'a Object, release: &Release) -> Self {
        let verb = if new.id.is_built_in() { WriteVerb::StrategicMerge } else { WriteVerb::Merge };
        let (mut write, mut old) = (Self::whole(verb, new, release), old.tree());
        Path::of(&["metadata", "namespace"]).set(&mut old, None);
        into_patch(&new.id, &mut Vec::new(), &old, &mut write.body);
        write
    }
}

/// Helm writes these on every object that it applies, and never into the manifest.
pub fn ownership(release: &Release) -> [(Path, Value); 3] {
    [
        (Path::of(&["metadata", "labels", "app.kubernetes.io/managed-by"]), "Helm".into()),
        (Path::of(&["metadata", "annotations", "meta.helm.sh/release-name"]), release.name.as_str().into()),
        (Path::of(&["metadata", "annotations", "meta.helm.sh/release-namespace"]), release.namespace.as_str().into()),
    ]
}

/// `tree` as Helm would send it.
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

/// Whether a strategic merge clears the keys of this map that the patch does not name.
pub fn clears_other_keys(id: &Id, keys: &[impl AsRef<str>]) -> bool {
    match Vec::from_iter(keys.iter().map(AsRef::as_ref))[..] {
        ["spec", "strategy"] => id.is("apps", "Deployment"),
        [.., "spec", "volumes" | "resourceClaims", "[]"] => id.is_built_in(),
        _ => false,
    }
}

/// The field by which a strategic merge pairs the items of a list. Any other list is replaced whole.
fn merge_key(id: &Id, keys: &[String]) -> Option<&'static str> {
    Some(match keys.last().filter(|_| id.is_built_in())?.as_str() {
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

fn into_patch(id: &Id, keys: &mut Vec<String>, old: &Value, new: &mut Value) {
    match new {
        Value::Object(map) => {
            let retained = Vec::from_iter(map.iter().filter(|(_, it)| !it.is_null()).map(|(key, _)| key.clone()));
            let gone = old.as_object().into_iter().flat_map(Map::keys).filter(|key| !map.contains_key(*key));
            let gone = Vec::from_iter(gone.map(|key| (key.clone(), Value::Null)));
            // Helm patches a custom resource from its two manifests alone.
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
            // A merge cannot tell two items of one key apart, such as TCP and UDP on one port.
            if names.len() < items.len() {
                return items.push(json!({"$patch": "replace"}));
            }
            let old = old.as_array().map(Vec::as_slice).unwrap_or_default();
            keys.push("[]".into());
            for item in items.iter_mut() {
                into_patch(id, keys, old.iter().find(|it| it[key] == item[key]).unwrap_or(&Value::Null), item);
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
