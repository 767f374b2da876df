//! The rule "a controller manages the release": its next sync would undo the upgrade, and generate the passwords anew.

use super::loss::{Cause, Loss};
use super::upgrade::Upgrade;

pub fn losses(upgrade: &Upgrade) -> Vec<Loss> {
    let manager = upgrade.facts.manager();
    Vec::from_iter(manager.map(|manager| Loss::of_object(&manager.id().clone(), Cause::Managed(manager))))
}
