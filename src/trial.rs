//! One check whose evidence is fetched once and then judged many times, for the benchmark that plants changes.

use anyhow::{Context, Result};

use crate::gather::{RenderMode, Request, Sources};
use crate::helm::line::Line;
use crate::helm::trace::{self, TracedRender};
use crate::manifest::release::Release;
use crate::plan::Intent;
use crate::settings::Settings;
use crate::verdict::facts::{Facts, Policy, StoredValues};
use crate::verdict::{Verdict, judge};

pub struct Trial {
    facts: Facts,
    traced: TracedRender,
}

fn texts(release: &mut Release) -> impl Iterator<Item = &mut String> {
    [&mut release.manifest].into_iter().chain(release.hooks.iter_mut().map(|hook| &mut hook.manifest))
}

impl Trial {
    /// `args` are those of `check`.
    pub fn fetch(args: &[String]) -> Result<Self> {
        let (line, started) = (Line::parse(args, &[]), jiff::Zoned::now());
        let sources = Sources::new(Settings::resolve(|name| line.typed(name))?)?;
        let (policy, values) = (Policy::default(), StoredValues::CountUnlessReset);
        let request = Request::new(&line, policy, values, RenderMode::Upgrade, Intent::default());
        let (facts, renderer, _) = sources.fetch(&request)?;
        let traced = trace::run(&sources.helm, &renderer, facts.rendered.as_ref().context("no render")?, started)?;
        let facts = Facts { trace: Some(traced.clone().read(&facts.new)?), ..facts };
        Ok(Self { facts: sources.with_earlier_revisions(judge(facts)?)?.facts, traced })
    }

    /// The manifest with its hooks, as the true render and the traced one gave it.
    pub fn renders(&self) -> [String; 2] {
        let releases = [self.facts.rendered.clone().unwrap_or_default(), self.traced.release.clone()];
        releases.map(|mut release| texts(&mut release).map(|text| format!("{text}\n")).collect())
    }

    /// Whether the upgrade is skipped once `edit` has seen each line of each render, in order.
    pub fn skips_after<E: FnMut(&str) -> String>(&self, edit: impl Fn() -> E) -> bool {
        let (mut facts, mut traced) = (self.facts.clone(), self.traced.clone());
        for release in facts.rendered.iter_mut().chain([&mut traced.release]) {
            let mut edit = edit();
            texts(release).for_each(|text| *text = text.split_inclusive('\n').map(&mut edit).collect());
        }
        facts.new = facts.rendered.as_ref().map(|release| release.objects(Some(&self.facts.new))).unwrap_or_default();
        facts.trace = traced.read(&facts.new).ok();
        judge(facts).is_ok_and(|assessment| assessment.verdict() != Verdict::Real)
    }
}
