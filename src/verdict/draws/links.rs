//! Relations between two draws: they share characters, or one is the key or the authority of the other.

use std::collections::HashMap;

use base64::prelude::*;

use super::split::Draw;
use crate::verdict::shape::pem::{Tie, ties};

/// Two unrelated draws do not share this many characters in both renders.
const RUN: usize = 5;

pub struct Link {
    pub between: [usize; 2],
    how: How,
}

enum How {
    Tied(Tie),
    /// The second is the body of the first's PEM block, or a line of it.
    Excerpt,
    /// For each draw: the view of it, and the place in that view, at which the shared run stands.
    Overlapping([(usize, usize); 2]),
}

/// A draw in any case, as it is, in hexadecimal, and as base64 spells it inside longer text.
fn views(value: &str) -> Vec<Vec<u8>> {
    let encoded = (0..3).map(|skipped| {
        let bytes = value.as_bytes().get(skipped..).unwrap_or_default();
        BASE64_STANDARD.encode(&bytes[..bytes.len() / 3 * 3])
    });
    [value.to_owned(), hex::encode(value)]
        .into_iter()
        .chain(encoded)
        .map(|view| view.to_ascii_lowercase().into())
        .collect()
}

/// It looks near the end, since a certificate starts with what all of its kind share.
fn is_excerpt(block: &str, text: &str) -> bool {
    let part = text.len().checked_sub(24).and_then(|start| text.get(start..start + 20));
    part.is_some_and(|part| block.replace('\n', "").contains(part))
}

pub fn between(draws: &[Draw]) -> Vec<Link> {
    let (blocks, texts): (Vec<_>, Vec<_>) = draws.iter().enumerate().partition(|(_, draw)| draw.is_pem());
    let mut links = Vec::new();
    for (one, draw) in &blocks {
        for (other, partner) in blocks.iter().filter(|(other, _)| other != one) {
            // A tie that holds across the renders is to a given key or authority, and binds nothing.
            let given = ties(&draw.first, &partner.second);
            let own = ties(&draw.first, &partner.first)
                .into_iter()
                .filter(|tie| *tie == Tie::PerhapsSameKey || !given.contains(tie));
            links.extend(own.map(|tie| Link { between: [*one, *other], how: How::Tied(tie) }));
        }
        let excerpts = texts.iter().filter(|(_, text)| is_excerpt(&draw.first, &text.first));
        links.extend(excerpts.map(|(other, _)| Link { between: [*one, *other], how: How::Excerpt }));
    }
    let mut seen = HashMap::new();
    for (number, draw) in texts.into_iter().filter(|(_, draw)| !draw.is_time()) {
        for (view, (first, second)) in views(&draw.first).into_iter().zip(views(&draw.second)).enumerate() {
            for (at, (one, two)) in first.windows(RUN).zip(second.windows(RUN)).enumerate() {
                if one.iter().zip(two).filter(|(one, two)| one == two).count() > 1 {
                    continue;
                }
                let (earlier, place) = *seen.entry([one, two].concat()).or_insert((number, (view, at)));
                // Runs that are both in base64 show nothing that the plain ones do not.
                if earlier != number && (view == 0 || place.0 == 0) {
                    links.push(Link { between: [earlier, number], how: How::Overlapping([place, (view, at)]) });
                }
            }
        }
    }
    links
}

impl Link {
    /// Whether two other values of the draws are related in the same way.
    pub fn holds_for(&self, values: [&str; 2]) -> bool {
        match &self.how {
            How::Tied(tie) => ties(values[0], values[1]).contains(tie),
            How::Excerpt => is_excerpt(values[0], values[1]),
            How::Overlapping(places) => {
                // The ends of the run are left out, as they may be fixed text that a draw has met by chance.
                let [one, other] = [0, 1].map(|side| {
                    let (view, at) = places[side];
                    views(values[side])[view].get(at + 1..at + RUN - 1).map(<[u8]>::to_vec)
                });
                one.is_some() && one == other
            }
        }
    }
}
