//! This module splits a rendered text into fixed parts and random values, and reads what another text has in the places
//! of those values.
//!
//! A [`Finder`] knows the values that the chart's copy logged. It turns the text of a field into a [`TextPattern`],
//! which has a *slot* for each value. The pattern can then read the deployed text of that field:
//!
//! ```text
//! rendered   db://app:Qm3xT8vL@primary
//! pattern    "db://app:", a slot, "@primary"
//! deployed   db://app:h7KdW1nB@primary     `read` gives h7KdW1nB, since all fixed parts agree
//! deployed   db://app:h7KdW1nB@old-host    `read` fails, and `find` gives h7KdW1nB, since it follows `app:`
//! ```
//!
//! A *spelling* is a way in which a template can write a value, such as in base64 or escaped for a URL. A *mark* is a
//! punctuation character. A *probe* is a further render with other short values, as `short` explains.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use lazy_regex::regex;

use super::admit::words;
use super::index::LoggedValueId;
use super::{DISTINCTIVE, pem, short};
use crate::mask::Spelling;

/// The most words before a slot that are used to find its place in another text.
const LONGEST_LANDMARK: usize = 16;
/// The characters that begin an escape in a quoted string or in a URL.
const ESCAPES: [char; 2] = ['\\', '%'];

/// A rendered text, split into fixed parts and the places of logged values.
///
/// Fixed text, which may be empty, comes first, last, and between all other pieces. So the pieces at even indexes are
/// fixed, and those at odd indexes are not. Only the default pattern has no pieces; it is a placeholder and cannot read
/// a text.
#[derive(Debug, Clone, Default)]
pub struct TextPattern(Vec<Piece>);

/// One part of a [`TextPattern`].
#[derive(Debug, Clone)]
enum Piece {
    /// Text in which no logged value was found.
    Fixed(String),
    Slot(Slot),
    /// A stretch of base64 whose decoded text contains logged values. `length` is that of the encoded text.
    Base64 {
        inside: TextPattern,
        length: usize,
    },
}

/// The place of one logged value in a pattern.
#[derive(Debug, Clone, PartialEq)]
pub struct Slot {
    /// The value that is in this place, by its index among the texts that the [`Finder`] was given.
    pub value_id: LoggedValueId,
    /// The value as it is written here, with any escapes or encoding.
    pub spelled: String,
    /// The length in bytes of the value itself, which is less than that of `spelled` if it is escaped here.
    length: usize,
}

/// The text that was read in the place of one slot.
pub struct SlotReading<'p> {
    pub slot: &'p Slot,
    /// The text as it is written there, with any escapes.
    pub text: String,
    pub end: EndCertainty,
}

/// How sure it is that a value ends where the reading stopped. The variants go from the least to the most certain.
///
/// A value that is read too short would be kept cut off. One that is read too long would bring back text that the
/// upgrade means to remove.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum EndCertainty {
    /// The value is followed by another mark than in the render. That may be more of a password that was set by hand.
    Doubtful,
    /// The mark that follows may also be part of the value. So the reading counts only if it has the length and the
    /// alphabet that the call generates.
    ByShape,
    /// The fixed text after the value allows no other end.
    Clear,
    /// The text around the value is known to be that of the deployed render, so all that was read is the value.
    Proved,
}

/// Tells whether what was read as one value may really be a password with settings beside it, as in `pz4w9rk2;ssl=off`.
///
/// There are two signs of that: the text has a separator, or `looks_generated` accepts one of its words. Either is
/// enough, unless the value fills its field. A field that is nothing but a random value hardly has settings, so there
/// it takes both signs.
pub fn may_include_settings(value: &str, fills_field: bool, looks_generated: impl FnMut(&str) -> bool) -> bool {
    let (has_separator, has_generated_word) =
        (regex!(r#"[\s,;:&?@|"'{}]"#).is_match(value), words(value).any(looks_generated));
    if fills_field { has_separator && has_generated_word } else { has_separator || has_generated_word }
}

/// A searcher for a list of texts, which finds them in any spelling and inside base64. It reports each text by its
/// index in the list, as a [`LoggedValueId`].
pub struct Finder {
    /// The search for all spellings of the texts that are long enough to be sought inside another text.
    automaton: AhoCorasick,
    /// The values that each pattern of the automaton is a spelling of. There may be several, since a step may return
    /// its operand unchanged.
    spelled: Vec<Vec<LoggedValueId>>,
    /// The values that only match as a whole, by their text. A key or a certificate has to be a whole PEM block, and a
    /// short value whose result no probe changed has to be the whole text.
    by_whole_text: HashMap<String, Vec<LoggedValueId>>,
    /// The values that the probes changed, each with its series in one spelling. The key is the first text of that
    /// series.
    series: HashMap<String, Vec<(LoggedValueId, Vec<String>)>>,
    /// The length of each value in bytes.
    lengths: Vec<usize>,
}

/// Returns the range and the decoded text of each stretch of base64 that decodes to UTF-8. A short stretch counts only
/// if it is the whole text, since many ordinary words are valid base64.
fn encoded_runs(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let runs = regex!("[A-Za-z0-9+/]+={0,2}").find_iter(text);
    let runs = runs.filter(|run| run.len() >= DISTINCTIVE || run.len() == text.len());
    runs.filter_map(|run| Some((run.range(), Spelling::Base64.read(run.as_str())?)))
}

/// Returns the range and the decoded text of each stretch of base64, together with the same stretch in each probe. If a
/// probe has another number of stretches, they cannot be matched up, and all probes are left out.
fn decoded_runs(text: &str, probed: &[String]) -> impl Iterator<Item = (Range<usize>, String, Vec<String>)> {
    let runs = Vec::from_iter(encoded_runs(text));
    let mut probed = Vec::from_iter(probed.iter().map(|other| Vec::from_iter(encoded_runs(other))));
    if probed.iter().any(|other| other.len() != runs.len()) {
        probed.clear();
    }
    let same_run = move |at: usize| Vec::from_iter(probed.iter().map(|other| other[at].1.clone()));
    runs.into_iter().enumerate().map(move |(at, (span, inner))| (span, inner, same_run(at)))
}

/// Returns the text itself, and the decoded form of every stretch of base64 in it, at any depth.
pub fn layers(text: &str) -> Vec<String> {
    [text.to_owned()].into_iter().chain(encoded_runs(text).flat_map(|(_, inner)| layers(&inner))).collect()
}

impl Finder {
    /// Returns a finder for these texts, with no probes.
    pub fn new<'t>(texts: impl Iterator<Item = &'t str>) -> Self {
        Self::of_series(texts.map(|text| vec![text.to_owned()]))
    }

    /// Returns a finder for values that come with their series. Each item is the text of a value, followed by what its
    /// call returned in each probe if it was probed.
    pub fn of_series(all: impl Iterator<Item = Vec<String>>) -> Self {
        let (mut spelled, mut by_whole_text) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let (mut series, mut lengths) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (value_id, texts) in (0..).map(LoggedValueId).zip(all) {
            lengths.push(texts[0].len());
            let mut spellings =
                Vec::from_iter(Spelling::all().map(|way| Vec::from_iter(texts.iter().map(|text| way.spell(text)))));
            spellings.sort_unstable();
            spellings.dedup();
            if texts.iter().any(|text| *text != texts[0]) {
                for spelling in spellings {
                    series.entry(spelling[0].clone()).or_default().push((value_id, spelling));
                }
            } else if texts[0].len() < DISTINCTIVE || texts[0].starts_with("-----BEGIN") {
                by_whole_text.entry(texts[0].clone()).or_default().push(value_id);
            } else {
                for mut spelling in spellings {
                    spelled.entry(spelling.swap_remove(0)).or_default().push(value_id);
                }
            }
        }
        let (patterns, spelled): (Vec<_>, _) = spelled.into_iter().unzip();
        let automaton = AhoCorasick::new(patterns).expect("the log is far below the limits");
        Self { automaton, spelled, by_whole_text, series, lengths }
    }

    /// Returns the ranges of `text` that hold a wanted value, without decoding any base64. The ranges may overlap.
    /// `probed` has the text of the same field in each probe.
    fn matches(
        &self,
        text: &str,
        probed: &[String],
        is_wanted: &dyn Fn(LoggedValueId) -> bool,
    ) -> Vec<(Range<usize>, LoggedValueId)> {
        let inside = self.automaton.find_overlapping_iter(text).map(|it| (it.range(), &self.spelled[it.pattern()]));
        let blocks = pem::blocks(text)
            .filter_map(|it| Some((it.range(), self.by_whole_text.get(&pem::canonical(it.as_str())?)?)));
        let as_whole_text = if text.len() < DISTINCTIVE { self.by_whole_text.get(text) } else { None };
        let all = inside.chain(blocks).chain(as_whole_text.map(|value_ids| (0..text.len(), value_ids)));
        // Of several calls with the same result, the last one is listed first, so that it gets the slot in a pattern.
        let all =
            all.flat_map(|(span, value_ids)| value_ids.iter().rev().map(move |value_id| (span.clone(), *value_id)));
        let mut found = Vec::from_iter(all.filter(|(_, value_id)| is_wanted(*value_id)));
        if probed.iter().any(|other| other != text) {
            let lengths = BTreeSet::from_iter(self.series.keys().map(String::len));
            let candidates_at = |rest: &str| {
                let starts = lengths.iter().rev().filter_map(|length| self.series.get(rest.get(..*length)?));
                starts.flat_map(|same| same.iter().rev()).filter(|(value_id, _)| is_wanted(*value_id)).collect()
            };
            let texts = Vec::from_iter([text].into_iter().chain(probed.iter().map(String::as_str)));
            found.extend(short::align(&texts, candidates_at));
        }
        found
    }

    /// Returns all values that occur in the text, also inside base64. A value may be listed more than once.
    pub fn found_in(&self, text: &str) -> Vec<LoggedValueId> {
        self.found_in_renders(text, &[])
    }

    /// Returns all values that occur in the text, also those inside a longer value or inside base64. `probed` has the
    /// same text in each probe, which reveals the short values.
    pub fn found_in_renders(&self, text: &str, probed: &[String]) -> Vec<LoggedValueId> {
        let mut found = Vec::new();
        // A short value inside a step's result shows only once that result is left out of the search.
        loop {
            let more = self.matches(text, probed, &|value_id| found.binary_search(&value_id).is_err());
            if more.is_empty() {
                break;
            }
            found.extend(more.into_iter().map(|(_, value_id)| value_id));
            found.sort_unstable();
            found.dedup();
            if probed.is_empty() {
                break;
            }
        }
        found.extend(decoded_runs(text, probed).flat_map(|(_, inner, probed)| self.found_in_renders(&inner, &probed)));
        found
    }

    /// Splits the text at all values. Of two that overlap, the one that starts first gets the slot, and else the longer
    /// one.
    pub fn pattern(&self, text: &str) -> TextPattern {
        self.pattern_in_renders(text, &[], &|_| true)
    }

    /// Splits the text as [`Self::pattern`] does, but only at the wanted values. `probed` has the same text in each
    /// probe, which reveals the short values.
    pub fn pattern_in_renders(
        &self,
        text: &str,
        probed: &[String],
        is_wanted: &dyn Fn(LoggedValueId) -> bool,
    ) -> TextPattern {
        let mut found = Vec::new();
        for (span, inner, probed) in decoded_runs(text, probed) {
            let inside = self.pattern_in_renders(&inner, &probed, is_wanted);
            if !inside.slots().is_empty() {
                found.push((span.clone(), Piece::Base64 { inside, length: span.len() }));
            }
        }
        for (span, value_id) in self.matches(text, probed, is_wanted) {
            let slot = Slot { value_id, spelled: text[span.clone()].to_owned(), length: self.lengths[value_id.0] };
            found.push((span, Piece::Slot(slot)));
        }
        found.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (span, piece) in found {
            if span.start >= done {
                pieces.extend([Piece::Fixed(text[done..span.start].to_owned()), piece]);
                done = span.end;
            }
        }
        pieces.push(Piece::Fixed(text[done..].to_owned()));
        TextPattern(pieces)
    }
}

impl Piece {
    /// Returns the text of a fixed piece, and a NUL character as a placeholder for any other piece.
    fn fixed(&self) -> &str {
        if let Self::Fixed(text) = self { text } else { "\0" }
    }

    /// Tells whether this is a slot whose rendered text contains a backslash or a percent sign.
    fn is_escaped(&self) -> bool {
        matches!(self, Self::Slot(slot) if slot.spelled.contains(ESCAPES))
    }

    /// Returns how many bytes at the start of `text` this piece would take, if the value there is like the rendered
    /// one.
    fn usual_length(&self, text: &str) -> usize {
        match self {
            Self::Slot(slot) if slot.spelled.starts_with("-----BEGIN") => {
                pem::blocks(text).next().filter(|block| block.start() == 0).map_or(0, |block| block.end())
            }
            // The rendered value needed escapes and this one has none, so it has the plain length.
            Self::Slot(slot)
                if self.is_escaped() && text.get(..slot.length).is_some_and(|it| !it.contains(ESCAPES)) =>
            {
                slot.length
            }
            Self::Slot(slot) => slot.spelled.len(),
            Self::Base64 { length, .. } => *length,
            Self::Fixed(text) => text.len(),
        }
    }
}

impl TextPattern {
    /// Returns all slots in the order of the text, including those inside base64.
    pub fn slots(&self) -> Vec<&Slot> {
        let of_piece = |piece| match piece {
            &Piece::Fixed(_) => Vec::new(),
            Piece::Slot(slot) => vec![slot],
            Piece::Base64 { inside, .. } => inside.slots(),
        };
        self.0.iter().flat_map(of_piece).collect()
    }

    /// Returns the text with base64 around slots decoded, and with a NUL character in place of each slot. So `"\0"`
    /// means that the text is one value and nothing else.
    pub fn fixed_text(&self) -> String {
        let of_piece = |piece: &Piece| match piece {
            Piece::Base64 { inside, .. } => inside.fixed_text(),
            _ => piece.fixed().to_owned(),
        };
        self.0.iter().map(of_piece).collect()
    }

    /// Returns the text with each slot filled by `text_for`. What was in base64 is encoded again.
    pub fn write(&self, text_for: &impl Fn(&Slot) -> String) -> String {
        let of_piece = |piece: &Piece| match piece {
            Piece::Fixed(text) => text.clone(),
            Piece::Slot(slot) => text_for(slot),
            Piece::Base64 { inside, .. } => Spelling::Base64.spell(&inside.write(text_for)),
        };
        self.0.iter().map(of_piece).collect()
    }

    /// Returns what `text` has in each slot, or `None` if it differs from the pattern anywhere outside the slots.
    pub fn read(&self, text: &str) -> Option<Vec<SlotReading<'_>>> {
        let (mut text, mut readings) = (text.strip_prefix(self.0[0].fixed())?, Vec::new());
        for (at, [piece, next]) in self.0[1..].as_chunks().0.iter().enumerate() {
            let (next, usual) = (next.fixed(), piece.usual_length(text));
            // The last value reaches up to the final fixed text. Any other has its usual length if the next fixed text
            // follows there, and else ends where that text first occurs.
            let is_last = 2 * at + 3 == self.0.len();
            let length = match text.get(usual..) {
                _ if is_last => text.strip_suffix(next)?.len(),
                Some(rest) if rest.starts_with(next) => usual,
                _ => text.find(next)?,
            };
            let in_slot = &text[..length];
            match piece {
                Piece::Base64 { inside, .. } => readings.extend(inside.read(&Spelling::Base64.read(in_slot)?)?),
                // If the rendered value has one line, any further lines are other lines of a file and not part of the
                // value.
                Piece::Slot(slot) if !in_slot.trim_end().contains('\n') || slot.spelled.contains('\n') => {
                    readings.push(SlotReading { slot, text: in_slot.to_owned(), end: EndCertainty::Clear })
                }
                _ => return None,
            }
            text = &text[length + next.len()..];
        }
        text.is_empty().then_some(readings)
    }

    /// Returns the slots that can be found in a text whose fixed parts differ from the pattern's. Each is found by the
    /// words before it, and one that cannot be found for sure is left out.
    ///
    /// `name_of` returns a word that has to be among those words, such as the name of the user whose password the slot
    /// holds.
    pub fn find<'p>(&'p self, text: &str, name_of: &impl Fn(&Slot) -> Option<&'p str>) -> Vec<SlotReading<'p>> {
        let (fixed_text, mut readings): (String, _) = (self.0.iter().map(Piece::fixed).collect(), Vec::new());
        for (at, piece) in self.0.iter().enumerate().skip(1).step_by(2) {
            let name = if let Piece::Slot(slot) = piece { name_of(slot) } else { None };
            // First find where the value starts. `rest` is the text from there on.
            let before = self.0[at - 1].fixed();
            let at_start = || if at == 1 && name.is_none() { text.strip_prefix(before) } else { None };
            let Some(rest) = after_landmark(before, name, &fixed_text, text).or_else(at_start) else { continue };
            // Then find where it ends. There are three guesses, of which the first that applies is taken: before the
            // same marks as in the render, after the usual length, and before the character that follows in the render.
            let end_mark = self.0[at + 1].fixed().chars().next().unwrap_or('\n');
            let usual = rest.split_at_checked(piece.usual_length(rest));
            let usual = usual.filter(|(_, after)| !after.starts_with(|c: char| c.is_alphanumeric() && c != end_mark));
            // Escapes change a value's length, and then the marks after it are the better sign of its end.
            let marks = regex!(r"^[[:punct:]]{2,}").find(self.0[at + 1].fixed()).map(|marks| marks.as_str());
            let marks = marks.filter(|marks| !usual.is_some_and(|(_, after)| after.starts_with(marks)));
            let marked = marks
                .and_then(|marks| rest.lines().next()?.split_once(marks))
                .filter(|(value, _)| value.contains(ESCAPES) || piece.is_escaped());
            let up_to_end = rest.split([end_mark, '\n']).next().unwrap_or_default();
            let is_in_url = has_url_escapes(up_to_end);
            // A password of the usual length may contain both an escape and the mark that ends it. Either end may then
            // be right, so the slot is not read.
            let ends_later = |(value, after): (&str, &str)| {
                value.contains(end_mark) && !value.contains('\n') && after.starts_with(end_mark)
            };
            if is_in_url && marked.is_none() && usual.is_some_and(ends_later) {
                continue;
            }
            let usual = if is_in_url { None } else { usual };
            let value = marked.or(usual).map_or(up_to_end, |(value, _)| value);
            match piece {
                Piece::Slot(slot) => {
                    let after = rest[value.len()..].lines().next().unwrap_or_default().trim_end();
                    let certainty = match after.chars().next() {
                        _ if ends_only_at(value.len(), rest, self.0[at + 1].fixed()) => EndCertainty::Clear,
                        Some(next) if next != end_mark => EndCertainty::Doubtful,
                        _ => EndCertainty::ByShape,
                    };
                    readings.push(SlotReading { slot, text: value.to_owned(), end: certainty })
                }
                Piece::Base64 { inside, .. } => {
                    let run = encoded_runs(rest).next().filter(|(span, _)| span.start == 0);
                    if let Some((_, inner)) = run {
                        readings.extend(inside.read(&inner).unwrap_or_else(|| inside.find(&inner, name_of)));
                    }
                }
                Piece::Fixed(_) => {}
            }
        }
        readings
    }
}

/// Tells whether the first line of `text` goes on like `next` at the offset `length`, and nowhere else. It is enough if
/// that holds for the first character of `next`, or for its whole first line. If that line is empty, the line of `text`
/// has to end at `length`.
fn ends_only_at(length: usize, text: &str, next: &str) -> bool {
    let [line, next] = [text, next].map(|text| text.lines().next().unwrap_or_default());
    let Some(mark) = next.chars().next() else { return length == line.len() };
    [&next[..mark.len_utf8()], next].iter().any(|end| line.match_indices(end).map(|(at, _)| at).eq([length]))
}

/// Tells whether the text is a value that escaping for a URL has made longer.
fn has_url_escapes(text: &str) -> bool {
    text.contains('%') && [Spelling::Query, Spelling::UrlPath].iter().any(|way| way.read(text).is_some())
}

/// Tells whether `word` occurs in `text`, and not merely as part of a longer word.
pub fn has_word(text: &str, word: &str) -> bool {
    let mut sides = text.match_indices(word).map(|(at, _)| (&text[..at], &text[at + word.len()..]));
    sides.any(|(before, after)| !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric))
}

/// Returns the rest of `text` after the landmark of a slot, or `None` if the slot has no landmark.
///
/// `before` is the fixed text before the slot. The landmark is its shortest ending that starts with a word, that occurs
/// exactly once both in the pattern's `fixed_text` and in `text`, and that contains `name` if one is given.
fn after_landmark<'t>(before: &str, name: Option<&str>, fixed_text: &str, text: &'t str) -> Option<&'t str> {
    let joins = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let starts_a_word = |text: &str, at: usize| !text[..at].ends_with(joins);
    let starts = before.char_indices().rev().filter(|(at, c)| joins(*c) && starts_a_word(before, *at));
    let mut landmarks = starts.take(LONGEST_LANDMARK).map(|(at, _)| &before[at..]);
    landmarks.find_map(|landmark| {
        let [in_pattern, in_text] = [fixed_text, text].map(|text| {
            Vec::from_iter(text.match_indices(landmark).map(|(at, _)| at).filter(|at| starts_a_word(text, *at)))
        });
        let ([_], [at]) = (&in_pattern[..], &in_text[..]) else { return None };
        name.is_none_or(|name| has_word(landmark, name)).then(|| &text[at + landmark.len()..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns what is read from `deployed` by the pattern of `rendered`, as words of the form `INDEX=TEXT`.
    fn read(rendered: &str, deployed: &str, name: Option<&'static str>) -> String {
        let pattern = {
            let series = [&["Qm3xT8vL"][..], &["a+b/c=", "d+e/f="], &["7", "9"], &["4096", "5555"]];
            let finder = Finder::of_series(series.iter().map(|it| it.iter().map(|text| text.to_string()).collect()));
            let probed = rendered.replace("a%2Bb%2Fc", "d%2Be%2Ff").replace("4096", "5555").replace("n 7", "n 9");
            finder.pattern_in_renders(rendered, &[probed], &|_| true)
        };
        let readings = pattern.read(deployed).unwrap_or_else(|| pattern.find(deployed, &|_| name));
        readings.iter().map(|it| format!("{}={}", it.slot.value_id.0, it.text)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_random_value_is_read_from_its_place_in_the_same_text_or_after_the_same_words() {
        for (rendered, deployed, expected) in [
            ("Qm3xT8vL", "longer-than-that", "0=longer-than-that"),
            ("in 7", "in 3", "2=3"),
            ("port 7", "port 3", ""),
            ("db://app:Qm3xT8vL@db?k=a%2Bb%2Fc%3D", "db://app:h7KdW1nB@db?k=xyz", "0=h7KdW1nB 1=xyz"),
            ("db://app:a%2Bb%2Fc%3D@primary/a", "db://app:uvwxyz@mysql/a", "1=uvwxyz"),
            ("pin4096", "pin7731", "3=7731"),
            ("4096Qm3xT8vLQm3xT8vL", "7731h7KdW1nBh7KdW1nB", "3=7731 0=h7KdW1nB 0=h7KdW1nB"),
            ("auth: YXBwOlFtM3hUOHZM", "auth: YXBwOmg3S2RXMW5C", "0=h7KdW1nB"),
            ("db://app:Qm3xT8vL@primary", "db://app:h7KdW1nB@db", "0=h7KdW1nB"),
            ("db://app:Qm3xT8vL@primary", "db://app:h7%40dW1%2CB@db", "0=h7%40dW1%2CB"),
            ("db://app:Qm3xT8vL@primary", "db://app:h7%20dW1%2CB@db", "0=h7%20dW1%2CB"),
            ("db://app:Qm3xT8vL@primary", "db://app:h%x7@W1n@db", "0=h%x7@W1n"),
            ("db://app:Qm3xT8vL@primary", "db://app:h%41@W1n@db", "0=h%41@W1n"),
            ("db://app:Qm3xT8vL@primary", "db://app:h%40@W1n@db", ""),
            ("db://app:Qm3xT8vL@primary", "db://app:h%40dW1n@db", "0=h%40dW1n"),
            ("a: 1\npassword: Qm3xT8vL\n", "password: h7KdW1nB\nb: 2\n", "0=h7KdW1nB"),
            ("password: Qm3xT8vL\n", "password: h7KdW1nB\nb: 2\n", "0=h7KdW1nB"),
            (r#"a {"key":"Qm3xT8vL","b":1}"#, r#"b {"key":"h7KdW\u003c>1B","b":1}"#, r"0=h7KdW\u003c>1B"),
            ("smtp_password: Qm3xT8vL", "db_password: h7KdW1nB", ""),
            ("a:\n  key: x\nb:\n  key: Qm3xT8vL", "a:\n  key: h7KdW1nB", ""),
        ] {
            assert_eq!(read(rendered, deployed, None), expected, "{rendered}");
        }
    }

    #[test]
    fn the_end_of_a_value_is_clear_only_where_no_other_is_possible() {
        for (rendered, deployed, expected) in [
            ("db://app:Qm3xT8vL@primary", "db://app:horse-battery@db", EndCertainty::Clear),
            ("db://app:Qm3xT8vL@primary", "db://app:horse@battery@db", EndCertainty::ByShape),
            ("db://app:Qm3xT8vL@primary", "db://app:horse-battery/db", EndCertainty::ByShape),
            ("db://app:Qm3xT8vL@primary", "db://app:h7KdW1nB-v2@db", EndCertainty::Doubtful),
            ("a: 1\npassword: Qm3xT8vL\n", "password: horse-battery\nb: 2\n", EndCertainty::Clear),
            ("a: 1\npassword: Qm3xT8vL\n", "password: my-horse-battery\nb: 2\n", EndCertainty::Doubtful),
            (r#"a {"key":"Qm3xT8vL","b":1}"#, r#"b {"key":"horse","b":1}"#, EndCertainty::Clear),
        ] {
            let pattern = Finder::new(["Qm3xT8vL"].into_iter()).pattern(rendered);
            assert_eq!(pattern.find(deployed, &|_| None)[0].end, expected, "{deployed}");
        }
    }

    #[test]
    fn a_random_value_for_an_item_is_found_by_that_items_name_alone() {
        let rendered = "user billing password Qm3xT8vL";
        assert_eq!(read(rendered, "user audit password h7KdW1nB", Some("billing")), "");
        assert_eq!(read("a: 1\npassword Qm3xT8vL", "password h7KdW1nB", Some("pass")), "");
        assert_eq!(read(rendered, "# users\nuser billing password h7KdW1nB", Some("billing")), "0=h7KdW1nB");
    }
}
