//! The one question: would this `helm upgrade` change anything that matters?

use anyhow::{Result, ensure};

use super::drift::LiveState;
use super::{Assessment, Sources};
use crate::cluster;
use crate::helm::line::{Line, is_true};
use crate::helm::render::{Renderer, template_as_upgrade};
use crate::helm::{Failure, Running, trace};
use crate::manifest::release::Release;
use crate::manifest::{Manifest, Object};
use crate::report::Masker;
use crate::verdict::rules::Rules;
use crate::verdict::{Case, Finding, Judgement, Rule, Scope, Verdict, drift, release};

const TEMPLATE_NOTE: &str =
    "rendered by `helm template`, which always renders revision 1 and cannot prove a regenerated value";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Render {
    Upgrade,
    Template,
}

/// What the answer is for, which decides whether a traced render is worth its time.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Verdict,
    Hold,
    Explanation,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StoredValues {
    Ignore,
    CountUnlessReset,
    Count,
}

pub struct Question<'a> {
    pub line: &'a Line,
    pub rules: &'a Rules,
    pub scope: Scope,
    pub drift: bool,
    pub values: StoredValues,
    pub render: Render,
    pub purpose: Purpose,
    /// The line for `helm template`, if that may stand in where the cluster or its CRDs are missing.
    pub offline: Option<&'a Line>,
}

struct Rendered {
    renderer: Renderer,
    release: Release,
    /// Why this render cannot support a skip.
    doubt: Option<&'static str>,
}

impl Sources {
    pub fn assess(&self, question: &Question) -> Result<Assessment> {
        let (name, _) = question.line.release_and_chart()?;
        let started = jiff::Zoned::now();
        let dry_run = Renderer::dry_run(question.line);
        let running = (question.render == Render::Upgrade).then(|| dry_run.start(&self.helm)).transpose()?;

        // The cluster is read while Helm renders.
        let latest = match (self.latest(name), question.offline) {
            (Err(error), Some(offline)) if matches!(error.downcast_ref(), Some(cluster::Error::Unreachable(_))) => {
                return self.assess_without_cluster(question, offline);
            }
            (latest, _) => latest?,
        };
        let installed = latest.as_ref().filter(|latest| latest.info.status != "uninstalled");
        let old = installed.map_or_else(|| Manifest::parse("", &self.namespace, None), |latest| latest.objects(None));
        let watched = installed.filter(|installed| question.drift && installed.is_deployed());
        let mut live = watched.map(|deployed| self.drift_of(deployed, &old)).unwrap_or_default();

        let rendered = self.render(question, installed, running.map(|running| (dry_run, running)));
        let rendered = rendered.map_err(|error| Masker::for_release(installed, &old).mask_error(&error))?;
        let same_release = rendered.release.name == name && rendered.release.namespace == self.namespace;
        ensure!(same_release, "Helm rendered another release or namespace than the one that was read");
        let new = rendered.release.objects(Some(&old));

        // Helm 3 applies client-side to a release that Helm 4 applied server-side.
        if watched.is_some_and(|deployed| deployed.applies_server_side() != rendered.release.applies_server_side()) {
            live = self.drift_of(&rendered.release, &old);
        }
        if question.drift && question.line.is_on("take-ownership") {
            self.add_takeovers(&mut live, &rendered.release, &old, &new);
        }
        let LiveState { findings: about_cluster, existing, mut secrets } = live;
        let mut case = Case {
            release: Some(name),
            inputs: installed.map(|installed| release::inputs(installed, &rendered.release)),
            about_release: about_release(question, latest.as_ref(), &rendered),
            about_cluster,
            existing,
            ..Case::new(&old, &new, question.rules, question.scope)
        };
        if watched.is_some() && old.unreadable().next().is_some() {
            case.about_release.push(drift::unverified("a document of the manifest cannot be read"));
        }

        let mut judgement = case.judge()?;
        let mut notes =
            Vec::from_iter(matches!(rendered.renderer, Renderer::Template(_)).then(|| TEMPLATE_NOTE.into()));
        if installed.is_some() && needs_trace(&judgement, question.purpose) {
            match trace::run(&self.helm, &rendered.renderer, &rendered.release, &new, started) {
                Ok(trace) => {
                    if watched.is_none() {
                        case.existing = self.existing(objects_in_doubt(&judgement));
                    }
                    judgement = Case { trace: Some(&trace), ..case }.judge()?;
                    secrets.extend(trace.passwords().map(str::to_owned));
                }
                Err(error) => notes.push(why_no_trace(&error)),
            }
        }
        Ok(Assessment { judgement, old, new, deployed: latest, rendered: Some(rendered.release), secrets, notes })
    }

    fn render(
        &self,
        question: &Question,
        installed: Option<&Release>,
        dry_run: Option<(Renderer, Running)>,
    ) -> Result<Rendered> {
        let Some((renderer, running)) = dry_run else { return self.render_template(question.line, installed, true) };
        match (renderer.finish(&self.helm, running, &self.namespace), question.offline) {
            (Ok(release), _) => Ok(Rendered { renderer, release, doubt: None }),
            (Err(error), Some(offline)) if matches!(error.downcast_ref(), Some(Failure::Exited { .. })) => {
                let doubt =
                    installed.map(|_| "the dry run failed, and a render without the cluster cannot support a skip");
                Ok(Rendered { doubt, ..self.render_template(offline, installed, false)? })
            }
            (Err(error), _) => Err(error),
        }
    }

    fn render_template(&self, line: &Line, installed: Option<&Release>, use_cluster: bool) -> Result<Rendered> {
        // The dry run leaves these two refusals to Helm.
        ensure!(
            installed.is_some() || line.is_on("install"),
            "the release is not installed, and --install is not given"
        );
        ensure!(
            !installed.is_some_and(|latest| latest.info.status.starts_with("pending")),
            "another operation on the release is in progress"
        );

        let (renderer, values) = template_as_upgrade(&self.helm, line, installed, use_cluster)?;
        let revision = installed.map_or(1, |latest| latest.revision + 1);
        let apply_method = installed.and_then(|latest| latest.apply_method.clone());
        let release = Release { revision, values, apply_method, ..renderer.run(&self.helm, &self.namespace)? };
        let mut templates =
            installed.and_then(|latest| latest.chart.as_ref()).into_iter().flat_map(|chart| &chart.templates);
        let uses_revision = templates
            .any(|template| template.name != "templates/NOTES.txt" && template.text().contains(".Release.Revision"));
        Ok(Rendered {
            renderer,
            release,
            doubt: uses_revision.then_some("the chart uses its revision, which `helm template` cannot render"),
        })
    }

    fn assess_without_cluster(&self, question: &Question, offline: &Line) -> Result<Assessment> {
        let release = Renderer::offline(offline).run(&self.helm, &self.namespace)?;
        let (old, new) = (Manifest::parse("", &self.namespace, None), release.objects(None));
        let mut case = Case::new(&old, &new, question.rules, question.scope);
        case.about_release.push(Finding::real(
            Rule::Unverified,
            "there is no cluster to read the release from, so every object shows as added",
        ));
        let judgement = case.judge()?;
        Ok(Assessment {
            judgement,
            old,
            new,
            deployed: None,
            rendered: Some(release),
            secrets: Vec::new(),
            notes: vec![TEMPLATE_NOTE.into()],
        })
    }
}

fn about_release(question: &Question, latest: Option<&Release>, rendered: &Rendered) -> Vec<Finding> {
    let flags = verdict_flags(question.line);
    let mut findings = release::findings(latest, &rendered.release, &flags, question.rules);
    if let Some(latest) = latest.filter(|_| question.values != StoredValues::Ignore) {
        findings.extend(release::values(
            latest,
            &rendered.release,
            flags.reset_values && question.values == StoredValues::CountUnlessReset,
        ));
    }
    findings.extend(rendered.doubt.map(|doubt| Finding::real(Rule::Unverified, doubt)));
    findings
}

fn verdict_flags(line: &Line) -> release::Flags {
    let pairs = line
        .values(&["labels"])
        .flat_map(|labels| labels.split(','))
        .map(|label| label.split_once('=').unwrap_or((label, "")));
    release::Flags {
        forcing: ["force", "force-replace", "recreate-pods"]
            .into_iter()
            .filter(|flag| line.is_on(flag))
            .map(str::to_owned)
            .collect(),
        labels: pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        server_side: line.value("server-side").filter(|value| *value != "auto").map(is_true),
        reset_values: line.is_on("reset-values"),
    }
}

fn needs_trace(judgement: &Judgement, purpose: Purpose) -> bool {
    let to_warn = judgement.verdict() == Verdict::Real && judgement.may_replace_generated();
    let to_explain = |finding: &Finding| matches!(finding.rule, Rule::Changed | Rule::Added | Rule::Checksum);
    judgement.hangs_on_trace()
        || to_warn
        || match purpose {
            Purpose::Verdict => false,
            Purpose::Hold => judgement.could_use_trace(),
            Purpose::Explanation => judgement.findings().any(|(_, finding)| to_explain(finding)),
        }
}

fn why_no_trace(error: &anyhow::Error) -> String {
    // Helm's message could quote a mark, which holds a secret that no mask would know.
    let why = if error.is::<Failure>() { "the rewritten chart did not render".into() } else { error.to_string() };
    format!("no traced render, so no proof from it: {why}")
}

fn objects_in_doubt(judgement: &Judgement) -> Vec<&Object> {
    let in_doubt = judgement.changes.iter().filter(|change| change.findings.iter().any(Finding::is_open));
    in_doubt.filter_map(|change| change.pair.old.as_deref()).collect()
}
