//! Finding hashed text without a log: hash what charts usually hash, as the manifest shows it.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;
use sha2::Digest;

use super::cover::{Cover, is_constant};
use crate::chart::functions::digests;
use crate::manifest::{DATA_BLOCKS, Manifest, Object, Position, emit};

/// Helm trims the white space that a template's first and last actions leave.
const STARTS: [&str; 6] = ["", "\n", "\n\n", "\n\n\n", "---\n", "\n---\n"];
const ENDS: [&str; 6] = ["\n", "", "\n\n", "\n\n\n", "\n  \n", "\n---\n"];
const JOINTS: [&str; 3] = ["\n---\n", "\n\n---\n", "\n  \n---\n"];
/// Digests are looked up by this many leading digits, and shorter ones are left to the log.
const INDEXED: usize = 8;

pub struct Found<M> {
    pub text: String,
    pub cover: Cover<M>,
}

pub type Results<M> = HashMap<String, Found<M>>;

pub fn hashes_to(text: &str, digest: &str) -> bool {
    digests(text).iter().any(|full| full.starts_with(digest))
}

pub fn find<'a, M: Copy + PartialEq>(manifest: &Manifest, digests: impl Iterator<Item = &'a str>) -> Results<M> {
    let mut search = Search { wanted: HashMap::new(), try_sha1: false, results: Results::new() };
    for digest in digests.filter(|digest| digest.len() >= INDEXED) {
        let same_start =
            search.wanted.entry(u32::from_str_radix(&digest[..INDEXED], 16).unwrap_or_default()).or_default();
        if !same_start.contains(&digest) {
            same_start.push(digest);
        }
        search.try_sha1 |= digest.len() <= 40;
    }
    if !search.wanted.is_empty() {
        search.files(manifest);
    }
    // A document names its object. Data does not, so the search for that goes on to every object that holds the same.
    search.wanted.retain(|_, digests| {
        digests.retain(|digest| !search.results.contains_key(*digest));
        !digests.is_empty()
    });
    for (at, object) in manifest.with_positions().filter(|(_, object)| object.id.has_data()) {
        if !search.wanted.is_empty() {
            search.data(at, object);
        }
    }
    search.results
}

struct Search<'a, M> {
    wanted: HashMap<u32, Vec<&'a str>>,
    try_sha1: bool,
    results: Results<M>,
}

impl<M: Copy + PartialEq> Search<'_, M> {
    /// Each document alone, and the documents of each template file together.
    fn files(&mut self, manifest: &Manifest) {
        let mut files = BTreeMap::<&str, Vec<_>>::new();
        for document in manifest.documents.iter().filter(|document| !document.objects.is_empty()) {
            self.try_text(&document.text, &Vec::from_iter(document.objects.clone().map(Position::new)), false);
            files.entry(&document.source).or_default().push(document);
        }
        for documents in files.values().filter(|documents| documents.len() > 1 && !documents[0].source.is_empty()) {
            let objects: Vec<_> = documents.iter().flat_map(|it| it.objects.clone()).map(Position::new).collect();
            let texts: Vec<&str> = documents.iter().map(|document| document.text.trim_end()).collect();
            for joint in JOINTS {
                self.try_text(&texts.join(joint), &objects, false);
            }
        }
    }

    fn data(&mut self, at: Position<M>, object: &Object) {
        let mut tree = object.tree();
        let is_filled = |block: &&str| tree[block].as_object().is_some_and(|map| !map.is_empty());
        let blocks: Vec<&str> = DATA_BLOCKS.into_iter().filter(is_filled).collect();
        for (block, map) in blocks.iter().map(|block| (*block, &tree[block])) {
            let as_written = block_text(&object.document, block);
            for text in [emit::to_yaml(map), emit::to_yaml(&json!({block: map})), map.to_string(), as_written] {
                self.try_text(&text, &[at], false);
            }
        }
        if let Some(map) = tree.as_object_mut().filter(|_| !blocks.is_empty()) {
            map.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
            self.try_text(&emit::to_yaml(&tree), &[at], false);
        }
        for (_, value) in object.data() {
            self.try_text(&String::from_utf8_lossy(&value), &[at], true);
        }
    }

    fn try_text(&mut self, text: &str, objects: &[Position<M>], single_value: bool) {
        let text = text.trim_end();
        if self.wanted.is_empty() || is_constant(text) {
            return;
        }
        self.try_with::<sha2::Sha256>(text, objects, single_value);
        if self.try_sha1 {
            self.try_with::<sha1::Sha1>(text, objects, single_value);
        }
    }

    fn try_with<D: Digest + Clone>(&mut self, text: &str, objects: &[Position<M>], single_value: bool) {
        for start in STARTS {
            let hasher = D::new().chain_update(start).chain_update(text);
            for end in ENDS {
                let hash = hasher.clone().chain_update(end).finalize();
                let index = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
                let Some(wanted) = self.wanted.get(&index) else { continue };
                let full = hex::encode(hash);
                for digest in wanted.iter().filter(|digest| full.starts_with(**digest)) {
                    let found = || Found { text: [start, text, end].concat(), cover: Cover::empty() };
                    let cover = &mut self.results.entry((*digest).to_owned()).or_insert_with(found).cover;
                    objects.iter().for_each(|at| cover.add(*at));
                    cover.single_value |= single_value;
                }
            }
        }
    }
}

/// The lines under a top-level key, without their indentation.
fn block_text(document: &str, key: &str) -> String {
    let after_key = document.lines().skip_while(|line| line.trim_end().strip_suffix(':') != Some(key)).skip(1);
    let inside = after_key.take_while(|line| line.is_empty() || line.starts_with(' '));
    let lines: Vec<&str> = inside.skip_while(|line| line.trim().is_empty()).collect();
    let indent = lines.first().map_or(0, |line| line.len() - line.trim_start_matches(' ').len());
    lines.iter().map(|line| line.get(indent..).unwrap_or_default()).collect::<Vec<_>>().join("\n")
}
