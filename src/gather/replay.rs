//! This module renders an upgrade with the deployed values in place of newly generated ones.
//!
//! It uses these words:
//!
//! - *The copy* is a rewritten copy of the chart that logs each random call and its result.
//! - A *replay* is a render of the copy in which calls return given results.
//! - A *probe* is a render of the copy with other results for the short random values. It shows which fields those are
//!   in, since a short text could be anywhere by chance.
//! - A credential's *fate* says whether it is kept, is replaced, or stops the upgrade.
//!
//! [`Replayer::start`] renders the copy, and finds the fields that hold logged values. [`Replayer::replay`] reads what
//! is deployed in those fields, and replays with it. The copy can be wrong, so each replay is cross-checked against
//! Helm's own render. [`Replayer::plan`] turns a replay into the manifest that the upgrade applies.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::helm_and_cluster::{HelmAndCluster, RenderVariant};
use super::keep_rules::FieldCopyCheck;
use super::unlogged;
use crate::chart::{Call, CallKind, CopyInput};
use crate::cross_check::credentials::{self, Replay};
use crate::cross_check::{CrossCheckedRender, Doubts};
use crate::losses::GeneratedValues;
use crate::manifest::release::overlay;
use crate::manifest::{Logged, Manifest, Partners, Role};
use crate::plan::edit::{self, Edit};
use crate::plan::{Intent, Plan, floating, line_ends, schedules};
use crate::random_values::{
    BY_HAND, CopyRender, Decision, DeployedState, Fate, FateReason, FieldId, Instructions, Keep, LocatedValues,
    LoggedValueId, OldChart, OldValueRenders, Outcome, RecoveredValues, ReplayEvidence, ReplayPurpose, WrittenTexts,
    changed_defaults, differ_only_in_defaults, probe, same_results, slow_results, with_old_defaults,
};
use crate::verdict::facts::Facts;
use crate::verdict::ruling::{WhyChanged, WhyReal};
use crate::verdict::{Assessment, Finding};

/// The maker of all replays of one check, which holds the renders and the evidence that they share.
pub struct Replayer<'a, O> {
    helm_and_cluster: &'a O,
    /// The facts, in which `new` is Helm's own render.
    facts: Facts,
    intent: &'a Intent,
    /// The copy's first render, with the fields that hold its logged values.
    located: Rc<LocatedValues>,
    /// The places in which the copy's first render differs from Helm's for no logged cause.
    doubts: Doubts,
    /// Helm's second render, if the doubts needed one.
    helm_again: Option<Manifest>,
    /// The render of the copy with the old values. It is made only if those differ, and the chart generates something.
    with_old_values: Option<LocatedValues>,
    /// The render of the copy with the old values and the old chart's defaults. It is made only if the two charts
    /// differ in nothing but their defaults.
    with_old_defaults: Option<CopyRender>,
    /// Whether the upgrade's values are the deployed ones, or there is no deployed release.
    has_same_values: bool,
    /// The texts in the user's old values, including those of a failed upgrade since.
    in_values: WrittenTexts,
    /// The texts in the old chart.
    in_chart: WrittenTexts,
    old_chart: OldChart,
    /// The ids of the calls whose deployed value a replay has shown not to work.
    refuted: HashSet<String>,
    /// The last replay that refuted no call, with its input. The verdict and the upgrade mostly need the same one.
    last: Option<(CopyInput, CopyRender, CrossCheckedRender)>,
}

/// A finished replay, with the decisions that led to it.
pub struct Replayed {
    /// The facts, in which `new` is the replay in place of Helm's own render.
    pub facts: Facts,
    /// The copy's first render, with the fields that hold its logged values.
    pub located: Rc<LocatedValues>,
    /// The deployed text of each located field.
    pub deployed: Vec<Option<String>>,
    /// The fates of the credentials, and the results that the replay was given.
    pub decision: Decision,
    /// The replay as the copy rendered it, before the cross-check and any edits.
    render: CopyRender,
    /// The fates of the credential fields that would change although `decision` does not account for that.
    unaccounted: Vec<Fate>,
}

/// Renders the copy and finds the fields that hold its logged values, with as many probes as the short ones need.
/// `other` is another render, which shows the fields that differ between renders. Returns `None` if the chart makes no
/// call that is logged.
fn locate(
    helm_and_cluster: &impl HelmAndCluster,
    facts: &Facts,
    (given, variant): (&CopyInput, RenderVariant),
    other: &Manifest,
) -> Result<Option<LocatedValues>> {
    let Some(render) = helm_and_cluster.render_copy(facts, given, variant)? else { return Ok(None) };
    let (located, mut probes) = (LocatedValues::of(render, other), Vec::new());
    while let Some(given) = probe::next_probe(&located, &probes) {
        probes.push(render_copy(helm_and_cluster, facts, &given, variant)?);
    }
    Ok(Some(located.with_probes(probes, other)))
}

/// Renders the copy of a chart that is known to have logged calls.
fn render_copy(
    helm_and_cluster: &impl HelmAndCluster,
    facts: &Facts,
    given: &CopyInput,
    variant: RenderVariant,
) -> Result<CopyRender> {
    helm_and_cluster.render_copy(facts, given, variant)?.context("the copy has no calls")
}

/// Returns the places in which the copy differs from Helm's render for no logged cause. If there are any, Helm renders
/// a second time, and that render is returned too.
fn find_doubts(
    helm_and_cluster: &impl HelmAndCluster,
    facts: &Facts,
    located: &LocatedValues,
) -> Result<(Doubts, Option<Manifest>)> {
    let (mut doubts, log) = (Doubts::of(located, &facts.new), &located.render.log);
    if doubts.is_empty() {
        return Ok((doubts, None));
    }
    let mut reordered = None;
    if log.of_kind(CallKind::MapOrder).next().is_some() {
        let given = CopyInput { reverses_maps: true, ..same_results(log) };
        reordered = Some(render_copy(helm_and_cluster, facts, &given, RenderVariant::Same)?);
    }
    let again = helm_and_cluster.render_chart(facts, RenderVariant::Same)?;
    let varied = Vec::from_iter(located.probes.iter().chain(&reordered).map(|render| &render.objects));
    doubts.weigh(located, [&facts.new, &again], &varied);
    Ok((doubts, Some(again)))
}

impl<'a, O: HelmAndCluster> Replayer<'a, O> {
    /// Renders the copy, and gathers the evidence that every replay needs. Returns `None` if the chart makes no call
    /// that is logged.
    pub fn start(helm_and_cluster: &'a O, facts: &Facts, intent: &'a Intent) -> Result<Option<Self>> {
        let Some(located) = locate(helm_and_cluster, facts, (&CopyInput::default(), RenderVariant::Same), &facts.new)?
        else {
            return Ok(None);
        };
        let (doubts, helm_again) = find_doubts(helm_and_cluster, facts, &located)?;
        let mut facts = facts.clone();
        let mut unread = located.objects_with_credentials(&facts.old);
        unread.retain(|object| !facts.live.contains_key(&object.id));
        facts.live.extend(helm_and_cluster.read(&unread));

        let (old, new) = (facts.installed(), facts.rendered.as_ref());
        // Many charts give their test pods a random name. No upgrade runs those, so they are worth no further render.
        let is_beyond_tests =
            |value: &LoggedValueId| located.fields_of(*value).any(|it| located.object(it).role() != Role::Test);
        let beyond_tests = Vec::from_iter(located.value_ids().filter(is_beyond_tests));
        let has_random_values = beyond_tests.iter().any(|value| located.kind(*value).is_random());
        // A list's items may change in the chart's defaults just as in the user's values.
        let has_items = beyond_tests.iter().any(|value| located.call(*value).item().is_some());
        let old_lists = if has_items { changed_defaults(old, new, Value::is_array) } else { Default::default() };
        let old_values = old.map(|release| overlay(old_lists, release.values.clone()));
        let old_values = old_values.filter(|old| new.is_some_and(|new| new.values != *old));

        // Renders with the old values and the old defaults show which field each random value was in. A new chart may
        // refuse those values, and then these renders show nothing.
        let (mut with_old_values, mut old_defaults) = (None, None);
        let given = slow_results(&located.render.log);
        if has_random_values && let Some(values) = &old_values {
            with_old_values = locate(helm_and_cluster, &facts, (&given, RenderVariant::Values(values)), &facts.old)
                .unwrap_or_default();
        }
        if has_random_values && differ_only_in_defaults(old, new) {
            let values = with_old_defaults(old, new);
            if old.is_some_and(|old| old.values != values) {
                let render = helm_and_cluster.render_copy(&facts, &given, RenderVariant::Values(&values));
                old_defaults = render.unwrap_or_default();
            }
        }
        let failed = if facts.base.is_some() { facts.newest.as_ref() } else { None };
        let reads_clock = located.render.log.clock().is_some();
        let has_fields = !located.fields.is_empty();
        Ok(Some(Self {
            with_old_values,
            with_old_defaults: old_defaults,
            has_same_values: old_values.is_none(),
            in_values: WrittenTexts::by_user(old.into_iter().chain(failed)),
            in_chart: if has_fields || reads_clock { WrittenTexts::in_chart(old) } else { WrittenTexts::default() },
            old_chart: if has_random_values || reads_clock { OldChart::of(old, new) } else { OldChart::default() },
            located: located.into(),
            doubts,
            helm_again,
            helm_and_cluster,
            facts,
            intent,
            refuted: HashSet::new(),
            last: None,
        }))
    }

    /// Tells whether the first assessment has a real change that no replay would take back. That is a change in an
    /// object which the copy renders just as Helm does, from a template file that uses neither random values nor the
    /// clock.
    pub fn has_lasting_change(&self, first: &Assessment) -> bool {
        let CopyRender { objects, log, .. } = &self.located.render;
        let varying = log.calls.iter().filter(|call| !matches!(call.kind, CallKind::Hash | CallKind::Lookup));
        let varying_files: HashSet<&str> = varying.map(Call::file).collect();
        let is_plain_change = |finding: &Finding| {
            matches!(
                finding.ruling.why_real(),
                Some(WhyReal::Added(None) | WhyReal::Changed(WhyChanged::Unexplained | WhyChanged::TypedData))
            )
        };
        let changed = first.changes.iter().filter(|change| change.findings.iter().any(is_plain_change));
        self.located.probes.is_empty()
            && changed.filter_map(|change| change.pair.new.as_ref()).any(|new| {
                new.role() == Role::Resource
                    && !new.source.is_empty()
                    && !varying_files.contains(&*new.source)
                    && objects.objects.iter().any(|in_copy| in_copy.canonical == new.canonical)
            })
    }

    /// Returns the purpose for the replay that a real upgrade applies. Helm is asked whether it lets hooks be edited
    /// only if a hook has a field that differs between renders.
    pub fn purpose_of_upgrade(&self) -> ReplayPurpose {
        let mut objects = self.located.fields.iter().map(|field| self.located.object(field));
        ReplayPurpose::Upgrade {
            edits_hooks: !objects.any(|object| object.role() == Role::Hook) || self.helm_and_cluster.edits_hooks(),
        }
    }

    /// Returns a replay in which the calls return the deployed values that are to stay. With `prefers_live`, a value in
    /// the live object counts before the one on record, so that a password that was rotated by hand stays.
    pub fn replay(&mut self, purpose: ReplayPurpose, prefers_live: bool) -> Result<Replayed> {
        let (mut refuted, mut last) = (std::mem::take(&mut self.refuted), self.last.take());
        let replay =
            |instructions: &Instructions| self.replay_with(instructions, prefers_live, &mut refuted, &mut last);
        let replayed = self.intent.with_instructions(&self.facts, purpose, replay);
        (self.refuted, self.last) = (refuted, last);
        replayed
    }

    /// Does the work of [`Self::replay`]. `refuted` and `last` are the fields of those names, which are passed apart
    /// because `instructions` borrows from `self`.
    fn replay_with(
        &self,
        instructions: &Instructions,
        prefers_live: bool,
        refuted: &mut HashSet<String>,
        last: &mut Option<(CopyInput, CopyRender, CrossCheckedRender)>,
    ) -> Result<Replayed> {
        let (facts, located) = (&self.facts, &*self.located);
        let (in_values, in_chart, old_chart) = (&self.in_values, &self.in_chart, &self.old_chart);
        // Read what is deployed in the place of each logged value.
        let deployed_state = DeployedState {
            prefers_live,
            in_values,
            in_chart,
            old_chart,
            ..unlogged::deployed_state(self.helm_and_cluster, facts)
        };
        let mut recovered = RecoveredValues::of(located, &deployed_state, self.has_same_values);
        let old_values = self.with_old_values.as_ref().map(|render| RecoveredValues::of(render, &deployed_state, true));
        if let Some(old_values) = &old_values {
            recovered.correct_by(old_values);
        }
        let old_renders =
            OldValueRenders { old_values: old_values.as_ref(), old_defaults: self.with_old_defaults.as_ref() };

        // Decide what to keep, and replay with that. If the replay shows that a kept value does not work, decide again.
        // No call is refuted twice, so this ends.
        let (decision, render, cross_checked) = loop {
            let decision = Decision::of(&recovered, old_renders, (&deployed_state, instructions), refuted);
            let given = if decision.needs_replay { decision.given.clone() } else { CopyInput::default() };
            if let Some((_, render, cross_checked)) = last.clone().filter(|(known, ..)| *known == given) {
                break (decision, render, cross_checked);
            }
            let (render, cross_checked) = self.render_and_cross_check(&given)?;
            let mut newly_refuted = decision.refuted_by(located, &render);
            // A key that the copy made up shows as a field that no two replays agree on.
            let is_unsteady = |file: &str| cross_checked.unsteady_files.iter().any(|it| it == file || it.is_empty());
            newly_refuted.extend(
                decision.with_stand_in_keys(located).filter(|it| is_unsteady(it.file())).map(|it| it.id.clone()),
            );
            newly_refuted.retain(|call| !refuted.contains(call));
            *last = newly_refuted.is_empty().then_some((given, render, cross_checked));
            refuted.extend(newly_refuted);
        };
        // Look for credentials that change all the same.
        let replay = Replay {
            recovered: &recovered,
            with_old_values: old_values.as_ref(),
            decision: &decision,
            deployed_state: &deployed_state,
            render: &render,
        };
        let unaccounted = match instructions.purpose {
            ReplayPurpose::Upgrade { .. } if instructions.keep != Keep::Off => {
                self.find_unaccounted(&replay, &cross_checked.manifest, instructions)?
            }
            _ => Vec::new(),
        };
        // Put back what a replay cannot reproduce: the newline at the end of a kept value, and for the verdict a
        // schedule that is made from the time.
        let mut edits = line_ends::as_deployed(&recovered, &decision, old_chart, &cross_checked.manifest);
        if instructions.purpose == ReplayPurpose::Verdict {
            let render_at = |given: &CopyInput| render_copy(self.helm_and_cluster, facts, given, RenderVariant::Same);
            edits.extend(schedules::as_deployed(&located.render, &deployed_state, &cross_checked.manifest, render_at)?);
        }
        let judged = CopyRender { objects: edit::applied(&cross_checked.manifest, &edits), ..render.clone() };
        let evidence = ReplayEvidence {
            helm_render: facts.new.clone(),
            templates: self.helm_and_cluster.templates(),
            ..ReplayEvidence::of(&recovered, &judged, instructions, &decision)
        };
        Ok(Replayed {
            facts: Facts { new: judged.objects, replay: Some(evidence), ..facts.clone() },
            located: self.located.clone(),
            deployed: recovered.deployed.into_iter().map(|deployed| deployed.text).collect(),
            decision,
            render,
            unaccounted,
        })
    }

    /// Returns the replay for `given`, and the same with Helm's fields wherever the copy renders something else than
    /// Helm.
    fn render_and_cross_check(&self, given: &CopyInput) -> Result<(CopyRender, CrossCheckedRender)> {
        let replay = if *given == CopyInput::default() {
            self.located.render.clone()
        } else {
            render_copy(self.helm_and_cluster, &self.facts, given, RenderVariant::Same)?
        };
        let mut repeated = None;
        if self.doubts.needs_repeat() {
            let mut same = same_results(&replay.log);
            same.results.extend(given.results.clone());
            repeated = Some(render_copy(self.helm_and_cluster, &self.facts, &same, RenderVariant::Same)?);
        }
        let repeated = &repeated.as_ref().unwrap_or(&replay).objects;
        let cross_checked = self.doubts.settle(&self.located, &self.facts.new, &replay.objects, repeated);
        Ok((replay, cross_checked))
    }

    /// Returns a fate for each deployed credential that `judged` changes, although no fate of a logged value accounts
    /// for that.
    fn find_unaccounted(&self, replay: &Replay, judged: &Manifest, instructions: &Instructions) -> Result<Vec<Fate>> {
        let (located, decision) = (&*self.located, replay.decision);
        let [texts, replayed, in_helm] =
            [judged, &replay.render.objects, &self.facts.new].map(|it| located.texts_in(it));
        let (mut fates, mut again) = (Vec::new(), None);
        for field in credentials::changing(replay.recovered, instructions, &texts) {
            let (id, path) = (&located.object(&located[field]).id, &located[field].path);
            let has_stopped = decision.fates.iter().any(|fate| fate.stops() && fate.is_at(id, path));
            let Some(new) = texts[field.0].as_ref().filter(|new| replayed[field.0].as_ref() == Some(new)) else {
                continue;
            };
            if has_stopped {
                continue;
            }
            let mut reason = replay.objection(field, new);
            // A field such as a digest can depend on a random value that it does not show. One more replay, with other
            // results, reveals that. It is made once for all fields.
            if reason.is_none() && replay.may_hide_a_random_value(field, in_helm[field.0].as_deref()) {
                let again: &Vec<Option<String>> = match &mut again {
                    Some(known) => known,
                    None => {
                        let given =
                            probe::with_other_results(decision.given_without_new.clone(), located, replay.render);
                        let render = render_copy(self.helm_and_cluster, &self.facts, &given, RenderVariant::Same)?;
                        again.insert(located.texts_in(&render.objects))
                    }
                };
                if !replay.is_repeated(field, new, again[field.0].as_deref()) {
                    reason = Some(FateReason::FollowsLostValue);
                }
            }
            if let Some(reason) = reason {
                fates.push(unlogged::fate(replay.recovered, field, instructions, reason));
            }
        }
        if let Some(helm_again) = &self.helm_again {
            let renders = unlogged::ComparedRenders { helm_again, judged, replay: Some(replay.render) };
            fates.extend(unlogged::fates(
                self.helm_and_cluster,
                &self.facts,
                &renders,
                instructions,
                FateReason::Unlogged,
            )?);
        }
        fates.retain(|fate| !decision.fates.contains(fate));
        Ok(fates)
    }

    /// Returns the edits that copy whole fields from the deployed release, where no replay reproduces a field and a
    /// `keep:` rule names it. It updates their fates. For such a field without a rule, it notes whether a rule would
    /// help.
    fn copy_fields_under_keep_rules(
        &self,
        Replayed { facts, located, deployed, unaccounted, .. }: &mut Replayed,
    ) -> Vec<Edit> {
        let mut stops = unaccounted.iter_mut().filter(|fate| fate.stops()).peekable();
        if stops.peek().is_none() {
            return Vec::new();
        }
        let (in_judged, texts) =
            (Partners::<Logged>::new(&located.render.objects, &facts.new), located.texts_in(&facts.new));
        let (mut copy_check, mut edits) =
            (FieldCopyCheck::new(self.helm_and_cluster, &self.facts, located), Vec::new());
        for fate in stops {
            let is_its_field = |at: &FieldId| fate.is_at(&located.object(&located[*at]).id, &located[*at].path);
            let Some(at) = located.field_ids().find(is_its_field) else { continue };
            let (Some(object), Some(old), Some(new)) =
                (in_judged.object(located[at].position), &deployed[at.0], &texts[at.0])
            else {
                continue;
            };
            let is_left_to_helm = object.role() == Role::Hook && !self.helm_and_cluster.edits_hooks();
            let allowed =
                if is_left_to_helm { Err(FateReason::Hook(object.id.clone())) } else { copy_check.allow_copy(at, old) };
            match (self.intent.instruction(facts, &fate.id, &fate.path), allowed) {
                (None, allowed) => fate.rule_helps = allowed.is_ok(),
                (Some(_), Err(reason)) => fate.outcome = Outcome::Stops(reason),
                (Some(_), Ok(())) => {
                    fate.outcome = Outcome::Kept;
                    edits.push(Edit::of_stored_text(object, &fate.path, new, old));
                }
            }
        }
        edits
    }

    /// Returns the facts with the manifest that the upgrade applies, the plan for that, and what the chart generates.
    /// The caller adds the holds, which keep idle pods from restarting.
    pub fn plan(&mut self, purpose: ReplayPurpose) -> Result<(Facts, Plan, GeneratedValues)> {
        let mut replayed = self.replay(purpose, true)?;
        let mut edits = self.copy_fields_under_keep_rules(&mut replayed);
        let Replayed { mut facts, located, deployed, decision, render, unaccounted } = replayed;
        let is_kept = purpose == ReplayPurpose::Verdict || self.intent.keeps();
        edits.extend(floating::restarts(&facts, &located, &deployed));
        facts.new = edit::applied(&facts.new, &edits);
        if let Some(evidence) = &mut facts.replay {
            evidence.is_applied = is_kept;
        }

        let in_judged = Partners::new(&located.render.objects, &facts.new);
        let left_to_helm = decision.left_to_helm.iter().map(|field| &located[*field]);
        let left_to_helm = left_to_helm.filter_map(|it| Some((in_judged.position(it.position)?, it.path.clone())));
        let mark = |field: &FieldId| {
            let (object, path) = (in_judged.object(located[*field].position)?, &located[*field].path);
            Some(Edit::comment(object, format!("{BY_HAND}{} {path}", object.id)))
        };
        let generated = GeneratedValues::of(&located, &decision, &render);
        let adds_credential = decision.new.iter().flat_map(|it| located.fields_of(*it)).any(|it| it.is_for_credentials);
        let mut fates = decision.fates;
        fates.retain(|fate| {
            fate.outcome != Outcome::Kept || !unaccounted.iter().any(|it| it.is_at(&fate.id, &fate.path))
        });
        fates.extend(unaccounted);
        let is_sorted = render.log.of_kind(CallKind::MapOrder).next().is_some();
        let helms_notes = facts.rendered.as_ref().map(|it| it.info.notes.clone()).unwrap_or_default();
        let plan = Plan {
            fates,
            replaces_render: is_kept && (decision.needs_replay || is_sorted || !edits.is_empty()),
            adds_credential,
            marks: decision.by_hand.iter().filter_map(mark).collect(),
            left_to_helm: left_to_helm.collect(),
            // Notes that show a random value must show the applied one, and Helm's own render has another.
            notes: Some(render.log.notes).filter(|notes| !notes.contains(&helms_notes) && !helms_notes.is_empty()),
            ..Plan::default()
        };
        Ok((facts, plan, generated))
    }
}
