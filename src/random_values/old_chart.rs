//! This module compares the deployed chart with the new one, as far as Helm's release record holds it. The record holds
//! the top chart's templates, files and defaults, and no subcharts.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::chart::fixed_files;
use crate::manifest::release::{Chart, Release, added_keys, overlay};

/// What is known about the template files of the deployed chart. A file is named as in an object's `source`, such as
/// `web/templates/secret.yaml`, and may be in none of the sets.
#[derive(Default)]
pub struct OldChart {
    /// The files that could not generate anything random, so that whatever they rendered was written down somewhere.
    /// The set is filled only if some template has changed.
    pub fixed: HashSet<String>,
    /// The files that the new chart has with another text, or no longer has.
    pub rewritten: HashSet<String>,
    /// The files that render the same text from the same values. These are all files if no template, default or other
    /// file of the chart changes, and else none.
    pub same: HashSet<String>,
}

/// Returns the old and the new chart. Returns `None` if either is unknown, or if the old one came already rendered and
/// so has no real templates.
fn charts<'r>(old: Option<&'r Release>, new: Option<&'r Release>) -> Option<(&'r Chart, &'r Chart)> {
    old?.chart.as_ref().filter(|chart| !chart.is_prerendered()).zip(new?.chart.as_ref())
}

impl OldChart {
    /// Compares the charts of the two releases. All sets are empty if they cannot be compared.
    pub fn of(old: Option<&Release>, new: Option<&Release>) -> Self {
        let Some((old, new)) = charts(old, new) else { return Self::default() };
        let path = |name: &str| format!("{}/{name}", old.metadata.name);
        if old.templates == new.templates {
            if old.values != new.values || old.files != new.files {
                return Self::default();
            }
            return Self { same: old.templates.iter().map(|file| path(&file.name)).collect(), ..Self::default() };
        }
        let templates = Vec::from_iter(old.templates.iter().map(|file| (path(&file.name), file.text())));
        let rewritten = old.templates.iter().filter(|file| !new.templates.contains(file)).map(|file| path(&file.name));
        Self { fixed: fixed_files(&templates), rewritten: rewritten.collect(), ..Self::default() }
    }
}

/// Tells whether the two charts differ in nothing but their defaults, as when a chart that wraps another is edited.
/// They need the same templates, and the same versions of their dependencies.
pub fn differ_only_in_defaults(old: Option<&Release>, new: Option<&Release>) -> bool {
    charts(old, new).is_some_and(|(old, new)| {
        let versions = |chart: &Chart| {
            Vec::from_iter(chart.metadata.dependencies.iter().map(|it| [it["name"].clone(), it["version"].clone()]))
        };
        // The values turn dependencies on and off, so only those on both sides are compared.
        let is_bumped = |own: &[Value; 2]| versions(new).iter().any(|it| it[0] == own[0] && it[1] != own[1]);
        old.has_templates_of(new) && !versions(old).iter().any(is_bumped)
    })
}

/// Returns the values under which the new chart has the old one's defaults, with the user's old values on top.
pub fn with_old_defaults(old: Option<&Release>, new: Option<&Release>) -> Map<String, Value> {
    let removed = charts(old, new).map(|(old, new)| added_keys(&old.values, &new.values)).unwrap_or_default();
    let given = old.map(|old| old.values.clone()).unwrap_or_default();
    overlay(overlay(removed, changed_defaults(old, new, |_| true)), given)
}

/// Returns the old chart's defaults for the keys to which the new chart gives another default. Only old values that
/// `is_wanted` accepts are included, and keys that the new chart lacks are not.
pub fn changed_defaults(
    old: Option<&Release>,
    new: Option<&Release>,
    is_wanted: fn(&Value) -> bool,
) -> Map<String, Value> {
    fn changed(
        old: &Map<String, Value>,
        new: &Map<String, Value>,
        is_wanted: fn(&Value) -> bool,
    ) -> Map<String, Value> {
        let entry = |(key, old): (&String, &Value)| match (old, new.get(key)?) {
            (Value::Object(old), Value::Object(new)) => {
                Some(changed(old, new, is_wanted)).filter(|it| !it.is_empty()).map(|it| (key.clone(), it.into()))
            }
            (_, new) => (old != new && is_wanted(old)).then(|| (key.clone(), old.clone())),
        };
        old.iter().filter_map(entry).collect()
    }
    charts(old, new).map(|(old, new)| changed(&old.values, &new.values, is_wanted)).unwrap_or_default()
}
