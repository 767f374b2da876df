//! Rendering the copy of the chart until it has been given what is deployed.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::outside::Outside;
use super::ruled::Renders;
use crate::chart::{Given, Kind};
use crate::draws::{
    Decision, Evidence, Fate, Instruction, Instructions, Located, OldChart, Outcome, Past, Recovered, Render, Scope,
    Written, changed_defaults, losses,
};
use crate::manifest::release::overlay;
use crate::manifest::{Manifest, Partners, Role};
use crate::plan::edit::{self, Edit};
use crate::plan::{Intent, Plan};
use crate::verdict::facts::Facts;

pub struct Replayer<'a, O> {
    outside: &'a O,
    /// With Helm's own render.
    facts: Facts,
    intent: &'a Intent,
    located: Rc<Located>,
    /// The copy with the deployed values.
    control: Option<Located>,
    has_same_values: bool,
    written: Written,
    old_chart: OldChart,
    refuted: HashSet<String>,
    last: Option<(Given, Render)>,
}

pub struct Replayed {
    /// With the replay in place of Helm's own render.
    pub facts: Facts,
    pub located: Rc<Located>,
    /// By field.
    pub deployed: Vec<Option<String>>,
    pub decision: Decision,
    notes: [String; 2],
    lost: Vec<Fate>,
}

/// Renders again while a short draw cannot be told from another one, or from what one of `others` has in its place.
/// The first of those shows which fields move.
fn locate(render: impl Fn() -> Result<Option<Render>>, others: &[&Manifest]) -> Result<Option<Located>> {
    const MOST_TRIES: usize = 8;
    let mut located = None;
    for _ in 0..MOST_TRIES {
        located = render()?.map(|render| Located::of(render, others[0]));
        if !located.as_ref().is_some_and(|it| it.has_coincidence(others)) {
            break;
        }
    }
    Ok(located)
}

impl<'a, O: Outside> Replayer<'a, O> {
    /// `None` if the chart makes no call that is logged.
    pub fn start(outside: &'a O, facts: &Facts, intent: &'a Intent) -> Result<Option<Self>> {
        let located = locate(|| outside.render_copy(facts, &Given::default(), None), &[&facts.new, &facts.old])?;
        Ok(located.map(|located| Self::new(outside, facts.clone(), located, intent)))
    }

    fn new(outside: &'a O, mut facts: Facts, located: Located, intent: &'a Intent) -> Self {
        let mut unread = located.objects_with_credentials(&facts.old);
        unread.retain(|object| !facts.live.contains_key(&object.id));
        facts.live.extend(outside.read(&unread));

        let (old, new) = (facts.installed(), facts.rendered.as_ref());
        // A list's items may change in the chart's defaults just as in the user's values.
        let has_items = located.shown().values().any(|draw| located.call(*draw).item().is_some());
        let lists = if has_items { changed_defaults(old, new, Value::is_array) } else { Default::default() };
        let old_values = old.map(|release| overlay(lists, release.values.clone()));
        let old_values = old_values.filter(|old| new.is_some_and(|new| new.values != *old));
        let draws = located.shown().values().any(|draw| located.kind(*draw).is_drawn());
        // A new chart may refuse the old values, and then there is no control.
        let control = old_values.as_ref().filter(|_| draws).and_then(|old| {
            locate(|| outside.render_copy(&facts, &Given::default(), Some(old)), &[&facts.old]).ok()?
        });
        Self {
            control,
            has_same_values: old_values.is_none(),
            written: if located.fields.is_empty() {
                Written::default()
            } else {
                Written::of(facts.installed().into_iter().chain(facts.base.as_ref().and(facts.deployed.as_ref())))
            },
            old_chart: if draws { OldChart::of(old, new) } else { OldChart::default() },
            located: located.into(),
            outside,
            facts,
            intent,
            refuted: HashSet::new(),
            last: None,
        }
    }

    pub fn scope_of_upgrade(&self) -> Scope {
        let mut objects = self.located.fields.iter().map(|field| self.located.object(field));
        Scope::Upgrade { edits_hooks: !objects.any(|object| object.role() == Role::Hook) || self.outside.edits_hooks() }
    }

    pub fn replay(&mut self, scope: Scope, prefers_live: bool) -> Result<Replayed> {
        let (facts, located) = (&self.facts, &*self.located);
        let (record, written, now) = (&facts.old, &self.written, self.outside.now());
        let past = Past { record, live: &facts.live, prefers_live, written, old_chart: &self.old_chart, now };
        let of_field = |id: &_, path: &_| self.intent.instruction(facts, id, path);
        let instructions = Instructions { scope, of_field: &of_field, runs_hooks: facts.runs_hooks() };
        let mut recovered = Recovered::of(located, &past, self.has_same_values);
        let control = self.control.as_ref().map(|control| Recovered::of(control, &past, true));
        control.iter().for_each(|control| recovered.correct_by(control));
        let render = |given: &Given| self.outside.render_copy(facts, given, None)?.context("the copy has no calls");
        let is_plain = scope != Scope::Verdict && !self.intent.keeps();

        // No value is refuted twice, so this ends.
        let (mut decision, replay) = loop {
            let decision = Decision::of(&recovered, control.as_ref(), (&past, &instructions), &self.refuted);
            let replay = match self.last.take().filter(|(given, _)| *given == decision.given) {
                _ if is_plain || !decision.needs_replay => break (decision, located.render.clone()),
                Some((_, verified)) => {
                    self.last = Some((decision.given.clone(), verified.clone()));
                    break (decision, verified);
                }
                None => render(&decision.given)?,
            };
            let mut refuted = decision.refuted_by(located, &replay);
            refuted.retain(|call| !self.refuted.contains(call));
            self.last = refuted.is_empty().then(|| (decision.given.clone(), replay));
            self.refuted.extend(refuted);
        };
        let lost = match scope {
            Scope::Upgrade { .. } if !is_plain => {
                losses::find((&recovered, &decision), (&past, &instructions), &replay, || render(&decision.given).ok())
            }
            _ => Vec::new(),
        };
        decision.kept.retain(|_, _| !is_plain);
        let evidence = Evidence {
            plain: facts.new.clone(),
            templates: self.outside.templates(),
            ..Evidence::of(&recovered, &replay, &instructions, &decision.kept)
        };
        Ok(Replayed {
            facts: Facts { new: replay.objects, replay: Some(evidence), ..facts.clone() },
            located: self.located.clone(),
            deployed: recovered.deployed.into_iter().map(|deployed| deployed.text).collect(),
            decision,
            notes: replay.log.notes,
            lost,
        })
    }

    /// A field that the replay cannot reproduce is copied whole, if a rule asks for that.
    fn copy_ruled(&self, Replayed { facts, located, deployed, lost, .. }: &mut Replayed) -> Vec<Edit> {
        let is_ruled = |it: &&mut Fate| self.intent.instruction(facts, &it.id, &it.path) == Some(Instruction::Keep);
        let ruled = Vec::from_iter(lost.iter_mut().filter(|fate| fate.stops()).filter(is_ruled));
        if ruled.is_empty() {
            return Vec::new();
        }
        let (in_judged, texts) =
            (Partners::new(&located.render.objects, &facts.new), losses::texts_in(located, &facts.new));
        let mut renders = Renders::new(self.outside, &self.facts, located);
        let copy = |Fate { id, path, outcome }: &mut Fate| {
            let at = located.fields.iter().position(|field| located.object(field).id == *id && field.path == *path)?;
            let field = &located.fields[at];
            let old = deployed[at].as_ref()?;
            let edit = Edit::of_stored_text(in_judged.object(field.position)?, path, texts[at].as_ref()?, old);
            *outcome = renders.allow_copy(at, old).map_or_else(Outcome::Stops, |()| Outcome::Kept);
            (*outcome == Outcome::Kept).then_some(edit)
        };
        ruled.into_iter().filter_map(copy).collect()
    }

    /// The manifest that the upgrade applies, and the plan for that, as yet without holds.
    pub fn plan(&mut self, scope: Scope) -> Result<(Facts, Plan)> {
        let mut replayed = self.replay(scope, true)?;
        let copies = self.copy_ruled(&mut replayed);
        let Replayed { mut facts, located, decision, notes, lost, .. } = replayed;
        let is_kept = scope == Scope::Verdict || self.intent.keeps();
        let in_judged = Partners::new(&located.render.objects, &facts.new);
        let left_to_helm = decision.left_to_helm.into_iter();
        let left_to_helm = left_to_helm.filter_map(|(at, path)| Some((in_judged.position(at)?, path))).collect();
        facts.new = edit::applied(&facts.new, &copies);
        facts.replay.iter_mut().for_each(|evidence| evidence.is_applied = is_kept);

        let is_sorted = located.render.log.of_kind(Kind::MapOrder).next().is_some();
        let mut fates = decision.fates;
        fates.retain(|fate| {
            fate.outcome != Outcome::Kept || !lost.iter().any(|it| (&it.id, &it.path) == (&fate.id, &fate.path))
        });
        let outcome = |outcome| if scope == Scope::Verdict { outcome } else { self.intent.outcome(outcome) };
        let mut fates: Vec<Fate> =
            fates.into_iter().chain(lost).map(|it| Fate { outcome: outcome(it.outcome), ..it }).collect();
        fates.dedup();
        let plan = Plan {
            fates,
            replaces_render: is_kept && (decision.needs_replay || is_sorted || !copies.is_empty()),
            left_to_helm,
            // Notes that show a draw must show the applied one, and Helm's own render has another.
            notes: Some(notes).filter(|notes| {
                facts.rendered.as_ref().is_some_and(|it| !notes.contains(&it.info.notes) && !it.info.notes.is_empty())
            }),
            ..Plan::default()
        };
        Ok((facts, plan))
    }
}
