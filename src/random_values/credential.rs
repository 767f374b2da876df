//! Gathering all that is known of a draw, or of a certificate chain, into one [`Credential`].

use std::collections::{BTreeMap, HashSet};

use super::DISTINCTIVE;
use super::admit::could_draw;
use super::chain::Chain;
use super::fate::{Author, Credential, Presence};
use super::index::{FieldId, LoggedValueId};
use super::instructions::{Instructions, ReplayPurpose};
use super::locate::{CopyRender, text_in};
use super::outcome::FateReason;
use super::pattern::{End, layers, may_include_settings};
use super::pem::{self, Flaw};
use super::recover::{DeployedState, DeployedValue, RecoveredValues, Stored, agreed};
use crate::chart::{Call, CallKind};
use crate::manifest::{Id, Path};

/// Renders of the copy with the inputs of the deployed revision, where the upgrade has other ones.
#[derive(Clone, Copy, Default)]
pub struct OldValueRenders<'a> {
    /// The render with the user's old values. It shows where each draw stood.
    pub old_values: Option<&'a RecoveredValues<'a>>,
    /// The render with the old defaults too, for a chart in which nothing else has changed.
    pub old_defaults: Option<&'a CopyRender>,
}

/// A credential, with the draws and fields that it is about.
pub struct Gathered {
    pub credential: Credential,
    pub draws: Vec<LoggedValueId>,
    /// The deployed value of each draw that has one.
    pub values: BTreeMap<LoggedValueId, String>,
}

/// Everything from which credentials are gathered.
pub struct Gatherer<'a> {
    pub recovered: &'a RecoveredValues<'a>,
    pub control: OldValueRenders<'a>,
    pub past: &'a DeployedState<'a>,
    pub instructions: &'a Instructions<'a>,
    /// The calls whose deployed value an earlier replay has shown not to work.
    pub refuted: &'a HashSet<String>,
}

impl Gatherer<'_> {
    /// Returns the fields that store this draw for good, such as a Secret's key. A draw with such a field is a
    /// credential. For the verdict, a CronJob's schedule and the data of a hook that does not last count too.
    pub fn places(&self, draw: LoggedValueId) -> Vec<FieldId> {
        let located = self.recovered.located;
        let counts = |at: &FieldId| {
            let (field, object) = (&located[*at], located.object(&located[*at]));
            let is_meant = field.is_for_credentials || self.instructions.keeps(&object.id, &field.path);
            let may_stay = self.instructions.scope == ReplayPurpose::Verdict
                && (object.id.is_data(&field.path) || object.id.is_schedule(&field.path));
            self.instructions.applies(object) && (may_stay || (is_meant && object.outlives_an_upgrade()))
        };
        if located.is_in_a_name(draw) {
            Vec::new()
        } else {
            located[draw].fields.iter().copied().filter(counts).collect()
        }
    }

    fn names(&self, field: FieldId) -> (&Id, &Path) {
        let field = &self.recovered.located[field];
        (&self.recovered.located.object(field).id, &field.path)
    }

    fn named_by_keep(&self, places: &[FieldId]) -> Vec<FieldId> {
        let is_named = |field: &FieldId| self.instructions.keeps(self.names(*field).0, self.names(*field).1);
        places.iter().copied().filter(is_named).collect()
    }

    /// Returns a credential of which only the user's instructions are known yet.
    fn instructed(&self, places: &[FieldId]) -> Credential {
        let names = || places.iter().map(|field| self.names(*field));
        Credential {
            renewal: names().find_map(|(id, path)| self.instructions.renewal(id, path)),
            has_keep_rule: !self.named_by_keep(places).is_empty(),
            is_allowed: names().any(|(id, path)| (self.instructions.allows)(id, path)),
            ..Credential::default()
        }
    }

    /// Gathers a password, a number or a bcrypt hash.
    pub fn text(&self, draw: LoggedValueId) -> Gathered {
        let (call, places) = (self.recovered.located.call(draw), self.places(draw));
        // Where the places disagree, a `keep:` rule says which one is right.
        let named = self.named_by_keep(&places);
        let (stored, read_from) = match agreed(self.recovered.readings(draw, &named)) {
            stored @ Stored::OneOf(_) => (stored, &named),
            _ => (self.stored(draw, &places), &places),
        };
        let spellings = if let Stored::OneOf(values) = &stored { &values[..] } else { &[] };
        let admitted = spellings.iter().find(|value| could_draw(call, value));
        let value = admitted.or(spellings.first());

        let is_refuted = self.refuted.contains(&call.id);
        let is_verified = call.kind == CallKind::Salted && admitted.is_some() && !is_refuted;
        let misfit = match () {
            _ if is_refuted => Some(FateReason::FollowsLostDraw),
            _ if admitted.is_none() => Some(FateReason::NotAdmitted),
            _ => None,
        };
        let obstacle = match value {
            _ if is_refuted => self.refutation(draw),
            Some(value) if !self.is_read_whole(draw, read_from, value) => Some(FateReason::TextChanges),
            _ => None,
        };
        // A value that the user once typed says why it does not fit, although no render shows it any more.
        let was_typed = misfit.is_some() && value.is_some_and(|value| self.past.in_values.contains(value));
        let credential = Credential {
            presence: self.presence(&stored, &places),
            author: if is_verified { Author::Generated } else { self.author(draw, value, was_typed) },
            fits_old_values: !is_refuted && value.is_some_and(|value| self.fits_old_values(value)),
            misfit,
            obstacle,
            ..self.instructed(&places)
        };
        Gathered {
            credential,
            draws: vec![draw],
            values: value.map(|value| (draw, value.clone())).into_iter().collect(),
        }
    }

    /// Gathers a certificate chain, or a private key that stands alone.
    pub fn chain(&self, chain: &Chain) -> Gathered {
        let located = self.recovered.located;
        let places: Vec<FieldId> = chain.shown.iter().flat_map(|draw| self.places(*draw)).collect();
        let (mut values, mut missing, mut presences) = (BTreeMap::new(), Vec::new(), Vec::new());
        for draw in chain.shown.iter().copied() {
            // A part that only a short-lived hook holds still has to fit the rest.
            let mut fields = self.places(draw);
            if fields.is_empty() {
                let is_applied = |field: &FieldId| self.instructions.applies(located.object(&located[*field]));
                fields.extend(located[draw].fields.iter().copied().filter(is_applied));
            }
            let stored = self.stored(draw, &fields);
            presences.push(self.presence(&stored, &fields));
            match stored {
                Stored::OneOf(blocks) => drop(values.insert(draw, blocks[0].clone())),
                _ if !fields.is_empty() => missing.push(draw),
                _ => {}
            }
        }
        let worst_first = [Presence::Unreadable, Presence::Deleted, Presence::SeveralValues, Presence::OneValue];
        let presence = worst_first.into_iter().find(|it| presences.contains(it) && !places.is_empty());
        let flaw = chain.flaw(located, &values, &missing, self.past.now);
        // A certificate that the user once gave is not renewed unasked, even if the new chart reads another key.
        let was_typed = |block: &str| flaw.is_some() && self.past.in_values.contains(block);
        let authors =
            Vec::from_iter(values.iter().map(|(draw, block)| self.author(*draw, Some(block), was_typed(block))));
        let author = [Author::Given, Author::Lookup, Author::Person].into_iter().find(|it| authors.contains(it));
        let uses_stand_in = chain.shown.iter().any(|draw| self.refuted.contains(&located.call(*draw).id));
        let is_chain = chain.has_certificates(located);
        let credential = Credential {
            is_chain,
            presence: presence.unwrap_or(Presence::Nothing),
            author: author.unwrap_or_default(),
            misfit: flaw.map(|flaw| if is_chain { FateReason::Chain(flaw) } else { FateReason::NotAdmitted }),
            fits_old_values: !is_chain && values.values().any(|key| self.fits_old_values(key)),
            obstacle: match flaw {
                _ if uses_stand_in => Some(FateReason::FollowsLostDraw),
                Some(Flaw::LostPart | Flaw::Unparsed) => flaw.map(FateReason::Chain),
                _ => None,
            },
            ..self.instructed(&places)
        };
        // A key that the chart reshapes may be stored after all, so that chain is not renewed unasked.
        let credential = Credential { is_chain: is_chain && !uses_stand_in, ..credential };
        Gathered { credential, draws: chain.shown.clone(), values }
    }

    /// Returns the deployed time of the render, if it may stay in data. It may not if a checksum covers it, since the
    /// chart then asks for a restart.
    pub fn time(&self, draw: LoggedValueId) -> Option<String> {
        let (located, places) = (self.recovered.located, self.places(draw));
        let mut applied = located.fields_of(draw).filter(|field| self.instructions.applies(located.object(field)));
        let hashes = located.draw_ids().filter(|other| located.kind(*other) == CallKind::Hash);
        let mut hashed = hashes.flat_map(|hash| &located[hash].inputs);
        let may_stay = applied.all(|field| located.object(field).id.is_data(&field.path))
            && !self.is_deleted(&places)
            && !hashed.any(|other| located.call(*other).number == located.call(draw).number || *other == draw);
        let is_admitted = |value: &String| {
            could_draw(located.call(draw), value)
                && !self.past.in_values.contains(value)
                && !self.past.in_chart.contains(value)
        };
        match self.stored(draw, &places) {
            Stored::OneOf(values) if may_stay => values.into_iter().find(is_admitted),
            _ => None,
        }
    }

    /// Returns what the fields hold. A deleted one is asked only if no other is there.
    fn stored(&self, draw: LoggedValueId, fields: &[FieldId]) -> Stored {
        let present: Vec<FieldId> = fields.iter().copied().filter(|at| !self.recovered[*at].is_deleted).collect();
        match agreed(self.recovered.readings(draw, &present).chain(self.in_control(draw))) {
            Stored::Nothing => agreed(self.recovered.readings(draw, fields)),
            stored => stored,
        }
    }

    fn presence(&self, stored: &Stored, places: &[FieldId]) -> Presence {
        match stored {
            _ if places.iter().any(|field| self.recovered[*field].is_unknown) => Presence::Unreadable,
            Stored::Nothing => Presence::Nothing,
            _ if self.is_deleted(places) => Presence::Deleted,
            Stored::Several => Presence::SeveralValues,
            Stored::OneOf(_) => Presence::OneValue,
        }
    }

    /// Tells whether the value stood in Secrets or ConfigMaps, and is gone from all of them.
    fn is_deleted(&self, places: &[FieldId]) -> bool {
        let in_data = places.iter().filter(|at| self.names(**at).0.has_data()).map(|at| &self.recovered[*at]);
        let mut on_record = in_data.filter(|deployed| deployed.text.is_some()).peekable();
        on_record.peek().is_some() && on_record.all(|deployed| deployed.is_deleted)
    }

    /// Returns the readings of the same call in the render with the old values, where the text around it is the
    /// deployed one.
    fn in_control(&self, draw: LoggedValueId) -> Vec<&DeployedValue> {
        let (Some(control), located) = (self.control.old_values, self.recovered.located) else { return Vec::new() };
        let Some(same) = control.located.same_draw(located, draw) else { return Vec::new() };
        let counts = |at: &FieldId| {
            let (field, object) = (&control.located[*at], control.located.object(&control.located[*at]));
            // A position in a list says whose value it is only in a field that shows nothing else.
            let is_a_bare_list = || {
                located.fields_of(draw).any(|own| located.object(own).id == object.id && own.path == field.path)
                    && !field.pattern.fixed_text().contains(char::is_alphabetic)
            };
            field.is_for_credentials
                && !control[*at].is_deleted
                && object.outlives_an_upgrade()
                && (!located.call(draw).is_by_position() || is_a_bare_list())
        };
        let fields = control.located[same].fields.iter().copied().filter(counts);
        fields.flat_map(|field| &control[field].readings).filter(|found| found.draw == same).collect()
    }

    fn author(&self, draw: LoggedValueId, value: Option<&String>, was_typed: bool) -> Author {
        let fields = &self.recovered.located[draw].fields;
        let was_fixed = |field: &FieldId| {
            self.recovered[*field].was_fixed && self.recovered.readings(draw, &[*field]).next().is_some()
        };
        // A chart's text holds any short value by chance.
        let is_in_old_chart = value.is_some_and(|it| it.len() >= DISTINCTIVE && self.past.in_chart.contains(it));
        let is_in_old_values = value.is_some_and(|it| self.past.in_values.contains(it));
        let with_old_values = self.control.old_values.map(|control| &control.located.render);
        let showing = |render: &&CopyRender| self.shows_without_a_draw(render, draw);
        let looks_up = |render: &CopyRender| {
            let names_it = |call: &Call| {
                fields.iter().any(|field| call.args.contains(&format!("\"{}\"", self.names(*field).0.name)))
            };
            render.log.of_kind(CallKind::Lookup).any(names_it)
        };
        match with_old_values.into_iter().chain(self.control.old_defaults).find(showing) {
            // A lookup may be there for another key of the same Secret.
            Some(render) if looks_up(render) && !is_in_old_chart && !is_in_old_values => Author::Lookup,
            Some(_) => Author::Given,
            None if self.recovered.readings(draw, fields).any(|found| found.is_by_hand) => Author::Person,
            None if was_typed || is_in_old_chart || fields.iter().any(was_fixed) => Author::Given,
            None => Author::Generated,
        }
    }

    /// Tells whether `render` has the deployed value in one of its places, although no call of that render drew it.
    fn shows_without_a_draw(&self, render: &CopyRender, draw: LoggedValueId) -> bool {
        let shows = |field: FieldId, found: &DeployedValue| {
            let ((id, path), deployed) = (self.names(field), &self.recovered[field]);
            let object = render.objects.objects.iter().find(|object| object.id == *id);
            let Some(text) = object.and_then(|object| text_in(&object.stored_tree(), path)) else { return false };
            let was_drawn = || {
                let results = render.log.calls.iter().filter(|call| call.kind.is_drawn()).flat_map(super::texts_of);
                results.into_iter().any(|result| found.values.contains(&result))
            };
            if found.spelled.len() >= DISTINCTIVE {
                layers(&text).iter().any(|layer| layer.contains(&found.spelled)) && !was_drawn()
            } else {
                deployed.text.as_ref() == Some(&text) && !was_drawn()
            }
        };
        let mut places = self.places(draw).into_iter();
        places.any(|field| self.recovered.readings(draw, &[field]).any(|found| shows(field, found)))
    }

    /// Tells whether all of the value was read, and none of the text beside it, which the upgrade may mean to remove.
    fn is_read_whole(&self, draw: LoggedValueId, fields: &[FieldId], value: &str) -> bool {
        let (located, call) = (self.recovered.located, self.recovered.located.call(draw));
        if could_draw(call, value) {
            let mut readings = self.recovered.readings(draw, fields).chain(self.in_control(draw));
            return readings.any(|found| found.end > End::Doubtful);
        }
        // The shape of the value proves nothing, so the text around it has to.
        fields.iter().any(|field| {
            let fills_field = located[*field].pattern.fixed_text() == "\0";
            let is_ambiguous = may_include_settings(value, fills_field, |word| could_draw(call, word));
            let least = if is_ambiguous { End::Proved } else { End::Clear };
            self.recovered.readings(draw, &[*field]).any(|found| found.end >= least)
        })
    }

    /// Returns why a bcrypt hash or a shuffle that does not fit its input cannot be put back. Nothing speaks against a
    /// hash of a password that is stored nowhere, since nothing that the user gives is in it.
    fn refutation(&self, draw: LoggedValueId) -> Option<FateReason> {
        let located = self.recovered.located;
        let (call, inputs) = (located.call(draw), &located[draw].inputs);
        let has_hidden_input = inputs.iter().any(|input| located.kind(*input).is_drawn())
            && inputs.iter().all(|input| self.places(*input).is_empty());
        let is_whole_input = |input: &LoggedValueId| located[*input].text == call.input();
        match call.kind {
            CallKind::Salted if !has_hidden_input => Some(FateReason::OtherInput),
            CallKind::Salted if inputs.iter().any(is_whole_input) => None,
            _ => Some(FateReason::FollowsLostDraw),
        }
    }

    fn fits_old_values(&self, value: &String) -> bool {
        let Some(control) = self.control.old_values else { return false };
        let fits = |found: &DeployedValue| match control.located.kind(found.draw) {
            CallKind::Key => pem::admit(value, &control.located[found.draw].text, self.past.now).is_ok(),
            _ => could_draw(control.located.call(found.draw), value),
        };
        let mut readings = control.deployed.iter().flat_map(|deployed| &deployed.readings);
        readings.any(|found| found.values.contains(value) && fits(found))
    }
}
