//! A copy of a chart that logs its calls, and can be given their results back. No I/O.
//!
//! Each call of a function in the [table](functions) becomes a call of a helper in `runtime.tpl`. That logs the call's
//! identity, arguments and result, and returns the real result, or one that was given back. It prints nothing beside
//! it, so the copy renders what the chart renders.
//!
//! ```text
//! chart   password: {{ randAlphaNum 20 | b64enc }}
//! copy    password: {{ list $ncS $ncI "0" 20 | include "nochange.randAlphaNum.1" | get $ncS | b64enc }}
//! log     {"id": "@web/templates/secret.yaml · 0 · #1", "args": "[20]", "result": "Qm3xT8vLp2Zrh7KdW1nB"}
//! ```
//!
//! `$ncS` is the state, with the log in it. `$ncI` is the identity so far: the file, the chain of includes, and the item
//! of each `range`. Templates have no global variables, so a helper that needs the two gets them with its argument, and
//! the state waits in `.Release` between two files. The last file to be rendered prints the log.

mod expression;
pub mod functions;
mod lex;
mod log;
mod reach;
mod rewrite;
#[cfg(test)]
mod tests;

pub use functions::{Kind, may_draw};
#[cfg(test)]
pub use log::Site;
pub use log::{Call, Given, Log, Returned};
pub use reach::fixed_files;
pub use rewrite::{Outlet, Rewriter};

/// The templates and default values of a chart and its subcharts, each with its path from the top chart's name on.
pub type Templates = [(String, String)];
