//! This module checks the render of the chart's copy against Helm's own render. It is the first of the two checks
//! before an upgrade, and `losses` is the second. It does no I/O.
//!
//! *The copy* is our own rewriting of the chart, which logs its random calls and can be given their deployed results.
//! Such a render is a *replay*, and it is what an upgrade applies. Since the rewriting can be wrong, the replay is not
//! taken on trust:
//!
//! - `fields` has [`Doubts`], which lets the copy change only the fields that a logged call reaches, and takes every
//!   other field from Helm.
//! - [`credentials`] then finds the deployed credentials that would still change, although nothing decided that they
//!   should. Those stop the upgrade.
//! - [`frame`] tells whether a field that no replay reproduces can be copied whole from the deployed release, when a
//!   `keep:` rule asks for that.

pub mod credentials;
mod fields;
pub mod frame;

pub use fields::{CrossCheckedRender, Doubts};
