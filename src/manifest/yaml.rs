//! This module parses one YAML document into a JSON tree, and reads it as Kubernetes does. It builds the tree from the
//! events of `libyaml-safer`, and the rest of the plugin does not call that parser directly.

use std::collections::HashMap;
use std::io::{BufReader, Chain, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::prelude::*;
use libyaml_safer::{EventData, Parser, ScalarStyle};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::scalar;

/// The deepest nesting that a document may have, so that recursion over its tree cannot overflow the stack.
pub const MAX_DEPTH: usize = 256;
/// The most nodes that anchors and aliases may copy in one document. Without a limit, a small text could fill the
/// memory.
const MAX_COPIED_NODES: usize = 1_000_000;
/// The most bytes of text that anchors and aliases may copy in one document.
const MAX_COPIED_BYTES: usize = 64 << 20;

/// The reason why a document cannot be read, with the line. It never quotes the document, which may be a Secret.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Error {
    pub line: usize,
    pub problem: String,
}

/// A parsed document whose top-level `items` are kept as JSON text, so that a long list costs little memory.
pub struct Parsed {
    /// The document's tree. If `items` is set, the tree's own `items` field is missing or out of date.
    pub root: Value,
    /// The JSON text of each entry of the top-level `items`, if that is a list which was kept apart from the tree.
    pub items: Option<Vec<String>>,
    /// The first line at which an object has its `kind` or `metadata` a second time. That happens if the `---` between
    /// two objects is missing.
    pub joined_at: Option<usize>,
}

impl Parsed {
    /// Returns the whole tree, with the items put back in.
    pub fn into_tree(mut self) -> Value {
        if let Some(items) = self.items {
            self.root["items"] = items.iter().map(|item| from_canonical(item)).collect();
        }
        self.root
    }
}

/// Parses one document into a tree. A text that is empty or has only comments gives null.
pub fn parse(text: &str) -> Result<Value, Error> {
    parse_document(text).map(Parsed::into_tree)
}

/// Parses one document like [`parse`], but keeps its top-level `items` apart as text.
pub fn parse_document(text: &str) -> Result<Parsed, Error> {
    Builder::new(text).document()
}

/// Returns the tree for JSON text that one of this module's trees was printed as. It panics if the text is not JSON.
pub fn from_canonical(json: &str) -> Value {
    let mut reader = serde_json::Deserializer::from_str(json);
    reader.disable_recursion_limit();
    Value::deserialize(&mut reader).expect("canonical text is JSON")
}

/// The size of a tree, which is counted against the limits whenever an anchor or an alias copies the tree.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    fn of(value: &Value) -> Self {
        let add = |sum: Self, (key, child): (usize, &Value)| {
            let child = Self::of(child);
            Self {
                nodes: sum.nodes + child.nodes,
                bytes: sum.bytes + key + child.bytes,
                depth: sum.depth.max(child.depth + 1),
            }
        };
        let leaf = Self { nodes: 1, bytes: value.as_str().map_or(0, str::len), depth: 0 };
        match value {
            Value::Array(items) => items.iter().map(|item| (0, item)).fold(leaf, add),
            Value::Object(map) => map.iter().map(|(key, item)| (key.len(), item)).fold(leaf, add),
            _ => leaf,
        }
    }
}

/// A YAML parser with the state that it takes to build a tree from its events. `outline` uses it only for the events.
pub(super) struct Builder<'a> {
    parser: Parser<BufReader<Chain<&'a [u8], &'static [u8]>>>,
    /// The line on which the latest event began, counted from 1.
    pub line: usize,
    anchors: HashMap<String, (Value, Size)>,
    /// The total that anchors and aliases have copied so far.
    copied: Size,
    joined_at: Option<usize>,
    items: Option<Vec<String>>,
}

impl<'a> Builder<'a> {
    /// Returns a builder that is at the start of the text.
    pub fn new(text: &'a str) -> Self {
        // Kubernetes' reader adds a newline to a last line that has none. That changes the value of a block scalar at
        // the end of the text, so we add it too.
        let end: &[u8] = if text.ends_with('\n') { b"" } else { b"\n" };
        let mut parser = Parser::new();
        parser.set_input(BufReader::new(text.as_bytes().chain(end)));
        Self { parser, line: 1, anchors: HashMap::new(), copied: Size::default(), joined_at: None, items: None }
    }

    /// Returns an error that points at the line of the latest event.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error { line: self.line, problem: problem.into() }
    }

    /// Returns an error if `depth` is more than [`MAX_DEPTH`].
    pub fn check_depth(&self, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        Ok(())
    }

    /// Returns the parser's next event, and notes its line.
    pub fn next(&mut self) -> Result<EventData, Error> {
        // The parser panics on a few malformed inputs, such as `[!!str, b]`.
        let parsed =
            catch_unwind(AssertUnwindSafe(|| self.parser.parse())).map_err(|_| self.error("malformed YAML"))?;
        let event = parsed.map_err(|error| Error {
            line: error.problem_mark().map_or(self.line, |mark| mark.line as usize + 1),
            problem: error.problem().to_owned(),
        })?;
        self.line = event.start_mark.line as usize + 1;
        Ok(event.data)
    }

    /// Reads the whole text, which may hold at most one document.
    fn document(mut self) -> Result<Parsed, Error> {
        let mut root = None;
        loop {
            match self.next()? {
                EventData::StreamEnd => {
                    return Ok(Parsed { root: root.unwrap_or_default(), items: self.items, joined_at: self.joined_at });
                }
                EventData::DocumentStart { .. } if root.is_some() => {
                    return Err(self.error("text after the document's end"));
                }
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } | EventData::DocumentEnd { .. } => {}
                first => root = Some(self.node(first, 1)?),
            }
        }
    }

    /// Reads the value that begins with the event `first`.
    fn node(&mut self, first: EventData, depth: usize) -> Result<Value, Error> {
        self.check_depth(depth)?;
        let (anchor, value) = match first {
            EventData::Alias { anchor } => return self.alias(&anchor, depth),
            EventData::Scalar { anchor, tag, value, style, .. } => (anchor, self.scalar(value, tag.as_deref(), style)?),
            EventData::SequenceStart { anchor, .. } => (anchor, Value::Array(self.sequence(depth, |item| item)?)),
            EventData::MappingStart { anchor, .. } => (anchor, Value::Object(self.mapping(depth)?)),
            _ => return Err(self.error("malformed YAML")),
        };
        if let Some(anchor) = anchor {
            let size = Size::of(&value);
            self.charge(size)?;
            self.anchors.insert(anchor, (value.clone(), size));
        }
        Ok(value)
    }

    /// Adds a copy of this size to the total, and fails if that passes a limit.
    fn charge(&mut self, size: Size) -> Result<(), Error> {
        self.copied.nodes += size.nodes;
        self.copied.bytes += size.bytes;
        if self.copied.nodes > MAX_COPIED_NODES || self.copied.bytes > MAX_COPIED_BYTES {
            let megabytes = MAX_COPIED_BYTES >> 20;
            return Err(
                self.error(format!("aliases expand past the limit of {MAX_COPIED_NODES} nodes or {megabytes} MiB"))
            );
        }
        Ok(())
    }

    fn alias(&mut self, anchor: &str, depth: usize) -> Result<Value, Error> {
        let size = self.anchors.get(anchor).ok_or_else(|| self.error("an alias names no anchor"))?.1;
        self.check_depth(depth + size.depth)?;
        self.charge(size)?;
        Ok(self.anchors[anchor].0.clone())
    }

    /// Returns the value of a scalar. Its tag decides the type if it has one. Otherwise a quoted or block scalar is a
    /// string, and the spelling decides for a plain one.
    fn scalar(&self, text: String, tag: Option<&str>, style: ScalarStyle) -> Result<Value, Error> {
        let resolve = || scalar::resolve(&text).ok_or_else(|| self.error("infinity and NaN have no JSON form"));
        let typed = |fits: fn(&Value) -> bool| {
            Some(resolve()?).filter(fits).ok_or_else(|| self.error("a value does not fit its tag"))
        };
        match tag.map(|tag| tag.strip_prefix("tag:yaml.org,2002:")) {
            None if style == ScalarStyle::Plain => resolve(),
            Some(Some("int")) => typed(Value::is_i64),
            Some(Some("float")) => typed(Value::is_number),
            Some(Some("bool")) => typed(Value::is_boolean),
            Some(Some("null")) => typed(Value::is_null),
            Some(Some("binary")) => {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok();
                let decoded = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
                decoded.map(Value::String).ok_or_else(|| self.error("a !!binary value is not base64 of text"))
            }
            _ => Ok(Value::String(text)),
        }
    }

    /// Reads the items of a list up to its end, and keeps what `convert` makes of each.
    fn sequence<T>(&mut self, depth: usize, convert: impl Fn(Value) -> T) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(items),
                first => items.push(convert(self.node(first, depth + 1)?)),
            }
        }
    }

    /// Reads the entries of a map up to its end. If a key is repeated, its last value counts.
    fn mapping(&mut self, depth: usize) -> Result<Map<String, Value>, Error> {
        let mut map = Map::new();
        loop {
            let key = match self.next()? {
                EventData::MappingEnd => return Ok(map),
                first if is_merge_key(&first) => {
                    self.merge(&mut map, depth)?;
                    continue;
                }
                first => self.key(first, depth)?,
            };
            if matches!(&*key, "kind" | "metadata") && map.contains_key(&key) && map.contains_key("apiVersion") {
                self.joined_at.get_or_insert(self.line);
            }
            let first = self.next()?;
            if depth == 1 && key == "items" {
                self.items = None;
                if matches!(first, EventData::SequenceStart { anchor: None, .. }) {
                    self.items = Some(self.sequence(depth + 1, |item| item.to_string())?);
                    continue;
                }
            }
            map.insert(key, self.node(first, depth + 1)?);
        }
    }

    /// Reads the key of a map. A boolean or a number becomes a string, as JSON requires.
    fn key(&mut self, first: EventData, depth: usize) -> Result<String, Error> {
        match self.node(first, depth + 1)? {
            Value::String(text) => Ok(text),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            _ => Err(self.error("a key is null, a list or a map")),
        }
    }

    /// Reads the value of a `<<` key, and merges its entries into `map`. As in Kubernetes, and unlike in the YAML
    /// specification, they overwrite the keys that came before.
    fn merge(&mut self, map: &mut Map<String, Value>, depth: usize) -> Result<(), Error> {
        let first = self.next()?;
        let sources = match self.node(first, depth + 1)? {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else { return Err(self.error("`<<` takes a map or a list of maps")) };
            if depth == 1 && source.contains_key("items") {
                self.items = None;
            }
            map.extend(source);
        }
        Ok(())
    }
}

/// Tells whether the event is YAML's merge key `<<`, and not a string with the same text.
fn is_merge_key(event: &EventData) -> bool {
    let EventData::Scalar { value, tag, style, .. } = event else { return false };
    value == "<<" && tag.as_deref().map_or(*style == ScalarStyle::Plain, |tag| tag == "!" || tag.ends_with(":merge"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn keys_merges_and_tags_follow_kubernetes() {
        for (text, expected) in [
            ("{on: a, 0x10: b}", json!({"true": "a", "16": "b"})),
            ("{a: {x: 1}, a: {z: 2}}", json!({"a": {"z": 2}})),
            ("[&b {a: 1}, {<<: *b, a: 2}, {a: 2, <<: *b}]", json!([{"a": 1}, {"a": 2}, {"a": 1}])),
            ("{<<: [{a: 1}, {a: 2}], \"<<\": 3}", json!({"a": 1, "<<": 3})),
            ("[!!str 1, !foo 1, !!int \"1\", !!binary aGk=, 'yes']", json!(["1", "1", 1, "hi", "yes"])),
            ("a: |\n  hi  ", json!({"a": "hi  \n"})),
            ("{items: [1], items: 2}", json!({"items": 2})),
            ("{items: [1], <<: {items: [2]}}", json!({"items": [2]})),
            ("# nothing", json!(null)),
        ] {
            assert_eq!(parse(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn malformed_text_is_an_error() {
        for text in ["[!!str, b]", "a: 1\n...\nb: 2", "{a: 1} b", "a: *b", "a: .inf", "? [a]\n: b", "a: &a [*a]"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn bombs_meet_a_stated_limit() {
        let laughs = (1..12).fold("a0: &a0 [x]\n".to_owned(), |text, level| {
            format!("{text}a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))
        });
        let long_copies = format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100));
        let deep_aliases = (1..300)
            .fold("a0: &a0 x\n".to_owned(), |text, level| format!("{text}a{level}: &a{level} [*a{}]\n", level - 1));
        for text in [laughs, long_copies, deep_aliases, "[".repeat(100_000)] {
            assert!(parse(&text).unwrap_err().problem.contains("limit"));
        }
    }
}
