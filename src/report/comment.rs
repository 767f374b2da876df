//! One comment for a pull request, from the lines of JSON that `--report` collected.

use std::cmp::Reverse;
use std::io::{Result, Write};

use serde::Deserialize;
use serde_json::Value;

use super::display::{count, some_of};
use super::markdown::{code, list_item, plain, table};

/// GitHub counts characters, of which a text has no more than it has bytes.
const MOST_BYTES: usize = 65_536;
/// Room for the sentences that say what is left out.
const RESERVE: usize = 2_048;
const MOST_FINDINGS: usize = 25;
const SCOPE: &str = "Only releases that reached the plugin are listed. One that is deleted, as by helmfile's \
                     `installed: false`, does not reach it.";

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Said {
    Identical,
    Spurious,
    /// A later release of the plugin may know other verdicts, and none of them is taken for a skip.
    #[serde(other)]
    Real,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    verdict: Said,
    release: Option<String>,
    #[serde(default)]
    namespace: String,
    deployed_revision: Option<u32>,
    error: Option<String>,
    findings: Vec<Found>,
    restarts: Vec<String>,
    deleted: Vec<String>,
    warnings: Vec<String>,
    #[serde(default)]
    replaced: Vec<Replaced>,
    #[serde(default)]
    secrets_shown: bool,
}

#[derive(Deserialize, PartialEq)]
struct Replaced {
    object: String,
}

#[derive(Deserialize, PartialEq)]
struct Found {
    object: String,
    path: String,
    real: bool,
    rule: String,
    reason: String,
    cause: Option<String>,
    old: Option<Value>,
    new: Option<Value>,
}

/// The most pressing first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
enum State {
    Error,
    Real,
    New,
    Spurious,
    Unchanged,
}

impl Checked {
    fn state(&self) -> State {
        let is_new = self.release.is_some()
            && self.deployed_revision.is_none()
            && !self.findings.iter().any(|found| found.rule == "unverified");
        match self.verdict {
            _ if self.error.is_some() => State::Error,
            Said::Real if is_new => State::New,
            Said::Real => State::Real,
            Said::Spurious => State::Spurious,
            Said::Identical => State::Unchanged,
        }
    }

    fn name(&self) -> String {
        self.release.as_ref().map_or("two manifests".into(), |release| format!("{}/{release}", self.namespace))
    }

    fn row(&self) -> [String; 5] {
        let mut replaced: Vec<String> = self.replaced.iter().map(|place| place.object.clone()).collect();
        replaced.dedup();
        // A skipped upgrade restarts nothing.
        let restarts = self.restarts.iter().filter(|_| self.verdict == Said::Real).cloned();
        [self.name(), self.state().to_string(), some_of(restarts), some_of(replaced), some_of(self.deleted.clone())]
    }

    fn details(&self, shows_secrets: bool, out: &mut dyn Write) -> Result<()> {
        // Markdown's escapes mean nothing inside this tag.
        let name: String = self
            .name()
            .chars()
            .map(|c| {
                if c.is_ascii_alphanumeric() || "/-. ".contains(c) {
                    c.to_string()
                } else {
                    format!("&#{};", u32::from(c))
                }
            })
            .collect();
        writeln!(out, "\n<details><summary>{name}: {}</summary>\n", self.state())?;
        if let Some(error) = &self.error {
            error
                .lines()
                .filter(|line| !line.trim().is_empty())
                .take(MOST_FINDINGS)
                .try_for_each(|line| writeln!(out, "> {}\n>", plain(line.trim())))?;
            writeln!(out)?;
        }
        let is_shown =
            |found: &&Found| (found.real || self.verdict != Said::Real) && Some(&found.reason) != self.error.as_ref();
        let mut findings: Vec<&Found> = self.findings.iter().filter(is_shown).collect();
        findings.sort_by_key(|found| found.cause.as_deref() == Some("drawn-every-render"));
        for found in findings.iter().take(MOST_FINDINGS) {
            let values =
                [&found.old, &found.new].map(|value| value.as_ref().filter(|_| shows_secrets || !self.secrets_shown));
            list_item(format!("{} {}", found.object, found.path).trim_end(), values, &[&found.reason], out)?;
        }
        if findings.len() > MOST_FINDINGS {
            writeln!(out, "- and {}", count(findings.len() - MOST_FINDINGS, "more difference"))?;
        }
        self.warnings.iter().try_for_each(|warning| writeln!(out, "\n> **Warning:** {}", plain(warning)))?;
        writeln!(out, "\n</details>")
    }
}

pub struct Comment {
    pub releases: Vec<Checked>,
    pub notes: Vec<String>,
    pub shows_secrets: bool,
}

fn tally(releases: &[Checked]) -> String {
    let counts = <State as strum::VariantArray>::VARIANTS
        .iter()
        .map(|state| (releases.iter().filter(|release| release.state() == *state).count(), state));
    counts
        .filter(|(number, _)| *number > 0)
        .map(|(number, state)| format!("{number} {state}"))
        .collect::<Vec<_>>()
        .join(", ")
}

impl Comment {
    pub fn write(mut self, out: &mut dyn Write) -> Result<()> {
        self.releases.sort_by_cached_key(|release| {
            (
                release.state(),
                Reverse([&release.row()[3], &release.row()[4], &release.row()[2]].map(|cell| !cell.is_empty())),
                release.name(),
            )
        });
        self.releases.dedup();
        let mut text = Vec::new();
        match self.releases.len() {
            0 => writeln!(text, "### helm nochange: no release was checked\n")?,
            all => writeln!(text, "### helm nochange on {}: {}\n", count(all, "release"), tally(&self.releases))?,
        }
        let notes = self
            .notes
            .iter()
            .take_while(|note| add_if_it_fits(&mut text, format!("**{}**\n\n", plain(note.trim())).as_bytes()))
            .count();

        let mut lines = Vec::new();
        let header = ["Release", "Verdict", "Restarts", "Replaced credentials", "Deleted objects"].map(str::to_owned);
        table(
            [header].into_iter().filter(|_| !self.releases.is_empty()).chain(self.releases.iter().map(Checked::row)),
            &mut lines,
        )?;
        let rows = lines
            .split_inclusive(|byte| *byte == b'\n')
            .take_while(|line| add_if_it_fits(&mut text, line))
            .count()
            .saturating_sub(2);
        writeln!(text, "\n{SCOPE}")?;

        let mut folded_away = Vec::new();
        for release in self.releases[..rows].iter().filter(|release| release.state() != State::Unchanged) {
            let mut details = Vec::new();
            release.details(self.shows_secrets, &mut details)?;
            folded_away.extend(
                (!add_if_it_fits(&mut text, &details))
                    .then(|| code(&release.name().chars().take(120).collect::<String>())),
            );
        }
        let left_out = [
            (notes < self.notes.len()).then(|| count(self.notes.len() - notes, "note")),
            (rows < self.releases.len()).then(|| {
                format!(
                    "the rows of {} ({})",
                    count(self.releases.len() - rows, "release"),
                    tally(&self.releases[rows..])
                )
            }),
            (!folded_away.is_empty()).then(|| format!("the details of {}", some_of(folded_away))),
        ];
        if left_out.iter().any(Option::is_some) {
            writeln!(
                text,
                "\n**Left out, to fit into one comment:** {}.",
                left_out.into_iter().flatten().collect::<Vec<_>>().join("; ")
            )?;
        }
        out.write_all(&text)
    }
}

fn add_if_it_fits(text: &mut Vec<u8>, part: &[u8]) -> bool {
    let fits = text.len() + part.len() + RESERVE <= MOST_BYTES;
    text.extend(if fits { part } else { &[] });
    fits
}
