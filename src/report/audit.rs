//! This module writes the result of `history` for many releases: a row for each, with the worst first. Only the row of
//! each history is kept, so that a whole cluster takes little memory.

use std::cmp::Reverse;
use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;

use super::display::{count, printable};
use super::history::{History, needless_in_words};
use super::managed::loop_in_words;
use super::{markdown, text};
use crate::audit::history::{ChurnKind, RecurringField};
use crate::manifest::manager::Manager;

/// The summary of the upgrades of all releases in a namespace or a cluster.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    schema_version: u32,
    releases: Vec<AuditRow>,
}

/// The totals of one release's history.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditRow {
    release: String,
    namespace: String,
    /// The number of revisions that could be compared with the one before.
    upgrades: usize,
    /// The number of upgrades that had no real change.
    unchanged: usize,
    probably_needless: usize,
    needless_restarts: usize,
    replaced_credentials: usize,
    /// The most harmful of the fields that changed needlessly.
    field: Option<RecurringField>,
    cure: Option<String>,
    manager: Option<String>,
    /// A description of the loop of upgrades that the release is in, if it is in one.
    #[serde(rename = "loop")]
    looping: Option<String>,
    /// The reason why the release, or one of its revisions, could not be read.
    error: Option<String>,
}

impl AuditRow {
    /// Returns the row that sums up a history, with the cure that fits its worst field and its manager.
    pub fn of(history: History) -> Self {
        let has_cures = !history.cures().is_empty();
        let History { release, namespace, tally, problem, manager, looping, .. } = history;
        let worst = tally.worst_mover();
        let unmanaged_cure = match worst.map(|(_, mover)| mover) {
            Some(ChurnKind::GeneratedValue | ChurnKind::GeneratedSecret) => {
                "set the values that `pin` writes, or upgrade with `helm nochange upgrade`"
            }
            Some(ChurnKind::RandomValueInPods) => "have the chart drop this value, or ignore it in the rules file",
            _ if tally.unchanged + tally.probably_needless == 0 => {
                "upgrade with `helm nochange upgrade`, which restarts no pod needlessly"
            }
            _ => "skip such upgrades with `helm nochange upgrade` or the shim",
        };
        let needs_a_cure = tally.unchanged + tally.probably_needless > 0 || worst.is_some();
        let see_history = format!("`helm nochange history {release} -n {namespace}` gives the cure");
        let cure = match (&manager, worst) {
            (None, _) => needs_a_cure.then(|| unmanaged_cure.to_owned()),
            _ if has_cures => Some(see_history),
            (Some(Manager::Flux(_)), Some((_, ChurnKind::GeneratedValue | ChurnKind::GeneratedSecret))) => {
                Some("give the HelmRelease the values that `pin --for flux` writes".into())
            }
            _ => None,
        };
        Self {
            release,
            namespace,
            upgrades: tally.upgrades,
            unchanged: tally.unchanged,
            probably_needless: tally.probably_needless,
            needless_restarts: tally.restarts,
            replaced_credentials: tally.replaced,
            field: worst.map(|(field, _)| field.clone()),
            cure,
            manager: manager.as_ref().map(Manager::to_string),
            looping: looping.map(loop_in_words),
            error: problem,
        }
    }

    /// Returns the row for a release whose history could not be read. `error` has to be masked already.
    pub fn unreadable(release: &str, namespace: &str, error: String) -> Self {
        Self { release: release.into(), namespace: namespace.into(), error: Some(error), ..Self::default() }
    }
}

impl Audit {
    /// Sorts the rows. Releases in a loop come first, and then those with the most replaced credentials, needless
    /// restarts and needless upgrades.
    pub fn new(mut releases: Vec<AuditRow>) -> Self {
        releases.sort_by_key(|row| {
            Reverse((
                row.looping.is_some(),
                row.replaced_credentials,
                row.needless_restarts,
                row.unchanged + row.probably_needless,
                row.error.is_some(),
            ))
        });
        Self { schema_version: super::SCHEMA_VERSION, releases }
    }

    /// Returns the cells of the table, with the header as its first row.
    fn table(&self) -> Vec<[String; 8]> {
        let header = ["NAMESPACE", "RELEASE", "UPGRADES", "NEEDLESS", "PROBABLY", "RESTARTS", "CREDENTIALS", "LOOP"];
        let rows = self.releases.iter().map(|row| {
            let [upgrades, unchanged, probably, restarts, credentials] =
                [row.upgrades, row.unchanged, row.probably_needless, row.needless_restarts, row.replaced_credentials]
                    .map(|number| number.to_string());
            let looping = if row.looping.is_some() { "yes" } else { "" }.to_owned();
            [row.namespace.clone(), row.release.clone(), upgrades, unchanged, probably, restarts, credentials, looping]
        });
        [header.map(str::to_owned)].into_iter().chain(rows).collect()
    }

    /// Returns each release of which there is more to say than its numbers, with a label and a text for each remark.
    fn remarks(&self) -> Vec<(String, Vec<(&'static str, String)>)> {
        let of_row = |row: &AuditRow| {
            let field = row.field.as_ref().map(|field| format!("{} {}", field.object, field.path));
            let remarks = [
                ("managed by", &row.manager),
                ("in a loop", &row.looping),
                ("changes each time", &field),
                ("cure", &row.cure),
                ("error", &row.error),
            ];
            let remarks = Vec::from_iter(remarks.into_iter().filter_map(|(label, text)| Some((label, text.clone()?))));
            (!remarks.is_empty()).then(|| (format!("{}/{}", row.namespace, row.release), remarks))
        };
        self.releases.iter().filter_map(of_row).collect()
    }

    /// Returns the two closing lines, which add up all releases.
    fn total(&self) -> String {
        let sum = |part: fn(&AuditRow) -> usize| self.releases.iter().map(part).sum::<usize>();
        format!(
            "{}, in {}\nAll upgrades together caused {}, and probably replaced {}",
            needless_in_words(sum(|row| row.unchanged), sum(|row| row.probably_needless), sum(|row| row.upgrades)),
            count(self.releases.len(), "release"),
            count(sum(|row| row.needless_restarts), "needless restart"),
            count(sum(|row| row.replaced_credentials), "credential"),
        )
    }

    /// Writes the table, the remarks and the totals for a terminal.
    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        text::table(&self.table(), out)?;
        for (release, remarks) in self.remarks() {
            writeln!(out, "\n{}", printable(&release).bold())?;
            remarks.iter().try_for_each(|(label, text)| writeln!(out, "  {label:17}  {}", printable(text)))?;
        }
        writeln!(out, "\n{}", self.total().bold())
    }

    /// Writes the table, the remarks and the totals as Markdown.
    pub fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        markdown::table(self.table(), out)?;
        for (release, remarks) in self.remarks() {
            writeln!(out, "\n**{}**\n", markdown::plain(&release))?;
            remarks.iter().try_for_each(|(label, text)| writeln!(out, "- {label}: {}", markdown::plain(text)))?;
        }
        writeln!(out, "\n{}", self.total())
    }
}
