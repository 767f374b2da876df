//! Trying keys by rendering with them: first many markers at once, then fewer, then the deployed values themselves.

use std::collections::BTreeSet;

use base64::prelude::*;
use lazy_regex::regex;
use serde_json::{Map, Value};

use super::candidates::{self, Candidates, ValuesKey};
use super::{Pin, Pinning, Unpinned, probe, values_of};
use crate::chart::CallKind;
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::workload::rolls_pods;
use crate::manifest::{Id, Manifest, Object, Path, Position, Role, pair};
use crate::mask::secrets_in;
use crate::random_values::{Decision, LocatedValues, LoggedValueId, MovingField, Outcome, WhyVarying, pem};
use crate::verdict::facts::Facts;

const MOST_RENDERS: usize = 60;

/// Renders the upgrade with more values. A render that fails gives nothing.
type Render<'r> = &'r dyn Fn(&Map<String, Value>) -> Option<Manifest>;

/// A generated field that may stay as it is deployed.
struct Goal<'a> {
    place: &'a MovingField,
    object: &'a Object,
    wanted: String,
    candidates: Candidates,
}

impl Goal<'_> {
    fn field(&self) -> (Id, Path) {
        (self.object.id.clone(), self.place.path.clone())
    }

    fn is_met_in(&self, manifest: &Manifest) -> bool {
        text_in(manifest, self.object, &self.place.path).is_some_and(|text| text == self.wanted)
    }
}

fn text_in(manifest: &Manifest, object: &Object, path: &Path) -> Option<String> {
    let same = manifest.objects.iter().rfind(|other| other.id == object.id && other.role() == object.role())?;
    Some(object.id.text_at(path, path.get(&same.stored_tree())?))
}

struct Search<'a> {
    located: &'a LocatedValues,
    deployed: &'a [Option<String>],
    decision: &'a Decision,
    goals: Vec<Goal<'a>>,
    render: Render<'a>,
    renders_left: usize,
    pins: Vec<Pin>,
}

/// `facts` has the replay, and `deployed` the deployed text of each located field.
pub fn search(
    facts: &Facts,
    (located, deployed, decision): (&LocatedValues, &[Option<String>], &Decision),
    render: Render,
) -> Pinning {
    let replayed = located.texts_in(&facts.new);
    let goals = located.fields.iter().zip(deployed).zip(replayed).filter_map(|((place, deployed), replayed)| {
        let (object, draws) = (located.object(place), draws_of(located, place));
        let is_kept = match draws.is_empty() {
            true => place.is_for_credentials && replayed == *deployed,
            false => draws.iter().all(|draw| decision.kept.contains_key(draw)),
        };
        (is_kept && deployed.is_some() && object.is_applied_by_upgrade()).then(|| Goal {
            place,
            object,
            wanted: object.id.text_at(&place.path, &replayed.unwrap_or_default().into()),
            candidates: match hashes_a_given_value(located, place) {
                true => Candidates::default(),
                false => candidates::of_field(facts, &object.source, place.path.last_key()),
            },
        })
    });
    let (goals, pins) = (goals.collect(), Vec::new());
    let mut search = Search { located, deployed, decision, goals, render, renders_left: MOST_RENDERS, pins };
    search.try_markers(search.open_keys(|candidates| &candidates.texts));
    for key in search.open_keys(|candidates| &candidates.switches) {
        let fields = search.open().filter(|goal| goal.candidates.switches.contains(&key)).map(Goal::field).collect();
        search.accept(vec![Pin { key, value: true.into(), fields }]);
    }
    search.drop_half_pinned();
    search.conclude()
}

fn draws_of(located: &LocatedValues, field: &MovingField) -> Vec<LoggedValueId> {
    field.draws().into_iter().filter(|draw| located.kind(*draw) != CallKind::Hash).collect()
}

/// No key may take such a field's text. It is still pinned if it follows from the keys of other fields.
fn hashes_a_given_value(located: &LocatedValues, field: &MovingField) -> bool {
    field.pattern.slots().iter().any(|slot| {
        let input = located.call(slot.draw).input();
        let inside = &located[slot.draw].inputs;
        let is_salted = located.kind(slot.draw) == CallKind::Salted
            || (located.kind(slot.draw) == CallKind::Hash && !inside.is_empty());
        is_salted && inside.iter().all(|draw| located[*draw].text != input)
    })
}

impl<'a> Search<'a> {
    fn open(&self) -> impl Iterator<Item = &Goal<'a>> {
        self.goals.iter().filter(|goal| !self.pins.iter().any(|pin| pin.fields.contains(&goal.field())))
    }

    fn open_keys(&self, kind: fn(&Candidates) -> &Vec<ValuesKey>) -> Vec<ValuesKey> {
        let keys = self.open().flat_map(|goal| kind(&goal.candidates));
        BTreeSet::from_iter(keys.filter(|key| !self.pins.iter().any(|pin| pin.key == **key)).cloned())
            .into_iter()
            .collect()
    }

    fn render_with(&mut self, more: &[Pin]) -> Option<Manifest> {
        self.renders_left = self.renders_left.checked_sub(1)?;
        (self.render)(&values_of(&[&self.pins, more].concat()))
    }

    fn try_markers(&mut self, mut keys: Vec<ValuesKey>) {
        let open = self.open_keys(|candidates| &candidates.texts);
        keys.retain(|key| open.contains(key));
        if keys.is_empty() {
            return;
        }
        let marked = keys.iter().enumerate().map(|(at, key)| Pin {
            key: key.clone(),
            value: probe::marker(at).into(),
            fields: Vec::new(),
        });
        let probed = self.render_with(&Vec::from_iter(marked));
        let has_all_fields =
            |probed: &Manifest| self.open().all(|goal| text_in(probed, goal.object, &goal.place.path).is_some());
        let is_telling = probed.as_ref().is_some_and(has_all_fields);
        let found = probed.map(|probed| self.read_markers(&keys, &probed)).unwrap_or_default();
        if (found.is_empty() || self.accept(found)) && is_telling {
            return;
        }
        // Keys that work only together, as a certificate and its key do, stand side by side in the values.
        let parent = |key: &ValuesKey| key[..key.len() - 1].to_vec();
        let parents = BTreeSet::from_iter(keys.iter().map(parent));
        match (parents.len(), &keys[..]) {
            (_, [key]) => self.try_deployed_values(key),
            (1, _) => keys.iter().for_each(|key| self.try_markers(vec![key.clone()])),
            _ => parents
                .iter()
                .for_each(|own| self.try_markers(keys.iter().filter(|key| parent(key) == *own).cloned().collect())),
        }
    }

    fn read_markers(&self, keys: &[ValuesKey], probed: &Manifest) -> Vec<Pin> {
        let mut pins: Vec<Pin> = Vec::new();
        for goal in self.open().filter(|goal| !hashes_a_given_value(self.located, goal.place)) {
            let text = text_in(probed, goal.object, &goal.place.path).unwrap_or_default();
            for (number, value) in probe::values_that_give(&goal.wanted, &text, keys.len()) {
                match pins.iter_mut().find(|pin| pin.key == keys[number]) {
                    Some(pin) => pin.fields.push(goal.field()),
                    None => {
                        pins.push(Pin { key: keys[number].clone(), value: value.into(), fields: vec![goal.field()] })
                    }
                }
            }
        }
        pins
    }

    /// For a key whose value the chart checks or parses, so that no marker gets through.
    fn try_deployed_values(&mut self, key: &ValuesKey) {
        let nearest = self.open().filter(|goal| goal.candidates.texts.iter().take(2).any(|near| near == key));
        let trials: Vec<Pin> = nearest
            .flat_map(|goal| {
                [goal.wanted.clone(), BASE64_STANDARD.encode(&goal.wanted)].map(|value| Pin {
                    key: key.clone(),
                    value: value.into(),
                    fields: vec![goal.field()],
                })
            })
            .collect();
        let _ = trials.into_iter().any(|pin| self.accept(vec![pin]));
    }

    /// Takes the pins if a render with them gives a field of each as deployed, and changes nothing else.
    fn accept(&mut self, mut pins: Vec<Pin>) -> bool {
        let Some(trial) = pins.iter().all(|pin| !pin.fields.is_empty()).then(|| self.render_with(&pins)).flatten()
        else {
            return false;
        };
        let met: Vec<&Goal> = self.open().filter(|goal| goal.is_met_in(&trial)).collect();
        for pin in &mut pins {
            pin.fields.retain(|field| met.iter().any(|goal| goal.field() == *field));
        }
        if pins.iter().any(|pin| pin.fields.is_empty()) || !self.changes_only_draws(&trial) {
            return false;
        }
        // A field may follow from a key without showing its marker, as a digest does.
        for goal in met {
            if !pins.iter().any(|pin| pin.fields.contains(&goal.field())) {
                let nearest = pins.iter().position(|pin| goal.candidates.texts.contains(&pin.key));
                pins[nearest.unwrap_or(0)].fields.push(goal.field());
            }
        }
        self.pins.extend(pins);
        true
    }

    fn changes_only_draws(&self, trial: &Manifest) -> bool {
        let is_drawn = |position, path: &Path| {
            self.located.fields.iter().any(|field| field.position == position && field.path.0.starts_with(&path.0))
        };
        let is_checksum = |difference: &Difference| {
            difference.path.keys().contains(&"annotations")
                && difference.strings().is_some_and(|(_, new)| regex!("^[0-9a-f]{8,64}$").is_match(new))
        };
        Position::each().zip(pair(trial, &self.located.render.objects)).all(|(position, pair)| match pair.both() {
            _ if pair.object().role() == Role::Test => true,
            Some((tried, first)) => {
                fields_between(first, tried).iter().all(|moved| is_drawn(position, &moved.path) || is_checksum(moved))
            }
            None => pair.object().role() == Role::Hook && !self.located.renamed.is_empty(),
        })
    }

    /// A key whose certificate is still drawn anew would be worse than neither. So would a password that is pinned in
    /// one field and drawn for another.
    fn drop_half_pinned(&mut self) {
        let with_chain = |draw: LoggedValueId| {
            self.decision.groups.iter().find(|it| it.contains(&draw)).cloned().unwrap_or(vec![draw])
        };
        let related =
            |goal: &Goal| BTreeSet::from_iter(draws_of(self.located, goal.place).into_iter().flat_map(with_chain));
        loop {
            let is_half = |pin: &Pin| {
                let pinned: BTreeSet<LoggedValueId> =
                    self.goals.iter().filter(|it| pin.fields.contains(&it.field())).flat_map(related).collect();
                self.open().map(related).any(|open| !open.is_empty() && open.is_subset(&pinned))
            };
            let Some(at) = self.pins.iter().position(is_half) else { return };
            self.pins.remove(at);
        }
    }

    /// Two last renders with all keys together show what they pin, and what still moves.
    fn conclude(mut self) -> Pinning {
        let last = || (!self.pins.is_empty()).then(|| (self.render)(&values_of(&self.pins))).flatten();
        let is_proof = |last: &Manifest| {
            let is_pinned = |goal: &&Goal| self.pins.iter().any(|pin| pin.fields.contains(&goal.field()));
            self.changes_only_draws(last) && self.goals.iter().filter(is_pinned).all(|goal| goal.is_met_in(last))
        };
        let renders = last().filter(is_proof).and_then(|one| Some([one, last()?]));
        self.pins.retain(|_| renders.is_some());

        let mut pinning = Pinning { pins: self.pins, ..Pinning::default() };
        for (place, deployed) in self.located.fields.iter().zip(self.deployed) {
            let (object, path) = (self.located.object(place), &place.path);
            if !object.is_applied_by_upgrade() || (deployed.is_none() && !object.outlives_an_upgrade()) {
                continue;
            }
            pinning.generated.push((object.id.clone(), path.clone()));
            let text = object.id.text_at(path, &place.text.as_str().into());
            let is_file = text.trim().contains('\n') && pem::blocks(&text).next().is_none_or(|block| block.start() > 0);
            let is_inside_text =
                draws_of(self.located, place).iter().any(|it| self.located.kind(*it) == CallKind::Text)
                    && place
                        .pattern
                        .fixed_text()
                        .split('\0')
                        .any(|text| text.contains(char::is_alphabetic) && text.contains([' ', ',', ';']));
            let has_settings = is_file || (is_inside_text && secrets_in(&text).is_empty());
            pinning.files.extend(has_settings.then(|| (object.id.clone(), path.clone())));
            let settled = renders
                .as_ref()
                .map(|renders| renders.each_ref().map(|render| text_in(render, object, path)))
                .filter(|[one, other]| one == other);
            let why = match (place.is_for_credentials, settled) {
                _ if pinning.key_of(&object.id, path).is_some() => continue,
                _ if self.located.origin(place) == WhyVarying::MapOrder => Unpinned::Moves(WhyVarying::MapOrder),
                (true, Some(_)) if deployed.is_none() => continue,
                (true, _) if deployed.is_none() => Unpinned::NotDeployed,
                (true, _) if hashes_a_given_value(self.located, place) => Unpinned::HashOfGivenValue,
                (true, _) => match draws_of(self.located, place)
                    .iter()
                    .filter_map(|it| self.decision.outcomes.get(it))
                    .find(|it| **it != Outcome::Kept)
                {
                    Some(Outcome::Replaced(reason) | Outcome::Stops(reason)) => Unpinned::NotKept(reason.clone()),
                    _ => Unpinned::NoKey,
                },
                (false, Some([value, _])) => {
                    let restarts = path.starts_with(&["spec", "template"])
                        && deployed.is_some()
                        && value != *deployed
                        && rolls_pods(&object.id, &object.tree());
                    pinning.restart_once.extend(restarts.then(|| object.id.clone()));
                    continue;
                }
                (false, None) => Unpinned::Moves(self.located.origin(place)),
            };
            pinning.unpinned.push((object.id.clone(), path.clone(), why));
        }
        pinning.restart_once.dedup();
        pinning
    }
}

fn fields_between(one: &Object, other: &Object) -> Vec<Difference> {
    match one.canonical == other.canonical {
        true => Vec::new(),
        false => differences(&one.stored_tree(), &other.stored_tree(), ItemMatching::ByName),
    }
}
