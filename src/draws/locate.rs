//! Where the logged results stand in a render.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::pattern::{Finder, Pattern, SHORTEST_UNIQUE, has_word};
use super::pem;
use crate::chart::{Call, Kind, Log};
use crate::manifest::diff::item_names;
use crate::manifest::release::Release;
use crate::manifest::{Logged, Manifest, Object, Partners, Path, Position, Role, Step};
use crate::mask::{Secrecy, secrets_in};

/// A render of the copy.
#[derive(Clone)]
pub struct Render {
    pub release: Release,
    pub objects: Manifest,
    pub log: Log,
}

/// One text that a call gave. A certificate gives two.
pub struct Draw {
    /// Its position in the log.
    pub call: usize,
    pub text: String,
    /// The fields that it stands in.
    pub fields: Vec<usize>,
}

/// A field that is another one in another render.
pub struct Field {
    /// That of its object.
    pub position: Position<Logged>,
    pub path: Path,
    /// As the API server stores it.
    pub text: String,
    pub pattern: Pattern,
    /// Whether a draw that stands here is a credential, by the field's place and name.
    pub is_for_credentials: bool,
}

pub struct Located {
    pub render: Render,
    pub draws: Vec<Draw>,
    pub fields: Vec<Field>,
    /// The objects that have another name in each render.
    pub renamed: HashSet<Position<Logged>>,
    finder: Finder,
}

pub fn texts_of(call: &Call) -> Vec<String> {
    let texts = match (call.kind, &call.result) {
        (Kind::Clock | Kind::MapOrder | Kind::Lookup, _) => Vec::new(),
        (Kind::Key, Value::String(key)) => Vec::from_iter(pem::canonical(key)),
        (Kind::Certificate, pair) => {
            ["Cert", "Key"].iter().filter_map(|part| pem::canonical(pair[part].as_str()?)).collect()
        }
        // The user's name before it is fixed text.
        (Kind::Salted, Value::String(line)) => Vec::from_iter(line.rfind("$2a$").map(|at| line[at..].to_owned())),
        (_, result) => vec![as_text(result)],
    };
    texts.into_iter().filter(|text| !text.is_empty()).collect()
}

/// Whether two runs of the call may well draw the same.
pub fn is_short(call: &Call) -> bool {
    call.kind.is_drawn() && texts_of(call).iter().all(|text| text.len() < SHORTEST_UNIQUE)
}

pub fn as_text(scalar: &Value) -> String {
    scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned)
}

/// The text of a field that holds a string or a number.
pub fn text_in(tree: &Value, path: &Path) -> Option<String> {
    path.get(tree).filter(|value| value.is_string() || value.is_number()).map(as_text)
}

/// Calls `visit` with each string and number of an object, and with its path as a comparison gives it.
fn each_scalar(
    path: &mut Path,
    secrecy: Secrecy,
    value: &Value,
    by_name: bool,
    visit: &mut impl FnMut(&Path, Secrecy, &Value),
) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, child)| {
            let secrecy = secrecy.of_field(value, key);
            path.within(Step::Key(key.as_str().into()), |path| each_scalar(path, secrecy, child, by_name, visit));
        }),
        Value::Array(items) => {
            let names = item_names(items).filter(|_| by_name);
            for (at, item) in items.iter().enumerate() {
                let step = Step::item(at, names.as_ref().map(|(names, _)| names[at]));
                path.within(step, |path| each_scalar(path, secrecy.of_item(value, at), item, by_name, visit));
            }
        }
        Value::String(_) | Value::Number(_) => visit(path, secrecy, value),
        _ => {}
    }
}

fn is_for_credentials(object: &Object, path: &Path, secrecy: Secrecy, text: &str) -> bool {
    let is_metadata = path.keys().iter().any(|key| key.ends_with("etadata") || key.ends_with("nnotations"));
    let is_named = matches!(secrecy, Secrecy::Named(_) | Secrecy::Data { .. });
    let is_secret = || is_named || path.last_key() == Some("caBundle") || !secrets_in(text).is_empty();
    object.id.is_data(path) || (!is_metadata && is_secret())
}

impl Located {
    /// Only fields that differ from those of `other` are searched, since a short draw could stand anywhere by chance.
    pub fn of(render: Render, other: &Manifest) -> Self {
        let mut draws: Vec<Draw> = Vec::new();
        for (call, logged) in render.log.calls.iter().enumerate() {
            draws.extend(texts_of(logged).into_iter().map(|text| Draw { call, text, fields: Vec::new() }));
        }
        let finder = Finder::new(draws.iter().map(|draw| draw.text.as_str()));
        let mut located = Self { render, draws, fields: Vec::new(), renamed: HashSet::new(), finder };
        located.add_fields(other);
        let chosen = located.choose_units();
        for (at, field) in located.fields.iter_mut().enumerate() {
            field.pattern = located.finder.pattern(&field.text, &|draw| chosen[located.draws[draw].call]);
            for slot in field.pattern.slots() {
                let fields = &mut located.draws[slot.draw].fields;
                fields.extend((fields.last() != Some(&at)).then_some(at));
            }
        }
        located
    }

    fn add_fields(&mut self, other: &Manifest) {
        let (mut fields, mut renamed, Render { objects, log, .. }) = (Vec::new(), HashSet::new(), &self.render);
        // Two renders may well read the same time.
        let timed: HashSet<&str> = log.of_kind(Kind::Clock).map(Call::file).collect();
        let is_time = |draw: &usize| self.kind(*draw).is_time() && self.draws[*draw].text.len() >= 8;
        let partners = Partners::new(objects, other);
        for (position, object) in objects.with_positions() {
            let (partner, is_timed) = (partners.object(position), timed.contains(&*object.source));
            if !is_timed && partner.is_some_and(|partner| partner.canonical == object.canonical) {
                continue;
            }
            renamed.extend(partner.filter(|partner| partner.id != object.id).map(|_| position));
            let (tree, other) = (object.stored_tree(), partner.map(|it| it.stored_tree()).unwrap_or_default());
            let by_name = object.role() != Role::Test;
            each_scalar(&mut Path::default(), Secrecy::default(), &tree, by_name, &mut |path, secrecy, value| {
                let text = as_text(value);
                if path.get(&other) != Some(value) || (is_timed && self.finder.found_in(&text).iter().any(is_time)) {
                    let is_for_credentials = is_for_credentials(object, path, secrecy, &text);
                    fields.push(Field {
                        position,
                        path: path.clone(),
                        text,
                        pattern: Pattern::default(),
                        is_for_credentials,
                    });
                }
            });
        }
        (self.fields, self.renamed) = (fields, renamed);
    }

    /// By call: whether its result is one to give back. That is the narrowest that is found, unless a wider step gave
    /// the same text by chance, or also holds a draw that is not found.
    fn choose_units(&self) -> Vec<bool> {
        let log = &self.render.log;
        let found: HashSet<&str> = self
            .fields
            .iter()
            .flat_map(|field| self.finder.found_in(&field.text))
            .map(|at| &*self.draws[at].text)
            .collect();
        let mut chosen = vec![false; log.calls.len()];
        self.draws.iter().for_each(|draw| chosen[draw.call] |= found.contains(&*draw.text));
        let mut is_hidden: Vec<bool> =
            log.calls.iter().zip(&chosen).map(|(call, is)| call.kind.is_drawn() && !is).collect();
        for step in (0..chosen.len()).filter(|at| log.calls[*at].kind == Kind::Text) {
            let operands = log.first_operand(step)..step;
            let is_same = |at: usize| log.calls[at].result == log.calls[step].result;
            if operands.is_empty() {
                continue;
            } else if chosen[step] && operands.clone().any(|at| is_hidden[at] || is_same(at)) {
                chosen[operands.clone()].fill(false);
                is_hidden[operands].fill(false);
            } else {
                (chosen[step], is_hidden[step]) = (false, false);
            }
        }
        chosen
    }

    /// Whether a short draw that was not located may stand in its file's data all the same. It may have equalled the
    /// draw of another call by chance, or that of one of the `others`.
    pub fn has_coincidence(&self, others: &[&Manifest]) -> bool {
        let (shown, log) = (self.draws.iter().filter(|draw| !draw.fields.is_empty()), &self.render.log);
        let located: HashSet<usize> = shown.flat_map(|draw| log.first_operand(draw.call)..=draw.call).collect();
        let may_stand_in = |object: &Object, draw: &Draw| {
            let namesakes = || others.iter().flat_map(|other| &other.objects).filter(|other| other.id == object.id);
            object.data().iter().any(|entry| {
                let text = String::from_utf8_lossy(&entry.1);
                self.draws_in(&text).iter().any(|found| self.draws[*found].text == draw.text)
                    || (has_word(&text, &draw.text) && namesakes().any(|other| other.data().contains(entry)))
            })
        };
        let is_missed = |draw: &Draw| {
            let call = &log.calls[draw.call];
            let mut own =
                self.render.objects.objects.iter().filter(|it| it.id.has_data() && it.may_be_from(call.file()));
            is_short(call) && !located.contains(&draw.call) && own.any(|object| may_stand_in(object, draw))
        };
        self.draws.iter().any(is_missed)
    }

    pub fn call(&self, draw: usize) -> &Call {
        &self.render.log.calls[self.draws[draw].call]
    }

    pub fn kind(&self, draw: usize) -> Kind {
        self.call(draw).kind
    }

    pub fn object(&self, field: &Field) -> &Object {
        &self.render.objects.objects[field.position.index()]
    }

    pub fn fields_of(&self, draw: usize) -> impl Iterator<Item = &Field> {
        self.draws[draw].fields.iter().map(|at| &self.fields[*at])
    }

    /// The draws that stand somewhere, by their text. A key may be the result of two calls.
    pub fn shown(&self) -> HashMap<&str, usize> {
        let shown = self.draws.iter().enumerate().filter(|(_, draw)| !draw.fields.is_empty());
        shown.map(|(at, draw)| (draw.text.as_str(), at)).collect()
    }

    /// All draws in a text, also those that no field holds.
    pub fn draws_in(&self, text: &str) -> Vec<usize> {
        self.finder.found_in(text)
    }
}
