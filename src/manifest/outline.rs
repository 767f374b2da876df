//! This module reads YAML files that people edit, such as the rules file. Unlike `yaml`, it keeps the line of each node
//! for error messages, and leaves scalars as the text that was written.

use std::collections::HashMap;
use std::rc::Rc;

use libyaml_safer::{EventData, ScalarStyle};

use super::yaml::{Builder, Error};

/// A YAML value together with the line on which it begins.
#[derive(Clone)]
pub struct YamlNode {
    /// The number of the line, counted from 1.
    pub line: usize,
    /// The value itself. It is shared, so that an alias copies nothing.
    pub content: Rc<Content>,
}

/// The value of a [`YamlNode`]. Numbers and booleans count as text.
pub enum Content {
    /// A null, with the word that spells it, such as `~` or `null`. The author may have meant that word as text.
    Null(String),
    Text(String),
    List(Vec<YamlNode>),
    /// A map, as one list in which keys and values alternate.
    Map(Vec<YamlNode>),
}

/// Returns the root node of each document in the text.
pub fn documents(text: &str) -> Result<Vec<YamlNode>, Error> {
    nodes(&mut Builder::new(text), &mut HashMap::new(), 0)
}

/// Reads nodes up to the end of the current list, map or stream.
fn nodes(
    events: &mut Builder,
    anchors: &mut HashMap<String, Rc<Content>>,
    depth: usize,
) -> Result<Vec<YamlNode>, Error> {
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
        if let Some(anchor) = anchor {
            anchors.insert(anchor, Rc::clone(&content));
        }
        found.push(YamlNode { line, content });
    }
}

impl YamlNode {
    /// Returns an error that points at the line of this node.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error { line: self.line, problem: problem.into() }
    }

    /// Tells whether the value is left out, or is an unquoted `~` or `null`.
    pub fn is_null(&self) -> bool {
        matches!(*self.content, Content::Null(_))
    }

    /// Returns a scalar as it was written, or an error if the node is a list or a map.
    pub fn text(&self) -> Result<&str, Error> {
        match &*self.content {
            Content::Null(text) | Content::Text(text) => Ok(text),
            _ => Err(self.error("expected text")),
        }
    }

    /// Returns the items of a list. A null counts as an empty list, and anything else is an error.
    pub fn items(&self) -> Result<&[Self], Error> {
        match &*self.content {
            Content::List(items) => Ok(items),
            Content::Null(_) => Ok(&[]),
            _ => Err(self.error("expected a list")),
        }
    }

    /// Returns the value that a map has under each of `keys`, or `None` for a key that it lacks. Any other key is an
    /// error, and so is a key that is repeated.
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
