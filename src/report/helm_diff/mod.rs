//! This module writes a report in helm-diff's formats, whose headers and keys people's scripts parse.
//!
//! `items` lists the changed objects as helm-diff would, and `sides` prepares the old and the new text of each. This
//! file writes the formats `diff`, `simple` and `dyff`, `machine` writes `json` and `template`, and `structured` writes
//! the format of that name. `options` holds the flags.

mod items;
mod machine;
mod options;
mod sides;
mod structured;

use std::collections::HashSet;
use std::io::Write;

use anyhow::Result;
use owo_colors::{AnsiColors, OwoColorize};

use super::display::{Extent, count, printable, with_context};
use super::{Report, text};
use crate::verdict::Verdict;
use items::{ChangeKind, DiffItem};
pub use options::{Layout, Options};

/// Returns all of standard output. `charts` are the old and the new chart, each as `NAME-VERSION`.
pub fn render(report: &Report, charts: &[Option<String>; 2], options: &Options) -> Result<Vec<u8>> {
    let items = items::of(report, options);
    let mut out = Vec::new();
    match &options.format {
        Layout::Json => out = machine::json(&items)?.into(),
        Layout::Template(source) => out = machine::template(source, &items)?.into(),
        Layout::Structured => out = structured::render(report, &items, options)?.into(),
        Layout::Simple => {
            items.iter().try_for_each(|item| header(item, true, &mut out))?;
            let [add, change, destroy, ownership] =
                [ChangeKind::Add, ChangeKind::Modify, ChangeKind::Remove, ChangeKind::Ownership]
                    .map(|kind| items.iter().filter(|item| item.kind == kind).count());
            writeln!(
                out,
                "Plan: {add} to add, {change} to change, {destroy} to destroy, {ownership} to change ownership."
            )?;
        }
        Layout::Diff | Layout::Fields => {
            // Some callers take any output at all for a change, so nothing is printed for a skip.
            if report.verdict == Verdict::Real {
                writeln!(out, "nochange: {}", printable(&overview(report, charts, &items)))?;
                for item in &items {
                    header(item, false, &mut out)?;
                    body(report, item, options, &mut out)?;
                }
                remarks(report, &mut out)?;
            }
        }
    }
    Ok(out)
}

/// Returns the first line of a real diff. It names the charts, since the diff leaves the version labels out.
fn overview(report: &Report, charts: &[Option<String>; 2], items: &[DiffItem]) -> String {
    let charts = match charts {
        [Some(old), Some(new)] => format!("chart {old} -> {new}: "),
        [None, Some(new)] => format!("chart {new}: "),
        [_, None] => String::new(),
    };
    let objects = HashSet::<&str>::from_iter(items.iter().map(|item| item.header.as_str()));
    format!(
        "{charts}{}, {}, {}",
        count(objects.len(), "changed object"),
        count(report.restarts().len(), "restart"),
        count(report.changed_credentials().len(), "changed credential")
    )
}

/// Writes an object's first line in helm-diff's words. `is_plan` chooses those of the format `simple`, such as "to be
/// added".
fn header(item: &DiffItem, is_plan: bool, out: &mut dyn Write) -> std::io::Result<()> {
    const SUPPRESSED: &str = "has changed, but diff is empty after suppression.";
    let (done, planned, colour) = match item.kind {
        ChangeKind::Add => ("has been added:", "to be added.", AnsiColors::Green),
        ChangeKind::Remove => ("has been removed:", "to be removed.", AnsiColors::Red),
        ChangeKind::Modify => ("has changed:", "to be changed.", AnsiColors::Yellow),
        ChangeKind::Ownership => ("changed ownership:", "to change ownership.", AnsiColors::Magenta),
        ChangeKind::ModifySuppressed => (SUPPRESSED, SUPPRESSED, AnsiColors::BrightBlue),
    };
    writeln!(out, "{}", format!("{} {}", printable(&item.header), if is_plan { planned } else { done }).color(colour))
}

/// Writes an object's changes. It shows the changed fields in place of the lines if `dyff` was asked for or if no line
/// differs, provided that the findings show all that changes.
fn body(report: &Report, item: &DiffItem, options: &Options, out: &mut dyn Write) -> std::io::Result<()> {
    if item.kind != ChangeKind::Ownership && options.suppresses(&item.object.id.kind) {
        return writeln!(
            out,
            "{}",
            format!("+ Changes suppressed on sensitive content of type {}", printable(&item.object.id.kind)).yellow()
        );
    }
    let is_modified = item.kind == ChangeKind::Modify && item.change.pair.new.is_some();
    let by_fields = is_modified && !item.goes_beyond_findings;
    let mut real = item.change.findings.iter().filter(|finding| is_modified && finding.is_real());
    let wants_fields = matches!(options.format, Layout::Fields) && options.suppressed_lines.is_empty();
    if by_fields && (wants_fields || item.lines.iter().all(|line| line.0 == ' ')) {
        return real.try_for_each(|finding| text::field(&report.entry(Some(item.change), finding), Extent::Whole, out));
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
    // The lines cannot show a change whose two sides are masked alike.
    let entries = real.map(|finding| report.entry(Some(item.change), finding));
    let mut unseen =
        entries.filter(|entry| entry.old.is_some() && entry.old == entry.new && !item.object.id.is_secret());
    unseen.try_for_each(|entry| text::field(&entry, Extent::Whole, out))
}

/// Writes what the objects' diffs do not show: other reasons why the upgrade is real, the harmless differences in one
/// line, what is kept, the warnings, and last the restarts and the changed credentials.
pub fn remarks(report: &Report, out: &mut dyn Write) -> std::io::Result<()> {
    let doubt = report.changes().flat_map(|change| &change.findings).find(|finding| finding.is_doubt());
    for reason in report.release_reasons().chain(doubt.map(|finding| finding.ruling.to_string())) {
        writeln!(out, "nochange: {}", printable(&reason))?;
    }
    let excused: Vec<String> =
        report.excused_rows().into_iter().map(|(kind, details)| format!("{kind}: {details}")).collect();
    if !excused.is_empty() {
        writeln!(out, "nochange: not shown: {}", printable(&excused.join("; ")))?;
    }
    text::keeps(report, out)?;
    for id in &report.held {
        writeln!(out, "nochange: holds the pod template of {}", printable(&report.label(id)))?;
    }
    text::warnings(report, out)?;
    let needless: HashSet<_> = report.needless_restarts().into_iter().collect();
    for id in report.restarts().iter().map(|restart| restart.change.id()) {
        let remark = if needless.contains(id) { ", needlessly" } else { "" };
        writeln!(out, "nochange: {} restarts{remark}", printable(&report.label(id)))?;
    }
    report.changed_credentials().iter().try_for_each(|field| {
        writeln!(out, "nochange: a credential changes: {} {}", printable(&field.object), printable(&field.path))
    })
}
