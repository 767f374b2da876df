//! Where the logged results stand in a render.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Index;

use serde_json::Value;

use super::admit::InputChecks;
use super::index::{CallId, FieldId, LoggedValueId};
use super::pattern::{Finder, Pattern};
use super::results::{as_text, texts_of};
use super::{DISTINCTIVE, short};
use crate::chart::{Call, CallKind, Log};
use crate::manifest::diff::item_names;
use crate::manifest::release::Release;
use crate::manifest::{Logged, Manifest, Object, Partners, Path, Position, Role, Step};
use crate::mask::{Secrecy, secrets_in};

/// A render of the copy.
#[derive(Clone)]
pub struct CopyRender {
    pub release: Release,
    pub objects: Manifest,
    pub log: Log,
}

impl CopyRender {
    /// Returns a render of the chart itself, which logs nothing.
    pub fn without_log(objects: Manifest) -> Self {
        Self { release: Release::default(), objects, log: Log::default() }
    }

    pub fn calls_by_id(&self) -> HashMap<&str, &Call> {
        self.log.calls.iter().map(|call| (&*call.id, call)).collect()
    }
}

/// One text that a call gave. A certificate gives two.
pub struct LoggedValue {
    pub call: CallId,
    pub text: String,
    /// The fields that it stands in.
    pub fields: Vec<FieldId>,
    /// For a digest, a bcrypt hash or a shuffle: the draws in the text that it was made from.
    pub inputs: Vec<LoggedValueId>,
}

/// A field that is another one in another render.
pub struct MovingField {
    /// That of its object.
    pub position: Position<Logged>,
    pub path: Path,
    /// As the API server stores it.
    pub text: String,
    /// Its text in each probe, if all have it.
    probed: Vec<String>,
    pub pattern: Pattern,
    /// Whether a draw that stands here is a credential, by the field's place and name.
    pub is_for_credentials: bool,
}

pub struct LocatedValues {
    pub render: CopyRender,
    /// The further renders that show where the short draws stand.
    pub probes: Vec<CopyRender>,
    pub draws: Vec<LoggedValue>,
    pub fields: Vec<MovingField>,
    /// The objects that have another name in each render.
    pub renamed: HashSet<Position<Logged>>,
    pub(super) input_checks: InputChecks,
    short_calls: Vec<CallId>,
    draws_by_call: HashMap<String, Vec<LoggedValueId>>,
}

/// The text of a field that holds a string or a number.
pub fn text_in(tree: &Value, path: &Path) -> Option<String> {
    path.get(tree).filter(|value| value.is_string() || value.is_number()).map(as_text)
}

/// Calls `visit` with each string and number of an object's tree, and with its path as a comparison gives it.
pub fn each_scalar(object: &Object, tree: &Value, visit: &mut impl FnMut(&Path, Secrecy, &Value)) {
    type Visit<'v> = &'v mut dyn FnMut(&Path, Secrecy, &Value);
    fn descend(path: &mut Path, secrecy: Secrecy, value: &Value, by_name: bool, visit: Visit) {
        match value {
            Value::Object(map) => map.iter().for_each(|(key, child)| {
                let secrecy = secrecy.of_place(value, key);
                path.within(Step::Key(key.as_str().into()), |path| descend(path, secrecy, child, by_name, visit));
            }),
            Value::Array(items) => {
                let names = if by_name { item_names(items) } else { None };
                for (at, item) in items.iter().enumerate() {
                    let step = Step::item(at, names.as_ref().map(|(names, _)| names[at]));
                    path.within(step, |path| descend(path, secrecy.of_item(value, at), item, by_name, visit));
                }
            }
            Value::String(_) | Value::Number(_) => visit(path, secrecy, value),
            _ => {}
        }
    }
    descend(&mut Path::default(), Secrecy::default(), tree, object.role() != Role::Test, visit);
}

/// Tells whether a field is one for credentials: by its place, by its name, or by a name inside its text.
pub fn is_for_credentials(object: &Object, path: &Path, secrecy: Secrecy, text: &str) -> bool {
    let is_metadata = path.keys().iter().any(|key| key.ends_with("etadata") || key.ends_with("nnotations"));
    let is_named = matches!(secrecy, Secrecy::Named(_) | Secrecy::Data { .. });
    let is_secret = || is_named || path.last_key() == Some("caBundle") || !secrets_in(text).is_empty();
    object.id.is_data(path) || (!is_metadata && is_secret())
}

impl MovingField {
    pub fn draws(&self) -> Vec<LoggedValueId> {
        self.pattern.slots().iter().map(|slot| slot.draw).collect()
    }

    /// Returns its text with one fixed word for each random string, so that nothing depends on what was drawn.
    fn with_stand_ins(&self) -> String {
        let is_block = |text: &str| text.starts_with("-----BEGIN");
        self.pattern.write(&|slot| if is_block(&slot.spelled) { slot.spelled.clone() } else { "Qm3xT8vLp2Zr".into() })
    }

    /// Tells whether it is a pod's variable that is only there to restart the pod, such as `CACHE_BUST_TOKEN`.
    fn is_restart_token(&self) -> bool {
        let [.., Step::Key(list), Step::Item { name: Some(name), .. }, _] = &self.path.0[..] else { return false };
        &**list == "env"
            && lazy_regex::regex!("(?i)(^|_)(restart|rollout|redeploy|(cache_?)?bust(er)?)(_|$)").is_match(name)
    }
}

impl LocatedValues {
    /// Only fields that differ from those of `other` are searched. No short draw is found until there are probes.
    pub fn of(render: CopyRender, other: &Manifest) -> Self {
        let (mut draws, mut draws_by_call) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (at, call) in render.log.calls.iter().enumerate() {
            for text in texts_of(call) {
                draws_by_call.entry(call.id.clone()).or_default().push(LoggedValueId(draws.len()));
                draws.push(LoggedValue { call: CallId(at), text, fields: Vec::new(), inputs: Vec::new() });
            }
        }
        let (probes, fields, renamed, input_checks, short_calls) = Default::default();
        let mut located = Self { render, probes, draws, fields, renamed, input_checks, short_calls, draws_by_call };
        let found = located.search(other);
        let is_shown = |call: &Call| located.draws_by_call[&call.id].iter().any(|draw| found.contains(draw));
        located.short_calls = short::calls_to_probe(&located.render.log, is_shown);
        located
    }

    /// Searches again, now for the short draws too.
    pub fn with_probes(mut self, probes: Vec<CopyRender>, other: &Manifest) -> Self {
        if !probes.is_empty() {
            self.probes = probes;
            self.search(other);
        }
        self
    }

    /// Returns each short call's result in the first render, and then in each of `probes`.
    pub(super) fn series(&self, probes: &[CopyRender]) -> BTreeMap<CallId, Vec<String>> {
        let logs = Vec::from_iter([&self.render].into_iter().chain(probes).map(CopyRender::calls_by_id));
        let series = |at: &CallId| {
            let results = logs.iter().map(|log| log.get(&*self[*at].id).and_then(|call| texts_of(call).pop()));
            (*at, results.map(Option::unwrap_or_default).collect())
        };
        self.short_calls.iter().map(series).collect()
    }

    /// Fills in the fields and what stands in them, and returns all draws that any field holds.
    fn search(&mut self, other: &Manifest) -> HashSet<LoggedValueId> {
        let series = self.series(&self.probes);
        let texts = self.draws.iter().map(|draw| series.get(&draw.call).cloned().unwrap_or(vec![draw.text.clone()]));
        let finder = Finder::of_series(texts);
        let secrecies = self.collect_fields(other, &finder);
        let found = self.fields.iter().flat_map(|field| finder.found_in_renders(&field.text, &field.probed)).collect();
        let chosen = self.choose_units(&found);

        let probed_logs = Vec::from_iter(self.probes.iter().map(CopyRender::calls_by_id));
        for draw in &mut self.draws {
            let call = &self.render.log.calls[draw.call.0];
            draw.fields.clear();
            if matches!(call.kind, CallKind::Hash | CallKind::Salted | CallKind::Shuffle) {
                let probed: Option<Vec<_>> = probed_logs.iter().map(|log| Some(log.get(&*call.id)?.input())).collect();
                draw.inputs = finder.found_in_renders(&call.input(), &probed.unwrap_or_default());
            }
        }
        for (at, (field, secrecy)) in self.fields.iter_mut().zip(secrecies).enumerate() {
            let is_wanted = |draw: LoggedValueId| chosen[self.draws[draw.0].call.0];
            field.pattern = finder.pattern_in_renders(&field.text, &field.probed, &is_wanted);
            let object = &self.render.objects.objects[field.position.index()];
            field.is_for_credentials =
                is_for_credentials(object, &field.path, secrecy, &field.with_stand_ins()) && !field.is_restart_token();
            for draw in field.draws() {
                let fields = &mut self.draws[draw.0].fields;
                if fields.last() != Some(&FieldId(at)) {
                    fields.push(FieldId(at));
                }
            }
        }
        found
    }

    /// Lists the fields that differ in `other` or in a probe, and returns what the place of each says about it.
    fn collect_fields(&mut self, other: &Manifest, finder: &Finder) -> Vec<Secrecy> {
        let CopyRender { objects, log, .. } = &self.render;
        let (mut fields, mut secrecies, mut renamed) = (Vec::new(), Vec::new(), HashSet::new());
        // Two renders may well read the same time, so a time is sought in the fields that agree too.
        let timed: HashSet<&str> = log.of_kind(CallKind::Clock).map(Call::file).collect();
        let is_time = |draw: &LoggedValueId| self.kind(*draw).is_time() && self[*draw].text.len() >= DISTINCTIVE;
        let others = [other].into_iter().chain(self.probes.iter().map(|probe| &probe.objects));
        let others = Vec::from_iter(others.map(|other| Partners::new(objects, other)));
        for (position, object) in objects.with_positions() {
            let partners = Vec::from_iter(others.iter().map(|partners| partners.object(position)));
            let is_timed = timed.contains(&*object.source);
            if !is_timed && partners.iter().all(|it| it.is_some_and(|it| it.canonical == object.canonical)) {
                continue;
            }
            if partners.iter().flatten().any(|partner| partner.id != object.id) {
                renamed.insert(position);
            }
            let trees = Vec::from_iter(partners.iter().map(|it| it.map(Object::stored_tree).unwrap_or_default()));
            each_scalar(object, &object.stored_tree(), &mut |path, secrecy, value| {
                let (text, moves) = (as_text(value), trees.iter().any(|tree| path.get(tree) != Some(value)));
                if moves || (is_timed && finder.found_in(&text).iter().any(is_time)) {
                    let probed: Option<Vec<String>> = trees[1..].iter().map(|tree| text_in(tree, path)).collect();
                    let (path, probed, pattern) = (path.clone(), probed.unwrap_or_default(), Pattern::default());
                    fields.push(MovingField { position, path, text, probed, pattern, is_for_credentials: false });
                    secrecies.push(secrecy);
                }
            });
        }
        (self.fields, self.renamed) = (fields, renamed);
        secrecies
    }

    /// Returns for each call whether its result is one to give back. That is the narrowest that is found, unless a
    /// wider step gave the same text by chance, or also holds a draw that is not found.
    fn choose_units(&self, found: &HashSet<LoggedValueId>) -> Vec<bool> {
        let log = &self.render.log;
        let mut chosen = vec![false; log.calls.len()];
        found.iter().for_each(|draw| chosen[self[*draw].call.0] = true);
        let mut is_hidden: Vec<bool> =
            log.calls.iter().zip(&chosen).map(|(call, is)| call.kind.is_drawn() && !is).collect();
        for step in (0..chosen.len()).filter(|at| log.calls[*at].kind == CallKind::Text) {
            let operands = log.first_operand(step)..step;
            let is_same = |at: usize| as_text(&log.calls[at].result) == as_text(&log.calls[step].result);
            if operands.is_empty() {
                continue;
            } else if chosen[step] && operands.clone().any(|at| is_hidden[at] || (chosen[at] && is_same(at))) {
                chosen[operands.clone()].fill(false);
                is_hidden[operands].fill(false);
            } else {
                (chosen[step], is_hidden[step]) = (false, false);
            }
        }
        chosen
    }

    pub fn call_ids(&self) -> impl Iterator<Item = CallId> + use<> {
        (0..self.render.log.calls.len()).map(CallId)
    }

    pub fn draw_ids(&self) -> impl Iterator<Item = LoggedValueId> + use<> {
        (0..self.draws.len()).map(LoggedValueId)
    }

    pub fn field_ids(&self) -> impl Iterator<Item = FieldId> + use<> {
        (0..self.fields.len()).map(FieldId)
    }

    /// Returns the calls that two renders may well agree on by chance.
    pub fn short_calls(&self) -> impl Iterator<Item = CallId> {
        self.short_calls.iter().copied()
    }

    pub fn call(&self, draw: LoggedValueId) -> &Call {
        &self[self[draw].call]
    }

    pub fn kind(&self, draw: LoggedValueId) -> CallKind {
        self.call(draw).kind
    }

    pub fn object(&self, field: &MovingField) -> &Object {
        &self.render.objects.objects[field.position.index()]
    }

    pub fn fields_of(&self, draw: LoggedValueId) -> impl Iterator<Item = &MovingField> {
        self[draw].fields.iter().map(|at| &self[*at])
    }

    /// Tells whether the draw is part of an object's name. It then has to be new with the object.
    pub fn is_in_a_name(&self, draw: LoggedValueId) -> bool {
        self.fields_of(draw).any(|field| field.path.keys() == ["metadata", "name"])
    }

    /// Returns this render's draw from the call that made `draw` in `other`.
    pub fn same_draw(&self, other: &Self, draw: LoggedValueId) -> Option<LoggedValueId> {
        let id = &other.call(draw).id;
        let part = other.draws_by_call[id].iter().position(|own| *own == draw)?;
        self.draws_by_call.get(id)?.get(part).copied()
    }

    /// The draws that stand somewhere, by their text. A key may be the result of two calls.
    pub fn shown(&self) -> HashMap<&str, LoggedValueId> {
        let shown = self.draw_ids().filter(|draw| !self[*draw].fields.is_empty());
        shown.map(|draw| (self[draw].text.as_str(), draw)).collect()
    }

    /// Returns the text that each field has in another render.
    pub fn texts_in(&self, other: &Manifest) -> Vec<Option<String>> {
        let partners = Partners::new(&self.render.objects, other);
        let of_object = |fields: &[MovingField]| {
            let tree = partners.object(fields[0].position).map(|it| it.stored_tree()).unwrap_or_default();
            fields.iter().map(|field| text_in(&tree, &field.path)).collect::<Vec<_>>()
        };
        self.fields.chunk_by(|one, other| one.position == other.position).flat_map(of_object).collect()
    }
}

impl Index<CallId> for LocatedValues {
    type Output = Call;

    fn index(&self, call: CallId) -> &Call {
        &self.render.log.calls[call.0]
    }
}

impl Index<LoggedValueId> for LocatedValues {
    type Output = LoggedValue;

    fn index(&self, draw: LoggedValueId) -> &LoggedValue {
        &self.draws[draw.0]
    }
}

impl Index<FieldId> for LocatedValues {
    type Output = MovingField;

    fn index(&self, field: FieldId) -> &MovingField {
        &self.fields[field.0]
    }
}
