//! The report for a pull request or a CI job's summary.

use std::io::{Result, Write};

use serde_json::Value;

use super::Report;
use super::display::{self, Shown, name_of, printable};

/// Text that Markdown shows as it is, in a table's cell too.
pub(super) fn plain(text: &str) -> String {
    let escaped = |c: char| match c {
        '<' | '>' | '&' | '@' => format!("&#{};", u32::from(c)),
        _ if "\\`*_[]#|~$!".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    printable(text).chars().map(escaped).collect()
}

/// The first row is the header.
pub(super) fn table<const N: usize>(
    rows: impl IntoIterator<Item = [impl AsRef<str>; N]>,
    out: &mut dyn Write,
) -> Result<()> {
    rows.into_iter().enumerate().try_for_each(|(at, row)| {
        let rule = if at == 0 { format!("\n|{}", "---|".repeat(N)) } else { String::new() };
        writeln!(out, "| {} |{rule}", row.map(|cell| plain(cell.as_ref())).join(" | "))
    })
}

/// More backticks than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

pub(super) fn code(text: &str) -> String {
    let (text, fence) = (printable(text), fence(text, 1));
    let padding = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// With `explains`, excused differences are listed too, and each has its cure.
pub fn write(report: &Report, explains: bool, out: &mut dyn Write) -> Result<()> {
    let namespace = report.release().map(|release| format!(" ({})", plain(&release.namespace))).unwrap_or_default();
    writeln!(out, "### {}: {}{namespace}\n", name_of(report.verdict), plain(&report.headline()))?;
    for line in report.release_reasons().chain(report.left_as_it_was()) {
        writeln!(out, "{}\n", plain(&line))?;
    }
    let [own, _] = report.assessment.real_changes();
    for change in if explains { report.changes().collect() } else { own } {
        writeln!(out, "**{}**\n", code(&report.label(change.id())))?;
        for finding in change.findings.iter().filter(|finding| explains || finding.is_real()) {
            field(&report.entry(Some(change), finding), explains, out)?;
        }
        writeln!(out)?;
    }
    for (title, rows) in report.sections() {
        writeln!(out, "{title}:\n")?;
        rows.iter().try_for_each(|(name, remark)| {
            writeln!(out, "{}", format!("- {} {}", code(name), plain(remark)).trim_end())
        })?;
        writeln!(out)?;
    }
    report.warnings().iter().try_for_each(|warning| writeln!(out, "> **Warning:** {}\n", plain(warning)))?;
    report.notes.iter().try_for_each(|note| writeln!(out, "Note: {}\n", plain(note)))
}

/// A field with its two values, and what there is to say of it.
pub(super) fn list_item(
    path: &str,
    [old, new]: [Option<&Value>; 2],
    remarks: &[&str],
    out: &mut dyn Write,
) -> Result<()> {
    let shown = (old.is_some() || new.is_some()).then(|| display::change(old, new));
    let values = if let Some(Shown::Inline(values)) = &shown { values } else { "" };
    let is_filled = |text: &&str| !text.is_empty();
    let parts = [path, values]
        .into_iter()
        .filter(is_filled)
        .map(code)
        .chain(remarks.iter().copied().filter(is_filled).map(plain));
    writeln!(out, "- {}", parts.collect::<Vec<_>>().join(": "))?;
    let Some(Shown::Lines(lines)) = shown else { return Ok(()) };
    let body: String = lines.iter().map(|(sign, text)| format!("  {sign} {}\n", printable(text))).collect();
    writeln!(out, "  {0}diff\n{body}  {0}", fence(&body, 3))
}

fn field(entry: &super::Entry, explains: bool, out: &mut dyn Write) -> Result<()> {
    let excuse = if entry.real { String::new() } else { format!("excused as {}", entry.rule) };
    list_item(&entry.path, [entry.old.as_ref(), entry.new.as_ref()], &[&excuse, &entry.reason], out)?;
    let cause = entry.cause.map(|cause| ("cause", super::advice::cause(cause, entry.checksum.is_some())));
    let advice = cause.into_iter().chain(entry.cure.as_deref().map(|cure| ("cure", cure))).filter(|_| explains);
    advice.into_iter().try_for_each(|(name, text)| writeln!(out, "  - {name}: {}", plain(text)))
}
