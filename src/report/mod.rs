//! One report, written many ways. Nothing here decides anything.

mod advice;
mod display;
pub mod explain;
pub mod helm_diff;
pub mod history;
pub mod lint;
pub mod markdown;
mod mask;
mod spellings;
mod summary;
pub mod text;

use base64::prelude::*;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use crate::gather::Assessment;
use crate::manifest::release::Release;
use crate::manifest::{Id, Role, decode_data};
use crate::verdict::{Cause, Change, Evidence, Finding, Proof, Rule, Verdict, rules};
pub use display::printable;
pub use mask::Masker;

pub const SCHEMA_VERSION: u32 = 1;

/// What the two sides are, which decides the wording.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Upgrade { runs_hooks: bool },
    StoredRevision,
    Manifests,
}

pub struct Report<'a> {
    assessment: &'a Assessment,
    subject: Subject,
    masker: Masker,
    pub verdict: Verdict,
    /// The workloads that keep their pod template under `--hold`.
    pub held: Vec<Id>,
    pub notes: Vec<String>,
}

/// A finding, masked.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    object: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    path: String,
    real: bool,
    rule: Rule,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cure: Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    template: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    manager: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pinned_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checksum: Option<Checksum<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ignore_rule: Option<String>,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Checksum<'a> {
    proof: Option<Proof>,
    computed_at: Option<&'a str>,
    covers: Vec<String>,
    moved: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
}

impl<'a> Report<'a> {
    pub fn new(assessment: &'a Assessment, subject: Subject, show_secrets: bool) -> Self {
        let mut masker = Masker::revealing();
        if !show_secrets {
            masker = Masker::for_release(assessment.deployed.as_ref(), &assessment.old);
            masker.add_side(assessment.rendered.as_ref(), &assessment.new, true);
            for secret in &assessment.secrets {
                masker.add(secret.as_bytes(), false);
                masker.add(&BASE64_STANDARD.decode(secret).unwrap_or_default(), false);
            }
        }
        Self {
            assessment,
            subject,
            masker,
            verdict: assessment.judgement.verdict(),
            held: Vec::new(),
            notes: assessment.notes.clone(),
        }
    }

    fn release(&self) -> Option<&'a Release> {
        self.assessment.rendered.as_ref().or(self.assessment.deployed.as_ref())
    }

    /// `Kind/name`, with the namespace where it is not the release's.
    fn label(&self, id: &Id) -> String {
        let elsewhere = id.namespace != self.assessment.new.namespace && !id.namespace.is_empty();
        if elsewhere { format!("{id} in {}", id.namespace) } else { id.to_string() }
    }

    fn changes(&self) -> impl Iterator<Item = &'a Change> {
        self.assessment.judgement.changes.iter().filter(|change| !change.findings.is_empty())
    }

    fn entry(&self, change: Option<&'a Change>, finding: &'a Finding) -> Entry<'a> {
        let shown = |value: &Option<Value>| {
            let (id, value) = (change?.id(), value.as_ref()?);
            let decoded = match (finding.path.keys().as_slice(), value) {
                (["data", _], Value::String(text)) if id.is_secret() && self.masker.reveals() => {
                    String::from_utf8(decode_data(id, "data", text)).ok()
                }
                _ => None,
            };
            Some(decoded.map_or_else(|| self.masker.field(id, &finding.path, value), Value::from))
        };
        let evidence = finding.evidence.as_deref();
        let repeats = finding.real
            && (finding.is_volatile() || finding.cause == Some(Cause::Revision) || finding.rule == Rule::Drift);
        Entry {
            object: change.map_or_else(
                || format!("Release/{}", self.release().map_or("", |release| &release.name)),
                |change| change.id().to_string(),
            ),
            namespace: change.map(|change| change.id().namespace.as_str()).filter(|namespace| !namespace.is_empty()),
            path: finding.path.to_string(),
            real: finding.real,
            rule: finding.rule,
            reason: if self.subject == Subject::StoredRevision {
                finding.reason.replace("would be ", "was ")
            } else {
                finding.reason.to_string()
            },
            old: shown(&finding.old),
            new: shown(&finding.new),
            cause: finding.cause,
            cure: advice::cure(finding),
            template: change.map_or("", |change| &change.pair.object().source),
            manager: if let Some(Evidence::Manager(manager)) = evidence { Some(manager) } else { None },
            pinned_by: if let Some(Evidence::PinnedBy(key)) = evidence { Some(key) } else { None },
            checksum: finding.hashed().map(|hashed| Checksum {
                proof: hashed.proof,
                computed_at: hashed.computed_at.as_deref(),
                covers: hashed.covers.iter().map(Id::to_string).collect(),
                moved: hashed.moved.iter().map(|key| self.masker.text(key)).collect(),
                text: self.masker.reveals().then_some(&hashed.text),
            }),
            ignore_rule: change.filter(|_| repeats).map(|change| rules::suggestion(change.id(), &finding.path)),
        }
    }

    fn deleted(&self) -> impl Iterator<Item = &'a Id> {
        let removed = self.changes().filter(|change| change.pair.new.is_none()).map(|change| change.pair.object());
        removed.filter(|object| object.role() == Role::Resource && !object.is_kept()).map(|object| &object.id)
    }

    /// The hooks that the upgrade runs if it runs, each with its events.
    fn hooks(&self) -> Vec<(&'a Id, String)> {
        let installs = self.assessment.deployed.as_ref().is_none_or(|deployed| deployed.info.status == "uninstalled");
        let ending = if installs { "-install" } else { "-upgrade" };
        let hooks =
            self.assessment.new.objects.iter().filter(|_| self.subject == Subject::Upgrade { runs_hooks: true }).map(
                |object| {
                    let events: Vec<&str> =
                        object.hook_events.iter().map(String::as_str).filter(|event| event.ends_with(ending)).collect();
                    (&object.id, events.join(", "))
                },
            );
        hooks.filter(|(_, events)| !events.is_empty()).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let judgement = &self.assessment.judgement;
        let mut warnings = Vec::new();
        if self.verdict == Verdict::Real {
            warnings.extend(judgement.replaced_credentials().map(|(id, finding)| {
                let pin = if let Some(Evidence::PinnedBy(key)) = finding.evidence.as_deref() {
                    format!("; setting {key} should pin it")
                } else {
                    String::new()
                };
                format!("the upgrade also replaces the generated {} of {}{pin}", finding.path, self.label(id))
            }));
        }
        let is_contested =
            |finding: &Finding| finding.rule == Rule::Drift && finding.real && finding.evidence.is_some();
        if self.assessment.rendered.as_ref().is_some_and(Release::applies_server_side)
            && judgement.findings().any(|(_, finding)| is_contested(finding))
        {
            warnings.push("another manager owns a drifted field: under server-side apply the upgrade will conflict without --force-conflicts".into());
        }
        warnings
    }
}

/// Findings are masked one at a time as they are written, so that many of them cost no more memory.
struct Entries<'a>(&'a Report<'a>);

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.assessment.judgement.findings().map(|(change, finding)| self.0.entry(change, finding)))
    }
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("schemaVersion", &SCHEMA_VERSION)?;
        map.serialize_entry("verdict", &self.verdict)?;
        if let Some(release) = self.release() {
            map.serialize_entry("release", &release.name)?;
            map.serialize_entry("namespace", &release.namespace)?;
            map.serialize_entry(
                "deployedRevision",
                &self.assessment.deployed.as_ref().map(|deployed| deployed.revision),
            )?;
            map.serialize_entry("deployedChart", &self.assessment.deployed.as_ref().and_then(Release::chart_label))?;
            map.serialize_entry("renderedChart", &self.assessment.rendered.as_ref().and_then(Release::chart_label))?;
        }
        map.serialize_entry("findings", &Entries(self))?;
        map.serialize_entry(
            "restarts",
            &Vec::from_iter(self.restarts().iter().map(|restart| restart.change.id().to_string())),
        )?;
        map.serialize_entry("held", &Vec::from_iter(self.held.iter().map(Id::to_string)))?;
        map.serialize_entry("deleted", &Vec::from_iter(self.deleted().map(Id::to_string)))?;
        map.serialize_entry("hooks", &Vec::from_iter(self.hooks().iter().map(|(id, _)| id.to_string())))?;
        map.serialize_entry("warnings", &self.warnings())?;
        map.serialize_entry("notes", &self.notes)?;
        map.end()
    }
}
