//! What the user wants done to an upgrade that runs, and what comes of it.

use serde::{Deserialize, Serialize};

use super::hold::Holds;
use super::keep::{Keeping, Renew};
use super::record;
use crate::verdict::{Assessment, Purpose};

/// What has to succeed, or else the upgrade stops.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Insistence {
    #[default]
    Nothing,
    KeptValues,
    KeptValuesAndHolds,
}

#[derive(Clone, Default)]
pub struct Intent {
    pub hold: bool,
    pub keep: Option<Insistence>,
    pub renew: Vec<Renew>,
    pub record: bool,
}

impl Intent {
    pub fn holds(&self) -> bool {
        self.hold || self.keep.is_some()
    }

    pub fn requires_keeping(&self) -> bool {
        self.keep == Some(Insistence::KeptValues)
    }

    pub fn purpose(&self) -> Purpose {
        match (self.keep, self.hold) {
            (Some(_), _) => Purpose::Keep,
            (None, true) => Purpose::Hold,
            (None, false) => Purpose::Verdict,
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub keeping: Option<Keeping>,
    pub holds: Holds,
    /// Whether a spurious upgrade runs all the same, to bring the release's record up to date.
    pub records: bool,
}

impl Plan {
    /// The plan for `--record`, or why the upgrade would change more than the record.
    pub fn of_recording(applied: &Assessment, keeping: Option<Keeping>) -> Result<Self, String> {
        let holds = Holds::of(applied);
        record::objection(applied, keeping.as_ref(), &holds).map_or(Ok(Self { keeping, holds, records: true }), Err)
    }

    pub fn edits_anything(&self) -> bool {
        !self.holds.holds.is_empty() || self.keeping.as_ref().is_some_and(Keeping::keeps_any)
    }
}
