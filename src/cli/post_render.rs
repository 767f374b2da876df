//! This module is the command `post-render`, with which the plugin acts as Helm's post-renderer. A tool that embeds
//! Helm runs it with `--release`. The plugin's own `upgrade` has Helm run it with the folder that holds the plan.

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

/// The text below the flags in `post-render --help`.
pub const HELP: &str = "\
Reads a render on standard input, and writes it with the fields under `keep:` in the rules file as they are deployed,
and with the deployed pod template for each workload that needs no restart. It needs no Helm, and fails if it cannot read the cluster. Name that with
--kubeconfig, and --kube-context if the file has several, or with --kube-apiserver. No variable stands for these three.

Example:
  helm-nochange post-render --release web --namespace prod --kubeconfig ~/.kube/prod --report nochange.jsonl";

/// The arguments of `post-render`, which has either a release or the folder of a plan.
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

/// Returns the settings for the cluster that the flags name, and fails if they leave any doubt about it. The tool tells
/// its post-renderer nothing, and the shell that started it may well point at another cluster.
pub fn require_named_cluster(settings: Settings, line: &CommandLine) -> Result<Settings> {
    let from_flags = settings.with_cluster_from_flags(|flag| line.typed(flag));
    from_flags.and_then(|settings| cluster::ensure_named(&settings).map(|()| settings)).context(
        "`helm-nochange post-render` must be told which cluster your tool upgrades, or it could copy another's passwords",
    )
}

/// Reads a render from standard input, and writes the edited manifest to standard output, unmasked.
pub fn run(console: &Console, args: &Args, settings: Settings) -> Result<u8> {
    let stream = match (&args.orders, args.release.as_deref().unwrap_or_default()) {
        (Some(folder), _) => post_renderer::post_render(folder, ensure_current)?,
        (None, release) => run_standalone(console, args, release, settings)?,
    };
    console.unmasked(stream.as_bytes()).map(|()| SUCCESS)
}

/// Fails unless the revision that `upgrade` checked is still the release's newest.
fn ensure_current(handover: &Handover) -> Result<()> {
    let settings = Settings::resolve(|flag| Vec::from_iter(handover.settings.get(flag).cloned()))?;
    Sources::with(Helm::if_needed(settings)).ensure_newest(&handover.release, &handover.judged_from)
}

/// Edits the render for a tool that embeds Helm, where no check has left a plan. Reports what it has kept, and returns
/// the manifest to apply.
fn run_standalone(console: &Console, args: &Args, release: &str, settings: Settings) -> Result<String> {
    ensure!(!release.is_empty(), "--release is empty");
    ensure!(!args.report.is_stdout(), "standard output carries the manifest, so --report needs a file");
    let policy = Policy { left_out: vec![OptionalPart::Drift], ..args.rules.policy(Strictness::Excusing)? };
    let stream = io::read_to_string(io::stdin()).context("cannot read the render from standard input")?;
    let (stream, checked) = Sources::with(Helm::if_needed(settings)).post_render(release, &stream, policy)?;
    let report = check::report(console, &checked, false);
    console.append_report(&args.report, &report);
    console.to_stderr(|out| text::keeps(&report, out).and_then(|()| text::held(&report, out)));
    Ok(stream)
}
