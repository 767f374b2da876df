//! This module adds up a release's past upgrades: how many were needless, and what harm they did.
//!
//! It has only the stored records, which cannot prove that a value was generated. So it goes by what values look like,
//! and says "probably".

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::likeness::look_randomly_generated;
use crate::manifest::{Role, is_in_subchart};
use crate::random_values::WrittenTexts;
use crate::verdict::ruling::{Rule, WhyChanged, WhyReal};
use crate::verdict::{Assessment, Change, Finding, Inputs, Verdict};

/// The running totals over the upgrades of one release.
#[derive(Default)]
pub struct Tally {
    /// The number of revisions that could be compared with the one before.
    pub upgrades: usize,
    /// The number of upgrades that changed nothing that matters.
    pub unchanged: usize,
    /// The number of upgrades whose only real changes look like values that the chart generated anew.
    pub probably_needless: usize,
    /// The number of needless restarts of workloads. It counts each restart in an unchanged or probably needless
    /// upgrade, and each that a real upgrade caused without need.
    pub restarts: usize,
    /// The number of times that a credential was probably replaced.
    pub replaced: usize,
    /// The fields that have changed in every upgrade so far.
    changed_each_time: BTreeSet<RecurringField>,
    /// For each field that changed without need, how often it did so and what kind of field it is.
    churn: BTreeMap<RecurringField, (usize, ChurnKind)>,
}

/// A field that an upgrade changed, with its object and its path as they are printed.
#[derive(Clone, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecurringField {
    pub object: String,
    pub path: String,
}

/// What one upgrade did that nobody meant.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Harm {
    /// The fields that were generated anew. It is empty unless the upgrade was probably needless.
    pub redrawn: Vec<RecurringField>,
    /// The keys of Secrets whose credential was probably replaced.
    #[serde(rename = "replacedCredentials")]
    pub replaced: Vec<RecurringField>,
    needless_restarts: usize,
}

/// The kinds of field that keep changing without need, from the least harmful to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChurnKind {
    /// A harmless difference, such as a version label or a checksum, outside a pod template.
    Noise,
    /// Any field of a test, which no upgrade runs.
    TestHook,
    /// A harmless difference in a pod template, which restarts the pods.
    NoiseInPods,
    /// A random value or a time in a pod template.
    RandomValueInPods,
    /// A generated value in an object other than a Secret, outside a pod template.
    GeneratedValue,
    /// A generated value in a Secret.
    GeneratedSecret,
}

impl RecurringField {
    fn of(change: &Change, finding: &Finding) -> Self {
        Self { object: change.id().to_string(), path: finding.path().to_string() }
    }
}

impl Tally {
    /// Adds one upgrade to the totals, and returns the harm that it did.
    pub fn add(&mut self, upgrade: &Assessment) -> Harm {
        let changed = upgrade.findings().filter(|(_, finding)| finding.alters_object() && !finding.path().is_empty());
        let changed: Vec<(&Change, &Finding)> =
            changed.filter_map(|(change, finding)| Some((change?, finding))).collect();
        let fields = changed.iter().map(|(change, finding)| RecurringField::of(change, finding));
        self.changed_each_time =
            fields.filter(|field| self.upgrades == 0 || self.changed_each_time.contains(field)).collect();
        self.upgrades += 1;

        let (is_unchanged, only_regenerates) = (upgrade.verdict() != Verdict::Real, is_probably_needless(upgrade));
        self.unchanged += usize::from(is_unchanged);
        self.probably_needless += usize::from(only_regenerates);
        let (is_needless, replaced) = (is_unchanged || only_regenerates, replaced_credentials(upgrade, &changed));
        let mut restarts = upgrade.restarts();
        restarts.retain(|restart| is_needless || restart.is_needless());
        let of_restarts = restarts.iter().flat_map(|it| it.because.iter().map(|finding| (it.change, *finding)));
        // In a real upgrade, only the causes of needless restarts and the replaced credentials changed without need.
        let needless_changes =
            if is_needless { changed.clone() } else { of_restarts.chain(replaced.clone()).collect() };
        for (change, finding) in needless_changes {
            self.churn.entry(RecurringField::of(change, finding)).or_insert((0, kind_of_change(change, finding))).0 +=
                1;
        }
        self.restarts += restarts.len();
        self.replaced += replaced.len();
        let regenerated = changed.into_iter().filter(|(_, finding)| only_regenerates && finding.is_real());
        let as_field = |(change, finding)| RecurringField::of(change, finding);
        Harm {
            redrawn: regenerated.map(as_field).collect(),
            replaced: replaced.into_iter().map(as_field).collect(),
            needless_restarts: restarts.len(),
        }
    }

    /// Returns the fields that changed in every upgrade. There are none after a single upgrade, since what changed once
    /// has not recurred.
    pub fn recurring(&self) -> Vec<&RecurringField> {
        if self.upgrades > 1 { self.changed_each_time.iter().collect() } else { Vec::new() }
    }

    /// Returns the most harmful field that changed without need, and among equals the one that changed most often.
    pub fn worst_mover(&self) -> Option<(&RecurringField, ChurnKind)> {
        let worst = self.churn.iter().rev().max_by_key(|(_, (times, kind))| (*kind, *times));
        worst.map(|(field, (_, kind))| (field, *kind))
    }
}

/// Classifies a field that changed without need. A real change that is no digest is taken for a generated value.
fn kind_of_change(change: &Change, finding: &Finding) -> ChurnKind {
    let is_digest =
        matches!(finding.ruling.why_changed(), Some(WhyChanged::Checksum(..))) || finding.falls_under(Rule::Checksum);
    if change.pair.object().role() == Role::Test {
        return ChurnKind::TestHook;
    }
    let is_generated = finding.is_real() && !is_digest;
    let is_in_pods = finding.path().starts_with(&["spec", "template"]);
    match (is_generated, is_in_pods) {
        (false, false) => ChurnKind::Noise,
        (false, true) => ChurnKind::NoiseInPods,
        (true, true) => ChurnKind::RandomValueInPods,
        (true, false) if change.id().is_secret() => ChurnKind::GeneratedSecret,
        (true, false) => ChurnKind::GeneratedValue,
    }
}

/// Tells whether the chart and the values were as before, and the only real changes replace a value by another of the
/// same shape. The records cannot prove that those were generated: `lookup` or a post-renderer could have brought them
/// in.
fn is_probably_needless(upgrade: &Assessment) -> bool {
    let has_same_inputs = Inputs::of(&upgrade.facts).is_some_and(|inputs| {
        inputs.same_values && inputs.same_chart == Some(true) && inputs.new.rolled_back_to().is_none()
    });
    // No record holds a subchart's templates, so those are known to be as before only if the chart's version is.
    let has_same_version = Inputs::of(&upgrade.facts).is_some_and(|it| it.old.chart_label() == it.new.chart_label());
    let is_generated = |change: &Change, finding| {
        looks_generated(change, finding) && (has_same_version || !is_in_subchart(&change.pair.object().source))
    };
    let mut real = upgrade.findings().filter(|(_, finding)| finding.is_real()).peekable();
    has_same_inputs
        && real.peek().is_some()
        && real.all(|(change, finding)| change.is_some_and(|change| is_generated(change, finding)))
}

/// Tells whether no object really changes, except for values that look as if the chart had generated them anew.
pub fn changes_only_generated_values(upgrade: &Assessment) -> bool {
    let written = WrittenTexts::by_user(upgrade.facts.rendered.as_ref());
    let is_generated = |change: &Change, finding: &Finding| {
        let new = finding.difference.new.as_ref().map(|new| change.id().text_at(finding.path(), new));
        looks_generated(change, finding) && !new.is_some_and(|new| written.contains(&new))
    };
    upgrade.changes.iter().all(|change| change.findings.iter().all(|it| !it.is_real() || is_generated(change, it)))
}

/// Returns the keys of Secrets that got a new value of the same shape, which neither the values nor the chart gave.
fn replaced_credentials<'a>(
    upgrade: &Assessment,
    changed: &[(&'a Change, &'a Finding)],
) -> Vec<(&'a Change, &'a Finding)> {
    let written = LazyCell::new(|| {
        let rendered = upgrade.facts.rendered.as_ref();
        WrittenTexts::by_user(rendered).and(WrittenTexts::in_chart(rendered))
    });
    let is_replaced = |(change, finding): &&(&Change, &Finding)| {
        let (id, path) = (change.id(), finding.path());
        let is_given = || finding.difference.new.as_ref().is_some_and(|new| written.contains(&id.text_at(path, new)));
        let is_stored = id.is_secret() && id.is_data(path) && change.pair.object().outlives_an_upgrade();
        is_stored && looks_generated(change, finding) && !is_given()
    };
    changed.iter().filter(is_replaced).copied().collect()
}

/// Tells whether the finding is an unexplained change between two texts that look randomly generated. An image never
/// counts.
fn looks_generated(change: &Change, finding: &Finding) -> bool {
    let (path, difference) = (finding.path(), &finding.difference);
    let is_unexplained =
        matches!(finding.ruling.why_changed(), Some(WhyChanged::Unexplained | WhyChanged::Checksum(..)));
    let texts = [&difference.old, &difference.new]
        .map(|value| Some(change.id().text_at(path, value.as_ref().filter(|value| value.is_string())?)));
    is_unexplained
        && path.last_key() != Some("image")
        && matches!(texts, [Some(old), Some(new)] if look_randomly_generated(&old, &new))
}

/// Returns the real finding that best says why an upgrade ran, with its object if it has one. The number says how many
/// other real findings there are, not counting a change of the stored values. Returns `None` if nothing is real.
pub fn main_cause(upgrade: &Assessment) -> Option<(Option<&Change>, &Finding, usize)> {
    let is_values = |finding: &Finding| matches!(finding.ruling.why_real(), Some(WhyReal::Values(_)));
    let real = || upgrade.findings().filter(|(_, finding)| finding.is_real());
    // The finding with the lowest rank wins, so each of these traits makes a finding a worse explanation.
    let rank = |(change, finding): &(Option<&Change>, &Finding)| {
        let is_side_effect =
            finding.ruling.checksum().is_some() || change.is_some_and(|change| looks_generated(change, finding));
        let may_be_generated =
            change.is_some_and(|change| change.id().is_secret() || change.pair.object().role() == Role::Test);
        (is_side_effect, is_values(finding), finding.path().keys().contains(&"annotations"), may_be_generated)
    };
    let (change, first) = real().min_by_key(rank)?;
    let beside_values = real().filter(|(_, finding)| !is_values(finding)).count();
    let others = beside_values.saturating_sub(usize::from(!is_values(first)));
    Some((change, first, others))
}
