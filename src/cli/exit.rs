//! Exit codes. A usage error is 1 like any other, since 2 tells a pipeline to upgrade.

use crate::verdict::Verdict;

pub const SUCCESS: u8 = 0;
pub const ERROR: u8 = 1;
pub const CHANGES: u8 = 2;

/// An error whose text holds commands and flags to paste. Its parts are masked already.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Stop(pub String);

pub fn exit_code(verdict: Verdict) -> u8 {
    if verdict == Verdict::Real { CHANGES } else { SUCCESS }
}
