//! This module holds all the evidence that the judge has, as plain data, and answers simple questions about it.
//!
//! The new manifest is either Helm's own render or a *replay*. A replay is a render of a rewritten copy of the chart,
//! which logs its random calls and in which those calls are given the deployed values as their results.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::rules_file::Rules;
pub use crate::manifest::LiveObject;
use crate::manifest::manager::Manager;
use crate::manifest::release::{ApplyMethod, Chart, ListedRevision, Release, Status};
use crate::manifest::workload::{PodTemplate, mentions, rolls_pods};
use crate::manifest::{Id, Manifest, Object, Pair, Path, Role};
use crate::mask::{Age, Masker, may_have_secrets};
use crate::random_values::ReplayEvidence;

/// The evidence for one judgement. The caller fetches it beforehand, so that the judge needs no I/O.
#[derive(Clone, Default)]
pub struct Facts {
    pub question: Question,
    pub policy: Policy,
    /// The manifest of the old side, with its hooks. For an upgrade, it is that of the revision that Helm starts from.
    pub old: Manifest,
    /// The manifest of the new side, with its hooks. For an upgrade, it is Helm's render or a replay in its place.
    pub new: Manifest,
    /// The newest stored revision, whatever its status. When two stored releases are compared, it is the old side.
    pub newest: Option<Release>,
    /// The last deployed revision, if a later one has failed. Helm patches from it.
    pub base: Option<Release>,
    /// The release that the upgrade would store. When two stored releases are compared, it is the new side.
    pub rendered: Option<Release>,
    /// What the cluster answered for each object that was read. An object with no entry has not been read.
    pub live: HashMap<Id, LiveObject>,
    /// The server's answers to dry runs of the patches that the upgrade would send.
    pub patched: HashMap<Id, PatchResult>,
    /// The HorizontalPodAutoscalers of the namespaces in which someone has scaled a workload of the release.
    pub autoscalers: Vec<Value>,
    /// The revisions before the deployed one, the newest first, as far back as the judge has asked for them. `None`
    /// means that Helm has pruned that revision from the history.
    pub earlier: Vec<Option<(Release, Manifest)>>,
    /// What the log of the chart's copy shows. It is present only if `new` is a replay.
    pub replay: Option<ReplayEvidence>,
}

/// The kind of comparison that the judge is asked for, which says what the old and the new side are.
#[derive(Clone, Default)]
pub enum Question {
    /// The sides are two manifests that belong to no release.
    #[default]
    Manifests,
    /// The sides are two releases of one chart. Their objects have different names, so they are paired by template.
    Releases,
    /// The sides are two revisions of one release, and only their objects are compared.
    Revisions,
    /// The sides are the revisions before and after an upgrade that has run. The earlier revision's status and the
    /// stored values count too.
    PastUpgrade,
    /// The sides are the deployed release and what an upgrade with these options would make of it.
    Upgrade(UpgradeOptions),
}

/// The user's choices about what the judge looks at and what it may excuse.
#[derive(Clone, Default)]
pub struct Policy {
    /// The rules from the user's rules file.
    pub rules: Arc<Rules>,
    pub strictness: Strictness,
    /// The parts that the judge is told not to look at.
    pub left_out: Vec<OptionalPart>,
}

/// The choice of whether an excused difference still counts.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Strictness {
    /// A difference that a rule excuses does not count.
    #[default]
    Excusing,
    /// Every difference counts, even one that a rule excuses. `--strict` asks for this.
    Strict,
}

/// A part of the comparison that can be left out.
#[derive(Clone, Copy, PartialEq)]
pub enum OptionalPart {
    /// All hooks, including the chart's tests.
    Hooks,
    /// The hooks that `helm test` runs.
    Tests,
    /// The objects that leave the chart but stay in the cluster, because of `helm.sh/resource-policy: keep`.
    KeptObjects,
    /// The differences between the live objects and the deployed manifest.
    Drift,
}

/// The parts of an upgrade's command line that affect the verdict, and the way in which the upgrade was rendered.
#[derive(Clone, Default)]
pub struct UpgradeOptions {
    /// The switches that are on, such as `force` or `no-hooks`.
    pub switches: Vec<String>,
    /// The keys and values that `--labels` sets on the release record.
    pub labels: Vec<(String, String)>,
    /// The apply method that `--server-side` asks for, if it asks for a particular one.
    pub apply_method: Option<ApplyMethod>,
    /// True under `--wait=legacy`, with which Helm 4 uses the readiness checks of Helm 3.
    pub waits_as_helm_3: bool,
    pub values: StoredValues,
    pub rendered_by: RenderedBy,
    /// True if the chart has a default value that the deployed chart lacks. This is looked up only where it matters,
    /// which is for a render by `helm template` under `--reuse-values`.
    pub has_new_defaults: bool,
    /// True if `--force-conflicts` is on the command line, whether it is set to true or to false.
    pub sets_force_conflicts: bool,
}

/// The choice of whether a change of the user's stored values makes an upgrade real, even if no object changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum StoredValues {
    /// Changed values never count by themselves.
    Ignore,
    /// Changed values count, except under `--reset-values`.
    #[default]
    CountUnlessReset,
    /// Changed values always count.
    Count,
}

/// The way in which the new side was rendered, which limits what the render can prove.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum RenderedBy {
    /// Helm rendered it in a dry run of the upgrade itself.
    #[default]
    DryRun,
    /// `helm template` rendered it in place of a dry run, and so without the true revision number.
    Template,
    /// `helm template` rendered it after the dry run had failed. Such a render cannot support a skip.
    Fallback,
    /// `helm template` rendered it without asking the cluster anything.
    NoCluster,
    /// The tool that runs the plugin as its post-renderer rendered it, from a chart and values that the plugin does not
    /// see.
    Caller,
    /// Nothing was rendered, because the check broke off. The report holds just the reason.
    Nothing,
}

/// The API server's answer to a dry run of the patch that Helm would send for an object.
#[derive(Clone)]
pub enum PatchResult {
    /// The server accepts the patch, and would store this object.
    To(Value),
    /// The server finds the patched object invalid.
    Rejected,
    /// The dry run gave no usable answer, for this reason.
    Unknown(String),
}

impl UpgradeOptions {
    /// Tells whether a switch is on. Its name is given without the dashes, as in `no-hooks`.
    pub fn has(&self, switch: &str) -> bool {
        self.switches.iter().any(|on| on == switch)
    }

    /// Tells whether Helm renders with the deployed chart's defaults in place of the new chart's.
    pub fn reuses_defaults(&self) -> bool {
        self.has("reuse-values") && !self.has("reset-values")
    }
}

impl Policy {
    /// Tells whether the judge is to look at this part.
    pub fn covers(&self, part: OptionalPart) -> bool {
        !self.left_out.contains(&part)
    }

    /// Tells whether findings about this object count, or whether it belongs to a part that is left out.
    pub(super) fn includes(&self, pair: &Pair) -> bool {
        match pair.object().role() {
            Role::Hook => self.covers(OptionalPart::Hooks),
            Role::Test => self.covers(OptionalPart::Hooks) && self.covers(OptionalPart::Tests),
            Role::Resource => {
                self.covers(OptionalPart::KeptObjects) || pair.new.is_some() || !pair.object().has_keep_policy()
            }
        }
    }
}

impl Facts {
    /// Returns the facts for comparing two manifests, with no release and no cluster.
    pub fn of_manifests(old: Manifest, new: Manifest, policy: &Policy) -> Self {
        Self { old, new, policy: policy.clone(), ..Self::default() }
    }

    /// Returns the facts for comparing two releases by their stored manifests, with nothing read from the cluster.
    pub fn of_releases(question: Question, earlier: Release, later: Release, policy: &Policy) -> Self {
        let old = earlier.objects(None);
        let new = later.objects(Some(&old));
        Self { question, newest: Some(earlier), rendered: Some(later), ..Self::of_manifests(old, new, policy) }
    }

    /// Returns the upgrade's options, or `None` if the question is not about an upgrade that is yet to run.
    pub fn upgrade(&self) -> Option<&UpgradeOptions> {
        if let Question::Upgrade(upgrade) = &self.question { Some(upgrade) } else { None }
    }

    /// Tells whether the question is about an upgrade that was rendered in this way.
    pub fn is_rendered_by(&self, renderer: RenderedBy) -> bool {
        self.upgrade().is_some_and(|upgrade| upgrade.rendered_by == renderer)
    }

    /// Returns the revision that the upgrade starts from. Returns `None` if it installs the release afresh, or if the
    /// two sides are not revisions of one release.
    pub fn installed(&self) -> Option<&Release> {
        self.base.as_ref().or(self.newest.as_ref()).filter(|deployed| match self.question {
            Question::Releases => false,
            Question::Upgrade(_) => deployed.info.status != Status::Uninstalled,
            _ => true,
        })
    }

    /// Returns the number of the revision that the upgrade starts from, or 0 for an install.
    pub fn installed_revision(&self) -> u32 {
        self.installed().map_or(0, |release| release.revision)
    }

    /// Returns the controller that wrote the newest revision, if one did. Where there is no release record, the live
    /// objects have to show it.
    pub fn manager(&self) -> Option<Manager> {
        let newest = if self.upgrade().is_some() { &self.newest } else { &self.rendered };
        match newest {
            Some(newest) if newest.info.status == Status::Uninstalled => None,
            Some(newest) => Manager::of(newest, &newest.objects(Some(&self.old))),
            None => self.new.objects.iter().find_map(|object| Manager::of_live_object(self.live_object(&object.id)?)),
        }
    }

    /// Returns the newest revision as a list of the records shows it.
    pub fn listed(&self) -> Option<ListedRevision> {
        self.newest
            .as_ref()
            .map(|newest| ListedRevision { revision: newest.revision, stored_as: newest.stored_as.clone() })
    }

    /// Returns what to do about a release that Helm refuses to upgrade because its newest revision is pending.
    pub fn way_out_of_pending(&self) -> Option<String> {
        let pending = self.newest.as_ref().filter(|newest| newest.is_pending())?;
        let target = self.base.as_ref().unwrap_or(pending).revision;
        Some(format!(
            "revision {} is {}, so another operation is in progress, or was killed. If none is running, \
             `helm rollback {} {target} --namespace {}` frees the release. A rollback writes the values that revision \
             {target} recorded, also over a password that was changed by hand since",
            pending.revision, pending.info.status, pending.name, pending.stored_in
        ))
    }

    /// Tells whether a change of this field restarts pods that then pull a floating image, which is one whose tag may
    /// point to another build by now.
    pub fn pulls_anew_for(&self, object: &Object, path: &Path) -> bool {
        if object.role() != Role::Resource || !path.starts_with(&["spec", "template"]) {
            return false;
        }
        let tree = object.tree();
        // The live object is checked too. The server defaults the pull policy to `Always` for the tag `latest`, and
        // that policy stays when the tag changes.
        let mut templates = [Some(&tree), self.live_object(&object.id)].into_iter().flatten();
        rolls_pods(&object.id, &tree)
            && templates.any(|tree| PodTemplate::of(&object.id, tree).is_some_and(|it| it.floating_image().is_some()))
    }

    /// Tells whether Helm rendered an upgrade of the very revision that the plugin read. Only a dry run can show that
    /// it did not, so the answer is true for any other render.
    pub fn is_of_one_release(&self) -> bool {
        if !self.is_rendered_by(RenderedBy::DryRun) {
            return true;
        }
        match (&self.rendered, &self.newest) {
            (Some(new), Some(old)) if self.installed().is_some() => {
                new.revision == old.revision + 1 && new.first_deployed() == old.first_deployed()
            }
            (Some(new), None) => new.revision == 1,
            _ => true,
        }
    }

    /// Tells whether the chart's templates only print files that were rendered before, as in the charts that helmfile
    /// makes in order to patch a release.
    pub fn chart_is_prerendered(&self) -> bool {
        self.rendered.iter().flat_map(|rendered| &rendered.chart).any(Chart::is_prerendered)
    }

    /// Tells whether Helm leaves the object in the cluster when it is removed from the chart. Helm reads
    /// `helm.sh/resource-policy` from the live object, so the manifest's is used only if no live object is known.
    pub fn outlives_the_release(&self, object: &Object) -> bool {
        // A pre-upgrade hook with the same name replaces the object first, so Helm then reads the hook's policy.
        let runs_first = |hook: &&Arc<Object>| {
            hook.id == object.id && self.applies(hook) && hook.hook_events.iter().any(|event| event == "pre-upgrade")
        };
        if let Some(hook) = self.new.objects.iter().find(runs_first) {
            return hook.has_keep_policy();
        }
        let is_kept = |live: &Value| live["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep";
        self.live_object(&object.id).map_or_else(|| object.has_keep_policy(), is_kept)
    }

    /// Returns the name that the `release` key of the user's rules is matched against. Returns `None` if there is no
    /// release, or if two different releases are compared.
    pub fn release_name(&self) -> Option<&str> {
        if matches!(self.question, Question::Releases) {
            return None;
        }
        self.rendered.as_ref().map(|release| &*release.name)
    }

    /// Tells whether the live objects are compared with the deployed manifest.
    pub fn watches_drift(&self) -> bool {
        self.upgrade().is_some()
            && self.policy.covers(OptionalPart::Drift)
            && self.installed().is_some_and(Release::is_deployed)
    }

    /// Returns the deployed objects whose loss or change in the cluster is drift. These are all regular objects, and
    /// the hooks that a workload needs.
    pub fn watched(&self) -> Vec<&Object> {
        let hooks = self.old.objects.iter().map(Arc::as_ref).filter(|object| self.is_needed_hook(object));
        if self.watches_drift() { self.old.resources().into_iter().chain(hooks).collect() } else { Vec::new() }
    }

    /// Tells whether this is an upgrade that runs its hooks, and the policy does not leave hooks out.
    pub fn runs_hooks(&self) -> bool {
        self.policy.covers(OptionalPart::Hooks) && self.upgrade().is_some_and(|flags| !flags.has("no-hooks"))
    }

    /// Tells whether the upgrade sends the object to the cluster, as a regular object or as a hook that it runs.
    pub fn applies(&self, object: &Object) -> bool {
        object.role() == Role::Resource || (object.is_applied_by_upgrade() && self.runs_hooks())
    }

    /// Tells whether this is a hook that stays in the cluster, that this upgrade would create again, and that a
    /// workload refers to.
    fn is_needed_hook(&self, hook: &Object) -> bool {
        let refers_to_it = |object: &&Object| {
            let tree = if object.canonical.contains(&hook.id.name) { object.tree() } else { Value::Null };
            match PodTemplate::of(&object.id, &tree) {
                Some(template) => template.mentions(&hook.id),
                None => !object.id.is_built_in() && mentions(&tree["spec"], &hook.id.name),
            }
        };
        let is_created = hook.role() == Role::Hook && self.applies(hook);
        is_created
            && !hook.id.feeds_no_pod()
            && hook.outlives_its_run()
            && self.old.resources().iter().any(refers_to_it)
    }

    /// Returns the hooks that only an install runs, and that an upgrade adds to the release.
    pub fn new_install_hooks(&self) -> Vec<&Object> {
        let is_new = |hook: &&Object| self.old.objects.iter().all(|old| old.id != hook.id);
        let hooks = self.new.objects.iter().map(Arc::as_ref).filter(|object| object.runs_only_at_install());
        if self.upgrade().is_some() && self.installed().is_some() { hooks.filter(is_new).collect() } else { Vec::new() }
    }

    /// Returns the objects that are new to the release, if `--take-ownership` lets the upgrade adopt existing ones and
    /// drift is looked at. Otherwise it returns none.
    pub fn may_take_over(&self) -> Vec<&Object> {
        let takes_ownership =
            self.policy.covers(OptionalPart::Drift) && self.upgrade().is_some_and(|flags| flags.has("take-ownership"));
        if takes_ownership { self.new.resources_beyond(&self.old) } else { Vec::new() }
    }

    /// Returns the objects that are new to the release, if it matters whether the cluster has them. It does if Helm
    /// refused the dry run, perhaps because of them, or if the upgrade may adopt them.
    pub fn may_exist_already(&self) -> Vec<&Object> {
        if self.is_rendered_by(RenderedBy::Fallback) {
            self.new.resources_beyond(&self.old)
        } else {
            self.may_take_over()
        }
    }

    /// Shows `masker` every secret that the facts contain, so that it can hide them in any output.
    pub fn teach(&self, masker: &mut Masker) {
        let (mut seen, mut learned) = (HashSet::new(), Vec::new());
        for (manifest, release, age) in [(&self.old, &self.newest, Age::Old), (&self.new, &self.rendered, Age::New)] {
            for object in manifest.objects.iter().filter(|object| seen.insert(Arc::as_ptr(object))) {
                masker.add_public(&object.id.name);
                // The schema in a CRD may describe password fields, but it contains no passwords.
                if object.id.kind != "CustomResourceDefinition" && may_have_secrets(&object.canonical) {
                    masker.learn(&object.tree(), age);
                }
                let masks = self.policy.rules.masks(self.release_name(), &object.id);
                if !masks.is_empty() {
                    let tree = object.stored_tree();
                    for (_, value) in masks.within(&mut Path::default(), &tree) {
                        masker.add_all(value, age);
                    }
                }
            }
            let base = if age == Age::Old { self.base.as_ref() } else { None };
            for release in release.iter().chain(base) {
                masker.add_public(&release.name);
                let newest = self.rendered.as_ref().map(|newest| newest.values.clone()).unwrap_or_default();
                masker.learn_downloaded(&release.values.clone().into(), &newest.into(), age);
                for values in release.chart.iter().map(|chart| &chart.values).chain([&release.values]) {
                    if !learned.contains(&values) {
                        masker.learn(&values.clone().into(), age);
                        learned.push(values);
                    }
                }
            }
        }
        let live = self.live.keys().filter(|id| id.is_secret()).filter_map(|id| self.live_object(id));
        for secret in live {
            masker.learn(&json!({"kind": "Secret", "data": secret["data"]}), Age::Old);
        }
        if let Some(replay) = &self.replay {
            for (secret, age) in &replay.secrets {
                masker.add(secret.as_bytes(), *age);
            }
        }
    }

    /// Returns the object as the cluster has it. Returns `None` if it is missing, unreadable or has not been read.
    pub fn live_object(&self, id: &Id) -> Option<&Value> {
        self.live.get(id)?.object()
    }
}
