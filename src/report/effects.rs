//! This module describes what an upgrade does to the cluster beyond its changes: the objects that the API server would
//! refuse, the fields that controllers have set, surprising deletions, and CRDs that it does not apply.
//!
//! A controller's field is *carried* if the upgrade keeps its live value, and *set back* if the chart's value replaces
//! that.

use serde::Serialize;

use super::Report;
use super::display::{count, shell_word, some_of};
use crate::losses::{Consequence, LossCause};
use crate::manifest::{Id, Object, Path};
use crate::plan::CrdComparison;
use crate::plan::carry::WhySetBack;
use crate::plan::edit::Edit;
use crate::plan::refusal::{Refusal, Refusals, WhyNotAsked};
use crate::verdict::Deletion;

/// The most characters that are shown of a refusal, since an admission webhook may answer with pages of text.
const LONGEST_REASON: usize = 600;
const CONFLICT: &str = "under server-side apply the upgrade will conflict without --force-conflicts";

/// An entry of `refusals` or `carried` in the JSON.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
pub(super) struct EffectEntry {
    object: String,
    namespace: String,
    path: Option<String>,
    cause: Option<&'static str>,
    reason: Option<String>,
    /// True for a refusal that stops the upgrade, unless something clears the way first. It is `None` for a carried
    /// field.
    stops: Option<bool>,
}

impl EffectEntry {
    fn of(id: &Id) -> Self {
        Self {
            object: id.to_string(),
            namespace: id.namespace.clone(),
            path: None,
            cause: None,
            reason: None,
            stops: None,
        }
    }
}

impl Report<'_> {
    /// Adds what the API server said about the upgrade's writes and the chart's CRDs, with a note on what could not be
    /// asked or compared.
    pub fn add_refusals_and_crds(&mut self, refusals: &Refusals, crds: &CrdComparison) {
        (self.refusals, self.crds) = (refusals.clone(), crds.clone());
        if let Some((_, why)) = refusals.unasked.first() {
            let objects = some_of(refusals.unasked.iter().map(|(id, _)| self.label(id)));
            let why = match why {
                WhyNotAsked::Needs(id) => format!("the upgrade first has to apply {}", self.label(id)),
                WhyNotAsked::NoNamespace => "the namespace does not exist yet".into(),
                WhyNotAsked::Unserved => "the cluster does not serve the kind yet".into(),
                WhyNotAsked::NoDryRun => "Helm's own dry run could not be used".into(),
                WhyNotAsked::Failed(why) => why.clone(),
            };
            let others = if refusals.unasked.windows(2).all(|two| two[0].1 == two[1].1) {
                ""
            } else {
                "for the first of them, "
            };
            self.notes.push(format!("the API server could not be asked whether it accepts {objects}: {others}{why}"));
        }
        if let Some(why) = &crds.unread {
            self.notes.push(format!("the files under crds/ were not compared with the cluster: {why}"));
        }
    }

    /// Forgets the held workloads and the carried fields, for an upgrade that runs without its edits after all.
    pub fn drop_edits(&mut self) {
        self.held.clear();
        self.carried.edits.clear();
    }

    /// Returns why the API server refuses an object, as one masked line of bounded length.
    pub(super) fn refusal_reason(&self, refusal: &Refusal) -> String {
        let words = match refusal {
            Refusal::Conflict(fields) => {
                let owned = some_of(fields.iter().map(|(field, manager)| format!("{manager} owns {field}")));
                format!("{owned}, and {CONFLICT}")
            }
            Refusal::Immutable(words) => format!("it can only be deleted and created anew for this change: {words}"),
            Refusal::Invalid(words) | Refusal::Admission(words) => words.clone(),
        };
        let line = Vec::from_iter(self.masker.message(&words).split_whitespace()).join(" ");
        line.char_indices().nth(LONGEST_REASON).map_or(line.clone(), |(at, _)| format!("{}...", &line[..at]))
    }

    /// Returns the JSON's entry for each object that the API server would refuse.
    pub(super) fn refusal_entries(&self) -> Vec<EffectEntry> {
        let row = |(id, refusal): &(Id, Refusal)| EffectEntry {
            cause: Some(refusal.into()),
            reason: Some(self.refusal_reason(refusal)),
            stops: Some(self.losses.iter().any(|loss| {
                loss.id == *id
                    && matches!(loss.cause, LossCause::Refused(_))
                    && matches!(loss.consequence, Consequence::Stops | Consequence::Foreseen)
            })),
            ..EffectEntry::of(id)
        };
        self.refusals.refused.iter().map(row).collect()
    }

    /// Returns the JSON's entry for each carried field.
    pub(super) fn carried_entries(&self) -> Vec<EffectEntry> {
        self.carried
            .edits
            .iter()
            .map(|edit| EffectEntry { path: Some(edit.path.to_string()), ..EffectEntry::of(&edit.id) })
            .collect()
    }

    /// Returns a row of text for each object that has carried fields: its name and those fields.
    pub(super) fn carried_rows(&self) -> Vec<(String, String)> {
        let row = |all: &[Edit]| (self.label(&all[0].id), some_of(all.iter().map(|edit| edit.path.to_string())));
        self.carried.edits.chunk_by(|one, other| one.id == other.id).map(row).collect()
    }

    /// Returns the warnings about losses that do not stop the upgrade, conflicts, fields that are set back, surprising
    /// deletions and CRDs.
    pub(super) fn effect_warnings(&self) -> Vec<String> {
        let (refusals, overwritten) = (&self.refusals, &self.carried.overwritten);
        let mut warnings = self.loss_warnings();
        warnings.extend(
            refusals
                .unless_forced
                .iter()
                .map(|(id, refusal)| format!("in {}, {}", self.label(id), self.refusal_reason(refusal))),
        );
        if refusals.unasked.iter().any(|(id, _)| self.assessment.will_conflict(id)) {
            warnings.push(format!("another manager owns a drifted field: {CONFLICT}"));
        }
        for (why, remark) in [
            (
                WhySetBack::NotKeeping,
                if self.is_unedited {
                    "only the wrapper can prevent that"
                } else {
                    "without --keep=false the plugin would prevent that"
                },
            ),
            (WhySetBack::SecretData, "a Secret's data is never copied into the release"),
            (WhySetBack::NoController, "no autoscaler or aggregation is known to manage it afterwards"),
        ] {
            let fields = overwritten.iter().filter(|(.., it)| *it == why);
            let fields = some_of(fields.map(|(id, path, _)| self.describe_set_back(id, path)));
            if !fields.is_empty() {
                warnings.push(format!("the upgrade undoes what a controller set in {fields}; {remark}"));
            }
        }
        let mut surprises = self.assessment.surprising_deletions();
        // An object that becomes a hook needs no warning here if it is reported as a loss.
        surprises
            .retain(|(id, why)| !matches!(why, Deletion::BecomesHook) || self.losses.iter().all(|it| it.id != **id));
        warnings.extend(surprises.into_iter().map(|(id, why)| match why {
            Deletion::OfRelease(name, namespace) => {
                format!(
                    "the upgrade deletes {}, which now belongs to the release {name} in {namespace}",
                    self.label(id)
                )
            }
            Deletion::BecomesHook => {
                format!("{} becomes a hook, so the upgrade deletes the deployed one", self.label(id))
            }
        }));
        warnings.extend(self.stale_crds_warning());
        warnings
    }

    /// Names a field that the upgrade sets back. A number, such as the replicas, comes with its two values.
    fn describe_set_back(&self, id: &Id, path: &Path) -> String {
        let (facts, field) = (&self.assessment.facts, format!("{path} of {}", self.label(id)));
        let applied = facts.new.resources().into_iter().find(|object| object.id == *id).map(Object::tree);
        let numbers = [facts.live_object(id), applied.as_ref()].map(|tree| {
            let tree = self.mask_object(id, tree?);
            path.get(&tree)?.as_i64()
        });
        match numbers {
            [Some(live), Some(applied)] => format!("{field} ({live} -> {applied})"),
            _ => field,
        }
    }

    /// Returns the warning that CRDs under `crds/` differ from the cluster's, with the command that applies them.
    /// Returns `None` if none differs.
    fn stale_crds_warning(&self) -> Option<String> {
        let CrdComparison { stale, show, are_run_together, context, .. } = &self.crds;
        if stale.is_empty() {
            return None;
        }
        let show = Vec::from_iter(show.iter().map(|word| shell_word(&self.masker.text(word)))).join(" ");
        // Helm 3 prints one CRD file after the other with nothing between them, so `awk` adds the separators.
        let split = if *are_run_together { r#" | awk '/^apiVersion:/ {print "---"} 1'"# } else { "" };
        let context = context.as_ref().map(|name| format!(" --context {}", shell_word(name))).unwrap_or_default();
        let (differs, is) = if stale.len() == 1 { ("differs", "is") } else { ("differ", "are") };
        Some(format!(
            "{} in the chart {differs} from the cluster's, or {is} missing there: {}. No upgrade applies crds/. To apply them:\n  \
             {show}{split} | kubectl{context} apply --server-side --force-conflicts -f -",
            count(stale.len(), "CRD"),
            some_of(stale.iter().cloned())
        ))
    }
}
