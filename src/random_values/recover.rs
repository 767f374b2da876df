//! Reading what is deployed in the place of each draw. It guesses freely at spellings, since the replay checks it.

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use jiff::Timestamp;
use serde_json::Value;

use super::admit::WrittenTexts;
use super::index::{FieldId, LoggedValueId};
use super::locate::{LocatedValues, MovingField, text_in};
use super::old_chart::OldChart;
use super::pattern::{End, Reading, Slot, has_word};
use super::pem;
use crate::chart::{Call, CallKind};
use crate::manifest::{Id, LiveObject, Logged, Manifest, Object, Partners};
use crate::mask::Spelling;

/// Starts a comment in the stored manifest, which says that the field named after it holds a value that somebody wrote.
/// The record has that value from then on, so nothing else would show that the chart did not generate it.
pub const BY_HAND: &str = "# helm nochange keeps the value that somebody wrote in ";

/// What is known of the deployed release.
#[derive(Clone, Copy)]
pub struct DeployedState<'a> {
    pub record: &'a Manifest,
    pub live: &'a HashMap<Id, LiveObject>,
    /// An upgrade keeps a password that was rotated by hand. For the verdict that is drift, which has its own rule.
    pub prefers_live: bool,
    /// Whether a later upgrade has failed, and so may have changed the live objects.
    pub has_failed_since: bool,
    /// What the user's old values hold.
    pub in_values: &'a WrittenTexts,
    /// What the old chart holds.
    pub in_chart: &'a WrittenTexts,
    pub old_chart: &'a OldChart,
    pub now: Timestamp,
}

/// A field as it is deployed.
#[derive(Default)]
pub struct DeployedField {
    /// An empty value is none.
    pub text: Option<String>,
    /// It is a key of a Secret or ConfigMap that is on record, and not in the cluster.
    pub is_deleted: bool,
    /// It is not on record, and the cluster could not be asked.
    pub is_unknown: bool,
    /// The template that rendered it could draw nothing.
    pub was_fixed: bool,
    /// Whether all but its draws is as in the render.
    pub is_exact: bool,
    pub readings: Vec<DeployedValue>,
}

impl DeployedField {
    /// `is_resized` says that somebody made the live field longer or shorter than the recorded one.
    fn weigh_ends(&mut self, renders_as_before: bool, is_resized: bool) {
        for found in &mut self.readings {
            found.end = match found.end {
                _ if self.is_exact && renders_as_before => End::Proved,
                // What they added to the value may begin with the mark that follows it.
                End::ByShape if is_resized => End::Doubtful,
                end => end,
            };
        }
    }
}

#[derive(Clone)]
pub struct DeployedValue {
    pub draw: LoggedValueId,
    pub spelled: String,
    /// What that may be a spelling of.
    pub values: Vec<String>,
    pub end: End,
    /// Whether somebody wrote it into the live object.
    pub is_by_hand: bool,
}

pub struct RecoveredValues<'a> {
    pub located: &'a LocatedValues,
    /// By field.
    pub deployed: Vec<DeployedField>,
}

impl Index<FieldId> for RecoveredValues<'_> {
    type Output = DeployedField;

    fn index(&self, field: FieldId) -> &DeployedField {
        &self.deployed[field.0]
    }
}

/// What the places of one draw hold.
#[derive(PartialEq)]
pub enum Stored {
    Nothing,
    /// The readings that all places allow.
    OneOf(Vec<String>),
    Several,
}

impl LocatedValues {
    /// The deployed object that the field's object replaces.
    fn counterpart<'m>(&self, field: &MovingField, on_record: &Partners<'m, Logged>) -> Option<&'m Object> {
        let (new, old) = (self.object(field), on_record.object(field.position)?);
        (old.id == new.id || !new.is_applied_by_upgrade() || self.renamed.contains(&field.position)).then_some(old)
    }

    /// The objects that may hold a credential in the cluster.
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
    /// Unless the render has the deployed values, a list may have other items than it had.
    pub fn of(located: &'a LocatedValues, past: &DeployedState, has_same_values: bool) -> Self {
        let (on_record, mut deployed) = (Partners::new(&located.render.objects, past.record), Vec::new());
        for fields in located.fields.chunk_by(|one, other| one.position == other.position) {
            let (object, stored) = (located.object(&fields[0]), located.counterpart(&fields[0], &on_record));
            let seen = past.live.get(&stored.unwrap_or(object).id).filter(|_| object.outlives_an_upgrade());
            let (recorded, live) = (stored.map(Object::stored_tree), seen.and_then(LiveObject::object));
            let trees = if past.prefers_live { [live, recorded.as_ref()] } else { [recorded.as_ref(), live] };
            deployed.extend(fields.iter().map(|field| {
                let text = trees.iter().flatten().find_map(|tree| text_in(tree, &field.path));
                let text = text.filter(|text| !text.is_empty());
                let length = |tree: Option<&Value>| Some(object.id.text_at(&field.path, field.path.get(tree?)?).len());
                let is_resized = past.prefers_live && live.is_some() && length(live) != length(recorded.as_ref());
                let is_removed = !past.has_failed_since && live.is_some_and(|live| field.path.get(live).is_none());
                let is_gone = matches!(seen, Some(LiveObject::Missing)) || is_removed;
                let on_record = recorded.as_ref().and_then(|tree| text_in(tree, &field.path));
                let before = on_record.filter(|recorded| Some(recorded) != text.as_ref());
                let mut deployed = DeployedField {
                    is_deleted: text.is_some() && object.id.is_data(&field.path) && is_gone,
                    is_unknown: stored.is_none()
                        && object.id.is_secret()
                        && matches!(seen, Some(LiveObject::Unreadable(_))),
                    was_fixed: text.is_some() && stored.is_some_and(|it| past.old_chart.fixed.contains(&*it.source)),
                    ..text.map(|text| read(located, field, text, has_same_values)).unwrap_or_default()
                };
                let before =
                    before.map(|text| read(located, field, text, has_same_values).readings).unwrap_or_default();
                let mark = format!("{BY_HAND}{} {}", object.id, field.path);
                let is_marked = stored.is_some_and(|it| it.document.lines().any(|line| line == mark));
                for found in &mut deployed.readings {
                    found.is_by_hand =
                        is_marked || before.iter().any(|old| old.draw == found.draw && old.spelled != found.spelled);
                }
                deployed.weigh_ends(has_same_values && past.old_chart.same.contains(&*object.source), is_resized);
                deployed
            }));
        }
        Self { located, deployed }
    }

    /// Corrects the readings by the render with the old values. Where the new values change the text around a draw,
    /// that render has the deployed text, and so shows which call each value belongs to.
    pub fn correct_by(&mut self, control: &RecoveredValues) {
        let located = self.located;
        let exact = control.located.fields.iter().zip(&control.deployed).filter(|(_, deployed)| deployed.is_exact);
        let exact: HashMap<_, _> = exact.map(|(it, read)| ((&control.located.object(it).id, &it.path), read)).collect();
        for (field, deployed) in located.fields.iter().zip(&mut self.deployed) {
            let Some(exact) = exact.get(&(&located.object(field).id, &field.path)) else { continue };
            let fits_new_text = deployed.is_exact;
            // In a file, the value of a call that the new values no longer make must not pass to another section.
            deployed.readings.retain(|found| {
                let is_of_another = |it: &DeployedValue| {
                    let owner = control.located.call(it.draw);
                    it.spelled == found.spelled && owner.number != located.call(found.draw).number
                };
                fits_new_text
                    || !field.pattern.fixed_text().trim().contains('\n')
                    || !exact.readings.iter().any(is_of_another)
            });
            for found in &mut deployed.readings {
                let (call, own) = (located.call(found.draw), control.located.same_draw(located, found.draw));
                let mut same = exact.readings.iter().filter(|it| Some(it.draw) == own);
                let is_comparable = call.kind == CallKind::Text && !call.is_by_position();
                if let (Some(better), None, true) = (same.next(), same.next(), is_comparable)
                    // If the live field fits the new text too, the longer reading has that text in it.
                    && (!fits_new_text || better.spelled.len() <= found.spelled.len())
                {
                    deployed.is_exact &= better.spelled == found.spelled;
                    *found = DeployedValue { draw: found.draw, ..better.clone() };
                }
            }
        }
    }

    pub fn readings(&self, draw: LoggedValueId, fields: &[FieldId]) -> impl Iterator<Item = &DeployedValue> {
        fields.iter().flat_map(|field| &self[*field].readings).filter(move |found| found.draw == draw)
    }
}

pub fn agreed<'f>(mut readings: impl Iterator<Item = &'f DeployedValue>) -> Stored {
    let Some(mut values) = readings.next().map(|first| first.values.clone()) else { return Stored::Nothing };
    readings.for_each(|found| values.retain(|value| found.values.contains(value)));
    if values.is_empty() { Stored::Several } else { Stored::OneOf(values) }
}

/// What tells an item from the others of its list: its name, or else the texts that no other entry has.
fn names_of(located: &LocatedValues, call: &Call, item: &str) -> Vec<String> {
    let Ok(Value::Object(entry)) = serde_json::from_str(item) else { return vec![item.to_owned()] };
    let runs = located.render.log.calls.iter().filter(|other| other.number == call.number);
    let others = Vec::from_iter(runs.filter_map(Call::item).filter(|other| *other != item));
    let own = entry.values().filter(|value| others.iter().all(|other| !other.contains(&value.to_string())));
    own.filter_map(Value::as_str).filter(|text| !text.is_empty()).map(str::to_owned).collect()
}

fn read(located: &LocatedValues, field: &MovingField, text: String, has_same_values: bool) -> DeployedField {
    // A draw for one item of a list must not take the place of another item's.
    let place = format!("{} {}", located.object(field).id.name, field.path);
    let items: HashSet<_> = field.pattern.slots().iter().filter_map(|slot| located.call(slot.draw).item()).collect();
    let name_of = |slot: &Slot| {
        let call = located.call(slot.draw);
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
        let found =
            DeployedValue { draw: slot.draw, spelled, values: vec![bundle], end: End::Clear, is_by_hand: false };
        return DeployedField { readings: vec![found], is_exact: true, text: Some(text), ..DeployedField::default() };
    }
    let exact = field.pattern.read(&text);
    let (is_exact, fixed) = (exact.is_some(), field.pattern.fixed_text());
    let mut readings = exact.unwrap_or_else(|| field.pattern.find(&text, &name_of));
    readings.retain(|Reading { slot, text, .. }| {
        !text.is_empty() && (has_same_values || name_of(slot).is_none_or(|name| has_word(&fixed, name)))
    });
    let found = |Reading { slot, text: spelled, end }: Reading| {
        let fresh = &located[slot.draw].text;
        let ways = Spelling::all().filter(|way| way.spell(fresh) == slot.spelled);
        let mut values: Vec<String> = match pem::canonical(&spelled) {
            Some(block) => vec![block],
            None => ways.filter_map(|way| way.read(&spelled)).collect(),
        };
        values.extend(values.is_empty().then(|| spelled.clone()));
        DeployedValue { draw: slot.draw, spelled, values, end, is_by_hand: false }
    };
    DeployedField {
        readings: readings.into_iter().map(found).collect(),
        is_exact,
        text: Some(text),
        ..DeployedField::default()
    }
}
