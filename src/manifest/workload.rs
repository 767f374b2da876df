//! This module finds the pod template in an object, and tells what the pods depend on: images, Secrets, ConfigMaps,
//! volume claims and labels. It also finds the labels that the selectors of a release use.

use std::collections::HashSet;

use serde_json::Value;

use super::{Id, Manifest, Object, Path, walk};

/// The part of an object from which its pods are made.
pub struct PodTemplate<'a> {
    /// The path of the template in the object. It is empty for a bare Pod, which is its own template.
    pub keys: &'static [&'static str],
    /// The template itself, with its `metadata` and `spec`.
    pub tree: &'a Value,
}

impl<'a> PodTemplate<'a> {
    /// Returns the object's pod template, or `None` if it has none. A template is recognized by its list of containers
    /// and not by the object's kind, so that custom workloads count too.
    pub fn of(id: &Id, object: &'a Value) -> Option<Self> {
        let keys: &[&str] = match (id.group.as_str(), id.kind.as_str()) {
            ("", "Pod") => &[],
            (_, "CronJob") => &["spec", "jobTemplate", "spec", "template"],
            _ => &["spec", "template"],
        };
        let tree = keys.iter().fold(object, |value, key| &value[key]);
        tree["spec"]["containers"].is_array().then_some(Self { keys, tree })
    }

    /// Tells whether the field at this path of the object is inside the template.
    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(self.keys)
    }

    /// Returns the first image that a restart would pull anew, perhaps with other content. Such an image has no digest,
    /// and its pull policy is `Always`, which is the default for the tag `latest`.
    pub fn floating_image(&self) -> Option<&'a str> {
        let spec = &self.tree["spec"];
        let containers =
            ["initContainers", "containers"].into_iter().filter_map(|list| spec[list].as_array()).flatten();
        let images = containers.map(|container| (&container["image"], &container["imagePullPolicy"]));
        let volumes = spec["volumes"].as_array().into_iter().flatten();
        let mounted = volumes.map(|volume| (&volume["image"]["reference"], &volume["image"]["pullPolicy"]));
        images.chain(mounted).find_map(|(image, policy)| {
            let image = image.as_str().filter(|image| !image.contains('@'))?;
            let tag = image.rsplit('/').next()?.split_once(':').map_or("latest", |(_, tag)| tag);
            let policy = policy.as_str().filter(|policy| !policy.is_empty());
            let always = policy.map_or(tag == "latest", |policy| policy == "Always");
            always.then_some(image)
        })
    }

    /// Tells whether the pod reads one of its own labels or annotations through the downward API. `map` is `labels` or
    /// `annotations`, and `key` is the key in it.
    pub fn reads_metadata(&self, map: &str, key: &str) -> bool {
        let (whole_map, one_key) = (format!("metadata.{map}"), format!("metadata.{map}['{key}']"));
        let mut reads = false;
        walk("", &self.tree["spec"], &mut |field, value| {
            reads |= field == "fieldPath" && (*value == whole_map || *value == one_key)
        });
        reads
    }

    /// Tells whether the object's name is in any string or annotation key of the template, or the object is the
    /// ServiceAccount that the pods get by default.
    pub fn mentions(&self, id: &Id) -> bool {
        let account = self.tree["spec"]["serviceAccountName"].as_str().filter(|name| !name.is_empty());
        let mut annotations = self.tree["metadata"]["annotations"].as_object().into_iter().flatten();
        (id.is("", "ServiceAccount") && id.name == account.unwrap_or("default"))
            || mentions(self.tree, &id.name)
            || annotations.any(|(key, _)| contains_name(key, &id.name))
    }

    /// Tells whether the pod refers to this Secret, ConfigMap, claim or ServiceAccount.
    pub fn needs(&self, id: &Id) -> bool {
        match id.kind.as_str() {
            "PersistentVolumeClaim" => self.claims().any(|claim| claim == id.name),
            "ServiceAccount" => self.tree["spec"]["serviceAccountName"] == id.name,
            _ => self.references(&id.namespace).contains(id),
        }
    }

    /// Returns the names of the volume claims that the pod mounts.
    pub fn claims(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let volumes = self.tree["spec"]["volumes"].as_array().into_iter().flatten();
        volumes.filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str())
    }

    /// Returns the Secrets that the pod names, each with the key that it asks for, if it asks for one.
    pub fn secrets(&self) -> Vec<(&'a str, Option<&'a str>)> {
        let mut found = Vec::new();
        walk("", &self.tree["spec"], &mut |field, value| {
            let is_reference =
                field == "secret" || field == "imagePullSecrets" || field.to_lowercase().ends_with("secretref");
            let name = match field {
                "secretKeyRef" => &value["name"],
                "secretName" => value,
                _ if is_reference => value.get("secretName").unwrap_or(&value["name"]),
                _ => return,
            };
            let items = value["items"].as_array().into_iter().flatten().chain([value]);
            if let Some(name) = name.as_str() {
                found.extend(items.map(|item| (name, item["key"].as_str())));
            }
        });
        found
    }

    /// Tells whether a container gets this key of a Secret or ConfigMap only when it starts. That is so for environment
    /// variables, and for a file that is mounted with `subPath`. The kubelet refreshes other files.
    pub fn reads_at_start(&self, source: &Id, key: &str) -> bool {
        let [key_ref, object_ref, volume_field, name_field] = if source.is_secret() {
            ["secretKeyRef", "secretRef", "secret", "secretName"]
        } else {
            ["configMapKeyRef", "configMapRef", "configMap", "name"]
        };
        let (spec, items) = (&self.tree["spec"], |list: &'a Value| list.as_array().into_iter().flatten());
        let is_mounted_by_sub_path = |mount: &Value| {
            let Some(volume) = items(&spec["volumes"]).find(|volume| volume["name"] == mount["name"]) else {
                return false;
            };
            let plain = Some(&volume[volume_field]).filter(|from| from[name_field] == source.name);
            let projected = items(&volume["projected"]["sources"]).map(|projection| &projection[volume_field]);
            let mut mounted = projected.filter(|from| from["name"] == source.name).chain(plain);
            mounted.any(|mounted| match mounted["items"].as_array() {
                Some(files) => files.iter().any(|file| file["key"] == key && file["path"] == mount["subPath"]),
                None => mount["subPath"] == key,
            })
        };
        items(&spec["initContainers"]).chain(items(&spec["containers"])).any(|container| {
            let mut variables = items(&container["env"]).map(|variable| &variable["valueFrom"][key_ref]);
            variables.any(|from| from["name"] == source.name && from["key"] == key)
                || items(&container["envFrom"]).any(|from| from[object_ref]["name"] == source.name)
                || items(&container["volumeMounts"]).any(is_mounted_by_sub_path)
        })
    }

    /// Returns the ConfigMaps and Secrets that the pod refers to. `namespace` is the pod's namespace.
    pub fn references(&self, namespace: &str) -> Vec<Id> {
        let mut found = Vec::new();
        walk("", &self.tree["spec"], &mut |field, value| {
            let (kind, name) = match field {
                "configMap" | "configMapRef" | "configMapKeyRef" => ("ConfigMap", &value["name"]),
                "secret" | "secretRef" | "secretKeyRef" | "nodePublishSecretRef" => ("Secret", &value["name"]),
                "secretName" => ("Secret", value),
                _ => return,
            };
            let id = |name: &str| Id {
                group: String::new(),
                kind: kind.into(),
                namespace: namespace.into(),
                name: name.into(),
            };
            found.extend(name.as_str().map(id));
        });
        found
    }
}

/// Tells whether `name` is in any string of the tree, and not just as a part of a longer name.
pub fn mentions(tree: &Value, name: &str) -> bool {
    let mut is_found = false;
    walk("", tree, &mut |_, value| is_found |= value.as_str().is_some_and(|text| contains_name(text, name)));
    is_found
}

/// Tells whether `name` is in the text with no letter, digit or hyphen directly before or after it.
fn contains_name(text: &str, name: &str) -> bool {
    let joins = |c: char| c.is_ascii_alphanumeric() || c == '-';
    text.match_indices(name).any(|(at, _)| !text[..at].ends_with(joins) && !text[at + name.len()..].starts_with(joins))
}

/// Tells whether the object refers to a label other than by setting it, as `podTargetLabels` or a Prometheus rule does.
pub fn names_label(object: &Object, key: &str) -> bool {
    let text = &*object.canonical;
    let is_named = |name: &str| {
        text.match_indices(name).any(|(at, _)| {
            let (before, after) = (&text[..at], &text[at + name.len()..]);
            let is_set = after.trim_start_matches(['\\', '"', '\'']).starts_with([':', '=']);
            let is_longer = after.starts_with(|c: char| c.is_ascii_alphanumeric() || "-_".contains(c));
            // A mention in the downward API does not count here, because it reads only the pod's own label.
            !is_set && !is_longer && !before.ends_with("metadata.labels['")
        })
    };
    // A key with no prefix, such as `chart`, is a common word. It counts only in a field that lists labels.
    let is_listed = || {
        let mut lists = lazy_regex::regex!(r#"[lL]abels?":(\[[^\]]*|"[^"]*")"#).find_iter(text);
        lists.any(|list| list.as_str().contains(&format!("\"{key}\"")))
    };
    let for_prometheus = format!("label_{}", key.replace(['.', '/', '-'], "_"));
    object.id.kind != "CustomResourceDefinition"
        && (is_named(&for_prometheus) || if key.contains('/') { is_named(key) } else { is_listed() })
}

/// Tells whether a new pod template makes the object's controller replace running pods. The controller of a custom
/// resource is presumed to do so.
pub fn rolls_pods(id: &Id, object: &Value) -> bool {
    let built_in_that_rolls = id.group == "apps" && id.kind != "ReplicaSet";
    (built_in_that_rolls || !id.is_built_in()) && object["spec"]["updateStrategy"]["type"] != "OnDelete"
}

/// The label keys that the selectors of a release use. Each comes with the value that the selector demands, or with
/// `None` if any value may matter, as in an expression.
#[derive(Default)]
pub struct Selectors(HashSet<(String, Option<String>)>);

impl Selectors {
    /// Collects the labels from the selectors of all objects. Selectors are recognized by the names of their fields, so
    /// those in custom resources count too.
    pub fn of(manifest: &Manifest) -> Self {
        let mut selectors = Self::default();
        for object in manifest.objects.iter().filter(|object| object.id.kind != "CustomResourceDefinition") {
            // The search of the text saves parsing most objects. `elector` matches `selector` and `podSelector`.
            if !["elector", "LabelKeys", "matchLabels", "matchExpressions"]
                .iter()
                .any(|word| object.canonical.contains(word))
            {
                continue;
            }
            walk("", &object.tree(), &mut |field, value| {
                let is_selector = field.contains("elector") && field != "nodeSelector";
                if is_selector || field.ends_with("LabelKeys") || matches!(field, "matchLabels" | "matchExpressions") {
                    walk("key", value, &mut |field, value| selectors.add(field, value));
                }
            });
        }
        selectors
    }

    /// Records one string inside a selector. `field` is the key that the string is under.
    fn add(&mut self, field: &str, value: &Value) {
        let Some(text) = value.as_str() else { return };
        self.0.insert((field.to_owned(), Some(text.to_owned())));
        if field == "key" {
            // The text is the key of an expression, or a whole selector such as `app=web,tier!=db`.
            self.0.extend(text.split([',', '=', '!', ' ']).map(|word| (word.to_owned(), None)));
        }
    }

    /// Tells whether any selector names this label, with whatever value.
    pub fn name(&self, label: &str) -> bool {
        self.0.iter().any(|(key, _)| key == label)
    }

    /// Tells whether gaining or losing this label with this value could change what a selector matches.
    pub fn depend_on(&self, label: &str, value: &str) -> bool {
        [None, Some(value.to_owned())].into_iter().any(|value| self.0.contains(&(label.to_owned(), value)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_is_named_where_it_is_read_and_not_where_it_is_set() {
        for (spec, key, expected) in [
            ("{targetLabels: [a, helm.sh/chart]}", "helm.sh/chart", true),
            ("{rule: 'from: [__meta_kubernetes_pod_label_helm_sh_chart]'}", "helm.sh/chart", true),
            ("{jobLabel: chart}", "chart", true),
            ("{name: chart, labels: {chart: a}}", "chart", false),
            ("{labels: {helm.sh/chart: a}, file: '\"helm.sh/chart\": a', b: helm.sh/charts}", "helm.sh/chart", false),
            ("{fieldPath: \"metadata.labels['helm.sh/chart']\"}", "helm.sh/chart", false),
        ] {
            let text = format!("{{apiVersion: x.test/v1, kind: Monitor, metadata: {{name: a}}, spec: {spec}}}");
            let manifest = super::Manifest::parse(&text, "prod", None);
            assert_eq!(super::names_label(&manifest.objects[0], key), expected, "{spec}");
        }
    }
}
