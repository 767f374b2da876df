//! The rule `version-label`: the chart's or the application's version, as a label.

use lazy_regex::regex;

use super::guards;
use crate::manifest::Role;
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::ruling::{Excuse, Objection, Ruling, WhyChanged};

pub const KEYS: [&str; 3] = ["helm.sh/chart", "chart", "app.kubernetes.io/version"];

pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let (("labels", key), (old, new)) = field.metadata_entry().zip(field.difference.strings())? else { return None };
    let same_chart = || chart_name(old).is_some_and(|name| Some(name) == chart_name(new));
    if !KEYS.contains(&key) || (key != "app.kubernetes.io/version" && !same_chart()) {
        return None;
    }
    let named = || (field.new.role() != Role::Test && case.names_label(key)).then_some(Objection::Named);
    guards::typed(field, case)
        .or_else(|| Some(Ruling::changed(WhyChanged::GuardedLabel(guards::objection(field, case).or_else(named)?))))
        .or(Some(Ruling::Excused(Excuse::VersionLabel)))
}

/// The name in `NAME-version`. The version needs a dot, or `db-2-1.0.0` would be a version of `db`.
fn chart_name(label: &str) -> Option<&str> {
    let version = regex!(r"-v?[0-9]+\.[0-9]+(\.[0-9]+)?([-_+][0-9A-Za-z._+-]*)?$");
    let name = &label[..version.find(label)?.start()];
    // In `db-1.2-3.0.0` the name may be `db-1.2`, so all before the last full version counts.
    let later = version
        .find_at(label, name.len() + 1)
        .filter(|later| label[name.len()..later.start()].matches('.').count() < 2);
    Some(later.map_or(name, |later| &label[..later.start()]))
}
