//! `check`, and the steps that every command with a chart shares with it.

use std::fs;

use anyhow::Result;
use serde_json::Value;

use super::exit::exit_code;
use super::options::Upgrading;
use super::output::{self, Output};
use crate::gather::{Gathered, Request, Sources};
use crate::helm::line::{Line, SET_FLAGS};
use crate::manifest::yaml;
use crate::mask::{Age, Masker};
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

pub fn run(args: &Args, mut line: Line, settings: Settings) -> Result<u8> {
    let policy = args.upgrading.policy()?;
    let sources = sources_for(&mut line, settings)?;
    let gathered = assess(&sources, &args.upgrading.request(&line, policy))?;
    let (report, _) = report(&gathered, &args.upgrading);
    output::append_report(args.upgrading.judging.report.as_deref(), &report);
    args.output.print(&report, &|out| text::write(&report, out), &|out| markdown::write(&report, false, out))?;
    Ok(exit_code(report.verdict))
}

pub fn sources_for(line: &mut Line, settings: Settings) -> Result<Sources> {
    let mut sources = Sources::new(settings)?;
    sources.helm.buffer_pipes(line)?;
    Ok(sources)
}

pub fn assess(sources: &Sources, request: &Request) -> Result<Gathered> {
    output::with_spinner("rendering", || sources.assess(request)).map_err(|error| hide_arguments(&error, request.line))
}

/// Helm's errors can quote `--set` arguments, and a chart's own can quote any value.
pub fn hide_arguments(error: &anyhow::Error, line: &Line) -> anyhow::Error {
    let mut masker = Masker::default();
    for argument in line.values(&SET_FLAGS).chain(line.values(&["password", "kube-token"])) {
        for part in argument.split(',').chain([argument]) {
            let value = part.split_once('=').map_or(part, |(_, value)| value);
            // A parser's message can leave out the punctuation that it stumbled over.
            for value in [value, value.trim_matches(|c: char| c.is_ascii_punctuation())] {
                masker.add(value.as_bytes(), Age::Old);
            }
        }
    }
    for file in line.values(&["values"]).flat_map(|files| files.split(',')) {
        if let Some(Value::Object(values)) = fs::read_to_string(file).ok().and_then(|text| yaml::parse(&text).ok()) {
            masker.add_values(&values, Age::Old);
        }
    }
    masker.mask_error(error)
}

/// The report on an upgrade, and what `--hold` would hold in it.
pub fn report<'a>(gathered: &'a Gathered, options: &Upgrading) -> (Report<'a>, Vec<Hold>) {
    let mut report = Report::new(&gathered.assessment, options.judging.show_secrets);
    let Holds { holds, refused } = if options.hold { Holds::of(&gathered.assessment) } else { Holds::default() };
    report.held = holds.iter().map(|hold| hold.edit.id.clone()).collect();
    report.notes.extend(gathered.notes.iter().cloned());
    report.notes.extend(refused.iter().map(|(id, reason)| format!("{id} is not held: {reason}")));
    (report, holds)
}
