//! This module makes the headline and the sections that the reports for a terminal share, some of whose words the
//! Markdown uses too.
//!
//! A difference is *excused* if a rule has found it harmless. A workload is *held* if it keeps its deployed pod
//! template, so that its pods do not restart.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Report;
use super::display::{count, some_of};
use crate::manifest::Id;
use crate::manifest::release::Release;
use crate::plan::hold::Holds;
use crate::verdict::facts::Question;
use crate::verdict::ruling::Rule;
use crate::verdict::{Finding, Restart, Verdict};

/// A titled list of names, each with a remark.
pub type Section = (&'static str, Vec<(String, String)>);

/// Returns the key alone if the finding is about a label or an annotation, and else its whole path.
pub fn short_path(finding: &Finding) -> String {
    match finding.path().keys().as_slice() {
        [.., "labels" | "annotations", key] => (*key).to_owned(),
        _ => finding.path().to_string(),
    }
}

/// Returns what a rule excuses, in words for a reader who does not know the rules.
pub fn in_words(rule: Rule) -> &'static str {
    match rule {
        Rule::Formatting => "formatting",
        Rule::Equivalent => "values that mean the same",
        Rule::VersionLabel => "version labels",
        Rule::FluxLabel => "Flux's labels",
        Rule::Hook => "hooks",
        Rule::Checksum => "checksums of unchanged data",
        Rule::Regenerated => "generated values",
        Rule::Ignored => "fields that you ignore",
        Rule::UnusedValues => "unused values",
    }
}

impl<'a> Report<'a> {
    /// Returns the sentence that follows the verdict on the report's first line.
    pub(super) fn headline(&self) -> String {
        let [changed, regenerated] = self.assessment.real_changes();
        let (mut objects, any_object) = (count(changed.len(), "object"), !changed.is_empty());
        if !regenerated.is_empty() {
            objects += &format!(", and generates new values for {} more", regenerated.len());
        }
        let (name, revision) = (self.name(), self.release().map_or(0, |release| release.revision));
        let nothing = if self.verdict == Verdict::Identical { "nothing" } else { "nothing that matters" };
        match (&self.assessment.facts.question, self.verdict) {
            (Question::Upgrade(_), Verdict::Real) if any_object => format!("upgrading {name} is needed for {objects}"),
            (Question::Upgrade(_), Verdict::Real) => format!("upgrading {name} is needed"),
            (Question::Upgrade(_), _) => format!("upgrading {name} would change {nothing}"),
            (Question::PastUpgrade, Verdict::Real) => format!("revision {revision} of {name} changed {objects}"),
            (Question::PastUpgrade, _) => format!("revision {revision} of {name} changed {nothing}"),
            (_, Verdict::Identical) => "the manifests are the same".into(),
            (_, Verdict::Spurious) => format!("the manifests differ in {nothing}"),
            (_, Verdict::Real) => format!("the manifests differ in {objects}"),
        }
    }

    /// Returns the reasons why the upgrade is real that are about the release as a whole, such as changed values.
    pub(super) fn release_reasons(&self) -> impl Iterator<Item = String> {
        self.assessment.about_release.iter().filter_map(|finding| finding.ruling.why_real()).map(ToString::to_string)
    }

    /// Returns the workloads whose pods the upgrade would restart if it ran. Held workloads are left out.
    pub(super) fn restarts(&self) -> Vec<Restart<'a>> {
        let (mut restarts, held) = (self.assessment.restarts(), HashSet::<&Id>::from_iter(&self.held));
        restarts.retain(|restart| !held.contains(restart.change.id()));
        restarts
    }

    /// Returns the workloads whose restart delivers nothing: neither a change of the pod, nor one of anything that it
    /// depends on.
    pub(super) fn needless_restarts(&self) -> Vec<&'a Id> {
        let refused =
            LazyCell::new(|| HashSet::<Id>::from_iter(Holds::of(self.assessment).not_held.into_iter().map(|it| it.0)));
        let idle = self.restarts().into_iter().filter(Restart::is_needless).map(|restart| restart.change.id());
        idle.filter(|id| !refused.contains(id)).collect()
    }

    /// Returns a row for each rule that excused something: the rule in words, and the fields and objects that it
    /// excused.
    pub(super) fn excused_rows(&self) -> Vec<(String, String)> {
        let mut by_rule: BTreeMap<Rule, (BTreeSet<String>, Vec<&Id>)> = BTreeMap::new();
        for (change, finding) in self.assessment.findings() {
            if finding.is_real() {
                continue;
            }
            let Some(rule) = finding.ruling.rule() else { continue };
            let (details, objects) = by_rule.entry(rule).or_default();
            let by_reason = finding.path().is_empty() || rule == Rule::Ignored;
            details.insert(if by_reason { finding.ruling.to_string() } else { short_path(finding) });
            objects.extend(change.map(|change| change.id()).filter(|id| objects.last() != Some(id)));
        }
        let line = |(rule, (details, objects)): (Rule, (BTreeSet<String>, Vec<&Id>))| {
            let place = match objects.as_slice() {
                [] => String::new(),
                [id] => format!(" ({})", self.label(id)),
                _ => format!(" ({})", count(objects.len(), "object")),
            };
            (in_words(rule).to_owned(), some_of(details) + &place)
        };
        by_rule.into_iter().map(line).collect()
    }

    /// Returns two sections: the workloads that restart, each with the fields that cause it, and those that are held.
    pub(super) fn restart_sections(&self) -> [Section; 2] {
        let needless = HashSet::<&Id>::from_iter(self.needless_restarts());
        let restarts = self.restarts().into_iter().map(|restart| {
            let causes = restart.because.iter().filter(|finding| finding.is_real() || restart.is_needless());
            let lead = if needless.contains(restart.change.id()) { "needlessly: " } else { "" };
            (self.label(restart.change.id()), format!("{lead}{}", some_of(causes.map(|finding| short_path(finding)))))
        });
        let title = match (self.is_past(), self.verdict) {
            (true, _) => "Restarted",
            (_, Verdict::Real) => "Restarts",
            _ => "A plain upgrade would restart",
        };
        [
            (title, restarts.collect()),
            ("Held", self.held.iter().map(|id| (self.label(id), "keeps its pod template".into())).collect()),
        ]
    }

    /// Returns the sections that follow the real changes, in their order. Empty ones are left out.
    pub(super) fn sections(&self) -> Vec<Section> {
        let unrepaired = self.assessment.findings().filter(|(_, finding)| finding.is_note());
        let unrepaired = unrepaired.filter_map(|(change, finding)| {
            Some((self.label(change?.id()), format!("{}: {}", finding.path(), finding.ruling)))
        });
        let hooks = self.assessment.hooks().into_iter().map(|(id, events)| (self.label(id), events.join(", ")));
        let [_, regenerated] = self.assessment.real_changes();
        let regenerated = regenerated.into_iter().map(|change| {
            (
                self.label(change.id()),
                some_of(change.findings.iter().filter(|finding| finding.is_real()).map(short_path)),
            )
        });
        let mut sections = vec![("Also changed, because the chart generates these values anew", regenerated.collect())];
        sections.extend(self.keep_sections());
        sections.push(("Left as a controller set it", self.carried_rows()));
        sections.extend(self.restart_sections());
        sections.extend([
            ("Deleted", self.assessment.deleted().map(|id| (self.label(id), String::new())).collect()),
            (
                if self.verdict == Verdict::Real { "Hooks that would run" } else { "Hooks that a skip does not run" },
                hooks.collect(),
            ),
            ("Drift that stays", unrepaired.collect()),
            ("Differences that do not matter", self.excused_rows()),
        ]);
        sections.retain(|(_, rows)| !rows.is_empty());
        sections
    }

    /// Returns the sentence that says which revision and chart are on record after a skip, or after `--record`. Returns
    /// `None` if the upgrade is real, or if the report is not about upgrading a deployed release.
    pub(super) fn record_in_words(&self) -> Option<String> {
        let facts = &self.assessment.facts;
        if facts.upgrade().is_none() || self.verdict == Verdict::Real {
            return None;
        }
        let deployed = facts.newest.as_ref()?;
        if self.records {
            let chart = facts.rendered.as_ref()?.chart_label()?;
            return Some(format!(
                "--record stores revision {} with chart {chart}, with no restart and no hook",
                deployed.revision + 1
            ));
        }
        let chart = match (deployed.chart_label(), facts.rendered.as_ref().and_then(Release::chart_label)) {
            (Some(old), Some(new)) if old != new => format!(", with chart {old} on record and not {new}"),
            (Some(old), _) => format!(", with chart {old}"),
            (None, _) => String::new(),
        };
        Some(format!("the release stays at revision {}{chart}", deployed.revision))
    }
}
