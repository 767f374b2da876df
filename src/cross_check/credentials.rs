//! This module finds the deployed credentials that an upgrade would change by mistake.
//!
//! `random_values` decides the *fate* of each credential that it finds: it is kept, it is replaced, or it stops the
//! upgrade. The *replay* is the render of the chart's copy that carries this out. But a deployed value may have been
//! missed or misread, or only its digest may be stored. So the result is held against one rule:
//!
//! A field with a deployed credential may change only if each random value behind it was given its deployed value, is
//! new in that field, or has the fate "replaced".
//!
//! [`changing`] lists the fields to check, and the methods of [`Replay`] check one field each.

use std::collections::HashSet;

use crate::chart::CallKind;
use crate::mask::unescaped;
use crate::random_values::pattern::{Finder, layers};
use crate::random_values::{
    CopyRender, DISTINCTIVE, Decision, DeployedState, FateReason, FieldId, Instructions, LoggedValueId, Outcome,
    RecoveredValues, could_generate, texts_of,
};

/// Returns the fields that hold a deployed credential, and whose text the upgrade changes. `texts` has the new text of
/// each located field.
pub fn changing(recovered: &RecoveredValues, instructions: &Instructions, texts: &[Option<String>]) -> Vec<FieldId> {
    let located = recovered.located;
    let changes = |field_id: &FieldId| {
        let (field, object) = (&located[*field_id], located.object(&located[*field_id]));
        let holds_credential = field.is_for_credentials || instructions.keeps(&object.id, &field.path);
        let differs = matches!((&recovered[*field_id].text, &texts[field_id.0]), (Some(old), Some(new)) if old != new);
        differs && holds_credential && instructions.applies(object) && object.outlives_an_upgrade()
    };
    located.field_ids().filter(changes).collect()
}

/// A replay, with all the evidence that its credentials are checked against.
pub struct Replay<'a> {
    /// The first render of the copy, with what is deployed in its fields.
    pub recovered: &'a RecoveredValues<'a>,
    /// The render with the user's old values, if the upgrade has other ones.
    pub with_old_values: Option<&'a RecoveredValues<'a>>,
    /// The decision that the replay carries out.
    pub decision: &'a Decision,
    pub deployed_state: &'a DeployedState<'a>,
    /// The replay itself.
    pub render: &'a CopyRender,
}

impl Replay<'_> {
    /// Returns a reason to stop if the logged values in the field do not account for its `new` text. That is so if a
    /// kept value does not come out as it was deployed, or if a value that counts as new may be replacing a deployed
    /// one.
    pub fn objection(&self, field: FieldId, new: &str) -> Option<FateReason> {
        let (located, deployed) = (self.recovered.located, &self.recovered[field]);
        let new = layers(new).join("\n");
        // A value that was read in the wrong spelling comes out as other text than it was.
        let is_misread = deployed.readings.iter().any(|reading| {
            self.decision.kept.contains_key(&reading.value_id)
                && !reading.spelled.starts_with("-----")
                && !new.contains(&reading.spelled)
        });
        let mut taken_for_new = located[field].value_ids();
        taken_for_new.retain(|value_id| self.decision.new.contains(value_id));
        let replaces_deployed = |value_id: &LoggedValueId| !self.is_new_in(field, *value_id, &new);
        (is_misread || taken_for_new.iter().any(replaces_deployed)).then_some(FateReason::NotFound)
    }

    /// Tells whether a logged value for which no deployed value was found is really new in this field. It is, unless
    /// the field loses text that the same call could have generated.
    fn is_new_in(&self, field: FieldId, value_id: LoggedValueId, new: &str) -> bool {
        let located = self.recovered.located;
        let (id, path, length) =
            (&located.object(&located[field]).id, &located[field].path, located[value_id].text.len());
        // If the old values reproduce the field without this value, then the new values have brought it in.
        let is_reproduced = self.with_old_values.is_some_and(|with_old_values| {
            let mut fields = with_old_values.located.fields.iter().zip(&with_old_values.deployed);
            fields.any(|(old_field, deployed)| {
                deployed.is_exact && old_field.path == *path && with_old_values.located.object(old_field).id == *id
            })
        });
        // Escapes and base64 change the length and the alphabet of a value, so the text is searched without them too.
        let in_all_forms = |text: &str| [layers(text), layers(&unescaped(text))].concat().join("\n");
        let old = in_all_forms(&id.text_at(path, &self.recovered[field].text.clone().into()));
        let new = in_all_forms(new);
        let could_be_deployed = |text: &str| {
            if length < DISTINCTIVE {
                // A short value can occur anywhere by chance, so any one in a changed line may be the deployed one.
                could_generate(located.call(value_id), text)
            } else {
                !new.contains(text) && !self.is_written(text) && could_generate(located.call(value_id), text)
            }
        };
        // Every stretch of the value's length is tried, unless it both starts and ends in the middle of a word.
        let has_candidate = |line: &str| {
            let is_edge = |at: usize| {
                !line[..at].ends_with(char::is_alphanumeric) || !line[at..].starts_with(char::is_alphanumeric)
            };
            let starts = line.char_indices().map(|(at, _)| at).filter(|at| line.is_char_boundary(at + length));
            starts.filter(|at| is_edge(*at) || is_edge(at + length)).any(|at| could_be_deployed(&line[at..at + length]))
        };
        is_reproduced || !old.lines().filter(|line| !new.lines().any(|it| it == *line)).any(has_candidate)
    }

    /// Tells whether the text is in the user's old values or in the old chart, and so was not generated.
    fn is_written(&self, text: &str) -> bool {
        self.deployed_state.in_values.contains(text) || self.deployed_state.in_chart.contains(text)
    }

    /// Tells whether the field may depend on a random value that is not visible in it, as a digest depends on its
    /// input. If so, the caller runs a second replay and asks [`Self::is_repeated`]. `helm` is the field's text in
    /// Helm's own render.
    pub fn may_hide_a_random_value(&self, field: FieldId, helm: Option<&str>) -> bool {
        let located = self.recovered.located;
        let field = &located[field];
        field.value_ids().iter().any(|value_id| located.kind(*value_id) == CallKind::Hash)
            || helm.is_none_or(|text| field.pattern.read(text).is_none())
            || field.value_ids().is_empty()
            || located.short_calls().next().is_some()
    }

    /// Tells whether a second replay repeats the field, apart from the places of logged values that may be new there.
    ///
    /// `new` is the field's text in the first replay. `again` is its text in a second one, in which new credentials
    /// were generated once more. Any other difference shows that the field depends on a random value which was not read
    /// back.
    pub fn is_repeated(&self, field: FieldId, new: &str, again: Option<&str>) -> bool {
        let (located, calls) = (self.recovered.located, self.render.calls_by_id());
        let was_there: HashSet<LoggedValueId> =
            self.recovered[field].readings.iter().map(|reading| reading.value_id).collect();
        // A value may be new unless it is kept, or is a digest that the deployed field has too.
        let may_be_new = |value_id: &LoggedValueId| match self.decision.outcomes.get(value_id) {
            Some(outcome) => *outcome != Outcome::Kept,
            None => !was_there.contains(value_id) || located.kind(*value_id) != CallKind::Hash,
        };
        let changeable = Vec::from_iter(located[field].value_ids().into_iter().filter(may_be_new));
        let Some(again) = again else { return false };
        if changeable.iter().any(|value_id| located[*value_id].text.len() < DISTINCTIVE) {
            // A short result cannot be sought by its text, so both texts are read by the field's own pattern.
            let readings = [new, again].map(|text| located[field].pattern.read(text));
            let [Some(first), Some(second)] = readings else { return new == again };
            return first
                .iter()
                .zip(second)
                .all(|(one, other)| one.text == other.text || changeable.contains(&one.slot.value_id));
        }
        let results = changeable
            .iter()
            .filter_map(|value_id| calls.get(&*located.call(*value_id).id))
            .flat_map(|it| texts_of(it));
        Finder::new(Vec::from_iter(results).iter().map(String::as_str)).pattern(new).read(again).is_some()
    }
}
