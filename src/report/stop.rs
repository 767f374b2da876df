//! This module writes the message of an upgrade that stops. For each kind of stop it says what would be lost, why, and
//! how to keep it. How to accept the loss and go on comes last.
//!
//! Stops have two sources. A *fate* says what becomes of a generated credential, and stops the upgrade if that cannot
//! be kept. A *loss* is anything else that the upgrade would lose, such as a forgotten secret or a volume.

use super::Report;
use super::display::shell_word;
use super::kept::FieldEntry;
use crate::losses::{Consequence, Loss, LossCause};
use crate::manifest::{Address, Id, Path};
use crate::plan::refusal::Refusal;
use crate::random_values::{Fate, FateReason, Outcome};
use crate::verdict::rules_file;

/// The environment variable that takes the place of `--renew` under helmfile.
pub const RENEW_VARIABLE: &str = "HELM_NOCHANGE_RENEW";
/// The environment variable that takes the place of `--allow` under helmfile.
pub const ALLOW_VARIABLE: &str = "HELM_NOCHANGE_ALLOW";

/// Returns the setting of a variable that names these addresses in a release, ready to paste.
pub fn variable_for(variable: &str, release: &str, addresses: &[Address]) -> String {
    let entries = Vec::from_iter(addresses.iter().map(|address| format!("{release}={address}")));
    format!("{variable}={}", shell_word(&entries.join(",")))
}

/// The kinds of stop, in the order in which a message names them. The JSON has their names.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum StopKind {
    Managed,
    Credential,
    ForgottenSecret,
    GeneratedSecret,
    InUse,
    Storage,
    Refused,
}

impl StopKind {
    /// Returns the kind of stop for a loss. That is never `Credential`, which is the kind for fates.
    fn of(cause: &LossCause) -> Self {
        match cause {
            LossCause::Forgotten { .. } | LossCause::NoLongerRead { .. } | LossCause::Unchecked(_) => {
                Self::ForgottenSecret
            }
            LossCause::GeneratedLeaves { .. } => Self::GeneratedSecret,
            LossCause::InUse(_) | LossCause::Namespace | LossCause::Definition(_) => Self::InUse,
            LossCause::ClaimReplaced { .. }
            | LossCause::ClaimBecomesHook
            | LossCause::TemplateLeaves
            | LossCause::ClaimUnmounted(_)
            | LossCause::ClaimDeleted => Self::Storage,
            LossCause::Refused(_) => Self::Refused,
            LossCause::Managed(_) => Self::Managed,
        }
    }

    /// Returns the words that follow "the upgrade stops, because" for this kind.
    fn heading(self) -> &'static str {
        match self {
            Self::Managed => "a controller would undo it",
            Self::Credential => "it would replace credentials that cannot be kept",
            Self::ForgottenSecret => "it would lose secrets that the deployed revision was given",
            Self::GeneratedSecret => "it would lose secrets that the chart once generated",
            Self::InUse => "it would delete something that is in use",
            Self::Storage => "it would leave storage behind",
            Self::Refused => "Helm would fail halfway",
        }
    }
}

/// Returns a sentence with its commands below it, or nothing if there are none.
fn with_commands(sentence: &str, commands: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = Vec::from_iter(commands.into_iter().map(|command| format!("  {command}")));
    lines.dedup();
    if !lines.is_empty() {
        lines.insert(0, sentence.to_owned());
    }
    lines
}

impl Report<'_> {
    /// Returns what stops the upgrade and how to go on, or `None` if nothing stops it. The text is masked already, and
    /// must not be masked again as an error, since that could hide the names of objects.
    pub fn stop_message(&self) -> Option<String> {
        let fates = Vec::from_iter(self.fates.iter().filter(|fate| fate.stops()));
        let losses = Vec::from_iter(self.losses.iter().filter(|loss| loss.consequence == Consequence::Stops));
        let mut lines = Vec::new();
        for kind in <StopKind as strum::VariantArray>::VARIANTS.iter().copied() {
            let of_kind = Vec::from_iter(losses.iter().copied().filter(|loss| StopKind::of(&loss.cause) == kind));
            let (causes, advice): (Vec<String>, _) = match kind {
                StopKind::Credential => {
                    let cause =
                        |fate: &&Fate| Some(format!("{}: {}", self.place(&fate.id, &fate.path), fate.reason()?));
                    (fates.iter().filter_map(cause).collect(), self.advice_for_credentials(&fates))
                }
                _ => (
                    of_kind.iter().map(|loss| self.loss_sentence(loss)).collect(),
                    self.advice_for_losses(kind, &of_kind),
                ),
            };
            if !causes.is_empty() {
                lines.push(format!("{}{}:", if lines.is_empty() { "" } else { "Besides, " }, kind.heading()));
                lines.extend(causes.into_iter().map(|cause| format!("  {cause}")));
                lines.extend(advice);
            }
        }
        lines.extend(self.advice_to_go_on(&fates, &losses));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    /// Names a field with its object, or the object alone if `path` is empty.
    pub(super) fn place(&self, id: &Id, path: &Path) -> String {
        if path.is_empty() { self.label(id) } else { format!("{} {path}", self.label(id)) }
    }

    /// Returns the JSON's entries for what stops the upgrade (`Consequence::Stops`), or for what a flag or rule has
    /// allowed (`Consequence::Allowed`).
    pub(super) fn stop_entries(&self, consequence: Consequence) -> Vec<FieldEntry> {
        let is_wanted = |fate: &&Fate| match fate.outcome {
            Outcome::Stops(_) => consequence == Consequence::Stops,
            Outcome::Replaced(FateReason::Allowed(_)) => consequence == Consequence::Allowed,
            _ => false,
        };
        let of_fates =
            self.fates.iter().filter(is_wanted).map(|fate| FieldEntry::of(fate).caused_by(StopKind::Credential.into()));
        let of_losses = self.losses.iter().filter(|loss| loss.consequence == consequence).map(|loss| {
            let mut entry = FieldEntry::at(&loss.id, &loss.path).caused_by(StopKind::of(&loss.cause).into());
            entry.reason = Some(self.loss_reason(loss));
            entry
        });
        of_fates.chain(of_losses).collect()
    }

    /// Returns the start of a `kubectl` command for the object's cluster and namespace.
    fn kubectl(&self, id: &Id) -> String {
        super::display::kubectl(self.target.context.as_deref(), &id.namespace)
    }

    /// Returns a `kubectl` command that applies `verb` to the object.
    fn object_command(&self, verb: &str, id: &Id) -> String {
        let group = if id.is_built_in() { String::new() } else { format!(".{}", id.group) };
        format!("{} {verb} {}{group} {}", self.kubectl(id), id.kind.to_lowercase(), shell_word(&id.name))
    }

    /// Returns the command that prints a key of a Secret or ConfigMap, decoded. Returns `None` for any other field.
    fn read_command(&self, id: &Id, path: &Path) -> Option<String> {
        let ["data", key] = path.keys()[..] else { return None };
        let template = format!("{{{{index .data \"{key}\"{}}}}}", if id.is_secret() { " | base64decode" } else { "" });
        id.has_data().then(|| format!("{} -o go-template={}", self.object_command("get", id), shell_word(&template)))
    }

    /// Returns the command that annotates the live object so that Helm does not delete it.
    fn annotate_command(&self, id: &Id) -> String {
        format!("{} helm.sh/resource-policy=keep --overwrite", self.object_command("annotate", id))
    }

    /// Returns the advice to give the deployed values, with the commands that print them.
    fn advice_to_give_values<'p>(
        &self,
        sentence: &str,
        places: impl Iterator<Item = (&'p Id, &'p Path)>,
    ) -> Vec<String> {
        let commands = places.filter_map(|(id, path)| self.read_command(id, path));
        let lines = with_commands(&format!("{sentence} To see them:"), commands);
        if lines.is_empty() { vec![sentence.to_owned()] } else { lines }
    }

    /// Returns the lines that say how to keep the generated credentials which stop the upgrade.
    fn advice_for_credentials(&self, fates: &[&Fate]) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(failure) = &self.copy_failure
            && fates.iter().any(|fate| fate.lacks_log())
        {
            lines.push("The plugin keeps a value by rendering a copy of the chart, and that failed:".into());
            lines.extend(failure.lines().map(|line| format!("  {line}")));
            lines.push("If that failure may be temporary, run this again.".into());
        }
        let places = fates.iter().map(|fate| (&fate.id, &fate.path));
        lines.extend(self.advice_to_give_values("To keep them, give the deployed values in your values.", places));
        if fates.iter().any(|fate| matches!(fate.reason(), Some(FateReason::NotFound | FateReason::TextChanges))) {
            lines.push("Or edit the live field to the chart's new text, with the deployed value in it.".into());
        }
        let release = self.assessment.facts.release_name();
        let rules = fates
            .iter()
            .filter(|fate| fate.rule_helps)
            .map(|fate| rules_file::entry(release, &fate.id, &fate.path, &[]));
        lines.extend(rules_under("Or add to .nochange.yaml:", "keep", rules));
        lines
    }

    /// Returns the lines that say how to avoid these losses, which are all of this kind.
    fn advice_for_losses(&self, kind: StopKind, losses: &[&Loss]) -> Vec<String> {
        let facts = &self.assessment.facts;
        // Annotating an object that becomes a hook does not help: Helm creates a hook anew, without that annotation.
        let becomes_hook = |id: &Id| facts.new.objects.iter().any(|hook| hook.id == *id && facts.applies(hook));
        let is_deleted = |id: &Id| self.assessment.deleted().any(|deleted| deleted == id) && !becomes_hook(id);
        let keep_commands =
            losses.iter().filter(|loss| is_deleted(&loss.id)).map(|loss| self.annotate_command(&loss.id));
        let has_cause = |is_wanted: fn(&LossCause) -> bool| losses.iter().any(|loss| is_wanted(&loss.cause));
        let mut lines = Vec::new();
        match kind {
            StopKind::Credential => {}
            StopKind::Managed => {
                let editing = losses.iter().map(|loss| self.object_command("edit", &loss.id));
                lines.extend(with_commands(
                    "Make the change there instead, in Git if that is where it comes from, or with:",
                    editing,
                ));
            }
            StopKind::ForgottenSecret => {
                if has_cause(|cause| matches!(cause, LossCause::NoLongerRead { .. })) {
                    lines.push("To keep them, give them under the keys that the new chart reads.".into());
                }
                if has_cause(|cause| matches!(cause, LossCause::Forgotten { .. })) {
                    let context = self.target.context.iter().map(|it| format!(" --kube-context {}", shell_word(it)));
                    let (context, namespace) = (String::from_iter(context), shell_word(&facts.old.namespace));
                    let command = format!(
                        "helm{context} -n {namespace} get values {} --revision {}",
                        shell_word(self.name()),
                        facts.installed_revision()
                    );
                    lines.extend(with_commands(
                        "To keep them, give those values again. To see the deployed ones:",
                        [command],
                    ));
                }
            }
            StopKind::GeneratedSecret => {
                if has_cause(|cause| *cause == LossCause::GeneratedLeaves { is_generated_anew: false }) {
                    lines.extend(with_commands("To have Helm leave the object in the cluster, run:", keep_commands));
                }
                let sentence = if lines.is_empty() {
                    "To keep them, give the deployed values in your values."
                } else {
                    "Or give the deployed values in your values."
                };
                lines.extend(self.advice_to_give_values(sentence, losses.iter().map(|loss| (&loss.id, &loss.path))));
            }
            StopKind::InUse => {
                lines.extend(with_commands("To have Helm leave the object in the cluster, run:", keep_commands));
                if losses.iter().any(|loss| loss.path.is_empty() && becomes_hook(&loss.id)) {
                    lines.push(
                        "To keep an object that becomes a hook, give it `helm.sh/resource-policy: keep` in the chart."
                            .into(),
                    );
                }
                if losses.iter().any(|loss| !loss.path.is_empty()) {
                    lines.push("To keep a key, give the values under which the chart renders it.".into());
                }
            }
            StopKind::Storage => {
                lines.push(
                    "To keep the data in use, give the values under which the chart mounts the deployed claims.".into(),
                );
                let claims = losses.iter().filter(|loss| {
                    loss.id.kind != "StatefulSet" && loss.cause != LossCause::ClaimBecomesHook && is_deleted(&loss.id)
                });
                let sentence = "To have Helm at least leave the claim in the cluster, run:";
                lines.extend(with_commands(sentence, claims.map(|loss| self.annotate_command(&loss.id))));
            }
            StopKind::Refused => lines.extend(self.advice_for_refusals(losses)),
        }
        lines
    }

    /// Returns the lines that say how to get past each refusal of the API server. They never advise deleting an object
    /// that may hold data.
    fn advice_for_refusals(&self, losses: &[&Loss]) -> Vec<String> {
        let (mut lines, mut deletes) = (Vec::new(), Vec::new());
        for Loss { id, cause, .. } in losses {
            let holds_data = self.may_hold_data(id);
            match cause {
                LossCause::Refused(Refusal::Conflict(_)) => lines.push(if self.target.is_under_helmfile {
                    "To take those fields over, run helmfile with --sync-args=--force-conflicts".to_owned()
                } else {
                    "To take those fields over, add --force-conflicts".to_owned()
                }),
                LossCause::Refused(Refusal::Immutable(_)) if !holds_data => deletes.push(self.delete_command(id)),
                LossCause::Refused(Refusal::Immutable(_)) => lines.push(format!(
                    "Deleting {} could lose its data, so give the values under which that field stays as it is deployed.",
                    self.label(id)
                )),
                _ => lines.push("Correct the chart or the values, so that the API server accepts the object.".to_owned()),
            }
        }
        lines.sort();
        lines.dedup();
        lines.extend(with_commands("To have the upgrade create the object anew, delete it first:", deletes));
        if losses.iter().any(|loss| self.changes_spec(&loss.id, "volumeClaimTemplates")) {
            lines.push(
                "The claims that exist keep their size and class. To make one larger, edit that claim itself.".into(),
            );
        }
        lines
    }

    /// Tells whether deleting the object could lose data. Every custom resource counts, since nothing shows what its
    /// controller removes with it.
    fn may_hold_data(&self, id: &Id) -> bool {
        const WITH_DATA: [&str; 5] =
            ["Secret", "PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"];
        let live = self.assessment.facts.live_object(id);
        let takes_claims_along =
            live.is_some_and(|live| live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete");
        let leaves_storage = |loss: &Loss| loss.id == *id && StopKind::of(&loss.cause) == StopKind::Storage;
        !id.is_built_in()
            || WITH_DATA.contains(&&*id.kind)
            || (takes_claims_along && self.changes_spec(id, "selector"))
            || self.fates.iter().any(|fate| fate.id == *id && id.has_data())
            || self.losses.iter().any(leaves_storage)
    }

    /// Tells whether the object has a finding under this field of its `spec`.
    fn changes_spec(&self, id: &Id, field: &str) -> bool {
        let mut changes = self.assessment.changes.iter().filter(|change| change.id() == id);
        changes.any(|change| change.findings.iter().any(|it| it.path().starts_with(&["spec", field])))
    }

    /// Returns the command that deletes the object. It leaves a StatefulSet's pods running if the selector stays the
    /// same, since the new StatefulSet then finds them.
    fn delete_command(&self, id: &Id) -> String {
        let cascade =
            if id.kind == "StatefulSet" && !self.changes_spec(id, "selector") { " --cascade=orphan" } else { "" };
        format!("{}{cascade}", self.object_command("delete", id))
    }

    /// Returns the lines that say how to accept the losses, with `--renew`, `--allow` or a rule. Under helmfile they
    /// give variables in place of the flags.
    fn advice_to_go_on(&self, fates: &[&Fate], losses: &[&Loss]) -> Vec<String> {
        let flags = |flag: &str, variable: &str, places: Vec<(&Id, &Path)>| {
            let mut addresses = Vec::from_iter(places.iter().map(|(id, path)| Address::of(id, path)));
            addresses.dedup();
            if self.target.is_under_helmfile {
                return format!("run helmfile with {}", variable_for(variable, self.name(), &addresses));
            }
            format!(
                "add{}",
                String::from_iter(addresses.iter().map(|it| format!(" {flag} {}", shell_word(&it.to_string()))))
            )
        };
        let mut lines = Vec::new();
        if !fates.is_empty() {
            let renew = flags("--renew", RENEW_VARIABLE, fates.iter().map(|fate| (&fate.id, &fate.path)).collect());
            lines.push(format!("To replace the credentials with new ones, {renew}"));
        }
        if !losses.is_empty() {
            let facts = &self.assessment.facts;
            let allow = flags("--allow", ALLOW_VARIABLE, losses.iter().map(|loss| (&loss.id, &loss.path)).collect());
            let revision = [("revision", facts.installed_revision().to_string())];
            let rules = losses.iter().map(|it| rules_file::entry(facts.release_name(), &it.id, &it.path, &revision));
            lines.push(format!("To go on all the same, {allow}"));
            lines.extend(rules_under("Or, for this one upgrade, add to .nochange.yaml:", "allow", rules));
        }
        lines
    }
}

/// Returns the sentence with these rules below it, under the key `list` of the rules file. Returns nothing if there are
/// no rules.
fn rules_under(sentence: &str, list: &str, rules: impl Iterator<Item = String>) -> Vec<String> {
    let mut rules = Vec::from_iter(rules);
    rules.dedup();
    if rules.is_empty() {
        return Vec::new();
    }
    let lines = rules.iter().flat_map(|rule| rule.lines().map(str::to_owned));
    with_commands(sentence, [format!("{list}:")].into_iter().chain(lines))
}
