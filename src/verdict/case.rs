//! This module holds what a rule is given: one field that differs, and the facts together with answers that are derived
//! from them once and shared by all rules.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use serde_json::Value;

use super::facts::{Facts, RenderedBy};
use crate::manifest::diff::Difference;
use crate::manifest::release::Release;
use crate::manifest::workload::{PodTemplate, Selectors, names_label};
use crate::manifest::{Judged, Object, Path, Position, flux, walk};

/// A field that differs between the deployed and the new version of an object, with the context that rules need.
#[derive(Clone, Copy)]
pub struct ChangedField<'a> {
    pub difference: &'a Difference,
    pub old: &'a Object,
    pub new: &'a Object,
    /// The position of `new` in the judged manifest.
    pub position: Position<Judged>,
    /// The pod template of `new`, if it is a workload.
    pub template: Option<&'a PodTemplate<'a>>,
    /// The chart versions that the labels of `old` and of `new` name. They are looked up when the first field of the
    /// object needs them, and are `None` if either side has no such label.
    pub labelled_versions: &'a OnceCell<Option<(String, String)>>,
}

impl<'a> ChangedField<'a> {
    /// Returns the path of the field within its object.
    pub fn path(&self) -> &'a Path {
        &self.difference.path
    }

    /// Returns the name of the map (`labels` or `annotations`) and the key, if the field is a label or an annotation of
    /// the object itself, of its pod template or of a CronJob's job template.
    pub fn metadata_entry(&self) -> Option<(&'a str, &'a str)> {
        let keys = self.path().keys();
        let [owner @ .., "metadata", map @ ("labels" | "annotations"), key] = keys.as_slice() else { return None };
        let is_object_or_template = owner.is_empty()
            || self.template.is_some_and(|template| template.keys == owner)
            || (self.new.id.kind == "CronJob" && owner == ["spec", "jobTemplate"]);
        is_object_or_template.then_some((map, key))
    }
}

/// The facts of one judgement, with lookups over them that the rules share. The costly ones are computed on first use.
pub struct Case<'a> {
    pub facts: &'a Facts,
    /// What the two sides were rendered from. It is `None` if they are not revisions of one release.
    pub inputs: Option<Inputs<'a>>,
    /// Every string and number in the user's old and new values, as text.
    user_values: Vec<String>,
    /// For each word, the positions in `user_values` of the texts that contain it.
    user_values_by_word: OnceCell<HashMap<String, Vec<usize>>>,
    selectors: OnceCell<Selectors>,
    /// The answers that `names_label` has given so far, by the label's key.
    named_labels: RefCell<HashMap<String, bool>>,
    is_deployed_by_flux: OnceCell<bool>,
}

/// The charts and values that the two sides were rendered from, and whether they are the same.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub old: &'a Release,
    pub new: &'a Release,
    /// True if the user's values are known to be the same on both sides.
    pub same_values: bool,
    /// True if the top chart's templates and default values are as deployed. It is `None` if either chart is unknown.
    pub same_chart: Option<bool>,
}

impl<'a> Inputs<'a> {
    /// Returns the inputs of both sides, or `None` if there is no installed revision or no rendered release.
    pub fn of(facts: &'a Facts) -> Option<Self> {
        let (old, new) = facts.installed().zip(facts.rendered.as_ref())?;
        let charts = old.chart.as_ref().zip(new.chart.as_ref());
        let same_chart = charts.map(|(one, other)| one.renders_like(other, &old.values));
        Some(Self {
            old,
            new,
            same_values: old.values == new.values && !facts.is_rendered_by(RenderedBy::Caller),
            same_chart,
        })
    }
}

impl<'a> Case<'a> {
    /// Returns the case for these facts, and collects the user's values so that `is_in_user_values` can search them.
    pub fn new(facts: &'a Facts) -> Self {
        let inputs = Inputs::of(facts);
        let mut user_values = Vec::new();
        for value in inputs.iter().flat_map(|inputs| inputs.old.values.values().chain(inputs.new.values.values())) {
            walk("", value, &mut |_, value| match value {
                Value::String(text) => user_values.push(text.clone()),
                Value::Number(number) => user_values.push(number.to_string()),
                _ => {}
            });
        }
        Self {
            facts,
            inputs,
            user_values,
            user_values_by_word: OnceCell::new(),
            selectors: OnceCell::new(),
            named_labels: RefCell::default(),
            is_deployed_by_flux: OnceCell::new(),
        }
    }

    /// Tells whether the user's values are known to be the same on both sides.
    pub fn has_same_values(&self) -> bool {
        self.inputs.is_some_and(|inputs| inputs.same_values)
    }

    /// Tells whether the user wrote `value` in the old or the new values, either alone or as whole words within a
    /// longer text. A dot counts as part of a word, so `1.2` is not found in `1.2.3`.
    pub fn is_in_user_values(&self, value: &str) -> bool {
        let is_word_character = |c: char| c.is_alphanumeric() || c == '.';
        let contains_value = |text: &String| {
            text.match_indices(value).any(|(at, _)| {
                !text[..at].ends_with(is_word_character) && !text[at + value.len()..].starts_with(is_word_character)
            })
        };
        let words = |text: &str| {
            Vec::from_iter(text.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()).map(str::to_owned))
        };
        let index = self.user_values_by_word.get_or_init(|| {
            let mut index: HashMap<String, Vec<usize>> = HashMap::new();
            for (at, text) in self.user_values.iter().enumerate() {
                for word in words(text) {
                    index.entry(word).or_default().push(at);
                }
            }
            index.values_mut().for_each(Vec::dedup);
            index
        });
        // Only texts that contain every word of `value` can match, so searching those with its rarest word is enough.
        let texts_by_word = words(value).into_iter().map(|word| index.get(&word).map_or(&[][..], Vec::as_slice));
        match texts_by_word.min_by_key(|texts| texts.len()) {
            Some(fewest) => fewest.iter().any(|at| contains_value(&self.user_values[*at])),
            None => !value.is_empty() && self.user_values.iter().any(contains_value),
        }
    }

    /// Tells whether this is an upgrade of a release whose objects all carry Flux's labels. It is false when two stored
    /// revisions are compared, because there a label that is missing has really been removed.
    pub fn is_deployed_by_flux(&self) -> bool {
        *self.is_deployed_by_flux.get_or_init(|| self.facts.upgrade().is_some() && flux::has_labelled(&self.facts.old))
    }

    /// Tells whether an object of the new manifest mentions the label other than to set it, and so may read its value.
    pub fn names_label(&self, key: &str) -> bool {
        let is_named = || self.facts.new.resources().iter().any(|object| names_label(object, key));
        *self.named_labels.borrow_mut().entry(key.to_owned()).or_insert_with(is_named)
    }

    /// Returns the labels that the selectors of the new manifest depend on.
    pub fn selectors(&self) -> &Selectors {
        self.selectors.get_or_init(|| Selectors::of(&self.facts.new))
    }
}
