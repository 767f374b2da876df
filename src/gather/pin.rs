//! Rendering an upgrade with further values, for the search for those that pin it.

use std::fs;

use anyhow::Result;
use serde_json::{Map, Value};

use super::check::check;
use super::gathered::Gathered;
use super::outside::Asked;
use super::replay::Replayed;
use super::{Request, Sources};
use crate::audit::pin::{self, Pinning};
use crate::helm::chart_files;
use crate::helm::line::{Flag, VALUES_FLAGS};
use crate::helm::render::Renderer;
use crate::interrupt;
use crate::manifest::release::overlay;

impl Sources {
    /// There is no pinning where no log shows what the chart generates.
    pub fn assess_and_pin(&self, request: &Request) -> Result<(Gathered, Option<Pinning>)> {
        let asked = Asked::new(self, request);
        let gathered = check(&asked, &request.intent)?;
        let pinning = match gathered.as_deployed.as_ref().zip(asked.renderer.get()) {
            Some((replayed, renderer)) => Some(self.pin(replayed, renderer)?),
            None => gathered.notes.is_empty().then(Pinning::default),
        };
        Ok((gathered, pinning))
    }

    fn pin(
        &self,
        Replayed { facts, located, deployed, decision, .. }: &Replayed,
        renderer: &Renderer,
    ) -> Result<Pinning> {
        let Some(rendered) = facts.rendered.as_ref().filter(|_| !located.fields.is_empty()) else {
            return Ok(Pinning::default());
        };
        let version = rendered.chart.as_ref().map(|chart| chart.metadata.version.as_str());
        let mut renderer = renderer.of_chart(&chart_files::locate(&self.helm, &renderer.line, version)?);
        // Helm reuses the stored values only as long as it is given none.
        let reused =
            if renderer.line.values(&VALUES_FLAGS).next().is_none() { rendered.values.clone() } else { Map::new() };
        let file = interrupt::scratch_folder()?.join("values");
        renderer.line.add_last(Flag::with_value("values", &file.to_string_lossy()));
        let render = |values: &Map<String, Value>| {
            fs::write(&file, Value::from(overlay(reused.clone(), values.clone())).to_string()).ok()?;
            Some(renderer.run(&self.helm, &self.namespace).ok()?.objects(Some(&facts.new)))
        };
        Ok(pin::search(facts, (located, deployed, decision), &render))
    }
}
