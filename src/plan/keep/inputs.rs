//! What the user and the chart gave, on both sides of an upgrade.

use std::collections::HashMap;

use base64::prelude::*;
use serde_json::Value;

use crate::manifest::release::Release;
use crate::verdict::draws::SHORTEST_SOUGHT;
use crate::verdict::facts::Facts;
use crate::verdict::shape::tokens::encoded_text;

#[derive(Default)]
pub struct Given {
    /// Every text of the values and the charts, without white space.
    written: Vec<String>,
    /// The values that the upgrade sets, changes or takes away.
    pub changes: Vec<ValueChange>,
    pub is_same_chart: bool,
}

pub struct ValueChange {
    pub key: String,
    pub old: String,
    pub new: String,
}

impl Given {
    pub fn of(facts: &Facts) -> Self {
        let Some((old, new)) = facts.installed().zip(facts.rendered.as_ref()) else { return Self::default() };
        let [before, after] = [old, new].map(leaves);
        let text = |side: &HashMap<Vec<String>, String>, path| side.get(path).cloned().unwrap_or_default();
        let paths = before.keys().chain(after.keys().filter(|path| !before.contains_key(*path)));
        let changes = paths.map(|path| ValueChange {
            key: path.iter().rfind(|key| key.parse::<usize>().is_err()).cloned().unwrap_or_default(),
            old: text(&before, path),
            new: text(&after, path),
        });

        let files = old.chart.iter().flat_map(|chart| chart.templates.iter().chain(&chart.files));
        let files = files.filter(|file| !file.name.starts_with("crds/")).map(|file| file.text());
        let templates = facts.trace.iter().flat_map(|trace| &trace.templates).map(|(_, text)| text.clone());
        let values = before.values().chain(after.values());
        let values = values.flat_map(|text| [Some(text.clone()), encoded_text(text)]).flatten();
        let charts = old.chart.as_ref().zip(new.chart.as_ref());
        Self {
            written: values.chain(files).chain(templates).map(|text| squeezed(&text)).collect(),
            changes: changes.filter(|change| change.old != change.new).collect(),
            is_same_chart: charts.is_some_and(|(one, other)| one.renders_like(other, &old.values)),
        }
    }

    /// Whether somebody wrote the value down, so that it was not generated.
    pub fn hold(&self, value: &str) -> bool {
        let spellings = [squeezed(value), BASE64_STANDARD.encode(value)];
        let holds = |text: &String| match value.len() < SHORTEST_SOUGHT {
            true => spellings.contains(text),
            false => spellings.iter().any(|spelling| text.contains(spelling)),
        };
        self.written.iter().any(holds)
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The user's values over the chart's defaults, each as text.
fn leaves(release: &Release) -> HashMap<Vec<String>, String> {
    fn add(path: &mut Vec<String>, value: &Value, leaves: &mut HashMap<Vec<String>, String>) {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(map) => map.iter().map(|(key, child)| (key.clone(), child)).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
            Value::Null => return drop(leaves.remove(path)),
            Value::String(text) => return drop(leaves.insert(path.clone(), text.clone())),
            other => return drop(leaves.insert(path.clone(), other.to_string())),
        };
        for (key, child) in children {
            path.push(key);
            add(path, child, leaves);
            path.pop();
        }
    }
    let mut leaves = HashMap::new();
    for (key, value) in release.chart.iter().flat_map(|chart| &chart.values).chain(&release.values) {
        add(&mut vec![key.clone()], value, &mut leaves);
    }
    leaves
}
