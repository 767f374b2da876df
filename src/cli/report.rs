//! `report`: the lines that `--report` collected, as one Markdown comment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::exit::SUCCESS;
use super::options::read_input;
use super::output::Console;
use crate::report::comment::Comment;
use crate::report::{Checked, SCHEMA_VERSION};

pub const HELP: &str = "\
The comment fits into GitHub's 65,536 characters, and says what it left out.

Example:
  HELM_NOCHANGE_REPORT=$PWD/nochange.jsonl helmfile diff
  helm nochange report nochange.jsonl >comment.md";

#[derive(clap::Args)]
pub struct Args {
    /// Files with a line of JSON for each check; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A sentence to put above the table
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Vec<String>,
    /// Show values from lines that were written with --show-secrets
    #[arg(long)]
    show_secrets: bool,
}

pub fn run(console: &Console, args: &Args) -> Result<u8> {
    let mut comment = Comment { releases: Vec::new(), notes: args.note.clone() };
    for file in &args.files {
        let releases = read(console, file).with_context(|| format!("cannot read {}", file.display()))?;
        comment
            .releases
            .extend(releases.into_iter().map(|it| if args.show_secrets { it } else { it.without_secrets() }));
    }
    console.plain(|out| comment.write(out)).map(|()| SUCCESS)
}

fn read(console: &Console, file: &Path) -> Result<Vec<Checked>> {
    let mut releases = Vec::new();
    for (line, number) in read_input(file)?.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        // The parser's own message can quote the line.
        let malformed = |_| anyhow!("line {number} is not a line of JSON as --report writes it");
        let entry: Value = serde_json::from_str(line).map_err(malformed)?;
        ensure!(
            entry["schemaVersion"] == SCHEMA_VERSION,
            "line {number} does not have the schemaVersion {SCHEMA_VERSION}"
        );
        if entry.get("verdict").is_some() {
            releases.push(serde_json::from_value(entry).map_err(malformed)?);
        } else {
            console.warn(&format!("line {number} of {} is from `history` or `lint`, and is left out", file.display()));
        }
    }
    Ok(releases)
}
