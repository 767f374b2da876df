//! This module compares an upgrade with its review, and says what differs.
//!
//! A review is a file with the lines of JSON that `--report` wrote. Each line has a *fingerprint*, which is a hash of
//! the upgrade's real changes. The upgrade needs a line with the same fingerprint, and may undo only the drift that
//! this line shows.

use serde_json::Value;

use super::Report;
use super::checked::{ReportLine, ReportedFinding};
use super::display::{self, HIDDEN_CHANGE, ShownChange};
use crate::manifest::{LiveObject, Position};
use crate::review::changes::is_left_by_failed_try;
use crate::verdict::{Finding, Verdict};

/// The most differences that a message lists.
const MOST_LINES: usize = 20;
/// The values of `rule` for findings about a live object. The fingerprint leaves those findings out.
const ABOUT_THE_CLUSTER: [&str; 2] = ["drift", "ownership"];

impl Report<'_> {
    /// Returns why the review does not cover this upgrade, or `None` if it does. A skip always passes. The text is
    /// masked.
    pub fn unreviewed(&self, review: &[ReportLine]) -> serde_json::Result<Option<String>> {
        if self.verdict != Verdict::Real {
            return Ok(None);
        }
        let current: ReportLine = serde_json::from_str(&self.masker.output(&serde_json::to_string(self)?))?;
        let is_usable =
            |line: &&ReportLine| line.name() == current.name() && line.error.is_none() && line.fingerprint.is_some();
        let lines = Vec::from_iter(review.iter().filter(is_usable));
        let Some(last) = lines.iter().rfind(|line| line.cluster == current.cluster).or(lines.last()) else {
            return Ok(Some(format!("the review has no line with a fingerprint for the release {}", current.name())));
        };
        let matching = Vec::from_iter(lines.iter().filter(|line| line.fingerprint == current.fingerprint));
        // Values or flags alone can make an upgrade real although the review showed a skip. Its hooks are then
        // unreviewed.
        if !matching.is_empty() && matching.iter().all(|line| !line.is_real()) && !current.hooks.is_empty() {
            let heading =
                "the review showed no upgrade, and this one would run hooks. `check` with the same flags shows them";
            return Ok(Some(listing(heading, current.hooks.clone())));
        }
        let matching = matching.into_iter();
        let Some(unlisted) = matching.map(|line| self.unlisted_drift(line, &current)).min_by_key(Vec::len) else {
            return Ok(Some(listing("it differs from the review", differences(last, &current))));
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

    /// Describes each change in the cluster that the upgrade would undo and that the reviewed `line` does not show.
    /// What a failed try of the same upgrade has left behind does not count.
    fn unlisted_drift(&self, line: &ReportLine, current: &ReportLine) -> Vec<String> {
        let facts = &self.assessment.facts;
        // There is a base only if the newest revision has failed.
        let failed = match &facts.newest {
            Some(newest) if facts.base.is_some() => Some(newest.objects(None)),
            _ => None,
        };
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
        let is_listed = |finding: &ReportedFinding| {
            line.findings
                .iter()
                .any(|listed| is_same_place(listed, finding) && shows_alike([&listed.old, &finding.old]))
        };
        let drift =
            current.findings.iter().filter(|finding| finding.real && ABOUT_THE_CLUSTER.contains(&&*finding.rule));
        let drift =
            drift.filter(|finding| !left_by_failed_try.contains(&(current.label(finding), finding.path.clone())));
        drift.filter(|finding| !is_listed(finding)).map(|finding| describe(current, finding)).collect()
    }
}

/// Tells whether two findings are about the same field of the same object, under the same rule.
fn is_same_place(one: &ReportedFinding, other: &ReportedFinding) -> bool {
    (&one.object, &one.namespace, &one.path, &one.rule) == (&other.object, &other.namespace, &other.path, &other.rule)
}

/// Tells whether two values agree as far as can be seen. A value that is masked on only one side cannot be compared, so
/// it counts as agreeing.
fn shows_alike([reviewed, current]: [&Option<Value>; 2]) -> bool {
    reviewed == current
        || (is_masked(reviewed) != is_masked(current))
        || (is_masked(reviewed) && without_new_mark(reviewed) == without_new_mark(current))
}

/// Returns the value as JSON text in which `(hidden, new)` reads `(hidden)`, so that the two masks compare as equal.
fn without_new_mark(value: &Option<Value>) -> Option<String> {
    value.as_ref().map(|value| value.to_string().replace("(hidden, new)", "(hidden)"))
}

fn is_masked(value: &Option<Value>) -> bool {
    without_new_mark(value).is_some_and(|text| text.contains("(hidden)"))
}

/// Returns a line for each change of the manifest that only one side has. If no such change can be seen, the lines say
/// where a hidden value may differ.
fn differences(reviewed: &ReportLine, current: &ReportLine) -> Vec<String> {
    let is_manifest_change = |release: &ReportLine, finding: &ReportedFinding| {
        finding.real
            && !release.is_about_release(finding)
            && !ABOUT_THE_CLUSTER.contains(&&*finding.rule)
            && finding.rule != "unverified"
            && !release.follows_a_shown_object(finding)
    };
    let is_alike = |one: &ReportedFinding, other: &ReportedFinding| {
        let sides = [[&one.old, &other.old], [&one.new, &other.new], [&one.contents, &other.contents]];
        is_same_place(one, other) && (is_generated(one) || sides.into_iter().all(shows_alike))
    };
    let mut lines = Vec::new();
    for (lead, side, other) in [("reviewed:", reviewed, current), ("now:     ", current, reviewed)] {
        for finding in side.findings.iter().filter(|finding| is_manifest_change(side, finding)) {
            if !other.findings.iter().any(|it| it.real && is_alike(finding, it)) {
                // A line that was written with --show-secrets holds secrets in the clear, so its values are left out.
                let text = if side.secrets_shown && !current.secrets_shown {
                    place(side, finding)
                } else {
                    describe(side, finding)
                };
                lines.push((side.label(finding), format!("{lead} {text}")));
            }
        }
    }
    lines.sort_by(|one, other| one.0.cmp(&other.0));
    if !lines.is_empty() {
        return lines.into_iter().map(|(_, line)| line).collect();
    }
    // The fingerprints differ although the lines look alike, so name the fields that could hide the difference.
    let is_opaque = |finding: &&ReportedFinding| {
        is_generated(finding) || [&finding.old, &finding.new, &finding.contents].into_iter().any(is_masked)
    };
    let opaque = current.findings.iter().filter(|finding| is_manifest_change(current, finding)).filter(is_opaque);
    let places = opaque.map(|finding| format!("it may be in {}", place(current, finding)));
    ["a hidden value differs, or the review is of another installation of this release".to_owned()]
        .into_iter()
        .chain(places)
        .collect()
}

/// Tells whether the field holds a random value or the time, which differs between the review and the deploy in any
/// case.
fn is_generated(finding: &ReportedFinding) -> bool {
    matches!(finding.cause.as_deref(), Some("drawn-every-render" | "clock"))
}

/// Names the finding's object and field, without its values. A finding about a whole object has its reason in place of
/// the field.
fn place(release: &ReportLine, finding: &ReportedFinding) -> String {
    format!("{} {}", release.label(finding), if finding.path.is_empty() { &finding.reason } else { &finding.path })
}

/// Names the finding's object and field, with its old and its new value.
fn describe(release: &ReportLine, finding: &ReportedFinding) -> String {
    let values = match display::change(finding.old.as_ref(), finding.new.as_ref(), display::Extent::Excerpt) {
        _ if finding.old.is_none() && finding.new.is_none() => return place(release, finding),
        ShownChange::Hidden => HIDDEN_CHANGE.to_owned(),
        ShownChange::Inline(values) => values.join(" -> "),
        ShownChange::Lines(lines) => {
            let changed = lines.iter().filter(|(sign, _)| *sign != ' ');
            changed.map(|(sign, text)| format!("\n    {sign} {text}")).collect()
        }
    };
    format!("{}: {values}", place(release, finding))
}

/// Returns the heading with the first lines indented below it, and says how many more there are.
fn listing(heading: &str, lines: Vec<String>) -> String {
    let more = lines.len().checked_sub(MOST_LINES).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    let lines = lines.into_iter().take(MOST_LINES).chain(more);
    format!("{heading}:{}", String::from_iter(lines.map(|line| format!("\n  {line}"))))
}
