//! This module defines the *fate* of a credential, which is what an upgrade does with it and why. `report::kept` has
//! the sentence that the user reads for each reason.

use super::pem::Flaw;
use crate::manifest::{Id, Path};

/// What becomes of the deployed credential in one field. A field that holds several credentials has one `Fate` for each
/// different outcome among them.
#[derive(Debug, Clone, PartialEq)]
pub struct Fate {
    /// The object that has the field.
    pub id: Id,
    pub path: Path,
    pub outcome: Outcome,
    /// True if the outcome is a stop and a `keep:` rule for this field would keep the value. The report suggests the
    /// rule only then.
    pub rule_helps: bool,
}

/// The three things that an upgrade can do about a deployed credential.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// The upgrade applies the deployed value again.
    Kept,
    /// The upgrade applies a newly generated value.
    Replaced(FateReason),
    /// The upgrade does not run, because it would lose the value and nobody has asked for that.
    Stops(FateReason),
}

/// The reason why a credential is replaced, or why it stops the upgrade.
#[derive(Debug, Clone, PartialEq)]
pub enum FateReason {
    /// `--renew` names the credential.
    Flag,
    /// A `renew:` rule names the credential.
    Rule,
    /// The credential would stop the upgrade for the inner reason, but `--allow` or an `allow:` rule names it.
    Allowed(Box<FateReason>),
    /// Keeping is turned off.
    NotKeeping,
    /// The deployed certificate chain has this flaw, so the chart would not generate it now.
    Chain(Flaw),
    /// Somebody has deleted the value from the cluster.
    Deleted,
    /// The value is a bcrypt hash of something that changes.
    OtherInput,
    /// The value may be a checksum of this object, which changes.
    Covers(Id),
    /// The chart reads the value back with `lookup` under the old values, and generates another under the new ones.
    Switched,
    /// The old values ask for a value like the deployed one, and the new ones for another length, alphabet or type.
    OtherKindAsked,
    /// The old values or the old chart set the value, and now the chart would generate one.
    Withdrawn,
    /// The call could not have generated the deployed value, which has another length, alphabet or type.
    NotAdmitted,
    /// The chart puts one value into several places, and in the deployed release those hold different values.
    PlacesDisagree,
    /// Two calls now generate a value each, where the deployed release has the same value for both.
    Split,
    /// The Secret could not be read, and may be left from an earlier release.
    Unreadable,
    /// The field is computed from a random value that cannot be read back from the release, as when only its digest is
    /// stored.
    FollowsLostValue,
    /// The field gets a new random value and loses text that the same call could have generated. That text may be the
    /// deployed credential, in a place where it was not recognised.
    NotFound,
    /// The text around the value changes, so it is not clear where the deployed value starts and ends.
    TextChanges,
    /// A `keep:` rule names the field, but it is computed from a random value that cannot be read back, and the user's
    /// new values may go into it too. Copying the deployed field would undo that change.
    OtherValues,
    /// A `keep:` rule names the field, but it is a file of several lines whose random value could not be read back. A
    /// file is never copied whole.
    InFile,
    /// This hook holds the value too, and Helm 3 lets no post-renderer edit a hook.
    Hook(Id),
    /// The chart came already rendered, as when helmfile patches it. The new value is in none of the user's values, so
    /// it may be generated.
    NoChart,
    /// The field differs in each of Helm's renders, and the copy of the chart logged no call that explains that.
    Unlogged,
    /// The field differs in each of Helm's renders, and the copy of the chart did not render.
    NoLog,
}

impl Outcome {
    /// Tells whether the credential is replaced for a reason of its own, and not merely because keeping is turned off.
    pub fn is_renewed(&self) -> bool {
        matches!(self, Self::Replaced(reason) if *reason != FateReason::NotKeeping)
    }
}

impl Fate {
    /// Returns the fate of the field at `path` in the object `id`, with `rule_helps` set to false.
    pub fn new(id: &Id, path: &Path, outcome: Outcome) -> Self {
        Self { id: id.clone(), path: path.clone(), outcome, rule_helps: false }
    }

    /// Tells whether this is the fate of the field at `path` in the object `id`.
    pub fn is_at(&self, id: &Id, path: &Path) -> bool {
        self.id == *id && self.path == *path
    }

    /// Tells whether the field stops the upgrade because the copy of the chart did not render.
    pub fn lacks_log(&self) -> bool {
        self.outcome == Outcome::Stops(FateReason::NoLog)
    }

    /// Tells whether the field stops the upgrade, for whatever reason.
    pub fn stops(&self) -> bool {
        matches!(self.outcome, Outcome::Stops(_))
    }
}
