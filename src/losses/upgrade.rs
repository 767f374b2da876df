//! All that the last check is told about an upgrade.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::chart::CallKind;
use crate::manifest::{Id, LiveObject, Manifest, Object, Path};
use crate::plan::refusal::Refusals;
use crate::random_values::{CopyRender, Decision, Fate, LocatedValues, texts_of};
use crate::verdict::facts::Facts;

pub struct PlannedUpgrade<'a> {
    pub facts: &'a Facts,
    /// What Helm will apply, with everything kept and held.
    pub applied: &'a Manifest,
    pub fates: &'a [Fate],
    pub generated: &'a GeneratedValues,
    pub refusals: &'a Refusals,
    pub outside: &'a dyn FurtherEvidence,
    /// Whether a render with other values means anything. It does not for a chart that helmfile has rendered.
    pub can_render: bool,
}

/// The questions that a rule asks only once it has a suspicion, since each costs a render or a request.
pub trait FurtherEvidence {
    /// Renders the new chart with these values in place of the user's.
    fn render_with(&self, values: &Map<String, Value>) -> Result<Manifest, String>;
    /// Lists the objects of the kind that this live CRD defines, each by its namespace and name.
    fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>, String>;
    /// Tells whether the chart or the values have a random call at all.
    fn may_draw(&self) -> bool;
}

/// What the new chart generates.
#[derive(Default)]
pub struct GeneratedValues {
    /// The fields that differ from one render to the next.
    pub moving: HashSet<(Id, Path)>,
    /// The values that it generates for credentials which the release does not have yet.
    pub new_values: Vec<String>,
    /// Each `lookup`: the template file, and the kind and name that it asks for.
    pub lookups: Vec<(String, [String; 2])>,
}

impl GeneratedValues {
    pub fn of(located: &LocatedValues, decision: &Decision, replay: &CopyRender) -> Self {
        let calls = replay.calls_by_id();
        let new = decision.new.iter().filter(|draw| located.kind(**draw) != CallKind::Salted);
        let lookups = replay.log.of_kind(CallKind::Lookup).map(|call| {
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
        let located = LocatedValues::of(CopyRender::without_log(facts.new.clone()), again);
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

impl<'a> PlannedUpgrade<'a> {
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
            Some(LiveObject::Missing) => false,
            Some(LiveObject::Found(live)) => live["metadata"]["deletionTimestamp"].is_null(),
            _ => true,
        }
    }
}
