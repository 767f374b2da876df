//! This module gets the values that a downloader plugin gives, as for `-f secrets://prod.yaml`.
//!
//! Only Helm can read them, and the plugin needs them in order to mask them in its output.

use std::fs;

use anyhow::{Context, Result};
use base64::prelude::*;
use lazy_regex::{regex, regex_captures};
use serde_json::Value;

use super::Helm;
use super::line::CommandLine;
use crate::interrupt;

/// Returns the flags that name values from a downloader plugin, or `None` if there are none.
pub fn flags(line: &CommandLine) -> Option<Vec<String>> {
    let is_downloaded = |entry: &&str| entry.contains("://") && !regex!("(^|=)(https?|file)://").is_match(entry);
    let of_flag = |flag| {
        let names = [flag];
        let entries = line.values(&names).flat_map(|entries| entries.split(',')).filter(is_downloaded);
        Vec::from_iter(entries.map(|entry| format!("--{flag}={entry}")))
    };
    Some(["values", "set-file"].map(of_flag).concat()).filter(|flags| !flags.is_empty())
}

/// Returns the values that these flags give. It has Helm render a small chart that prints its values.
pub fn values(helm: &Helm, mut flags: Vec<String>) -> Result<Value> {
    let chart = interrupt::scratch_folder()?;
    fs::create_dir(chart.join("templates"))?;
    fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: values, version: 1.0.0}")?;
    fs::write(chart.join("templates/values.yaml"), "values: {{ toJson .Values | b64enc }}")?;
    flags.push(chart.display().to_string());
    let printed = helm.start("template", flags)?.finish()?;
    let printed = String::from_utf8_lossy(&printed);
    let (_, values) = regex_captures!(r"(?m)^values: (\S+)", &printed).context("Helm printed no values")?;
    Ok(serde_json::from_slice(&BASE64_STANDARD.decode(values)?)?)
}
