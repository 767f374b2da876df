//! This module defines the result of checking one upgrade.

use super::replay::Replayed;
use crate::losses::{GeneratedValues, Loss};
use crate::plan::refusal::Refusals;
use crate::plan::{CrdComparison, Plan};
use crate::verdict::Assessment;

/// The result of a check: the verdict, the plan for the upgrade, and all else that a command reports or acts on.
pub struct CheckResult {
    /// The findings, from which the verdict follows, and the facts that they rest on.
    pub assessment: Assessment,
    /// What to keep, hold and edit if the upgrade runs. It is empty for a skip.
    pub plan: Plan,
    /// The writes that the API server refused in a dry run.
    pub refusals: Refusals,
    /// What the chart generates. The search for losses needs it.
    pub generated: GeneratedValues,
    /// What the upgrade would lose, such as storage or a value that is no longer given.
    pub losses: Vec<Loss>,
    /// Why the copy of the chart did not render.
    pub copy_failure: Option<String>,
    /// How the chart's `crds/` compare with the cluster's CRDs.
    pub crds: CrdComparison,
    /// Messages for the user about what could not be fetched or done.
    pub notes: Vec<String>,
    /// Why the plan may not fit the release as it is now, for example because another upgrade came in between.
    pub outdated: Option<String>,
    /// A description of the first request of the check that failed for a reason that may be temporary.
    pub unanswered: Option<String>,
    /// The hash of the upgrade's real changes. It is computed only for a report or a review.
    pub fingerprint: Option<String>,
    /// The render in which every generated value is as deployed. It is made only for `explain` and `pin`.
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
            crds: CrdComparison::default(),
            notes: Vec::new(),
            outdated: None,
            unanswered: None,
            fingerprint: None,
            as_deployed: None,
        }
    }
}
