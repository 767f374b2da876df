//! What the user asks for, by flags and rules, and what a replay is for.

use super::outcome::{FateReason, Outcome};
use crate::manifest::{Id, Object, Path, Role};

/// The value of `--keep`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Keep {
    #[default]
    Off,
    On,
    /// A certificate chain is not renewed unasked either.
    Required,
}

/// What the user asks for one field.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Instruction {
    RenewByFlag,
    RenewByRule,
    Keep,
}

/// What a replay is for.
#[derive(Clone, Copy, PartialEq)]
pub enum ReplayPurpose {
    /// It shows whether anything changes. All stays that can, even the time of the render and what is to be renewed.
    Verdict,
    /// It is what the upgrade applies. Helm 3 lets no post-renderer edit a hook.
    Upgrade { edits_hooks: bool },
}

#[derive(Clone, Copy)]
pub struct Instructions<'a> {
    pub scope: ReplayPurpose,
    pub keep: Keep,
    pub of_field: &'a dyn Fn(&Id, &Path) -> Option<Instruction>,
    /// Tells whether `--allow` or an `allow:` rule names the field.
    pub allows: &'a dyn Fn(&Id, &Path) -> bool,
    pub runs_hooks: bool,
}

impl Instructions<'_> {
    /// Tells whether this upgrade creates or patches the object.
    pub fn applies(&self, object: &Object) -> bool {
        object.role() == Role::Resource || (self.runs_hooks && object.is_applied_by_upgrade())
    }

    /// Returns who asks for a new value in this field, if anybody does.
    pub fn renewal(&self, id: &Id, path: &Path) -> Option<FateReason> {
        match (self.of_field)(id, path)? {
            _ if self.scope == ReplayPurpose::Verdict => None,
            Instruction::RenewByFlag => Some(FateReason::Flag),
            Instruction::RenewByRule => Some(FateReason::Rule),
            Instruction::Keep => None,
        }
    }

    pub fn keeps(&self, id: &Id, path: &Path) -> bool {
        (self.of_field)(id, path) == Some(Instruction::Keep)
    }

    /// Returns the outcome for a field that cannot stay as it is: a stop, unless the user has accepted a new value.
    pub fn stop_unless_accepted(&self, id: &Id, path: &Path, reason: FateReason) -> Outcome {
        match self.renewal(id, path) {
            _ if self.keep == Keep::Off => Outcome::Replaced(FateReason::NotKeeping),
            Some(asked) => Outcome::Replaced(asked),
            None if (self.allows)(id, path) => Outcome::Replaced(FateReason::Allowed(reason.into())),
            None => Outcome::Stops(reason),
        }
    }
}
