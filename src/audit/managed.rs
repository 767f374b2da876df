//! Why a controller upgraded a release, and whether it goes on doing so. The records alone tell this.

use jiff::Timestamp;
use serde_json::Value;

use crate::chart::may_draw;
use crate::manifest::Id;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::manager::Manager;
use crate::manifest::release::{Release, Status};
use crate::verdict::Assessment;
use crate::verdict::ruling::Rule;

/// With one record left, a release is in a loop if it has more revisions than this, at more than one an hour.
const MOST_CALM_REVISIONS: u32 = 10;

/// Why a revision of a release under Flux was written.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Trigger {
    /// Somebody upgraded the release outside Flux.
    Outside,
    /// Flux upgraded a release whose newest revision it had not written.
    TakenOver,
    /// This other HelmRelease wrote the revision before.
    SharedName(Id),
    /// This revision or the one before failed, with this description. It still needs masking.
    Failure(String),
    /// The chart's versions differ only after the `+`. The fields say what restarted pods for nothing.
    Digest {
        by_label: bool,
        by_checksum: bool,
    },
    /// These keys of the values got other values, and no object changed.
    UnusedValues(String),
    Nothing,
}

/// Returns `None` if Flux wrote neither revision, or if it delivered a new version or new values as it is meant to.
pub fn trigger(upgrade: &Assessment) -> Option<Trigger> {
    let facts = &upgrade.facts;
    let (earlier, later) = facts.deployed.as_ref().zip(facts.rendered.as_ref())?;
    // The judge may have taken Flux's labels off its own copies of the manifests.
    match [earlier, later].map(|release| Manager::of(release, &release.objects(Some(&facts.old)))) {
        [Some(Manager::Flux(_)), None] => return Some(Trigger::Outside),
        [None, Some(Manager::Flux(_))] => return Some(Trigger::TakenOver),
        [Some(Manager::Flux(before)), Some(Manager::Flux(now))] if before != now => {
            return Some(Trigger::SharedName(before));
        }
        [Some(Manager::Flux(_)), Some(Manager::Flux(_))] => {}
        _ => return None,
    }
    if let Some(failed) = [later, earlier].into_iter().find(|release| release.info.status == Status::Failed) {
        return Some(Trigger::Failure(failed.info.description.clone()));
    }
    let [old, new] = [earlier, later].map(|release| release.chart_label().unwrap_or_default());
    if old != new {
        let because = Vec::from_iter(upgrade.restarts().into_iter().flat_map(|restart| restart.because));
        let [by_label, by_checksum] =
            [Rule::VersionLabel, Rule::Checksum].map(|rule| because.iter().any(|it| it.falls_under(rule)));
        return (old.split('+').next() == new.split('+').next()).then_some(Trigger::Digest { by_label, by_checksum });
    }
    // A value that the chart generates differs in each revision, whatever set the upgrade off.
    if !super::history::changes_only_drawn_values(upgrade) {
        return None;
    }
    let [old, new] = [earlier, later].map(|release| Value::from(release.values.clone()));
    let changed = differences(&old, &new, ItemMatching::ByPosition);
    // A key that comes may change no object because it pins what is deployed. So only a key that moves is named.
    let moving =
        Vec::from_iter(changed.iter().filter(|it| it.old.is_some() && it.new.is_some()).map(|it| it.path.to_string()));
    match (changed.is_empty(), moving.is_empty()) {
        (true, _) => Some(Trigger::Nothing),
        (false, false) => Some(Trigger::UnusedValues(moving.join(", "))),
        (false, true) => None,
    }
}

/// Why a release is upgraded again and again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loop {
    SharedName,
    Failure,
    /// Only the newest record is stored, and it shows this many revisions an hour.
    Rate(f64),
}

impl Loop {
    /// `triggers` has an entry for each upgrade that could be judged, with the newest last.
    pub fn of(newest: &Release, stored: usize, triggers: &[Option<Trigger>]) -> Option<Self> {
        match triggers {
            [.., Some(Trigger::SharedName(_)), Some(Trigger::SharedName(_))] => Some(Self::SharedName),
            [.., Some(Trigger::Failure(_)), Some(Trigger::Failure(_))] if !newest.is_deployed() => Some(Self::Failure),
            // While an operator upgrades, the record before the newest is still there.
            _ if stored <= 1 || newest.controller.is_some() => {
                let last: Timestamp = newest.info.last_deployed.parse().ok()?;
                let hours = last.duration_since(newest.first_deployed()?).as_secs_f64().max(1.0) / 3600.0;
                let rate = f64::from(newest.revision) / hours;
                (newest.revision > MOST_CALM_REVISIONS && rate > 1.0).then_some(Self::Rate(rate))
            }
            _ => None,
        }
    }
}

/// What the stored chart shows of itself. The record holds no subcharts, so one with any may do all of it.
#[derive(Clone, Copy, Default)]
pub struct Habits {
    pub may_generate: bool,
    pub looks_up: bool,
}

impl Habits {
    pub fn of(release: &Release) -> Self {
        let Some(chart) = &release.chart else { return Self::default() };
        let texts = Vec::from_iter(chart.templates.iter().map(|template| template.text()));
        Self {
            may_generate: !chart.metadata.dependencies.is_empty() || texts.iter().any(|text| may_draw(text)),
            looks_up: texts.iter().any(|text| text.contains("lookup ")),
        }
    }
}
