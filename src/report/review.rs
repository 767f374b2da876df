//! Holding an upgrade against the lines of a review, and saying what differs.

use serde_json::Value;

use super::Report;
use super::checked::{Found, ReportLine};
use super::display::{self, HIDDEN_CHANGE, Shown};
use crate::manifest::{LiveObject, Position};
use crate::review::changes::is_left_by_failed_try;
use crate::verdict::{Finding, Verdict};

const MOST_LINES: usize = 20;
/// The rules of findings about a live object. The fingerprint leaves those out.
const ABOUT_THE_CLUSTER: [&str; 2] = ["drift", "ownership"];

impl Report<'_> {
    /// Returns why the review does not cover this upgrade, if it does not. A skip always passes. The text is masked.
    pub fn unreviewed(&self, review: &[ReportLine]) -> serde_json::Result<Option<String>> {
        if self.verdict != Verdict::Real {
            return Ok(None);
        }
        let today: ReportLine = serde_json::from_str(&self.masker.output(&serde_json::to_string(self)?))?;
        let is_usable =
            |line: &&ReportLine| line.name() == today.name() && line.error.is_none() && line.fingerprint.is_some();
        let lines = Vec::from_iter(review.iter().filter(is_usable));
        let Some(last) = lines.iter().rfind(|line| line.cluster == today.cluster).or(lines.last()) else {
            return Ok(Some(format!("the review has no line with a fingerprint for the release {}", today.name())));
        };
        let matching = Vec::from_iter(lines.iter().filter(|line| line.fingerprint == today.fingerprint));
        // Values or flags alone can make an upgrade real that the review showed as none.
        if !matching.is_empty() && matching.iter().all(|line| !line.is_real()) && !today.hooks.is_empty() {
            let heading =
                "the review showed no upgrade, and this one would run hooks. `check` with the same flags shows them";
            return Ok(Some(listing(heading, today.hooks.clone())));
        }
        let matching = matching.into_iter();
        let Some(unlisted) = matching.map(|line| self.unlisted_drift(line, &today)).min_by_key(Vec::len) else {
            return Ok(Some(listing("it differs from the review", differences(last, &today))));
        };
        let mut unread = self.assessment.facts.watched();
        unread.retain(|object| matches!(self.assessment.facts.live.get(&object.id), Some(LiveObject::Unreadable(_))));
        Ok(match unread.first() {
            Some(object) => Some(format!(
                "{} cannot be read, so drift since the review cannot be ruled out",
                self.label(&object.id)
            )),
            None if unlisted.is_empty() => None,
            None => Some(listing("it would undo changes in the cluster that the review does not show", unlisted)),
        })
    }

    fn unlisted_drift(&self, line: &ReportLine, today: &ReportLine) -> Vec<String> {
        let facts = &self.assessment.facts;
        let failed = facts.base.as_ref().and(facts.deployed.as_ref()).map(|failed| failed.objects(None));
        let mut left_by_failed_try = Vec::new();
        for (position, change) in Position::each().zip(&self.assessment.changes).take(facts.new.objects.len()) {
            let is_left = |drift: &&Finding| {
                drift.is_drift()
                    && failed.as_ref().is_some_and(|failed| is_left_by_failed_try(facts, failed, position, drift))
            };
            left_by_failed_try.extend(
                change.findings.iter().filter(is_left).map(|it| (self.label(change.id()), it.path().to_string())),
            );
        }
        let is_listed = |found: &Found| {
            line.findings.iter().any(|listed| is_same_place(listed, found) && shows_alike([&listed.old, &found.old]))
        };
        let drift = today.findings.iter().filter(|found| found.real && ABOUT_THE_CLUSTER.contains(&&*found.rule));
        let drift = drift.filter(|found| !left_by_failed_try.contains(&(today.label(found), found.path.clone())));
        drift.filter(|found| !is_listed(found)).map(|found| describe(today, found)).collect()
    }
}

fn is_same_place(one: &Found, other: &Found) -> bool {
    (&one.object, &one.namespace, &one.path, &one.rule) == (&other.object, &other.namespace, &other.path, &other.rule)
}

/// A value that is masked on one side cannot be compared, so its place has to do.
fn shows_alike([reviewed, today]: [&Option<Value>; 2]) -> bool {
    reviewed == today
        || (is_masked(reviewed) != is_masked(today))
        || (is_masked(reviewed) && unaged(reviewed) == unaged(today))
}

fn unaged(value: &Option<Value>) -> Option<String> {
    value.as_ref().map(|value| value.to_string().replace("(hidden, new)", "(hidden)"))
}

fn is_masked(value: &Option<Value>) -> bool {
    unaged(value).is_some_and(|text| text.contains("(hidden)"))
}

/// Returns a line for each change of the manifest that only one side has.
fn differences(reviewed: &ReportLine, today: &ReportLine) -> Vec<String> {
    let counts = |release: &ReportLine, found: &Found| {
        found.real
            && !release.is_about_release(found)
            && !ABOUT_THE_CLUSTER.contains(&&*found.rule)
            && found.rule != "unverified"
            && !release.follows_a_shown_object(found)
    };
    let is_alike = |one: &Found, other: &Found| {
        let sides = [[&one.old, &other.old], [&one.new, &other.new], [&one.contents, &other.contents]];
        is_same_place(one, other) && (is_drawn(one) || sides.into_iter().all(shows_alike))
    };
    let mut lines = Vec::new();
    for (lead, own, other) in [("reviewed:", reviewed, today), ("now:     ", today, reviewed)] {
        for found in own.findings.iter().filter(|found| counts(own, found)) {
            if !other.findings.iter().any(|it| it.real && is_alike(found, it)) {
                // A line that was written with --show-secrets holds them in the clear.
                let text =
                    if own.secrets_shown && !today.secrets_shown { place(own, found) } else { describe(own, found) };
                lines.push((own.label(found), format!("{lead} {text}")));
            }
        }
    }
    lines.sort_by(|one, other| one.0.cmp(&other.0));
    if !lines.is_empty() {
        return lines.into_iter().map(|(_, line)| line).collect();
    }
    let is_opaque =
        |found: &&Found| is_drawn(found) || [&found.old, &found.new, &found.contents].into_iter().any(is_masked);
    let opaque = today.findings.iter().filter(|found| counts(today, found)).filter(is_opaque);
    let places = opaque.map(|found| format!("it may be in {}", place(today, found)));
    ["a hidden value differs, or the review is of another installation of this release".to_owned()]
        .into_iter()
        .chain(places)
        .collect()
}

fn is_drawn(found: &Found) -> bool {
    matches!(found.cause.as_deref(), Some("drawn-every-render" | "clock"))
}

fn place(release: &ReportLine, found: &Found) -> String {
    format!("{} {}", release.label(found), if found.path.is_empty() { &found.reason } else { &found.path })
}

fn describe(release: &ReportLine, found: &Found) -> String {
    let values = match display::change(found.old.as_ref(), found.new.as_ref(), display::Extent::Excerpt) {
        _ if found.old.is_none() && found.new.is_none() => return place(release, found),
        Shown::Hidden => HIDDEN_CHANGE.to_owned(),
        Shown::Inline(values) => values.join(" -> "),
        Shown::Lines(lines) => {
            let changed = lines.iter().filter(|(sign, _)| *sign != ' ');
            changed.map(|(sign, text)| format!("\n    {sign} {text}")).collect()
        }
    };
    format!("{}: {values}", place(release, found))
}

fn listing(heading: &str, lines: Vec<String>) -> String {
    let more = lines.len().checked_sub(MOST_LINES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    let lines = lines.into_iter().take(MOST_LINES).chain(more);
    format!("{heading}:{}", String::from_iter(lines.map(|line| format!("\n  {line}"))))
}
