//! This module finds what pods need and the upgrade does not give them: a restart to load changed data, or an object
//! that only an install hook creates. Reports warn of these, and they do not affect the verdict.

use serde_json::Value;

use super::assessment::Assessment;
use super::finding::{Change, Finding};
use crate::manifest::workload::{PodTemplate, rolls_pods};
use crate::manifest::{Id, LiveObject, Object, Role};

/// The prefixes of the annotations that ask a controller to restart a workload when its configuration changes.
const RELOADERS: [&str; 2] = ["reloader.stakater.com/", "wave.pusher.com/"];

impl Assessment {
    /// Returns each running workload that reads changed data only when it starts, with the objects that hold that data.
    pub fn read_at_start(&self) -> Vec<(&Id, Vec<&Id>)> {
        let changed = self.changes.iter().map(|change| (change.id(), self.changed_keys(change)));
        let changed = Vec::from_iter(changed.filter(|(_, keys)| !keys.is_empty()));
        if changed.is_empty() {
            return Vec::new();
        }
        let mut found = Vec::new();
        for (_, workload) in self.changes.iter().filter_map(|change| change.pair.both()) {
            let (id, tree) = (&workload.id, workload.tree());
            let is_running =
                workload.role() == Role::Resource && rolls_pods(id, &tree) && tree["spec"]["replicas"] != 0;
            let is_reloaded = RELOADERS.iter().any(|annotation| workload.canonical.contains(annotation));
            if !is_running || is_reloaded {
                continue;
            }
            let Some(template) = PodTemplate::of(id, &tree) else { continue };
            let is_read = |(source, keys): &&(&Id, Vec<&str>)| {
                source.namespace == id.namespace && keys.iter().any(|key| template.reads_at_start(source, key))
            };
            let sources = Vec::from_iter(changed.iter().filter(is_read).map(|(source, _)| *source));
            if !sources.is_empty() {
                found.push((id, sources));
            }
        }
        found
    }

    /// Returns the keys of a Secret or ConfigMap that get another value than the cluster has.
    fn changed_keys<'a>(&self, change: &'a Change) -> Vec<&'a str> {
        let Some((_, new)) = change.pair.both().filter(|(_, new)| new.id.has_data() && self.facts.applies(new)) else {
            return Vec::new();
        };
        let is_changed = |finding: &&Finding| {
            let is_live = |live: &Value| finding.path().get(live) == finding.path().get(&new.stored_tree());
            new.id.is_data(finding.path())
                && finding.alters_object()
                && !self.is_moved_by_time(change, finding)
                && !self.facts.live_object(&new.id).is_some_and(is_live)
        };
        change.findings.iter().filter(is_changed).filter_map(|finding| finding.path().last_key()).collect()
    }

    /// Returns each install hook that is new to an installed release and that the cluster is not known to have, with a
    /// workload that needs it.
    pub fn needed_install_hooks(&self) -> Vec<(&Id, &Id)> {
        let facts = &self.facts;
        let user_of = |hook: &'_ Object| {
            let needs_it = |workload: &&Object| {
                let tree = if workload.canonical.contains(&hook.id.name) { workload.tree() } else { Value::Null };
                PodTemplate::of(&workload.id, &tree).is_some_and(|template| template.needs(&hook.id))
            };
            facts.new.resources().into_iter().find(needs_it).map(|workload| &workload.id)
        };
        let absent = facts
            .new_install_hooks()
            .into_iter()
            .filter(|hook| !matches!(facts.live.get(&hook.id), Some(LiveObject::Found(_))));
        absent.filter_map(|hook| Some((&hook.id, user_of(hook)?))).collect()
    }
}
