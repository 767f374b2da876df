//! Exit codes. A usage error is 1 like any other, since 2 tells a pipeline to upgrade.

use crate::verdict::Verdict;

pub const SUCCESS: u8 = 0;
pub const ERROR: u8 = 1;
pub const CHANGES: u8 = 2;

pub fn exit_code(verdict: Verdict) -> u8 {
    if verdict == Verdict::Real { CHANGES } else { SUCCESS }
}
