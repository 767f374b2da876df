//! This module answers two questions about a deployed value: whether a given call could have generated it, and whether
//! somebody wrote it down in the values or the chart instead.
//!
//! A call *admits* a value that it could have generated. For a random string that is judged by *samples*, which are
//! further results of the same call that the chart's copy generates and logs. So no table here has to repeat what each
//! template function does. Keys and certificates are checked in `pem`.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use lazy_regex::regex;
use serde_json::{Map, Value};

use super::DISTINCTIVE;
use crate::chart::{Call, CallKind};
use crate::manifest::release::{Release, overlay};
use crate::manifest::walk;
use crate::mask::Spelling;

/// The least probability at which a value still counts as generated. A value is refused if a generated one would lack
/// the same classes of characters less often than this, as with sixteen digits from `randAlphaNum`.
const RAREST: f64 = 1e-6;
/// The number of different punctuation marks in the samples from which we take it that the call can generate any ASCII
/// mark. The samples may miss some by chance.
const MANY_MARKS: usize = 12;
/// The fewest digits that a time of the render has, which are those of a date. A chart that prints a coarser time, such
/// as a month, does so in order to rotate something.
const FEWEST_DIGITS_OF_A_TIME: usize = 8;
/// The last class of characters, which has every byte that is no ASCII letter or digit.
const MARK_CLASS: usize = 5;

/// Tells whether the call could have generated the value. It is always false for keys and certificates, which `pem`
/// checks.
///
/// For a bcrypt hash and a shuffle only the form is checked here. [`InputChecks`] checks them against their input after
/// the replay, when that input is known.
pub fn could_generate(call: &Call, value: &str) -> bool {
    let fresh = call.result.as_str().unwrap_or_default();
    match call.kind {
        CallKind::Text => is_like(value, &call.samples),
        CallKind::Number => {
            let bounds: Vec<i64> = call.arguments().iter().filter_map(Value::as_i64).collect();
            let number = value.parse().ok().filter(|number: &i64| number.to_string() == value);
            matches!((number, &bounds[..]), (Some(number), [least, end]) if (*least..*end).contains(&number))
        }
        CallKind::Salted => regex!(r"^\$2[abxy]\$[0-9]{2}\$[./A-Za-z0-9]{53}$").is_match(value),
        CallKind::Shuffle => value.len() == fresh.len(),
        CallKind::Time => {
            let layout = |time| regex!("[0-9]+|[A-Za-z]+").replace_all(time, "0").replace("  ", " ");
            let is_fine = |time: &str| time.bytes().filter(u8::is_ascii_digit).count() >= FEWEST_DIGITS_OF_A_TIME;
            is_fine(value) && is_fine(fresh) && layout(value) == layout(fresh)
        }
        _ => false,
    }
}

/// A checker of values against the input of their call. It remembers each answer of bcrypt, which is slow on purpose.
#[derive(Default)]
pub struct InputChecks {
    /// The answer of bcrypt for each pair of a password and a hash.
    verified: RefCell<HashMap<(String, String), bool>>,
}

impl InputChecks {
    /// Tells whether the value fits the input of the call: a bcrypt hash has to verify against it, and a shuffle has to
    /// have the same characters. For any other call every value fits.
    pub fn fits(&self, call: &Call, value: &str) -> bool {
        let sorted = |text: &str| {
            let mut characters = Vec::from_iter(text.chars());
            characters.sort_unstable();
            characters
        };
        match call.kind {
            CallKind::Salted => {
                let verify = |(password, hash): &(String, String)| bcrypt::verify(password, hash).unwrap_or(false);
                *self.verified.borrow_mut().entry((call.input(), value.to_owned())).or_insert_with_key(verify)
            }
            CallKind::Shuffle => sorted(&call.input()) == sorted(value),
            _ => true,
        }
    }
}

/// Returns the class of a character. The letters are split after `f`, so that hexadecimal text can be told from other
/// text.
fn class(byte: u8) -> usize {
    match byte {
        b'0'..=b'9' => 0,
        b'a'..=b'f' => 1,
        b'g'..=b'z' => 2,
        b'A'..=b'F' => 3,
        b'G'..=b'Z' => 4,
        _ => MARK_CLASS,
    }
}

/// Tells whether the value looks like one more of the samples.
///
/// 1. Its length has to be within that of the samples, give or take as much as they differ among themselves.
/// 2. Where all samples have the same character, counted from the start or from the end, the value has to have it too.
///    An example is the dashes of a UUID.
/// 3. Its other characters have to be of the samples' alphabet.
/// 4. It must not lack classes of characters that a generated value would almost surely have.
fn is_like(value: &str, samples: &[String]) -> bool {
    let lengths = || samples.iter().map(String::len);
    let (Some(shortest), Some(longest)) = (lengths().min(), lengths().max()) else { return false };
    let spread = longest - shortest;
    if value.is_empty() || !(shortest.saturating_sub(spread)..=longest + spread).contains(&value.len()) {
        return false;
    }
    let byte_at = |text: &str, place: usize, from_end: bool| {
        text.as_bytes().get(if from_end { text.len().checked_sub(place + 1)? } else { place }).copied()
    };
    let fixed_places = |from_end| {
        let is_fixed = move |place: &usize| {
            samples.iter().all(|sample| byte_at(sample, *place, from_end) == byte_at(&samples[0], *place, from_end))
        };
        HashSet::<usize>::from_iter((0..shortest).filter(is_fixed))
    };
    let sides = [(false, fixed_places(false)), (true, fixed_places(true))];
    let has_fixed_parts = |(from_end, places): &(bool, HashSet<usize>)| {
        places.iter().all(|place| byte_at(value, *place, *from_end) == byte_at(&samples[0], *place, *from_end))
    };
    let random_bytes = |text: &str| {
        let is_random = |place: &usize| !sides[0].1.contains(place) && !sides[1].1.contains(&(text.len() - place - 1));
        Vec::from_iter((0..text.len()).filter(is_random).map(|place| text.as_bytes()[place]))
    };
    let (in_samples, in_value): (Vec<u8>, _) =
        (samples.iter().flat_map(|sample| random_bytes(sample)).collect(), random_bytes(value));
    let classes = |bytes: &[u8]| HashSet::<usize>::from_iter(bytes.iter().copied().map(class));
    let (marks, value_classes) =
        (HashSet::<&u8>::from_iter(in_samples.iter().filter(|byte| class(**byte) == MARK_CLASS)), classes(&in_value));
    let has_alphabet = value_classes.is_subset(&classes(&in_samples))
        && in_value.iter().all(|byte| {
            class(*byte) < MARK_CLASS || marks.contains(byte) || (marks.len() >= MANY_MARKS && byte.is_ascii())
        });
    // This is the probability that one generated character is in a class that the value uses.
    let share = in_samples.iter().filter(|byte| value_classes.contains(&class(**byte))).count() as f64
        / in_samples.len() as f64;
    sides.iter().all(has_fixed_parts)
        && has_alphabet
        && (in_value.is_empty() || share.powi(in_value.len() as i32) >= RAREST)
}

/// Returns the runs of ASCII letters and digits in the text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

/// A set of texts that somebody wrote down, in values or in a chart. A deployed value that is found among them was not
/// generated.
///
/// The texts are stored without their white space, and those in base64 also in decoded form.
#[derive(Default)]
pub struct WrittenTexts {
    /// Each text by itself, for looking up short values.
    texts: HashSet<String>,
    /// All texts in one string with a line for each, so that one search for a long value covers them all.
    joined: String,
}

impl WrittenTexts {
    /// Returns the texts in the values that the user gave to these revisions.
    pub fn by_user<'r>(releases: impl IntoIterator<Item = &'r Release>) -> Self {
        let mut written = Self::default();
        for release in releases {
            written.add_values(&release.values);
        }
        written
    }

    /// Returns the texts in the defaults, templates and files of the chart, as far as the record holds them.
    pub fn in_chart(release: Option<&Release>) -> Self {
        let mut written = Self::default();
        let Some((release, chart)) = release.and_then(|it| Some((it, it.chart.as_ref()?))) else { return written };
        // `--reuse-values` folds the user's values into the stored defaults, so those are blanked out.
        written.add_values(&without(chart.values.clone(), &release.values));
        // The files of a chart that came already rendered hold the generated values too, so they prove nothing.
        if !chart.is_prerendered() {
            let files = chart.templates.iter().chain(&chart.files).filter(|file| !file.name.starts_with("crds/"));
            for file in files {
                written.add(&file.text());
            }
        }
        written
    }

    /// Returns the texts in the values that a revision was rendered with, the chart's defaults included.
    pub fn in_effect(release: Option<&Release>) -> Self {
        let mut written = Self::default();
        if let Some(release) = release {
            let defaults = release.chart.iter().flat_map(|chart| chart.values.clone());
            written.add_values(&overlay(defaults.collect(), release.values.clone()));
        }
        written
    }

    /// Returns the texts of both sets.
    pub fn and(mut self, other: Self) -> Self {
        self.texts.extend(other.texts);
        self.joined += &other.joined;
        self
    }

    /// Adds every string and number in the values, at any depth.
    fn add_values(&mut self, values: &Map<String, Value>) {
        for value in values.values() {
            walk("", value, &mut |_, value| match value {
                Value::String(text) => self.add(text),
                Value::Number(number) => self.add(&number.to_string()),
                _ => {}
            });
        }
    }

    fn add(&mut self, text: &str) {
        let spellings = [Some(text.to_owned()), Spelling::Base64.read(text)].into_iter().flatten();
        for text in spellings.map(|text| text.split_whitespace().collect::<String>()) {
            self.joined.extend([&text, "\n"]);
            self.texts.insert(text);
        }
    }

    /// Tells whether the value, or its base64, was written down. A long value may be part of a text. A short one has to
    /// be a whole text, since it occurs inside others by chance.
    pub fn contains(&self, value: &str) -> bool {
        let spellings = [value.split_whitespace().collect(), Spelling::Base64.spell(value)];
        if value.len() < DISTINCTIVE {
            return spellings.iter().any(|spelling| self.texts.contains(spelling));
        }
        spellings.iter().any(|spelling| self.joined.contains(spelling))
    }
}

/// Returns `defaults` without the entries that `given` has with the same value, at any depth.
fn without(mut defaults: Map<String, Value>, given: &Map<String, Value>) -> Map<String, Value> {
    defaults.retain(|key, default| match (default, given.get(key)) {
        (Value::Object(inner), Some(Value::Object(given))) => {
            *inner = without(std::mem::take(inner), given);
            true
        }
        (default, given) => given != Some(default),
    });
    defaults
}

#[cfg(test)]
mod tests {
    use super::is_like;

    /// Returns 64 random texts of this shape, in which each `?` becomes a character of the alphabet.
    fn samples_of(shape: &str, alphabet: &str, seed: u64) -> Vec<String> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut fill = |c| if c == '?' { random.choice(Vec::from_iter(alphabet.chars())).unwrap() } else { c };
        (0..64).map(|_| shape.chars().map(&mut fill).collect()).collect()
    }

    const DIGITS: &str = "0123456789";
    const HEX: &str = "0123456789abcdef";
    const BOTH: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

    #[test]
    fn a_value_needs_the_length_the_fixed_parts_and_the_alphabet() {
        let long = "????????????????";
        for ((shape, alphabet), (other_shape, other_alphabet), is_admitted) in [
            ((long, BOTH), (long, BOTH), true),
            (("v1-????-????", HEX), ("v1-????-????", HEX), true),
            (("????", BOTH), ("????", DIGITS), true),
            ((long, BOTH), (long, DIGITS), false),
            ((long, DIGITS), (long, BOTH), false),
            ((long, BOTH), (&long[1..], BOTH), false),
            (("v1-????-????", HEX), ("v2-????-????", HEX), false),
            ((long, BOTH), ("???????????????!", BOTH), false),
        ] {
            let samples = samples_of(shape, alphabet, 1);
            let values = samples_of(other_shape, other_alphabet, 2);
            assert!(values.iter().all(|value| is_like(value, &samples) == is_admitted), "{shape} {}", values[0]);
        }
    }
}
