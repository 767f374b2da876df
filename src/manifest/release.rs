//! A Helm release, as a stored record or a dry run gives it.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::{DocumentText, Manifest, documents};

const MAX_RECORD_BYTES: u64 = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("it is not base64")]
    Base64,
    #[error("it does not unpack: {0}")]
    Gzip(#[from] std::io::Error),
    #[error("it inflates past the limit of {} MiB", MAX_RECORD_BYTES >> 20)]
    TooLarge,
    /// Only the place is kept: the parser's own message can quote a secret.
    #[error("it is not a release in JSON (at column {0})")]
    Json(usize),
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Release {
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(rename = "version")]
    pub revision: u32,
    pub info: Info,
    #[serde(default)]
    pub manifest: String,
    #[serde(default, deserialize_with = "or_default")]
    pub hooks: Vec<Hook>,
    /// The user's values, without the chart's defaults.
    #[serde(default, rename = "config", deserialize_with = "or_default")]
    pub values: Map<String, Value>,
    /// Absent from `helm status` and `helm template`.
    pub chart: Option<Chart>,
    /// Written by Helm 4 alone.
    pub apply_method: Option<ApplyMethod>,
    /// The labels of the record, where it was read directly.
    #[serde(skip)]
    pub labels: Option<BTreeMap<String, String>>,
    /// The record's controlling owner, where it was read directly.
    #[serde(skip)]
    pub controller: Option<OwnerReference>,
    /// The namespace of the record, which under Flux need not be the release's own.
    #[serde(skip)]
    pub stored_in: String,
    /// The record's `resourceVersion`, where it was read directly.
    #[serde(skip)]
    pub stored_as: Option<String>,
    #[serde(skip)]
    pub json: Arc<Vec<u8>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Info {
    pub status: Status,
    pub description: String,
    pub first_deployed: String,
    pub last_deployed: String,
    pub notes: String,
    /// The revision that a rollback went back to. Helm writes it since 4.3.
    pub rollback_revision: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    Uninstalling,
    Uninstalled,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    /// The record could not be read.
    #[default]
    #[strum(to_string = "")]
    Unread,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum ApplyMethod {
    #[serde(rename = "ssa")]
    ServerSide,
    #[serde(other)]
    ClientSide,
}

/// An entry of the `ownerReferences` of a release's record.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    #[serde(default)]
    pub controller: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Hook {
    pub path: String,
    pub manifest: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Chart {
    pub metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    pub templates: Vec<ChartFile>,
    #[serde(default, deserialize_with = "or_default")]
    pub files: Vec<ChartFile>,
    #[serde(default, deserialize_with = "or_default")]
    pub values: Map<String, Value>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    #[serde(default, rename = "appVersion")]
    pub app_version: String,
    /// In a render, those that are enabled, each under its alias.
    #[serde(default, deserialize_with = "or_default")]
    pub dependencies: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct ChartFile {
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    data: Arc<str>,
}

impl ChartFile {
    pub fn bytes(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&*self.data).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }
}

impl Chart {
    /// Whether the templates, in whatever order they were packed, and the defaults that `values` leave are the same.
    pub fn renders_like(&self, other: &Self, values: &Map<String, Value>) -> bool {
        self.has_defaults_of(other, values) && self.has_templates_of(other)
    }

    pub fn has_templates_of(&self, other: &Self) -> bool {
        self.templates_by_name() == other.templates_by_name()
    }

    /// `--reuse-values` folds the user's values into the stored defaults, so only those that they leave are compared.
    pub fn has_defaults_of(&self, other: &Self, values: &Map<String, Value>) -> bool {
        let in_effect = |chart: &Self| settled(overlay(chart.values.clone(), values.clone()), 0);
        self.values == other.values || in_effect(self) == in_effect(other)
    }

    fn templates_by_name(&self) -> BTreeMap<&str, &ChartFile> {
        self.templates.iter().map(|template| (template.name.as_str(), template)).collect()
    }
}

/// helmfile renders a chart to patch it, and gives Helm a chart of such templates.
pub fn prints_a_rendered_file(template: &str) -> bool {
    lazy_regex::regex!(r#"^\{\{ \.Files\.Get "files/(templates|charts)/[^"]+" \}\}$"#).is_match(template.trim())
}

impl Chart {
    pub fn is_prerendered(&self) -> bool {
        !self.templates.is_empty() && self.templates.iter().all(|template| prints_a_rendered_file(&template.text()))
    }
}

/// `top` merged into `base`, as Helm merges values.
pub fn overlay(mut base: Map<String, Value>, top: Map<String, Value>) -> Map<String, Value> {
    for (key, value) in top {
        let merged = match (base.remove(&key), value) {
            (Some(Value::Object(base)), Value::Object(top)) => Value::Object(overlay(base, top)),
            (_, value) => value,
        };
        base.insert(key, merged);
    }
    base
}

/// Returns a null for each key that only `new` has. Helm takes such a null for the removal of a default.
pub fn added_keys(old: &Map<String, Value>, new: &Map<String, Value>) -> Map<String, Value> {
    let entry = |(key, new): (&String, &Value)| match (old.get(key), new) {
        (None, _) => Some((key.clone(), Value::Null)),
        (Some(Value::Object(old)), Value::Object(new)) => {
            Some(added_keys(old, new)).filter(|it| !it.is_empty()).map(|it| (key.clone(), it.into()))
        }
        _ => None,
    };
    new.iter().filter_map(entry).collect()
}

/// Without what Helm adds or drops as it folds values: nulls, empty maps, and each subchart's copy of `global`.
fn settled(values: Map<String, Value>, depth: usize) -> Map<String, Value> {
    let entries = values.into_iter().filter(|(key, value)| !value.is_null() && (depth == 0 || key != "global"));
    let entries = entries.map(|(key, value)| match value {
        Value::Object(map) => (key, settled(map, depth + 1).into()),
        value => (key, value),
    });
    entries.filter(|(_, value)| value.as_object().is_none_or(|map| !map.is_empty())).collect()
}

/// A revision, as a list of the records shows it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListedRevision {
    pub revision: u32,
    pub stored_as: Option<String>,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

impl Release {
    /// Decodes what Helm stores: base64 of JSON, which is usually gzipped.
    pub fn from_record(record: &[u8]) -> Result<Self, RecordError> {
        let packed = BASE64_STANDARD.decode(record).map_err(|_| RecordError::Base64)?;
        if !packed.starts_with(&[0x1f, 0x8b]) {
            return Self::from_json(packed);
        }
        let mut json = Vec::new();
        flate2::read::GzDecoder::new(packed.as_slice()).take(MAX_RECORD_BYTES + 1).read_to_end(&mut json)?;
        if json.len() as u64 > MAX_RECORD_BYTES {
            return Err(RecordError::TooLarge);
        }
        Self::from_json(json)
    }

    pub fn from_json(json: Vec<u8>) -> Result<Self, RecordError> {
        let release: Self = serde_json::from_slice(&json).map_err(|error| RecordError::Json(error.column()))?;
        Ok(Self { json: json.into(), ..release })
    }

    /// The manifest and the hooks, as one set of objects.
    pub fn objects(&self, known: Option<&Manifest>) -> Manifest {
        let hooks = self.hooks.iter().map(|hook| DocumentText {
            source: &hook.path,
            body: &hook.manifest,
            ..DocumentText::default()
        });
        Manifest::from_documents(documents(&self.manifest).chain(hooks), &self.namespace, known)
    }

    pub fn first_deployed(&self) -> Option<jiff::Timestamp> {
        self.info.first_deployed.parse().ok()
    }

    pub fn is_deployed(&self) -> bool {
        self.info.status == Status::Deployed
    }

    pub fn is_pending(&self) -> bool {
        matches!(self.info.status, Status::PendingInstall | Status::PendingUpgrade | Status::PendingRollback)
    }

    /// Returns the revision that this one went back to, if it is a rollback. The user can replace the description.
    pub fn rolled_back_to(&self) -> Option<u32> {
        let described = || self.info.description.strip_prefix("Rollback to ")?.parse().ok();
        self.info.rollback_revision.filter(|target| *target > 0).or_else(described)
    }

    /// Tells whether a template of the top chart, other than its notes, reads `.Release.Revision`.
    pub fn uses_its_revision(&self) -> bool {
        let mut templates = self.chart.iter().flat_map(|chart| &chart.templates);
        templates.any(|it| it.name != "templates/NOTES.txt" && it.text().contains(".Release.Revision"))
    }

    pub fn method(&self) -> ApplyMethod {
        self.apply_method.unwrap_or(ApplyMethod::ClientSide)
    }

    pub fn chart_label(&self) -> Option<String> {
        self.chart.as_ref().map(|chart| format!("{}-{}", chart.metadata.name, chart.metadata.version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    const JSON: &[u8] = br#"{"name":"web","version":3,"info":{"status":"deployed"},"config":null,"hooks":null}"#;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).unwrap();
        packer.finish().unwrap()
    }

    fn decode(packed: &[u8]) -> Result<Release, RecordError> {
        Release::from_record(BASE64_STANDARD.encode(packed).as_bytes())
    }

    #[test]
    fn a_record_opens_gzipped_or_plain() {
        assert_eq!(decode(&gzip(JSON)).unwrap().revision, 3);
        assert_eq!(decode(JSON).unwrap().revision, 3);
    }

    #[test]
    fn every_cut_of_a_record_is_refused() {
        let packed = gzip(JSON);
        assert!((0..packed.len()).all(|length| decode(&packed[..length]).is_err()));
    }

    #[test]
    fn an_inflating_record_meets_the_limit() {
        let packed = gzip(&vec![0; MAX_RECORD_BYTES as usize + 1]);
        assert!(matches!(decode(&packed), Err(RecordError::TooLarge)));
    }

    #[test]
    fn a_malformed_record_is_not_quoted() {
        let error = decode(br#"{"name":"web","version":"hunter2-secret"}"#).unwrap_err();
        assert!(!error.to_string().contains("hunter2"));
    }
}
