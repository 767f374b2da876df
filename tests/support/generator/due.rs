//! The stops that an upgrade has to make, and the few that it may make. They follow from the case alone.

use super::case::Case;
use super::outcome::Cause;
use super::place::Slot;
use super::stop::Stop;
use super::truth::{Fate, Truth};

/// Those that `--allow` lifts are among them.
pub fn stops(case: &Case, truths: &[Truth], is_helm_4: bool) -> Vec<Stop> {
    let mut stops: Vec<Stop> = truths.iter().filter_map(stop_for_fate).collect();
    stops.extend(stops_for_files(case, truths));
    if !is_helm_4 {
        stops.extend(stops_for_hooks(case, truths));
    }
    let (chart, values) = (&case.new.chart, &case.new.values);
    if let Some(mail) = &chart.mail {
        stops.extend(mail.due_stop(&values.mail));
    }
    if let Some(storage) = &chart.storage {
        stops.extend(storage.due_stops(&values.storage));
    }
    stops
}

fn stop_for_fate(truth: &Truth) -> Option<Stop> {
    match truth.fate {
        Fate::Stops(cause) => Some(Stop::due(cause, truth.targets.clone())),
        Fate::KeptOrStops(cause) => Some(Stop::open(cause, truth.targets.clone())),
        Fate::Given | Fate::Fresh | Fate::Kept | Fate::Replaced(_) | Fate::KeptOrReplaced(_) => None,
    }
}

/// Returns the stops that a deployed file of several lines may cause when it gets a line with a new draw.
fn stops_for_files(case: &Case, truths: &[Truth]) -> Vec<Stop> {
    let old_instances = case.old.instances();
    let old_slots: Vec<&Slot> = old_instances.iter().flat_map(|instance| &instance.slots).collect();
    let stays = |old: &Slot| truths.iter().flat_map(|truth| &truth.instance.slots).any(|new| new.id == old.id);

    let mut stops = Vec::new();
    for truth in truths.iter().filter(|truth| truth.fate == Fate::Fresh) {
        for slot in truth.instance.slots.iter().filter(|slot| slot.place.site.is_line()) {
            let old_lines: Vec<&Slot> = old_slots.iter().copied().filter(|old| old.field == slot.field).collect();
            if !old_lines.iter().all(|old| stays(old)) {
                // One line goes and another comes. That may be a renamed setting, so the design accepts a stop.
                stops.push(Stop::open(Cause::Exchanged, vec![slot.target()]));
            } else if !old_lines.is_empty() && slot.place.form.reshapes() {
                // No log shows the reshaped text, so nothing proves that only the new line moves between renders.
                stops.push(Stop::open(Cause::Unreadable, vec![slot.target()]));
            }
        }
    }
    stops
}

/// Returns the stops on Helm 3, which lets no post-renderer edit a hook. An upgrade that runs draws all in it anew.
fn stops_for_hooks(case: &Case, truths: &[Truth]) -> Vec<Stop> {
    let must_be_skipped =
        case.changes.is_empty() && truths.iter().all(|truth| matches!(truth.fate, Fate::Kept | Fate::Given));
    if must_be_skipped {
        return Vec::new();
    }
    // With the same values, only the render tells whether the upgrade may be skipped, which keeps all.
    let must_run = case.old.user_values() != case.new.user_values();

    let in_hooks: Vec<&Truth> = truths.iter().filter(|truth| is_drawn_in_hook(truth)).collect();
    let mut stops = Vec::new();
    for truth in truths.iter().filter(|truth| matches!(truth.fate, Fate::Kept | Fate::KeptOrStops(_) | Fate::Given)) {
        if is_drawn_in_hook(truth) && truth.is_drawn && must_run {
            stops.push(Stop::due(Cause::Hook, truth.targets.clone()));
        } else if in_hooks.iter().any(|other| shares_a_field(truth, other)) {
            // A field with a value of the hook has to come from Helm's own render, with all else that it holds.
            stops.push(Stop::open(Cause::Hook, truth.targets.clone()));
        }
    }
    stops
}

/// Tells whether each render gives a hook another text for this value, by a new draw or by a new salt.
fn is_drawn_in_hook(truth: &Truth) -> bool {
    let instance = &truth.instance;
    let mut in_secret = instance.slots.iter().filter(|slot| slot.place.site.is_in_secret());
    instance.part.is_hook && in_secret.any(|slot| truth.is_drawn || slot.place.form.is_salted())
}

fn shares_a_field(one: &Truth, other: &Truth) -> bool {
    one.targets.iter().any(|target| other.targets.contains(target))
}
