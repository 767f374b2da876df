//! The actions of a Go template, split just far enough to find calls.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq)]
pub struct Token<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

/// The tokens of each `{{ … }}`. Comments, and text that only looks like an action, give none.
pub fn actions(template: &str) -> Vec<Vec<Token<'_>>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(offset) = template[at..].find("{{") {
        at += offset + 2;
        let rest = &template[at..];
        if rest.trim_start_matches('-').trim_start().starts_with("/*") {
            at += rest.find("*/").unwrap_or(0);
        } else if let Some((tokens, end)) = action(template, at + usize::from(rest.starts_with("- "))) {
            found.push(tokens);
            at = end;
        }
    }
    found
}

fn action(template: &str, mut at: usize) -> Option<(Vec<Token<'_>>, usize)> {
    let mut tokens = Vec::new();
    loop {
        let rest = template[at..].trim_start();
        at = template.len() - rest.len();
        if let Some(after) = rest.strip_prefix("}}").or_else(|| rest.strip_prefix("-}}")) {
            return Some((tokens, template.len() - after.len()));
        }
        let length = token_length(rest)?;
        tokens.push(Token { text: &rest[..length], span: at..at + length });
        at += length;
    }
}

fn token_length(text: &str) -> Option<usize> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let first = text.chars().next()?;
    let rest = &text[first.len_utf8()..];
    Some(match first {
        '(' | ')' | '|' | ',' | '=' => 1,
        ':' if rest.starts_with('=') => 2,
        '`' => rest.find('`')? + 2,
        // A string inside a double-quoted YAML value.
        '\\' if rest.starts_with('"') => rest.find("\\\"")? + 3,
        '"' | '\'' => {
            let mut escaped = false;
            let ends = |c: char| {
                let ends = c == first && !escaped;
                escaped = c == '\\' && !escaped;
                ends
            };
            rest.find(ends)? + 2
        }
        _ if is_word(first) || matches!(first, '.' | '$' | '-' | '+') => {
            first.len_utf8() + rest.find(|c| !is_word(c)).unwrap_or(rest.len())
        }
        _ => return None,
    })
}
