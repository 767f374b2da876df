//! What the user wants done to an upgrade that runs, and what comes of it.

use super::carry::Carried;
use super::edit::Edit;
use super::hold::Holds;
use super::record;
use crate::draws::{Fate, Instruction, Outcome, Reason, Renew};
use crate::manifest::{Id, Judged, Path, Position};
use crate::verdict::Assessment;
use crate::verdict::facts::Facts;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Keep {
    #[default]
    Off,
    On,
    /// A certificate chain is not renewed unasked either.
    Required,
}

#[derive(Clone, Default)]
pub struct Intent {
    pub hold: bool,
    pub keep: Keep,
    pub renew: Vec<Renew>,
    pub record: bool,
    /// Whether the causes of all differences are wanted, whatever the verdict.
    pub explain: bool,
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

    /// What becomes of a credential that would meet this outcome by default.
    pub fn outcome(&self, outcome: Outcome) -> Outcome {
        match (self.keep, outcome) {
            (Keep::Off, _) => Outcome::Replaced(Reason::NotKeeping),
            (Keep::Required, Outcome::Replaced(reason @ (Reason::Chain(_) | Reason::Hook(_)))) => {
                Outcome::Stops(reason)
            }
            (_, outcome) => outcome,
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub fates: Vec<Fate>,
    pub holds: Holds,
    pub carried: Carried,
    /// Whether the judged manifest has anything kept or sorted, and so is not one that Helm would render.
    pub replaces_render: bool,
    /// The fields that must be as Helm itself renders them.
    pub left_to_helm: Vec<(Position<Judged>, Path)>,
    /// The notes that fit the judged manifest, if Helm's own would not: the top chart's, and those with its subcharts'.
    pub notes: Option<[String; 2]>,
    /// Whether a spurious upgrade runs all the same, to bring the release's record up to date.
    pub records: bool,
}

impl Plan {
    /// The plan for `--record`, or why the upgrade would change more than the record.
    pub fn for_recording(self, applied: &Assessment) -> Result<Self, String> {
        let (holds, carried) = (Holds::of(applied), Carried::of(applied, true));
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
        self.holds.holds.iter().chain(&self.carried.edits).cloned().collect()
    }
}

/// What is left for the user to apply: the CRDs under `crds/`, which no upgrade touches.
#[derive(Clone, Default)]
pub struct Definitions {
    /// The names of those that the cluster has otherwise, or lacks.
    pub stale: Vec<String>,
    /// Why one could not be read.
    pub unread: Option<String>,
    /// The command that prints them, and whether it may put no `---` between two.
    pub show: Vec<String>,
    pub are_run_together: bool,
    pub context: Option<String>,
}
