//! This module searches for pins by rendering with candidate keys. It first tries markers in many keys at once, then in
//! fewer, and last the deployed values themselves.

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
use crate::random_values::{Decision, LocatedValues, LoggedValueId, Outcome, VaryingField, WhyVarying, pem};
use crate::verdict::facts::Facts;

/// The most renders that the search may try, not counting the two with which it concludes.
const MOST_RENDERS: usize = 60;

/// A function that renders the upgrade with more values on top of the user's. It returns `None` if the render fails.
type Render<'r> = &'r dyn Fn(&Map<String, Value>) -> Option<Manifest>;

/// A generated field that may stay as it is deployed, and for which a pin is sought.
struct Goal<'a> {
    field: &'a VaryingField,
    object: &'a Object,
    /// The text that the field is to have, with a Secret's base64 decoded.
    wanted: String,
    candidates: Candidates,
}

impl Goal<'_> {
    fn id_and_path(&self) -> (Id, Path) {
        (self.object.id.clone(), self.field.path.clone())
    }

    fn is_met_in(&self, manifest: &Manifest) -> bool {
        text_in(manifest, self.object, &self.field.path).is_some_and(|text| text == self.wanted)
    }
}

/// Returns the decoded text that a field of `object` has in another render.
fn text_in(manifest: &Manifest, object: &Object, path: &Path) -> Option<String> {
    let same = manifest.objects.iter().rfind(|other| other.id == object.id && other.role() == object.role())?;
    Some(object.id.text_at(path, path.get(&same.stored_tree())?))
}

/// The state of the search for pins.
struct PinSearch<'a> {
    located: &'a LocatedValues,
    /// The deployed text of each located field.
    deployed: &'a [Option<String>],
    decision: &'a Decision,
    goals: Vec<Goal<'a>>,
    render: Render<'a>,
    renders_left: usize,
    /// The pins that have been accepted so far.
    pins: Vec<Pin>,
}

/// Finds the pins for a chart's generated fields, and says which fields remain unpinned.
///
/// `facts.new` must be the replay, which is the render in which the chart's random calls were given their deployed
/// values. `deployed` has the deployed text of each located field.
pub fn search(
    facts: &Facts,
    (located, deployed, decision): (&LocatedValues, &[Option<String>], &Decision),
    render: Render,
) -> Pinning {
    let replayed = located.texts_in(&facts.new);
    let mut goals = Vec::new();
    for ((field, deployed), replayed) in located.fields.iter().zip(deployed).zip(replayed) {
        let (object, random_values) = (located.object(field), random_values_in(located, field));
        let is_kept = if random_values.is_empty() {
            field.is_for_credentials && replayed == *deployed
        } else {
            random_values.iter().all(|value| decision.kept.contains_key(value))
        };
        if is_kept && deployed.is_some() && object.is_applied_by_upgrade() {
            let wanted = object.id.text_at(&field.path, &replayed.unwrap_or_default().into());
            let candidates = if hashes_a_given_value(located, field) {
                Candidates::default()
            } else {
                candidates::of_field(facts, &object.source, field.path.last_key())
            };
            goals.push(Goal { field, object, wanted, candidates });
        }
    }
    let pins = Vec::new();
    let mut search = PinSearch { located, deployed, decision, goals, render, renders_left: MOST_RENDERS, pins };
    search.try_markers(search.open_keys(|candidates| &candidates.texts));
    for key in search.open_keys(|candidates| &candidates.switches) {
        let fields =
            search.open_goals().filter(|goal| goal.candidates.switches.contains(&key)).map(Goal::id_and_path).collect();
        search.accept(vec![Pin { key, value: true.into(), fields }]);
    }
    search.drop_half_pinned();
    search.conclude()
}

/// Returns the logged values in a field, leaving out digests.
fn random_values_in(located: &LocatedValues, field: &VaryingField) -> Vec<LoggedValueId> {
    field.value_ids().into_iter().filter(|logged| located.kind(*logged) != CallKind::Hash).collect()
}

/// Tells whether the field has a salted hash of something that is not simply a generated value, such as a password that
/// the user gives. No key may be given such a field's text. The field is still pinned if it follows from the keys of
/// other fields.
fn hashes_a_given_value(located: &LocatedValues, field: &VaryingField) -> bool {
    field.pattern.slots().iter().any(|slot| {
        let input = located.call(slot.value_id).input();
        let logged_inputs = &located[slot.value_id].inputs;
        let is_salted = located.kind(slot.value_id) == CallKind::Salted
            || (located.kind(slot.value_id) == CallKind::Hash && !logged_inputs.is_empty());
        is_salted && logged_inputs.iter().all(|logged| located[*logged].text != input)
    })
}

impl<'a> PinSearch<'a> {
    /// Returns the goals that no accepted pin meets yet.
    fn open_goals(&self) -> impl Iterator<Item = &Goal<'a>> {
        self.goals.iter().filter(|goal| !self.pins.iter().any(|pin| pin.fields.contains(&goal.id_and_path())))
    }

    /// Returns the candidate keys of the open goals that are not pinned yet, sorted and each once. `kind` chooses
    /// between texts and switches.
    fn open_keys(&self, kind: fn(&Candidates) -> &Vec<ValuesKey>) -> Vec<ValuesKey> {
        let keys = self.open_goals().flat_map(|goal| kind(&goal.candidates));
        BTreeSet::from_iter(keys.filter(|key| !self.pins.iter().any(|pin| pin.key == **key)).cloned())
            .into_iter()
            .collect()
    }

    /// Renders with the accepted pins and `more`. Returns `None` if the render fails, or if no renders are left.
    fn render_with(&mut self, more: &[Pin]) -> Option<Manifest> {
        self.renders_left = self.renders_left.checked_sub(1)?;
        (self.render)(&values_of(&[&self.pins, more].concat()))
    }

    /// Renders with a marker in each key, and tries the pins that the markers suggest. If that settles nothing, it
    /// splits the keys and tries each part.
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
            |probed: &Manifest| self.open_goals().all(|goal| text_in(probed, goal.object, &goal.field.path).is_some());
        let is_conclusive = probed.as_ref().is_some_and(has_all_fields);
        let found = probed.map(|probed| self.read_markers(&keys, &probed)).unwrap_or_default();
        if (found.is_empty() || self.accept(found)) && is_conclusive {
            return;
        }
        // Try again with fewer keys. They are grouped by their parent first, because keys that work only together, as a
        // certificate and its key do, are side by side in the values.
        let parent = |key: &ValuesKey| key[..key.len() - 1].to_vec();
        let parents = BTreeSet::from_iter(keys.iter().map(parent));
        match (parents.len(), &keys[..]) {
            (_, [key]) => self.try_deployed_values(key),
            (1, _) => {
                for key in &keys {
                    self.try_markers(vec![key.clone()]);
                }
            }
            _ => {
                for shared in &parents {
                    self.try_markers(keys.iter().filter(|key| parent(key) == *shared).cloned().collect());
                }
            }
        }
    }

    /// Returns the pins that a render with markers suggests. They are not proved yet.
    fn read_markers(&self, keys: &[ValuesKey], probed: &Manifest) -> Vec<Pin> {
        let mut pins: Vec<Pin> = Vec::new();
        for goal in self.open_goals().filter(|goal| !hashes_a_given_value(self.located, goal.field)) {
            let text = text_in(probed, goal.object, &goal.field.path).unwrap_or_default();
            for (number, value) in probe::values_that_give(&goal.wanted, &text, keys.len()) {
                match pins.iter_mut().find(|pin| pin.key == keys[number]) {
                    Some(pin) => pin.fields.push(goal.id_and_path()),
                    None => pins.push(Pin {
                        key: keys[number].clone(),
                        value: value.into(),
                        fields: vec![goal.id_and_path()],
                    }),
                }
            }
        }
        pins
    }

    /// Tries the deployed texts themselves as the key's value, plain and in base64. This is for a key whose value the
    /// chart checks or parses, so that no marker gets through.
    fn try_deployed_values(&mut self, key: &ValuesKey) {
        let nearest = self.open_goals().filter(|goal| goal.candidates.texts.iter().take(2).any(|near| near == key));
        let trials: Vec<Pin> = nearest
            .flat_map(|goal| {
                [goal.wanted.clone(), BASE64_STANDARD.encode(&goal.wanted)].map(|value| Pin {
                    key: key.clone(),
                    value: value.into(),
                    fields: vec![goal.id_and_path()],
                })
            })
            .collect();
        for pin in trials {
            if self.accept(vec![pin]) {
                break;
            }
        }
    }

    /// Accepts the pins if a render with them gives at least one field of each as it is deployed, and changes nothing
    /// else. Tells whether they were accepted.
    fn accept(&mut self, mut pins: Vec<Pin>) -> bool {
        if pins.iter().any(|pin| pin.fields.is_empty()) {
            return false;
        }
        let Some(trial) = self.render_with(&pins) else { return false };
        let met: Vec<&Goal> = self.open_goals().filter(|goal| goal.is_met_in(&trial)).collect();
        for pin in &mut pins {
            pin.fields.retain(|field| met.iter().any(|goal| goal.id_and_path() == *field));
        }
        if pins.iter().any(|pin| pin.fields.is_empty()) || !self.changes_only_generated_fields(&trial) {
            return false;
        }
        // A field may follow from a key without showing its marker, as a digest does.
        for goal in met {
            if !pins.iter().any(|pin| pin.fields.contains(&goal.id_and_path())) {
                let nearest = pins.iter().position(|pin| goal.candidates.texts.contains(&pin.key));
                pins[nearest.unwrap_or(0)].fields.push(goal.id_and_path());
            }
        }
        self.pins.extend(pins);
        true
    }

    /// Tells whether `trial` differs from the render without pins only in generated fields, checksums, tests, and hooks
    /// with generated names.
    fn changes_only_generated_fields(&self, trial: &Manifest) -> bool {
        let is_generated = |position, path: &Path| {
            self.located.fields.iter().any(|field| field.position == position && field.path.0.starts_with(&path.0))
        };
        let is_checksum = |difference: &Difference| {
            difference.path.keys().contains(&"annotations")
                && difference.strings().is_some_and(|(_, new)| regex!("^[0-9a-f]{8,64}$").is_match(new))
        };
        Position::each().zip(pair(trial, &self.located.render.objects)).all(|(position, pair)| match pair.both() {
            _ if pair.object().role() == Role::Test => true,
            Some((tried, first)) => fields_between(first, tried)
                .iter()
                .all(|difference| is_generated(position, &difference.path) || is_checksum(difference)),
            None => pair.object().role() == Role::Hook && !self.located.renamed.is_empty(),
        })
    }

    /// Removes the pins that fix only a part of a credential. A pinned key whose certificate is still generated anew
    /// would be worse than pinning neither. So would a password that is pinned in one field and generated for another.
    fn drop_half_pinned(&mut self) {
        let with_chain = |logged: LoggedValueId| {
            self.decision.groups.iter().find(|it| it.contains(&logged)).cloned().unwrap_or(vec![logged])
        };
        let related = |goal: &Goal| {
            BTreeSet::from_iter(random_values_in(self.located, goal.field).into_iter().flat_map(with_chain))
        };
        loop {
            let is_half_pinned = |pin: &Pin| {
                let pinned: BTreeSet<LoggedValueId> =
                    self.goals.iter().filter(|it| pin.fields.contains(&it.id_and_path())).flat_map(related).collect();
                self.open_goals().map(related).any(|open| !open.is_empty() && open.is_subset(&pinned))
            };
            let Some(at) = self.pins.iter().position(is_half_pinned) else { return };
            self.pins.remove(at);
        }
    }

    /// Returns the result of the search. Two last renders with all pins together show what they pin, and what still
    /// differs between renders. If those renders fail or do not prove the pins, all pins are dropped.
    fn conclude(mut self) -> Pinning {
        let render_pinned = || if self.pins.is_empty() { None } else { (self.render)(&values_of(&self.pins)) };
        let is_proof = |last: &Manifest| {
            let is_pinned = |goal: &&Goal| self.pins.iter().any(|pin| pin.fields.contains(&goal.id_and_path()));
            self.changes_only_generated_fields(last)
                && self.goals.iter().filter(is_pinned).all(|goal| goal.is_met_in(last))
        };
        let renders = render_pinned().filter(is_proof).and_then(|one| Some([one, render_pinned()?]));
        if renders.is_none() {
            self.pins.clear();
        }

        let mut pinning = Pinning { pins: self.pins, ..Pinning::default() };
        for (field, deployed) in self.located.fields.iter().zip(self.deployed) {
            let (object, path) = (self.located.object(field), &field.path);
            if !object.is_applied_by_upgrade() || (deployed.is_none() && !object.outlives_an_upgrade()) {
                continue;
            }
            pinning.generated.push((object.id.clone(), path.clone()));
            let text = object.id.text_at(path, &field.text.as_str().into());
            let is_file = text.trim().contains('\n') && pem::blocks(&text).next().is_none_or(|block| block.start() > 0);
            let is_inside_text =
                random_values_in(self.located, field).iter().any(|it| self.located.kind(*it) == CallKind::Text)
                    && field
                        .pattern
                        .fixed_text()
                        .split('\0')
                        .any(|text| text.contains(char::is_alphabetic) && text.contains([' ', ',', ';']));
            let has_settings = is_file || (is_inside_text && secrets_in(&text).is_empty());
            if has_settings {
                pinning.files.push((object.id.clone(), path.clone()));
            }
            // The field has settled if both renders with the pins give it the same text.
            let settled = renders
                .as_ref()
                .map(|renders| renders.each_ref().map(|render| text_in(render, object, path)))
                .filter(|[one, other]| one == other);
            let why = match (field.is_for_credentials, settled) {
                _ if pinning.key_of(&object.id, path).is_some() => continue,
                _ if self.located.origin(field) == WhyVarying::MapOrder => Unpinned::Moves(WhyVarying::MapOrder),
                (true, Some(_)) if deployed.is_none() => continue,
                (true, _) if deployed.is_none() => Unpinned::NotDeployed,
                (true, _) if hashes_a_given_value(self.located, field) => Unpinned::HashOfGivenValue,
                (true, _) => match random_values_in(self.located, field)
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
                    if restarts {
                        pinning.restart_once.push(object.id.clone());
                    }
                    continue;
                }
                (false, None) => Unpinned::Moves(self.located.origin(field)),
            };
            pinning.unpinned.push((object.id.clone(), path.clone(), why));
        }
        pinning.restart_once.dedup();
        pinning
    }
}

fn fields_between(one: &Object, other: &Object) -> Vec<Difference> {
    if one.canonical == other.canonical {
        return Vec::new();
    }
    differences(&one.stored_tree(), &other.stored_tree(), ItemMatching::ByName)
}
