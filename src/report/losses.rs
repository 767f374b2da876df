//! This module has the sentence for each thing that an upgrade would lose, such as a secret or a volume. It also makes
//! the warnings for the losses that do not stop the upgrade. The advice for those that do is in `stop`.

use super::Report;
use super::display::{count, some_of};
use crate::losses::{Becomes, Consequence, Loss, LossCause};
use crate::plan::Intent;
use crate::random_values::{Fate, FateReason, Instruction, Outcome};

impl Report<'_> {
    /// Sets what the upgrade would lose, whether or not that stops it.
    pub fn add_losses(&mut self, losses: &[Loss]) {
        self.losses = losses.to_vec();
    }

    /// Returns the whole sentence for a loss, which names the object or field and says why it is lost.
    pub(super) fn loss_sentence(&self, loss: &Loss) -> String {
        match &loss.cause {
            LossCause::Refused(_) => {
                format!("the API server would refuse {}: {}", self.label(&loss.id), self.loss_reason(loss))
            }
            LossCause::Managed(_) => self.loss_reason(loss),
            _ => format!("{}: {}", self.place(&loss.id, &loss.path), self.loss_reason(loss)),
        }
    }

    /// Returns why the object or field is lost, without naming it.
    pub(super) fn loss_reason(&self, loss: &Loss) -> String {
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
            LossCause::NoLongerRead { key, becomes } => {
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
                if loss.id.kind == "StatefulSet" {
                    "its volume claims are no longer used"
                } else if is_deleted {
                    "it is deleted"
                } else {
                    "it is no longer used"
                },
                self.label(by)
            ),
            LossCause::TemplateLeaves => "it loses a claim template, so its pods go on without that storage".into(),
            LossCause::ClaimBecomesHook => "it becomes a hook, so Helm deletes the deployed claim".into(),
            LossCause::ClaimUnmounted(workload) => {
                format!("it is deleted, and {} goes on without it", self.label(workload))
            }
            LossCause::ClaimDeleted => "it is deleted, and the data in its volumes may go with it".into(),
            LossCause::Refused(refusal) => self.refusal_reason(refusal),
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
            .filter(|loss| loss.consequence == Consequence::Unguarded && !matches!(loss.cause, LossCause::Refused(_)));
        replaced.chain(losses.map(|loss| self.loss_sentence(loss))).collect()
    }

    /// Returns a warning for each loss that does not stop this run.
    pub(super) fn loss_warnings(&self) -> Vec<String> {
        let warning = |loss: &Loss| match loss.consequence {
            Consequence::Stops => None,
            Consequence::Allowed => Some(format!("{}; you have allowed that", self.loss_sentence(loss))),
            Consequence::Unguarded | Consequence::Foreseen | Consequence::Warns => Some(self.loss_sentence(loss)),
        };
        self.losses.iter().filter_map(warning).collect()
    }
}
