//! This module is the command `diff`, which has helm-diff's subcommands and gives this plugin's verdict.
//!
//! `flags` defines helm-diff's flags, `words` parses its command line, and `go_regex` reads its patterns. `upgrade`
//! makes the comparison for `diff upgrade`, and `comparisons` makes those for the other subcommands.

mod comparisons;
mod flags;
mod go_regex;
mod upgrade;
mod words;

use anyhow::Result;

use super::check;
use super::exit::{CHANGES, SUCCESS};
use super::output::Console;
use crate::gather::NotStored;
use crate::report::{helm_diff, text};
use crate::settings::Settings;
use crate::verdict::Verdict;
use crate::verdict::facts::OptionalPart;
use comparisons::{DiffResult, NEWEST};
use flags::{DiffLocalFlags, ShowingFlags};
pub use upgrade::is_run_by_shim;
pub use words::parse;

/// The version of helm-diff whose interface this is. helmfile decides by this number which features it allows.
pub const VERSION: &str = "3.15.11";

/// The text below the subcommands in `diff --help`.
pub const HELP: &str = "\
Examples:
  helm nochange diff upgrade web ./chart -f prod.yaml --detailed-exitcode
  helm nochange diff revision web 3 4";

/// The subcommands of `diff`, which are those of helm-diff.
#[derive(clap::Subcommand)]
pub enum DiffCommand {
    /// Show what an upgrade would really change
    Upgrade(Box<flags::DiffUpgradeFlags>),
    /// Compare two stored revisions, or one with the newest
    Revision {
        release: String,
        first: u32,
        second: Option<u32>,
        #[command(flatten)]
        showing: ShowingFlags,
    },
    /// Show what a rollback would really change
    Rollback {
        release: String,
        revision: u32,
        #[command(flatten)]
        showing: ShowingFlags,
    },
    /// Compare two releases of one chart, each as [NAMESPACE/]NAME
    Release {
        first: String,
        second: String,
        #[command(flatten)]
        showing: ShowingFlags,
    },
    /// Compare two charts, with no cluster
    Local(Box<DiffLocalFlags>),
    /// Print the version of helm-diff that this stands in for
    Version,
}

/// Runs a subcommand of `diff`, and prints its result as helm-diff would. Under `--detailed-exitcode`, it returns the
/// exit code 2 if there is a real change or `--record` has a record to update.
pub fn run(console: &Console, command: DiffCommand, settings: Settings) -> Result<u8> {
    let showing = match &command {
        DiffCommand::Version => return console.plain(|out| writeln!(out, "{VERSION}")).map(|()| SUCCESS),
        DiffCommand::Upgrade(args) => &args.showing,
        DiffCommand::Local(args) => &args.showing,
        DiffCommand::Revision { showing, .. }
        | DiffCommand::Rollback { showing, .. }
        | DiffCommand::Release { showing, .. } => showing,
    };
    let options = showing.options()?;
    // Scripts look for Helm's own wording of this error.
    let compared = compare(console, &command, showing, settings)
        .map_err(|error| if error.is::<NotStored>() { error.context("release: not found") } else { error })?;
    let Some(DiffResult { checked, charts }) = compared else { return Ok(SUCCESS) };

    let mut report = check::report(console, &checked, showing.shows_secrets());
    let accepted = match &command {
        DiffCommand::Upgrade(args) => upgrade::ensure_upgrade_may_follow(&mut report, args),
        _ => Ok(()),
    };
    report.error = accepted.as_ref().err().map(ToString::to_string);
    console.append_report(&showing.judging.report, &report);
    let text = helm_diff::render(&report, &charts, &options)?;
    console.coloured(showing.colour(), |out| out.write_all(&text))?;
    match report.verdict {
        _ if checked.plan.records => console.to_stderr(|out| text::recording(&report, out)),
        Verdict::Spurious => console.to_stderr(|out| text::skipped(&report, out)),
        Verdict::Real if !options.takes_remarks() => console.to_stderr(|out| helm_diff::remarks(&report, out)),
        Verdict::Identical => console.to_stderr(|out| text::warnings(&report, out)),
        Verdict::Real => {}
    }
    accepted?;
    // helm-diff never signals changes between one revision and the newest.
    let signals_changes = showing.detailed_exitcode && !matches!(command, DiffCommand::Revision { second: None, .. });
    // helmfile runs the upgrade only if it hears of a change.
    if (report.verdict != Verdict::Real && !checked.plan.records) || !signals_changes {
        return Ok(SUCCESS);
    }
    console.say("Error", "identified at least one change, so the exit code is 2 (--detailed-exitcode)");
    Ok(CHANGES)
}

/// Makes the comparison that the subcommand asks for. Returns `None` if there is nothing to compare.
fn compare(
    console: &Console,
    command: &DiffCommand,
    showing: &ShowingFlags,
    settings: Settings,
) -> Result<Option<DiffResult>> {
    let left_out = match command {
        DiffCommand::Upgrade(args) => {
            [args.no_hooks.then_some(OptionalPart::Hooks), (!args.counts_drift()).then_some(OptionalPart::Drift)]
        }
        _ => [None, None],
    };
    let policy = showing.policy(&left_out)?;
    Ok(Some(match command {
        DiffCommand::Upgrade(args) => upgrade::compare(console, args, policy, settings)?,
        DiffCommand::Local(args) => comparisons::local(console, args, &policy, settings)?,
        DiffCommand::Revision { release, first, second: Some(second), .. } => {
            comparisons::revisions(release, [*first.min(second), *first.max(second)], &policy, settings)?
        }
        DiffCommand::Revision { release, first, .. } => {
            comparisons::revisions(release, [*first, NEWEST], &policy, settings)?
        }
        DiffCommand::Rollback { release, revision, .. } => {
            if *revision == NEWEST {
                console.warn("revision 0 is the newest one here, but `helm rollback` takes it for the one before that");
            }
            comparisons::revisions(release, [NEWEST, *revision], &policy, settings)?
        }
        DiffCommand::Release { first, second, .. } => {
            return comparisons::releases(console, [first, second], &policy, settings);
        }
        DiffCommand::Version => return Ok(None),
    }))
}
