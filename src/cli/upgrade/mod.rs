//! `upgrade`: a drop-in for `helm upgrade` that skips what is spurious, and loses no credential in what is real.

mod edited;
mod start;

use anyhow::{Result, anyhow, bail};

use super::exit::{SUCCESS, Stop};
use super::options::Upgrading;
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
use edited::Edited;
use start::{Permit, Run, start_helm};

pub const HELP: &str = "\
Every other word goes to `helm upgrade` as it is. A skip exits 0; otherwise the exit code is Helm's.
An upgrade that would lose a credential or storage unasked, or fail halfway, stops with exit code 1 and changes nothing.

Examples:
  helm nochange upgrade --install web ./chart -f prod.yaml --wait
  helm nochange upgrade shop ./umbrella --renew Secret/shop-db:password";

/// How often an upgrade is checked, if the release or the render keeps changing under the check.
const MOST_CHECKS: usize = 3;

enum Attempt {
    Done(u8),
    /// With the reason for another check. Nothing was changed.
    Again(String),
}

pub fn run(console: &Console, options: &Upgrading, mut line: CommandLine, settings: Settings) -> Result<u8> {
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
            return Run { console, options, intent, sources: Sources::new(settings)?, line }.unjudged(error);
        }
        sources => sources?,
    };
    let run = Run { console, options, intent, sources, line };
    let request = options.request(&run.line, policy);
    for checks in 1.. {
        let gathered = match panics::as_errors(|| check::assess(console, &run.sources, &request)) {
            Err(error) if error.is::<Stop>() => return Err(error),
            Err(error) => return run.unjudged(error),
            Ok(gathered) => gathered,
        };
        match run.act_on(&gathered, checks == MOST_CHECKS)? {
            Attempt::Done(code) => return Ok(code),
            Attempt::Again(why)
                if checks == MOST_CHECKS
                    && gathered.unanswered.is_some()
                    && run.intent.keeps()
                    && !run.intent.is_reviewed =>
            {
                bail!(
                    "{why}, in each of {checks} checks\nWithout that, the upgrade could overwrite what was changed in the \
                 cluster, so nothing was changed. Run it again later, or give --keep=false to run it as plain Helm would."
                )
            }
            Attempt::Again(why) if checks == MOST_CHECKS => {
                return run.unjudged(anyhow!("{why}, in each of {checks} checks"));
            }
            Attempt::Again(why) => console.warn(&format!("checking again, because {why}")),
        }
        run.sources.reconnect();
    }
    unreachable!("the last check returns")
}

impl Run<'_> {
    /// With no verdict, Helm runs only if that can cost no credential.
    fn unjudged(&self, error: anyhow::Error) -> Result<u8> {
        self.sources.reconnect();
        let permit = match self.intent.keep {
            _ if self.intent.is_reviewed => {
                bail!("{error:#}\nThe upgrade could not be compared with the review, so nothing was changed.")
            }
            Keep::Off => Permit::NotKeeping,
            Keep::On if self.sources.has_nothing_to_lose(&self.line) => Permit::NothingToLose,
            // Plain Helm would meet the same error, so `--keep=false` is no way on.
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
        let gathered = Assessment::of_doubt(name, &self.sources.namespace, reason).into();
        let outcome = start_helm(self.console, &self.sources, &self.line, permit);
        self.record_outcome(check::report(self.console, &gathered, false), outcome.as_ref().copied());
        outcome
    }

    fn act_on(&self, gathered: &CheckResult, is_last: bool) -> Result<Attempt> {
        if let Some(why) = gathered.outdated.as_ref().filter(|_| self.intent.holds() || self.intent.is_reviewed) {
            return Ok(Attempt::Again(why.clone()));
        }
        let would_run = gathered.assessment.verdict() == Verdict::Real || gathered.plan.records;
        if let Some(why) =
            gathered.unanswered.as_ref().filter(|_| would_run && (self.intent.keeps() || self.intent.is_reviewed))
        {
            return Ok(Attempt::Again(why.clone()));
        }
        // One failed request fails a render.
        if !is_last && gathered.plan.fates.iter().any(Fate::lacks_log) {
            return Ok(Attempt::Again("the copy of the chart did not render".into()));
        }
        let mut report = check::report(self.console, gathered, self.options.judging.show_secrets);
        let attempt = match report.stop() {
            Some(stop) => Err(Stop(format!("the upgrade stops with nothing changed, because {stop}")).into()),
            None if let Err(mismatch) = self.options.editing.review.ensure_covers(&report) => Err(mismatch),
            None if report.verdict == Verdict::Real => self.upgrade(gathered, &mut report, is_last),
            None if gathered.plan.records => self.record(gathered, &mut report),
            None => self.skip(gathered, &report),
        };
        match &attempt {
            Ok(Attempt::Again(_)) => {}
            Ok(Attempt::Done(code)) => self.record_outcome(report, Ok(*code)),
            Err(error) => self.record_outcome(report, Err(error)),
        }
        attempt
    }

    fn record_outcome(&self, mut report: Report, outcome: Result<u8, &anyhow::Error>) {
        report.error = match outcome {
            Ok(SUCCESS) => None,
            Ok(code) => Some(format!("the upgrade failed: Helm exited with {code}")),
            Err(error) if error.is::<Stop>() => Some(error.to_string()),
            Err(error) => Some(self.console.masked(&format!("{error:#}"))),
        };
        report.notes.extend(report.error.clone());
        self.console.append_report(&self.options.judging.report, &report);
    }

    fn upgrade(&self, gathered: &CheckResult, report: &mut Report, is_last: bool) -> Result<Attempt> {
        self.console.to_log(|out| text::upgrading(report, out));
        if !gathered.refusals.refused.is_empty() {
            // Helm quotes the patch that the server refuses.
            gathered.assessment.facts.teach(self.sources.quotable.borrow_mut().get_or_insert_default());
        }
        let plain = || {
            let permit = if self.intent.keeps() { Permit::NothingToLose } else { Permit::NotKeeping };
            start_helm(self.console, &self.sources, &self.line, permit).map(Attempt::Done)
        };
        let plan = &gathered.plan;
        // A hold is worth no stop.
        let keeps_values = self.intent.keeps() && plan.edits_anything() && !plan.fates.is_empty();
        let is_needed = keeps_values || !plan.carried.edits.is_empty() || self.intent.is_reviewed;
        let attempt = match self
            .needs_post_renderer(gathered)
            .then(|| self.with_edits(gathered, &self.line))
            .transpose()?
        {
            None => plain()?,
            Some(Edited::Ran(code)) => Attempt::Done(code),
            Some(Edited::Overtaken(why)) => Attempt::Again(why),
            Some(Edited::RenderedOtherwise(why)) if !is_last || is_needed => Attempt::Again(why),
            Some(Edited::Impossible(why)) if self.intent.is_reviewed => {
                bail!("the upgrade stops with nothing changed, because a review needs the post-renderer, and {why}")
            }
            Some(Edited::Impossible(why)) if is_needed => bail!(Stop(format!(
                "the upgrade stops with nothing changed, because deployed values can be kept only by a post-renderer, \
                 and {}\n--keep=false runs the upgrade as plain Helm would, which replaces those values.",
                self.console.masked(&why)
            ))),
            Some(Edited::RenderedOtherwise(why) | Edited::Impossible(why)) => {
                let what = if plan.edits_anything() { "nothing is held" } else { "Helm runs with no post-renderer" };
                self.console.warn(&format!("{what}, because {why}"));
                report.drop_edits();
                match self.sources.ensure_newest(self.line.release_and_chart()?.0, &gathered.assessment.facts.listed())
                {
                    Ok(()) => plain()?,
                    Err(error) => Attempt::Again(format!("{error:#}")),
                }
            }
        };
        if matches!(attempt, Attempt::Done(SUCCESS)) && self.intent.holds() {
            self.console.to_log(|out| text::held(report, out));
        }
        Ok(attempt)
    }

    fn record(&self, gathered: &CheckResult, report: &mut Report) -> Result<Attempt> {
        self.console.to_log(|out| text::recording(report, out));
        let mut line = self.line.without(&["no-hooks"]);
        line.prepend(Flag::with_value("no-hooks", "true"));
        match gathered.plan.edits_anything().then(|| self.with_edits(gathered, &line)).transpose()? {
            None => start_helm(self.console, &self.sources, &line, Permit::NothingToLose).map(Attempt::Done),
            Some(Edited::Ran(code)) => Ok(Attempt::Done(code)),
            Some(Edited::Overtaken(why)) => Ok(Attempt::Again(why)),
            Some(Edited::RenderedOtherwise(why) | Edited::Impossible(why)) => {
                report.add_plan(&Plan::default());
                report.notes.push(format!("--record leaves the record as it is, because {why}"));
                self.skip(gathered, report)
            }
        }
    }

    fn skip(&self, gathered: &CheckResult, report: &Report) -> Result<Attempt> {
        let Some(deployed) = &gathered.assessment.facts.deployed else {
            unreachable!("only a deployed release is skipped")
        };
        let printed = as_helm_prints(deployed, self.line.value("output"))?;
        self.console.to_log(|out| text::skipped(report, out));
        self.console.unmasked(&printed).map(|()| Attempt::Done(SUCCESS))
    }
}

fn as_helm_prints(release: &Release, format: Option<&str>) -> Result<Vec<u8>> {
    Ok(match format {
        None | Some("table") => Vec::new(),
        Some("json") => [release.json.trim_ascii_end(), b"\n"].concat(),
        Some("yaml") => emit::to_yaml(&serde_json::from_slice(&release.json)?).into(),
        Some(other) => bail!("Helm has no output format `{other}`: it takes table, json or yaml"),
    })
}
