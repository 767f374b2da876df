//! This module handles `--reviewed`. That flag names the review: a report file from an earlier `check` or `diff`, which
//! a real upgrade has to match.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::exit::Stop;
use super::files::{MAX_INPUT_BYTES, read_text};
use super::lines;
use super::output::ReportFile;
use crate::report::{Report, ReportLine};

/// The flag `--reviewed`, and the lines of its file once `load` has read them.
#[derive(clap::Args)]
pub struct Review {
    /// Run a real upgrade only if it does what a line of this report file showed
    #[arg(long, env = "HELM_NOCHANGE_REVIEWED", value_name = "FILE", display_order = 3)]
    reviewed: Option<PathBuf>,
    #[arg(skip)]
    lines: Vec<ReportLine>,
}

impl Review {
    /// Tells whether the user has named a review, with the flag or its variable.
    pub fn is_given(&self) -> bool {
        self.reviewed.is_some()
    }

    /// Fails if `--report` names the same file as `--reviewed`. A run that appended its own line to the review would
    /// approve its next try.
    pub fn ensure_apart_from(&self, report: &ReportFile) -> Result<()> {
        let Some((reviewed, report)) = self.reviewed.as_deref().zip(report.path()) else { return Ok(()) };
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let is_same = match identity(reviewed) {
            None => std::path::absolute(reviewed)? == std::path::absolute(report)?,
            known => known == identity(report),
        };
        ensure!(
            !is_same,
            "--report names the file of --reviewed, so the deploy would write its own review; give it another file"
        );
        Ok(())
    }

    /// Reads the review, if one is named. A file that holds no check is an error.
    pub fn load(&mut self) -> Result<()> {
        let Some(path) = &self.reviewed else { return Ok(()) };
        let read = || {
            let (checks, _) = lines::parse(&read_text(fs::File::open(path)?, MAX_INPUT_BYTES)?)?;
            ensure!(!checks.is_empty(), "it holds no line that `check` or `diff` wrote");
            Ok(checks)
        };
        self.lines = read().with_context(|| format!("cannot use the review {}", path.display()))?;
        Ok(())
    }

    /// Fails with a `Stop` if a review is named and does not cover the upgrade in `report`. A skip always passes.
    pub fn ensure_covers(&self, report: &Report) -> Result<()> {
        if self.is_given()
            && let Some(why) = report.unreviewed(&self.lines)?
        {
            bail!(Stop(format!(
                "the upgrade stops with nothing changed, because {why}\nTo deploy this, review it again."
            )));
        }
        Ok(())
    }
}
