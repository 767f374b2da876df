//! This module is the command `pin`. It writes the values under which a chart renders its generated passwords and
//! certificates as they are deployed, so that no tool generates them anew.

use std::fs;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::check;
use super::exit::{CHANGES, SUCCESS};
use super::options::RulesFile;
use super::output::{Console, OutputFlag};
use crate::gather::{RenderMode, Request};
use crate::helm::line::CommandLine;
use crate::manifest::manager::Manager;
use crate::plan::Intent;
use crate::report::pin::{self, PinReport, Tool};
use crate::settings::Settings;
use crate::verdict::facts::{OptionalPart, Policy, StoredValues, Strictness};

/// The text below the flags in `pin --help`.
pub const HELP: &str = "\
Give the values that the release is upgraded with. It changes nothing in the cluster.
It exits 2 if a credential would still be replaced.

Examples:
  helm nochange pin web ./chart -f prod.yaml --to pinned.yaml
  helm nochange pin web ./chart -f prod.yaml --to pinned-secret.yaml --for flux
  helm nochange pin web ./chart -n prod -f prod.yaml --to pinned.yaml --for argocd
  helm nochange pin web ./chart -n prod --to patch.yaml --for operator";

/// The plugin's own flags for `pin`.
#[derive(clap::Args)]
pub struct Args {
    /// The file to create, which only you can read; `-` is standard output. Without it, the keys are only named
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// The tool to write the values and the exceptions for
    #[arg(long = "for", value_enum, default_value = "helm", value_name = "TOOL")]
    tool: Tool,
    #[command(flatten)]
    rules: RulesFile,
    /// Allow `--to -`
    #[arg(long, env = "HELM_NOCHANGE_SHOW_SECRETS")]
    show_secrets: bool,
    #[command(flatten)]
    output: OutputFlag,
}

/// Finds the values to pin, writes them where `--to` says, and prints a report. Returns the exit code 2 if an upgrade
/// would still replace a credential, and else 0.
pub fn run(console: &Console, args: &Args, mut line: CommandLine, settings: Settings) -> Result<u8> {
    let file = args.to.as_deref().filter(|file| *file != Path::new("-"));
    let prints_values = args.to.is_some() && file.is_none();
    ensure!(!prints_values || args.show_secrets, "`--to -` would print passwords; give --show-secrets to allow that");
    ensure!(
        args.tool != Tool::Pulumi || args.to.is_none(),
        "`--for pulumi` writes no values, since Pulumi would show them in its preview and store them in the clear. \
         Leave out --to, and use the post-renderer that it prints"
    );
    if let Some(file) = file.filter(|file| file.symlink_metadata().is_ok()) {
        anyhow::bail!("{} exists, and `pin` overwrites no file", file.display());
    }

    let mut sources = check::sources_for(console, &mut line, settings)?;
    if args.tool != Tool::Argocd {
        check::follow_records(&mut sources, &mut line);
    }
    let policy = Policy { left_out: vec![OptionalPart::Drift], ..args.rules.policy(Strictness::Excusing)? };
    let mut request = Request::new(
        &line,
        policy,
        StoredValues::Ignore,
        RenderMode::Upgrade,
        Intent { explain: true, ..Intent::default() },
    );
    request.follows_operator = true;
    let (facts, pinning) = check::while_rendering(console, &sources, || match args.tool {
        Tool::Argocd => sources.pin_for_argo_cd(&request),
        _ => {
            let (checked, pinning) = sources.assess_and_pin(&request)?;
            let facts = checked.assessment.facts;
            console.learn(|masker| facts.teach(masker));
            ensure!(facts.installed().is_some(), "the release is not installed, so there is nothing to pin");
            let unknown = || format!("cannot tell what the chart generates: {}", checked.notes.join("; "));
            Ok((facts, pinning.with_context(unknown)?))
        }
    })?;
    console.learn(|masker| facts.teach(masker));
    let release = facts.rendered.as_ref().context("there is no render")?;

    let manager = facts.manager();
    ensure!(
        args.tool != Tool::Operator || matches!(manager, Some(Manager::Operator(_))),
        "no operator is known to manage the release, since its newest record has no controlling owner"
    );
    // For Flux the file is a Secret, and one with no values is not worth writing.
    let file = if args.tool == Tool::Flux && pinning.pins.is_empty() { None } else { file };
    let text = pin::file(&pinning, release, args.tool);
    if let Some(file) = file {
        let created = fs::File::options().write(true).create_new(true).mode(0o600).open(file);
        created
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    let (file, target) = (file.map(|file| file.display().to_string()), console.target.borrow().clone());
    let report = PinReport::new(&pinning, release, args.tool, file, manager.as_ref().map(|manager| (manager, &target)));
    if prints_values {
        console.to_stderr(|out| report.write_text(out));
        console.unmasked(text.as_bytes())?;
    } else {
        args.output.print(console, &report, &|out| report.write_text(out), &|out| report.write_markdown(out))?;
    }
    Ok(if report.loses_a_credential() { CHANGES } else { SUCCESS })
}
