//! Whether a deployed value could have come from the template that drew two fresh ones.
//!
//! What the fresh values share is the template's own text, and the deployed value must have it too.
//! Where they differ, it must be of the same kind and size.

mod clock;
mod derived;
mod doubt;
mod hashes;
pub mod pem;
#[cfg(test)]
mod tests;
pub mod tokens;

use super::facts::Facts;
use super::trace::Trace;
use crate::manifest::Role;
pub use derived::hides_its_input;
use doubt::{OTHER_SHAPE, Passed, require};
use hashes::Hashes;
use tokens::{encoded_text, have_same_punctuation, tokens};

const CHANGED_VERSION: &str = "it also holds a version that changes";

/// Whether the two renders differ by the amount that the second one's clock was moved.
pub fn follows_clock(first: &str, second: &str) -> bool {
    tokens(first).into_iter().zip(tokens(second)).any(|(first, second)| clock::is_shifted(first, second))
}

/// Whether text of the traced render shows that render's clock.
pub fn holds_shifted_time(text: &str, trace: &Trace) -> bool {
    let now = trace.period.1.timestamp().as_second().to_string();
    tokens(text).into_iter().any(|token| clock::is_shifted(&now, token))
}

/// Whether two values could be draws of one template, as far as two values can show. It is never evidence for a skip.
pub fn look_like_draws(one: &str, other: &str) -> bool {
    const SHORTEST: usize = 4;
    let are_alike = |(one, other): (&&str, &&str)| match (encoded_text(one), encoded_text(other)) {
        _ if one == other => true,
        _ if one.starts_with("-----BEGIN") => pem::compare(one, other, one, jiff::Timestamp::UNIX_EPOCH).is_ok(),
        (Some(one), Some(other)) => look_like_draws(&one, &other),
        _ => (clock::is_time(one) && clock::is_time(other)) || (one.len() == other.len() && one.len() >= SHORTEST),
    };
    let [first, second] = [one, other].map(tokens);
    match have_same_punctuation(&first, &second) {
        true => first.iter().zip(&second).all(are_alike),
        false => one.len() == other.len() && !one.contains('\n') && is_one_random_string(one, one, other),
    }
}

pub struct ShapeTest<'a> {
    pub facts: &'a Facts,
    pub trace: &'a Trace,
    /// That of the object which holds the value.
    pub role: Role,
}

impl ShapeTest<'_> {
    pub fn compare(&self, deployed: &str, first: &str, second: &str) -> Passed {
        require(!self.holds_changed_version(deployed, first, second), CHANGED_VERSION)?;
        let [old, one, two] = [deployed, first, second].map(tokens);
        let same_punctuation = have_same_punctuation(&one, &two);
        let same_lengths = deployed.len() == first.len() && first.len() == second.len();
        if (!same_punctuation || old.len() != one.len())
            && same_lengths
            && is_one_random_string(deployed, first, second)
        {
            return Ok(());
        }
        require(same_punctuation && old.len() == one.len(), OTHER_SHAPE)?;
        for dot in (1..one.len().saturating_sub(1)).filter(|at| one[*at] == ".") {
            let around = [&old, &one, &two].map(|tokens| (tokens[dot - 1].as_bytes(), tokens[dot + 1].as_bytes()));
            require(keeps_dotted_number(around), CHANGED_VERSION)?;
        }
        let hashes = Hashes {
            facts: self.facts,
            trace: self.trace,
            neighbours: two.iter().copied().zip(old.iter().copied()).collect(),
        };
        (0..old.len()).try_for_each(|at| self.compare_token(&hashes, old[at], one[at], two[at]))
    }

    /// A version can run into a random string, and is then too short to be told from it by shape.
    fn holds_changed_version(&self, deployed: &str, first: &str, second: &str) -> bool {
        let stands_at =
            |at: usize, text: &str, version: &str| text.get(at..).is_some_and(|rest| rest.starts_with(version));
        let charts = [&self.facts.deployed, &self.facts.rendered].map(|release| release.as_ref()?.chart.as_ref());
        let [Some(old), Some(new)] = charts.map(|chart| Some(&chart?.metadata)) else { return false };
        let versions = [(&old.version, &new.version), (&old.app_version, &new.app_version)].into_iter();
        versions.filter(|(old, new)| old != new && !old.is_empty() && !new.is_empty()).any(|(old, new)| {
            first.match_indices(new).any(|(at, _)| stands_at(at, second, new) && stands_at(at, deployed, old))
        })
    }

    fn compare_token(&self, hashes: &Hashes, deployed: &str, first: &str, second: &str) -> Passed {
        if first == second {
            return require(deployed == first, "the deployed value also differs in a part that is not generated");
        }
        if first.starts_with("-----BEGIN") {
            return pem::compare(deployed, first, second, self.trace.period.1.timestamp());
        }
        if first.starts_with("$2") {
            return hashes.compare_bcrypt(deployed, second);
        }
        hashes.compare_digest(deployed, second)?;
        if clock::is_shifted(first, second) || (self.trace.is_presumed && clock::is_time(first)) {
            return clock::compare(deployed, first, &self.trace.period);
        }
        if let (Some(first), Some(second)) = (encoded_text(first), encoded_text(second)) {
            return self.compare(&encoded_text(deployed).ok_or(OTHER_SHAPE)?, &first, &second);
        }
        let is_short_number = |token: &str| token.len() <= 4 && token.bytes().all(|byte| byte.is_ascii_digit());
        let may_be_a_date = (is_short_number(first) && is_short_number(second)) || first.contains([':', ' ', '.']);
        require(self.role == Role::Test || !may_be_a_date, "it holds a number that may be part of an expiry date")?;
        require(deployed.len() == first.len() && first.len() == second.len(), OTHER_SHAPE)?;
        require(punctuation(deployed).eq(punctuation(first)), OTHER_SHAPE)?;
        require(has_same_alphabet(deployed, first, second), "the deployed value is drawn from other characters")?;
        require(keeps_fixed_parts(deployed.as_bytes(), first.as_bytes(), second.as_bytes()), OTHER_SHAPE)
    }
}

/// Digits that two draws share around a dot are fixed. They may be a subchart's version, which no record holds.
/// Takes what stands before and after one dot in each value.
fn keeps_dotted_number([deployed, first, second]: [(&[u8], &[u8]); 3]) -> bool {
    let is_shared_digit = |(a, b): &(&u8, &u8)| a == b && a.is_ascii_digit();
    let shared_with = |(before, after): (&[u8], &[u8])| {
        let before = first.0.iter().rev().zip(before.iter().rev()).take_while(is_shared_digit).count();
        (before, first.1.iter().zip(after).take_while(is_shared_digit).count())
    };
    let (fixed, kept) = (shared_with(second), shared_with(deployed));
    fixed.0 == 0 || fixed.1 == 0 || (kept.0 >= fixed.0 && kept.1 >= fixed.1)
}

/// Whether all three are hexadecimal or none is, and likewise for one case. Short draws can be so by chance.
fn has_same_alphabet(deployed: &str, first: &str, second: &str) -> bool {
    let is_hex = |text: &str| !text.contains(|c: char| c.is_ascii_alphabetic() && !c.is_ascii_hexdigit());
    type Alphabet<'a> = &'a dyn Fn(&str) -> bool;
    let alphabets: [(Alphabet, usize, usize); 3] = [
        (&is_hex, 8, 20),
        (&|text| !text.contains(char::is_uppercase), 16, 32),
        (&|text| !text.contains(char::is_lowercase), 16, 32),
    ];
    alphabets.into_iter().all(|(is_within, enough_for_two, enough_for_one)| {
        match (is_within(deployed), is_within(first), is_within(second)) {
            (false, true, true) => first.len() < enough_for_two,
            (true, false, false) => first.len() < enough_for_one,
            _ => true,
        }
    })
}

/// The marks inside one token, such as a UUID's dashes or base64's padding.
fn punctuation(token: &str) -> impl Iterator<Item = (usize, &str)> {
    token.match_indices(|c: char| !c.is_ascii_alphanumeric() && !"+/".contains(c))
}

/// A string with random punctuation has no tokens to go by. It passes, between fixed text, if nothing
/// in it is fixed, which shows in that the punctuation of two draws stands at different places.
fn is_one_random_string(deployed: &str, first: &str, second: &str) -> bool {
    let [deployed, first, second] = [deployed, first, second].map(str::as_bytes);
    let start = fixed_length(first.iter().zip(second));
    let end = first.len() - fixed_length(first[start..].iter().zip(&second[start..]).rev());
    let keeps_the_rest = deployed[..start] == first[..start] && deployed[end..] == first[end..];
    let keeps_numbers = (0..first.len())
        .filter(|at| first[*at] == b'.' && second[*at] == b'.')
        .all(|dot| keeps_dotted_number([deployed, first, second].map(|text| (&text[..dot], &text[dot + 1..]))));

    let (first, second) = (&first[start..end], &second[start..end]);
    let shares_a_run = first.windows(4).zip(second.windows(4)).any(|(a, b)| a == b);
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    keeps_the_rest
        && keeps_numbers
        && !shares_a_run
        && first.iter().zip(second).any(|(a, b)| is_plain(a) != is_plain(b))
}

/// The length of what two draws share, but for a last character that may agree by chance.
fn fixed_length<'a>(pairs: impl Iterator<Item = (&'a u8, &'a u8)>) -> usize {
    let shared: Vec<&u8> = pairs.take_while(|(first, second)| first == second).map(|(byte, _)| byte).collect();
    match shared.as_slice() {
        [.., word, mark] if word.is_ascii_alphanumeric() && !mark.is_ascii_alphanumeric() => shared.len(),
        [.., last] if !last.is_ascii_graphic() => shared.len(),
        _ => shared.len().saturating_sub(1),
    }
}

/// Fixed text can stand inside one token, as in `/v1/RANDOM` or `prefixRANDOM`.
fn keeps_fixed_parts(deployed: &[u8], first: &[u8], second: &[u8]) -> bool {
    // Draws can agree in a few characters by chance, so the inner end of a shared run is left out.
    const CHANCE: usize = 4;
    let length = first.len();
    let start = (0..length).take_while(|at| first[*at] == second[*at]).count();
    let end = (0..length).rev().take_while(|at| first[*at] == second[*at]).count();
    let fixed = |shared: usize| if shared >= 2 * CHANCE { shared - CHANCE } else { 0 };
    let mut parts = vec![0..fixed(start), length - fixed(end)..length];
    let mut at = 0usize;
    for piece in first.split(|byte| b"+/".contains(byte)) {
        let with_separators = at.saturating_sub(1)..length.min(at + piece.len() + 1);
        if piece.len() >= 2
            && !piece.ends_with(b"=")
            && first[with_separators.clone()] == second[with_separators.clone()]
        {
            parts.push(with_separators);
        }
        at += piece.len() + 1;
    }
    parts.into_iter().all(|part| deployed[part.clone()] == first[part])
}
