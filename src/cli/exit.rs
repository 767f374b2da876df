//! This module defines the exit codes. A usage error exits 1 like any other error, since 2 tells a pipeline to upgrade.

use crate::verdict::Verdict;

/// The exit code for a command that has done its work, or has found nothing that matters.
pub const SUCCESS: u8 = 0;
/// The exit code for any error, and for an upgrade that stops.
pub const ERROR: u8 = 1;
/// The exit code for a real change, a finding of `lint`, or a credential that `pin` cannot save.
pub const CHANGES: u8 = 2;

/// An error whose text holds commands and flags to paste. Its parts are masked already, so it is printed without the
/// masks for errors, which would hide names in it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stop(pub String);

/// Returns `CHANGES` for a real upgrade, and `SUCCESS` for one that can be skipped.
pub fn exit_code(verdict: Verdict) -> u8 {
    if verdict == Verdict::Real { CHANGES } else { SUCCESS }
}
