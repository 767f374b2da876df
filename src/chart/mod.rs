//! A copy of a chart that logs its calls, and can be given their results back. No I/O.
//!
//! Each call of a function in the [table](functions) becomes a call of a helper in `runtime.tpl`. That logs the call's
//! identity, arguments and result, and returns the real result, or one that was given back. It prints nothing beside
//! it, so the copy renders what the chart renders.
//!
//! ```text
//! chart   password: {{ randAlphaNum 20 | b64enc }}
//! copy    password: {{ list $ncState $ncId "0" 20 | include "nochange.randAlphaNum.1" | get $ncState | b64enc }}
//! log     {"id": "@web/templates/secret.yaml · 0 · #1", "args": "[20]", "result": "Qm3xT8vLp2Zrh7KdW1nB"}
//! ```
//!
//! `$ncState` is the state, with the log in it. `$ncId` is the identity so far: the file, the chain of includes, and
//! the item of each `range`. Templates have no global variables, so a helper that needs the two gets them with its
//! argument. Between two files the state waits in Helm's context. Every file takes it out of there before any action
//! of the chart runs, so no chart can read or print it. We add a first file that creates it, and a last that prints it.

pub mod bytes;
mod expression;
pub mod functions;
mod labels;
mod lex;
mod log;
mod reach;
mod rewrite;
mod rewriter;
mod runtime;
mod skeleton;
#[cfg(test)]
mod tests;

pub use functions::{CallKind, may_draw};
pub use labels::other_results;
#[cfg(test)]
pub use log::CallSite;
pub use log::{Call, CopyInput, GivenResult, Log, without_log};
pub use reach::fixed_files;
pub use rewrite::REAL_DOT;
pub use rewriter::Rewriter;
pub use runtime::Outlet;

/// The templates and default values of a chart and its subcharts, each with its path from the top chart's name on.
pub type Templates = [(String, String)];
