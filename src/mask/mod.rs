//! Hiding secrets in a copy that is meant for display. The comparison never sees a masked value.

mod spellings;

use std::cell::OnceCell;
use std::collections::HashMap;

use aho_corasick::AhoCorasick;
use base64::prelude::*;
use lazy_regex::regex;
use serde_json::{Map, Value};

use spellings::{length_at_start, names_a_secret, passwords_in, spellings};

const DATA_BLOCKS: [&str; 3] = ["data", "stringData", "binaryData"];
pub const HIDDEN: &str = "(hidden)";
const HIDDEN_NEW: &str = "(hidden, new)";
/// Shorter values, such as `1` or `yes`, stand everywhere. They are hidden in their Secret alone.
const SHORTEST: usize = 4;
/// From this length on a value is hidden inside a longer word too.
const UNMISTAKABLE: usize = 8;
/// Long values are found by their start, which keeps the search small.
const INDEXED_BYTES: usize = 48;

/// A secret is new if only the render has it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    Old,
    New,
}

#[derive(Default)]
pub struct Masker {
    reveals: bool,
    secrets: HashMap<String, Age>,
    index: OnceCell<Option<(AhoCorasick, Vec<Vec<String>>)>>,
}

impl Masker {
    /// Masks nothing, for `--show-secrets`.
    pub fn revealing() -> Self {
        Self { reveals: true, ..Self::default() }
    }

    pub fn reveals(&self) -> bool {
        self.reveals
    }

    /// Adds the values that stand under a key such as `password`.
    pub fn add_values(&mut self, values: &Map<String, Value>, age: Age) {
        values.iter().for_each(|(key, value)| self.add_value(key, value, age));
    }

    fn add_value(&mut self, key: &str, value: &Value, age: Age) {
        match value {
            Value::Object(map) => self.add_values(map, age),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(key, item, age)),
            Value::String(text) if names_a_secret(key) => self.add(text.as_bytes(), age),
            Value::Number(number) if names_a_secret(key) => self.add(number.to_string().as_bytes(), age),
            _ => {}
        }
    }

    pub fn add(&mut self, secret: &[u8], age: Age) {
        let inside = passwords_in(std::str::from_utf8(secret).unwrap_or_default()).map(str::as_bytes);
        let secrets = inside.chain([secret]).filter(|secret| secret.len() >= SHORTEST);
        for spelling in secrets.flat_map(spellings).filter(|spelling| spelling.len() >= SHORTEST) {
            self.secrets.entry(spelling).or_insert(age);
        }
        self.index.take();
    }

    fn index(&self) -> Option<&(AhoCorasick, Vec<Vec<String>>)> {
        let build = || {
            let mut by_start: HashMap<&[u8], Vec<String>> = HashMap::new();
            for secret in self.secrets.keys() {
                let line = secret.lines().next().unwrap_or_default().trim().as_bytes();
                by_start.entry(&line[..line.len().min(INDEXED_BYTES)]).or_default().push(secret.clone());
            }
            let (starts, groups): (Vec<_>, Vec<_>) = by_start.into_iter().unzip();
            Some((AhoCorasick::new(starts).ok()?, groups))
        };
        self.index.get_or_init(build).as_ref()
    }

    pub fn text(&self, text: &str) -> String {
        // A private key, as PEM or as base64 of it.
        let key = regex!("(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(-----END [A-Z ]*-----|$)|LS0tLS1CRUdJTi[A-Za-z0-9+/=]+");
        if self.reveals {
            return text.to_owned();
        }
        let Some((automaton, groups)) = self.index() else { return HIDDEN.to_owned() };
        let span_at = |secret: &String, start: usize| {
            let end = start + length_at_start(secret, &text[start..])?;
            let is_word =
                !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric);
            (is_word || secret.len() >= UNMISTAKABLE).then(|| (start, end, self.secrets[secret]))
        };
        let mut spans = Vec::new();
        for found in automaton.find_overlapping_iter(text) {
            spans.extend(groups[found.pattern()].iter().filter_map(|secret| span_at(secret, found.start())));
        }
        let is_key = |found: &regex::Match| {
            let decoded = BASE64_STANDARD.decode(found.as_str()).ok();
            decoded.is_none_or(|pem| memchr::memmem::find(&pem, b"PRIVATE KEY").is_some())
        };
        spans.extend(key.find_iter(text).filter(is_key).map(|found| (found.start(), found.end(), Age::Old)));
        spans.sort_unstable_by_key(|(start, end, age)| (*start, std::cmp::Reverse((*end, *age))));

        let (mut masked, mut done) = (String::new(), 0);
        for (start, end, age) in spans {
            if start >= done {
                masked.push_str(&text[done..start]);
                masked.push_str(if age == Age::New { HIDDEN_NEW } else { HIDDEN });
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    /// A copy of a field of an object, fit to be shown. `item` is the name of the list item that holds it.
    pub fn field(&self, in_secret: bool, keys: &[&str], item: Option<&str>, value: &Value) -> Value {
        if self.reveals {
            return value.clone();
        }
        let in_data =
            (in_secret && keys.first().is_some_and(|key| DATA_BLOCKS.contains(key))) || keys.contains(&"stringData");
        let name = match (keys, item) {
            ([.., "value"], Some(name)) => name,
            ([.., "labels" | "annotations", key], _) => metadata_key(key),
            _ => keys.last().copied().unwrap_or_default(),
        };
        self.value(name, value, in_data, keys.is_empty() && in_secret)
    }

    fn value(&self, key: &str, value: &Value, is_data: bool, is_secret: bool) -> Value {
        match value {
            Value::Object(map) => {
                let is_secret = is_secret || map.get("kind").is_some_and(|kind| kind == "Secret");
                let entries = map.iter().map(|(inner, child)| {
                    let is_data =
                        is_data || inner == "stringData" || (is_secret && DATA_BLOCKS.contains(&inner.as_str()));
                    let name = match (key, inner.as_str()) {
                        ("labels" | "annotations", _) => metadata_key(inner),
                        (_, "value") => map.get("name").and_then(Value::as_str).unwrap_or_default(),
                        _ => inner,
                    };
                    (inner.clone(), self.value(name, child, is_data, false))
                });
                Value::Object(entries.collect())
            }
            Value::Array(items) => items.iter().map(|item| self.value(key, item, is_data, false)).collect(),
            Value::Null => Value::Null,
            Value::String(text) if is_data || key == LAST_APPLIED || (names_a_secret(key) && !text.is_empty()) => {
                if self.secrets.get(text.trim()) == Some(&Age::New) { HIDDEN_NEW } else { HIDDEN }.into()
            }
            Value::String(text) => self.text(text).into(),
            _ if is_data || (value.is_number() && self.secrets.contains_key(&value.to_string())) => HIDDEN.into(),
            _ => value.clone(),
        }
    }

    pub fn mask_error(&self, error: &anyhow::Error) -> anyhow::Error {
        anyhow::Error::msg(self.text(&format!("{error:#}")))
    }
}

const LAST_APPLIED: &str = "last-applied";

/// A label or annotation such as `checksum/secret` is no secret. A copy of the whole object may hold one.
fn metadata_key(key: &str) -> &'static str {
    if key.contains(LAST_APPLIED) || key == "kapp.k14s.io/original" { LAST_APPLIED } else { "" }
}
