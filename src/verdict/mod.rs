//! The judge: facts in, an assessment out. A difference counts unless a rule excuses it with evidence. No I/O.

mod assessment;
mod case;
pub mod draws;
pub mod facts;
mod finding;
pub mod forecast;
pub mod history;
mod judge;
pub mod lint;
mod pinning;
pub mod readiness;
mod rules;
pub mod rules_file;
pub mod ruling;
pub mod shape;
mod subcharts;
pub mod templates;
#[cfg(test)]
pub mod tests;
pub mod trace;

pub use assessment::{Assessment, Purpose, Restart, Verdict};
pub use finding::{Change, Compared, Finding};
pub use judge::judge;
pub use rules::drift::{namespaces_with_scaling, patches_to_try};
