//! A stop that the generator expects, and the objects and keys for which it expects it.

use std::fmt;

use super::outcome::Cause;

#[derive(Debug)]
pub struct Stop {
    pub cause: Cause,
    /// The places of what would be lost. The report has to name one of them, and may name them all.
    pub targets: Vec<Target>,
    /// Whether the upgrade has to stop. If not, the design allows both this stop and an upgrade that loses nothing.
    pub is_due: bool,
}

/// An object or one key of it. It is displayed as `--allow` takes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// `Kind/name`.
    pub object: String,
    /// The key of a Secret's or ConfigMap's data, or the name of an annotation or a variable.
    pub key: Option<String>,
}

impl Stop {
    pub fn due(cause: Cause, targets: Vec<Target>) -> Self {
        Self { cause, targets, is_due: true }
    }

    pub fn open(cause: Cause, targets: Vec<Target>) -> Self {
        Self { cause, targets, is_due: false }
    }

    /// Returns the words that the report may give as this stop's `cause`. There are two where two rules apply.
    pub fn reported_causes(&self) -> &'static [&'static str] {
        match self.cause {
            Cause::Withdrawn => &["credential", "forgotten-secret"],
            Cause::Forgotten => &["forgotten-secret"],
            Cause::Moved => &["generated-secret", "credential"],
            Cause::SecretInUse => &["in-use"],
            Cause::ClaimInUse => &["in-use", "storage"],
            Cause::StorageRenamed | Cause::PersistenceOff => &["storage"],
            Cause::NewSelector => &["refused"],
            _ => &["credential"],
        }
    }

    /// Tells whether the upgrade succeeds once `--allow` names the stop. A refused object would still be refused.
    pub fn can_be_allowed(&self) -> bool {
        use Cause::*;
        matches!(self.cause, Forgotten | Moved | SecretInUse | ClaimInUse | StorageRenamed | PersistenceOff)
    }
}

impl Target {
    pub fn object(object: String) -> Self {
        Self { object, key: None }
    }

    pub fn key(object: String, key: &str) -> Self {
        Self { object, key: Some(key.into()) }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.key {
            Some(key) => write!(out, "{}:{key}", self.object),
            None => write!(out, "{}", self.object),
        }
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let targets: Vec<String> = self.targets.iter().map(Target::to_string).collect();
        write!(out, "{}, because {}", targets.join(" or "), self.cause)
    }
}
