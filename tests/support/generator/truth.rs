//! What has to become of each draw. It follows from the case alone.

use super::case::{ByHand, Case, Instance};
use super::chart::Route;
use super::outcome::Cause;
use super::place::{Place, Slot};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// The user's values say what it is.
    Given,
    /// It is new, or no credential, so it has to be drawn.
    Fresh,
    Kept,
    /// Keeping it is right, and so is a stop or an announced replacement.
    MayGo(Cause),
    /// The new chart could not have drawn it.
    MustGo(Cause),
}

pub struct Truth<'a> {
    pub instance: Instance<'a>,
    pub fate: Fate,
    /// What it is unless it is drawn anew. Keys and certificates have none.
    pub value: Option<String>,
}

pub fn of(case: &Case, is_helm_4: bool) -> Vec<Truth<'_>> {
    let old = case.old.instances();
    let truths = case.new.instances().into_iter().map(|instance| {
        let given = case.new.values.given.get(instance.draw.name);
        let fate = match old.iter().find(|old| old.id == instance.id) {
            _ if given.is_some() => Fate::Given,
            Some(old) if instance.draw.is_credential() => fate_of_credential(case, old, &instance, is_helm_4),
            _ => Fate::Fresh,
        };
        let value = given.or(rotated(case, &instance)).or(case.deployed.get(&instance.id)).cloned();
        Truth { instance, fate, value }
    });
    truths.collect()
}

/// A reason to stop that lies in no single deployed credential.
pub fn general_cause(case: &Case, is_helm_4: bool) -> Option<Cause> {
    let (old, new) = (case.old.instances(), case.new.instances());
    let lacks = |all: &[Instance], one: &Instance| all.iter().all(|other| other.id != one.id);
    let added: Vec<&Instance> = new.iter().filter(|instance| lacks(&old, instance)).collect();
    let is_new_line = |instance: &&Instance| {
        case.old.chart.draws().all(|draw| draw.name != instance.draw.name)
            && instance.draw.places.iter().any(|place| place.site.is_line())
    };
    if has_unreachable_hook(case, is_helm_4) {
        Some(Cause::Hook)
    } else if !added.is_empty() && old.iter().any(|instance| lacks(&new, instance)) {
        Some(Cause::Exchanged)
    } else {
        added.iter().any(is_new_line).then_some(Cause::TextAround)
    }
}

fn fate_of_credential(case: &Case, old: &Instance, new: &Instance, is_helm_4: bool) -> Fate {
    let (draw, chart) = (new.draw, &case.new.chart);
    // A draw in an annotation may be the chart's way to restart pods, so it is not taken from there.
    let shows = |place: &Place| place.form.is_readable() && place.site.holds_credentials();
    let is_readable = draw.source.is_pem() || draw.places.iter().any(shows);
    let is_verbatim = |place: &Place| shows(place) && !(place.form.escapes() && draw.source.needs_escapes());
    let is_deleted =
        |slot: &Slot| matches!(&case.by_hand, Some(ByHand::Deleted(object)) if *object == slot.field.object);
    let was_deleted = new.slots.iter().any(is_deleted);
    let survives = |slot: &Slot| !is_deleted(slot) && slot.place.site.is_data() && is_verbatim(&slot.place);
    let has_new_neighbours = |place: &Place| {
        (chart.is_reworded && place.form.has_fixed_text()) || (chart.is_reversed && place.site.is_line())
    };

    if case.old.values.given.contains_key(draw.name) {
        Fate::MustGo(Cause::Withdrawn)
    } else if draw.route == Route::ReadBack && case.new.values.rotate {
        Fate::MustGo(Cause::RotationSwitch)
    } else if draw.route == Route::ReadBack && !was_deleted {
        Fate::Kept
    } else if draw.length != old.draw.length {
        let shows = is_readable && draw.source.width(draw.length) != draw.source.width(old.draw.length);
        if shows { Fate::MustGo(Cause::Longer) } else { Fate::MayGo(Cause::Longer) }
    } else if draw.source.is_certificate() && case.old.values.input != case.new.values.input {
        Fate::MustGo(Cause::NewHost)
    } else if was_deleted && !new.slots.iter().any(survives) {
        Fate::MayGo(Cause::Deleted)
    } else if rotated(case, new).is_some() && new.slots.len() > 1 {
        Fate::MayGo(Cause::PlacesDisagree)
    } else if !is_readable {
        Fate::MayGo(Cause::Unreadable)
    } else if has_unreachable_hook(case, is_helm_4) {
        Fate::MayGo(Cause::Hook)
    } else if draw.places.iter().any(has_new_neighbours) {
        Fate::MayGo(Cause::TextAround)
    } else if !draw.source.is_pem() && !draw.places.iter().any(is_verbatim) {
        Fate::MayGo(Cause::Escaped)
    } else {
        Fate::Kept
    }
}

fn rotated<'a>(case: &'a Case, instance: &Instance) -> Option<&'a String> {
    match &case.by_hand {
        Some(ByHand::Rotated { field, password }) if *field == instance.slots[0].field => Some(password),
        _ => None,
    }
}

/// Helm 3 shows hooks to no post-renderer. One that shares a draw with the manifest can cost all the others too.
fn has_unreachable_hook(case: &Case, is_helm_4: bool) -> bool {
    let hooks = case.new.chart.parts.iter().filter(|part| part.is_hook);
    !is_helm_4
        && hooks.flat_map(|part| &part.draws).flat_map(|draw| &draw.places).any(|place| place.site.is_in_secret())
}
