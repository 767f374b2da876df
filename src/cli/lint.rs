//! This module is the command `lint`, which finds what makes a chart change needlessly. It renders the chart with no
//! cluster.

use anyhow::{Result, ensure};

use super::check;
use super::exit::{CHANGES, SUCCESS};
use super::options::RulesFile;
use super::output::{self, Console, OutputFlag, ReportFile};
use crate::helm::line::CommandLine;
use crate::report::lint::Lint;
use crate::settings::Settings;
use crate::verdict::facts::Strictness;

/// The text below the flags in `lint --help`.
pub const HELP: &str = "\
Exits 0 if the chart is clean, 2 if there are findings, and 1 on an error.

Example:
  helm nochange lint ./chart -f ci/values.yaml";

/// The plugin's own flags for `lint`. The chart and all other words go to `helm template`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    rules: RulesFile,
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    output: OutputFlag,
}

/// Lints the chart and prints the findings. Returns the exit code 2 if there are any, and else 0.
pub fn run(console: &Console, args: &Args, mut line: CommandLine, settings: Settings) -> Result<u8> {
    let policy = args.rules.policy(Strictness::Excusing)?;
    ensure!(line.names(1).len() == 1, "expected one name, CHART, and found {}", line.names(1).len());
    ensure!(line.last("output-dir").is_none(), "--output-dir would keep the render from being read");
    let sources = check::sources_for(console, &mut line, settings)?;
    // A render needs a release name, so a made-up one goes before the chart.
    let line = CommandLine::parse(&[vec!["release".to_owned()], line.args()].concat(), &[]);
    let problems = output::with_spinner("rendering", || sources.lint(&line, &policy))?;
    let report = Lint::new(&problems);
    console.append(&args.report, &report, &|out| report.write_markdown(out));
    args.output.print(console, &report, &|out| report.write_text(out), &|out| report.write_markdown(out))?;
    Ok(if problems.is_empty() { SUCCESS } else { CHANGES })
}
