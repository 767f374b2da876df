//! This module has the rule for a release that a controller manages, such as Flux or an operator. The controller's next
//! sync would undo the upgrade, and generate the passwords anew.

use super::loss::{Loss, LossCause};
use super::upgrade::PlannedUpgrade;

/// Returns one loss if a controller manages the release, and none otherwise.
pub fn losses(upgrade: &PlannedUpgrade) -> Vec<Loss> {
    let Some(manager) = upgrade.facts.manager() else { return Vec::new() };
    vec![Loss::of_object(&manager.id().clone(), LossCause::Managed(manager))]
}
