//! The time of `check` beside the things that it is measured against, in turns.

use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::release::Release;
use crate::tools::{median, table, timed};

/// Each round runs `check` twice.
const ROUNDS: usize = 5;

/// Median seconds.
#[derive(Default)]
pub struct Times {
    name: String,
    /// A bare dry run, plus Helm's launch of a plugin.
    floor: f64,
    without_drift: f64,
    check: f64,
    helm_diff: f64,
    pub upgrade: f64,
    traced: bool,
    steady: bool,
}

/// What helm-diff asks of Helm for one release.
pub fn helm_diffs_calls(release: &Release) -> Vec<Command> {
    let versions = (0..5).map(|_| release.helm.command("helm version"));
    let template = release.with_chart(&format!("helm template --is-upgrade {}", release.helm.validating()));
    versions.chain([release.about("helm get manifest"), release.about("helm get hooks"), template]).collect()
}

impl Times {
    pub fn of(release: &Release) -> Result<Self> {
        let (mut samples, mut reports) = ([const { Vec::new() }; 4], Vec::<Value>::new());
        let sum = |commands: Vec<Command>| {
            commands.into_iter().map(|mut command| Ok(timed(&mut command)?.0)).sum::<Result<f64>>()
        };
        for _ in 0..ROUNDS {
            let dry_run = release.with_chart("helm upgrade --dry-run=server -o json --disable-openapi-validation");
            samples[0].push(sum(vec![release.helm.command("helm noop"), dry_run])?);
            for (at, flags) in [(1, "--no-drift"), (2, "")] {
                let (seconds, output) =
                    timed(&mut release.with_chart(&format!("helm nochange check -o json {flags}")))?;
                samples[at].push(seconds);
                reports.push(serde_json::from_slice(&output.stdout)?);
            }
            samples[3].push(sum(helm_diffs_calls(release))?);
        }
        let [floor, without_drift, check, helm_diff] = samples.map(median);
        let shows_trace =
            |finding: &Value| finding["rule"] == "regenerated" || finding["checksum"]["computedAt"].is_string();
        let traced = reports[0]["findings"].as_array().into_iter().flatten().any(shows_trace);
        let steady = reports.iter().all(|report| report["verdict"] == reports[0]["verdict"]);
        Ok(Self { name: release.name.clone(), floor, without_drift, check, helm_diff, upgrade: 0.0, traced, steady })
    }

    fn sum<'a>(name: &str, all: impl Iterator<Item = &'a Self>) -> Self {
        let all: Vec<_> = all.collect();
        let total = |part: fn(&Self) -> f64| all.iter().map(|times| part(times)).sum();
        Self {
            name: format!("**{} {name}**", all.len()),
            floor: total(|times| times.floor),
            without_drift: total(|times| times.without_drift),
            check: total(|times| times.check),
            helm_diff: total(|times| times.helm_diff),
            upgrade: total(|times| times.upgrade),
            ..Self::default()
        }
    }

    fn row(&self) -> Vec<String> {
        let name = format!("{}{}", self.name, if self.traced { " (traced)" } else { "" });
        let ratios = [
            self.without_drift / self.floor,
            self.check / self.floor,
            self.check / self.helm_diff,
            self.check / self.upgrade,
        ];
        [name, format!("{:.0}", self.check * 1000.0)]
            .into_iter()
            .chain(ratios.map(|ratio| format!("{ratio:.2}")))
            .collect()
    }
}

pub fn print(all: &[Times]) {
    let sums = [
        Times::sum("not traced", all.iter().filter(|times| !times.traced)),
        Times::sum("traced", all.iter().filter(|times| times.traced)),
        Times::sum("in all", all.iter()),
    ];
    let header =
        ["Chart", "`check`, ms", "No drift / floor", "With drift / floor", "/ helm-diff's calls", "/ no-op upgrade"];
    table(&header, all.iter().chain(sums.iter().filter(|sum| sum.check > 0.0)).map(Times::row));
    println!(
        "\nThe same verdict in {} runs: {} of {} charts",
        2 * ROUNDS,
        all.iter().filter(|times| times.steady).count(),
        all.len()
    );
}
