//! The first of the two checks: Helm's own render is the truth. No I/O.
//!
//! The copy of the chart is our own rewriting, so it can be wrong. [`Doubts`] lets it change only the fields that a
//! logged call reaches, and takes every other field from Helm. [`credentials`] then stops the upgrade if a deployed
//! credential would still change for a cause that no fate accounts for.

pub mod credentials;
mod fields;
pub mod frame;

pub use fields::{Doubts, SettledRender};
