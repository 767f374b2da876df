//! The report in helm-diff's formats, whose headers and keys people's scripts parse.

mod items;
mod machine;
mod sides;

use std::io::Write;

use anyhow::Result;
use owo_colors::{AnsiColors, OwoColorize};
use regex::Regex;

use super::display::{printable, with_context};
use super::{Report, text};
use crate::verdict::{Rule, Verdict};
use items::{Item, Kind};

pub enum Format {
    Diff,
    Simple,
    Json,
    Structured,
    Template(String),
    /// Our own view of the changed fields, for `dyff`.
    Fields,
}

pub struct Options {
    pub format: Format,
    pub context: Option<usize>,
    pub suppressed_kinds: Vec<String>,
    pub suppressed_lines: Vec<Regex>,
    pub decodes_secrets: bool,
    pub normalize: bool,
    pub keeps_cr: bool,
    pub strict: bool,
    /// The share of changed lines below which a removal and an addition are one change.
    pub renames: f32,
}

impl Options {
    fn suppresses(&self, item: &Item) -> bool {
        self.suppressed_kinds.contains(&item.object.id.kind)
    }

    /// Whether the format is read by people, so that remarks can go with it.
    pub fn takes_remarks(&self) -> bool {
        matches!(self.format, Format::Diff | Format::Fields)
    }
}

pub fn render(report: &Report, options: &Options) -> Result<Vec<u8>> {
    let items = items::of(report, options);
    let mut out = Vec::new();
    match &options.format {
        Format::Json => out = machine::json(&items)?.into(),
        Format::Template(source) => out = machine::template(source, &items)?.into(),
        Format::Structured => out = machine::structured(report, &items, options)?.into(),
        Format::Simple => {
            items.iter().try_for_each(|item| header(item, true, &mut out))?;
            let [add, change, destroy, own] = [Kind::Add, Kind::Modify, Kind::Remove, Kind::Ownership]
                .map(|kind| items.iter().filter(|item| item.kind == kind).count());
            writeln!(out, "Plan: {add} to add, {change} to change, {destroy} to destroy, {own} to change ownership.")?;
        }
        Format::Diff | Format::Fields => {
            for item in &items {
                header(item, false, &mut out)?;
                body(report, item, options, &mut out)?;
            }
            // Some callers take any output at all for a change.
            if report.verdict == Verdict::Real {
                remarks(report, &mut out)?;
            }
        }
    }
    Ok(out)
}

fn header(item: &Item, is_plan: bool, out: &mut dyn Write) -> std::io::Result<()> {
    const SUPPRESSED: &str = "has changed, but diff is empty after suppression.";
    let (done, planned, colour) = match item.kind {
        Kind::Add => ("has been added:", "to be added.", AnsiColors::Green),
        Kind::Remove => ("has been removed:", "to be removed.", AnsiColors::Red),
        Kind::Modify => ("has changed:", "to be changed.", AnsiColors::Yellow),
        Kind::Ownership => ("changed ownership:", "to change ownership.", AnsiColors::Magenta),
        Kind::ModifySuppressed => (SUPPRESSED, SUPPRESSED, AnsiColors::BrightBlue),
    };
    writeln!(out, "{}", format!("{} {}", printable(&item.key()), if is_plan { planned } else { done }).color(colour))
}

fn body(report: &Report, item: &Item, options: &Options, out: &mut dyn Write) -> std::io::Result<()> {
    if options.suppresses(item) {
        return writeln!(
            out,
            "{}",
            format!("+ Changes suppressed on sensitive content of type {}", printable(&item.object.id.kind)).yellow()
        );
    }
    if matches!(options.format, Format::Fields) && item.kind == Kind::Modify && options.suppressed_lines.is_empty() {
        let mut real = item.change.findings.iter().filter(|finding| finding.real);
        return real.try_for_each(|finding| text::field(&report.entry(Some(item.change), finding), out));
    }
    let lines = options
        .context
        .map_or_else(|| item.lines.iter().map(Some).collect(), |context| with_context(&item.lines, context));
    for line in lines {
        match line {
            Some(line) => text::diff_line("", line, out)?,
            None => writeln!(out, "...")?,
        }
    }
    Ok(())
}

/// What the items do not show: grounds other than objects, the noise in one line, and warnings.
pub fn remarks(report: &Report, out: &mut dyn Write) -> std::io::Result<()> {
    let is_doubt = |rule| rule == Rule::Unverified;
    let doubts =
        report.changes().flat_map(|change| &change.findings).filter(|finding| finding.real && is_doubt(finding.rule));
    for reason in report.release_reasons().chain(doubts.take(1).map(|finding| &*finding.reason)) {
        writeln!(out, "nochange: {}", printable(reason))?;
    }
    let noise: Vec<String> = report.noise().into_iter().map(|(rule, details)| format!("{rule}: {details}")).collect();
    if !noise.is_empty() {
        writeln!(out, "nochange: not shown, as spurious: {}", printable(&noise.join("; ")))?;
    }
    text::warnings(report, out)
}
