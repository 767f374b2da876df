//! `diff`: helm-diff's subcommands, with our judge behind them.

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
use flags::{Local, Showing};
pub use upgrade::is_run_by_shim;
pub use words::parse;

/// The release of helm-diff whose interface this is. helmfile gates features on the number.
pub const VERSION: &str = "3.15.11";

pub const HELP: &str = "\
Examples:
  helm nochange diff upgrade web ./chart -f prod.yaml --detailed-exitcode
  helm nochange diff revision web 3 4";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what an upgrade would really change
    Upgrade(Box<flags::UpgradeFlags>),
    /// Compare two stored revisions, or one with the newest
    Revision {
        release: String,
        first: u32,
        second: Option<u32>,
        #[command(flatten)]
        showing: Showing,
    },
    /// Show what a rollback would really change
    Rollback {
        release: String,
        revision: u32,
        #[command(flatten)]
        showing: Showing,
    },
    /// Compare two releases of one chart, each as [NAMESPACE/]NAME
    Release {
        first: String,
        second: String,
        #[command(flatten)]
        showing: Showing,
    },
    /// Compare two charts, with no cluster
    Local(Box<Local>),
    /// Print the version of helm-diff that this stands in for
    Version,
}

pub fn run(console: &Console, command: Command, settings: Settings) -> Result<u8> {
    let showing = match &command {
        Command::Version => return console.plain(|out| writeln!(out, "{VERSION}")).map(|()| SUCCESS),
        Command::Upgrade(args) => &args.showing,
        Command::Local(args) => &args.showing,
        Command::Revision { showing, .. } | Command::Rollback { showing, .. } | Command::Release { showing, .. } => {
            showing
        }
    };
    let options = showing.options()?;
    // Scripts look for Helm's words.
    let compared = compare(console, &command, showing, settings)
        .map_err(|error| if error.is::<NotStored>() { error.context("release: not found") } else { error })?;
    let Some(DiffResult { gathered, charts }) = compared else { return Ok(SUCCESS) };

    let mut report = check::report(console, &gathered, showing.shows_secrets());
    let accepted = match &command {
        Command::Upgrade(args) => upgrade::accept(&mut report, args),
        _ => Ok(()),
    };
    report.error = accepted.as_ref().err().map(ToString::to_string);
    console.append_report(&showing.judging.report, &report);
    let text = helm_diff::render(&report, &charts, &options)?;
    console.coloured(showing.colour(), |out| out.write_all(&text))?;
    match report.verdict {
        _ if gathered.plan.records => console.to_stderr(|out| text::recording(&report, out)),
        Verdict::Spurious => console.to_stderr(|out| text::skipped(&report, out)),
        Verdict::Real if !options.takes_remarks() => console.to_stderr(|out| helm_diff::remarks(&report, out)),
        Verdict::Identical => console.to_stderr(|out| text::warnings(&report, out)),
        Verdict::Real => {}
    }
    accepted?;
    // helm-diff never signals changes between one revision and the newest.
    let signals = showing.detailed_exitcode && !matches!(command, Command::Revision { second: None, .. });
    // helmfile runs the upgrade only if it hears of a change.
    if (report.verdict != Verdict::Real && !gathered.plan.records) || !signals {
        return Ok(SUCCESS);
    }
    console.say("Error", "identified at least one change, so the exit code is 2 (--detailed-exitcode)");
    Ok(CHANGES)
}

/// Makes the comparison that the subcommand asks for. Returns `None` if there is nothing to compare.
fn compare(console: &Console, command: &Command, showing: &Showing, settings: Settings) -> Result<Option<DiffResult>> {
    let left_out = match command {
        Command::Upgrade(args) => {
            [args.no_hooks.then_some(OptionalPart::Hooks), (!args.counts_drift()).then_some(OptionalPart::Drift)]
        }
        _ => [None, None],
    };
    let policy = showing.policy(&left_out)?;
    Ok(Some(match command {
        Command::Upgrade(args) => upgrade::compare(console, args, policy, settings)?,
        Command::Local(args) => comparisons::local(console, args, &policy, settings)?,
        Command::Revision { release, first, second: Some(second), .. } => {
            comparisons::revisions(release, [*first.min(second), *first.max(second)], &policy, settings)?
        }
        Command::Revision { release, first, .. } => {
            comparisons::revisions(release, [*first, NEWEST], &policy, settings)?
        }
        Command::Rollback { release, revision, .. } => {
            if *revision == NEWEST {
                console.warn("revision 0 is the newest one here, but `helm rollback` takes it for the one before that");
            }
            comparisons::revisions(release, [NEWEST, *revision], &policy, settings)?
        }
        Command::Release { first, second, .. } => {
            return comparisons::releases(console, [first, second], &policy, settings);
        }
        Command::Version => return Ok(None),
    }))
}
