//! `check`, and the steps that every command with a chart shares with it.

use anyhow::Result;

use super::exit::exit_code;
use super::inputs;
use super::options::Upgrading;
use super::output::{self, Console, Output};
use crate::gather::{Gathered, Request, Sources};
use crate::helm::line::Line;
use crate::plan::hold::{Hold, Holds};
use crate::report::{Report, markdown, text};
use crate::settings::Settings;

pub const HELP: &str = "\
Takes the command line of `upgrade`. Exits 0 if it would be skipped, 2 if it is real, and 1 on an error.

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

pub fn run(console: &Console, args: &Args, mut line: Line, settings: Settings) -> Result<u8> {
    let policy = args.upgrading.policy()?;
    let sources = sources_for(console, &mut line, settings)?;
    let gathered = assess(&sources, &args.upgrading.request(&line, policy))?;
    let (report, _) = report(console, &gathered, &args.upgrading);
    console.append_report(args.upgrading.judging.report.as_deref(), &report);
    args.output
        .print(console, &report, &|out| text::write(&report, out), &|out| markdown::write(&report, false, out))?;
    Ok(exit_code(report.verdict))
}

pub fn sources_for(console: &Console, line: &mut Line, settings: Settings) -> Result<Sources> {
    let mut sources = Sources::new(settings)?;
    sources.helm.buffer_pipes(line)?;
    console.learn(|masker| inputs::teach_line(masker, line, sources.helm.stdin()));
    Ok(sources)
}

pub fn assess(sources: &Sources, request: &Request) -> Result<Gathered> {
    output::with_spinner("rendering", || sources.assess(request))
}

/// The report on an upgrade, and what `--hold` would hold in it.
pub fn report<'a>(console: &Console, gathered: &'a Gathered, options: &Upgrading) -> (Report<'a>, Vec<Hold>) {
    let mut report = console.report(&gathered.assessment, options.judging.show_secrets);
    let Holds { holds, refused } = if options.hold { Holds::of(&gathered.assessment) } else { Holds::default() };
    report.held = holds.iter().map(|hold| hold.edit.id.clone()).collect();
    report.notes.extend(gathered.notes.iter().cloned());
    report.notes.extend(refused.iter().map(|(id, reason)| format!("{id} is not held: {reason}")));
    (report, holds)
}
