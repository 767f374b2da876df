//! All that the last check is told about an upgrade.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::chart::Kind;
use crate::draws::{Decision, Fate, Located, Render, texts_of};
use crate::manifest::{Id, Manifest, Object, Path, Seen};
use crate::plan::refusal::Refusals;
use crate::verdict::facts::Facts;

pub struct Upgrade<'a> {
    pub facts: &'a Facts,
    /// What Helm will apply, with everything kept and held.
    pub applied: &'a Manifest,
    pub fates: &'a [Fate],
    pub generated: &'a Generated,
    pub refusals: &'a Refusals,
    pub outside: &'a dyn Outside,
    /// Whether a render with other values means anything. It does not for a chart that helmfile has rendered.
    pub can_render: bool,
}

/// The questions that a rule asks only once it has a suspicion, since each costs a render or a request.
pub trait Outside {
    /// Renders the new chart with these values in place of the user's.
    fn render_with(&self, values: &Map<String, Value>) -> Result<Manifest, String>;
    /// Lists the objects of the kind that this live CRD defines, each by its namespace and name.
    fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>, String>;
    /// Tells whether the chart or the values have a random call at all.
    fn may_draw(&self) -> bool;
}

/// What the new chart generates.
#[derive(Default)]
pub struct Generated {
    /// The fields that differ from one render to the next.
    pub moving: HashSet<(Id, Path)>,
    /// The values that it generates for credentials which the release does not have yet.
    pub new_values: Vec<String>,
    /// Each `lookup`: the template file, and the kind and name that it asks for.
    pub lookups: Vec<(String, [String; 2])>,
}

impl Generated {
    pub fn of(located: &Located, decision: &Decision, replay: &Render) -> Self {
        let calls = replay.calls_by_id();
        let new = decision.new.iter().filter(|draw| located.kind(**draw) != Kind::Salted);
        let lookups = replay.log.of_kind(Kind::Lookup).map(|call| {
            let arguments = call.arguments();
            let text = |at: usize| arguments.get(at).and_then(Value::as_str).unwrap_or_default().to_owned();
            (call.file().to_owned(), [text(1), text(3)])
        });
        Self {
            moving: located.fields.iter().map(|field| (located.object(field).id.clone(), field.path.clone())).collect(),
            new_values: new
                .filter_map(|draw| calls.get(&*located.call(*draw).id))
                .flat_map(|it| texts_of(it))
                .collect(),
            lookups: lookups.collect(),
        }
    }

    /// Returns what two renders by Helm show, where there is no log.
    pub fn between(facts: &Facts, again: &Manifest) -> Self {
        let located = Located::of(Render::without_log(facts.new.clone()), again);
        let mut generated = Self::default();
        for (field, deployed) in located.fields.iter().zip(located.texts_in(&facts.old)) {
            let object = located.object(field);
            generated.moving.insert((object.id.clone(), field.path.clone()));
            if deployed.is_none() && field.is_for_credentials && object.outlives_an_upgrade() {
                generated.new_values.push(object.id.text_at(&field.path, &field.text.as_str().into()));
            }
        }
        generated
    }

    pub fn is_looked_up(&self, id: &Id) -> bool {
        self.lookups.iter().any(|(_, [kind, name])| *kind == id.kind && *name == id.name)
    }

    pub(super) fn moves(&self, id: &Id, path: &Path) -> bool {
        self.moving.contains(&(id.clone(), path.clone()))
    }
}

impl<'a> Upgrade<'a> {
    /// Returns the deployed objects that the cluster has, and that the new release lacks. Hooks are not among them.
    pub(super) fn leaving(&self) -> Vec<&'a Object> {
        let staying: HashSet<&Id> = self.applied.resources().into_iter().map(|object| &object.id).collect();
        let mut objects = self.facts.old.resources();
        objects.retain(|object| !staying.contains(&object.id) && self.exists(&object.id));
        objects
    }

    /// Returns those of them that Helm will delete.
    pub(super) fn deleted(&self) -> Vec<&'a Object> {
        self.leaving().into_iter().filter(|object| !self.facts.outlives_the_release(object)).collect()
    }

    /// Tells whether the cluster has the object. One that could not be read may well be there.
    pub(super) fn exists(&self, id: &Id) -> bool {
        match self.facts.live.get(id) {
            Some(Seen::Missing) => false,
            Some(Seen::Found(live)) => live["metadata"]["deletionTimestamp"].is_null(),
            _ => true,
        }
    }
}
