//! All that a seed decides: what is installed, with which draws, and what it is upgraded to.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use serde_json::Value;

use super::change::{CHANGES, Change};
use super::chart::{Chart, Draw, Part, Route};
use super::files::{self, Edition};
use super::objects::{Field, Objects};
use super::place::{Form, Slot};
use super::source::Source;
use super::stop::Target;
use super::values::{TwinValues, Values};
use super::{due, one_in, pick, truth};

/// A round has a seed for each change, and six seeds that change nothing, which is the case that a skip is for.
pub const SEEDS_PER_ROUND: u64 = CHANGES.len() as u64 + 6;

pub struct Case {
    pub old: State,
    pub new: State,
    pub by_hand: Option<ByHand>,
    pub changes: Vec<Change>,
    /// What the upgrade names with `--allow`.
    pub allowed: Vec<Target>,
    /// What the install drew or was given, by instance. Keys and certificates are left to Helm.
    pub deployed: BTreeMap<String, String>,
    lost_checksum: String,
}

#[derive(Clone)]
pub struct State {
    pub chart: Chart,
    pub values: Values,
    /// The word in a ConfigMap outside the release.
    pub outside: &'static str,
}

#[derive(Debug)]
pub enum ByHand {
    Rotated {
        field: Field,
        password: String,
    },
    /// One key of a Secret was removed.
    Removed(Field),
    /// A whole Secret was deleted.
    Deleted(String),
}

/// A draw as rendered, for one alias and one item of a loop.
pub struct Instance<'a> {
    pub id: String,
    pub part: &'a Part,
    pub draw: &'a Draw,
    pub slots: Vec<Slot>,
}

impl Case {
    /// Seeds take their first change from the list in turn, so that each round of seeds tries every change.
    pub fn of(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let Some(first) = CHANGES.get((seed % SEEDS_PER_ROUND) as usize) else { return Self::unchanged(random) };
        let mut case = Self::unchanged(random);
        while first.apply(&mut case, random).is_none() {
            case = Self::unchanged(random);
        }
        let wanted = pick(random, &[1, 2]);
        while case.changes.len() < wanted {
            let second = pick(random, CHANGES);
            if second != *first {
                second.apply(&mut case, random);
            }
        }
        case.allowed = case.choose_allowed(random);
        case
    }

    fn unchanged(random: &mut Rng) -> Self {
        let chart = Chart::random(random);
        let old = State { values: Values::random(random, &chart), chart, outside: "amber-otter" };
        let deployed = old.instances().into_iter().filter_map(|Instance { id, draw, .. }| {
            let given = old.values.given.get(draw.name).cloned();
            Some((id, given.or_else(|| draw.source.sample(draw.length, random))?))
        });
        let deployed = deployed.collect();
        let lost_checksum = Source::Digested.sample(0, random).unwrap_or_default();
        Self { new: old.clone(), old, by_hand: None, changes: Vec::new(), allowed: Vec::new(), deployed, lost_checksum }
    }

    /// Chooses for each stop that can be allowed whether `--allow` names it, something beside it, or nothing.
    fn choose_allowed(&self, random: &mut Rng) -> Vec<Target> {
        // The two Helms differ only in the stops for hooks, and none of those can be allowed.
        let stops = due::stops(self, &truth::of(self, true), true);
        let mut allowed = Vec::new();
        for stop in stops.iter().filter(|stop| stop.can_be_allowed()) {
            let target = &stop.targets[0];
            // The report has one entry for a field, so it cannot show that one of two stops there was lifted.
            let is_shared = stops.iter().filter(|other| other.targets.contains(target)).count() > 1;
            if one_in(random, 3) && !is_shared {
                allowed.push(target.clone());
            } else if one_in(random, 4) {
                allowed.push(match target.key {
                    Some(_) => Target::key(target.object.clone(), "other"),
                    None => Target::object(format!("{}-other", target.object)),
                });
            }
        }
        allowed
    }

    /// Tells whether the new chart stores a draw under another key than the old one.
    pub fn has_moved_key(&self) -> bool {
        let has_moved =
            |old: &Draw| self.new.chart.draws().any(|new| new.name == old.name && new.places[0] != old.places[0]);
        self.old.chart.draws().any(has_moved)
    }

    pub fn values_to_install_twin(&self) -> TwinValues {
        let State { chart, values, outside } = &self.old;
        // The chart draws again when it includes a file for a checksum, so that digest is of no known text.
        let draws_again = |draw: &Draw| draw.route != Route::Remembered && !values.given.contains_key(draw.name);
        let parts = chart.parts.iter().filter(|part| part.draws.iter().any(draws_again));
        let checksums =
            parts.flat_map(|part| chart.scopes(part).into_iter().map(|scope| format!("{scope}/{}", part.name)));
        let texts = checksums.map(|id| (id, self.lost_checksum.clone())).collect();
        TwinValues { draws: self.deployed.clone(), texts, outside, installing: true }
    }
}

impl Instance<'_> {
    /// The draw, from the first place that spells it. The twin's render checks the others.
    pub fn read(&self, objects: &Objects) -> Option<String> {
        let mut slots = self.slots.iter().filter(|_| !self.draw.source.is_pem());
        slots.find_map(|slot| slot.place.form.read(slot.text(objects)?))
    }
}

impl State {
    pub fn instances(&self) -> Vec<Instance<'_>> {
        let mut instances = Vec::new();
        for part in self.chart.parts.iter().filter(|part| !part.is_optional || self.values.has_optional_part) {
            for (scope, draw) in
                self.chart.scopes(part).into_iter().flat_map(|scope| part.draws.iter().map(move |draw| (scope, draw)))
            {
                let items = match draw.each {
                    Some(_) => self.values.users.iter().map(|user| format!("_{user}")).collect(),
                    None => vec![String::new()],
                };
                for item in items {
                    let slot = |(at, place): (usize, &_)| {
                        Slot::new(*place, scope, part.name, format!("{}{item}", draw.key(at)))
                    };
                    let slots = draw.places.iter().enumerate().map(slot).collect();
                    instances.push(Instance { id: format!("{scope}/{}{item}", draw.name), part, draw, slots });
                }
            }
        }
        instances
    }

    pub fn user_values(&self) -> Value {
        self.values.to_json(&self.chart)
    }

    pub fn looks_outside(&self) -> bool {
        self.chart.parts.iter().any(|part| part.has_lookup_checksum)
            || self.chart.has_form(|form| form == Form::DigestWithLookup)
    }
}

/// Enough to see what went wrong: the installed chart, and how the upgrade differs.
impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "changes: {:?}\nby hand: {:?}\ndeployed draws: {:?}", self.changes, self.by_hand, self.deployed)?;
        writeln!(out, "allowed: {:?}", self.allowed)?;
        writeln!(out, "old values: {}\nnew values: {}", self.old.user_values(), self.new.user_values())?;
        let [old, new] = [&self.old, &self.new].map(|state| files::of(&state.chart, Edition::Real));
        for (name, text) in &new {
            match old.get(name) {
                Some(old) if old == text => writeln!(out, "==> {name}\n{text}")?,
                old => {
                    let lines = similar::TextDiff::from_lines(old.map_or("", String::as_str), text.as_str());
                    writeln!(out, "==> {name}, changed\n{}", lines.unified_diff().context_radius(1000))?
                }
            }
        }
        Ok(())
    }
}
