//! This module is the command `upgrade`, a drop-in for `helm upgrade` that skips a needless upgrade, and loses no
//! credential in a real one.
//!
//! This file checks the upgrade and decides what to do. `edited` runs Helm with the plugin as its post-renderer, and
//! `start` is the one place that starts Helm's upgrade.
//!
//! Three of the project's words are used here. "The copy" is a rewritten copy of the chart that logs its random calls.
//! A "fate" says whether a credential is kept, is replaced or stops the upgrade. To "hold" a workload is to keep its
//! deployed pod template, so that its pods do not restart needlessly.

mod edited;
mod start;

use anyhow::{Result, anyhow, bail};

use super::exit::{SUCCESS, Stop};
use super::options::UpgradingFlags;
use super::output::Console;
use super::{check, panics};
use crate::gather::{CheckResult, RefusedByHelm, Sources};
use crate::helm::NoFolder;
use crate::helm::line::{CommandLine, Flag};
use crate::manifest::emit;
use crate::manifest::release::Release;
use crate::plan::Plan;
use crate::random_values::{Fate, Keep};
use crate::report::{Report, text};
use crate::settings::Settings;
use crate::verdict::{Assessment, Verdict};
use edited::EditedOutcome;
use start::{Permit, UpgradeRun, start_helm};

/// The text below the flags in `upgrade --help`.
pub const HELP: &str = "\
Every other word goes to `helm upgrade` as it is. A skip exits 0; otherwise the exit code is Helm's.
An upgrade that would lose a credential or storage unasked, or fail halfway, stops with exit code 1 and changes nothing.

Examples:
  helm nochange upgrade --install web ./chart -f prod.yaml --wait
  helm nochange upgrade shop ./umbrella --renew Secret/shop-db:password";

/// How often an upgrade is checked, if the release or the render keeps changing under the check.
const MOST_CHECKS: usize = 3;

/// The result of acting on one check.
enum Attempt {
    /// The upgrade was run or skipped, and this is the exit code.
    Done(u8),
    /// Nothing was changed, and the upgrade has to be checked again for this reason.
    Again(String),
}

/// Checks the upgrade, and then skips it, runs it or stops. Returns Helm's exit code, or 0 for a skip. A dry run goes
/// straight to Helm.
pub fn run(console: &Console, options: &UpgradingFlags, mut line: CommandLine, settings: Settings) -> Result<u8> {
    let (policy, intent) = (options.policy()?, options.intent());
    let prints_data =
        line.value("output").is_some_and(|format| format != "table") || options.judging.report.is_stdout();
    console.logs_to_stdout.set(console.target.borrow().is_under_helmfile && !prints_data);
    if line.is_dry_run() {
        if intent.holds() {
            console
                .warn("Helm's dry run shows the upgrade with nothing kept or held; `check` shows it as it would run");
        }
        return start_helm(console, &Sources::new(settings)?, &line, Permit::DryRun);
    }
    let sources = match check::sources_for(console, &mut line, settings.clone()) {
        Err(error) if error.is::<NoFolder>() => {
            return UpgradeRun { console, options, intent, sources: Sources::new(settings)?, line }
                .run_without_verdict(error);
        }
        sources => sources?,
    };
    let run = UpgradeRun { console, options, intent, sources, line };
    let request = options.request(&run.line, policy);
    for checks in 1.. {
        let checked = match panics::as_errors(|| check::assess(console, &run.sources, &request)) {
            Err(error) if error.is::<Stop>() => return Err(error),
            Err(error) => return run.run_without_verdict(error),
            Ok(checked) => checked,
        };
        match run.act_on(&checked, checks == MOST_CHECKS)? {
            Attempt::Done(code) => return Ok(code),
            Attempt::Again(why)
                if checks == MOST_CHECKS
                    && checked.unanswered.is_some()
                    && run.intent.keeps()
                    && !run.intent.is_reviewed =>
            {
                bail!(
                    "{why}, in each of {checks} checks\nWithout that, the upgrade could overwrite what was changed in the \
                 cluster, so nothing was changed. Run it again later, or give --keep=false to run it as plain Helm would."
                )
            }
            Attempt::Again(why) if checks == MOST_CHECKS => {
                return run.run_without_verdict(anyhow!("{why}, in each of {checks} checks"));
            }
            Attempt::Again(why) => console.warn(&format!("checking again, because {why}")),
        }
        run.sources.reconnect();
    }
    unreachable!("the last check returns")
}

impl UpgradeRun<'_> {
    /// Handles a check that failed with `error`. Helm then runs only if that can cost no credential or the user has
    /// given `--keep=false`, and never if the upgrade has to match a review.
    fn run_without_verdict(&self, error: anyhow::Error) -> Result<u8> {
        self.sources.reconnect();
        let permit = match self.intent.keep {
            _ if self.intent.is_reviewed => {
                bail!("{error:#}\nThe upgrade could not be compared with the review, so nothing was changed.")
            }
            Keep::Off => Permit::NotKeeping,
            Keep::On if self.sources.has_nothing_to_lose(&self.line) => Permit::NothingToLose,
            // Plain Helm would meet the same error, so the message does not suggest `--keep=false`.
            _ if error.is::<RefusedByHelm>() => bail!("{error:#}\nNothing was changed."),
            _ => bail!(
                "{error:#}\nThe upgrade could not be checked and might replace credentials, so nothing was changed. \
                 --keep=false runs it as plain Helm would."
            ),
        };
        let reason = self.console.masked(&format!("cannot check this upgrade, so Helm runs it: {error:#}"));
        self.console.warn(&reason);
        self.console.warn("the plugin could not check whether the upgrade loses anything");
        let name = self.line.names(2).first().copied().unwrap_or_default();
        let checked = Assessment::unverified(name, &self.sources.namespace, reason).into();
        let outcome = start_helm(self.console, &self.sources, &self.line, permit);
        self.report_outcome(check::report(self.console, &checked, false), outcome.as_ref().copied());
        outcome
    }

    /// Stops, upgrades, updates the record or skips, as the check says, and appends the outcome to the report file. It
    /// asks for another check if this one is outdated or lacks an answer that the upgrade needs.
    fn act_on(&self, checked: &CheckResult, is_final_attempt: bool) -> Result<Attempt> {
        if let Some(why) = &checked.outdated
            && (self.intent.holds() || self.intent.is_reviewed)
        {
            return Ok(Attempt::Again(why.clone()));
        }
        let would_run = checked.assessment.verdict() == Verdict::Real || checked.plan.records;
        if let Some(why) = &checked.unanswered
            && would_run
            && (self.intent.keeps() || self.intent.is_reviewed)
        {
            return Ok(Attempt::Again(why.clone()));
        }
        // A single failed request is enough to fail the render of the chart's copy, so another check may succeed.
        if !is_final_attempt && checked.plan.fates.iter().any(Fate::lacks_log) {
            return Ok(Attempt::Again("the copy of the chart did not render".into()));
        }
        let mut report = check::report(self.console, checked, self.options.judging.show_secrets);
        let attempt = match report.stop_message() {
            Some(stop) => Err(Stop(format!("the upgrade stops with nothing changed, because {stop}")).into()),
            None if let Err(mismatch) = self.options.editing.review.ensure_covers(&report) => Err(mismatch),
            None if report.verdict == Verdict::Real => self.upgrade(checked, &mut report, is_final_attempt),
            None if checked.plan.records => self.record(checked, &mut report),
            None => self.skip(checked, &report),
        };
        match &attempt {
            Ok(Attempt::Again(_)) => {}
            Ok(Attempt::Done(code)) => self.report_outcome(report, Ok(*code)),
            Err(error) => self.report_outcome(report, Err(error)),
        }
        attempt
    }

    /// Appends the report to the report file, with the error if the upgrade stopped or failed.
    fn report_outcome(&self, mut report: Report, outcome: Result<u8, &anyhow::Error>) {
        report.error = match outcome {
            Ok(SUCCESS) => None,
            Ok(code) => Some(format!("the upgrade failed: Helm exited with {code}")),
            Err(error) if error.is::<Stop>() => Some(error.to_string()),
            Err(error) => Some(self.console.masked(&format!("{error:#}"))),
        };
        report.notes.extend(report.error.clone());
        self.console.append_report(&self.options.judging.report, &report);
    }

    /// Runs a real upgrade, with the plugin as its post-renderer if that is needed.
    fn upgrade(&self, checked: &CheckResult, report: &mut Report, is_final_attempt: bool) -> Result<Attempt> {
        self.console.to_log(|out| text::upgrading(report, out));
        if !checked.refusals.refused.is_empty() {
            // Helm's error quotes the patch that the server refuses, so the secrets in that error have to be masked.
            checked.assessment.facts.teach(self.sources.error_masker.borrow_mut().get_or_insert_default());
        }
        let run_plain = || {
            let permit = if self.intent.keeps() { Permit::NothingToLose } else { Permit::NotKeeping };
            start_helm(self.console, &self.sources, &self.line, permit).map(Attempt::Done)
        };
        let plan = &checked.plan;
        // Without the post-renderer, the upgrade stops if kept or carried values or a review depend on it. Holding pods
        // is not worth a stop.
        let keeps_values = self.intent.keeps() && plan.edits_anything() && !plan.fates.is_empty();
        let requires_post_renderer = keeps_values || !plan.carried.edits.is_empty() || self.intent.is_reviewed;
        let edited =
            if self.needs_post_renderer(checked) { Some(self.run_with_edits(checked, &self.line)?) } else { None };
        let attempt = match edited {
            None => run_plain()?,
            Some(EditedOutcome::Ran(code)) => Attempt::Done(code),
            Some(EditedOutcome::Overtaken(why)) => Attempt::Again(why),
            Some(EditedOutcome::RenderedDifferently(why)) if !is_final_attempt || requires_post_renderer => {
                Attempt::Again(why)
            }
            Some(EditedOutcome::Impossible(why)) if self.intent.is_reviewed => {
                bail!("the upgrade stops with nothing changed, because a review needs the post-renderer, and {why}")
            }
            Some(EditedOutcome::Impossible(why)) if requires_post_renderer => bail!(Stop(format!(
                "the upgrade stops with nothing changed, because deployed values can be kept only by a post-renderer, \
                 and {}\n--keep=false runs the upgrade as plain Helm would, which replaces those values.",
                self.console.masked(&why)
            ))),
            Some(EditedOutcome::RenderedDifferently(why) | EditedOutcome::Impossible(why)) => {
                let what = if plan.edits_anything() { "nothing is held" } else { "Helm runs with no post-renderer" };
                self.console.warn(&format!("{what}, because {why}"));
                report.drop_edits();
                match self.sources.ensure_newest(self.line.release_and_chart()?.0, &checked.assessment.facts.listed()) {
                    Ok(()) => run_plain()?,
                    Err(error) => Attempt::Again(format!("{error:#}")),
                }
            }
        };
        if matches!(attempt, Attempt::Done(SUCCESS)) && self.intent.holds() {
            self.console.to_log(|out| text::held(report, out));
        }
        Ok(attempt)
    }

    /// Runs a needless upgrade with no hooks, only to store its chart and values as `--record` asks. It skips the
    /// upgrade if the post-renderer cannot make the edits.
    fn record(&self, checked: &CheckResult, report: &mut Report) -> Result<Attempt> {
        self.console.to_log(|out| text::recording(report, out));
        let mut line = self.line.without(&["no-hooks"]);
        line.prepend(Flag::with_value("no-hooks", "true"));
        let edited = if checked.plan.edits_anything() { Some(self.run_with_edits(checked, &line)?) } else { None };
        match edited {
            None => start_helm(self.console, &self.sources, &line, Permit::NothingToLose).map(Attempt::Done),
            Some(EditedOutcome::Ran(code)) => Ok(Attempt::Done(code)),
            Some(EditedOutcome::Overtaken(why)) => Ok(Attempt::Again(why)),
            Some(EditedOutcome::RenderedDifferently(why) | EditedOutcome::Impossible(why)) => {
                report.add_plan(&Plan::default());
                report.notes.push(format!("--record leaves the record as it is, because {why}"));
                self.skip(checked, report)
            }
        }
    }

    /// Says that the upgrade is skipped. With `-o json` or `-o yaml`, it also prints the deployed release.
    fn skip(&self, checked: &CheckResult, report: &Report) -> Result<Attempt> {
        let Some(deployed) = &checked.assessment.facts.newest else {
            unreachable!("only a deployed release is skipped")
        };
        let printed = as_helm_prints(deployed, self.line.value("output"))?;
        self.console.to_log(|out| text::skipped(report, out));
        self.console.unmasked(&printed).map(|()| Attempt::Done(SUCCESS))
    }
}

/// Returns the release as `helm upgrade` prints it in JSON or YAML, with its secrets. For the table it returns nothing.
fn as_helm_prints(release: &Release, format: Option<&str>) -> Result<Vec<u8>> {
    Ok(match format {
        None | Some("table") => Vec::new(),
        Some("json") => [release.json.trim_ascii_end(), b"\n"].concat(),
        Some("yaml") => emit::to_yaml(&serde_json::from_slice(&release.json)?).into(),
        Some(other) => bail!("Helm has no output format `{other}`: it takes table, json or yaml"),
    })
}
