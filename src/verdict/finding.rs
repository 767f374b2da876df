//! A difference with its ruling, and an object with its findings.

use std::ops::Index;

use super::rules_file::Concern;
use super::ruling::{ChurnCause, Rule, Ruling, WhyReal};
use crate::manifest::diff::Difference;
use crate::manifest::{DATA_BLOCKS, Id, Judged, Pair, Path, Position};

#[derive(Debug, Clone)]
pub struct Finding {
    pub difference: Difference,
    pub compared: ComparedWith,
    pub ruling: Ruling,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ComparedWith {
    Manifests,
    /// The old value is the live one, which this field manager wrote.
    WithCluster(Option<Box<str>>),
    /// The cluster lacks the object.
    WithNothing,
    /// The new value is in Helm's own render, and the upgrade applies the deployed one.
    WithUnappliedRender,
}

impl Finding {
    pub fn new(difference: Difference, ruling: Ruling) -> Self {
        Self { difference, compared: ComparedWith::Manifests, ruling }
    }

    /// About a whole object, or the release.
    pub fn whole(ruling: Ruling) -> Self {
        Self::new(Difference::default(), ruling)
    }

    pub fn path(&self) -> &Path {
        &self.difference.path
    }

    pub fn is_real(&self) -> bool {
        self.ruling.why_real().is_some()
    }

    pub fn is_note(&self) -> bool {
        matches!(self.ruling, Ruling::Note(_))
    }

    pub fn is_drift(&self) -> bool {
        matches!(self.ruling, Ruling::Real(WhyReal::Drift(_)))
    }

    pub fn is_doubt(&self) -> bool {
        matches!(self.ruling, Ruling::Real(WhyReal::Unverified(_)))
    }

    pub fn falls_under(&self, rule: Rule) -> bool {
        self.ruling.rule() == Some(rule)
    }

    pub fn manager(&self) -> Option<&str> {
        if let ComparedWith::WithCluster(manager) = &self.compared { manager.as_deref() } else { None }
    }

    /// Whether the API server would store something else here than it does now.
    pub fn alters_object(&self) -> bool {
        !self.is_note()
            && self.compared != ComparedWith::WithUnappliedRender
            && !matches!(self.ruling.rule(), Some(Rule::Formatting | Rule::Equivalent))
    }

    /// Whether the value is another one on every render.
    pub fn is_volatile(&self) -> bool {
        matches!(self.ruling.cause(), Some(ChurnCause::DrawnEveryRender | ChurnCause::Clock))
    }

    /// Whether it would be found again after the upgrade, and an ignore rule could name it and nothing more.
    pub fn suits_an_ignore_rule(&self) -> bool {
        let varies = self.is_volatile() || self.ruling.cause() == Some(ChurnCause::Revision);
        // A rule for a generated password would also hide one that the user sets later.
        let is_data = self.path().keys().first().is_some_and(|key| DATA_BLOCKS.contains(key))
            || self.path().last_key() == Some("caBundle");
        self.is_drift() || (self.is_real() && varies && !self.path().is_empty() && !is_data)
    }

    pub fn concern(&self) -> Concern {
        match self.compared {
            ComparedWith::Manifests | ComparedWith::WithUnappliedRender => Concern::Manifests,
            ComparedWith::WithCluster(_) => Concern::Drift,
            ComparedWith::WithNothing => Concern::Missing,
        }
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

/// The changes are in the order of the judged manifest, and those of removed objects follow.
impl Index<Position<Judged>> for [Change] {
    type Output = Change;

    fn index(&self, position: Position<Judged>) -> &Change {
        &self[position.index()]
    }
}
