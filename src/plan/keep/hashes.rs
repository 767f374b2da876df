//! Draws that are hashes, and the draws that went into them.

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::Digest;

use crate::verdict::draws::pattern::{Piece, Spelling, TextPattern};
use crate::verdict::draws::{Draw, SHORTEST_SOUGHT};
use crate::verdict::shape::tokens::tokens;
use crate::verdict::trace::{Function, Trace};

/// A hash whose whole input is known, so that it can be computed for other draws.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Formula {
    function: Function,
    pub input: TextPattern,
}

pub enum Hash {
    Computable(Formula),
    /// Its input holds a draw that the release does not show. It also holds, in some form, these that it does.
    Sealed {
        input: String,
        draws: Vec<usize>,
    },
}

impl Hash {
    pub fn of(number: usize, draws: &[Draw], trace: &Trace) -> Option<Self> {
        let (function, input) = traced(&draws[number].second, trace)?;
        let others: Vec<(usize, &Draw)> = draws.iter().enumerate().filter(|(other, _)| *other != number).collect();
        let formula = Formula { function, input: pattern_of(input, &others) };
        let as_first = formula.input.write(&|draw| Some(draws[draw].first.clone()));
        if as_first.is_some_and(|input| formula.gives(&input, &draws[number].first)) {
            return Some(Self::Computable(formula));
        }
        let mut input = input.to_owned();
        for _ in 0..4 {
            let inner: Vec<&str> =
                tokens(&input).into_iter().filter_map(|token| Some(traced(token, trace)?.1)).collect();
            input = [&[input.as_str()], &inner[..]].concat().join("\n");
        }
        let lower = input.to_lowercase();
        let is_inside = |draw: &Draw| {
            let views = [draw.second.clone(), BASE64_STANDARD.encode(&draw.second)].map(|view| view.to_lowercase());
            // The armour of a PEM block is the same in all.
            let run = if draw.is_pem() { 64 } else { SHORTEST_SOUGHT };
            let mut runs = views.iter().flat_map(|view| view.as_bytes().windows(run.min(view.len().max(1))));
            runs.any(|run| memchr::memmem::find(lower.as_bytes(), run).is_some())
        };
        let draws = others.iter().filter(|(_, draw)| is_inside(draw)).map(|(other, _)| *other).collect();
        Some(Self::Sealed { input, draws })
    }
}

impl Formula {
    pub fn gives(&self, input: &str, hash: &str) -> bool {
        match self.function.digest(input) {
            Some(digest) => !hash.is_empty() && digest.starts_with(hash),
            None => bcrypt::verify(input, hash).unwrap_or(false),
        }
    }

    /// The hash of `input`, as long and as costly as `fresh`.
    pub fn compute(&self, input: &str, fresh: &str) -> Option<String> {
        if let Some(digest) = self.function.digest(input) {
            return Some(digest.get(..fresh.len())?.to_owned());
        }
        // The fresh hash holds the render's own randomness, and the core has none.
        let salt = sha2::Sha256::digest(fresh)[..16].try_into().ok()?;
        let parts = bcrypt::hash_with_salt(input, fresh.get(4..6)?.parse().ok()?, salt).ok()?;
        Some(parts.format_for_version(bcrypt::Version::TwoA))
    }
}

fn traced<'t>(value: &str, trace: &'t Trace) -> Option<(Function, &'t str)> {
    match value.starts_with("$2") {
        true => Some((Function::Bcrypt, trace.password_of(value)?)),
        false => trace.input_of(value),
    }
}

/// Splits text of the traced render at the draws in it, the longest first.
fn pattern_of(text: &str, draws: &[(usize, &Draw)]) -> TextPattern {
    let ways = draws.iter().filter(|(_, draw)| draw.second.len() > 2).flat_map(|(number, draw)| {
        let piece = |spelling| Piece::Draw { draw: *number, spelling, length: 0 };
        let mut ways = vec![(draw.second.clone(), piece(Spelling::Plain))];
        for ending in ["", "\n"] {
            let inside = TextPattern(vec![piece(Spelling::Plain), Piece::Fixed(ending.into())]);
            ways.push((
                BASE64_STANDARD.encode(format!("{}{ending}", draw.second)),
                Piece::Base64 { inside, length: 0 },
            ));
        }
        ways
    });
    let found = ways.filter(|(spelled, _)| text.contains(spelled)).max_by_key(|(spelled, _)| spelled.len());
    let Some((spelled, piece)) = found else { return TextPattern(vec![Piece::Fixed(text.to_owned())]) };
    let parts: Vec<Vec<Piece>> = text.split(&spelled).map(|part| pattern_of(part, draws).0).collect();
    TextPattern(parts.join(&piece))
}
