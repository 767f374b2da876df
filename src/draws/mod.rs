//! Finding the deployed value of each draw, and deciding what becomes of it. No I/O.
//!
//! A *draw* is a result that a random function logged. Say the chart and the cluster have
//!
//! ```text
//! url: db://app:{{ randAlphaNum 12 }}@{{ .Values.host }}        url: db://app:h7KdW1nB9sYe@old-host
//! ```
//!
//! 1. [`Located`]: the call logged `Qm3xT8vLp2Zr`, and the render has that in the field `url`, after `app:`.
//! 2. [`Recovered`]: after the same word, the live Secret has `h7KdW1nB9sYe`.
//! 3. [`Decision`]: the call could have drawn that, and nobody wrote it into the old values. So it is given back.
//! 4. The chart renders again, and computes the URL itself. A wrong guess in the steps above shows as a difference.
//! 5. [`losses`]: a credential that this render would still replace, and that nobody asked to, stops the upgrade.

mod admit;
mod chain;
mod decide;
mod evidence;
mod fate;
pub mod frame;
mod grounds;
mod locate;
pub mod losses;
mod old_chart;
pub mod pattern;
pub mod pem;
mod recover;
mod twins;

pub use admit::{Written, words};
pub use decide::Decision;
pub use evidence::{Evidence, HashCall, Origin};
pub use fate::{Fate, Instruction, Instructions, Outcome, Reason, Renew, Scope};
pub use locate::{Field, Located, Render, text_in};
pub use old_chart::{OldChart, changed_defaults};
pub use recover::{Past, Recovered};
