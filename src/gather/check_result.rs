//! What a check comes to.

use super::replay::Replayed;
use crate::losses::{GeneratedValues, Loss};
use crate::plan::refusal::Refusals;
use crate::plan::{CrdComparison, Plan};
use crate::verdict::Assessment;

pub struct CheckResult {
    pub assessment: Assessment,
    pub plan: Plan,
    pub refusals: Refusals,
    /// What the chart generates, for the last check.
    pub generated: GeneratedValues,
    /// What the last check has found.
    pub losses: Vec<Loss>,
    /// Why the copy of the chart did not render.
    pub copy_failure: Option<String>,
    pub definitions: CrdComparison,
    /// What could not be fetched or done.
    pub notes: Vec<String>,
    /// Why the plan may not be for the release as it is now.
    pub outdated: Option<String>,
    /// A question of the check that got an error in place of an answer.
    pub unanswered: Option<String>,
    /// It is computed only for a report or a review.
    pub fingerprint: Option<String>,
    /// For an explanation: the render with every generated value as deployed.
    pub as_deployed: Option<Replayed>,
}

impl From<Assessment> for CheckResult {
    fn from(assessment: Assessment) -> Self {
        Self {
            assessment,
            plan: Plan::default(),
            refusals: Refusals::default(),
            generated: GeneratedValues::default(),
            losses: Vec::new(),
            copy_failure: None,
            definitions: CrdComparison::default(),
            notes: Vec::new(),
            outdated: None,
            unanswered: None,
            fingerprint: None,
            as_deployed: None,
        }
    }
}
