//! `post-render`: the plugin as a post-renderer, for a tool that embeds Helm or for its own `upgrade`.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::check;
use super::exit::SUCCESS;
use super::options::RulesFile;
use super::output::{Console, ReportFile};
use crate::cluster;
use crate::gather::Sources;
use crate::helm::Helm;
use crate::helm::line::CommandLine;
use crate::helm::post_renderer::{self, Handover};
use crate::report::text;
use crate::settings::Settings;
use crate::verdict::facts::{OptionalPart, Policy, Strictness};

pub const HELP: &str = "\
Reads a render on standard input, and writes it with the fields under `keep:` in the rules file as they are deployed,
and with the deployed pod template for each workload that needs no restart. It needs no Helm, and fails if it cannot read the cluster. Name that with
--kubeconfig, and --kube-context if the file has several, or with --kube-apiserver. No variable stands for these three.

Example:
  helm-nochange post-render --release web --namespace prod --kubeconfig ~/.kube/prod --report nochange.jsonl";

#[derive(clap::Args)]
pub struct Args {
    /// The release's name
    #[arg(long, value_name = "NAME", required_unless_present = "orders")]
    pub release: Option<String>,
    /// The folder in which `upgrade` has left its plan
    #[arg(hide = true, conflicts_with = "release")]
    orders: Option<PathBuf>,
    #[command(flatten)]
    rules: RulesFile,
    #[command(flatten)]
    pub report: ReportFile,
}

/// The tool tells its post-renderer nothing, and the shell that started it may well point at another cluster.
pub fn named_cluster(settings: Settings, line: &CommandLine) -> Result<Settings> {
    let named = settings.of_typed_cluster(|flag| line.typed(flag));
    named.and_then(|settings| cluster::ensure_named(&settings).map(|()| settings)).context(
        "`helm-nochange post-render` must be told which cluster your tool upgrades, or it could copy another's passwords",
    )
}

pub fn run(console: &Console, args: &Args, settings: Settings) -> Result<u8> {
    let stream = match (&args.orders, args.release.as_deref().unwrap_or_default()) {
        (Some(folder), _) => post_renderer::post_render(folder, ensure_current)?,
        (None, release) => on_its_own(console, args, release, settings)?,
    };
    console.unmasked(stream.as_bytes()).map(|()| SUCCESS)
}

fn ensure_current(handover: &Handover) -> Result<()> {
    let settings = Settings::resolve(|flag| Vec::from_iter(handover.settings.get(flag).cloned()))?;
    Sources::with(Helm::if_needed(settings)).ensure_newest(&handover.release, &handover.judged_from)
}

fn on_its_own(console: &Console, args: &Args, release: &str, settings: Settings) -> Result<String> {
    ensure!(!release.is_empty(), "--release is empty");
    ensure!(!args.report.is_stdout(), "standard output carries the manifest, so --report needs a file");
    let policy = Policy { left_out: vec![OptionalPart::Drift], ..args.rules.policy(Strictness::Excusing)? };
    let stream = io::read_to_string(io::stdin()).context("cannot read the render from standard input")?;
    let (stream, gathered) = Sources::with(Helm::if_needed(settings)).post_render(release, &stream, policy)?;
    let report = check::report(console, &gathered, false);
    console.append_report(&args.report, &report);
    console.to_stderr(|out| text::keeps(&report, out).and_then(|()| text::held(&report, out)));
    Ok(stream)
}
