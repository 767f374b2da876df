//! A file or folder for each rule. `judge` lists them in their order.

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
