//! What the judge says about one difference.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::Value;

use crate::manifest::diff::Difference;
use crate::manifest::{Id, Pair, Path};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Identical,
    Spurious,
    Real,
}

/// The rule that excuses a finding, or the ground on which it counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Formatting,
    Equivalent,
    VersionLabel,
    Checksum,
    Regenerated,
    Ignored,
    UnusedValues,
    Changed,
    Added,
    Removed,
    Values,
    Release,
    Flag,
    Always,
    Drift,
    Ownership,
    Unverified,
}

/// Why a field moved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    VersionLabel,
    Formatting,
    DrawnTwiceAtInstall,
    DrawnEveryRender,
    Clock,
    Revision,
    CoveredObjectChanged,
    TextInNoObject,
    TypedByUser,
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    BothSides,
    NewSide,
    DrawnAnew,
}

/// What is known of the text behind a digest.
#[derive(Debug, Clone, Default)]
pub struct Hashed {
    pub text: String,
    /// The template file and line of the call, where a trace showed it.
    pub computed_at: Option<String>,
    pub covers: Vec<Id>,
    pub proof: Option<Proof>,
    /// Whether the proof stands without the deployed digest, as the check after a hold needs.
    pub new_side_suffices: bool,
    /// The keys of the hashed lines that differ from the deployed ones.
    pub moved: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Evidence {
    Hashed(Hashed),
    /// The field manager that last wrote a drifted field.
    Manager(String),
    /// The values key that would pin a generated value.
    PinnedBy(String),
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub path: Path,
    /// What is deployed, or for drift what is live. `None` is absent.
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub real: bool,
    pub rule: Rule,
    pub reason: Cow<'static, str>,
    pub cause: Option<Cause>,
    pub evidence: Option<Box<Evidence>>,
    /// Real for now, but a traced render could still excuse it.
    pub(super) awaits_trace: bool,
}

impl Finding {
    pub fn real(rule: Rule, reason: impl Into<Cow<'static, str>>) -> Self {
        let path = Path::default();
        Self {
            path,
            old: None,
            new: None,
            real: true,
            rule,
            reason: reason.into(),
            cause: None,
            evidence: None,
            awaits_trace: false,
        }
    }

    pub fn excused(rule: Rule, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { real: false, ..Self::real(rule, reason) }
    }

    pub fn at(self, Difference { path, old, new }: Difference) -> Self {
        Self { path, old, new, ..self }
    }

    pub fn excuse(&mut self, rule: Rule, reason: impl Into<Cow<'static, str>>) {
        (self.real, self.awaits_trace, self.rule, self.reason) = (false, false, rule, reason.into());
    }

    /// Settles the finding as real.
    pub fn uphold(&mut self, reason: impl Into<Cow<'static, str>>) {
        (self.awaits_trace, self.reason) = (false, reason.into());
    }

    /// A field difference that no rule has excused yet.
    pub fn is_open(&self) -> bool {
        self.real && self.rule == Rule::Changed
    }

    /// Whether it compares the two manifests, not a manifest with the cluster.
    pub fn is_between_manifests(&self) -> bool {
        !matches!(self.rule, Rule::Drift | Rule::Ownership | Rule::Unverified)
    }

    /// Whether the API server would store something else here than it does now.
    pub fn alters_object(&self) -> bool {
        match self.rule {
            Rule::Formatting | Rule::Equivalent => false,
            Rule::Drift => self.real,
            _ => true,
        }
    }

    pub fn strings(&self) -> Option<(&str, &str)> {
        Some((self.old.as_ref()?.as_str()?, self.new.as_ref()?.as_str()?))
    }

    pub fn hashed(&self) -> Option<&Hashed> {
        match self.evidence.as_deref()? {
            Evidence::Hashed(hashed) => Some(hashed),
            _ => None,
        }
    }

    /// Whether the value is another one on every render.
    pub fn is_volatile(&self) -> bool {
        matches!(self.cause, Some(Cause::DrawnEveryRender | Cause::Clock))
    }
}

/// An object of either side, with what was found about it.
#[derive(Debug)]
pub struct Change {
    pub pair: Pair,
    pub findings: Vec<Finding>,
}

impl Change {
    pub fn id(&self) -> &Id {
        &self.pair.object().id
    }

    pub fn is_real(&self) -> bool {
        self.findings.iter().any(|finding| finding.real)
    }
}
