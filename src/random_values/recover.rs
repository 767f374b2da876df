//! This module reads what the deployed release has in the place of each logged value.
//!
//! `locate` has split each varying field into fixed text and slots for the values. Here that pattern is laid over the
//! same field of the stored manifest or the live object. What is found in one slot is a *reading*.
//!
//! The module guesses freely at how a value is escaped or encoded. That is safe because the chart renders again with
//! the guessed value, in a *replay*, where a wrong guess shows as a difference.

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use jiff::Timestamp;
use serde_json::Value;

use super::admit::WrittenTexts;
use super::index::{FieldId, LoggedValueId};
use super::locate::{LocatedValues, VaryingField, text_in};
use super::old_chart::OldChart;
use super::pattern::{EndCertainty, Slot, SlotReading, has_word};
use super::pem;
use crate::chart::{Call, CallKind};
use crate::manifest::{Id, LiveObject, Logged, Manifest, Object, Partners};
use crate::mask::Spelling;

/// The start of a comment in the stored manifest, which says that the field named after it holds a value that somebody
/// wrote into the live object. Once an upgrade has kept that value, the record has it too, so nothing else would show
/// that the chart did not generate it.
pub const BY_HAND: &str = "# helm nochange keeps the value that somebody wrote in ";

/// All that is known about the deployed release.
#[derive(Clone, Copy)]
pub struct DeployedState<'a> {
    /// The manifest that Helm stored for the deployed revision.
    pub record: &'a Manifest,
    /// The live objects, as far as they were asked for.
    pub live: &'a HashMap<Id, LiveObject>,
    /// True if a field is read from the live object first, and false if from the record first. An upgrade prefers the
    /// live object, so that it keeps a password that was rotated by hand. For the verdict such a password is drift,
    /// which has its own rule.
    pub prefers_live: bool,
    /// True if a later upgrade has failed, and so may have changed the live objects.
    pub has_failed_since: bool,
    /// The texts in the user's old values.
    pub in_values: &'a WrittenTexts,
    /// The texts in the old chart's defaults, templates and files.
    pub in_chart: &'a WrittenTexts,
    /// How the old chart's templates compare with the new ones.
    pub old_chart: &'a OldChart,
    /// The time of the check, by which a certificate's remaining life is measured.
    pub now: Timestamp,
}

/// The deployed side of a field that differs between renders.
#[derive(Default)]
pub struct DeployedField {
    /// The deployed text as the API server stores it, or `None` if the field is missing or empty.
    pub text: Option<String>,
    /// True if the field is a key of a Secret or ConfigMap that is in the record, and is gone from the cluster.
    pub is_deleted: bool,
    /// True if the field's Secret is not in the record, and could not be read from the cluster. An earlier release may
    /// have left a value there.
    pub is_unknown: bool,
    /// True if the old template that rendered the field could not generate anything random.
    pub was_fixed: bool,
    /// True if the deployed text equals the rendered one everywhere outside the slots.
    pub is_exact: bool,
    /// What was read in the slots. A slot whose place was not found, or is empty, has no reading.
    pub readings: Vec<DeployedValue>,
}

impl DeployedField {
    /// Revises how sure the end of each reading is, by what is known about the field as a whole.
    ///
    /// `renders_as_before` says that neither the chart nor the values have changed. `is_resized` says that somebody
    /// made the live field longer or shorter than the recorded one.
    fn weigh_ends(&mut self, renders_as_before: bool, is_resized: bool) {
        for reading in &mut self.readings {
            reading.end = match reading.end {
                _ if self.is_exact && renders_as_before => EndCertainty::Proved,
                // What that person added to the value may begin with the mark that follows it.
                EndCertainty::ByShape if is_resized => EndCertainty::Doubtful,
                end => end,
            };
        }
    }
}

/// A reading: what the deployed release has in one place of a logged value.
#[derive(Clone)]
pub struct DeployedValue {
    /// The logged value in whose place this was read.
    pub value_id: LoggedValueId,
    /// The text as it is written in the deployed field, with any escapes or encoding.
    pub spelled: String,
    /// The values that `spelled` may be a spelling of. There is at least one. There can be more, since the rendered
    /// value may look the same with and without escaping, which leaves open whether the template escapes it.
    pub values: Vec<String>,
    /// How sure it is that the value ends where the reading stopped.
    pub end: EndCertainty,
    /// True if somebody wrote the value into the live object, now or before an earlier upgrade that marked it with
    /// [`BY_HAND`].
    pub is_by_hand: bool,
}

/// A located render, with the deployed side of each of its varying fields. Indexing it with a [`FieldId`] gives that
/// side.
pub struct RecoveredValues<'a> {
    pub located: &'a LocatedValues,
    /// One entry for each of `located.fields`, in the same order.
    pub deployed: Vec<DeployedField>,
}

impl Index<FieldId> for RecoveredValues<'_> {
    type Output = DeployedField;

    fn index(&self, field: FieldId) -> &DeployedField {
        &self.deployed[field.0]
    }
}

/// What several readings of one logged value say together about its deployed value.
#[derive(PartialEq)]
pub enum Agreement {
    /// There is no reading.
    Nothing,
    /// The readings agree. These are the values that every one of them allows, and there is at least one.
    OneOf(Vec<String>),
    /// The readings disagree, so the places hold different values.
    Several,
}

impl LocatedValues {
    /// Returns the object in the record that the field's object replaces. One with another name counts only if no
    /// upgrade applies the new object, or if its name differs in each render.
    fn counterpart<'m>(&self, field: &VaryingField, on_record: &Partners<'m, Logged>) -> Option<&'m Object> {
        let (new, old) = (self.object(field), on_record.object(field.position)?);
        (old.id == new.id || !new.is_applied_by_upgrade() || self.renamed.contains(&field.position)).then_some(old)
    }

    /// Returns the objects that may hold a credential in the cluster, so that the caller can fetch their live state.
    pub fn objects_with_credentials<'a>(&'a self, record: &'a Manifest) -> Vec<&'a Object> {
        let on_record = Partners::new(&self.render.objects, record);
        let fields = self.fields.iter().filter(|field| field.is_for_credentials);
        let mut objects = Vec::from_iter(fields.map(|it| self.counterpart(it, &on_record).unwrap_or(self.object(it))));
        objects.dedup_by_key(|object| &object.id);
        objects.retain(|object| object.outlives_an_upgrade());
        objects
    }
}

impl<'a> RecoveredValues<'a> {
    /// Reads the deployed side of each located field.
    ///
    /// `has_same_values` says that `located` was rendered with the values of the deployed revision. If it was not, a
    /// list may have other items than it had, and a value must not pass from one item to another.
    pub fn of(located: &'a LocatedValues, deployed_state: &DeployedState, has_same_values: bool) -> Self {
        let (on_record, mut deployed_fields) =
            (Partners::new(&located.render.objects, deployed_state.record), Vec::new());
        for fields in located.fields.chunk_by(|one, other| one.position == other.position) {
            let (object, recorded_object) = (located.object(&fields[0]), located.counterpart(&fields[0], &on_record));
            let in_cluster = match deployed_state.live.get(&recorded_object.unwrap_or(object).id) {
                Some(in_cluster) if object.outlives_an_upgrade() => Some(in_cluster),
                _ => None,
            };
            let (recorded, live) = (recorded_object.map(Object::stored_tree), in_cluster.and_then(LiveObject::object));
            let trees = if deployed_state.prefers_live { [live, recorded.as_ref()] } else { [recorded.as_ref(), live] };
            for field in fields {
                let text = trees.iter().flatten().find_map(|tree| text_in(tree, &field.path));
                let text = text.filter(|text| !text.is_empty());
                let length = |tree: Option<&Value>| Some(object.id.text_at(&field.path, field.path.get(tree?)?).len());
                let is_resized =
                    deployed_state.prefers_live && live.is_some() && length(live) != length(recorded.as_ref());
                let is_removed =
                    !deployed_state.has_failed_since && live.is_some_and(|live| field.path.get(live).is_none());
                let is_gone = matches!(in_cluster, Some(LiveObject::Missing)) || is_removed;
                let recorded_text = recorded.as_ref().and_then(|tree| text_in(tree, &field.path));
                // If the text that was read is not the recorded one, the record is read too. A value that differs
                // between the two was written by hand.
                let overwritten = recorded_text.filter(|recorded| Some(recorded) != text.as_ref());
                let mut deployed = DeployedField {
                    is_deleted: text.is_some() && object.id.is_data(&field.path) && is_gone,
                    is_unknown: recorded_object.is_none()
                        && object.id.is_secret()
                        && matches!(in_cluster, Some(LiveObject::Unreadable(_))),
                    was_fixed: text.is_some()
                        && recorded_object.is_some_and(|it| deployed_state.old_chart.fixed.contains(&*it.source)),
                    ..text.map(|text| read_field(located, field, text, has_same_values)).unwrap_or_default()
                };
                let recorded_readings = overwritten
                    .map(|text| read_field(located, field, text, has_same_values).readings)
                    .unwrap_or_default();
                let mark = format!("{BY_HAND}{} {}", object.id, field.path);
                let is_marked = recorded_object.is_some_and(|it| it.document.lines().any(|line| line == mark));
                for reading in &mut deployed.readings {
                    reading.is_by_hand = is_marked
                        || recorded_readings
                            .iter()
                            .any(|old| old.value_id == reading.value_id && old.spelled != reading.spelled);
                }
                deployed
                    .weigh_ends(has_same_values && deployed_state.old_chart.same.contains(&*object.source), is_resized);
                deployed_fields.push(deployed);
            }
        }
        Self { located, deployed: deployed_fields }
    }

    /// Corrects the readings by those of the render with the old values.
    ///
    /// Where the new values change the text around a random value, the readings here are guesses. The render with the
    /// old values has the deployed text around it, and so shows which call each deployed value belongs to.
    pub fn correct_by(&mut self, with_old_values: &RecoveredValues) {
        let located = self.located;
        let exact_fields = with_old_values
            .located
            .fields
            .iter()
            .zip(&with_old_values.deployed)
            .filter(|(_, deployed)| deployed.is_exact);
        let exact_fields: HashMap<_, _> = exact_fields
            .map(|(field, deployed)| ((&with_old_values.located.object(field).id, &field.path), deployed))
            .collect();
        for (field, deployed) in located.fields.iter().zip(&mut self.deployed) {
            let Some(exact) = exact_fields.get(&(&located.object(field).id, &field.path)) else { continue };
            let fits_new_text = deployed.is_exact;
            // In a file, the value of a call that the new values no longer make must not pass to another section.
            deployed.readings.retain(|reading| {
                let is_of_another = |other: &DeployedValue| {
                    let owner = with_old_values.located.call(other.value_id);
                    other.spelled == reading.spelled && owner.number != located.call(reading.value_id).number
                };
                fits_new_text
                    || !field.pattern.fixed_text().trim().contains('\n')
                    || !exact.readings.iter().any(is_of_another)
            });
            for reading in &mut deployed.readings {
                let (call, same_value) =
                    (located.call(reading.value_id), with_old_values.located.same_value_as(located, reading.value_id));
                let mut same = exact.readings.iter().filter(|other| Some(other.value_id) == same_value);
                let is_comparable = call.kind == CallKind::Text && !call.is_by_position();
                if let (Some(better), None, true) = (same.next(), same.next(), is_comparable)
                    // If the live field fits the new text too, the longer reading includes some of that text.
                    && (!fits_new_text || better.spelled.len() <= reading.spelled.len())
                {
                    deployed.is_exact &= better.spelled == reading.spelled;
                    *reading = DeployedValue { value_id: reading.value_id, ..better.clone() };
                }
            }
        }
    }

    /// Returns the readings of one logged value in these fields.
    pub fn readings(&self, value_id: LoggedValueId, fields: &[FieldId]) -> impl Iterator<Item = &DeployedValue> {
        fields.iter().flat_map(|field| &self[*field].readings).filter(move |reading| reading.value_id == value_id)
    }
}

/// Returns whether the readings agree on a deployed value, and on which.
pub fn agreed<'f>(mut readings: impl Iterator<Item = &'f DeployedValue>) -> Agreement {
    let Some(mut values) = readings.next().map(|first| first.values.clone()) else { return Agreement::Nothing };
    for reading in readings {
        values.retain(|value| reading.values.contains(value));
    }
    if values.is_empty() { Agreement::Several } else { Agreement::OneOf(values) }
}

/// Returns the names that tell one item of a `range` from the others. That is the item's own name, or for a map with no
/// name, those of its texts that no other item has.
fn names_of(located: &LocatedValues, call: &Call, item: &str) -> Vec<String> {
    let Ok(Value::Object(entry)) = serde_json::from_str(item) else { return vec![item.to_owned()] };
    let runs = located.render.log.calls.iter().filter(|other| other.number == call.number);
    let others = Vec::from_iter(runs.filter_map(Call::item).filter(|other| *other != item));
    let unique = entry.values().filter(|value| others.iter().all(|other| !other.contains(&value.to_string())));
    unique.filter_map(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

/// Reads the deployed `text` of a field by the field's pattern. It fills in `text`, `is_exact` and `readings`, and
/// leaves the rest to the caller.
fn read_field(located: &LocatedValues, field: &VaryingField, text: String, has_same_values: bool) -> DeployedField {
    // A value for one item of a list must not take the place of another item's. So `name_of` returns the item's name,
    // which then has to be in the text too. No name is needed if the item goes by its position, or if the field is
    // about one item and the object's name or the path already says which.
    let place = format!("{} {}", located.object(field).id.name, field.path);
    let items: HashSet<_> =
        field.pattern.slots().iter().filter_map(|slot| located.call(slot.value_id).item()).collect();
    let name_of = |slot: &Slot| {
        let call = located.call(slot.value_id);
        let is_in_place =
            |item: &str| items.len() == 1 && names_of(located, call, item).iter().any(|name| has_word(&place, name));
        call.item().filter(|item| item.parse::<u32>().is_err() && !is_in_place(item))
    };
    // A field that is nothing but a certificate may hold a bundle of them now, which stays whole.
    let bundle = located.object(field).id.text_at(&field.path, &text.as_str().into());
    if let [slot] = field.pattern.slots()[..]
        && slot.spelled.starts_with("-----BEGIN")
        && field.pattern.fixed_text().trim() == "\0"
        && pem::blocks(&bundle).nth(1).is_some()
    {
        let spelled = bundle.trim().to_owned();
        let reading = DeployedValue {
            value_id: slot.value_id,
            spelled,
            values: vec![bundle],
            end: EndCertainty::Clear,
            is_by_hand: false,
        };
        return DeployedField { readings: vec![reading], is_exact: true, text: Some(text), ..DeployedField::default() };
    }
    let exact = field.pattern.read(&text);
    let (is_exact, fixed) = (exact.is_some(), field.pattern.fixed_text());
    let mut readings = exact.unwrap_or_else(|| field.pattern.find(&text, &name_of));
    readings.retain(|SlotReading { slot, text, .. }| {
        !text.is_empty() && (has_same_values || name_of(slot).is_none_or(|name| has_word(&fixed, name)))
    });
    let to_deployed_value = |SlotReading { slot, text: spelled, end }: SlotReading| {
        let fresh = &located[slot.value_id].text;
        // The deployed value is taken to be spelled in one of the ways that the rendered value may be.
        let ways = Spelling::all().filter(|way| way.spell(fresh) == slot.spelled);
        let mut values: Vec<String> = match pem::canonical(&spelled) {
            Some(block) => vec![block],
            None => ways.filter_map(|way| way.read(&spelled)).collect(),
        };
        if values.is_empty() {
            values.push(spelled.clone());
        }
        DeployedValue { value_id: slot.value_id, spelled, values, end, is_by_hand: false }
    };
    DeployedField {
        readings: readings.into_iter().map(to_deployed_value).collect(),
        is_exact,
        text: Some(text),
        ..DeployedField::default()
    }
}
