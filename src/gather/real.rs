//! This module answers a check's questions with the user's real Helm and cluster.
//!
//! It keeps what the renders of one check share: the renderer, and the copy, which is the rewritten chart that logs its
//! random calls.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::check::check;
use super::check_result::CheckResult;
use super::helm_and_cluster::{ClusterReader, HelmAndCluster, RenderVariant};
use super::{Request, Sources};
use crate::chart::{CopyInput, Templates, may_generate};
use crate::helm::copy::ChartCopy;
use crate::helm::render::Renderer;
use crate::helm::{Failure, RunningHelm, Version};
use crate::manifest::patch::{DryRunAnswer, Write};
use crate::manifest::release::{ListedRevision, Release};
use crate::manifest::{Id, LiveObject, Manifest, Object, walk};
use crate::plan::CrdComparison;
use crate::random_values::CopyRender;
use crate::verdict::facts::Facts;

/// The user's Helm and cluster, for the duration of one check.
pub struct RealHelmAndCluster<'a> {
    sources: &'a Sources,
    request: &'a Request<'a>,
    /// The renderer that made Helm's own render. All further renders are derived from it.
    pub renderer: OnceCell<Renderer>,
    /// The copy once it has been made, with its first render if that was started ahead of need and is not used yet.
    copy: RefCell<Option<(ChartCopy, Option<RunningHelm>)>>,
}

impl<'a> RealHelmAndCluster<'a> {
    /// Returns the Helm and cluster for one check of `request`. Nothing is fetched yet.
    pub fn new(sources: &'a Sources, request: &'a Request) -> Self {
        Self { sources, request, renderer: OnceCell::new(), copy: RefCell::default() }
    }

    /// Runs a further render, and tries it twice if it has other values than the user's.
    ///
    /// The chart may refuse such values, and the check takes a refusal for an answer. So a failure by chance must not
    /// pass for one, and a failure that cannot be the chart's is noted as unanswered.
    fn render_with_retry<T>(&self, variant: RenderVariant, mut render: impl FnMut() -> Result<T>) -> Result<T> {
        if !matches!(variant, RenderVariant::Values(_)) {
            return render();
        }
        render().or_else(|_| render()).inspect_err(|error| {
            if Failure::is_broken_off(error) || format!("{error:#}").contains("error calling lookup") {
                self.sources.note_unanswered("a render with the deployed values got no answer".into());
            }
        })
    }
}

impl Sources {
    /// Checks one upgrade against the user's Helm and cluster. This is how commands start a check.
    pub fn assess(&self, request: &Request) -> Result<CheckResult> {
        self.unanswered.take();
        let result = check(&RealHelmAndCluster::new(self, request), &request.intent);
        // Objects that were read ahead and not used would be stale in a later check.
        self.live_ahead.take();
        let result = result?;
        Ok(CheckResult { unanswered: self.unanswered.take(), ..result })
    }
}

/// Returns the renderer for this variant of the upgrade's own render.
fn renderer_for(renderer: &Renderer, variant: RenderVariant) -> Result<Renderer> {
    match variant {
        RenderVariant::Same => Ok(renderer.clone()),
        RenderVariant::Values(values) => renderer.of_values(values),
        RenderVariant::WithoutPostRenderer => Ok(renderer.without_post_renderer()),
    }
}

impl ClusterReader for RealHelmAndCluster<'_> {
    fn read(&self, objects: &[&Object]) -> Vec<(Id, LiveObject)> {
        self.sources.read(objects)
    }

    fn revision(&self, of: &Release, number: u32) -> Option<Release> {
        ClusterReader::revision(self.sources, of, number)
    }
}

impl HelmAndCluster for RealHelmAndCluster<'_> {
    fn facts(&self) -> Result<Facts> {
        let (facts, renderer, started_copy) = self.sources.fetch(self.request)?;
        // The copy was made before Helm's render ended, and is used only if it has the templates that Helm rendered.
        let started_copy = started_copy.filter(|(copy, _)| {
            facts.rendered.as_ref().is_some_and(|rendered| copy.files.includes_templates_of(rendered))
        });
        self.copy.replace(started_copy.map(|(copy, running)| (copy, Some(running))));
        self.renderer.get_or_init(|| renderer);
        Ok(facts)
    }

    fn render_chart(&self, facts: &Facts, variant: RenderVariant) -> Result<Manifest> {
        let (renderer, rendered) = self.renderer.get().zip(facts.rendered.as_ref()).context("there is no render")?;
        self.sources.debug("the chart rendered once more");
        let renderer = renderer_for(&renderer.again(&self.sources.helm, rendered), variant)?;
        let release = self.render_with_retry(variant, || renderer.run(&self.sources.helm, &self.sources.namespace));
        Ok(release
            .map_err(|error| self.sources.mask_render_error(error, self.request.line, facts))?
            .objects(Some(&facts.new)))
    }

    fn has_post_renderer(&self) -> bool {
        self.request.line.value("post-renderer").is_some_and(|name| !name.is_empty())
    }

    fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>> {
        Ok(self.sources.cluster()?.objects_of(definition)?)
    }

    fn render_copy(&self, facts: &Facts, given: &CopyInput, variant: RenderVariant) -> Result<Option<CopyRender>> {
        let (renderer, rendered) = self.renderer.get().zip(facts.rendered.as_ref()).context("there is no render")?;
        let version = rendered.chart.as_ref().map(|chart| chart.metadata.version.as_str());
        let mut cached = self.copy.borrow_mut();
        let (copy, started) = match &mut *cached {
            Some(cached) => cached,
            None => cached.insert((self.sources.copy_chart(renderer, version)?, None)),
        };
        ensure!(copy.files.includes_templates_of(rendered), "the chart changed since it was rendered");
        let is_given_a_revision = given.revision.is_some() && rendered.uses_its_revision();
        if !copy.has_calls() && !is_given_a_revision {
            return Ok(None);
        }
        self.sources.debug(match (variant, given.results.is_empty(), &started) {
            (RenderVariant::Values(_), ..) => "the copy of the chart rendered with the deployed values",
            (_, false, _) => "the copy of the chart rendered with results given back",
            (.., Some(_)) => "the copy of the chart rendered beside the first render",
            _ => "the copy of the chart rendered after the first render",
        });
        let renderer = renderer_for(renderer, variant)?;
        let render = self.render_with_retry(variant, || {
            copy.render((&self.sources.helm, &renderer), given, started.take(), &facts.new)
        })?;
        let is_same = |it: &Release| (it.chart_label(), it.revision) == (rendered.chart_label(), rendered.revision);
        ensure!(
            rendered.chart.is_none() || is_same(&render.release),
            "the chart or the release changed since it was rendered"
        );
        Ok(Some(render))
    }

    fn templates(&self) -> Arc<Templates> {
        self.copy.borrow().as_ref().map(|(copy, _)| copy.templates.clone()).unwrap_or_default()
    }

    fn may_generate(&self, facts: &Facts) -> bool {
        let mut in_values = false;
        for (key, value) in facts.rendered.iter().flat_map(|rendered| &rendered.values) {
            walk(key, value, &mut |_, value| in_values |= value.as_str().is_some_and(may_generate));
        }
        in_values || self.copy.borrow().as_ref().is_none_or(|(copy, _)| copy.files.any(may_generate))
    }

    fn edits_hooks(&self) -> bool {
        let version = self.sources.helm.version();
        version
            .inspect_err(|_| self.sources.note_unanswered("`helm version` failed".into()))
            .is_ok_and(Version::is_helm_4)
    }

    fn autoscalers(&self, facts: &Facts) -> Vec<Value> {
        facts.rendered.iter().flat_map(|rendered| self.sources.autoscalers(facts, rendered, true)).collect()
    }

    fn try_writes(&self, writes: &[Write]) -> Vec<DryRunAnswer> {
        self.sources.try_writes(writes)
    }

    fn definitions(&self, facts: &Facts) -> CrdComparison {
        let line = self.request.line;
        if line.is_on("skip-crds") {
            return CrdComparison::default();
        }
        self.sources.definitions(line, facts, self.copy.borrow().as_ref().map(|(copy, _)| &copy.files))
    }

    fn newest(&self) -> Result<Option<ListedRevision>> {
        self.sources.newest(self.request.line.release_and_chart()?.0)
    }
}
