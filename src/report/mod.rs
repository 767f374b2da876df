//! This module writes the result of a check as text, JSON, Markdown or in helm-diff's formats. It only reports: the
//! verdict comes from `verdict`, and the edits of an upgrade from `plan`.
//!
//! A [`Report`] holds the assessment together with what the upgrade would keep, hold and lose. This file defines it,
//! masks its values and writes its JSON. The other files are these:
//!
//! - `text`, `explain`, `comment` and `helm_diff` each write a report in one form. All Markdown for a report is written
//!   from its line of JSON, which `checked` reads back and `details` lays out.
//! - `summary`, `advice`, `kept`, `credentials`, `effects`, `losses`, `stop` and `warnings` make the sentences and
//!   lists that those forms share.
//! - `review` compares a report with the lines that were reviewed.
//! - `history`, `audit`, `lint` and `pin` write the results of the commands `history`, `lint` and `pin`, with the help
//!   of `managed` and `snippets`.
//! - `display`, `markdown` and `target` are small helpers.
//!
//! A *fate* is what becomes of a generated credential: it is kept, it is replaced, or it stops the upgrade. A workload
//! is *held* if it keeps its deployed pod template, so that its pods do not restart. *The copy* is a rewritten copy of
//! the chart that logs its random calls.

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
use advice::PinningKey;
pub use checked::{FailOn, ReportLine};
pub use display::{kubectl, printable, shell_word};
use snippets::Snippet;
pub use stop::{ALLOW_VARIABLE, RENEW_VARIABLE, variable_for};
pub use target::ClusterTarget;

/// The `schemaVersion` of all JSON that the plugin writes. Keys and values may be added without raising it.
pub const SCHEMA_VERSION: u32 = 1;
/// The note for a skip that leaves other default values on record than the chart has now.
const STALE_NOTE: &str = "the chart's default values differ from those on record, and a later --reuse-values will use the old ones; --record stores the new ones";

/// The result of one check, with all that is needed to write it in any form. Serializing it gives the JSON that
/// docs/report.schema.json describes.
pub struct Report<'a> {
    assessment: &'a Assessment,
    masker: Masker,
    /// A cache of the object that was last shown, with its old and its new tree. The place of a field in those trees
    /// says whether it is a secret.
    trees: RefCell<Option<(Arc<Object>, [Value; 2])>>,
    /// The secrets in the values of the deployed revision. They are looked for on first use.
    given_secrets: OnceCell<HashSet<String>>,
    pub verdict: Verdict,
    pub target: ClusterTarget,
    /// The workloads that keep their pod template.
    pub held: Vec<Id>,
    /// What becomes of each generated credential.
    fates: Vec<Fate>,
    /// What the upgrade would lose, whether or not that stops it.
    losses: Vec<Loss>,
    /// The masked error with which the copy of the chart failed to render, if it did.
    copy_failure: Option<String>,
    /// The fields that a controller has set: those whose live value the upgrade keeps, and those that it sets back.
    carried: ControllerFields,
    /// What the API server answered to dry runs of the upgrade's writes.
    refusals: Refusals,
    /// How the CRDs under the chart's `crds/` compare with the cluster's.
    crds: CrdComparison,
    /// True if a spurious upgrade runs all the same under `--record`, to update the release's record.
    records: bool,
    /// True if plain Helm will run the upgrade, as with the shim alone, so that the edits which the user asked for are
    /// not made.
    is_unedited: bool,
    /// The result of the search for values keys that pin generated fields. It is `None` if no search was made.
    pub pinning: Option<&'a Pinning>,
    /// Remarks that are printed last, and are less urgent than warnings.
    pub notes: Vec<String>,
    /// The masked error with which the command failed, if it did.
    pub error: Option<String>,
    /// The hash of the upgrade's real changes, by which a deploy finds its line in a review.
    pub fingerprint: Option<String>,
    /// The controller that manages the release, such as Flux, if there is one.
    manager: Option<Manager>,
    /// The steps that end a controller's needless upgrades. Only `explain` fills this in.
    cures: Vec<Snippet>,
}

/// A finding as it is shown, with its values masked. It is one entry of `findings` in the JSON.
#[serde_with::skip_serializing_none]
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FindingEntry<'a> {
    #[serde(skip)]
    finding: &'a Finding,
    object: String,
    namespace: Option<&'a str>,
    path: String,
    real: bool,
    /// The name of the rule that excuses the finding, or else of the reason why it is real.
    rule: &'static str,
    reason: String,
    old: Option<Value>,
    new: Option<Value>,
    /// The whole object, if the upgrade adds it. Only the JSON has this.
    contents: Option<Value>,
    cause: Option<ChurnCause>,
    cure: Option<String>,
    /// The template file that renders the object.
    #[serde(skip_serializing_if = "str::is_empty")]
    template: &'a str,
    /// The field manager that wrote the live value, if the finding is about drift.
    manager: Option<&'a str>,
    /// The values key that takes the place of the generated value.
    pinned_by: Option<String>,
    /// True if a render proved `pinned_by`, and false if that key was only read from the template.
    pin_proved: Option<bool>,
    checksum: Option<ChecksumEntry<'a>>,
    /// A rule for `.nochange.yaml` that would ignore this finding, if one is suitable.
    ignore_rule: Option<String>,
}

/// What a finding's entry says about the text behind a checksum.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct ChecksumEntry<'a> {
    /// How the plugin proved that the hashed text has no real change. It is `None` if there is no proof.
    proof: Option<Proof>,
    /// The template file and line of the call that computes the checksum.
    computed_at: Option<&'a str>,
    /// The objects that the hashed text consists of.
    covers: Vec<String>,
    /// The keys of the hashed lines that differ from the deployed ones.
    moved: Vec<String>,
    /// The hashed text itself, which is given only under `--show-secrets`.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
}

impl<'a> Report<'a> {
    /// Returns a report on the assessment alone. The `add_` methods add the plan, the losses and the rest. `masker` has
    /// to know the assessment's secrets already.
    pub fn new(assessment: &'a Assessment, masker: Masker) -> Self {
        const TEMPLATE_NOTE: &str = "rendered by `helm template`, which always renders revision 1";
        let rendered_by = assessment.facts.upgrade().map(|upgrade| upgrade.rendered_by);
        let by_template =
            !matches!(rendered_by, None | Some(RenderedBy::DryRun | RenderedBy::Caller | RenderedBy::Nothing));
        let mut notes = Vec::new();
        if by_template {
            notes.push(TEMPLATE_NOTE.to_owned());
        }
        if assessment.leaves_stale_defaults() {
            notes.push(STALE_NOTE.to_owned());
        }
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
            crds: CrdComparison::default(),
            records: false,
            is_unedited: false,
            pinning: None,
            error: None,
            fingerprint: None,
            manager: assessment.facts.manager(),
            cures: Vec::new(),
            notes,
        }
    }

    /// Adds the error with which the copy of the chart failed to render, as a note and for the message of a stop.
    pub fn add_copy_failure(&mut self, failure: &str) {
        let failure = self.masker.message(failure);
        let line = Vec::from_iter(failure.split_whitespace()).join(" ");
        self.notes.push(format!("the plugin could not find out what the chart generates, because {line}"));
        self.copy_failure = Some(failure);
    }

    /// Tells whether the report is about an upgrade that has already run, which decides the tense of its sentences.
    fn is_past(&self) -> bool {
        matches!(self.assessment.facts.question, Question::PastUpgrade)
    }

    /// Returns the new release, or else the deployed one. Returns `None` if only two manifests are compared.
    fn release(&self) -> Option<&'a Release> {
        self.assessment.facts.rendered.as_ref().or(self.assessment.facts.newest.as_ref())
    }

    /// Returns the release's name, which is empty if there is no release.
    fn name(&self) -> &'a str {
        self.release().map_or("", |release| &release.name)
    }

    /// Returns the object's name as `Kind/name`, followed by its namespace if that is not the release's.
    fn label(&self, id: &Id) -> String {
        let elsewhere = id.namespace != self.assessment.facts.new.namespace && !id.namespace.is_empty();
        if elsewhere { format!("{id} in {}", id.namespace) } else { id.to_string() }
    }

    /// Returns the objects that have at least one finding, real or not.
    fn changes(&self) -> impl Iterator<Item = &'a Change> {
        self.assessment.changes.iter().filter(|change| !change.findings.is_empty())
    }

    /// Returns how secret the finding's field is by its place, in the old object and in the new one.
    fn secrecies(&self, change: &'a Change, finding: &Finding) -> [Secrecy; 2] {
        let mut cached = self.trees.borrow_mut();
        cached.take_if(|(known, _)| !Arc::ptr_eq(known, change.pair.object()));
        let sides = [&change.pair.old, &change.pair.new].map(|side| side.as_ref().unwrap_or(change.pair.object()));
        let (_, trees) =
            cached.get_or_insert_with(|| (change.pair.object().clone(), sides.map(|side| side.stored_tree())));
        trees.each_ref().map(|tree| secrecy_of(finding.path(), tree))
    }

    /// Returns the finding's old and new value, masked. A side that lacks the field gives `None`.
    fn masked_values(&self, change: &'a Change, finding: &Finding) -> [Option<Value>; 2] {
        let (Difference { path, old, new }, secrecies) = (&finding.difference, self.secrecies(change, finding));
        [(old, secrecies[0]), (new, secrecies[1])]
            .map(|(value, secrecy)| Some(self.mask(change.id(), path, secrecy, value.as_ref()?)))
    }

    /// Returns a masked copy of the value at `path`. The `mask:` rules of the user's rules file are applied too.
    fn mask(&self, id: &Id, path: &Path, secrecy: Secrecy, value: &Value) -> Value {
        let (facts, mut shown) = (&self.assessment.facts, self.masker.value(secrecy, value));
        if self.masker.reveals() {
            return shown;
        }
        let masked_by_rules = facts.policy.rules.masks(facts.release_name(), id).within(&mut path.clone(), value);
        for (pointer, scalar) in masked_by_rules {
            let text = scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
            if let Some(field) = shown.pointer_mut(&pointer) {
                *field = self.masker.stand_in(&text).into();
            }
        }
        shown
    }

    /// Returns a masked copy of a whole object.
    fn mask_object(&self, id: &Id, tree: &Value) -> Value {
        self.mask(id, &Path::default(), Secrecy::default(), tree)
    }

    /// Returns the finding's old and new value as they are shown: masked, or under `--show-secrets` with a Secret's
    /// data decoded.
    fn shown_values(&self, change: &'a Change, finding: &Finding) -> [Option<Value>; 2] {
        let (id, path) = (change.id(), finding.path());
        let decodes = self.masker.reveals() && id.is_secret() && matches!(path.keys()[..], ["data", _]);
        let decoded = |value: Value| if decodes && value.is_string() { id.text_at(path, &value).into() } else { value };
        self.masked_values(change, finding).map(|value| value.map(decoded))
    }

    /// Returns the values key that pins this generated field. It comes from the search for pins if one was made, and
    /// else from the template's text.
    fn key_that_pins(&self, object: &Object, path: &Path) -> PinningKey {
        let read_from_template =
            || pinning_key(&self.assessment.facts.replay.as_ref()?.templates, &object.source, path.last_key()?);
        match self.pinning {
            Some(pinning) => pinning.key_of(&object.id, path).map_or(PinningKey::NoKey, PinningKey::Proved),
            None => read_from_template().map_or(PinningKey::NoKey, PinningKey::Untried),
        }
    }

    /// Returns the finding as it is shown. `change` is `None` for a finding about the release as a whole.
    fn entry(&self, change: Option<&'a Change>, finding: &'a Finding) -> FindingEntry<'a> {
        let (path, ruling) = (finding.path(), &finding.ruling);
        let [old, new] = change.map(|change| self.shown_values(change, finding)).unwrap_or_default();
        let pin = match change {
            Some(change) if finding.is_volatile() && ruling.checksum().is_none() => {
                self.key_that_pins(change.pair.object(), path)
            }
            _ => PinningKey::NoKey,
        };
        // No controller reads the rules file, so a managed release is offered no rule.
        let ignore_rule = if let Some(change) = change
            && self.manager.is_none()
            && change.pair.object().role() != Role::Test
            && finding.suits_an_ignore_rule()
        {
            Some(rules_file::ignore_rule((change.id(), path, finding.concern())))
        } else {
            None
        };
        FindingEntry {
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
            pin_proved: pin.key().map(|_| matches!(pin, PinningKey::Proved(_))),
            checksum: ruling.checksum().map(|(proof, hashed)| ChecksumEntry {
                proof,
                computed_at: hashed.computed_at.as_deref(),
                covers: hashed.covers.iter().map(Id::to_string).collect(),
                moved: hashed.moved.iter().map(|key| self.masker.text(key)).collect(),
                text: self.masker.reveals().then_some(&hashed.text),
            }),
            ignore_rule,
        }
    }
}

/// Returns how secret the field at `path` is, judged by the keys and items that lead to it in `tree`.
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

/// The list of a report's findings in the JSON. Each is masked only as it is written, so that many findings take no
/// more memory than one.
struct FindingEntries<'a>(&'a Report<'a>);

impl Serialize for FindingEntries<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let report = self.0;
        out.collect_seq(report.assessment.findings().map(|(change, finding)| {
            let contents = match (change, finding.ruling.why_real()) {
                (Some(change), Some(WhyReal::Added(_))) => {
                    Some(report.mask_object(change.id(), &change.pair.object().stored_tree()))
                }
                _ => None,
            };
            FindingEntry { contents, ..report.entry(change, finding) }
        }))
    }
}

impl Serialize for Report<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("schemaVersion", &SCHEMA_VERSION)?;
        map.serialize_entry("verdict", &self.verdict)?;
        let Facts { newest: deployed, rendered, .. } = &self.assessment.facts;
        if let Some(release) = self.release() {
            map.serialize_entry("release", &release.name)?;
            map.serialize_entry("namespace", &release.namespace)?;
            map.serialize_entry("context", &self.target.context)?;
            map.serialize_entry("cluster", &self.target.cluster)?;
            map.serialize_entry("deployedRevision", &deployed.as_ref().map(|deployed| deployed.revision))?;
            map.serialize_entry("deployedChart", &deployed.as_ref().and_then(Release::chart_label))?;
            map.serialize_entry("renderedChart", &rendered.as_ref().and_then(Release::chart_label))?;
        }
        map.serialize_entry("findings", &FindingEntries(self))?;
        map.serialize_entry("restarts", &Vec::from_iter(self.restarts().iter().map(|it| it.change.id().to_string())))?;
        map.serialize_entry(
            "needlessRestarts",
            &Vec::from_iter(self.needless_restarts().into_iter().map(Id::to_string)),
        )?;
        map.serialize_entry("held", &Vec::from_iter(self.held.iter().map(Id::to_string)))?;
        map.serialize_entry("kept", &self.fate_entries(|outcome| *outcome == Outcome::Kept))?;
        map.serialize_entry("renewed", &self.fate_entries(Outcome::is_renewed))?;
        map.serialize_entry("replaced", &self.fate_entries(|outcome| matches!(outcome, Outcome::Replaced(_))))?;
        map.serialize_entry("changedCredentials", &self.changed_credentials())?;
        map.serialize_entry("stops", &self.stop_entries(Consequence::Stops))?;
        map.serialize_entry("allowed", &self.stop_entries(Consequence::Allowed))?;
        map.serialize_entry("carried", &self.carried_entries())?;
        map.serialize_entry("refusals", &self.refusal_entries())?;
        map.serialize_entry("staleCrds", &self.crds.stale)?;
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
