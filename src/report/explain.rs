//! This module writes the long report of the `explain` command, which gives each difference with its cause, its
//! evidence and its cure.

use std::collections::HashSet;
use std::io::{Result, Write};

use owo_colors::OwoColorize;

use super::display::{printable, some_of};
use super::history::History;
use super::{ChecksumEntry, FindingEntry, Report, advice, text};
use crate::verdict::Change;
use crate::verdict::ruling::{ChurnCause, Rule};

/// Writes the explanation for a terminal. Objects with real changes come first, then those that change only in
/// generated values, and then the rest.
pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    text::headline(report, out)?;
    let restarts = report.restarts();
    let restart = |change: &Change| restarts.iter().find(|restart| std::ptr::eq(restart.change, change));
    let mut changes: Vec<&Change> = report.changes().collect();
    let [_, regenerated] = report.assessment.real_changes();
    let is_only_regenerated = |change: &Change| regenerated.iter().any(|other| std::ptr::eq(*other, change));
    changes.sort_by_cached_key(|change| (!change.is_real(), is_only_regenerated(change), restart(change).is_none()));

    let mut explained = HashSet::new();
    for change in changes {
        let verb = if report.is_past() { " restarted" } else { " would restart" };
        let effect = restart(change)
            .map(|restart| format!("{verb}{}", if restart.is_needless() { ", for nothing" } else { "" }));
        writeln!(out, "\n{}{}", printable(&report.label(change.id())).bold(), effect.unwrap_or_default())?;
        for finding in &change.findings {
            let mut entry = report.entry(Some(change), finding);
            shorten_digests(&mut entry);
            text::field(&entry, super::display::Extent::Excerpt, out)?;
            // A version label can be on a hundred objects, and needs explaining only once.
            let is_routine =
                !entry.real && matches!(finding.ruling.rule(), Some(Rule::VersionLabel | Rule::Formatting));
            if !is_routine || explained.insert((entry.rule, entry.cure.is_some())) {
                details(&entry, out)?;
            }
        }
    }
    report.sections().iter().try_for_each(|rows| text::section(rows, out))?;
    text::remarks(report, out)?;
    report.cures.iter().try_for_each(|cure| cure.write(out))
}

impl Report<'_> {
    /// Adds what `history` says of the release and of the revision that is explained.
    pub fn add_history(&mut self, history: &History) {
        if self.is_past() {
            self.notes.extend(history.newest_in_words());
        }
        self.notes.extend(history.management());
        self.cures = history.cures();
    }
}

/// Cuts the two values of a checksum to their first eight characters, if that is enough to tell them apart.
fn shorten_digests(entry: &mut FindingEntry) {
    const SHOWN: usize = 8;
    let start = |value: &Option<serde_json::Value>| Some(value.as_ref()?.as_str()?.get(..SHOWN)?.to_owned());
    if let (Some(old), Some(new), Some(_)) = (start(&entry.old), start(&entry.new), &entry.checksum)
        && old != new
    {
        (entry.old, entry.new) = (Some(old.into()), Some(new.into()));
    }
}

/// Writes one line below a finding, with its name in a column of fixed width.
fn row(name: &str, text: &str, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "    {}  {}", format!("{name:11}").dimmed(), printable(text))
}

/// Writes the lines below a finding: its verdict, its cause, where it is rendered, and its cure.
fn details(entry: &FindingEntry, out: &mut dyn Write) -> Result<()> {
    let verdict = match (entry.real, entry.finding.is_note()) {
        (true, _) => "real",
        (false, true) => "a note",
        (false, false) => "spurious",
    };
    let is_told_elsewhere = entry.path.is_empty() || entry.reason.is_empty();
    let reason = if is_told_elsewhere { String::new() } else { format!(": {}", entry.reason) };
    row("verdict", &format!("{verdict} ({}){reason}", entry.rule), out)?;
    match entry.cause {
        Some(cause) => row("cause", advice::cause(cause, entry.checksum.is_some()), out)?,
        None if entry.finding.ruling.why_changed().is_some() => {
            row("cause", "the template renders another value than before", out)?
        }
        None => {}
    }
    match entry.checksum.as_ref().and_then(|checksum| checksum.computed_at) {
        Some(place) => row("computed at", place, out)?,
        None if !entry.template.is_empty() => row("template", entry.template, out)?,
        None => {}
    }
    if let Some(checksum) = &entry.checksum {
        hashed_text(entry, checksum, out)?;
    }
    if let Some(cure) = &entry.cure {
        row("cure", cure, out)?;
    }
    if let Some(rule) = &entry.ignore_rule {
        text::ignore_rule("to skip upgrades that change only this, add to .nochange.yaml:", rule, out)?;
    }
    Ok(())
}

/// Writes what a checksum covers and where that differs. Under `--show-secrets` it also writes the hashed text.
fn hashed_text(entry: &FindingEntry, checksum: &ChecksumEntry, out: &mut dyn Write) -> Result<()> {
    let covers = match (checksum.covers.as_slice(), checksum.proof) {
        ([], _) => "text that is no whole object of the release".to_owned(),
        (objects, Some(_)) => format!("{}, with no real change", some_of(objects.to_vec())),
        (objects, None) => some_of(objects.to_vec()),
    };
    row("covers", &covers, out)?;
    if !checksum.moved.is_empty() {
        let how = if entry.cause == Some(ChurnCause::Formatting) { " in formatting alone," } else { "" };
        row("moved since", &format!("the hashed text differs{how} at {}", some_of(checksum.moved.clone())), out)?;
    }
    let mut lines = checksum.text.unwrap_or_default().lines().enumerate();
    lines.try_for_each(|(at, line)| row(if at == 0 { "hashed text" } else { "" }, &format!("| {line}"), out))
}
