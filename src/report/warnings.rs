//! This module collects the warnings of a report, which say what the user should know before the upgrade runs.

use super::Report;
use super::display::{kubectl, shell_word, some_of};
use crate::manifest::Id;
use crate::manifest::release::Release;
use crate::random_values::{FateReason, Outcome};
use crate::verdict::ruling::WhyChanged;
use crate::verdict::{Finding, Verdict, rules_file};

const PENDING: &str = "another operation on the release is in progress, or was cut off; Helm refuses to upgrade until it ends or is rolled back";

impl Report<'_> {
    /// Returns all warnings, beginning with the one that the upgrade would stop. They are computed anew on each call.
    pub fn warnings(&self) -> Vec<String> {
        let assessment = self.assessment;
        let mut warnings =
            Vec::from_iter(self.stop_message().map(|stop| format!("the upgrade would stop, because {stop}")));
        warnings.extend(self.replaced_warning());
        warnings.extend(self.unheld_warning());
        warnings.extend(self.effect_warnings());
        warnings.extend(self.floating_image_warnings());
        warnings.extend(self.stale_pod_warnings());
        warnings.extend(assessment.needed_install_hooks().into_iter().map(|(hook, workload)| {
            format!(
                "the pods of {} need {}, which is a hook that only an install runs. No upgrade creates it, so create it yourself",
                self.label(workload),
                self.label(hook)
            )
        }));
        if assessment.facts.upgrade().is_some() && assessment.facts.newest.as_ref().is_some_and(Release::is_pending) {
            warnings.push(PENDING.into());
        }
        warnings.extend(assessment.already_existing().into_iter().map(|(id, owner)| match owner {
            Some((name, namespace)) => format!(
                "{} belongs to the release {name} in {namespace}; Helm refuses to upgrade until that one gives it up",
                self.label(id)
            ),
            None => format!(
                "{} exists and belongs to no release; Helm refuses to upgrade without --take-ownership",
                self.label(id)
            ),
        }));
        warnings
    }

    /// Returns the warning that generated values are replaced because the upgrade keeps nothing, or `None` if none is.
    pub fn replaced_warning(&self) -> Option<String> {
        let replaced = self.fates.iter().filter(|fate| fate.outcome == Outcome::Replaced(FateReason::NotKeeping));
        let fields = some_of(replaced.map(|fate| format!("{} of {}", fate.path, self.label(&fate.id))));
        let cure = if self.is_unedited {
            "only the wrapper can keep those (`helm nochange shim env` sets it up)"
        } else {
            "without --keep=false the plugin would keep them"
        };
        (!fields.is_empty()).then(|| format!("the upgrade also replaces generated values, in {fields}; {cure}"))
    }

    /// Returns a warning for each workload that does not restart because a password in its pod template is kept. Plain
    /// Helm would restart it for the new password, and so have it pull its floating image.
    fn floating_image_warnings(&self) -> Vec<String> {
        let (facts, restarts, mut warnings) = (&self.assessment.facts, self.restarts(), Vec::new());
        for change in self.changes().filter(|change| restarts.iter().all(|it| it.change.id() != change.id())) {
            let is_kept =
                |finding: &&Finding| matches!(finding.ruling.why_changed(), Some(WhyChanged::FloatingImage(_)));
            let Some(finding) = change.findings.iter().find(is_kept) else { continue };
            let rule =
                rules_file::entry(facts.release_name(), change.id(), finding.path(), &[]).replace("\n  ", "\n    ");
            warnings.push(format!(
                "the pods of {} will not restart and pull their floating image, because {} is kept. To have each upgrade \
                 replace it, add to .nochange.yaml:\n  renew:\n  {}",
                self.label(change.id()),
                finding.path(),
                rule.trim_end()
            ));
        }
        warnings
    }

    /// Returns a warning for each workload that goes on running with data which the upgrade changes.
    fn stale_pod_warnings(&self) -> Vec<String> {
        if self.verdict != Verdict::Real || self.assessment.facts.upgrade().is_none() {
            return Vec::new();
        }
        let (mut readers, restarts) = (self.assessment.read_at_start(), self.restarts());
        readers.retain(|(workload, _)| restarts.iter().all(|restart| restart.change.id() != *workload));
        let warning = |(workload, sources): (&Id, Vec<&Id>)| {
            format!(
                "{} does not restart, and its pods read {} only when they start. To give them the new values:\n  {} rollout restart {}",
                self.label(workload),
                some_of(sources.into_iter().map(|source| self.label(source))),
                kubectl(self.target.context.as_deref(), &workload.namespace),
                shell_word(&format!("{}/{}", workload.kind.to_lowercase(), workload.name))
            )
        };
        readers.into_iter().map(warning).collect()
    }

    /// Returns the warning that pods restart needlessly because plain Helm runs the upgrade, or `None` if none does.
    fn unheld_warning(&self) -> Option<String> {
        let needless = self.restarts().into_iter().filter(|restart| restart.is_needless());
        let restarts = some_of(needless.map(|restart| self.label(restart.change.id())));
        (self.is_unedited && self.verdict == Verdict::Real && !restarts.is_empty()).then(|| {
            format!("only the wrapper can hold pods (`helm nochange shim env` sets it up); Helm's own upgrade will restart {restarts}")
        })
    }
}
