//! This module is the command `report`, which turns the lines that `--report` collected into one Markdown comment.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::exit::SUCCESS;
use super::files::read_input;
use super::lines;
use super::output::Console;
use crate::report::FailOn;
use crate::report::comment::Comment;

/// The text below the flags in `report --help`.
pub const HELP: &str = "\
The comment fits into GitHub's 65,536 characters, and says what it left out.

Example:
  HELM_NOCHANGE_REPORT=$PWD/nochange.jsonl helmfile diff
  helm nochange report nochange.jsonl >comment.md";

/// The files and the flags of `report`.
#[derive(clap::Args)]
pub struct Args {
    /// Files with a line of JSON for each check; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A sentence to put above the table
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Vec<String>,
    /// Exit 1 after writing the comment if a release is in one of these states
    #[arg(long, value_enum, value_delimiter = ',', value_name = "STATES")]
    fail_on: Vec<FailOn>,
    /// Show values from lines that were written with --show-secrets
    #[arg(long)]
    show_secrets: bool,
}

/// Prints the comment, and then fails if a release is in a state that `--fail-on` names.
pub fn run(console: &Console, args: &Args) -> Result<u8> {
    let mut releases = Vec::new();
    for file in &args.files {
        let read = read_input(file).and_then(|text| lines::parse(&text));
        let (checks, other_lines) = read.with_context(|| format!("cannot read {}", file.display()))?;
        for number in other_lines {
            console.warn(&format!("line {number} of {} is from `history` or `lint`, and is left out", file.display()));
        }
        releases
            .extend(checks.into_iter().map(|check| if args.show_secrets { check } else { check.without_secrets() }));
    }
    let comment = Comment::new(releases, args.note.clone());
    let failing = comment.failing(&args.fail_on);
    console.plain(|out| comment.write(out))?;
    match failing {
        Some(names) => bail!("{names} cannot be deployed (--fail-on)"),
        None => Ok(SUCCESS),
    }
}
