//! This module finds the objects that a hashed text *covers*. A text covers objects only if it is nothing but whole
//! objects of the render, whole blocks of their data, or a single data value. Anything more could hide a real change.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::{
    self, DATA_BLOCKS, Id, Judged, Object, Path, Position, decode_data, fold_string_data, walk, yaml,
};
use crate::verdict::facts::Facts;
use crate::verdict::finding::Change;
use crate::verdict::ruling::Rule;

/// The objects that a hashed text consists of. `M` says which manifest their positions refer to.
pub struct Cover<M = Judged> {
    pub objects: Vec<Position<M>>,
    /// True if the text is just one value from the objects' data, which is weaker evidence that it came from them.
    pub single_value: bool,
}

impl<M: PartialEq> Cover<M> {
    /// Returns a cover with no objects yet.
    pub fn empty() -> Self {
        Self { objects: Vec::new(), single_value: false }
    }

    /// Adds an object, unless the cover has it already.
    pub fn add(&mut self, object: Position<M>) {
        if !self.objects.contains(&object) {
            self.objects.push(object);
        }
    }
}

/// Tells whether the text is one that any chart could print, such as `{}`, and that therefore identifies no object.
pub fn is_constant(text: &str) -> bool {
    matches!(text.trim(), "" | "{}" | "[]" | "null" | "map[]" | "\"\"" | "true" | "false" | "<nil>")
}

/// The objects of the new manifest, prepared for matching hashed texts against them.
pub struct Coverage<'a> {
    facts: &'a Facts,
    changes: &'a [Change],
    /// The Secrets and ConfigMaps, parsed as the API server would store them.
    with_data: Vec<(Position<Judged>, Value)>,
}

impl<'a> Coverage<'a> {
    /// Parses the Secrets and ConfigMaps of the new manifest. `changes` shows which fields the user ignores.
    pub fn new(facts: &'a Facts, changes: &'a [Change]) -> Self {
        let with_data = facts.new.with_positions().filter(|(_, object)| object.id.has_data());
        Self { facts, changes, with_data: with_data.map(|(at, object)| (at, object.stored_tree())).collect() }
    }

    fn object(&self, at: Position<Judged>) -> &Object {
        &self.facts.new.objects[at.index()]
    }

    /// Returns the objects that `text` consists of, or `None` if it is constant or contains anything else.
    pub fn cover(&self, text: &str) -> Option<Cover> {
        // Helm removes `<no value>` from its output, but only after the template has hashed it.
        let text = text.replace("<no value>", "");
        if is_constant(&text) {
            return None;
        }
        // A block of YAML has the same value with either line ending.
        let as_parsed = || self.as_single_value(&text.replace("\r\n", "\n"));
        self.as_documents(&text).or_else(|| self.as_single_value(&text)).or_else(as_parsed)
    }

    /// Reads `text` as YAML documents, and returns the objects that they match, if each is an object or an object's
    /// data.
    fn as_documents(&self, text: &str) -> Option<Cover> {
        let mut cover = Cover::empty();
        for chunk in manifest::documents(text).flat_map(|document| split_at_repeated_keys(document.body)) {
            let tree = yaml::parse(chunk).ok()?;
            if !self.comments_are_rendered(chunk, &tree) {
                return None;
            }
            if !is_constant(&tree.to_string()) {
                self.add_tree(tree, &mut cover)?;
            }
        }
        (!cover.objects.is_empty() && !text.contains("# Source: ")).then_some(cover)
    }

    /// Adds the objects that one parsed document matches to `cover`. Returns `None` if it matches none.
    fn add_tree(&self, mut tree: Value, cover: &mut Cover) -> Option<()> {
        if tree["kind"] == "List"
            && let Some(items) = tree["items"].as_array()
        {
            return items.iter().try_for_each(|item| self.add_tree(item.clone(), cover));
        }
        let matching: Vec<_> = match Id::of(&tree, &self.facts.new.namespace) {
            Some(id) => {
                if id.is_secret() {
                    fold_string_data(&mut tree);
                }
                let same_id = self.facts.new.with_positions().filter(|(_, object)| object.id == id);
                same_id.filter(|(at, it)| self.matches(*at, &it.stored_tree(), &tree)).map(|(at, _)| at).collect()
            }
            // Where several objects hold the same data, the text may be that of any of them.
            None => {
                let map = tree.as_object()?;
                self.with_data
                    .iter()
                    .filter(|(at, stored)| self.matches_data(*at, stored, map))
                    .map(|(at, _)| *at)
                    .collect()
            }
        };
        matching.iter().for_each(|at| cover.add(*at));
        (!matching.is_empty()).then_some(())
    }

    /// Tells whether the trees differ at most in fields that the user ignores, and in the newlines that end a value.
    /// Helm trims a document only after the template has hashed it, which shortens a `|+` block at its end.
    fn matches(&self, at: Position<Judged>, rendered: &Value, hashed: &Value) -> bool {
        let is_ignored = |path: &Path| {
            self.changes[at].findings.iter().any(|finding| finding.falls_under(Rule::Ignored) && finding.path() == path)
        };
        let id = &self.object(at).id;
        let is_trimmed = |Difference { path, old, new }: &Difference| {
            let [old, new] =
                [old, new].map(|it| it.as_ref().filter(|it| it.is_string()).map(|it| id.text_at(path, it)));
            old.zip(new).is_some_and(|(old, new)| old.trim_end_matches('\n') == new.trim_end_matches('\n'))
        };
        let found = differences(rendered, hashed, ItemMatching::ByName);
        found.iter().all(|it| is_trimmed(it) || (it.new.is_some() && is_ignored(&it.path)))
    }

    /// Tells whether `map` is the object's whole data. It may be the bare entries, or have them under a key such as
    /// `data`, with other whole fields of the object beside it.
    fn matches_data(&self, at: Position<Judged>, stored: &Value, map: &Map<String, Value>) -> bool {
        let under_its_key =
            DATA_BLOCKS.iter().any(|block| map.get(*block).is_some_and(|data| !is_constant(&data.to_string())));
        let bare = DATA_BLOCKS.map(|block| json!({block: map}));
        let mut candidates = under_its_key.then(|| Value::Object(map.clone())).into_iter().chain(bare);
        candidates.any(|mut candidate| {
            if self.object(at).id.is_secret() {
                fold_string_data(&mut candidate);
            }
            let keys = candidate.as_object().into_iter().flatten().map(|(key, _)| key);
            let same_fields: Option<_> = keys.map(|key| Some((key.clone(), stored.get(key)?.clone()))).collect();
            same_fields.is_some_and(|fields| self.matches(at, &Value::Object(fields), &candidate))
        })
    }

    /// Returns the Secrets and ConfigMaps that have `text` as one of their values, as it is written or decoded.
    fn as_single_value(&self, text: &str) -> Option<Cover> {
        let has_text = |(at, tree): &&(Position<Judged>, Value)| {
            DATA_BLOCKS.iter().any(|block| {
                let mut values = tree[block].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
                values.any(|value| {
                    value == text
                        || decode_data(&self.object(*at).id, block, value).trim_ascii() == text.trim().as_bytes()
                })
            })
        };
        let objects: Vec<_> = self.with_data.iter().filter(has_text).map(|(at, _)| *at).collect();
        (!objects.is_empty()).then_some(Cover { objects, single_value: true })
    }

    /// Tells whether every comment in `chunk` is also in the new manifest. A comment that only the hashed text has
    /// could carry anything, such as the version of an object outside the release.
    fn comments_are_rendered(&self, chunk: &str, tree: &Value) -> bool {
        let mut strings = Vec::new();
        walk("", tree, &mut |_, value| strings.extend(value.as_str().filter(|text| text.contains('#'))));
        let tails = chunk.lines().filter_map(|line| line.find('#').map(|at| line[at..].trim_end()));
        tails.into_iter().all(|tail| {
            let in_a_string =
                || strings.iter().any(|text| text.contains(tail.strip_suffix(['"', '\'']).unwrap_or(tail)));
            in_a_string() || self.facts.new.documents.iter().any(|document| document.text.contains(tail))
        })
    }
}

/// Splits a document wherever a top-level key repeats. Templates join files with no `---` between them, and a parser
/// would let the later file hide the earlier one.
fn split_at_repeated_keys(text: &str) -> Vec<&str> {
    let (mut chunks, mut seen, mut start, mut at) = (Vec::new(), HashSet::new(), 0, 0);
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let indent = text.lines().find(is_content).map_or(0, |line| line.len() - line.trim_start().len());
    for line in text.split_inclusive('\n') {
        let at_top = line.len() - line.trim_start().len() == indent && !line.trim_start().starts_with(['#', '-']);
        if at_top && let Some((key, _)) = line.split_once(':') {
            let key = key.trim().trim_matches(['"', '\'']);
            if !seen.insert(key) {
                chunks.push(&text[std::mem::replace(&mut start, at)..at]);
                seen = HashSet::from([key]);
            }
        }
        at += line.len();
    }
    chunks.push(&text[start..]);
    chunks
}
