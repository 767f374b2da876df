//! `lint`: a chart's own churn, from renders with no cluster.

use anyhow::{Result, ensure};

use super::check;
use super::exit::{CHANGES, SUCCESS};
use super::options::RulesFile;
use super::output::{self, Console, Output, ReportFile};
use crate::helm::line::CommandLine;
use crate::report::lint::Lint;
use crate::settings::Settings;
use crate::verdict::facts::Strictness;

pub const HELP: &str = "\
Exits 0 if the chart is clean, 2 if there are findings, and 1 on an error.

Example:
  helm nochange lint ./chart -f ci/values.yaml";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    rules: RulesFile,
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    output: Output,
}

pub fn run(console: &Console, args: &Args, mut line: CommandLine, settings: Settings) -> Result<u8> {
    let policy = args.rules.policy(Strictness::Excusing)?;
    ensure!(line.names(1).len() == 1, "expected one name, CHART, and found {}", line.names(1).len());
    ensure!(line.last("output-dir").is_none(), "--output-dir would keep the render from being read");
    let sources = check::sources_for(console, &mut line, settings)?;
    let line = CommandLine::parse(&[vec!["release".to_owned()], line.args()].concat(), &[]);
    let problems = output::with_spinner("rendering", || sources.lint(&line, &policy))?;
    let report = Lint::new(&problems);
    console.append(&args.report, &report, &|out| report.write_markdown(out));
    args.output.print(console, &report, &|out| report.write_text(out), &|out| report.write_markdown(out))?;
    Ok(if problems.is_empty() { SUCCESS } else { CHANGES })
}
