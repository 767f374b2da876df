//! Holds each draw in the cluster against its fate, and gathers the values for the twin's render.

use std::collections::BTreeSet;

use serde_json::Value;

use super::case::Case;
use super::objects::Objects;
use super::outcome::{Cause, Failure, Outcome};
use super::place::Slot;
use super::truth::{self, Fate, Truth};
use super::values::TwinValues;

/// What a trial saw. Live objects hold only the fields that the manifest sets.
pub struct Seen {
    pub installed: Objects,
    /// Live, after the changes by hand.
    pub before: Objects,
    pub after: Objects,
    pub was_skipped: bool,
    /// The plugin's JSON report, or null.
    pub report: Value,
}

impl Seen {
    pub fn wrong(&self, reason: String) -> Outcome {
        Outcome::Failed(if self.was_skipped { Failure::SkippedWrongly } else { Failure::AppliedOtherwise }, reason)
    }

    fn announces(&self, slot: &Slot) -> bool {
        let mut entries = ["renewed", "replaced"].into_iter().filter_map(|key| self.report[key].as_array()).flatten();
        entries.any(|entry| {
            entry["object"] == slot.field.object
                && entry["path"].as_str().is_some_and(|path| path.contains(&slot.field_name))
        })
    }
}

#[derive(Default)]
pub struct Draws {
    pub twin: TwinValues,
    /// The objects that hold a new draw or a new salt.
    pub redrawn: BTreeSet<String>,
    pub given_up: Option<Cause>,
}

pub fn stop(case: &Case, is_helm_4: bool, message: &str) -> Outcome {
    let causes = truth::of(case, is_helm_4).into_iter().filter_map(|truth| {
        let (Fate::MayGo(cause) | Fate::MustGo(cause)) = truth.fate else { return None };
        let is_named = truth.instance.slots.iter().any(|slot| message.contains(&slot.field_name));
        Some((!is_named, cause))
    });
    match causes.chain(truth::general_cause(case, is_helm_4).map(|cause| (false, cause))).min() {
        Some((_, cause)) => Outcome::Stopped(cause),
        None => Outcome::Failed(Failure::GaveUp, "it stopped, and each credential can be kept".into()),
    }
}

pub fn draws(case: &Case, is_helm_4: bool, seen: &Seen) -> Result<Draws, Outcome> {
    let truths = truth::of(case, is_helm_4);
    // The worst failure comes first, so that a lesser one cannot hide it.
    let is_lost = |truth: &&Truth| {
        !matches!(truth.fate, Fate::Given | Fate::Fresh)
            && has_moved(truth, seen)
            && !truth.instance.slots.iter().any(|slot| seen.announces(slot))
    };
    if let Some(lost) = truths.iter().find(is_lost).filter(|_| !seen.was_skipped) {
        return Err(Outcome::Failed(Failure::LostUnannounced, describe(lost, seen)));
    }

    let mut draws = Draws::default();
    draws.twin.outside = case.new.outside;
    for truth in &truths {
        if let Some(slot) = truth.instance.slots.iter().find(|slot| slot.text(&seen.after).is_none()) {
            return Err(seen.wrong(format!("{} lacks {}: {:?}", slot.field, slot.id, seen.after.get(&slot.field))));
        }
        match (truth.fate, has_moved(truth, seen)) {
            (Fate::Given, _) | (Fate::Kept | Fate::MayGo(_), false) => {
                draws.add(truth, truth.value.clone(), &seen.installed, seen)?
            }
            (Fate::Fresh | Fate::MustGo(_), false) => {
                return Err(seen.wrong(format!("not drawn: {}", describe(truth, seen))));
            }
            (_, true) if seen.was_skipped => return Err(seen.wrong(describe(truth, seen))),
            (Fate::Kept, true) => return Err(Outcome::Failed(Failure::GaveUp, describe(truth, seen))),
            (Fate::Fresh, true) => draws.add_new(case, truth, seen)?,
            (Fate::MayGo(cause) | Fate::MustGo(cause), true) => {
                draws.given_up = Some(draws.given_up.map_or(cause, |other| other.min(cause)));
                draws.add_new(case, truth, seen)?;
            }
        }
    }
    Ok(draws)
}

impl Draws {
    fn add_new(&mut self, case: &Case, truth: &Truth, seen: &Seen) -> Result<(), Outcome> {
        let (instance, value) = (&truth.instance, truth.instance.read(&seen.after));
        if let Some(value) = &value {
            if Some(value.len()) != instance.draw.source.width(instance.draw.length) {
                return Err(seen.wrong(format!("its call cannot draw that: {}", describe(truth, seen))));
            }
            if let Some((owner, _)) = case.deployed.iter().find(|(id, other)| *other == value && **id != instance.id) {
                return Err(seen.wrong(format!("{} took the value of {owner}", instance.id)));
            }
            if self.twin.draws.values().any(|other| other == value) {
                return Err(seen.wrong(format!("{} shares its value with another draw", instance.id)));
            }
        }
        self.redrawn.extend(instance.slots.iter().map(|slot| slot.field.object.clone()));
        self.add(truth, value, &seen.after, seen)
    }

    /// Where the value is not known, the twin gets the whole text of each slot from `texts`.
    fn add(&mut self, truth: &Truth, value: Option<String>, texts: &Objects, seen: &Seen) -> Result<(), Outcome> {
        for slot in &truth.instance.slots {
            let text = match &value {
                None => slot.text(texts).unwrap_or_default(),
                Some(password) if slot.place.form.is_salted() => {
                    let hash = slot.text(&seen.after).unwrap_or_default();
                    if !slot.place.form.verifies(hash, password) {
                        return Err(seen.wrong(format!("{} is no hash of {password:?}", slot.id)));
                    }
                    if slot.text(&seen.installed) != Some(hash) {
                        self.redrawn.insert(slot.field.object.clone());
                    }
                    hash
                }
                Some(_) => continue,
            };
            self.twin.texts.insert(slot.id.clone(), text.into());
        }
        self.twin.draws.extend(value.map(|value| (truth.instance.id.clone(), value)));
        Ok(())
    }
}

fn has_moved(truth: &Truth, seen: &Seen) -> bool {
    match truth.instance.read(&seen.after) {
        Some(value) => Some(value) != truth.value,
        None => truth.instance.slots.iter().all(|slot| slot.text(&seen.after) != slot.text(&seen.installed)),
    }
}

fn describe(truth: &Truth, seen: &Seen) -> String {
    let (id, fate, slot) = (&truth.instance.id, truth.fate, &truth.instance.slots[0]);
    format!("{id} ({fate:?}) in {} was {:?}, and is {:?}", slot.field, slot.text(&seen.before), slot.text(&seen.after))
}
