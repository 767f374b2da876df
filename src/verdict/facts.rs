//! All the evidence that the judge has, as plain data.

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

#[derive(Clone, Default)]
pub struct Facts {
    pub question: Question,
    pub policy: Policy,
    pub old: Manifest,
    pub new: Manifest,
    /// The newest stored revision, whatever its status.
    pub deployed: Option<Release>,
    /// The last deployed revision, if a later one has failed. Helm patches from it.
    pub base: Option<Release>,
    pub rendered: Option<Release>,
    pub live: HashMap<Id, LiveObject>,
    /// The server's answers to dry runs of the patches that the upgrade would send.
    pub patched: HashMap<Id, PatchResult>,
    /// The HorizontalPodAutoscalers in the cluster, where someone has scaled a workload.
    pub autoscalers: Vec<Value>,
    /// The revisions before the deployed one, as far as they were asked for, the newest first. `None` is pruned.
    pub earlier: Vec<Option<(Release, Manifest)>>,
    /// If `new` is a replay of the chart: what its log shows.
    pub replay: Option<ReplayEvidence>,
}

/// What the two sides are.
#[derive(Clone, Default)]
pub enum Question {
    #[default]
    Manifests,
    /// Two releases of one chart, whose objects have other names.
    Releases,
    /// The objects of two revisions of one release.
    Revisions,
    /// An upgrade that has run. The earlier revision's status and the stored values count too.
    PastUpgrade,
    Upgrade(UpgradeOptions),
}

/// What the user asks to be looked at, and to be excused.
#[derive(Clone, Default)]
pub struct Policy {
    pub rules: Arc<Rules>,
    pub strictness: Strictness,
    pub left_out: Vec<OptionalPart>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Strictness {
    #[default]
    Excusing,
    Strict,
}

#[derive(Clone, Copy, PartialEq)]
pub enum OptionalPart {
    Hooks,
    Tests,
    /// Objects that leave the chart but stay in the cluster, by `helm.sh/resource-policy: keep`.
    KeptObjects,
    Drift,
}

/// The parts of an upgrade's command line that bear on the verdict, and how it was rendered.
#[derive(Clone, Default)]
pub struct UpgradeOptions {
    /// The switches that are on, such as `force` or `no-hooks`.
    pub switches: Vec<String>,
    pub labels: Vec<(String, String)>,
    pub apply_method: Option<ApplyMethod>,
    /// `--wait=legacy`.
    pub waits_as_helm_3: bool,
    pub values: StoredValues,
    pub rendered_by: RenderedBy,
    /// Whether the chart has a default that the deployed chart lacks. It is looked for only where that matters.
    pub has_new_defaults: bool,
    /// Whether `--force-conflicts` is given, as true or as false.
    pub names_conflicts: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum StoredValues {
    Ignore,
    #[default]
    CountUnlessReset,
    Count,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum RenderedBy {
    #[default]
    DryRun,
    Template,
    /// `helm template`, after the dry run failed.
    Fallback,
    /// `helm template`, which asks the cluster nothing.
    NoCluster,
    /// The tool that runs the plugin as its post-renderer, from a chart and values that the plugin does not see.
    Caller,
    /// The check broke off, and the report holds just the reason.
    Nothing,
}

#[derive(Clone)]
pub enum PatchResult {
    To(Value),
    /// The server takes the object for invalid once it is patched.
    Rejected,
    Unknown(String),
}

impl UpgradeOptions {
    pub fn has(&self, switch: &str) -> bool {
        self.switches.iter().any(|on| on == switch)
    }

    /// Tells whether Helm renders with the deployed chart's defaults in place of the new chart's.
    pub fn reuses_defaults(&self) -> bool {
        self.has("reuse-values") && !self.has("reset-values")
    }
}

impl Policy {
    pub fn covers(&self, part: OptionalPart) -> bool {
        !self.left_out.contains(&part)
    }

    pub(super) fn includes(&self, pair: &Pair) -> bool {
        match pair.object().role() {
            Role::Hook => self.covers(OptionalPart::Hooks),
            Role::Test => self.covers(OptionalPart::Hooks) && self.covers(OptionalPart::Tests),
            Role::Resource => self.covers(OptionalPart::KeptObjects) || pair.new.is_some() || !pair.object().is_kept(),
        }
    }
}

impl Facts {
    pub fn of_manifests(old: Manifest, new: Manifest, policy: &Policy) -> Self {
        Self { old, new, policy: policy.clone(), ..Self::default() }
    }

    pub fn of_releases(question: Question, earlier: Release, later: Release, policy: &Policy) -> Self {
        let old = earlier.objects(None);
        let new = later.objects(Some(&old));
        Self { question, deployed: Some(earlier), rendered: Some(later), ..Self::of_manifests(old, new, policy) }
    }

    pub fn upgrade(&self) -> Option<&UpgradeOptions> {
        if let Question::Upgrade(upgrade) = &self.question { Some(upgrade) } else { None }
    }

    pub fn is_rendered_by(&self, renderer: RenderedBy) -> bool {
        self.upgrade().is_some_and(|upgrade| upgrade.rendered_by == renderer)
    }

    /// The revision that an upgrade starts from, unless it installs the release afresh.
    pub fn installed(&self) -> Option<&Release> {
        self.base.as_ref().or(self.deployed.as_ref()).filter(|deployed| match self.question {
            Question::Releases => false,
            Question::Upgrade(_) => deployed.info.status != Status::Uninstalled,
            _ => true,
        })
    }

    /// The number of that revision, or 0 for an install.
    pub fn installed_revision(&self) -> u32 {
        self.installed().map_or(0, |release| release.revision)
    }

    /// Returns the controller that wrote the newest revision. Where there is no record, the live objects have to show it.
    pub fn manager(&self) -> Option<Manager> {
        let newest = if self.upgrade().is_some() { &self.deployed } else { &self.rendered };
        match newest {
            Some(newest) if newest.info.status == Status::Uninstalled => None,
            Some(newest) => Manager::of(newest, &newest.objects(Some(&self.old))),
            None => self.new.objects.iter().find_map(|object| Manager::of_live_object(self.live_object(&object.id)?)),
        }
    }

    /// Returns the newest revision as a list of the records shows it.
    pub fn listed(&self) -> Option<ListedRevision> {
        self.deployed.as_ref().map(|it| ListedRevision { revision: it.revision, stored_as: it.stored_as.clone() })
    }

    /// Returns what to do about a release that Helm refuses to upgrade because its newest revision is pending.
    pub fn way_out_of_pending(&self) -> Option<String> {
        let pending = self.deployed.as_ref().filter(|newest| newest.is_pending())?;
        let target = self.base.as_ref().unwrap_or(pending).revision;
        Some(format!(
            "revision {} is {}, so another operation is in progress, or was killed. If none is running, \
             `helm rollback {} {target} --namespace {}` frees the release. A rollback writes the values that revision \
             {target} recorded, also over a password that was changed by hand since",
            pending.revision, pending.info.status, pending.name, pending.stored_in
        ))
    }

    /// Tells whether a change of this field restarts pods that then pull a floating image.
    pub fn pulls_anew_for(&self, object: &Object, path: &Path) -> bool {
        if object.role() != Role::Resource || !path.starts_with(&["spec", "template"]) {
            return false;
        }
        let tree = object.tree();
        // The server sets the pull policy once, and it outlives the tag `latest` that it was set for.
        let mut templates = [Some(&tree), self.live_object(&object.id)].into_iter().flatten();
        rolls_pods(&object.id, &tree)
            && templates.any(|tree| PodTemplate::of(&object.id, tree).is_some_and(|it| it.floating_image().is_some()))
    }

    /// Whether Helm rendered an upgrade of the very revision that the plugin read.
    pub fn is_of_one_release(&self) -> bool {
        match (self.rendered.as_ref().filter(|_| self.is_rendered_by(RenderedBy::DryRun)), &self.deployed) {
            (Some(new), Some(old)) if self.installed().is_some() => {
                new.revision == old.revision + 1 && new.first_deployed() == old.first_deployed()
            }
            (Some(new), None) => new.revision == 1,
            _ => true,
        }
    }

    pub fn chart_is_prerendered(&self) -> bool {
        self.rendered.iter().flat_map(|rendered| &rendered.chart).any(Chart::is_prerendered)
    }

    /// Whether Helm leaves the object in the cluster when it leaves the chart. Helm asks the live object.
    pub fn outlives_the_release(&self, object: &Object) -> bool {
        // A hook of its name that runs first takes its place, and Helm then asks that.
        let runs_first = |hook: &&Arc<Object>| {
            hook.id == object.id && self.applies(hook) && hook.hook_events.iter().any(|event| event == "pre-upgrade")
        };
        if let Some(hook) = self.new.objects.iter().find(runs_first) {
            return hook.is_kept();
        }
        let policy = |live: &Value| live["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep";
        self.live_object(&object.id).map_or_else(|| object.is_kept(), policy)
    }

    /// The name by which the rules file knows the release.
    pub fn release_name(&self) -> Option<&str> {
        self.rendered.as_ref().filter(|_| !matches!(self.question, Question::Releases)).map(|release| &*release.name)
    }

    /// Whether the live objects are compared with the deployed manifest.
    pub fn watches_drift(&self) -> bool {
        self.upgrade().is_some()
            && self.policy.covers(OptionalPart::Drift)
            && self.installed().is_some_and(Release::is_deployed)
    }

    /// The deployed objects whose loss or change in the cluster is drift.
    pub fn watched(&self) -> Vec<&Object> {
        let hooks = self.old.objects.iter().map(Arc::as_ref).filter(|object| self.is_needed_hook(object));
        if self.watches_drift() { self.old.resources().into_iter().chain(hooks).collect() } else { Vec::new() }
    }

    pub fn runs_hooks(&self) -> bool {
        self.policy.covers(OptionalPart::Hooks) && self.upgrade().is_some_and(|flags| !flags.has("no-hooks"))
    }

    pub fn applies(&self, object: &Object) -> bool {
        object.role() == Role::Resource || (object.is_applied_by_upgrade() && self.runs_hooks())
    }

    /// A hook that stays in the cluster, that this upgrade would create again, and that a workload refers to.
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
        if self.upgrade().and(self.installed()).is_some() { hooks.filter(is_new).collect() } else { Vec::new() }
    }

    /// The objects that are new to the release, if the upgrade may take existing ones over.
    pub fn may_take_over(&self) -> Vec<&Object> {
        let takes =
            self.policy.covers(OptionalPart::Drift) && self.upgrade().is_some_and(|flags| flags.has("take-ownership"));
        if takes { self.new.resources_beyond(&self.old) } else { Vec::new() }
    }

    /// The objects that are new to the release, if it matters whether the cluster has them.
    pub fn may_exist_already(&self) -> Vec<&Object> {
        if self.is_rendered_by(RenderedBy::Fallback) {
            self.new.resources_beyond(&self.old)
        } else {
            self.may_take_over()
        }
    }

    /// Shows `masker` every secret that the facts hold.
    pub fn teach(&self, masker: &mut Masker) {
        let (mut seen, mut learned) = (HashSet::new(), Vec::new());
        for (manifest, release, age) in [(&self.old, &self.deployed, Age::Old), (&self.new, &self.rendered, Age::New)] {
            for object in manifest.objects.iter().filter(|object| seen.insert(Arc::as_ptr(object))) {
                masker.add_public(&object.id.name);
                // A schema speaks of passwords, and holds none.
                if object.id.kind != "CustomResourceDefinition" && may_have_secrets(&object.canonical) {
                    masker.learn(&object.tree(), age);
                }
                let masks = self.policy.rules.masks(self.release_name(), &object.id);
                if !masks.is_empty() {
                    let tree = object.stored_tree();
                    masks.within(&mut Path::default(), &tree).iter().for_each(|(_, value)| masker.add_all(value, age));
                }
            }
            for release in release.iter().chain(self.base.iter().filter(|_| age == Age::Old)) {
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
        live.for_each(|secret| masker.learn(&json!({"kind": "Secret", "data": secret["data"]}), Age::Old));
        self.replay
            .iter()
            .flat_map(|replay| &replay.secrets)
            .for_each(|(secret, age)| masker.add(secret.as_bytes(), *age));
    }

    pub fn live_object(&self, id: &Id) -> Option<&Value> {
        self.live.get(id)?.object()
    }
}
