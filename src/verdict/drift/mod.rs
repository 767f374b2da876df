//! Drift: what in the cluster differs from the deployed manifest, and this upgrade would repair.

mod owners;
mod screen;

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Evidence, Finding, Rule};
use crate::manifest::diff::Difference;
use crate::manifest::{Object, Path};
use owners::Owner;

/// Helm writes these on every object that it applies, and never into the manifest.
fn ownership(release: &str, namespace: &str) -> [(Path, Value); 3] {
    [
        (Path::of(&["metadata", "labels", "app.kubernetes.io/managed-by"]), "Helm".into()),
        (Path::of(&["metadata", "annotations", "meta.helm.sh/release-name"]), release.into()),
        (Path::of(&["metadata", "annotations", "meta.helm.sh/release-namespace"]), namespace.into()),
    ]
}

/// `tree` as Helm would send it.
fn as_applied(mut tree: Value, release: &str, namespace: &str) -> Value {
    for (path, value) in ownership(release, namespace) {
        let map = Path(path.0[..2].to_vec());
        if map.get(&tree).is_some_and(Value::is_null) {
            map.set(&mut tree, None);
        }
        path.set(&mut tree, Some(value));
    }
    tree
}

/// The patch whose dry run shows what the upgrade would make of a live object.
pub fn patch(object: &Object, release: &str, namespace: &str, server_side: bool) -> Value {
    let mut patch = as_applied(object.tree(), release, namespace);
    if !server_side {
        replace_shared_ports(&mut patch);
    }
    patch
}

/// A strategic merge goes by a port's number, and so cannot merge a list with TCP and UDP on one port.
fn replace_shared_ports(value: &mut Value) {
    if let Some(ports) = value.get_mut("ports").and_then(Value::as_array_mut) {
        let numbers: HashSet<_> =
            ports.iter().map(|port| port["port"].as_i64().or(port["containerPort"].as_i64())).collect();
        if numbers.len() < ports.len() && !numbers.contains(&None) {
            ports.push(json!({"$patch": "replace"}));
        }
    }
    match value {
        Value::Object(map) => map.values_mut().for_each(replace_shared_ports),
        Value::Array(items) => items.iter_mut().for_each(replace_shared_ports),
        _ => {}
    }
}

pub fn deleted() -> Finding {
    Finding::real(Rule::Drift, "is missing from the cluster, and the upgrade would create it again")
}

pub fn unverified(problem: &str) -> Finding {
    Finding::real(Rule::Unverified, format!("drift cannot be ruled out: {problem} (--no-drift skips this check)"))
}

/// The answer to a dry run of the patch that the upgrade would send.
pub enum Confirmation {
    Patched(Value),
    /// The server takes the object for invalid once it is patched.
    Rejected,
    Failed(String),
}

/// A live object beside what the release says of it.
pub struct Comparison<'a> {
    object: &'a Object,
    wanted: Value,
    live: &'a Value,
    others: Vec<Owner<'a>>,
    suspects: Vec<Path>,
    ownership: [(Path, Value); 3],
}

impl<'a> Comparison<'a> {
    pub fn new(object: &'a Object, live: &'a Value, release: &str, namespace: &str) -> Self {
        let mut wanted = as_applied(object.stored_tree(), release, namespace);
        for unapplied in [
            &["status"][..],
            &["metadata", "namespace"],
            &["metadata", "creationTimestamp"],
            &["metadata", "resourceVersion"],
        ] {
            Path::of(unapplied).set(&mut wanted, None);
        }
        let others = owners::others(live);
        let suspects = screen::suspects(&object.id, &wanted, live, &others);
        let mut comparison =
            Self { object, wanted, live, others, suspects: Vec::new(), ownership: ownership(release, namespace) };
        comparison.suspects = suspects.into_iter().filter(|path| !comparison.is_left_to_others(path)).collect();
        comparison
    }

    fn owner(&self, path: &Path) -> Option<&Owner<'_>> {
        self.others.iter().find(|owner| owner.owns(self.live, path))
    }

    /// Replicas that an autoscaler set, and empty placeholders that a controller filled.
    fn is_left_to_others(&self, path: &Path) -> bool {
        let by_controller = self.owner(path).filter(|owner| !owner.is_by_hand());
        let is_empty = |value: &Value| {
            value.is_null() || *value == "" || *value == Value::Array(Vec::new()) || owners::is_whole(value)
        };
        match path.keys().as_slice() {
            ["spec", "replicas"] => by_controller.is_some_and(|owner| owner.subresource == "scale"),
            _ if !path.get(&self.wanted).is_some_and(is_empty) || path.get(self.live).is_none() => false,
            [.., "caBundle"] => true,
            // An empty list of rules denies all, and an empty field of a pod is a setting.
            _ if self.object.id.kind == "NetworkPolicy" || path.starts_with(&["spec", "template"]) => false,
            // With no owner, it is the server that filled it in.
            _ => by_controller.is_some() || (self.owner(path).is_none() && !self.object.id.holds_data()),
        }
    }

    /// Under client-side apply Helm patches a custom resource from its two manifests, without looking at it.
    fn would_be_patched(&self, path: &Path, server_side: bool) -> bool {
        let is_added_by_helm =
            |(owned, value): &(Path, Value)| owned == path && path.get(&self.object.tree()) != Some(value);
        server_side || self.object.id.is_built_in() || self.ownership.iter().any(is_added_by_helm)
    }

    /// Whether only the server can tell if the suspects are drift.
    pub fn needs_confirmation(&self, server_side: bool) -> bool {
        !self.suspects.is_empty() && (server_side || self.object.id.is_built_in())
    }

    pub fn findings(&self, server_side: bool, confirmation: Option<&Confirmation>) -> Vec<Finding> {
        let repaired = |path: &&Path| match confirmation {
            Some(Confirmation::Patched(patched)) => path.get(patched) != path.get(self.live),
            _ => true,
        };
        let finding = |path: &Path| {
            let manager = self.owner(path).map(|owner| owner.manager);
            let what = manager.map_or_else(
                || "changed in the cluster".to_owned(),
                |manager| format!("changed in the cluster by {manager}"),
            );
            let finding = match confirmation {
                _ if !self.would_be_patched(path, server_side) => Finding::excused(
                    Rule::Drift,
                    format!("{what}; under client-side apply an upgrade leaves a custom resource so"),
                ),
                Some(Confirmation::Failed(problem)) => {
                    Finding::real(Rule::Drift, format!("{what}, it seems: {problem} (--no-drift skips this check)"))
                }
                Some(Confirmation::Rejected) => {
                    Finding::real(Rule::Drift, format!("{what}, and the server may refuse to change it back"))
                }
                _ => Finding::real(Rule::Drift, what),
            };
            Finding {
                evidence: manager.map(|manager| Box::new(Evidence::Manager(manager.to_owned()))),
                ..finding.at(self.difference(path))
            }
        };
        self.suspects.iter().filter(repaired).map(finding).collect()
    }

    fn difference(&self, path: &Path) -> Difference {
        Difference { path: path.clone(), old: path.get(self.live).cloned(), new: path.get(&self.wanted).cloned() }
    }

    /// For an object that is new to the release but exists already: what taking it over would change.
    pub fn takeover(&self) -> Vec<Finding> {
        let finding = |path: &Path| match self.ownership.iter().any(|(owned, _)| owned == path) {
            true => Finding::real(Rule::Ownership, "the release would take the object over").at(self.difference(path)),
            false => Finding::real(Rule::Drift, "differs in the object that is taken over").at(self.difference(path)),
        };
        self.suspects.iter().map(finding).collect()
    }
}
