//! The judge's answer, and what follows from it.

use std::collections::HashSet;

use serde::Serialize;

use super::case::Inputs;
use super::facts::{Facts, Question, RenderedBy, UpgradeOptions};
use super::finding::{Change, Finding};
use super::ruling::{ChurnCause, Rule, Ruling, WhyChanged, WhyReal};
use crate::manifest::release::{ApplyMethod, Release};
use crate::manifest::workload::{PodTemplate, rolls_pods};
use crate::manifest::{Id, Manifest, Object, Role, flux};
use crate::mask::{Age, Masker};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Identical,
    Spurious,
    Real,
}

pub struct Assessment {
    pub facts: Facts,
    /// Every object of either side, those without findings too.
    pub changes: Vec<Change>,
    pub about_release: Vec<Finding>,
}

/// A workload whose pods the upgrade would replace, with the findings in its pod template.
pub struct Restart<'a> {
    pub change: &'a Change,
    pub because: Vec<&'a Finding>,
}

/// Why a deletion may come as a surprise.
pub enum Deletion<'a> {
    /// The object now belongs to the release of this name and namespace.
    OfRelease(&'a str, &'a str),
    BecomesHook,
}

impl Restart<'_> {
    pub fn is_needless(&self) -> bool {
        !self.because.iter().any(|finding| finding.is_real())
    }
}

impl Assessment {
    /// An upgrade that could not be judged is real.
    pub fn of_doubt(name: &str, namespace: &str, reason: String) -> Self {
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
            about_release: vec![Finding::whole(Ruling::Real(WhyReal::Unverified(reason)))],
        }
    }

    pub fn findings(&self) -> impl Iterator<Item = (Option<&Change>, &Finding)> {
        let about_objects =
            self.changes.iter().flat_map(|change| change.findings.iter().map(move |finding| (Some(change), finding)));
        self.about_release.iter().map(|finding| (None, finding)).chain(about_objects)
    }

    /// Shows `masker` every secret that a report could hold.
    pub fn teach(&self, masker: &mut Masker) {
        self.facts.teach(masker);
        for (_, Finding { difference, .. }) in self.findings().filter(|(_, finding)| finding.is_real()) {
            difference.old.iter().for_each(|old| masker.learn_age(old, Age::Old));
            difference.new.iter().for_each(|new| masker.learn_age(new, Age::New));
        }
    }

    pub fn any(&self, is_it: impl Fn(&Finding) -> bool) -> bool {
        self.findings().any(|(_, finding)| is_it(finding))
    }

    pub fn verdict(&self) -> Verdict {
        match (self.any(Finding::is_real), self.any(|finding| !finding.is_note())) {
            (true, _) => Verdict::Real,
            (false, true) => Verdict::Spurious,
            (false, false) => Verdict::Identical,
        }
    }

    /// Whether a checksum is unproved between two revisions whose text Flux wrote anew.
    pub fn wants_charts_text(&self) -> bool {
        let is_whole = |manifest: &Manifest| manifest.unreadable().next().is_none() && flux::has_labelled(manifest);
        let sides = [&self.facts.old, &self.facts.new];
        self.any(|finding| matches!(finding.ruling.why_changed(), Some(WhyChanged::Checksum(..))))
            && !self.any(|finding| finding.path().last_key().is_some_and(|key| flux::LABELS.contains(&key)))
            && sides.into_iter().all(|side| is_whole(side) && !side.objects.iter().any(|object| object.is_in_list()))
    }

    /// The earlier revision that could show what a deployed digest stands for.
    pub fn wants_revision(&self) -> Option<u32> {
        let oldest = self.facts.earlier.last().map_or(self.facts.installed(), |earlier| Some(&earlier.as_ref()?.0))?;
        let is_open = |finding: &Finding| finding.ruling.checksum().is_some_and(|(_, hashed)| hashed.needs_earlier);
        self.any(is_open).then(|| oldest.revision - 1)
    }

    pub fn made_real(mut self, ground: WhyReal) -> Self {
        self.about_release.push(Finding::whole(Ruling::Real(ground)));
        self
    }

    fn has_recorded_inputs(&self) -> bool {
        let inputs = Inputs::of(&self.facts);
        inputs.is_some_and(|inputs| inputs.same_values && inputs.same_chart == Some(true))
    }

    /// Whether the release has another chart, another version of it or other values on record than the upgrade's.
    pub fn has_stale_record(&self) -> bool {
        let [old, new] = [&self.facts.deployed, &self.facts.rendered].map(|release| {
            let metadata = &release.as_ref()?.chart.as_ref()?.metadata;
            Some((&metadata.name, &metadata.version, &metadata.app_version))
        });
        old.is_some() && new.is_some() && (old != new || !self.has_recorded_inputs())
    }

    /// Whether a skip leaves other default values on record than the chart has now.
    pub fn leaves_stale_defaults(&self) -> bool {
        let is_stale = |(old, new): (&Release, &Release)| {
            old.chart
                .as_ref()
                .zip(new.chart.as_ref())
                .is_some_and(|(one, other)| !one.has_defaults_of(other, &old.values))
        };
        let sides = self.facts.upgrade().and(self.facts.installed()).zip(self.facts.rendered.as_ref());
        self.verdict() != Verdict::Real && sides.is_some_and(is_stale)
    }

    /// The objects that really change, and then those that change only because the upgrade draws their values anew.
    /// If nothing else changes, those are what it is about.
    pub fn real_changes(&self) -> [Vec<&Change>; 2] {
        let is_drawn = |finding: &Finding| finding.is_volatile() && finding.ruling.checksum().is_none();
        let is_meant = |change: &&Change| change.findings.iter().any(|finding| finding.is_real() && !is_drawn(finding));
        let meant: HashSet<&Id> = self.changes.iter().filter(is_meant).map(Change::id).collect();
        let only_drawn = |id: &Id| !meant.contains(id);
        let rides_along = |finding: &Finding| match finding.ruling.checksum() {
            Some((_, hashed)) if !hashed.covers.is_empty() => {
                (finding.is_volatile() || hashed.cause == ChurnCause::CoveredObjectChanged)
                    && hashed.covers.iter().all(only_drawn)
            }
            _ => finding.is_volatile(),
        };
        let real = self.changes.iter().filter(|change| change.is_real());
        let (riders, own): (Vec<_>, Vec<_>) =
            real.partition(|change| change.findings.iter().filter(|finding| finding.is_real()).all(rides_along));
        if own.is_empty() && !self.about_release.iter().any(Finding::is_real) { [riders, own] } else { [own, riders] }
    }

    /// The objects that the upgrade would create but that exist already, each with the release that owns it.
    pub fn in_the_way(&self) -> Vec<(&Id, Option<&str>)> {
        let takes_over = self.facts.upgrade().is_some_and(|flags| flags.has("take-ownership"));
        let live = self.facts.may_exist_already().into_iter().filter(|_| !takes_over);
        let live = live.filter_map(|object| Some((&object.id, self.facts.live_object(&object.id)?)));
        let owned = live.map(|(id, live)| (id, live["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str()));
        owned.filter(|(_, owner)| *owner != self.facts.release_name()).collect()
    }

    /// Whether server-side apply will meet a drifted field of the object that another manager owns.
    pub fn will_conflict(&self, id: &Id) -> bool {
        let mut findings = self.changes.iter().filter(|change| change.id() == id).flat_map(|change| &change.findings);
        self.facts.rendered.as_ref().is_some_and(|rendered| rendered.method() == ApplyMethod::ServerSide)
            && self.facts.upgrade().is_some_and(|flags| !flags.has("force-conflicts"))
            && findings.any(|finding| finding.is_drift() && finding.manager().is_some())
    }

    /// The deletions that the user may not expect.
    pub fn surprising_deletions(&self) -> Vec<(&Id, Deletion<'_>)> {
        let facts = &self.facts;
        let Some(release) = facts.upgrade().and(facts.rendered.as_ref()) else { return Vec::new() };
        let loss = |object: &Object| {
            // Helm never looks at the owner.
            let annotations = &facts.live_object(&object.id)?["metadata"]["annotations"];
            let owner = ["name", "namespace"].map(|part| annotations[format!("meta.helm.sh/release-{part}")].as_str());
            let hook = facts.new.objects.iter().find(|new| new.id == object.id);
            match owner {
                _ if facts.outlives_the_release(object) && !hook.is_some_and(|hook| facts.applies(hook)) => None,
                [Some(name), Some(namespace)] if (name, namespace) != (&release.name, &release.namespace) => {
                    Some(Deletion::OfRelease(name, namespace))
                }
                _ => hook.map(|_| Deletion::BecomesHook),
            }
        };
        let removed = self.changes.iter().filter(|change| change.pair.new.is_none()).map(|change| change.pair.object());
        removed.filter(|it| it.role() == Role::Resource).filter_map(|it| Some((&it.id, loss(it)?))).collect()
    }

    pub fn restarts(&self) -> Vec<Restart<'_>> {
        self.changes.iter().filter_map(restart).collect()
    }

    pub fn deleted(&self) -> impl Iterator<Item = &Id> {
        let removed = self.changes.iter().filter(|change| change.pair.new.is_none() && !change.findings.is_empty());
        let objects = removed.map(|change| change.pair.object());
        objects
            .filter(|object| object.role() == Role::Resource && !self.facts.outlives_the_release(object))
            .map(|object| &object.id)
    }

    /// The hooks that the upgrade runs if it runs, each with its events.
    pub fn hooks(&self) -> Vec<(&Id, Vec<&str>)> {
        let facts = &self.facts;
        let ending = if facts.installed().is_some() { "-upgrade" } else { "-install" };
        let hooks = facts.new.objects.iter().filter(|_| facts.runs_hooks()).map(|object| {
            (
                &object.id,
                Vec::from_iter(object.hook_events.iter().map(String::as_str).filter(|on| on.ends_with(ending))),
            )
        });
        hooks.filter(|(_, events)| !events.is_empty()).collect()
    }

    /// Whether the upgrade would leave the pods of a held workload running.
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

    /// The places of the user's ignore rules that matched nothing.
    pub fn unused_rules(&self) -> Vec<String> {
        let ignored = self.findings().filter(|(_, finding)| finding.falls_under(Rule::Ignored));
        let places: Vec<_> =
            ignored.filter_map(|(change, finding)| Some((change?.id(), finding.path(), finding.concern()))).collect();
        self.facts.policy.rules.unused(self.facts.release_name(), &places)
    }
}

fn restart(change: &Change) -> Option<Restart<'_>> {
    let (_, new) = change.pair.both().filter(|(_, new)| new.role() == Role::Resource)?;
    let in_template = |finding: &&Finding| finding.alters_object() && finding.path().starts_with(&["spec", "template"]);
    let because: Vec<_> = change.findings.iter().filter(in_template).collect();
    let tree = (!because.is_empty()).then(|| new.tree())?;
    (PodTemplate::of(&new.id, &tree).is_some() && rolls_pods(&new.id, &tree)).then_some(Restart { change, because })
}
