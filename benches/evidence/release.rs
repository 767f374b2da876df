//! A chart as a release in a namespace of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::Value;

use crate::tools::{Helm, succeed};

#[derive(Clone)]
pub struct Release<'a> {
    pub helm: &'a Helm,
    pub name: String,
    pub chart: PathBuf,
    pub values: Option<PathBuf>,
    pub flags: Vec<String>,
}

impl<'a> Release<'a> {
    pub fn of(helm: &'a Helm, chart: &Path) -> Self {
        let name = chart.file_name().unwrap_or_default().to_string_lossy();
        let values = Some(chart.with_file_name(format!("{name}.values.yaml"))).filter(|file| file.exists());
        Self {
            helm,
            name: name.to_lowercase().replace(['.', '_'], "-"),
            chart: chart.to_owned(),
            values,
            flags: Vec::new(),
        }
    }

    pub fn with(&self, flags: impl IntoIterator<Item = String>) -> Self {
        Self { flags: self.flags.iter().cloned().chain(flags).collect(), ..self.clone() }
    }

    /// With a copy of the chart in which only the version is raised.
    pub fn bumped(&self) -> Result<Self> {
        let chart = self.copied_to(&self.name)?.chart;
        let metadata = fs::read_to_string(chart.join("Chart.yaml"))?;
        fs::write(chart.join("Chart.yaml"), &*Regex::new("(?m)^version:.*")?.replace(&metadata, "version: 999.0.1"))?;
        Ok(Self { chart, ..self.clone() })
    }

    /// Returns the same release with a copy of the chart, in the scratch folder of this name.
    pub fn copied_to(&self, name: &str) -> Result<Self> {
        let chart = self.helm.folder().join(name);
        succeed(self.helm.command("cp -RT").arg(&self.chart).arg(&chart))?;
        Ok(Self { chart, ..self.clone() })
    }

    /// Each chart of `folder`, in the order of their names.
    pub fn each_in(helm: &'a Helm, folder: &Path) -> Result<Vec<Self>> {
        let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
        let mut charts: Vec<PathBuf> = paths.filter(|path| path.join("Chart.yaml").exists()).collect();
        ensure!(!charts.is_empty(), "{} holds no chart", folder.display());
        charts.sort();
        Ok(charts.iter().map(|chart| Self::of(helm, chart)).collect())
    }

    pub fn install(&self) -> Result<()> {
        succeed(&mut self.with_chart("helm install --create-namespace")).map(drop)
    }

    pub fn uninstall(&self) -> Result<()> {
        succeed(&mut self.about("helm uninstall --no-hooks --ignore-not-found")).map(drop)
    }

    /// `words`, then the release's name and namespace.
    pub fn about(&self, words: &str) -> Command {
        self.helm.command(&format!("{words} {0} --namespace {0}", self.name))
    }

    /// The same, with the chart and its values. No pod runs on the test server, so no hook could end.
    pub fn with_chart(&self, words: &str) -> Command {
        let mut command = self.about(words);
        command
            .arg(&self.chart)
            .arg("--no-hooks")
            .args(self.values.iter().map(|file| format!("--values={}", file.display())))
            .args(&self.flags);
        command
    }

    /// It fails unless the normal dry run gives the same verdict and findings as the quick render, where that served.
    pub fn check(&self) -> Result<Value> {
        let check = |quick: &str| {
            let mut command = self.with_chart("helm nochange check -o json");
            let output = command.env("HELM_NOCHANGE_QUICK", quick).env("HELM_DEBUG", "true").output()?;
            let log = String::from_utf8_lossy(&output.stderr);
            ensure!(matches!(output.status.code(), Some(0 | 2)), "{}: {log}", self.name);
            Ok((serde_json::from_slice::<Value>(&output.stdout)?, log.contains("the quick render served")))
        };
        // Values and the names of test hooks are drawn anew each time.
        let gist = |report: &Value| {
            let findings = report["findings"].as_array().into_iter().flatten();
            let findings =
                findings.map(|finding| ["template", "path", "real", "rule", "reason"].map(|key| finding[key].clone()));
            (report["verdict"].clone(), findings.collect::<Vec<_>>())
        };
        let (report, was_quick) = check("true")?;
        ensure!(!was_quick || gist(&report) == gist(&check("false")?.0), "{}: the two renders disagree", self.name);
        Ok(report)
    }

    pub fn deployed_manifest(&self) -> Result<String> {
        succeed(&mut self.about("helm get manifest"))
    }

    /// Whether `helm template` prints the deployed manifest and hooks. A render that fails is no skip.
    pub fn has_same_text(&self) -> Result<bool> {
        let mut template = self.with_chart(&format!("helm template --is-upgrade {}", self.helm.validating()));
        let deployed = self.deployed_manifest()? + &succeed(&mut self.about("helm get hooks"))?;
        let lines = |text: &str| text.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect::<Vec<_>>();
        Ok(succeed(template.arg("--no-hooks=false")).is_ok_and(|rendered| lines(&rendered) == lines(&deployed)))
    }
}
