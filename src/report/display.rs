//! This module turns values into lines for people to read, which are safe for a terminal and of bounded size.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::manifest::emit;

/// The length to which an excerpt cuts a line.
const MAX_CHARACTERS: usize = 160;
/// The most lines that an excerpt shows of one value.
const MAX_LINES: usize = 40;
/// The number of unchanged lines that are shown on each side of a changed one.
const CONTEXT_LINES: usize = 2;
/// The time that may be spent on one diff. After that the diff is still right, but no longer the shortest.
const DIFF_EFFORT: Duration = Duration::from_millis(250);

/// Returns the text with escapes in place of the characters that a terminal would act on: control characters other than
/// the tab, line separators, and those that reorder text.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
        if reorders || (c.is_control() && c != '\t') { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

/// Returns the text as one word of a shell command, in quotes if it needs them.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Returns the start of a `kubectl` command that acts on this context and namespace, whatever the shell points at.
pub fn kubectl(context: Option<&str>, namespace: &str) -> String {
    let context = context.map(|name| format!(" --context {}", shell_word(name))).unwrap_or_default();
    format!("kubectl{context} -n {}", shell_word(namespace))
}

/// Returns the number with its noun, as in "1 object" or "2 objects". The plural is always made with an `s`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns the first four items joined by commas, and says how many more there are. No items give an empty string.
pub fn some_of(items: impl IntoIterator<Item = String>) -> String {
    const MOST_LISTED: usize = 4;
    let mut items = items.into_iter();
    let listed = items.by_ref().take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// Returns the name that a rule, cause or verdict has in the JSON.
pub fn name_of(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// Returns a short text whole. Of a long one it returns a part that starts a little before the character at `from`,
/// with `...` where it is cut.
pub fn clip(text: &str, from: usize) -> String {
    if text.chars().nth(MAX_CHARACTERS).is_none() {
        return text.to_owned();
    }
    let skipped = from.saturating_sub(MAX_CHARACTERS / 4);
    let mut rest = text.chars().skip(skipped);
    let part: String = rest.by_ref().take(MAX_CHARACTERS).collect();
    format!("{}{part}{}", if skipped > 0 { "..." } else { "" }, if rest.next().is_some() { "..." } else { "" })
}

/// Returns the number of characters that the two texts have in common at their start.
fn shared_start(old: &str, new: &str) -> usize {
    old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count()
}

/// A line of a diff: its sign, which is `-`, `+` or a space, and its text.
pub type DiffLine = (char, String);

/// Returns the diff of two texts, with all their unchanged lines too.
pub fn line_diff(old: &str, new: &str) -> Vec<DiffLine> {
    let diff = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(old, new);
    let sign = |tag: ChangeTag| tag.to_string().remove(0);
    diff.iter_all_changes().map(|line| (sign(line.tag()), line.value().trim_end_matches('\n').to_owned())).collect()
}

/// Returns the changed lines with `context` lines around them, and one `None` for each run of lines that is left out.
pub fn with_context(lines: &[DiffLine], context: usize) -> Vec<Option<&DiffLine>> {
    let changed: Vec<usize> = (0..lines.len()).filter(|at| lines[*at].0 != ' ').collect();
    let is_near = |at: usize| {
        let next = changed.partition_point(|change| change.saturating_add(context) < at);
        changed.get(next).is_some_and(|change| *change <= at.saturating_add(context))
    };
    let mut shown: Vec<_> = lines.iter().enumerate().map(|(at, line)| is_near(at).then_some(line)).collect();
    shown.dedup_by(|next, last| next.is_none() && last.is_none());
    shown
}

/// The form in which a changed value is shown.
pub enum ShownChange {
    /// The two values are equal after masking, so the change is in a part that is hidden.
    Hidden,
    /// The old and the new value each fit on one line.
    Inline([String; 2]),
    /// One of the values takes several lines, so the two are shown as a diff.
    Lines(Vec<DiffLine>),
}

/// The words that are shown in place of the values of a [`ShownChange::Hidden`].
pub const HIDDEN_CHANGE: &str = "changed, in a part that is hidden";

/// The choice of how much of a changed value is shown.
#[derive(Clone, Copy)]
pub enum Extent {
    /// Only the first changed lines are shown, each cut to a readable length.
    Excerpt,
    /// Every changed line is shown, uncut.
    Whole,
}

/// Returns how to show the change between two values, which have to be masked already. `None` means that the field is
/// absent on that side.
pub fn change(old: Option<&Value>, new: Option<&Value>, extent: Extent) -> ShownChange {
    let is_long = |value: &Value| match value {
        Value::String(text) => text.trim_end().contains('\n'),
        Value::Object(map) => !map.is_empty(),
        Value::Array(items) => items.iter().any(|item| item.is_object() || item.is_array()) || items.len() > 6,
        _ => false,
    };
    if old == new {
        return ShownChange::Hidden;
    }
    if !old.into_iter().chain(new).any(is_long) {
        // Quotes tell `"1"` from `1`. If both values are strings, a simple word can go without them.
        let both_strings = [old, new].iter().all(|value| value.is_some_and(Value::is_string));
        let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
        let [old, new] = [old, new].map(|value| match value {
            None => "(absent)".to_owned(),
            Some(Value::String(text)) if both_strings && is_word(text) => text.clone(),
            Some(Value::String(text)) => emit::inline_string(text),
            Some(value) => value.to_string(),
        });
        let from = shared_start(&old, &new);
        return ShownChange::Inline(match extent {
            Extent::Excerpt => [clip(&old, from), clip(&new, from)],
            Extent::Whole => [old, new],
        });
    }
    let [old, new] = [old, new].map(|value| match value {
        None => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(value) => emit::to_yaml(value),
    });
    let lines = line_diff(&old, &new);
    ShownChange::Lines(match extent {
        Extent::Excerpt => excerpt(&lines),
        Extent::Whole => {
            with_context(&lines, CONTEXT_LINES).into_iter().map(|line| line.cloned().unwrap_or_else(gap)).collect()
        }
    })
}

/// Returns the line that stands for unchanged lines which are left out.
fn gap() -> DiffLine {
    (' ', "...".into())
}

/// Returns the first changed lines with their context, and says how many more there are. The first removed and the
/// first added line are cut around the place where they begin to differ.
fn excerpt(lines: &[DiffLine]) -> Vec<DiffLine> {
    let first = |sign| lines.iter().find(|line| line.0 == sign).map_or("", |line| line.1.as_str());
    let (removed, added) = (first('-'), first('+'));
    let from = shared_start(removed, added);
    let shown = with_context(lines, CONTEXT_LINES);
    let clipped =
        |(sign, text): &DiffLine| (*sign, clip(text, if text == removed || text == added { from } else { 0 }));
    let mut excerpt: Vec<DiffLine> = shown.iter().take(MAX_LINES).map(|line| line.map_or_else(gap, clipped)).collect();
    let left_out = shown.iter().skip(MAX_LINES).flatten().filter(|line| line.0 != ' ').count();
    if left_out > 0 {
        excerpt.push((' ', format!("... and {} (-o json has them all)", count(left_out, "more changed line"))));
    }
    excerpt
}
