//! This module renders a chart with Helm, by a server-side dry run of the upgrade or by `helm template`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::chart_files::{LOCATING, resolves_a_version};
use super::line::{CommandLine, Flag, VALUES_FLAGS};
use super::{Failure, Helm, RunningHelm, values};
use crate::interrupt;
use crate::manifest::documents;
use crate::manifest::release::{Release, overlay};
use crate::verdict::facts::RenderedBy;

/// The flags that no render gets, because they would hide or reshape the output that the plugin reads.
const NOT_FOR_RENDERS: [&str; 4] = ["hide-secret", "dry-run", "output", "debug"];
/// The flags of `upgrade` that `template` lacks, or that would leave hooks out of its output.
const NOT_FOR_TEMPLATE: [&str; 16] = [
    "install",
    "reset-values",
    "reuse-values",
    "reset-then-reuse-values",
    "history-max",
    "cleanup-on-fail",
    "recreate-pods",
    "no-hooks",
    "server-side",
    "force",
    "force-replace",
    "force-conflicts",
    "atomic",
    "rollback-on-failure",
    "wait",
    "wait-for-jobs",
];

/// The command for a render, which can be run again, also with another chart or other values.
#[derive(Clone)]
pub struct Renderer {
    pub(super) verb: RenderCommand,
    pub line: CommandLine,
    /// The record that Helm is given in place of the stored one. It is set only for a [quick render](super::quick).
    pub seed: Option<Arc<[u8]>>,
    /// Whether install hooks are turned into upgrade hooks. Argo CD does not tell an install from an upgrade, and runs
    /// the hooks of both in each sync.
    reruns_install_hooks: bool,
}

/// The Helm subcommand that makes a render.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum RenderCommand {
    Upgrade,
    Template,
}

impl Renderer {
    /// Returns the renderer for `helm upgrade --dry-run=server`, which prints the new release as JSON.
    pub fn dry_run(line: &CommandLine) -> Self {
        let renderer = Self {
            verb: RenderCommand::Upgrade,
            line: line.without(&NOT_FOR_RENDERS),
            seed: None,
            reruns_install_hooks: false,
        };
        renderer.with("disable-openapi-validation", "true").with("output", "json").with("dry-run", "server")
    }

    /// Returns the renderer for `helm template`, which asks no cluster.
    pub fn offline(line: &CommandLine) -> Self {
        Self {
            verb: RenderCommand::Template,
            line: line.without(&NOT_FOR_RENDERS).without(&NOT_FOR_TEMPLATE),
            seed: None,
            reruns_install_hooks: false,
        }
    }

    /// Returns the renderer that renders as Argo CD does. That is `helm template`, which is told the cluster's
    /// `version` and `apis`, and whose `lookup` finds nothing.
    pub fn as_argo_cd(line: &CommandLine, version: &str, apis: &[String]) -> Self {
        let renderer = Self { reruns_install_hooks: true, ..Self::offline(line) };
        renderer.with("kube-version", version).with("api-versions", &apis.join(","))
    }

    /// Turns this into a quick render, which reads the deployed release from `seed`.
    pub fn seeded(self, seed: Arc<[u8]>) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Adds `--name=value` before all other flags, so that a flag of the same name that is there already wins.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.line.prepend(Flag::with_value(name, value));
        self
    }

    /// Returns the renderer for the chart at this path, without the flags that locate a chart or fetch its
    /// dependencies.
    pub fn of_chart(&self, chart: &Path) -> Self {
        let line = self.line.with_chart(&chart.to_string_lossy()).without(&LOCATING).without(&["dependency-update"]);
        Self { line, ..self.clone() }
    }

    /// Returns the renderer for the very chart that it has just rendered, which a repository may have replaced since.
    pub fn again(&self, helm: &Helm, rendered: &Release) -> Self {
        let mut line = self.line.without(&["dependency-update"]);
        if let Some(chart) = &rendered.chart
            && resolves_a_version(helm, &line)
        {
            line.take(&["version"]);
            line.prepend(Flag::with_value("version", &chart.metadata.version));
        }
        Self { line, ..self.clone() }
    }

    /// Returns the renderer without the user's post-renderer.
    pub fn without_post_renderer(&self) -> Self {
        Self { line: self.line.without(&["post-renderer", "post-renderer-args"]), ..self.clone() }
    }

    /// Returns the renderer with these values in place of those on the command line. It writes them to a private file.
    pub fn of_values(&self, values: &Map<String, Value>) -> Result<Self> {
        let file = interrupt::scratch_folder()?.join("values");
        values::write(&file, values)?;
        let renderer =
            Self { line: self.line.without(&VALUES_FLAGS), ..self.clone() }.with("values", &file.to_string_lossy());
        let reuses = self.line.is_on("reuse-values") || self.verb == RenderCommand::Template;
        Ok(if reuses { renderer } else { renderer.with("reset-values", "true") })
    }

    /// Starts the render, so that other work can be done until [`Self::finish`].
    pub fn start(&self, helm: &Helm) -> Result<RunningHelm> {
        match &self.seed {
            Some(seed) => helm.start_seeded(self.verb.into(), self.line.args(), seed.clone()),
            None => helm.start(self.verb.into(), self.line.args()),
        }
    }

    /// Waits for a started render, and returns its release. `helm template` prints only a manifest, so its release has
    /// revision 1, the given `namespace`, and neither a chart nor values.
    pub fn finish(&self, helm: &Helm, running: RunningHelm, namespace: &str) -> Result<Release> {
        let stdout = running.finish().map_err(|failure| match failure {
            Failure::Exited { .. } if self.seed.is_none() => helm.blame_version(failure.into()),
            _ => failure.into(),
        })?;
        if self.verb == RenderCommand::Upgrade {
            return release_in(stdout);
        }
        let text = String::from_utf8(stdout).context("`helm template` printed no text")?;
        // Progress lines can come before the first document.
        let start = if text.starts_with("---") { 0 } else { text.find("\n---").map_or(text.len(), |at| at + 1) };
        let (name, mut manifest) = (self.line.release_and_chart()?.0.to_owned(), without_hook_padding(&text[start..]));
        if self.reruns_install_hooks {
            manifest =
                lazy_regex::regex!(r#"(helm\.sh/hook["']?:.*)-install"#).replace_all(&manifest, "$1-upgrade").into();
        }
        Ok(Release { name, namespace: namespace.to_owned(), revision: 1, manifest, ..Release::default() })
    }

    /// Starts the render and waits for its release.
    pub fn run(&self, helm: &Helm, namespace: &str) -> Result<Release> {
        self.finish(helm, self.start(helm)?, namespace)
    }
}

/// Removes the newline that `helm template` adds to the end of each hook, which a `|+` scalar would keep.
fn without_hook_padding(text: &str) -> String {
    let document = |text: crate::manifest::DocumentText| {
        let padded = text.body.contains("helm.sh/hook") && text.body.ends_with("\n\n");
        format!("---\n# Source: {}\n{}", text.source, &text.body[..text.body.len() - usize::from(padded)])
    };
    documents(text).map(document).collect()
}

/// Returns the release in Helm's JSON output. That is one line, and progress lines may come before it.
pub fn release_in(mut stdout: Vec<u8>) -> Result<Release> {
    let start = memchr::memmem::rfind(&stdout, b"\n{\"").map_or(0, |newline| newline + 1);
    stdout.drain(..start);
    stdout.truncate(memchr::memchr(b'\n', &stdout).unwrap_or(stdout.len()));
    Release::from_json(stdout).context("cannot read what Helm printed")
}

/// Returns a renderer that makes `helm template` act as an upgrade of `deployed`, and the user's values that such an
/// upgrade would store. With no deployed release it renders an install, and the returned values are empty.
pub fn template_as_upgrade(
    helm: &Helm,
    line: &CommandLine,
    deployed: Option<&Release>,
    rendered_by: RenderedBy,
) -> Result<(Renderer, Map<String, Value>)> {
    let mut renderer = Renderer::offline(line);
    if rendered_by == RenderedBy::Template {
        renderer = renderer.with("dry-run", "server");
        // Helm 3 needs this for the cluster's capabilities, and Helm 4 refuses it.
        if !helm.version()?.is_helm_4() {
            renderer = renderer.with("validate", "true");
        }
    }
    let Some(deployed) = deployed else { return Ok((renderer, Map::new())) };

    let mut values = values::merged(helm, &line.only(&VALUES_FLAGS))?;
    let reuses = line.is_on("reuse-values") || line.is_on("reset-then-reuse-values") || values.is_empty();
    if reuses && !line.is_on("reset-values") {
        let folder = interrupt::scratch_folder()?;
        let old_defaults =
            if line.is_on("reuse-values") { deployed.chart.as_ref().map(|chart| &chart.values) } else { None };
        // Each file goes before the previous one on the command line, and so has less weight.
        for (name, layer) in [("values", Some(&deployed.values)), ("defaults", old_defaults)] {
            if let Some(layer) = layer {
                values::write(folder.join(name), layer)?;
                renderer = renderer.with("values", &folder.join(name).to_string_lossy());
            }
        }
        values = overlay(deployed.values.clone(), values);
    }
    Ok((renderer.with("is-upgrade", "true"), values))
}
