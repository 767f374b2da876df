//! What an upgrade applies in place of Helm's own render: the judged manifest, with holds and other edits. No I/O.

pub mod copy;
pub mod edit;
pub mod hold;
pub mod named;
pub mod orders;
mod record;
mod whole;

pub use whole::{Intent, Keep, Plan};
