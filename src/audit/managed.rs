//! This module tells why a controller, such as Flux or an operator, upgraded a release, and whether it keeps doing so.
//! It needs only the release's records.

use jiff::Timestamp;
use serde_json::Value;

use crate::chart::may_generate;
use crate::manifest::Id;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::manager::Manager;
use crate::manifest::release::{Release, Status};
use crate::verdict::Assessment;
use crate::verdict::ruling::Rule;

/// The most revisions that a release with a single stored record can have without being suspected of a loop. Above
/// that, it is in a loop if it has had more than one revision an hour.
const MOST_CALM_REVISIONS: u32 = 10;

/// The reason why a revision of a release under Flux was written.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Trigger {
    /// Somebody upgraded the release outside Flux.
    Outside,
    /// Flux upgraded a release whose newest revision it had not written.
    TakenOver,
    /// This other HelmRelease wrote the revision before.
    SharedName(Id),
    /// This revision or the one before failed, with this description. The text still needs masking.
    Failure(String),
    /// The chart's versions differ only after the `+`, where Flux puts the source's digest or commit. The fields say
    /// whether a version label or a checksum restarted pods without need.
    Digest { by_label: bool, by_checksum: bool },
    /// These keys of the values got other values, and no object changed.
    UnusedValues(String),
    /// Nothing differs, as when the upgrade was forced.
    Nothing,
}

/// Returns what set off an upgrade of a release under Flux. Returns `None` if Flux wrote neither revision, or if it
/// delivered a new version or new values as it is meant to.
pub fn trigger(upgrade: &Assessment) -> Option<Trigger> {
    let facts = &upgrade.facts;
    let (earlier, later) = facts.newest.as_ref().zip(facts.rendered.as_ref())?;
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
    // A value that the chart generates differs in each revision, whatever set the upgrade off, so it does not count as
    // a delivered change.
    if !super::history::changes_only_generated_values(upgrade) {
        return None;
    }
    let [old, new] = [earlier, later].map(|release| Value::from(release.values.clone()));
    let changed = differences(&old, &new, ItemMatching::ByPosition);
    // A new key may change no object because it pins what is deployed. So a key is named only if it was there before,
    // and gets another value.
    let with_other_value =
        Vec::from_iter(changed.iter().filter(|it| it.old.is_some() && it.new.is_some()).map(|it| it.path.to_string()));
    if changed.is_empty() {
        Some(Trigger::Nothing)
    } else if with_other_value.is_empty() {
        None
    } else {
        Some(Trigger::UnusedValues(with_other_value.join(", ")))
    }
}

/// The sign that a release is upgraded again and again.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Loop {
    /// Two HelmReleases have the same release name, and upgrade it in turn.
    SharedName,
    /// The upgrades fail, and Flux retries them.
    Failure,
    /// Only the newest record is stored, and it shows this many revisions an hour.
    Rate(f64),
}

impl Loop {
    /// Returns the loop that the release is in, if any. `stored` is the number of its stored revisions. `triggers` has
    /// an entry for each upgrade that could be judged, with the newest last.
    pub fn of(newest: &Release, stored: usize, triggers: &[Option<Trigger>]) -> Option<Self> {
        match triggers {
            [.., Some(Trigger::SharedName(_)), Some(Trigger::SharedName(_))] => Some(Self::SharedName),
            [.., Some(Trigger::Failure(_)), Some(Trigger::Failure(_))] if !newest.is_deployed() => Some(Self::Failure),
            // An operator keeps a single record, but while it upgrades, the one before the newest is still there.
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

/// What the text of the stored chart shows about its behavior, which decides the cures that are offered.
#[derive(Clone, Copy, Default)]
pub struct ChartTraits {
    /// This is set if the chart may generate values. The record holds no subcharts, so a chart with dependencies always
    /// may.
    pub may_generate: bool,
    /// This is set if one of the chart's own templates calls `lookup`.
    pub looks_up: bool,
}

impl ChartTraits {
    /// Reads the habits from the chart in the release's record. A record without a chart shows none.
    pub fn of(release: &Release) -> Self {
        let Some(chart) = &release.chart else { return Self::default() };
        let texts = Vec::from_iter(chart.templates.iter().map(|template| template.text()));
        Self {
            may_generate: !chart.metadata.dependencies.is_empty() || texts.iter().any(|text| may_generate(text)),
            looks_up: texts.iter().any(|text| text.contains("lookup ")),
        }
    }
}
