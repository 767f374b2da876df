//! A row for each release, with the worst first. It keeps a row of each history, never the history itself.

use std::cmp::Reverse;
use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;

use super::display::count;
use super::history::History;
use super::{markdown, text};
use crate::audit::history::{Moved, Mover};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    schema_version: u32,
    releases: Vec<AuditRow>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditRow {
    release: String,
    namespace: String,
    upgrades: usize,
    unchanged: usize,
    probably_needless: usize,
    needless_restarts: usize,
    replaced_credentials: usize,
    field: Option<Moved>,
    cure: Option<&'static str>,
    error: Option<String>,
}

impl AuditRow {
    pub fn of(History { release, namespace, tally, problem, .. }: History) -> Self {
        let worst = tally.worst_mover();
        let cure = match worst.map(|(_, mover)| mover) {
            Some(Mover::GeneratedValue | Mover::GeneratedSecret) => {
                "set the values that `pin` writes, or upgrade with `helm nochange upgrade`"
            }
            Some(Mover::DrawInPods) => "have the chart drop this value, or ignore it in the rules file",
            _ if tally.unchanged + tally.probably_needless == 0 => {
                "upgrade with `helm nochange upgrade`, which restarts no pod for nothing"
            }
            _ => "skip such upgrades with `helm nochange upgrade` or the shim",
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
            cure: (tally.unchanged + tally.probably_needless > 0 || worst.is_some()).then_some(cure),
            error: problem,
        }
    }

    pub fn unreadable(release: &str, namespace: &str, error: String) -> Self {
        Self { release: release.into(), namespace: namespace.into(), error: Some(error), ..Self::default() }
    }
}

impl Audit {
    pub fn new(mut releases: Vec<AuditRow>) -> Self {
        releases.sort_by_key(|row| {
            Reverse((
                row.replaced_credentials,
                row.needless_restarts,
                row.unchanged + row.probably_needless,
                row.error.is_some(),
            ))
        });
        Self { schema_version: super::SCHEMA_VERSION, releases }
    }

    fn table(&self) -> Vec<[String; 9]> {
        let header = [
            "NAMESPACE",
            "RELEASE",
            "UPGRADES",
            "NEEDLESS",
            "PROBABLY",
            "RESTARTS",
            "CREDENTIALS",
            "KEEPS MOVING",
            "CURE",
        ];
        let rows = self.releases.iter().map(|row| {
            let [upgrades, unchanged, probably, restarts, credentials] =
                [row.upgrades, row.unchanged, row.probably_needless, row.needless_restarts, row.replaced_credentials]
                    .map(|number| number.to_string());
            let field = row.field.as_ref().map(|field| format!("{} {}", field.object, field.path)).unwrap_or_default();
            let remarks: Vec<&str> = row.cure.into_iter().chain(row.error.as_deref()).collect();
            [
                row.namespace.clone(),
                row.release.clone(),
                upgrades,
                unchanged,
                probably,
                restarts,
                credentials,
                field,
                remarks.join("; "),
            ]
        });
        [header.map(str::to_owned)].into_iter().chain(rows).collect()
    }

    fn total(&self) -> String {
        let sum = |part: fn(&AuditRow) -> usize| self.releases.iter().map(part).sum::<usize>();
        format!(
            "In {}, {} of {} changed nothing and {} more were probably needless\nAll upgrades together caused {}, and probably replaced {}",
            count(self.releases.len(), "release"),
            sum(|row| row.unchanged),
            count(sum(|row| row.upgrades), "upgrade"),
            sum(|row| row.probably_needless),
            count(sum(|row| row.needless_restarts), "needless restart"),
            count(sum(|row| row.replaced_credentials), "credential"),
        )
    }

    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        text::table(&self.table(), out)?;
        writeln!(out, "\n{}", self.total().bold())
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        markdown::table(self.table(), out)?;
        writeln!(out, "\n{}", self.total())
    }
}
