//! This module compares the chart's `crds/` with the cluster's CRDs, since no upgrade updates those.
//!
//! It also recognizes two cases in which Helm refuses a dry run because the cluster lacks a kind: an install that
//! brings its own CRDs, and a release whose stored manifest has a kind that is gone.

use anyhow::Error;

use super::Sources;
use crate::helm::chart_files::{self, ChartFiles, CrdFile};
use crate::helm::line::CommandLine;
use crate::manifest::definition::{defined_by, differs, is_in_crds};
use crate::manifest::release::Release;
use crate::manifest::{LiveObject, Manifest, Object, documents};
use crate::plan::CrdComparison;
use crate::verdict::facts::Facts;

impl Sources {
    /// Returns how the chart's `crds/` compare with the cluster's CRDs. The result is empty for an install. `chart` has
    /// the chart's files, if they were read already.
    pub(super) fn definitions(&self, line: &CommandLine, facts: &Facts, chart: Option<&ChartFiles>) -> CrdComparison {
        let Some((deployed, rendered)) = facts.installed().zip(facts.rendered.as_ref()) else {
            return CrdComparison::default();
        };
        // Helm's render lacks the subcharts' files. A remote chart is downloaded a second time for them only if it may
        // well have new CRDs.
        let has_subcharts = rendered.chart.as_ref().is_none_or(|chart| !chart.metadata.dependencies.is_empty());
        let may_have_new_crds = deployed.chart_label() != rendered.chart_label()
            || facts.new.objects.iter().any(|object| !object.id.is_built_in());
        let files = match chart {
            Some(files) => files.crds(rendered),
            None if chart_files::local_chart(&self.helm, line).is_some() || (has_subcharts && may_have_new_crds) => {
                self.crd_files(line, rendered)
            }
            None => {
                let files = rendered.chart.iter().flat_map(|chart| &chart.files).filter(|it| is_in_crds(&it.name));
                files.map(|file| CrdFile { text: file.text(), is_enabled: true }).collect()
            }
        };
        let comparison = match self.compared_ahead.take() {
            Some((ahead, comparison)) if ahead == files => comparison,
            _ => self.compare_crds(&files),
        };
        let mut show =
            vec!["helm".into(), "show".into(), "crds".into(), line.names(2).last().copied().unwrap_or_default().into()];
        if let Some(url) = line.value("repo") {
            show.extend(["--repo".into(), url.into()]);
        }
        if let Some(chart) = &rendered.chart
            && chart_files::resolves_a_version(&self.helm, line)
        {
            show.extend(["--version".into(), chart.metadata.version.clone()]);
        }
        CrdComparison {
            show,
            are_run_together: files.len() > 1 && files.iter().any(|file| !file.text.starts_with("---")),
            context: self.helm.settings.get("kube-context").filter(|it| !it.is_empty()).map(str::to_owned),
            ..comparison
        }
    }

    /// Compares the CRDs while Helm renders, on the guess that the same subcharts are enabled as in the deployed
    /// release. [`Self::definitions`] uses the result if the guess was right.
    pub(super) fn compare_crds_ahead(&self, deployed: &Release, chart: &ChartFiles) {
        let files = chart.crds(deployed);
        let comparison = self.compare_crds(&files);
        self.compared_ahead.replace(Some((files, comparison)));
    }

    /// Reads the CRDs that these files define from the cluster, and returns which of them differ or are missing.
    fn compare_crds(&self, files: &[CrdFile]) -> CrdComparison {
        let manifest = self.objects_in(files);
        let wanted =
            Vec::from_iter(manifest.resources().into_iter().filter(|it| it.id.group == "apiextensions.k8s.io"));
        let mut comparison = CrdComparison::default();
        // No upgrade touches these CRDs, so a read that fails is only worth a warning and does not count as unanswered.
        let unanswered = self.unanswered.take();
        let live = self.read(&wanted);
        self.unanswered.replace(unanswered);
        for (wanted, (id, seen)) in wanted.iter().zip(live) {
            match seen {
                LiveObject::Found(live) if !differs(wanted, &live) => {}
                LiveObject::Unreadable(why) => comparison.unread = Some(why),
                _ => comparison.stale.push(id.name),
            }
        }
        comparison
    }

    /// Returns the files under `crds/` of the chart and its subcharts, for which it may download the chart. Returns
    /// none if the chart cannot be read.
    fn crd_files(&self, line: &CommandLine, rendered: &Release) -> Vec<CrdFile> {
        let version = rendered.chart.as_ref().map(|chart| chart.metadata.version.as_str());
        let files = chart_files::locate(&self.helm, line, version).and_then(|path| ChartFiles::read(&path));
        files.map(|files| files.crds(rendered)).unwrap_or_default()
    }

    /// Returns the objects in these files, without those of disabled subcharts.
    fn objects_in(&self, files: &[CrdFile]) -> Manifest {
        let texts = files.iter().filter(|file| file.is_enabled).flat_map(|file| documents(&file.text));
        Manifest::from_documents(texts, &self.namespace, None)
    }

    /// Returns those of the objects whose kind the cluster does not serve. Returns none if there is no connection.
    fn unserved<'a>(&self, objects: &[&'a Object]) -> Vec<&'a Object> {
        self.cluster().map(|cluster| cluster.unserved(objects)).unwrap_or_default()
    }

    /// Tells whether the install has objects of kinds that the cluster lacks, and defines all those kinds under
    /// `crds/`.
    pub(super) fn brings_its_kinds(&self, line: &CommandLine, rendered: &Release, objects: &Manifest) -> bool {
        let unserved = self.unserved(&objects.resources());
        !unserved.is_empty() && !line.is_on("skip-crds") && {
            let definitions = self.objects_in(&self.crd_files(line, rendered)).objects;
            let kinds = Vec::from_iter(definitions.iter().filter_map(|object| defined_by(object)));
            unserved.iter().all(|object| kinds.iter().any(|(group, kind)| object.id.is(group, kind)))
        }
    }

    /// Returns Helm's refusal with advice added, if the release is pending or if its stored manifest has a kind that
    /// the cluster no longer serves.
    pub(super) fn with_way_out(&self, refusal: Error, facts: &Facts) -> Error {
        if let Some(way_out) = facts.way_out_of_pending() {
            return refusal.context(way_out);
        }
        let (Some(deployed), [gone, ..]) = (facts.installed(), &self.unserved(&facts.old.resources())[..]) else {
            return refusal;
        };
        refusal.context(format!(
            "revision {} holds {} as {}, which the cluster no longer serves, so Helm refuses every upgrade. \
             Install its CRD again, or for a built-in kind rewrite the record with the plugin mapkubeapis: \
             `helm mapkubeapis {} --namespace {}`",
            deployed.revision, gone.id, gone.api_version, deployed.name, self.namespace
        ))
    }
}
