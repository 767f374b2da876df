//! Hiding secrets in a copy that is meant for display. The comparison never sees a masked value.
//!
//! A secret is hidden by its place, and once it has been learned, also wherever it recurs.

mod names;
mod places;
mod spellings;
mod spot;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use base64::prelude::*;
use lazy_regex::regex;
use serde_json::Value;

pub use names::names_a_secret;
use places::is_harmless;
pub use places::secrets_in;
use spellings::length_at_start;
pub use spellings::{Spelling, spellings};
use spot::DataKey;
pub use spot::Spot;

const HIDDEN: &str = "(hidden)";
const HIDDEN_NEW: &str = "(hidden, new)";
/// Shorter values, such as `1` or `yes`, stand everywhere. They are hidden in their own place alone.
const SHORTEST: usize = 4;
/// From this length on a value that is not a plain word is hidden inside a longer word too.
const UNMISTAKABLE: usize = 8;
/// Long values are found by their start, which keeps the search small.
const INDEXED_BYTES: usize = 48;

/// A secret is new if only the render has it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    Old,
    New,
}

/// Where a secret is hidden when it recurs. Hiding `postgres` in an image's name would spoil the report, and give it away.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Nowhere,
    InErrors,
    /// As a whole word, and not in names, images, ports or labels.
    AsWord,
    /// Unless it is also a name, an image, a port or a label.
    UnlessPublic,
    Everywhere,
}

#[derive(Clone, Default)]
pub struct Masker {
    reveals: bool,
    secrets: HashMap<String, (Age, Reach)>,
    public: HashSet<String>,
    index: OnceCell<Option<(AhoCorasick, Vec<Vec<String>>)>>,
}

/// Whether learning from an object with this text could find a secret.
pub fn may_hold_secrets(text: &str) -> bool {
    names::may_name_a_secret(text) || text.contains(['@', '=']) || text.contains("stringData")
}

impl Masker {
    /// For `--show-secrets`. Errors are still masked.
    pub fn reveal(&mut self) {
        self.reveals = true;
    }

    pub fn reveals(&self) -> bool {
        self.reveals
    }

    /// Learns the secrets of an object or of a chart's values.
    pub fn learn(&mut self, tree: &Value, age: Age) {
        self.public.extend(tree["data"].as_object().into_iter().flatten().map(|(key, _)| key.clone()));
        Spot::default().each_scalar(tree, &mut |spot, value| {
            let text = text_of(value);
            let decoded = matches!(spot, Spot::Data { is_base64: true, .. })
                .then(|| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok());
            let bytes = decoded.flatten().unwrap_or_else(|| text.clone().into());
            match spot {
                Spot::Public | Spot::Data { key: DataKey::Public, .. } => {
                    self.add_public(&String::from_utf8_lossy(&bytes))
                }
                Spot::Named | Spot::Data { key: DataKey::Secret, .. } => self.add(&bytes, age),
                Spot::NamedOrReference | Spot::Data { .. } => self.add_within(&bytes, age, Reach::UnlessPublic),
                _ => {}
            }
            if matches!(spot, Spot::Data { .. }) {
                self.remember(text, age, Reach::Nowhere);
            }
            self.learn_text(&String::from_utf8_lossy(&bytes), age);
        });
    }

    /// Learns the secrets that their place in the text gives away.
    pub fn learn_text(&mut self, text: &str, age: Age) {
        for (span, may_be_a_name) in secrets_in(text) {
            let (secret, reach) = (&text[span], if may_be_a_name { Reach::UnlessPublic } else { Reach::Everywhere });
            self.add_within(secret.as_bytes(), age, reach);
            self.add_within(&Vec::from_iter(percent_encoding::percent_decode_str(secret)), age, reach);
        }
    }

    pub fn add_public(&mut self, text: &str) {
        self.public.extend(text.split(['/', ':', '@']).chain([text]).map(str::to_owned));
    }

    pub fn add(&mut self, secret: &[u8], age: Age) {
        self.add_within(secret, age, Reach::Everywhere);
    }

    /// For a value that need not be a secret, but that an error has no business to repeat.
    pub fn add_for_errors(&mut self, value: &str) {
        for spelling in
            spellings(value.as_bytes()).into_iter().filter(|_| value.len() >= SHORTEST && !is_harmless(value))
        {
            self.remember(spelling, Age::New, Reach::InErrors);
        }
    }

    fn add_within(&mut self, secret: &[u8], age: Age, most: Reach) {
        let text = String::from_utf8_lossy(secret);
        let text = text.trim();
        let is_word = regex!("^([A-Z]?[a-z._-]*|[0-9]*)$").is_match(text);
        let reach = match text.len() {
            _ if is_harmless(text) || regex!("^[0-9]{0,5}$").is_match(text) || (is_word && names_a_secret(text)) => {
                Reach::Nowhere
            }
            ..SHORTEST => Reach::Nowhere,
            SHORTEST..UNMISTAKABLE => Reach::AsWord,
            length if is_word && length < 2 * UNMISTAKABLE => Reach::AsWord,
            _ if is_word => Reach::UnlessPublic,
            _ => most,
        };
        for spelling in spellings(secret) {
            self.remember(spelling, age, reach);
        }
    }

    fn remember(&mut self, secret: String, age: Age, reach: Reach) {
        if !secret.is_empty() {
            let known = self.secrets.entry(secret).or_insert((age, reach));
            *known = (known.0.min(age), known.1.max(reach));
            self.index.take();
        }
    }

    fn index(&self) -> Option<&(AhoCorasick, Vec<Vec<String>>)> {
        let build = || {
            let mut by_start: HashMap<&[u8], Vec<String>> = HashMap::new();
            for (secret, _) in
                self.secrets.iter().filter(|(secret, (_, reach))| *reach > Reach::Nowhere && secret.len() >= SHORTEST)
            {
                let line = secret.lines().next().unwrap_or_default().trim().as_bytes();
                by_start.entry(&line[..line.len().min(INDEXED_BYTES)]).or_default().push(secret.clone());
            }
            let (starts, groups): (Vec<_>, Vec<_>) = by_start.into_iter().unzip();
            Some((AhoCorasick::new(starts).ok()?, groups))
        };
        self.index.get_or_init(build).as_ref()
    }

    /// Where secrets of at least this reach recur.
    fn recurrences(&self, text: &str, least: Reach) -> Vec<Range<usize>> {
        let Some((automaton, groups)) = self.index() else { return vec![Range { start: 0, end: text.len() }] };
        let span_at = |secret: &String, start: usize| {
            let (end, (_, reach)) = (start + length_at_start(secret, &text[start..])?, self.secrets[secret]);
            let joins = |c: char| c.is_alphanumeric() || (c == '-' && reach == Reach::AsWord);
            let is_word = !text[..start].ends_with(joins) && !text[end..].starts_with(joins);
            let is_hidden = match reach {
                Reach::Nowhere => false,
                Reach::InErrors => is_word || secret.len() >= UNMISTAKABLE,
                Reach::AsWord => is_word && !self.public.contains(secret),
                Reach::UnlessPublic => !self.public.contains(secret),
                Reach::Everywhere => true,
            };
            (is_hidden && reach >= least).then_some(start..end)
        };
        let found = automaton.find_overlapping_iter(text);
        found
            .flat_map(|found| groups[found.pattern()].iter().filter_map(move |secret| span_at(secret, found.start())))
            .collect()
    }

    fn stand_in(&self, secret: &str) -> &'static str {
        if self.secrets.get(secret.trim()).is_some_and(|(age, _)| *age == Age::New) { HIDDEN_NEW } else { HIDDEN }
    }

    fn without(&self, text: &str, mut spans: Vec<Range<usize>>) -> String {
        spans.sort_unstable_by_key(|span| (span.start, std::cmp::Reverse(span.end)));
        let (mut masked, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                masked.push_str(&text[done..span.start]);
                masked.push_str(self.stand_in(&text[span.clone()]));
            }
            done = done.max(span.end);
        }
        masked + &text[done..]
    }

    fn by_place_and_recurrence(&self, text: &str, least: Reach) -> String {
        let placed = secrets_in(text)
            .into_iter()
            .filter(|(span, may_be_a_name)| !may_be_a_name || !self.public.contains(&text[span.clone()]));
        self.without(text, placed.map(|(span, _)| span).chain(self.recurrences(text, least)).collect())
    }

    /// The text of a field, or of a whole object.
    pub fn text(&self, text: &str) -> String {
        if self.reveals { text.to_owned() } else { self.by_place_and_recurrence(text, Reach::AsWord) }
    }

    /// An error or a warning, which may relay anything.
    pub fn message(&self, text: &str) -> String {
        self.by_place_and_recurrence(text, Reach::InErrors).replace(HIDDEN_NEW, HIDDEN)
    }

    /// Finished output in any format. It hides only what cannot be one of the format's own words or numbers.
    pub fn output(&self, text: &str) -> String {
        if self.reveals { text.to_owned() } else { self.without(text, self.recurrences(text, Reach::UnlessPublic)) }
    }

    /// A copy of a value at `spot`, fit to be shown.
    pub fn value(&self, spot: Spot, value: &Value) -> Value {
        let text = text_of(value);
        match (value, spot) {
            _ if self.reveals => value.clone(),
            (Value::Object(map), _) => {
                map.iter().map(|(key, child)| (key, self.value(spot.of_field(value, key), child))).collect()
            }
            (Value::Array(items), _) => {
                items.iter().enumerate().map(|(at, item)| self.value(spot.of_item(value, at), item)).collect()
            }
            (Value::Null, _) => Value::Null,
            (_, Spot::Data { .. } | Spot::DataBlock { .. }) => self.stand_in(&text).into(),
            (_, Spot::Named) if !is_harmless(&text) => self.stand_in(&text).into(),
            (_, Spot::NamedOrReference) if !is_harmless(&text) && !self.public.contains(&text) => {
                self.stand_in(&text).into()
            }
            _ => {
                let masked = self.by_place_and_recurrence(
                    &text,
                    if spot == Spot::Public { Reach::UnlessPublic } else { Reach::AsWord },
                );
                if masked == text { value.clone() } else { masked.into() }
            }
        }
    }
}

/// A scalar as text. Maps and lists give none.
fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}
