//! This module repairs the automatic rollback that follows a failed upgrade.
//!
//! A rollback applies an earlier revision's stored manifest. So it undoes the live values that the upgrade had
//! preserved, such as a password that was rotated by hand or an autoscaler's replicas. This module finishes the
//! rollback if that failed too, and patches those values back.

use anyhow::{Context, Result, ensure};

use super::Sources;
use crate::helm::line::CommandLine;
use crate::interrupt;
use crate::manifest::release::{ApplyMethod, Release, Status};
use crate::manifest::{Id, Path};
use crate::plan::Plan;
use crate::plan::rollback::{self, FieldAtRisk};
use crate::verdict::facts::Facts;

/// What was done to repair a rollback. It is empty if nothing had to be done.
#[derive(Default)]
pub struct RollbackRepair {
    /// The revision to which the plugin rolled back after Helm's own rollback had failed, and how that ended.
    pub finished: Option<(u32, Result<()>)>,
    /// The fields that had lost their value, and how the patch of each ended.
    pub fields: Vec<(Id, Path, Result<()>)>,
}

impl Sources {
    /// Mends the rollback that followed the failed upgrade of `line`. It does nothing if there was none.
    pub fn mend_rollback(&self, line: &CommandLine, facts: &Facts, plan: &Plan) -> Result<RollbackRepair> {
        let mut repair = RollbackRepair::default();
        let Some(failed) = &facts.rendered else { return Ok(repair) };
        if facts.installed().is_none() {
            return Ok(repair);
        }
        // Helm also rolls back when it is cancelled. The repair is then part of ending cleanly, so the signal must not
        // cut it short.
        interrupt::acknowledge();
        self.reconnect();
        let rollback = self.existing(&self.namespace, &failed.name)?;
        if rollback.revision != failed.revision + 1 {
            return Ok(repair);
        }
        let at_risk = rollback::at_risk(facts, plan, &rollback.objects(Some(&facts.old)));
        if at_risk.is_empty() {
            return Ok(repair);
        }
        // A rollback that only timed out waiting has applied everything, and has another description.
        if rollback.info.description.starts_with(&format!("Rollback {:?} failed", rollback.name)) {
            let was_deployed = |it: &Release| matches!(it.info.status, Status::Deployed | Status::Superseded);
            let failed = Release { stored_in: rollback.stored_in.clone(), ..failed.clone() };
            let target = self.last_before(&failed, was_deployed)?.context("no deployed revision is stored")?;
            repair.finished = Some((target.revision, self.roll_back(line, &target, rollback.method())));
        } else if rollback.rolled_back_to().is_none() && rollback.is_deployed() {
            // Another upgrade has followed, and its values must stay.
            return Ok(repair);
        }
        for field in at_risk {
            if let Some(outcome) = self.patch_back(&field).transpose() {
                repair.fields.push((field.object.id.clone(), field.path.clone(), outcome));
            }
        }
        Ok(repair)
    }

    /// Rolls back without waiting, so that the fields are soon patched back.
    fn roll_back(&self, line: &CommandLine, target: &Release, method: ApplyMethod) -> Result<()> {
        let mut args = line.only(&["no-hooks", "timeout", "history-max"]).args();
        if method == ApplyMethod::ServerSide {
            args.push("--force-conflicts".into());
        }
        args.extend(["--".into(), target.name.clone(), target.revision.to_string()]);
        let code = self.helm.rollback(&args)?;
        ensure!(code == 0, "Helm exited with {code}");
        Ok(())
    }

    /// Gives the live field the value that it had before the upgrade. Returns `None` if it still has that value.
    fn patch_back(&self, field: &FieldAtRisk) -> Result<Option<()>> {
        let cluster = self.cluster()?;
        let live = cluster.read(&[field.object]).remove(0)?.context("the object is gone")?;
        Ok(field.patch(&live).map(|patch| cluster.patch(field.object, &patch, field.manager)).transpose()?)
    }
}
