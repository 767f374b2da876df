//! This crate is `helm nochange`, a Helm plugin that skips needless upgrades, keeps generated passwords through real
//! ones, and stops before an upgrade loses something.
//!
//! The public interface is the command line, the JSON and the rules file. This library exists so that the binary, the
//! fuzz targets and the benchmarks share one build.
//!
//! To follow one upgrade through the code, start at `cli::upgrade`. It calls `gather`, which fetches evidence from
//! `helm` and `cluster`. `verdict` judges that evidence, `plan` works out the edits, and `report` writes the result.

// Text leaves through `cli::output` alone, which masks it.
#![deny(clippy::print_stdout, clippy::print_stderr, clippy::dbg_macro)]

mod audit;
mod chart;
mod cli;
mod cluster;
mod cross_check;
#[doc(hidden)]
pub mod fuzz;
mod gather;
mod helm;
mod interrupt;
mod losses;
mod manifest;
mod mask;
mod plan;
mod random_values;
mod report;
mod review;
mod settings;
mod verdict;

pub use cli::run;

/// The items that a benchmark needs to run a check in its own process.
#[doc(hidden)]
pub mod for_benchmarks {
    pub use crate::gather::{RenderMode, Request, Sources};
    pub use crate::helm::line::CommandLine;
    pub use crate::manifest::{DocumentText, Manifest};
    pub use crate::plan::Intent;
    pub use crate::settings::Settings;
    pub use crate::verdict::facts::{Facts, Policy, StoredValues};
    pub use crate::verdict::{Verdict, judge};
}

/// The items that a test needs to render the copy of a chart in its own process. The copy is a rewritten chart that
/// logs its random calls.
#[doc(hidden)]
pub mod for_tests {
    pub use crate::chart::{Call, CopyInput, GivenResult, Log};
    pub use crate::helm::Helm;
    pub use crate::helm::copy::ChartCopy;
    pub use crate::helm::render::Renderer;
    pub use crate::interrupt::clean_up;
}
