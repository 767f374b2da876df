//! Edits to a render. Holding only makes edits, and `edit::apply` alone changes a manifest. No I/O.

pub mod edit;
pub mod hold;
pub mod line_breaks;
