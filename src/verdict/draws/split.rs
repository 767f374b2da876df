//! Telling the draws in a text from its fixed parts, by two renders of it.

use std::collections::HashMap;
use std::sync::LazyLock;

use base64::prelude::*;
use regex::Regex;

use super::pattern::{Piece, Spelling, TextPattern, decoded};
use crate::verdict::shape::follows_clock;
use crate::verdict::shape::tokens::{PEM_PATTERN, encoded_text, have_same_punctuation, tokens};

/// Shorter draws could stand inside other text by chance.
pub const SHORTEST_SOUGHT: usize = 5;

/// A value that the chart draws anew on each render, as the true render and the traced one drew it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Draw {
    pub first: String,
    pub second: String,
}

impl Draw {
    pub fn is_pem(&self) -> bool {
        self.first.starts_with("-----BEGIN")
    }

    pub fn is_time(&self) -> bool {
        !self.is_pem() && follows_clock(&self.first, &self.second)
    }
}

#[derive(Default)]
pub struct Splitter {
    pub draws: Vec<Draw>,
    numbers: HashMap<Draw, usize>,
    /// Draws of an earlier pass, the shortest first, which may stand inside longer ones.
    known: Vec<Draw>,
    /// Whether the template of the text at hand calls `urlquery`.
    pub escapes_for_urls: bool,
}

impl Splitter {
    pub fn knowing(mut known: Vec<Draw>) -> Self {
        known.retain(|draw| {
            draw.first.len().min(draw.second.len()) >= SHORTEST_SOUGHT && !draw.is_pem() && !draw.is_time()
        });
        known.sort_by_key(|draw| draw.first.len());
        Self { known, ..Self::default() }
    }

    /// For a field that is known to be in base64, as a Secret's data is.
    pub fn encoded(&mut self, first: &str, second: &str) -> TextPattern {
        let mut pattern = TextPattern::default();
        match decoded(first).zip(decoded(second)) {
            Some((one, two)) => self.base64(&mut pattern, &one, &two),
            None => self.text(&mut pattern, first, second),
        }
        pattern
    }

    pub fn plain(&mut self, first: &str, second: &str) -> TextPattern {
        let mut pattern = TextPattern::default();
        self.text(&mut pattern, first, second);
        pattern
    }

    fn text(&mut self, pattern: &mut TextPattern, first: &str, second: &str) {
        static PEM_OR_LINE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!("{PEM_PATTERN}|\n")).expect("a valid pattern"));
        if first == second {
            return pattern.push(Piece::Fixed(first.to_owned()));
        }
        let (mut one, mut two) = (tokens(first), tokens(second));
        if !have_same_punctuation(&one, &two) {
            // Punctuation that is itself random gives no tokens to go by, so its whole line is the draw.
            [one, two] = [first, second].map(|text| around_matches(&PEM_OR_LINE, text));
        }
        if one.len() != two.len() {
            return self.token(pattern, first, second);
        }
        let is_whole = one.len() == 1;
        for (one, two) in one.into_iter().zip(two) {
            if is_whole || one == two { self.token(pattern, one, two) } else { self.text(pattern, one, two) }
        }
    }

    fn token(&mut self, pattern: &mut TextPattern, first: &str, second: &str) {
        if first == second {
            return pattern.push(Piece::Fixed(first.to_owned()));
        }
        if first.starts_with("-----BEGIN") && tokens(first).len() == 1 {
            let between = lazy_regex::regex!(r"(?:\\[rn]|[\r\n])(?:\\[rn]|\s)*").find(first);
            let spelling = Spelling::Lines(between.map_or("\n", |between| between.as_str()).to_owned());
            let [first, second] = [first, second].map(|text| spelling.read(text).unwrap_or_default());
            return self.draw(pattern, Draw { first, second }, spelling);
        }
        let inside = |token: &str| encoded_text(token).filter(|text| BASE64_STANDARD.encode(text) == token);
        if let Some((one, two)) = inside(first).zip(inside(second)) {
            return self.base64(pattern, &one, &two);
        }
        if !self.around_known(pattern, first, second) {
            // These two draws may need no escape, but the deployed one would.
            let is_escaped =
                self.escapes_for_urls && [first, second].iter().all(|text| Spelling::Url.spell(text) == *text);
            let spelling = if is_escaped { Spelling::Url } else { Spelling::Plain };
            self.draw(pattern, Draw { first: first.to_owned(), second: second.to_owned() }, spelling);
        }
    }

    /// Splits at a shorter draw that stands in both texts, if there is one.
    fn around_known(&mut self, pattern: &mut TextPattern, first: &str, second: &str) -> bool {
        let others = self.known.iter().filter(|draw| draw.first != first || draw.second != second);
        let found = others
            .flat_map(|draw| spellings(draw, first).into_iter().map(move |spelling| (draw, spelling)))
            .find_map(|(draw, spelling)| {
                let spell = |value: &str| {
                    spelling.as_ref().map_or_else(|| BASE64_STANDARD.encode(value), |way| way.spell(value))
                };
                let around = (first.split_once(&spell(&draw.first))?, second.split_once(&spell(&draw.second))?);
                Some((draw.clone(), spelling, around.0, around.1))
            });
        let Some((draw, spelling, one, two)) = found else { return false };
        self.text(pattern, one.0, two.0);
        match spelling {
            Some(spelling) => self.draw(pattern, draw, spelling),
            None => self.base64(pattern, &draw.first, &draw.second),
        }
        self.text(pattern, one.1, two.1);
        true
    }

    fn base64(&mut self, pattern: &mut TextPattern, first: &str, second: &str) {
        pattern.push(Piece::Base64 { inside: self.plain(first, second), length: first.len().div_ceil(3) * 4 });
    }

    fn draw(&mut self, pattern: &mut TextPattern, draw: Draw, spelling: Spelling) {
        let (length, next) = (spelling.spell(&draw.first).len(), self.draws.len());
        // Two readings of the clock, or two draws of a character or two, can agree by chance.
        let is_distinct = draw.first.len() > 2 && !draw.is_time();
        let number = if is_distinct { *self.numbers.entry(draw.clone()).or_insert(next) } else { next };
        if number == next {
            self.draws.push(draw);
        }
        pattern.push(Piece::Draw { draw: number, spelling, length });
    }
}

/// The ways in which `draw` may stand in `text`, the likeliest first. `None` is base64.
fn spellings(draw: &Draw, text: &str) -> Vec<Option<Spelling>> {
    let differ = |one: &Spelling, other: &Spelling| {
        [&draw.first, &draw.second].iter().any(|value| one.spell(value) != other.spell(value))
    };
    // These two draws may need no escape, but others of their kind would.
    let is_in_quotes =
        draw.first.contains(|c: char| !c.is_ascii_alphanumeric()) && text.contains(&format!("\"{}\"", draw.first));
    let ways = [
        (differ(&Spelling::Url, &Spelling::Plain), Spelling::Url),
        (differ(&Spelling::Json, &Spelling::Quoted), Spelling::Json),
        (differ(&Spelling::Quoted, &Spelling::Plain) || is_in_quotes, Spelling::Quoted),
        (true, Spelling::Plain),
    ];
    ways.into_iter().filter(|(is_likely, _)| *is_likely).map(|(_, way)| Some(way)).chain([None]).collect()
}

/// The matches and the texts between them, or just the text if nothing matches.
fn around_matches<'t>(separator: &Regex, text: &'t str) -> Vec<&'t str> {
    let (mut parts, mut done) = (Vec::new(), 0);
    for found in separator.find_iter(text) {
        parts.extend([&text[done..found.start()], found.as_str()]);
        done = found.end();
    }
    parts.push(&text[done..]);
    parts
}
