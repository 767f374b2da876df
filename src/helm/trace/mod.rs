//! Rendering a private, rewritten copy of the chart.

mod copy;
mod lex;
mod rewrite;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::line::Line;
use super::render::Renderer;
use super::{Helm, Running};
use crate::interrupt;
use crate::manifest::Manifest;
use crate::manifest::release::Release;
use crate::verdict::trace::Trace;
pub use copy::ChartCopy;
pub use rewrite::Edits;

/// Flags that locate or verify a chart. They go to `helm pull`, and not to a render of the copy.
const LOCATING: [&str; 13] = [
    "version",
    "repo",
    "devel",
    "username",
    "password",
    "ca-file",
    "cert-file",
    "key-file",
    "keyring",
    "verify",
    "insecure-skip-tls-verify",
    "pass-credentials",
    "plain-http",
];

pub(super) fn local_chart(line: &Line) -> Option<&Path> {
    let (_, chart) = line.release_and_chart().ok()?;
    Some(Path::new(chart)).filter(|path| path.exists() && line.value("repo").is_none_or(str::is_empty))
}

/// Whether Helm picks the chart's version from a repository, so that it could pick another next time.
pub fn resolves_a_version(line: &Line) -> bool {
    let names_a_tag = |chart: &str| {
        chart.starts_with("oci://") && chart.rsplit('/').next().is_some_and(|name| name.contains([':', '@']))
    };
    local_chart(line).is_none() && line.release_and_chart().is_ok_and(|(_, chart)| !names_a_tag(chart))
}

/// The chart that `line` names, as a folder or archive on this machine.
pub fn locate(helm: &Helm, line: &Line, version: Option<&str>) -> Result<PathBuf> {
    if let Some(path) = local_chart(line) {
        return Ok(path.canonicalize()?);
    }
    let folder = interrupt::scratch_folder()?;
    let mut args = line.only(&LOCATING).args();
    args.extend(version.filter(|_| resolves_a_version(line)).map(|version| format!("--version={version}")));
    args.extend([format!("--destination={}", folder.display()), "--".into(), line.release_and_chart()?.1.to_owned()]);
    helm.start("pull", args)?.finish()?;
    let mut files = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
    files
        .find(|path| path.extension().is_none_or(|extension| extension != "prov"))
        .context("`helm pull` fetched nothing")
}

impl Renderer {
    pub fn of_chart(&self, chart: &Path) -> Self {
        let line = self.line.with_chart(&chart.to_string_lossy()).without(&LOCATING).without(&["dependency-update"]);
        Self { line, ..self.clone() }
    }
}

/// What the rewritten chart printed.
#[derive(Clone)]
pub struct TracedRender {
    pub release: Release,
    copy: ChartCopy,
    period: (jiff::Zoned, jiff::Zoned),
}

impl TracedRender {
    /// As evidence about the true render.
    pub fn read(self, rendered: &Manifest) -> Result<Trace> {
        Trace::new(rendered, &self.release, self.copy.calls, self.copy.templates, self.period)
            .context("its marks could not be read")
    }
}

/// A traced render under way. Dropping it ends it.
pub struct Tracing {
    renderer: Renderer,
    running: Running,
    copy: ChartCopy,
}

impl Tracing {
    /// `version` is that of the chart which `renderer` has rendered, if it has yet.
    pub fn start(helm: &Helm, renderer: &Renderer, version: Option<&str>) -> Result<Self> {
        let source = locate(helm, &renderer.line, version)?;
        let copy = ChartCopy::new(&source, Edits { marks: true, moved_clock: true, ..Edits::default() })?;
        let renderer = renderer.of_chart(&copy.path);
        Ok(Self { running: renderer.start(helm)?, renderer, copy })
    }

    /// `release` is the true render, which began at `started`.
    pub fn finish(self, helm: &Helm, release: &Release, started: jiff::Zoned) -> Result<TracedRender> {
        const CHANGED: &str = "the chart changed since it was rendered";
        let (Self { renderer, running, copy }, chart) = (self, release.chart.as_ref());
        let is_copied = |name: &str, text: String| {
            let is_it = |path: &str| path.split_once('/').is_some_and(|(_, path)| path == name);
            copy.templates.iter().any(|(path, original)| is_it(path) && *original == text)
        };
        let mut templates = chart.iter().flat_map(|chart| &chart.templates);
        ensure!(templates.all(|template| is_copied(&template.name, template.text().replace('\u{feff}', ""))), CHANGED);
        let traced = renderer.finish(helm, running, &release.namespace)?;
        ensure!(traced.chart_label() == release.chart_label(), CHANGED);
        ensure!(chart.is_none() || traced.revision == release.revision, "the release changed since it was rendered");
        Ok(TracedRender { release: traced, copy, period: (started, jiff::Zoned::now()) })
    }
}

/// The traced render of what `renderer` has rendered as `release`, starting at `started`.
pub fn run(helm: &Helm, renderer: &Renderer, release: &Release, started: jiff::Zoned) -> Result<TracedRender> {
    let version = release.chart.as_ref().map(|chart| chart.metadata.version.as_str());
    Tracing::start(helm, renderer, version)?.finish(helm, release, started)
}
