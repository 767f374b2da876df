//! `check`, and the steps that every command with a chart shares with it.

use std::fs;

use anyhow::Result;
use serde_json::Value;

use super::exit_code;
use super::options::Upgrading;
use super::output::{self, Output};
use crate::gather::{Assessment, Question, Sources};
use crate::helm::line::{Line, SET_FLAGS};
use crate::helm::settings::Settings;
use crate::manifest::release::Release;
use crate::manifest::yaml;
use crate::report::{Masker, Report, Subject, markdown, text};
use crate::verdict::Verdict;
use crate::verdict::hold::{Hold, Plan};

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
    let rules = args.upgrading.judging.rules.load()?;
    let sources = sources_for(&mut line, settings)?;
    let assessment = assess(&sources, &args.upgrading.question(&line, &rules, false))?;
    let (report, _) = report(&assessment, &args.upgrading, &line);
    output::append_report(args.upgrading.judging.report.as_deref(), &report);
    args.output.print(&report, &|out| text::write(&report, out), &|out| markdown::write(&report, false, out))?;
    Ok(exit_code(report.verdict))
}

pub fn sources_for(line: &mut Line, settings: Settings) -> Result<Sources> {
    let mut sources = Sources::new(settings)?;
    sources.helm.buffer_pipes(line)?;
    Ok(sources)
}

pub fn assess(sources: &Sources, question: &Question) -> Result<Assessment> {
    output::with_spinner("rendering", || sources.assess(question))
        .map_err(|error| hide_arguments(&error, question.line))
}

/// Helm's errors can quote `--set` arguments, and a chart's own can quote any value.
pub fn hide_arguments(error: &anyhow::Error, line: &Line) -> anyhow::Error {
    let mut masker = Masker::default();
    for argument in line.values(&SET_FLAGS).chain(line.values(&["password", "kube-token"])) {
        for part in argument.split(',').chain([argument]) {
            let value = part.split_once('=').map_or(part, |(_, value)| value);
            // A parser's message can leave out the punctuation that it stumbled over.
            for value in [value, value.trim_matches(|c: char| c.is_ascii_punctuation())] {
                masker.add(value.as_bytes(), false);
            }
        }
    }
    for file in line.values(&["values"]).flat_map(|files| files.split(',')) {
        if let Some(Value::Object(values)) = fs::read_to_string(file).ok().and_then(|text| yaml::parse(&text).ok()) {
            masker.add_values(&values, false);
        }
    }
    masker.mask_error(error)
}

/// The report on an upgrade, and what `--hold` would hold in it.
pub fn report<'a>(assessment: &'a Assessment, options: &Upgrading, line: &Line) -> (Report<'a>, Vec<Hold>) {
    let mut report =
        Report::new(assessment, Subject::Upgrade { runs_hooks: !line.is_on("no-hooks") }, options.judging.show_secrets);
    if !options.hold || report.verdict != Verdict::Real {
        return (report, Vec::new());
    }
    // After a failed upgrade the stored pod templates need not be the live ones.
    if !assessment.deployed.as_ref().is_some_and(Release::is_deployed) || line.is_on("recreate-pods") {
        return (report, Vec::new());
    }
    let plan = Plan::new(&assessment.judgement, &assessment.new);
    report.held = plan.holds.iter().map(|hold| hold.id.clone()).collect();
    report.notes.extend(plan.refused.iter().map(|(id, reason)| format!("{id} is not held: {reason}")));
    (report, plan.holds)
}
