//! Proving that an upgrade which could not be judged has no credential to lose.

use std::fs;

use super::Sources;
use crate::chart::may_draw;
use crate::helm::chart_files::{self, ChartFiles};
use crate::helm::line::{CommandLine, SET_FLAGS, VALUES_FLAGS};
use crate::helm::render::Renderer;
use crate::manifest::release::Status;
use crate::manifest::{LiveObject, walk};
use crate::verdict::facts::{Facts, Question, UpgradeOptions};

impl Sources {
    pub fn has_nothing_to_lose(&self, line: &CommandLine) -> bool {
        let newest = line.release_and_chart().and_then(|(name, _)| self.latest(&self.namespace, name));
        let is_managed = Facts {
            question: Question::Upgrade(UpgradeOptions::default()),
            deployed: newest.unwrap_or_default(),
            ..Facts::default()
        }
        .manager()
        .is_some();
        !is_managed && (self.draws_nothing(line) || self.installs_afresh(line))
    }

    pub fn draws_nothing(&self, line: &CommandLine) -> bool {
        let Ok(chart) = chart_files::locate(&self.helm, line, None).and_then(|path| ChartFiles::read(&path)) else {
            return false;
        };
        let runs_values = || chart.any(|text| lazy_regex::regex!(r"\btpl\s").is_match(text));
        !chart.is_prerendered() && !chart.any(may_draw) && (!runs_values() || self.values_draw(line) == Some(false))
    }

    /// `None` if some of the values cannot be read here.
    fn values_draw(&self, line: &CommandLine) -> Option<bool> {
        let mut draws = line.values(&SET_FLAGS).any(may_draw) || may_draw(&String::from_utf8_lossy(self.helm.stdin()));
        for entry in line.values(&["values", "set-file"]).flat_map(|files| files.split(',')) {
            let file = entry.rsplit('=').next().filter(|file| file.trim() != "-");
            let file = file
                .map(|file| fs::metadata(file).ok().filter(fs::Metadata::is_file).and_then(|_| fs::read(file).ok()));
            draws |= may_draw(&String::from_utf8_lossy(&file.unwrap_or(Some(Vec::new()))?));
        }
        let reuses = ["reuse-values", "reset-then-reuse-values"].iter().any(|flag| line.is_on(flag))
            || (line.values(&VALUES_FLAGS).next().is_none() && !line.is_on("reset-values"));
        let stored = if reuses { self.latest(&self.namespace, line.release_and_chart().ok()?.0).ok()? } else { None };
        for (key, value) in stored.iter().flat_map(|release| &release.values) {
            walk(key, value, &mut |_, value| draws |= value.as_str().is_some_and(may_draw));
        }
        Some(draws)
    }

    /// A Secret can outlive its release, and an install then takes it over.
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
