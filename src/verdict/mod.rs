//! The judge: facts in, an assessment out. A difference counts unless a rule excuses it with evidence. No I/O.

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
