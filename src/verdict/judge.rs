//! This module runs the judgement. It pairs the objects of the two sides, lists the fields in which they differ, and
//! asks the rules about each difference.

use std::cell::OnceCell;

use super::assessment::{Assessment, Verdict};
use super::case::{Case, ChangedField};
use super::facts::{Facts, Question, Strictness};
use super::finding::{Change, Finding};
use super::rules::checksum::{self, Prover, SearchedTexts};
use super::rules::{
    drift, equivalent, flux_label, hooks, ignored, objects, regenerated, release, variation, version_label,
};
use super::ruling::{Rule, Ruling, WhyChanged, WhyReal};
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::workload::PodTemplate;
use crate::manifest::{self, Judged, Pair, Position, Role, yaml};

/// Returns the ruling on one changed field. The rules are asked in the order of this table, and the first that has a
/// ruling decides. If none has, the change is real.
fn rule_on(field: &ChangedField, case: &Case, checksums: &Prover) -> Ruling {
    type RuleFunction<'r> = &'r dyn Fn(&ChangedField, &Case) -> Option<Ruling>;
    let rules: &[RuleFunction] = &[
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

/// The error that a manifest has a document which cannot be parsed, so that the two sides cannot be compared.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the {side} manifest{}: {error}", if template.is_empty() { String::new() } else { format!(" of {template}") })]
pub struct Unreadable {
    side: &'static str,
    /// The template file that the document came from. It is empty if that is not known.
    template: String,
    error: yaml::Error,
}

/// Judges the facts, and returns every difference with its ruling. It fails only if a document cannot be parsed and the
/// other side does not have the very same document.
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
    let about_release = release::rulings(&facts).into_iter().map(Finding::without_field).collect();
    let values_differ = case.inputs.is_some_and(|inputs| !inputs.same_values);
    Ok(conclude(Assessment { facts, changes, about_release }, values_differ))
}

/// Applies the rulings that depend on all the others, and then `--strict`.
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
        assessment.about_release.extend(objects::order(&assessment.facts).map(Finding::without_field));
    }
    if assessment.facts.policy.strictness == Strictness::Strict {
        overrule(&mut assessment, |ruling| match ruling {
            Ruling::Excused(excuse) => Some(Ruling::Real(WhyReal::Strict(excuse.clone()))),
            Ruling::Real(_) | Ruling::Note(_) => None,
        });
    }
    assessment
}

/// Replaces the ruling of each finding for which `new_ruling` returns another one.
fn overrule(assessment: &mut Assessment, new_ruling: impl Fn(&Ruling) -> Option<Ruling>) {
    let of_objects = assessment.changes.iter_mut().flat_map(|change| &mut change.findings);
    for finding in of_objects.chain(&mut assessment.about_release) {
        if let Some(ruling) = new_ruling(&finding.ruling) {
            finding.ruling = ruling;
        }
    }
}

/// Fails if a document cannot be parsed. Such a document is harmless only if the other side has the very same text.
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

/// Returns a change for every object of either side, with the rulings on the differences between the two manifests.
fn compare_objects(case: &Case) -> Vec<Change> {
    let Facts { old, new, question, .. } = case.facts;
    let pair = if matches!(question, Question::Releases) { manifest::pair_by_template } else { manifest::pair };
    let no_search = SearchedTexts::default();
    let first_round = Prover::new(case, &[], &no_search);
    let change = |(position, pair)| Change { findings: compare(case, &first_round, position, &pair), pair };
    let mut changes: Vec<Change> =
        Position::each().zip(hooks::pair_by_revision(case, pair(old, new))).map(change).collect();

    // The ruling on a checksum depends on the rulings on the objects that it covers, which may contain checksums in
    // turn. So the objects with an unproved checksum are judged again, until a round excuses nothing more.
    let searched = SearchedTexts::for_digests_in(&changes, case.facts);
    let open_count = |change: &Change| change.findings.iter().filter(|finding| checksum::is_open(finding)).count();
    loop {
        let prover = Prover::new(case, &changes, &searched);
        let undecided = Position::each().zip(&changes).filter(|(_, change)| open_count(change) > 0);
        let judged_again = undecided.map(|(at, change)| (at, compare(case, &prover, at, &change.pair)));
        let mut has_progressed = false;
        for (at, findings) in judged_again.collect::<Vec<_>>() {
            let excused_count = |findings: &[Finding]| findings.iter().filter(|finding| !finding.is_real()).count();
            has_progressed |= excused_count(&findings) > excused_count(&changes[at.index()].findings);
            changes[at.index()].findings = findings;
        }
        if !has_progressed {
            return changes;
        }
    }
}

/// Returns the findings about one object: one for each field that differs, or at most one about the whole object if it
/// is added, is removed or parses the same on both sides. Differences in a list around the object are added.
fn compare(case: &Case, checksums: &Prover, position: Position<Judged>, pair: &Pair) -> Vec<Finding> {
    let mut findings = objects::envelope(case, pair);
    let Some((old, new)) = pair.both().filter(|(old, new)| old.canonical != new.canonical) else {
        findings.extend(objects::rule(case, position, pair).map(Finding::without_field));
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
