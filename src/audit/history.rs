//! What a release's past upgrades add up to.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::likeness::look_like_draws;
use crate::manifest::{Role, is_in_subchart};
use crate::random_values::WrittenTexts;
use crate::verdict::ruling::{Rule, WhyChanged, WhyReal};
use crate::verdict::{Assessment, Change, Finding, Inputs, Verdict};

#[derive(Default)]
pub struct Tally {
    /// The revisions that could be compared with the one before.
    pub upgrades: usize,
    pub unchanged: usize,
    pub probably_needless: usize,
    /// The workloads that upgrades of those two kinds restarted, or a real one did for nothing, each time counted.
    pub restarts: usize,
    /// The credentials that were probably replaced, each time counted.
    pub replaced: usize,
    moved_each_time: BTreeSet<Moved>,
    /// How often each field moved for nothing, and what it is.
    churn: BTreeMap<Moved, (usize, Mover)>,
}

#[derive(Clone, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moved {
    pub object: String,
    pub path: String,
}

/// What one upgrade did that nobody meant.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Harm {
    /// The fields that were drawn anew, if the upgrade was probably needless.
    pub redrawn: Vec<Moved>,
    #[serde(rename = "replacedCredentials")]
    pub replaced: Vec<Moved>,
    needless_restarts: usize,
}

/// What keeps moving, from the least harmful to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mover {
    Noise,
    TestHook,
    NoiseInPods,
    DrawInPods,
    GeneratedValue,
    GeneratedSecret,
}

impl Moved {
    fn of(change: &Change, finding: &Finding) -> Self {
        Self { object: change.id().to_string(), path: finding.path().to_string() }
    }
}

impl Tally {
    pub fn add(&mut self, upgrade: &Assessment) -> Harm {
        let moved = upgrade.findings().filter(|(_, finding)| finding.alters_object() && !finding.path().is_empty());
        let moved: Vec<(&Change, &Finding)> = moved.filter_map(|(change, finding)| Some((change?, finding))).collect();
        let fields = moved.iter().map(|(change, finding)| Moved::of(change, finding));
        self.moved_each_time =
            fields.filter(|field| self.upgrades == 0 || self.moved_each_time.contains(field)).collect();
        self.upgrades += 1;

        let (is_unchanged, is_redrawn) = (upgrade.verdict() != Verdict::Real, is_probably_needless(upgrade));
        self.unchanged += usize::from(is_unchanged);
        self.probably_needless += usize::from(is_redrawn);
        let (is_needless, replaced) = (is_unchanged || is_redrawn, replaced_credentials(upgrade, &moved));
        let mut restarts = upgrade.restarts();
        restarts.retain(|restart| is_needless || restart.is_needless());
        let of_restarts = restarts.iter().flat_map(|it| it.because.iter().map(|finding| (it.change, *finding)));
        for (change, finding) in if is_needless { moved.clone() } else { of_restarts.chain(replaced.clone()).collect() }
        {
            self.churn.entry(Moved::of(change, finding)).or_insert((0, mover(change, finding))).0 += 1;
        }
        self.restarts += restarts.len();
        self.replaced += replaced.len();
        let drawn = moved.into_iter().filter(|(_, finding)| is_redrawn && finding.is_real());
        let named = |(change, finding)| Moved::of(change, finding);
        Harm {
            redrawn: drawn.map(named).collect(),
            replaced: replaced.into_iter().map(named).collect(),
            needless_restarts: restarts.len(),
        }
    }

    /// The fields that moved in every upgrade. What moved once has not recurred.
    pub fn recurring(&self) -> Vec<&Moved> {
        self.moved_each_time.iter().filter(|_| self.upgrades > 1).collect()
    }

    /// The most harmful field that moved for nothing, and among equals the one that moved most often.
    pub fn worst_mover(&self) -> Option<(&Moved, Mover)> {
        let worst = self.churn.iter().rev().max_by_key(|(_, (times, mover))| (*mover, *times));
        worst.map(|(field, (_, mover))| (field, *mover))
    }
}

fn mover(change: &Change, finding: &Finding) -> Mover {
    let is_digest =
        matches!(finding.ruling.why_changed(), Some(WhyChanged::Checksum(..))) || finding.falls_under(Rule::Checksum);
    match (finding.is_real() && !is_digest, finding.path().starts_with(&["spec", "template"])) {
        _ if change.pair.object().role() == Role::Test => Mover::TestHook,
        (false, false) => Mover::Noise,
        (false, true) => Mover::NoiseInPods,
        (true, true) => Mover::DrawInPods,
        (true, false) if change.id().is_secret() => Mover::GeneratedSecret,
        (true, false) => Mover::GeneratedValue,
    }
}

/// Whether the chart and the values were as before, and nothing real moved but values of one shape. The records cannot
/// show that those were drawn: `lookup` or a post-renderer could have brought them in.
fn is_probably_needless(upgrade: &Assessment) -> bool {
    let has_same_inputs = Inputs::of(&upgrade.facts).is_some_and(|inputs| {
        inputs.same_values && inputs.same_chart == Some(true) && inputs.new.rolled_back_to().is_none()
    });
    // No record holds a subchart's templates, so those are known to be as before only if the chart's version is.
    let has_same_version = Inputs::of(&upgrade.facts).is_some_and(|it| it.old.chart_label() == it.new.chart_label());
    let is_drawn = |change: &Change, finding| {
        looks_drawn(change, finding) && (has_same_version || !is_in_subchart(&change.pair.object().source))
    };
    let mut real = upgrade.findings().filter(|(_, finding)| finding.is_real()).peekable();
    has_same_inputs
        && real.peek().is_some()
        && real.all(|(change, finding)| change.is_some_and(|change| is_drawn(change, finding)))
}

/// Tells whether no object really changes, but for values that look as if the chart had drawn them anew.
pub fn changes_only_drawn_values(upgrade: &Assessment) -> bool {
    let written = WrittenTexts::by_user(upgrade.facts.rendered.as_ref());
    let is_drawn = |change: &Change, finding: &Finding| {
        let new = finding.difference.new.as_ref().map(|new| change.id().text_at(finding.path(), new));
        looks_drawn(change, finding) && !new.is_some_and(|new| written.contains(&new))
    };
    upgrade.changes.iter().all(|change| change.findings.iter().all(|it| !it.is_real() || is_drawn(change, it)))
}

/// The data of Secrets that got a new value of the same shape, which neither the values nor the chart gave.
fn replaced_credentials<'a>(
    upgrade: &Assessment,
    moved: &[(&'a Change, &'a Finding)],
) -> Vec<(&'a Change, &'a Finding)> {
    let written = LazyCell::new(|| {
        let rendered = upgrade.facts.rendered.as_ref();
        WrittenTexts::by_user(rendered).and(WrittenTexts::in_chart(rendered))
    });
    let is_replaced = |(change, finding): &&(&Change, &Finding)| {
        let (id, path) = (change.id(), finding.path());
        let is_given = || finding.difference.new.as_ref().is_some_and(|new| written.contains(&id.text_at(path, new)));
        let is_stored = id.is_secret() && id.is_data(path) && change.pair.object().outlives_an_upgrade();
        is_stored && looks_drawn(change, finding) && !is_given()
    };
    moved.iter().filter(is_replaced).copied().collect()
}

fn looks_drawn(change: &Change, finding: &Finding) -> bool {
    let (path, difference) = (finding.path(), &finding.difference);
    let is_open = matches!(finding.ruling.why_changed(), Some(WhyChanged::Unexplained | WhyChanged::Checksum(..)));
    let texts = [&difference.old, &difference.new]
        .map(|value| Some(change.id().text_at(path, value.as_ref().filter(|value| value.is_string())?)));
    is_open
        && path.last_key() != Some("image")
        && matches!(texts, [Some(old), Some(new)] if look_like_draws(&old, &new))
}

/// The real finding that best says why an upgrade ran, and how many others there are beside the stored values.
pub fn main_cause(upgrade: &Assessment) -> Option<(Option<&Change>, &Finding, usize)> {
    let is_values = |finding: &Finding| matches!(finding.ruling.why_real(), Some(WhyReal::Values(_)));
    let real = || upgrade.findings().filter(|(_, finding)| finding.is_real());
    let rank = |(change, finding): &(Option<&Change>, &Finding)| {
        let rides_along =
            finding.ruling.checksum().is_some() || change.is_some_and(|change| looks_drawn(change, finding));
        let may_be_generated =
            change.is_some_and(|change| change.id().is_secret() || change.pair.object().role() == Role::Test);
        (rides_along, is_values(finding), finding.path().keys().contains(&"annotations"), may_be_generated)
    };
    let (change, first) = real().min_by_key(rank)?;
    Some((
        change,
        first,
        real().filter(|(_, finding)| !is_values(finding)).count().saturating_sub(usize::from(!is_values(first))),
    ))
}
