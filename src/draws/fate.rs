//! What the user asks for a credential, and what becomes of it.

use std::str::FromStr;

use super::pem::Flaw;
use crate::manifest::{Id, Object, Path, Role};

/// A Secret, another object or one key of it, whose generated values the user wants drawn anew.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
#[display("{kind}/{name}{}", key.as_ref().map(|key| format!(":{key}")).unwrap_or_default())]
pub struct Renew {
    kind: String,
    name: String,
    key: Option<String>,
}

impl FromStr for Renew {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (_, kind, name, key) = lazy_regex::regex_captures!(r"^(\w+)/([^:/]+)(?::(.+))?$", text)
            .ok_or("write KIND/NAME or KIND/NAME:KEY")?;
        Ok(Self { kind: kind.into(), name: name.into(), key: Some(key.into()).filter(|_| !key.is_empty()) })
    }
}

impl Renew {
    pub fn of(id: &Id, path: &Path) -> Self {
        let key = path.last_key().filter(|_| id.is_data(path)).map_or_else(|| path.to_string(), str::to_owned);
        Self { kind: id.kind.clone(), name: id.name.clone(), key: Some(key) }
    }

    pub fn names(&self, id: &Id, path: &Path) -> bool {
        id.kind.eq_ignore_ascii_case(&self.kind)
            && id.name == self.name
            && self.key.as_deref().is_none_or(|key| path.last_key() == Some(key) || path.to_string() == key)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Instruction {
    RenewByFlag,
    RenewByRule,
    Keep,
}

/// What a replay is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Whether anything changes. All stays that can, the time of the render and what is to be renewed too.
    Verdict,
    /// What is applied. Helm 3 shows hooks to no post-renderer.
    Upgrade { edits_hooks: bool },
}

#[derive(Clone, Copy)]
pub struct Instructions<'a> {
    pub scope: Scope,
    pub of_field: &'a dyn Fn(&Id, &Path) -> Option<Instruction>,
    pub runs_hooks: bool,
}

impl Instructions<'_> {
    pub fn applies(&self, object: &Object) -> bool {
        object.role() == Role::Resource || (self.runs_hooks && object.is_applied_by_upgrade())
    }

    pub fn renewal(&self, id: &Id, path: &Path) -> Option<Reason> {
        match (self.of_field)(id, path).filter(|_| self.scope != Scope::Verdict)? {
            Instruction::RenewByFlag => Some(Reason::Flag),
            Instruction::RenewByRule => Some(Reason::Rule),
            Instruction::Keep => None,
        }
    }

    pub fn keeps(&self, id: &Id, path: &Path) -> bool {
        (self.of_field)(id, path) == Some(Instruction::Keep)
    }
}

/// A field with a deployed credential. One that holds several has a fate for each outcome.
#[derive(Debug, Clone, PartialEq)]
pub struct Fate {
    pub id: Id,
    pub path: Path,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Kept,
    Replaced(Reason),
    Stops(Reason),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    Flag,
    Rule,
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
    /// The old values or the old chart gave it.
    Withdrawn,
    NotAdmitted,
    PlacesDisagree,
    /// Another draw has the same deployed value.
    Split,
    Unreadable,
    /// The field is computed from a draw that the release does not show.
    FollowsLostDraw,
    /// Text that may be a credential leaves a field that gets a new one.
    NotFound,
    /// It cannot be told from the text around it, which changes.
    TextChanges,
    /// A rule names it, but the new values may go into it beside a draw that the release does not show.
    OtherValues,
    /// A rule names it, but it is a file with a draw that was not read back.
    InFile,
    /// Its key goes, while a new draw would admit its value.
    KeyGone,
    /// A hook holds it too, and cannot be edited.
    Hook(Id),
    /// The chart came rendered, and the new value stands in no values.
    NoChart,
    /// The copy of the chart did not render.
    NoLog,
}

impl Outcome {
    pub fn is_renewed(&self) -> bool {
        matches!(self, Self::Replaced(reason) if *reason != Reason::NotKeeping)
    }
}

impl Fate {
    pub fn new(id: &Id, path: &Path, outcome: Outcome) -> Self {
        Self { id: id.clone(), path: path.clone(), outcome }
    }

    pub fn lacks_log(&self) -> bool {
        self.outcome == Outcome::Stops(Reason::NoLog)
    }

    pub fn stops(&self) -> bool {
        matches!(self.outcome, Outcome::Stops(_))
    }
}
