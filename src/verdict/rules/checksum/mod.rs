//! The rule `checksum`: a digest is excused by the exact text that was hashed, never by its name.
//!
//! Say a pod template has `checksum/config: 7e4f…`, and the deployed one has `7217…`.
//!
//! 1. [`search`], or else the log of the chart's copy, finds the text that hashes to `7e4f…`: the render of `config.yaml`.
//! 2. [`cover`] finds the objects that this text is made of. A real change in one of them makes the digest real.
//! 3. [`put_back`] writes the excused lines as they are deployed, here `helm.sh/chart: web-1.0.0`. If the text then
//!    hashes to `7217…`, both digests are explained.
//! 4. If it does not, [`deployed`] asks the earlier revisions whether a hold or a lost draw left that digest there.

mod cover;
mod deployed;
mod put_back;
mod search;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::collections::HashSet;

use super::variation::{self, at_old_revision};
use super::{guards, version_label};
use crate::manifest::{Judged, Manifest, Object, Position, Recorded};
use crate::random_values::{HashCall, WhyVarying};
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::facts::Facts;
use crate::verdict::finding::{Change, Finding};
use crate::verdict::ruling::{ChurnCause, Excuse, HashedText, Objection, Proof, Rule, Ruling, WhyChanged};
use base64::prelude::*;
use cover::{Cover, Coverage};
use deployed::{Account, Claim, DigestHistory, hold_record};
use put_back::PutBack;
use search::Found;

/// A search tries thousands of texts, so a shorter digest could match one by chance.
const SEARCH_PROVES_ALONE: usize = 16;

#[derive(Clone, Copy)]
struct Digest<'a> {
    old: &'a str,
    new: &'a str,
}

/// The words in which two values differ, if they differ in nothing but runs of hex digits.
fn digests<'a>((old, new): (&'a str, &'a str)) -> Option<Vec<Digest<'a>>> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let is_hex = |word: &str| {
        (4..=64).contains(&word.len()) && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    if !old.match_indices(is_separator).eq(new.match_indices(is_separator)) || old.len() != new.len() {
        return None;
    }
    let differing = old.split(is_separator).zip(new.split(is_separator)).filter(|(old, new)| old != new);
    differing.map(|(old, new)| (is_hex(old) && is_hex(new)).then_some(Digest { old, new })).collect()
}

/// How many of the digests are of text that the manifest holds.
pub fn count_reproduced<'a>(manifest: &Manifest, digests: impl Iterator<Item = &'a str>) -> usize {
    search::find::<Recorded>(manifest, digests).len()
}

/// Whether the ruling could change once those on other objects are known.
pub fn is_open(finding: &Finding) -> bool {
    matches!(finding.ruling.why_changed(), Some(WhyChanged::Checksum(..)))
}

/// A deployed digest that was not reproduced may have covered the values, so a skip needs those unchanged.
pub fn under_changed_values(ruling: &Ruling) -> Option<Ruling> {
    let (Some(proof @ (Proof::LostDraw | Proof::DrawnAnew)), hashed) = ruling.checksum()? else { return None };
    Some(Ruling::changed(WhyChanged::GuardedChecksum(Objection::ValuesChanged, proof, Box::new(hashed.clone()))))
}

/// The texts of each manifest that hash to the digests in question.
#[derive(Default)]
pub struct Searched {
    old: search::Results<Recorded>,
    new: search::Results<Judged>,
}

impl Searched {
    pub fn for_digests_in(changes: &[Change], facts: &Facts) -> Self {
        let open = changes.iter().flat_map(|change| &change.findings).filter(|finding| is_open(finding));
        let digests: Vec<Digest> =
            open.filter_map(|finding| digests(finding.difference.strings()?)).flatten().collect();
        let is_logged = |digest: &str| {
            let mut calls = facts.replay.iter().flat_map(|replay| &replay.hashes);
            digest.len() >= SEARCH_PROVES_ALONE && calls.any(|call| call.result.starts_with(digest))
        };
        Self {
            old: search::find(&facts.old, digests.iter().map(|digest| digest.old)),
            new: search::find(&facts.new, digests.iter().map(|digest| digest.new).filter(|it| !is_logged(it))),
        }
    }
}

/// What became of one digest whose text was found.
struct Reading {
    hashed: HashedText,
    proof: Option<Proof>,
}

pub struct Prover<'a> {
    case: &'a Case<'a>,
    /// The rulings so far. There are none in the first round, which leaves every digest open.
    changes: &'a [Change],
    searched: &'a Searched,
    coverage: OnceCell<Coverage<'a>>,
    put_back: OnceCell<PutBack<'a>>,
    history: DigestHistory<'a>,
}

impl<'a> Prover<'a> {
    pub fn new(case: &'a Case<'a>, changes: &'a [Change], searched: &'a Searched) -> Self {
        Self {
            case,
            changes,
            searched,
            coverage: OnceCell::new(),
            put_back: OnceCell::new(),
            history: DigestHistory::new(case),
        }
    }

    pub fn rule(&self, field: &ChangedField) -> Option<Ruling> {
        let digests = field.metadata_entry().and(field.difference.strings()).and_then(digests)?;
        if let Some(typed) = guards::typed(field, self.case) {
            return Some(typed);
        }
        let objection = guards::objection(field, self.case);
        if self.changes.is_empty() {
            return Some(Ruling::changed(WhyChanged::Checksum("", None)));
        }
        let Some(Reading { hashed, proof }) = self.weakest(field, &digests) else {
            let why = match variation::of_field(field, self.case) {
                Some(variation) => WhyChanged::Varies(variation),
                // Nothing says that this is a digest at all.
                None if digests.iter().any(|digest| digest.new.len() < SEARCH_PROVES_ALONE) => WhyChanged::Unexplained,
                None => WhyChanged::Checksum(self.why_unproved(&HashedText::default()), None),
            };
            return Some(Ruling::changed(why));
        };
        Some(match (proof, objection) {
            (Some(proof), None) => Ruling::Excused(Excuse::Checksum(proof, hashed.into())),
            (Some(proof), Some(objection)) => {
                Ruling::changed(WhyChanged::GuardedChecksum(objection, proof, hashed.into()))
            }
            (None, _) => {
                let why = WhyChanged::Checksum(self.why_unproved(&hashed), Some(hashed.into()));
                Ruling::changed(why)
            }
        })
    }

    fn why_unproved(&self, hashed: &HashedText) -> &'static str {
        match hashed.cause {
            ChurnCause::CoveredObjectChanged => "a checksum of an object that really changes",
            ChurnCause::TextInNoObject => "a checksum of text that is in no object of the release",
            ChurnCause::DrawnEveryRender => "a checksum of text that differs on every render",
            ChurnCause::Clock => "a checksum of the time",
            ChurnCause::MapOrder => "a checksum of text in the random order of a map",
            ChurnCause::Revision => "a checksum of the release's revision",
            _ if !hashed.covers.is_empty() => {
                "the new checksum is of objects with no real change, but nothing shows what the deployed one is of"
            }
            _ if self.case.facts.replay.is_none() => "looks like a checksum, but no text in the manifest gives it",
            _ => "looks like a checksum, but the text that was hashed was not found",
        }
    }

    /// A value with several digests is as good as its weakest.
    fn weakest(&self, field: &ChangedField, digests: &[Digest]) -> Option<Reading> {
        let readings = digests.iter().map(|digest| self.read(field, *digest));
        let mut readings: Vec<Reading> = readings.collect::<Option<_>>()?;
        readings.sort_by_key(|reading| match reading.proof {
            None => 0,
            Some(Proof::LostDraw | Proof::DrawnAnew) => 1,
            Some(_) => 2,
        });
        let can_be_held = readings.iter().all(|reading| !reading.hashed.hold_records.is_empty());
        let mut weakest = readings.remove(0);
        for Reading { hashed, .. } in readings {
            weakest.hashed.covers.extend(hashed.covers);
            weakest.hashed.hold_records.extend(hashed.hold_records);
        }
        weakest.hashed.hold_records.retain(|_| can_be_held);
        Some(weakest)
    }

    fn read(&self, field: &ChangedField, digest: Digest) -> Option<Reading> {
        // A few digits could be those of another call by chance.
        let gave_it = |call: &&HashCall| {
            call.result.starts_with(digest.new)
                && (digest.new.len() >= SEARCH_PROVES_ALONE || call.file == *field.new.source)
        };
        let logged = self.case.facts.replay.iter().flat_map(|replay| &replay.hashes).filter(gave_it);
        if let Some(call) = logged.max_by_key(|call| call.file == *field.new.source) {
            return Some(self.of_text(field, digest, &call.input, self.cover(&call.input).as_ref(), Some(call)));
        }
        let found = self.searched.new.get(digest.new)?;
        (digest.new.len() >= SEARCH_PROVES_ALONE || self.deployed_text(digest, &found.cover.objects).is_some())
            .then(|| self.of_text(field, digest, &found.text, Some(&found.cover), None))
    }

    fn cover(&self, text: &str) -> Option<Cover> {
        self.coverage.get_or_init(|| Coverage::new(self.case.facts, self.changes)).cover(text)
    }

    /// The text behind the deployed digest, if that is the deployed text of the same objects.
    fn deployed_text(&self, digest: Digest, covered: &[Position<Judged>]) -> Option<&Found<Recorded>> {
        self.searched.old.get(digest.old).filter(|old| {
            let ids: HashSet<_> =
                old.cover.objects.iter().map(|at| &self.case.facts.old.objects[at.index()].id).collect();
            ids == covered.iter().map(|at| self.changes[*at].id()).collect()
        })
    }

    /// The findings of the covered objects, but for the digest in question.
    fn covered_findings(&self, field: &ChangedField, covered: &[Position<Judged>]) -> Vec<&'a Finding> {
        let changes = self.changes;
        let findings = covered.iter().flat_map(|at| changes[*at].findings.iter().map(move |finding| (*at, finding)));
        let others = findings.filter(|(at, finding)| (*at, finding.path()) != (field.position, field.path()));
        others.map(|(_, finding)| finding).collect()
    }

    fn hashed(&self, text: &str, covered: &[Position<Judged>], call: Option<&HashCall>) -> HashedText {
        HashedText {
            text: text.to_owned(),
            computed_at: call.map(|call| call.place.clone()),
            covers: covered.iter().map(|at| self.changes[*at].id().clone()).collect(),
            ..HashedText::default()
        }
    }

    fn objects(&self, covered: &[Position<Judged>]) -> Vec<&'a Object> {
        covered.iter().map(|at| &*self.case.facts.new.objects[at.index()]).collect()
    }

    /// One data value could as well be a value of the user's that happens to stand in an object.
    fn names_its_objects(&self, cover: &Cover) -> bool {
        !cover.single_value || self.case.has_same_values()
    }

    /// `text` hashes to the new digest.
    fn of_text(
        &self,
        field: &ChangedField,
        digest: Digest,
        text: &str,
        cover: Option<&Cover>,
        call: Option<&HashCall>,
    ) -> Reading {
        let covered = cover.map_or(&[][..], |cover| &cover.objects);
        let (findings, hashed) = (self.covered_findings(field, covered), self.hashed(text, covered, call));
        let origin = self.case.facts.replay.as_ref().and_then(|replay| replay.origin(field.position, field.path()));
        let varies_by =
            call.and_then(|call| call.varies_by).or(origin.filter(|origin| *origin == WhyVarying::MapOrder));
        let varies = varies_by.map(|origin| match origin {
            WhyVarying::Chance => ChurnCause::DrawnEveryRender,
            WhyVarying::Clock => ChurnCause::Clock,
            WhyVarying::MapOrder => ChurnCause::MapOrder,
        });
        if findings.iter().any(|finding| finding.is_real()) {
            let only_varies = findings.iter().all(|finding| !finding.is_real() || finding.is_volatile());
            let cause = varies.filter(|_| only_varies).unwrap_or(ChurnCause::CoveredObjectChanged);
            return Reading { hashed: HashedText { cause, ..hashed }, proof: None };
        }
        let new_side_suffices = cover.is_some_and(|cover| self.names_its_objects(cover));
        let put_back = self.put_back.get_or_init(|| PutBack::new(self.changes));
        let mut files = self.case.facts.rendered.iter().flat_map(|it| &it.chart).flat_map(|chart| &chart.files);
        let is_own = cover.is_some() || files.any(|file| file.text() == text);
        let moved = put_back.reproduce(text, digest.old, &field.new.source, covered, is_own).or_else(|| {
            let old = self.deployed_text(digest, covered).filter(|_| new_side_suffices)?;
            Some(put_back::moved_keys(&old.text, text))
        });
        let objects = self.objects(covered);
        let hold_records = Vec::from_iter(new_side_suffices.then(|| hold_record(digest.old, &objects)));
        if let Some(moved) = moved {
            let hashed = HashedText { cause: self.cause_of_move(&moved), hold_records, moved, ..hashed };
            return Reading { hashed, proof: Some(Proof::BothSides) };
        }
        let is_hashed = |value: &str| cover.is_some_and(|cover| !cover.single_value) || is_spelled(text, value);
        let has_draw = || objects.iter().any(|object| self.history.has_generated_value(object, is_hashed));
        let claim = Claim { field, digest: digest.old, text, covered: &objects };
        let is_drawn = varies_by == Some(WhyVarying::Chance);
        let account = match new_side_suffices {
            // The same chart draws this digest anew on each upgrade, so the one that stored it also stored the data.
            true if is_drawn && self.case.inputs.is_some_and(|it| it.same_chart == Some(true)) => {
                Account::Proved(Proof::LostDraw)
            }
            true => self.history.account(&claim, || is_drawn || has_draw()),
            false => Account::Lacking,
        };
        let follows_revision = || {
            let mut earlier = self.case.inputs.iter().flat_map(|inputs| at_old_revision(inputs, text));
            earlier.any(|old| search::hashes_to(&old, digest.old))
        };
        let has_label = findings.iter().any(|finding| finding.falls_under(Rule::VersionLabel));
        let (proof, cause) = match account {
            Account::Proved(_) if is_drawn => (Some(Proof::DrawnAnew), ChurnCause::DrawnEveryRender),
            Account::Proved(Proof::LostDraw) => (Some(Proof::LostDraw), ChurnCause::DrawnTwiceAtInstall),
            Account::Proved(proof) => {
                (Some(proof), if has_label { ChurnCause::VersionLabel } else { ChurnCause::Unknown })
            }
            _ if follows_revision() => (None, ChurnCause::Revision),
            _ => {
                (None, varies.unwrap_or(if cover.is_some() { ChurnCause::Unknown } else { ChurnCause::TextInNoObject }))
            }
        };
        let needs_earlier = matches!(account, Account::NeedsEarlier);
        Reading { hashed: HashedText { cause, hold_records, needs_earlier, ..hashed }, proof }
    }

    fn cause_of_move(&self, moved: &[String]) -> ChurnCause {
        let has_moved = |key: &&str| moved.iter().any(|moved| moved == key);
        let findings = self.changes.iter().flat_map(|change| &change.findings);
        let labels = findings.filter(|finding| finding.falls_under(Rule::VersionLabel));
        let is_label = version_label::KEYS.iter().any(has_moved)
            && labels.filter_map(|finding| finding.path().last_key()).any(|key| has_moved(&key));
        if is_label { ChurnCause::VersionLabel } else { ChurnCause::Formatting }
    }
}

/// Whether `text` is `value`, as it is or in base64.
fn is_spelled(text: &str, value: &str) -> bool {
    text.trim() == value.trim() || BASE64_STANDARD.encode(value) == text
}
