//! A verdict for each stored revision. It keeps a line of each, never the revision itself.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;

use super::display::{count, name_of, printable, some_of};
use super::markdown::plain;
use super::summary::short_path;
use crate::manifest::release::Release;
use crate::verdict::{Judgement, Rule, Verdict};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    schema_version: u32,
    release: String,
    namespace: String,
    revisions: Vec<Row>,
    /// The revisions that could be compared with the one before.
    upgrades: usize,
    unchanged: usize,
    /// The fields that moved in every one of them.
    recurring: BTreeSet<Field>,
}

#[derive(Serialize)]
struct Row {
    revision: u32,
    updated: String,
    status: String,
    chart: Option<String>,
    verdict: String,
    cause: String,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Field {
    object: String,
    path: String,
}

impl History {
    pub fn new(release: &str, namespace: &str) -> Self {
        let (release, namespace) = (release.to_owned(), namespace.to_owned());
        Self {
            schema_version: super::SCHEMA_VERSION,
            release,
            namespace,
            revisions: Vec::new(),
            upgrades: 0,
            unchanged: 0,
            recurring: BTreeSet::new(),
        }
    }

    fn push(&mut self, release: &Release, verdict: String, cause: String) {
        let updated = release
            .info
            .last_deployed
            .parse::<jiff::Timestamp>()
            .map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
        let status = release.info.status.clone();
        self.revisions.push(Row {
            revision: release.revision,
            updated: updated.unwrap_or_default(),
            status,
            chart: release.chart_label(),
            verdict,
            cause,
        });
    }

    /// A revision with none before it to compare with.
    pub fn add_unjudged(&mut self, release: &Release, why: String) {
        self.push(release, if release.revision == 1 { "install" } else { "unknown" }.into(), why);
    }

    pub fn add(&mut self, release: &Release, judgement: &Judgement) {
        let moved = judgement.findings().filter(|(_, finding)| finding.alters_object() && !finding.path.is_empty());
        let moved: BTreeSet<Field> = moved
            .filter_map(|(change, finding)| {
                Some(Field { object: change?.id().to_string(), path: finding.path.to_string() })
            })
            .collect();
        if self.upgrades == 0 {
            self.recurring = moved
        } else {
            self.recurring.retain(|field| moved.contains(field))
        }
        self.upgrades += 1;
        self.unchanged += usize::from(judgement.verdict() != Verdict::Real);

        let rollback =
            release.info.description.strip_prefix("Rollback to ").and_then(|target| target.parse::<u32>().ok());
        let cause = rollback.map(|target| format!("rollback to {target}: ")).unwrap_or_default() + &cause(judgement);
        self.push(release, name_of(judgement.verdict()), cause);
    }

    pub fn finish(&mut self) {
        // What moved once has not recurred.
        if self.upgrades < 2 {
            self.recurring.clear();
        }
    }

    fn table(&self) -> Vec<[String; 6]> {
        let rows = self.revisions.iter().map(|row| {
            [
                row.revision.to_string(),
                row.updated.clone(),
                row.status.clone(),
                row.chart.clone().unwrap_or_default(),
                row.verdict.clone(),
                row.cause.clone(),
            ]
        });
        [["REVISION", "UPDATED", "STATUS", "CHART", "VERDICT", "CAUSE"].map(str::to_owned)]
            .into_iter()
            .chain(rows)
            .collect()
    }

    fn totals(&self) -> Vec<String> {
        let total = format!("{} of {} changed nothing", self.unchanged, count(self.upgrades, "upgrade"));
        let recurring = self.recurring.iter().map(|field| format!("{} {}", field.object, field.path));
        [total]
            .into_iter()
            .chain((!self.recurring.is_empty()).then(|| format!("Moves in every revision: {}", some_of(recurring))))
            .collect()
    }

    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        let table = self.table();
        let width = |column: usize| table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(64);
        let widths: [usize; 6] = std::array::from_fn(width);
        for row in &table {
            let cells: Vec<String> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            writeln!(out, "{}", printable(cells.join("  ").trim_end()))?;
        }
        writeln!(out)?;
        self.totals().iter().try_for_each(|line| writeln!(out, "{}", printable(line).bold()))
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        for (at, row) in self.table().iter().enumerate() {
            writeln!(out, "| {} |", row.each_ref().map(|cell| plain(cell)).join(" | "))?;
            if at == 0 {
                writeln!(out, "|{}", "---|".repeat(row.len()))?;
            }
        }
        self.totals().iter().try_for_each(|line| writeln!(out, "\n{}", plain(line)))
    }
}

fn cause(judgement: &Judgement) -> String {
    let real: Vec<_> = judgement.findings().filter(|(_, finding)| finding.real).collect();
    let Some((change, first)) =
        real.iter().min_by_key(|(_, finding)| (finding.rule == Rule::Values, finding.hashed().is_some()))
    else {
        let rules: BTreeSet<Rule> = judgement.findings().map(|(_, finding)| finding.rule).collect();
        return if rules.is_empty() { "nothing differs".into() } else { some_of(rules.into_iter().map(name_of)) };
    };
    let what = match change {
        None => first.reason.to_string(),
        Some(change) if first.path.is_empty() => format!("{} {}", change.id(), name_of(first.rule)),
        Some(change) => format!("{} {}", change.id(), short_path(first)),
    };
    let others = real.iter().filter(|(_, finding)| finding.rule != Rule::Values).count().saturating_sub(1);
    if others == 0 { what } else { format!("{what} and {others} more") }
}
