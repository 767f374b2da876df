//! `upgrade`: a drop-in for `helm upgrade` that skips what is spurious.

use anyhow::{Result, bail};

use super::options::Upgrading;
use super::{SUCCESS, check, output, panics};
use crate::gather::{Assessment, Sources, wait};
use crate::helm::hold::Holding;
use crate::helm::line::Line;
use crate::helm::settings::Settings;
use crate::manifest::emit;
use crate::manifest::release::Release;
use crate::report::{Report, text};
use crate::verdict::Verdict;
use crate::verdict::hold::Hold;

pub const HELP: &str = "\
Every other word goes to `helm upgrade` as it is. A skip exits 0; otherwise the exit code is Helm's.
If the plugin cannot judge, it warns and upgrades.

Examples:
  helm nochange upgrade --install web ./chart -f prod.yaml --wait
  helm nochange upgrade shop ./umbrella --set app.tag=2.5.0 --hold";

pub fn run(options: &Upgrading, mut line: Line, settings: Settings) -> Result<u8> {
    let rules = options.judging.rules.load()?;
    if line.is_dry_run() {
        if options.hold {
            output::warn("Helm's dry run shows the upgrade without --hold; `check --hold` predicts what is held");
        }
        return Sources::new(settings)?.helm.upgrade(&line, &[]);
    }
    let sources = check::sources_for(&mut line, settings)?;
    let question = options.question(&line, &rules, false);
    let judged = panics::as_errors(|| check::assess(&sources, &question));
    let was_judged = judged.is_ok();
    let assessment = judged.unwrap_or_else(|error| {
        let reason = format!("cannot judge this upgrade, so Helm runs it: {error:#}");
        output::warn(&reason);
        Assessment::of_doubt(line.names(2).first().copied().unwrap_or_default(), &sources.namespace, reason)
    });
    let (mut report, holds) = check::report(&assessment, options, &line);

    let outcome = if report.verdict == Verdict::Real {
        if was_judged {
            output::to_stderr(|out| text::upgrading(&report, out));
        }
        upgrade(&sources, &line, &assessment, holds, &mut report)
    } else {
        skip(&sources, &line, &assessment, &report).map(|()| SUCCESS)
    };
    match &outcome {
        Ok(SUCCESS) if options.hold && report.verdict == Verdict::Real => {
            output::to_stderr(|out| text::held(&report, out))
        }
        Ok(SUCCESS) => {}
        Ok(code) => report.notes.push(format!("the upgrade failed: Helm exited with {code}")),
        Err(error) => report.notes.push(format!("{error:#}")),
    }
    output::append_report(options.judging.report.as_deref(), &report);
    outcome
}

/// Runs Helm, and leaves in the report the workloads that were really held.
fn upgrade(
    sources: &Sources,
    line: &Line,
    assessment: &Assessment,
    holds: Vec<Hold>,
    report: &mut Report,
) -> Result<u8> {
    let planned = std::mem::take(&mut report.held);
    let Some(rendered) = assessment.rendered.as_ref().filter(|_| !holds.is_empty()) else {
        return sources.helm.upgrade(line, &[]);
    };
    let holding = match Holding::prepare(&sources.helm, line, rendered, holds) {
        Ok(holding) => holding,
        Err(error) => {
            output::warn(&format!("nothing is held: {error:#}"));
            return sources.helm.upgrade(line, &[]);
        }
    };
    let code = sources.helm.upgrade(&holding.line, &holding.variables)?;
    report.held = holding.held();
    let missed = planned.iter().filter(|id| !report.held.contains(id));
    report.notes.extend(
        missed
            .map(|id| format!("{id} is not held: the upgrade did not render it as the check did"))
            .collect::<Vec<_>>(),
    );
    Ok(code)
}

fn skip(sources: &Sources, line: &Line, assessment: &Assessment, report: &Report) -> Result<()> {
    let (Some(deployed), Some(rendered)) = (&assessment.deployed, &assessment.rendered) else {
        unreachable!("only a deployed release is skipped")
    };
    let printed = as_helm_prints(deployed, line.value("output"))?;
    output::to_stderr(|out| text::skipped(report, out));
    if let Some(wait) = wait::asked_for(line, rendered) {
        output::with_spinner("waiting for the release to be ready", || {
            sources.wait_until_ready(wait, line, &assessment.old)
        })?;
    }
    output::verbatim(|out| out.write_all(&printed))
}

fn as_helm_prints(release: &Release, format: Option<&str>) -> Result<Vec<u8>> {
    Ok(match format {
        None | Some("table") => Vec::new(),
        Some("json") => [release.json.trim_ascii_end(), b"\n"].concat(),
        Some("yaml") => emit::to_yaml(&serde_json::from_slice(&release.json)?).into(),
        Some(other) => bail!("Helm has no output format `{other}`: it takes table, json or yaml"),
    })
}
