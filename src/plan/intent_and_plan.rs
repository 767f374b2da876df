//! This module has what the user asks of an upgrade ([`Intent`]), and the plan that results from that ([`Plan`]).
//!
//! The *judged manifest* is the render on which the verdict was given. A *fate* says what becomes of a credential: it
//! is kept, it is replaced, or it stops the upgrade. A *held* workload keeps its deployed pod template.

use std::collections::HashSet;

use super::carry::ControllerFields;
use super::edit::Edit;
use super::hold::Holds;
use super::record;
use crate::manifest::{Address, Id, Judged, Manifest, Path, Position};
use crate::random_values::{Fate, Instruction, Instructions, Keep, ReplayPurpose};
use crate::verdict::Assessment;
use crate::verdict::facts::Facts;

/// What the user asks of a check or an upgrade, by the choice of command and by flags.
#[derive(Clone, Default)]
pub struct Intent {
    /// This is set by `--hold`, which holds workloads even if keeping is turned off.
    pub hold: bool,
    pub keep: Keep,
    /// The objects and keys that `--renew` names.
    pub renew: Vec<Address>,
    /// The objects and keys that `--allow` names.
    pub allow: Vec<Address>,
    /// This is set if other work may come between this check and the upgrade, as helmfile's hooks do after `diff`.
    pub is_ahead_of_time: bool,
    /// This is set by `--record`, which runs a needless upgrade to bring the release's record up to date.
    pub record: bool,
    /// This is set if the causes of all differences are wanted, whatever the verdict.
    pub explain: bool,
    /// This is set if an upgrade that runs is to show its drift even where the verdict does not count drift.
    pub shows_drift: bool,
    /// This is set, beside `shows_drift`, if a skipped upgrade is to show its drift too.
    pub notes_drift: bool,
    /// This is set if the check goes into a report file, which may be used as a review later.
    pub writes_report: bool,
    /// This is set if a real upgrade has to match a review.
    pub is_reviewed: bool,
}

impl Intent {
    /// Tells whether generated credentials are to be kept.
    pub fn keeps(&self) -> bool {
        self.keep != Keep::Off
    }

    /// Tells whether workloads are to be held. Keeping implies holding.
    pub fn holds(&self) -> bool {
        self.hold || self.keeps()
    }

    /// Returns what the user asks for this field, if anything. `--renew` takes precedence over the rules file.
    pub fn instruction(&self, facts: &Facts, id: &Id, path: &Path) -> Option<Instruction> {
        if self.renew.iter().any(|renew| renew.names(id, path)) {
            return Some(Instruction::RenewByFlag);
        }
        facts.policy.rules.instruction(facts.release_name(), id, path)
    }

    /// Tells whether `--allow` or an `allow:` rule names the field, or the object if `path` is empty.
    pub fn allows(&self, facts: &Facts, id: &Id, path: &Path) -> bool {
        let by_rule = || facts.policy.rules.allows(facts.release_name(), facts.installed_revision(), id, path);
        self.allow.iter().any(|address| address.names(id, path)) || by_rule()
    }

    /// Runs `work` with the instructions for the fields of this upgrade.
    pub fn with_instructions<T>(
        &self,
        facts: &Facts,
        purpose: ReplayPurpose,
        work: impl FnOnce(&Instructions) -> T,
    ) -> T {
        work(&Instructions {
            purpose,
            // The verdict asks whether anything has to change, which does not depend on `--keep`.
            keep: if purpose == ReplayPurpose::Verdict { Keep::On } else { self.keep },
            of_field: &|id, path| self.instruction(facts, id, path),
            allows: &|id, path| self.allows(facts, id, path),
            runs_hooks: facts.runs_hooks(),
        })
    }
}

/// What the plugin does to an upgrade that runs. The default plan leaves Helm's render alone.
#[derive(Default)]
pub struct Plan {
    /// The fate of each field that has a credential.
    pub fates: Vec<Fate>,
    pub holds: Holds,
    /// The fields that controllers have set, and whether they keep their live values.
    pub carried: ControllerFields,
    /// The edits that add a comment for each kept value that somebody wrote by hand, so that later upgrades keep it
    /// too.
    pub marks: Vec<Edit>,
    /// This is set if the judged manifest has anything kept or sorted, and so is not one that Helm would render.
    pub replaces_render: bool,
    /// The fields that must be as Helm itself renders them.
    pub left_to_helm: Vec<(Position<Judged>, Path)>,
    /// The notes that fit the judged manifest, if Helm's own would not. The first text has the top chart's notes alone,
    /// and the second has those of the subcharts too.
    pub notes: Option<[String; 2]>,
    /// This is set if a needless upgrade runs all the same, to bring the release's record up to date.
    pub records: bool,
    /// This is set if the chart generates a credential that the release does not have yet.
    pub adds_credential: bool,
    /// The further renders of an upgrade that has to match a review, and `None` for any other. With them, Helm's render
    /// is compared with the judged manifest even if nothing is edited.
    pub reviewed: Option<OtherRenders>,
}

/// Further renders of the upgrade, which show in which fields Helm's own may differ from the judged manifest.
#[derive(Default)]
pub struct OtherRenders {
    /// The objects of each further render.
    pub manifests: Vec<Manifest>,
    /// The template files in which anything may differ.
    pub unsteady_files: HashSet<String>,
}

impl Plan {
    /// Returns the plan for `--record`, or the reason why the upgrade would change more than the record. `applied` is
    /// the assessment of the render with the kept values in it.
    pub fn for_recording(self, applied: &Assessment) -> Result<Self, String> {
        let (holds, carried) = (Holds::of(applied), ControllerFields::of(applied, true));
        match record::objection(applied, &holds, &carried) {
            Some(reason) => Err(reason),
            None => Ok(Self { holds, carried, records: true, ..self }),
        }
    }

    /// Tells whether the fate of any credential stops the upgrade.
    pub fn stops(&self) -> bool {
        self.fates.iter().any(Fate::stops)
    }

    /// Tells whether the upgrade has to apply something other than Helm's own render.
    pub fn edits_anything(&self) -> bool {
        self.replaces_render || !self.holds.holds.is_empty() || !self.carried.edits.is_empty()
    }

    /// Returns the edits to make to the judged manifest, in the order in which they are made.
    pub fn edits(&self) -> Vec<Edit> {
        self.marks.iter().chain(&self.holds.holds).chain(&self.carried.edits).cloned().collect()
    }
}

/// How the CRDs under the chart's `crds/` compare with the cluster's. No upgrade touches those, so the user has to
/// apply them.
#[derive(Clone, Default)]
pub struct CrdComparison {
    /// The names of the CRDs that differ from the cluster's, or are missing there.
    pub stale: Vec<String>,
    /// The reason why one of the cluster's CRDs could not be read, if that happened.
    pub unread: Option<String>,
    /// The words of the command that prints the chart's CRDs.
    pub show: Vec<String>,
    /// This is set if that command may print two files with no `---` between them.
    pub are_run_together: bool,
    /// The kube context that Helm was given, for the `kubectl` command that applies the CRDs.
    pub context: Option<String>,
}
