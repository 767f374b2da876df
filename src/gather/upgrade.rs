//! The facts about one `helm upgrade`, fetched with the cheapest first.

use anyhow::{Result, ensure};

use super::Sources;
use crate::cluster;
use crate::helm::line::Line;
use crate::helm::render::{Renderer, template_as_upgrade};
use crate::helm::{Failure, Running, trace};
use crate::manifest::Manifest;
use crate::manifest::release::{ApplyMethod, Release};
use crate::settings::is_true;
use crate::verdict::facts::{Facts, Policy, Question, RenderedBy, StoredValues, Upgrade};
use crate::verdict::{Assessment, Purpose, Verdict, judge};

/// How far back a deployed digest is followed through the revisions.
const MOST_EARLIER: usize = 32;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum RenderMode {
    Upgrade,
    Template,
}

pub struct Request<'a> {
    pub line: &'a Line,
    pub policy: Policy,
    pub values: StoredValues,
    pub render: RenderMode,
    pub purpose: Purpose,
    /// The line for `helm template`, if that may stand in where the cluster or its CRDs are missing.
    pub offline: Option<&'a Line>,
}

impl<'a> Request<'a> {
    pub fn new(line: &'a Line, policy: Policy, values: StoredValues, render: RenderMode, purpose: Purpose) -> Self {
        Self { line, policy, values, render, purpose, offline: None }
    }
}

pub struct Gathered {
    pub assessment: Assessment,
    /// What could not be fetched.
    pub notes: Vec<String>,
}

impl Sources {
    pub fn assess(&self, request: &Request) -> Result<Gathered> {
        let (started, (name, _)) = (jiff::Zoned::now(), request.line.release_and_chart()?);
        let (facts, renderer) = self.fetch(request)?;
        let (mut assessment, mut notes) = (self.with_earlier_revisions(judge(facts)?)?, Vec::new());
        let facts = &assessment.facts;
        if let Some(rendered) = facts.rendered.as_ref().filter(|_| assessment.wants_trace(request.purpose)) {
            match trace::run(&self.helm, &renderer, rendered, started).and_then(|traced| traced.read(&facts.new)) {
                Ok(trace) => {
                    let mut unread = assessment.objects_in_doubt();
                    unread.retain(|object| !facts.live.contains_key(&object.id));
                    let live = self.read(&unread);
                    assessment.facts.live.extend(live);
                    assessment =
                        self.with_earlier_revisions(judge(Facts { trace: Some(trace), ..assessment.facts })?)?;
                }
                Err(error) => notes.push(why_no_trace(&error)),
            }
        }
        if assessment.verdict() != Verdict::Real {
            let newest = self.listed(&self.namespace, name).map(|listed| listed.into_iter().max());
            assessment = assessment.confirmed_by(newest.map_err(|error| format!("{error:#}")));
        }
        Ok(Gathered { assessment, notes })
    }

    pub fn with_earlier_revisions(&self, mut assessment: Assessment) -> Result<Assessment> {
        while let Some(revision) = assessment.wants_revision() {
            let mut facts = assessment.facts;
            let earlier = facts
                .deployed
                .as_ref()
                .and_then(|later| self.revision(&later.namespace, &later.name, revision).ok())
                .filter(|_| facts.earlier.len() < MOST_EARLIER);
            let objects = earlier.as_ref().map(|release| release.objects(Some(&facts.old)));
            facts.earlier.push(earlier.zip(objects));
            assessment = judge(facts)?;
        }
        Ok(assessment)
    }

    pub fn fetch(&self, request: &Request) -> Result<(Facts, Renderer)> {
        let (name, _) = request.line.release_and_chart()?;
        let dry_run = Renderer::dry_run(request.line);
        let running = (request.render == RenderMode::Upgrade).then(|| dry_run.start(&self.helm)).transpose()?;

        // The cluster is read while Helm renders.
        let mut facts = Facts {
            question: question(request, RenderedBy::DryRun),
            policy: request.policy.clone(),
            ..Facts::default()
        };
        let mut has_cluster = true;
        match self.latest(&self.namespace, name) {
            Err(error)
                if request.offline.is_some()
                    && matches!(error.downcast_ref(), Some(cluster::Error::Unreachable(_))) =>
            {
                has_cluster = false
            }
            latest => facts.deployed = latest?,
        }
        facts.old =
            facts.installed().map_or_else(|| Manifest::parse("", &self.namespace, None), |old| old.objects(None));
        let watched = facts.deployed.as_ref().filter(|_| facts.watches_drift());
        if let Some(deployed) = watched {
            facts.live = self.read(&facts.watched()).into_iter().collect();
            facts.autoscalers = self.autoscalers(&facts, deployed);
            facts.patched = self.try_patches(&facts, deployed);
        }

        let rendered = match request.offline.filter(|_| !has_cluster).map(Renderer::offline) {
            Some(offline) => offline.run(&self.helm, &self.namespace).map(|new| (offline, new, RenderedBy::NoCluster)),
            None => self.render(request, facts.installed(), running.map(|running| (dry_run, running))),
        };
        let (renderer, rendered, rendered_by) = rendered.map_err(|error| facts.masker().mask_error(&error))?;
        let same_release = rendered.name == name && rendered.namespace == self.namespace;
        ensure!(same_release, "Helm rendered another release or namespace than the one that was read");
        // Helm 3 applies client-side to a release that Helm 4 applied server-side.
        if watched.is_some_and(|deployed| deployed.method() != rendered.method()) {
            facts.patched = self.try_patches(&facts, &rendered);
        }
        facts.new = rendered.objects(Some(&facts.old));
        (facts.rendered, facts.question) = (Some(rendered), question(request, rendered_by));
        let taken_over = self.read(&facts.may_take_over());
        facts.live.extend(taken_over);
        Ok((facts, renderer))
    }

    fn render(
        &self,
        request: &Request,
        installed: Option<&Release>,
        dry_run: Option<(Renderer, Running)>,
    ) -> Result<(Renderer, Release, RenderedBy)> {
        let (line, rendered_by) = match dry_run {
            None => (request.line, RenderedBy::Template),
            Some((renderer, running)) => match (renderer.finish(&self.helm, running, &self.namespace), request.offline)
            {
                (Err(error), Some(offline)) if matches!(error.downcast_ref(), Some(Failure::Exited { .. })) => {
                    (offline, RenderedBy::Fallback)
                }
                (release, _) => return Ok((renderer, release?, RenderedBy::DryRun)),
            },
        };
        // The dry run leaves these two refusals to Helm.
        ensure!(
            installed.is_some() || line.is_on("install"),
            "the release is not installed, and --install is not given"
        );
        ensure!(!installed.is_some_and(Release::is_pending), "another operation on the release is in progress");

        let (renderer, values) = template_as_upgrade(&self.helm, line, installed, rendered_by)?;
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
    Question::Upgrade(Upgrade {
        switches: line.flags().filter(|flag| line.is_on(&flag.name)).map(|flag| flag.name.clone()).collect(),
        labels: labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        apply_method: line.value("server-side").filter(|value| *value != "auto").map(method),
        values: *values,
        rendered_by,
    })
}

fn why_no_trace(error: &anyhow::Error) -> String {
    // Helm's message could quote a mark, which holds a secret that no mask would know.
    let why = if error.is::<Failure>() { "the rewritten chart did not render".into() } else { error.to_string() };
    format!("no traced render, so no proof from it: {why}")
}
