//! One run of `upgrade`, and the one place where it starts Helm.

use anyhow::Result;

use crate::cli::options::Upgrading;
use crate::cli::output::Console;
use crate::gather::Sources;
use crate::helm::Relay;
use crate::helm::line::CommandLine;
use crate::helm::post_renderer::EditedUpgrade;
use crate::plan::Intent;

pub struct Run<'a> {
    pub console: &'a Console,
    pub options: &'a Upgrading,
    pub intent: Intent,
    pub sources: Sources,
    pub line: CommandLine,
}

/// What lets Helm run. Nothing else starts an upgrade.
pub enum Permit<'a> {
    Plan(&'a EditedUpgrade),
    /// The check found nothing to keep, or no random call, or an install none of whose Secrets exists.
    NothingToLose,
    NotKeeping,
    DryRun,
}

pub fn start_helm(console: &Console, sources: &Sources, line: &CommandLine, permit: Permit) -> Result<u8> {
    let masking = sources.quotable.take().map(|masker| {
        move |text: &str| console.to_stderr(|out| out.write_all(console.masked(&masker.message(text)).as_bytes()))
    });
    let relay = masking.as_ref().map(|masking| masking as Relay);
    match permit {
        Permit::Plan(edited) => sources.helm.upgrade(&edited.line, &edited.variables, relay),
        Permit::NothingToLose | Permit::NotKeeping | Permit::DryRun => sources.helm.upgrade(line, &[], relay),
    }
}
