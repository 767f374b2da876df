//! This module renders *the copy*, which is a rewritten copy of a chart that logs its random calls and their results.
//!
//! [`crate::chart`] does the rewriting. This module writes the result to disk, runs Helm on it, and takes the log out
//! of Helm's output.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use lazy_regex::regex;
use serde_json::Value;

use super::chart_files::{self, ChartFiles};
use super::render::{RenderCommand, Renderer};
use super::{Failure, Helm, RunningHelm};
use crate::chart::{CopyInput, Log, Outlet, REAL_DOT, Rewriter, Templates, other_results, without_log};
use crate::manifest::release::Release;
use crate::manifest::{Manifest, walk, yaml};
use crate::mask::{Age, Masker};
use crate::random_values::CopyRender;

/// How deeply `tpl` may nest in text that `tpl` evaluates. Each level may cost a render. The texts of deeper levels
/// run as they are, and stay in [`Log::texts`].
const MOST_LEVELS: usize = 10;

/// The rewritten copy of one chart, which can be rendered many times.
pub struct ChartCopy {
    /// The files of the original chart.
    pub files: ChartFiles,
    /// The original templates and default values.
    pub templates: Arc<Templates>,
    /// The texts that the copy has in place of the original files, by their path in the chart.
    pub replaced: BTreeMap<String, String>,
    rewriter: Rewriter,
    /// Whether a render has reached [`MOST_LEVELS`]. Later renders then follow no further text, so that they do not
    /// take as long.
    is_too_deep: bool,
}

/// Returns the strings in the chart's default values that contain template actions. `tpl` may well evaluate them, and
/// to learn that from a render would cost another render.
fn templates_in_defaults(templates: &Templates) -> Vec<String> {
    let is_action = |line: &str| line.contains("{{") && !line.trim_start().starts_with('#');
    let files = templates.iter().filter(|(path, text)| !path.contains("/templates/") && text.lines().any(is_action));
    let mut texts = Vec::new();
    for defaults in files.filter_map(|(_, text)| yaml::parse(text).ok()) {
        walk("", &defaults, &mut |_, it| texts.extend(it.as_str().filter(|it| it.contains("{{")).map(str::to_owned)));
    }
    texts
}

/// Returns the keys and strings in the values of a render, which no random call can have made.
fn texts_in_values(release: &Release) -> Vec<&str> {
    let defaults = release.chart.iter().flat_map(|chart| &chart.values);
    let mut texts = Vec::new();
    for (key, tree) in release.values.iter().chain(defaults) {
        walk(key, tree, &mut |key, value| texts.extend([key].into_iter().chain(value.as_str())));
    }
    texts
}

/// Returns Helm's error about the copy as it would read for the chart itself. The results in `given` are masked, since
/// they are secrets that only the plugin gave to Helm.
fn message_about_chart(error: &anyhow::Error, given: &CopyInput) -> String {
    let mut masker = Masker::default();
    for result in given.results.values() {
        walk("", &result.value, &mut |_, value| {
            let Value::String(text) = value else { return };
            for text in [text.clone(), text.to_lowercase(), text.to_uppercase()] {
                masker.add(text.as_bytes(), Age::Old);
                masker.add_for_errors(&text);
            }
        });
    }
    let message = match error.downcast_ref() {
        // Before its error Helm notes each link in the copy, and after it Helm advises a flag that we do not pass on.
        Some(Failure::Exited { stderr, .. }) => {
            let error = regex!("(?m)^Error: (UPGRADE FAILED: )?").splitn(stderr, 2).last().unwrap_or_default();
            error.trim_end_matches("Use --debug flag to render out invalid YAML").trim_end().to_owned()
        }
        _ => format!("{error:#}"),
    };
    let message = without_log(&message).replace(&format!("{REAL_DOT}."), ".");
    let scratch = regex!(r#"[^\s"'(=]*/helm-nochange-scratch-[[:alnum:]]+/chart(\.tgz)?"#);
    masker.message(&scratch.replace_all(&message, "CHART"))
}

impl ChartCopy {
    /// Prepares a copy of the chart in this folder or archive.
    pub fn of(helm: &Helm, chart: &Path) -> Result<Self> {
        let copy = Self::new(ChartFiles::read(chart)?);
        if !copy.has_calls() || copy.files.has_room_for(&copy.rewriter.added_paths()) {
            return Ok(copy);
        }
        // Helm applies no `.helmignore` to an archive, and this one has no subchart's archive in it.
        Ok(Self::new(ChartFiles::read(&chart_files::package(helm, chart)?)?))
    }

    fn new(files: ChartFiles) -> Self {
        let templates = files.templates();
        let mut rewriter = Rewriter::new(&templates);
        let rewritten = templates.iter().filter(|(path, _)| path.contains("/templates/"));
        let replaced =
            rewritten.filter_map(|(path, text)| Some((path.split_once('/')?.1.to_owned(), rewriter.file(path, text)?)));
        let replaced = replaced.collect();
        if rewriter.has_calls() {
            rewriter.adopt_texts(&templates_in_defaults(&templates));
        }
        Self { replaced, files, templates: templates.into(), rewriter, is_too_deep: false }
    }

    /// Tells whether the chart has any call that the copy logs. If it has none, the copy would show nothing new.
    pub fn has_calls(&self) -> bool {
        self.rewriter.has_calls()
    }

    /// Writes the copy with the results in `given`, and starts rendering it. Those results are secrets, so the copy is
    /// in a private folder, which is removed when the command ends.
    pub fn start(&self, helm: &Helm, renderer: &Renderer, given: &CopyInput) -> Result<RunningHelm> {
        let outlet = if renderer.verb == RenderCommand::Upgrade { Outlet::Notes } else { Outlet::Comment };
        let added = self.rewriter.added_files(given, outlet);
        let replaced = self.replaced.iter().chain(added.iter().map(|(path, text)| (path, text)));
        let copy = self.files.write_copy(&replaced.map(|(path, text)| (&**path, &**text)).collect())?;
        let mut renderer = renderer.of_chart(&copy);
        renderer.line.take(&["render-subchart-notes", "hide-notes"]);
        renderer.with("render-subchart-notes", "true").start(helm)
    }

    /// Renders the copy with the results in `given`, and returns its objects and its log.
    ///
    /// It renders again if the log shows new text for `tpl`, or a call whose identity may differ between renders.
    /// `started` is a first render that is running already. `like` gives the namespace, and objects that need not be
    /// parsed again.
    pub fn render(
        &mut self,
        (helm, renderer): (&Helm, &Renderer),
        given: &CopyInput,
        started: Option<RunningHelm>,
        like: &Manifest,
    ) -> Result<CopyRender> {
        let run = |copy: &Self, given: &CopyInput, started: Option<RunningHelm>| {
            let running = started.map_or_else(|| copy.start(helm, renderer, given), Ok)?;
            let rendered = renderer.finish(helm, running, &like.namespace);
            let release = rendered.map_err(|error| {
                if Failure::is_broken_off(&error) {
                    error.context("the copy did not render")
                } else {
                    anyhow!("the copy did not render: {}", message_about_chart(&error, given))
                }
            })?;
            copy.split_off_log(release, renderer)
        };
        let (mut release, mut log) = run(self, given, started)?;

        // Text that `tpl` evaluates has to be rewritten too, and only a render shows that text.
        let mut levels = 0;
        while !self.is_too_deep && self.rewriter.adopt_texts(&log.texts) {
            (release, log) = run(self, given, None)?;
            levels += 1;
            self.is_too_deep = levels == MOST_LEVELS;
        }

        // A call's identity includes labels, such as the item of a `range`. A render with other results shows the
        // labels that are themselves random, and those are no longer used. No site is learned twice, so this ends. If
        // the chart refuses the other results, its labels stay.
        while self.rewriter.labels.may_move(&log, &texts_in_values(&release))
            && let Ok((_, other)) = run(self, &other_results(&log, given), None)
            && self.rewriter.labels.learn(&log, &other)
        {
            (release, log) = run(self, given, None)?;
        }
        self.rewriter.labels.decide(&log);
        Ok(CopyRender { objects: release.objects(Some(like)), release, log })
    }

    /// Takes the log out of the release's notes, or out of the manifest of `helm template`, and returns the two apart.
    fn split_off_log(&self, mut release: Release, renderer: &Renderer) -> Result<(Release, Log)> {
        let text =
            if renderer.verb == RenderCommand::Upgrade { &mut release.info.notes } else { &mut release.manifest };
        let log = self.rewriter.take_log(text).context("the copy printed no log")?;
        Ok((release, log))
    }
}
