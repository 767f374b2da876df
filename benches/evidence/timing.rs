//! The time of `check` beside the things that it is measured against, in turns.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::latency;
use crate::release::Release;
use crate::tools::{Helm, median, table, timed};

const ROUNDS: usize = 3;

/// Median seconds.
#[derive(Default)]
struct Times {
    name: String,
    /// A bare dry run, plus Helm's launch of a plugin.
    floor: f64,
    check: f64,
    helm_diff: f64,
    /// The last two through the delay.
    distant: [f64; 2],
    needs_copy: bool,
}

pub fn measure(folder: &Path) -> Result<()> {
    let helm = Helm::with_plugins()?;
    let (distant, mut all) = (latency::start(helm.folder())?, Vec::new());
    for release in Release::each_in(&helm, folder)? {
        release.install()?;
        all.push(Times::of(&release, &distant)?);
        release.uninstall()?;
    }
    let sums = [
        Times::sum("with one render", all.iter().filter(|times| !times.needs_copy)),
        Times::sum("with the copy", all.iter().filter(|times| times.needs_copy)),
        Times::sum("in all", all.iter()),
    ];
    let delayed = format!("The same, {} ms away", latency::DELAY.as_millis());
    let header = ["Chart", "`check`, ms", "/ floor", "/ helm-diff's calls", &delayed];
    table(&header, all.iter().chain(sums.iter().filter(|sum| sum.check > 0.0)).map(Times::row));
    Ok(())
}

/// What helm-diff asks of Helm for one release.
pub fn helm_diffs_calls(release: &Release) -> Vec<Command> {
    let versions = (0..5).map(|_| release.helm.command("helm version"));
    let template = release.with_chart(&format!("helm template --is-upgrade {}", release.helm.validating()));
    versions.chain([release.about("helm get manifest"), release.about("helm get hooks"), template]).collect()
}

impl Times {
    fn of(release: &Release, distant: &Path) -> Result<Self> {
        let check = || release.with_chart("helm nochange check -o json");
        let first = check().env("HELM_DEBUG", "true").output()?;
        ensure!(matches!(first.status.code(), Some(0 | 2)), "{}: the check failed", release.name);
        let log = String::from_utf8_lossy(&first.stderr);
        log.lines()
            .filter(|line| line.contains("nochange: debug"))
            .for_each(|line| eprintln!("{}: {line}", release.name));

        let floor = || {
            vec![
                release.helm.command("helm noop"),
                release.with_chart("helm upgrade --dry-run=server -o json --disable-openapi-validation"),
            ]
        };
        let through_delay = |mut commands: Vec<Command>| {
            commands.iter_mut().for_each(|command| _ = command.env("KUBECONFIG", distant));
            commands
        };
        let mut samples = [const { Vec::new() }; 5];
        for _ in 0..ROUNDS {
            let turns = [
                floor(),
                vec![check()],
                helm_diffs_calls(release),
                through_delay(vec![check()]),
                through_delay(helm_diffs_calls(release)),
            ];
            for (samples, mut commands) in samples.iter_mut().zip(turns) {
                samples.push(commands.iter_mut().map(|command| Ok(timed(command)?.0)).sum::<Result<f64>>()?);
            }
        }
        let [floor, check, helm_diff, distant @ ..] = samples.map(median);
        Ok(Self {
            name: release.name.clone(),
            floor,
            check,
            helm_diff,
            distant,
            needs_copy: log.contains("the copy of the chart rendered"),
        })
    }

    fn sum<'a>(name: &str, all: impl Iterator<Item = &'a Self>) -> Self {
        let all: Vec<_> = all.collect();
        let total = |part: fn(&Self) -> f64| all.iter().map(|times| part(times)).sum();
        Self {
            name: format!("**{} {name}**", all.len()),
            floor: total(|times| times.floor),
            check: total(|times| times.check),
            helm_diff: total(|times| times.helm_diff),
            distant: [total(|times| times.distant[0]), total(|times| times.distant[1])],
            needs_copy: false,
        }
    }

    fn row(&self) -> Vec<String> {
        let name = format!("{}{}", self.name, if self.needs_copy { " (with the copy)" } else { "" });
        let ratios = [self.check / self.floor, self.check / self.helm_diff, self.distant[0] / self.distant[1]];
        [name, format!("{:.0}", self.check * 1000.0)]
            .into_iter()
            .chain(ratios.map(|ratio| format!("{ratio:.2}")))
            .collect()
    }
}
