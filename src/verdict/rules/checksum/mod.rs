//! This module is the rule `checksum`. It excuses a changed digest in a label or an annotation only if it finds the
//! exact text that was hashed, and never because of the field's name.
//!
//! Say a pod template has `checksum/config: 7e4f…`, and the deployed one has `7217…`.
//!
//! 1. The text that hashes to `7e4f…` is looked up in the log of the *copy*, which is a rewritten copy of the chart
//!    that logs its hash calls. Without that, [`search`] looks for it in the manifest. Here it is the render of
//!    `config.yaml`.
//! 2. [`cover`] finds the objects that this text is made of, which the digest is said to *cover*. A real change in one
//!    of them makes the digest real.
//! 3. [`put_back`] writes the excused lines as they are deployed, here `helm.sh/chart: web-1.0.0`. If the text then
//!    hashes to `7217…`, both digests are explained.
//! 4. If it does not, [`deployed`] asks the earlier revisions whether a hold or a lost random value left that digest
//!    there. A *hold* keeps a workload's deployed pod template through an upgrade. A random value is *lost* if the
//!    chart generated it only for the checksum, and never stored it.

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
use deployed::{DigestChange, DigestHistory, HistoryAnswer, hold_record};
use put_back::PutBack;
use search::FoundText;

/// The number of hex digits from which a match alone proves what a digest is of. A search tries thousands of texts, so
/// a shorter digest could match one by chance.
const CONCLUSIVE_DIGITS: usize = 16;

/// A deployed digest and the new one in its place. Each is in hex, and the chart may have cut it short.
#[derive(Clone, Copy)]
struct DigestPair<'a> {
    old: &'a str,
    new: &'a str,
}

/// Returns the pairs of words in which an old and a new value differ. Returns `None` if the values differ in anything
/// but words of hex digits.
fn digests<'a>((old, new): (&'a str, &'a str)) -> Option<Vec<DigestPair<'a>>> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let is_hex = |word: &str| {
        (4..=64).contains(&word.len()) && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    if !old.match_indices(is_separator).eq(new.match_indices(is_separator)) || old.len() != new.len() {
        return None;
    }
    let differing = old.split(is_separator).zip(new.split(is_separator)).filter(|(old, new)| old != new);
    differing.map(|(old, new)| (is_hex(old) && is_hex(new)).then_some(DigestPair { old, new })).collect()
}

/// Returns how many of the digests are hashes of text that the manifest contains.
pub fn count_reproduced<'a>(manifest: &Manifest, digests: impl Iterator<Item = &'a str>) -> usize {
    search::find::<Recorded>(manifest, digests).len()
}

/// Tells whether the finding is an unproved checksum, whose ruling could change once other objects have been judged.
pub fn is_open(finding: &Finding) -> bool {
    matches!(finding.ruling.why_changed(), Some(WhyChanged::Checksum(..)))
}

/// Returns the real ruling that replaces `ruling` when the user's values have changed, or `None` if it may stay. A
/// deployed digest that was not reproduced may have covered the values, so a skip needs those unchanged.
pub fn under_changed_values(ruling: &Ruling) -> Option<Ruling> {
    let (Some(proof @ (Proof::ValueNeverStored | Proof::GeneratedAnew)), hashed) = ruling.checksum()? else {
        return None;
    };
    Some(Ruling::changed(WhyChanged::GuardedChecksum(Objection::ValuesChanged, proof, Box::new(hashed.clone()))))
}

/// The texts in the old and in the new manifest that hash to the changed digests. The search is costly, so it runs once
/// for all rounds of the judge.
#[derive(Default)]
pub struct SearchedTexts {
    old: search::TextsByDigest<Recorded>,
    new: search::TextsByDigest<Judged>,
}

impl SearchedTexts {
    /// Searches both manifests for the texts behind all unproved checksums in `changes`. A new digest that the log
    /// already explains is not searched for.
    pub fn for_digests_in(changes: &[Change], facts: &Facts) -> Self {
        let open = changes.iter().flat_map(|change| &change.findings).filter(|finding| is_open(finding));
        let digests: Vec<DigestPair> =
            open.filter_map(|finding| digests(finding.difference.strings()?)).flatten().collect();
        let is_logged = |digest: &str| {
            let mut calls = facts.replay.iter().flat_map(|replay| &replay.hashes);
            digest.len() >= CONCLUSIVE_DIGITS && calls.any(|call| call.result.starts_with(digest))
        };
        Self {
            old: search::find(&facts.old, digests.iter().map(|digest| digest.old)),
            new: search::find(&facts.new, digests.iter().map(|digest| digest.new).filter(|it| !is_logged(it))),
        }
    }
}

/// The outcome for one digest whose text was found.
struct JudgedDigest {
    hashed: HashedText,
    /// The evidence that the digest's change is harmless, or `None` if there is none.
    proof: Option<Proof>,
}

/// The rule `checksum` for one round of the judge. It proves digests harmless from the rulings of the round before.
pub struct Prover<'a> {
    case: &'a Case<'a>,
    /// The rulings so far. There are none in the first round, which leaves every digest unproved.
    changes: &'a [Change],
    searched: &'a SearchedTexts,
    coverage: OnceCell<Coverage<'a>>,
    put_back: OnceCell<PutBack<'a>>,
    history: DigestHistory<'a>,
}

impl<'a> Prover<'a> {
    /// Returns a prover that relies on the rulings in `changes`, which is empty for the first round.
    pub fn new(case: &'a Case<'a>, changes: &'a [Change], searched: &'a SearchedTexts) -> Self {
        Self {
            case,
            changes,
            searched,
            coverage: OnceCell::new(),
            put_back: OnceCell::new(),
            history: DigestHistory::new(case),
        }
    }

    /// Returns the ruling on a label or an annotation that differs only in hex digests, or `None` for any other field.
    pub fn rule(&self, field: &ChangedField) -> Option<Ruling> {
        field.metadata_entry()?;
        let digests = digests(field.difference.strings()?)?;
        if let Some(typed) = guards::set_by_user(field, self.case) {
            return Some(typed);
        }
        let objection = guards::objection(field, self.case);
        if self.changes.is_empty() {
            return Some(Ruling::changed(WhyChanged::Checksum("", None)));
        }
        let Some(JudgedDigest { hashed, proof }) = self.weakest(field, &digests) else {
            let why = match variation::of_field(field, self.case) {
                Some(variation) => WhyChanged::Varies(variation),
                // So few hex digits are no sign that the value is a digest at all.
                None if digests.iter().any(|digest| digest.new.len() < CONCLUSIVE_DIGITS) => WhyChanged::Unexplained,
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

    /// Returns the reason that reports give for a checksum that could not be proved harmless.
    fn why_unproved(&self, hashed: &HashedText) -> &'static str {
        match hashed.cause {
            ChurnCause::CoveredObjectChanged => "a checksum of an object that really changes",
            ChurnCause::TextInNoObject => "a checksum of text that is in no object of the release",
            ChurnCause::GeneratedEveryRender => "a checksum of text that differs on every render",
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

    /// Judges all digests of one value, and returns the outcome with the weakest proof, extended by the objects that
    /// the others cover. Returns `None` if the text of any digest was not found.
    fn weakest(&self, field: &ChangedField, digests: &[DigestPair]) -> Option<JudgedDigest> {
        let judged_digests = digests.iter().map(|digest| self.judge_digest(field, *digest));
        let mut judged_digests: Vec<JudgedDigest> = judged_digests.collect::<Option<_>>()?;
        judged_digests.sort_by_key(|judged| match judged.proof {
            None => 0,
            Some(Proof::ValueNeverStored | Proof::GeneratedAnew) => 1,
            Some(_) => 2,
        });
        let can_be_held = judged_digests.iter().all(|judged| !judged.hashed.hold_records.is_empty());
        let mut weakest = judged_digests.remove(0);
        for JudgedDigest { hashed, .. } in judged_digests {
            weakest.hashed.covers.extend(hashed.covers);
            weakest.hashed.hold_records.extend(hashed.hold_records);
        }
        if !can_be_held {
            weakest.hashed.hold_records.clear();
        }
        Some(weakest)
    }

    /// Finds the text behind the new digest, in the log or else among the search results, and judges the digest by it.
    /// Returns `None` if the text was not found.
    fn judge_digest(&self, field: &ChangedField, digest: DigestPair) -> Option<JudgedDigest> {
        // A short digest could match another call's result by chance, so its call has to be from the object's own file.
        let computed_digest = |call: &&HashCall| {
            call.result.starts_with(digest.new)
                && (digest.new.len() >= CONCLUSIVE_DIGITS || call.file == *field.new.source)
        };
        let logged = self.case.facts.replay.iter().flat_map(|replay| &replay.hashes).filter(computed_digest);
        if let Some(call) = logged.max_by_key(|call| call.file == *field.new.source) {
            return Some(self.judge_text(field, digest, &call.input, self.cover(&call.input).as_ref(), Some(call)));
        }
        let found = self.searched.new.get(digest.new)?;
        (digest.new.len() >= CONCLUSIVE_DIGITS || self.deployed_text(digest, &found.cover.objects).is_some())
            .then(|| self.judge_text(field, digest, &found.text, Some(&found.cover), None))
    }

    /// Returns the objects that `text` consists of, or `None` if it contains anything else.
    fn cover(&self, text: &str) -> Option<Cover> {
        self.coverage.get_or_init(|| Coverage::new(self.case.facts, self.changes)).cover(text)
    }

    /// Returns the text behind the deployed digest, if the search found it and it is the deployed text of the same
    /// objects that the new digest covers.
    fn deployed_text(&self, digest: DigestPair, covered: &[Position<Judged>]) -> Option<&FoundText<Recorded>> {
        self.searched.old.get(digest.old).filter(|old| {
            let ids: HashSet<_> =
                old.cover.objects.iter().map(|at| &self.case.facts.old.objects[at.index()].id).collect();
            ids == covered.iter().map(|at| self.changes[*at].id()).collect()
        })
    }

    /// Returns the findings about the covered objects, except for the one about the digest that is being judged.
    fn covered_findings(&self, field: &ChangedField, covered: &[Position<Judged>]) -> Vec<&'a Finding> {
        let changes = self.changes;
        let findings = covered.iter().flat_map(|at| changes[*at].findings.iter().map(move |finding| (*at, finding)));
        let others = findings.filter(|(at, finding)| (*at, finding.path()) != (field.position, field.path()));
        others.map(|(_, finding)| finding).collect()
    }

    /// Returns the description of a hashed text, with its cause and the other conclusions still to be filled in.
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

    /// Tells whether the hashed text is sure to come from the objects that it matches. A single data value could as
    /// well be one of the user's values that happens to be in an object, so it counts only if those values are
    /// unchanged.
    fn names_its_objects(&self, cover: &Cover) -> bool {
        !cover.single_value || self.case.has_same_values()
    }

    /// Judges a digest, given the `text` that hashes to its new value. `cover` has the objects that the text consists
    /// of, and `call` is the logged hash call, where those are known.
    fn judge_text(
        &self,
        field: &ChangedField,
        digest: DigestPair,
        text: &str,
        cover: Option<&Cover>,
        call: Option<&HashCall>,
    ) -> JudgedDigest {
        let covered = cover.map_or(&[][..], |cover| &cover.objects);
        let (findings, hashed) = (self.covered_findings(field, covered), self.hashed(text, covered, call));
        let origin = self.case.facts.replay.as_ref().and_then(|replay| replay.origin(field.position, field.path()));
        let varies_by =
            call.and_then(|call| call.varies_by).or(origin.filter(|origin| *origin == WhyVarying::MapOrder));
        let varies = varies_by.map(|origin| match origin {
            WhyVarying::Chance => ChurnCause::GeneratedEveryRender,
            WhyVarying::Clock => ChurnCause::Clock,
            WhyVarying::MapOrder => ChurnCause::MapOrder,
        });
        // A real change in a covered object makes the digest real.
        if findings.iter().any(|finding| finding.is_real()) {
            let only_varies = findings.iter().all(|finding| !finding.is_real() || finding.is_volatile());
            let cause = match varies {
                Some(cause) if only_varies => cause,
                _ => ChurnCause::CoveredObjectChanged,
            };
            return JudgedDigest { hashed: HashedText { cause, ..hashed }, proof: None };
        }
        // The best proof is to reproduce the deployed digest too. The others need text that is nothing but objects.
        let new_side_suffices = cover.is_some_and(|cover| self.names_its_objects(cover));
        let put_back = self.put_back.get_or_init(|| PutBack::new(self.changes));
        let mut files = self.case.facts.rendered.iter().flat_map(|it| &it.chart).flat_map(|chart| &chart.files);
        let is_from_release = cover.is_some() || files.any(|file| file.text() == text);
        let moved = put_back.reproduce(text, digest.old, &field.new.source, covered, is_from_release).or_else(|| {
            if !new_side_suffices {
                return None;
            }
            let old = self.deployed_text(digest, covered)?;
            Some(put_back::changed_keys(&old.text, text))
        });
        let objects = self.objects(covered);
        let hold_records = if new_side_suffices { vec![hold_record(digest.old, &objects)] } else { Vec::new() };
        if let Some(moved) = moved {
            let hashed = HashedText { cause: self.cause_of_change(&moved), hold_records, moved, ..hashed };
            return JudgedDigest { hashed, proof: Some(Proof::BothSides) };
        }
        // The deployed digest could not be reproduced, so the release's history has to account for it.
        let is_hashed = |value: &str| cover.is_some_and(|cover| !cover.single_value) || is_spelled(text, value);
        let has_random_value = || objects.iter().any(|object| self.history.has_generated_value(object, is_hashed));
        let change = DigestChange { field, digest: digest.old, text, covered: &objects };
        let is_random = varies_by == Some(WhyVarying::Chance);
        let answer = if !new_side_suffices {
            HistoryAnswer::Lacking
        } else if is_random && self.case.inputs.is_some_and(|inputs| inputs.same_chart == Some(true)) {
            // The same chart generates this digest again on each upgrade, so the upgrade that stored the digest also
            // stored the data.
            HistoryAnswer::Proved(Proof::ValueNeverStored)
        } else {
            self.history.account_for(&change, || is_random || has_random_value())
        };
        let follows_revision = || {
            let mut earlier = self.case.inputs.iter().flat_map(|inputs| at_old_revision(inputs, text));
            earlier.any(|old| search::hashes_to(&old, digest.old))
        };
        let has_label = findings.iter().any(|finding| finding.falls_under(Rule::VersionLabel));
        let (proof, cause) = match answer {
            HistoryAnswer::Proved(_) if is_random => (Some(Proof::GeneratedAnew), ChurnCause::GeneratedEveryRender),
            HistoryAnswer::Proved(Proof::ValueNeverStored) => {
                (Some(Proof::ValueNeverStored), ChurnCause::GeneratedTwiceAtInstall)
            }
            HistoryAnswer::Proved(proof) => {
                (Some(proof), if has_label { ChurnCause::VersionLabel } else { ChurnCause::Unknown })
            }
            _ if follows_revision() => (None, ChurnCause::Revision),
            _ => {
                (None, varies.unwrap_or(if cover.is_some() { ChurnCause::Unknown } else { ChurnCause::TextInNoObject }))
            }
        };
        let needs_earlier = matches!(answer, HistoryAnswer::NeedsEarlier);
        JudgedDigest { hashed: HashedText { cause, hold_records, needs_earlier, ..hashed }, proof }
    }

    /// Returns why a digest changed whose two texts are both known, given the keys of the lines in which they differ.
    fn cause_of_change(&self, moved: &[String]) -> ChurnCause {
        let has_changed = |key: &&str| moved.iter().any(|moved| moved == key);
        let findings = self.changes.iter().flat_map(|change| &change.findings);
        let labels = findings.filter(|finding| finding.falls_under(Rule::VersionLabel));
        let is_label = version_label::KEYS.iter().any(has_changed)
            && labels.filter_map(|finding| finding.path().last_key()).any(|key| has_changed(&key));
        if is_label { ChurnCause::VersionLabel } else { ChurnCause::Formatting }
    }
}

/// Tells whether `text` is `value`, either as it is or in base64.
fn is_spelled(text: &str, value: &str) -> bool {
    text.trim() == value.trim() || BASE64_STANDARD.encode(value) == text
}
