//! This module is the command `explain`, which says why an upgrade, or a stored revision, differs from the revision
//! before it.

use anyhow::{Context, Result, ensure};

use super::exit::SUCCESS;
use super::output::Console;
use super::{check, history};
use crate::gather::{CheckResult, Sources};
use crate::helm::line::CommandLine;
use crate::report::history::History;
use crate::report::{ClusterTarget, comment, explain};
use crate::settings::Settings;
use crate::verdict::facts::Policy;
use crate::verdict::ruling::WhyChanged;

/// The text below the flags in `explain --help`.
pub const HELP: &str = "\
Without a chart it explains a stored revision against the one before, which needs only the records.

Examples:
  helm nochange explain web ./chart -f prod.yaml
  helm nochange explain web --revision 41 -n prod";

/// The flags of `explain`, which are those of `check` and `--revision`.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The stored revision to explain [default: the newest]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    #[command(flatten)]
    pub check: check::Args,
}

/// Explains the next upgrade if a chart is given, and else a stored revision. The exit code is 0 whatever the verdict.
pub fn run(console: &Console, args: &Args, mut line: CommandLine, settings: Settings) -> Result<u8> {
    let options = &args.check.upgrading;
    let policy = options.policy()?;
    let mut sources = check::sources_for(console, &mut line, settings)?;
    check::follow_records(&mut sources, &mut line);
    let target = console.target.borrow().clone();
    let (checked, pinning) = if let [release] = line.names(2).as_slice() {
        if let Some(flag) = line.without(&Settings::flag_names()).flags().next() {
            anyhow::bail!(
                "--{} needs a CHART: a stored revision is explained as it is",
                flag.name.trim_start_matches('-')
            );
        }
        let newest = sources.existing(&sources.namespace, release)?;
        if newest.controller.is_some() && args.revision.is_none() {
            // An operator keeps no earlier revision to compare with, so the release's history is shown instead.
            let history = history::of_release(&sources, release, &policy, &target)?;
            args.check
                .output
                .print(console, &history, &|out| history.write_text(out), &|out| history.write_markdown(out))?;
            return Ok(SUCCESS);
        }
        (stored_revision(&sources, release, args.revision, &policy)?, None)
    } else {
        ensure!(args.revision.is_none(), "--revision explains a stored revision, so give the RELEASE and no CHART");
        let mut request = options.request(&line, policy);
        (request.intent.explain, request.follows_operator) = (true, true);
        check::while_rendering(console, &sources, || sources.assess_and_pin(&request))?
    };
    let mut report = check::report(console, &checked, options.judging.show_secrets);
    report.pinning = pinning.as_ref();
    report.add_history(&history_of(&sources, &checked, &target)?);
    let unused = checked.assessment.unused_rules();
    report.notes.extend(unused.iter().map(|rule| format!("the rule at {rule} matched nothing")));
    console.append_report(&options.judging.report, &report);
    args.check.output.print(console, &report, &|out| explain::write(&report, out), &|out| {
        comment::entry(&report, true, comment::MOST_BYTES, out)
    })?;
    Ok(SUCCESS)
}

/// Returns the history to show with the explanation. For a stored revision, that is its own row. For an upgrade it is
/// the whole history if a controller manages the release, and else empty.
fn history_of(
    sources: &Sources,
    CheckResult { assessment, .. }: &CheckResult,
    target: &ClusterTarget,
) -> Result<History> {
    let facts = &assessment.facts;
    let name = facts.release_name().unwrap_or_default();
    let mut history = History::new(name, &sources.namespace, target.clone());
    match (facts.upgrade(), &facts.newest, &facts.rendered) {
        (None, Some(earlier), Some(later)) => {
            history.add_unjudged(earlier, String::new());
            history.add(later, assessment);
        }
        (Some(_), Some(_), _) if facts.manager().is_some() => {
            return history::of_release(sources, name, &facts.policy, target);
        }
        _ => {}
    }
    Ok(history)
}

/// Judges a stored revision, by default the newest, against the one before it.
fn stored_revision(sources: &Sources, name: &str, revision: Option<u32>, policy: &Policy) -> Result<CheckResult> {
    let stored = sources.revisions(&sources.namespace, name)?;
    let later = sources.revision(&sources.namespace, name, revision.or(stored.last().copied()).unwrap_or_default())?;
    ensure!(
        later.revision > 1,
        "revision 1 is the install, and has none before it; give a CHART to explain the next upgrade"
    );
    let before = stored.iter().find(|number| **number == later.revision - 1);
    let before = before
        .with_context(|| format!("revision {} was pruned, so there is nothing to compare with", later.revision - 1))?;
    let earlier = sources.revision(&sources.namespace, name, *before)?;
    let assessment = sources.judge_past(earlier, later, policy)?;
    let note = "the records alone cannot prove every checksum or generated value; `explain RELEASE CHART` can";
    let may_be_generated = assessment.findings().any(|(change, finding)| match finding.ruling.why_changed() {
        Some(WhyChanged::Unexplained) => change.is_some_and(|change| change.id().is_data(finding.path())),
        why => matches!(why, Some(WhyChanged::Checksum(..))),
    });
    let notes = if may_be_generated { vec![note.into()] } else { Vec::new() };
    Ok(CheckResult { notes, ..assessment.into() })
}
