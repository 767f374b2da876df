//! One report, written many ways. Nothing here decides anything.

mod advice;
pub mod audit;
mod checked;
pub mod comment;
mod credentials;
mod details;
mod display;
mod effects;
pub mod explain;
pub mod helm_diff;
pub mod history;
mod kept;
pub mod lint;
mod losses;
mod managed;
mod markdown;
pub mod pin;
mod review;
mod snippets;
mod stop;
mod summary;
mod target;
pub mod text;
mod warnings;

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use crate::audit::pin::Pinning;
use crate::audit::pinning::pinning_key;
use crate::losses::{Consequence, Loss};
use crate::manifest::diff::Difference;
use crate::manifest::manager::Manager;
use crate::manifest::release::Release;
use crate::manifest::{Id, Object, Path, Role};
use crate::mask::{Masker, Secrecy};
use crate::plan::CrdComparison;
use crate::plan::carry::ControllerFields;
use crate::plan::refusal::Refusals;
use crate::random_values::{Fate, Outcome};
use crate::verdict::facts::{Facts, Question, RenderedBy};
use crate::verdict::ruling::{ChurnCause, Proof, WhyReal};
use crate::verdict::{Assessment, Change, Finding, Verdict, rules_file};
use advice::Advice;
pub use checked::{Failing, ReportLine};
pub use display::{kubectl, printable, shell_word};
use snippets::Snippet;
pub use stop::{ALLOW_VARIABLE, RENEW_VARIABLE, variable_for};
pub use target::ClusterTarget;

pub const SCHEMA_VERSION: u32 = 1;
const STALE_NOTE: &str = "the chart's default values differ from those on record, and a later --reuse-values will use the old ones; --record stores the new ones";

pub struct Report<'a> {
    assessment: &'a Assessment,
    masker: Masker,
    /// Both sides of the object that was last shown. The place of a field in them says whether it is a secret.
    trees: RefCell<Option<(Arc<Object>, [Value; 2])>>,
    /// The secrets in the deployed values, once they have been asked for.
    given_secrets: OnceCell<HashSet<String>>,
    pub verdict: Verdict,
    pub target: ClusterTarget,
    /// The workloads that keep their pod template.
    pub held: Vec<Id>,
    /// What becomes of each generated credential.
    fates: Vec<Fate>,
    losses: Vec<Loss>,
    /// Why the copy of the chart did not render, masked.
    copy_failure: Option<String>,
    carried: ControllerFields,
    refusals: Refusals,
    definitions: CrdComparison,
    records: bool,
    /// Whether the user asked for edits that the upgrade will not make.
    is_unedited: bool,
    /// The values keys that renders have tried, if any have.
    pub pinning: Option<&'a Pinning>,
    pub notes: Vec<String>,
    /// Why the command failed, masked.
    pub error: Option<String>,
    pub fingerprint: Option<String>,
    /// The controller that manages the release.
    manager: Option<Manager>,
    /// For an explanation: the steps that end a controller's needless upgrades.
    cures: Vec<Snippet>,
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
    /// Of an object that is added.
    contents: Option<Value>,
    cause: Option<ChurnCause>,
    cure: Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    template: &'a str,
    manager: Option<&'a str>,
    pinned_by: Option<String>,
    pin_proved: Option<bool>,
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
    pub fn new(assessment: &'a Assessment, masker: Masker) -> Self {
        const TEMPLATE_NOTE: &str = "rendered by `helm template`, which always renders revision 1";
        let rendered_by = assessment.facts.upgrade().map(|upgrade| upgrade.rendered_by);
        let by_template =
            !matches!(rendered_by, None | Some(RenderedBy::DryRun | RenderedBy::Caller | RenderedBy::Nothing));
        let notes = [(by_template, TEMPLATE_NOTE), (assessment.leaves_stale_defaults(), STALE_NOTE)];
        Self {
            assessment,
            masker,
            trees: RefCell::default(),
            given_secrets: OnceCell::new(),
            verdict: assessment.verdict(),
            target: ClusterTarget::default(),
            held: Vec::new(),
            fates: Vec::new(),
            losses: Vec::new(),
            copy_failure: None,
            carried: ControllerFields::default(),
            refusals: Refusals::default(),
            definitions: CrdComparison::default(),
            records: false,
            is_unedited: false,
            pinning: None,
            error: None,
            fingerprint: None,
            manager: assessment.facts.manager(),
            cures: Vec::new(),
            notes: notes.into_iter().filter(|(condition, _)| *condition).map(|(_, note)| note.to_owned()).collect(),
        }
    }

    pub fn add_copy_failure(&mut self, failure: &str) {
        let failure = self.masker.message(failure);
        let line = Vec::from_iter(failure.split_whitespace()).join(" ");
        self.notes.push(format!("the plugin could not find out what the chart generates, because {line}"));
        self.copy_failure = Some(failure);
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

    /// Where the finding's two values stand.
    fn secrecies(&self, change: &'a Change, finding: &Finding) -> [Secrecy; 2] {
        let mut cached = self.trees.borrow_mut();
        cached.take_if(|(known, _)| !Arc::ptr_eq(known, change.pair.object()));
        let sides = [&change.pair.old, &change.pair.new].map(|side| side.as_ref().unwrap_or(change.pair.object()));
        let (_, trees) =
            cached.get_or_insert_with(|| (change.pair.object().clone(), sides.map(|side| side.stored_tree())));
        trees.each_ref().map(|tree| secrecy_of(finding.path(), tree))
    }

    /// The finding's two values, masked.
    fn masked(&self, change: &'a Change, finding: &Finding) -> [Option<Value>; 2] {
        let (Difference { path, old, new }, secrecies) = (&finding.difference, self.secrecies(change, finding));
        [(old, secrecies[0]), (new, secrecies[1])]
            .map(|(value, secrecy)| Some(self.mask(change.id(), path, secrecy, value.as_ref()?)))
    }

    /// A copy of the value at `path`, with the user's own masks too.
    fn mask(&self, id: &Id, path: &Path, secrecy: Secrecy, value: &Value) -> Value {
        let (facts, mut shown) = (&self.assessment.facts, self.masker.value(secrecy, value));
        let masked = facts.policy.rules.masks(facts.release_name(), id).within(&mut path.clone(), value);
        for (pointer, scalar) in masked.into_iter().filter(|_| !self.masker.reveals()) {
            let text = scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
            shown.pointer_mut(&pointer).into_iter().for_each(|it| *it = self.masker.stand_in(&text).into());
        }
        shown
    }

    fn mask_object(&self, id: &Id, tree: &Value) -> Value {
        self.mask(id, &Path::default(), Secrecy::default(), tree)
    }

    /// The same, with a Secret's data decoded if it is to be shown.
    fn shown(&self, change: &'a Change, finding: &Finding) -> [Option<Value>; 2] {
        let (id, path) = (change.id(), finding.path());
        let decodes = self.masker.reveals() && id.is_secret() && matches!(path.keys()[..], ["data", _]);
        let decoded = |value: Value| if decodes && value.is_string() { id.text_at(path, &value).into() } else { value };
        self.masked(change, finding).map(|value| value.map(decoded))
    }

    fn advice(&self, object: &Object, path: &Path) -> Advice {
        let read = || pinning_key(&self.assessment.facts.replay.as_ref()?.templates, &object.source, path.last_key()?);
        match self.pinning {
            Some(pinning) => pinning.key_of(&object.id, path).map_or(Advice::NoKey, Advice::Proved),
            None => read().map_or(Advice::NoKey, Advice::Untried),
        }
    }

    fn entry(&self, change: Option<&'a Change>, finding: &'a Finding) -> Entry<'a> {
        let (path, ruling) = (finding.path(), &finding.ruling);
        let [old, new] = change.map(|change| self.shown(change, finding)).unwrap_or_default();
        let pin = change.filter(|_| finding.is_volatile() && ruling.checksum().is_none());
        let pin = pin.map_or(Advice::NoKey, |change| self.advice(change.pair.object(), path));
        Entry {
            finding,
            object: change.map_or_else(|| format!("Release/{}", self.name()), |change| change.id().to_string()),
            namespace: change.map(|change| change.id().namespace.as_str()).filter(|namespace| !namespace.is_empty()),
            path: path.to_string(),
            real: finding.is_real(),
            rule: ruling.name(),
            reason: if self.is_past() { ruling.in_the_past() } else { ruling.to_string() },
            old,
            new,
            contents: None,
            cause: ruling.cause(),
            cure: advice::cure(finding, &pin, self.manager.is_some()),
            template: change.map_or("", |change| &change.pair.object().source),
            manager: finding.manager(),
            pinned_by: pin.key().map(str::to_owned),
            pin_proved: pin.key().map(|_| matches!(pin, Advice::Proved(_))),
            checksum: ruling.checksum().map(|(proof, hashed)| Checksum {
                proof,
                computed_at: hashed.computed_at.as_deref(),
                covers: hashed.covers.iter().map(Id::to_string).collect(),
                moved: hashed.moved.iter().map(|key| self.masker.text(key)).collect(),
                text: self.masker.reveals().then_some(&hashed.text),
            }),
            ignore_rule: change
                // No controller reads the rules file.
                .filter(|_| self.manager.is_none())
                .filter(|change| change.pair.object().role() != Role::Test && finding.suits_an_ignore_rule())
                .map(|change| rules_file::ignore_rule((change.id(), path, finding.concern()))),
        }
    }
}

fn secrecy_of(path: &Path, tree: &Value) -> Secrecy {
    let (secrecy, _) = path.0.iter().fold((Secrecy::default(), tree), |(secrecy, parent), step| {
        let position = parent.as_array().and_then(|items| step.nearest(items));
        match (step.key(), position) {
            (Some(key), _) => (secrecy.of_field(parent, key), &parent[key]),
            (None, Some(at)) => (secrecy.of_item(parent, at), &parent[at]),
            (None, None) => (secrecy, &Value::Null),
        }
    });
    secrecy
}

/// Findings are masked one at a time as they are written, so that many of them cost no more memory.
struct Entries<'a>(&'a Report<'a>);

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let report = self.0;
        out.collect_seq(report.assessment.findings().map(|(change, finding)| {
            let added = change.filter(|_| matches!(finding.ruling.why_real(), Some(WhyReal::Added(_))));
            let contents = added.map(|change| report.mask_object(change.id(), &change.pair.object().stored_tree()));
            Entry { contents, ..report.entry(change, finding) }
        }))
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
            map.serialize_entry("context", &self.target.context)?;
            map.serialize_entry("cluster", &self.target.cluster)?;
            map.serialize_entry("deployedRevision", &deployed.as_ref().map(|deployed| deployed.revision))?;
            map.serialize_entry("deployedChart", &deployed.as_ref().and_then(Release::chart_label))?;
            map.serialize_entry("renderedChart", &rendered.as_ref().and_then(Release::chart_label))?;
        }
        map.serialize_entry("findings", &Entries(self))?;
        map.serialize_entry("restarts", &Vec::from_iter(self.restarts().iter().map(|it| it.change.id().to_string())))?;
        map.serialize_entry(
            "needlessRestarts",
            &Vec::from_iter(self.needless_restarts().into_iter().map(Id::to_string)),
        )?;
        map.serialize_entry("held", &Vec::from_iter(self.held.iter().map(Id::to_string)))?;
        map.serialize_entry("kept", &self.fields(|outcome| *outcome == Outcome::Kept))?;
        map.serialize_entry("renewed", &self.fields(Outcome::is_renewed))?;
        map.serialize_entry("replaced", &self.fields(|outcome| matches!(outcome, Outcome::Replaced(_))))?;
        map.serialize_entry("changedCredentials", &self.changed_credentials())?;
        map.serialize_entry("stops", &self.stop_entries(Consequence::Stops))?;
        map.serialize_entry("allowed", &self.stop_entries(Consequence::Allowed))?;
        map.serialize_entry("carried", &self.carried())?;
        map.serialize_entry("refusals", &self.refusals())?;
        map.serialize_entry("staleCrds", &self.definitions.stale)?;
        map.serialize_entry("recorded", &self.records)?;
        map.serialize_entry("deleted", &Vec::from_iter(self.assessment.deleted().map(Id::to_string)))?;
        map.serialize_entry("hooks", &Vec::from_iter(self.assessment.hooks().iter().map(|(id, _)| id.to_string())))?;
        map.serialize_entry("warnings", &self.warnings())?;
        map.serialize_entry("notes", &self.notes)?;
        map.serialize_entry("secretsShown", &self.masker.reveals())?;
        if let Some(manager) = &self.manager {
            map.serialize_entry("manager", &manager.to_string())?;
        }
        if !self.cures.is_empty() {
            map.serialize_entry("cures", &self.cures)?;
        }
        if let Some(fingerprint) = &self.fingerprint {
            map.serialize_entry("fingerprint", fingerprint)?;
        }
        if let Some(error) = &self.error {
            map.serialize_entry("error", error)?;
        }
        map.end()
    }
}
