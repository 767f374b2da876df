//! A difference with its ruling, and an object with its findings.

use super::ruling::{Cause, Ground, Rule, Ruling};
use crate::manifest::diff::Difference;
use crate::manifest::{Id, Pair, Path};

#[derive(Debug, Clone)]
pub struct Finding {
    pub difference: Difference,
    pub compared: Compared,
    pub ruling: Ruling,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Compared {
    Manifests,
    /// The old value is the live one, which this field manager wrote.
    WithCluster(Option<Box<str>>),
}

impl Finding {
    pub fn new(difference: Difference, ruling: Ruling) -> Self {
        Self { difference, compared: Compared::Manifests, ruling }
    }

    /// About a whole object, or the release.
    pub fn whole(ruling: Ruling) -> Self {
        Self::new(Difference::default(), ruling)
    }

    pub fn path(&self) -> &Path {
        &self.difference.path
    }

    pub fn is_real(&self) -> bool {
        self.ruling.ground().is_some()
    }

    pub fn is_note(&self) -> bool {
        matches!(self.ruling, Ruling::Note(_))
    }

    pub fn needs_trace(&self) -> bool {
        matches!(self.ruling, Ruling::NeedsTrace(_))
    }

    pub fn is_drift(&self) -> bool {
        matches!(self.ruling, Ruling::Real(Ground::Drift(_)))
    }

    pub fn is_doubt(&self) -> bool {
        matches!(self.ruling, Ruling::Real(Ground::Unverified(_)))
    }

    pub fn falls_under(&self, rule: Rule) -> bool {
        self.ruling.rule() == Some(rule)
    }

    pub fn manager(&self) -> Option<&str> {
        if let Compared::WithCluster(manager) = &self.compared { manager.as_deref() } else { None }
    }

    /// Whether the API server would store something else here than it does now.
    pub fn alters_object(&self) -> bool {
        !self.is_note() && !matches!(self.ruling.rule(), Some(Rule::Formatting | Rule::Equivalent))
    }

    /// Whether the value is another one on every render.
    pub fn is_volatile(&self) -> bool {
        matches!(self.ruling.cause(), Some(Cause::DrawnEveryRender | Cause::Clock))
    }

    /// Whether it counts, and would be found again after the upgrade.
    pub fn comes_back(&self) -> bool {
        self.is_real() && (self.is_volatile() || self.ruling.cause() == Some(Cause::Revision) || self.is_drift())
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
        self.findings.iter().any(Finding::is_real)
    }
}
