//! This module hides secrets in what the plugin prints. It masks only a copy that is meant for display, so the
//! comparison never sees a masked value.
//!
//! A value is hidden because of its place, such as a Secret's data or a field named `password`, or because it looks
//! random. A [`Masker`] can also learn secrets beforehand, and then hides them wherever else they recur.
//!
//! - `names` judges the name of a field, a variable or a flag.
//! - `secrecy` judges a value's place in an object.
//! - `places` finds secrets inside text, such as a URL or a configuration file, by what is around them.
//! - `random` finds tokens that look random.
//! - `spellings` has the encodings in which a secret can recur, such as base64.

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

use names::SecretClaim;
pub use names::names_a_secret;
use places::is_harmless;
pub use places::secrets_in;
use random::{is_random_word, random_in};
use secrecy::DataKey;
pub use secrecy::Secrecy;
use spellings::length_at_start;
pub use spellings::{Spelling, spellings, unescaped};

/// The text that is printed in place of a secret.
const HIDDEN: &str = "(hidden)";
/// The text that is printed in place of a secret that only the new render has.
const HIDDEN_NEW: &str = "(hidden, new)";
/// The length in bytes from which a secret is hidden where it recurs. Shorter values, such as `1` or `yes`, occur
/// everywhere, so they are hidden only in their own place.
const SHORTEST: usize = 4;
/// The length in bytes from which a secret that is not a plain word is also hidden inside a longer word.
const UNMISTAKABLE: usize = 8;
/// The most bytes of a secret that go into the search index. A longer secret is found by its start, which keeps the
/// index small.
const INDEXED_BYTES: usize = 48;

/// The side of an upgrade on which a secret was seen. A secret is new only if the new render alone has it, so one that
/// is learned with both ages is old.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    Old,
    New,
}

/// The places in which a learned secret is hidden when it recurs, from the fewest to the most. Not every secret can be
/// hidden everywhere: hiding the password `postgres` in an image's name would spoil the report, and give it away.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Coverage {
    /// The secret is hidden only in its own place. It is remembered for its age.
    Nowhere,
    /// The value is hidden only in errors and warnings.
    InErrors,
    /// The secret is hidden where it is a whole word, but not in names, images, ports or labels.
    AsWord,
    /// The secret is hidden inside other words too, unless the same text is also known as a name, an image, a port or a
    /// label.
    UnlessPublic,
    /// The secret is hidden wherever it occurs.
    Everywhere,
}

/// A store of the secrets that the plugin has seen, which masks text and values for display. Callers first teach it
/// with the `learn` and `add` methods. One that has learned nothing still hides secrets by their place and their look.
#[derive(Clone, Default)]
pub struct Masker {
    /// This is set under `--show-secrets`.
    reveals: bool,
    /// Each spelling of each learned secret, with its age and the places in which it is hidden.
    secrets: HashMap<String, (Age, Coverage)>,
    /// The texts that are known to be public, such as names, images, ports and labels.
    public: HashSet<String>,
    /// The values that came through a downloader plugin, as with `-f secrets://prod.yaml`, or null if there are none. A
    /// scalar here means that everything under its key counts as downloaded.
    downloaded: Value,
    /// The search index over `secrets`. It is built when it is needed, and dropped whenever a secret is added.
    index: OnceCell<Option<(AhoCorasick, Vec<Vec<String>>)>>,
}

/// Tells quickly whether [`Masker::learn`] could find a secret in an object with this text, so that other objects need
/// not be parsed.
pub fn may_have_secrets(text: &str) -> bool {
    names::telling_parts().is_match(text) || text.contains(['@', '=']) || text.contains("stringData")
}

/// Returns the parts of a field's text that are credentials, judged by their name or their form. For a key of a Secret,
/// the caller passes the decoded text. The whole text counts as one credential only if the key's name says so, or if
/// the text is one random word.
pub fn credentials_in(secrecy: Secrecy, text: &str) -> Vec<&str> {
    let (masker, trimmed) = (Masker::default(), text.trim());
    let has_secret_name = match secrecy {
        Secrecy::Data { key, .. } => key == DataKey::Secret && !is_harmless(trimmed),
        Secrecy::Named(claim) => masker.confirms(claim, trimmed),
        _ => false,
    };
    let spans = masker.spans(Secrecy::Ordinary, text, Coverage::Everywhere);
    let is_all_secret = (has_secret_name && !trimmed.contains('\n')) || is_random_word(trimmed);
    // Of a URL under a secret's name, only the password counts, since the rest of the URL may change.
    if is_all_secret && (spans.is_empty() || !trimmed.contains("://")) {
        return vec![trimmed];
    }
    spans.into_iter().map(|span| &text[span]).collect()
}

impl Masker {
    /// Switches masking off, for `--show-secrets`. Errors and warnings are still masked.
    pub fn reveal(&mut self) {
        self.reveals = true;
    }

    /// Tells whether secrets are shown, as [`Self::reveal`] asks.
    pub fn reveals(&self) -> bool {
        self.reveals
    }

    /// Learns the secrets in an object or in a chart's values, and also the names in it that are public.
    pub fn learn(&mut self, tree: &Value, age: Age) {
        self.public.extend(tree["data"].as_object().into_iter().flatten().map(|(key, _)| key.clone()));
        Secrecy::default().each_scalar(tree, &mut |secrecy, value| {
            let text = text_of(value);
            let decoded = match secrecy {
                Secrecy::Data { is_base64: true, .. } => BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok(),
                _ => None,
            };
            let bytes = decoded.unwrap_or_else(|| text.clone().into());
            match secrecy {
                Secrecy::Public | Secrecy::Data { key: DataKey::Public, .. } => {
                    self.add_public(&String::from_utf8_lossy(&bytes))
                }
                Secrecy::Named(claim) => self.add_claimed(&text, claim, age),
                Secrecy::Data { key: DataKey::Secret, .. } => self.add(&bytes, age),
                Secrecy::Data { .. } => self.add_within(&bytes, age, Coverage::UnlessPublic),
                _ => {}
            }
            if matches!(secrecy, Secrecy::Data { .. }) {
                self.remember(text, age, Coverage::Nowhere);
            }
            self.learn_text(&String::from_utf8_lossy(&bytes), age);
        });
    }

    /// Learns the secrets in a text that are recognized by what is around them, such as the password in a URL.
    pub fn learn_text(&mut self, text: &str, age: Age) {
        for (span, claim) in secrets_in(text) {
            self.add_claimed(&text[span.clone()], claim, age);
            self.add_claimed(&percent_encoding::percent_decode_str(&text[span]).decode_utf8_lossy(), claim, age);
        }
    }

    /// Learns the age of the random-looking tokens in one side of a changed value, so that a new token is shown as
    /// `(hidden, new)`. This does not hide them anywhere else.
    pub fn learn_age(&mut self, value: &Value, age: Age) {
        Secrecy::default().each_scalar(value, &mut |_, value| {
            let text = value.as_str().unwrap_or_default();
            for span in random_in(text) {
                self.remember(text[span].to_owned(), age, Coverage::Nowhere);
            }
        });
    }

    /// Learns every scalar in the tree as a secret, whatever its name or its look.
    pub fn add_all(&mut self, tree: &Value, age: Age) {
        Secrecy::default().each_scalar(tree, &mut |_, value| self.add(text_of(value).as_bytes(), age));
    }

    /// Learns all values that came through a downloader plugin as secrets. `None` means that they could not be told
    /// from the other values. [`Self::learn_downloaded`] then takes all of a release's values for downloaded ones.
    pub fn add_downloaded(&mut self, values: Option<Value>) {
        self.downloaded = values.unwrap_or(Value::Bool(true));
        self.add_all(&self.downloaded.clone(), Age::New);
    }

    /// Learns those of a release's `values` that may have come through a downloader plugin. These are the ones under a
    /// key that the downloader gives now, and the ones that it may have given earlier, because the `newest` values no
    /// longer have them. It does nothing if no downloader is used.
    pub fn learn_downloaded(&mut self, values: &Value, newest: &Value, age: Age) {
        fn possibly_downloaded<'v>(value: &'v Value, downloaded: &Value, newest: &Value) -> Vec<&'v Value> {
            match (value, downloaded) {
                (Value::Object(map), Value::Object(_) | Value::Null) => map
                    .iter()
                    .flat_map(|(key, child)| possibly_downloaded(child, &downloaded[key], &newest[key]))
                    .collect(),
                _ if !downloaded.is_null() || newest.is_null() => vec![value],
                _ => Vec::new(),
            }
        }
        if !self.downloaded.is_null() {
            for value in possibly_downloaded(values, &self.downloaded, newest) {
                self.add_all(value, age);
            }
        }
    }

    /// Takes over the names that another masker knows to be public.
    pub fn learn_public(&mut self, other: &Self) {
        self.public.extend(other.public.iter().cloned());
    }

    /// Notes that a text is public, such as a name or an image, and so are its parts between `/`, `:` and `@`. A URL is
    /// not noted, because it may hold a password.
    pub fn add_public(&mut self, text: &str) {
        if !text.contains("://") {
            self.public.extend(text.split(['/', ':', '@']).chain([text]).map(str::to_owned));
        }
    }

    /// Learns a value whose name suggests a secret, unless it is one of the ordinary values that the name allows.
    fn add_claimed(&mut self, text: &str, claim: SecretClaim, age: Age) {
        if !claim.spares(text) {
            let widest = if claim.allows_a_name() { Coverage::UnlessPublic } else { Coverage::Everywhere };
            self.add_within(text.as_bytes(), age, widest);
        }
    }

    /// Learns a value that is known to be a secret. Where it is hidden when it recurs depends on its length and on
    /// whether it is a plain word.
    pub fn add(&mut self, secret: &[u8], age: Age) {
        self.add_within(secret, age, Coverage::Everywhere);
    }

    /// Learns a value that is hidden only in errors and warnings. It need not be a secret, but an error should not
    /// repeat it. An example is a value given with `--set`.
    pub fn add_for_errors(&mut self, value: &str) {
        if value.len() < SHORTEST || is_harmless(value) {
            return;
        }
        for spelling in spellings(value.as_bytes()) {
            self.remember(spelling, Age::New, Coverage::InErrors);
        }
    }

    /// Learns a secret in all its spellings. `widest` is where it is hidden if it is distinctive. A short value or a
    /// plain word is hidden in fewer places, since it can occur by chance.
    fn add_within(&mut self, secret: &[u8], age: Age, widest: Coverage) {
        let text = String::from_utf8_lossy(secret);
        let text = text.trim();
        let is_word = regex!("^([A-Z]?[a-z._-]*|[0-9]*)$").is_match(text);
        let coverage = match text.len() {
            _ if is_harmless(text) || regex!("^[0-9]{0,5}$").is_match(text) || (is_word && names_a_secret(text)) => {
                Coverage::Nowhere
            }
            ..SHORTEST => Coverage::Nowhere,
            SHORTEST..UNMISTAKABLE => Coverage::AsWord,
            length if is_word && length < 2 * UNMISTAKABLE => Coverage::AsWord,
            _ if is_word => Coverage::UnlessPublic,
            _ => widest,
        };
        for spelling in spellings(secret) {
            self.remember(spelling, age, coverage);
        }
        // A parser's error may quote only the part of a secret after the character that it failed on, and each parser
        // escapes quotes in its own way. So the words of a secret with such characters are hidden in errors too.
        if coverage > Coverage::Nowhere
            && regex!(r#"^([*&!%@`|>\[{][!-~ ]*|[!-~]*['"\\][!-~]*)$"#).is_match(text)
            && text.len() <= 128
        {
            regex!("[[:word:]-]+").find_iter(text).for_each(|part| self.add_for_errors(part.as_str()));
        }
    }

    /// Stores one spelling of a secret. If it is known already, it gets the older age and the wider coverage of the
    /// two.
    fn remember(&mut self, secret: String, age: Age, coverage: Coverage) {
        if !secret.is_empty() {
            let known = self.secrets.entry(secret).or_insert((age, coverage));
            *known = (known.0.min(age), known.1.max(coverage));
            self.index.take();
        }
    }

    /// Returns an automaton that finds the starts of the secrets, and for each of its patterns the secrets that begin
    /// so. Returns `None` if the automaton cannot be built.
    fn index(&self) -> Option<&(AhoCorasick, Vec<Vec<String>>)> {
        let build = || {
            let mut by_start: HashMap<&[u8], Vec<String>> = HashMap::new();
            for (secret, _) in self
                .secrets
                .iter()
                .filter(|(secret, (_, coverage))| *coverage > Coverage::Nowhere && secret.len() >= SHORTEST)
            {
                let line = secret.lines().next().unwrap_or_default().trim().as_bytes();
                by_start.entry(&line[..line.len().min(INDEXED_BYTES)]).or_default().push(secret.clone());
            }
            let (starts, groups): (Vec<_>, Vec<_>) = by_start.into_iter().unzip();
            Some((AhoCorasick::new(starts).ok()?, groups))
        };
        self.index.get_or_init(build).as_ref()
    }

    /// Returns the spans of the text in which a learned secret recurs, for the secrets whose coverage is at least
    /// `least`. If there is no index to search with, it returns the whole text, so that nothing leaks.
    fn recurrences(&self, text: &str, least: Coverage) -> Vec<Range<usize>> {
        let Some((automaton, groups)) = self.index() else { return vec![Range { start: 0, end: text.len() }] };
        let span_at = |secret: &String, start: usize| {
            let (end, (_, coverage)) = (start + length_at_start(secret, &text[start..])?, self.secrets[secret]);
            let joins = |c: char| c.is_alphanumeric() || (c == '-' && coverage == Coverage::AsWord);
            let is_word = !text[..start].ends_with(joins) && !text[end..].starts_with(joins);
            let is_hidden = match coverage {
                Coverage::Nowhere => false,
                Coverage::InErrors => {
                    (is_word || secret.len() >= UNMISTAKABLE) && !self.is_in_public_name(text, start..end)
                }
                Coverage::AsWord => is_word && !self.public.contains(secret),
                Coverage::UnlessPublic => !self.public.contains(secret),
                Coverage::Everywhere => true,
            };
            (is_hidden && coverage >= least).then_some(start..end)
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

    /// Returns the text to print in place of this secret, which says whether the secret is new.
    pub fn stand_in(&self, secret: &str) -> &'static str {
        if self.secrets.get(secret.trim()).is_some_and(|(age, _)| *age == Age::New) { HIDDEN_NEW } else { HIDDEN }
    }

    /// Returns the text with a stand-in for each span. Spans that overlap get one stand-in together.
    fn with_stand_ins(&self, text: &str, mut spans: Vec<Range<usize>>) -> String {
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

    /// Tells whether a value under a name that suggests a secret is one, and not a placeholder, a setting or a public
    /// name.
    fn confirms(&self, claim: SecretClaim, value: &str) -> bool {
        !(is_harmless(value) || claim.spares(value) || (claim.allows_a_name() && self.public.contains(value)))
    }

    /// Returns the spans to hide in a scalar whose place has this secrecy. They may overlap. A learned secret is among
    /// them if its coverage is at least `least`.
    fn spans(&self, secrecy: Secrecy, text: &str, least: Coverage) -> Vec<Range<usize>> {
        let is_all_secret = match secrecy {
            Secrecy::Data { .. } | Secrecy::DataBlock { .. } => true,
            Secrecy::Named(claim) => self.confirms(claim, text),
            _ => false,
        };
        if is_all_secret {
            return vec![Range { start: 0, end: text.len() }];
        }
        let by_context =
            secrets_in(text).into_iter().filter(|(span, claim)| self.confirms(*claim, &text[span.clone()]));
        let is_name_or_id =
            matches!(secrecy, Secrecy::Public | Secrecy::Id) && !text.contains("://") && !text.contains('\n');
        let mut random = if is_name_or_id { Vec::new() } else { random_in(text) };
        random.retain(|span| !self.public.contains(&text[span.clone()]));
        let least = if secrecy == Secrecy::Public { Coverage::UnlessPublic } else { least };
        by_context.map(|(span, _)| span).chain(random).chain(self.recurrences(text, least)).collect()
    }

    /// Returns the text of a field or of a whole object, with its secrets hidden.
    pub fn text(&self, text: &str) -> String {
        if self.reveals {
            text.to_owned()
        } else {
            self.with_stand_ins(text, self.spans(Secrecy::Ordinary, text, Coverage::AsWord))
        }
    }

    /// Returns an error or a warning with its secrets hidden. Such a message may quote anything, so this hides the
    /// most, and does so even under `--show-secrets`.
    pub fn message(&self, text: &str) -> String {
        self.with_stand_ins(text, self.spans(Secrecy::Ordinary, text, Coverage::InErrors)).replace(HIDDEN_NEW, HIDDEN)
    }

    /// Returns the texts that [`Self::value`] would hide in a value whose place has this secrecy. `--show-secrets`
    /// makes no difference here.
    pub fn secrets_of(&self, secrecy: Secrecy, value: &Value) -> HashSet<String> {
        let mut secrets = HashSet::new();
        secrecy.each_scalar(value, &mut |secrecy, value| {
            let text = text_of(value);
            secrets.extend(self.spans(secrecy, &text, Coverage::AsWord).into_iter().map(|span| text[span].to_owned()));
        });
        secrets
    }

    /// Returns finished output in any format, with the learned secrets hidden. It hides only those that cannot be one
    /// of the format's own words or numbers.
    pub fn output(&self, text: &str) -> String {
        if self.reveals {
            text.to_owned()
        } else {
            self.with_stand_ins(text, self.recurrences(text, Coverage::UnlessPublic))
        }
    }

    /// Returns a copy of a value with its secrets hidden. `secrecy` is that of the value's place.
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
            // An empty value is shown as it is, because a reviewer has to see that a secret is empty.
            Value::Null | Value::String(_) if text.is_empty() => value.clone(),
            _ => {
                let masked = self.with_stand_ins(&text, self.spans(secrecy, &text, Coverage::AsWord));
                if masked == text { value.clone() } else { masked.into() }
            }
        }
    }
}

/// Returns a scalar as text. Null, maps and lists give the empty string.
fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}
