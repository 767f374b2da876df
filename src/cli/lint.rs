//! `lint`: a chart's own churn, from four renders with no cluster.

use anyhow::{Result, ensure};
use serde_json::Map;

use super::check;
use super::exit::{CHANGES, SUCCESS};
use super::options::RulesFile;
use super::output::{self, Console, Output, ReportFile};
use crate::gather::Sources;
use crate::helm::line::Line;
use crate::helm::render::Renderer;
use crate::helm::trace::{self, ChartCopy, Edits};
use crate::report::lint::Lint;
use crate::settings::Settings;
use crate::verdict::facts::{Policy, Strictness};
use crate::verdict::lint::{self, Problem, Renders};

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

pub fn run(console: &Console, args: &Args, mut line: Line, settings: Settings) -> Result<u8> {
    let policy = args.rules.policy(Strictness::Excusing)?;
    ensure!(line.names(1).len() == 1, "expected one name, CHART, and found {}", line.names(1).len());
    ensure!(line.last("output-dir").is_none(), "--output-dir would keep the render from being read");
    let sources = check::sources_for(console, &mut line, settings)?;
    let line = Line::parse(&[vec!["release".to_owned()], line.args()].concat(), &[]);
    let problems = output::with_spinner("rendering", || find(&sources, &line, &policy))?;
    let report = Lint::new(&problems);
    console.append(&args.report, &report, &|out| report.write_markdown(out));
    args.output.print(console, &report, &|out| report.write_text(out), &|out| report.write_markdown(out))?;
    Ok(if problems.is_empty() { SUCCESS } else { CHANGES })
}

fn find(sources: &Sources, line: &Line, policy: &Policy) -> Result<Vec<Problem>> {
    let renderer = Renderer::offline(line);
    let render = |renderer: &Renderer| anyhow::Ok(renderer.run(&sources.helm, &sources.namespace)?.objects(None));
    let install = render(&renderer)?;
    ensure!(!install.objects.is_empty(), "with these values the chart renders no object");

    let chart = trace::locate(&sources.helm, line, None)?;
    let installed: Map<_, _> =
        install.resources().into_iter().map(|object| (object.id.to_string(), object.stored_tree())).collect();
    let as_upgrade = Edits { lookups: Some(&installed), ..Edits::default() };
    let render_copy = |edits| {
        let copy = ChartCopy::new(&chart, edits)?;
        let of_copy = renderer.of_chart(&copy.path);
        // A chart may refuse an upgrade for want of objects that only a real cluster has.
        anyhow::Ok((render(&of_copy.clone().with("is-upgrade", "true")).or_else(|_| render(&of_copy))?, copy.templates))
    };
    let (upgrade, templates) = render_copy(as_upgrade)?;
    let (later, _) = render_copy(Edits { moved_clock: true, ..as_upgrade })?;
    let (bumped, _) = render_copy(Edits { bumped_version: true, ..as_upgrade })?;
    Ok(lint::problems(
        &Renders { install: &install, upgrade: &upgrade, later: &later, bumped: &bumped, templates: &templates },
        policy,
    )?)
}
