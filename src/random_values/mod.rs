//! This module finds the deployed counterpart of each random value that a chart generates, and decides what becomes of
//! it. It does no I/O: `gather::replay` runs the renders and calls it between them.
//!
//! # The idea
//!
//! A chart that calls `randAlphaNum` renders another password every time. The plugin does not try to patch the old
//! password into the rendered text, since the chart may also have put it into URLs, base64 and checksums. It makes the
//! call itself return the deployed password, and lets the chart compute the rest. Say the chart has the line on the
//! left, and the cluster has the one on the right:
//!
//! ```text
//! url: db://app:{{ randAlphaNum 12 }}@{{ .Values.host }}        url: db://app:h7KdW1nB9sYe@old-host
//! ```
//!
//! 1. [`LocatedValues`] finds where the logged values are. The call logged `Qm3xT8vLp2Zr`, and the render has that in
//!    the field `url`, after `app:`.
//! 2. [`RecoveredValues`] reads what is deployed in those places. After the same word, the live Secret has
//!    `h7KdW1nB9sYe`.
//! 3. `credential` collects what is known about that value. The call could have generated it, the old values did not
//!    set it, and no rule names it.
//! 4. `fate` applies the table in docs/keep.md, by which such a credential is kept.
//! 5. [`Decision`] says that the call is to be given that value. The chart then renders again and computes the URL
//!    itself, so a wrong guess in the steps above shows as a difference.
//!
//! # Words
//!
//! - *The copy* is a rewritten copy of the chart that logs its calls of random functions, hashes and the clock, and
//!   whose calls can be given their results. The module `chart` writes it.
//! - A *logged value* is a text that such a call returned. The word *fresh* marks a value of the new render, as
//!   opposed to the deployed one.
//! - A *step* is a function that is applied to a random value within the same expression, such as the `lower` in
//!   `randAlphaNum 20 | lower`. The copy logs it as a call of its own, and the calls that feed it are its *operands*.
//! - A *replay* is a render of the copy in which calls are given their results.
//! - A *probe* is a render of the copy with other results for the calls whose values are too short to search for.
//! - *The old values* are the Helm values of the deployed revision. A render of the new chart with them shows which
//!   differences come from the user's new values.
//! - A *credential* is a random value that the release stores for good, such as a password in a Secret. A *chain* is a
//!   certificate with its key and its authority, and counts as one credential.
//! - The *fate* of a credential is what becomes of it: it is kept, it is replaced, or it stops the upgrade.
//!
//! # Files
//!
//! | Stage | File | What it does |
//! |---|---|---|
//! | locate | `locate` | It finds the fields that differ between renders, and the logged values in them. |
//! | | `results` | It turns the result of a call into the texts to search for. |
//! | | `pattern` | It splits a text into fixed parts and values, and reads another text by those parts. |
//! | | `short`, `probe` | They find the values that are too short to search for. |
//! | recover | `recover` | It reads the deployed text in the place of each logged value. |
//! | | `old_chart` | It compares the deployed chart with the new one. |
//! | decide | `credential` | It collects what is known about each credential. |
//! | | `admit` | It tells whether a call could have generated a value, and whether somebody wrote it down. |
//! | | `pem`, `chain` | They check keys and certificates, one by one and as a chain. |
//! | | `hooks` | It finds the values that cannot be kept because a Helm 3 hook holds them. |
//! | | `fate` | It decides the fate of one credential. |
//! | | `decide` | It decides all fates, and builds the input of the replay. |
//! | | `twins` | It gives a template that is included again for a checksum the same values. |
//! | afterwards | `evidence` | It sums up the logs for the judge. |
//!
//! `index`, `instructions` and `outcome` hold the small types that these files share.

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

pub use admit::{WrittenTexts, could_generate, words};
pub use credential::OldValueRenders;
pub use decide::{Decision, same_results, slow_results};
pub use evidence::{HashCall, ReplayEvidence, WhyVarying};
pub use index::{FieldId, LoggedValueId};
pub use instructions::{Instruction, Instructions, Keep, ReplayPurpose};
pub use locate::{CopyRender, LocatedValues, VaryingField, each_scalar, is_for_credentials, text_in};
pub use old_chart::{OldChart, changed_defaults, differ_only_in_defaults, with_old_defaults};
pub use outcome::{Fate, FateReason, Outcome};
pub use recover::{BY_HAND, DeployedState, RecoveredValues};
pub use results::{as_text, texts_of};

/// The length in bytes from which a random text identifies itself. We take it that no other call generates the same
/// text, and that no fixed text contains it by chance. A value below this length is called *short*.
pub const DISTINCTIVE: usize = 8;
