//! Pairing the objects, listing their differences, and putting each before the rules.

use std::cell::OnceCell;

use super::assessment::{Assessment, Verdict};
use super::case::{Case, ChangedField};
use super::facts::{Facts, Question, Strictness};
use super::finding::{Change, Finding};
use super::rules::checksum::{self, Prover, Searched};
use super::rules::{
    drift, equivalent, flux_label, hooks, ignored, objects, regenerated, release, variation, version_label,
};
use super::ruling::{Rule, Ruling, WhyChanged, WhyReal};
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::workload::PodTemplate;
use crate::manifest::{self, Judged, Pair, Position, Role, yaml};

/// The rules for a field, in their order. The first that has a ruling decides.
fn rule_on(field: &ChangedField, case: &Case, checksums: &Prover) -> Ruling {
    type FieldRule<'r> = &'r dyn Fn(&ChangedField, &Case) -> Option<Ruling>;
    let rules: &[FieldRule] = &[
        &ignored::rule,
        &equivalent::rule,
        &version_label::rule,
        &flux_label::rule,
        &hooks::rule,
        &regenerated::rule,
        &regenerated::for_floating_image,
        &|field, _| checksums.rule(field),
        &variation::rule,
    ];
    rules.iter().find_map(|rule| rule(field, case)).unwrap_or(Ruling::changed(WhyChanged::Unexplained))
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read the {side} manifest{}: {error}", if template.is_empty() { String::new() } else { format!(" of {template}") })]
pub struct Unreadable {
    side: &'static str,
    template: String,
    error: yaml::Error,
}

pub fn judge(facts: Facts) -> Result<Assessment, Unreadable> {
    check_readable(&facts)?;
    let case = Case::new(&facts);
    let mut changes = compare_objects(&case);
    regenerated::add_findings(&case, &mut changes);
    let mut drift = drift::findings(&case);
    for change in changes.iter_mut().rev() {
        let key = (change.pair.object().role(), change.id().clone());
        let drifted = drift.remove(&key).unwrap_or_default();
        drift::add_to(change, drifted, &facts);
        if !change.findings.is_empty() && !facts.policy.includes(&change.pair) {
            change.findings.clear();
        }
    }
    let about_release = release::rulings(&facts).into_iter().map(Finding::whole).collect();
    let values_differ = case.inputs.is_some_and(|inputs| !inputs.same_values);
    Ok(conclude(Assessment { facts, changes, about_release }, values_differ))
}

/// The rulings that depend on all the others.
fn conclude(mut assessment: Assessment, values_differ: bool) -> Assessment {
    if values_differ && assessment.verdict() != Verdict::Real {
        overrule(&mut assessment, checksum::under_changed_values);
    }
    if assessment.findings().any(|(_, finding)| {
        matches!(finding.ruling.why_real(), Some(WhyReal::Changed(_) | WhyReal::Added(_) | WhyReal::Removed(_)))
    }) {
        // The values may be what changed the objects, so nothing shows that they are unused.
        assessment.about_release.retain(|finding| !finding.falls_under(Rule::UnusedValues));
    }
    if assessment.verdict() == Verdict::Identical {
        assessment.about_release.extend(objects::order(&assessment.facts).map(Finding::whole));
    }
    if assessment.facts.policy.strictness == Strictness::Strict {
        overrule(&mut assessment, |ruling| match ruling {
            Ruling::Excused(excuse) => Some(Ruling::Real(WhyReal::Strict(excuse.clone()))),
            Ruling::Real(_) | Ruling::Note(_) => None,
        });
    }
    assessment
}

fn overrule(assessment: &mut Assessment, other: impl Fn(&Ruling) -> Option<Ruling>) {
    let of_objects = assessment.changes.iter_mut().flat_map(|change| &mut change.findings);
    for finding in of_objects.chain(&mut assessment.about_release) {
        if let Some(ruling) = other(&finding.ruling) {
            finding.ruling = ruling;
        }
    }
}

/// A document that cannot be read is harmless only if the other side has the very same.
fn check_readable(facts: &Facts) -> Result<(), Unreadable> {
    for (side, this, other) in [("rendered", &facts.new, &facts.old), ("deployed", &facts.old, &facts.new)] {
        let mut twins = other.unreadable();
        for (document, error) in this.unreadable() {
            if twins.next().is_none_or(|(twin, _)| twin.text != document.text) {
                return Err(Unreadable { side, template: document.source.to_string(), error: error.clone() });
            }
        }
    }
    Ok(())
}

fn compare_objects(case: &Case) -> Vec<Change> {
    let Facts { old, new, question, .. } = case.facts;
    let pair = if matches!(question, Question::Releases) { manifest::pair_by_template } else { manifest::pair };
    let no_search = Searched::default();
    let unproved = Prover::new(case, &[], &no_search);
    let change = |(position, pair)| Change { findings: compare(case, &unproved, position, &pair), pair };
    let mut changes: Vec<Change> =
        Position::each().zip(hooks::pair_by_revision(case, pair(old, new))).map(change).collect();

    // A digest's ruling follows those on the objects that it covers, which may hold digests in turn.
    let searched = Searched::for_digests_in(&changes, case.facts);
    let open = |change: &Change| change.findings.iter().filter(|finding| checksum::is_open(finding)).count();
    loop {
        let prover = Prover::new(case, &changes, &searched);
        let undecided = Position::each().zip(&changes).filter(|(_, change)| open(change) > 0);
        let again = undecided.map(|(at, change)| (at, compare(case, &prover, at, &change.pair)));
        let mut has_progressed = false;
        for (at, findings) in again.collect::<Vec<_>>() {
            let excused = |findings: &[Finding]| findings.iter().filter(|finding| !finding.is_real()).count();
            has_progressed |= excused(&findings) > excused(&changes[at.index()].findings);
            changes[at.index()].findings = findings;
        }
        if !has_progressed {
            return changes;
        }
    }
}

fn compare(case: &Case, checksums: &Prover, position: Position<Judged>, pair: &Pair) -> Vec<Finding> {
    let mut findings = objects::envelope(case, pair);
    let Some((old, new)) = pair.both().filter(|(old, new)| old.canonical != new.canonical) else {
        findings.extend(objects::rule(case, position, pair).map(Finding::whole));
        findings.shrink_to_fit();
        return findings;
    };
    let tree = new.stored_tree();
    let template = PodTemplate::of(&new.id, &tree);
    let labelled_versions = &OnceCell::new();
    let finding = |difference: Difference| {
        let field = ChangedField {
            difference: &difference,
            old,
            new,
            position,
            template: template.as_ref(),
            labelled_versions,
        };
        let ruling = rule_on(&field, case, checksums);
        Finding::new(difference, ruling)
    };
    let items = if new.role() == Role::Test { ItemMatching::ByPosition } else { ItemMatching::ByName };
    findings.extend(differences(&old.stored_tree(), &tree, items).into_iter().map(finding));
    findings.extend(equivalent::secret_encoding(old, new));
    findings.shrink_to_fit();
    findings
}
