//! The time of three everyday jobs with the plugin, in turns with the same jobs with helm-diff.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::latency;
use crate::release::Release;
use crate::tools::{Helm, median, seconds, table};

const ROUNDS: usize = 3;
const JOBS: [&str; 3] =
    ["`diff`, unchanged", "`diff`, an object is added", "a changed value: the diff, then the upgrade"];

/// The template that carries the changed value. A chart's schema may forbid any new key but one under `global`.
const FIELD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: benchmark-field\ndata:\n  field: {{ .Values.global.benchmarkField | quote }}\n";
const ADDED: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: benchmark-added\n";

/// The median seconds of each job, with the plugin and then with helm-diff.
type Times = [[f64; 2]; JOBS.len()];

/// A way to preview and deploy.
struct Tool<'a> {
    helm: &'a Helm,
    diff: &'static str,
    upgrade: &'static str,
}

pub fn measure(folder: &Path, helm_diff: &Path) -> Result<()> {
    let (ours, theirs) = (Helm::with_plugins()?, Helm::with_helm_diff(helm_diff)?);
    let places = [
        ("On loopback".to_owned(), PathBuf::from(std::env::var("KUBECONFIG")?)),
        (format!("{} ms away", latency::DELAY.as_millis()), latency::start(ours.folder())?),
    ];
    let (mut names, mut times) = (Vec::new(), [Vec::new(), Vec::new()]);
    for release in Release::each_in(&ours, folder)? {
        eprintln!("{}", release.name);
        let mut bench = Bench::install(&release)?;
        let tools = [
            Tool { helm: &ours, diff: "helm nochange diff upgrade", upgrade: "helm nochange upgrade" },
            Tool { helm: &theirs, diff: bench.working_helm_diff(&theirs)?, upgrade: "helm upgrade" },
        ];
        for ((_, kubeconfig), times) in places.iter().zip(&mut times) {
            times.push(bench.in_turns(&tools, kubeconfig)?);
        }
        release.uninstall()?;
        names.push(release.name);
    }
    for ((place, _), times) in places.iter().zip(&times) {
        print(place, &names, times);
    }
    Ok(())
}

fn print(place: &str, names: &[String], times: &[Times]) {
    let header = [place].into_iter().chain(names.iter().map(String::as_str)).chain(["all", "seconds"]);
    let row = |(job, name): (usize, &&str)| {
        let [ours, theirs] = [0, 1].map(|tool| times.iter().map(|chart| chart[job][tool]).sum::<f64>());
        let shares = times.iter().map(|chart| format!("{:.2}", chart[job][0] / chart[job][1]));
        let sums = [format!("**{:.2}**", ours / theirs), format!("{ours:.1} of {theirs:.1}")];
        [name.to_string()].into_iter().chain(shares).chain(sums).collect()
    };
    table(&Vec::from_iter(header), JOBS.iter().enumerate().map(row));
}

/// An installed chart, and the same chart with one more object.
struct Bench<'a> {
    installed: Release<'a>,
    with_added: Release<'a>,
    /// The value that is deployed.
    field: usize,
}

impl<'a> Bench<'a> {
    fn install(release: &Release<'a>) -> Result<Self> {
        let installed = release.copied_to(&release.name)?;
        fs::write(installed.chart.join("templates/benchmark-field.yaml"), FIELD)?;
        let with_added = installed.copied_to(&format!("{}-added", release.name))?;
        fs::write(with_added.chart.join("templates/benchmark-added.yaml"), ADDED)?;
        let bench = Self { installed, with_added, field: 0 };
        bench.installed.with([bench.setting()]).install()?;
        Ok(bench)
    }

    fn setting(&self) -> String {
        format!("--set=global.benchmarkField={}", self.field)
    }

    /// Returns helm-diff's command for this chart. On Helm 3 its default render has no `lookup`, so a chart that fails
    /// without that gets the flag which its users have to give.
    fn working_helm_diff(&self, helm: &Helm) -> Result<&'static str> {
        const BY_DEFAULT: &str = "helm diff upgrade";
        let release = Release { helm, ..self.installed.with([self.setting()]) };
        if release.with_chart(BY_DEFAULT).output()?.status.success() {
            return Ok(BY_DEFAULT);
        }
        eprintln!("helm-diff needs --dry-run=server for {}", release.name);
        Ok("helm diff upgrade --dry-run=server")
    }

    fn in_turns(&mut self, tools: &[Tool; 2], kubeconfig: &Path) -> Result<Times> {
        let mut samples: [[Vec<f64>; 2]; JOBS.len()] = Default::default();
        for _ in 0..ROUNDS {
            for (at, tool) in tools.iter().enumerate() {
                for (job, seconds) in self.jobs(tool, kubeconfig)?.into_iter().enumerate() {
                    samples[job][at].push(seconds);
                }
            }
        }
        Ok(samples.map(|job| job.map(median)))
    }

    fn jobs(&mut self, tool: &Tool, kubeconfig: &Path) -> Result<[f64; JOBS.len()]> {
        let command = |release: &Release, setting: &str, words: &str| {
            let mut command = Release { helm: tool.helm, ..release.with([setting.to_owned()]) }.with_chart(words);
            command.env("KUBECONFIG", kubeconfig);
            command
        };
        let (deployed, signalling) = (self.setting(), format!("{} --detailed-exitcode", tool.diff));
        self.field += 1;
        // helm-diff finds a change in an unchanged chart that generates a value, so this one has no --detailed-exitcode.
        let unchanged = seconds(&mut command(&self.installed, &deployed, tool.diff), 0)?;
        let added = seconds(&mut command(&self.with_added, &deployed, &signalling), 2)?;
        let preview = seconds(&mut command(&self.installed, &self.setting(), &signalling), 2)?;
        let upgrade = seconds(&mut command(&self.installed, &self.setting(), tool.upgrade), 0)?;
        Ok([unchanged, added, preview + upgrade])
    }
}
