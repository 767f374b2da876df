//! This module is the command `history`, which gives a verdict for each stored revision of one release or of many. It
//! keeps only two revisions in memory at a time.

use anyhow::Result;

use super::exit::SUCCESS;
use super::options::RulesFile;
use super::output::{self, Console, OutputFlag, ReportFile};
use crate::gather::Sources;
use crate::manifest::release::{RecordError, Release};
use crate::report::ClusterTarget;
use crate::report::audit::{Audit, AuditRow};
use crate::report::history::History;
use crate::settings::Settings;
use crate::verdict::facts::{Policy, Strictness};

/// The text below the flags in `history --help`.
pub const HELP: &str = "\
It needs only the stored records, so it serves releases that Flux, Terraform or an operator manages.

Examples:
  helm nochange history web -n prod
  helm nochange history -A -o markdown";

/// The release and the flags of `history`.
#[derive(clap::Args)]
pub struct Args {
    /// The release's name; without it, a row for each release of the namespace
    release: Option<String>,
    /// A row for each release in the cluster
    #[arg(short = 'A', long, conflicts_with = "release")]
    all_namespaces: bool,
    /// Count every difference as real
    #[arg(long, env = "HELM_NOCHANGE_STRICT")]
    strict: bool,
    #[command(flatten)]
    rules: RulesFile,
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    output: OutputFlag,
}

/// Prints a row for each revision of the named release. With no name, it prints a row for each release.
pub fn run(console: &Console, args: &Args, settings: Settings) -> Result<u8> {
    let policy = args.rules.policy(if args.strict { Strictness::Strict } else { Strictness::Excusing })?;
    let (mut sources, target) = (Sources::new(settings)?, console.target.borrow().clone());
    if let Some(name) = &args.release {
        sources.follow_records(name);
        let history = output::with_spinner("reading revisions", || of_release(&sources, name, &policy, &target))?;
        console.append(&args.report, &history, &|out| history.write_markdown(out));
        args.output.print(console, &history, &|out| history.write_text(out), &|out| history.write_markdown(out))?;
    } else {
        let inventory = sources.inventory((!args.all_namespaces).then_some(&sources.namespace), None)?;
        let rows = output::with_progress(inventory.into_iter()).map(|((namespace, name), revisions)| {
            let history =
                judge_revisions(&sources, &namespace, &name, revisions.into_iter().collect(), &policy, &target);
            history.map_or_else(
                |error| AuditRow::unreadable(&name, &namespace, console.masked(&format!("{error:#}"))),
                AuditRow::of,
            )
        });
        let audit = Audit::new(rows.collect());
        console.append(&args.report, &audit, &|out| audit.write_markdown(out));
        args.output.print(console, &audit, &|out| audit.write_text(out), &|out| audit.write_markdown(out))?;
    }
    Ok(SUCCESS)
}

/// Returns the judged history of one release in the command's namespace.
pub fn of_release(sources: &Sources, name: &str, policy: &Policy, target: &ClusterTarget) -> Result<History> {
    judge_revisions(sources, &sources.namespace, name, sources.revisions(&sources.namespace, name)?, policy, target)
}

/// Reads the revisions, which come oldest first, and judges each against the one before it. A record that cannot be
/// decoded or judged gets a row that says so.
fn judge_revisions(
    sources: &Sources,
    namespace: &str,
    name: &str,
    revisions: Vec<u32>,
    policy: &Policy,
    target: &ClusterTarget,
) -> Result<History> {
    let mut history = History::new(name, namespace, target.clone());
    let last = revisions.last().copied();
    let mut previous: Option<Release> = None;
    for number in revisions {
        let release = match sources.stored(namespace, name, number) {
            Err(error) if error.is::<RecordError>() => {
                history.add_unreadable(&Release { revision: number, ..Release::default() }, format!("{error:#}"));
                continue;
            }
            Ok(Some(release)) => release,
            // An operator in a loop deletes each record within seconds, so the one that is newest now has to do.
            Ok(None) if Some(number) == last => sources.existing(namespace, name)?,
            Ok(None) => continue,
            Err(error) => return Err(error),
        };
        let number = release.revision;
        match previous.take().filter(|previous| previous.revision + 1 == number) {
            Some(earlier) => match sources.judge_past(earlier, release.clone(), policy) {
                Ok(upgrade) => history.add(&release, &upgrade),
                Err(error) => history.add_unreadable(&release, error.to_string()),
            },
            None if number <= 1 => history.add_unjudged(&release, "the first revision".into()),
            None => history.add_unjudged(
                &release,
                format!("revision {} is gone, so there is nothing to compare with", number - 1),
            ),
        }
        previous = Some(release);
    }
    Ok(history)
}
