//! This module reads a Helm release, either from the record that Helm stores for a revision or from the JSON that a dry
//! run prints. It also merges and compares values as Helm does.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::{DocumentText, Manifest, documents};

/// The largest size to which a record may unpack, so that a small record cannot use up the memory.
const MAX_RECORD_BYTES: u64 = 128 << 20;

/// The reason why a release record cannot be decoded.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("it is not base64")]
    Base64,
    #[error("it does not unpack: {0}")]
    Gzip(#[from] std::io::Error),
    #[error("it inflates past the limit of {} MiB", MAX_RECORD_BYTES >> 20)]
    TooLarge,
    /// The JSON is malformed at this column. The parser's own message is dropped, because it can quote a secret.
    #[error("it is not a release in JSON (at column {0})")]
    Json(usize),
}

/// One revision of a release, as Helm stored it or as an upgrade would store it.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Release {
    pub name: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(rename = "version")]
    pub revision: u32,
    pub info: Info,
    /// The YAML of the objects. Helm keeps the hooks out of it, except in the output of `helm template`.
    #[serde(default)]
    pub manifest: String,
    #[serde(default, deserialize_with = "or_default")]
    pub hooks: Vec<Hook>,
    /// The user's values, without the chart's defaults.
    #[serde(default, rename = "config", deserialize_with = "or_default")]
    pub values: Map<String, Value>,
    /// The chart of the revision. The output of `helm status` and of `helm template` does not have it.
    pub chart: Option<Chart>,
    /// The way in which the revision was applied. Only Helm 4 writes this field.
    pub apply_method: Option<ApplyMethod>,
    /// The labels of the record. They are only known if the plugin read the record from the cluster itself.
    #[serde(skip)]
    pub labels: Option<BTreeMap<String, String>>,
    /// The object that owns and controls the record. It is only known if the plugin read the record from the cluster
    /// itself.
    #[serde(skip)]
    pub controller: Option<OwnerReference>,
    /// The namespace of the record, which under Flux need not be the release's own.
    #[serde(skip)]
    pub stored_in: String,
    /// The record's `resourceVersion`. It is only known if the plugin read the record from the cluster itself.
    #[serde(skip)]
    pub stored_as: Option<String>,
    /// The JSON that the release was read from, which also has the fields that this type leaves out.
    #[serde(skip)]
    pub json: Arc<Vec<u8>>,
}

/// The status, the times and the notes of a revision. The times are text in RFC 3339.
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

/// The status of a revision, as `helm history` shows it.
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
    /// The record has Helm's status `unknown`, or one that the plugin does not know.
    #[serde(other)]
    Unknown,
}

/// The way in which Helm writes objects to the cluster: with server-side apply, or with patches that it computes
/// itself.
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

/// One hook of a release. Helm stores hooks apart from the manifest.
#[derive(Debug, Clone, Deserialize)]
pub struct Hook {
    /// The template file that rendered the hook.
    pub path: String,
    pub manifest: String,
}

/// The chart as a release record holds it. The record has only the top chart, and no files of its subcharts.
#[derive(Debug, Clone, Deserialize)]
pub struct Chart {
    pub metadata: Metadata,
    #[serde(default, deserialize_with = "or_default")]
    pub templates: Vec<ChartFile>,
    /// The chart's other files, which templates read through `.Files`.
    #[serde(default, deserialize_with = "or_default")]
    pub files: Vec<ChartFile>,
    /// The chart's default values.
    #[serde(default, deserialize_with = "or_default")]
    pub values: Map<String, Value>,
}

/// The fields of `Chart.yaml` that the plugin needs.
#[derive(Debug, Clone, Deserialize)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    #[serde(default, rename = "appVersion")]
    pub app_version: String,
    /// The chart's dependencies. A render lists only those that are enabled, each under its alias.
    #[serde(default, deserialize_with = "or_default")]
    pub dependencies: Vec<Value>,
}

/// One template or other file of a stored chart.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct ChartFile {
    /// The path of the file in the chart, such as `templates/secret.yaml`.
    pub name: String,
    /// The content in base64, as the record has it.
    #[serde(default, deserialize_with = "or_default")]
    data: Arc<str>,
}

impl ChartFile {
    /// Returns the content of the file, or no bytes if the record does not hold valid base64 for it.
    pub fn bytes(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&*self.data).unwrap_or_default()
    }

    /// Returns the content of the file as text, with a replacement character for bytes that are not UTF-8.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }
}

impl Chart {
    /// Tells whether two charts have the same templates, and the same defaults wherever the user's `values` do not
    /// override them.
    pub fn renders_like(&self, other: &Self, values: &Map<String, Value>) -> bool {
        self.has_defaults_of(other, values) && self.has_templates_of(other)
    }

    /// Tells whether two charts have the same templates, in whatever order they were packed.
    pub fn has_templates_of(&self, other: &Self) -> bool {
        self.templates_by_name() == other.templates_by_name()
    }

    /// Tells whether two charts have the same defaults wherever the user's `values` do not override them. The
    /// overridden ones are not compared, because `--reuse-values` merges the user's values into the stored defaults.
    pub fn has_defaults_of(&self, other: &Self, values: &Map<String, Value>) -> bool {
        let in_effect = |chart: &Self| normalized(overlay(chart.values.clone(), values.clone()), 0);
        self.values == other.values || in_effect(self) == in_effect(other)
    }

    fn templates_by_name(&self) -> BTreeMap<&str, &ChartFile> {
        self.templates.iter().map(|template| (template.name.as_str(), template)).collect()
    }
}

/// Tells whether a template does nothing but print a file that was rendered before. To patch a chart, helmfile renders
/// it and gives Helm a new chart of such templates.
pub fn prints_a_rendered_file(template: &str) -> bool {
    lazy_regex::regex!(r#"^\{\{ \.Files\.Get "files/(templates|charts)/[^"]+" \}\}$"#).is_match(template.trim())
}

impl Chart {
    /// Tells whether helmfile has rendered the chart already, so that each of its templates only prints a finished
    /// file.
    pub fn is_prerendered(&self) -> bool {
        !self.templates.is_empty() && self.templates.iter().all(|template| prints_a_rendered_file(&template.text()))
    }
}

/// Returns `base` with `top` merged into it, as Helm merges values. Maps are merged key by key, and any other value in
/// `top` replaces the one in `base`.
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
            let added = added_keys(old, new);
            if added.is_empty() { None } else { Some((key.clone(), added.into())) }
        }
        _ => None,
    };
    new.iter().filter_map(entry).collect()
}

/// Returns the values without the parts that Helm adds or drops as it merges them: nulls, empty maps, and each
/// subchart's copy of `global`. `depth` is 0 for the top level.
fn normalized(values: Map<String, Value>, depth: usize) -> Map<String, Value> {
    let entries = values.into_iter().filter(|(key, value)| !value.is_null() && (depth == 0 || key != "global"));
    let entries = entries.map(|(key, value)| match value {
        Value::Object(map) => (key, normalized(map, depth + 1).into()),
        value => (key, value),
    });
    entries.filter(|(_, value)| value.as_object().is_none_or(|map| !map.is_empty())).collect()
}

/// A revision as a list of the records shows it, without the release itself.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListedRevision {
    pub revision: u32,
    /// The record's `resourceVersion`, if that is known. It changes whenever the record is written.
    pub stored_as: Option<String>,
}

/// Deserializes a null as the type's default, because Go writes null for a list or a map that is nil.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

impl Release {
    /// Decodes a record as Helm stores it, which is base64 of JSON that is usually gzipped.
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

    /// Reads a release from its JSON, and keeps that text in the field `json`.
    pub fn from_json(json: Vec<u8>) -> Result<Self, RecordError> {
        let release: Self = serde_json::from_slice(&json).map_err(|error| RecordError::Json(error.column()))?;
        Ok(Self { json: json.into(), ..release })
    }

    /// Returns the objects of the manifest, followed by the hooks. [`Manifest::parse`] explains `known`.
    pub fn objects(&self, known: Option<&Manifest>) -> Manifest {
        let hooks = self.hooks.iter().map(|hook| DocumentText {
            source: &hook.path,
            body: &hook.manifest,
            ..DocumentText::default()
        });
        Manifest::from_documents(documents(&self.manifest).chain(hooks), &self.namespace, known)
    }

    /// Returns the time at which the release was installed, or `None` if the record has no valid one.
    pub fn first_deployed(&self) -> Option<jiff::Timestamp> {
        self.info.first_deployed.parse().ok()
    }

    /// Tells whether the revision has the status `deployed`, which means that it succeeded and is still in effect.
    pub fn is_deployed(&self) -> bool {
        self.info.status == Status::Deployed
    }

    /// Tells whether the install, upgrade or rollback that wrote the revision is still running, or was broken off.
    pub fn is_pending(&self) -> bool {
        matches!(self.info.status, Status::PendingInstall | Status::PendingUpgrade | Status::PendingRollback)
    }

    /// Returns the revision that this one went back to, if it is a rollback. Before Helm 4.3 only the description says
    /// so. The user can replace that, so Helm's own field is read first.
    pub fn rolled_back_to(&self) -> Option<u32> {
        let described = || self.info.description.strip_prefix("Rollback to ")?.parse().ok();
        self.info.rollback_revision.filter(|target| *target > 0).or_else(described)
    }

    /// Tells whether a template of the top chart, other than its notes, reads `.Release.Revision`.
    pub fn uses_its_revision(&self) -> bool {
        let mut templates = self.chart.iter().flat_map(|chart| &chart.templates);
        templates.any(|file| file.name != "templates/NOTES.txt" && file.text().contains(".Release.Revision"))
    }

    /// Returns the way in which the revision was applied. A record that does not say, as one of Helm 3, was applied
    /// client-side.
    pub fn method(&self) -> ApplyMethod {
        self.apply_method.unwrap_or(ApplyMethod::ClientSide)
    }

    /// Returns the chart's name and version as `helm list` shows them, such as `web-1.0.0`, if the release has its
    /// chart.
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
