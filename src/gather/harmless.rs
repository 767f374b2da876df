//! This module proves that an upgrade has no credential to lose, so that Helm may run it although its check failed.

use std::fs;

use super::Sources;
use crate::chart::may_generate;
use crate::helm::chart_files::{self, ChartFiles};
use crate::helm::line::{CommandLine, SET_FLAGS, VALUES_FLAGS};
use crate::helm::render::Renderer;
use crate::manifest::release::Status;
use crate::manifest::{LiveObject, walk};
use crate::verdict::facts::{Facts, Question, UpgradeOptions};

impl Sources {
    /// Tells whether plain Helm can safely run this upgrade. It can if no controller manages the release, and either
    /// the chart generates nothing or the upgrade is a fresh install.
    pub fn has_nothing_to_lose(&self, line: &CommandLine) -> bool {
        let newest = line.release_and_chart().and_then(|(name, _)| self.latest(&self.namespace, name));
        let is_managed = Facts {
            question: Question::Upgrade(UpgradeOptions::default()),
            newest: newest.unwrap_or_default(),
            ..Facts::default()
        }
        .manager()
        .is_some();
        !is_managed && (self.generates_nothing(line) || self.installs_afresh(line))
    }

    /// Tells whether the upgrade is sure to generate no random value. It searches the chart for random calls, and the
    /// values too if the chart uses `tpl`. A chart that cannot be read, or that helmfile has rendered already, may
    /// generate some.
    pub fn generates_nothing(&self, line: &CommandLine) -> bool {
        let Ok(chart) = chart_files::locate(&self.helm, line, None).and_then(|path| ChartFiles::read(&path)) else {
            return false;
        };
        let uses_tpl = || chart.any(|text| lazy_regex::regex!(r"\btpl\s").is_match(text));
        !chart.is_prerendered()
            && !chart.any(may_generate)
            && (!uses_tpl() || self.values_have_random_call(line) == Some(false))
    }

    /// Tells whether the upgrade's values have a random call, which `tpl` could run. Stored values count if Helm would
    /// reuse them. Returns `None` if some of the values cannot be read here.
    fn values_have_random_call(&self, line: &CommandLine) -> Option<bool> {
        let mut has_random_call =
            line.values(&SET_FLAGS).any(may_generate) || may_generate(&String::from_utf8_lossy(self.helm.stdin()));
        for entry in line.values(&["values", "set-file"]).flat_map(|files| files.split(',')) {
            // `-` is standard input, which was searched above.
            let Some(file) = entry.rsplit('=').next().filter(|file| file.trim() != "-") else { continue };
            if !fs::metadata(file).is_ok_and(|metadata| metadata.is_file()) {
                return None;
            }
            has_random_call |= may_generate(&String::from_utf8_lossy(&fs::read(file).ok()?));
        }
        let reuses = ["reuse-values", "reset-then-reuse-values"].iter().any(|flag| line.is_on(flag))
            || (line.values(&VALUES_FLAGS).next().is_none() && !line.is_on("reset-values"));
        let stored = if reuses { self.latest(&self.namespace, line.release_and_chart().ok()?.0).ok()? } else { None };
        for (key, value) in stored.iter().flat_map(|release| &release.values) {
            walk(key, value, &mut |_, value| has_random_call |= value.as_str().is_some_and(may_generate));
        }
        Some(has_random_call)
    }

    /// Tells whether the release is not installed, and none of the chart's Secrets exists. A Secret can outlive its
    /// release, and an install then takes it over.
    fn installs_afresh(&self, line: &CommandLine) -> bool {
        let latest = line.release_and_chart().and_then(|(name, _)| self.latest(&self.namespace, name));
        let is_absent = latest.is_ok_and(|latest| latest.is_none_or(|it| it.info.status == Status::Uninstalled));
        is_absent
            && Renderer::offline(line).run(&self.helm, &self.namespace).is_ok_and(|rendered| {
                let objects = rendered.objects(None).objects;
                let secrets = objects.iter().map(AsRef::as_ref).filter(|object| object.id.is_secret());
                self.read(&Vec::from_iter(secrets)).iter().all(|(_, seen)| matches!(seen, LiveObject::Missing))
            })
    }
}
