//! What one more replica changes with a plain upgrade, with the plugin, and with the values from `pin`.
//! It reads the stored manifests with another YAML parser, and takes no count from the plugin.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::release::Release;
use crate::tools::{Helm, succeed, table};

/// The data of Secrets and ConfigMaps with each `caBundle`, and the pod templates.
#[derive(Default)]
pub struct Fields {
    pub data: BTreeMap<String, Value>,
    pub pods: BTreeMap<String, Value>,
}

impl Fields {
    pub fn of(manifest: &str) -> Self {
        let mut fields = Self::default();
        let documents = manifest
            .split("\n---")
            .filter_map(|text| Value::deserialize(yaml_serde::Deserializer::from_str(text)).ok());
        for object in documents {
            let name = format!(
                "{}/{}",
                object["kind"].as_str().unwrap_or_default(),
                object["metadata"]["name"].as_str().unwrap_or_default()
            );
            for (key, value) in ["data", "stringData"].iter().filter_map(|block| object[block].as_object()).flatten() {
                fields.data.insert(format!("{name} {key}"), value.clone());
            }
            for (at, webhook) in object["webhooks"].as_array().into_iter().flatten().enumerate() {
                fields.data.insert(format!("{name} {at}"), webhook["clientConfig"]["caBundle"].clone());
            }
            fields.pods.extend(object["spec"].get("template").map(|template| (name, template.clone())));
        }
        fields
    }

    pub fn deployed(release: &Release) -> Result<Self> {
        Ok(Self::of(&release.deployed_manifest()?))
    }
}

pub fn moved<'a>(before: &'a BTreeMap<String, Value>, after: &BTreeMap<String, Value>) -> Vec<&'a String> {
    before.iter().filter(|(name, value)| after.get(*name) != Some(value)).map(|(name, _)| name).collect()
}

pub fn dry_run(release: &Release) -> Result<String> {
    let json = succeed(&mut release.with_chart("helm upgrade --dry-run=server --disable-openapi-validation -o json"))?;
    Ok(serde_json::from_str::<Value>(&json)?["manifest"].as_str().context("no manifest")?.to_owned())
}

pub fn measure(folder: &Path) -> Result<()> {
    let (helm, mut rows) = (Helm::with_plugins()?, Vec::new());
    for release in Release::each_in(&helm, folder)? {
        release.install()?;
        rows.extend(trial(&release).with_context(|| release.name.clone())?);
        release.uninstall()?;
    }
    let header = [
        "Chart",
        "Changed",
        "Generated fields",
        "Plain: restarts",
        "Kept: fields replaced",
        "Kept: restarts",
        "Next check",
        "Pinned fields",
    ];
    table(&header, rows);
    Ok(())
}

/// Nothing for a chart that generates no value on an upgrade.
fn trial(release: &Release) -> Result<Option<Vec<String>>> {
    let deployed = Fields::deployed(release)?;
    let generated = moved(&deployed.data, &Fields::of(&dry_run(release)?).data);
    if generated.is_empty() {
        return Ok(None);
    }
    let replaced = |before: &Fields, after: &Fields| {
        moved(&before.data, &after.data)
            .into_iter()
            .filter(|field| generated.contains(field))
            .cloned()
            .collect::<Vec<_>>()
    };
    let (key, changed) = with_more_replicas(release)?;
    let plain = Fields::of(&dry_run(&changed)?);
    succeed(&mut changed.with_chart("helm nochange upgrade"))?;
    let kept = Fields::deployed(release)?;
    let next = changed.check()?["verdict"].as_str().unwrap_or_default().to_owned();

    let file = release.helm.folder().join(format!("{}.pins", release.name)).display().to_string();
    succeed(&mut changed.with_chart(&format!("helm nochange pin --to {file}")))?;
    let mut unpinned = Vec::new();
    for _ in 0..2 {
        succeed(&mut changed.with([format!("--values={file}")]).with_chart("helm upgrade"))?;
        unpinned.extend(replaced(&kept, &Fields::deployed(release)?));
    }
    let pinned = generated.iter().filter(|field| !unpinned.contains(field)).count();
    let (lost, restarts) = (replaced(&deployed, &kept), moved(&deployed.pods, &kept.pods));
    eprintln!("{}: replaced {lost:?}, restarted {restarts:?}, not pinned {unpinned:?}", release.name);
    let counts = [generated.len(), moved(&deployed.pods, &plain.pods).len(), lost.len(), restarts.len()]
        .map(|count| count.to_string());
    Ok(Some([release.name.clone(), key].into_iter().chain(counts).chain([next, pinned.to_string()]).collect()))
}

/// The first key that sets a number of replicas, or failing that a limit, and the release with it set.
fn with_more_replicas<'a>(release: &Release<'a>) -> Result<(String, Release<'a>)> {
    let defaults: Value = yaml_serde::from_slice(&fs::read(release.chart.join("values.yaml"))?)?;
    let (mut open, mut trials) = (std::collections::VecDeque::from([(String::new(), &defaults)]), Vec::new());
    while let Some((prefix, value)) = open.pop_front() {
        for (key, child) in value.as_object().into_iter().flatten() {
            match key.as_str() {
                "replicas" | "replicaCount" => trials.push((format!("{prefix}{key}"), "7", "replicas: 7")),
                "resources" => trials.push((format!("{prefix}{key}.limits.memory"), "777Mi", "777Mi")),
                _ => open.push_back((format!("{prefix}{key}."), child)),
            }
        }
    }
    trials.sort_by_key(|(_, value, _)| value.len());
    let mut changed =
        trials.into_iter().map(|(key, value, sign)| (release.with([format!("--set={key}={value}")]), key, sign));
    let found = changed.find(|(release, _, sign)| dry_run(release).is_ok_and(|manifest| manifest.contains(sign)));
    found.map(|(release, key, _)| (key, release)).context("no value sets replicas or limits")
}
