//! This module finds a chart's own *churn*: the fields that change in an upgrade although nobody has asked for a
//! change. It compares renders of the chart that differ in one thing each.

use std::collections::HashSet;

use serde::Serialize;

use super::pinning::pinning_key;
use crate::chart::Templates;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::{Id, Manifest, Path, Role, yaml};
use crate::verdict::facts::{Facts, Policy};
use crate::verdict::ruling::{ChurnCause, Rule, WhyReal};
use crate::verdict::{Assessment, Change, Finding, Unreadable, judge};

/// The renders of one chart that `lint` compares.
pub struct LintRenders<'a> {
    pub install: &'a Manifest,
    /// An upgrade in which `lookup` finds what the install made.
    pub upgrade: &'a Manifest,
    /// The upgrade rendered again, with other random values.
    pub redrawn: Manifest,
    /// The upgrade rendered again, at another time.
    pub later: Manifest,
    /// The upgrade rendered again, with the keys of maps in another order.
    pub reordered: Manifest,
    /// The upgrade rendered again, as the next revision.
    pub next_revision: Manifest,
    /// The upgrade rendered again, with the chart's version raised.
    pub bumped: Manifest,
    pub templates: &'a Templates,
}

/// The occasion on which a field changes without need.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Churn {
    /// The field differs in every render.
    EveryRender,
    /// The field restarts pods in the first upgrade after the install.
    FirstUpgrade,
    /// The field restarts pods whenever the chart's version is raised.
    VersionBump,
    /// An immutable field holds a version, so the API server refuses the next version.
    ImmutableVersion,
}

/// One field of the chart that changes without need.
#[derive(Debug)]
pub struct Problem {
    pub churn: Churn,
    pub id: Id,
    pub path: Path,
    /// The template file that renders the object.
    pub template: String,
    pub cause: ChurnCause,
    /// This is set if the object is a test, which no upgrade runs.
    pub is_test: bool,
    /// This is set if the field is taken for a checksum.
    pub is_digest: bool,
    /// The key of the values that should give the field a fixed value, as guessed from the template's text.
    pub pinned_by: Option<String>,
}

/// Returns the chart's churn. A field that changes for several causes is reported for the first, and not at all if an
/// `ignore:` rule names it. A version in an immutable field is always reported, on top of that.
pub fn problems(renders: &LintRenders, policy: &Policy) -> Result<Vec<Problem>, Unreadable> {
    let judge = |old: &Manifest, new: &Manifest| judge(Facts::of_manifests(old.clone(), new.clone(), policy));
    let (first, bump) = (judge(renders.install, renders.upgrade)?, judge(renders.upgrade, &renders.bumped)?);
    let again = [
        (ChurnCause::GeneratedEveryRender, judge(renders.upgrade, &renders.redrawn)?),
        (ChurnCause::Clock, judge(renders.upgrade, &renders.later)?),
        (ChurnCause::MapOrder, judge(renders.upgrade, &renders.reordered)?),
        (ChurnCause::Revision, judge(renders.upgrade, &renders.next_revision)?),
    ];
    let every_render = again.iter().flat_map(|(cause, again)| {
        let changed =
            again.findings().filter(|(_, finding)| !matches!(finding.ruling.why_real(), Some(WhyReal::Removed(_))));
        let changed = changed.filter(|(_, finding)| finding.alters_object());
        changed.filter_map(|(change, finding)| Some((Churn::EveryRender, *cause, change?, finding)))
    });
    let all = every_render.chain(restarts(&first, Churn::FirstUpgrade)).chain(restarts(&bump, Churn::VersionBump));

    let mut seen = HashSet::new();
    let is_new = |(_, _, change, finding): &ChurnFinding| {
        !finding.falls_under(Rule::Ignored) && seen.insert((change.id().clone(), finding.path().clone()))
    };
    let mut problems = Vec::from_iter(all.filter(is_new).map(|found| problem(renders, found)));
    problems.extend(bump.changes.iter().flat_map(immutable_versions));
    Ok(problems)
}

/// Returns a problem for each field of the object that holds a version, and that no upgrade may change.
fn immutable_versions(change: &Change) -> Vec<Problem> {
    let Some(object) = change.pair.new.as_ref().filter(|it| it.role() == Role::Resource) else { return Vec::new() };
    let immutable: &[&str] = match (object.id.group.as_str(), object.id.kind.as_str()) {
        ("apps", "StatefulSet") => &["selector", "volumeClaimTemplates"],
        ("apps", _) => &["selector"],
        ("batch", "Job") => &["selector", "template"],
        _ => return Vec::new(),
    };
    // The bumped render leaves `appVersion` alone, so it does not show where that label is. Changing the label's value
    // in the object's text, and comparing the two, gives its paths.
    let text = object.canonical.replace(r#""app.kubernetes.io/version":""#, r#""app.kubernetes.io/version":"-"#);
    let by_key =
        differences(&object.tree(), &yaml::from_canonical(&text), ItemMatching::ByName).into_iter().map(|it| it.path);
    let changed = change.findings.iter().filter(|finding| finding.alters_object()).map(|it| it.path().clone());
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
    let mut paths = Vec::from_iter(changed);
    paths.extend(Vec::from_iter(by_key.filter(|path| !paths.contains(path))));
    paths.into_iter().filter(is_immutable).map(problem).collect()
}

/// A changed field and its object, with the occasion and the cause of the change.
type ChurnFinding<'a> = (Churn, ChurnCause, &'a Change, &'a Finding);

fn is_digest(finding: &Finding) -> bool {
    finding.ruling.checksum().is_some() || finding.ruling.cause() == Some(ChurnCause::Unknown)
}

/// Returns the findings that restart pods in this upgrade, each with its likely cause.
fn restarts(assessment: &Assessment, churn: Churn) -> impl Iterator<Item = ChurnFinding<'_>> {
    let cause = move |finding: &Finding| match churn {
        Churn::VersionBump => ChurnCause::VersionLabel,
        _ if finding.ruling.cause() == Some(ChurnCause::Formatting) => ChurnCause::Formatting,
        _ if is_digest(finding) => ChurnCause::GeneratedTwiceAtInstall,
        _ => ChurnCause::Unknown,
    };
    let restarts = assessment.restarts().into_iter();
    restarts.flat_map(move |restart| restart.because.into_iter().map(move |it| (churn, cause(it), restart.change, it)))
}

fn problem(renders: &LintRenders, (churn, cause, change, finding): ChurnFinding) -> Problem {
    let object = change.pair.object();
    let can_be_pinned = churn == Churn::EveryRender && !matches!(cause, ChurnCause::MapOrder | ChurnCause::Revision);
    let pinned_by = match finding.path().last_key() {
        Some(key) if can_be_pinned => pinning_key(renders.templates, &object.source, key),
        _ => None,
    };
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
