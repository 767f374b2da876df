//! What a rule is given: one field that differs, and the facts with what follows from them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use serde_json::Value;

use super::facts::{Facts, RenderedBy};
use crate::manifest::diff::Difference;
use crate::manifest::release::Release;
use crate::manifest::workload::{PodTemplate, Selectors, names_label};
use crate::manifest::{Judged, Object, Path, Position, flux, walk};

#[derive(Clone, Copy)]
pub struct ChangedField<'a> {
    pub difference: &'a Difference,
    pub old: &'a Object,
    pub new: &'a Object,
    pub position: Position<Judged>,
    pub template: Option<&'a PodTemplate<'a>>,
    /// The chart's version in the labels of `old` and of `new`, once a field of the object has asked.
    pub labelled_versions: &'a OnceCell<Option<(String, String)>>,
}

impl<'a> ChangedField<'a> {
    pub fn path(&self) -> &'a Path {
        &self.difference.path
    }

    /// For a label or annotation of the object or its pod template: which of the two, and its key.
    pub fn metadata_entry(&self) -> Option<(&'a str, &'a str)> {
        let keys = self.path().keys();
        let [owner @ .., "metadata", map @ ("labels" | "annotations"), key] = keys.as_slice() else { return None };
        let known = owner.is_empty()
            || self.template.is_some_and(|template| template.keys == owner)
            || (self.new.id.kind == "CronJob" && owner == ["spec", "jobTemplate"]);
        known.then_some((map, key))
    }
}

pub struct Case<'a> {
    pub facts: &'a Facts,
    /// Absent where the two sides are not revisions of one release.
    pub inputs: Option<Inputs<'a>>,
    typed: Vec<String>,
    /// The positions in `typed` of the texts that hold each word.
    typed_words: OnceCell<HashMap<String, Vec<usize>>>,
    selectors: OnceCell<Selectors>,
    named_labels: RefCell<HashMap<String, bool>>,
    is_deployed_by_flux: OnceCell<bool>,
}

/// What the two sides were rendered from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub old: &'a Release,
    pub new: &'a Release,
    pub same_values: bool,
    /// Whether the root chart's templates and default values are as deployed, where both are known.
    pub same_chart: Option<bool>,
}

impl<'a> Inputs<'a> {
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
    pub fn new(facts: &'a Facts) -> Self {
        let inputs = Inputs::of(facts);
        let mut typed = Vec::new();
        for value in inputs.iter().flat_map(|inputs| inputs.old.values.values().chain(inputs.new.values.values())) {
            walk("", value, &mut |_, value| match value {
                Value::String(text) => typed.push(text.clone()),
                Value::Number(number) => typed.push(number.to_string()),
                _ => {}
            });
        }
        Self {
            facts,
            inputs,
            typed,
            typed_words: OnceCell::new(),
            selectors: OnceCell::new(),
            named_labels: RefCell::default(),
            is_deployed_by_flux: OnceCell::new(),
        }
    }

    pub fn has_same_values(&self) -> bool {
        self.inputs.is_some_and(|inputs| inputs.same_values)
    }

    /// Whether `value` stands in the old or new user values, alone or as a word of a longer text.
    pub fn is_typed(&self, value: &str) -> bool {
        let joins = |c: char| c.is_alphanumeric() || c == '.';
        let stands_in = |text: &String| {
            text.match_indices(value)
                .any(|(at, _)| !text[..at].ends_with(joins) && !text[at + value.len()..].starts_with(joins))
        };
        let words =
            |text: &str| Vec::from_iter(text.split(|c| !joins(c)).filter(|it| !it.is_empty()).map(str::to_owned));
        let index = self.typed_words.get_or_init(|| {
            let mut index: HashMap<String, Vec<usize>> = HashMap::new();
            for (at, text) in self.typed.iter().enumerate() {
                words(text).into_iter().for_each(|word| index.entry(word).or_default().push(at));
            }
            index.values_mut().for_each(Vec::dedup);
            index
        });
        let texts_by_word = words(value).into_iter().map(|word| index.get(&word).map_or(&[][..], Vec::as_slice));
        match texts_by_word.min_by_key(|texts| texts.len()) {
            Some(fewest) => fewest.iter().any(|at| stands_in(&self.typed[*at])),
            None => !value.is_empty() && self.typed.iter().any(stands_in),
        }
    }

    /// Between two stored revisions, a label that goes has really gone.
    pub fn is_deployed_by_flux(&self) -> bool {
        *self.is_deployed_by_flux.get_or_init(|| self.facts.upgrade().is_some() && flux::has_labelled(&self.facts.old))
    }

    pub fn names_label(&self, key: &str) -> bool {
        let is_named = || self.facts.new.resources().iter().any(|object| names_label(object, key));
        *self.named_labels.borrow_mut().entry(key.to_owned()).or_insert_with(is_named)
    }

    pub fn selectors(&self) -> &Selectors {
        self.selectors.get_or_init(|| Selectors::of(&self.facts.new))
    }
}
