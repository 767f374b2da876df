//! The sentence for each finding of the last check, and the warnings for those that do not stop the upgrade.

use super::Report;
use super::display::{count, some_of};
use crate::losses::{Becomes, Consequence, Loss, LossCause};
use crate::plan::Intent;
use crate::random_values::{Fate, FateReason, Instruction, Outcome};

impl Report<'_> {
    pub fn add_losses(&mut self, losses: &[Loss]) {
        self.losses = losses.to_vec();
    }

    pub(super) fn sentence(&self, loss: &Loss) -> String {
        match &loss.cause {
            LossCause::Refused(_) => {
                format!("the API server would refuse {}: {}", self.label(&loss.id), self.why(loss))
            }
            LossCause::Managed(_) => self.why(loss),
            _ => format!("{}: {}", self.place(&loss.id, &loss.path), self.why(loss)),
        }
    }

    pub(super) fn why(&self, loss: &Loss) -> String {
        let outcome = |becomes: &Becomes| match becomes {
            Becomes::Removed => "it is removed",
            Becomes::Empty => "it becomes empty",
            Becomes::Other => "it gets another value",
        };
        let is_deleted = self.assessment.deleted().any(|id| *id == loss.id);
        match &loss.cause {
            LossCause::Forgotten { keys, becomes } => format!(
                "{}, because the values of revision {} set {}, and yours do not",
                outcome(becomes),
                self.assessment.facts.installed_revision(),
                some_of(keys.iter().cloned())
            ),
            LossCause::Ignored { key, becomes } => {
                format!("{}, because the new chart no longer fills it from {key} in your values", outcome(becomes))
            }
            LossCause::GeneratedLeaves { is_generated_anew: true } => {
                "a secret in it goes while the chart generates a new one, so it may have been moved or renamed".into()
            }
            LossCause::GeneratedLeaves { .. } => {
                "a secret in it goes although the chart is the same, and no other field gets it".into()
            }
            LossCause::InUse(user) => format!("it is deleted, and the pods of {} still name it", self.label(user)),
            LossCause::Namespace => "it is deleted, and with it all that is in that namespace".into(),
            LossCause::Definition(objects) => {
                format!("it is deleted, and with it {} of that kind", count(*objects, "object"))
            }
            LossCause::ClaimReplaced { by } if *by == loss.id => {
                "its claim template gets another name, so its pods start with empty volumes".into()
            }
            LossCause::ClaimReplaced { by } => format!(
                "{}, while {} comes with empty storage",
                match loss.id.kind == "StatefulSet" {
                    true => "its volume claims are no longer used",
                    false if is_deleted => "it is deleted",
                    false => "it is no longer used",
                },
                self.label(by)
            ),
            LossCause::TemplateLeaves => "it loses a claim template, so its pods go on without that storage".into(),
            LossCause::ClaimBecomesHook => "it becomes a hook, so Helm deletes the deployed claim".into(),
            LossCause::ClaimUnmounted(workload) => {
                format!("it is deleted, and {} goes on without it", self.label(workload))
            }
            LossCause::ClaimDeleted => "it is deleted, and the data in its volumes may go with it".into(),
            LossCause::Refused(refusal) => self.reason(refusal),
            LossCause::Managed(manager) => {
                format!("the release is managed by {manager}, which would upgrade it back and generate its values anew")
            }
            LossCause::Unchecked(why) => format!(
                "the plugin could not check whether the upgrade loses anything, because {}",
                self.masker.message(why)
            ),
        }
    }

    /// Returns what a plain upgrade would lose although no flag or rule lets it go.
    pub fn lost_unasked(&self, intent: &Intent) -> Vec<String> {
        let facts = &self.assessment.facts;
        let is_unasked = |fate: &&Fate| {
            let is_renewed = intent.instruction(facts, &fate.id, &fate.path).is_some_and(|it| it != Instruction::Keep);
            fate.outcome == Outcome::Replaced(FateReason::NotKeeping)
                && !is_renewed
                && !intent.allows(facts, &fate.id, &fate.path)
        };
        let replaced = self.fates.iter().filter(is_unasked);
        let replaced =
            replaced.map(|fate| format!("{}: the chart generates it anew", self.place(&fate.id, &fate.path)));
        let losses = self
            .losses
            .iter()
            .filter(|it| it.standing == Consequence::Unguarded && !matches!(it.cause, LossCause::Refused(_)));
        replaced.chain(losses.map(|loss| self.sentence(loss))).collect()
    }

    pub(super) fn loss_warnings(&self) -> Vec<String> {
        let warning = |loss: &Loss| match loss.standing {
            Consequence::Stops => None,
            Consequence::Allowed => Some(format!("{}; you have allowed that", self.sentence(loss))),
            Consequence::Unguarded | Consequence::Foreseen | Consequence::Warns => Some(self.sentence(loss)),
        };
        self.losses.iter().filter_map(warning).collect()
    }
}
