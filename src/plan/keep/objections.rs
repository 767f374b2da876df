//! The conditions under which one draw is kept, and the relations by which draws share their fate.

use std::collections::BTreeSet;

use base64::prelude::*;
use lazy_regex::regex;

use super::hashes::Hash;
use super::inputs::Given;
use super::rewrite::{Rewrite, Source};
use super::terms::{Fate, Renewal, Wishes, is_wanted};
use crate::manifest::{Object, Role};
use crate::verdict::draws::{Draw, Draws, Place, SHORTEST_SOUGHT};
use crate::verdict::facts::{Facts, RenderedBy, Seen};
use crate::verdict::shape::{ShapeTest, hides_its_input};
use crate::verdict::templates::code_behind;
use crate::verdict::trace::Function;

type Cleared = Result<(), String>;

fn unless(holds: bool, objection: &str) -> Cleared {
    if holds { Ok(()) } else { Err(objection.to_owned()) }
}

pub struct Examiner<'a> {
    facts: &'a Facts,
    draws: &'a Draws,
    wishes: &'a Wishes<'a>,
    inputs: Given,
    deployed: Vec<BTreeSet<&'a str>>,
    broken: BTreeSet<usize>,
    /// By draw.
    places: Vec<Vec<&'a Place>>,
    hashes: Vec<Option<Hash>>,
    /// The code of a draw's template file, if the draw is computed from text that the trace does not show.
    opaque_code: Vec<Option<String>>,
    groups: Vec<usize>,
    /// The groups that have a value which is meant to last.
    lasting: BTreeSet<usize>,
}

impl<'a> Examiner<'a> {
    pub fn new(facts: &'a Facts, draws: &'a Draws, wishes: &'a Wishes<'a>) -> Self {
        let mut places = vec![Vec::new(); draws.draws.len()];
        for place in &draws.places {
            place.pattern.draws().into_iter().for_each(|draw| places[draw].push(place));
        }
        let opaque = |place: &&Place| {
            let (templates, source) = (&facts.trace.as_ref()?.templates, &facts.new.objects[place.position].source);
            let is_scrambled =
                regex!(r"\b(b32enc|shuffle)\b").is_match(&code_behind(templates, source, place.path.last_key()));
            (is_scrambled || hides_its_input(facts, place.position, &place.path))
                .then(|| code_behind(templates, source, None))
        };
        let hash = |draw| Hash::of(draw, &draws.draws, facts.trace.as_ref()?);
        let deployed = draws.deployed_values(facts);
        let mut examiner = Self {
            facts,
            draws,
            wishes,
            inputs: Given::of(facts),
            broken: draws.with_broken_relations(&deployed),
            deployed,
            hashes: (0..places.len()).map(hash).collect(),
            opaque_code: places.iter().map(|places| places.iter().find_map(opaque)).collect(),
            places,
            groups: Vec::new(),
            lasting: BTreeSet::new(),
        };
        examiner.groups = draws.groups(&examiner.presumed_ties());
        let lasting = draws.places.iter().filter(|place| is_wanted(facts, place, draws));
        examiner.lasting = lasting.flat_map(|place| place.pattern.draws()).map(|draw| examiner.groups[draw]).collect();
        examiner
    }

    fn object(&self, place: &Place) -> &'a Object {
        &self.facts.new.objects[place.position]
    }

    fn is_presumed(&self) -> bool {
        self.facts.is_rendered_by(RenderedBy::Caller)
    }

    /// With no trace, a digest that moves beside a generated value may be of that value.
    fn may_be_unseen_digest(&self, draw: usize) -> bool {
        let is_unnamed_data =
            |place: &&Place| self.object(place).id.is_data(&place.path) && !is_wanted(self.facts, place, self.draws);
        self.is_presumed()
            && self.hashes[draw].is_none()
            && (regex!("^[0-9a-fA-F]{32,}$").is_match(&self.draws.draws[draw].first)
                || self.opaque_code[draw].is_some())
            && self.places[draw].iter().all(is_unnamed_data)
    }

    /// A deployed hook that holds the value, and that the calling tool shows to no post-renderer.
    fn unseen_holder(&self, value: &str) -> Option<&Object> {
        let part = value.lines().rfind(|line| line.len() == 64).unwrap_or(value);
        let holds_it = |hook: &Object| {
            let data = hook.data().into_iter().map(|(_, value)| String::from_utf8_lossy(&value).into_owned());
            data.chain([hook.canonical.to_string()])
                .any(|text| text.contains(part) || text.contains(&BASE64_STANDARD.encode(value)))
        };
        let is_unseen = |hook: &Object| {
            !self.facts.new.objects.iter().any(|object| object.id == hook.id && object.role() == hook.role())
        };
        let mut hooks =
            self.facts.old.objects.iter().filter(|object| self.is_presumed() && object.role() == Role::Hook);
        hooks.find(|hook| hook.is_applied_by_upgrade() && is_unseen(hook) && holds_it(hook)).map(AsRef::as_ref)
    }

    fn is_computable(&self, draw: usize) -> bool {
        matches!(self.hashes[draw], Some(Hash::Computable(_)))
    }

    /// Pairs of draws of which one may have been made from the other, in a way that cannot be repeated.
    fn presumed_ties(&self) -> Vec<[usize; 2]> {
        let lasts = |draw: usize| self.places[draw].iter().any(|place| is_wanted(self.facts, place, self.draws));
        let share_a_file = |one: usize, other: usize| {
            let files = |draw: usize| self.places[draw].iter().map(|place| &self.object(place).source);
            files(one).any(|file| files(other).any(|same| same == file))
        };
        let share_an_object = |one: usize, other: usize| {
            self.places[one].iter().any(|place| self.places[other].iter().any(|same| same.position == place.position))
        };
        let is_part = |part: &Draw, whole: &Draw| {
            let holds = |whole: &str, part: &str| whole.to_lowercase().contains(&part.to_lowercase());
            part.first.len() < SHORTEST_SOUGHT && holds(&whole.first, &part.first) && holds(&whole.second, &part.second)
        };
        // Draws that run together may be the parts of one, unless each also stands alone.
        let stands_alone = |draw: &usize| {
            self.places[*draw].iter().any(|place| place.pattern.neighbours().iter().all(|pair| !pair.contains(draw)))
        };
        let mut ties: Vec<[usize; 2]> = self.draws.places.iter().flat_map(|place| place.pattern.neighbours()).collect();
        ties.retain(|pair| !pair.iter().all(stands_alone));
        // A checksum that only restarts pods binds nothing: the judge decides whether it may stay.
        let is_checksum = |draw: usize| self.hashes[draw].is_some() && !lasts(draw);
        for (one, draw) in self.draws.draws.iter().enumerate().filter(|(one, _)| !is_checksum(*one)) {
            if let Some(Hash::Sealed { draws, .. }) = &self.hashes[one] {
                ties.extend(draws.iter().map(|other| [one, *other]));
            }
            let is_unseen_digest = self.may_be_unseen_digest(one);
            for (other, partner) in self.draws.draws.iter().enumerate().filter(|(other, _)| !is_checksum(*other)) {
                if (self.opaque_code[one].is_some() && share_a_file(one, other))
                    || (is_unseen_digest && share_an_object(one, other))
                    || (!partner.is_pem() && is_part(draw, partner))
                {
                    ties.push([one, other]);
                }
            }
        }
        ties
    }

    /// The draw, and all that it is computed from.
    pub fn with_inputs(&self, draw: usize) -> Vec<usize> {
        let Some(Hash::Computable(formula)) = &self.hashes[draw] else { return vec![draw] };
        formula.input.draws().into_iter().flat_map(|input| self.with_inputs(input)).chain([draw]).collect()
    }

    pub fn objection(&self, draw: usize) -> Option<Renewal> {
        let is_named =
            |place: &&Place| self.wishes.renew.iter().any(|renew| renew.names(&self.object(place).id, &place.path));
        if self.places[draw].iter().any(is_named) {
            return Some(Renewal::Asked);
        }
        let examined = || {
            let mut values = self.deployed[draw].iter();
            let was_there = self.places[draw].iter().any(|place| place.deployed.is_some());
            let value =
                values.next().ok_or(if was_there { "the deployed value has another shape" } else { "it is new" })?;
            unless(values.next().is_none(), "it takes the place of several deployed values")?;
            unless(!self.broken.contains(&draw), "the deployed values are not related as the fresh ones are")?;
            unless(!self.inputs.hold(value), "the deployed value was given in the values or in the chart")?;
            unless(
                !self.may_be_unseen_digest(draw),
                "it may be a digest of a value beside it, and no `keep:` rule names it",
            )?;
            if let Some(hook) = self.unseen_holder(value) {
                return Err(format!("the hook {} holds it too, and is not shown to the post-renderer", hook.id));
            }
            self.places[draw].iter().try_for_each(|place| self.is_live(place, draw, value))?;
            if self.is_computable(draw) { Ok(()) } else { self.could_be_drawn_again(draw, value) }
        };
        examined().err().map(Renewal::Forced)
    }

    fn is_live(&self, place: &Place, draw: usize, value: &str) -> Cleared {
        let (object, reading) = (self.object(place), (draw, value.to_owned()));
        if !must_be_live(object) || !place.readings.contains(&reading) {
            return Ok(());
        }
        match self.facts.live.get(&object.id) {
            Some(Seen::Found(live)) => {
                let text = place.path.get(live).and_then(|value| value.as_str()).unwrap_or_default();
                unless(
                    place.pattern.find(text).contains(&reading),
                    &format!("{} holds another value in the cluster", object.id),
                )
            }
            Some(Seen::Missing) => Err(format!("{} is missing from the cluster", object.id)),
            Some(Seen::Unreadable(_)) | None => Err(format!("{} could not be read", object.id)),
        }
    }

    /// Whether the new chart, with the new values, could have drawn the deployed value.
    fn could_be_drawn_again(&self, draw: usize, value: &str) -> Cleared {
        let (Draw { first, second }, changes) = (&self.draws.draws[draw], &self.inputs.changes);
        let trace = self.facts.trace.as_ref().ok_or("nothing shows how it is drawn")?;
        unless(trace.shows_regeneration, "`helm template` cannot show what an upgrade draws anew")?;
        ShapeTest { facts: self.facts, trace, role: Role::Resource }.compare(value, first, second)?;
        if self.draws.draws[draw].is_pem() || self.draws.draws[draw].is_time() {
            return Ok(());
        }
        let stands_at = |text: &str, at: usize, part: &str| text.get(at..).is_some_and(|rest| rest.starts_with(part));
        let is_missing = |part: &str| {
            first.match_indices(part).any(|(at, _)| stands_at(second, at, part) && !stands_at(value, at, part))
        };
        // Single characters agree by chance, except at the ends, where a template joins them on.
        let joined =
            |part: &&str| part.len() > 1 || (!part.is_empty() && (first.starts_with(part) || first.ends_with(part)));
        unless(
            !changes.iter().map(|change| change.new.as_str()).filter(joined).any(is_missing),
            "it holds a value that changes",
        )?;
        let start = first.bytes().zip(second.bytes()).take_while(|(one, other)| one == other).count();
        let end = first.bytes().rev().zip(second.bytes().rev()).take_while(|(one, other)| one == other).count();
        let fixed = [first.get(..start), first.get(first.len() - end..)].into_iter().flatten();
        let mut fixed = fixed.filter(|part| part.trim_end_matches('=').len() >= 3 && !self.inputs.is_same_chart);
        unless(!fixed.any(is_missing), "a part of it that is not generated changes")?;

        // Without a chart nothing is traced, so the user's rule has to vouch for the usual hashes, and for no others.
        let is_vouched_for = |code: &str| {
            self.is_presumed()
                && !regex!(r"\b(sha512sum|adler32sum|b32enc|encryptAES|derivePassword|shuffle)\b").is_match(code)
        };
        if let Some(code) = self.opaque_code[draw].as_ref().filter(|code| !is_vouched_for(code)) {
            let reads_more = regex!(r"\b(lookup|tpl|Files|Revision)\b").is_match(code);
            let is_as_before = self.inputs.is_same_chart && !changes.iter().any(|change| code.contains(&change.key));
            unless(is_as_before && !reads_more, "it is computed from text that may have changed")?;
        }
        let Some(Hash::Sealed { input, .. }) = &self.hashes[draw] else { return Ok(()) };
        let was_hashed = |old: &str| {
            [Function::Sha256, Function::Sha1]
                .iter()
                .filter_map(|function| function.digest(old))
                .any(|digest| digest.starts_with(value))
        };
        let may_be_of_it = changes.iter().any(|change| {
            (change.new.len() > 2 && input.contains(&change.new))
                || (change.new.is_empty() && crate::mask::names_a_secret(&change.key))
                || was_hashed(&change.old)
        });
        unless(!may_be_of_it, "it is a hash of a value that changes")
    }

    /// Renews every draw that is related to one which is renewed.
    pub fn spread(&self, renewals: &mut [Option<Renewal>]) {
        let reasons: Vec<(usize, Renewal)> =
            renewals.iter().enumerate().filter_map(|(draw, renewal)| Some((draw, renewal.clone()?))).collect();
        for (cause, reason) in reasons {
            let place = self.places[cause][0];
            for draw in (0..renewals.len()).filter(|draw| self.groups[*draw] == self.groups[cause]) {
                match &reason {
                    Renewal::Asked => renewals[draw] = Some(Renewal::Asked),
                    Renewal::Forced(why) => drop(renewals[draw].get_or_insert_with(|| {
                        Renewal::Forced(format!("it belongs with {} of {}: {why}", place.path, self.object(place).id))
                    })),
                }
            }
        }
    }

    pub fn source(&self, draw: usize, renewal: Option<&Renewal>) -> Source {
        let deployed = self.deployed[draw].first().filter(|_| renewal.is_none()).map(|value| (*value).to_owned());
        match (&self.hashes[draw], deployed) {
            (Some(Hash::Computable(formula)), deployed) => Source::Computed { formula: formula.clone(), deployed },
            (_, Some(value)) if self.lasting.contains(&self.groups[draw]) => Source::Deployed(value),
            _ => Source::Fresh,
        }
    }

    pub fn fates(&self, renewals: &[Option<Renewal>], rewrite: &Rewrite) -> Vec<Fate> {
        let applied = rewrite.values(&self.draws.draws.iter().map(|draw| Some(draw.first.clone())).collect::<Vec<_>>());
        let renewal = |draw: usize| {
            if applied[draw].as_deref().is_some_and(|value| self.deployed[draw].iter().eq([&value])) {
                return None;
            }
            let reasons = self.with_inputs(draw).into_iter().filter_map(|input| renewals[input].clone());
            reasons
                .min_by_key(|reason| *reason != Renewal::Asked)
                .or(Some(Renewal::Forced("it is a hash of text that changes".into())))
        };
        let mut fates = Vec::new();
        // Without a chart, a field that no rule names is still kept along with one that belongs with it.
        let rides_along = |place: &Place| {
            let is_replaced = |draw: &usize| applied[*draw].as_ref() != Some(&self.draws.draws[*draw].first);
            self.is_presumed() && place.pattern.draws().iter().any(is_replaced)
        };
        for place in
            self.draws.places.iter().filter(|place| is_wanted(self.facts, place, self.draws) || rides_along(place))
        {
            for draw in place.pattern.draws().into_iter().filter(|_| place.deployed.is_some()) {
                let fate = Fate { id: self.object(place).id.clone(), path: place.path.clone(), renewal: renewal(draw) };
                if !fates.contains(&fate) {
                    fates.push(fate);
                }
            }
        }
        fates
    }
}

/// Whether the cluster is expected to have the object between upgrades.
pub fn must_be_live(object: &Object) -> bool {
    object.role() == Role::Resource || (object.is_applied_by_upgrade() && object.outlives_its_run())
}
