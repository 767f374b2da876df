//! This module fetches the facts about one `helm upgrade`: the deployed release, Helm's own render, and the live
//! objects.
//!
//! `Sources::fetch` lists the steps. It fetches the cheapest facts first, and reads the cluster while Helm renders. The
//! render is one of these:
//!
//! - The *quick render* is a dry run that is handed the deployed record, and so asks the API server much less.
//! - The *normal dry run* is `helm upgrade --dry-run=server`. It is used wherever the quick render cannot be.
//! - `helm template` is used if `--render` asks for it, and in a few cases as a fallback for a refused dry run.
//!
//! *The copy* is a rewritten copy of the chart that logs its random calls.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Sources;
use super::ahead::{StartedCopy, looks_real};
use super::live::dry_run_patches;
use super::quick::QuickRender;
use crate::helm::chart_files::{self, ChartFiles};
use crate::helm::copy::ChartCopy;
use crate::helm::line::CommandLine;
use crate::helm::quick::{self, OrWhyNot};
use crate::helm::render::{Renderer, template_as_upgrade};
use crate::helm::{Failure, RunningHelm, values};
use crate::manifest::release::{ApplyMethod, Release, added_keys};
use crate::manifest::{Manifest, yaml};
use crate::mask::{Age, Masker};
use crate::plan::{Intent, carry};
use crate::settings::is_true;
use crate::verdict::facts::{
    Facts, LiveObject, OptionalPart, Policy, Question, RenderedBy, StoredValues, UpgradeOptions,
};
use crate::verdict::readiness;

/// The value of `--render`, which chooses between a dry run of `helm upgrade` and `helm template`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum RenderMode {
    Upgrade,
    Template,
}

/// What to do if Helm refuses the dry run for the state of the release or of its objects.
#[derive(Clone, Copy, PartialEq)]
pub enum IfRefused {
    /// The check fails with Helm's error. The exception is an install that is refused only because its own CRDs are not
    /// in the cluster yet.
    Fail,
    /// `helm template` renders instead. helm-diff goes on in these cases too, so that one release does not stop a whole
    /// helmfile.
    RenderTemplate,
}

/// A command's request for a check: the upgrade to check, and how to render and judge it.
pub struct Request<'a> {
    /// The arguments for `helm upgrade`.
    pub line: &'a CommandLine,
    pub policy: Policy,
    /// Whether a change of the stored values makes the upgrade real.
    pub values: StoredValues,
    pub render: RenderMode,
    pub intent: Intent,
    pub if_refused: IfRefused,
    /// The arguments for `helm template`, if that may replace any refused dry run, as when the cluster lacks the CRDs.
    /// `diff --disable-validation` sets them.
    pub fallback_line: Option<&'a CommandLine>,
    /// Whether a release that an operator manages is rendered as that operator renders it.
    pub follows_operator: bool,
}

impl<'a> Request<'a> {
    /// Returns a request that fails if Helm refuses the dry run, and that takes no account of operators.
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
            fallback_line: None,
            follows_operator: false,
        }
    }
}

/// Helm's own error for the user's chart and values, with secrets masked. A plain upgrade would fail with it too.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct RefusedByHelm(String);

/// A render that has finished: the renderer that made it, the release that it gave, and the kind of render.
type FinishedRender = (Renderer, Release, RenderedBy);

/// The renderer of a normal dry run, and the Helm process that is running it.
type StartedDryRun = (Renderer, RunningHelm);

impl Sources {
    /// Returns the facts about the upgrade, the renderer that made Helm's own render, and the copy if its first render
    /// was started ahead of need.
    pub(super) fn fetch(&self, request: &Request) -> Result<(Facts, Renderer, Option<StartedCopy>)> {
        let (name, _) = request.line.release_and_chart()?;

        // Step 1: start the normal dry run, unless the quick render is possible, which has to wait for the record.
        let may_be_quick = self.allows_quick(request);
        let mut dry_run = if may_be_quick.is_ok() { None } else { self.start_dry_run(request)? };

        // Step 2: read the release's records.
        let mut facts = self.facts_on_record(request, name)?;
        if request.follows_operator && facts.newest.as_ref().is_some_and(|newest| newest.controller.is_some()) {
            return self.fetch_as_operator(request, facts);
        }

        // Step 3: start the quick render. If the record does not allow that, start the normal dry run after all.
        let quick = may_be_quick.and_then(|()| self.start_quick(request.line, facts.newest.as_ref()));
        if may_be_quick.is_ok() && quick.is_err() {
            dry_run = self.start_dry_run(request)?;
        }

        // Step 4: while Helm renders, do all that needs only the deployed release.
        facts.old = self.deployed_objects(&facts);
        let running_renderer = match &quick {
            Ok(quick) => Some(&quick.renderer),
            Err(_) => dry_run.as_ref().map(|(renderer, _)| renderer),
        };
        let mut copy = self.read_while_helm_renders(request.line, &mut facts, running_renderer);

        // Step 5: wait for the render, and make sure that it is of the release that was read.
        let ((renderer, rendered, rendered_by), parsed) =
            self.finish_render(request, &mut facts, quick, dry_run, &mut copy)?;
        let namespace = facts.installed().map_or(&self.namespace, |deployed| &deployed.namespace);
        let same_release = rendered.name == name && rendered.namespace == *namespace;
        ensure!(same_release, "Helm rendered another release or namespace than the one that was read");

        // Step 6: add the render to the facts.
        self.repeat_patches_for_other_method(&mut facts, &rendered);
        facts.new = parsed.unwrap_or_else(|| rendered.objects(Some(&facts.old)));
        facts.rendered = Some(rendered);
        facts.question = question(request, rendered_by);
        if rendered_by == RenderedBy::Template {
            self.note_new_defaults(request.line, &mut facts)?;
        }

        // Step 7: read the live objects that only the render could name.
        self.read_rendered_objects(&mut facts);

        // The copy was started as a dry run, so it is of no use beside a render by `helm template`.
        if rendered_by != RenderedBy::DryRun {
            copy = None;
        }
        Ok((facts, renderer, copy))
    }

    /// Succeeds if nothing in the request rules out the quick render. The release's record still may.
    fn allows_quick(&self, request: &Request) -> OrWhyNot {
        quick::require(request.render == RenderMode::Upgrade, "--render chooses `helm template`")?;
        quick::suits(&self.helm, request.line)
    }

    /// Starts the normal dry run. Returns `None` if `--render` asks for `helm template`.
    fn start_dry_run(&self, request: &Request) -> Result<Option<StartedDryRun>> {
        if request.render != RenderMode::Upgrade {
            return Ok(None);
        }
        let renderer = Renderer::dry_run(request.line);
        let running = renderer.start(&self.helm)?;
        Ok(Some((renderer, running)))
    }

    /// Returns the first facts: the newest revision, and the last deployed one if that is another.
    fn facts_on_record(&self, request: &Request, name: &str) -> Result<Facts> {
        let mut facts = Facts {
            question: question(request, RenderedBy::DryRun),
            policy: request.policy.clone(),
            ..Facts::default()
        };
        facts.newest = self.latest(&self.namespace, name)?;
        if let Some(newest) = &facts.newest {
            facts.base = self.base_of(newest)?;
        }
        Ok(facts)
    }

    /// Returns the objects that the upgrade starts from, which are none for an install. Where an earlier upgrade stored
    /// a controller's live value, they have the chart's own value again.
    fn deployed_objects(&self, facts: &Facts) -> Manifest {
        match facts.installed() {
            Some(deployed) => carry::undone(deployed.objects(None)),
            None => Manifest::parse("", &self.namespace, None),
        }
    }

    /// Uses the time in which Helm renders to start the copy, read the deployed objects from the cluster, and compare
    /// the CRDs. Returns the copy if it was started. `renderer` is that of the running render, if there is one.
    fn read_while_helm_renders(
        &self,
        line: &CommandLine,
        facts: &mut Facts,
        renderer: Option<&Renderer>,
    ) -> Option<StartedCopy> {
        let local_chart = if facts.installed().is_some() { chart_files::local_chart(&self.helm, line) } else { None };
        let files = local_chart.and_then(|path| ChartFiles::read(path).ok());
        let looks_real = looks_real(line, facts, files.as_ref());
        let copy = renderer.and_then(|renderer| self.start_copy_ahead(renderer, facts, looks_real));
        if facts.watches_drift() {
            self.read_drift(facts);
        } else if looks_real {
            self.read_ahead(&facts.old.resources());
        }
        if !line.is_on("skip-crds")
            && let Some(deployed) = facts.installed()
            && let Some(files) = files.as_ref().or(copy.as_ref().map(|(copy, _)| &copy.files))
        {
            self.compare_crds_ahead(deployed, files);
        }
        copy
    }

    /// Adds the evidence of drift: the live objects, the autoscalers, and the results of dry-run patches.
    fn read_drift(&self, facts: &mut Facts) {
        let Some(deployed) = &facts.newest else { return };
        facts.live = self.read(&facts.watched()).into_iter().collect();
        facts.autoscalers = self.autoscalers(facts, deployed, false);
        facts.patched = dry_run_patches(facts, deployed, |writes| self.try_writes(writes));
    }

    /// Waits for Helm's own render. If the quick render turns out to be unusable, it starts the normal dry run, and
    /// drops `copy`, which was started as a quick render too.
    ///
    /// A quick render comes with its objects, since they had to be parsed in order to accept it.
    fn finish_render(
        &self,
        request: &Request,
        facts: &mut Facts,
        quick: OrWhyNot<QuickRender>,
        mut dry_run: Option<StartedDryRun>,
        copy: &mut Option<StartedCopy>,
    ) -> Result<(FinishedRender, Option<Manifest>)> {
        let was_quick_started = quick.is_ok();
        let may_be_unreadable = request.if_refused == IfRefused::RenderTemplate;
        match quick.and_then(|quick| self.finish_quick(quick, facts, may_be_unreadable)) {
            Ok((renderer, rendered, objects)) => {
                self.debug("the quick render served");
                return Ok(((renderer, rendered, RenderedBy::DryRun), Some(objects)));
            }
            Err(why) => self.debug(format!("the quick render did not serve, because {why}")),
        }
        if was_quick_started {
            dry_run = self.start_dry_run(request)?;
            *copy = None;
        }
        let render = self.finish_normal_render(request, facts, dry_run);
        Ok((render.map_err(|error| self.mask_render_error(error, request.line, facts))?, None))
    }

    /// Repeats the dry-run patches if the upgrade applies by another method than the deployed revision did. Helm 3
    /// applies client-side to a release that Helm 4 applied server-side.
    fn repeat_patches_for_other_method(&self, facts: &mut Facts, rendered: &Release) {
        if facts.watches_drift() && facts.newest.as_ref().is_some_and(|it| it.method() != rendered.method()) {
            facts.patched = dry_run_patches(facts, rendered, |writes| self.try_writes(writes));
        }
    }

    /// Notes whether the chart has a default that the deployed chart lacks, if the upgrade has `--reuse-values`.
    /// `helm template` cannot imitate what Helm does with such a default.
    fn note_new_defaults(&self, line: &CommandLine, facts: &mut Facts) -> Result<()> {
        let deployed = facts.base.as_ref().or(facts.newest.as_ref());
        if let Some(old_chart) = deployed.and_then(|release| release.chart.as_ref())
            && let Question::Upgrade(upgrade) = &mut facts.question
            && upgrade.reuses_defaults()
        {
            upgrade.has_new_defaults = !added_keys(&old_chart.values, &values::defaults(&self.helm, line)?).is_empty();
        }
        Ok(())
    }

    /// Reads the live objects that depend on the render: new ones that may exist already, new hooks that only an
    /// install runs, and those that Helm would wait for.
    fn read_rendered_objects(&self, facts: &mut Facts) {
        let taken_over = self.read(&facts.may_exist_already());
        facts.live.extend(taken_over);
        let install_hooks = self.read(&facts.new_install_hooks());
        facts.live.extend(install_hooks);
        let awaited = self.read(&readiness::unread(facts));
        facts.live.extend(awaited);
    }

    /// Returns the facts for a release that an operator manages, rendered as the operator renders it.
    ///
    /// An operator that is in a loop is upgrading most of the time, so neither a pending revision nor drift says
    /// anything. Both are left out.
    fn fetch_as_operator(&self, request: &Request, mut facts: Facts) -> Result<(Facts, Renderer, Option<StartedCopy>)> {
        let deployed = facts.base.take().or(facts.newest.take()).context("there is no release")?;
        facts.old = deployed.objects(None);
        let rendered = self.render_as_operator(request.line, facts.newest.insert(deployed));
        let (renderer, rendered) = rendered.map_err(|error| self.mask_render_error(error, request.line, &facts))?;
        facts.policy.left_out.push(OptionalPart::Drift);
        facts.new = rendered.objects(Some(&facts.old));
        (facts.rendered, facts.question) = (Some(rendered), question(request, RenderedBy::Template));
        Ok((facts, renderer, None))
    }

    /// Prepares the copy of the chart that `renderer` names. `version` is the chart's version in Helm's own render, or
    /// `None` if that has not finished yet.
    pub(super) fn copy_chart(&self, renderer: &Renderer, version: Option<&str>) -> Result<ChartCopy> {
        ChartCopy::of(&self.helm, &chart_files::locate(&self.helm, &renderer.line, version)?)
    }

    /// Returns the error of a failed render with its secrets masked. If Helm itself refused, it is a [`RefusedByHelm`].
    ///
    /// Such an error can quote the deployed values, and the defaults of a chart that no record holds yet.
    pub fn mask_render_error(&self, error: anyhow::Error, line: &CommandLine, facts: &Facts) -> anyhow::Error {
        let mut masker = Masker::default();
        facts.teach(&mut masker);
        let has_run = matches!(error.downcast_ref(), Some(Failure::Exited { .. }));
        if has_run
            && let Ok(location) = chart_files::locate(&self.helm, line, None)
            && let Ok(chart) = ChartFiles::read(&location)
        {
            for (_, text) in chart.templates().iter().filter(|(path, _)| path.ends_with("/values.yaml")) {
                match yaml::parse(text) {
                    Ok(values) => masker.learn(&values, Age::New),
                    Err(_) => masker.learn_text(text, Age::New),
                }
            }
        }
        let message = self.error_masker.borrow_mut().insert(masker).message(&format!("{error:#}"));
        if has_run { RefusedByHelm(message).into() } else { anyhow!(message) }
    }

    /// Waits for the normal dry run, or runs `helm template` if none was started. If Helm refuses the dry run, it falls
    /// back to `helm template` where the request allows that.
    fn finish_normal_render(
        &self,
        request: &Request,
        facts: &Facts,
        dry_run: Option<StartedDryRun>,
    ) -> Result<FinishedRender> {
        let is_installed = newest_if_installed(facts).is_some();
        let Some((renderer, running)) = dry_run else {
            return self.render_with_template(request, facts, RenderedBy::Template);
        };
        let refusal = match renderer.finish(&self.helm, running, &self.namespace) {
            Err(error) if matches!(error.downcast_ref(), Some(Failure::Exited { .. })) => error,
            release => return Ok((renderer, release?, RenderedBy::DryRun)),
        };
        let refusal = self.with_way_out(refusal, facts);
        if request.fallback_line.is_none() && request.if_refused == IfRefused::Fail && is_installed {
            return Err(refusal);
        }
        // With the cluster, `lookup` works. Without it, Helm does not mind objects that exist already.
        let fallback =
            if is_installed && let Ok(render) = self.render_with_template(request, facts, RenderedBy::Template) {
                Ok(render)
            } else {
                self.render_with_template(request, facts, RenderedBy::Fallback)
            };
        let is_explained = |(_, release, _): &FinishedRender| self.is_refusal_explained(request, facts, release);
        if request.fallback_line.is_some() || fallback.as_ref().is_ok_and(is_explained) {
            fallback.map(|(renderer, release, _)| (renderer, release, RenderedBy::Fallback))
        } else {
            Err(refusal)
        }
    }

    /// Tells whether Helm's refusal of the dry run has a known cause, for which the `fallback` render may be used
    /// instead.
    ///
    /// One cause is an install that brings the CRDs for its own objects. Under [`IfRefused::RenderTemplate`], a pending
    /// revision and a new object that may exist already are causes too.
    fn is_refusal_explained(&self, request: &Request, facts: &Facts, fallback: &Release) -> bool {
        let new = fallback.objects(Some(&facts.old));
        if request.if_refused == IfRefused::Fail {
            // A fallback render has no log, so no Secret of an earlier release may be there to lose.
            let secrets = Vec::from_iter(new.objects.iter().map(AsRef::as_ref).filter(|it| it.id.is_secret()));
            return self.brings_its_kinds(request.line, fallback, &new)
                && self.read(&secrets).iter().all(|(_, seen)| matches!(seen, LiveObject::Missing));
        }
        let newest = newest_if_installed(facts);
        let may_exist = |(_, seen): &(_, LiveObject)| !matches!(seen, LiveObject::Missing);
        newest.is_some_and(Release::is_pending)
            || self.read(&new.resources_beyond(&facts.old)).iter().any(may_exist)
            || (newest.is_none() && self.brings_its_kinds(request.line, fallback, &new))
    }

    /// Renders the upgrade with `helm template`, and fills in what a dry run would also give: the revision, the values
    /// and the apply method.
    fn render_with_template(
        &self,
        request: &Request,
        facts: &Facts,
        rendered_by: RenderedBy,
    ) -> Result<FinishedRender> {
        let installed = newest_if_installed(facts);
        let line = match request.fallback_line {
            Some(offline) if rendered_by == RenderedBy::Fallback => offline,
            _ => request.line,
        };
        // A dry run would refuse these two cases by itself, but `helm template` does not.
        ensure!(
            installed.is_some() || line.is_on("install"),
            "the release is not installed, and --install is not given"
        );
        if request.if_refused == IfRefused::Fail
            && let Some(way_out) = facts.way_out_of_pending()
        {
            bail!(way_out);
        }

        let (renderer, values) = template_as_upgrade(&self.helm, line, facts.installed(), rendered_by)?;
        let revision = installed.map_or(1, |latest| latest.revision + 1);
        let apply_method = installed.and_then(|latest| latest.apply_method);
        let release = Release { revision, values, apply_method, ..renderer.run(&self.helm, &self.namespace)? };
        Ok((renderer, release, rendered_by))
    }
}

/// Returns the newest revision, whatever its status, or `None` if the upgrade installs the release afresh.
fn newest_if_installed(facts: &Facts) -> Option<&Release> {
    if facts.installed().is_some() { facts.newest.as_ref() } else { None }
}

/// Returns the question for the judge, which holds those of the upgrade's flags that bear on the verdict.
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
        sets_force_conflicts: line.last("force-conflicts").is_some(),
    })
}
