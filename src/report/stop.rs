//! The message of a stop. For each kind it says what would be lost, why, and how to keep it. How to let it go is last.

use super::Report;
use super::display::shell_word;
use super::kept::GeneratedField;
use crate::losses::{Consequence, Loss, LossCause};
use crate::manifest::{Address, Id, Path};
use crate::plan::refusal::Refusal;
use crate::random_values::{Fate, FateReason, Outcome};
use crate::verdict::rules_file;

pub const RENEW_VARIABLE: &str = "HELM_NOCHANGE_RENEW";
pub const ALLOW_VARIABLE: &str = "HELM_NOCHANGE_ALLOW";

/// Returns the setting of a variable that names these addresses in a release, ready to paste.
pub fn variable_for(variable: &str, release: &str, addresses: &[Address]) -> String {
    let entries = Vec::from_iter(addresses.iter().map(|address| format!("{release}={address}")));
    format!("{variable}={}", shell_word(&entries.join(",")))
}

/// The kinds of stop, in the order in which a message names them. The JSON has their names.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
enum Kind {
    Managed,
    Credential,
    ForgottenSecret,
    GeneratedSecret,
    InUse,
    Storage,
    Refused,
}

impl Kind {
    fn of(cause: &LossCause) -> Self {
        match cause {
            LossCause::Forgotten { .. } | LossCause::Ignored { .. } | LossCause::Unchecked(_) => Self::ForgottenSecret,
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
    /// Returns what stops the upgrade, with the ways on. It is masked already, and names objects as they are named.
    pub fn stop(&self) -> Option<String> {
        let fates = Vec::from_iter(self.fates.iter().filter(|fate| fate.stops()));
        let losses = Vec::from_iter(self.losses.iter().filter(|loss| loss.standing == Consequence::Stops));
        let mut lines = Vec::new();
        for kind in <Kind as strum::VariantArray>::VARIANTS.iter().copied() {
            let own = Vec::from_iter(losses.iter().copied().filter(|loss| Kind::of(&loss.cause) == kind));
            let (causes, advice): (Vec<String>, _) = match kind {
                Kind::Credential => {
                    let cause =
                        |fate: &&Fate| Some(format!("{}: {}", self.place(&fate.id, &fate.path), fate.reason()?));
                    (fates.iter().filter_map(cause).collect(), self.keeping_credentials(&fates))
                }
                _ => (own.iter().map(|loss| self.sentence(loss)).collect(), self.keeping(kind, &own)),
            };
            if !causes.is_empty() {
                lines.push(format!("{}{}:", if lines.is_empty() { "" } else { "Besides, " }, kind.heading()));
                lines.extend(causes.into_iter().map(|cause| format!("  {cause}")));
                lines.extend(advice);
            }
        }
        lines.extend(self.letting_go(&fates, &losses));
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    pub(super) fn place(&self, id: &Id, path: &Path) -> String {
        if path.is_empty() { self.label(id) } else { format!("{} {path}", self.label(id)) }
    }

    /// Returns the JSON's entries for what stops the upgrade, or for what a flag or rule has let go.
    pub(super) fn stop_entries(&self, standing: Consequence) -> Vec<GeneratedField> {
        let is_wanted = |fate: &&Fate| match fate.outcome {
            Outcome::Stops(_) => standing == Consequence::Stops,
            Outcome::Replaced(FateReason::Allowed(_)) => standing == Consequence::Allowed,
            _ => false,
        };
        let of_fates =
            self.fates.iter().filter(is_wanted).map(|fate| GeneratedField::of(fate).caused_by(Kind::Credential.into()));
        let of_losses = self.losses.iter().filter(|loss| loss.standing == standing).map(|loss| {
            let mut entry = GeneratedField::at(&loss.id, &loss.path).caused_by(Kind::of(&loss.cause).into());
            entry.reason = Some(self.why(loss));
            entry
        });
        of_fates.chain(of_losses).collect()
    }

    /// Returns the start of a `kubectl` command for the object's cluster and namespace.
    fn kubectl(&self, id: &Id) -> String {
        super::display::kubectl(self.target.context.as_deref(), &id.namespace)
    }

    fn on_object(&self, verb: &str, id: &Id) -> String {
        let group = if id.is_built_in() { String::new() } else { format!(".{}", id.group) };
        format!("{} {verb} {}{group} {}", self.kubectl(id), id.kind.to_lowercase(), shell_word(&id.name))
    }

    fn reading(&self, id: &Id, path: &Path) -> Option<String> {
        let ["data", key] = path.keys()[..] else { return None };
        let template = format!("{{{{index .data \"{key}\"{}}}}}", if id.is_secret() { " | base64decode" } else { "" });
        id.has_data().then(|| format!("{} -o go-template={}", self.on_object("get", id), shell_word(&template)))
    }

    fn annotating(&self, id: &Id) -> String {
        format!("{} helm.sh/resource-policy=keep --overwrite", self.on_object("annotate", id))
    }

    /// Returns the advice to give the deployed values, with the commands that print them.
    fn giving<'p>(&self, sentence: &str, places: impl Iterator<Item = (&'p Id, &'p Path)>) -> Vec<String> {
        match with_commands(&format!("{sentence} To see them:"), places.filter_map(|(id, path)| self.reading(id, path)))
        {
            none if none.is_empty() => vec![sentence.to_owned()],
            lines => lines,
        }
    }

    fn keeping_credentials(&self, fates: &[&Fate]) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some(failure) = self.copy_failure.as_ref().filter(|_| fates.iter().any(|fate| fate.lacks_log())) {
            lines.push("The plugin keeps a value by rendering a copy of the chart, and that failed:".into());
            lines.extend(failure.lines().map(|line| format!("  {line}")));
            lines.push("If that failure may be temporary, run this again.".into());
        }
        let places = fates.iter().map(|fate| (&fate.id, &fate.path));
        lines.extend(self.giving("To keep them, give the deployed values in your values.", places));
        if fates.iter().any(|fate| matches!(fate.reason(), Some(FateReason::NotFound | FateReason::TextChanges))) {
            lines.push("Or edit the live field to the chart's new text, with the deployed value in it.".into());
        }
        let release = self.assessment.facts.release_name();
        let rules =
            fates.iter().filter(|fate| fate.rule_helps).map(|it| rules_file::entry(release, &it.id, &it.path, &[]));
        lines.extend(rules_under("Or add to .nochange.yaml:", "keep", rules));
        lines
    }

    fn keeping(&self, kind: Kind, losses: &[&Loss]) -> Vec<String> {
        let facts = &self.assessment.facts;
        // Helm creates a hook anew, without an annotation that somebody has added.
        let becomes_hook = |id: &Id| facts.new.objects.iter().any(|hook| hook.id == *id && facts.applies(hook));
        let is_deleted = |id: &Id| self.assessment.deleted().any(|deleted| deleted == id) && !becomes_hook(id);
        let deleted = losses.iter().filter(|loss| is_deleted(&loss.id)).map(|loss| self.annotating(&loss.id));
        let has = |is_it: fn(&LossCause) -> bool| losses.iter().any(|loss| is_it(&loss.cause));
        let mut lines = Vec::new();
        match kind {
            Kind::Credential => {}
            Kind::Managed => {
                let editing = losses.iter().map(|loss| self.on_object("edit", &loss.id));
                lines.extend(with_commands(
                    "Make the change there instead, in Git if that is where it comes from, or with:",
                    editing,
                ));
            }
            Kind::ForgottenSecret => {
                if has(|cause| matches!(cause, LossCause::Ignored { .. })) {
                    lines.push("To keep them, give them under the keys that the new chart reads.".into());
                }
                if has(|cause| matches!(cause, LossCause::Forgotten { .. })) {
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
            Kind::GeneratedSecret => {
                if has(|cause| *cause == LossCause::GeneratedLeaves { is_generated_anew: false }) {
                    lines.extend(with_commands("To have Helm leave the object in the cluster, run:", deleted));
                }
                let sentence = if lines.is_empty() {
                    "To keep them, give the deployed values in your values."
                } else {
                    "Or give the deployed values in your values."
                };
                lines.extend(self.giving(sentence, losses.iter().map(|loss| (&loss.id, &loss.path))));
            }
            Kind::InUse => {
                lines.extend(with_commands("To have Helm leave the object in the cluster, run:", deleted));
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
            Kind::Storage => {
                lines.push(
                    "To keep the data in use, give the values under which the chart mounts the deployed claims.".into(),
                );
                let claims = losses.iter().filter(|it| {
                    it.id.kind != "StatefulSet" && it.cause != LossCause::ClaimBecomesHook && is_deleted(&it.id)
                });
                let sentence = "To have Helm at least leave the claim in the cluster, run:";
                lines.extend(with_commands(sentence, claims.map(|loss| self.annotating(&loss.id))));
            }
            Kind::Refused => lines.extend(self.clearing(losses)),
        }
        lines
    }

    /// Returns what clears each refusal. Deleting is no advice for an object that holds data.
    fn clearing(&self, losses: &[&Loss]) -> Vec<String> {
        let (mut lines, mut deletes) = (Vec::new(), Vec::new());
        for Loss { id, cause, .. } in losses {
            let holds_data = self.may_hold_data(id);
            match cause {
                LossCause::Refused(Refusal::Conflict(_)) => lines.push(match self.target.is_under_helmfile {
                    true => "To take those fields over, run helmfile with --sync-args=--force-conflicts".to_owned(),
                    false => "To take those fields over, add --force-conflicts".to_owned(),
                }),
                LossCause::Refused(Refusal::Immutable(_)) if !holds_data => deletes.push(self.deleting(id)),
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
        lines
    }

    /// Nothing shows what a controller removes with a custom resource, so that may hold data too.
    fn may_hold_data(&self, id: &Id) -> bool {
        const WITH_DATA: [&str; 5] =
            ["Secret", "PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition"];
        let live = self.assessment.facts.live_object(id);
        let takes_claims_along =
            live.is_some_and(|live| live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete");
        let leaves_storage = |loss: &Loss| loss.id == *id && Kind::of(&loss.cause) == Kind::Storage;
        !id.is_built_in()
            || WITH_DATA.contains(&&*id.kind)
            || (takes_claims_along && self.has_other_selector(id))
            || self.fates.iter().any(|fate| fate.id == *id && id.has_data())
            || self.losses.iter().any(leaves_storage)
    }

    fn has_other_selector(&self, id: &Id) -> bool {
        let mut changes = self.assessment.changes.iter().filter(|change| change.id() == id);
        changes.any(|change| change.findings.iter().any(|it| it.path().starts_with(&["spec", "selector"])))
    }

    /// The pods of a StatefulSet can go on running, if its new selector still finds them.
    fn deleting(&self, id: &Id) -> String {
        let cascade = if id.kind == "StatefulSet" && !self.has_other_selector(id) { " --cascade=orphan" } else { "" };
        format!("{}{cascade}", self.on_object("delete", id))
    }

    fn letting_go(&self, fates: &[&Fate], losses: &[&Loss]) -> Vec<String> {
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
            let (facts, allow) = (
                &self.assessment.facts,
                flags("--allow", ALLOW_VARIABLE, losses.iter().map(|it| (&it.id, &it.path)).collect()),
            );
            let revision = [("revision", facts.installed_revision().to_string())];
            let rules = losses.iter().map(|it| rules_file::entry(facts.release_name(), &it.id, &it.path, &revision));
            lines.push(format!("To go on all the same, {allow}"));
            lines.extend(rules_under("Or, for this one upgrade, add to .nochange.yaml:", "allow", rules));
        }
        lines
    }
}

fn rules_under(sentence: &str, list: &str, rules: impl Iterator<Item = String>) -> Vec<String> {
    let mut rules = Vec::from_iter(rules);
    rules.dedup();
    if rules.is_empty() {
        return Vec::new();
    }
    let lines = rules.iter().flat_map(|rule| rule.lines().map(str::to_owned));
    with_commands(sentence, [format!("{list}:")].into_iter().chain(lines))
}
