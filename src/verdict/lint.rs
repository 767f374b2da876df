//! A chart's own churn, from renders of it that differ in one thing each.

use std::collections::HashSet;

use serde::Serialize;

use super::assessment::Assessment;
use super::facts::{Facts, Policy};
use super::finding::{Change, Finding};
use super::judge::{Unreadable, judge};
use super::pinning::pinning_key;
use super::ruling::{Cause, Ground, Rule};
use super::shape::follows_clock;
use super::templates::reads_only_the_clock;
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

pub fn problems(renders: &Renders, policy: &Policy) -> Result<Vec<Problem>, Unreadable> {
    let judge = |old: &Manifest, new: &Manifest| judge(Facts::of_manifests(old.clone(), new.clone(), policy));
    let (again, first) = (judge(renders.upgrade, renders.later)?, judge(renders.install, renders.upgrade)?);
    let bump = judge(renders.upgrade, renders.bumped)?;

    let moved = again.findings().filter(|(_, finding)| !matches!(finding.ruling.ground(), Some(Ground::Removed(_))));
    let moved = moved.filter(|(_, finding)| finding.alters_object());
    let every_render = moved.filter_map(|(change, finding)| Some((Churn::EveryRender, change?, finding)));
    let all = every_render.chain(restarts(&first, Churn::FirstUpgrade)).chain(restarts(&bump, Churn::VersionBump));

    let mut seen = HashSet::new();
    let is_new = |(_, change, finding): &(Churn, &Change, &Finding)| {
        !finding.falls_under(Rule::Ignored) && seen.insert((change.id().clone(), finding.path().clone()))
    };
    Ok(all.filter(is_new).map(|(churn, change, finding)| problem(renders, churn, change, finding)).collect())
}

fn restarts(assessment: &Assessment, churn: Churn) -> impl Iterator<Item = (Churn, &Change, &Finding)> {
    let restarts = assessment.restarts().into_iter();
    restarts.flat_map(move |restart| restart.because.into_iter().map(move |finding| (churn, restart.change, finding)))
}

fn problem(renders: &Renders, churn: Churn, change: &Change, finding: &Finding) -> Problem {
    let object = change.pair.object();
    let [old, new] = [&finding.difference.old, &finding.difference.new]
        .map(|value| value.as_ref().map(|value| object.id.text_at(finding.path(), value)));
    let is_digest = finding.ruling.checksum().is_some() || finding.ruling.cause() == Some(Cause::Unknown);
    let cause = match churn {
        Churn::EveryRender if old.zip(new).is_some_and(|(old, new)| follows_clock(&old, &new)) => Cause::Clock,
        Churn::EveryRender if reads_only_the_clock(renders.templates, &object.source, finding.path().last_key()) => {
            Cause::Clock
        }
        Churn::EveryRender => Cause::DrawnEveryRender,
        Churn::FirstUpgrade if finding.ruling.cause() == Some(Cause::Formatting) => Cause::Formatting,
        Churn::FirstUpgrade if is_digest => Cause::DrawnTwiceAtInstall,
        Churn::FirstUpgrade => Cause::Unknown,
        Churn::VersionBump => Cause::VersionLabel,
    };
    let key = finding.path().last_key().filter(|_| churn == Churn::EveryRender);
    let pinned_by = key.and_then(|key| pinning_key(renders.templates, &object.source, key));
    Problem {
        churn,
        id: object.id.clone(),
        path: finding.path().clone(),
        template: object.source.to_string(),
        cause,
        is_test: object.role() == Role::Test,
        is_digest,
        pinned_by,
    }
}
