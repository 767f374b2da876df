//! What an upgrade would lose, and why. `report::stop` has the sentences.

use crate::manifest::manager::Manager;
use crate::manifest::{Id, Path};
use crate::plan::refusal::Refusal;

#[derive(Debug, Clone)]
pub struct Loss {
    pub id: Id,
    /// An empty path stands for the whole object.
    pub path: Path,
    pub cause: LossCause,
    pub standing: Consequence,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Consequence {
    Stops,
    /// It would stop the upgrade, and a flag or rule lets it go.
    Allowed,
    /// It would stop the upgrade, but keeping is turned off, or plain Helm runs it.
    Unguarded,
    /// It is a refusal that stops the upgrade, unless something clears the way between this preview and then.
    Foreseen,
    Warns,
}

#[derive(Debug, Clone, PartialEq)]
pub enum LossCause {
    /// These keys of the deployed values held a secret, and are missing or empty now.
    Forgotten {
        keys: Vec<String>,
        becomes: Becomes,
    },
    /// This key of the values still holds the secret, and the new chart no longer puts it there.
    Ignored {
        key: String,
        becomes: Becomes,
    },
    /// A generated secret goes. The chart either generates a new one, or is the same as before.
    GeneratedLeaves {
        is_generated_anew: bool,
    },
    /// The pods of this workload still name it.
    InUse(Id),
    Namespace,
    /// It is a CRD that has this many objects besides the release's own.
    Definition(usize),
    /// A claim leaves while that one comes.
    ClaimReplaced {
        by: Id,
    },
    ClaimBecomesHook,
    /// A StatefulSet stays, and loses a claim template.
    TemplateLeaves,
    /// A claim is deleted while this workload, which mounted it, stays.
    ClaimUnmounted(Id),
    /// A claim is deleted together with all that mounted it.
    ClaimDeleted,
    Refused(Refusal),
    /// A controller manages the release. The loss is named after the object that it acts for.
    Managed(Manager),
    /// A rule could not be checked, for this reason.
    Unchecked(String),
}

/// What stands in a secret's field after the upgrade.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Becomes {
    Removed,
    Empty,
    Other,
}

impl Loss {
    pub fn of_field(id: &Id, path: &Path, cause: LossCause) -> Self {
        let standing = match cause {
            LossCause::ClaimDeleted | LossCause::Unchecked(_) => Consequence::Warns,
            _ => Consequence::Stops,
        };
        Self { id: id.clone(), path: path.clone(), cause, standing }
    }

    pub fn of_object(id: &Id, cause: LossCause) -> Self {
        Self::of_field(id, &Path::default(), cause)
    }

    /// Tells whether a secret is what goes, so that `--renew` can stand for the user's consent.
    pub fn is_of_a_secret(&self) -> bool {
        match self.cause {
            LossCause::Forgotten { .. } | LossCause::Ignored { .. } | LossCause::GeneratedLeaves { .. } => true,
            LossCause::InUse(_) => self.id.is_secret(),
            _ => false,
        }
    }
}
