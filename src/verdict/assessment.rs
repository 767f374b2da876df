//! This module holds the judge's answer, and derives from it the verdict and what the upgrade would do: which pods
//! restart, which objects are deleted and which hooks run.

use std::collections::HashSet;

use serde::Serialize;

use super::case::Inputs;
use super::facts::{Facts, Question, RenderedBy, UpgradeOptions};
use super::finding::{Change, Finding};
use super::ruling::{ChurnCause, Rule, Ruling, WhyChanged, WhyReal};
use crate::manifest::patch::owning_release;
use crate::manifest::release::{ApplyMethod, Release};
use crate::manifest::workload::{PodTemplate, rolls_pods};
use crate::manifest::{Id, Manifest, Object, Role, flux};
use crate::mask::{Age, Masker};

/// The overall answer to whether an upgrade changes anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Nothing differs, apart from what is only noted.
    Identical,
    /// There are differences, but a rule excuses each of them, so the upgrade may be skipped.
    Spurious,
    /// Something counts as a change, or could not be ruled out, so the upgrade has to run.
    Real,
}

/// The judge's answer: everything that it found, together with the facts that it judged.
pub struct Assessment {
    pub facts: Facts,
    /// One entry for every object of either side, even if nothing was found about it. The objects of the new manifest
    /// come first, in its order, and the removed ones follow.
    pub changes: Vec<Change>,
    /// The findings that concern no single object, such as changed values or a `--force` flag.
    pub about_release: Vec<Finding>,
}

/// A workload whose pods the upgrade would replace.
pub struct Restart<'a> {
    pub change: &'a Change,
    /// The findings in the workload's pod template that cause the restart, whether they are excused or real.
    pub because: Vec<&'a Finding>,
}

/// The reason why the deletion of an object may surprise the user.
pub enum Deletion<'a> {
    /// The live object now belongs to another release, which has this name and namespace.
    OfRelease(&'a str, &'a str),
    /// The chart still renders the object, but now as a hook, so Helm deletes the regular object.
    BecomesHook,
}

impl Restart<'_> {
    /// Tells whether the pods would restart only for differences that are excused.
    pub fn is_needless(&self) -> bool {
        !self.because.iter().any(|finding| finding.is_real())
    }
}

impl Assessment {
    /// Returns the assessment of an upgrade that could not be judged. Its verdict is real, with `reason` as the only
    /// finding, because nothing is skipped without evidence.
    pub fn unverified(name: &str, namespace: &str, reason: String) -> Self {
        let facts = Facts {
            question: Question::Upgrade(UpgradeOptions {
                rendered_by: RenderedBy::Nothing,
                ..UpgradeOptions::default()
            }),
            rendered: Some(Release { name: name.to_owned(), namespace: namespace.to_owned(), ..Release::default() }),
            ..Facts::default()
        };
        Self {
            facts,
            changes: Vec::new(),
            about_release: vec![Finding::without_field(Ruling::Real(WhyReal::Unverified(reason)))],
        }
    }

    /// Returns every finding with the object that it is about. Findings about the release come first, with `None`.
    pub fn findings(&self) -> impl Iterator<Item = (Option<&Change>, &Finding)> {
        let about_objects =
            self.changes.iter().flat_map(|change| change.findings.iter().map(move |finding| (Some(change), finding)));
        self.about_release.iter().map(|finding| (None, finding)).chain(about_objects)
    }

    /// Shows `masker` every secret that a report of this assessment could contain, so that it can hide them.
    pub fn teach(&self, masker: &mut Masker) {
        self.facts.teach(masker);
        for (_, Finding { difference, .. }) in self.findings().filter(|(_, finding)| finding.is_real()) {
            if let Some(old) = &difference.old {
                masker.learn_age(old, Age::Old);
            }
            if let Some(new) = &difference.new {
                masker.learn_age(new, Age::New);
            }
        }
    }

    /// Tells whether any finding, about an object or about the release, satisfies `predicate`.
    pub fn any(&self, predicate: impl Fn(&Finding) -> bool) -> bool {
        self.findings().any(|(_, finding)| predicate(finding))
    }

    /// Returns the verdict that follows from the findings. One real finding is enough to make the upgrade real.
    pub fn verdict(&self) -> Verdict {
        if self.any(Finding::is_real) {
            Verdict::Real
        } else if self.any(|finding| !finding.is_note()) {
            Verdict::Spurious
        } else {
            Verdict::Identical
        }
    }

    /// Tells whether rendering the stored charts again could prove a checksum that is still unproved.
    ///
    /// This applies between two revisions that Flux deployed. Flux's post-renderer rewrites the YAML, so the stored
    /// manifests no longer have the text that the chart hashed.
    pub fn needs_chart_rerender(&self) -> bool {
        let is_readable_and_from_flux =
            |manifest: &Manifest| manifest.unreadable().next().is_none() && flux::has_labelled(manifest);
        let sides = [&self.facts.old, &self.facts.new];
        self.any(|finding| matches!(finding.ruling.why_changed(), Some(WhyChanged::Checksum(..))))
            && !self.any(|finding| finding.path().last_key().is_some_and(|key| flux::LABELS.contains(&key)))
            && sides
                .into_iter()
                .all(|side| is_readable_and_from_flux(side) && !side.objects.iter().any(|object| object.is_in_list()))
    }

    /// Returns the number of the next earlier revision, if reading it could show what a deployed checksum covers. The
    /// caller adds that revision to `Facts::earlier` and judges again.
    pub fn wants_revision(&self) -> Option<u32> {
        let oldest = self.facts.earlier.last().map_or(self.facts.installed(), |earlier| Some(&earlier.as_ref()?.0))?;
        let needs_earlier =
            |finding: &Finding| finding.ruling.checksum().is_some_and(|(_, hashed)| hashed.needs_earlier);
        self.any(needs_earlier).then(|| oldest.revision - 1)
    }

    /// Adds a reason why the release as a whole has to be upgraded, which makes the verdict real.
    pub fn made_real(mut self, why_real: WhyReal) -> Self {
        self.about_release.push(Finding::without_field(Ruling::Real(why_real)));
        self
    }

    /// Tells whether the user's values and the top chart's templates and defaults are known to be the stored ones.
    fn has_recorded_inputs(&self) -> bool {
        let inputs = Inputs::of(&self.facts);
        inputs.is_some_and(|inputs| inputs.same_values && inputs.same_chart == Some(true))
    }

    /// Tells whether the stored release has another chart, chart version or values than the upgrade would store.
    /// `--record` runs such an upgrade even if it is spurious.
    pub fn has_stale_record(&self) -> bool {
        let [old, new] = [&self.facts.newest, &self.facts.rendered].map(|release| {
            let metadata = &release.as_ref()?.chart.as_ref()?.metadata;
            Some((&metadata.name, &metadata.version, &metadata.app_version))
        });
        old.is_some() && new.is_some() && (old != new || !self.has_recorded_inputs())
    }

    /// Tells whether the upgrade would be skipped although the chart's default values differ from the stored ones. A
    /// later `--reuse-values` would then use the old defaults.
    pub fn leaves_stale_defaults(&self) -> bool {
        let is_stale = |(old, new): (&Release, &Release)| {
            old.chart
                .as_ref()
                .zip(new.chart.as_ref())
                .is_some_and(|(one, other)| !one.has_defaults_of(other, &old.values))
        };
        let sides = self.facts.installed().zip(self.facts.rendered.as_ref());
        self.facts.upgrade().is_some() && self.verdict() != Verdict::Real && sides.is_some_and(is_stale)
    }

    /// Returns the objects with a real finding in two lists: the main changes, and then the side effects.
    ///
    /// A side effect is an object that changes only because the upgrade generates its random values or times again. If
    /// nothing else is real, such objects are what the upgrade is about, and so they are the first list.
    pub fn real_changes(&self) -> [Vec<&Change>; 2] {
        let is_regenerated = |finding: &Finding| finding.is_volatile() && finding.ruling.checksum().is_none();
        let is_intended =
            |change: &&Change| change.findings.iter().any(|finding| finding.is_real() && !is_regenerated(finding));
        let intended: HashSet<&Id> = self.changes.iter().filter(is_intended).map(Change::id).collect();
        let has_no_intended_change = |id: &Id| !intended.contains(id);
        let is_side_effect = |finding: &Finding| match finding.ruling.checksum() {
            Some((_, hashed)) if !hashed.covers.is_empty() => {
                (finding.is_volatile() || hashed.cause == ChurnCause::CoveredObjectChanged)
                    && hashed.covers.iter().all(has_no_intended_change)
            }
            _ => finding.is_volatile(),
        };
        let real = self.changes.iter().filter(|change| change.is_real());
        let (side_effects, main_changes): (Vec<_>, Vec<_>) =
            real.partition(|change| change.findings.iter().filter(|finding| finding.is_real()).all(is_side_effect));
        if main_changes.is_empty() && !self.about_release.iter().any(Finding::is_real) {
            [side_effects, main_changes]
        } else {
            [main_changes, side_effects]
        }
    }

    /// Returns the objects that the upgrade would create but that exist already, each with the name and namespace of the
    /// release that owns it, if one does. Under `--take-ownership` there are none, because Helm adopts them.
    pub fn already_existing(&self) -> Vec<(&Id, Option<(&str, &str)>)> {
        let takes_over = self.facts.upgrade().is_some_and(|flags| flags.has("take-ownership"));
        if takes_over {
            return Vec::new();
        }
        let this_release = self.facts.rendered.as_ref().map(|release| (&*release.name, &*release.namespace));
        let added = self.facts.may_exist_already().into_iter();
        let owned = added.filter_map(|object| Some((&object.id, owning_release(self.facts.live_object(&object.id)?))));
        owned.filter(|(_, owner)| *owner != this_release).collect()
    }

    /// Tells whether server-side apply will meet a conflict in this object, because another field manager owns a field
    /// that has drifted and `--force-conflicts` is off.
    pub fn will_conflict(&self, id: &Id) -> bool {
        let mut findings = self.changes.iter().filter(|change| change.id() == id).flat_map(|change| &change.findings);
        self.facts.rendered.as_ref().is_some_and(|rendered| rendered.method() == ApplyMethod::ServerSide)
            && self.facts.upgrade().is_some_and(|flags| !flags.has("force-conflicts"))
            && findings.any(|finding| finding.is_drift() && finding.manager().is_some())
    }

    /// Returns the objects that the upgrade would delete although the user may not expect it, each with the reason.
    pub fn surprising_deletions(&self) -> Vec<(&Id, Deletion<'_>)> {
        let facts = &self.facts;
        let (Some(_), Some(release)) = (facts.upgrade(), &facts.rendered) else { return Vec::new() };
        let surprise = |object: &Object| {
            // Helm deletes an object that leaves the chart without checking which release owns it now.
            let owner = owning_release(facts.live_object(&object.id)?);
            let hook = facts.new.objects.iter().find(|new| new.id == object.id);
            match owner {
                _ if facts.outlives_the_release(object) && !hook.is_some_and(|hook| facts.applies(hook)) => None,
                Some((name, namespace)) if (name, namespace) != (&release.name, &release.namespace) => {
                    Some(Deletion::OfRelease(name, namespace))
                }
                _ => hook.map(|_| Deletion::BecomesHook),
            }
        };
        let removed = self.changes.iter().filter(|change| change.pair.new.is_none()).map(|change| change.pair.object());
        removed
            .filter(|object| object.role() == Role::Resource)
            .filter_map(|object| Some((&object.id, surprise(object)?)))
            .collect()
    }

    /// Returns the workloads whose pods the rendered manifest would replace, if it were applied as it is.
    pub fn restarts(&self) -> Vec<Restart<'_>> {
        self.changes.iter().filter_map(restart_of).collect()
    }

    /// Returns the objects that the upgrade would delete from the cluster. Hooks are not among them, and neither are
    /// objects that stay because of `helm.sh/resource-policy: keep`.
    pub fn deleted(&self) -> impl Iterator<Item = &Id> {
        let removed = self.changes.iter().filter(|change| change.pair.new.is_none() && !change.findings.is_empty());
        let objects = removed.map(|change| change.pair.object());
        objects
            .filter(|object| object.role() == Role::Resource && !self.facts.outlives_the_release(object))
            .map(|object| &object.id)
    }

    /// Returns the hooks that Helm runs if this upgrade or install goes ahead, each with the events that trigger it.
    pub fn hooks(&self) -> Vec<(&Id, Vec<&str>)> {
        let facts = &self.facts;
        if !facts.runs_hooks() {
            return Vec::new();
        }
        let ending = if facts.installed().is_some() { "-upgrade" } else { "-install" };
        let hooks = facts.new.objects.iter().map(|object| {
            (
                &object.id,
                Vec::from_iter(object.hook_events.iter().map(String::as_str).filter(|on| on.ends_with(ending))),
            )
        });
        hooks.filter(|(_, events)| !events.is_empty()).collect()
    }

    /// Tells whether workloads can be held, which means that they keep their deployed pod template so that their pods
    /// keep running. That needs a deployed revision to start from, and no `--recreate-pods`.
    pub fn allows_holding(&self) -> bool {
        self.facts.installed().is_some_and(Release::is_deployed)
            && self.facts.upgrade().is_some_and(|flags| !flags.has("recreate-pods"))
    }

    /// Tells whether nothing changes in the field but the time of the render, which the verdict excuses there.
    pub fn is_moved_by_time(&self, change: &Change, finding: &Finding) -> bool {
        let fields = self.facts.replay.iter().flat_map(|replay| &replay.moved_by_time);
        let mut fields = fields.filter(|(at, _)| std::ptr::eq(&self.changes[at.index()], change));
        !finding.is_drift() && fields.any(|(_, path)| path == finding.path())
    }

    /// Returns the file and line of each of the user's ignore rules that matched nothing.
    pub fn unused_rules(&self) -> Vec<String> {
        let ignored = self.findings().filter(|(_, finding)| finding.falls_under(Rule::Ignored));
        let places: Vec<_> =
            ignored.filter_map(|(change, finding)| Some((change?.id(), finding.path(), finding.concern()))).collect();
        self.facts.policy.rules.unused(self.facts.release_name(), &places)
    }
}

/// Returns the restart that a change causes, if it alters the pod template of a workload that then replaces its pods.
fn restart_of(change: &Change) -> Option<Restart<'_>> {
    let (_, new) = change.pair.both().filter(|(_, new)| new.role() == Role::Resource)?;
    let in_template = |finding: &&Finding| finding.alters_object() && finding.path().starts_with(&["spec", "template"]);
    let because: Vec<_> = change.findings.iter().filter(in_template).collect();
    if because.is_empty() {
        return None;
    }
    let tree = new.tree();
    (PodTemplate::of(&new.id, &tree).is_some() && rolls_pods(&new.id, &tree)).then_some(Restart { change, because })
}
