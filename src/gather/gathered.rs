//! What a check comes to.

use super::replay::Replayed;
use crate::plan::refusal::Refusals;
use crate::plan::{Definitions, Plan};
use crate::verdict::Assessment;

pub struct Gathered {
    pub assessment: Assessment,
    pub plan: Plan,
    pub refusals: Refusals,
    pub definitions: Definitions,
    /// What could not be fetched or done.
    pub notes: Vec<String>,
    /// Why the plan may not be for the release as it is now.
    pub outdated: Option<String>,
    /// For an explanation: the render with every generated value as deployed.
    pub as_deployed: Option<Replayed>,
}

impl From<Assessment> for Gathered {
    fn from(assessment: Assessment) -> Self {
        Self {
            assessment,
            plan: Plan::default(),
            refusals: Refusals::default(),
            definitions: Definitions::default(),
            notes: Vec::new(),
            outdated: None,
            as_deployed: None,
        }
    }
}
