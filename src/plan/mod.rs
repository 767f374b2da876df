//! This module plans what an upgrade applies in place of Helm's own render. It does no I/O.
//!
//! The plan starts from the *judged manifest*, which is the render that the verdict was given on. If the chart
//! generates values, that render already has the deployed ones in it. Edits go on top, such as a *hold*, which lets a
//! workload keep its deployed pod template.
//!
//! - `intent_and_plan` has what the user asks for ([`Intent`]) and the result ([`Plan`]). Start there.
//! - [`edit`] defines an edit, and applies edits to YAML.
//! - [`hold`] decides which workloads are held, and [`carry`] keeps the values that controllers have set.
//! - [`floating`], [`line_ends`] and [`schedules`] each correct one kind of field before the manifest is judged.
//! - [`keep_fields`] and [`named`] carry out `keep:` rules where there is no chart to render.
//! - `record` tells whether an upgrade under `--record` would be harmless.
//! - [`refusal`] finds the objects that the API server would refuse.
//! - [`orders`] is the plan in the form that the post-renderer carries out.
//! - [`rollback`] finds the kept values that an automatic rollback would undo.

pub mod carry;
pub mod edit;
pub mod floating;
pub mod hold;
mod intent_and_plan;
pub mod keep_fields;
pub mod line_ends;
pub mod named;
pub mod orders;
mod record;
pub mod refusal;
pub mod rollback;
pub mod schedules;

pub use intent_and_plan::{CrdComparison, Intent, OtherRenders, Plan};
