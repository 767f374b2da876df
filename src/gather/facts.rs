//! The facts about one `helm upgrade`, fetched with the cheapest first.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Sources;
use super::ahead::{Ahead, looks_real};
use super::live::patched;
use crate::helm::chart_files::{self, ChartFiles};
use crate::helm::copy::ChartCopy;
use crate::helm::line::CommandLine;
use crate::helm::render::{Renderer, template_as_upgrade};
use crate::helm::{Failure, RunningHelm, quick, values};
use crate::manifest::release::{ApplyMethod, Release, added_keys};
use crate::manifest::{Manifest, yaml};
use crate::mask::{Age, Masker};
use crate::plan::{Intent, carry};
use crate::settings::is_true;
use crate::verdict::facts::{
    Facts, LiveObject, OptionalPart, Policy, Question, RenderedBy, StoredValues, UpgradeOptions,
};
use crate::verdict::readiness;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum RenderMode {
    Upgrade,
    Template,
}

/// What to do if Helm refuses the dry run for the state of the release or of its objects.
#[derive(Clone, Copy, PartialEq)]
pub enum IfRefused {
    Fail,
    /// As helm-diff goes on, so that one release does not stop a whole helmfile.
    RenderTemplate,
}

pub struct Request<'a> {
    pub line: &'a CommandLine,
    pub policy: Policy,
    pub values: StoredValues,
    pub render: RenderMode,
    pub intent: Intent,
    pub if_refused: IfRefused,
    /// The line for `helm template`, if that may stand in where the cluster's CRDs are missing.
    pub offline: Option<&'a CommandLine>,
    /// Whether a release that an operator manages is rendered as that operator renders it.
    pub follows_operator: bool,
}

impl<'a> Request<'a> {
    pub fn new(
        line: &'a CommandLine,
        policy: Policy,
        values: StoredValues,
        render: RenderMode,
        intent: Intent,
    ) -> Self {
        Self {
            line,
            policy,
            values,
            render,
            intent,
            if_refused: IfRefused::Fail,
            offline: None,
            follows_operator: false,
        }
    }
}

/// Helm's own error for the user's chart and values, masked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RefusedByHelm(String);

type Rendered = (Renderer, Release, RenderedBy);

impl Sources {
    /// With the renderer that served, and the copy if it was started ahead of need.
    pub(super) fn fetch(&self, request: &Request) -> Result<(Facts, Renderer, Option<Ahead>)> {
        let (name, _) = request.line.release_and_chart()?;
        let dry_run = Renderer::dry_run(request.line);
        let start_normal = || (request.render == RenderMode::Upgrade).then(|| dry_run.start(&self.helm)).transpose();
        let suits = quick::require(request.render == RenderMode::Upgrade, "--render chooses `helm template`")
            .and_then(|()| quick::suits(&self.helm, request.line));
        // Only the quick render has to wait for the record. All else is read while Helm renders.
        let mut running = if suits.is_ok() { None } else { start_normal()? };
        let mut facts = Facts {
            question: question(request, RenderedBy::DryRun),
            policy: request.policy.clone(),
            ..Facts::default()
        };
        facts.deployed = self.latest(&self.namespace, name)?;
        if let Some(newest) = &facts.deployed {
            facts.base = self.base_of(newest)?;
        }
        if request.follows_operator && facts.deployed.as_ref().is_some_and(|newest| newest.controller.is_some()) {
            return self.fetch_as_operator(request, facts);
        }
        let quick = suits.and_then(|()| self.start_quick(request.line, facts.deployed.as_ref()));
        if suits.is_ok() && quick.is_err() {
            running = start_normal()?;
        }
        let stored = facts.installed().map(|old| carry::undone(old.objects(None)));
        facts.old = stored.unwrap_or_else(|| Manifest::parse("", &self.namespace, None));
        let local = facts.installed().and_then(|_| chart_files::local_chart(&self.helm, request.line));
        let files = local.and_then(|path| ChartFiles::read(path).ok());
        let started = quick.as_ref().ok().map(|quick| &quick.renderer).or(running.as_ref().map(|_| &dry_run));
        let looks_real = looks_real(request.line, &facts, files.as_ref());
        let mut ahead = started.and_then(|renderer| self.start_copy_ahead(renderer, &facts, looks_real));
        if looks_real && !facts.watches_drift() {
            self.read_ahead(&facts.old.resources());
        }
        if facts.watches_drift()
            && let Some(deployed) = &facts.deployed
        {
            facts.live = self.read(&facts.watched()).into_iter().collect();
            facts.autoscalers = self.autoscalers(&facts, deployed, false);
            facts.patched = patched(&facts, deployed, |writes| self.try_writes(writes));
        }
        if !request.line.is_on("skip-crds")
            && let Some(deployed) = facts.installed()
            && let Some(files) = files.as_ref().or(ahead.as_ref().map(|(copy, _)| &copy.files))
        {
            self.compare_crds_ahead(deployed, files);
        }

        let (was_tried, mut new) = (quick.is_ok(), None);
        let is_lenient = request.if_refused == IfRefused::RenderTemplate;
        let rendered = match quick.and_then(|quick| self.finish_quick(quick, &mut facts, is_lenient)) {
            Ok((renderer, rendered, objects)) => {
                self.debug("the quick render served");
                new = Some(objects);
                Ok((renderer, rendered, RenderedBy::DryRun))
            }
            Err(why) => {
                self.debug(format!("the quick render did not serve, because {why}"));
                if was_tried {
                    (ahead, running) = (None, start_normal()?);
                }
                self.render(request, &facts, running.map(|running| (dry_run, running)))
            }
        };
        let (renderer, rendered, rendered_by) = rendered.map_err(|error| self.masked(error, request.line, &facts))?;
        let namespace = facts.installed().map_or(&self.namespace, |deployed| &deployed.namespace);
        let same_release = rendered.name == name && rendered.namespace == *namespace;
        ensure!(same_release, "Helm rendered another release or namespace than the one that was read");
        // Helm 3 applies client-side to a release that Helm 4 applied server-side.
        if facts.watches_drift() && facts.deployed.as_ref().is_some_and(|it| it.method() != rendered.method()) {
            facts.patched = patched(&facts, &rendered, |writes| self.try_writes(writes));
        }
        facts.new = new.unwrap_or_else(|| rendered.objects(Some(&facts.old)));
        (facts.rendered, facts.question) = (Some(rendered), question(request, rendered_by));
        if let (Some(chart), Question::Upgrade(upgrade)) =
            (facts.base.as_ref().or(facts.deployed.as_ref()).and_then(|it| it.chart.as_ref()), &mut facts.question)
            && rendered_by == RenderedBy::Template
            && upgrade.reuses_defaults()
        {
            upgrade.has_new_defaults =
                !added_keys(&chart.values, &values::defaults(&self.helm, request.line)?).is_empty();
        }
        let taken_over = self.read(&facts.may_exist_already());
        facts.live.extend(taken_over);
        facts.live.extend(self.read(&facts.new_install_hooks()));
        facts.live.extend(self.read(&readiness::unread(&facts)));
        Ok((facts, renderer, ahead.filter(|_| rendered_by == RenderedBy::DryRun)))
    }

    /// An operator in a loop is upgrading most of the time, so neither a pending revision nor drift says anything.
    fn fetch_as_operator(&self, request: &Request, mut facts: Facts) -> Result<(Facts, Renderer, Option<Ahead>)> {
        let deployed = facts.base.take().or(facts.deployed.take()).context("there is no release")?;
        facts.old = deployed.objects(None);
        let rendered = self.render_as_operator(request.line, facts.deployed.insert(deployed));
        let (renderer, rendered) = rendered.map_err(|error| self.masked(error, request.line, &facts))?;
        facts.policy.left_out.push(OptionalPart::Drift);
        facts.new = rendered.objects(Some(&facts.old));
        (facts.rendered, facts.question) = (Some(rendered), question(request, RenderedBy::Template));
        Ok((facts, renderer, None))
    }

    /// `version` is that of the chart which Helm has rendered, if it has yet.
    pub(super) fn copy_chart(&self, renderer: &Renderer, version: Option<&str>) -> Result<ChartCopy> {
        ChartCopy::of(&self.helm, &chart_files::locate(&self.helm, &renderer.line, version)?)
    }

    /// A failed render can quote the deployed values, and the defaults of a chart that no record holds yet.
    pub fn masked(&self, error: anyhow::Error, line: &CommandLine, facts: &Facts) -> anyhow::Error {
        let mut masker = Masker::default();
        facts.teach(&mut masker);
        let has_run = matches!(error.downcast_ref(), Some(Failure::Exited { .. }));
        let chart = has_run.then(|| ChartFiles::read(&chart_files::locate(&self.helm, line, None).ok()?).ok());
        let files = chart.flatten().map(|chart| chart.templates()).unwrap_or_default();
        for (_, text) in files.iter().filter(|(path, _)| path.ends_with("/values.yaml")) {
            match yaml::parse(text) {
                Ok(values) => masker.learn(&values, Age::New),
                Err(_) => masker.learn_text(text, Age::New),
            }
        }
        let message = self.quotable.borrow_mut().insert(masker).message(&format!("{error:#}"));
        if has_run { RefusedByHelm(message).into() } else { anyhow!(message) }
    }

    fn render(&self, request: &Request, facts: &Facts, dry_run: Option<(Renderer, RunningHelm)>) -> Result<Rendered> {
        let installed = facts.installed().and(facts.deployed.as_ref());
        let Some((renderer, running)) = dry_run else { return self.template(request, facts, RenderedBy::Template) };
        let refusal = match renderer.finish(&self.helm, running, &self.namespace) {
            Err(error) if matches!(error.downcast_ref(), Some(Failure::Exited { .. })) => error,
            release => return Ok((renderer, release?, RenderedBy::DryRun)),
        };
        let refusal = self.with_way_out(refusal, facts);
        if request.offline.is_none() && request.if_refused == IfRefused::Fail && installed.is_some() {
            return Err(refusal);
        }
        // With the cluster, `lookup` works. Without it, Helm does not mind objects that exist already.
        let with_cluster = installed.and_then(|_| self.template(request, facts, RenderedBy::Template).ok());
        let rendered = with_cluster.map_or_else(|| self.template(request, facts, RenderedBy::Fallback), Ok);
        let is_explained = |(_, release, _): &Rendered| {
            let new = release.objects(Some(&facts.old));
            let may_exist = |(_, seen): &(_, LiveObject)| !matches!(seen, LiveObject::Missing);
            if request.if_refused == IfRefused::Fail {
                // Such a render has no log, so no Secret of an earlier release may be there to lose.
                let secrets = Vec::from_iter(new.objects.iter().map(AsRef::as_ref).filter(|it| it.id.is_secret()));
                return self.brings_its_kinds(request.line, release, &new)
                    && self.read(&secrets).iter().all(|(_, seen)| matches!(seen, LiveObject::Missing));
            }
            installed.is_some_and(Release::is_pending)
                || self.read(&new.resources_beyond(&facts.old)).iter().any(may_exist)
                || (installed.is_none() && self.brings_its_kinds(request.line, release, &new))
        };
        match rendered {
            rendered if request.offline.is_some() || rendered.as_ref().is_ok_and(is_explained) => {
                rendered.map(|(renderer, release, _)| (renderer, release, RenderedBy::Fallback))
            }
            _ => Err(refusal),
        }
    }

    fn template(&self, request: &Request, facts: &Facts, rendered_by: RenderedBy) -> Result<Rendered> {
        let installed = facts.installed().and(facts.deployed.as_ref());
        let line = request.offline.filter(|_| rendered_by == RenderedBy::Fallback).unwrap_or(request.line);
        // The dry run leaves these two refusals to Helm.
        ensure!(
            installed.is_some() || line.is_on("install"),
            "the release is not installed, and --install is not given"
        );
        if let Some(way_out) = facts.way_out_of_pending().filter(|_| request.if_refused == IfRefused::Fail) {
            bail!(way_out);
        }

        let (renderer, values) = template_as_upgrade(&self.helm, line, facts.installed(), rendered_by)?;
        let revision = installed.map_or(1, |latest| latest.revision + 1);
        let apply_method = installed.and_then(|latest| latest.apply_method);
        let release = Release { revision, values, apply_method, ..renderer.run(&self.helm, &self.namespace)? };
        Ok((renderer, release, rendered_by))
    }
}

fn question(Request { line, values, .. }: &Request, rendered_by: RenderedBy) -> Question {
    let labels = line.values(&["labels"]).flat_map(|labels| labels.split(','));
    let labels = labels.map(|label| label.split_once('=').unwrap_or((label, "")));
    let method = |value| if is_true(value) { ApplyMethod::ServerSide } else { ApplyMethod::ClientSide };
    Question::Upgrade(UpgradeOptions {
        switches: line.flags().filter(|flag| line.is_on(&flag.name)).map(|flag| flag.name.clone()).collect(),
        labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        apply_method: line.value("server-side").filter(|value| *value != "auto").map(method),
        waits_as_helm_3: line.value("wait") == Some("legacy"),
        values: *values,
        rendered_by,
        has_new_defaults: false,
        names_conflicts: line.last("force-conflicts").is_some(),
    })
}
