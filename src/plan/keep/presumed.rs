//! A stand-in for the second render, where there is no chart: the render with the deployed text in place of each
//! token that may have been drawn. It only proposes draws. The user's `keep:` rules say which of them are any.

use std::collections::BTreeMap;

use base64::prelude::*;
use lazy_regex::regex;
use serde_json::Value;

use super::inputs::Given;
use crate::manifest::diff::{Items, differences};
use crate::manifest::{Object, Path, each_string, pair, walk};
use crate::mask::names_a_secret;
use crate::plan::edit::{self, Edit};
use crate::verdict::draws::pattern::{Piece, Spelling, TextPattern};
use crate::verdict::facts::Facts;
use crate::verdict::shape::look_like_draws;
use crate::verdict::shape::tokens::{encoded_text, have_same_punctuation, tokens};
use crate::verdict::trace::{BCRYPT_TAIL, Call, Function, Mark, Trace};

/// A shorter token that differs is a host, a port or a word.
const SHORTEST: usize = 8;
/// Each try of a password against a bcrypt hash takes a twentieth of a second.
const MOST_PASSWORDS: usize = 24;
/// The second value of a key or certificate that has no deployed one. It may still belong with some that have.
const NO_BLOCK: &str = "-----BEGIN NOTHING-----\nAAAA\n-----END NOTHING-----";

/// Whether the field is a digest in the annotations of a pod template.
pub fn is_checksum(path: &Path, text: &str) -> bool {
    matches!(path.keys()[..], [.., "template", "metadata", "annotations", _])
        && regex!("^[0-9a-f]{8,64}$").is_match(text)
}

/// `period` ends now, and began before the render did.
pub fn trace(facts: &Facts, period: (jiff::Zoned, jiff::Zoned)) -> Trace {
    let mut stand_ins = StandIns { given: Given::of(facts), by_fresh: BTreeMap::new() };
    for pair in pair(&facts.old, &facts.new).iter().filter(|pair| pair.new.is_some()) {
        let (object, old) = (pair.object(), pair.old.as_ref().map(|old| old.stored_tree()).unwrap_or_default());
        for moved in differences(&old, &object.stored_tree(), Items::ByName) {
            if let Some((old, new)) = moved.strings().filter(|(_, new)| !is_checksum(&moved.path, new)) {
                let [old, new] = [old, new].map(|text| object.id.text_at(&moved.path, &text.into()));
                stand_ins.learn(&new, &old);
            } else if let Some(new) = &moved.new {
                walk("", new, &mut |_, value| value.as_str().into_iter().for_each(|text| stand_ins.learn(text, "")));
            }
        }
    }
    let marks = stand_ins.explain_hashes(facts);
    let edits: Vec<Edit> = facts.new.objects.iter().flat_map(|object| stand_ins.edits(object)).collect();
    let chart = facts.deployed.iter().flat_map(|deployed| &deployed.chart);
    let templates = chart.flat_map(|chart| {
        chart.templates.iter().map(|file| (format!("{}/{}", chart.metadata.name, file.name), file.text()))
    });
    Trace::presumed(edit::applied(&facts.new, &edits), marks, templates.collect(), period)
}

struct StandIns {
    given: Given,
    by_fresh: BTreeMap<String, String>,
}

fn unfolded(block: &str) -> String {
    Spelling::Lines(String::new()).read(block).unwrap_or_default()
}

impl StandIns {
    fn learn(&mut self, fresh: &str, deployed: &str) {
        let [new, old] = [fresh, deployed].map(tokens);
        let is_aligned = have_same_punctuation(&new, &old);
        if !is_aligned && fresh.len() >= SHORTEST && look_like_draws(fresh, deployed) {
            return self.add(fresh, deployed);
        }
        for (at, token) in
            new.iter().enumerate().filter(|(_, token)| token.len() >= SHORTEST && !deployed.contains(**token))
        {
            let is_block = token.starts_with("-----BEGIN");
            let counterpart = if is_aligned { Some(old[at].to_owned()) } else { found_in(deployed, &new, at) };
            match (encoded_text(token), counterpart) {
                (Some(inner), old) => self.learn(&inner, &old.as_deref().and_then(encoded_text).unwrap_or_default()),
                (None, old) if is_block => {
                    self.add(&unfolded(token), &old.map_or(NO_BLOCK.into(), |old| unfolded(&old)))
                }
                (None, Some(old)) => self.add(token, &old),
                (None, None) if token.starts_with("$2") => self.add(token, &token.to_ascii_lowercase()),
                (None, None) => {}
            }
        }
    }

    fn add(&mut self, fresh: &str, deployed: &str) {
        let is_block = fresh.starts_with("-----BEGIN");
        let is_known = self.by_fresh.get(fresh).is_some_and(|known| known != NO_BLOCK);
        if !is_known && deployed.len() >= SHORTEST && (is_block || !self.given.hold(deployed)) {
            self.by_fresh.insert(fresh.to_owned(), deployed.to_owned());
        }
    }

    /// Finds the hashes whose input is a draw or a password of the release, as a trace would show them.
    fn explain_hashes(&mut self, facts: &Facts) -> Vec<Mark> {
        let mark = |function, input: &str, output: &str| Mark {
            call: Call { function, cut: None, place: String::new() },
            input: input.into(),
            output: output.into(),
        };
        let (hashes, draws): (Vec<_>, Vec<_>) = self
            .by_fresh
            .clone()
            .into_iter()
            .partition(|(fresh, _)| fresh.starts_with("$2") && fresh.len() > BCRYPT_TAIL);
        let mut marks = Vec::new();
        for ((fresh, deployed), function) in
            draws.iter().flat_map(|draw| [Function::Sha256, Function::Sha1].map(|function| (draw, function)))
        {
            let [first, second] = [fresh, deployed].map(|text| function.digest(text).unwrap_or_default());
            marks.push(mark(function, deployed, &second));
            self.by_fresh.insert(first, second);
        }
        let mut passwords: Vec<(String, String)> =
            draws.into_iter().filter(|(fresh, _)| !fresh.starts_with("-----")).collect();
        if let Some(release) = &facts.deployed {
            for (key, value) in release.chart.iter().flat_map(|chart| &chart.values).chain(&release.values) {
                walk(key, value, &mut |key, value| {
                    let given = value.as_str().filter(|text| !text.is_empty() && names_a_secret(key));
                    passwords.extend(given.map(|text| (text.to_owned(), text.to_owned())));
                });
            }
        }
        for (fresh, deployed) in hashes {
            let found = passwords
                .iter()
                .take(MOST_PASSWORDS)
                .find(|(password, _)| bcrypt::verify(password, &fresh).unwrap_or(false));
            let tail = deployed.get(deployed.len().saturating_sub(BCRYPT_TAIL)..);
            marks.extend(found.zip(tail).map(|((_, password), tail)| mark(Function::Bcrypt, password, tail)));
        }
        marks
    }

    fn edits(&self, object: &Object) -> Vec<Edit> {
        let mut edits = Vec::new();
        each_string(&mut Path::default(), &object.stored_tree(), &mut |path, stored| {
            let text = object.id.text_at(path, &Value::from(stored));
            let second = self.put_into(&text);
            if second != text && !path.starts_with(&["metadata", "name"]) {
                let second = if text == stored { second } else { BASE64_STANDARD.encode(second) };
                edits.push(Edit::of_stored_text(object, path, stored, &second));
            }
        });
        edits
    }

    fn put_into(&self, text: &str) -> String {
        let of_token = |token: &str| match encoded_text(token) {
            Some(inner) => Some(self.put_into(&inner))
                .filter(|second| *second != inner)
                .map(|second| BASE64_STANDARD.encode(second)),
            None if token.starts_with("-----BEGIN") => {
                let between = regex!(r"(?:\\[rn]|[\r\n])(?:\\[rn]|\s)*").find(token)?;
                Some(self.by_fresh.get(&unfolded(token))?.replace('\n', between.as_str()))
            }
            None => None,
        };
        let text: String =
            tokens(text).into_iter().map(|token| of_token(token).unwrap_or_else(|| token.to_owned())).collect();
        let plain = self.by_fresh.iter().filter(|(fresh, _)| !fresh.starts_with("-----BEGIN"));
        plain.fold(text, |text, (fresh, deployed)| {
            let ways = [Spelling::Plain, Spelling::Url, Spelling::Json];
            let text = ways.iter().fold(text, |text, way| text.replace(&way.spell(fresh), &way.spell(deployed)));
            text.replace(&BASE64_STANDARD.encode(fresh), &BASE64_STANDARD.encode(deployed))
        })
    }
}

/// What stands in `deployed` after the same words as token `at` does in the fresh text.
fn found_in(deployed: &str, fresh: &[&str], at: usize) -> Option<String> {
    let spelling = if fresh[at].starts_with("-----BEGIN") { Spelling::Lines("\n".into()) } else { Spelling::Plain };
    let mut pattern = TextPattern::default();
    pattern.push(Piece::Fixed(fresh[..at].concat()));
    pattern.push(Piece::Draw { draw: 0, spelling, length: fresh[at].len() });
    pattern.push(Piece::Fixed(fresh[at + 1..].concat()));
    pattern.find(deployed).pop().map(|(_, value)| value)
}
