//! This module says why a field changes although nobody changed it (the cause), and how to end that (the cure). The
//! words are meant for someone who is new to Helm.

use crate::verdict::Finding;
use crate::verdict::ruling::{ChurnCause, Rule};

const KEEP_WITH_LOOKUP: &str = "have the chart read the deployed value back with `lookup`";
/// The caveat that follows each advice to use `lookup`.
pub const WHERE_LOOKUP_FAILS: &str = "`lookup` finds nothing under Argo CD or an operator's default dry run";
/// The cure for a field that follows the random order of a map.
pub const SORT_THE_KEYS: &str = "have the chart pass the result of `keys` through `sortAlpha`";
const HASH_THE_DATA: &str = "have the chart hash the object's data, not its whole file";

/// The values key that takes the place of a generated value, and how sure the plugin is of it.
pub enum PinningKey {
    /// A render with this key set gave the deployed value.
    Proved(String),
    /// This key was read from the template's text, and no render has tried it.
    Untried(String),
    /// No such key is known.
    NoKey,
}

impl PinningKey {
    /// Returns the key, whether or not a render has proved it.
    pub fn key(&self) -> Option<&str> {
        if let Self::Proved(key) | Self::Untried(key) = self { Some(key) } else { None }
    }
}

/// Returns the cause as a sentence. `is_digest` says that the field is a checksum, so that the cause lies in the hashed
/// text.
pub fn cause(cause: ChurnCause, is_digest: bool) -> &'static str {
    match (cause, is_digest) {
        (ChurnCause::VersionLabel, false) => "the chart writes its version into a label",
        (ChurnCause::VersionLabel, true) => {
            "the hashed text holds a version label, so each version gives another checksum"
        }
        (ChurnCause::Formatting, _) => {
            "the hashed text is written another way, such as with other quotes, and means the same"
        }
        (ChurnCause::GeneratedTwiceAtInstall, _) => {
            "the install most likely generated the password twice, and hashed the one that it did not deploy"
        }
        (ChurnCause::GeneratedEveryRender, false) => "the chart generates a random value each time that it is rendered",
        (ChurnCause::GeneratedEveryRender, true) => {
            "the hashed text holds a value that the chart generates anew on every render"
        }
        (ChurnCause::Clock, _) => "the chart uses the time at which it is rendered",
        (ChurnCause::MapOrder, _) => "the chart lists a map with `keys` or `values`, whose order is random",
        (ChurnCause::Revision, _) => "the chart uses the release's revision, which every upgrade raises",
        (ChurnCause::ChartVersion, _) => "the chart writes its own version into this field, so each version changes it",
        (ChurnCause::CoveredObjectChanged, _) => "the object that the checksum covers really changes",
        (ChurnCause::TextInNoObject, _) => {
            "the checksum covers values, or an object outside the release, and that text changed"
        }
        (ChurnCause::TypedByUser, _) => "you gave this value, in your old or your new values",
        (ChurnCause::Unknown, _) => "unknown: the text behind the deployed checksum could not be found",
    }
}

/// Returns the cure for a cause, or `None` if there is none to give. `is_digest` says that the field is a checksum.
pub fn cure_for(cause: ChurnCause, is_digest: bool, pin: &PinningKey) -> Option<String> {
    let cure = match (cause, is_digest, pin) {
        (ChurnCause::GeneratedEveryRender | ChurnCause::Clock, _, PinningKey::Proved(key)) => {
            return Some(format!("set {key} as `helm nochange pin` writes it; a render proved that this pins it"));
        }
        (ChurnCause::GeneratedEveryRender | ChurnCause::Clock, _, PinningKey::Untried(key)) => {
            return Some(format!("set {key} in your values, which should pin it"));
        }
        (ChurnCause::VersionLabel | ChurnCause::Formatting, true, _) => HASH_THE_DATA,
        (ChurnCause::VersionLabel, false, _) => {
            "have the chart keep version labels out of pod templates, where they restart pods"
        }
        (ChurnCause::GeneratedTwiceAtInstall, ..) => {
            "give the password in your values, or have the chart generate it once for both uses"
        }
        (ChurnCause::GeneratedEveryRender, true, _) => "pin the generated value, and the checksum stays too",
        (ChurnCause::GeneratedEveryRender, false, _) => {
            return Some(format!(
                "upgrade with `helm nochange upgrade`, which keeps a credential, or {KEEP_WITH_LOOKUP}; {WHERE_LOOKUP_FAILS}"
            ));
        }
        (ChurnCause::Clock, ..) => {
            return Some(format!("drop `now` from the template, or {KEEP_WITH_LOOKUP}; {WHERE_LOOKUP_FAILS}"));
        }
        (ChurnCause::MapOrder, ..) => SORT_THE_KEYS,
        (ChurnCause::Revision, ..) => {
            "drop `.Release.Revision` from the template, unless it is meant to act on every upgrade"
        }
        (ChurnCause::ChartVersion, ..) => {
            "have the chart leave its version out of this field, unless the application needs it"
        }
        (ChurnCause::CoveredObjectChanged | ChurnCause::TextInNoObject | ChurnCause::TypedByUser, ..) => {
            "none is needed, since the upgrade delivers this change"
        }
        (ChurnCause::Formatting | ChurnCause::Unknown, ..) => return None,
    };
    Some(cure.to_owned())
}

/// Returns the cure for a finding, or `None` if it has none or needs none. `is_managed` says that a controller manages
/// the release, so the cure must not be to upgrade with the plugin.
pub fn cure(finding: &Finding, pin: &PinningKey, is_managed: bool) -> Option<String> {
    if finding.is_drift() {
        return Some("let the upgrade repair it, or put the live value into your values".into());
    }
    // A version in an object's own labels restarts nothing, so there is nothing to cure.
    let is_harmless = finding.falls_under(Rule::VersionLabel) && finding.path().starts_with(&["metadata"]);
    if is_harmless {
        return None;
    }
    let ruling = &finding.ruling;
    let (cause, is_digest) = (ruling.cause()?, ruling.checksum().is_some());
    match (cause, pin) {
        (ChurnCause::GeneratedEveryRender, PinningKey::NoKey) if is_managed && !is_digest => {
            Some("have the chart take this value from the values, so that you can pin it".into())
        }
        _ => cure_for(cause, is_digest, pin),
    }
}
