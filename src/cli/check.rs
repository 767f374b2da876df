//! `check`, and the steps that every command with a chart shares with it.

use anyhow::{Result, bail};

use super::exit::{Stop, exit_code};
use super::inputs;
use super::options::Upgrading;
use super::output::{self, Console, Output};
use crate::gather::{CheckResult, NothingToRenew, Request, Sources};
use crate::helm::downloaded;
use crate::helm::line::CommandLine;
use crate::plan::Intent;
use crate::random_values::Keep;
use crate::report::{Report, comment, kubectl, shell_word, text};
use crate::settings::Settings;
use crate::verdict::Verdict;

pub const HELP: &str = "\
Takes the command line of `upgrade`. Exits 0 if it would be skipped, 2 if it is real or would stop, and 1 on an error.

Examples:
  helm nochange check web ./chart -f prod.yaml
  helm nochange check web repo/web --version '^2' -o json";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub upgrading: Upgrading,
    #[command(flatten)]
    pub output: Output,
}

pub fn run(console: &Console, args: &Args, mut line: CommandLine, settings: Settings) -> Result<u8> {
    let policy = args.upgrading.policy()?;
    let mut sources = sources_for(console, &mut line, settings)?;
    let mut gathered = assess(console, &sources, &args.upgrading.request(&line, policy.clone()));
    if gathered.is_err() && follow_records(&mut sources, &mut line) {
        gathered = assess(console, &sources, &args.upgrading.request(&line, policy));
    }
    let gathered = gathered?;
    let mut report = report(console, &gathered, args.upgrading.judging.show_secrets);
    let reviewed = args.upgrading.editing.review.ensure_covers(&report);
    let kept = reviewed.and_then(|()| ensure_kept(&report, &args.upgrading.intent()));
    report.error = kept.as_ref().err().map(ToString::to_string);
    console.append_report(&args.upgrading.judging.report, &report);
    args.output.print(console, &report, &|out| text::write(&report, out), &|out| {
        comment::entry(&report, false, comment::MOST_BYTES, out)
    })?;
    kept.map(|()| exit_code(report.verdict))
}

pub fn sources_for(console: &Console, line: &mut CommandLine, settings: Settings) -> Result<Sources> {
    let mut sources = Sources::new(settings)?;
    sources.helm.buffer_pipes(line)?;
    console.learn(|masker| inputs::teach_line(masker, line, sources.helm.stdin()));
    if let Some(flags) = downloaded::flags(line) {
        console.learn(|masker| masker.add_downloaded(downloaded::values(&sources.helm, flags).ok()));
    }
    Ok(sources)
}

/// For the commands that write nothing. With `--install` Helm would not look further either.
pub fn follow_records(sources: &mut Sources, line: &mut CommandLine) -> bool {
    let is_elsewhere = !line.is_on("install") && line.names(2).first().is_some_and(|name| sources.follow_records(name));
    if is_elsewhere {
        line.take(&["namespace"]);
    }
    is_elsewhere
}

pub fn assess(console: &Console, sources: &Sources, request: &Request) -> Result<CheckResult> {
    let gathered = rendering(console, sources, || sources.assess(request));
    // Helm's error may name an object after a value of `--set`, and that name is no secret.
    if let Some(known) = sources.quotable.borrow().as_ref() {
        console.learn(|masker| masker.learn_public(known));
    }
    gathered.map_err(|error| match error.downcast_ref() {
        Some(idle) => Stop(nothing_to_renew(console, idle)).into(),
        None => error,
    })
}

/// A chart that reads its password back takes whatever the Secret holds, so that is where to rotate it.
fn nothing_to_renew(console: &Console, idle: &NothingToRenew) -> String {
    let Some(secret) = &idle.read_back else { return idle.to_string() };
    let patch = format!(r#"{{"stringData":{{"{}":""#, idle.address.key().unwrap_or("KEY"));
    format!(
        "{idle}. It reads {secret} back with `lookup`. To rotate the value, write a new one there, and then upgrade \
         without --renew:\n  {} patch secret {} --type merge -p {}\"$(openssl rand -hex 16)\"'\"}}}}'",
        kubectl(console.target.borrow().context.as_deref(), &secret.namespace),
        shell_word(&secret.name),
        shell_word(&patch)
    )
}

pub fn rendering<T>(console: &Console, sources: &Sources, work: impl FnOnce() -> T) -> T {
    // A login comes first: the spinner would draw over its prompt, and Helm would start a second one out of sight.
    let _ = sources.cluster();
    let result = output::with_spinner("rendering", work);
    for line in sources.log.take().iter().filter(|_| sources.helm.settings.is_on("debug")) {
        console.say("nochange: debug", line);
    }
    result
}

pub fn report<'a>(console: &Console, gathered: &'a CheckResult, show_secrets: bool) -> Report<'a> {
    let mut report = console.report(&gathered.assessment, show_secrets);
    report.notes.extend(gathered.notes.iter().cloned());
    if let Some(why) = gathered.unanswered.as_ref().filter(|_| gathered.assessment.verdict() == Verdict::Real) {
        report.notes.push(format!("{why}. An upgrade tries again, and stops if that fails too"));
    }
    report.fingerprint.clone_from(&gathered.fingerprint);
    report.add_plan(&gathered.plan);
    report.add_losses(&gathered.losses);
    gathered.copy_failure.iter().for_each(|failure| report.add_copy_failure(failure));
    report.add_answers(&gathered.refusals, &gathered.definitions);
    report
}

/// Under `--keep=required` a stop is an error beforehand too.
pub fn ensure_kept(report: &Report, intent: &Intent) -> Result<()> {
    match report.stop().filter(|_| intent.keep == Keep::Required) {
        Some(stop) => bail!(Stop(format!("--keep=required stops the upgrade, because {stop}"))),
        None => Ok(()),
    }
}
