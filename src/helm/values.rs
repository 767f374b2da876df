//! This module writes values files for Helm, and asks Helm for a chart's defaults and for the user's merged values.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::Helm;
use super::chart_files::LOCATING;
use super::line::CommandLine;
use crate::interrupt;
use crate::manifest::{documents, yaml};

/// Returns the text of a values file. It ends in a newline, since Helm 4.2 drops a last line that has none and is a
/// multiple of 4,096 bytes long.
pub fn file_text(values: &Map<String, Value>) -> String {
    format!("{}\n", Value::from(values.clone()))
}

/// Writes the values to a file that Helm can read with `--values`.
pub fn write(file: impl AsRef<Path>, values: &Map<String, Value>) -> io::Result<()> {
    fs::write(file, file_text(values))
}

/// Returns the defaults of the chart that the line names.
pub fn defaults(helm: &Helm, line: &CommandLine) -> Result<Map<String, Value>> {
    let words = ["values".to_owned()].into_iter().chain(line.only(&LOCATING).args());
    let printed = helm.start("show", words.chain(["--".into(), line.release_and_chart()?.1.into()]))?.finish()?;
    let text = String::from_utf8(printed)?;
    let defaults = documents(&text).find_map(|document| yaml::parse(document.body).ok()?.as_object().cloned());
    Ok(defaults.unwrap_or_default())
}

/// Returns the values that these flags give, merged as Helm merges them. It has Helm render a small chart that prints
/// nothing else.
pub fn merged(helm: &Helm, flags: &CommandLine) -> Result<Map<String, Value>> {
    if flags.flags().next().is_none() {
        return Ok(Map::new());
    }
    let chart = interrupt::scratch_folder()?;
    fs::create_dir(chart.join("templates"))?;
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: values, version: 1.0.0}\n")?;
    fs::write(chart.join("templates/values.yaml"), "values: {{ toJson .Values | quote }}\n")?;
    let args = [chart.to_string_lossy().into_owned()].into_iter().chain(flags.args());
    let printed = String::from_utf8(helm.start("template", args)?.finish()?)?;
    let json = documents(&printed)
        .find_map(|document| Some(yaml::parse(document.body).ok()?.get("values")?.as_str()?.to_owned()));
    json.and_then(|json| serde_json::from_str(&json).ok()).context("cannot read the merged values")
}
