//! This module is the rule `version-label`, which excuses labels that only record the chart's or the application's
//! version.

use lazy_regex::regex;

use super::guards;
use crate::manifest::Role;
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::ruling::{Excuse, Objection, Ruling, WhyChanged};

/// The keys of the labels that count as version labels.
pub const KEYS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

/// Returns the ruling on a changed version label, which is excused unless a guard finds that it matters. Returns `None`
/// for any other field, and for a chart label whose two values do not name the same chart.
pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let (("labels", key), (old, new)) = field.metadata_entry().zip(field.difference.strings())? else { return None };
    let same_chart = || chart_name(old).is_some_and(|name| Some(name) == chart_name(new));
    if !KEYS.contains(&key) || (key != "app.kubernetes.io/version" && !same_chart()) {
        return None;
    }
    if let Some(ruling) = guards::set_by_user(field, case) {
        return Some(ruling);
    }
    let named_by_an_object = || (field.new.role() != Role::Test && case.names_label(key)).then_some(Objection::Named);
    Some(match guards::objection(field, case).or_else(named_by_an_object) {
        Some(objection) => Ruling::changed(WhyChanged::GuardedLabel(objection)),
        None => Ruling::Excused(Excuse::VersionLabel),
    })
}

/// Returns the chart's name from a label of the form `NAME-VERSION`. The version has to contain a dot, or else
/// `db-2-1.0.0` would be read as a version of `db`.
fn chart_name(label: &str) -> Option<&str> {
    let version = regex!(r"-v?[0-9]+\.[0-9]+(\.[0-9]+)?([-_+][0-9A-Za-z._+-]*)?$");
    let name = &label[..version.find(label)?.start()];
    // In `db-1.2-3.0.0` the name may be `db-1.2`, so everything before the last full version counts as the name.
    let later = version
        .find_at(label, name.len() + 1)
        .filter(|later| label[name.len()..later.start()].matches('.').count() < 2);
    Some(later.map_or(name, |later| &label[..later.start()]))
}
