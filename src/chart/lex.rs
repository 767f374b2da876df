//! The actions of a Go template, split into tokens.

use std::ops::Range;

/// One `{{ … }}` that is no comment.
pub struct Action<'a> {
    pub span: Range<usize>,
    /// The delimiters, with their trim markers.
    pub open: &'static str,
    pub close: &'static str,
    pub tokens: Vec<&'a str>,
}

impl Action<'_> {
    pub fn keyword(&self) -> &str {
        self.tokens.first().copied().unwrap_or_default()
    }

    pub fn opens_a_block(&self) -> bool {
        matches!(self.keyword(), "if" | "with" | "range" | "define" | "block")
    }
}

/// `None` if the text is no template that Helm could parse.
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

/// A word takes in the fields that follow it, and so does a closing parenthesis.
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
        _ if is_word(first) => word(text),
        _ => return None,
    })
}

/// The function that a token names. That of `now.Unix` is `now`.
pub fn function(token: &str) -> Option<&str> {
    let name = token.split('.').next().filter(|name| name.starts_with(char::is_alphabetic))?;
    Some(name).filter(|name| !matches!(*name, "true" | "false" | "nil"))
}

/// The text of a string that has no escapes.
pub fn string(token: &str) -> Option<&str> {
    Some(&token.strip_prefix(['"', '`'])?[..token.len() - 2]).filter(|text| !text.contains('\\'))
}

/// For each action that opens a block, the position of its `end`.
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
