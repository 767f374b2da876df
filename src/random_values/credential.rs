//! This module collects all that is known about one generated value, or one certificate chain, into a [`Credential`].
//! It decides nothing: `fate` does that from the result.
//!
//! For each credential it asks:
//!
//! - Does the deployed release have a value for it, and the same one in all its places?
//! - Where did that value come from: from the call, from the old values or chart, from `lookup`, or from a person?
//! - Could the call have generated it?
//! - Can it be put back at all?
//!
//! A *reading* is what `recover` found in one place of a value. A *replay* is a render of the chart's copy in which the
//! calls are given their deployed values. A call is *refuted* once a replay has shown that its deployed value does not
//! work there, as when a bcrypt hash does not match the password.

use std::collections::{BTreeMap, HashSet};

use super::DISTINCTIVE;
use super::admit::could_generate;
use super::chain::Chain;
use super::fate::{Author, Credential, Presence};
use super::index::{FieldId, LoggedValueId};
use super::instructions::{Instructions, ReplayPurpose};
use super::locate::{CopyRender, text_in};
use super::outcome::FateReason;
use super::pattern::{EndCertainty, layers, may_include_settings};
use super::pem::{self, Flaw};
use super::recover::{Agreement, DeployedState, DeployedValue, RecoveredValues, agreed};
use crate::chart::{Call, CallKind};
use crate::manifest::{Id, Path};

/// The renders of the new chart's copy with the inputs of the deployed revision. Each is `None` if the upgrade does not
/// change those inputs, if the render is not needed, or if it failed.
#[derive(Clone, Copy, Default)]
pub struct OldValueRenders<'a> {
    /// The render with the user's old values. It shows where each random value was in the deployed text.
    pub old_values: Option<&'a RecoveredValues<'a>>,
    /// The render with the old chart's defaults too. It is made only if the two charts differ in nothing but their
    /// defaults.
    pub old_defaults: Option<&'a CopyRender>,
}

/// A credential, with the logged values that it consists of and their deployed values.
pub struct GatheredCredential {
    pub credential: Credential,
    /// The logged values: one for a password, and for a chain each key and certificate that appears in a field.
    pub value_ids: Vec<LoggedValueId>,
    /// The deployed value of each logged value that has one.
    pub deployed_values: BTreeMap<LoggedValueId, String>,
}

/// All the evidence from which credentials are gathered.
pub struct CredentialGatherer<'a> {
    pub recovered: &'a RecoveredValues<'a>,
    pub old_renders: OldValueRenders<'a>,
    pub deployed_state: &'a DeployedState<'a>,
    pub instructions: &'a Instructions<'a>,
    /// The identities of the calls whose deployed value an earlier replay has shown not to work.
    pub refuted: &'a HashSet<String>,
}

impl CredentialGatherer<'_> {
    /// Returns the fields that store this random value for good, such as a Secret's key. A value with such a field is a
    /// credential. A value that is part of an object's name has none.
    ///
    /// For the verdict, a CronJob's schedule and the data of a hook that is deleted after its run count too.
    pub fn places(&self, value_id: LoggedValueId) -> Vec<FieldId> {
        let located = self.recovered.located;
        let counts = |field_id: &FieldId| {
            let (field, object) = (&located[*field_id], located.object(&located[*field_id]));
            let holds_credential = field.is_for_credentials || self.instructions.keeps(&object.id, &field.path);
            let may_stay = self.instructions.purpose == ReplayPurpose::Verdict
                && (object.id.is_data(&field.path) || object.id.is_schedule(&field.path));
            self.instructions.applies(object) && (may_stay || (holds_credential && object.outlives_an_upgrade()))
        };
        if located.is_in_a_name(value_id) {
            Vec::new()
        } else {
            located[value_id].fields.iter().copied().filter(counts).collect()
        }
    }

    /// Returns the object and the path of a field, by which flags and rules name it.
    fn id_and_path(&self, field: FieldId) -> (&Id, &Path) {
        let field = &self.recovered.located[field];
        (&self.recovered.located.object(field).id, &field.path)
    }

    /// Returns those of the places that a `keep:` rule names.
    fn named_by_keep(&self, places: &[FieldId]) -> Vec<FieldId> {
        let is_named =
            |field: &FieldId| self.instructions.keeps(self.id_and_path(*field).0, self.id_and_path(*field).1);
        places.iter().copied().filter(is_named).collect()
    }

    /// Returns a credential in which only the user's instructions are filled in. An instruction for any one of its
    /// places applies to the whole credential.
    fn with_instructions(&self, places: &[FieldId]) -> Credential {
        let fields = || places.iter().map(|field| self.id_and_path(*field));
        Credential {
            renewal: fields().find_map(|(id, path)| self.instructions.renewal(id, path)),
            has_keep_rule: !self.named_by_keep(places).is_empty(),
            is_allowed: fields().any(|(id, path)| (self.instructions.allows)(id, path)),
            ..Credential::default()
        }
    }

    /// Gathers what is known about a random string, a number, a shuffle or a bcrypt hash.
    pub fn text(&self, value_id: LoggedValueId) -> GatheredCredential {
        let (call, places) = (self.recovered.located.call(value_id), self.places(value_id));
        // Where the places disagree, a `keep:` rule says which one is right.
        let places_with_rule = self.named_by_keep(&places);
        let (agreement, read_from) = match agreed(self.recovered.readings(value_id, &places_with_rule)) {
            agreement @ Agreement::OneOf(_) => (agreement, &places_with_rule),
            _ => (self.agreement(value_id, &places), &places),
        };
        let spellings = if let Agreement::OneOf(values) = &agreement { &values[..] } else { &[] };
        // Of the values that the deployed text may be a spelling of, one that the call could have generated is
        // preferred.
        let admitted = spellings.iter().find(|value| could_generate(call, value));
        let value = admitted.or(spellings.first());

        let is_refuted = self.refuted.contains(&call.id);
        // A bcrypt hash that no replay has refuted counts as generated, whoever computed it.
        let is_verified = call.kind == CallKind::Salted && admitted.is_some() && !is_refuted;
        let misfit = if is_refuted {
            Some(FateReason::FollowsLostValue)
        } else if admitted.is_none() {
            Some(FateReason::NotAdmitted)
        } else {
            None
        };
        let obstacle = match value {
            _ if is_refuted => self.obstacle_of_refuted(value_id),
            Some(value) if !self.is_read_whole(value_id, read_from, value) => Some(FateReason::TextChanges),
            _ => None,
        };
        // If a value does not fit the call and the user's old values contain it, that explains why it does not fit. It
        // counts as given then, although no render shows it any more.
        let was_typed = misfit.is_some() && value.is_some_and(|value| self.deployed_state.in_values.contains(value));
        let credential = Credential {
            presence: self.presence(&agreement, &places),
            author: if is_verified { Author::Generated } else { self.author(value_id, value, was_typed) },
            fits_old_values: !is_refuted && value.is_some_and(|value| self.fits_old_values(value)),
            misfit,
            obstacle,
            ..self.with_instructions(&places)
        };
        GatheredCredential {
            credential,
            value_ids: vec![value_id],
            deployed_values: value.map(|value| (value_id, value.clone())).into_iter().collect(),
        }
    }

    /// Gathers what is known about a certificate chain, or about a private key that stands alone.
    pub fn chain(&self, chain: &Chain) -> GatheredCredential {
        let located = self.recovered.located;
        let places: Vec<FieldId> = chain.shown.iter().flat_map(|value_id| self.places(*value_id)).collect();
        let (mut values, mut missing, mut presences) = (BTreeMap::new(), Vec::new(), Vec::new());
        for value_id in chain.shown.iter().copied() {
            // A part that only a short-lived hook holds still has to fit the rest.
            let mut fields = self.places(value_id);
            if fields.is_empty() {
                let is_applied = |field: &FieldId| self.instructions.applies(located.object(&located[*field]));
                fields.extend(located[value_id].fields.iter().copied().filter(is_applied));
            }
            let agreement = self.agreement(value_id, &fields);
            presences.push(self.presence(&agreement, &fields));
            match agreement {
                Agreement::OneOf(blocks) => {
                    values.insert(value_id, blocks[0].clone());
                }
                _ if !fields.is_empty() => missing.push(value_id),
                _ => {}
            }
        }
        let worst_first = [Presence::Unreadable, Presence::Deleted, Presence::SeveralValues, Presence::OneValue];
        let presence = worst_first.into_iter().find(|it| presences.contains(it) && !places.is_empty());
        let flaw = chain.flaw(located, &values, &missing, self.deployed_state.now);
        // A certificate that the user once gave is not renewed unasked, even if the new chart reads another key.
        let was_typed = |block: &str| flaw.is_some() && self.deployed_state.in_values.contains(block);
        let authors = Vec::from_iter(
            values.iter().map(|(value_id, block)| self.author(*value_id, Some(block), was_typed(block))),
        );
        let author = [Author::Given, Author::Lookup, Author::Person].into_iter().find(|it| authors.contains(it));
        // A chain is refuted if the render depends on a key that was not found in the release, and that the copy had to
        // make up.
        let uses_stand_in = chain.shown.iter().any(|value_id| self.refuted.contains(&located.call(*value_id).id));
        let is_chain = chain.has_certificates(located);
        let credential = Credential {
            is_chain,
            presence: presence.unwrap_or(Presence::Nothing),
            author: author.unwrap_or_default(),
            misfit: flaw.map(|flaw| if is_chain { FateReason::Chain(flaw) } else { FateReason::NotAdmitted }),
            fits_old_values: !is_chain && values.values().any(|key| self.fits_old_values(key)),
            obstacle: match flaw {
                _ if uses_stand_in => Some(FateReason::FollowsLostValue),
                Some(Flaw::LostPart | Flaw::Unparsed) => flaw.map(FateReason::Chain),
                _ => None,
            },
            ..self.with_instructions(&places)
        };
        // A key that the chart reshapes may be stored after all. Such a chain is treated like a password, so that it is
        // not renewed unasked.
        let credential = Credential { is_chain: is_chain && !uses_stand_in, ..credential };
        GatheredCredential { credential, value_ids: chain.shown.clone(), deployed_values: values }
    }

    /// Returns the deployed time in the place of this logged time, if it may stay.
    ///
    /// It may stay if the upgrade applies it only in the data of Secrets and ConfigMaps, it has not been deleted, it
    /// has the same layout, and nobody wrote it down. It may not stay if a checksum covers it, since the chart then
    /// asks for a restart.
    pub fn time(&self, value_id: LoggedValueId) -> Option<String> {
        let (located, places) = (self.recovered.located, self.places(value_id));
        let mut applied = located.fields_of(value_id).filter(|field| self.instructions.applies(located.object(field)));
        let hashes = located.value_ids().filter(|other| located.kind(*other) == CallKind::Hash);
        let mut hashed = hashes.flat_map(|hash| &located[hash].inputs);
        let may_stay = applied.all(|field| located.object(field).id.is_data(&field.path))
            && !self.is_deleted(&places)
            && !hashed.any(|other| located.call(*other).number == located.call(value_id).number || *other == value_id);
        let is_admitted = |value: &String| {
            could_generate(located.call(value_id), value)
                && !self.deployed_state.in_values.contains(value)
                && !self.deployed_state.in_chart.contains(value)
        };
        match self.agreement(value_id, &places) {
            Agreement::OneOf(values) if may_stay => values.into_iter().find(is_admitted),
            _ => None,
        }
    }

    /// Returns what the readings of a value agree on, in these fields and in the render with the old values. A field
    /// that was deleted from the cluster is consulted only if there is no other reading.
    fn agreement(&self, value_id: LoggedValueId, fields: &[FieldId]) -> Agreement {
        let present: Vec<FieldId> =
            fields.iter().copied().filter(|field_id| !self.recovered[*field_id].is_deleted).collect();
        match agreed(self.recovered.readings(value_id, &present).chain(self.readings_with_old_values(value_id))) {
            Agreement::Nothing => agreed(self.recovered.readings(value_id, fields)),
            agreement => agreement,
        }
    }

    /// Returns whether the deployed release has a value in these places, given what their readings agree on.
    fn presence(&self, agreement: &Agreement, places: &[FieldId]) -> Presence {
        match agreement {
            _ if places.iter().any(|field| self.recovered[*field].is_unknown) => Presence::Unreadable,
            Agreement::Nothing => Presence::Nothing,
            _ if self.is_deleted(places) => Presence::Deleted,
            Agreement::Several => Presence::SeveralValues,
            Agreement::OneOf(_) => Presence::OneValue,
        }
    }

    /// Tells whether the value was in Secrets or ConfigMaps, and is gone from all of them.
    fn is_deleted(&self, places: &[FieldId]) -> bool {
        let in_data = places
            .iter()
            .filter(|field_id| self.id_and_path(**field_id).0.has_data())
            .map(|field_id| &self.recovered[*field_id]);
        let mut on_record = in_data.filter(|deployed| deployed.text.is_some()).peekable();
        on_record.peek().is_some() && on_record.all(|deployed| deployed.is_deleted)
    }

    /// Returns the readings of the same call in the render with the old values, where the text around the value is the
    /// deployed one. They also find a credential whose object or key the new values rename.
    fn readings_with_old_values(&self, value_id: LoggedValueId) -> Vec<&DeployedValue> {
        let (Some(with_old_values), located) = (self.old_renders.old_values, self.recovered.located) else {
            return Vec::new();
        };
        let Some(same) = with_old_values.located.same_value_as(located, value_id) else { return Vec::new() };
        let counts = |field_id: &FieldId| {
            let (field, object) = (
                &with_old_values.located[*field_id],
                with_old_values.located.object(&with_old_values.located[*field_id]),
            );
            // If a call is known only by its position in a list, that position may now belong to another item. It says
            // whose value it is only in a field that shows nothing but the values.
            let is_a_bare_list = || {
                located.fields_of(value_id).any(|own| located.object(own).id == object.id && own.path == field.path)
                    && !field.pattern.fixed_text().contains(char::is_alphabetic)
            };
            field.is_for_credentials
                && !with_old_values[*field_id].is_deleted
                && object.outlives_an_upgrade()
                && (!located.call(value_id).is_by_position() || is_a_bare_list())
        };
        let fields = with_old_values.located[same].fields.iter().copied().filter(counts);
        fields.flat_map(|field| &with_old_values[field].readings).filter(|reading| reading.value_id == same).collect()
    }

    /// Returns where the deployed `value` came from. `was_typed` says that the value does not fit the call, and that
    /// the user's old values contain it.
    fn author(&self, value_id: LoggedValueId, value: Option<&String>, was_typed: bool) -> Author {
        let fields = &self.recovered.located[value_id].fields;
        let was_fixed = |field: &FieldId| {
            self.recovered[*field].was_fixed && self.recovered.readings(value_id, &[*field]).next().is_some()
        };
        // A chart's text contains any short value by chance, so only a long one counts.
        let is_in_old_chart =
            value.is_some_and(|it| it.len() >= DISTINCTIVE && self.deployed_state.in_chart.contains(it));
        let is_in_old_values = value.is_some_and(|it| self.deployed_state.in_values.contains(it));
        let with_old_values = self.old_renders.old_values.map(|recovered| &recovered.located.render);
        let showing = |render: &&CopyRender| self.shows_without_generating(render, value_id);
        let looks_up = |render: &CopyRender| {
            let names_object = |call: &Call| {
                fields.iter().any(|field| call.args.contains(&format!("\"{}\"", self.id_and_path(*field).0.name)))
            };
            render.log.of_kind(CallKind::Lookup).any(names_object)
        };
        match with_old_values.into_iter().chain(self.old_renders.old_defaults).find(showing) {
            // A render with the old inputs has the value without generating it, so it was either looked up or given. A
            // `lookup` alone does not prove the first, since it may be there for another key of the same Secret.
            Some(render) if looks_up(render) && !is_in_old_chart && !is_in_old_values => Author::Lookup,
            Some(_) => Author::Given,
            None if self.recovered.readings(value_id, fields).any(|reading| reading.is_by_hand) => Author::Person,
            None if was_typed || is_in_old_chart || fields.iter().any(was_fixed) => Author::Given,
            None => Author::Generated,
        }
    }

    /// Tells whether `render` has the deployed value in one of its places, although no call of that render generated
    /// it. The value then comes from the values, from the chart's text or from `lookup`.
    fn shows_without_generating(&self, render: &CopyRender, value_id: LoggedValueId) -> bool {
        let shows = |field: FieldId, reading: &DeployedValue| {
            let ((id, path), deployed) = (self.id_and_path(field), &self.recovered[field]);
            let object = render.objects.objects.iter().find(|object| object.id == *id);
            let Some(text) = object.and_then(|object| text_in(&object.stored_tree(), path)) else { return false };
            let was_generated = || {
                let results = render.log.calls.iter().filter(|call| call.kind.is_random()).flat_map(super::texts_of);
                results.into_iter().any(|result| reading.values.contains(&result))
            };
            if reading.spelled.len() >= DISTINCTIVE {
                layers(&text).iter().any(|layer| layer.contains(&reading.spelled)) && !was_generated()
            } else {
                deployed.text.as_ref() == Some(&text) && !was_generated()
            }
        };
        let mut places = self.places(value_id).into_iter();
        places.any(|field| self.recovered.readings(value_id, &[field]).any(|reading| shows(field, reading)))
    }

    /// Tells whether all of the value was read, and none of the text beside it, which the upgrade may mean to remove.
    /// One reading with a sure enough end is sufficient.
    fn is_read_whole(&self, value_id: LoggedValueId, fields: &[FieldId], value: &str) -> bool {
        let (located, call) = (self.recovered.located, self.recovered.located.call(value_id));
        if could_generate(call, value) {
            let mut readings = self.recovered.readings(value_id, fields).chain(self.readings_with_old_values(value_id));
            return readings.any(|reading| reading.end > EndCertainty::Doubtful);
        }
        // The call could not have generated the value, so its shape proves nothing, and the text around it has to.
        fields.iter().any(|field| {
            let fills_field = located[*field].pattern.fixed_text() == "\0";
            let is_ambiguous = may_include_settings(value, fills_field, |word| could_generate(call, word));
            let least = if is_ambiguous { EndCertainty::Proved } else { EndCertainty::Clear };
            self.recovered.readings(value_id, &[*field]).any(|reading| reading.end >= least)
        })
    }

    /// Returns why a bcrypt hash or a shuffle that does not fit its input cannot be put back.
    ///
    /// Returns `None` for the hash of a generated password that is stored nowhere. Nothing speaks against keeping that
    /// hash, since nothing that the user gives goes into it.
    fn obstacle_of_refuted(&self, value_id: LoggedValueId) -> Option<FateReason> {
        let located = self.recovered.located;
        let (call, inputs) = (located.call(value_id), &located[value_id].inputs);
        let has_hidden_input = inputs.iter().any(|input| located.kind(*input).is_random())
            && inputs.iter().all(|input| self.places(*input).is_empty());
        let is_whole_input = |input: &LoggedValueId| located[*input].text == call.input();
        match call.kind {
            CallKind::Salted if !has_hidden_input => Some(FateReason::OtherInput),
            CallKind::Salted if inputs.iter().any(is_whole_input) => None,
            _ => Some(FateReason::FollowsLostValue),
        }
    }

    /// Tells whether a call of the render with the old values has this deployed value in its place, and could have
    /// generated it. If the call cannot do so now, the user's new values are the cause.
    fn fits_old_values(&self, value: &String) -> bool {
        let Some(with_old_values) = self.old_renders.old_values else { return false };
        let fits = |reading: &DeployedValue| match with_old_values.located.kind(reading.value_id) {
            CallKind::Key => {
                pem::admit(value, &with_old_values.located[reading.value_id].text, self.deployed_state.now).is_ok()
            }
            _ => could_generate(with_old_values.located.call(reading.value_id), value),
        };
        let mut readings = with_old_values.deployed.iter().flat_map(|deployed| &deployed.readings);
        readings.any(|reading| reading.values.contains(value) && fits(reading))
    }
}
