//! A report as its line of JSON holds it. All Markdown is written from this, so that a comment loses nothing.

use std::collections::{BTreeSet, HashSet};

use serde::Deserialize;
use serde_json::Value;

use super::Report;
use super::kept::GeneratedField;
use super::summary::in_words;
use crate::verdict::ruling::Rule;

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Said {
    Identical,
    Spurious,
    /// A later release of the plugin may know other verdicts, and none of them is taken for a skip.
    #[serde(other)]
    Real,
}

/// What earlier releases did not write has a default.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ReportLine {
    verdict: Said,
    pub(super) release: Option<String>,
    #[serde(default)]
    namespace: String,
    pub(super) context: Option<String>,
    pub(super) cluster: Option<String>,
    deployed_revision: Option<u32>,
    deployed_chart: Option<String>,
    rendered_chart: Option<String>,
    pub(super) error: Option<String>,
    pub(super) findings: Vec<Found>,
    restarts: Vec<String>,
    #[serde(default)]
    needless_restarts: HashSet<String>,
    pub(super) deleted: Vec<String>,
    pub(super) held: Vec<String>,
    pub(super) hooks: Vec<String>,
    pub(super) warnings: Vec<String>,
    pub(super) notes: Vec<String>,
    #[serde(default)]
    pub(super) kept: Vec<GeneratedField>,
    #[serde(default)]
    pub(super) carried: Vec<GeneratedField>,
    #[serde(default)]
    pub(super) refusals: Vec<Value>,
    #[serde(default)]
    replaced: Vec<GeneratedField>,
    changed_credentials: Option<Vec<GeneratedField>>,
    #[serde(default)]
    stops: Vec<GeneratedField>,
    #[serde(default)]
    recorded: bool,
    #[serde(default)]
    pub(super) secrets_shown: bool,
    pub(super) fingerprint: Option<String>,
}

/// What `report --fail-on` can name.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Failing {
    /// The upgrade of a release would stop, also because the API server would refuse an object
    Stop,
    /// A release could not be checked
    Error,
}

#[derive(Deserialize, PartialEq)]
pub(super) struct Found {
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

impl Found {
    /// Tells whether it is drift that starts no upgrade.
    pub fn is_noted_drift(&self) -> bool {
        self.rule == "drift" && !self.real
    }
}

/// The most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(super) enum State {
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
    pub fn of(report: &Report) -> serde_json::Result<Self> {
        serde_json::from_slice(&serde_json::to_vec(report)?)
    }

    /// Drops the values, if they were written with `--show-secrets`.
    pub fn without_secrets(mut self) -> Self {
        for found in self.findings.iter_mut().filter(|_| self.secrets_shown) {
            (found.old, found.new, found.contents) = (None, None, None);
        }
        self
    }

    pub(super) fn state(&self) -> State {
        let is_new = self.release.is_some()
            && self.deployed_revision.is_none()
            && !self.findings.iter().any(|found| found.rule == "unverified");
        match self.verdict {
            _ if !self.stops.is_empty() => State::Stopped,
            _ if self.error.is_some() => State::Error,
            Said::Real if is_new => State::Install,
            Said::Real => State::Real,
            _ if self.recorded => State::Recorded,
            Said::Spurious => State::Spurious,
            Said::Identical => State::Identical,
        }
    }

    pub(super) fn fails_on(&self, failing: Failing) -> bool {
        match failing {
            Failing::Stop => self.state() == State::Stopped || self.refusals.iter().any(|it| it["stops"] == true),
            Failing::Error => self.state() == State::Error,
        }
    }

    /// Says in a few words what differs in an upgrade that is skipped.
    pub(super) fn excused(&self) -> Option<String> {
        let rules = BTreeSet::<Rule>::from_iter(self.findings.iter().filter_map(|found| found.rule.parse().ok()));
        let words = Vec::from_iter(rules.into_iter().map(in_words));
        (!self.is_real() && !words.is_empty()).then(|| format!("only {}", words.join(", ")))
    }

    pub(super) fn has_noted_drift(&self) -> bool {
        self.findings.iter().any(Found::is_noted_drift)
    }

    /// Tells whether it is a checksum that changes because an object does whose changes are shown.
    pub(super) fn follows_a_shown_object(&self, found: &Found) -> bool {
        let covers = found.checksum.iter().filter_map(|checksum| checksum["covers"].as_array()).flatten();
        let mut shown = covers.filter(|name| **name != found.object);
        found.cause.as_deref() == Some("covered-object-changed")
            && shown.any(|name| self.findings.iter().any(|other| other.real && *name == other.object))
    }

    pub(super) fn is_real(&self) -> bool {
        self.verdict == Said::Real
    }

    /// What tells its release from others. Lines that name no cluster may be from several, so more has to agree.
    pub(super) fn identity(&self) -> Option<impl std::hash::Hash + Eq + use<>> {
        let place = [&self.context, &self.cluster].map(Clone::clone);
        let state = self.cluster.is_none().then(|| (self.deployed_revision, self.rendered_chart.clone()));
        self.release.as_ref().map(|_| (place, self.name(), state))
    }

    pub(super) fn name(&self) -> String {
        self.release.as_ref().map_or("two manifests".into(), |release| format!("{}/{release}", self.namespace))
    }

    /// As in `web-1.0.0 → 1.1.0`.
    pub(super) fn chart(&self) -> String {
        match (&self.deployed_chart, &self.rendered_chart) {
            (Some(old), Some(new)) if old != new => {
                let name = lazy_regex::regex_captures!(r"^(.*?-)v?[0-9]+\.", old).map_or("", |(_, name)| name);
                format!("{old} → {}", new.strip_prefix(name).unwrap_or(new))
            }
            (old, new) => old.as_ref().or(new.as_ref()).cloned().unwrap_or_default(),
        }
    }

    /// `Kind/name`, with the namespace where it is not the release's.
    pub(super) fn label(&self, found: &Found) -> String {
        let elsewhere = found.namespace.as_ref().filter(|it| **it != self.namespace);
        elsewhere.map_or_else(|| found.object.clone(), |namespace| format!("{} in {namespace}", found.object))
    }

    pub(super) fn is_about_release(&self, found: &Found) -> bool {
        found.namespace.is_none() && found.object.starts_with("Release/")
    }

    /// The objects that are added, changed and deleted.
    pub(super) fn objects(&self) -> [(&'static str, Vec<String>); 3] {
        let with = |is_it: fn(&str) -> bool| {
            let real = self.findings.iter().filter(|found| found.real && !self.is_about_release(found));
            let mut objects = Vec::from_iter(real.filter(|found| is_it(&found.rule)).map(|found| self.label(found)));
            objects.dedup();
            objects
        };
        [
            ("add", with(|rule| rule == "added")),
            ("change", with(|rule| !matches!(rule, "added" | "removed" | "unverified"))),
            ("delete", self.deleted.iter().filter(|_| self.is_real()).cloned().collect()),
        ]
    }

    /// The needless ones first. A skipped upgrade restarts nothing.
    pub(super) fn restarts(&self) -> Vec<String> {
        let all = self.restarts.iter().filter(|_| self.is_real());
        let (needless, needed): (Vec<_>, Vec<_>) = all.partition(|name| self.needless_restarts.contains(*name));
        needless.into_iter().map(|name| format!("{name} (needless)")).chain(needed.into_iter().cloned()).collect()
    }

    pub(super) fn credentials(&self) -> &[GeneratedField] {
        self.changed_credentials.as_ref().unwrap_or(&self.replaced)
    }
}
