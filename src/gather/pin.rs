//! Rendering an upgrade with further values, for the search for those that pin it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::check::check;
use super::check_result::CheckResult;
use super::real::RealHelmAndCluster;
use super::replay::{Replayed, Replayer};
use super::{Request, Sources, operator};
use crate::audit::pin::{self, Pinning};
use crate::helm::chart_files;
use crate::helm::line::{Flag, VALUES_FLAGS};
use crate::helm::render::Renderer;
use crate::manifest::manager::Manager;
use crate::manifest::release::{Release, overlay};
use crate::manifest::{LiveObject, Manifest};
use crate::random_values::ReplayPurpose;
use crate::verdict::facts::{Facts, Question, UpgradeOptions};
use crate::{helm, interrupt};

impl Sources {
    /// There is no pinning where no log shows what the chart generates.
    pub fn assess_and_pin(&self, request: &Request) -> Result<(CheckResult, Option<Pinning>)> {
        let asked = RealHelmAndCluster::new(self, request);
        let mut gathered = check(&asked, &request.intent)?;
        let mut pinning = match gathered.as_deployed.as_ref().zip(asked.renderer.get()) {
            Some((replayed, renderer)) => Some(self.pin(replayed, renderer)?),
            None => (gathered.notes.is_empty() && gathered.copy_failure.is_none()).then(Pinning::default),
        };
        let facts = &gathered.assessment.facts;
        if let (Some(Manager::Operator(_)), Some(rendered)) = (facts.manager(), &facts.rendered) {
            if let Some((pinning, renderer)) = pinning.as_mut().zip(asked.renderer.get()) {
                let renderer = renderer.of_values(&overlay(rendered.values.clone(), pinning.values()))?;
                let render = || anyhow::Ok(renderer.run(&self.helm, &self.namespace)?.objects(None));
                pinning.moving_files = operator::moving_files([&render()?, &render()?]);
                pinning.uses_revision = facts.installed().is_some_and(Release::uses_its_revision);
            }
            gathered.notes.push(operator::PRESUMPTION.into());
            gathered.losses.clear();
        }
        Ok((gathered, pinning))
    }

    /// Argo CD writes no release record, so the live objects alone say what is deployed.
    pub fn pin_for_argo_cd(&self, request: &Request) -> Result<(Facts, Pinning)> {
        let served = self.cluster()?.capabilities().context("cannot ask the cluster what it serves")?;
        let renderer = Renderer::as_argo_cd(request.line, &served.version, &served.apis);
        let values = helm::values::merged(&self.helm, &request.line.only(&VALUES_FLAGS))?;
        let rendered = Release { values, ..renderer.run(&self.helm, &self.namespace)? };
        let mut facts = Facts {
            question: Question::Upgrade(UpgradeOptions::default()),
            old: Manifest::parse("", &self.namespace, None),
            new: rendered.objects(None),
            rendered: Some(rendered),
            policy: request.policy.clone(),
            ..Facts::default()
        };
        let lasting = facts.new.objects.iter().filter(|object| object.outlives_an_upgrade());
        facts.live = self.read(&Vec::from_iter(lasting.map(AsRef::as_ref))).into_iter().collect();
        for (id, seen) in facts.live.iter().filter(|(id, _)| id.has_data()) {
            if let LiveObject::Unreadable(why) = seen {
                bail!("cannot read {id}: {why}");
            }
        }
        let is_deployed = facts.live.values().any(|seen| seen.object().is_some());
        ensure!(is_deployed, "the cluster has none of the chart's objects; check the release's name and the namespace");

        let asked = RealHelmAndCluster::new(self, request);
        let renderer = asked.renderer.get_or_init(|| renderer);
        let Some(mut replayer) = Replayer::start(&asked, &facts, &request.intent)? else {
            return Ok((facts, Pinning::default()));
        };
        let replayed = replayer.replay(ReplayPurpose::Verdict, true)?;
        let pinning = self.pin(&replayed, renderer)?;
        Ok((replayed.facts, pinning))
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
            helm::values::write(&file, &overlay(reused.clone(), values.clone())).ok()?;
            Some(renderer.run(&self.helm, &self.namespace).ok()?.objects(Some(&facts.new)))
        };
        Ok(pin::search(facts, (located, deployed, decision), &render))
    }
}
