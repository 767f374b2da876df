//! `helm nochange`: tells real Helm upgrades from spurious ones, and skips the spurious.
//!
//! The public interface is the command line, the JSON and the rules file. This library exists so that
//! the binary, the fuzz targets and the benchmarks share one build.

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

/// What it takes to run a check in the benchmark's own process.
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

/// What it takes to render the copy of a chart in a test's own process.
#[doc(hidden)]
pub mod for_tests {
    pub use crate::chart::{Call, CopyInput, GivenResult, Log};
    pub use crate::helm::Helm;
    pub use crate::helm::copy::ChartCopy;
    pub use crate::helm::render::Renderer;
    pub use crate::interrupt::clean_up;
}
