//! The chart's `crds/` beside the cluster's definitions, and the two refusals of Helm that a missing kind explains.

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
    /// `known` are the chart's files, if they were read already.
    pub(super) fn definitions(&self, line: &CommandLine, facts: &Facts, known: Option<&ChartFiles>) -> CrdComparison {
        let Some((deployed, rendered)) = facts.installed().zip(facts.rendered.as_ref()) else {
            return CrdComparison::default();
        };
        // Helm's render lacks the subcharts' files. A second download is for charts that may well have such news.
        let has_subcharts = rendered.chart.as_ref().is_none_or(|chart| !chart.metadata.dependencies.is_empty());
        let may_have_news = deployed.chart_label() != rendered.chart_label()
            || facts.new.objects.iter().any(|object| !object.id.is_built_in());
        let files = match known {
            Some(files) => files.crds(rendered),
            None if chart_files::local_chart(&self.helm, line).is_some() || (has_subcharts && may_have_news) => {
                self.crd_files(line, rendered)
            }
            None => {
                let files = rendered.chart.iter().flat_map(|chart| &chart.files).filter(|it| is_in_crds(&it.name));
                files.map(|file| CrdFile { text: file.text(), is_enabled: true }).collect()
            }
        };
        let found = match self.compared_ahead.take() {
            Some((ahead, found)) if ahead == files => found,
            _ => self.compare(&files),
        };
        let mut show =
            vec!["helm".into(), "show".into(), "crds".into(), line.names(2).last().copied().unwrap_or_default().into()];
        show.extend(line.value("repo").into_iter().flat_map(|url| ["--repo".into(), url.into()]));
        let chart = rendered.chart.as_ref().filter(|_| chart_files::resolves_a_version(&self.helm, line));
        show.extend(chart.into_iter().flat_map(|chart| ["--version".into(), chart.metadata.version.clone()]));
        CrdComparison {
            show,
            are_run_together: files.len() > 1 && files.iter().any(|file| !file.text.starts_with("---")),
            context: self.helm.settings.get("kube-context").filter(|it| !it.is_empty()).map(str::to_owned),
            ..found
        }
    }

    /// Compares while Helm renders, on the guess that the same subcharts are enabled as in the deployed release.
    pub(super) fn compare_crds_ahead(&self, deployed: &Release, chart: &ChartFiles) {
        let files = chart.crds(deployed);
        let found = self.compare(&files);
        self.compared_ahead.replace(Some((files, found)));
    }

    fn compare(&self, files: &[CrdFile]) -> CrdComparison {
        let manifest = self.objects_in(files);
        let wanted =
            Vec::from_iter(manifest.resources().into_iter().filter(|it| it.id.group == "apiextensions.k8s.io"));
        let mut found = CrdComparison::default();
        // No upgrade touches these, so a read that fails is only worth a warning.
        let unanswered = self.unanswered.take();
        let live = self.read(&wanted);
        self.unanswered.replace(unanswered);
        for (wanted, (id, seen)) in wanted.iter().zip(live) {
            match seen {
                LiveObject::Found(live) if !differs(wanted, &live) => {}
                LiveObject::Unreadable(why) => found.unread = Some(why),
                _ => found.stale.push(id.name),
            }
        }
        found
    }

    fn crd_files(&self, line: &CommandLine, rendered: &Release) -> Vec<CrdFile> {
        let version = rendered.chart.as_ref().map(|chart| chart.metadata.version.as_str());
        let files = chart_files::locate(&self.helm, line, version).and_then(|path| ChartFiles::read(&path));
        files.map(|files| files.crds(rendered)).unwrap_or_default()
    }

    fn objects_in(&self, files: &[CrdFile]) -> Manifest {
        let texts = files.iter().filter(|file| file.is_enabled).flat_map(|file| documents(&file.text));
        Manifest::from_documents(texts, &self.namespace, None)
    }

    fn unserved<'a>(&self, objects: &[&'a Object]) -> Vec<&'a Object> {
        self.cluster().map(|cluster| cluster.unserved(objects)).unwrap_or_default()
    }

    /// Whether the install has objects of kinds that the cluster lacks, and brings all of those under `crds/`.
    pub(super) fn brings_its_kinds(&self, line: &CommandLine, rendered: &Release, objects: &Manifest) -> bool {
        let unserved = self.unserved(&objects.resources());
        !unserved.is_empty() && !line.is_on("skip-crds") && {
            let definitions = self.objects_in(&self.crd_files(line, rendered)).objects;
            let kinds = Vec::from_iter(definitions.iter().filter_map(|object| defined_by(object)));
            unserved.iter().all(|object| kinds.iter().any(|(group, kind)| object.id.is(group, kind)))
        }
    }

    /// Helm's refusal, with the way out if the release is pending, or if its manifest holds a kind that is gone.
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
