//! Advice about a release or a chart. It may guess from a template's text, and is never evidence for a skip. No I/O.

pub mod forecast;
pub mod history;
mod likeness;
pub mod lint;
pub mod managed;
pub mod pin;
pub mod pinning;
mod templates;
