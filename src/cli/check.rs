//! This module is the command `check`, which gives the verdict on an upgrade without running it. It also has the steps
//! that the other commands with a chart share with it.

use anyhow::{Result, bail};

use super::exit::{Stop, exit_code};
use super::inputs;
use super::options::UpgradingFlags;
use super::output::{self, Console, OutputFlag};
use crate::gather::{CheckResult, NothingToRenew, Request, Sources};
use crate::helm::downloaded;
use crate::helm::line::CommandLine;
use crate::mask::Age;
use crate::plan::Intent;
use crate::random_values::Keep;
use crate::report::{Report, comment, kubectl, printable, shell_word, text};
use crate::settings::Settings;
use crate::verdict::Verdict;

/// The text below the flags in `check --help`.
pub const HELP: &str = "\
Takes the command line of `upgrade`. Exits 0 if it would be skipped, 2 if it is real or would stop, and 1 on an error.

Examples:
  helm nochange check web ./chart -f prod.yaml
  helm nochange check web repo/web --version '^2' -o json";

/// The flags of `check`, which `explain` takes too.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub upgrading: UpgradingFlags,
    #[command(flatten)]
    pub output: OutputFlag,
}

/// Checks the upgrade and prints the report. Returns the exit code 2 for a real upgrade, and 0 for one to skip.
pub fn run(console: &Console, args: &Args, mut line: CommandLine, settings: Settings) -> Result<u8> {
    let policy = args.upgrading.policy()?;
    let mut sources = sources_for(console, &mut line, settings)?;
    let mut checked = assess(console, &sources, &args.upgrading.request(&line, policy.clone()));
    if checked.is_err() && follow_records(&mut sources, &mut line) {
        checked = assess(console, &sources, &args.upgrading.request(&line, policy));
    }
    let checked = checked?;
    let mut report = report(console, &checked, args.upgrading.judging.show_secrets);
    let reviewed = args.upgrading.editing.review.ensure_covers(&report);
    let may_run = reviewed.and_then(|()| ensure_kept(&report, &args.upgrading.intent()));
    report.error = may_run.as_ref().err().map(ToString::to_string);
    console.append_report(&args.upgrading.judging.report, &report);
    args.output.print(console, &report, &|out| text::write(&report, out), &|out| {
        comment::entry(&report, false, comment::MOST_BYTES, out)
    })?;
    may_run.map(|()| exit_code(report.verdict))
}

/// Returns the access to Helm and the cluster for this command line.
///
/// It also points `line` at copies of the pipes that it names, so that Helm can read them more than once, and teaches
/// the masker the secrets in the values.
pub fn sources_for(console: &Console, line: &mut CommandLine, settings: Settings) -> Result<Sources> {
    let mut sources = Sources::new(settings)?;
    sources.helm.buffer_pipes(line)?;
    console.learn(|masker| inputs::teach_line(masker, line, sources.helm.stdin()));
    if let Some(flags) = downloaded::flags(line) {
        console.learn(|masker| masker.add_downloaded(downloaded::values(&sources.helm, flags).ok()));
    }
    Ok(sources)
}

/// Switches to the namespace that holds the release's records, if they are not in the release's own, as Flux allows.
/// Tells whether it switched, in which case `line` has lost its `--namespace`.
///
/// Only the commands that write nothing use this. It does nothing with `--install`, since Helm would not look further
/// either.
pub fn follow_records(sources: &mut Sources, line: &mut CommandLine) -> bool {
    let is_elsewhere = !line.is_on("install") && line.names(2).first().is_some_and(|name| sources.follow_records(name));
    if is_elsewhere {
        line.take(&["namespace"]);
    }
    is_elsewhere
}

/// Runs one check of the upgrade. If `--renew` names nothing that the chart generates, the error is a `Stop`.
pub fn assess(console: &Console, sources: &Sources, request: &Request) -> Result<CheckResult> {
    let checked = while_rendering(console, sources, || sources.assess(request));
    // Helm's error may name an object after a value of `--set`, and that name is no secret.
    if let Some(known) = sources.error_masker.borrow().as_ref() {
        console.learn(|masker| masker.learn_public(known));
    }
    if let Ok(checked) = &checked
        && checked.assessment.facts.rendered.as_ref().is_some_and(|release| release.chart.is_none())
    {
        console.learn(|masker| inputs::teach_defaults(masker, &sources.helm, request.line, Age::New));
    }
    checked.map_err(|error| match error.downcast_ref() {
        Some(mistake) => Stop(nothing_to_renew(console, mistake)).into(),
        None => error,
    })
}

/// Returns the message for a `--renew` that names no generated value. A chart that reads its password back takes
/// whatever the Secret holds, so in that case the message shows how to rotate it there.
fn nothing_to_renew(console: &Console, mistake: &NothingToRenew) -> String {
    let Some((secret, keys)) = &mistake.read_back else { return mistake.to_string() };
    let key = match (mistake.address.key(), &keys[..]) {
        (Some(key), _) if keys.iter().any(|known| known == key) => key,
        (None, [only]) => only,
        _ => {
            let keys = printable(&keys.join(", ")).to_string();
            return format!(
                "{mistake}. It reads {secret} back with `lookup`. To see how to rotate a value there, give --renew \
                 {secret}:KEY with one of its keys: {keys}"
            );
        }
    };
    let patch = format!(r#"{{"stringData":{{"{key}":""#);
    format!(
        "{mistake}. It reads {secret} back with `lookup`. To rotate the value, write a new one there, and then upgrade \
         without --renew:\n  {} patch secret {} --type merge -p {}\"$(openssl rand -hex 16)\"'\"}}}}'",
        kubectl(console.target.borrow().context.as_deref(), &secret.namespace),
        shell_word(&secret.name),
        shell_word(&patch)
    )
}

/// Logs in to the cluster, and runs `work` behind a spinner. With `--debug`, it then prints which renders were used.
pub fn while_rendering<T>(console: &Console, sources: &Sources, work: impl FnOnce() -> T) -> T {
    // A login comes first: the spinner would draw over its prompt, and Helm would start a second one out of sight.
    let _ = sources.cluster();
    let result = output::with_spinner("rendering", work);
    let log = sources.log.take();
    if sources.helm.settings.is_on("debug") {
        for line in &log {
            console.say("nochange: debug", line);
        }
    }
    result
}

/// Builds the report of a check, with its notes, its plan, its losses and the API server's answers.
pub fn report<'a>(console: &Console, checked: &'a CheckResult, show_secrets: bool) -> Report<'a> {
    let mut report = console.report(&checked.assessment, show_secrets);
    report.notes.extend(checked.notes.iter().cloned());
    if let Some(why) = &checked.unanswered
        && checked.assessment.verdict() == Verdict::Real
    {
        report.notes.push(format!("{why}. An upgrade tries again, and stops if that fails too"));
    }
    report.fingerprint.clone_from(&checked.fingerprint);
    report.add_plan(&checked.plan);
    report.add_losses(&checked.losses);
    if let Some(failure) = &checked.copy_failure {
        report.add_copy_failure(failure);
    }
    report.add_refusals_and_crds(&checked.refusals, &checked.crds);
    report
}

/// Fails if the upgrade would stop and `--keep=required` is given. That flag makes a stop an error already in `check`
/// and `diff`.
pub fn ensure_kept(report: &Report, intent: &Intent) -> Result<()> {
    if let Some(stop) = report.stop_message()
        && intent.keep == Keep::Required
    {
        bail!(Stop(format!("--keep=required stops the upgrade, because {stop}")));
    }
    Ok(())
}
