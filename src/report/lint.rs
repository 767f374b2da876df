//! This module writes the result of `lint` for a chart's author. That is the chart's *churn*: the fields that change
//! although nobody changed them, each with a fix.

use std::io::{Result, Write};

use owo_colors::OwoColorize;
use serde::Serialize;

use super::advice::{self, WHERE_LOOKUP_FAILS};
use super::display::{count, printable};
use super::markdown::table;
use crate::audit::lint::{Churn, Problem};
use crate::verdict::ruling::ChurnCause;

/// The title for each kind of churn, in the order in which the kinds are shown.
const KINDS: [(Churn, &str); 4] = [
    (Churn::ImmutableVersion, "Makes the upgrade to any other version fail"),
    (Churn::EveryRender, "Differs on every render"),
    (Churn::FirstUpgrade, "Restarts on the first upgrade after an install"),
    (Churn::VersionBump, "Restarts on a bare version bump"),
];

/// The findings of `lint` on one chart. Serializing it gives the command's JSON.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lint {
    schema_version: u32,
    findings: Vec<LintRow>,
}

/// One field that churns, with its template and its fix.
#[derive(Serialize)]
struct LintRow {
    rule: Churn,
    object: String,
    path: String,
    template: String,
    cause: ChurnCause,
    fix: String,
}

/// Returns what the chart's author should change in order to end this problem.
fn fix(problem: &Problem) -> String {
    let in_pod_template = problem.path.starts_with(&["spec", "template"]);
    match (problem.churn, &problem.pinned_by) {
        (Churn::ImmutableVersion, _) => {
            "keep versions out of this field, which cannot change once it is installed".into()
        }
        _ if problem.cause == ChurnCause::MapOrder => advice::SORT_THE_KEYS.into(),
        _ if problem.cause == ChurnCause::Revision => {
            "drop `.Release.Revision`, unless this is meant to change in every upgrade; it keeps an operator upgrading"
                .into()
        }
        _ if problem.is_test || problem.path.is_empty() => {
            "use a fixed name and value; `helm.sh/hook-delete-policy` clears the way for a hook".into()
        }
        (Churn::EveryRender, _) if in_pod_template && !problem.is_digest => {
            "hash what the pods depend on, so that they restart only when it changes".into()
        }
        (Churn::EveryRender, Some(key)) => {
            format!("read the deployed value back with `lookup` when {key} is not set; {WHERE_LOOKUP_FAILS}")
        }
        (Churn::EveryRender, None) if !problem.is_digest => {
            format!("take it from the values, or read the deployed value back with `lookup`; {WHERE_LOOKUP_FAILS}")
        }
        (Churn::FirstUpgrade, _) if problem.cause == ChurnCause::GeneratedTwiceAtInstall => {
            "generate the password once, for both the Secret and its checksum".into()
        }
        _ => advice::cure_for(problem.cause, problem.is_digest, &advice::PinningKey::NoKey)
            .unwrap_or_else(|| "render the same pod template on an install and on an upgrade".into()),
    }
}

impl Lint {
    /// Returns the report on these problems, with a fix for each.
    pub fn new(problems: &[Problem]) -> Self {
        let row = |problem: &Problem| LintRow {
            rule: problem.churn,
            object: problem.id.to_string(),
            path: problem.path.to_string(),
            template: problem.template.clone(),
            cause: problem.cause,
            fix: fix(problem),
        };
        Self { schema_version: super::SCHEMA_VERSION, findings: problems.iter().map(row).collect() }
    }

    fn headline(&self) -> String {
        match self.findings.len() {
            0 => "clean: the chart renders the same each time, and a version bump restarts nothing".into(),
            found => count(found, "finding"),
        }
    }

    /// Returns the findings by their kind of churn, each group with its title. Empty groups are left out.
    fn groups(&self) -> impl Iterator<Item = (&'static str, Vec<&LintRow>)> {
        let groups = KINDS
            .iter()
            .map(|(churn, title)| (*title, self.findings.iter().filter(|row| row.rule == *churn).collect::<Vec<_>>()));
        groups.filter(|(_, rows)| !rows.is_empty())
    }

    /// Writes the findings for a terminal, grouped by their kind.
    pub fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "{}", self.headline())?;
        for (title, rows) in self.groups() {
            writeln!(out, "\n{}", title.bold())?;
            for row in rows {
                let [object, path, template, fix] =
                    [&row.object, &row.path, &row.template, &row.fix].map(|text| printable(text));
                writeln!(out, "  {object} {path}\n    template  {template}\n    fix       {fix}")?;
            }
        }
        Ok(())
    }

    /// Writes the findings as Markdown, with a table for each kind.
    pub fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        writeln!(out, "### {}", self.headline())?;
        for (title, rows) in self.groups() {
            writeln!(out, "\n{title}:\n")?;
            let rows = rows.iter().map(|row| [&*row.object, &row.path, &row.template, &row.fix]);
            table([["Object", "Field", "Template", "Fix"]].into_iter().chain(rows), out)?;
        }
        Ok(())
    }
}
