//! This module finds the text behind a digest without a log. It hashes what charts usually hash, as the manifest shows
//! it: single documents, whole template files, and the data of Secrets and ConfigMaps.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;
use sha2::Digest;

use super::cover::{Cover, is_constant};
use crate::chart::functions::digests;
use crate::manifest::{DATA_BLOCKS, Manifest, Object, Position, emit};

/// The beginnings that are tried before each text. The chart hashed the white space that a template's first and last
/// actions leave, but Helm trims it from the manifest.
const STARTS: [&str; 6] = ["", "\n", "\n\n", "\n\n\n", "---\n", "\n---\n"];
/// The endings that are tried after each text, for the same reason as `STARTS`.
const ENDS: [&str; 6] = ["\n", "", "\n\n", "\n\n\n", "\n  \n", "\n---\n"];
/// The separators that are tried between the documents of one template file.
const SEPARATORS: [&str; 3] = ["\n---\n", "\n\n---\n", "\n  \n---\n"];
/// The number of leading hex digits by which digests are looked up. Shorter digests can be found only in the log.
const INDEXED_DIGITS: usize = 8;

/// A text that hashes to a wanted digest, with the objects that it came from. `M` says which manifest those are in.
pub struct FoundText<M> {
    pub text: String,
    pub cover: Cover<M>,
}

/// The texts that a search found, by their digest. A digest whose text was not found has no entry.
pub type TextsByDigest<M> = HashMap<String, FoundText<M>>;

/// Tells whether `digest` is the SHA-256 or the SHA-1 of `text` in hex, or the beginning of one of them.
pub fn hashes_to(text: &str, digest: &str) -> bool {
    digests(text).iter().any(|full| full.starts_with(digest))
}

/// Searches the manifest for the texts that hash to these digests, and returns those that it finds.
pub fn find<'a, M: Copy + PartialEq>(manifest: &Manifest, digests: impl Iterator<Item = &'a str>) -> TextsByDigest<M> {
    let mut search = TextSearch { wanted: HashMap::new(), try_sha1: false, results: TextsByDigest::new() };
    for digest in digests.filter(|digest| digest.len() >= INDEXED_DIGITS) {
        let same_start =
            search.wanted.entry(u32::from_str_radix(&digest[..INDEXED_DIGITS], 16).unwrap_or_default()).or_default();
        if !same_start.contains(&digest) {
            same_start.push(digest);
        }
        search.try_sha1 |= digest.len() <= 40;
    }
    if !search.wanted.is_empty() {
        search.try_documents(manifest);
    }
    // A whole document identifies its object, so the digests found so far are done. Data does not, so the search for
    // data goes on after a match, to find every object that holds the same.
    search.wanted.retain(|_, digests| {
        digests.retain(|digest| !search.results.contains_key(*digest));
        !digests.is_empty()
    });
    for (at, object) in manifest.with_positions().filter(|(_, object)| object.id.has_data()) {
        if !search.wanted.is_empty() {
            search.try_data(at, object);
        }
    }
    search.results
}

/// The state of one search through a manifest.
struct TextSearch<'a, M> {
    /// The digests to look for, by the number that their leading digits make.
    wanted: HashMap<u32, Vec<&'a str>>,
    /// True if a wanted digest is short enough to be a SHA-1.
    try_sha1: bool,
    results: TextsByDigest<M>,
}

impl<M: Copy + PartialEq> TextSearch<'_, M> {
    /// Tries each document alone, and the documents of each template file together.
    fn try_documents(&mut self, manifest: &Manifest) {
        let mut files = BTreeMap::<&str, Vec<_>>::new();
        for document in manifest.documents.iter().filter(|document| !document.objects.is_empty()) {
            self.try_text(&document.text, &Vec::from_iter(document.objects.clone().map(Position::new)), false);
            files.entry(&document.source).or_default().push(document);
        }
        for documents in files.values().filter(|documents| documents.len() > 1 && !documents[0].source.is_empty()) {
            let objects: Vec<_> = documents.iter().flat_map(|it| it.objects.clone()).map(Position::new).collect();
            let texts: Vec<&str> = documents.iter().map(|document| document.text.trim_end()).collect();
            for separator in SEPARATORS {
                self.try_text(&texts.join(separator), &objects, false);
            }
        }
    }

    /// Tries the data of a Secret or ConfigMap: each block in the forms that templates print it in, all fields but the
    /// object's type and metadata together, and each value alone.
    fn try_data(&mut self, at: Position<M>, object: &Object) {
        let mut tree = object.tree();
        let is_filled = |block: &&str| tree[block].as_object().is_some_and(|map| !map.is_empty());
        let blocks: Vec<&str> = DATA_BLOCKS.into_iter().filter(is_filled).collect();
        for (block, map) in blocks.iter().map(|block| (*block, &tree[block])) {
            let as_written = block_text(&object.document, block);
            for text in [emit::to_yaml(map), emit::to_yaml(&json!({block: map})), map.to_string(), as_written] {
                self.try_text(&text, &[at], false);
            }
        }
        if !blocks.is_empty()
            && let Some(map) = tree.as_object_mut()
        {
            map.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
            self.try_text(&emit::to_yaml(&tree), &[at], false);
        }
        for (_, value) in object.data() {
            self.try_text(&String::from_utf8_lossy(&value), &[at], true);
        }
    }

    /// Hashes one candidate text that comes from `objects`, and records it under each wanted digest that it matches.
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

    /// Tries a text with one hash function, in every combination of `STARTS` and `ENDS`.
    fn try_with<D: Digest + Clone>(&mut self, text: &str, objects: &[Position<M>], single_value: bool) {
        for start in STARTS {
            let hasher = D::new().chain_update(start).chain_update(text);
            for end in ENDS {
                let hash = hasher.clone().chain_update(end).finalize();
                let index = u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]);
                let Some(wanted) = self.wanted.get(&index) else { continue };
                let full = hex::encode(hash);
                for digest in wanted.iter().filter(|digest| full.starts_with(**digest)) {
                    let found = || FoundText { text: [start, text, end].concat(), cover: Cover::empty() };
                    let cover = &mut self.results.entry((*digest).to_owned()).or_insert_with(found).cover;
                    objects.iter().for_each(|at| cover.add(*at));
                    cover.single_value |= single_value;
                }
            }
        }
    }
}

/// Returns the lines under a top-level key of the document, without their indentation.
fn block_text(document: &str, key: &str) -> String {
    let after_key = document.lines().skip_while(|line| line.trim_end().strip_suffix(':') != Some(key)).skip(1);
    let inside = after_key.take_while(|line| line.is_empty() || line.starts_with(' '));
    let lines: Vec<&str> = inside.skip_while(|line| line.trim().is_empty()).collect();
    let indent = lines.first().map_or(0, |line| line.len() - line.trim_start_matches(' ').len());
    lines.iter().map(|line| line.get(indent..).unwrap_or_default()).collect::<Vec<_>>().join("\n")
}
