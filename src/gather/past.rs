//! This module fetches the facts about an upgrade that has already run, and has them judged.

use anyhow::Result;

use super::{Sources, judge_with_history};
use crate::helm::stored_chart;
use crate::interrupt;
use crate::manifest::flux;
use crate::manifest::release::Release;
use crate::plan::carry;
use crate::verdict::facts::{Facts, Policy, Question};
use crate::verdict::{Assessment, judge};

impl Sources {
    /// Judges the upgrade that led from the revision `earlier` to the revision `later`.
    pub fn judge_past(&self, earlier: Release, later: Release, policy: &Policy) -> Result<Assessment> {
        let facts = Facts::of_releases(Question::PastUpgrade, earlier, later, policy);
        let mut assessment = judge(Facts { old: carry::undone(facts.old), new: carry::undone(facts.new), ..facts })?;
        // Flux writes each manifest anew, so the stored text is not the one that a checksum was made from. Rendering
        // the two stored charts gives that text back.
        if assessment.needs_chart_rerender() {
            let (facts, folder) = (&assessment.facts, interrupt::scratch_folder()?);
            let as_written = |release: &Option<Release>, stored| {
                let rendered = stored_chart::render(&self.helm, release.as_ref()?, &folder).ok()?;
                Some(flux::as_the_chart_wrote(stored, &rendered))
            };
            if let Some(old) = as_written(&facts.newest, &facts.old)
                && let Some(new) = as_written(&facts.rendered, &facts.new)
            {
                assessment = judge(Facts { old, new, ..assessment.facts })?;
            }
            std::fs::remove_dir_all(folder)?;
        }
        if assessment.wants_revision().is_some() { judge_with_history(self, assessment.facts) } else { Ok(assessment) }
    }
}
