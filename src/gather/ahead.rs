//! This module starts work while Helm renders, because the check will probably need it. It reads live objects, and it
//! starts rendering the copy, which is the rewritten chart that logs its random calls.
//!
//! A wrong guess costs one render and a few reads, and never changes a result.

use std::fs;

use lazy_regex::regex;
use serde_json::{Map, Value};

use super::Sources;
use crate::audit::forecast;
use crate::chart::CopyInput;
use crate::helm::RunningHelm;
use crate::helm::chart_files::ChartFiles;
use crate::helm::copy::ChartCopy;
use crate::helm::line::CommandLine;
use crate::helm::render::Renderer;
use crate::manifest::release::overlay;
use crate::manifest::{Object, Path, documents, yaml};
use crate::random_values::as_text;
use crate::verdict::facts::Facts;

/// A copy of the chart, and the Helm process that is making its first render.
pub type StartedCopy = (ChartCopy, RunningHelm);

/// Tells whether the values or the templates differ from those on record, so that the upgrade is probably real. `files`
/// are the chart's, if it is on this machine.
pub fn looks_real(line: &CommandLine, facts: &Facts, files: Option<&ChartFiles>) -> bool {
    facts.installed().is_some_and(|deployed| {
        files.is_some_and(|files| !files.has_templates_of(deployed))
            || has_other_leaf(&plain_values(line).into(), &deployed.values.clone().into())
    })
}

impl Sources {
    /// Starts rendering the copy if the record shows a generated value, or if the upgrade looks real. A real upgrade
    /// needs the copy to find the credentials that it has to keep. Returns `None` if nothing was started.
    pub(super) fn start_copy_ahead(&self, renderer: &Renderer, facts: &Facts, looks_real: bool) -> Option<StartedCopy> {
        // While Helm may still be fetching dependencies, the chart's folder is not the chart.
        if renderer.line.is_on("dependency-update") || !(looks_real || forecast::needs_log(facts)) {
            return None;
        }
        let copy = self.copy_chart(renderer, None).ok().filter(ChartCopy::has_calls)?;
        let running = copy.start(&self.helm, renderer, &CopyInput::default()).ok()?;
        self.debug("the copy of the chart was started ahead of need");
        Some((copy, running))
    }

    /// Reads the live objects that the check will ask for once it knows that the upgrade is real. They become evidence
    /// only then, so that no verdict depends on the guess. A read that fails now is repeated then.
    pub(super) fn read_ahead(&self, objects: &[&Object]) {
        let Ok(cluster) = self.cluster() else { return };
        for (object, answer) in objects.iter().zip(cluster.read(objects)) {
            if let Ok(Some(live)) = answer {
                self.live_ahead.borrow_mut().insert((object.id.clone(), object.api_version.clone()), live);
            }
        }
    }
}

/// Returns those of the user's values that can be read without Helm: local files, and `--set` with a plain key and
/// value.
fn plain_values(line: &CommandLine) -> Map<String, Value> {
    let mut values = Map::new();
    for file in line.values(&["values"]).flat_map(|files| files.split(',')) {
        let text = fs::read_to_string(file).unwrap_or_default();
        for document in documents(&text) {
            if let Ok(Value::Object(layer)) = yaml::parse(document.body) {
                values = overlay(values, layer);
            }
        }
    }
    let mut values = Value::from(values);
    for setting in line.values(&["set", "set-string"]).flat_map(|settings| settings.split(',')) {
        if let Some(parts) = regex!(r"^([[:word:].-]+)=([^{\\]*)$").captures(setting) {
            Path::of(&Vec::from_iter(parts[1].split('.'))).set(&mut values, Some(parts[2].into()));
        }
    }
    values.as_object().cloned().unwrap_or_default()
}

/// Tells whether `given` has a value that is missing or different in `stored`. Values are compared as text, because
/// those from `--set` have no type here.
fn has_other_leaf(given: &Value, stored: &Value) -> bool {
    match given {
        Value::Object(map) => map.iter().any(|(key, child)| has_other_leaf(child, &stored[key])),
        _ => as_text(given) != as_text(stored),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_setting_looks_like_a_change_only_if_the_record_has_it_otherwise() {
        let stored = json!({"image": {"tag": "1.2"}, "replicas": 2, "hosts": ["a", "b"]});
        for (settings, expected) in [
            ("image.tag=1.2,replicas=2", false),
            ("hosts={a,b}", false),
            ("image.tag=1.3", true),
            ("debug.port=80", true),
        ] {
            let line = CommandLine::parse(&["--set".to_owned(), settings.to_owned()], &[]);
            assert_eq!(has_other_leaf(&plain_values(&line).into(), &stored), expected, "{settings}");
        }
    }
}
