//! YAML with the line of each node and with scalars as they are written, for files that people edit.

use std::collections::HashMap;
use std::rc::Rc;

use libyaml_safer::{EventData, ScalarStyle};

use super::yaml::{Builder, Error};

#[derive(Clone)]
pub struct Node {
    pub line: usize,
    /// Shared, so that aliases copy nothing.
    pub content: Rc<Content>,
}

pub enum Content {
    /// With the word that spells it, which may be meant as text.
    Null(String),
    Text(String),
    List(Vec<Node>),
    /// Keys and values in turn.
    Map(Vec<Node>),
}

/// The root of each document.
pub fn documents(text: &str) -> Result<Vec<Node>, Error> {
    nodes(&mut Builder::new(text), &mut HashMap::new(), 0)
}

fn nodes(events: &mut Builder, anchors: &mut HashMap<String, Rc<Content>>, depth: usize) -> Result<Vec<Node>, Error> {
    events.check_depth(depth)?;
    let mut found = Vec::new();
    loop {
        let (event, line) = (events.next()?, events.line);
        let (anchor, content) = match event {
            EventData::StreamEnd | EventData::SequenceEnd | EventData::MappingEnd => return Ok(found),
            EventData::Alias { anchor } => {
                (None, anchors.get(&anchor).cloned().ok_or_else(|| events.error("an alias names no anchor"))?)
            }
            EventData::Scalar { anchor, value, style, .. } => {
                let is_null = style == ScalarStyle::Plain && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                (anchor, Rc::new(if is_null { Content::Null(value) } else { Content::Text(value) }))
            }
            EventData::SequenceStart { anchor, .. } => {
                (anchor, Content::List(nodes(events, anchors, depth + 1)?).into())
            }
            EventData::MappingStart { anchor, .. } => (anchor, Content::Map(nodes(events, anchors, depth + 1)?).into()),
            _ => continue,
        };
        anchors.extend(anchor.map(|anchor| (anchor, Rc::clone(&content))));
        found.push(Node { line, content });
    }
}

impl Node {
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error { line: self.line, problem: problem.into() }
    }

    pub fn is_null(&self) -> bool {
        matches!(*self.content, Content::Null(_))
    }

    pub fn text(&self) -> Result<&str, Error> {
        match &*self.content {
            Content::Null(text) | Content::Text(text) => Ok(text),
            _ => Err(self.error("expected text")),
        }
    }

    pub fn items(&self) -> Result<&[Self], Error> {
        match &*self.content {
            Content::List(items) => Ok(items),
            Content::Null(_) => Ok(&[]),
            _ => Err(self.error("expected a list")),
        }
    }

    /// The value under each of `keys`. Any other key is an error, and so is one that is repeated.
    pub fn fields<const N: usize>(&self, keys: [&str; N]) -> Result<[Option<&Self>; N], Error> {
        let expected = keys.map(|key| format!("`{key}`")).join(", ");
        let Content::Map(entries) = &*self.content else {
            return Err(self.error(format!("expected a map with the keys {expected}")));
        };
        let mut values = [None; N];
        for [key, value] in entries.as_chunks().0 {
            let name = key.text()?;
            let at = keys.iter().position(|known| *known == name);
            let at = at.ok_or_else(|| key.error(format!("unknown field `{name}`, expected one of {expected}")))?;
            if values[at].replace(value).is_some() {
                return Err(key.error(format!("duplicate field `{name}`")));
            }
        }
        Ok(values)
    }
}
