//! A rendered text as fixed parts and draws, and reading what stands in the draws' places in another text.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use lazy_regex::regex;

use super::admit::words;
use super::index::LoggedValueId;
use super::{DISTINCTIVE, pem, short};
use crate::mask::Spelling;

/// How many words before a draw may serve to find it.
const LONGEST_LANDMARK: usize = 16;
const ESCAPES: [char; 2] = ['\\', '%'];

#[derive(Debug, Clone, Default)]
pub struct Pattern(Vec<Piece>);

#[derive(Debug, Clone)]
enum Piece {
    Fixed(String),
    Slot(Slot),
    Base64 { inside: Pattern, length: usize },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Slot {
    pub draw: LoggedValueId,
    /// The draw as it is spelled here.
    pub spelled: String,
    /// That of the draw itself, which is less if it is escaped here.
    length: usize,
}

/// The text in a slot's place.
pub struct Reading<'p> {
    pub slot: &'p Slot,
    pub text: String,
    pub end: End,
}

/// How sure it is that a value ends where it was read to.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum End {
    /// Another mark follows than in the render. That may be more of a password that was set by hand.
    Doubtful,
    /// The mark that follows may also be part of the value, so only the draw's own shape can say.
    ByShape,
    Clear,
    /// The text around it is known to be that of the deployed render, so all that was read is the value.
    Proved,
}

/// Whether what was read as one value may also be a password with settings beside it. A field that is nothing but a
/// random value hardly has settings, so there it takes both signs.
pub fn may_include_settings(value: &str, fills_field: bool, is_a_draw: impl FnMut(&str) -> bool) -> bool {
    let (has_separator, has_draw) = (regex!(r#"[\s,;:&?@|"'{}]"#).is_match(value), words(value).any(is_a_draw));
    if fills_field { has_separator && has_draw } else { has_separator || has_draw }
}

/// Finds texts by their number, in any spelling and inside base64.
pub struct Finder {
    automaton: AhoCorasick,
    /// For each pattern of the automaton, the draws that it spells. A step may return what its operand drew.
    spelled: Vec<Vec<LoggedValueId>>,
    /// Keys and certificates, and the texts that are too short to be sought inside another.
    whole: HashMap<String, Vec<LoggedValueId>>,
    /// The probed draws with their spelled series, by its first text.
    series: HashMap<String, Vec<(LoggedValueId, Vec<String>)>>,
    lengths: Vec<usize>,
}

fn encoded_runs(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    let runs = regex!("[A-Za-z0-9+/]+={0,2}").find_iter(text);
    let runs = runs.filter(|run| run.len() >= DISTINCTIVE || run.len() == text.len());
    runs.filter_map(|run| Some((run.range(), Spelling::Base64.read(run.as_str())?)))
}

/// Returns each stretch of base64 in a text, decoded, together with the same stretch in each probe.
fn decoded_runs(text: &str, probed: &[String]) -> impl Iterator<Item = (Range<usize>, String, Vec<String>)> {
    let runs = Vec::from_iter(encoded_runs(text));
    let mut probed = Vec::from_iter(probed.iter().map(|other| Vec::from_iter(encoded_runs(other))));
    if probed.iter().any(|other| other.len() != runs.len()) {
        probed.clear();
    }
    let same_run = move |at: usize| Vec::from_iter(probed.iter().map(|other| other[at].1.clone()));
    runs.into_iter().enumerate().map(move |(at, (span, inner))| (span, inner, same_run(at)))
}

/// The text, and all that stands in base64 in it.
pub fn layers(text: &str) -> Vec<String> {
    [text.to_owned()].into_iter().chain(encoded_runs(text).flat_map(|(_, inner)| layers(&inner))).collect()
}

impl Finder {
    pub fn new<'t>(texts: impl Iterator<Item = &'t str>) -> Self {
        Self::of_series(texts.map(|text| vec![text.to_owned()]))
    }

    /// Takes each text together with what its call returned in the probes, if it was probed.
    pub fn of_series(all: impl Iterator<Item = Vec<String>>) -> Self {
        let (mut spelled, mut whole) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let (mut series, mut lengths) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (draw, texts) in (0..).map(LoggedValueId).zip(all) {
            lengths.push(texts[0].len());
            let mut spellings =
                Vec::from_iter(Spelling::all().map(|way| Vec::from_iter(texts.iter().map(|text| way.spell(text)))));
            spellings.sort_unstable();
            spellings.dedup();
            if texts.iter().any(|text| *text != texts[0]) {
                spellings.into_iter().for_each(|own| series.entry(own[0].clone()).or_default().push((draw, own)));
            } else if texts[0].len() < DISTINCTIVE || texts[0].starts_with("-----BEGIN") {
                whole.entry(texts[0].clone()).or_default().push(draw);
            } else {
                spellings.into_iter().for_each(|mut own| spelled.entry(own.swap_remove(0)).or_default().push(draw));
            }
        }
        let (patterns, spelled): (Vec<_>, _) = spelled.into_iter().unzip();
        let automaton = AhoCorasick::new(patterns).expect("the log is far below the limits");
        Self { automaton, spelled, whole, series, lengths }
    }

    /// Returns where wanted draws stand. The places may overlap. `probed` has the same text in each probe.
    fn matches(
        &self,
        text: &str,
        probed: &[String],
        is_wanted: &dyn Fn(LoggedValueId) -> bool,
    ) -> Vec<(Range<usize>, LoggedValueId)> {
        let inside = self.automaton.find_overlapping_iter(text).map(|it| (it.range(), &self.spelled[it.pattern()]));
        let blocks =
            pem::blocks(text).filter_map(|it| Some((it.range(), self.whole.get(&pem::canonical(it.as_str())?)?)));
        let whole = if text.len() < DISTINCTIVE { self.whole.get(text) } else { None };
        let all = inside.chain(blocks).chain(whole.map(|draws| (0..text.len(), draws)));
        // Of several calls with one result the last comes first, so that it is the one to stand in a pattern.
        let all = all.flat_map(|(span, draws)| draws.iter().rev().map(move |draw| (span.clone(), *draw)));
        let mut found = Vec::from_iter(all.filter(|(_, draw)| is_wanted(*draw)));
        if probed.iter().any(|other| other != text) {
            let lengths = BTreeSet::from_iter(self.series.keys().map(String::len));
            let candidates_at = |rest: &str| {
                let starts = lengths.iter().rev().filter_map(|length| self.series.get(rest.get(..*length)?));
                starts.flat_map(|same| same.iter().rev()).filter(|(draw, _)| is_wanted(*draw)).collect()
            };
            let texts = Vec::from_iter([text].into_iter().chain(probed.iter().map(String::as_str)));
            found.extend(short::align(&texts, candidates_at));
        }
        found
    }

    pub fn found_in(&self, text: &str) -> Vec<LoggedValueId> {
        self.found_in_renders(text, &[])
    }

    /// Returns all draws in a text, also those inside a wider one.
    pub fn found_in_renders(&self, text: &str, probed: &[String]) -> Vec<LoggedValueId> {
        let mut found = Vec::new();
        // A short draw inside a step's result shows only once that result is left out of the search.
        loop {
            let more = self.matches(text, probed, &|draw| found.binary_search(&draw).is_err());
            if more.is_empty() {
                break;
            }
            found.extend(more.into_iter().map(|(_, draw)| draw));
            found.sort_unstable();
            found.dedup();
            if probed.is_empty() {
                break;
            }
        }
        found.extend(decoded_runs(text, probed).flat_map(|(_, inner, probed)| self.found_in_renders(&inner, &probed)));
        found
    }

    /// Splits the text at all draws, the longest first.
    pub fn pattern(&self, text: &str) -> Pattern {
        self.pattern_in_renders(text, &[], &|_| true)
    }

    /// Splits the text at the wanted draws, the longest first.
    pub fn pattern_in_renders(
        &self,
        text: &str,
        probed: &[String],
        is_wanted: &dyn Fn(LoggedValueId) -> bool,
    ) -> Pattern {
        let mut found = Vec::new();
        for (span, inner, probed) in decoded_runs(text, probed) {
            let inside = self.pattern_in_renders(&inner, &probed, is_wanted);
            if !inside.slots().is_empty() {
                found.push((span.clone(), Piece::Base64 { inside, length: span.len() }));
            }
        }
        for (span, draw) in self.matches(text, probed, is_wanted) {
            let slot = Slot { draw, spelled: text[span.clone()].to_owned(), length: self.lengths[draw.0] };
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
        Pattern(pieces)
    }
}

impl Piece {
    fn fixed(&self) -> &str {
        if let Self::Fixed(text) = self { text } else { "\0" }
    }

    fn is_escaped(&self) -> bool {
        matches!(self, Self::Slot(slot) if slot.spelled.contains(ESCAPES))
    }

    /// How much of `text` it would take if the value there is like the one that it was found with.
    fn usual_length(&self, text: &str) -> usize {
        match self {
            Self::Slot(slot) if slot.spelled.starts_with("-----BEGIN") => {
                pem::blocks(text).next().filter(|block| block.start() == 0).map_or(0, |block| block.end())
            }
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

/// Fixed text, which may be empty, stands first, last, and between all other pieces.
impl Pattern {
    pub fn slots(&self) -> Vec<&Slot> {
        let of_piece = |piece| match piece {
            &Piece::Fixed(_) => Vec::new(),
            Piece::Slot(slot) => vec![slot],
            Piece::Base64 { inside, .. } => inside.slots(),
        };
        self.0.iter().flat_map(of_piece).collect()
    }

    pub fn fixed_text(&self) -> String {
        let of_piece = |piece: &Piece| match piece {
            Piece::Base64 { inside, .. } => inside.fixed_text(),
            _ => piece.fixed().to_owned(),
        };
        self.0.iter().map(of_piece).collect()
    }

    pub fn write(&self, text_for: &impl Fn(&Slot) -> String) -> String {
        let of_piece = |piece: &Piece| match piece {
            Piece::Fixed(text) => text.clone(),
            Piece::Slot(slot) => text_for(slot),
            Piece::Base64 { inside, .. } => Spelling::Base64.spell(&inside.write(text_for)),
        };
        self.0.iter().map(of_piece).collect()
    }

    /// The slots of a text that differs from the pattern in nothing else.
    pub fn read(&self, text: &str) -> Option<Vec<Reading<'_>>> {
        let (mut text, mut readings) = (text.strip_prefix(self.0[0].fixed())?, Vec::new());
        for (at, [piece, next]) in self.0[1..].as_chunks().0.iter().enumerate() {
            let (next, usual) = (next.fixed(), piece.usual_length(text));
            let length = match text.get(usual..) {
                _ if 2 * at + 3 == self.0.len() => text.strip_suffix(next)?.len(),
                Some(rest) if rest.starts_with(next) => usual,
                _ => text.find(next)?,
            };
            let own = &text[..length];
            match piece {
                Piece::Base64 { inside, .. } => readings.extend(inside.read(&Spelling::Base64.read(own)?)?),
                // More lines than the draw has are other lines of a file.
                Piece::Slot(slot) if !own.trim_end().contains('\n') || slot.spelled.contains('\n') => {
                    readings.push(Reading { slot, text: own.to_owned(), end: End::Clear })
                }
                _ => return None,
            }
            text = &text[length + next.len()..];
        }
        text.is_empty().then_some(readings)
    }

    /// The slots that can be found in a text whose fixed parts are other ones, each by the words before it.
    /// `name_of` gives a word that has to be among those.
    pub fn find<'p>(&'p self, text: &str, name_of: &impl Fn(&Slot) -> Option<&'p str>) -> Vec<Reading<'p>> {
        let (own, mut readings): (String, _) = (self.0.iter().map(Piece::fixed).collect(), Vec::new());
        for (at, piece) in self.0.iter().enumerate().skip(1).step_by(2) {
            let name = if let Piece::Slot(slot) = piece { name_of(slot) } else { None };
            let before = self.0[at - 1].fixed();
            let at_start = || text.strip_prefix(before).filter(|_| at == 1 && name.is_none());
            let Some(rest) = after_landmark(before, name, &own, text).or_else(at_start) else { continue };
            let end = self.0[at + 1].fixed().chars().next().unwrap_or('\n');
            let usual = rest.split_at_checked(piece.usual_length(rest));
            let usual = usual.filter(|(_, after)| !after.starts_with(|c: char| c.is_alphanumeric() && c != end));
            // Escapes change a value's length, and then the marks after it are the better sign of its end.
            let marks = regex!(r"^[[:punct:]]{2,}").find(self.0[at + 1].fixed()).map(|marks| marks.as_str());
            let marks = marks.filter(|marks| !usual.is_some_and(|(_, after)| after.starts_with(marks)));
            let marked = marks
                .and_then(|marks| rest.lines().next()?.split_once(marks))
                .filter(|(value, _)| value.contains(ESCAPES) || piece.is_escaped());
            let up_to_end = rest.split([end, '\n']).next().unwrap_or_default();
            let is_in_url = has_url_escapes(up_to_end);
            // A password of the usual length may hold both an escape and the mark that ends it. Either end may be right.
            let ends_later =
                |(value, after): (&str, &str)| value.contains(end) && !value.contains('\n') && after.starts_with(end);
            if is_in_url && marked.is_none() && usual.is_some_and(ends_later) {
                continue;
            }
            let usual = usual.filter(|_| !is_in_url);
            let value = marked.or(usual).map_or(up_to_end, |(value, _)| value);
            match piece {
                Piece::Slot(slot) => {
                    let after = rest[value.len()..].lines().next().unwrap_or_default().trim_end();
                    let end = match after.chars().next() {
                        _ if ends_only_at(value.len(), rest, self.0[at + 1].fixed()) => End::Clear,
                        Some(next) if next != end => End::Doubtful,
                        _ => End::ByShape,
                    };
                    readings.push(Reading { slot, text: value.to_owned(), end })
                }
                Piece::Base64 { inside, .. } => {
                    let run = encoded_runs(rest).next().filter(|(span, _)| span.start == 0);
                    readings.extend(
                        run.into_iter()
                            .flat_map(|(_, inner)| inside.read(&inner).unwrap_or_else(|| inside.find(&inner, name_of))),
                    )
                }
                Piece::Fixed(_) => {}
            }
        }
        readings
    }
}

/// Whether the first line of `text` goes on like `next` at `length`, and nowhere else.
fn ends_only_at(length: usize, text: &str, next: &str) -> bool {
    let [line, next] = [text, next].map(|text| text.lines().next().unwrap_or_default());
    let Some(mark) = next.chars().next() else { return length == line.len() };
    [&next[..mark.len_utf8()], next].iter().any(|end| line.match_indices(end).map(|(at, _)| at).eq([length]))
}

/// Whether the text is a value that escaping for a URL has made longer.
fn has_url_escapes(text: &str) -> bool {
    text.contains('%') && [Spelling::Query, Spelling::UrlPath].iter().any(|way| way.read(text).is_some())
}

/// Whether `word` stands in `text`, and not as part of a longer one.
pub fn has_word(text: &str, word: &str) -> bool {
    let mut sides = text.match_indices(word).map(|(at, _)| (&text[..at], &text[at + word.len()..]));
    sides.any(|(before, after)| !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric))
}

/// The rest of `text` after the shortest end of `before` that has a word and stands once in both `own` and `text`.
fn after_landmark<'t>(before: &str, name: Option<&str>, own: &str, text: &'t str) -> Option<&'t str> {
    let joins = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let starts_a_word = |text: &str, at: usize| !text[..at].ends_with(joins);
    let starts = before.char_indices().rev().filter(|(at, c)| joins(*c) && starts_a_word(before, *at));
    let mut landmarks = starts.take(LONGEST_LANDMARK).map(|(at, _)| &before[at..]);
    landmarks.find_map(|landmark| {
        let [in_own, in_text] = [own, text].map(|text| {
            Vec::from_iter(text.match_indices(landmark).map(|(at, _)| at).filter(|at| starts_a_word(text, *at)))
        });
        let ([_], [at]) = (&in_own[..], &in_text[..]) else { return None };
        name.is_none_or(|name| has_word(landmark, name)).then(|| &text[at + landmark.len()..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rendered: &str, deployed: &str, name: Option<&'static str>) -> String {
        let pattern = {
            let series = [&["Qm3xT8vL"][..], &["a+b/c=", "d+e/f="], &["7", "9"], &["4096", "5555"]];
            let finder = Finder::of_series(series.iter().map(|it| it.iter().map(|text| text.to_string()).collect()));
            let probed = rendered.replace("a%2Bb%2Fc", "d%2Be%2Ff").replace("4096", "5555").replace("n 7", "n 9");
            finder.pattern_in_renders(rendered, &[probed], &|_| true)
        };
        let readings = pattern.read(deployed).unwrap_or_else(|| pattern.find(deployed, &|_| name));
        readings.iter().map(|it| format!("{}={}", it.slot.draw.0, it.text)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_draw_is_read_from_its_place_in_the_same_text_or_after_the_same_words() {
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
            ("db://app:Qm3xT8vL@primary", "db://app:horse-battery@db", End::Clear),
            ("db://app:Qm3xT8vL@primary", "db://app:horse@battery@db", End::ByShape),
            ("db://app:Qm3xT8vL@primary", "db://app:horse-battery/db", End::ByShape),
            ("db://app:Qm3xT8vL@primary", "db://app:h7KdW1nB-v2@db", End::Doubtful),
            ("a: 1\npassword: Qm3xT8vL\n", "password: horse-battery\nb: 2\n", End::Clear),
            ("a: 1\npassword: Qm3xT8vL\n", "password: my-horse-battery\nb: 2\n", End::Doubtful),
            (r#"a {"key":"Qm3xT8vL","b":1}"#, r#"b {"key":"horse","b":1}"#, End::Clear),
        ] {
            let pattern = Finder::new(["Qm3xT8vL"].into_iter()).pattern(rendered);
            assert_eq!(pattern.find(deployed, &|_| None)[0].end, expected, "{deployed}");
        }
    }

    #[test]
    fn a_draw_for_an_item_is_found_by_that_items_name_alone() {
        let rendered = "user billing password Qm3xT8vL";
        assert_eq!(read(rendered, "user audit password h7KdW1nB", Some("billing")), "");
        assert_eq!(read("a: 1\npassword Qm3xT8vL", "password h7KdW1nB", Some("pass")), "");
        assert_eq!(read(rendered, "# users\nuser billing password h7KdW1nB", Some("billing")), "0=h7KdW1nB");
    }
}
