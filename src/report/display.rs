//! Values as lines for people to read: safe for a terminal, and of bounded size.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::manifest::emit;

const MAX_CHARACTERS: usize = 160;
const MAX_LINES: usize = 40;
const CONTEXT_LINES: usize = 2;
/// Past this the diff is still right, but no longer the shortest.
const DIFF_EFFORT: Duration = Duration::from_millis(250);

/// Text with all that a terminal would act on spelled out.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}');
        if reorders || (c.is_control() && c != '\t') { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Returns the start of a `kubectl` command that acts on this context and namespace, whatever the shell points at.
pub fn kubectl(context: Option<&str>, namespace: &str) -> String {
    let context = context.map(|name| format!(" --context {}", shell_word(name))).unwrap_or_default();
    format!("kubectl{context} -n {}", shell_word(namespace))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of a list, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = String>) -> String {
    const NAMED: usize = 4;
    let mut items = items.into_iter();
    let named = items.by_ref().take(NAMED).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

/// The name that a rule, cause or verdict has in the JSON.
pub fn name_of(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// A part of `text` that starts a little before character `from`.
pub fn clip(text: &str, from: usize) -> String {
    if text.chars().nth(MAX_CHARACTERS).is_none() {
        return text.to_owned();
    }
    let skipped = from.saturating_sub(MAX_CHARACTERS / 4);
    let mut rest = text.chars().skip(skipped);
    let part: String = rest.by_ref().take(MAX_CHARACTERS).collect();
    format!("{}{part}{}", if skipped > 0 { "..." } else { "" }, if rest.next().is_some() { "..." } else { "" })
}

fn shared_start(old: &str, new: &str) -> usize {
    old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count()
}

/// A line of a diff, after `-`, `+` or a space.
pub type DiffLine = (char, String);

pub fn line_diff(old: &str, new: &str) -> Vec<DiffLine> {
    let diff = TextDiff::configure().timeout(DIFF_EFFORT).diff_lines(old, new);
    let sign = |tag: ChangeTag| tag.to_string().remove(0);
    diff.iter_all_changes().map(|line| (sign(line.tag()), line.value().trim_end_matches('\n').to_owned())).collect()
}

/// The changed lines with `context` lines around them, and `None` where lines are left out.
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

pub enum Shown {
    Hidden,
    Inline([String; 2]),
    Lines(Vec<DiffLine>),
}

pub const HIDDEN_CHANGE: &str = "changed, in a part that is hidden";

/// How much of a changed value is shown.
#[derive(Clone, Copy)]
pub enum Extent {
    /// The first changed lines, each cut to a readable length.
    Excerpt,
    /// Every changed line, uncut.
    Whole,
}

pub fn change(old: Option<&Value>, new: Option<&Value>, extent: Extent) -> Shown {
    let is_long = |value: &Value| match value {
        Value::String(text) => text.trim_end().contains('\n'),
        Value::Object(map) => !map.is_empty(),
        Value::Array(items) => items.iter().any(|item| item.is_object() || item.is_array()) || items.len() > 6,
        _ => false,
    };
    if old == new {
        return Shown::Hidden;
    }
    if !old.into_iter().chain(new).any(is_long) {
        // Quotes tell `"1"` from `1`, which between two strings needs no telling.
        let both_strings = [old, new].iter().all(|value| value.is_some_and(Value::is_string));
        let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
        let [old, new] = [old, new].map(|value| match value {
            None => "(absent)".to_owned(),
            Some(Value::String(text)) if both_strings && is_word(text) => text.clone(),
            Some(Value::String(text)) => emit::inline_string(text),
            Some(value) => value.to_string(),
        });
        let from = shared_start(&old, &new);
        return Shown::Inline(match extent {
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
    Shown::Lines(match extent {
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
