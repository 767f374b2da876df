//! The sentences that the text and the Markdown reports share.

use std::collections::{BTreeMap, BTreeSet};

use super::display::{count, name_of, some_of};
use super::{Report, Subject};
use crate::manifest::Id;
use crate::manifest::release::Release;
use crate::verdict::{Finding, Restart, Rule, Verdict};

/// A titled list of names, each with a remark.
pub type Section = (&'static str, Vec<(String, String)>);

/// The last key of a label or annotation, or else the whole path.
pub fn short_path(finding: &Finding) -> String {
    match finding.path.keys().as_slice() {
        [.., "labels" | "annotations", key] => (*key).to_owned(),
        _ => finding.path.to_string(),
    }
}

impl<'a> Report<'a> {
    /// What follows the verdict on the first line.
    pub(super) fn headline(&self) -> String {
        let objects = count(self.changes().filter(|change| change.is_real()).count(), "object");
        let any_object = self.changes().any(|change| change.is_real());
        let name = self.release().map_or("", |release| &release.name);
        let revision = self.release().map_or(0, |release| release.revision);
        match (self.subject, self.verdict) {
            (Subject::Manifests, Verdict::Identical) => "the manifests are the same".into(),
            (Subject::Manifests, Verdict::Spurious) => "the manifests differ in nothing that matters".into(),
            (Subject::Manifests, Verdict::Real) => format!("the manifests differ in {objects}"),
            (Subject::StoredRevision, Verdict::Identical) => format!("revision {revision} of {name} changed nothing"),
            (Subject::StoredRevision, Verdict::Spurious) => {
                format!("revision {revision} of {name} changed nothing that matters")
            }
            (Subject::StoredRevision, Verdict::Real) => format!("revision {revision} of {name} changed {objects}"),
            (_, Verdict::Identical) => format!("upgrading {name} would change nothing"),
            (_, Verdict::Spurious) => format!("upgrading {name} would change nothing that matters"),
            (_, Verdict::Real) if any_object => format!("upgrading {name} is needed for {objects}"),
            (_, Verdict::Real) => format!("upgrading {name} is needed"),
        }
    }

    pub(super) fn release_reasons(&self) -> impl Iterator<Item = &'a str> {
        self.assessment.judgement.about_release.iter().filter(|finding| finding.real).map(|finding| &*finding.reason)
    }

    pub(super) fn restarts(&self) -> Vec<Restart<'a>> {
        let mut restarts = self.assessment.judgement.restarts();
        restarts.retain(|restart| !self.held.contains(restart.change.id()));
        restarts
    }

    /// One line for each rule that excused something.
    pub(super) fn noise(&self) -> Vec<(String, String)> {
        let mut by_rule: BTreeMap<Rule, (BTreeSet<String>, Vec<&Id>)> = BTreeMap::new();
        for (change, finding) in
            self.assessment.judgement.findings().filter(|(_, finding)| !finding.real && finding.rule != Rule::Drift)
        {
            let (details, objects) = by_rule.entry(finding.rule).or_default();
            let by_reason = finding.path.is_empty() || finding.rule == Rule::Ignored;
            details.insert(if by_reason { finding.reason.to_string() } else { short_path(finding) });
            objects.extend(change.map(|change| change.id()).filter(|id| objects.last() != Some(id)));
        }
        let line = |(rule, (details, objects)): (Rule, (BTreeSet<String>, Vec<&Id>))| {
            let place = match objects.as_slice() {
                [] => String::new(),
                [id] => format!(" ({})", self.label(id)),
                _ => format!(" ({})", count(objects.len(), "object")),
            };
            (name_of(rule), some_of(details) + &place)
        };
        by_rule.into_iter().map(line).collect()
    }

    pub(super) fn restart_sections(&self) -> [Section; 2] {
        let restarts = self.restarts().into_iter().map(|restart| {
            let causes = restart
                .because
                .iter()
                .filter(|finding| finding.real || restart.is_needless())
                .map(|finding| short_path(finding));
            (
                self.label(restart.change.id()),
                format!("{}{}", if restart.is_needless() { "for nothing: " } else { "" }, some_of(causes)),
            )
        });
        let title = match (self.subject, self.verdict) {
            (Subject::StoredRevision, _) => "Restarted",
            (_, Verdict::Real) => "Restarts",
            _ => "A plain upgrade would restart",
        };
        [
            (title, restarts.collect()),
            ("Held", self.held.iter().map(|id| (self.label(id), "keeps its pod template".into())).collect()),
        ]
    }

    /// All that follows the real changes.
    pub(super) fn sections(&self) -> Vec<Section> {
        let unrepaired =
            self.assessment.judgement.findings().filter(|(_, finding)| finding.rule == Rule::Drift && !finding.real);
        let unrepaired = unrepaired.filter_map(|(change, finding)| {
            Some((self.label(change?.id()), format!("{}: {}", finding.path, finding.reason)))
        });
        let hooks = self.hooks().into_iter().map(|(id, events)| (self.label(id), events));
        let mut sections = Vec::from(self.restart_sections());
        sections.extend([
            ("Deleted", self.deleted().map(|id| (self.label(id), String::new())).collect()),
            (
                if self.verdict == Verdict::Real { "Hooks that would run" } else { "Hooks that a skip does not run" },
                hooks.collect(),
            ),
            ("Drift that stays", unrepaired.collect()),
            ("Excused", self.noise()),
        ]);
        sections.retain(|(_, rows)| !rows.is_empty());
        sections
    }

    /// What a skip leaves as it was.
    pub(super) fn left_as_it_was(&self) -> Option<String> {
        let deployed = self
            .assessment
            .deployed
            .as_ref()
            .filter(|_| self.verdict != Verdict::Real && matches!(self.subject, Subject::Upgrade { .. }))?;
        let chart = match (deployed.chart_label(), self.assessment.rendered.as_ref().and_then(Release::chart_label)) {
            (Some(old), Some(new)) if old != new => format!(", with chart {old} on record and not {new}"),
            (Some(old), _) => format!(", with chart {old}"),
            (None, _) => String::new(),
        };
        Some(format!("the release stays at revision {}{chart}", deployed.revision))
    }
}
