//! This module describes what the user asks for with flags and rules, and what a replay is for. A *replay* is a render
//! of the chart's logging copy in which the random calls are given their results.

use super::outcome::{FateReason, Outcome};
use crate::manifest::{Id, Object, Path, Role};

/// The value of `--keep`, which says whether an upgrade keeps generated credentials.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Keep {
    /// Credentials are generated anew, as in a plain upgrade, and none of them stops it.
    #[default]
    Off,
    /// Each credential is kept, is replaced or stops the upgrade, by the table in docs/keep.md.
    On,
    /// This is like `On`, but the upgrade also stops before a certificate chain is renewed unasked.
    Required,
}

/// What the user asks for one field.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Instruction {
    /// `--renew` names the field.
    RenewByFlag,
    /// A `renew:` rule names the field.
    RenewByRule,
    /// A `keep:` rule names the field.
    Keep,
}

/// The purpose of a replay, which decides how much of the deployed release it is given back.
#[derive(Clone, Copy, PartialEq)]
pub enum ReplayPurpose {
    /// The replay shows whether anything has to change. So it keeps all that it can, even the time of the render and
    /// the credentials that the user wants renewed.
    Verdict,
    /// The replay is what the upgrade applies. `edits_hooks` is false if hooks have to stay as Helm renders them, since
    /// Helm 3 lets no post-renderer edit a hook.
    Upgrade { edits_hooks: bool },
}

/// The user's flags and rules, as far as they bear on the credentials of one replay.
#[derive(Clone, Copy)]
pub struct Instructions<'a> {
    /// What the replay is for.
    pub purpose: ReplayPurpose,
    pub keep: Keep,
    /// Returns what the user asks for a field, or `None` if no `--renew` flag and no `renew:` or `keep:` rule names it.
    pub of_field: &'a dyn Fn(&Id, &Path) -> Option<Instruction>,
    /// Tells whether `--allow` or an `allow:` rule names the field.
    pub allows: &'a dyn Fn(&Id, &Path) -> bool,
    /// False if the upgrade runs no hooks, as with `--no-hooks`.
    pub runs_hooks: bool,
}

impl Instructions<'_> {
    /// Tells whether this upgrade creates or patches the object.
    pub fn applies(&self, object: &Object) -> bool {
        object.role() == Role::Resource || (self.runs_hooks && object.is_applied_by_upgrade())
    }

    /// Returns the flag or rule that asks for a new value in this field, if any does. A replay for the verdict renews
    /// nothing, so it always gets `None`.
    pub fn renewal(&self, id: &Id, path: &Path) -> Option<FateReason> {
        match (self.of_field)(id, path)? {
            _ if self.purpose == ReplayPurpose::Verdict => None,
            Instruction::RenewByFlag => Some(FateReason::Flag),
            Instruction::RenewByRule => Some(FateReason::Rule),
            Instruction::Keep => None,
        }
    }

    /// Tells whether a `keep:` rule applies to the field.
    pub fn keeps(&self, id: &Id, path: &Path) -> bool {
        (self.of_field)(id, path) == Some(Instruction::Keep)
    }

    /// Returns the outcome for a field that cannot stay as it is: a stop, unless the user has accepted a new value.
    pub fn stop_unless_accepted(&self, id: &Id, path: &Path, reason: FateReason) -> Outcome {
        match self.renewal(id, path) {
            _ if self.keep == Keep::Off => Outcome::Replaced(FateReason::NotKeeping),
            Some(renewal) => Outcome::Replaced(renewal),
            None if (self.allows)(id, path) => Outcome::Replaced(FateReason::Allowed(reason.into())),
            None => Outcome::Stops(reason),
        }
    }
}
