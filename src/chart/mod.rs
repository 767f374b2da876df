//! This module rewrites a chart into "the copy", which logs its calls of random functions, hashes and the clock. A
//! later render of the copy can be given results for those calls, which is how a deployed password is kept. The module
//! does no I/O.
//!
//! Each call of a function that [`functions`] lists becomes a call of a helper in `runtime.tpl`. The helper logs the
//! call's identity, arguments and result, and returns the real result or the one that it was given. It prints nothing
//! else, so the copy renders what the chart renders.
//!
//! ```text
//! chart   password: {{ randAlphaNum 20 | b64enc }}
//! copy    password: {{ list $ncState $ncId "0" 20 | include "nochange.randAlphaNum.1" | get $ncState | b64enc }}
//! log     {"id": "@web/templates/secret.yaml · 0 · #1", "args": "[20]", "result": "Qm3xT8vLp2Zrh7KdW1nB"}
//! ```
//!
//! The `"0"` is the number of the call's *site*, which is its place in the templates. `$ncState` is the *state*, a map
//! that holds the log and the given results. `$ncId` is the *identity* so far: the file, the chain of includes, and the
//! item of each `range`. The identity lets us find the same call again in another render.
//!
//! Templates have no global variables, so a helper that needs the state and the identity gets them with its argument.
//! Between two files the state waits in Helm's context. Every file takes it out of there before any action of the chart
//! runs, so no chart can read or print it. We add a first file that creates the state, and a last one that prints the
//! log.
//!
//! [`Rewriter`] in `rewriter` is the entry point. The other files do this:
//!
//! - `lex` splits a template into actions and tokens, and `bytes` lets a template have bytes that are not UTF-8.
//! - `effects` works out what each helper and file can do, and so which of them need the state.
//! - `rewrite` rewrites one template, and `expression` rewrites one pipeline in it.
//! - `skeleton` handles the texts that `tpl` evaluates, and `labels` keeps identities the same between renders.
//! - `runtime` writes the files that the copy adds, and `log` reads what a render logged.

pub mod bytes;
mod effects;
mod expression;
pub mod functions;
mod labels;
mod lex;
mod log;
mod rewrite;
mod rewriter;
mod runtime;
mod skeleton;
#[cfg(test)]
mod tests;

pub use effects::fixed_files;
pub use functions::{CallKind, may_generate};
pub use labels::other_results;
#[cfg(test)]
pub use log::CallSite;
pub use log::{Call, CopyInput, GivenResult, Log, without_log};
pub use rewrite::REAL_DOT;
pub use rewriter::Rewriter;
pub use runtime::Outlet;

/// The templates and default values of a chart and its subcharts, each with its path from the top chart's name on.
pub type Templates = [(String, String)];
