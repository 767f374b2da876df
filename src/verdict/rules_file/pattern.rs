//! Paths with wildcards, written as reports print them.

use std::str::FromStr;

use wildmatch::WildMatch;

use crate::manifest::{Path, Step};

#[derive(Debug)]
enum Part {
    Key(WildMatch),
    Name(WildMatch),
    Index(u32),
    AnyItem,
    AnyDepth,
}

/// Matches a field and all that is under it.
#[derive(Debug)]
pub struct Pattern(Vec<Part>);

impl Pattern {
    pub fn matches(&self, path: &Path) -> bool {
        // The positions in the path that the parts so far can lead to.
        let mut reached = vec![0];
        for part in &self.0 {
            reached = match part {
                Part::AnyDepth => reached.first().map_or_else(Vec::new, |first| (*first..=path.0.len()).collect()),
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

impl Part {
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

impl FromStr for Pattern {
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

fn key(text: &str) -> Result<(Part, &str), &'static str> {
    let (key, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
    match key {
        "" => Err("a key is empty"),
        "**" => Ok((Part::AnyDepth, rest)),
        _ if key.contains([']', '"', '\'', '\\', ' ']) => {
            Err(r#"write a key with dots, spaces or quotes as ["a.b/c"]"#)
        }
        _ => Ok((Part::Key(WildMatch::new(key)), rest)),
    }
}

fn bracketed(text: &str) -> Result<(Part, &str), &'static str> {
    let named = text.strip_prefix("name=");
    let text = named.unwrap_or(text);
    let (part, rest) = if text.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(text).into_iter::<String>();
        let glob = WildMatch::new(&strings.next().and_then(Result::ok).ok_or("a quoted key is not closed")?);
        (if named.is_some() { Part::Name(glob) } else { Part::Key(glob) }, &text[strings.byte_offset()..])
    } else {
        let (inside, rest) = text.split_at(text.find(']').ok_or("`[` is not closed")?);
        let part = match inside {
            _ if named.is_some() && !inside.is_empty() => Part::Name(WildMatch::new(inside)),
            "*" => Part::AnyItem,
            _ => Part::Index(
                inside.parse().map_err(|_| r#"brackets hold a position, `*`, name=NAME or a "quoted key""#)?,
            ),
        };
        (part, rest)
    };
    Ok((part, rest.strip_prefix(']').ok_or("`[` is not closed")?))
}
