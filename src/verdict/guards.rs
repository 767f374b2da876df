//! What keeps a label, a checksum or a regenerated value real although its rule would excuse it.

use std::cell::OnceCell;

use serde_json::Value;

use super::{Case, Cause, Finding};
use crate::manifest::workload::{PodTemplate, Selectors};
use crate::manifest::{Object, Path, Role, walk};

/// A rendered object, parsed.
pub struct Subject<'a> {
    pub object: &'a Object,
    template: Option<PodTemplate<'a>>,
}

impl<'a> Subject<'a> {
    pub fn new(object: &'a Object, tree: &'a Value) -> Self {
        Self { object, template: PodTemplate::of(&object.id, tree) }
    }

    /// For a label or annotation of the object or its pod template: which of the two, and its key.
    pub fn metadata_entry<'p>(&self, path: &'p Path) -> Option<(&'p str, &'p str)> {
        let keys = path.keys();
        let [owner @ .., "metadata", map @ ("labels" | "annotations"), key] = keys.as_slice() else { return None };
        let known = owner.is_empty()
            || self.template.as_ref().is_some_and(|template| template.keys == owner)
            || (self.object.id.kind == "CronJob" && owner == ["spec", "jobTemplate"]);
        known.then_some((map, key))
    }
}

pub struct Guards<'a> {
    case: &'a Case<'a>,
    typed: Vec<String>,
    selectors: OnceCell<Selectors>,
}

impl<'a> Guards<'a> {
    pub fn new(case: &'a Case<'a>) -> Self {
        let mut typed = Vec::new();
        for value in case.inputs.iter().flat_map(|inputs| inputs.old_values.values().chain(inputs.new_values.values()))
        {
            walk("", value, &mut |_, value| match value {
                Value::String(text) => typed.push(text.clone()),
                Value::Number(number) => typed.push(number.to_string()),
                _ => {}
            });
        }
        Self { case, typed, selectors: OnceCell::new() }
    }

    /// Whether `value` stands in the old or new user values, alone or as a word of a longer text.
    pub fn is_typed(&self, value: &str) -> bool {
        let joins = |c: char| c.is_alphanumeric() || c == '.';
        let stands_in = |text: &String| {
            text.match_indices(value)
                .any(|(at, _)| !text[..at].ends_with(joins) && !text[at + value.len()..].starts_with(joins))
        };
        !value.is_empty() && self.typed.iter().any(stands_in)
    }

    /// Upholds the finding, and says so, if the user typed either value.
    pub fn uphold_typed(&self, finding: &mut Finding) -> bool {
        let typed = finding.strings().is_some_and(|(old, new)| self.is_typed(old) || self.is_typed(new));
        if typed {
            finding.cause = Some(Cause::TypedByUser);
            finding.uphold("the value stands in your values");
        }
        typed
    }

    /// Why a changed label or annotation matters all the same.
    pub fn objection(&self, subject: &Subject, finding: &Finding) -> Option<String> {
        let (map, key) = subject.metadata_entry(&finding.path).filter(|_| subject.object.role() != Role::Test)?;
        let (old, new) = finding.strings()?;
        if map == "labels" {
            let selectors = self.selectors.get_or_init(|| Selectors::of(self.case.new));
            if selectors.depend_on(key, old) || selectors.depend_on(key, new) {
                return Some("a selector of the release names this label".into());
            }
        }
        let template = subject.template.as_ref().filter(|template| template.holds(&finding.path))?;
        if template.reads_metadata(map, key) {
            return Some("the pod reads it through the downward API".into());
        }
        template.floating_image().map(|_| "new pods would pull a floating image, which may have moved".into())
    }
}
