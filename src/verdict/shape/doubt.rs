//! What keeps a value from passing as generated.

/// Says, on failure, what keeps the value real.
pub type Passed = Result<(), &'static str>;

pub const OTHER_SHAPE: &str = "the deployed value has another shape";

pub fn require(holds: bool, otherwise: &'static str) -> Passed {
    if holds { Ok(()) } else { Err(otherwise) }
}
