//! A verdict for each stored revision. It keeps a line of each, never the revision itself.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::display::{count, name_of, printable, some_of};
use super::markdown::{plain, table};
use super::summary::short_path;
use crate::manifest::release::Release;
use crate::verdict::Assessment;
use crate::verdict::history::{Tally, main_cause};

#[derive(Default)]
pub struct History {
    release: String,
    namespace: String,
    revisions: Vec<Row>,
    tally: Tally,
}

#[derive(Clone, Serialize)]
struct Row {
    revision: u32,
    updated: String,
    status: String,
    chart: Option<String>,
    verdict: String,
    cause: String,
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("schemaVersion", &super::SCHEMA_VERSION)?;
        map.serialize_entry("release", &self.release)?;
        map.serialize_entry("namespace", &self.namespace)?;
        map.serialize_entry("revisions", &self.revisions)?;
        map.serialize_entry("upgrades", &self.tally.upgrades)?;
        map.serialize_entry("unchanged", &self.tally.unchanged)?;
        map.serialize_entry("recurring", &self.tally.recurring())?;
        map.end()
    }
}

impl History {
    pub fn new(release: &str, namespace: &str) -> Self {
        Self { release: release.to_owned(), namespace: namespace.to_owned(), ..Self::default() }
    }

    fn push(&mut self, release: &Release, verdict: String, cause: String) {
        let time = release.info.last_deployed.parse::<jiff::Timestamp>();
        let updated = time.map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()).unwrap_or_default();
        let (status, chart) = (release.info.status.to_string(), release.chart_label());
        self.revisions.push(Row { revision: release.revision, updated, status, chart, verdict, cause });
    }

    /// A revision with none before it to compare with.
    pub fn add_unjudged(&mut self, release: &Release, why: String) {
        self.push(release, if release.revision == 1 { "install" } else { "unknown" }.into(), why);
    }

    pub fn add(&mut self, release: &Release, upgrade: &Assessment) {
        self.tally.add(upgrade);
        let rollback =
            release.info.description.strip_prefix("Rollback to ").and_then(|target| target.parse::<u32>().ok());
        let cause = rollback.map(|target| format!("rollback to {target}: ")).unwrap_or_default() + &cause(upgrade);
        self.push(release, name_of(upgrade.verdict()), cause);
    }

    fn table(&self) -> Vec<[String; 6]> {
        let rows = self.revisions.iter().cloned().map(|Row { revision, updated, status, chart, verdict, cause }| {
            [revision.to_string(), updated, status, chart.unwrap_or_default(), verdict, cause]
        });
        let header = ["REVISION", "UPDATED", "STATUS", "CHART", "VERDICT", "CAUSE"].map(str::to_owned);
        [header].into_iter().chain(rows).collect()
    }

    fn totals(&self) -> Vec<String> {
        let total = format!("{} of {} changed nothing", self.tally.unchanged, count(self.tally.upgrades, "upgrade"));
        let recurring = some_of(self.tally.recurring().iter().map(|field| format!("{} {}", field.object, field.path)));
        [total]
            .into_iter()
            .chain((!recurring.is_empty()).then(|| format!("Moves in every revision: {recurring}")))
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
        table(self.table(), out)?;
        self.totals().iter().try_for_each(|line| writeln!(out, "\n{}", plain(line)))
    }
}

fn cause(upgrade: &Assessment) -> String {
    let Some((change, first, others)) = main_cause(upgrade) else {
        let rules: BTreeSet<_> = upgrade.findings().filter_map(|(_, finding)| finding.ruling.rule()).collect();
        let names = some_of(rules.into_iter().map(|rule| <&str>::from(rule).to_owned()));
        return if names.is_empty() { "nothing differs".into() } else { names };
    };
    let what = match change {
        None => first.ruling.to_string(),
        Some(change) if first.path().is_empty() => format!("{} {}", change.id(), first.ruling.name()),
        Some(change) => format!("{} {}", change.id(), short_path(first)),
    };
    if others == 0 { what } else { format!("{what} and {others} more") }
}
