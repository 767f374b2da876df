//! This module is the last check before Helm runs. It makes sure that an upgrade loses nothing unless the user has
//! accepted that. It does no I/O.
//!
//! It compares what is deployed with what will be applied, and can only add a stop. Each rule has a file, and returns
//! what the upgrade would lose. [`find`] then lets the user's flags and rules lift a stop.
//!
//! - `managed` finds a controller that would undo the upgrade.
//! - `in_use` finds deleted objects that are still needed.
//! - `forgotten` finds secrets that the deployed revision was given in its values, and that would be lost.
//! - `generated` finds secrets that the chart once generated, and that would be lost.
//! - `storage` finds volume claims that would be left behind.
//! - `refused` finds objects on which Helm would fail halfway.
//!
//! `upgrade` has the input of the rules, `loss` has their result, and `places` lists the changed fields for the two
//! rules on secrets. A field may already have a *fate* from an earlier step, which says whether its generated
//! credential is kept, is replaced, or stops the upgrade.

mod forgotten;
mod generated;
mod in_use;
mod loss;
mod managed;
mod places;
mod refused;
mod storage;
#[cfg(test)]
mod tests;
mod upgrade;

pub use loss::{Becomes, Consequence, Loss, LossCause};
pub use places::contains_value;
pub use upgrade::{FurtherEvidence, GeneratedValues, PlannedUpgrade};

use crate::plan::Intent;
use crate::random_values::{FateReason, Instruction, Keep, Outcome};
use places::Changes;

/// Returns all that the upgrade would lose. Each loss says whether it stops the upgrade, given the user's flags and
/// rules.
pub fn find(upgrade: &PlannedUpgrade, intent: &Intent) -> Vec<Loss> {
    let changes = Changes::of(upgrade);
    let by_rule = [
        managed::losses(upgrade),
        in_use::losses(upgrade),
        forgotten::losses(upgrade, &changes),
        generated::losses(upgrade, &changes),
        storage::losses(upgrade),
        refused::losses(upgrade),
    ];
    let mut losses: Vec<Loss> = Vec::new();
    for loss in by_rule.into_iter().flatten() {
        if !losses.iter().any(|earlier| covers(earlier, &loss)) && !has_a_fate(upgrade, &loss) {
            losses.push(loss);
        }
    }
    for loss in losses.iter_mut().filter(|loss| loss.consequence == Consequence::Stops) {
        let is_renewed =
            intent.instruction(upgrade.facts, &loss.id, &loss.path).is_some_and(|it| it != Instruction::Keep);
        loss.consequence = match loss.cause {
            _ if intent.allows(upgrade.facts, &loss.id, &loss.path) => Consequence::Allowed,
            _ if is_renewed && loss.is_of_a_secret() => Consequence::Allowed,
            LossCause::Managed(_) if intent.is_ahead_of_time => Consequence::Warns,
            _ if intent.keep == Keep::Off => Consequence::Unguarded,
            LossCause::Refused(_) if intent.is_ahead_of_time => Consequence::Foreseen,
            _ => Consequence::Stops,
        };
    }
    losses
}

/// Tells whether an earlier loss already names this one's field or its object. The first rule then decides, so that one
/// flag settles the field. A mere warning never hides a stop.
fn covers(earlier: &Loss, loss: &Loss) -> bool {
    let is_refusal = |loss: &Loss| matches!(loss.cause, LossCause::Refused(_));
    let is_as_grave = earlier.consequence == Consequence::Stops || loss.consequence != Consequence::Stops;
    earlier.id == loss.id
        && (earlier.path == loss.path || earlier.path.is_empty())
        && is_refusal(earlier) == is_refusal(loss)
        && is_as_grave
}

/// Tells whether the field's fate already stops the upgrade or replaces its value, so that the loss need not be
/// reported. A new bcrypt hash only follows its password, so its fate does not settle whether that password may change.
fn has_a_fate(upgrade: &PlannedUpgrade, loss: &Loss) -> bool {
    let mut fates = upgrade.fates.iter().filter(|fate| fate.is_at(&loss.id, &loss.path));
    fates.any(|fate| match fate.outcome {
        Outcome::Kept => false,
        Outcome::Replaced(FateReason::OtherInput) => matches!(loss.cause, LossCause::GeneratedLeaves { .. }),
        _ => true,
    })
}
