//! This module makes the renders for `pin`, which searches for values under which the chart renders what is deployed.
//!
//! The search starts from a replay: a render of a rewritten copy of the chart, in which the random calls return the
//! deployed values. [`crate::audit::pin`] then tries values, and this module renders the chart with each.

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
    /// Checks the upgrade, and searches for the values that pin what it generates. The pinning is `None` if there is no
    /// log to show what the chart generates, and the check has a failure or a note that may be the reason.
    pub fn assess_and_pin(&self, request: &Request) -> Result<(CheckResult, Option<Pinning>)> {
        let helm_and_cluster = RealHelmAndCluster::new(self, request);
        let mut result = check(&helm_and_cluster, &request.intent)?;
        let mut pinning = match result.as_deployed.as_ref().zip(helm_and_cluster.renderer.get()) {
            Some((replayed, renderer)) => Some(self.search_pins(replayed, renderer)?),
            None if result.notes.is_empty() && result.copy_failure.is_none() => Some(Pinning::default()),
            None => None,
        };
        let facts = &result.assessment.facts;
        if let (Some(Manager::Operator(_)), Some(rendered)) = (facts.manager(), &facts.rendered) {
            if let Some((pinning, renderer)) = pinning.as_mut().zip(helm_and_cluster.renderer.get()) {
                let renderer = renderer.of_values(&overlay(rendered.values.clone(), pinning.values()))?;
                let render = || anyhow::Ok(renderer.run(&self.helm, &self.namespace)?.objects(None));
                pinning.moving_files = operator::moving_files([&render()?, &render()?]);
                pinning.uses_revision = facts.installed().is_some_and(Release::uses_its_revision);
            }
            result.notes.push(operator::PRESUMPTION.into());
            result.losses.clear();
        }
        Ok((result, pinning))
    }

    /// Searches for the values that pin what the chart generates under Argo CD, and returns the facts with them. Argo
    /// CD writes no release record, so the live objects alone say what is deployed.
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

        let helm_and_cluster = RealHelmAndCluster::new(self, request);
        let renderer = helm_and_cluster.renderer.get_or_init(|| renderer);
        let Some(mut replayer) = Replayer::start(&helm_and_cluster, &facts, &request.intent)? else {
            return Ok((facts, Pinning::default()));
        };
        let replayed = replayer.replay(ReplayPurpose::Verdict, true)?;
        let pinning = self.search_pins(&replayed, renderer)?;
        Ok((replayed.facts, pinning))
    }

    /// Runs the search for one replay, and lets it render the chart with further values on top of the user's.
    fn search_pins(
        &self,
        Replayed { facts, located, deployed, decision, .. }: &Replayed,
        renderer: &Renderer,
    ) -> Result<Pinning> {
        let Some(rendered) = &facts.rendered else { return Ok(Pinning::default()) };
        if located.fields.is_empty() {
            return Ok(Pinning::default());
        }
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
