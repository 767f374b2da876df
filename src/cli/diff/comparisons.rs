//! This module has the subcommands of `diff` that compare stored revisions or two charts, and the result that all
//! subcommands share.

use anyhow::Result;

use super::flags::DiffLocalFlags;
use crate::cli::output::Console;
use crate::cli::{check, inputs};
use crate::gather::{CheckResult, Sources, judge_with_history};
use crate::helm::chart_files;
use crate::helm::line::Flag;
use crate::helm::render::Renderer;
use crate::manifest::release::Release;
use crate::mask::Age;
use crate::settings::Settings;
use crate::verdict::facts::{Facts, Policy, Question};
use crate::verdict::judge;

/// The revision number that stands for the newest revision, as it does for `helm get`.
pub const NEWEST: u32 = 0;

/// The result of a comparison, with the charts of its two sides.
pub struct DiffResult {
    pub checked: CheckResult,
    /// The old and the new chart, each as `NAME-VERSION`, where there is one and it is known.
    pub charts: [Option<String>; 2],
}

impl From<CheckResult> for DiffResult {
    fn from(checked: CheckResult) -> Self {
        let facts = &checked.assessment.facts;
        let old = if facts.upgrade().is_some() { facts.installed() } else { facts.newest.as_ref() };
        let charts = [old, facts.rendered.as_ref()].map(|release| release.and_then(Release::chart_label));
        Self { checked, charts }
    }
}

/// Compares two stored revisions of a release.
pub fn revisions(release: &str, numbers: [u32; 2], policy: &Policy, settings: Settings) -> Result<DiffResult> {
    let sources = Sources::new(settings)?;
    let [from, to] = numbers.map(|number| match number {
        NEWEST => sources.existing(&sources.namespace, release),
        number => sources.revision(&sources.namespace, release, number),
    });
    let assessment = judge_with_history(&sources, Facts::of_releases(Question::Revisions, from?, to?, policy))?;
    Ok(CheckResult::from(assessment).into())
}

/// Compares the renders of two charts, with no cluster.
pub fn local(console: &Console, args: &DiffLocalFlags, policy: &Policy, settings: Settings) -> Result<DiffResult> {
    let crds = Flag::with_value("include-crds", &args.include_crds.to_string()).words;
    let mut line = args.templating.line(crds, &args.release, &args.first);
    let sources = check::sources_for(console, &mut line, settings)?;
    let lines = [&args.first, &args.second].map(|chart| line.with_chart(chart));
    let [old, new] = lines.each_ref().map(|line| {
        let release = Renderer::offline(line).run(&sources.helm, &sources.namespace);
        let release = release.map_err(|error| sources.mask_render_error(error, line, &Facts::default()));
        release.map(|release| release.objects(None))
    });
    let checked = judge(Facts::of_manifests(old?, new?, policy))?.into();
    for (line, age) in lines.iter().zip([Age::Old, Age::New]) {
        console.learn(|masker| inputs::teach_defaults(masker, &sources.helm, line, age));
    }
    Ok(DiffResult { checked, charts: lines.map(|line| chart_files::label(&sources.helm, &line).ok()) })
}

/// Compares two releases. Returns `None` if they are of different charts, which helm-diff does not take for a failure.
pub fn releases(
    console: &Console,
    names: [&String; 2],
    policy: &Policy,
    settings: Settings,
) -> Result<Option<DiffResult>> {
    let sources = Sources::new(settings)?;
    let [first, second] = names.map(|name| {
        let (namespace, name) = name.split_once('/').unwrap_or((&sources.namespace, name));
        sources.existing(namespace, name)
    });
    let releases = [first?, second?];
    if let [Some(first), Some(second)] =
        releases.each_ref().map(|release| release.chart.as_ref().map(|chart| &chart.metadata.name))
        && first != second
    {
        console.say(
            "Error",
            &format!("the releases cannot be compared: one is of the chart {first}, the other of {second}"),
        );
        return Ok(None);
    }
    let [first, second] = releases;
    let assessment = judge(Facts::of_releases(Question::Releases, first, second, policy))?;
    Ok(Some(CheckResult::from(assessment).into()))
}
