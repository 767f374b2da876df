//! This module reads a report back from its line of JSON.
//!
//! The Markdown for a report is always written from that line, also when the report itself is at hand. So a comment
//! that `report` makes from collected lines lacks nothing. A difference is *excused* if a rule has found it harmless.

use std::collections::{BTreeSet, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::Report;
use super::kept::FieldEntry;
use super::summary::in_words;
use crate::verdict::ruling::Rule;

/// The verdict as a line of JSON gives it.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum ReportedVerdict {
    Identical,
    Spurious,
    /// A later version of the plugin may write other verdicts. They are read as real, so none is taken for a skip.
    #[serde(other)]
    Real,
}

/// The report on one release, as `--report` wrote it. Keys that earlier versions of the plugin did not write have a
/// default.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ReportLine {
    verdict: ReportedVerdict,
    /// The release's name. It is `None` if two manifests were compared.
    pub(super) release: Option<String>,
    #[serde(default)]
    namespace: String,
    pub(super) context: Option<String>,
    pub(super) cluster: Option<String>,
    deployed_revision: Option<u32>,
    deployed_chart: Option<String>,
    rendered_chart: Option<String>,
    pub(super) error: Option<String>,
    pub(super) findings: Vec<ReportedFinding>,
    restarts: Vec<String>,
    #[serde(default)]
    needless_restarts: HashSet<String>,
    pub(super) deleted: Vec<String>,
    pub(super) held: Vec<String>,
    pub(super) hooks: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) notes: Vec<String>,
    /// The fields whose generated value is kept as deployed.
    #[serde(default)]
    pub(super) kept: Vec<FieldEntry>,
    /// The fields that keep the live value which a controller has set.
    #[serde(default)]
    pub(super) carried: Vec<FieldEntry>,
    #[serde(default)]
    pub(super) refusals: Vec<Value>,
    /// The fields whose generated value is replaced.
    #[serde(default)]
    replaced: Vec<FieldEntry>,
    /// All credentials that change, generated or not. It is `None` in a line from an earlier version of the plugin.
    changed_credentials: Option<Vec<FieldEntry>>,
    #[serde(default)]
    stops: Vec<FieldEntry>,
    /// True if a spurious upgrade runs under `--record`.
    #[serde(default)]
    recorded: bool,
    /// True if the line was written with `--show-secrets`, so that its values are not masked.
    #[serde(default)]
    pub(super) secrets_shown: bool,
    pub(super) fingerprint: Option<String>,
}

/// What `report --fail-on` can name.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum FailOn {
    /// The upgrade of a release would stop, also because the API server would refuse an object
    Stop,
    /// A release could not be checked
    Error,
}

/// A finding as a line of JSON holds it. It is the counterpart of `FindingEntry`, which explains the fields.
#[derive(Deserialize, PartialEq)]
pub(super) struct ReportedFinding {
    pub object: String,
    pub namespace: Option<String>,
    pub path: String,
    pub real: bool,
    pub rule: String,
    pub reason: String,
    pub cause: Option<String>,
    pub cure: Option<String>,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub contents: Option<Value>,
    pub checksum: Option<Value>,
}

impl ReportedFinding {
    /// Tells whether the finding is drift that is only noted, and starts no upgrade.
    pub fn is_noted_drift(&self) -> bool {
        self.rule == "drift" && !self.real
    }
}

/// What becomes of a release, as a comment shows it. The most pressing state comes first, and code compares states by
/// this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(super) enum ReleaseState {
    Error,
    Stopped,
    Real,
    #[strum(to_string = "real (install)")]
    Install,
    #[strum(to_string = "spurious (recorded)")]
    Recorded,
    #[strum(to_string = "spurious (skipped)")]
    Spurious,
    #[strum(to_string = "identical (skipped)")]
    Identical,
}

impl ReportLine {
    /// Returns the line for a report, by writing its JSON and reading that back.
    pub fn of(report: &Report) -> serde_json::Result<Self> {
        serde_json::from_slice(&serde_json::to_vec(report)?)
    }

    /// Drops the values of all findings if the line was written with `--show-secrets`.
    pub fn without_secrets(mut self) -> Self {
        if self.secrets_shown {
            for finding in &mut self.findings {
                (finding.old, finding.new, finding.contents) = (None, None, None);
            }
        }
        self
    }

    /// Returns what becomes of the release. A stop or an error takes precedence over the verdict.
    pub(super) fn state(&self) -> ReleaseState {
        let is_install = self.release.is_some()
            && self.deployed_revision.is_none()
            && !self.findings.iter().any(|finding| finding.rule == "unverified");
        match self.verdict {
            _ if !self.stops.is_empty() => ReleaseState::Stopped,
            _ if self.error.is_some() => ReleaseState::Error,
            ReportedVerdict::Real if is_install => ReleaseState::Install,
            ReportedVerdict::Real => ReleaseState::Real,
            _ if self.recorded => ReleaseState::Recorded,
            ReportedVerdict::Spurious => ReleaseState::Spurious,
            ReportedVerdict::Identical => ReleaseState::Identical,
        }
    }

    /// Tells whether the release is in the state that `--fail-on` names.
    pub(super) fn fails_on(&self, failing: FailOn) -> bool {
        match failing {
            FailOn::Stop => self.state() == ReleaseState::Stopped || self.refusals.iter().any(|it| it["stops"] == true),
            FailOn::Error => self.state() == ReleaseState::Error,
        }
    }

    /// Says in a few words what differs in an upgrade that is skipped, such as "only version labels". Returns `None` if
    /// the upgrade is real or no rule excused anything.
    pub(super) fn excused(&self) -> Option<String> {
        let rules = BTreeSet::<Rule>::from_iter(self.findings.iter().filter_map(|finding| finding.rule.parse().ok()));
        let words = Vec::from_iter(rules.into_iter().map(in_words));
        (!self.is_real() && !words.is_empty()).then(|| format!("only {}", words.join(", ")))
    }

    /// Tells whether the release has drift that starts no upgrade.
    pub(super) fn has_noted_drift(&self) -> bool {
        self.findings.iter().any(ReportedFinding::is_noted_drift)
    }

    /// Tells whether the finding is a checksum that changes because of another object, whose real changes the report
    /// shows too. Such a checksum tells the reader nothing new.
    pub(super) fn follows_a_shown_object(&self, finding: &ReportedFinding) -> bool {
        let covers = finding.checksum.iter().filter_map(|checksum| checksum["covers"].as_array()).flatten();
        let mut other_covered = covers.filter(|name| **name != finding.object);
        finding.cause.as_deref() == Some("covered-object-changed")
            && other_covered.any(|name| self.findings.iter().any(|other| other.real && *name == other.object))
    }

    /// Tells whether the verdict is real. That includes an upgrade that stops, or that could not be checked.
    pub(super) fn is_real(&self) -> bool {
        self.verdict == ReportedVerdict::Real
    }

    /// Returns a key that is equal for two lines about the same release, or `None` if the line has no release. Lines
    /// that name no cluster may be from different ones, so for them the deployed revision and the new chart have to
    /// agree too.
    pub(super) fn identity(&self) -> Option<impl std::hash::Hash + Eq + use<>> {
        let place = [&self.context, &self.cluster].map(Clone::clone);
        let state = self.cluster.is_none().then(|| (self.deployed_revision, self.rendered_chart.clone()));
        self.release.as_ref().map(|_| (place, self.name(), state))
    }

    /// Returns the release as `namespace/name`, or "two manifests" if there is none.
    pub(super) fn name(&self) -> String {
        self.release.as_ref().map_or("two manifests".into(), |release| format!("{}/{release}", self.namespace))
    }

    /// Returns the chart with its version, and with the new version if that differs, as in `web-1.0.0 → 1.1.0`.
    pub(super) fn chart(&self) -> String {
        match (&self.deployed_chart, &self.rendered_chart) {
            (Some(old), Some(new)) if old != new => {
                let name = lazy_regex::regex_captures!(r"^(.*?-)v?[0-9]+\.", old).map_or("", |(_, name)| name);
                format!("{old} → {}", new.strip_prefix(name).unwrap_or(new))
            }
            (old, new) => old.as_ref().or(new.as_ref()).cloned().unwrap_or_default(),
        }
    }

    /// Returns the finding's object as `Kind/name`, followed by its namespace if that is not the release's.
    pub(super) fn label(&self, finding: &ReportedFinding) -> String {
        let elsewhere = finding.namespace.as_ref().filter(|it| **it != self.namespace);
        elsewhere.map_or_else(|| finding.object.clone(), |namespace| format!("{} in {namespace}", finding.object))
    }

    /// Tells whether the finding is about the release as a whole, and not about one of its objects.
    pub(super) fn is_about_release(&self, finding: &ReportedFinding) -> bool {
        finding.namespace.is_none() && finding.object.starts_with("Release/")
    }

    /// Returns the objects that the upgrade adds, changes and deletes, each list with its verb.
    pub(super) fn objects(&self) -> [(&'static str, Vec<String>); 3] {
        let objects_with = |is_wanted_rule: fn(&str) -> bool| {
            let real = self.findings.iter().filter(|finding| finding.real && !self.is_about_release(finding));
            let mut objects =
                Vec::from_iter(real.filter(|finding| is_wanted_rule(&finding.rule)).map(|finding| self.label(finding)));
            objects.dedup();
            objects
        };
        [
            ("add", objects_with(|rule| rule == "added")),
            ("change", objects_with(|rule| !matches!(rule, "added" | "removed" | "unverified"))),
            ("delete", if self.is_real() { self.deleted.clone() } else { Vec::new() }),
        ]
    }

    /// Returns the workloads that restart, with the needless restarts first and marked. A skipped upgrade restarts
    /// nothing.
    pub(super) fn restarts(&self) -> Vec<String> {
        if !self.is_real() {
            return Vec::new();
        }
        let (needless, needed): (Vec<_>, Vec<_>) =
            self.restarts.iter().partition(|name| self.needless_restarts.contains(*name));
        needless.into_iter().map(|name| format!("{name} (needless)")).chain(needed.into_iter().cloned()).collect()
    }

    /// Returns the credentials that change. A line from an earlier version of the plugin lists only the generated ones.
    pub(super) fn credentials(&self) -> &[FieldEntry] {
        self.changed_credentials.as_ref().unwrap_or(&self.replaced)
    }
}
