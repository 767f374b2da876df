//! The last check before Helm runs: nothing is lost unasked. No I/O.
//!
//! It compares what is deployed with what will be applied, and can only add a stop. Each rule has a file, and returns
//! what the upgrade would lose. [`find`] then lets the user's flags and rules lift a stop.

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

pub use loss::{Becomes, Cause, Loss, Standing};
pub use upgrade::{Generated, Outside, Upgrade};

use crate::draws::{Instruction, Keep, Outcome, Reason};
use crate::plan::Intent;

/// Returns all that the upgrade would lose, each with whether it stops the upgrade.
pub fn find(upgrade: &Upgrade, intent: &Intent) -> Vec<Loss> {
    // The first rule that names a field decides, so that one flag settles it.
    let rules =
        [managed::losses, in_use::losses, forgotten::losses, generated::losses, storage::losses, refused::losses];
    let mut losses: Vec<Loss> = Vec::new();
    for loss in rules.into_iter().flat_map(|rule| rule(upgrade)) {
        let is_named = |known: &Loss| {
            let is_same_kind = matches!(known.cause, Cause::Refused(_)) == matches!(loss.cause, Cause::Refused(_));
            known.id == loss.id && (known.path == loss.path || known.path.is_empty()) && is_same_kind
        };
        if !losses.iter().any(is_named) && !has_a_fate(upgrade, &loss) {
            losses.push(loss);
        }
    }
    for loss in losses.iter_mut().filter(|loss| loss.standing == Standing::Stops) {
        let is_renewed =
            intent.instruction(upgrade.facts, &loss.id, &loss.path).is_some_and(|it| it != Instruction::Keep);
        loss.standing = match loss.cause {
            _ if intent.allows(upgrade.facts, &loss.id, &loss.path) => Standing::Allowed,
            _ if is_renewed && loss.is_of_a_secret() => Standing::Allowed,
            Cause::Managed(_) if intent.is_ahead_of_time => Standing::Warns,
            _ if intent.keep == Keep::Off => Standing::Unguarded,
            Cause::Refused(_) if intent.is_ahead_of_time => Standing::Foreseen,
            _ => Standing::Stops,
        };
    }
    losses
}

/// Tells whether the field's fate already stops the upgrade or replaces its value. A new bcrypt hash only follows its
/// password, so it does not settle whether that may change.
fn has_a_fate(upgrade: &Upgrade, loss: &Loss) -> bool {
    let mut fates = upgrade.fates.iter().filter(|fate| fate.is_at(&loss.id, &loss.path));
    fates.any(|fate| match fate.outcome {
        Outcome::Kept => false,
        Outcome::Replaced(Reason::OtherInput) => matches!(loss.cause, Cause::GeneratedLeaves { .. }),
        _ => true,
    })
}
