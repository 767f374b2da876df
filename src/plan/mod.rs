//! What an upgrade applies in place of Helm's own render: the judged manifest, with holds and other edits. No I/O.

pub mod carry;
pub mod copy;
pub mod edit;
pub mod floating;
pub mod hold;
pub mod line_ends;
pub mod named;
pub mod orders;
mod record;
pub mod refusal;
pub mod rollback;
pub mod schedules;
mod whole;

pub use whole::{CrdComparison, Intent, OtherRenders, Plan};
