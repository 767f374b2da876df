//! This module has the state of one run of `upgrade`, and the one function that starts Helm's upgrade.

use anyhow::Result;

use crate::cli::options::UpgradingFlags;
use crate::cli::output::Console;
use crate::gather::Sources;
use crate::helm::Relay;
use crate::helm::line::CommandLine;
use crate::helm::post_renderer::EditedUpgrade;
use crate::plan::Intent;

/// The state that all steps of one `upgrade` command share.
pub struct UpgradeRun<'a> {
    pub console: &'a Console,
    pub options: &'a UpgradingFlags,
    pub intent: Intent,
    pub sources: Sources,
    /// The words for `helm upgrade`, without the plugin's own flags.
    pub line: CommandLine,
}

/// The reason why Helm may run. `start_helm` demands one, so that each caller has to say why its upgrade is safe.
pub enum Permit<'a> {
    /// The post-renderer will carry out the check's plan.
    Plan(&'a EditedUpgrade),
    /// The check found nothing to keep, or the chart makes no random call, or this is an install none of whose Secrets
    /// exists.
    NothingToLose,
    /// The user has given `--keep=false`.
    NotKeeping,
    /// The user has given `--dry-run`, so Helm changes nothing.
    DryRun,
}

/// Runs `helm upgrade`, and returns its exit code. With `Permit::Plan`, the plan's command line is used in place of
/// `line`.
///
/// If the check has given reason to expect a failure, Helm's standard error is masked, since it could quote secrets.
pub fn start_helm(console: &Console, sources: &Sources, line: &CommandLine, permit: Permit) -> Result<u8> {
    let masking = sources.error_masker.take().map(|masker| {
        move |text: &str| console.to_stderr(|out| out.write_all(console.masked(&masker.message(text)).as_bytes()))
    });
    let relay = masking.as_ref().map(|masking| masking as Relay);
    match permit {
        Permit::Plan(edited) => sources.helm.upgrade(&edited.line, &edited.variables, relay),
        Permit::NothingToLose | Permit::NotKeeping | Permit::DryRun => sources.helm.upgrade(line, &[], relay),
    }
}
