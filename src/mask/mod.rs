//! Hiding secrets in a copy that is meant for display. The comparison never sees a masked value.
//!
//! A secret is hidden by its place or its look, and once it has been learned, also wherever it recurs.

mod names;
mod places;
mod random;
mod secrecy;
mod spellings;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use base64::prelude::*;
use lazy_regex::regex;
use serde_json::Value;

use names::Claim;
pub use names::names_a_secret;
use places::is_harmless;
pub use places::secrets_in;
use random::{is_random_word, random_in};
use secrecy::DataKey;
pub use secrecy::Secrecy;
use spellings::length_at_start;
pub use spellings::{Spelling, spellings, unescaped};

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
    /// The values that came through a downloader. A scalar stands for all under its key.
    downloaded: Value,
    index: OnceCell<Option<(AhoCorasick, Vec<Vec<String>>)>>,
}

/// Whether learning from an object with this text could find a secret.
pub fn may_have_secrets(text: &str) -> bool {
    names::telling_parts().is_match(text) || text.contains(['@', '=']) || text.contains("stringData")
}

/// Returns the parts of a field's text that are secret by their name or their look. The text of a Secret's key is given
/// decoded, and counts as a whole only if its key says so or it is one random word.
pub fn credentials_in(secrecy: Secrecy, text: &str) -> Vec<&str> {
    let (masker, whole) = (Masker::default(), text.trim());
    let is_named = match secrecy {
        Secrecy::Data { key, .. } => key == DataKey::Secret && !is_harmless(whole),
        Secrecy::Named(claim) => masker.confirms(claim, whole),
        _ => false,
    };
    let spans = masker.spans(Secrecy::Ordinary, text, Reach::Everywhere);
    let is_whole = (is_named && !whole.contains('\n')) || is_random_word(whole);
    // A URL under a secret name counts by its password, since the rest of it may change.
    if is_whole && (spans.is_empty() || !whole.contains("://")) {
        return vec![whole];
    }
    spans.into_iter().map(|span| &text[span]).collect()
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
        Secrecy::default().each_scalar(tree, &mut |secrecy, value| {
            let text = text_of(value);
            let decoded = matches!(secrecy, Secrecy::Data { is_base64: true, .. })
                .then(|| BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok());
            let bytes = decoded.flatten().unwrap_or_else(|| text.clone().into());
            match secrecy {
                Secrecy::Public | Secrecy::Data { key: DataKey::Public, .. } => {
                    self.add_public(&String::from_utf8_lossy(&bytes))
                }
                Secrecy::Named(claim) => self.add_claimed(&text, claim, age),
                Secrecy::Data { key: DataKey::Secret, .. } => self.add(&bytes, age),
                Secrecy::Data { .. } => self.add_within(&bytes, age, Reach::UnlessPublic),
                _ => {}
            }
            if matches!(secrecy, Secrecy::Data { .. }) {
                self.remember(text, age, Reach::Nowhere);
            }
            self.learn_text(&String::from_utf8_lossy(&bytes), age);
        });
    }

    /// Learns the secrets that their place in the text gives away.
    pub fn learn_text(&mut self, text: &str, age: Age) {
        for (span, claim) in secrets_in(text) {
            self.add_claimed(&text[span.clone()], claim, age);
            self.add_claimed(&percent_encoding::percent_decode_str(&text[span]).decode_utf8_lossy(), claim, age);
        }
    }

    /// Learns on which side the tokens of a changed value stand, so that a new one shows as new.
    pub fn learn_age(&mut self, value: &Value, age: Age) {
        Secrecy::default().each_scalar(value, &mut |_, value| {
            let text = value.as_str().unwrap_or_default();
            random_in(text).into_iter().for_each(|span| self.remember(text[span].to_owned(), age, Reach::Nowhere));
        });
    }

    /// Takes every scalar for a secret.
    pub fn add_all(&mut self, tree: &Value, age: Age) {
        Secrecy::default().each_scalar(tree, &mut |_, value| self.add(text_of(value).as_bytes(), age));
    }

    /// `None` if they could not be told from the other values, which are then all taken for such.
    pub fn add_downloaded(&mut self, values: Option<Value>) {
        self.downloaded = values.unwrap_or(Value::Bool(true));
        self.add_all(&self.downloaded.clone(), Age::New);
    }

    /// Learns those of a release's values that a downloader now gives, or may have given before they went.
    pub fn learn_downloaded(&mut self, values: &Value, newest: &Value, age: Age) {
        fn pick<'v>(value: &'v Value, downloaded: &Value, newest: &Value) -> Vec<&'v Value> {
            match (value, downloaded) {
                (Value::Object(map), Value::Object(_) | Value::Null) => {
                    map.iter().flat_map(|(key, child)| pick(child, &downloaded[key], &newest[key])).collect()
                }
                _ => Vec::from_iter((!downloaded.is_null() || newest.is_null()).then_some(value)),
            }
        }
        if !self.downloaded.is_null() {
            pick(values, &self.downloaded, newest).into_iter().for_each(|value| self.add_all(value, age));
        }
    }

    /// Takes over the names that another masker knows to be public.
    pub fn learn_public(&mut self, other: &Self) {
        self.public.extend(other.public.iter().cloned());
    }

    pub fn add_public(&mut self, text: &str) {
        if !text.contains("://") {
            self.public.extend(text.split(['/', ':', '@']).chain([text]).map(str::to_owned));
        }
    }

    fn add_claimed(&mut self, text: &str, claim: Claim, age: Age) {
        if !claim.spares(text) {
            let most = if claim.allows_a_name() { Reach::UnlessPublic } else { Reach::Everywhere };
            self.add_within(text.as_bytes(), age, most);
        }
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
        // A parser quotes what follows the mark that it stumbled over, and each has its own way to escape a quote.
        if reach > Reach::Nowhere
            && regex!(r#"^([*&!%@`|>\[{][!-~ ]*|[!-~]*['"\\][!-~]*)$"#).is_match(text)
            && text.len() <= 128
        {
            regex!("[[:word:]-]+").find_iter(text).for_each(|part| self.add_for_errors(part.as_str()));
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
                Reach::InErrors => {
                    (is_word || secret.len() >= UNMISTAKABLE) && !self.is_in_public_name(text, start..end)
                }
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

    /// Tells whether the span is part of a public name, as the value of `fullnameOverride` is.
    fn is_in_public_name(&self, text: &str, span: Range<usize>) -> bool {
        let joins = |c: char| c.is_ascii_alphanumeric() || c == '-';
        let (start, after) =
            (text[..span.start].trim_end_matches(joins).len(), text[span.end..].trim_start_matches(joins));
        self.public.contains(&text[start..text.len() - after.len()])
    }

    pub fn stand_in(&self, secret: &str) -> &'static str {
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

    fn confirms(&self, claim: Claim, value: &str) -> bool {
        !(is_harmless(value) || claim.spares(value) || (claim.allows_a_name() && self.public.contains(value)))
    }

    /// What is to be hidden of a scalar at `secrecy`.
    fn spans(&self, secrecy: Secrecy, text: &str, least: Reach) -> Vec<Range<usize>> {
        let is_whole = match secrecy {
            Secrecy::Data { .. } | Secrecy::DataBlock { .. } => true,
            Secrecy::Named(claim) => self.confirms(claim, text),
            _ => false,
        };
        if is_whole {
            return vec![Range { start: 0, end: text.len() }];
        }
        let placed = secrets_in(text).into_iter().filter(|(span, claim)| self.confirms(*claim, &text[span.clone()]));
        let is_known =
            matches!(secrecy, Secrecy::Public | Secrecy::Id) && !text.contains("://") && !text.contains('\n');
        let mut random = if is_known { Vec::new() } else { random_in(text) };
        random.retain(|span| !self.public.contains(&text[span.clone()]));
        let least = if secrecy == Secrecy::Public { Reach::UnlessPublic } else { least };
        placed.map(|(span, _)| span).chain(random).chain(self.recurrences(text, least)).collect()
    }

    /// The text of a field, or of a whole object.
    pub fn text(&self, text: &str) -> String {
        if self.reveals {
            text.to_owned()
        } else {
            self.without(text, self.spans(Secrecy::Ordinary, text, Reach::AsWord))
        }
    }

    /// An error or a warning, which may relay anything.
    pub fn message(&self, text: &str) -> String {
        self.without(text, self.spans(Secrecy::Ordinary, text, Reach::InErrors)).replace(HIDDEN_NEW, HIDDEN)
    }

    /// The secrets in a value at `secrecy`, whether or not they are shown.
    pub fn secrets_of(&self, secrecy: Secrecy, value: &Value) -> HashSet<String> {
        let mut secrets = HashSet::new();
        secrecy.each_scalar(value, &mut |secrecy, value| {
            let text = text_of(value);
            secrets.extend(self.spans(secrecy, &text, Reach::AsWord).into_iter().map(|span| text[span].to_owned()));
        });
        secrets
    }

    /// Finished output in any format. It hides only what cannot be one of the format's own words or numbers.
    pub fn output(&self, text: &str) -> String {
        if self.reveals { text.to_owned() } else { self.without(text, self.recurrences(text, Reach::UnlessPublic)) }
    }

    /// A copy of a value at `secrecy`, fit to be shown.
    pub fn value(&self, secrecy: Secrecy, value: &Value) -> Value {
        let text = text_of(value);
        match value {
            _ if self.reveals => value.clone(),
            Value::Object(map) => {
                map.iter().map(|(key, child)| (key, self.value(secrecy.of_field(value, key), child))).collect()
            }
            Value::Array(items) => {
                items.iter().enumerate().map(|(at, item)| self.value(secrecy.of_item(value, at), item)).collect()
            }
            // That a secret is empty is no secret, and a reviewer has to see it.
            Value::Null | Value::String(_) if text.is_empty() => value.clone(),
            _ => {
                let masked = self.without(&text, self.spans(secrecy, &text, Reach::AsWord));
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
