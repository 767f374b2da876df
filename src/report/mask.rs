//! Hiding secrets in a copy that is meant for display. The comparison never sees a masked value.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use base64::prelude::*;
use regex::Regex;
use serde_json::{Map, Value};

use super::spellings::{length_at_start, names_a_secret, passwords_in, spellings};
use crate::manifest::release::Release;
use crate::manifest::{DATA_BLOCKS, Id, Manifest, Path, Step, walk};

pub const HIDDEN: &str = "(hidden)";
const HIDDEN_NEW: &str = "(hidden, new)";
/// Shorter values, such as `1` or `yes`, stand everywhere. They are hidden in their Secret alone.
const SHORTEST: usize = 4;
/// From this length on a value is hidden inside a longer word too.
const UNMISTAKABLE: usize = 8;
/// Long values are found by their start, which keeps the search small.
const INDEXED_BYTES: usize = 48;

#[derive(Default)]
pub struct Masker {
    reveals: bool,
    /// Each secret, with whether only the new side has it.
    secrets: HashMap<String, bool>,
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

    pub fn for_release(release: Option<&Release>, manifest: &Manifest) -> Self {
        let mut masker = Self::default();
        masker.add_side(release, manifest, false);
        masker
    }

    pub fn add_side(&mut self, release: Option<&Release>, manifest: &Manifest, is_new: bool) {
        for object in manifest.objects.iter().filter(|object| object.id.is_secret()) {
            object.data().iter().for_each(|(_, value)| self.add(value, is_new));
        }
        if let Some(release) = release {
            self.add_values(&release.values, is_new);
        }
    }

    /// Adds the values that stand under a key such as `password`.
    pub fn add_values(&mut self, values: &Map<String, Value>, is_new: bool) {
        for (key, value) in values {
            walk(key, value, &mut |key, value| match value {
                Value::String(text) if names_a_secret(key) => self.add(text.as_bytes(), is_new),
                Value::Number(number) if names_a_secret(key) => self.add(number.to_string().as_bytes(), is_new),
                _ => {}
            });
        }
    }

    pub fn add(&mut self, secret: &[u8], is_new: bool) {
        let inside = passwords_in(std::str::from_utf8(secret).unwrap_or_default()).map(str::as_bytes);
        let secrets = inside.chain([secret]).filter(|secret| secret.len() >= SHORTEST);
        for spelling in secrets.flat_map(spellings).filter(|spelling| spelling.len() >= SHORTEST) {
            self.secrets.entry(spelling).or_insert(is_new);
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
        static KEY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*?(-----END [A-Z ]*-----|$)|LS0tLS1CRUdJTi[A-Za-z0-9+/=]+")
                .expect("a valid pattern")
        });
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
        spans.extend(KEY.find_iter(text).filter(is_key).map(|found| (found.start(), found.end(), false)));
        spans.sort_unstable_by_key(|(start, end, is_new)| (*start, std::cmp::Reverse((*end, *is_new))));

        let (mut masked, mut done) = (String::new(), 0);
        for (start, end, is_new) in spans {
            if start >= done {
                masked.push_str(&text[done..start]);
                masked.push_str(if is_new { HIDDEN_NEW } else { HIDDEN });
            }
            done = done.max(end);
        }
        masked + &text[done..]
    }

    /// A copy of the value at `path` of the object `id`, fit to be shown.
    pub fn field(&self, id: &Id, path: &Path, value: &Value) -> Value {
        if self.reveals {
            return value.clone();
        }
        let keys = path.keys();
        let in_data = (id.is_secret() && keys.first().is_some_and(|key| DATA_BLOCKS.contains(key)))
            || keys.contains(&"stringData");
        let name = match path.0.as_slice() {
            [.., Step::Item { name: Some(name), .. }, Step::Key(key)] if &**key == "value" => name,
            [.., Step::Key(map), Step::Key(key)] if matches!(&**map, "labels" | "annotations") => metadata_key(key),
            _ => keys.last().copied().unwrap_or_default(),
        };
        self.value(name, value, in_data, path.is_empty() && id.is_secret())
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
                if self.secrets.get(text.trim()) == Some(&true) { HIDDEN_NEW } else { HIDDEN }.into()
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
