//! The rule `version-label`: the chart's or the application's version, as a label.

use std::sync::LazyLock;

use regex::Regex;

use super::guards::{Guards, Subject};
use super::{Cause, Finding, Rule};

pub const KEYS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

/// Returns whether the finding is about a version label, excused or not.
pub fn judge(subject: &Subject, guards: &Guards, finding: &mut Finding) -> bool {
    let (Some(("labels", key)), Some((old, new))) = (subject.metadata_entry(&finding.path), finding.strings()) else {
        return false;
    };
    let same_chart = || chart_name(old).is_some_and(|name| Some(name) == chart_name(new));
    if !KEYS.contains(&key) || (key != "app.kubernetes.io/version" && !same_chart()) {
        return false;
    }
    finding.cause = Some(Cause::VersionLabel);
    if !guards.uphold_typed(finding) {
        match guards.objection(subject, finding) {
            Some(objection) => finding.uphold(objection),
            None => finding.excuse(Rule::VersionLabel, "a label that only records a version"),
        }
    }
    true
}

/// The name in `NAME-VERSION`. The version needs a dot, or `db-2-1.0.0` would be a version of `db`.
fn chart_name(label: &str) -> Option<&str> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"-v?[0-9]+\.[0-9]+(\.[0-9]+)?([-_+][0-9A-Za-z._+-]*)?$").expect("a valid pattern")
    });
    let name = &label[..VERSION.find(label)?.start()];
    // In `db-1.2-3.0.0` the name may be `db-1.2`, so all before the last full version counts.
    let later = VERSION
        .find_at(label, name.len() + 1)
        .filter(|later| label[name.len()..later.start()].matches('.').count() < 2);
    Some(later.map_or(name, |later| &label[..later.start()]))
}
