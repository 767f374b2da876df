//! What has to become of each draw. It follows from the case alone, by the table in docs/keep.md.

use super::case::{ByHand, Case, Instance};
use super::chart::{Binding, Chart, Draw, Route};
use super::files::{self, Edition, Files};
use super::outcome::Cause;
use super::place::{Form, Slot};
use super::stop::Target;

/// The last two fates leave two outcomes open. Each use of them says why the design does not decide.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// The user's values say what it is.
    Given,
    /// It is new, or no credential, so it has to be drawn.
    Fresh,
    Kept,
    /// It has to be drawn anew, and the report has to say so.
    Replaced(Cause),
    Stops(Cause),
    KeptOrStops(Cause),
    KeptOrReplaced(Cause),
}

pub struct Truth<'a> {
    pub instance: Instance<'a>,
    pub fate: Fate,
    /// What it is unless it is drawn anew. Keys and certificates have none.
    pub value: Option<String>,
    /// Its places in the deployed release and in the new one, the deployed ones first.
    pub targets: Vec<Target>,
    /// Whether the new render calls the random function. It does not for a password that is given or read back.
    pub is_drawn: bool,
}

pub fn of(case: &Case, is_helm_4: bool) -> Vec<Truth<'_>> {
    let old_instances = case.old.instances();
    let mut truths = Vec::new();
    for instance in case.new.instances() {
        let old = old_instances.iter().find(|old| old.id == instance.id);
        let given = case.new.values.given.get(instance.draw.name);
        let credential = old.map(|old| Credential { case, old, new: &instance, is_helm_4 });
        let fate = match &credential {
            _ if given.is_some() => Fate::Given,
            Some(credential) if instance.draw.is_credential() => credential.fate(),
            _ => Fate::Fresh,
        };
        let is_drawn = given.is_none() && !credential.is_some_and(|credential| credential.is_read_back());
        let value = given.or(rotated(case, &instance)).or(case.deployed.get(&instance.id)).cloned();
        let mut targets = Vec::new();
        for slot in old.into_iter().chain([&instance]).flat_map(|instance| &instance.slots) {
            if !targets.contains(&slot.target()) {
                targets.push(slot.target());
            }
        }
        truths.push(Truth { instance, fate, value, targets, is_drawn });
    }
    truths
}

/// A draw that both the deployed release and the new one have.
struct Credential<'a> {
    case: &'a Case,
    old: &'a Instance<'a>,
    new: &'a Instance<'a>,
    is_helm_4: bool,
}

impl Credential<'_> {
    /// The first reason that applies decides.
    fn fate(&self) -> Fate {
        let (case, draw) = (self.case, self.new.draw);
        let has_one_place = self.new.slots.len() == 1;
        if case.old.values.given.contains_key(draw.name) {
            return Fate::Stops(Cause::Withdrawn);
        }
        if draw.source.is_certificate() && case.old.values.input != case.new.values.input {
            return Fate::Replaced(Cause::NewHost);
        }
        if has_one_place && self.is_removed_by_hand(&self.old.slots[0]) {
            return Fate::Fresh;
        }
        if has_one_place && self.has_other_key() {
            return Fate::Stops(Cause::Moved);
        }
        self.fate_by_rotation_switch()
            .or_else(|| self.fate_after_deletion())
            .or_else(|| self.fate_after_rotation_by_hand())
            .unwrap_or_else(|| self.fate_of_untouched())
    }

    fn fate_by_rotation_switch(&self) -> Option<Fate> {
        if self.new.draw.route != Route::ReadBack || !self.is_switched_to_rotate() {
            return None;
        }
        let (old, new) = (&self.case.old.chart, &self.case.new.chart);
        if !self.case.new.values.rotate && differs_on_record(old, new) {
            // A new version of a chart may change its defaults, and nobody asked for a rotation by that.
            return None;
        }
        if !self.lookup_finds_it() {
            // The switch asks for a new value, but it turns nothing off, since the lookup fails anyway.
            return Some(Fate::KeptOrReplaced(Cause::RotationSwitch));
        }
        if !self.case.new.values.rotate && templates(old, "charts/") != templates(new, "charts/") {
            // The subchart has other templates under the same version. No record shows that.
            return Some(Fate::KeptOrReplaced(Cause::RotationSwitch));
        }
        Some(Fate::Replaced(Cause::RotationSwitch))
    }

    /// Returns `None` if no place was deleted, or if a Secret or ConfigMap that is left spells the value.
    fn fate_after_deletion(&self) -> Option<Fate> {
        let (deleted, left): (Vec<&Slot>, Vec<&Slot>) = self.old.slots.iter().partition(|slot| self.is_deleted(slot));
        let left_in_data: Vec<&Slot> = left.iter().copied().filter(|slot| slot.place.site.is_data()).collect();
        if deleted.is_empty() || left_in_data.iter().any(|slot| slot.place.spells_credential()) {
            return None;
        }
        let was_spelled = deleted.iter().any(|slot| slot.place.spells_credential()) || self.new.draw.source.is_pem();
        let is_left_anywhere = left.iter().any(|slot| slot.place.site.holds_credentials());
        match (was_spelled, left_in_data.is_empty()) {
            (true, true) => Some(Fate::Replaced(Cause::Deleted)),
            // Only a digest, a cut or an authority is left. The design does not say whether that counts as a place.
            (true, false) => Some(Fate::KeptOrReplaced(Cause::Deleted)),
            (false, _) if !is_left_anywhere => Some(Fate::Replaced(Cause::Deleted)),
            (false, _) => None,
        }
    }

    fn fate_after_rotation_by_hand(&self) -> Option<Fate> {
        rotated(self.case, self.new)?;
        let other_places = &self.new.draw.places[1..];
        if other_places.iter().any(|place| place.spells_credential()) && !self.is_read_back() {
            return Some(Fate::Stops(Cause::PlacesDisagree));
        }
        if other_places.iter().any(|place| place.site.holds_credentials() || place.form == Form::Url) {
            // The chart computes the other places from the new password. So it is kept, but the old one leaves them.
            return Some(Fate::KeptOrStops(Cause::PlacesDisagree));
        }
        Some(Fate::Kept)
    }

    /// Returns the fate of a credential that is deployed as the chart made it.
    fn fate_of_untouched(&self) -> Fate {
        let (old, new) = (self.old.draw, self.new.draw);
        if self.is_read_back() {
            Fate::Kept
        } else if new.source != old.source {
            Fate::Stops(Cause::OtherKeyType)
        } else if new.source.is_certificate() && self.new.part.is_hook && !self.is_helm_4 {
            // Helm 3 draws all in a hook anew, so only a skip keeps it. The twin shows whether a skip was right.
            Fate::KeptOrReplaced(Cause::Hook)
        } else if new.source.is_pem() {
            Fate::Kept
        } else if !new.places.iter().any(|place| place.spells_credential()) {
            fate_of_unspelled(old, new)
        } else if new.source.width(new.length) != old.source.width(old.length) {
            Fate::Stops(Cause::Longer)
        } else if self.case.new.chart.is_reworded && is_found_by_text_before_it(new) {
            // The old chart cannot be rendered, so nothing proves where the old text ends and the value begins.
            Fate::KeptOrStops(Cause::TextAround)
        } else {
            Fate::Kept
        }
    }

    /// Tells whether the new render takes the value from the cluster, and so draws none.
    fn is_read_back(&self) -> bool {
        self.new.draw.route == Route::ReadBack && self.lookup_finds_it() && !self.is_switched_to_rotate()
    }

    fn lookup_finds_it(&self) -> bool {
        let slot = &self.old.slots[0];
        !self.is_deleted(slot) && !self.is_removed_by_hand(slot) && !self.has_other_key()
    }

    fn is_switched_to_rotate(&self) -> bool {
        self.case.new.values.rotate || self.case.new.chart.rotates_by_default
    }

    fn has_other_key(&self) -> bool {
        self.old.slots[0].field != self.new.slots[0].field
    }

    fn is_deleted(&self, slot: &Slot) -> bool {
        matches!(&self.case.by_hand, Some(ByHand::Deleted(object)) if *object == slot.field.object)
    }

    fn is_removed_by_hand(&self, slot: &Slot) -> bool {
        matches!(&self.case.by_hand, Some(ByHand::Removed(field)) if *field == slot.field)
    }
}

/// Tells whether a prefix touches the value in some place, or if a URL's user name is all that shows where it begins.
fn is_found_by_text_before_it(draw: &Draw) -> bool {
    let mut spelled = draw.places.iter().filter(|place| place.spells_credential());
    spelled.clone().any(|place| place.form == Form::Prefixed) || spelled.all(|place| place.form == Form::Url)
}

/// Returns the fate of a draw of which only a digest, a cut or another case is stored as a credential.
fn fate_of_unspelled(old: &Draw, new: &Draw) -> Fate {
    let form = new.places[0].form;
    let takes_only_literals = form.reshapes() || matches!(form, Form::Digest(_));
    if new.binding == Binding::Inline && takes_only_literals {
        // A step that takes only literals counts as part of the draw if it follows the call. The design does not say
        // whether it still does with a helper or a default between them.
        if new.route != Route::Direct || new.fallback.is_some() || !new.source.is_one_call() {
            return Fate::KeptOrStops(Cause::Unreadable);
        }
        let is_longer = form == Form::Upper && new.source.width(new.length) != old.source.width(old.length);
        return if is_longer { Fate::Stops(Cause::Longer) } else { Fate::Kept };
    }
    if new.places.iter().any(|place| place.form.is_readable() || place.form == Form::Upper) {
        // An annotation spells the draw, or `upper` may leave it as it is. The design asks nobody to read it there.
        return Fate::KeptOrStops(Cause::Unreadable);
    }
    Fate::Stops(Cause::Unreadable)
}

/// Tells whether the record shows a difference in more than defaults: in the templates, or in the dependencies.
fn differs_on_record(old: &Chart, new: &Chart) -> bool {
    let has_other_dependencies = new.has_subchart() && (new.is_bumped || new.aliases != old.aliases);
    has_other_dependencies || templates(old, "templates/") != templates(new, "templates/")
}

fn templates(chart: &Chart, folder: &str) -> Files {
    let mut files = files::of(chart, Edition::Real);
    files.retain(|name, _| name.starts_with(folder) && name.contains("templates/"));
    files
}

fn rotated<'a>(case: &'a Case, instance: &Instance) -> Option<&'a String> {
    match &case.by_hand {
        Some(ByHand::Rotated { field, password }) if *field == instance.slots[0].field => Some(password),
        _ => None,
    }
}
