//! This module is the command `compare`, which judges the differences between two manifest files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::exit::exit_code;
use super::files::read_input;
use super::options::JudgingFlags;
use super::output::{Console, OutputFlag};
use crate::manifest::Manifest;
use crate::report::{comment, text};
use crate::settings::Settings;
use crate::verdict::facts::Facts;
use crate::verdict::judge;

/// The text below the flags in `compare --help`.
pub const HELP: &str = "\
Exits 0 if nothing that matters differs, 2 if something does, and 1 on an error.

Examples:
  helm nochange compare old.yaml new.yaml
  helm template web ./chart | helm nochange compare deployed.yaml -";

/// The two files and the flags of `compare`.
#[derive(clap::Args)]
pub struct Args {
    /// The earlier manifest, in YAML or JSON; `-` is standard input
    old: PathBuf,
    /// The later manifest
    new: PathBuf,
    #[command(flatten)]
    judging: JudgingFlags,
    #[command(flatten)]
    output: OutputFlag,
}

/// Compares the two manifests and prints the report. Returns the exit code 2 if a difference is real, and else 0.
pub fn run(console: &Console, args: &Args, settings: &Settings) -> Result<u8> {
    ensure!(
        args.old != Path::new("-") || args.new != Path::new("-"),
        "only one of the two manifests can be standard input"
    );
    let policy = args.judging.policy()?;
    let namespace = settings.get("namespace").unwrap_or_default();
    let old = read_manifest(&args.old, namespace, None)?;
    let new = read_manifest(&args.new, namespace, Some(&old))?;
    // Two renders that both failed leave two empty files, and those must not pass as equal.
    ensure!(!old.objects.is_empty() || !new.objects.is_empty(), "neither manifest holds an object");

    let assessment = judge(Facts::of_manifests(old, new, &policy))?;
    let report = console.report(&assessment, args.judging.show_secrets);
    console.append_report(&args.judging.report, &report);
    args.output.print(console, &report, &|out| text::write(&report, out), &|out| {
        comment::entry(&report, false, comment::MOST_BYTES, out)
    })?;
    Ok(exit_code(report.verdict))
}

/// Reads a manifest file. `known` is a manifest that was read before, whose equal documents need no second parse.
fn read_manifest(path: &Path, namespace: &str, known: Option<&Manifest>) -> Result<Manifest> {
    let read = || anyhow::Ok(Manifest::from_file(&read_input(path)?, namespace, known)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}
