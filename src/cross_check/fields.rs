//! This module decides which fields come from the replay, and which from Helm's own render.
//!
//! *The copy* is our rewriting of the chart, and the *replay* is its render in which the random calls are given their
//! deployed results. Helm's render is compared with the copy's first one, field by field:
//!
//! | Helm's render and the copy's first | The field comes from |
//! |---|---|
//! | They agree, or Helm's text fits around the logged results. | the replay |
//! | They differ otherwise, and a second render by Helm repeats the first. | Helm, since the copy is wrong there |
//! | They differ otherwise, and Helm's two renders differ too. | the replay if it can repeat the field, and else Helm |
//!
//! A field in the last two rows is a *doubt*. [`Doubts::of`] finds the doubts, [`Doubts::weigh`] tells the two rows
//! apart, and [`Doubts::settle`] builds the manifest that is judged and applied.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use crate::chart::CallKind;
use crate::manifest::{Document, DocumentText, Id, Logged, Manifest, Object, Partners, Path, Position, Step};
use crate::plan::edit::{self, Edit};
use crate::random_values::{LocatedValues, VaryingField, text_in};

/// The places where the copy renders something else than Helm, and where no logged result is seen to be the cause.
#[derive(Default)]
pub struct Doubts {
    /// The fields that differ. Those of one object are next to each other.
    fields: Vec<Doubt>,
    /// The objects that only Helm renders.
    missing: Vec<Id>,
}

/// One field in which the copy's first render differs from Helm's.
struct Doubt {
    /// The position of the field's object in the copy's first render.
    position: Position<Logged>,
    /// The path of the field. List items are given by position, since a name may be random. An empty path stands for an
    /// object that only the copy renders.
    path: Path,
    /// True if Helm renders the field the same way twice, and not just by chance. The copy is then wrong about it.
    is_steady: bool,
}

/// A replay in which Helm's own fields have replaced those that the copy cannot be trusted with.
#[derive(Clone)]
pub struct CrossCheckedRender {
    pub manifest: Manifest,
    /// The template files of the fields on which two replays with the same results did not agree. Something varies
    /// there that the replay was not given.
    pub unsteady_files: HashSet<String>,
}

impl Doubts {
    /// Compares the copy's first render with Helm's. If that leaves any doubts, [`Self::weigh`] has to be called next.
    pub fn of(located: &LocatedValues, helm: &Manifest) -> Self {
        let in_helm = Partners::<Logged>::new(&located.render.objects, helm);
        let mut doubts = Self { missing: in_helm.left_over().map(|it| it.id.clone()).collect(), ..Self::default() };
        let by_object = located.fields.chunk_by(|one, other| one.position == other.position);
        let by_object = BTreeMap::from_iter(by_object.map(|fields| (fields[0].position.index(), fields)));
        for (position, object) in located.render.objects.with_positions() {
            let mut paths = Vec::new();
            match in_helm.object(position) {
                None => paths.push(Path::default()),
                Some(helms_object) if helms_object.canonical == object.canonical => {}
                Some(helms_object) => {
                    let tree = helms_object.stored_tree();
                    differing(&mut Path::default(), Some(&object.stored_tree()), Some(&tree), &mut paths);
                    let fields = by_object.get(&position.index()).copied().unwrap_or_default();
                    let explained = fields.iter().filter(|field| fits(located, field, &tree));
                    let explained: HashSet<Path> = explained.map(|field| by_position(&field.path)).collect();
                    paths.retain(|path| !explained.contains(path));
                }
            }
            doubts.fields.extend(paths.into_iter().map(|path| Doubt { position, path, is_steady: false }));
        }
        doubts
    }

    /// Tells whether logged results explain every difference between the two renders.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.missing.is_empty()
    }

    /// Finds the doubts in which the copy is wrong, which are those that Helm's two renders agree on.
    ///
    /// `varied` are renders of the copy with other short values or another order of maps. Two renders by Helm may agree
    /// on those by chance, so a field or an object that they change does not count as wrong.
    pub fn weigh(&mut self, located: &LocatedValues, [first, second]: [&Manifest; 2], varied: &[&Manifest]) {
        let copy = &located.render.objects;
        let [in_first, in_second] = [first, second].map(|helm| Partners::<Logged>::new(copy, helm));
        let in_varied = Vec::from_iter(varied.iter().map(|other| Partners::<Logged>::new(copy, other)));
        for doubts in self.fields.chunk_by_mut(|one, other| one.position == other.position) {
            let position = doubts[0].position;
            let in_copy = Some(copy.objects[position.index()].stored_tree());
            let [first, second] = [&in_first, &in_second].map(|it| it.object(position).map(Object::stored_tree));
            let varied = Vec::from_iter(in_varied.iter().map(|it| it.object(position).map(Object::stored_tree)));
            for Doubt { path, is_steady, .. } in doubts {
                *is_steady = agree(&first, &second, path) && varied.iter().all(|other| agree(&in_copy, other, path));
            }
        }
        let has = |manifest: &Manifest, id: &Id| manifest.objects.iter().any(|object| object.id == *id);
        self.missing.retain(|id| has(second, id) && !varied.iter().any(|other| has(other, id)));
    }

    /// Tells whether a second replay is needed to settle the doubts, which is so if a field in doubt varies between
    /// renders.
    pub fn needs_repeat(&self) -> bool {
        self.fields.iter().any(|doubt| !doubt.is_steady)
    }

    /// Returns the replay with Helm's value wherever the copy is wrong, or cannot repeat its own value. `repeated` is a
    /// further render of the copy that was given every result of the replay.
    pub fn settle(
        &self,
        located: &LocatedValues,
        helm: &Manifest,
        replay: &Manifest,
        repeated: &Manifest,
    ) -> CrossCheckedRender {
        let partners = [helm, replay, repeated].map(|other| Partners::<Logged>::new(&located.render.objects, other));
        let (mut edits, mut dropped, mut unsteady_files) = (Vec::new(), HashSet::new(), HashSet::new());
        for doubts in self.fields.chunk_by(|one, other| one.position == other.position) {
            let [helms, Some(replayed), repeated] = partners.each_ref().map(|it| it.object(doubts[0].position)) else {
                continue;
            };
            let trees = [helms, Some(replayed), repeated].map(|object| object.map(Object::stored_tree));
            let mut tree = replayed.stored_tree();
            for doubt in doubts.iter().filter(|it| it.is_steady || !agree(&trees[1], &trees[2], &it.path)) {
                match &trees[0] {
                    None => {
                        dropped.insert(&replayed.id);
                    }
                    Some(helms) => doubt.path.set(&mut tree, doubt.path.get(helms).cloned()),
                }
                if !doubt.is_steady {
                    unsteady_files.insert(replayed.source.to_string());
                }
            }
            if Some(&tree) != trees[1].as_ref() {
                // If the object now equals Helm's, it is also written as Helm wrote it, with its `stringData`.
                if let Some(helms) = helms.filter(|helms| helms.stored_tree() == tree) {
                    tree = helms.tree();
                }
                edits.push(Edit::new(replayed, Path::default(), replayed.tree(), tree));
            }
        }
        let edited = if edits.is_empty() { replay.clone() } else { edit::applied(replay, &edits) };
        CrossCheckedRender { manifest: self.with_helms_objects(edited, helm, &dropped), unsteady_files }
    }

    /// Returns the replay without the `dropped` objects, which only the copy renders, and with those that only Helm
    /// renders. The documents are in Helm's order.
    fn with_helms_objects(&self, replay: Manifest, helm: &Manifest, dropped: &HashSet<&Id>) -> Manifest {
        if dropped.is_empty() && self.missing.is_empty() {
            return replay;
        }
        let in_replay = Partners::<Logged>::new(helm, &replay);
        let mut documents: Vec<&Document> = Vec::new();
        for document in &helm.documents {
            let partners = document.objects.clone().map(|at| in_replay.position::<Logged>(Position::new(at)));
            let partners: Option<Vec<usize>> = partners.map(|at| Some(at?.index())).collect();
            let holds_them = |replayed: &&Document| Some(Vec::from_iter(replayed.objects.clone())) == partners;
            let is_missing = helm.objects[document.objects.clone()].iter().any(|it| self.missing.contains(&it.id));
            match replay.documents.iter().find(holds_them) {
                _ if document.objects.is_empty() => documents.push(document),
                Some(replayed) => documents.push(replayed),
                None if is_missing || partners.is_some() => documents.push(document),
                None => {}
            }
        }
        // The documents that only the replay has, and that were not dropped, come last.
        let in_helm = Partners::<Logged>::new(&replay, helm);
        let is_only_in_replay =
            |at: usize| in_helm.object(Position::new(at)).is_none() && !dropped.contains(&replay.objects[at].id);
        documents.extend(
            replay.documents.iter().filter(|it| !it.objects.is_empty() && it.objects.clone().all(is_only_in_replay)),
        );
        let texts =
            documents.iter().map(|it| DocumentText { source: &it.source, body: &it.text, ..DocumentText::default() });
        Manifest::from_documents(texts, &replay.namespace, Some(&replay))
    }
}

/// Tells whether the field's text in `helm`, which is Helm's render of its object, differs from the copy's only in the
/// places of logged results. A digest may differ only if its input contains a logged value.
fn fits(located: &LocatedValues, field: &VaryingField, helm: &Value) -> bool {
    let is_logged = |value_id| located.kind(value_id) != CallKind::Hash || !located[value_id].inputs.is_empty();
    let Some(text) = text_in(helm, &by_position(&field.path)) else { return false };
    let Some(readings) = field.pattern.read(&text) else { return false };
    readings.iter().all(|reading| is_logged(reading.slot.value_id) || reading.text == reading.slot.spelled)
}

/// Returns the path with its list items given by position alone, without their names.
fn by_position(path: &Path) -> Path {
    let unnamed = |step: &Step| match step {
        Step::Item { index, .. } => Step::Item { index: *index, name: None },
        key => key.clone(),
    };
    Path(path.0.iter().map(unnamed).collect())
}

/// Adds to `found` the paths below `path` at which the two values differ. Lists of different lengths differ as a whole.
fn differing(path: &mut Path, one: Option<&Value>, other: Option<&Value>, found: &mut Vec<Path>) {
    match (one, other) {
        _ if one == other => {}
        (Some(Value::Object(one)), Some(Value::Object(other))) => {
            for key in one.keys().chain(other.keys().filter(|key| !one.contains_key(*key))) {
                path.within(Step::Key(key.as_str().into()), |path| {
                    differing(path, one.get(key), other.get(key), found)
                });
            }
        }
        (Some(Value::Array(one)), Some(Value::Array(other))) if one.len() == other.len() => {
            for (at, (one, other)) in one.iter().zip(other).enumerate() {
                path.within(Step::item(at, None), |path| differing(path, Some(one), Some(other), found));
            }
        }
        _ => found.push(path.clone()),
    }
}

/// Tells whether two renders of an object agree on a field. `None` stands for a render that lacks the object.
///
/// A field that both lack may have a random key, which is another one in each render. So they then have to agree on the
/// keys beside it.
fn agree(one: &Option<Value>, other: &Option<Value>, path: &Path) -> bool {
    let (Some(one), Some(other)) = (one, other) else { return one == other };
    let parent = Path(path.0[..path.0.len().saturating_sub(1)].to_vec());
    let keys = |tree| parent.get(tree).and_then(Value::as_object).map(|map| Vec::from_iter(map.keys()));
    path.get(one) == path.get(other) && (path.get(one).is_some() || keys(one) == keys(other))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random_values::CopyRender;

    /// Returns the settled manifest in short form. Each render is given as the data of the ConfigMap `a`, and then
    /// perhaps the name of one more object.
    fn settled([helm, again, copy, replay, repeated]: [&str; 5]) -> String {
        let [helm, again, copy, replay, repeated] = [helm, again, copy, replay, repeated].map(|render| {
            let (data, more) = render.split_once(" + ").unwrap_or((render, ""));
            let more = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {more}}}}}");
            let more = if render.contains(" + ") { more } else { String::new() };
            let map = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{{data}}}}}");
            Manifest::parse(&format!("{map}\n---\n{more}"), "prod", None)
        });
        let located = LocatedValues::of(CopyRender::without_log(copy), &helm);
        let mut doubts = Doubts::of(&located, &helm);
        doubts.weigh(&located, [&helm, &again], &[]);
        let objects = doubts.settle(&located, &helm, &replay, &repeated).manifest.objects;
        let more: String = objects[1..].iter().map(|object| format!(" + {}", object.id.name)).collect();
        objects[0].tree()["data"].to_string().replace(['"', '{', '}'], "") + &more
    }

    #[test]
    fn the_copy_changes_only_what_it_can_account_for() {
        for (renders, expected) in [
            (["k: x", "k: x", "k: x", "k: kept", "k: kept"], "k:kept"),
            (["k: x", "k: x", "k: log", "k: log", "k: log"], "k:x"),
            (["k: a", "k: b", "k: c", "k: kept", "k: kept"], "k:kept"),
            (["k: a", "k: b", "k: c", "k: d", "k: e"], "k:a"),
            (["k: a, m: x", "k: b, m: x", "k: c, o: z", "k: kept, o: z", "k: kept, o: z"], "k:kept,m:x"),
            (["a: x", "b: x", "c: x", "kept: x", "kept: x"], "kept:x"),
            (["k: x + p", "k: x + p", "k: x", "k: kept", "k: kept"], "k:kept + p"),
            (["k: x", "k: x", "k: x + p", "k: kept + p", "k: kept + p"], "k:kept"),
        ] {
            assert_eq!(settled(renders), expected, "{renders:?}");
        }
    }
}
