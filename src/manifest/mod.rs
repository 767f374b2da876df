//! Manifests as objects, and the differences between them. No I/O.

mod address;
pub mod definition;
pub mod diff;
pub mod emit;
mod file;
pub mod flux;
mod list;
pub mod manager;
pub mod merged;
mod object;
pub mod outline;
mod pair;
pub mod patch;
mod path;
mod position;
pub mod quantity;
pub mod release;
mod scalar;
pub mod workload;
pub mod yaml;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

pub use address::Address;
pub use object::{DATA_BLOCKS, Id, LiveObject, Object, Role, decode_data, fold_string_data, hook_events};
pub use pair::{Pair, Partners, pair, pair_by_template};
pub use path::{Path, Step};
pub use position::{Judged, Logged, Position, Recorded};

type Read = Result<(), yaml::Error>;

#[derive(Debug, Clone)]
pub struct Document {
    pub source: Arc<str>,
    pub text: Arc<str>,
    /// Where its objects are in the manifest: none for comments, several for a `List`.
    pub objects: Range<usize>,
    pub error: Option<yaml::Error>,
    /// The line at which a second object begins with no `---` before it. Kubernetes reads only the last.
    pub joined_at: Option<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Manifest {
    /// The namespace of objects that name none.
    pub namespace: String,
    pub documents: Vec<Document>,
    pub objects: Vec<Arc<Object>>,
}

impl Manifest {
    /// Reads Helm's output. Documents that `known` holds byte for byte are not parsed again.
    pub fn parse(text: &str, namespace: &str, known: Option<&Manifest>) -> Self {
        Self::from_documents(documents(text), namespace, known)
    }

    pub fn from_documents<'a>(
        documents: impl Iterator<Item = DocumentText<'a>>,
        namespace: &str,
        known: Option<&Manifest>,
    ) -> Self {
        let known = known.filter(|known| known.namespace == namespace);
        let mut seen = HashMap::new();
        for (known, document) in known.iter().flat_map(|known| known.documents.iter().map(move |each| (known, each))) {
            seen.insert((&*document.source, &*document.text), (document, &known.objects[document.objects.clone()]));
        }
        let mut manifest = Self { namespace: namespace.to_owned(), ..Self::default() };
        for text in documents.filter(|text| !text.body.trim().is_empty()) {
            let start = manifest.objects.len();
            let mut document = match seen.get(&(text.source, text.body)) {
                Some((document, objects)) => {
                    manifest.objects.extend_from_slice(objects);
                    (*document).clone()
                }
                None => manifest.read(&text),
            };
            document.objects = start..manifest.objects.len();
            manifest.documents.push(document);
        }
        manifest
    }

    fn read(&mut self, text: &DocumentText) -> Document {
        let mut document = Document {
            source: text.source.into(),
            text: text.body.into(),
            objects: 0..0,
            error: None,
            joined_at: None,
        };
        let parsed = yaml::parse_document(text.body);
        document.joined_at = parsed.as_ref().ok().and_then(|parsed| Some(parsed.joined_at? + text.lines_before));
        if let Err(error) = parsed.and_then(|parsed| self.add_objects(parsed, &document)) {
            document.error = Some(yaml::Error { line: error.line + text.lines_before, ..error });
        }
        document
    }

    fn add_objects(&mut self, mut parsed: yaml::Parsed, document: &Document) -> Read {
        // Helm reads the hook annotation of a document, never that of a list's item.
        let events = hook_events(&parsed.root);
        let first = parsed.items.iter().flatten().next().map(|item| yaml::from_canonical(item));
        match parsed.items.take_if(|_| list::is_list(&parsed.root, first.as_ref())) {
            Some(items) => {
                let list = Some(list::envelope(&parsed.root));
                items.iter().try_for_each(|item| self.add_tree(&yaml::from_canonical(item), document, &events, &list))
            }
            None => self.add_tree(&parsed.into_tree(), document, &events, &None),
        }
    }

    /// `list` is the envelope of the list that the tree is an item of.
    fn add_tree(&mut self, tree: &Value, document: &Document, events: &[String], list: &Option<Arc<str>>) -> Read {
        if (tree["items"].is_array() || tree["items"].is_null()) && list::is_list(tree, tree["items"].get(0)) {
            let list = list.clone().or(Some(list::envelope(tree)));
            let mut items = tree["items"].as_array().into_iter().flatten();
            return items.try_for_each(|item| self.add_tree(item, document, events, &list));
        }
        if tree.is_null() {
            return Ok(());
        }
        let problem = match tree["kind"] == "List" {
            true => "the `items` of a List have to be a list",
            false => "not a Kubernetes object: it needs apiVersion, kind and metadata.name",
        };
        let id = Id::of(tree, &self.namespace).filter(|id| !id.is("", "List"));
        self.objects.push(Arc::new(Object {
            id: id.ok_or_else(|| yaml::Error { line: 1, problem: problem.into() })?,
            api_version: tree["apiVersion"].as_str().unwrap_or_default().to_owned(),
            hook_events: events.to_vec(),
            source: document.source.clone(),
            document: document.text.clone(),
            envelope: list.clone(),
            canonical: tree.to_string().into(),
        }));
        Ok(())
    }

    pub fn unreadable(&self) -> impl Iterator<Item = (&Document, &yaml::Error)> {
        self.documents.iter().filter_map(|document| Some((document, document.error.as_ref()?)))
    }

    /// The objects that are not hooks, and that `other` does not have.
    pub fn resources_beyond(&self, other: &Self) -> Vec<&Object> {
        let known: HashSet<&Id> = other.objects.iter().map(|object| &object.id).collect();
        self.resources().into_iter().filter(|object| !known.contains(&object.id)).collect()
    }

    /// The objects that are not hooks. Of two with one identity the later counts, as it does in the cluster.
    pub fn resources(&self) -> Vec<&Object> {
        let all = || self.objects.iter().map(Arc::as_ref).filter(|object| object.role() == Role::Resource);
        let last: HashMap<&Id, &Object> = all().map(|object| (&object.id, object)).collect();
        all().filter(|object| std::ptr::eq(last[&object.id], *object)).collect()
    }
}

/// One document's text, apart from the `# Source:` line that Helm puts above it.
#[derive(Default)]
pub struct DocumentText<'a> {
    /// All that stands before the body in the stream.
    pub head: &'a str,
    pub source: &'a str,
    pub body: &'a str,
    pub lines_before: usize,
}

/// Splits as Helm does, at every line that starts with `---`. Nothing is trimmed: it may be data.
pub fn documents(text: &str) -> impl Iterator<Item = DocumentText<'_>> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), "\n---").map(|newline| newline + 1);
    let (mut start, mut lines) = (0, 0);
    starts.chain([text.len()]).map(move |end| {
        let whole = &text[std::mem::replace(&mut start, end)..end];
        let mut body = whole;
        if let Some(rest) = body.strip_prefix("---") {
            let rest = rest.trim_start_matches([' ', '\t', '\r']);
            body = rest.strip_prefix('\n').unwrap_or(rest);
        }
        let (source, body) =
            body.strip_prefix("# Source: ").and_then(|rest| rest.split_once('\n')).unwrap_or(("", body));
        let count = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
        let head = &whole[..whole.len() - body.len()];
        let lines_before = lines + count(head);
        lines += count(whole);
        DocumentText { head, source: source.trim_end(), body, lines_before }
    })
}

/// The folder of the chart that a template file belongs to, such as `app/charts/db`.
pub fn folder_of(source: &str) -> &str {
    source.rsplit_once("/templates/").map_or(source, |(folder, _)| folder)
}

pub fn is_in_subchart(source: &str) -> bool {
    folder_of(source).contains("/charts/")
}

/// Calls `visit` with every value in the tree, and the key that it or its list stands under.
pub fn walk<'a>(key: &'a str, value: &'a Value, visit: &mut impl FnMut(&'a str, &'a Value)) {
    visit(key, value);
    match value {
        Value::Object(map) => map.iter().for_each(|(key, child)| walk(key, child, visit)),
        Value::Array(items) => items.iter().for_each(|item| walk(key, item, visit)),
        _ => {}
    }
}
