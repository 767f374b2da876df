//! A verdict for each stored revision. It keeps a line of each, never the revision itself.

use std::collections::BTreeSet;
use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;
use serde::ser::{SerializeMap, Serializer};

use super::display::{count, name_of, printable, some_of};
use super::markdown::{plain, table};
use super::summary::{in_words, short_path};
use super::text;
use crate::audit::history::{Harm, Moved, Tally, main_cause};
use crate::manifest::release::Release;
use crate::verdict::Assessment;

#[derive(Default)]
pub struct History {
    pub(super) release: String,
    pub(super) namespace: String,
    revisions: Vec<Row>,
    pub(super) tally: Tally,
    /// Why the first revision that could not be read could not.
    pub(super) problem: Option<String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    revision: u32,
    updated: String,
    status: String,
    chart: Option<String>,
    verdict: String,
    cause: String,
    probably_needless: bool,
    #[serde(flatten)]
    harm: Harm,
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
        map.serialize_entry("probablyNeedless", &self.tally.probably_needless)?;
        map.serialize_entry("needlessRestarts", &self.tally.restarts)?;
        map.serialize_entry("replacedCredentials", &self.tally.replaced)?;
        map.serialize_entry("recurring", &self.tally.recurring())?;
        map.end()
    }
}

impl History {
    pub fn new(release: &str, namespace: &str) -> Self {
        Self { release: release.to_owned(), namespace: namespace.to_owned(), ..Self::default() }
    }

    fn push(&mut self, release: &Release, verdict: String, cause: String, harm: Harm) {
        let time = release.info.last_deployed.parse::<jiff::Timestamp>();
        let updated = time.map(|time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()).unwrap_or_default();
        let (status, chart) = (release.info.status.to_string(), release.chart_label());
        if !release.namespace.is_empty() {
            self.namespace.clone_from(&release.namespace);
        }
        let probably_needless = !harm.redrawn.is_empty();
        self.revisions.push(Row {
            revision: release.revision,
            updated,
            status,
            chart,
            verdict,
            cause,
            probably_needless,
            harm,
        });
    }

    /// A revision with none before it to compare with.
    pub fn add_unjudged(&mut self, release: &Release, why: String) {
        self.push(release, if release.revision == 1 { "install" } else { "unknown" }.into(), why, Harm::default());
    }

    pub fn add_unreadable(&mut self, release: &Release, why: String) {
        self.problem.get_or_insert_with(|| why.clone());
        self.add_unjudged(release, why);
    }

    pub fn add(&mut self, release: &Release, upgrade: &Assessment) {
        let harm = self.tally.add(upgrade);
        let rollback = release.rolled_back_to();
        let cause = rollback.map(|target| format!("rollback to {target}: ")).unwrap_or_default() + &cause(upgrade);
        self.push(release, name_of(upgrade.verdict()), cause, harm);
    }

    fn table(&self) -> Vec<[String; 6]> {
        let rows = self.revisions.iter().cloned().map(
            |Row { revision, updated, status, chart, verdict, cause, probably_needless, .. }| {
                let verdict = if probably_needless { "probably needless".into() } else { verdict };
                [revision.to_string(), updated, status, chart.unwrap_or_default(), verdict, cause]
            },
        );
        let header = ["REVISION", "UPDATED", "STATUS", "CHART", "VERDICT", "CAUSE"].map(str::to_owned);
        [header].into_iter().chain(rows).collect()
    }

    fn totals(&self) -> Vec<String> {
        let total = format!("{} of {} changed nothing", self.tally.unchanged, count(self.tally.upgrades, "upgrade"));
        let recurring = some_of(self.tally.recurring().iter().map(|field| format!("{} {}", field.object, field.path)));
        let redrawn: BTreeSet<&Moved> = self.revisions.iter().flat_map(|row| &row.harm.redrawn).collect();
        let probable = (!redrawn.is_empty()).then(|| {
            let fields = some_of(redrawn.iter().map(|field| format!("{} {}", field.object, field.path)));
            format!("Probably needless too: {}, in which the same chart and values gave new values of the same shape to {fields}", self.tally.probably_needless)
        });
        let replaced: BTreeSet<&Moved> = self.revisions.iter().flat_map(|row| &row.harm.replaced).collect();
        let replaced = (!replaced.is_empty()).then(|| {
            let fields = some_of(replaced.iter().map(|field| format!("{} {}", field.object, field.path)));
            format!("A generated credential was probably replaced {}: {fields}", count(self.tally.replaced, "time"))
        });
        let restarts = self.tally.restarts;
        [total]
            .into_iter()
            .chain(probable)
            .chain(replaced)
            .chain(
                (restarts > 0).then(|| format!("All upgrades together caused {}", count(restarts, "needless restart"))),
            )
            .chain((!recurring.is_empty()).then(|| format!("Moves in every revision: {recurring}")))
            .collect()
    }

    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        text::table(&self.table(), out)?;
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
        let names = some_of(rules.into_iter().map(|rule| in_words(rule).to_owned()));
        return if names.is_empty() { "nothing differs".into() } else { names };
    };
    let what = match change {
        None => first.ruling.to_string(),
        Some(change) if first.path().is_empty() => format!("{} {}", change.id(), first.ruling.name()),
        Some(change) => format!("{} {}", change.id(), short_path(first)),
    };
    if others == 0 { what } else { format!("{what} and {others} more") }
}
