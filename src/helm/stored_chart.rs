//! This module renders the chart that a release record holds.
//!
//! A record lacks the subcharts, so the render may fail or give fewer objects than the release has.

use std::fs;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::line::CommandLine;
use super::render::Renderer;
use super::{Helm, values};
use crate::manifest::Manifest;
use crate::manifest::release::Release;

/// Renders the release's stored chart with its stored values, by `helm template`. `folder` has to be a private one, and
/// this overwrites the files that an earlier call left in it.
pub fn render(helm: &Helm, release: &Release, folder: &std::path::Path) -> Result<Manifest> {
    let chart = release.chart.as_ref().context("the record holds no chart")?;
    let mut metadata = serde_json::from_slice::<Value>(&release.json)?["chart"]["metadata"].take();
    (metadata["dependencies"], metadata["kubeVersion"]) = (json!([]), json!(""));
    let own = [("Chart.yaml", format!("{metadata}\n")), ("values.yaml", values::file_text(&chart.values))]
        .map(|(name, text)| (name, text.into_bytes()));
    let stored = chart.templates.iter().chain(&chart.files).map(|file| (file.name.as_str(), file.bytes()));

    let [archive, values] = ["chart.tgz", "values"].map(|name| folder.join(name).to_string_lossy().into_owned());
    let mut packed = tar::Builder::new(GzEncoder::new(fs::File::create(&archive)?, Compression::none()));
    for (name, content) in own.into_iter().chain(stored) {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        packed.append_data(&mut header, format!("chart/{name}"), &*content)?;
    }
    packed.into_inner()?.finish()?;
    values::write(&values, &release.values)?;

    let words = ["--values", &values, "--namespace", &release.namespace, "--", &release.name, &archive];
    let renderer = Renderer::offline(&CommandLine::parse(&words.map(str::to_owned), &[]));
    Ok(renderer.with("is-upgrade", &(release.revision > 1).to_string()).run(helm, &release.namespace)?.objects(None))
}
