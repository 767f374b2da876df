//! This module parses and matches the paths in the user's rules. They are written as reports print them, and may
//! contain wildcards, as in `spec.containers[name=web].env[*]` or `**.caBundle`.

use std::str::FromStr;

use wildmatch::WildMatch;

use crate::manifest::{Path, Step};

/// One step of a path pattern.
#[derive(Debug)]
enum PatternPart {
    /// A key of a map, written as `key` or `["a.b/c"]`.
    Key(WildMatch),
    /// A list item with this name, written as `[name=web]`.
    Name(WildMatch),
    /// The list item at this position, written as `[0]`.
    Index(u32),
    /// Any list item, written as `[*]`.
    AnyItem,
    /// Any number of steps, even none, written as `**`.
    AnyDepth,
}

/// A path with wildcards, which matches a field and everything under it.
#[derive(Debug)]
pub struct PathPattern(Vec<PatternPart>);

impl PathPattern {
    /// Tells whether the pattern matches `path` itself or a field that contains it.
    pub fn matches(&self, path: &Path) -> bool {
        // `reached` holds each number of the path's steps that the parts so far can have matched, in rising order.
        let mut reached = vec![0];
        for part in &self.0 {
            reached = match part {
                PatternPart::AnyDepth => {
                    reached.first().map_or_else(Vec::new, |first| (*first..=path.0.len()).collect())
                }
                _ => reached
                    .into_iter()
                    .filter(|at| path.0.get(*at).is_some_and(|step| part.matches(step)))
                    .map(|at| at + 1)
                    .collect(),
            };
        }
        !reached.is_empty()
    }
}

impl PatternPart {
    fn matches(&self, step: &Step) -> bool {
        match (self, step) {
            (Self::Key(glob), Step::Key(text)) | (Self::Name(glob), Step::Item { name: Some(text), .. }) => {
                glob.matches(text)
            }
            (Self::Index(wanted), Step::Item { index, .. }) => wanted == index,
            (Self::AnyItem, Step::Item { .. }) => true,
            _ => false,
        }
    }
}

impl FromStr for PathPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.starts_with(['$', '/']) {
            return Err("write it as reports print it, such as spec.replicas");
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while !rest.is_empty() || parts.is_empty() {
            let part;
            (part, rest) = match rest.strip_prefix('[') {
                Some(inside) => bracketed(inside)?,
                None if parts.is_empty() => key(rest)?,
                None => key(rest.strip_prefix('.').ok_or("expected `.` or `[` after `]`")?)?,
            };
            parts.push(part);
        }
        Ok(Self(parts))
    }
}

/// Parses the bare key or `**` at the start of `text`, and returns it with the text that follows.
fn key(text: &str) -> Result<(PatternPart, &str), &'static str> {
    let (key, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
    match key {
        "" => Err("a key is empty"),
        "**" => Ok((PatternPart::AnyDepth, rest)),
        _ if key.contains([']', '"', '\'', '\\', ' ']) => {
            Err(r#"write a key with dots, spaces or quotes as ["a.b/c"]"#)
        }
        _ => Ok((PatternPart::Key(WildMatch::new(key)), rest)),
    }
}

/// Parses a step in brackets from the text after its `[`, and returns it with the text after its `]`.
fn bracketed(text: &str) -> Result<(PatternPart, &str), &'static str> {
    let named = text.strip_prefix("name=");
    let text = named.unwrap_or(text);
    let (part, rest) = if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let glob = WildMatch::new(&strings.next().and_then(Result::ok).ok_or("a quoted key is not closed")?);
        (if named.is_some() { PatternPart::Name(glob) } else { PatternPart::Key(glob) }, &text[strings.byte_offset()..])
    } else {
        let (inside, rest) = text.split_at(text.find(']').ok_or("`[` is not closed")?);
        let part = match inside {
            _ if named.is_some() && !inside.is_empty() => PatternPart::Name(WildMatch::new(inside)),
            "*" => PatternPart::AnyItem,
            _ => PatternPart::Index(
                inside.parse().map_err(|_| r#"brackets hold a position, `*`, name=NAME or a "quoted key""#)?,
            ),
        };
        (part, rest)
    };
    Ok((part, rest.strip_prefix(']').ok_or("`[` is not closed")?))
}
