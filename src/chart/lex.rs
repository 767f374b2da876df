//! This module finds the actions of a Go template and splits them into tokens. It does as much as the rewriter needs,
//! and builds no syntax tree.

use std::ops::Range;

const KEYWORDS_BEFORE_A_PIPELINE: [&str; 3] = ["if", "with", "range"];

/// One `{{ … }}` of a template that is not a comment.
pub struct Action<'a> {
    /// The bytes that the action takes up in the template, with its delimiters.
    pub span: Range<usize>,
    /// The opening delimiter, with its trim marker if it has one.
    pub open: &'static str,
    /// The closing delimiter, with its trim marker if it has one.
    pub close: &'static str,
    pub tokens: Vec<&'a str>,
}

impl Action<'_> {
    /// Returns the first token, which is the keyword if the action has one. An empty action gives the empty string.
    pub fn keyword(&self) -> &str {
        self.tokens.first().copied().unwrap_or_default()
    }

    /// Tells whether the action needs a matching `end`.
    pub fn opens_a_block(&self) -> bool {
        matches!(self.keyword(), "if" | "with" | "range" | "define" | "block")
    }
}

/// Returns the actions of a template in order. Returns `None` if the text cannot be split into tokens, in which case
/// Helm could not parse it either.
pub fn actions(template: &str) -> Option<Vec<Action<'_>>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(offset) = template[at..].find("{{") {
        let (start, mut rest) = (at + offset, &template[at + offset + 2..]);
        let trimmed = rest.strip_prefix('-').filter(|rest| rest.starts_with([' ', '\t', '\r', '\n']));
        rest = trimmed.map_or(rest, |rest| &rest[1..]);
        if let Some(comment) = rest.strip_prefix("/*") {
            at = template.len() - comment.split_once("*/")?.1.len();
            continue;
        }
        let mut tokens = Vec::new();
        let close = loop {
            rest = rest.trim_start();
            if let Some(close) = ["}}", "-}}"].into_iter().find(|close| rest.starts_with(close)) {
                break close;
            }
            let token;
            (token, rest) = rest.split_at(token_length(rest)?);
            tokens.push(token);
        };
        at = template.len() - rest.len() + close.len();
        found.push(Action { span: start..at, open: if trimmed.is_some() { "{{-" } else { "{{" }, close, tokens });
    }
    Some(found)
}

/// Returns the length in bytes of the token at the start of the text, or `None` if no valid token starts there. The
/// fields that follow a word or a closing parenthesis are part of its token, as in `$a.b` and `).b`.
fn token_length(text: &str) -> Option<usize> {
    let is_word = |c: char| c.is_alphanumeric() || "_.$+-".contains(c);
    let word = |text: &str| text.find(|c| !is_word(c)).unwrap_or(text.len());
    let first = text.chars().next()?;
    let rest = &text[first.len_utf8()..];
    Some(match first {
        ')' if rest.starts_with('.') => 1 + word(rest),
        '(' | ')' | '|' | ',' | '=' => 1,
        ':' if rest.starts_with('=') => 2,
        '`' => rest.find('`')? + 2,
        '"' | '\'' => {
            let mut escaped = false;
            let ends = |c: char| {
                let ends = c == first && !escaped;
                escaped = c == '\\' && !escaped;
                ends
            };
            rest.find(ends)? + 2
        }
        _ if is_word(first) => {
            let word = &text[..word(text)];
            // Go ends a keyword at a dot, as in `if.Values.debug`.
            match word.split_once('.') {
                Some((name, _)) if KEYWORDS_BEFORE_A_PIPELINE.contains(&name) => name.len(),
                _ => word.len(),
            }
        }
        _ => return None,
    })
}

/// Returns the function that a token names, such as `now` for `now.Unix`. A keyword counts as a name too. Returns
/// `None` for a literal, a variable, a field or punctuation.
pub fn function(token: &str) -> Option<&str> {
    let name = token.split('.').next().filter(|name| name.starts_with(char::is_alphabetic))?;
    if matches!(name, "true" | "false" | "nil") { None } else { Some(name) }
}

/// Tells whether a token is dot or a field of it. A number such as `.5` is neither.
pub fn reads_dot(token: &str) -> bool {
    token.strip_prefix('.').is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// Tells whether a token is a number. A character such as `'a'` is not counted.
pub fn is_number(token: &str) -> bool {
    token.trim_start_matches(['+', '-', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// Returns the value of a string literal, with its escapes undone. Returns `None` if the token is no valid string.
pub fn string(token: &str) -> Option<String> {
    if let Some(raw) = token.strip_prefix('`') {
        return Some(raw.strip_suffix('`')?.replace('\r', ""));
    }
    let (mut rest, mut text) = (token.strip_prefix('"')?.strip_suffix('"')?, Vec::new());
    while let Some((plain, escape)) = rest.split_once('\\') {
        let (unescaped, length) = unescape(escape)?;
        text.extend(plain.bytes().chain(unescaped));
        rest = &escape[length..];
    }
    text.extend(rest.bytes());
    String::from_utf8(text).ok()
}

/// Reads what follows a backslash. Returns the bytes that the escape stands for, and its length.
fn unescape(escape: &str) -> Option<(Vec<u8>, usize)> {
    let number = |digits: Range<usize>, radix| u32::from_str_radix(escape.get(digits)?, radix).ok();
    let byte = |number: u32| Some(vec![u8::try_from(number).ok()?]);
    let character = |number: u32| Some(char::from_u32(number)?.to_string().into_bytes());
    Some(match escape.chars().next()? {
        '0'..='7' => (byte(number(0..3, 8)?)?, 3),
        'x' => (byte(number(1..3, 16)?)?, 3),
        'u' => (character(number(1..5, 16)?)?, 5),
        'U' => (character(number(1..9, 16)?)?, 9),
        letter => (vec![b"\x07\x08\x0c\n\r\t\x0b\\\""["abfnrtv\\\"".find(letter)?]], 1),
    })
}

/// Returns a list that has, at the index of each action that opens a block, the index of its `end`. All other entries
/// are 0. Returns `None` if the blocks and the `end`s do not match up.
pub fn ends(actions: &[Action]) -> Option<Vec<usize>> {
    let (mut ends, mut open) = (vec![0; actions.len()], Vec::new());
    for (at, action) in actions.iter().enumerate() {
        if action.opens_a_block() {
            open.push(at);
        } else if action.keyword() == "end" {
            ends[open.pop()?] = at;
        }
    }
    open.is_empty().then_some(ends)
}
