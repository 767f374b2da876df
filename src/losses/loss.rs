//! This module has the types that say what an upgrade would lose, and why. `report::losses` and `report::stop` have the
//! sentences for them.

use crate::manifest::manager::Manager;
use crate::manifest::{Id, Path};
use crate::plan::refusal::Refusal;

/// One thing that an upgrade would lose.
#[derive(Debug, Clone)]
pub struct Loss {
    pub id: Id,
    /// The field that is lost. An empty path stands for the whole object.
    pub path: Path,
    pub cause: LossCause,
    /// What the loss means for the upgrade.
    pub consequence: Consequence,
}

/// What a loss means for the upgrade. Only `Stops` keeps Helm from running.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Consequence {
    /// The loss stops the upgrade.
    Stops,
    /// The loss would stop the upgrade, but a flag or a rule accepts it.
    Allowed,
    /// The loss would stop the upgrade, but keeping is turned off, or plain Helm runs the upgrade.
    Unguarded,
    /// A preview has found a refusal. It will stop the upgrade, unless something clears the way before that runs.
    Foreseen,
    /// The loss is only worth a warning.
    Warns,
}

/// The reason why an object or a field is lost.
#[derive(Debug, Clone, PartialEq)]
pub enum LossCause {
    /// These keys of the deployed values held a secret, and are now missing, empty or the chart's default.
    Forgotten { keys: Vec<String>, becomes: Becomes },
    /// This key of the values still holds the secret, but the new chart no longer puts it into the field.
    NoLongerRead { key: String, becomes: Becomes },
    /// A generated secret disappears. Either the chart generates a new one, or the chart is the same as before.
    GeneratedLeaves { is_generated_anew: bool },
    /// The object or key is deleted while the pods of this workload still name it.
    InUse(Id),
    /// A Namespace is deleted, and with it all that is in it.
    Namespace,
    /// A CRD is deleted that has this many objects besides those that the upgrade deletes anyway.
    Definition(usize),
    /// A claim is given up while the object `by` brings a new, empty one.
    ClaimReplaced { by: Id },
    /// A claim becomes a hook, so Helm deletes the deployed one.
    ClaimBecomesHook,
    /// A StatefulSet stays, and loses a claim template.
    TemplateLeaves,
    /// A claim is deleted while this workload, which mounted it, stays.
    ClaimUnmounted(Id),
    /// A claim is deleted together with all that mounted it.
    ClaimDeleted,
    /// The API server would refuse the object.
    Refused(Refusal),
    /// A controller manages the release. The loss has the identity of the object that the controller acts for, such as
    /// a HelmRelease.
    Managed(Manager),
    /// A rule could not be checked, for this reason.
    Unchecked(String),
}

/// What the upgrade makes of a field that held a secret.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Becomes {
    Removed,
    Empty,
    /// The field gets another value, such as the chart's default.
    Other,
}

impl Loss {
    /// Returns the loss of one field. It stops the upgrade, unless its cause is one that only warns.
    pub fn of_field(id: &Id, path: &Path, cause: LossCause) -> Self {
        let consequence = match cause {
            LossCause::ClaimDeleted | LossCause::Unchecked(_) => Consequence::Warns,
            _ => Consequence::Stops,
        };
        Self { id: id.clone(), path: path.clone(), cause, consequence }
    }

    /// Returns the loss of a whole object, with the same consequence as [`Self::of_field`] gives.
    pub fn of_object(id: &Id, cause: LossCause) -> Self {
        Self::of_field(id, &Path::default(), cause)
    }

    /// Tells whether the thing that is lost is a secret, so that `--renew` counts as the user's consent.
    pub fn is_of_a_secret(&self) -> bool {
        match self.cause {
            LossCause::Forgotten { .. } | LossCause::NoLongerRead { .. } | LossCause::GeneratedLeaves { .. } => true,
            LossCause::InUse(_) => self.id.is_secret(),
            _ => false,
        }
    }
}
