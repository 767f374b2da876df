//! Judging two sides that are both at hand, with no render and no cluster.

use anyhow::Result;

use super::Assessment;
use crate::manifest::Manifest;
use crate::manifest::release::Release;
use crate::verdict::rules::Rules;
use crate::verdict::{Case, Finding, Judgement, Rule, Scope, release};

pub fn judge_manifests(
    old: Manifest,
    new: Manifest,
    rules: &Rules,
    scope: Scope,
    by_template: bool,
) -> Result<Assessment> {
    let judgement = Case { by_template, ..Case::new(&old, &new, rules, scope) }.judge()?;
    Ok(Assessment { judgement, old, new, deployed: None, rendered: None, secrets: Vec::new(), notes: Vec::new() })
}

pub fn between_revisions(
    earlier: Release,
    later: Release,
    rules: &Rules,
    scope: Scope,
    as_upgrade: bool,
) -> Result<Assessment> {
    let (judgement, old, new) = judge_revisions(&earlier, &later, rules, scope, as_upgrade)?;
    Ok(Assessment {
        judgement,
        old,
        new,
        deployed: Some(earlier),
        rendered: Some(later),
        secrets: Vec::new(),
        notes: Vec::new(),
    })
}

/// With `as_upgrade`, the earlier revision's status and the stored values count too.
pub fn judge_revisions(
    earlier: &Release,
    later: &Release,
    rules: &Rules,
    scope: Scope,
    as_upgrade: bool,
) -> Result<(Judgement, Manifest, Manifest)> {
    let old = earlier.objects(None);
    let new = later.objects(Some(&old));
    let mut case = Case {
        release: Some(&later.name),
        inputs: Some(release::inputs(earlier, later)),
        ..Case::new(&old, &new, rules, scope)
    };
    if as_upgrade {
        if !matches!(earlier.info.status.as_str(), "superseded" | "deployed") {
            case.about_release.push(Finding::real(
                Rule::Release,
                format!("revision {} was {}", earlier.revision, earlier.info.status),
            ));
        }
        case.about_release.extend(release::values(earlier, later, false));
    }
    Ok((case.judge()?, old, new))
}
