//! This module runs the last check before an upgrade, which is the search for losses in [`crate::losses`].
//!
//! It fetches the further evidence that the search asks for, and notes each `--allow` that was not needed.

use anyhow::Result;
use serde_json::{Map, Value};

use super::check_result::CheckResult;
use super::helm_and_cluster::{HelmAndCluster, RenderVariant};
use crate::losses::{self, Loss, PlannedUpgrade};
use crate::manifest::Manifest;
use crate::plan::{Intent, edit};
use crate::random_values::{FateReason, Outcome};
use crate::verdict::facts::{Facts, RenderedBy};

/// The adapter through which the search for losses asks Helm and the cluster about one upgrade.
struct EvidenceOnDemand<'a, O> {
    helm_and_cluster: &'a O,
    facts: &'a Facts,
}

impl<O: HelmAndCluster> losses::FurtherEvidence for EvidenceOnDemand<'_, O> {
    fn render_with(&self, values: &Map<String, Value>) -> Result<Manifest, String> {
        self.helm_and_cluster
            .render_chart(self.facts, RenderVariant::Values(values))
            .map_err(|error| format!("{error:#}"))
    }

    fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>, String> {
        self.helm_and_cluster.objects_of(definition).map_err(|error| format!("{error:#}"))
    }

    fn may_generate(&self) -> bool {
        self.helm_and_cluster.may_generate(self.facts)
    }
}

/// Returns what the upgrade would lose if it ran with the plan in `result`.
pub fn losses(helm_and_cluster: &impl HelmAndCluster, result: &CheckResult, intent: &Intent) -> Vec<Loss> {
    let CheckResult { assessment, plan, refusals, generated, .. } = result;
    let facts = &assessment.facts;
    let upgrade = PlannedUpgrade {
        facts,
        applied: &edit::applied(&facts.new, &plan.edits()),
        fates: &plan.fates,
        generated,
        refusals,
        evidence: &EvidenceOnDemand { helm_and_cluster, facts },
        can_render: !facts.chart_is_prerendered() && !facts.is_rendered_by(RenderedBy::Fallback),
    };
    losses::find(&upgrade, intent)
}

/// Returns a note for each `--allow` that lifts no stop. That is no error, since a pipeline may run twice.
pub fn unused_allows(CheckResult { plan, losses, .. }: &CheckResult, intent: &Intent) -> Vec<String> {
    let allowed = plan.fates.iter().filter(|fate| matches!(fate.outcome, Outcome::Replaced(FateReason::Allowed(_))));
    let fields = Vec::from_iter(allowed.map(|it| (&it.id, &it.path)).chain(losses.iter().map(|it| (&it.id, &it.path))));
    let unused = intent.allow.iter().filter(|address| !fields.iter().any(|(id, path)| address.names(id, path)));
    unused.map(|address| format!("--allow {address} matches nothing that would stop this upgrade")).collect()
}
