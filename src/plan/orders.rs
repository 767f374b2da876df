//! A plan as the post-renderer gets it, and carrying it out on the upgrade's own render.

use serde::{Deserialize, Serialize};

use super::hold::{self, Hold};
use super::keep::rewrite::Rewrite;
use super::line_breaks::LineBreaks;
use super::{Insistence, Plan, edit};
use crate::manifest::{Id, Manifest};

#[derive(Serialize, Deserialize)]
pub struct Orders {
    namespace: String,
    line_breaks: LineBreaks,
    rewrite: Option<Rewrite>,
    holds: Vec<Hold>,
    insistence: Insistence,
}

/// What was done to the render.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    pub held: Vec<Id>,
    /// How the render differed from the judged one, so that nothing was kept.
    pub mismatch: Option<String>,
}

impl Orders {
    /// `rendered` is what the check rendered, before any edit.
    pub fn new(plan: &Plan, rendered: &Manifest, insistence: Insistence) -> Self {
        Self {
            namespace: rendered.namespace.clone(),
            line_breaks: LineBreaks::of(rendered),
            rewrite: plan.keeping.as_ref().map(|keeping| keeping.rewrite.clone()),
            holds: plan.holds.holds.clone(),
            insistence,
        }
    }

    /// The stream to apply, unless the upgrade has to stop.
    pub fn carry_out(&self, stream: &str) -> (Option<String>, Receipt) {
        let (stream, _) = edit::apply(stream, &self.namespace, &self.line_breaks.edits(&self.parse(stream)));
        match self.keep_and_hold(&stream) {
            Ok((edited, held)) => (Some(edited), Receipt { held, mismatch: None }),
            Err(mismatch) => (
                (self.insistence == Insistence::Nothing).then_some(stream),
                Receipt { held: Vec::new(), mismatch: Some(mismatch) },
            ),
        }
    }

    fn parse(&self, stream: &str) -> Manifest {
        Manifest::parse(stream, &self.namespace, None)
    }

    fn keep_and_hold(&self, stream: &str) -> Result<(String, Vec<Id>), String> {
        let keeps = self.rewrite.as_ref().map_or(Ok(Vec::new()), |rewrite| rewrite.edits(&self.parse(stream)))?;
        let (stream, kept) = edit::apply(stream, &self.namespace, &keeps);
        // Some of the values without the others would be a wrong mixture.
        if let Some(left) = keeps.iter().find(|edit| !kept.iter().any(|made| std::ptr::eq(*made, *edit))) {
            return Err(format!("{} could not be edited", left.id));
        }
        let holds = hold::edits(&self.holds, &self.parse(&stream));
        let (stream, held) = edit::apply(&stream, &self.namespace, &holds);
        let held: Vec<Id> = held.into_iter().map(|edit| edit.id.clone()).collect();
        match self.holds.iter().find(|hold| !held.contains(&hold.edit.id)) {
            Some(hold) if self.insistence == Insistence::KeptValuesAndHolds => {
                Err(format!("{} is not rendered as it was for the check", hold.edit.id))
            }
            _ => Ok((stream, held)),
        }
    }
}
