//! What the deployed chart shows, as far as the record holds it. It holds no subcharts.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::chart::fixed_files;
use crate::manifest::release::{Chart, Release};

/// Files are named as an object's source is.
#[derive(Default)]
pub struct OldChart {
    /// Those that could draw nothing.
    pub fixed: HashSet<String>,
    /// Those that the new chart has with another text.
    pub rewritten: HashSet<String>,
}

fn charts<'r>(old: Option<&'r Release>, new: Option<&'r Release>) -> Option<(&'r Chart, &'r Chart)> {
    old?.chart.as_ref().filter(|chart| !chart.is_prerendered()).zip(new?.chart.as_ref())
}

impl OldChart {
    pub fn of(old: Option<&Release>, new: Option<&Release>) -> Self {
        let Some((old, new)) = charts(old, new).filter(|(old, new)| old.templates != new.templates) else {
            return Self::default();
        };
        let path = |name: &str| format!("{}/{name}", old.metadata.name);
        let templates = Vec::from_iter(old.templates.iter().map(|file| (path(&file.name), file.text())));
        let rewritten = old.templates.iter().filter(|file| !new.templates.contains(file)).map(|file| path(&file.name));
        Self { fixed: fixed_files(&templates), rewritten: rewritten.collect() }
    }
}

/// The lists among the old chart's defaults that the new chart has otherwise.
pub fn changed_default_lists(old: Option<&Release>, new: Option<&Release>) -> Map<String, Value> {
    fn changed(old: &Map<String, Value>, new: &Map<String, Value>) -> Map<String, Value> {
        let entry = |(key, old): (&String, &Value)| match (old, new.get(key)?) {
            (Value::Array(_), new) if old != new => Some((key.clone(), old.clone())),
            (Value::Object(old), Value::Object(new)) => {
                Some(changed(old, new)).filter(|lists| !lists.is_empty()).map(|lists| (key.clone(), lists.into()))
            }
            _ => None,
        };
        old.iter().filter_map(entry).collect()
    }
    charts(old, new).map(|(old, new)| changed(&old.values, &new.values)).unwrap_or_default()
}
