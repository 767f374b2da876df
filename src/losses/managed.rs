//! The rule "a controller manages the release": its next sync would undo the upgrade, and generate the passwords anew.

use super::loss::{Loss, LossCause};
use super::upgrade::PlannedUpgrade;

pub fn losses(upgrade: &PlannedUpgrade) -> Vec<Loss> {
    let manager = upgrade.facts.manager();
    Vec::from_iter(manager.map(|manager| Loss::of_object(&manager.id().clone(), LossCause::Managed(manager))))
}
