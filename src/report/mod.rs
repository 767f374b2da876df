//! One report, written many ways. Nothing here decides anything.

mod advice;
mod display;
pub mod explain;
pub mod helm_diff;
pub mod history;
pub mod lint;
pub mod markdown;
mod summary;
pub mod text;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use crate::manifest::release::Release;
use crate::manifest::{Id, Path, Role};
use crate::mask::Masker;
use crate::verdict::facts::{Facts, Question, RenderedBy};
use crate::verdict::ruling::{Cause, Proof};
use crate::verdict::{Assessment, Change, Finding, Verdict, rules_file};
pub use display::printable;

pub const SCHEMA_VERSION: u32 = 1;

pub struct Report<'a> {
    assessment: &'a Assessment,
    masker: Masker,
    pub verdict: Verdict,
    /// The workloads that keep their pod template under `--hold`.
    pub held: Vec<Id>,
    pub notes: Vec<String>,
}

/// A finding, masked.
#[serde_with::skip_serializing_none]
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    #[serde(skip)]
    finding: &'a Finding,
    object: String,
    namespace: Option<&'a str>,
    path: String,
    real: bool,
    rule: &'static str,
    reason: String,
    old: Option<Value>,
    new: Option<Value>,
    cause: Option<Cause>,
    cure: Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    template: &'a str,
    manager: Option<&'a str>,
    pinned_by: Option<&'a str>,
    checksum: Option<Checksum<'a>>,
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
    pub fn new(assessment: &'a Assessment, show_secrets: bool) -> Self {
        const TEMPLATE_NOTE: &str =
            "rendered by `helm template`, which always renders revision 1 and cannot prove a regenerated value";
        const STALE_NOTE: &str =
            "the chart's default values differ from those on record, and a later --reuse-values will use the old ones";
        let rendered_by = assessment.facts.upgrade().map(|upgrade| upgrade.rendered_by);
        let by_template = !matches!(rendered_by, None | Some(RenderedBy::DryRun | RenderedBy::Nothing));
        let notes = [(by_template, TEMPLATE_NOTE), (assessment.leaves_stale_defaults(), STALE_NOTE)];
        Self {
            assessment,
            masker: if show_secrets { Masker::revealing() } else { assessment.facts.masker() },
            verdict: assessment.verdict(),
            held: Vec::new(),
            notes: notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned()).collect(),
        }
    }

    /// Whether it is about an upgrade that has run, which decides the wording.
    fn is_past(&self) -> bool {
        matches!(self.assessment.facts.question, Question::PastUpgrade)
    }

    fn release(&self) -> Option<&'a Release> {
        self.assessment.facts.rendered.as_ref().or(self.assessment.facts.deployed.as_ref())
    }

    fn name(&self) -> &'a str {
        self.release().map_or("", |release| &release.name)
    }

    /// `Kind/name`, with the namespace where it is not the release's.
    fn label(&self, id: &Id) -> String {
        let elsewhere = id.namespace != self.assessment.facts.new.namespace && !id.namespace.is_empty();
        if elsewhere { format!("{id} in {}", id.namespace) } else { id.to_string() }
    }

    fn changes(&self) -> impl Iterator<Item = &'a Change> {
        self.assessment.changes.iter().filter(|change| !change.findings.is_empty())
    }

    fn entry(&self, change: Option<&'a Change>, finding: &'a Finding) -> Entry<'a> {
        let (path, ruling) = (finding.path(), &finding.ruling);
        let shown = |value: &Option<Value>| {
            let (id, value) = (change?.id(), value.as_ref()?);
            let decodes = self.masker.reveals() && id.is_secret() && matches!(path.keys()[..], ["data", _]);
            Some(if decodes && value.is_string() {
                id.text_at(path, value).into()
            } else {
                masked(&self.masker, id, path, value)
            })
        };
        Entry {
            finding,
            object: change.map_or_else(|| format!("Release/{}", self.name()), |change| change.id().to_string()),
            namespace: change.map(|change| change.id().namespace.as_str()).filter(|namespace| !namespace.is_empty()),
            path: path.to_string(),
            real: finding.is_real(),
            rule: ruling.name(),
            reason: if self.is_past() { ruling.to_string().replace("would be ", "was ") } else { ruling.to_string() },
            old: shown(&finding.difference.old),
            new: shown(&finding.difference.new),
            cause: ruling.cause(),
            cure: advice::cure(finding),
            template: change.map_or("", |change| &change.pair.object().source),
            manager: finding.manager(),
            pinned_by: ruling.pinned_by(),
            checksum: ruling.checksum().map(|(proof, hashed)| Checksum {
                proof,
                computed_at: hashed.computed_at.as_deref(),
                covers: hashed.covers.iter().map(Id::to_string).collect(),
                moved: hashed.moved.iter().map(|key| self.masker.text(key)).collect(),
                text: self.masker.reveals().then_some(&hashed.text),
            }),
            ignore_rule: change
                .filter(|change| change.pair.object().role() != Role::Test && finding.suits_an_ignore_rule())
                .map(|change| rules_file::suggestion((change.id(), path, finding.concern()))),
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        const CONFLICT: &str = "another manager owns a drifted field: under server-side apply the upgrade will conflict without --force-conflicts";
        let replaced = self.assessment.replaced_credentials().map(|(id, finding)| {
            let pin =
                finding.ruling.pinned_by().map(|key| format!("; setting {key} should pin it")).unwrap_or_default();
            format!("the upgrade also replaces the generated {} of {}{pin}", finding.path(), self.label(id))
        });
        replaced.chain(self.assessment.will_conflict().then(|| CONFLICT.into())).collect()
    }
}

fn masked(masker: &Masker, id: &Id, path: &Path, value: &Value) -> Value {
    masker.field(id.is_secret(), &path.keys(), path.item_name(), value)
}

/// Findings are masked one at a time as they are written, so that many of them cost no more memory.
struct Entries<'a>(&'a Report<'a>);

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.assessment.findings().map(|(change, finding)| self.0.entry(change, finding)))
    }
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("schemaVersion", &SCHEMA_VERSION)?;
        map.serialize_entry("verdict", &self.verdict)?;
        let Facts { deployed, rendered, .. } = &self.assessment.facts;
        if let Some(release) = self.release() {
            map.serialize_entry("release", &release.name)?;
            map.serialize_entry("namespace", &release.namespace)?;
            map.serialize_entry("deployedRevision", &deployed.as_ref().map(|deployed| deployed.revision))?;
            map.serialize_entry("deployedChart", &deployed.as_ref().and_then(Release::chart_label))?;
            map.serialize_entry("renderedChart", &rendered.as_ref().and_then(Release::chart_label))?;
        }
        map.serialize_entry("findings", &Entries(self))?;
        let restarts = Vec::from_iter(self.restarts().iter().map(|restart| restart.change.id().to_string()));
        map.serialize_entry("restarts", &restarts)?;
        map.serialize_entry("held", &Vec::from_iter(self.held.iter().map(Id::to_string)))?;
        map.serialize_entry("deleted", &Vec::from_iter(self.assessment.deleted().map(Id::to_string)))?;
        map.serialize_entry("hooks", &Vec::from_iter(self.assessment.hooks().iter().map(|(id, _)| id.to_string())))?;
        map.serialize_entry("warnings", &self.warnings())?;
        map.serialize_entry("notes", &self.notes)?;
        map.end()
    }
}
