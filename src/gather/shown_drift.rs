//! This module adds drift to the result of a command whose verdict does not count drift.
//!
//! An upgrade that runs undoes drift, so its preview has to show it.

use anyhow::Result;

use super::helm_and_cluster::{HelmAndCluster, judge_with_history};
use super::live::dry_run_patches;
use crate::verdict::facts::OptionalPart;
use crate::verdict::ruling::{Ruling, WhyReal};
use crate::verdict::{Assessment, ComparedWith, Finding};

/// Reads the live objects and judges again. If the upgrade does not run anyway, drift becomes a note, and so does not
/// make it real.
pub fn add(helm_and_cluster: &impl HelmAndCluster, before: Assessment, upgrade_runs: bool) -> Result<Assessment> {
    let Assessment { mut facts, about_release, .. } = before;
    facts.policy.left_out.retain(|part| *part != OptionalPart::Drift);
    let mut unread = facts.watched();
    unread.retain(|object| !facts.live.contains_key(&object.id));
    let live = helm_and_cluster.read(&unread);
    facts.live.extend(live);
    facts.autoscalers = helm_and_cluster.autoscalers(&facts);
    if let Some(release) = &facts.rendered {
        facts.patched = dry_run_patches(&facts, release, |writes| helm_and_cluster.try_writes(writes));
    }

    let mut assessment = Assessment { about_release, ..judge_with_history(helm_and_cluster, facts)? };
    if upgrade_runs {
        return Ok(assessment);
    }
    for change in &mut assessment.changes {
        change.findings.retain(|finding| finding.compared == ComparedWith::Manifests || !finding.is_doubt());
        change.findings.iter_mut().for_each(turn_drift_into_note);
    }
    Ok(assessment)
}

/// Turns a finding of drift into a note, and leaves any other finding as it is.
fn turn_drift_into_note(finding: &mut Finding) {
    if let Some(WhyReal::Drift(what)) = finding.ruling.why_real() {
        finding.ruling = Ruling::Note(format!("{what}; here drift alone starts no upgrade"));
    }
}
