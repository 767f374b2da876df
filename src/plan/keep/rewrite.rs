//! Putting the chosen values into a render, whose draws may be others than those that the check saw.

use std::collections::{HashMap, HashSet};

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Digest;

use super::hashes::Formula;
use super::terms::Hooks;
use crate::manifest::{Id, Manifest, Object, Path, Role};
use crate::plan::edit::{self, Edit};
use crate::verdict::draws::pattern::TextPattern;
use crate::verdict::draws::{Draws, SHORTEST_SOUGHT};
use crate::verdict::facts::Facts;

/// Where the applied value of a draw comes from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Source {
    Fresh,
    Deployed(String),
    Computed { formula: Formula, deployed: Option<String> },
}

/// An object of the judged render that the post-renderer will be given.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Expected {
    id: Id,
    hook_events: Vec<String>,
    fields: Vec<(Path, TextPattern)>,
    /// Fields that differ between renders and hold no text.
    unread: Vec<Path>,
    /// A digest of all its other fields.
    fingerprint: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Rewrite {
    pub sources: Vec<Source>,
    objects: Vec<Expected>,
    /// How many more objects may arrive: those with another name on each render.
    nameless: usize,
}

impl Rewrite {
    pub fn new(facts: &Facts, draws: &Draws, sources: Vec<Source>, hooks: Hooks) -> Self {
        let mut rewrite = Self { sources, ..Self::default() };
        for (position, object) in facts.new.objects.iter().enumerate() {
            let fields = draws.places.iter().filter(|place| place.position == position);
            let fields: Vec<_> = fields.map(|place| (place.path.clone(), place.pattern.clone())).collect();
            let unread = draws.unread.iter().filter(|(at, _)| *at == position).map(|(_, path)| path.clone());
            let (id, hook_events) = (object.id.clone(), object.hook_events.clone());
            let expected = Expected { id, hook_events, fields, unread: unread.collect(), fingerprint: String::new() };
            let is_nameless = expected.paths().any(|path| path.is_empty() || path.starts_with(&["metadata", "name"]));
            match (object.role() == Role::Resource || hooks == Hooks::ReachPostRenderers, is_nameless) {
                (false, _) => {}
                (true, true) => rewrite.nameless += 1,
                (true, false) => {
                    rewrite.objects.push(Expected { fingerprint: expected.fingerprint_of(object), ..expected })
                }
            }
        }
        rewrite
    }

    /// The value to apply for each draw, given the fresh ones.
    pub fn values(&self, fresh: &[Option<String>]) -> Vec<Option<String>> {
        (0..self.sources.len()).map(|draw| self.value(draw, fresh)).collect()
    }

    fn value(&self, draw: usize, fresh: &[Option<String>]) -> Option<String> {
        match &self.sources[draw] {
            Source::Fresh => fresh[draw].clone(),
            Source::Deployed(value) => Some(value.clone()),
            Source::Computed { formula, deployed } => {
                let (own, input) = (fresh[draw].as_ref()?, formula.input.write(&|input| self.value(input, fresh))?);
                let is_like_own = |hash: &&String| {
                    hash.len() == own.len() && (!own.starts_with('$') || hash.get(..7) == own.get(..7))
                };
                match deployed.as_ref().filter(is_like_own).filter(|hash| formula.gives(&input, hash)) {
                    Some(deployed) => Some(deployed.clone()),
                    None if formula.input.write(&|input| fresh[input].clone()).as_ref() == Some(&input) => {
                        Some(own.clone())
                    }
                    None => formula.compute(&input, own),
                }
            }
        }
    }

    /// The edits for a render. The error says how that differs from the judged one in more than its draws.
    pub fn edits(&self, arrived: &Manifest) -> Result<Vec<Edit>, String> {
        let mut waiting: HashMap<(&Id, &[String]), Vec<&Object>> = HashMap::new();
        for object in arrived.objects.iter().rev() {
            waiting.entry((&object.id, &object.hook_events)).or_default().push(object);
        }
        let (mut fresh, mut found) = (vec![None; self.sources.len()], Vec::new());
        for expected in &self.objects {
            let differs = || format!("{} is not rendered as it was for the check", expected.id);
            let object = waiting.get_mut(&(&expected.id, &expected.hook_events[..])).and_then(Vec::pop);
            let object =
                object.filter(|object| expected.fingerprint_of(object) == expected.fingerprint).ok_or_else(differs)?;
            let tree = if expected.fields.is_empty() { Value::Null } else { object.stored_tree() };
            for (path, pattern) in &expected.fields {
                let text = path.get(&tree).and_then(Value::as_str).ok_or_else(differs)?;
                for (draw, value) in pattern.read(text).ok_or_else(differs)? {
                    if *fresh[draw].get_or_insert_with(|| value.clone()) != value {
                        return Err(differs());
                    }
                }
                found.push((object, path, pattern, text.to_owned()));
            }
        }
        let values = self.values(&fresh);
        let mut edits = Vec::new();
        for (object, path, pattern, text) in found {
            // A hash stays as it is if its input stands only where no edit reaches.
            let applied = pattern
                .write(&|draw| values[draw].clone().or_else(|| fresh[draw].clone()))
                .unwrap_or_else(|| text.clone());
            edits.extend((applied != text).then(|| Edit::of_stored_text(object, path, &text, &applied)));
        }
        let mut others = waiting.into_values().flatten();
        match others.nth(self.nameless) {
            Some(other) => Err(format!("the check did not see {}", other.id)),
            None => Ok(edits),
        }
    }

    /// The judged render as it will be applied.
    pub fn applied(&self, rendered: &Manifest) -> Manifest {
        let keys: HashSet<_> = self.objects.iter().map(|expected| (&expected.id, &expected.hook_events)).collect();
        let mut reachable = rendered.clone();
        reachable.objects.retain(|object| keys.contains(&(&object.id, &object.hook_events)));
        edit::applied(rendered, &self.edits(&reachable).unwrap_or_default())
    }

    /// The draws that are replaced, but whose fresh value would still be applied with an object.
    pub fn stranded<'f>(&self, facts: &'f Facts, draws: &Draws) -> Vec<(usize, &'f Object)> {
        let fresh: Vec<_> = draws.draws.iter().map(|draw| Some(draw.first.clone())).collect();
        let (values, applied) = (self.values(&fresh), self.applied(&facts.new));
        let replaced: Vec<usize> = (0..fresh.len()).filter(|draw| values[*draw] != fresh[*draw]).collect();
        let mut stranded = Vec::new();
        let moving = draws.places.iter().map(|place| place.position).chain(draws.unread.iter().map(|(at, _)| *at));
        for position in moving.collect::<std::collections::BTreeSet<_>>() {
            let (object, edited) = (&*facts.new.objects[position], &applied.objects[position]);
            let tree = edited.stored_tree();
            let unedited = draws.places.iter().filter(|place| {
                let wanted = place.pattern.write(&|draw| values[draw].clone());
                place.position == position && place.path.get(&tree).and_then(Value::as_str) != wanted.as_deref()
            });
            let unedited: Vec<usize> = unedited.flat_map(|place| place.pattern.draws()).collect();
            let data = edited.data().into_iter().map(|(_, value)| String::from_utf8_lossy(&value).into_owned());
            let text = data.chain([edited.canonical.to_string()]).collect::<String>().to_lowercase();
            let is_left = |draw: &&usize| {
                let first = &draws.draws[**draw].first;
                // The last whole line of a PEM block is its own, and is found however the lines are joined.
                let part = first.lines().rfind(|line| line.len() == 64).unwrap_or(first);
                let spellings = [part.to_owned(), BASE64_STANDARD.encode(&first.as_bytes()[..first.len() / 3 * 3])];
                let is_distinct = first.len() >= SHORTEST_SOUGHT && !draws.draws[**draw].is_time();
                unedited.contains(draw)
                    || (is_distinct && spellings.iter().any(|spelled| text.contains(&spelled.to_lowercase())))
            };
            if !object.runs_at_install_only() {
                stranded.extend(replaced.iter().filter(is_left).map(|draw| (*draw, object)));
            }
        }
        stranded
    }
}

impl Expected {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.fields.iter().map(|(path, _)| path).chain(&self.unread)
    }

    /// Helm 4 adds an annotation, and moves line breaks and empty values, on the way to a post-renderer.
    fn fingerprint_of(&self, object: &Object) -> String {
        fn add(place: &str, value: &Value, digest: &mut sha2::Sha256) {
            match value {
                Value::Object(map) => map
                    .iter()
                    .filter(|(key, _)| !key.starts_with("postrenderer.helm.sh/"))
                    .for_each(|(key, child)| add(&format!("{place}.{key}"), child, digest)),
                Value::Array(items) => {
                    items.iter().enumerate().for_each(|(at, item)| add(&format!("{place}[{at}]"), item, digest))
                }
                Value::Null => {}
                Value::String(text) => digest.update(format!("{place}={}\n", text.replace('\n', ""))),
                other => digest.update(format!("{place}={other}\n")),
            }
        }
        let (mut tree, mut digest) = (object.tree(), sha2::Sha256::new());
        for path in self.paths() {
            let path = edit::as_written(object, &tree, path);
            if path.get(&tree).is_some() {
                path.set(&mut tree, Some(Value::Null));
            }
        }
        add("", &tree, &mut digest);
        hex::encode(digest.finalize())
    }
}
