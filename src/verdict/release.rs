//! What makes an upgrade real whatever the manifests say.

use serde_json::Value;

use super::rules::Rules;
use super::{Finding, Inputs, Rule};
use crate::manifest::diff::{Items, differences};
use crate::manifest::release::Release;

/// The parts of Helm's command line that bear on the verdict.
#[derive(Debug, Default)]
pub struct Flags {
    /// Flags that make Helm act on unchanged objects.
    pub forcing: Vec<String>,
    pub labels: Vec<(String, String)>,
    pub server_side: Option<bool>,
    pub reset_values: bool,
}

pub fn inputs<'a>(old: &'a Release, new: &'a Release) -> Inputs<'a> {
    let charts = old.chart.as_ref().zip(new.chart.as_ref());
    Inputs {
        old_values: &old.values,
        new_values: &new.values,
        same_chart: charts.map(|(old, new)| old.renders_like(new)),
        versions: charts.map(|(old, new)| {
            let (old, new) = (&old.metadata, &new.metadata);
            [(&*old.version, &*new.version), (&*old.app_version, &*new.app_version)]
        }),
        old_revision: old.revision,
        new_revision: new.revision,
    }
}

/// Everything but the values, for an upgrade from `latest` to `rendered`.
pub fn findings(latest: Option<&Release>, rendered: &Release, flags: &Flags, rules: &Rules) -> Vec<Finding> {
    let about_release = |reason: String| Finding::real(Rule::Release, reason);
    let Some(latest) = latest else { return vec![about_release("the release is not installed".into())] };

    let mut found = Vec::new();
    if !latest.is_deployed() {
        found.push(about_release(format!("revision {} is {}, not deployed", latest.revision, latest.info.status)));
    } else if rendered.revision != latest.revision + 1 {
        found.push(about_release("the release's history changed during the check".into()));
    }
    let about_flag = |reason: String| Finding::real(Rule::Flag, reason);
    found.extend(flags.forcing.iter().map(|flag| about_flag(format!("--{flag} acts on unchanged objects too"))));
    for (key, value) in &flags.labels {
        // The value `null` removes a label.
        let wanted = Some(value).filter(|value| *value != "null");
        if latest.labels.as_ref().is_none_or(|stored| stored.get(key) != wanted) {
            found.push(about_flag(format!("--labels sets the release's label {key}")));
        }
    }
    if flags.server_side.is_some_and(|wanted| wanted != latest.applies_server_side()) {
        found.push(about_flag("--server-side switches the release's apply method".into()));
    }
    let always = rules.always(&rendered.name, &rendered.namespace);
    found.extend(always.map(|rule| Finding::real(Rule::Always, format!("never skipped, by {rule}"))));
    found
}

/// Stored values outlive the manifest: a later upgrade reuses them, unless it resets them.
pub fn values(old: &Release, new: &Release, always_reset: bool) -> Option<Finding> {
    const NAMED: usize = 5;
    let [old, new] = [old, new].map(|release| Value::Object(release.values.clone()));
    let changed = differences(&old, &new, Items::ByPosition);
    let mut keys: Vec<String> = changed.iter().take(NAMED).map(|difference| difference.path.to_string()).collect();
    if changed.len() > NAMED {
        keys.push(format!("{} more", changed.len() - NAMED));
    }
    let keys = keys.join(", ");
    (!changed.is_empty()).then(|| match always_reset {
        true => Finding::excused(Rule::UnusedValues, format!("values that make no real difference: {keys}")),
        false => Finding::real(Rule::Values, format!("the stored values change: {keys}")),
    })
}
