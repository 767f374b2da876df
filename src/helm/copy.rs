//! Rendering the copy of a chart that logs its calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::chart_files::ChartFiles;
use super::render::{Renderer, Verb};
use super::{Helm, Running};
use crate::chart::{Given, Outlet, Rewriter, Templates, may_draw};
use crate::draws::Render;
use crate::manifest::release::Release;
use crate::manifest::{Manifest, walk, yaml};

/// How deeply `tpl` may nest in text that `tpl` evaluates. Each level costs a render.
const MOST_ROUNDS: usize = 3;

pub struct ChartCopy {
    pub files: ChartFiles,
    pub templates: Arc<Templates>,
    /// By their path in the chart.
    pub replaced: BTreeMap<String, String>,
    rewriter: Rewriter,
}

/// `tpl` may well evaluate these. To learn that from a render would cost another.
fn templates_in_defaults(templates: &Templates) -> Vec<String> {
    let is_action = |line: &str| line.contains("{{") && !line.trim_start().starts_with('#');
    let files = templates.iter().filter(|(path, text)| !path.contains("/templates/") && text.lines().any(is_action));
    let mut texts = Vec::new();
    for defaults in files.filter_map(|(_, text)| yaml::parse(text).ok()) {
        walk("", &defaults, &mut |_, it| texts.extend(it.as_str().filter(|it| it.contains("{{")).map(str::to_owned)));
    }
    // One that draws may be another program's template, whose samples would call functions that Helm lacks.
    texts.retain(|text| !may_draw(text));
    texts
}

impl ChartCopy {
    pub fn new(files: ChartFiles) -> Self {
        let templates = files.templates();
        let mut rewriter = Rewriter::new(&templates);
        let rewritten = templates.iter().filter(|(path, _)| path.contains("/templates/"));
        let replaced =
            rewritten.filter_map(|(path, text)| Some((path.split_once('/')?.1.to_owned(), rewriter.file(path, text)?)));
        let replaced = replaced.collect();
        if rewriter.has_calls() {
            rewriter.adopt_texts(&templates_in_defaults(&templates));
        }
        Self { replaced, files, templates: templates.into(), rewriter }
    }

    pub fn has_calls(&self) -> bool {
        self.rewriter.has_calls()
    }

    /// Whether it is a copy of the chart that Helm has rendered as `release`.
    pub fn is_of(&self, release: &Release) -> bool {
        let mut templates = release.chart.iter().flat_map(|chart| &chart.templates);
        templates.all(|template| self.files.text(&template.name) == template.text().trim_start_matches('\u{feff}'))
    }

    /// The copy stays in a private folder until the command ends, as it holds what is given back.
    pub fn start(&self, helm: &Helm, renderer: &Renderer, given: &Given) -> Result<Running> {
        let outlet = if renderer.verb == Verb::Upgrade { Outlet::Notes } else { Outlet::Comment };
        let runtime = self.rewriter.runtime(given, outlet);
        let own = self.replaced.iter().map(|(path, text)| (&**path, &**text));
        let copy = self.files.write_copy(&own.chain(runtime.iter().map(|(path, text)| (*path, &**text))).collect())?;
        let mut renderer = renderer.of_chart(&copy);
        renderer.line.take(&["render-subchart-notes", "hide-notes"]);
        renderer.with("render-subchart-notes", "true").start(helm)
    }

    /// Helm's own error is left out, since it could quote the log or a value that was given back.
    pub fn render(
        &mut self,
        (helm, renderer): (&Helm, &Renderer),
        given: &Given,
        mut started: Option<Running>,
        like: &Manifest,
    ) -> Result<Render> {
        for round in 0.. {
            let running = started.take().map_or_else(|| self.start(helm, renderer, given), Ok)?;
            let mut release =
                renderer.finish(helm, running, &like.namespace).ok().context("the copy did not render")?;
            let text = if renderer.verb == Verb::Upgrade { &mut release.info.notes } else { &mut release.manifest };
            let log = self.rewriter.take_log(text).context("the copy printed no log")?;
            if round == MOST_ROUNDS || !self.rewriter.adopt_texts(&log.texts) {
                ensure!(!release.manifest.contains("\\u001f@"), "the log reached an object");
                return Ok(Render { objects: release.objects(Some(like)), release, log });
            }
        }
        unreachable!("the last round returns")
    }
}
