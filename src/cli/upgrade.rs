//! `upgrade`: a drop-in for `helm upgrade` that skips what is spurious.

use anyhow::{Result, bail};

use super::exit::SUCCESS;
use super::options::Upgrading;
use super::output::Console;
use super::{check, panics};
use crate::gather::{CannotKeep, Gathered, Sources};
use crate::helm::NoFolder;
use crate::helm::line::{Flag, Line};
use crate::helm::post_renderer::EditedUpgrade;
use crate::manifest::emit;
use crate::manifest::release::Release;
use crate::plan::orders::Orders;
use crate::plan::{Insistence, Plan};
use crate::report::{Report, text};
use crate::settings::Settings;
use crate::verdict::{Assessment, Verdict};

pub const HELP: &str = "\
Every other word goes to `helm upgrade` as it is. A skip exits 0; otherwise the exit code is Helm's.
If the plugin cannot judge, it warns and upgrades.

Examples:
  helm nochange upgrade --install web ./chart -f prod.yaml --wait
  helm nochange upgrade shop ./umbrella --set app.tag=2.5.0 --keep";

pub fn run(console: &Console, options: &Upgrading, mut line: Line, settings: Settings) -> Result<u8> {
    let (policy, intent) = (options.policy()?, options.intent());
    if line.is_dry_run() {
        if intent.holds() {
            console.warn("Helm's dry run shows the upgrade without --hold and --keep; `check` predicts what they do");
        }
        return Sources::new(settings)?.helm.upgrade(&line, &[]);
    }
    let sources = match check::sources_for(console, &mut line, settings.clone()) {
        Err(error) if error.is::<NoFolder>() && !intent.requires_keeping() => {
            console.warn(&format!("cannot judge this upgrade, so Helm runs it: {error}"));
            return Sources::new(settings)?.helm.upgrade(&line, &[]);
        }
        sources => sources?,
    };
    let request = options.request(&line, policy);
    let (gathered, was_judged) = match panics::as_errors(|| check::assess(console, &sources, &request)) {
        Ok(gathered) => (gathered, true),
        Err(error) if error.is::<CannotKeep>() => return Err(error),
        Err(error) if intent.requires_keeping() => return Err(error.context("--keep=required stops the upgrade")),
        Err(error) => {
            let unkept = if intent.keep.is_some() { ", with no value kept" } else { "" };
            let reason = console.masked(&format!("cannot judge this upgrade, so Helm runs it{unkept}: {error:#}"));
            console.warn(&reason);
            let name = line.names(2).first().copied().unwrap_or_default();
            (Assessment::of_doubt(name, &sources.namespace, reason).into(), false)
        }
    };

    let mut report = check::report(console, &gathered, options.judging.show_secrets);
    let run = Run { console, sources: &sources, line: &line, gathered: &gathered };
    let outcome = if report.verdict == Verdict::Real {
        if was_judged {
            console.to_stderr(|out| text::upgrading(&report, out));
        }
        check::ensure_kept(&gathered, &intent).and_then(|()| run.upgrade(intent.keep.unwrap_or_default(), &mut report))
    } else if gathered.plan.records {
        console.to_stderr(|out| text::recording(&report, out));
        run.record(&mut report)
    } else {
        run.skip(&report)
    };
    match &outcome {
        Ok(SUCCESS) if intent.holds() && report.verdict == Verdict::Real => {
            console.to_stderr(|out| text::held(&report, out))
        }
        Ok(SUCCESS) => {}
        Ok(code) => report.error = Some(format!("the upgrade failed: Helm exited with {code}")),
        Err(error) => report.error = Some(console.masked(&format!("{error:#}"))),
    }
    report.notes.extend(report.error.clone());
    console.append_report(&options.judging.report, &report);
    outcome
}

#[derive(Clone, Copy)]
struct Run<'a> {
    console: &'a Console,
    sources: &'a Sources,
    line: &'a Line,
    gathered: &'a Gathered,
}

impl Run<'_> {
    /// Runs Helm, and leaves in the report what was really held and kept.
    fn upgrade(&self, insistence: Insistence, report: &mut Report) -> Result<u8> {
        let (helm, plan) = (&self.sources.helm, &self.gathered.plan);
        let Some(rendered) = self.gathered.assessment.facts.rendered.as_ref().filter(|_| plan.edits_anything()) else {
            return helm.upgrade(self.line, &[]);
        };
        let planned = std::mem::take(&mut report.held);
        let orders = Orders::new(plan, &rendered.objects(None), insistence);
        let edited = match EditedUpgrade::prepare(helm, self.line, rendered, orders) {
            Err(error) if insistence == Insistence::Nothing => {
                self.console.warn(&format!("nothing is held or kept: {error:#}"));
                report.keep_nothing("the plugin could not run as the post-renderer");
                return helm.upgrade(self.line, &[]);
            }
            edited => edited?,
        };
        let code = helm.upgrade(&edited.line, &edited.variables)?;
        let receipt = edited.receipt().unwrap_or_default();
        report.held = receipt.held;
        match receipt.mismatch {
            Some(mismatch) if insistence != Insistence::Nothing => {
                bail!(CannotKeep(format!("nothing was changed, because {mismatch}")))
            }
            Some(mismatch) => {
                self.console.warn(&format!("nothing was held or kept, because {mismatch}"));
                report.keep_nothing(&mismatch);
            }
            None => {
                for id in planned.iter().filter(|id| !report.held.contains(id)) {
                    report.notes.push(format!("{id} is not held: the upgrade did not render it as the check did"));
                }
            }
        }
        Ok(code)
    }

    fn record(&self, report: &mut Report) -> Result<u8> {
        let mut line = self.line.without(&["no-hooks"]);
        line.prepend(Flag::with_value("no-hooks", "true"));
        match (Run { line: &line, ..*self }).upgrade(Insistence::KeptValuesAndHolds, report) {
            Err(error) if error.is::<CannotKeep>() => {
                report.add_plan(&Plan::default());
                report.notes.push(format!("--record leaves the record as it is: {error}"));
                self.skip(report)
            }
            outcome => outcome,
        }
    }

    fn skip(&self, report: &Report) -> Result<u8> {
        let facts = &self.gathered.assessment.facts;
        let Some(deployed) = &facts.deployed else { unreachable!("only a deployed release is skipped") };
        let printed = as_helm_prints(deployed, self.line.value("output"))?;
        self.console.to_stderr(|out| text::skipped(report, out));
        self.console.unmasked(&printed).map(|()| SUCCESS)
    }
}

fn as_helm_prints(release: &Release, format: Option<&str>) -> Result<Vec<u8>> {
    Ok(match format {
        None | Some("table") => Vec::new(),
        Some("json") => [release.json.trim_ascii_end(), b"\n"].concat(),
        Some("yaml") => emit::to_yaml(&serde_json::from_slice(&release.json)?).into(),
        Some(other) => bail!("Helm has no output format `{other}`: it takes table, json or yaml"),
    })
}
