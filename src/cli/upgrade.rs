//! `upgrade`: a drop-in for `helm upgrade` that skips what is spurious.

use anyhow::{Result, bail};

use super::exit::SUCCESS;
use super::options::Upgrading;
use super::output::Console;
use super::{check, output, panics};
use crate::gather::{Gathered, Sources, wait};
use crate::helm::NoFolder;
use crate::helm::hold::Holding;
use crate::helm::line::Line;
use crate::manifest::emit;
use crate::manifest::release::Release;
use crate::plan::hold::Hold;
use crate::report::{Report, text};
use crate::settings::Settings;
use crate::verdict::{Assessment, Verdict};

pub const HELP: &str = "\
Every other word goes to `helm upgrade` as it is. A skip exits 0; otherwise the exit code is Helm's.
If the plugin cannot judge, it warns and upgrades.

Examples:
  helm nochange upgrade --install web ./chart -f prod.yaml --wait
  helm nochange upgrade shop ./umbrella --set app.tag=2.5.0 --hold";

pub fn run(console: &Console, options: &Upgrading, mut line: Line, settings: Settings) -> Result<u8> {
    let policy = options.policy()?;
    if line.is_dry_run() {
        if options.hold {
            console.warn("Helm's dry run shows the upgrade without --hold; `check --hold` predicts what is held");
        }
        return Sources::new(settings)?.helm.upgrade(&line, &[]);
    }
    let sources = match check::sources_for(console, &mut line, settings.clone()) {
        Err(error) if error.is::<NoFolder>() => {
            console.warn(&format!("cannot judge this upgrade, so Helm runs it: {error}"));
            return Sources::new(settings)?.helm.upgrade(&line, &[]);
        }
        sources => sources?,
    };
    let request = options.request(&line, policy);
    let judged = panics::as_errors(|| check::assess(&sources, &request));
    let was_judged = judged.is_ok();
    let gathered = judged.unwrap_or_else(|error| {
        let reason = console.masked(&format!("cannot judge this upgrade, so Helm runs it: {error:#}"));
        console.warn(&reason);
        let name = line.names(2).first().copied().unwrap_or_default();
        Gathered { assessment: Assessment::of_doubt(name, &sources.namespace, reason), notes: Vec::new() }
    });
    let (assessment, (mut report, holds)) = (&gathered.assessment, check::report(console, &gathered, options));

    let outcome = if report.verdict == Verdict::Real {
        if was_judged {
            console.to_stderr(|out| text::upgrading(&report, out));
        }
        upgrade(console, &sources, &line, assessment, holds, &mut report)
    } else {
        skip(console, &sources, &line, assessment, &report).map(|()| SUCCESS)
    };
    match &outcome {
        Ok(SUCCESS) if options.hold && report.verdict == Verdict::Real => {
            console.to_stderr(|out| text::held(&report, out))
        }
        Ok(SUCCESS) => {}
        Ok(code) => report.notes.push(format!("the upgrade failed: Helm exited with {code}")),
        Err(error) => report.notes.push(console.masked(&format!("{error:#}"))),
    }
    console.append_report(options.judging.report.as_deref(), &report);
    outcome
}

/// Runs Helm, and leaves in the report the workloads that were really held.
fn upgrade(
    console: &Console,
    sources: &Sources,
    line: &Line,
    assessment: &Assessment,
    holds: Vec<Hold>,
    report: &mut Report,
) -> Result<u8> {
    let planned = std::mem::take(&mut report.held);
    let Some(rendered) = assessment.facts.rendered.as_ref().filter(|_| !holds.is_empty()) else {
        return sources.helm.upgrade(line, &[]);
    };
    let holding = match Holding::prepare(&sources.helm, line, rendered, holds) {
        Ok(holding) => holding,
        Err(error) => {
            console.warn(&format!("nothing is held: {error:#}"));
            return sources.helm.upgrade(line, &[]);
        }
    };
    let code = sources.helm.upgrade(&holding.line, &holding.variables)?;
    report.held = holding.held();
    for id in planned.iter().filter(|id| !report.held.contains(id)) {
        report.notes.push(format!("{id} is not held: the upgrade did not render it as the check did"));
    }
    Ok(code)
}

fn skip(console: &Console, sources: &Sources, line: &Line, assessment: &Assessment, report: &Report) -> Result<()> {
    let (Some(deployed), Some(rendered)) = (&assessment.facts.deployed, &assessment.facts.rendered) else {
        unreachable!("only a deployed release is skipped")
    };
    let printed = as_helm_prints(deployed, line.value("output"))?;
    console.to_stderr(|out| text::skipped(report, out));
    if let Some(wait) = wait::asked_for(line, rendered) {
        output::with_spinner("waiting for the release to be ready", || {
            sources.wait_until_ready(wait, line, &assessment.facts.old)
        })?;
    }
    console.unmasked(&printed)
}

fn as_helm_prints(release: &Release, format: Option<&str>) -> Result<Vec<u8>> {
    Ok(match format {
        None | Some("table") => Vec::new(),
        Some("json") => [release.json.trim_ascii_end(), b"\n"].concat(),
        Some("yaml") => emit::to_yaml(&serde_json::from_slice(&release.json)?).into(),
        Some(other) => bail!("Helm has no output format `{other}`: it takes table, json or yaml"),
    })
}
