//! This module is the judge, which decides whether an upgrade may be skipped. It takes all the evidence as plain data
//! and returns an assessment, and it does no I/O. Every difference between the deployed release and the new render
//! counts as a real change, unless a rule *excuses* it, which means that the rule has evidence that it is harmless.
//!
//! - `facts` holds the input: both manifests, both releases, the live objects and the user's options.
//! - `judge` pairs the objects, lists their differences and asks the rules about each. Start reading there.
//! - `rules` has a file or folder for each rule, and `case` holds what a rule is given.
//! - `ruling` has the answers that a rule can give, and `finding` joins a difference with its ruling.
//! - `assessment` holds the output, and derives the verdict, the restarts and the deletions from it.
//! - `unmet` finds what pods need and the upgrade does not give them.
//! - `readiness` tells whether Helm's `--wait` would find the release ready.
//! - `rules_file` reads the user's own exceptions from `.nochange.yaml`.

mod assessment;
mod case;
pub mod facts;
mod finding;
mod judge;
pub mod readiness;
mod rules;
pub mod rules_file;
pub mod ruling;
#[cfg(test)]
pub mod tests;
mod unmet;

pub use assessment::{Assessment, Deletion, Restart, Verdict};
pub use case::Inputs;
pub use finding::{Change, ComparedWith, Finding};
pub use judge::{Unreadable, judge};
pub use rules::checksum::count_reproduced;
pub use rules::drift::{left_to_controllers, manager_of, namespaces_with_scaling, patches_to_try, will_be_targeted};
