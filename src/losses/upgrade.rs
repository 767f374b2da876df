//! This module has the input of the last check: the upgrade as it is planned, and what the new chart generates.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::chart::CallKind;
use crate::manifest::{Id, LiveObject, Manifest, Object, Path};
use crate::plan::refusal::Refusals;
use crate::random_values::{CopyRender, Decision, Fate, LocatedValues, texts_of};
use crate::verdict::facts::Facts;

/// All that the rules of the last check are told about an upgrade.
pub struct PlannedUpgrade<'a> {
    pub facts: &'a Facts,
    /// The manifest that Helm will apply, with the kept values and the held pod templates in it.
    pub applied: &'a Manifest,
    /// What has been decided for each generated credential: it is kept, it is replaced, or it stops the upgrade.
    pub fates: &'a [Fate],
    pub generated: &'a GeneratedValues,
    pub refusals: &'a Refusals,
    /// The way to ask Helm and the cluster for more.
    pub evidence: &'a dyn FurtherEvidence,
    /// This is set if a render with other values means anything. It does not for a chart that helmfile has already
    /// rendered, or if Helm's own dry run could not be used.
    pub can_render: bool,
}

/// The questions that a rule asks only once it has a suspicion, since each costs a render or a request.
pub trait FurtherEvidence {
    /// Renders the new chart with these values in place of the user's.
    fn render_with(&self, values: &Map<String, Value>) -> Result<Manifest, String>;
    /// Lists the objects of the kind that this live CRD defines, each by its namespace and name.
    fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>, String>;
    /// Tells whether the chart or the values have a random call at all.
    fn may_generate(&self) -> bool;
}

/// What the new chart generates, and what it reads from the cluster.
#[derive(Default)]
pub struct GeneratedValues {
    /// The fields that differ from one render to the next.
    pub varying_fields: HashSet<(Id, Path)>,
    /// The values that the chart generates for credentials which the release does not have yet.
    pub new_values: Vec<String>,
    /// The calls of `lookup`, each as its template file and the kind and name that it asks for.
    pub lookups: Vec<(String, [String; 2])>,
}

impl GeneratedValues {
    /// Returns what the logged calls of the chart show. `replay` is the render in which the random calls were given the
    /// deployed values.
    pub fn of(located: &LocatedValues, decision: &Decision, replay: &CopyRender) -> Self {
        let calls = replay.calls_by_id();
        let new = decision.new.iter().filter(|logged| located.kind(**logged) != CallKind::Salted);
        let lookups = replay.log.of_kind(CallKind::Lookup).map(|call| {
            let arguments = call.arguments();
            let text = |at: usize| arguments.get(at).and_then(Value::as_str).unwrap_or_default().to_owned();
            (call.file().to_owned(), [text(1), text(3)])
        });
        Self {
            varying_fields: located
                .fields
                .iter()
                .map(|field| (located.object(field).id.clone(), field.path.clone()))
                .collect(),
            new_values: new
                .filter_map(|logged| calls.get(&*located.call(*logged).id))
                .flat_map(|it| texts_of(it))
                .collect(),
            lookups: lookups.collect(),
        }
    }

    /// Returns what two renders by Helm show, for a check that has no log of the chart's calls. The first render is
    /// `facts.new`, and the second is `again`.
    pub fn between(facts: &Facts, again: &Manifest) -> Self {
        let located = LocatedValues::of(CopyRender::without_log(facts.new.clone()), again);
        let mut generated = Self::default();
        for (field, deployed) in located.fields.iter().zip(located.texts_in(&facts.old)) {
            let object = located.object(field);
            generated.varying_fields.insert((object.id.clone(), field.path.clone()));
            if deployed.is_none() && field.is_for_credentials && object.outlives_an_upgrade() {
                generated.new_values.push(object.id.text_at(&field.path, &field.text.as_str().into()));
            }
        }
        generated
    }

    /// Tells whether the chart calls `lookup` for an object of this kind and name.
    pub fn is_looked_up(&self, id: &Id) -> bool {
        self.lookups.iter().any(|(_, [kind, name])| *kind == id.kind && *name == id.name)
    }

    /// Tells whether the field has another value in each render, as a random value or the time has.
    pub(super) fn differs_between_renders(&self, id: &Id, path: &Path) -> bool {
        self.varying_fields.contains(&(id.clone(), path.clone()))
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

    /// Returns the objects that leave the release and that Helm will delete. It spares those with
    /// `helm.sh/resource-policy: keep`.
    pub(super) fn deleted(&self) -> Vec<&'a Object> {
        self.leaving().into_iter().filter(|object| !self.facts.outlives_the_release(object)).collect()
    }

    /// Tells whether the cluster has the object, and is not deleting it. An object that could not be read counts as
    /// present, since it may well be there.
    pub(super) fn exists(&self, id: &Id) -> bool {
        match self.facts.live.get(id) {
            Some(LiveObject::Missing) => false,
            Some(LiveObject::Found(live)) => live["metadata"]["deletionTimestamp"].is_null(),
            _ => true,
        }
    }
}
