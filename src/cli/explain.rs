//! `explain`: why an upgrade, or a stored revision, differs.

use anyhow::{Context, Result, ensure};

use super::{SUCCESS, check, output};
use crate::gather::{self, Assessment, Sources};
use crate::helm::line::Line;
use crate::helm::settings::Settings;
use crate::report::{Report, Subject, explain, markdown};
use crate::verdict::Scope;
use crate::verdict::rules::Rules;

pub const HELP: &str = "\
Without a chart it explains a stored revision against the one before, which needs only the records.

Examples:
  helm nochange explain web ./chart -f prod.yaml
  helm nochange explain web --revision 41 -n prod";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The stored revision to explain [default: the newest]
    #[arg(long, value_name = "N")]
    revision: Option<u32>,
    #[command(flatten)]
    check: check::Args,
}

pub fn run(args: &Args, mut line: Line, settings: Settings) -> Result<u8> {
    let options = &args.check.upgrading;
    let rules = options.judging.rules.load()?;
    let sources = check::sources_for(&mut line, settings)?;
    let assessment;
    let mut report = if let [release] = line.names(2).as_slice() {
        if let Some(flag) = line.without(&Settings::flag_names()).flags().next() {
            anyhow::bail!(
                "--{} needs a CHART: a stored revision is explained as it is",
                flag.name.trim_start_matches('-')
            );
        }
        assessment =
            stored_revision(&sources, release, args.revision, &rules, Scope::everything(options.judging.strict))?;
        Report::new(&assessment, Subject::StoredRevision, options.judging.show_secrets)
    } else {
        ensure!(args.revision.is_none(), "--revision explains a stored revision, so give the RELEASE and no CHART");
        assessment = check::assess(&sources, &options.question(&line, &rules, true))?;
        check::report(&assessment, options, &line).0
    };
    report.notes.extend(rules.unused().into_iter().map(|rule| format!("the rule at {rule} matched nothing")));
    output::append_report(options.judging.report.as_deref(), &report);
    args.check
        .output
        .print(&report, &|out| explain::write(&report, out), &|out| markdown::write(&report, true, out))?;
    Ok(SUCCESS)
}

fn stored_revision(
    sources: &Sources,
    name: &str,
    revision: Option<u32>,
    rules: &Rules,
    scope: Scope,
) -> Result<Assessment> {
    let stored = sources.revisions(name)?;
    let later = sources.revision(name, revision.or(stored.last().copied()).unwrap_or_default())?;
    ensure!(
        later.revision > 1,
        "revision 1 is the install, and has none before it; give a CHART to explain the next upgrade"
    );
    let before = stored.iter().find(|number| **number == later.revision - 1);
    let before = before
        .with_context(|| format!("revision {} was pruned, so there is nothing to compare with", later.revision - 1))?;
    let mut assessment = gather::between_revisions(sources.revision(name, *before)?, later, rules, scope, true)?;
    if assessment.judgement.could_use_trace() {
        assessment.notes.push(
            "the records alone cannot prove every checksum or generated value; `explain RELEASE CHART` can".into(),
        );
    }
    Ok(assessment)
}
