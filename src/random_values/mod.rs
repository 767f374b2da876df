//! Finding the deployed value of each draw, and deciding what becomes of it. No I/O.
//!
//! A *draw* is a result that a random function logged. Say the chart and the cluster have
//!
//! ```text
//! url: db://app:{{ randAlphaNum 12 }}@{{ .Values.host }}        url: db://app:h7KdW1nB9sYe@old-host
//! ```
//!
//! 1. [`LocatedValues`]: the call logged `Qm3xT8vLp2Zr`, and the render has that in the field `url`, after `app:`.
//! 2. [`RecoveredValues`]: after the same word, the live Secret has `h7KdW1nB9sYe`.
//! 3. `credential`: the call could have drawn that, the old values did not set it, and no rule names it.
//! 4. `fate`: by the table in docs/keep.md, such a credential is kept.
//! 5. [`Decision`]: the call is given that value, and the chart renders again and computes the URL itself. A wrong
//!    guess in the steps above shows as a difference.

mod admit;
mod chain;
mod credential;
mod decide;
mod evidence;
mod fate;
mod hooks;
mod index;
mod instructions;
mod locate;
mod old_chart;
mod outcome;
pub mod pattern;
pub mod pem;
pub mod probe;
mod recover;
mod results;
mod short;
mod twins;

pub use admit::{WrittenTexts, could_draw, words};
pub use credential::OldValueRenders;
pub use decide::{Decision, same_results, slow_results};
pub use evidence::{HashCall, ReplayEvidence, WhyVarying};
pub use index::{FieldId, LoggedValueId};
pub use instructions::{Instruction, Instructions, Keep, ReplayPurpose};
pub use locate::{CopyRender, LocatedValues, MovingField, each_scalar, is_for_credentials, text_in};
pub use old_chart::{OldChart, changed_defaults, differ_only_in_defaults, with_old_defaults};
pub use outcome::{Fate, FateReason, Outcome};
pub use recover::{BY_HAND, DeployedState, RecoveredValues};
pub use results::{as_text, texts_of};

/// The length from which a random text is its own proof: no other call draws it, and no fixed text holds it by chance.
pub const DISTINCTIVE: usize = 8;
