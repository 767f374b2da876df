//! The traced render as evidence: a second fresh render, and the input of every hash call in it.
//!
//! A traced call prints its true result followed by a mark, `NOCHANGE.<call>.<input>.END`.
//! With the result first, a template that cuts the string short loses the mark and nothing else.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use base64::prelude::*;
use lazy_regex::regex;
use regex::{Captures, Regex};
use serde_json::Value;
use sha2::Digest;

use crate::manifest::release::Release;
use crate::manifest::{self, Manifest, Object, Path, Text};

pub const MARK_START: &str = "NOCHANGE.";
pub const MARK_END: &str = ".END";
pub const MARK_PATTERN: &str = r"NOCHANGE\.([0-9]+)\.([A-Za-z0-9+_=]*)\.END";
/// How far back the traced render's clock is set: far enough to move every part of a date.
pub const CLOCK_SHIFT_SECONDS: i64 = 400 * 86_400 + 3_661;
/// The salt and hash that end a bcrypt string.
pub const BCRYPT_TAIL: usize = 53;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Function {
    Sha256,
    Sha1,
    Bcrypt,
    Htpasswd,
}

impl Function {
    /// The digest in hex, for the functions that have no salt.
    pub fn digest(self, text: &str) -> Option<String> {
        match self {
            Self::Sha256 => Some(hex::encode(sha2::Sha256::digest(text))),
            Self::Sha1 => Some(hex::encode(sha1::Sha1::digest(text))),
            Self::Bcrypt | Self::Htpasswd => None,
        }
    }
}

/// A call in a template.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub function: Function,
    /// The length that the template cuts the digest to.
    pub cut: Option<usize>,
    pub place: String,
}

/// What one call hashed, and what it printed.
#[derive(Debug, Clone)]
pub struct Mark {
    pub call: Call,
    pub input: String,
    pub output: String,
}

#[derive(Clone)]
pub struct Trace {
    calls: Vec<Call>,
    /// The templates and `values.yaml` of the chart and its subcharts before they were rewritten, by path.
    pub templates: Vec<(String, String)>,
    /// For each object of the true render, by position: the same in this render, without and with marks.
    seconds: HashMap<usize, (Arc<Object>, Arc<Object>)>,
    /// Every call that ran, by its result.
    marks: HashMap<String, Mark>,
    /// When the true render began, and when this one ended.
    pub period: (jiff::Zoned, jiff::Zoned),
    /// False where the render cannot show what an upgrade would draw anew.
    pub shows_regeneration: bool,
    /// Whether the second render is made up from the deployed values, for want of a chart. It then proves nothing.
    pub is_presumed: bool,
}

impl Trace {
    pub fn new(
        rendered: &Manifest,
        traced: &Release,
        calls: Vec<Call>,
        templates: Vec<(String, String)>,
        period: (jiff::Zoned, jiff::Zoned),
    ) -> Option<Self> {
        let shows_regeneration = traced.chart.is_some();
        let mut trace = Self {
            calls,
            templates,
            seconds: HashMap::new(),
            marks: HashMap::new(),
            period,
            shows_regeneration,
            is_presumed: false,
        };
        let marked = traced.objects(Some(rendered));
        let mut marks = Vec::new();
        let texts: Vec<String> =
            marked.documents.iter().map(|document| trace.resolve(&document.text, &mut marks)).collect();
        let resolved = marked.documents.iter().zip(&texts).map(|(document, body)| Text {
            source: &document.source,
            body,
            ..Text::default()
        });
        let clean = Manifest::from_documents(resolved, &marked.namespace, Some(&marked));
        if clean.objects.len() != marked.objects.len() {
            return None;
        }
        let position_of = manifest::partners(rendered, &clean);
        for ((position, second), with_marks) in position_of.into_iter().zip(clean.objects).zip(marked.objects) {
            trace.seconds.extend(position.map(|position| (position, (second, with_marks))));
        }
        trace.marks = marks.into_iter().map(|mark| (mark.output.clone(), mark)).collect();
        Some(trace)
    }

    /// `second` has the objects of the true render in their positions.
    pub fn presumed(
        second: Manifest,
        marks: Vec<Mark>,
        templates: Vec<(String, String)>,
        period: (jiff::Zoned, jiff::Zoned),
    ) -> Self {
        Self {
            calls: Vec::new(),
            templates,
            seconds: second.objects.into_iter().map(|object| (object.clone(), object)).enumerate().collect(),
            marks: marks.into_iter().map(|mark| (mark.output.clone(), mark)).collect(),
            period,
            shows_regeneration: true,
            is_presumed: true,
        }
    }

    /// The counterpart in this render of an object of the true render.
    pub fn second(&self, position: usize) -> Option<&Object> {
        self.seconds.get(&position).map(|(second, _)| &**second)
    }

    pub fn second_tree(&self, position: usize) -> Option<Value> {
        self.second(position).map(Object::stored_tree)
    }

    /// The calls whose results stand in a field.
    pub fn marks_at(&self, position: usize, path: &Path) -> Vec<Mark> {
        let mut marks = Vec::new();
        let tree = self.seconds.get(&position).map(|(_, marked)| marked.stored_tree());
        if let Some(text) = tree.as_ref().and_then(|tree| path.get(tree)?.as_str()) {
            self.resolve(text, &mut marks);
        }
        marks
    }

    /// Whether a call printed into a field, even if the chart has since made its mark unreadable.
    pub fn is_marked_at(&self, position: usize, path: &Path) -> bool {
        let differ = |(clean, marked): &(Arc<Object>, Arc<Object>)| {
            path.get(&clean.stored_tree()) != path.get(&marked.stored_tree())
        };
        self.seconds.get(&position).is_some_and(differ)
    }

    /// The password behind a bcrypt hash of this render.
    pub fn password_of(&self, hash: &str) -> Option<&str> {
        Some(self.input_of(hash.get(hash.len().checked_sub(BCRYPT_TAIL)?..)?)?.1)
    }

    pub fn input_of(&self, result: &str) -> Option<(Function, &str)> {
        self.marks.get(result).map(|mark| (mark.call.function, mark.input.as_str()))
    }

    pub fn passwords(&self) -> impl Iterator<Item = &str> {
        let salted =
            self.marks.values().filter(|mark| matches!(mark.call.function, Function::Bcrypt | Function::Htpasswd));
        salted.map(|mark| mark.input.as_str())
    }

    /// `text` as the unchanged chart would have printed it. Marks may hide in base64.
    fn resolve(&self, text: &str, marks: &mut Vec<Mark>) -> String {
        static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(MARK_PATTERN).expect("a valid pattern"));

        let (mut plain, mut done) = (String::with_capacity(text.len()), 0);
        for found in MARK.captures_iter(text) {
            let whole = found.get_match();
            plain.push_str(&text[std::mem::replace(&mut done, whole.end())..whole.start()]);
            marks.extend(self.read_mark(&found, &mut plain));
        }
        plain.push_str(&text[done..]);
        let resolve_encoded = |found: &Captures| {
            let resolved = decode(&found[0])
                .and_then(|inner| Some(self.resolve(&inner, marks)).filter(|resolved| *resolved != inner));
            resolved.map_or_else(|| found[0].to_owned(), |resolved| BASE64_STANDARD.encode(resolved))
        };
        regex!("[A-Za-z0-9+/]{24,}={0,2}").replace_all(&plain, resolve_encoded).into_owned()
    }

    /// Reads the mark that follows `before`, and corrects a digest there that covered encoded marks.
    fn read_mark(&self, found: &Captures, before: &mut String) -> Option<Mark> {
        let call = self.calls.get(found[1].parse::<usize>().ok()?)?.clone();
        let input = self.resolve(&decode(&found[2].replace('_', "/"))?, &mut Vec::new());
        let mut digest = call.function.digest(&input);
        if let (Some(digest), Some(cut)) = (&mut digest, call.cut) {
            digest.truncate(cut);
        }
        let start = before.len().checked_sub(digest.as_ref().map_or(BCRYPT_TAIL, String::len))?;
        let printed = before.get(start..)?.to_owned();
        let output = digest.unwrap_or(printed);
        before.replace_range(start.., &output);
        Some(Mark { call, input, output })
    }
}

fn decode(base64: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(base64).ok()?).ok()
}
