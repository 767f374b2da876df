//! What the user wants done to an upgrade that runs, and what comes of it.

use std::collections::HashSet;

use super::carry::ControllerFields;
use super::edit::Edit;
use super::hold::Holds;
use super::record;
use crate::manifest::{Address, Id, Judged, Manifest, Path, Position};
use crate::random_values::{Fate, Instruction, Instructions, Keep, ReplayPurpose};
use crate::verdict::Assessment;
use crate::verdict::facts::Facts;

#[derive(Clone, Default)]
pub struct Intent {
    pub hold: bool,
    pub keep: Keep,
    pub renew: Vec<Address>,
    pub allow: Vec<Address>,
    /// Whether other work may come between this check and the upgrade, as helmfile's hooks do after `diff`.
    pub is_ahead_of_time: bool,
    pub record: bool,
    /// Whether the causes of all differences are wanted, whatever the verdict.
    pub explain: bool,
    /// Whether a real upgrade shows its drift even if the verdict does not count that.
    pub shows_drift: bool,
    /// Whether a skip does so too.
    pub notes_drift: bool,
    /// Whether the check goes into a report file, which may serve as a review.
    pub writes_report: bool,
    /// Whether a real upgrade has to match a review.
    pub is_reviewed: bool,
}

impl Intent {
    pub fn keeps(&self) -> bool {
        self.keep != Keep::Off
    }

    pub fn holds(&self) -> bool {
        self.hold || self.keeps()
    }

    pub fn instruction(&self, facts: &Facts, id: &Id, path: &Path) -> Option<Instruction> {
        let is_named = self.renew.iter().any(|renew| renew.names(id, path));
        is_named
            .then_some(Instruction::RenewByFlag)
            .or_else(|| facts.policy.rules.instruction(facts.release_name(), id, path))
    }

    /// Tells whether `--allow` or an `allow:` rule names the field, or the object if `path` is empty.
    pub fn allows(&self, facts: &Facts, id: &Id, path: &Path) -> bool {
        let by_rule = || facts.policy.rules.allows(facts.release_name(), facts.installed_revision(), id, path);
        self.allow.iter().any(|address| address.names(id, path)) || by_rule()
    }

    /// Runs `work` with the instructions for the fields of this upgrade.
    pub fn instructing<T>(&self, facts: &Facts, scope: ReplayPurpose, work: impl FnOnce(&Instructions) -> T) -> T {
        work(&Instructions {
            scope,
            // The verdict asks whether anything has to change, which does not depend on `--keep`.
            keep: if scope == ReplayPurpose::Verdict { Keep::On } else { self.keep },
            of_field: &|id, path| self.instruction(facts, id, path),
            allows: &|id, path| self.allows(facts, id, path),
            runs_hooks: facts.runs_hooks(),
        })
    }
}

#[derive(Default)]
pub struct Plan {
    pub fates: Vec<Fate>,
    pub holds: Holds,
    pub carried: ControllerFields,
    /// The comments that say which kept values somebody wrote by hand.
    pub marks: Vec<Edit>,
    /// Whether the judged manifest has anything kept or sorted, and so is not one that Helm would render.
    pub replaces_render: bool,
    /// The fields that must be as Helm itself renders them.
    pub left_to_helm: Vec<(Position<Judged>, Path)>,
    /// The notes that fit the judged manifest, if Helm's own would not: the top chart's, and those with its subcharts'.
    pub notes: Option<[String; 2]>,
    /// Whether a spurious upgrade runs all the same, to bring the release's record up to date.
    pub records: bool,
    /// Whether the chart generates a credential that the release does not have yet.
    pub adds_credential: bool,
    /// It is set for an upgrade that has to match a review. Helm's render is then held against the judged manifest even
    /// if nothing is edited.
    pub reviewed: Option<OtherRenders>,
}

/// Further renders of the upgrade, which show in which fields Helm's own may differ from the judged manifest.
#[derive(Default)]
pub struct OtherRenders {
    pub manifests: Vec<Manifest>,
    /// The template files in which anything may differ.
    pub unsteady_files: HashSet<String>,
}

impl Plan {
    /// The plan for `--record`, or why the upgrade would change more than the record.
    pub fn for_recording(self, applied: &Assessment) -> Result<Self, String> {
        let (holds, carried) = (Holds::of(applied), ControllerFields::of(applied, true));
        record::objection(applied, &holds, &carried).map_or(Ok(Self { holds, carried, records: true, ..self }), Err)
    }

    pub fn stops(&self) -> bool {
        self.fates.iter().any(Fate::stops)
    }

    pub fn edits_anything(&self) -> bool {
        self.replaces_render || !self.holds.holds.is_empty() || !self.carried.edits.is_empty()
    }

    /// What is done to the judged manifest, in its order.
    pub fn edits(&self) -> Vec<Edit> {
        self.marks.iter().chain(&self.holds.holds).chain(&self.carried.edits).cloned().collect()
    }
}

/// What is left for the user to apply: the CRDs under `crds/`, which no upgrade touches.
#[derive(Clone, Default)]
pub struct CrdComparison {
    /// The names of those that the cluster has otherwise, or lacks.
    pub stale: Vec<String>,
    /// Why one could not be read.
    pub unread: Option<String>,
    /// The command that prints them, and whether it may put no `---` between two.
    pub show: Vec<String>,
    pub are_run_together: bool,
    pub context: Option<String>,
}
