//! This module holds the rules that decide whether a difference is harmless, with a file or folder for each. A rule for
//! a field returns `None` if it has nothing to say, and `judge` asks those rules in a fixed order.
//!
//! - `ignored`, `equivalent`, `version_label`, `flux_label`, `hooks`, `regenerated` and `checksum` can excuse a field.
//! - `guards` has the cases in which a version label or a checksum counts all the same.
//! - `variation` explains why a real difference keeps coming back.
//! - `objects` rules on whole objects, `release` on the release and the flags, and `drift` on the live objects.

pub mod checksum;
pub mod drift;
pub mod equivalent;
pub mod flux_label;
mod guards;
pub mod hooks;
pub mod ignored;
pub mod objects;
pub mod regenerated;
pub mod release;
pub mod variation;
pub mod version_label;
