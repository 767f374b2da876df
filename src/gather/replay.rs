//! Rendering the copy of the chart until it has been given what is deployed, and holding the result against Helm's.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::outside::{HelmAndCluster, RenderVariant};
use super::ruled::Renders;
use super::unlogged;
use crate::chart::{Call, CallKind, CopyInput};
use crate::cross_check::credentials::{self, Replay};
use crate::cross_check::{Doubts, SettledRender};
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

pub struct Replayer<'a, O> {
    outside: &'a O,
    /// With Helm's own render.
    facts: Facts,
    intent: &'a Intent,
    located: Rc<LocatedValues>,
    doubts: Doubts,
    /// Helm's second render, if the doubts needed one.
    helm_again: Option<Manifest>,
    /// The copy with the deployed values, and with the deployed defaults too.
    with_old_values: Option<LocatedValues>,
    with_old_defaults: Option<CopyRender>,
    has_same_values: bool,
    in_values: WrittenTexts,
    in_chart: WrittenTexts,
    old_chart: OldChart,
    refuted: HashSet<String>,
    /// The last replay that nothing refuted. The verdict and the upgrade mostly need the same one.
    last: Option<(CopyInput, CopyRender, SettledRender)>,
}

pub struct Replayed {
    /// With the replay in place of Helm's own render.
    pub facts: Facts,
    pub located: Rc<LocatedValues>,
    /// The deployed text of each located field.
    pub deployed: Vec<Option<String>>,
    pub decision: Decision,
    render: CopyRender,
    /// The fates of the fields that would change although no credential's fate says so.
    unaccounted: Vec<Fate>,
}

/// Finds the draws of a render, with as many probes as its short draws need. `other` shows which fields move.
fn locate(
    outside: &impl HelmAndCluster,
    facts: &Facts,
    (given, variant): (&CopyInput, RenderVariant),
    other: &Manifest,
) -> Result<Option<LocatedValues>> {
    let Some(render) = outside.render_copy(facts, given, variant)? else { return Ok(None) };
    let (located, mut probes) = (LocatedValues::of(render, other), Vec::new());
    while let Some(given) = probe::next_probe(&located, &probes) {
        probes.push(render_copy(outside, facts, &given, variant)?);
    }
    Ok(Some(located.with_probes(probes, other)))
}

fn render_copy(
    outside: &impl HelmAndCluster,
    facts: &Facts,
    given: &CopyInput,
    variant: RenderVariant,
) -> Result<CopyRender> {
    outside.render_copy(facts, given, variant)?.context("the copy has no calls")
}

/// Returns where the copy differs from Helm's render for no logged cause, with the second render that this took.
fn doubts(outside: &impl HelmAndCluster, facts: &Facts, located: &LocatedValues) -> Result<(Doubts, Option<Manifest>)> {
    let (mut doubts, log) = (Doubts::of(located, &facts.new), &located.render.log);
    if doubts.is_empty() {
        return Ok((doubts, None));
    }
    let mut reordered = None;
    if log.of_kind(CallKind::MapOrder).next().is_some() {
        let given = CopyInput { reverses_maps: true, ..same_results(log) };
        reordered = Some(render_copy(outside, facts, &given, RenderVariant::Same)?);
    }
    let again = outside.render_chart(facts, RenderVariant::Same)?;
    let varied = Vec::from_iter(located.probes.iter().chain(&reordered).map(|render| &render.objects));
    doubts.weigh(located, [&facts.new, &again], &varied);
    Ok((doubts, Some(again)))
}

impl<'a, O: HelmAndCluster> Replayer<'a, O> {
    /// Returns `None` if the chart makes no call that is logged.
    pub fn start(outside: &'a O, facts: &Facts, intent: &'a Intent) -> Result<Option<Self>> {
        let Some(located) = locate(outside, facts, (&CopyInput::default(), RenderVariant::Same), &facts.new)? else {
            return Ok(None);
        };
        let (doubts, helm_again) = doubts(outside, facts, &located)?;
        let mut facts = facts.clone();
        let mut unread = located.objects_with_credentials(&facts.old);
        unread.retain(|object| !facts.live.contains_key(&object.id));
        facts.live.extend(outside.read(&unread));

        let (old, new) = (facts.installed(), facts.rendered.as_ref());
        // Many charts give their test pods a random name. No upgrade runs those, so they are worth no further render.
        let is_beyond_tests =
            |draw: &LoggedValueId| located.fields_of(*draw).any(|it| located.object(it).role() != Role::Test);
        let shown = Vec::from_iter(located.draw_ids().filter(is_beyond_tests));
        let draws = shown.iter().any(|draw| located.kind(*draw).is_drawn());
        // A list's items may change in the chart's defaults just as in the user's values.
        let has_items = shown.iter().any(|draw| located.call(*draw).item().is_some());
        let lists = if has_items { changed_defaults(old, new, Value::is_array) } else { Default::default() };
        let old_values = old.map(|release| overlay(lists, release.values.clone()));
        let old_values = old_values.filter(|old| new.is_some_and(|new| new.values != *old));

        // A new chart may refuse the old values, and then these renders show nothing.
        let (mut with_old_values, mut old_defaults) = (None, None);
        let given = slow_results(&located.render.log);
        if let Some(values) = old_values.as_ref().filter(|_| draws) {
            with_old_values =
                locate(outside, &facts, (&given, RenderVariant::Values(values)), &facts.old).unwrap_or_default();
        }
        if draws && differ_only_in_defaults(old, new) {
            let values = with_old_defaults(old, new);
            if old.is_some_and(|old| old.values != values) {
                let render = outside.render_copy(&facts, &given, RenderVariant::Values(&values));
                old_defaults = render.unwrap_or_default();
            }
        }
        let failed = facts.base.as_ref().and(facts.deployed.as_ref());
        let reads_clock = located.render.log.clock().is_some();
        let has_fields = !located.fields.is_empty();
        Ok(Some(Self {
            with_old_values,
            with_old_defaults: old_defaults,
            has_same_values: old_values.is_none(),
            in_values: WrittenTexts::by_user(old.into_iter().chain(failed)),
            in_chart: if has_fields || reads_clock { WrittenTexts::in_chart(old) } else { WrittenTexts::default() },
            old_chart: if draws || reads_clock { OldChart::of(old, new) } else { OldChart::default() },
            located: located.into(),
            doubts,
            helm_again,
            outside,
            facts,
            intent,
            refuted: HashSet::new(),
            last: None,
        }))
    }

    /// Tells whether the first judgement has a real change that no replay would take back. That is one in an object which
    /// the copy renders just as Helm does, from a template file that reads neither chance nor the clock.
    pub fn has_lasting_change(&self, first: &Assessment) -> bool {
        let CopyRender { objects, log, .. } = &self.located.render;
        let varying = log.calls.iter().filter(|call| !matches!(call.kind, CallKind::Hash | CallKind::Lookup));
        let varying_files: HashSet<&str> = varying.map(Call::file).collect();
        let is_plain = |finding: &Finding| {
            matches!(
                finding.ruling.why_real(),
                Some(WhyReal::Added(None) | WhyReal::Changed(WhyChanged::Unexplained | WhyChanged::TypedData))
            )
        };
        let changed = first.changes.iter().filter(|change| change.findings.iter().any(is_plain));
        self.located.probes.is_empty()
            && changed.filter_map(|change| change.pair.new.as_ref()).any(|new| {
                new.role() == Role::Resource
                    && !new.source.is_empty()
                    && !varying_files.contains(&*new.source)
                    && objects.objects.iter().any(|in_copy| in_copy.canonical == new.canonical)
            })
    }

    pub fn scope_of_upgrade(&self) -> ReplayPurpose {
        let mut objects = self.located.fields.iter().map(|field| self.located.object(field));
        ReplayPurpose::Upgrade {
            edits_hooks: !objects.any(|object| object.role() == Role::Hook) || self.outside.edits_hooks(),
        }
    }

    pub fn replay(&mut self, scope: ReplayPurpose, prefers_live: bool) -> Result<Replayed> {
        let (mut refuted, mut last) = (std::mem::take(&mut self.refuted), self.last.take());
        let replay = |instructions: &Instructions| self.replay_by(instructions, prefers_live, &mut refuted, &mut last);
        let replayed = self.intent.instructing(&self.facts, scope, replay);
        (self.refuted, self.last) = (refuted, last);
        replayed
    }

    fn replay_by(
        &self,
        instructions: &Instructions,
        prefers_live: bool,
        refuted: &mut HashSet<String>,
        last: &mut Option<(CopyInput, CopyRender, SettledRender)>,
    ) -> Result<Replayed> {
        let (facts, located) = (&self.facts, &*self.located);
        let (in_values, in_chart, old_chart) = (&self.in_values, &self.in_chart, &self.old_chart);
        let past =
            DeployedState { prefers_live, in_values, in_chart, old_chart, ..unlogged::past(self.outside, facts) };
        let mut recovered = RecoveredValues::of(located, &past, self.has_same_values);
        let old_values = self.with_old_values.as_ref().map(|control| RecoveredValues::of(control, &past, true));
        old_values.iter().for_each(|control| recovered.correct_by(control));
        let control =
            OldValueRenders { old_values: old_values.as_ref(), old_defaults: self.with_old_defaults.as_ref() };

        // No call is refuted twice, so this ends.
        let (decision, render, settled) = loop {
            let decision = Decision::of(&recovered, control, (&past, instructions), refuted);
            let given = if decision.needs_replay { decision.given.clone() } else { CopyInput::default() };
            if let Some((_, render, settled)) = last.clone().filter(|(known, ..)| *known == given) {
                break (decision, render, settled);
            }
            let (render, settled) = self.render(&given)?;
            let mut wrong = decision.refuted_by(located, &render);
            // A key that the copy made up shows as a field that no two replays agree on.
            let is_unsteady = |file: &str| settled.unsteady_files.iter().any(|it| it == file || it.is_empty());
            wrong.extend(
                decision.with_stand_in_keys(located).filter(|it| is_unsteady(it.file())).map(|it| it.id.clone()),
            );
            wrong.retain(|call| !refuted.contains(call));
            *last = wrong.is_empty().then_some((given, render, settled));
            refuted.extend(wrong);
        };
        let replay = Replay {
            recovered: &recovered,
            control: old_values.as_ref(),
            decision: &decision,
            past: &past,
            render: &render,
        };
        let unaccounted = match instructions.scope {
            ReplayPurpose::Upgrade { .. } if instructions.keep != Keep::Off => {
                self.unaccounted(&replay, &settled.manifest, instructions)?
            }
            _ => Vec::new(),
        };
        let mut edits = line_ends::as_deployed(&recovered, &decision, old_chart, &settled.manifest);
        if instructions.scope == ReplayPurpose::Verdict {
            let render_at = |given: &CopyInput| render_copy(self.outside, facts, given, RenderVariant::Same);
            edits.extend(schedules::as_deployed(&located.render, &past, &settled.manifest, render_at)?);
        }
        let judged = CopyRender { objects: edit::applied(&settled.manifest, &edits), ..render.clone() };
        let evidence = ReplayEvidence {
            plain: facts.new.clone(),
            templates: self.outside.templates(),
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

    /// Returns a replay, and the same with Helm's fields wherever the copy is not true.
    fn render(&self, given: &CopyInput) -> Result<(CopyRender, SettledRender)> {
        let replay = match *given == CopyInput::default() {
            true => self.located.render.clone(),
            false => render_copy(self.outside, &self.facts, given, RenderVariant::Same)?,
        };
        let mut repeated = None;
        if self.doubts.needs_repeat() {
            let mut same = same_results(&replay.log);
            same.results.extend(given.results.clone());
            repeated = Some(render_copy(self.outside, &self.facts, &same, RenderVariant::Same)?);
        }
        let repeated = &repeated.as_ref().unwrap_or(&replay).objects;
        let settled = self.doubts.settle(&self.located, &self.facts.new, &replay.objects, repeated);
        Ok((replay, settled))
    }

    /// Returns a fate for each deployed credential that `judged` changes although no fate of a draw accounts for that.
    fn unaccounted(&self, replay: &Replay, judged: &Manifest, instructions: &Instructions) -> Result<Vec<Fate>> {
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
            if reason.is_none() && replay.may_hide_a_draw(field, in_helm[field.0].as_deref()) {
                let again: &Vec<Option<String>> = match &mut again {
                    Some(known) => known,
                    None => {
                        let given = probe::with_other_results(decision.given_but_new.clone(), located, replay.render);
                        again.insert(
                            located.texts_in(
                                &render_copy(self.outside, &self.facts, &given, RenderVariant::Same)?.objects,
                            ),
                        )
                    }
                };
                if !replay.is_repeated(field, new, again[field.0].as_deref()) {
                    reason = Some(FateReason::FollowsLostDraw);
                }
            }
            fates.extend(reason.map(|reason| unlogged::fate(replay.recovered, field, instructions, reason)));
        }
        if let Some(helm_again) = &self.helm_again {
            let renders = unlogged::Renders { helm_again, judged, replay: Some(replay.render) };
            fates.extend(unlogged::fates(self.outside, &self.facts, &renders, instructions, FateReason::Unlogged)?);
        }
        fates.retain(|fate| !decision.fates.contains(fate));
        Ok(fates)
    }

    /// Copies whole the fields that no replay reproduces, where a rule asks for that. Of the other such fields it notes
    /// whether a rule would help.
    fn copy_ruled(&self, Replayed { facts, located, deployed, unaccounted, .. }: &mut Replayed) -> Vec<Edit> {
        let mut stops = unaccounted.iter_mut().filter(|fate| fate.stops()).peekable();
        if stops.peek().is_none() {
            return Vec::new();
        }
        let (in_judged, texts) =
            (Partners::<Logged>::new(&located.render.objects, &facts.new), located.texts_in(&facts.new));
        let (mut renders, mut edits) = (Renders::new(self.outside, &self.facts, located), Vec::new());
        for fate in stops {
            let is_it = |at: &FieldId| fate.is_at(&located.object(&located[*at]).id, &located[*at].path);
            let Some(at) = located.field_ids().find(is_it) else { continue };
            let (Some(object), Some(old), Some(new)) =
                (in_judged.object(located[at].position), &deployed[at.0], &texts[at.0])
            else {
                continue;
            };
            let is_left_to_helm = object.role() == Role::Hook && !self.outside.edits_hooks();
            let allowed =
                if is_left_to_helm { Err(FateReason::Hook(object.id.clone())) } else { renders.allow_copy(at, old) };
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

    /// Returns the manifest that the upgrade applies, the plan for that as yet without holds, and what is generated.
    pub fn plan(&mut self, scope: ReplayPurpose) -> Result<(Facts, Plan, GeneratedValues)> {
        let mut replayed = self.replay(scope, true)?;
        let mut edits = self.copy_ruled(&mut replayed);
        let Replayed { mut facts, located, deployed, decision, render, unaccounted } = replayed;
        let is_kept = scope == ReplayPurpose::Verdict || self.intent.keeps();
        edits.extend(floating::restarts(&facts, &located, &deployed));
        facts.new = edit::applied(&facts.new, &edits);
        facts.replay.iter_mut().for_each(|evidence| evidence.is_applied = is_kept);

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
            // Notes that show a draw must show the applied one, and Helm's own render has another.
            notes: Some(render.log.notes).filter(|notes| !notes.contains(&helms_notes) && !helms_notes.is_empty()),
            ..Plan::default()
        };
        Ok((facts, plan, generated))
    }
}
