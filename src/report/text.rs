//! This module writes the report for a terminal, and the few lines that `upgrade` prints about what it skips, keeps and
//! holds.
//!
//! A workload is *held* if it keeps its deployed pod template, so that its pods do not restart.

use std::io::{Result, Write};

use owo_colors::{AnsiColors, OwoColorize};

use super::display::{self, DiffLine, Extent, HIDDEN_CHANGE, ShownChange, name_of, printable, some_of};
use super::summary::Section;
use super::{FindingEntry, Report};
use crate::verdict::Verdict;

/// Writes the whole report, as `check` and `compare` print it.
pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    headline(report, out)?;
    real_changes(report, out)?;
    report.sections().iter().try_for_each(|rows| section(rows, out))?;
    remarks(report, out)
}

/// Writes the line with the verdict, and below it the reasons that are about the release as a whole.
pub(super) fn headline(report: &Report, out: &mut dyn Write) -> Result<()> {
    let colour = if report.verdict == Verdict::Real { AnsiColors::Yellow } else { AnsiColors::Green };
    let verdict = name_of(report.verdict).color(colour).bold().to_string();
    writeln!(out, "{verdict}: {}", printable(&report.headline()))?;
    report.release_reasons().try_for_each(|reason| writeln!(out, "  {}", printable(&reason)))
}

/// Writes each object that really changes, with its real findings. Objects that only get newly generated values beside
/// another change have a section of their own.
pub(super) fn real_changes(report: &Report, out: &mut dyn Write) -> Result<()> {
    let [changed, _] = report.assessment.real_changes();
    for change in changed {
        writeln!(out, "\n{}", printable(&report.label(change.id())).bold())?;
        for finding in change.findings.iter().filter(|finding| finding.is_real()) {
            let entry = report.entry(Some(change), finding);
            field(&entry, Extent::Excerpt, out)?;
            if !entry.path.is_empty() && !entry.reason.is_empty() {
                writeln!(out, "    {}", printable(&entry.reason).dimmed())?;
            }
            if let Some(rule) = &entry.ignore_rule
                && entry.manager.is_some()
            {
                ignore_rule("if that manager is meant to set it, add to .nochange.yaml:", rule, out)?;
            }
        }
    }
    Ok(())
}

/// Writes a finding's path with its two values, or its reason if it is about a whole object.
pub(super) fn field(entry: &FindingEntry, extent: Extent, out: &mut dyn Write) -> Result<()> {
    if entry.old.is_none() && entry.new.is_none() {
        return writeln!(out, "  {}", printable(if entry.path.is_empty() { &entry.reason } else { &entry.path }));
    }
    let path = printable(&entry.path)
        + if entry.finding.is_drift() || entry.finding.is_note() { " (live -> chart)" } else { "" };
    match display::change(entry.old.as_ref(), entry.new.as_ref(), extent) {
        ShownChange::Hidden => writeln!(out, "  {path}: {HIDDEN_CHANGE}"),
        ShownChange::Inline(values) => {
            let values = printable(&values.join(" -> "));
            writeln!(out, "  {path}:{}{values}", if path.len() + values.len() < 96 { " " } else { "\n    " })
        }
        ShownChange::Lines(lines) => {
            writeln!(out, "  {path}:")?;
            lines.iter().try_for_each(|line| diff_line("    ", line, out))
        }
    }
}

/// Writes one line of a diff, in red if it is removed and in green if it is added.
pub(super) fn diff_line(indent: &str, (sign, text): &DiffLine, out: &mut dyn Write) -> Result<()> {
    let line = format!("{sign} {}", printable(text));
    match sign {
        '-' => writeln!(out, "{indent}{}", line.red()),
        '+' => writeln!(out, "{indent}{}", line.green()),
        _ => writeln!(out, "{indent}{line}"),
    }
}

/// Writes a rule for `.nochange.yaml` below the sentence `lead`, indented to go under a finding.
pub(super) fn ignore_rule(lead: &str, rule: &str, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "    {lead}")?;
    rule.lines().try_for_each(|line| writeln!(out, "      {}", printable(line)))
}

/// Writes a section's title, and its rows in two columns.
pub(super) fn section((title, rows): &Section, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "\n{}", title.bold())?;
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(64);
    rows.iter()
        .try_for_each(|(name, remark)| writeln!(out, "{}", printable(format!("  {name:width$}  {remark}").trim_end())))
}

/// Writes the rows in aligned columns. A cell of over 64 characters is written whole, but does not widen its column
/// further.
pub(super) fn table<const N: usize>(rows: &[[String; N]], out: &mut dyn Write) -> Result<()> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(64);
    let widths: [usize; N] = std::array::from_fn(width);
    rows.iter().try_for_each(|row| {
        let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", printable(cells.join("  ").trim_end()))
    })
}

/// Writes the warnings and then the notes, after an empty line if there are any.
pub(super) fn remarks(report: &Report, out: &mut dyn Write) -> Result<()> {
    if !report.warnings().is_empty() || !report.notes.is_empty() {
        writeln!(out)?;
    }
    warnings(report, out)?;
    notes(report, out)
}

/// Writes each warning after the word "warning". A warning may have several lines.
pub fn warnings(report: &Report, out: &mut dyn Write) -> Result<()> {
    let lead = "warning".yellow().bold().to_string();
    let lines = |warning: &String| warning.lines().map(printable).collect::<Vec<_>>().join("\n");
    report.warnings().iter().try_for_each(|warning| writeln!(out, "{lead}: {}", lines(warning)))
}

fn notes(report: &Report, out: &mut dyn Write) -> Result<()> {
    report.notes.iter().try_for_each(|note| writeln!(out, "note: {}", printable(note)))
}

/// Writes the few lines that take the place of Helm's output for an upgrade that is skipped.
pub fn skipped(report: &Report, out: &mut dyn Write) -> Result<()> {
    let outcome = if report.assessment.facts.upgrade().is_some() { "skipped" } else { "spurious" };
    writeln!(out, "nochange: {}: {}", outcome.green().bold(), printable(&report.headline()))?;
    let excused = report.excused_rows().into_iter().map(|(kind, details)| format!("{kind}: {details}"));
    let hooks: Vec<String> = report.assessment.hooks().into_iter().map(|(id, _)| report.label(id)).collect();
    let hooks = (!hooks.is_empty()).then(|| format!("hooks not run: {}", some_of(hooks)));
    excused
        .chain(report.record_in_words())
        .chain(hooks)
        .try_for_each(|line| writeln!(out, "  {}", printable(&line)))?;
    warnings(report, out)?;
    notes(report, out)
}

/// Writes the few lines that come before Helm's own output: why the upgrade is real, and what it keeps, deletes and
/// changes.
pub fn upgrading(report: &Report, out: &mut dyn Write) -> Result<()> {
    let [changed, _] = report.assessment.real_changes();
    let objects = changed.into_iter().map(|change| report.label(change.id()));
    let reasons = report.release_reasons();
    let doubt = report.assessment.findings().find(|(change, finding)| change.is_some() && finding.is_doubt());
    let objects = Some(some_of(objects)).filter(|objects| !objects.is_empty());
    let why: Vec<String> =
        objects.into_iter().chain(reasons).chain(doubt.map(|(_, finding)| finding.ruling.to_string())).collect();
    writeln!(out, "nochange: {}: {}", "real".yellow().bold(), printable(&why.join("; ")))?;
    keeps(report, out)?;
    for id in report.assessment.deleted() {
        writeln!(out, "nochange: deletes {}", printable(&report.label(id)))?;
    }
    // A credential that the chart generates anew has a reason, and is reported in a line of its own.
    for field in report.changed_credentials().iter().filter(|field| field.reason.is_none()) {
        writeln!(out, "nochange: changes the credential {} {}", printable(&field.object), printable(&field.path))?;
    }
    warnings(report, out)
}

/// Writes the few lines that come before Helm's own output for a spurious upgrade that runs under `--record`.
pub fn recording(report: &Report, out: &mut dyn Write) -> Result<()> {
    let outcome = report.record_in_words().unwrap_or_default();
    writeln!(out, "nochange: {}: {}", name_of(report.verdict).green().bold(), printable(&outcome))?;
    keeps(report, out)?;
    warnings(report, out)
}

/// Writes a line for each object that keeps generated values or a controller's fields, and one for each field that is
/// renewed.
pub fn keeps(report: &Report, out: &mut dyn Write) -> Result<()> {
    let [(_, kept), (_, renewed)] = report.keep_sections();
    let carried = report.carried_rows();
    let rows = kept.iter().chain(&carried).map(|row| ("keeps", row)).chain(renewed.iter().map(|row| ("renews", row)));
    rows.into_iter().try_for_each(|(verb, (object, fields))| {
        writeln!(out, "nochange: {verb} {} {}", printable(object), printable(fields))
    })
}

/// Writes which workloads were held and which restart, and then the notes.
pub fn held(report: &Report, out: &mut dyn Write) -> Result<()> {
    let [(_, restarts), (_, held)] = report.restart_sections();
    held.iter().try_for_each(|(name, remark)| writeln!(out, "nochange: held {}, which {remark}", printable(name)))?;
    restarts
        .iter()
        .try_for_each(|(name, why)| writeln!(out, "nochange: {} restarts: {}", printable(name), printable(why)))?;
    notes(report, out)
}
