//! A rendered text as fixed parts and draws, which can be read from one render and written with other values.

use base64::prelude::*;
use lazy_regex::regex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::verdict::shape::tokens::tokens;

/// A draw by its number, with a value for it.
pub type Reading = (usize, String);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TextPattern(pub Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Fixed(String),
    /// With the length that it had in the true render.
    Draw {
        draw: usize,
        spelling: Spelling,
        length: usize,
    },
    Base64 {
        inside: TextPattern,
        length: usize,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Spelling {
    Plain,
    /// As `urlquery` prints it.
    Url,
    /// As between the quotes of `quote`.
    Quoted,
    /// As between the quotes of `toJson`.
    Json,
    /// A PEM block with this between its lines.
    Lines(String),
}

impl Spelling {
    pub fn spell(&self, value: &str) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
        match self {
            Self::Plain => value.to_owned(),
            Self::Url => utf8_percent_encode(value, ESCAPED).to_string().replace("%20", "+"),
            Self::Quoted => value.replace('\\', r"\\").replace('"', "\\\""),
            Self::Json => {
                Self::Quoted.spell(value).replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e")
            }
            Self::Lines(between) => value.replace('\n', between),
        }
    }

    pub fn read(&self, text: &str) -> Option<String> {
        Some(match self {
            Self::Plain => text.to_owned(),
            Self::Url => percent_decode_str(&text.replace('+', " ")).decode_utf8().ok()?.into_owned(),
            Self::Quoted | Self::Json => {
                serde_json::from_str::<Value>(&format!("\"{text}\"")).ok()?.as_str()?.to_owned()
            }
            Self::Lines(_) => regex!(r"(?:\\[rn]|[\r\n])(?:\\[rn]|\s)*").replace_all(text, "\n").into_owned(),
        })
    }
}

pub fn decoded(base64: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok()
}

impl TextPattern {
    pub fn push(&mut self, piece: Piece) {
        match (self.0.last_mut(), piece) {
            (_, Piece::Fixed(text)) if text.is_empty() => {}
            (Some(Piece::Fixed(before)), Piece::Fixed(text)) => before.push_str(&text),
            (_, piece) => self.0.push(piece),
        }
    }

    pub fn draws(&self) -> Vec<usize> {
        let of_piece = |piece: &Piece| match piece {
            Piece::Fixed(_) => Vec::new(),
            Piece::Draw { draw, .. } => vec![*draw],
            Piece::Base64 { inside, .. } => inside.draws(),
        };
        self.0.iter().flat_map(of_piece).collect()
    }

    /// The draws that follow each other with nothing between them.
    pub fn neighbours(&self) -> Vec<[usize; 2]> {
        let of_piece = |(at, piece): (usize, &Piece)| match (piece, self.0.get(at + 1)) {
            (Piece::Draw { draw: one, .. }, Some(Piece::Draw { draw: other, .. })) => vec![[*one, *other]],
            (Piece::Base64 { inside, .. }, _) => inside.neighbours(),
            _ => Vec::new(),
        };
        self.0.iter().enumerate().flat_map(of_piece).collect()
    }

    pub fn fixed_text(&self) -> String {
        self.0.iter().map(|piece| if let Piece::Fixed(text) = piece { text } else { " " }).collect()
    }

    pub fn write(&self, value_of: &impl Fn(usize) -> Option<String>) -> Option<String> {
        let of_piece = |piece: &Piece| match piece {
            Piece::Fixed(text) => Some(text.clone()),
            Piece::Draw { draw, spelling, .. } => Some(spelling.spell(&value_of(*draw)?)),
            Piece::Base64 { inside, .. } => Some(BASE64_STANDARD.encode(inside.write(value_of)?)),
        };
        self.0.iter().map(of_piece).collect()
    }

    /// The draws of a text that differs from the pattern in nothing else.
    pub fn read(&self, mut text: &str) -> Option<Vec<Reading>> {
        let mut readings = Vec::new();
        for (at, piece) in self.0.iter().enumerate() {
            let length = match (piece, &self.0[at + 1..]) {
                (Piece::Fixed(fixed), _) => {
                    text = strip_fixed(text, fixed)?;
                    continue;
                }
                (Piece::Draw { spelling: Spelling::Lines(_), .. }, _) => pem_length(text)?,
                (_, []) => text.len(),
                (Piece::Draw { length, .. } | Piece::Base64 { length, .. }, [Piece::Fixed(next), after @ ..]) => {
                    let fits =
                        |rest: &str| strip_fixed(rest, next).is_some_and(|rest| rest.is_empty() || !after.is_empty());
                    if text.get(*length..).is_some_and(fits) {
                        *length
                    } else {
                        (0..text.len())
                            .find(|at| text.get(*at..).is_some_and(|rest| rest.starts_with(next) && fits(rest)))?
                    }
                }
                (Piece::Draw { length, .. } | Piece::Base64 { length, .. }, _) => *length,
            };
            let (own, rest) = text.split_at_checked(length)?;
            match piece {
                Piece::Draw { draw, spelling, .. } => readings.push((*draw, spelling.read(own)?)),
                Piece::Base64 { inside, .. } => readings.extend(inside.read(&decoded(own)?)?),
                Piece::Fixed(_) => {}
            }
            text = rest;
        }
        text.is_empty().then_some(readings)
    }

    /// The draws that can be found in a text whose fixed parts may be other ones, each by what stands before it.
    pub fn find(&self, text: &str) -> Vec<Reading> {
        if let Some(readings) = self.read(text) {
            return readings;
        }
        let fixed: Vec<&str> =
            self.0.iter().map(|piece| if let Piece::Fixed(text) = piece { text } else { "\0" }).collect();
        let (own, mut readings) = (fixed.concat(), Vec::new());
        for (at, piece) in self.0.iter().enumerate() {
            let rest = if at == 0 { Some(text) } else { after_landmark(fixed[at - 1], at == 1, &own, text) };
            match (piece, rest) {
                (Piece::Draw { draw, spelling, length }, Some(rest)) => {
                    let length = if matches!(spelling, Spelling::Lines(_)) { pem_length(rest) } else { Some(*length) };
                    let split = length.and_then(|length| rest.split_at_checked(length));
                    let whole = split.filter(|(_, after)| !after.starts_with(char::is_alphanumeric));
                    readings.extend(whole.and_then(|(value, _)| Some((*draw, spelling.read(value)?))));
                }
                (Piece::Base64 { inside, .. }, Some(rest)) => {
                    let run = regex!("^[A-Za-z0-9+/]+={0,2}").find(rest).and_then(|run| decoded(run.as_str()));
                    readings.extend(run.into_iter().flat_map(|text| inside.find(&text)));
                }
                _ => {}
            }
        }
        readings
    }
}

fn pem_length(text: &str) -> Option<usize> {
    Some(regex!("^-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----").find(text)?.end())
}

/// Helm 4 moves line breaks on the way to a post-renderer, so those may differ.
fn strip_fixed<'t>(text: &'t str, fixed: &str) -> Option<&'t str> {
    let by_lines = || fixed.split('\n').try_fold(text, |rest, line| rest.trim_start_matches('\n').strip_prefix(line));
    text.strip_prefix(fixed).or_else(|| by_lines().filter(|_| fixed.contains('\n')))
}

/// The rest of `text` after the shortest end of `before` that has a word and stands once in both `own` and `text`.
fn after_landmark<'t>(before: &str, starts_text: bool, own: &str, text: &'t str) -> Option<&'t str> {
    const MOST_TOKENS: usize = 64;
    let mut start = before.len();
    for token in tokens(before).into_iter().rev().take(MOST_TOKENS) {
        start -= token.len();
        let landmark = &before[start..];
        let places = |text: &str| {
            let found = text.match_indices(landmark).map(|(at, _)| at);
            found.filter(|at| !text[..*at].ends_with(char::is_alphanumeric)).collect::<Vec<_>>()
        };
        if token.starts_with(char::is_alphanumeric)
            && let ([_], [at]) = (places(own).as_slice(), places(text).as_slice())
        {
            return Some(&text[at + landmark.len()..]);
        }
    }
    text.strip_prefix(before).filter(|_| starts_text)
}
