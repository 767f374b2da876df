//! This module finds where the logged values are in a render of the chart's copy.
//!
//! *The copy* is a rewritten chart that logs the result of each random call. Its render is compared with another
//! render, and only the fields that differ are searched for those results. The outcome is a [`LocatedValues`], which
//! all later stages start from. Values that are too short to search for are found with *probes*, which are further
//! renders with other results for those calls.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Index;

use serde_json::Value;

use super::admit::InputChecks;
use super::index::{CallId, FieldId, LoggedValueId};
use super::pattern::{Finder, TextPattern};
use super::results::{as_text, texts_of};
use super::{DISTINCTIVE, short};
use crate::chart::{Call, CallKind, Log};
use crate::manifest::diff::item_names;
use crate::manifest::release::Release;
use crate::manifest::{Logged, Manifest, Object, Partners, Path, Position, Role, Step};
use crate::mask::{Secrecy, secrets_in};

/// One render of the chart's copy, with the log of its calls.
#[derive(Clone)]
pub struct CopyRender {
    /// The release that Helm reported for this render.
    pub release: Release,
    pub objects: Manifest,
    pub log: Log,
}

impl CopyRender {
    /// Wraps a render of the chart itself, which has no log. Its varying fields can still be located, though no value
    /// in them.
    pub fn without_log(objects: Manifest) -> Self {
        Self { release: Release::default(), objects, log: Log::default() }
    }

    /// Returns the logged calls by their identity, which is the same in every render of one copy.
    pub fn calls_by_id(&self) -> HashMap<&str, &Call> {
        self.log.calls.iter().map(|call| (&*call.id, call)).collect()
    }
}

/// One text that a logged call returned, such as a password, a digest or a time. A call that makes a certificate
/// returns two: the certificate and its key.
pub struct LoggedValue {
    pub call: CallId,
    pub text: String,
    /// The fields whose patterns have a slot for this value. The list is empty if the value does not appear in the
    /// render, or if the result of another call in the same expression has the slot.
    pub fields: Vec<FieldId>,
    /// The logged values in the text that a digest, a bcrypt hash or a shuffle was made from. Other values have none.
    pub inputs: Vec<LoggedValueId>,
}

/// A field whose text differs between renders, or that holds the time of the render.
pub struct VaryingField {
    /// The position of the field's object in the render.
    pub position: Position<Logged>,
    pub path: Path,
    /// The field's text as the API server stores it, so a Secret's data is in base64.
    pub text: String,
    /// The field's text in each probe. The list is empty unless all probes have the field.
    probed: Vec<String>,
    /// The text, split into fixed parts and logged values.
    pub pattern: TextPattern,
    /// True if a random value in this field is a credential, judging by the field's place and name.
    pub is_for_credentials: bool,
}

/// A render of the copy, with its logged values and the fields in which they appear.
///
/// It can be indexed with a [`CallId`], a [`LoggedValueId`] or a [`FieldId`].
pub struct LocatedValues {
    pub render: CopyRender,
    /// The further renders that show where the short values are.
    pub probes: Vec<CopyRender>,
    /// All logged values in the order of the log, whether or not they appear in a field.
    pub values: Vec<LoggedValue>,
    /// The fields that differ between renders. Those of one object are next to each other.
    pub fields: Vec<VaryingField>,
    /// The objects that have another name in each render.
    pub renamed: HashSet<Position<Logged>>,
    /// The remembered checks of bcrypt hashes, which all replays of this render share.
    pub(super) input_checks: InputChecks,
    /// The calls that need probes.
    short_calls: Vec<CallId>,
    /// The logged values of each call, by the call's identity.
    values_by_call: HashMap<String, Vec<LoggedValueId>>,
}

/// Returns the text of the field at `path`, or `None` if the field is missing or holds neither a string nor a number.
pub fn text_in(tree: &Value, path: &Path) -> Option<String> {
    path.get(tree).filter(|value| value.is_string() || value.is_number()).map(as_text)
}

/// Calls `visit` with each string and number of an object's tree, with its path, and with what its place says about its
/// secrecy.
///
/// The paths are those that a comparison of two objects gives: list items go by their names where they have any, except
/// in a test hook.
pub fn each_scalar(object: &Object, tree: &Value, visit: &mut impl FnMut(&Path, Secrecy, &Value)) {
    type Visit<'v> = &'v mut dyn FnMut(&Path, Secrecy, &Value);
    fn descend(path: &mut Path, secrecy: Secrecy, value: &Value, by_name: bool, visit: Visit) {
        match value {
            Value::Object(map) => {
                for (key, child) in map {
                    let secrecy = secrecy.of_place(value, key);
                    path.within(Step::Key(key.as_str().into()), |path| descend(path, secrecy, child, by_name, visit));
                }
            }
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

/// Tells whether a field is one for credentials. All data of a Secret or ConfigMap is. Outside metadata and
/// annotations, so is a `caBundle`, a field that is secret by its name, and one whose text shows a secret, such as a
/// URL with a password.
pub fn is_for_credentials(object: &Object, path: &Path, secrecy: Secrecy, text: &str) -> bool {
    let is_metadata = path.keys().iter().any(|key| key.ends_with("etadata") || key.ends_with("nnotations"));
    let is_named = matches!(secrecy, Secrecy::Named(_) | Secrecy::Data { .. });
    let is_secret = || is_named || path.last_key() == Some("caBundle") || !secrets_in(text).is_empty();
    object.id.is_data(path) || (!is_metadata && is_secret())
}

impl VaryingField {
    /// Returns the logged values in this field in the order of its text, once for each place that they have there.
    pub fn value_ids(&self) -> Vec<LoggedValueId> {
        self.pattern.slots().iter().map(|slot| slot.value_id).collect()
    }

    /// Returns the field's text with one fixed word in place of each random string, so that no decision depends on what
    /// happened to be generated. Keys and certificates stay as they are.
    fn with_stand_ins(&self) -> String {
        let is_block = |text: &str| text.starts_with("-----BEGIN");
        self.pattern.write(&|slot| if is_block(&slot.spelled) { slot.spelled.clone() } else { "Qm3xT8vLp2Zr".into() })
    }

    /// Tells whether the field is a pod's variable that is only there to restart the pod, such as `CACHE_BUST_TOKEN`.
    fn is_restart_token(&self) -> bool {
        let [.., Step::Key(list), Step::Item { name: Some(name), .. }, _] = &self.path.0[..] else { return false };
        &**list == "env"
            && lazy_regex::regex!("(?i)(^|_)(restart|rollout|redeploy|(cache_?)?bust(er)?)(_|$)").is_match(name)
    }
}

impl LocatedValues {
    /// Finds the logged values in `render`. Only the fields that differ in `other`, or that hold a logged time, are
    /// searched.
    ///
    /// A short value inside a longer text is not found until [`Self::with_probes`] adds the probes.
    pub fn of(render: CopyRender, other: &Manifest) -> Self {
        let (mut values, mut values_by_call) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (at, call) in render.log.calls.iter().enumerate() {
            for text in texts_of(call) {
                values_by_call.entry(call.id.clone()).or_default().push(LoggedValueId(values.len()));
                values.push(LoggedValue { call: CallId(at), text, fields: Vec::new(), inputs: Vec::new() });
            }
        }
        let (probes, fields, renamed, input_checks, short_calls) = Default::default();
        let mut located = Self { render, probes, values, fields, renamed, input_checks, short_calls, values_by_call };
        let found = located.search(other);
        let is_shown = |call: &Call| located.values_by_call[&call.id].iter().any(|value_id| found.contains(value_id));
        located.short_calls = short::calls_to_probe(&located.render.log, is_shown);
        located
    }

    /// Adds the probes and searches again, now for the short values too.
    pub fn with_probes(mut self, probes: Vec<CopyRender>, other: &Manifest) -> Self {
        if !probes.is_empty() {
            self.probes = probes;
            self.search(other);
        }
        self
    }

    /// Returns the series of each short call: its result in the first render, and then in each of `probes`. A render
    /// that did not make the call adds an empty text.
    pub(super) fn series(&self, probes: &[CopyRender]) -> BTreeMap<CallId, Vec<String>> {
        let logs = Vec::from_iter([&self.render].into_iter().chain(probes).map(CopyRender::calls_by_id));
        let series = |at: &CallId| {
            let results = logs.iter().map(|log| log.get(&*self[*at].id).and_then(|call| texts_of(call).pop()));
            (*at, results.map(Option::unwrap_or_default).collect())
        };
        self.short_calls.iter().map(series).collect()
    }

    /// Fills in the varying fields, their patterns, and the fields and inputs of each logged value. Returns all values
    /// that occur in any field, including those that got no slot.
    fn search(&mut self, other: &Manifest) -> HashSet<LoggedValueId> {
        let series = self.series(&self.probes);
        let texts =
            self.values.iter().map(|logged| series.get(&logged.call).cloned().unwrap_or(vec![logged.text.clone()]));
        let finder = Finder::of_series(texts);
        let secrecies = self.collect_fields(other, &finder);
        let found = self.fields.iter().flat_map(|field| finder.found_in_renders(&field.text, &field.probed)).collect();
        let chosen = self.choose_calls(&found);

        let probed_logs = Vec::from_iter(self.probes.iter().map(CopyRender::calls_by_id));
        for logged in &mut self.values {
            let call = &self.render.log.calls[logged.call.0];
            logged.fields.clear();
            if matches!(call.kind, CallKind::Hash | CallKind::Salted | CallKind::Shuffle) {
                let probed: Option<Vec<_>> = probed_logs.iter().map(|log| Some(log.get(&*call.id)?.input())).collect();
                logged.inputs = finder.found_in_renders(&call.input(), &probed.unwrap_or_default());
            }
        }
        for (at, (field, secrecy)) in self.fields.iter_mut().zip(secrecies).enumerate() {
            let is_wanted = |value_id: LoggedValueId| chosen[self.values[value_id.0].call.0];
            field.pattern = finder.pattern_in_renders(&field.text, &field.probed, &is_wanted);
            let object = &self.render.objects.objects[field.position.index()];
            field.is_for_credentials =
                is_for_credentials(object, &field.path, secrecy, &field.with_stand_ins()) && !field.is_restart_token();
            for value_id in field.value_ids() {
                let fields = &mut self.values[value_id.0].fields;
                if fields.last() != Some(&FieldId(at)) {
                    fields.push(FieldId(at));
                }
            }
        }
        found
    }

    /// Sets `fields` to the fields that differ in `other` or in a probe, as yet without patterns, and sets `renamed`.
    /// Returns what the place of each field says about its secrecy, in the same order.
    fn collect_fields(&mut self, other: &Manifest, finder: &Finder) -> Vec<Secrecy> {
        let CopyRender { objects, log, .. } = &self.render;
        let (mut fields, mut secrecies, mut renamed) = (Vec::new(), Vec::new(), HashSet::new());
        // Two renders may well read the same time, so a time is sought in the fields that agree too.
        let timed: HashSet<&str> = log.of_kind(CallKind::Clock).map(Call::file).collect();
        let is_time =
            |value_id: &LoggedValueId| self.kind(*value_id).is_time() && self[*value_id].text.len() >= DISTINCTIVE;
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
                let (text, differs) = (as_text(value), trees.iter().any(|tree| path.get(tree) != Some(value)));
                if differs || (is_timed && finder.found_in(&text).iter().any(is_time)) {
                    let probed: Option<Vec<String>> = trees[1..].iter().map(|tree| text_in(tree, path)).collect();
                    let (path, probed, pattern) = (path.clone(), probed.unwrap_or_default(), TextPattern::default());
                    fields.push(VaryingField { position, path, text, probed, pattern, is_for_credentials: false });
                    secrecies.push(secrecy);
                }
            });
        }
        (self.fields, self.renamed) = (fields, renamed);
        secrecies
    }

    /// Returns for each call whether its result gets a slot, and so is what a replay gives back.
    ///
    /// An expression with steps logs several results, and more than one of them may be found in the render. The
    /// innermost result that is found is chosen. A later step is chosen instead if it returned the same text by chance,
    /// or if it also contains a random value that is not found by itself.
    fn choose_calls(&self, found: &HashSet<LoggedValueId>) -> Vec<bool> {
        let log = &self.render.log;
        let mut chosen = vec![false; log.calls.len()];
        for value_id in found {
            chosen[self[*value_id].call.0] = true;
        }
        // A call is hidden if it is random, its result is not found, and no chosen step covers it yet.
        let mut is_hidden: Vec<bool> =
            log.calls.iter().zip(&chosen).map(|(call, is_found)| call.kind.is_random() && !is_found).collect();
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

    /// Returns the index of every logged call.
    pub fn call_ids(&self) -> impl Iterator<Item = CallId> + use<> {
        (0..self.render.log.calls.len()).map(CallId)
    }

    /// Returns the index of every logged value.
    pub fn value_ids(&self) -> impl Iterator<Item = LoggedValueId> + use<> {
        (0..self.values.len()).map(LoggedValueId)
    }

    /// Returns the index of every field that differs between renders.
    pub fn field_ids(&self) -> impl Iterator<Item = FieldId> + use<> {
        (0..self.fields.len()).map(FieldId)
    }

    /// Returns the calls with results so short that two renders may well agree on them by chance.
    pub fn short_calls(&self) -> impl Iterator<Item = CallId> {
        self.short_calls.iter().copied()
    }

    /// Returns the call that returned this value.
    pub fn call(&self, value_id: LoggedValueId) -> &Call {
        &self[self[value_id].call]
    }

    /// Returns the kind of the call that returned this value.
    pub fn kind(&self, value_id: LoggedValueId) -> CallKind {
        self.call(value_id).kind
    }

    /// Returns the rendered object that has this field.
    pub fn object(&self, field: &VaryingField) -> &Object {
        &self.render.objects.objects[field.position.index()]
    }

    /// Returns the fields in which this value has a slot.
    pub fn fields_of(&self, value_id: LoggedValueId) -> impl Iterator<Item = &VaryingField> {
        self[value_id].fields.iter().map(|at| &self[*at])
    }

    /// Tells whether the value is part of an object's name. It then has to be new with the object, and is never kept.
    pub fn is_in_a_name(&self, value_id: LoggedValueId) -> bool {
        self.fields_of(value_id).any(|field| field.path.keys() == ["metadata", "name"])
    }

    /// Takes a value of the render `other`, and returns the value that the same call returned in this render. Returns
    /// `None` if this render did not make that call.
    pub fn same_value_as(&self, other: &Self, value_id: LoggedValueId) -> Option<LoggedValueId> {
        let id = &other.call(value_id).id;
        let part = other.values_by_call[id].iter().position(|own| *own == value_id)?;
        self.values_by_call.get(id)?.get(part).copied()
    }

    /// Returns the values that appear in a field, by their text. Two calls may return the same key, so the text is the
    /// way to get from either call to the value that has the slots.
    pub fn shown(&self) -> HashMap<&str, LoggedValueId> {
        let shown = self.value_ids().filter(|value_id| !self[*value_id].fields.is_empty());
        shown.map(|value_id| (self[value_id].text.as_str(), value_id)).collect()
    }

    /// Returns the text that each field has in another render, in the order of `fields`. A field that the other render
    /// lacks has `None`.
    pub fn texts_in(&self, other: &Manifest) -> Vec<Option<String>> {
        let partners = Partners::new(&self.render.objects, other);
        let of_object = |fields: &[VaryingField]| {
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

    fn index(&self, value_id: LoggedValueId) -> &LoggedValue {
        &self.values[value_id.0]
    }
}

impl Index<FieldId> for LocatedValues {
    type Output = VaryingField;

    fn index(&self, field: FieldId) -> &VaryingField {
        &self.fields[field.0]
    }
}
