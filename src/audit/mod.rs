//! This module gives advice about a release or a chart. It may guess from a template's text, so nothing that it finds
//! is ever evidence for skipping an upgrade. It does no I/O.
//!
//! - [`history`] adds up a release's past upgrades, and `likeness` guesses for it which values were generated.
//! - [`managed`] tells why Flux or an operator upgraded a release.
//! - [`lint`] finds the fields of a chart that change without need.
//! - [`pin`] searches for the values that stop a chart from generating a field anew, and proves them by rendering.
//! - [`pinning`] guesses such a key of the values from the template's text alone.
//! - [`forecast`] guesses whether a check will need a second render, so that it can start early.
//! - `templates` has the helpers that read a template's text.

pub mod forecast;
pub mod history;
mod likeness;
pub mod lint;
pub mod managed;
pub mod pin;
pub mod pinning;
mod templates;
