//! Edits to a render. Holding and keeping only make edits, and `edit::apply` alone changes a manifest. No I/O.

pub mod edit;
pub mod hold;
pub mod keep;
pub mod line_breaks;
pub mod named;
pub mod orders;
pub mod pin;
mod record;
mod whole;

pub use whole::{Insistence, Intent, Plan};
