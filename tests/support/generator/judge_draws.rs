//! Holds each draw in the cluster against its fate, and gathers the values for the twin's render.

use std::collections::BTreeSet;

use super::case::Case;
use super::objects::Objects;
use super::outcome::{Cause, Failure, Outcome};
use super::report::Report;
use super::truth::{Fate, Truth};
use super::values::TwinValues;

/// What a trial saw. Live objects hold only the fields that the manifest sets.
pub struct Seen {
    pub installed: Objects,
    /// Live, after the changes by hand.
    pub before: Objects,
    pub after: Objects,
    pub was_skipped: bool,
    pub report: Report,
}

impl Seen {
    pub fn wrong(&self, reason: String) -> Outcome {
        Outcome::Failed(if self.was_skipped { Failure::SkippedWrongly } else { Failure::AppliedOtherwise }, reason)
    }
}

#[derive(Default)]
pub struct Draws {
    pub twin: TwinValues,
    /// The objects that hold a new draw or a new salt.
    pub redrawn: BTreeSet<String>,
    pub given_up: Option<Cause>,
}

/// Returns the failure if an upgrade that ran gave a deployed credential another value, and did not say so.
pub fn unannounced_loss(truths: &[Truth], seen: &Seen) -> Option<Outcome> {
    if seen.was_skipped {
        return None;
    }
    let lost = truths.iter().find(|truth| {
        let is_deployed = !matches!(truth.fate, Fate::Given | Fate::Fresh);
        is_deployed && is_drawn_anew(truth, seen) && !seen.report.announces(&truth.targets)
    })?;
    Some(Outcome::Failed(Failure::LostUnannounced, describe(lost, seen)))
}

/// Judges an upgrade that missed no stop. So `--allow` lifted the stop of each draw that has one as its fate.
pub fn draws(case: &Case, truths: &[Truth], seen: &Seen) -> Result<Draws, Outcome> {
    let mut draws = Draws::default();
    draws.twin.outside = case.new.outside;
    for truth in truths {
        if let Some(slot) = truth.instance.slots.iter().find(|slot| slot.text(&seen.after).is_none()) {
            return Err(seen.wrong(format!("{} lacks {}: {:?}", slot.field, slot.id, seen.after.get(&slot.field))));
        }
        match (truth.fate, is_drawn_anew(truth, seen)) {
            (Fate::Given, _) | (Fate::Kept | Fate::KeptOrStops(_) | Fate::KeptOrReplaced(_), false) => {
                draws.add(truth, truth.value.clone(), &seen.installed, seen)?
            }
            (Fate::Fresh | Fate::Replaced(_) | Fate::Stops(_), false) => {
                return Err(seen.wrong(format!("not drawn: {}", describe(truth, seen))));
            }
            (_, true) if seen.was_skipped => return Err(seen.wrong(describe(truth, seen))),
            (Fate::Kept | Fate::KeptOrStops(_), true) => {
                return Err(Outcome::Failed(Failure::ReplacedNeedlessly, describe(truth, seen)));
            }
            (Fate::Fresh | Fate::Stops(_), true) => draws.add_new(case, truth, seen)?,
            (Fate::Replaced(cause) | Fate::KeptOrReplaced(cause), true) => {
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
            if !instance.draw.source.is_short() {
                self.check_is_unique(case, truth, value).map_err(|reason| seen.wrong(reason))?;
            }
        }
        self.redrawn.extend(instance.slots.iter().map(|slot| slot.field.object.clone()));
        self.add(truth, value, &seen.after, seen)
    }

    fn check_is_unique(&self, case: &Case, truth: &Truth, value: &str) -> Result<(), String> {
        let id = &truth.instance.id;
        if let Some((owner, _)) = case.deployed.iter().find(|(owner, other)| *other == value && *owner != id) {
            return Err(format!("{id} took the value of {owner}"));
        }
        if self.twin.draws.values().any(|other| other == value) {
            return Err(format!("{id} shares its value with another draw"));
        }
        Ok(())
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

fn is_drawn_anew(truth: &Truth, seen: &Seen) -> bool {
    // A short draw may come out as it was, so one that has to be drawn counts as drawn, whatever its value is.
    if truth.instance.draw.source.is_short() && matches!(truth.fate, Fate::Fresh | Fate::Replaced(_)) {
        return true;
    }
    match truth.instance.read(&seen.after) {
        Some(value) => Some(value) != truth.value,
        None => truth.instance.slots.iter().all(|slot| slot.text(&seen.after) != slot.text(&seen.installed)),
    }
}

fn describe(truth: &Truth, seen: &Seen) -> String {
    let (id, fate, slot) = (&truth.instance.id, truth.fate, &truth.instance.slots[0]);
    format!("{id} ({fate:?}) in {} was {:?}, and is {:?}", slot.field, slot.text(&seen.before), slot.text(&seen.after))
}
