//! `history`: a verdict for each stored revision, with two of them in memory at a time.

use anyhow::Result;

use super::exit::SUCCESS;
use super::options::RulesFile;
use super::output::{self, Console, Output};
use crate::gather::Sources;
use crate::manifest::release::{RecordError, Release};
use crate::report::history::History;
use crate::settings::Settings;
use crate::verdict::facts::{Facts, Policy, Question, Strictness};
use crate::verdict::judge;

pub const HELP: &str = "\
It needs only the stored records, so it serves releases that Flux, Terraform or an operator manages.

Example:
  helm nochange history web -n prod";

#[derive(clap::Args)]
pub struct Args {
    /// The release's name
    release: String,
    /// Count every difference as real
    #[arg(long, env = "HELM_NOCHANGE_STRICT")]
    strict: bool,
    #[command(flatten)]
    rules: RulesFile,
    #[command(flatten)]
    output: Output,
}

pub fn run(console: &Console, args: &Args, settings: Settings) -> Result<u8> {
    let policy = args.rules.policy(if args.strict { Strictness::Strict } else { Strictness::Excusing })?;
    let sources = Sources::new(settings)?;
    let history =
        output::with_spinner("reading revisions", || read(&sources, &sources.namespace, &args.release, &policy))?;
    args.output.print(console, &history, &|out| history.write_text(out), &|out| history.write_markdown(out))?;
    Ok(SUCCESS)
}

fn read(sources: &Sources, namespace: &str, name: &str, policy: &Policy) -> Result<History> {
    let mut history = History::new(name, namespace);
    let mut previous: Option<Release> = None;
    for number in sources.revisions(namespace, name)? {
        let release = match sources.revision(namespace, name, number) {
            Err(error) if error.is::<RecordError>() => {
                history.add_unjudged(&Release { revision: number, ..Release::default() }, format!("{error:#}"));
                continue;
            }
            release => release?,
        };
        match previous.take().filter(|previous| previous.revision + 1 == number) {
            Some(earlier) => match judge(Facts::of_releases(Question::PastUpgrade, earlier, release.clone(), policy))
                .map_err(Into::into)
                .and_then(|upgrade| sources.with_earlier_revisions(upgrade))
            {
                Ok(upgrade) => history.add(&release, &upgrade),
                Err(error) => history.add_unjudged(&release, error.to_string()),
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
