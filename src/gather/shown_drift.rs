//! Drift for a command whose verdict does not count it. An upgrade that runs undoes drift, so its preview has to show it.

use anyhow::Result;

use super::live::patched;
use super::outside::{HelmAndCluster, judged};
use crate::verdict::facts::OptionalPart;
use crate::verdict::ruling::{Ruling, WhyReal};
use crate::verdict::{Assessment, ComparedWith, Finding};

/// Judges again with the live objects. Unless the upgrade `runs`, the drift is only noted.
pub fn add(outside: &impl HelmAndCluster, before: Assessment, runs: bool) -> Result<Assessment> {
    let Assessment { mut facts, about_release, .. } = before;
    facts.policy.left_out.retain(|part| *part != OptionalPart::Drift);
    let mut unread = facts.watched();
    unread.retain(|object| !facts.live.contains_key(&object.id));
    let live = outside.read(&unread);
    facts.live.extend(live);
    facts.autoscalers = outside.autoscalers(&facts);
    if let Some(release) = &facts.rendered {
        facts.patched = patched(&facts, release, |writes| outside.try_writes(writes));
    }

    let mut assessment = Assessment { about_release, ..judged(outside, facts)? };
    for change in assessment.changes.iter_mut().filter(|_| !runs) {
        change.findings.retain(|finding| finding.compared == ComparedWith::Manifests || !finding.is_doubt());
        change.findings.iter_mut().for_each(only_note);
    }
    Ok(assessment)
}

fn only_note(finding: &mut Finding) {
    if let Some(WhyReal::Drift(what)) = finding.ruling.why_real() {
        finding.ruling = Ruling::Note(format!("{what}; here drift alone starts no upgrade"));
    }
}
