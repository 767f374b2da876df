//! What becomes of a credential, and why. `report::kept` has the sentence for each reason.

use super::pem::Flaw;
use crate::manifest::{Id, Path};

/// A field with a deployed credential. One that holds several has a fate for each outcome.
#[derive(Debug, Clone, PartialEq)]
pub struct Fate {
    pub id: Id,
    pub path: Path,
    pub outcome: Outcome,
    /// For a stop: whether a `keep:` rule for this field would keep the value.
    pub rule_helps: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Kept,
    Replaced(FateReason),
    Stops(FateReason),
}

#[derive(Debug, Clone, PartialEq)]
pub enum FateReason {
    /// `--renew` names it.
    Flag,
    /// A `renew:` rule names it.
    Rule,
    /// It would stop the upgrade for this reason, and `--allow` names it.
    Allowed(Box<FateReason>),
    /// Keeping is turned off.
    NotKeeping,
    Chain(Flaw),
    Deleted,
    /// It is a bcrypt hash of something that changes.
    OtherInput,
    /// It may be a checksum of this object, which changes.
    Covers(Id),
    /// With the old values the chart reads it back, and with the new ones it draws.
    Switched,
    /// The old values ask for a value like it, and the new ones for another kind.
    OtherKindAsked,
    /// The old values or the old chart set it.
    Withdrawn,
    /// The call could not have drawn it.
    NotAdmitted,
    PlacesDisagree,
    /// Another draw has the same deployed value.
    Split,
    Unreadable,
    /// The field is computed from a draw that the release does not show.
    FollowsLostDraw,
    /// Text that the call could have drawn leaves a field that gets a new draw.
    NotFound,
    /// It cannot be told from the text around it, which changes.
    TextChanges,
    /// A rule names it, but the new values may go into it beside a draw that the release does not show.
    OtherValues,
    /// A rule names it, but it is a file with a draw that was not read back.
    InFile,
    /// A hook holds it too, and cannot be edited.
    Hook(Id),
    /// The chart came rendered, and the new value stands in no values.
    NoChart,
    /// It differs in each of Helm's renders, and the copy of the chart logged no call that explains that.
    Unlogged,
    /// It differs in each of Helm's renders, and the copy of the chart did not render.
    NoLog,
}

impl Outcome {
    pub fn is_renewed(&self) -> bool {
        matches!(self, Self::Replaced(reason) if *reason != FateReason::NotKeeping)
    }
}

impl Fate {
    pub fn new(id: &Id, path: &Path, outcome: Outcome) -> Self {
        Self { id: id.clone(), path: path.clone(), outcome, rule_helps: false }
    }

    pub fn is_at(&self, id: &Id, path: &Path) -> bool {
        self.id == *id && self.path == *path
    }

    pub fn lacks_log(&self) -> bool {
        self.outcome == Outcome::Stops(FateReason::NoLog)
    }

    pub fn stops(&self) -> bool {
        matches!(self.outcome, Outcome::Stops(_))
    }
}
