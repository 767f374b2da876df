//! Rendering an upgrade with further values, for the search for those that pin it.

use std::fs;

use anyhow::Result;
use serde_json::{Map, Value};

use super::Sources;
use super::upgrade::{Gathered, Request};
use crate::helm::line::{Flag, VALUES_FLAGS};
use crate::helm::render::Renderer;
use crate::helm::trace;
use crate::interrupt;
use crate::manifest::release::overlay;
use crate::plan::Intent;
use crate::plan::keep::Hooks;
use crate::plan::pin::{self, Pinning};
use crate::verdict::facts::Facts;

impl Sources {
    /// There is no pinning where no second render shows what the chart generates.
    pub fn assess_and_pin(&self, request: &Request) -> Result<(Gathered, Option<Pinning>)> {
        let (mut judged, renderer) = self.judge_render(request)?;
        let is_shown = judged.assessment.facts.trace.as_ref().map(|trace| trace.shows_regeneration);
        let pinning = match is_shown {
            Some(true) => Some(self.pin(&mut judged.assessment.facts, &renderer)?),
            None if !judged.assessment.wants_trace(request.purpose) => Some(Pinning::default()),
            _ => None,
        };
        Ok((self.conclude(judged, request)?, pinning))
    }

    fn pin(&self, facts: &mut Facts, renderer: &Renderer) -> Result<Pinning> {
        // Values reach hooks on any Helm.
        let (draws, keeping) = self.keeping(facts, &Intent::default(), Some(Hooks::ReachPostRenderers));
        let Some(rendered) = facts.rendered.as_ref().filter(|_| !draws.places.is_empty()) else {
            return Ok(Pinning::default());
        };
        let version = rendered.chart.as_ref().map(|chart| chart.metadata.version.as_str());
        let mut renderer = renderer.of_chart(&trace::locate(&self.helm, &renderer.line, version)?);
        // Helm reuses the stored values only as long as it is given none.
        let reused =
            if renderer.line.values(&VALUES_FLAGS).next().is_none() { rendered.values.clone() } else { Map::new() };
        let file = interrupt::scratch_folder()?.join("values");
        renderer.line.add_last(Flag::with_value("values", &file.to_string_lossy()));
        let render = |values: &Map<String, Value>| {
            fs::write(&file, Value::from(overlay(reused.clone(), values.clone())).to_string()).ok()?;
            Some(renderer.run(&self.helm, &self.namespace).ok()?.objects(Some(&facts.new)))
        };
        Ok(pin::search(facts, &draws, &keeping, &render))
    }
}
