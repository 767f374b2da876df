//! A deployed credential may change only if each draw behind it was given its deployed value, is new in that field, or
//! has the fate "replaced". These functions find the fields that break that rule.

use std::collections::HashSet;

use crate::chart::CallKind;
use crate::mask::unescaped;
use crate::random_values::pattern::{Finder, layers};
use crate::random_values::{
    CopyRender, DISTINCTIVE, Decision, DeployedState, FateReason, FieldId, Instructions, LoggedValueId, Outcome,
    RecoveredValues, could_draw, texts_of,
};

/// Returns the fields that hold a deployed credential, and that get another text. `texts` has each field's new text.
pub fn changing(recovered: &RecoveredValues, instructions: &Instructions, texts: &[Option<String>]) -> Vec<FieldId> {
    let located = recovered.located;
    let changes = |at: &FieldId| {
        let (field, object) = (&located[*at], located.object(&located[*at]));
        let is_meant = field.is_for_credentials || instructions.keeps(&object.id, &field.path);
        let differs = matches!((&recovered[*at].text, &texts[at.0]), (Some(old), Some(new)) if old != new);
        differs && is_meant && instructions.applies(object) && object.outlives_an_upgrade()
    };
    located.field_ids().filter(changes).collect()
}

/// A replay, with all that its credentials are held against.
pub struct Replay<'a> {
    pub recovered: &'a RecoveredValues<'a>,
    /// The render with the old values, if those are others.
    pub control: Option<&'a RecoveredValues<'a>>,
    pub decision: &'a Decision,
    pub past: &'a DeployedState<'a>,
    pub render: &'a CopyRender,
}

impl Replay<'_> {
    /// Returns why the draws that stand in the field do not account for its new text, if they do not.
    pub fn objection(&self, field: FieldId, new: &str) -> Option<FateReason> {
        let (located, deployed) = (self.recovered.located, &self.recovered[field]);
        let new = layers(new).join("\n");
        // A value that was read in the wrong spelling comes out as other text than it was.
        let is_misread = deployed.readings.iter().any(|found| {
            self.decision.kept.contains_key(&found.draw)
                && !found.spelled.starts_with("-----")
                && !new.contains(&found.spelled)
        });
        let mut unread = located[field].draws();
        unread.retain(|draw| self.decision.new.contains(draw));
        let is_old = |draw: &LoggedValueId| !self.is_new_in(field, *draw, &new);
        (is_misread || unread.iter().any(is_old)).then_some(FateReason::NotFound)
    }

    /// A draw that has no deployed value is new in a field, unless text that it could have drawn leaves that field.
    fn is_new_in(&self, field: FieldId, draw: LoggedValueId, new: &str) -> bool {
        let located = self.recovered.located;
        let (id, path, length) = (&located.object(&located[field]).id, &located[field].path, located[draw].text.len());
        // If the old values reproduce the field without this draw, then the new values have brought it in.
        let is_reproduced = self.control.is_some_and(|control| {
            let mut fields = control.located.fields.iter().zip(&control.deployed);
            fields
                .any(|(own, deployed)| deployed.is_exact && own.path == *path && control.located.object(own).id == *id)
        });
        // Escapes and base64 change the length and the alphabet of a value, so the text is searched without them too.
        let in_all_forms = |text: &str| [layers(text), layers(&unescaped(text))].concat().join("\n");
        let old = in_all_forms(&id.text_at(path, &self.recovered[field].text.clone().into()));
        let new = in_all_forms(new);
        let could_be_it = |text: &str| match length < DISTINCTIVE {
            // A short value stands anywhere by chance, so any one in a line that changes may be the deployed one.
            true => could_draw(located.call(draw), text),
            false => !new.contains(text) && !self.is_written(text) && could_draw(located.call(draw), text),
        };
        let has_it = |line: &str| {
            let is_edge = |at: usize| {
                !line[..at].ends_with(char::is_alphanumeric) || !line[at..].starts_with(char::is_alphanumeric)
            };
            let starts = line.char_indices().map(|(at, _)| at).filter(|at| line.is_char_boundary(at + length));
            starts.filter(|at| is_edge(*at) || is_edge(at + length)).any(|at| could_be_it(&line[at..at + length]))
        };
        is_reproduced || !old.lines().filter(|line| !new.lines().any(|it| it == *line)).any(has_it)
    }

    fn is_written(&self, text: &str) -> bool {
        self.past.in_values.contains(text) || self.past.in_chart.contains(text)
    }

    /// Tells whether a draw that does not stand in the field may be behind it, as one behind a digest is. `helm` is
    /// the field's text in Helm's own render.
    pub fn may_hide_a_draw(&self, field: FieldId, helm: Option<&str>) -> bool {
        let located = self.recovered.located;
        let field = &located[field];
        field.draws().iter().any(|draw| located.kind(*draw) == CallKind::Hash)
            || helm.is_none_or(|text| field.pattern.read(text).is_none())
            || field.draws().is_empty()
            || located.short_calls().next().is_some()
    }

    /// Tells whether the field's text in a second replay, which was given no new value, differs from `new` only where a
    /// result stands that may be new there.
    pub fn is_repeated(&self, field: FieldId, new: &str, again: Option<&str>) -> bool {
        let (located, calls) = (self.recovered.located, self.render.calls_by_id());
        let was_there: HashSet<LoggedValueId> = self.recovered[field].readings.iter().map(|found| found.draw).collect();
        let may_be_new = |draw: &LoggedValueId| match self.decision.outcomes.get(draw) {
            Some(outcome) => *outcome != Outcome::Kept,
            None => !was_there.contains(draw) || located.kind(*draw) != CallKind::Hash,
        };
        let open = Vec::from_iter(located[field].draws().into_iter().filter(may_be_new));
        let Some(again) = again else { return false };
        if open.iter().any(|draw| located[*draw].text.len() < DISTINCTIVE) {
            // A short result cannot be sought by its text, so the field's own pattern has to serve.
            let readings = [new, again].map(|text| located[field].pattern.read(text));
            let [Some(first), Some(second)] = readings else { return new == again };
            return first
                .iter()
                .zip(second)
                .all(|(one, other)| one.text == other.text || open.contains(&one.slot.draw));
        }
        let results = open.iter().filter_map(|draw| calls.get(&*located.call(*draw).id)).flat_map(|it| texts_of(it));
        Finder::new(Vec::from_iter(results).iter().map(String::as_str)).pattern(new).read(again).is_some()
    }
}
