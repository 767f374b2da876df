//! This module runs Helm with the plugin as its post-renderer, and deals with what follows if that upgrade fails.

use anyhow::Result;

use super::start::{Permit, UpgradeRun, start_helm};
use crate::cli::exit::SUCCESS;
use crate::gather::{CheckResult, RollbackRepair};
use crate::helm::line::CommandLine;
use crate::helm::post_renderer::{EditedUpgrade, MISREADS_JOINED_SEPARATORS, PostRenderOutcome};

/// The outcome of an upgrade with the plugin as its post-renderer. In every case but `Ran`, nothing was changed, and
/// the text says why.
pub enum EditedOutcome {
    /// Helm ran, and exited with this code.
    Ran(u8),
    /// Another upgrade may have come between the check and Helm.
    Overtaken(String),
    /// Helm did not render an object as it did for the check, so the plan does not fit.
    RenderedDifferently(String),
    /// No further try would get the post-renderer to run.
    Impossible(String),
}

impl UpgradeRun<'_> {
    /// Tells whether there is an edit to make, a review to hold the render against, or a credential
    /// that another pipeline could generate in the meantime.
    pub(super) fn needs_post_renderer(&self, CheckResult { assessment, plan, .. }: &CheckResult) -> bool {
        let facts = &assessment.facts;
        let generates = || match facts.installed() {
            Some(_) => !plan.fates.is_empty() || plan.adds_credential,
            None => !self.sources.generates_nothing(&self.line),
        };
        // Helm takes an empty answer for a failure of the post-renderer.
        let has_objects = !facts.new.resources().is_empty();
        plan.edits_anything() || (has_objects && (self.intent.is_reviewed || (self.intent.keeps() && generates())))
    }

    /// Runs the upgrade with a post-renderer that carries out the check's plan. If Helm fails, it finds out whether the
    /// post-renderer was the cause, and mends an automatic rollback.
    pub(super) fn run_with_edits(&self, checked: &CheckResult, line: &CommandLine) -> Result<EditedOutcome> {
        let (helm, plan) = (&self.sources.helm, &checked.plan);
        let edited = match EditedUpgrade::prepare(helm, line, &checked.assessment.facts, plan) {
            Ok(edited) => edited,
            Err(error) => {
                return Ok(EditedOutcome::Impossible(format!("the plugin cannot run as the post-renderer: {error:#}")));
            }
        };
        let code = start_helm(self.console, &self.sources, line, Permit::Plan(&edited))?;
        if code == SUCCESS {
            // Helm's own notes would show values that were never applied, so the plan's notes are printed.
            let prints_notes = !line.is_on("hide-notes") && line.value("output").is_none_or(|format| format == "table");
            if let Some(notes) = &plan.notes
                && prints_notes
            {
                let notes = notes[usize::from(line.is_on("render-subchart-notes"))].trim();
                self.console.unmasked(format!("NOTES:\n{notes}\n").as_bytes())?;
            }
            return Ok(EditedOutcome::Ran(code));
        }
        let version = helm.version()?;
        Ok(match edited.ending()? {
            PostRenderOutcome::OtherRevision(why) => EditedOutcome::Overtaken(why),
            PostRenderOutcome::OtherRender(id) => {
                EditedOutcome::RenderedDifferently(format!("{id} is not rendered as it was for the check"))
            }
            PostRenderOutcome::NeverRan | PostRenderOutcome::JoinedSeparator
                if MISREADS_JOINED_SEPARATORS.contains(&version) =>
            {
                EditedOutcome::Impossible(format!(
                    "Helm {version} could not give the chart to a post-renderer. That happens if a template joins \
                     `---` to the next line, which Helm {} mends",
                    MISREADS_JOINED_SEPARATORS.end
                ))
            }
            PostRenderOutcome::NeverRan | PostRenderOutcome::JoinedSeparator => EditedOutcome::Ran(code),
            PostRenderOutcome::Ran => {
                if line.is_on("atomic") || line.is_on("rollback-on-failure") {
                    self.mend_rollback(checked, line);
                }
                EditedOutcome::Ran(code)
            }
        })
    }

    /// Finishes Helm's automatic rollback if that failed, patches back the kept values that it replaced, and tells the
    /// user. A failure here only warns, since the upgrade has failed already.
    fn mend_rollback(&self, CheckResult { assessment, plan, .. }: &CheckResult, line: &CommandLine) {
        let RollbackRepair { finished, fields } = match self.sources.mend_rollback(line, &assessment.facts, plan) {
            Ok(mended) => mended,
            Err(error) => {
                return self.console.warn(&format!(
                    "Helm's rollback may have put recorded values in place of the kept ones, and that could not be \
                     checked: {error:#}"
                ));
            }
        };
        match finished {
            Some((target, Ok(()))) => {
                self.console.say("nochange", &format!("finished the rollback to revision {target}"))
            }
            Some((target, Err(error))) => {
                self.console.warn(&format!("the rollback to revision {target} could not be finished: {error:#}"))
            }
            None => {}
        }
        let failed = assessment.facts.rendered.as_ref().map_or(0, |release| release.revision);
        for (id, path, outcome) in fields {
            match outcome {
                Ok(()) => {
                    self.console.say("nochange", &format!("patched {id} {path} back to its value before the upgrade"))
                }
                Err(error) => self.console.warn(&format!(
                    "{id} {path} may have the recorded value since the rollback, and could not be patched back: \
                     {error:#}. The manifest of revision {failed} holds the value that it had before"
                )),
            }
        }
    }
}
