//! The rule `checksum`: a digest is excused by the exact text that was hashed, never by its name.

mod cover;
mod put_back;
mod search;

use std::cell::OnceCell;

use super::guards::{Guards, Subject};
use super::trace::Mark;
use super::variation::at_old_revision;
use super::{Case, Cause, Change, Evidence, Finding, Hashed, Judgement, Proof, Rule, Verdict, version_label};
use crate::manifest::Object;
use cover::{Cover, Render};
use put_back::PutBack;
use search::Found;

/// A search tries thousands of texts, so a shorter digest could match one by chance.
const SEARCH_PROVES_ALONE: usize = 16;

/// A label or annotation whose two values differ in nothing but runs of hex digits.
struct Suspect {
    change: usize,
    finding: usize,
    digests: Vec<Digest>,
    objection: Option<String>,
}

struct Digest {
    old: String,
    new: String,
}

/// What became of one digest.
struct Outcome {
    hashed: Option<Hashed>,
    cause: Cause,
    /// Real whatever a trace would show.
    settled: bool,
}

impl Outcome {
    fn proof(&self) -> Option<Proof> {
        self.hashed.as_ref()?.proof
    }
}

pub fn judge(case: &Case, guards: &Guards, changes: &mut [Change]) {
    let mut suspects = suspects(guards, changes);
    if suspects.is_empty() {
        return;
    }
    let digests = || suspects.iter().flat_map(|suspect| &suspect.digests);
    let found_new = search::find(case.new, digests().map(|digest| digest.new.as_str()));
    let found_old = search::find(case.old, digests().map(|digest| digest.old.as_str()));

    // A digest can cover an object that holds another, so go round until no more is excused.
    loop {
        let prover = Prover {
            case,
            changes,
            found_old: &found_old,
            found_new: &found_new,
            render: OnceCell::new(),
            put_back: OnceCell::new(),
        };
        let outcomes: Vec<Outcome> = suspects.iter().map(|suspect| prover.weakest(suspect)).collect();
        let before = suspects.len();
        let mut outcomes = outcomes.into_iter();
        suspects.retain(|suspect| {
            let finding = &mut changes[suspect.change].findings[suspect.finding];
            record(case, suspect, outcomes.next().expect("an outcome for each suspect"), finding);
            finding.real
        });
        if suspects.len() == before || suspects.is_empty() {
            return;
        }
    }
}

/// A deployed digest that was not reproduced may have covered the values, so a skip needs those unchanged.
pub fn doubt_if_values_changed(case: &Case, judgement: &mut Judgement) {
    let skip_is_in_reach = judgement.verdict() != Verdict::Real || judgement.hangs_on_trace();
    if !skip_is_in_reach || case.inputs.is_none_or(|inputs| inputs.same_values()) {
        return;
    }
    let findings = judgement.changes.iter_mut().flat_map(|change| &mut change.findings);
    for finding in
        findings.filter(|finding| finding.hashed().is_some_and(|hashed| hashed.proof == Some(Proof::NewSide)))
    {
        (finding.real, finding.rule) = (true, Rule::Changed);
        finding.uphold("the values changed, and the deployed digest may have covered them");
        finding.awaits_trace = case.trace.is_none();
    }
}

fn suspects(guards: &Guards, changes: &mut [Change]) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for (change, Change { pair, findings }) in changes.iter_mut().enumerate() {
        let tree = OnceCell::new();
        for (at, finding) in findings.iter_mut().enumerate().filter(|(_, finding)| finding.is_open()) {
            let Some(digests) = finding.strings().and_then(|(old, new)| digests(old, new)) else { continue };
            let subject = Subject::new(pair.object(), tree.get_or_init(|| pair.object().tree()));
            if subject.metadata_entry(&finding.path).is_some()
                && finding.cause != Some(Cause::VersionLabel)
                && !guards.uphold_typed(finding)
            {
                suspects.push(Suspect { change, finding: at, digests, objection: guards.objection(&subject, finding) });
            }
        }
    }
    suspects
}

fn digests(old: &str, new: &str) -> Option<Vec<Digest>> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric();
    let is_hex = |word: &str| {
        (4..=64).contains(&word.len()) && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    if !old.match_indices(is_separator).eq(new.match_indices(is_separator)) || old.len() != new.len() {
        return None;
    }
    let differing = old.split(is_separator).zip(new.split(is_separator)).filter(|(old, new)| old != new);
    differing
        .map(|(old, new)| (is_hex(old) && is_hex(new)).then(|| Digest { old: old.into(), new: new.into() }))
        .collect()
}

fn record(case: &Case, suspect: &Suspect, outcome: Outcome, finding: &mut Finding) {
    let proof = outcome.proof();
    let is_long = suspect.digests.iter().all(|digest| digest.new.len() >= SEARCH_PROVES_ALONE);
    if outcome.hashed.is_none() && (!is_long || finding.cause.is_some()) {
        // Nothing says that this is a digest at all.
        finding.awaits_trace = case.trace.is_none() && suspect.objection.is_none();
        return;
    }
    finding.cause = Some(outcome.cause);
    finding.evidence = outcome.hashed.map(|hashed| Box::new(Evidence::Hashed(hashed)));
    match (proof, &suspect.objection) {
        (Some(_), Some(objection)) => finding.uphold(objection.clone()),
        (Some(Proof::BothSides), None) => {
            finding.excuse(Rule::Checksum, "both digests reproduced, from text with no real change")
        }
        (Some(Proof::NewSide), None) => {
            finding.excuse(Rule::Checksum, "the new digest reproduced, from objects with no real change")
        }
        (Some(Proof::DrawnAnew), None) => {
            finding.excuse(Rule::Checksum, "covers an object that differs only in regenerated values")
        }
        (None, _) => {
            finding.uphold(match outcome.cause {
                Cause::CoveredObjectChanged => "a checksum of an object that really changes",
                Cause::TextInNoObject => "a checksum of text that is in no object of the release",
                Cause::DrawnEveryRender => "a checksum of text that differs on every render",
                Cause::Clock => "a checksum of the time",
                Cause::Revision => "a checksum of the release's revision",
                _ if case.trace.is_none() => "looks like a checksum, of no text that the manifest shows",
                _ => "looks like a checksum, but the text that was hashed was not found",
            });
            finding.awaits_trace = case.trace.is_none() && !outcome.settled && suspect.objection.is_none();
        }
    }
}

struct Prover<'a> {
    case: &'a Case<'a>,
    changes: &'a [Change],
    found_old: &'a search::Results,
    found_new: &'a search::Results,
    render: OnceCell<Render<'a>>,
    put_back: OnceCell<PutBack<'a>>,
}

impl Prover<'_> {
    /// A value with several digests is as good as its weakest.
    fn weakest(&self, suspect: &Suspect) -> Outcome {
        let outcomes = suspect.digests.iter().enumerate().map(|(at, digest)| self.prove(suspect, at, digest));
        let mut outcomes: Vec<Outcome> = outcomes.collect();
        outcomes.sort_by_key(|outcome| {
            (outcome.proof().is_some(), outcome.hashed.as_ref().is_some_and(|hashed| hashed.new_side_suffices))
        });
        let mut weakest = outcomes.remove(0);
        if let Some(hashed) = &mut weakest.hashed {
            hashed
                .covers
                .extend(outcomes.into_iter().filter_map(|outcome| outcome.hashed).flat_map(|hashed| hashed.covers));
        }
        weakest
    }

    fn prove(&self, suspect: &Suspect, position: usize, digest: &Digest) -> Outcome {
        let change = &self.changes[suspect.change];
        let marks =
            self.case.trace.map(|trace| trace.marks_at(change.pair.object(), &change.findings[suspect.finding].path));
        let marks = marks.unwrap_or_default();
        if let Some(mark) = marks.iter().find(|mark| mark.output == digest.new) {
            return self.of_text(suspect, digest, &mark.input, self.render().cover(&mark.input), Some(mark));
        }
        let in_order = marks
            .get(position)
            .filter(|mark| marks.len() == suspect.digests.len() && mark.output.len() == digest.new.len());
        if let Some(mark) = in_order {
            return self.of_redrawn_text(suspect, mark);
        }
        match self
            .found_new
            .get(&digest.new)
            .filter(|found| digest.new.len() >= SEARCH_PROVES_ALONE || self.old_is_found(digest, found))
        {
            Some(found) => {
                let cover = Cover { objects: found.objects.clone(), single_value: found.single_value, redrawn: false };
                self.of_text(suspect, digest, &found.text, Some(cover), None)
            }
            None => Outcome { hashed: None, cause: Cause::Unknown, settled: false },
        }
    }

    fn render(&self) -> &Render<'_> {
        self.render.get_or_init(|| Render::new(self.case, self.changes))
    }

    /// Whether the deployed digest is of the deployed text of the same objects.
    fn old_is_found(&self, digest: &Digest, new: &Found) -> bool {
        self.found_old.get(&digest.old).is_some_and(|old| self.are_the_same_objects(old, &new.objects))
    }

    fn are_the_same_objects(&self, old: &Found, covered: &[usize]) -> bool {
        old.objects.iter().map(|at| &self.case.old.objects[*at].id).eq(covered.iter().map(|at| self.changes[*at].id()))
    }

    /// The findings of the covered objects, but for the digest in question.
    fn covered_findings<'c>(&'c self, suspect: &'c Suspect, cover: &'c Cover) -> impl Iterator<Item = &'c Finding> {
        cover.objects.iter().flat_map(move |change| {
            let findings = self.changes[*change].findings.iter().enumerate();
            findings
                .filter(move |(at, _)| (*change, *at) != (suspect.change, suspect.finding))
                .map(|(_, finding)| finding)
        })
    }

    fn hashed(&self, text: &str, cover: Option<&Cover>, mark: Option<&Mark>) -> Hashed {
        let covers =
            cover.into_iter().flat_map(|cover| &cover.objects).map(|at| self.changes[*at].id().clone()).collect();
        Hashed {
            text: text.to_owned(),
            computed_at: mark.map(|mark| mark.call.place.clone()),
            covers,
            ..Hashed::default()
        }
    }

    fn is_unchanged(&self, suspect: &Suspect, cover: &Cover) -> bool {
        let values_allow = !cover.single_value || self.case.inputs.is_some_and(|inputs| inputs.same_values());
        values_allow && !self.covered_findings(suspect, cover).any(|finding| finding.real)
    }

    /// `text` hashes to the new digest.
    fn of_text(
        &self,
        suspect: &Suspect,
        digest: &Digest,
        text: &str,
        cover: Option<Cover>,
        mark: Option<&Mark>,
    ) -> Outcome {
        let mut hashed = self.hashed(text, cover.as_ref(), mark);
        if let Some(cover) = &cover
            && self.covered_findings(suspect, cover).any(|finding| finding.real)
        {
            let settled = self
                .covered_findings(suspect, cover)
                .any(|finding| finding.real && !finding.awaits_trace && finding.cause != Some(Cause::Unknown));
            return Outcome { hashed: Some(hashed), cause: Cause::CoveredObjectChanged, settled };
        }
        hashed.new_side_suffices = cover.as_ref().is_some_and(|cover| self.is_unchanged(suspect, cover));

        let workload: &Object = self.changes[suspect.change].pair.object();
        let put_back = self.put_back.get_or_init(|| PutBack::new(self.changes));
        let covered = cover.as_ref().map_or(&[][..], |cover| &cover.objects);
        let reproduced = put_back.reproduce(text, &digest.old, &workload.source, covered).or_else(|| {
            let old = self
                .found_old
                .get(&digest.old)
                .filter(|old| hashed.new_side_suffices && self.are_the_same_objects(old, covered))?;
            Some(put_back::moved_keys(&old.text, text))
        });
        let has_version_label =
            |cover: &Cover| self.covered_findings(suspect, cover).any(|finding| finding.rule == Rule::VersionLabel);
        let cause = if let Some(moved) = reproduced {
            (hashed.proof, hashed.moved) = (Some(Proof::BothSides), moved);
            self.cause_of_move(&hashed.moved)
        } else if let Some(cover) = cover.as_ref().filter(|_| hashed.new_side_suffices) {
            hashed.proof = Some(Proof::NewSide);
            let after_install = self.case.inputs.is_some_and(|inputs| inputs.old_revision == 1);
            match (after_install && hashed.covers.iter().any(|id| id.is_secret()), has_version_label(cover)) {
                (true, _) => Cause::DrawnTwiceAtInstall,
                (false, true) => Cause::VersionLabel,
                (false, false) => Cause::Unknown,
            }
        } else if self
            .case
            .inputs
            .is_some_and(|inputs| at_old_revision(&inputs, text).any(|text| search::hashes_to(&text, &digest.old)))
        {
            Cause::Revision
        } else if cover.is_some() {
            Cause::Unknown
        } else {
            Cause::TextInNoObject
        };
        Outcome { hashed: Some(hashed), cause, settled: false }
    }

    fn cause_of_move(&self, moved: &[String]) -> Cause {
        let labels = self
            .changes
            .iter()
            .flat_map(|change| &change.findings)
            .filter(|finding| finding.rule == Rule::VersionLabel);
        let moved_label = |key: &&str| moved.iter().any(|moved| moved == key);
        let is_label = version_label::KEYS.iter().any(moved_label)
            && labels.filter_map(|finding| finding.path.last_key()).any(|key| moved_label(&key));
        if is_label { Cause::VersionLabel } else { Cause::Formatting }
    }

    /// The call stands at the digest's place, but hashed other text than in the true render.
    fn of_redrawn_text(&self, suspect: &Suspect, mark: &Mark) -> Outcome {
        let cover = self.render().cover(&mark.input).filter(|cover| cover.redrawn);
        let mut hashed = self.hashed(&mark.input, cover.as_ref(), Some(mark));
        hashed.proof =
            cover.as_ref().is_some_and(|cover| self.is_unchanged(suspect, cover)).then_some(Proof::DrawnAnew);
        let is_clock = match &cover {
            Some(cover) => self
                .covered_findings(suspect, cover)
                .filter(|finding| finding.is_volatile())
                .all(|finding| finding.cause == Some(Cause::Clock)),
            None => self.case.trace.is_some_and(|trace| super::regenerated::holds_shifted_time(&mark.input, trace)),
        };
        Outcome {
            hashed: Some(hashed),
            cause: if is_clock { Cause::Clock } else { Cause::DrawnEveryRender },
            settled: true,
        }
    }
}
