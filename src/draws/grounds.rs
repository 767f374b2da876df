//! All that the fate of one draw rests on, and that fate for a string or a time.

use std::collections::HashSet;

use super::admit::could_draw;
use super::fate::{Instructions, Outcome, Reason, Scope};
use super::locate::text_in;
use super::pattern::{End, layers, may_include_settings};
use super::recover::{Found, Past, Recovered, Stored, agreed};
use crate::chart::{Call, Kind};
use crate::manifest::{Id, Path};

#[derive(Clone, Copy)]
pub struct Grounds<'a> {
    pub recovered: &'a Recovered<'a>,
    /// The same for a render with the deployed values, if those are others and the chart takes them.
    pub control: Option<&'a Recovered<'a>>,
    pub past: &'a Past<'a>,
    pub instructions: &'a Instructions<'a>,
}

impl Grounds<'_> {
    /// The fields that make the draw a credential, or for the verdict one that may stay.
    pub fn places(&self, draw: usize) -> Vec<usize> {
        let located = self.recovered.located;
        let counts = |at: &usize| {
            let (field, object) = (&located.fields[*at], located.object(&located.fields[*at]));
            let lasts = || {
                object.outlives_an_upgrade()
                    && (field.is_for_credentials || self.instructions.keeps(&object.id, &field.path))
            };
            self.instructions.applies(object)
                && (lasts() || (self.instructions.scope == Scope::Verdict && object.id.is_data(&field.path)))
        };
        located.draws[draw].fields.iter().copied().filter(counts).collect()
    }

    fn names(&self, field: usize) -> (&Id, &Path) {
        let field = &self.recovered.located.fields[field];
        (&self.recovered.located.object(field).id, &field.path)
    }

    pub fn renewal(&self, fields: &[usize]) -> Option<Reason> {
        fields.iter().map(|field| self.names(*field)).find_map(|(id, path)| self.instructions.renewal(id, path))
    }

    pub fn named_by_keep(&self, fields: &[usize]) -> Vec<usize> {
        let is_named = |field: &usize| self.instructions.keeps(self.names(*field).0, self.names(*field).1);
        fields.iter().copied().filter(is_named).collect()
    }

    /// What the fields hold. An object that was deleted is asked only if no other is there.
    pub fn stored(&self, draw: usize, fields: &[usize]) -> Stored {
        let present: Vec<usize> =
            fields.iter().copied().filter(|at| !self.recovered.deployed[*at].is_deleted).collect();
        match agreed(self.recovered.readings(draw, &present).chain(self.in_control(draw))) {
            Stored::Nothing => agreed(self.recovered.readings(draw, fields)),
            stored => stored,
        }
    }

    /// The readings of the same call in the control, whose text around it is the deployed one.
    fn in_control(&self, draw: usize) -> Vec<&Found> {
        let (Some(control), located) = (self.control, self.recovered.located) else { return Vec::new() };
        let is_key = |text: &str| text.contains("KEY-----");
        let is_same = |found: &&Found| {
            control.located.call(found.draw).id == located.call(draw).id
                && is_key(&control.located.draws[found.draw].text) == is_key(&located.draws[draw].text)
        };
        let fields = control.located.fields.iter().zip(&control.deployed).filter(|(field, deployed)| {
            let object = control.located.object(field);
            // A position says whose value it is only in a field that shows nothing else.
            let is_a_bare_list = || {
                located.fields_of(draw).any(|own| located.object(own).id == object.id && own.path == field.path)
                    && !field.pattern.fixed_text().contains(char::is_alphabetic)
            };
            field.is_for_credentials
                && !deployed.is_deleted
                && object.outlives_an_upgrade()
                && (!located.call(draw).is_by_position() || is_a_bare_list())
        });
        fields.flat_map(|(_, deployed)| &deployed.readings).filter(is_same).collect()
    }

    /// Whether it stood in Secrets or ConfigMaps, and all of those are gone.
    pub fn is_deleted(&self, fields: &[usize]) -> bool {
        let stored = fields.iter().filter(|at| self.names(**at).0.has_data()).map(|at| &self.recovered.deployed[*at]);
        let mut stored = stored.filter(|deployed| deployed.text.is_some()).peekable();
        stored.peek().is_some() && stored.all(|deployed| deployed.is_deleted)
    }

    /// If the control has the deployed value there without drawing it: whether it read it from the cluster. If not, the
    /// old values gave it.
    pub fn reads_back(&self, draw: usize, fields: &[usize]) -> Option<bool> {
        let control = &self.control?.located.render;
        let has_it = |field: &usize| {
            let ((id, path), deployed) = (self.names(*field), &self.recovered.deployed[*field]);
            let object = control.objects.objects.iter().find(|object| object.id == *id);
            let Some(text) = object.and_then(|object| text_in(&object.stored_tree(), path)) else { return false };
            let mut spelled =
                self.recovered.readings(draw, &[*field]).map(|found| found.spelled.clone()).collect::<Vec<_>>();
            spelled.retain(|spelled| spelled.len() >= 8);
            deployed.text.as_ref() == Some(&text)
                || layers(&text).iter().any(|layer| spelled.iter().any(|spelled| layer.contains(spelled)))
        };
        let names_it =
            |call: &Call| fields.iter().any(|field| call.args.contains(&format!("\"{}\"", self.names(*field).0.name)));
        fields.iter().any(has_it).then(|| control.log.of_kind(Kind::Lookup).any(names_it))
    }

    pub fn is_written(&self, draw: usize, values: &[String]) -> bool {
        // A draw of a few characters equals some value by chance.
        let located = self.recovered.located;
        let was_fixed = |field: &usize| {
            self.recovered.deployed[*field].was_fixed && self.recovered.readings(draw, &[*field]).next().is_some()
        };
        located.draws[draw].fields.iter().any(was_fixed)
            || (located.draws[draw].text.len() > 4 && values.iter().any(|value| self.past.written.contains(value)))
    }

    /// The time of the render may stay in data, unless a checksum covers it: the chart then asks for a restart.
    pub fn time(&self, draw: usize) -> Option<String> {
        let (located, fields) = (self.recovered.located, self.places(draw));
        let mut applied = located.fields_of(draw).filter(|field| self.instructions.applies(located.object(field)));
        let mut hashed = located.render.log.of_kind(Kind::Hash).flat_map(|hash| located.draws_in(&hash.input()));
        let stays = self.instructions.scope == Scope::Verdict
            && applied.all(|field| located.object(field).id.is_data(&field.path))
            && !self.is_deleted(&fields)
            && !hashed.any(|other| located.call(other).number == located.call(draw).number || other == draw);
        let Stored::OneOf(values) = self.stored(draw, &fields) else { return None };
        let is_admitted = |value: &String| could_draw(located.call(draw), value) && !self.past.written.contains(value);
        values.into_iter().find(is_admitted).filter(|_| stays)
    }

    /// The first row that applies decides. A draw that is new has no outcome.
    pub fn string(&self, draw: usize, refuted: &HashSet<String>) -> Option<(Outcome, String)> {
        let (call, fields) = (self.recovered.located.call(draw), self.places(draw));
        let named = self.named_by_keep(&fields);
        let ruled = Some(agreed(self.recovered.readings(draw, &named)));
        let ruled = ruled.filter(|stored| matches!(stored, Stored::OneOf(_)));
        let is_ruled = ruled.is_some();
        let stored = ruled.unwrap_or_else(|| self.stored(draw, &fields));
        let values = if let Stored::OneOf(values) = &stored { &values[..] } else { &[] };
        let admitted = values.iter().find(|value| could_draw(call, value));
        let value = admitted.or(values.first()).cloned().unwrap_or_default();
        let is_refuted = refuted.contains(&call.id);
        let is_verified = call.kind == Kind::Salted && admitted.is_some() && !is_refuted;
        let has_other_input = call.kind == Kind::Salted && is_refuted && !self.has_hidden_input(call);
        let reads_back = self.reads_back(draw, &fields);
        let is_deployed = fields.iter().any(|field| self.recovered.deployed[*field].text.is_some());
        let outcome = match self.renewal(&fields) {
            Some(asked) if is_deployed => Outcome::Replaced(asked),
            _ if is_ruled && !self.is_read_rightly(draw, &named, &value) => Outcome::Stops(Reason::TextChanges),
            _ if is_ruled && (!is_refuted || self.hashes_a_hidden_draw_alone(call)) => Outcome::Kept,
            _ if !is_verified && (self.is_written(draw, values) || reads_back == Some(false)) => {
                Outcome::Stops(Reason::Withdrawn)
            }
            _ if stored != Stored::Nothing && self.is_deleted(&fields) => Outcome::Replaced(Reason::Deleted),
            _ if has_other_input => Outcome::Replaced(Reason::OtherInput),
            _ if reads_back == Some(true) => Outcome::Replaced(Reason::Switched),
            _ if fields.iter().any(|field| self.recovered.deployed[*field].is_unknown) => {
                Outcome::Stops(Reason::Unreadable)
            }
            _ if stored == Stored::Nothing => return None,
            _ if stored == Stored::Several => Outcome::Stops(Reason::PlacesDisagree),
            _ if is_refuted => Outcome::Stops(Reason::FollowsLostDraw),
            _ if admitted.is_some() => Outcome::Kept,
            _ if self.control_admits(values) => Outcome::Replaced(Reason::OtherKindAsked),
            _ if !self.is_read_rightly(draw, &fields, &value) => Outcome::Stops(Reason::TextChanges),
            _ => Outcome::Stops(Reason::NotAdmitted),
        };
        let mut readings = self.recovered.readings(draw, &fields).chain(self.in_control(draw));
        let may_be_cut = outcome == Outcome::Kept && readings.all(|found| found.end == End::Doubtful);
        Some((if may_be_cut { Outcome::Stops(Reason::TextChanges) } else { outcome }, value))
    }

    /// A rule waives the value's shape. So something else has to show that all of it was read, and none of the text
    /// beside it, which the upgrade may mean to remove.
    fn is_read_rightly(&self, draw: usize, fields: &[usize], value: &str) -> bool {
        let (located, call) = (self.recovered.located, self.recovered.located.call(draw));
        let is_right = |field: &usize| {
            let (fills_field, is_a_draw) =
                (located.fields[*field].pattern.fixed_text() == "\0", |it: &str| could_draw(call, it));
            let is_ambiguous = !is_a_draw(value) && may_include_settings(value, fills_field, is_a_draw);
            let least = if is_ambiguous { End::Proved } else { End::Clear };
            self.recovered.readings(draw, &[*field]).any(|found| found.end >= least)
        };
        fields.iter().any(is_right)
    }

    /// Nothing can verify such a hash, and nothing that the user gives is in it.
    fn hashes_a_hidden_draw_alone(&self, call: &Call) -> bool {
        let (located, input) = (self.recovered.located, call.input());
        call.kind == Kind::Salted
            && self.has_hidden_input(call)
            && located
                .draws
                .iter()
                .any(|draw| draw.text == input && located.render.log.calls[draw.call].kind == Kind::Text)
    }

    fn has_hidden_input(&self, call: &Call) -> bool {
        let located = self.recovered.located;
        let input = call.input();
        let inputs = located.draws_in(&input);
        inputs.iter().any(|draw| located.kind(*draw).is_drawn())
            && inputs.iter().all(|draw| self.places(*draw).is_empty())
    }

    fn control_admits(&self, values: &[String]) -> bool {
        self.control.is_some_and(|control| {
            let mut readings = control.deployed.iter().flat_map(|deployed| &deployed.readings);
            readings.any(|found| {
                found
                    .values
                    .iter()
                    .any(|value| values.contains(value) && could_draw(control.located.call(found.draw), value))
            })
        })
    }
}
