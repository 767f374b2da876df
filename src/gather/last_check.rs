//! Fetching what the last check asks for, and noting the flags that it did not need.

use anyhow::Result;
use serde_json::{Map, Value};

use super::check_result::CheckResult;
use super::outside::{HelmAndCluster, RenderVariant};
use crate::losses::{self, Loss, PlannedUpgrade};
use crate::manifest::Manifest;
use crate::plan::{Intent, edit};
use crate::random_values::{FateReason, Outcome};
use crate::verdict::facts::{Facts, RenderedBy};

struct Asking<'a, O>(&'a O, &'a Facts);

impl<O: HelmAndCluster> losses::FurtherEvidence for Asking<'_, O> {
    fn render_with(&self, values: &Map<String, Value>) -> Result<Manifest, String> {
        self.0.render_chart(self.1, RenderVariant::Values(values)).map_err(|error| format!("{error:#}"))
    }

    fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>, String> {
        self.0.objects_of(definition).map_err(|error| format!("{error:#}"))
    }

    fn may_draw(&self) -> bool {
        self.0.may_draw(self.1)
    }
}

pub fn losses(outside: &impl HelmAndCluster, gathered: &CheckResult, intent: &Intent) -> Vec<Loss> {
    let CheckResult { assessment, plan, refusals, generated, .. } = gathered;
    let facts = &assessment.facts;
    let upgrade = PlannedUpgrade {
        facts,
        applied: &edit::applied(&facts.new, &plan.edits()),
        fates: &plan.fates,
        generated,
        refusals,
        outside: &Asking(outside, facts),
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
