//! Times in rendered text, and telling the time of a render from an expiry.

use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp, Zoned};

use super::doubt::{OTHER_SHAPE, Passed, require};
use crate::verdict::trace::CLOCK_SHIFT_SECONDS;

/// Times that hold punctuation. Those of digits alone are ordinary tokens.
pub const PATTERN: &str = concat!(
    r"[0-9]{4}[-/.][0-9]{2}[-/.][0-9]{2}(?:[T _-][0-9]{2}[:.-]?[0-9]{2}(?:[:.-]?[0-9]{2})?(?:\.[0-9]+)?",
    r"(?:Z| ?[+-][0-9]{2}:?[0-9]{2})?(?: [A-Z]{3,5})?(?: m=[+-][0-9.]+)?)?",
    r"|[0-9]{8}[T_-][0-9]{6}Z?",
    r"|[A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} [0-9]{4} [0-9:]{8}(?: [A-Z]{3,5}| [+-][0-9]{4})?",
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} [ 0-9][0-9] [0-9:]{8}(?: [A-Z]{3,5})? [0-9]{4}",
);

struct Time {
    civil: DateTime,
    /// Absent where the text names none. A `Z` counts as none: Helm's `date` prints local time before it.
    offset: Option<Offset>,
    /// How much earlier than the true time the text may be, since it leaves small units out.
    precision: SignedDuration,
}

fn parse(token: &str) -> Option<Time> {
    let time = |civil, offset, seconds| Some(Time { civil, offset, precision: SignedDuration::from_secs(seconds) });
    if token.bytes().all(|byte| byte.is_ascii_digit()) && matches!(token.len(), 10 | 13 | 16 | 19) {
        let instant = Timestamp::from_second(token[..10].parse().ok()?).ok()?;
        return time(Offset::UTC.to_datetime(instant), Some(Offset::UTC), 1);
    }
    let offset = token.char_indices().skip(16).filter(|(_, c)| matches!(c, '+' | '-')).find_map(|(at, _)| {
        let digits = token[at..].split(' ').next()?.replace(':', "");
        strtime::parse("%z", digits).ok()?.offset()
    });
    if token.starts_with(char::is_alphabetic) {
        let words: Vec<&str> = token.split_whitespace().collect();
        let text = match words.as_slice() {
            [weekday, day, month, year, clock, ..] if weekday.ends_with(',') => format!("{day} {month} {year} {clock}"),
            [_, month, day, clock, .., year] => format!("{day} {month} {year} {clock}"),
            _ => return None,
        };
        return time(DateTime::strptime("%d %b %Y %H:%M:%S", text).ok()?, offset, 1);
    }
    let digits: String = token.chars().filter(char::is_ascii_digit).take(14).collect();
    let seconds = match digits.len() {
        8 => 86_400,
        12 => 60,
        14 => 1,
        _ => return None,
    };
    time(DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).ok()?, offset, seconds)
}

pub fn is_time(token: &str) -> bool {
    parse(token).is_some()
}

/// Whether `second` is `first` as the traced render's clock would print it.
pub fn is_shifted(first: &str, second: &str) -> bool {
    parse(first).zip(parse(second)).is_some_and(|(first, second)| {
        let error = first.civil.duration_since(second.civil).as_secs() - CLOCK_SHIFT_SECONDS;
        // Two hours allow for summer time and for a slow render.
        error.abs() <= second.precision.as_secs() + 7_200
    })
}

/// Passes if `first` is the time of its render, and `deployed` an earlier time in that layout.
pub fn compare(deployed: &str, first: &str, (start, end): &(Zoned, Zoned)) -> Passed {
    let (old, new) = parse(deployed).zip(parse(first)).ok_or(OTHER_SHAPE)?;
    require(layout(deployed) == layout(first), OTHER_SHAPE)?;
    let zones =
        new.offset.map_or_else(|| vec![TimeZone::UTC, end.time_zone().clone()], |offset| vec![TimeZone::fixed(offset)]);
    let is_now = zones.iter().any(|zone| {
        let [start, end] = [start, end].map(|instant| zone.to_datetime(instant.timestamp()));
        new.civil <= end && start.duration_since(new.civil) <= new.precision
    });
    require(is_now, "it is not the time of the render, so it may be an expiry")?;
    let zones_apart = SignedDuration::from_hours(if old.offset.is_some() && old.offset == new.offset { 0 } else { 26 });
    require(old.civil.duration_since(new.civil) <= zones_apart, "the deployed time is still to come")
}

/// The punctuation of the date and the time of day. Fractions and zones vary from machine to machine.
fn layout(token: &str) -> Vec<char> {
    let marks = token.chars().take(19).filter(|c| c.is_ascii_punctuation());
    marks
        .chain([if token.starts_with(char::is_alphabetic) { 'a' } else { char::from(token.len().min(19) as u8) }])
        .collect()
}
