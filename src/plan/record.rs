//! This module tells whether a needless upgrade can run under `--record`. It may do so only if it changes nothing but
//! the release's record, and version labels and checksums that restart no pod.

use super::carry::ControllerFields;
use super::hold::Holds;
use crate::manifest::Role;
use crate::manifest::workload::PodTemplate;
use crate::verdict::ruling::Rule;
use crate::verdict::{Assessment, Change, Finding};

/// Returns the reason why the upgrade would change more than that, or `None` if it may run. `applied` is the assessment
/// of the render with the kept values in it.
pub fn objection(applied: &Assessment, holds: &Holds, carried: &ControllerFields) -> Option<String> {
    if let Some((id, path, _)) = carried.overwritten.first() {
        return Some(format!("it would undo what a controller set in {path} of {id}"));
    }
    if let Some((id, reason)) = holds.not_held.first() {
        return Some(format!("{id} cannot be held: {reason}"));
    }
    let mut resources = applied.changes.iter().filter(|change| change.pair.object().role() == Role::Resource);
    resources.find_map(|change| effect_on(change, holds))
}

/// Returns a sentence about the first change in this object that `--record` must not make, if there is one.
fn effect_on(change: &Change, holds: &Holds) -> Option<String> {
    let (id, tree) = (change.id(), change.pair.object().tree());
    let is_held = holds.holds.iter().any(|hold| hold.id == *id);
    let is_harmless = |finding: &&Finding| {
        let in_template = PodTemplate::of(id, &tree).is_some_and(|template| template.contains(finding.path()));
        let is_noise = !finding.is_real() && matches!(finding.ruling.rule(), Some(Rule::VersionLabel | Rule::Checksum));
        !finding.alters_object() || (is_noise && (is_held || !in_template))
    };
    let finding = change.findings.iter().find(|finding| !is_harmless(finding))?;
    let field = if finding.path().is_empty() { String::new() } else { format!("{} of ", finding.path()) };
    Some(format!("it would change {field}{id}"))
}
