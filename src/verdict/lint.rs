//! A chart's own churn, from renders of it that differ in one thing each.

use std::collections::HashSet;

use serde::Serialize;

use super::regenerated::{decoded_text, follows_clock, pinning_key};
use super::rules::Rules;
use super::{Case, Cause, Change, Finding, Judgement, Rule, Scope, Unreadable};
use crate::manifest::{Id, Manifest, Path, Role};

pub struct Renders<'a> {
    pub install: &'a Manifest,
    /// An upgrade in which `lookup` finds what the install made.
    pub upgrade: &'a Manifest,
    /// The same again, at another time.
    pub later: &'a Manifest,
    /// The same again, with the chart's version raised.
    pub bumped: &'a Manifest,
    pub templates: &'a [(String, String)],
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Churn {
    EveryRender,
    FirstUpgrade,
    VersionBump,
}

#[derive(Debug)]
pub struct Problem {
    pub churn: Churn,
    pub id: Id,
    pub path: Path,
    pub template: String,
    pub cause: Cause,
    pub is_test: bool,
    pub is_digest: bool,
    pub pinned_by: Option<String>,
}

pub fn problems(renders: &Renders, rules: &Rules) -> Result<Vec<Problem>, Unreadable> {
    let judge = |old, new| Case::new(old, new, rules, Scope::everything(false)).judge();
    let (again, first, bump) = (
        judge(renders.upgrade, renders.later)?,
        judge(renders.install, renders.upgrade)?,
        judge(renders.upgrade, renders.bumped)?,
    );

    let every_render = again
        .changes
        .iter()
        .flat_map(|change| change.findings.iter().map(move |finding| (Churn::EveryRender, change, finding)));
    let every_render = every_render.filter(|(_, _, finding)| finding.alters_object() && finding.rule != Rule::Removed);
    let all = every_render.chain(restarts(&first, Churn::FirstUpgrade)).chain(restarts(&bump, Churn::VersionBump));

    let mut seen = HashSet::new();
    let is_new = |(_, change, finding): &(Churn, &Change, &Finding)| {
        finding.rule != Rule::Ignored && seen.insert((change.id().clone(), finding.path.clone()))
    };
    Ok(all.filter(is_new).map(|(churn, change, finding)| problem(renders, churn, change, finding)).collect())
}

fn restarts(judgement: &Judgement, churn: Churn) -> impl Iterator<Item = (Churn, &Change, &Finding)> {
    judgement
        .restarts()
        .into_iter()
        .flat_map(move |restart| restart.because.into_iter().map(move |finding| (churn, restart.change, finding)))
}

fn problem(renders: &Renders, churn: Churn, change: &Change, finding: &Finding) -> Problem {
    let object = change.pair.object();
    let [old, new] = [&finding.old, &finding.new]
        .map(|value| value.as_ref().map(|value| decoded_text(object, &finding.path, value)));
    let is_digest = finding.hashed().is_some() || finding.cause == Some(Cause::Unknown);
    let cause = match churn {
        Churn::EveryRender if old.zip(new).is_some_and(|(old, new)| follows_clock(&old, &new)) => Cause::Clock,
        Churn::EveryRender => Cause::DrawnEveryRender,
        Churn::FirstUpgrade if finding.cause == Some(Cause::Formatting) => Cause::Formatting,
        Churn::FirstUpgrade if is_digest => Cause::DrawnTwiceAtInstall,
        Churn::FirstUpgrade => Cause::Unknown,
        Churn::VersionBump => Cause::VersionLabel,
    };
    let pinned_by = finding
        .path
        .last_key()
        .filter(|_| churn == Churn::EveryRender)
        .and_then(|key| pinning_key(renders.templates, &object.source, key));
    Problem {
        churn,
        id: object.id.clone(),
        path: finding.path.clone(),
        template: object.source.to_string(),
        cause,
        is_test: object.role() == Role::Test,
        is_digest,
        pinned_by,
    }
}
