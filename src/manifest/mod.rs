//! This module turns the YAML of a release into Kubernetes objects, and finds the differences between them. It does no
//! I/O.
//!
//! A [`Manifest`] is a list of YAML documents with the [`Object`]s in them. The files divide the work like this:
//!
//! - `yaml` and `scalar` read YAML as Kubernetes does, `list` recognizes lists of objects, and `emit` writes YAML.
//! - `release` decodes Helm's release records, `file` reads manifests that people saved, and `merged` reads what Helm 4
//!   gives a post-renderer. `outline` reads YAML with line numbers, for the rules file.
//! - `object` has the object and its identity. `path`, `address` and `position` are ways to point at a field or an
//!   object.
//! - `pair` finds each object's counterpart in another manifest, `diff` finds the fields in which the two differ, and
//!   `quantity` compares amounts such as `500m`.
//! - `workload` answers questions about pods, and `definition` about CustomResourceDefinitions.
//! - `patch` builds the requests that Helm would send to the API server.
//! - `manager` and `flux` recognize a release that a controller manages.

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

/// The outcome of adding a document's objects to a manifest.
type ReadResult = Result<(), yaml::Error>;

/// One YAML document of a manifest. It is kept even if it holds no object or cannot be read.
#[derive(Debug, Clone)]
pub struct Document {
    /// The template file that Helm names for the document, or an empty string if it names none.
    pub source: Arc<str>,
    /// The text of the document, without the `---` and the `# Source:` line above it.
    pub text: Arc<str>,
    /// The range of [`Manifest::objects`] that came from this document. It is empty if the document has only comments,
    /// and may hold several objects for a `List`.
    pub objects: Range<usize>,
    /// The reason why the document could not be read, or `None` if it was read.
    pub error: Option<yaml::Error>,
    /// The line at which a second object begins with no `---` before it. Kubernetes reads only the last of such
    /// objects.
    pub joined_at: Option<usize>,
}

/// The documents of one render, stored revision or file, and the objects in them. Both lists are in the order of the
/// text, and include hooks.
#[derive(Debug, Clone, Default)]
pub struct Manifest {
    /// The namespace that an object is in if it names none itself.
    pub namespace: String,
    pub documents: Vec<Document>,
    pub objects: Vec<Arc<Object>>,
}

impl Manifest {
    /// Reads Helm's output. A document that cannot be read gets an error of its own, which [`Self::unreadable`]
    /// reports.
    ///
    /// `known` only saves time and memory: a document that it holds byte for byte is not parsed again, and the two
    /// manifests share its objects.
    pub fn parse(text: &str, namespace: &str, known: Option<&Manifest>) -> Self {
        Self::from_documents(documents(text), namespace, known)
    }

    /// Reads documents that are already split apart, and leaves out the blank ones. [`Self::parse`] explains `known`.
    pub fn from_documents<'a>(
        documents: impl Iterator<Item = DocumentText<'a>>,
        namespace: &str,
        known: Option<&Manifest>,
    ) -> Self {
        let known = known.filter(|known| known.namespace == namespace);
        let mut parsed_before = HashMap::new();
        if let Some(known) = known {
            for document in &known.documents {
                let objects = &known.objects[document.objects.clone()];
                parsed_before.insert((&*document.source, &*document.text), (document, objects));
            }
        }
        let mut manifest = Self { namespace: namespace.to_owned(), ..Self::default() };
        for text in documents.filter(|text| !text.body.trim().is_empty()) {
            let start = manifest.objects.len();
            let mut document = match parsed_before.get(&(text.source, text.body)) {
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

    /// Parses one document and appends its objects. The caller fills in the range of objects in the returned document.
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

    /// Appends the object that a parsed document holds, or each of its items if it is a list.
    fn add_objects(&mut self, mut parsed: yaml::Parsed, document: &Document) -> ReadResult {
        // Helm reads the hook annotation only at the top of a document, and never in the items of a list.
        let events = hook_events(&parsed.root);
        let first = parsed.items.iter().flatten().next().map(|item| yaml::from_canonical(item));
        match parsed.items.take_if(|_| list::is_list(&parsed.root, first.as_ref())) {
            Some(items) => {
                let envelope = Some(list::envelope(&parsed.root));
                for item in &items {
                    self.add_tree(&yaml::from_canonical(item), document, &events, &envelope)?;
                }
                Ok(())
            }
            None => self.add_tree(&parsed.into_tree(), document, &events, &None),
        }
    }

    /// Appends the tree as an object, or appends its items if it is itself a list. `events` are the document's hook
    /// events. If the tree is an item of a list, `envelope` has that list's own fields, as in [`Object::envelope`].
    fn add_tree(
        &mut self,
        tree: &Value,
        document: &Document,
        events: &[String],
        envelope: &Option<Arc<str>>,
    ) -> ReadResult {
        if (tree["items"].is_array() || tree["items"].is_null()) && list::is_list(tree, tree["items"].get(0)) {
            let envelope = envelope.clone().or(Some(list::envelope(tree)));
            let mut items = tree["items"].as_array().into_iter().flatten();
            return items.try_for_each(|item| self.add_tree(item, document, events, &envelope));
        }
        if tree.is_null() {
            return Ok(());
        }
        let problem = if tree["kind"] == "List" {
            "the `items` of a List have to be a list"
        } else {
            "not a Kubernetes object: it needs apiVersion, kind and metadata.name"
        };
        let id = Id::of(tree, &self.namespace).filter(|id| !id.is("", "List"));
        self.objects.push(Arc::new(Object {
            id: id.ok_or_else(|| yaml::Error { line: 1, problem: problem.into() })?,
            api_version: tree["apiVersion"].as_str().unwrap_or_default().to_owned(),
            hook_events: events.to_vec(),
            source: document.source.clone(),
            document: document.text.clone(),
            envelope: envelope.clone(),
            canonical: tree.to_string().into(),
        }));
        Ok(())
    }

    /// Returns each document that could not be read, with its error.
    pub fn unreadable(&self) -> impl Iterator<Item = (&Document, &yaml::Error)> {
        self.documents.iter().filter_map(|document| Some((document, document.error.as_ref()?)))
    }

    /// Returns the objects that are not hooks, and that `other` does not have.
    pub fn resources_beyond(&self, other: &Self) -> Vec<&Object> {
        let known: HashSet<&Id> = other.objects.iter().map(|object| &object.id).collect();
        self.resources().into_iter().filter(|object| !known.contains(&object.id)).collect()
    }

    /// Returns the objects that are not hooks. If two have the same identity, only the later one is returned, because
    /// that is the one that ends up in the cluster.
    pub fn resources(&self) -> Vec<&Object> {
        let all = || self.objects.iter().map(Arc::as_ref).filter(|object| object.role() == Role::Resource);
        let last: HashMap<&Id, &Object> = all().map(|object| (&object.id, object)).collect();
        all().filter(|object| std::ptr::eq(last[&object.id], *object)).collect()
    }
}

/// The unparsed text of one document, with the `# Source:` line that Helm puts above it split off.
#[derive(Default)]
pub struct DocumentText<'a> {
    /// The text between the previous document and the body, which is the `---` and the `# Source:` line.
    pub head: &'a str,
    /// The template file that the `# Source:` line names, or an empty string if there is no such line.
    pub source: &'a str,
    pub body: &'a str,
    /// The number of lines in the stream before the body, so that an error can name its line in the whole stream.
    pub lines_before: usize,
}

/// Splits a stream into documents as Helm does, at every line that starts with `---`. The bodies are not trimmed,
/// because white space at the end of one may be part of a value.
pub fn documents(text: &str) -> impl Iterator<Item = DocumentText<'_>> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), "\n---").map(|newline| newline + 1);
    let (mut start, mut lines) = (0, 0);
    starts.chain([text.len()]).map(move |end| {
        let with_head = &text[std::mem::replace(&mut start, end)..end];
        let mut body = with_head;
        if let Some(rest) = body.strip_prefix("---") {
            let rest = rest.trim_start_matches([' ', '\t', '\r']);
            body = rest.strip_prefix('\n').unwrap_or(rest);
        }
        let (source, body) =
            body.strip_prefix("# Source: ").and_then(|rest| rest.split_once('\n')).unwrap_or(("", body));
        let count = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
        let head = &with_head[..with_head.len() - body.len()];
        let lines_before = lines + count(head);
        lines += count(with_head);
        DocumentText { head, source: source.trim_end(), body, lines_before }
    })
}

/// Returns the folder of the chart that a template file belongs to, such as `app/charts/db`.
pub fn folder_of(source: &str) -> &str {
    source.rsplit_once("/templates/").map_or(source, |(folder, _)| folder)
}

/// Tells whether a template file belongs to a subchart and not to the top chart.
pub fn is_in_subchart(source: &str) -> bool {
    folder_of(source).contains("/charts/")
}

/// Calls `visit` with every value in the tree, maps and lists included, and with the key that the value is under. An
/// item of a list gets the key of its list, and the root gets `key`.
pub fn walk<'a>(key: &'a str, value: &'a Value, visit: &mut impl FnMut(&'a str, &'a Value)) {
    visit(key, value);
    match value {
        Value::Object(map) => map.iter().for_each(|(key, child)| walk(key, child, visit)),
        Value::Array(items) => items.iter().for_each(|item| walk(key, item, visit)),
        _ => {}
    }
}
