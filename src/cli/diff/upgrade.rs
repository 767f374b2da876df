//! This module is `diff upgrade`. It makes the preview of an upgrade, and decides whether that upgrade may follow it.

use anyhow::{Result, bail, ensure};

use super::comparisons::DiffResult;
use super::flags::{DiffUpgradeFlags, OFFLINE_ONLY_FLAGS, SERVER_SIDE_APPLY_FLAGS};
use crate::cli::exit::Stop;
use crate::cli::output::Console;
use crate::cli::{check, inputs};
use crate::gather::{CheckResult, IfRefused, NotStored, Request, Sources};
use crate::helm::chart_files;
use crate::helm::line::CommandLine;
use crate::helm::render::Renderer;
use crate::manifest::Manifest;
use crate::mask::Age;
use crate::plan::Intent;
use crate::random_values::Keep;
use crate::report::Report;
use crate::settings::Settings;
use crate::verdict::facts::{Facts, Policy, Question, RenderedBy, StoredValues, UpgradeOptions};
use crate::verdict::{Verdict, judge};

/// Tells whether Helm started this program through the shim, which is the plugin named `diff`. The upgrade that follows
/// is then Helm's own, since the wrapper handles `diff` itself and never reaches the shim.
pub fn is_run_by_shim() -> bool {
    std::env::var_os("HELM_PLUGIN_NAME").is_some_and(|name| name == "diff")
}

/// Judges the upgrade that the flags describe.
pub fn compare(console: &Console, args: &DiffUpgradeFlags, policy: Policy, settings: Settings) -> Result<DiffResult> {
    ensure!(
        !args.include_crds,
        "--include-crds is not supported here: no upgrade applies the files under crds/. `diff local` compares them"
    );
    let mut line = args.line();
    let sources = check::sources_for(console, &mut line, settings)?;
    // Helm 3 has no such flags, and applies client-side whatever they say.
    if line.only(&SERVER_SIDE_APPLY_FLAGS).flags().next().is_some() && !sources.helm.version()?.is_helm_4() {
        line.take(&SERVER_SIDE_APPLY_FLAGS);
    }
    let mut compared = DiffResult::from(if args.is_client_dry_run() {
        without_cluster(console, &sources, args, &line, policy)?
    } else {
        with_cluster(console, &sources, args, &line, policy)?
    });
    if compared.charts[1].is_none() && compared.checked.assessment.verdict() == Verdict::Real {
        compared.charts[1] = chart_files::label(&sources.helm, &line).ok();
    }
    Ok(compared)
}

/// Renders an install for `--dry-run=client`, which reads neither the release nor any object.
fn without_cluster(
    console: &Console,
    sources: &Sources,
    args: &DiffUpgradeFlags,
    line: &CommandLine,
    policy: Policy,
) -> Result<CheckResult> {
    ensure!(
        !args.editing.review.is_given(),
        "--dry-run=client reads nothing from the cluster, so it cannot compare the upgrade with the review of --reviewed"
    );
    let rendered = Renderer::offline(line).run(&sources.helm, &sources.namespace);
    let rendered = rendered.map_err(|error| sources.mask_render_error(error, line, &Facts::default()))?;
    console.learn(|masker| inputs::teach_defaults(masker, &sources.helm, line, Age::New));
    let manifests = Facts::of_manifests(Manifest::parse("", &sources.namespace, None), rendered.objects(None), &policy);
    let question =
        Question::Upgrade(UpgradeOptions { rendered_by: RenderedBy::NoCluster, ..UpgradeOptions::default() });
    Ok(judge(Facts { question, rendered: Some(rendered), ..manifests })?.into())
}

/// Checks the upgrade against the deployed release. Fails if there is none, unless the flags allow that.
fn with_cluster(
    console: &Console,
    sources: &Sources,
    args: &DiffUpgradeFlags,
    full_line: &CommandLine,
    policy: Policy,
) -> Result<CheckResult> {
    let line = full_line.without(&OFFLINE_ONLY_FLAGS);
    let counts_values = args.include_values || args.showing.judging.strict;
    let values = if counts_values { StoredValues::Count } else { StoredValues::Ignore };
    let mut intent = Intent { is_ahead_of_time: true, ..args.intent() };
    intent.shows_drift |= !args.no_drift;
    intent.notes_drift = intent.writes_report && !args.no_drift;
    if is_run_by_shim() {
        // The upgrade that follows is plain Helm's, so the preview keeps, holds and records nothing.
        intent = Intent { keep: Keep::Off, hold: false, record: false, ..intent };
    }
    let request = Request {
        if_refused: IfRefused::RenderTemplate,
        fallback_line: args.disable_validation.then_some(full_line),
        ..Request::new(&line, policy, values, args.rendering.render, intent)
    };
    let checked = check::assess(console, sources, &request)?;
    let facts = &checked.assessment.facts;
    if facts.newest.is_none() && !args.allows_unreleased() {
        let stars = "*".repeat(20);
        console.to_stderr(|out| {
            writeln!(
                out,
                "{stars}\n\n\tRelease was not present in Helm. Give --allow-unreleased to see it as all added.\n\n{stars}"
            )
        });
        bail!(NotStored::release(&sources.namespace, &args.release));
    }
    if !(args.disable_validation && facts.is_rendered_by(RenderedBy::Fallback)) {
        warn_of_other_capabilities(console, sources, full_line);
    }
    Ok(checked)
}

/// Warns if `--kube-version` or `--api-versions` describes another cluster than the one that the render has seen.
fn warn_of_other_capabilities(console: &Console, sources: &Sources, line: &CommandLine) {
    const INSTEAD: &str = "Like the real upgrade, this diff uses what the cluster says; --dry-run=client uses the flag";
    let Ok(cluster) = sources.cluster() else { return };
    if let Some(given) = line.value("kube-version")
        && let Ok(served) = cluster.version()
        && !names_version(given, &served)
    {
        console.warn(&format!("--kube-version is {given}, but the cluster runs {served}. {INSTEAD}"));
    }
    let mut unserved = Vec::from_iter(line.values(&["api-versions"]).flat_map(|list| list.split(',')));
    if !unserved.is_empty()
        && let Ok(served) = cluster.apis()
    {
        unserved.retain(|api| !served.iter().any(|known| known == api));
        if !unserved.is_empty() {
            let names = unserved.join(", ");
            console.warn(&format!("--api-versions names {names}, which the cluster does not serve. {INSTEAD}"));
        }
    }
}

/// Tells whether two versions agree in each number that both have, as `1.34` and `v1.34.3-eks-5f0ab` do.
fn names_version(given: &str, served: &str) -> bool {
    let [given, served] = [given, served]
        .map(|version| version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default().split('.'));
    given.zip(served).all(|(one, other)| one == other)
}

/// Fails if the upgrade that follows must not run. That is so if it differs from the review, or would stop under
/// `--keep=required`.
///
/// Under the shim, plain Helm runs the upgrade. Then this fails if that would lose something, provided that the user
/// has asked for keeping, or has given `--detailed-exitcode` as helmfile does and has not turned keeping off.
pub fn ensure_upgrade_may_follow(report: &mut Report, args: &DiffUpgradeFlags) -> Result<()> {
    let (editing, intent) = (&args.editing, args.intent());
    editing.review.ensure_covers(report)?;
    if !is_run_by_shim() {
        return check::ensure_kept(report, &intent);
    }
    if intent.holds() {
        report.warn_of_plain_upgrade();
    }
    let lost = report.lost_unasked(&intent);
    let is_guarding = editing.asks_for_keeping() || (args.showing.detailed_exitcode && !editing.declines_keeping());
    if is_guarding && !lost.is_empty() {
        bail!(Stop(format!(
            "the plain `helm upgrade` that follows this diff would lose something:\n  {}\n\
             To have helmfile upgrade through the plugin, run this line before it:\n  eval \"$(helm nochange shim env)\"\n\
             To accept the loss, set HELM_NOCHANGE_KEEP=false",
            lost.join("\n  ")
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_version_may_leave_out_its_patch_and_its_vendor() {
        for (given, expected) in [("1.34", true), ("v1.34.3", true), ("1.3", false), ("1.34.2", false)] {
            assert_eq!(super::names_version(given, "v1.34.3-eks-5f0ab"), expected, "{given}");
        }
    }
}
