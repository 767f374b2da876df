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
mod draws;
#[doc(hidden)]
pub mod fuzz;
mod gather;
mod helm;
mod interrupt;
mod manifest;
mod mask;
mod plan;
mod report;
mod settings;
#[doc(hidden)]
pub mod trial;
mod verdict;

pub use cli::run;
