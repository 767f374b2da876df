//! This module defines a finding, which is a difference with its ruling, and a change, which is an object with all its
//! findings.

use std::ops::Index;

use super::rules_file::Concern;
use super::ruling::{ChurnCause, Rule, Ruling, WhyReal};
use crate::manifest::diff::Difference;
use crate::manifest::{DATA_BLOCKS, Id, Judged, Pair, Path, Position};

/// A difference together with the ruling on it.
#[derive(Debug, Clone)]
pub struct Finding {
    /// The field with its old and new value. It is empty for a finding about a whole object or about the release.
    pub difference: Difference,
    pub compared: ComparedWith,
    pub ruling: Ruling,
}

/// The comparison in which a difference was found, which says where its old and new value come from.
#[derive(Debug, Clone, PartialEq)]
pub enum ComparedWith {
    /// The old value is in the deployed manifest, and the new one is in the new manifest.
    Manifests,
    /// The old value is the one in the cluster. The variant holds the field manager that wrote it, if that is known.
    Cluster(Option<Box<str>>),
    /// The object is missing from the cluster.
    MissingObject,
    /// The new value is what plain Helm would apply, but this upgrade applies the deployed value instead.
    UnappliedRender,
}

impl Finding {
    /// Returns a finding for a difference between the two manifests.
    pub fn new(difference: Difference, ruling: Ruling) -> Self {
        Self { difference, compared: ComparedWith::Manifests, ruling }
    }

    /// Returns a finding that names no field, because it is about a whole object or about the release.
    pub fn without_field(ruling: Ruling) -> Self {
        Self::new(Difference::default(), ruling)
    }

    /// Returns the path of the field that differs. It is empty if the finding is about a whole object or the release.
    pub fn path(&self) -> &Path {
        &self.difference.path
    }

    /// Tells whether the finding counts, so that the upgrade cannot be skipped.
    pub fn is_real(&self) -> bool {
        self.ruling.why_real().is_some()
    }

    /// Tells whether the finding is only reported, and has no effect on the verdict.
    pub fn is_note(&self) -> bool {
        matches!(self.ruling, Ruling::Note(_))
    }

    /// Tells whether the finding is drift that counts: a change in the cluster that the upgrade would undo.
    pub fn is_drift(&self) -> bool {
        matches!(self.ruling, Ruling::Real(WhyReal::Drift(_)))
    }

    /// Tells whether the finding counts only because something could not be checked.
    pub fn is_doubt(&self) -> bool {
        matches!(self.ruling, Ruling::Real(WhyReal::Unverified(_)))
    }

    /// Tells whether `rule` excuses the finding, or would excuse it without `--strict`.
    pub fn falls_under(&self, rule: Rule) -> bool {
        self.ruling.rule() == Some(rule)
    }

    /// Returns the field manager that wrote the live value, if the finding is about one and its manager is known.
    pub fn manager(&self) -> Option<&str> {
        if let ComparedWith::Cluster(manager) = &self.compared { manager.as_deref() } else { None }
    }

    /// Tells whether the upgrade would make the API server store something else in this field than it does now.
    pub fn alters_object(&self) -> bool {
        !self.is_note()
            && self.compared != ComparedWith::UnappliedRender
            && !matches!(self.ruling.rule(), Some(Rule::Formatting | Rule::Equivalent))
    }

    /// Tells whether the value differs on every render, because it comes from a random function or the clock.
    pub fn is_volatile(&self) -> bool {
        matches!(self.ruling.cause(), Some(ChurnCause::GeneratedEveryRender | ChurnCause::Clock))
    }

    /// Tells whether reports should suggest an ignore rule for the finding. That is so if it would be found again after
    /// the upgrade, and a rule could name it without hiding anything else.
    pub fn suits_an_ignore_rule(&self) -> bool {
        let varies = self.is_volatile() || self.ruling.cause() == Some(ChurnCause::Revision);
        // A rule for a generated password would also hide one that the user sets later.
        let is_data = self.path().keys().first().is_some_and(|key| DATA_BLOCKS.contains(key))
            || self.path().last_key() == Some("caBundle");
        self.is_drift() || (self.is_real() && varies && !self.path().is_empty() && !is_data)
    }

    /// Returns the kind of difference that this is, in the terms that the `only` key of an ignore rule uses.
    pub fn concern(&self) -> Concern {
        match self.compared {
            ComparedWith::Manifests | ComparedWith::UnappliedRender => Concern::Manifests,
            ComparedWith::Cluster(_) => Concern::Drift,
            ComparedWith::MissingObject => Concern::Missing,
        }
    }
}

/// An object of the deployed manifest, the new one or both, with what was found about it. An object that does not
/// differ has a `Change` too, with no findings.
#[derive(Debug)]
pub struct Change {
    pub pair: Pair,
    pub findings: Vec<Finding>,
}

impl Change {
    /// Returns the identity of the object.
    pub fn id(&self) -> &Id {
        &self.pair.object().id
    }

    /// Tells whether any finding about the object counts.
    pub fn is_real(&self) -> bool {
        self.findings.iter().any(Finding::is_real)
    }
}

/// A position in the judged manifest also indexes the changes, because they are in that manifest's order. The changes
/// for removed objects follow at the end.
impl Index<Position<Judged>> for [Change] {
    type Output = Change;

    fn index(&self, position: Position<Judged>) -> &Change {
        &self[position.index()]
    }
}
