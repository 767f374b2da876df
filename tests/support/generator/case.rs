//! All that a seed decides: what is installed, with which draws, and what it is upgraded to.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use serde_json::Value;

use super::change::{CHANGES, Change};
use super::chart::{Chart, Draw, Part, Route};
use super::files::{self, Edition};
use super::objects::{Field, Objects};
use super::pick;
use super::place::{Form, Slot};
use super::source::Source;
use super::values::{TwinValues, Values};

pub struct Case {
    pub old: State,
    pub new: State,
    pub by_hand: Option<ByHand>,
    pub changes: Vec<Change>,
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
    Rotated { field: Field, password: String },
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
    pub fn of(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let chart = Chart::random(random);
        let old = State { values: Values::random(random, &chart), chart, outside: "amber-otter" };
        let deployed = old.instances().into_iter().filter_map(|Instance { id, draw, .. }| {
            let given = old.values.given.get(draw.name).cloned();
            Some((id, given.or_else(|| draw.source.sample(draw.length, random))?))
        });
        let deployed = deployed.collect();
        let lost_checksum = Source::Digested.sample(0, random).unwrap_or_default();
        let mut case = Self { new: old.clone(), old, by_hand: None, changes: Vec::new(), deployed, lost_checksum };
        let wanted = pick(random, &[0, 1, 1, 1, 1, 2, 2, 2]);
        while case.changes.len() < wanted {
            let change = pick(random, CHANGES);
            if !case.changes.contains(&change) && change.apply(&mut case, random).is_some() {
                case.changes.push(change);
            }
        }
        case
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
        for part in &self.chart.parts {
            for (scope, draw) in
                self.chart.scopes(part).into_iter().flat_map(|scope| part.draws.iter().map(move |draw| (scope, draw)))
            {
                let items = match draw.each {
                    Some(_) => self.values.users.iter().map(|user| format!("_{user}")).collect(),
                    None => vec![String::new()],
                };
                for item in items {
                    let slot = |(at, place): (usize, &_)| {
                        Slot::new(*place, scope, part.name, format!("{}{at}{item}", draw.name))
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
            || self.chart.draws().flat_map(|draw| &draw.places).any(|place| place.form == Form::DigestWithLookup)
    }
}

/// Enough to see what went wrong: the installed chart, and how the upgrade differs.
impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "changes: {:?}\nby hand: {:?}\ndeployed draws: {:?}", self.changes, self.by_hand, self.deployed)?;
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
