//! The judge's answer, and what follows from it.

use super::{Change, Finding, Rule, Verdict, regenerated};
use crate::manifest::workload::{PodTemplate, rolls_pods};
use crate::manifest::{Id, Role};

#[derive(Debug)]
pub struct Judgement {
    /// Every object of either side, those without findings too.
    pub changes: Vec<Change>,
    pub about_release: Vec<Finding>,
}

/// A workload whose pods the upgrade would replace, with the findings in its pod template.
pub struct Restart<'a> {
    pub change: &'a Change,
    pub because: Vec<&'a Finding>,
}

impl Restart<'_> {
    pub fn is_needless(&self) -> bool {
        !self.because.iter().any(|finding| finding.real)
    }
}

impl Judgement {
    pub fn findings(&self) -> impl Iterator<Item = (Option<&Change>, &Finding)> {
        let about_objects =
            self.changes.iter().flat_map(|change| change.findings.iter().map(move |finding| (Some(change), finding)));
        self.about_release.iter().map(|finding| (None, finding)).chain(about_objects)
    }

    pub fn verdict(&self) -> Verdict {
        if self.findings().any(|(_, finding)| finding.real) {
            Verdict::Real
        } else if self.findings().any(|(_, finding)| finding.rule != Rule::Drift) {
            Verdict::Spurious
        } else {
            Verdict::Identical
        }
    }

    /// Drift that no upgrade would repair stays a note, or the upgrade would repeat for ever.
    pub(super) fn count_everything(&mut self) {
        let findings = self.changes.iter_mut().flat_map(|change| &mut change.findings).chain(&mut self.about_release);
        for finding in findings.filter(|finding| finding.rule != Rule::Drift) {
            (finding.real, finding.awaits_trace) = (true, false);
        }
    }

    /// Whether a traced render could turn the verdict into a skip.
    pub fn hangs_on_trace(&self) -> bool {
        self.verdict() == Verdict::Real && self.findings().all(|(_, finding)| !finding.real || finding.awaits_trace)
    }

    /// Whether a traced render could excuse any finding at all.
    pub fn could_use_trace(&self) -> bool {
        self.findings().any(|(_, finding)| finding.awaits_trace)
    }

    /// Whether a traced render could show that the upgrade replaces a generated secret.
    pub fn may_replace_generated(&self) -> bool {
        self.findings()
            .any(|(change, finding)| change.is_some_and(|change| regenerated::may_be_credential(change, finding)))
    }

    /// Generated passwords, keys and certificates that a real upgrade would replace.
    pub fn replaced_credentials(&self) -> impl Iterator<Item = (&Id, &Finding)> {
        self.findings().filter_map(|(change, finding)| {
            let change = change.filter(|change| regenerated::holds_credential(change, finding))?;
            (finding.cause == Some(super::Cause::DrawnEveryRender)).then(|| (change.id(), finding))
        })
    }

    pub fn restarts(&self) -> Vec<Restart<'_>> {
        self.changes.iter().filter_map(restart).collect()
    }
}

fn restart(change: &Change) -> Option<Restart<'_>> {
    let (_, new) = change.pair.both().filter(|(_, new)| new.role() == Role::Resource)?;
    let in_template = |finding: &&Finding| finding.alters_object() && finding.path.starts_with(&["spec", "template"]);
    let because: Vec<_> = change.findings.iter().filter(in_template).collect();
    let tree = (!because.is_empty()).then(|| new.tree())?;
    (PodTemplate::of(&new.id, &tree).is_some() && rolls_pods(&new.id, &tree)).then_some(Restart { change, because })
}
