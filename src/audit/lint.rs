//! A chart's own churn, from renders of it that differ in one thing each.

use std::collections::HashSet;

use serde::Serialize;

use super::pinning::pinning_key;
use crate::chart::Templates;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::{Id, Manifest, Path, Role, yaml};
use crate::verdict::facts::{Facts, Policy};
use crate::verdict::ruling::{ChurnCause, Rule, WhyReal};
use crate::verdict::{Assessment, Change, Finding, Unreadable, judge};

pub struct Renders<'a> {
    pub install: &'a Manifest,
    /// An upgrade in which `lookup` finds what the install made.
    pub upgrade: &'a Manifest,
    /// The same again: with other draws, at another time, with maps in another order, as the next revision, and with the
    /// version raised.
    pub redrawn: Manifest,
    pub later: Manifest,
    pub reordered: Manifest,
    pub next_revision: Manifest,
    pub bumped: Manifest,
    pub templates: &'a Templates,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Churn {
    EveryRender,
    FirstUpgrade,
    VersionBump,
    /// The API server refuses the next version.
    ImmutableVersion,
}

#[derive(Debug)]
pub struct Problem {
    pub churn: Churn,
    pub id: Id,
    pub path: Path,
    pub template: String,
    pub cause: ChurnCause,
    pub is_test: bool,
    pub is_digest: bool,
    pub pinned_by: Option<String>,
}

pub fn problems(renders: &Renders, policy: &Policy) -> Result<Vec<Problem>, Unreadable> {
    let judge = |old: &Manifest, new: &Manifest| judge(Facts::of_manifests(old.clone(), new.clone(), policy));
    let (first, bump) = (judge(renders.install, renders.upgrade)?, judge(renders.upgrade, &renders.bumped)?);
    let again = [
        (ChurnCause::DrawnEveryRender, judge(renders.upgrade, &renders.redrawn)?),
        (ChurnCause::Clock, judge(renders.upgrade, &renders.later)?),
        (ChurnCause::MapOrder, judge(renders.upgrade, &renders.reordered)?),
        (ChurnCause::Revision, judge(renders.upgrade, &renders.next_revision)?),
    ];
    let every_render = again.iter().flat_map(|(cause, again)| {
        let moved =
            again.findings().filter(|(_, finding)| !matches!(finding.ruling.why_real(), Some(WhyReal::Removed(_))));
        let moved = moved.filter(|(_, finding)| finding.alters_object());
        moved.filter_map(|(change, finding)| Some((Churn::EveryRender, *cause, change?, finding)))
    });
    let all = every_render.chain(restarts(&first, Churn::FirstUpgrade)).chain(restarts(&bump, Churn::VersionBump));

    let mut seen = HashSet::new();
    let is_new = |(_, _, change, finding): &Found| {
        !finding.falls_under(Rule::Ignored) && seen.insert((change.id().clone(), finding.path().clone()))
    };
    let mut problems = Vec::from_iter(all.filter(is_new).map(|found| problem(renders, found)));
    problems.extend(bump.changes.iter().flat_map(immutable_versions));
    Ok(problems)
}

/// The fields that hold a version, and that no upgrade may change.
fn immutable_versions(change: &Change) -> Vec<Problem> {
    let Some(object) = change.pair.new.as_ref().filter(|it| it.role() == Role::Resource) else { return Vec::new() };
    let immutable: &[&str] = match (object.id.group.as_str(), object.id.kind.as_str()) {
        ("apps", "StatefulSet") => &["selector", "volumeClaimTemplates"],
        ("apps", _) => &["selector"],
        ("batch", "Job") => &["selector", "template"],
        _ => return Vec::new(),
    };
    // The bump leaves the application's version alone, so its label is found by its key.
    let text = object.canonical.replace(r#""app.kubernetes.io/version":""#, r#""app.kubernetes.io/version":"-"#);
    let by_key =
        differences(&object.tree(), &yaml::from_canonical(&text), ItemMatching::ByName).into_iter().map(|it| it.path);
    let moved = change.findings.iter().filter(|finding| finding.alters_object()).map(|it| it.path().clone());
    let problem = |path| Problem {
        churn: Churn::ImmutableVersion,
        id: object.id.clone(),
        path,
        template: object.source.to_string(),
        cause: ChurnCause::VersionLabel,
        is_test: false,
        is_digest: false,
        pinned_by: None,
    };
    let is_immutable = |path: &Path| immutable.iter().any(|key| path.starts_with(&["spec", key]));
    let mut paths = Vec::from_iter(moved);
    paths.extend(Vec::from_iter(by_key.filter(|path| !paths.contains(path))));
    paths.into_iter().filter(is_immutable).map(problem).collect()
}

type Found<'a> = (Churn, ChurnCause, &'a Change, &'a Finding);

fn is_digest(finding: &Finding) -> bool {
    finding.ruling.checksum().is_some() || finding.ruling.cause() == Some(ChurnCause::Unknown)
}

fn restarts(assessment: &Assessment, churn: Churn) -> impl Iterator<Item = Found<'_>> {
    let cause = move |finding: &Finding| match churn {
        Churn::VersionBump => ChurnCause::VersionLabel,
        _ if finding.ruling.cause() == Some(ChurnCause::Formatting) => ChurnCause::Formatting,
        _ if is_digest(finding) => ChurnCause::DrawnTwiceAtInstall,
        _ => ChurnCause::Unknown,
    };
    let restarts = assessment.restarts().into_iter();
    restarts.flat_map(move |restart| restart.because.into_iter().map(move |it| (churn, cause(it), restart.change, it)))
}

fn problem(renders: &Renders, (churn, cause, change, finding): Found) -> Problem {
    let object = change.pair.object();
    let key = finding
        .path()
        .last_key()
        .filter(|_| churn == Churn::EveryRender && !matches!(cause, ChurnCause::MapOrder | ChurnCause::Revision));
    let pinned_by = key.and_then(|key| pinning_key(renders.templates, &object.source, key));
    Problem {
        churn,
        id: object.id.clone(),
        path: finding.path().clone(),
        template: object.source.to_string(),
        cause,
        is_test: object.role() == Role::Test,
        is_digest: is_digest(finding),
        pinned_by,
    }
}
