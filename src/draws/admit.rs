//! Whether a call could have drawn a deployed value, and whether somebody wrote that value down instead.

use std::collections::HashSet;

use lazy_regex::regex;
use serde_json::Value;

use crate::chart::{Call, Kind};
use crate::manifest::release::{Release, overlay};
use crate::manifest::walk;
use crate::mask::{Spelling, names_a_secret};

/// A value is refused if a true draw would lack the same classes of characters less often than this.
const RAREST: f64 = 1e-6;
/// Where this many marks turn up in the samples, any mark may be drawn.
const MANY_MARKS: usize = 12;
/// The digits of a date. A coarser time, as a month, is there to rotate something.
const FEWEST_DIGITS_OF_A_TIME: usize = 8;

/// For all but keys and certificates. A bcrypt hash and a shuffle are checked again against their input in the replay.
pub fn could_draw(call: &Call, value: &str) -> bool {
    let fresh = call.result.as_str().unwrap_or_default();
    match call.kind {
        Kind::Text => is_like(value, &call.samples),
        Kind::Number => {
            let bounds: Vec<i64> = call.arguments().iter().filter_map(Value::as_i64).collect();
            let number = value.parse().ok().filter(|number: &i64| number.to_string() == value);
            matches!((number, &bounds[..]), (Some(number), [least, end]) if (*least..*end).contains(&number))
        }
        Kind::Salted => regex!(r"^\$2[abxy]\$[0-9]{2}\$[./A-Za-z0-9]{53}$").is_match(value),
        Kind::Shuffle => value.len() == fresh.len(),
        Kind::Time => {
            let layout = |time| regex!("[0-9]+|[A-Za-z]+").replace_all(time, "0").replace("  ", " ");
            let is_fine = |time: &str| time.bytes().filter(u8::is_ascii_digit).count() >= FEWEST_DIGITS_OF_A_TIME;
            is_fine(value) && is_fine(fresh) && layout(value) == layout(fresh)
        }
        _ => false,
    }
}

/// Whether a value that was given back to the call fits the input that the call had then.
pub fn fits_input(call: &Call, value: &str) -> bool {
    let sorted = |text: &str| {
        let mut characters = Vec::from_iter(text.chars());
        characters.sort_unstable();
        characters
    };
    match call.kind {
        Kind::Salted => bcrypt::verify(call.input(), value).unwrap_or(false),
        Kind::Shuffle => sorted(&call.input()) == sorted(value),
        _ => true,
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

/// What stands in the old values, and in what the records hold of the old chart.
#[derive(Default)]
pub struct Written {
    /// Without white space.
    texts: Vec<String>,
    /// Those of all but the values that are secret by their name.
    open_words: HashSet<String>,
}

impl Written {
    /// A value this long does not stand inside other text by chance.
    const UNMISTAKABLE: usize = 8;

    pub fn of<'r>(releases: impl IntoIterator<Item = &'r Release>) -> Self {
        let mut written = Self::default();
        for release in releases {
            let chart = release.chart.iter();
            for (key, value) in chart.clone().flat_map(|chart| &chart.values).chain(&release.values) {
                walk(key, value, &mut |key, value| match value {
                    Value::String(text) => written.add(text, !names_a_secret(key)),
                    Value::Number(number) => written.add(&number.to_string(), !names_a_secret(key)),
                    _ => written.open_words.extend(words(key).map(str::to_owned)),
                });
            }
            // The files of a chart that came rendered hold what was drawn too.
            let files = chart
                .filter(|chart| !chart.is_prerendered())
                .flat_map(|chart| chart.templates.iter().chain(&chart.files));
            files.filter(|file| !file.name.starts_with("crds/")).for_each(|file| written.add(&file.text(), true));
        }
        written
    }

    pub fn in_values(release: Option<&Release>) -> Self {
        let values_alone = |release: &Release| {
            let defaults = release.chart.iter().flat_map(|chart| chart.values.clone());
            Release { values: overlay(defaults.collect(), release.values.clone()), ..Release::default() }
        };
        Self::of(&release.map(values_alone))
    }

    fn add(&mut self, text: &str, is_open: bool) {
        for text in [Some(text.to_owned()), Spelling::Base64.read(text)].into_iter().flatten() {
            self.open_words.extend(words(&text).filter(|_| is_open).map(str::to_owned));
            self.texts.push(text.split_whitespace().collect());
        }
    }

    pub fn contains(&self, value: &str) -> bool {
        let spellings = [value.split_whitespace().collect(), Spelling::Base64.spell(value)];
        self.texts.iter().any(|text| match value.len() < Self::UNMISTAKABLE {
            true => spellings.contains(text),
            false => spellings.iter().any(|spelling| text.contains(spelling)),
        })
    }

    /// Whether the word is known as something else than a secret.
    pub fn knows_openly(&self, word: &str) -> bool {
        self.open_words.contains(word)
    }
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
