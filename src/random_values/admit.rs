//! Whether a call could have drawn a deployed value, and whether somebody wrote that value down instead.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use lazy_regex::regex;
use serde_json::{Map, Value};

use super::DISTINCTIVE;
use crate::chart::{Call, CallKind};
use crate::manifest::release::{Release, overlay};
use crate::manifest::walk;
use crate::mask::Spelling;

/// A value is refused if a true draw would lack the same classes of characters less often than this.
const RAREST: f64 = 1e-6;
/// Where this many marks turn up in the samples, any mark may be drawn.
const MANY_MARKS: usize = 12;
/// The digits of a date. A coarser time, as a month, is there to rotate something.
const FEWEST_DIGITS_OF_A_TIME: usize = 8;

/// Tells whether the call could have drawn the value, for all but keys and certificates. A bcrypt hash and a shuffle are
/// checked again against their input in the replay.
pub fn could_draw(call: &Call, value: &str) -> bool {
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

/// Checks values against the input of their call. It remembers each answer of bcrypt, which is slow on purpose.
#[derive(Default)]
pub struct InputChecks {
    verified: RefCell<HashMap<(String, String), bool>>,
}

impl InputChecks {
    /// Tells whether a value that was given back to the call fits the input that the call had then.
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

fn class(byte: u8) -> usize {
    match byte {
        b'0'..=b'9' => 0,
        b'a'..=b'f' => 1,
        b'g'..=b'z' => 2,
        b'A'..=b'F' => 3,
        b'G'..=b'Z' => 4,
        _ => 5,
    }
}

/// What all samples have in one place the value must have there, and the rest must be of their length and alphabet.
fn is_like(value: &str, samples: &[String]) -> bool {
    let lengths = || samples.iter().map(String::len);
    let (Some(shortest), Some(longest)) = (lengths().min(), lengths().max()) else { return false };
    let spread = longest - shortest;
    if value.is_empty() || !(shortest.saturating_sub(spread)..=longest + spread).contains(&value.len()) {
        return false;
    }
    let at = |text: &str, place: usize, from_end: bool| {
        text.as_bytes().get(if from_end { text.len().checked_sub(place + 1)? } else { place }).copied()
    };
    let fixed = |from_end| {
        let is_fixed =
            move |place: &usize| samples.iter().all(|it| at(it, *place, from_end) == at(&samples[0], *place, from_end));
        HashSet::<usize>::from_iter((0..shortest).filter(is_fixed))
    };
    let sides = [(false, fixed(false)), (true, fixed(true))];
    let keeps = |(from_end, places): &(bool, HashSet<usize>)| {
        places.iter().all(|place| at(value, *place, *from_end) == at(&samples[0], *place, *from_end))
    };
    let drawn = |text: &str| {
        let is_drawn = |place: &usize| !sides[0].1.contains(place) && !sides[1].1.contains(&(text.len() - place - 1));
        Vec::from_iter((0..text.len()).filter(is_drawn).map(|place| text.as_bytes()[place]))
    };
    let (pool, own): (Vec<u8>, _) = (samples.iter().flat_map(|sample| drawn(sample)).collect(), drawn(value));
    let classes = |bytes: &[u8]| HashSet::<usize>::from_iter(bytes.iter().copied().map(class));
    let (marks, own_classes) =
        (HashSet::<&u8>::from_iter(pool.iter().filter(|byte| class(**byte) == 5)), classes(&own));
    let has_alphabet = own_classes.is_subset(&classes(&pool))
        && own
            .iter()
            .all(|byte| class(*byte) < 5 || marks.contains(byte) || (marks.len() >= MANY_MARKS && byte.is_ascii()));
    let share = pool.iter().filter(|byte| own_classes.contains(&class(**byte))).count() as f64 / pool.len() as f64;
    sides.iter().all(keeps) && has_alphabet && (own.is_empty() || share.powi(own.len() as i32) >= RAREST)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

/// Texts that somebody wrote down, in values or in a chart, without their white space.
#[derive(Default)]
pub struct WrittenTexts {
    whole: HashSet<String>,
    /// The same texts with a line for each, so that one search covers them all.
    joined: String,
}

impl WrittenTexts {
    /// Returns what the user gave to these revisions.
    pub fn by_user<'r>(releases: impl IntoIterator<Item = &'r Release>) -> Self {
        let mut written = Self::default();
        releases.into_iter().for_each(|release| written.add_values(&release.values));
        written
    }

    /// Returns the defaults, templates and files of the chart, as far as the record holds them.
    pub fn in_chart(release: Option<&Release>) -> Self {
        let mut written = Self::default();
        let Some((release, chart)) = release.and_then(|it| Some((it, it.chart.as_ref()?))) else { return written };
        // `--reuse-values` folds the user's values into the stored defaults, so those are blanked out.
        written.add_values(&without(chart.values.clone(), &release.values));
        // The files of a chart that came rendered hold what was drawn too.
        if !chart.is_prerendered() {
            let files = chart.templates.iter().chain(&chart.files).filter(|file| !file.name.starts_with("crds/"));
            files.for_each(|file| written.add(&file.text()));
        }
        written
    }

    /// Returns the values that a revision was rendered with, the chart's defaults included.
    pub fn in_effect(release: Option<&Release>) -> Self {
        let mut written = Self::default();
        if let Some(release) = release {
            let defaults = release.chart.iter().flat_map(|chart| chart.values.clone());
            written.add_values(&overlay(defaults.collect(), release.values.clone()));
        }
        written
    }

    pub fn and(mut self, other: Self) -> Self {
        self.whole.extend(other.whole);
        self.joined += &other.joined;
        self
    }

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
            self.whole.insert(text);
        }
    }

    /// A short value has to be a whole text, since it stands inside others by chance.
    pub fn contains(&self, value: &str) -> bool {
        let spellings = [value.split_whitespace().collect(), Spelling::Base64.spell(value)];
        if value.len() < DISTINCTIVE {
            return spellings.iter().any(|spelling| self.whole.contains(spelling));
        }
        spellings.iter().any(|spelling| self.joined.contains(spelling))
    }
}

/// Returns `defaults` without the entries that `given` has too.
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

    /// `?` in the shape stands for a character of the alphabet.
    fn draws(shape: &str, alphabet: &str, seed: u64) -> Vec<String> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw = |c| if c == '?' { random.choice(Vec::from_iter(alphabet.chars())).unwrap() } else { c };
        (0..64).map(|_| shape.chars().map(&mut draw).collect()).collect()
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
            let samples = draws(shape, alphabet, 1);
            let values = draws(other_shape, other_alphabet, 2);
            assert!(values.iter().all(|value| is_like(value, &samples) == is_admitted), "{shape} {}", values[0]);
        }
    }
}
