//! What is kept, what is renewed and why. It names fields, and never their values.

use serde::Serialize;

use super::Report;
use super::display::some_of;
use super::summary::Section;
use crate::plan::Plan;
use crate::plan::keep::{Fate, Renewal};

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub struct GeneratedField {
    object: String,
    namespace: String,
    path: String,
    reason: Option<String>,
    /// Whether `--renew` is the reason.
    asked: Option<bool>,
}

impl Report<'_> {
    pub fn add_plan(&mut self, plan: &Plan) {
        self.held = plan.holds.holds.iter().map(|hold| hold.edit.id.clone()).collect();
        self.notes.extend(plan.holds.refused.iter().map(|(id, reason)| format!("{id} is not held: {reason}")));
        self.fates = plan.keeping.as_ref().map(|keeping| keeping.fates.clone());
        self.records = plan.records;
        if plan.records {
            self.notes.retain(|note| note != super::STALE_NOTE);
        }
    }

    /// For an upgrade that ran without the edits which were planned for it.
    pub fn keep_nothing(&mut self, why: &str) {
        for fate in self.fates.iter_mut().flatten() {
            fate.renewal.get_or_insert_with(|| Renewal::Forced(why.to_owned()));
        }
    }

    pub fn warn_of_plain_upgrade(&mut self) {
        self.is_unedited = true;
    }

    fn fields(&self, are_kept: bool) -> impl Iterator<Item = &Fate> {
        self.fates.iter().flatten().filter(move |fate| fate.renewal.is_none() == are_kept)
    }

    pub(super) fn kept_fields(&self) -> Vec<GeneratedField> {
        self.fields(true).map(GeneratedField::of).collect()
    }

    pub(super) fn renewed_fields(&self) -> Vec<GeneratedField> {
        self.fields(false).map(GeneratedField::of).collect()
    }

    /// The generated credentials that the upgrade replaces, under `--keep` or not.
    pub(super) fn replaced_fields(&self) -> Vec<GeneratedField> {
        if self.fates.is_some() {
            return self.renewed_fields();
        }
        let replaced = self.assessment.replaced_credentials().into_iter().flatten();
        replaced
            .map(|(id, finding)| {
                GeneratedField::of(&Fate { id: id.clone(), path: finding.path().clone(), renewal: None })
            })
            .collect()
    }

    /// A row for each object that has kept values, and one for each field that is renewed.
    pub(super) fn keep_sections(&self) -> [Section; 2] {
        let kept: Vec<&Fate> = self.fields(true).collect();
        let of_object =
            |fates: &[&Fate]| (self.label(&fates[0].id), some_of(fates.iter().map(|fate| fate.path.to_string())));
        let renewed = self
            .fields(false)
            .filter_map(|fate| Some((self.label(&fate.id), format!("{}: {}", fate.path, fate.renewal.as_ref()?))));
        [
            ("Kept as deployed", kept.chunk_by(|one, other| one.id == other.id).map(of_object).collect()),
            ("Renewed", renewed.collect()),
        ]
    }
}

impl GeneratedField {
    fn of(Fate { id, path, renewal }: &Fate) -> Self {
        Self {
            object: id.to_string(),
            namespace: id.namespace.clone(),
            path: path.to_string(),
            reason: renewal.as_ref().map(Renewal::to_string),
            asked: renewal.as_ref().map(|renewal| *renewal == Renewal::Asked),
        }
    }
}
