//! Trials whose right verdict is known, for the plugin and for a plain comparison of text.

use std::fs;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::plant;
use crate::release::Release;
use crate::tools::{succeed, table};

const PLANTED_PER_CHART: usize = 10;

#[derive(Default)]
struct Row {
    name: &'static str,
    should_skip: bool,
    trials: usize,
    /// The charts that the plugin got wrong, once for each trial.
    missed: Vec<String>,
    missed_by_text: usize,
}

#[derive(Default)]
pub struct Verdicts(Vec<Row>);

impl Verdicts {
    fn record(&mut self, name: &'static str, should_skip: bool, release: &Release, skips: bool) -> Result<()> {
        if !self.0.iter().any(|row| row.name == name) {
            self.0.push(Row { name, should_skip, ..Row::default() });
        }
        let row = self.0.iter_mut().find(|row| row.name == name).context("the row was added")?;
        row.trials += 1;
        row.missed.extend((skips != should_skip).then(|| release.name.clone()));
        row.missed_by_text += usize::from(release.has_same_text()? != should_skip);
        Ok(())
    }

    pub fn unchanged(&mut self, name: &'static str, release: &Release) -> Result<()> {
        self.record(name, true, release, release.check()?["verdict"] != "real")
    }

    pub fn bumped(&mut self, release: &Release) -> Result<()> {
        self.unchanged("only the chart version raised", &release.bumped()?)
    }

    /// Changes strings among the values at random, until the render shows one. Stored values do not count.
    pub fn changed_value(&mut self, release: &Release, random: &mut Rng) -> Result<()> {
        const MARK: &str = "zq7";
        let read = |file| anyhow::Ok(yaml_serde::from_slice::<Value>(&fs::read(file)?)?);
        let (defaults, given) =
            (read(release.chart.join("values.yaml"))?, release.values.clone().map(read).transpose()?);
        let (deployed, file) = (release.deployed_manifest()?, release.helm.folder().join("changed.json"));
        let change = |text: &str| (text.len() > 3 && deployed.contains(text)).then(|| format!("{text}{MARK}"));
        let all_values = [&defaults].into_iter().chain(&given);
        let mut candidates: Vec<Value> =
            all_values.flat_map(|values| with_one_string_changed(values, false, &change)).collect();
        random.shuffle(&mut candidates);
        let release = release.with(["--reset-values".into(), format!("--values={}", file.display())]);
        for candidate in candidates {
            fs::write(&file, candidate.to_string())?;
            let rendered =
                succeed(&mut release.with_chart("helm upgrade --dry-run=server --disable-openapi-validation -o json"));
            if rendered.is_ok_and(|json| {
                serde_json::from_str::<Value>(&json).is_ok_and(|release| release["manifest"].to_string().contains(MARK))
            }) {
                return self.record("one value changed", false, &release, release.check()?["verdict"] != "real");
            }
        }
        anyhow::bail!("{}: no value shows in the manifest", release.name)
    }

    pub fn planted(&mut self, release: &Release, random: &mut Rng) -> Result<()> {
        let release = release.with(release.helm.post_renderer("plant")?);
        succeed(&mut release.with_chart("helm upgrade"))?;
        let places = plant::places(&release)?;
        // Unless this is a skip, a planted change has nothing to turn.
        ensure!(release.check()?["verdict"] != "real", "{}: real with nothing planted", release.name);
        for place in random.choose_multiple(places, PLANTED_PER_CHART) {
            plant::order(&release, Some(&place))?;
            // A change of a kind or a type can make Helm refuse the manifest, which is no skip.
            let skips = release.check().is_ok_and(|report| report["verdict"] != "real");
            if skips {
                eprintln!("{}: skipped a change of {place:?}", release.name);
            }
            self.record("a change planted in the manifest", false, &release, skips)?;
        }
        plant::order(&release, None)
    }

    /// Edits a field of one live object, and then deletes one. Each has to be named as drift.
    pub fn drift(&mut self, release: &Release, random: &mut Rng) -> Result<()> {
        let release = release.with(release.helm.post_renderer("plant")?);
        let manifest = release.deployed_manifest()?;
        let objects =
            yaml_serde::Deserializer::from_str(&manifest).filter_map(|document| Value::deserialize(document).ok());
        let is_simple = |object: &Value| {
            object["metadata"]["name"].is_string() && matches!(object["apiVersion"].as_str(), Some("v1" | "apps/v1"))
        };
        let objects: Vec<Value> =
            objects.filter(is_simple).filter(|object| object["kind"] != "PersistentVolumeClaim").collect();
        let has_labels =
            |object: &&Value| object["metadata"]["labels"].as_object().is_some_and(|labels| !labels.is_empty());
        let edited =
            random.choose_multiple(objects.iter().filter(has_labels), 1).pop().context("no object has labels")?;
        let edit = match edited.pointer("/spec/template/spec/containers/0/name").and_then(Value::as_str) {
            Some(container) => format!("set image OBJECT {container}=edited"),
            None => format!(
                "label --overwrite OBJECT {}=edited",
                edited["metadata"]["labels"].as_object().and_then(|labels| labels.keys().next()).context("a label")?
            ),
        };
        // Some charts refuse to render without their Secret, which would leave nothing to find.
        let deletable = objects.iter().filter(|object| object["kind"] != "Secret");
        let deleted = random.choose_multiple(deletable, 1).pop().context("no object but Secrets")?;

        for (name, object, change) in
            [("a live field edited", edited, edit.as_str()), ("a live object deleted", deleted, "delete OBJECT")]
        {
            let text = |value: &Value| value.as_str().unwrap_or(&release.name).to_owned();
            let label = format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]));
            succeed(&mut release.helm.command(&format!(
                "kubectl -n {} {}",
                text(&object["metadata"]["namespace"]),
                change.replace("OBJECT", &label)
            )))?;
            let is_it = |finding: &Value| {
                finding["rule"] == "drift"
                    && finding["real"] == true
                    && finding["object"] == label
                    && (finding["path"] == "") == change.starts_with("delete")
            };
            let found = release.check()?["findings"].as_array().is_some_and(|findings| findings.iter().any(is_it));
            self.record(name, false, &release, !found)?;
        }
        Ok(())
    }

    pub fn print(&self) {
        let header =
            ["Trial", "Trials", "Wrong skips", "Needless upgrades", "Text: wrong skips", "Text: needless upgrades"];
        table(
            &header,
            self.0.iter().map(|row| {
                let cells = |missed: usize| {
                    if row.should_skip {
                        [String::new(), missed.to_string()]
                    } else {
                        [missed.to_string(), String::new()]
                    }
                };
                [[row.name.to_owned(), row.trials.to_string()], cells(row.missed.len()), cells(row.missed_by_text)]
                    .concat()
            }),
        );
        println!();
        self.0
            .iter()
            .filter(|row| !row.missed.is_empty())
            .for_each(|row| println!("Missed, {}: {}", row.name, row.missed.join(", ")));
    }
}

/// For each string that `change` takes, values that set it to the changed string.
/// Helm merges maps and replaces lists, so what is in a list has to be given `whole`.
fn with_one_string_changed(value: &Value, whole: bool, change: &dyn Fn(&str) -> Option<String>) -> Vec<Value> {
    let mut found = Vec::new();
    match value {
        Value::String(text) => found.extend(change(text).map(Value::from)),
        Value::Object(map) => {
            for (key, child) in map {
                for changed in with_one_string_changed(child, whole, change) {
                    let mut map = if whole { map.clone() } else { Map::new() };
                    map.insert(key.clone(), changed);
                    found.push(map.into());
                }
            }
        }
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                let lists = with_one_string_changed(item, true, change).into_iter();
                found.extend(lists.map(|changed| [&items[..at], &[changed], &items[at + 1..]].concat().into()));
            }
        }
        _ => {}
    }
    found
}
