//! Whether hashed text is nothing but whole objects or whole data blocks of the render.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::manifest::diff::{Items, differences};
use crate::manifest::{self, DATA_BLOCKS, Id, Object, Path, decode_data, fold_string_data, walk, yaml};
use crate::verdict::facts::Facts;
use crate::verdict::finding::{Change, Finding};
use crate::verdict::ruling::Rule;

#[derive(Default)]
pub struct Cover {
    /// Positions in the manifest, which for the render are those of its changes too.
    pub objects: Vec<usize>,
    pub single_value: bool,
    /// The text differs from the objects, in fields that differ on every render.
    pub redrawn: bool,
}

impl Cover {
    pub fn add(&mut self, object: usize) {
        if !self.objects.contains(&object) {
            self.objects.push(object);
        }
    }
}

/// Text that any chart could print, and that so names no object.
pub fn is_constant(text: &str) -> bool {
    matches!(text.trim(), "" | "{}" | "[]" | "null" | "map[]" | "\"\"" | "true" | "false" | "<nil>")
}

pub struct Coverage<'a> {
    facts: &'a Facts,
    changes: &'a [Change],
    /// The Secrets and ConfigMaps, parsed.
    with_data: Vec<(usize, Value)>,
}

impl<'a> Coverage<'a> {
    pub fn new(facts: &'a Facts, changes: &'a [Change]) -> Self {
        let with_data = facts.new.objects.iter().enumerate().filter(|(_, object)| object.id.holds_data());
        Self { facts, changes, with_data: with_data.map(|(at, object)| (at, object.stored_tree())).collect() }
    }

    fn object(&self, at: usize) -> &Object {
        &self.facts.new.objects[at]
    }

    pub fn cover(&self, text: &str) -> Option<Cover> {
        // Helm removes this from its output, but only after the template has hashed it.
        let text = text.replace("<no value>", "");
        if is_constant(&text) {
            return None;
        }
        self.as_documents(&text).or_else(|| self.as_single_value(&text))
    }

    fn as_documents(&self, text: &str) -> Option<Cover> {
        let mut cover = Cover::default();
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

    fn add_tree(&self, mut tree: Value, cover: &mut Cover) -> Option<()> {
        if let Some(items) = tree["items"].as_array().filter(|_| tree["kind"] == "List") {
            return items.iter().try_for_each(|item| self.add_tree(item.clone(), cover));
        }
        let matching: Vec<(usize, bool)> = match Id::of(&tree, &self.facts.new.namespace) {
            Some(id) => {
                if id.is_secret() {
                    fold_string_data(&mut tree);
                }
                let same_id = (0..self.facts.new.objects.len()).filter(|at| self.object(*at).id == id);
                same_id.filter_map(|at| Some((at, self.matches(at, &self.object(at).stored_tree(), &tree)?))).collect()
            }
            // Where several objects hold the same data, the text may be that of any of them.
            None => {
                let map = tree.as_object()?;
                self.with_data
                    .iter()
                    .filter_map(|(at, stored)| Some((*at, self.matches_data(*at, stored, map)?)))
                    .collect()
            }
        };
        cover.redrawn |= matching.iter().all(|(_, redrawn)| *redrawn);
        matching.iter().for_each(|(at, _)| cover.add(*at));
        (!matching.is_empty()).then_some(())
    }

    /// `Some` if the trees differ in volatile fields at most, with whether they do.
    fn matches(&self, at: usize, rendered: &Value, hashed: &Value) -> Option<bool> {
        let found = differences(rendered, hashed, Items::ByName);
        let explained =
            found.iter().all(|difference| difference.new.is_some() && self.is_volatile(at, &difference.path));
        explained.then_some(!found.is_empty())
    }

    /// Whether the field differs between the renders, or the user has said that it may.
    fn is_volatile(&self, at: usize, path: &Path) -> bool {
        let is_ignored = |finding: &Finding| finding.falls_under(Rule::Ignored) && finding.path() == path;
        let second = self.facts.trace.as_ref().and_then(|trace| trace.second_tree(at));
        second.is_some_and(|second| path.get(&second) != path.get(&self.object(at).stored_tree()))
            || self.changes[at].findings.iter().any(is_ignored)
    }

    /// Reads `map` as the object's data, bare or under its key with other whole fields beside it.
    fn matches_data(&self, at: usize, stored: &Value, map: &Map<String, Value>) -> Option<bool> {
        let under_its_key =
            DATA_BLOCKS.iter().any(|block| map.get(*block).is_some_and(|data| !is_constant(&data.to_string())));
        let bare = DATA_BLOCKS.map(|block| json!({block: map}));
        let mut readings = under_its_key.then(|| Value::Object(map.clone())).into_iter().chain(bare);
        readings.find_map(|mut reading| {
            if self.object(at).id.is_secret() {
                fold_string_data(&mut reading);
            }
            let same_fields = reading.as_object()?.keys().map(|key| Some((key.clone(), stored.get(key)?.clone())));
            self.matches(at, &Value::Object(same_fields.collect::<Option<_>>()?), &reading)
        })
    }

    fn as_single_value(&self, text: &str) -> Option<Cover> {
        let holds_text = |at: usize, tree: &Value| {
            DATA_BLOCKS.iter().find_map(|block| {
                let is_text = |value: &str| {
                    value == text
                        || decode_data(&self.object(at).id, block, value).trim_ascii() == text.trim().as_bytes()
                };
                let (key, _) =
                    tree[block].as_object()?.iter().find(|(_, value)| value.as_str().is_some_and(is_text))?;
                Some(Path::of(&[block, key]))
            })
        };
        let matching = self.with_data.iter().filter_map(|(at, stored)| {
            let drawn_again = || {
                holds_text(*at, &self.facts.trace.as_ref()?.second_tree(*at)?)
                    .filter(|path| self.is_volatile(*at, path))
            };
            let redrawn = holds_text(*at, stored).map(|_| false).or_else(|| drawn_again().map(|_| true))?;
            Some((*at, redrawn))
        });
        let (objects, redrawn): (Vec<_>, Vec<_>) = matching.unzip();
        (!objects.is_empty()).then(|| Cover { objects, single_value: true, redrawn: !redrawn.contains(&false) })
    }

    /// A comment that only the hashed text has could carry anything, such as an outside object's version.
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

/// Templates join files with no `---` between them, and a parser would let the later hide the earlier.
fn split_at_repeated_keys(text: &str) -> Vec<&str> {
    let (mut chunks, mut seen, mut start, mut at) = (Vec::new(), HashSet::new(), 0, 0);
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let indent = text.lines().find(is_content).map_or(0, |line| line.len() - line.trim_start().len());
    for line in text.split_inclusive('\n') {
        let at_top = line.len() - line.trim_start().len() == indent && !line.trim_start().starts_with(['#', '-']);
        if let Some((key, _)) = line.split_once(':').filter(|_| at_top) {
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
