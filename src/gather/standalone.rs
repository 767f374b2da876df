//! Renders that cannot be replayed: one that another tool hands to the post-renderer, a chart that comes rendered,
//! and a chart whose copy did not render.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::Sources;
use super::gathered::Gathered;
use super::outside::{Cluster, Outside, judged};
use crate::chart::Log;
use crate::cluster;
use crate::draws::{
    Evidence, Fate, Field, Instruction, Located, OldChart, Outcome, Past, Reason, Recovered, Render, Written,
};
use crate::manifest::release::Release;
use crate::manifest::{Role, merged};
use crate::plan::edit::{self, Edit};
use crate::plan::hold::Holds;
use crate::plan::{Intent, Plan, copy, named};
use crate::settings::Driver;
use crate::verdict::facts::{Facts, Policy, Question, RenderedBy, Seen, Upgrade};
use crate::verdict::{Assessment, Verdict};

/// The fields in which the render differs from the record.
fn differing(facts: &Facts) -> Located {
    Located::of(Render { release: Release::default(), objects: facts.new.clone(), log: Log::default() }, &facts.old)
}

fn past<'a>(cluster: &impl Cluster, facts: &'a Facts, written: &'a Written) -> Past<'a> {
    static UNKNOWN: LazyLock<OldChart> = LazyLock::new(OldChart::default);
    Past { record: &facts.old, live: &facts.live, prefers_live: true, written, old_chart: &UNKNOWN, now: cluster.now() }
}

/// The edits that the `keep:` rules ask for, in the order in which they are to be made.
fn by_rules(cluster: &impl Cluster, facts: &mut Facts, intent: &Intent) -> Result<([Vec<Edit>; 2], Vec<Fate>)> {
    let located = differing(facts);
    let is_named = |facts: &Facts, id: &_, path: &_| intent.instruction(facts, id, path) == Some(Instruction::Keep);
    let has_rules = located.fields.iter().any(|field| is_named(facts, &located.object(field).id, &field.path));
    let mut unread = located.objects_with_credentials(&facts.old);
    unread.retain(|object| has_rules && !facts.live.contains_key(&object.id));
    for (id, seen) in cluster.read(&unread) {
        if let Seen::Unreadable(why) = &seen {
            bail!("cannot read {id}, so its values could not be kept: {why}");
        }
        facts.live.insert(id, seen);
    }
    let written = Written::of(facts.installed());
    let past = past(cluster, facts, &written);
    let (recovered, given) = (Recovered::of(&located, &past, true), Written::in_values(facts.rendered.as_ref()));
    let (copies, mut fates) =
        copy::fields(&recovered, &past, &|id, path, fresh| is_named(facts, id, path) && !given.contains(fresh))?;
    let (checksums, more) = named::settle(&Facts { new: edit::applied(&facts.new, &copies), ..facts.clone() });
    fates.extend(more);
    Ok(([copies, checksums], fates))
}

/// The deployed fields that may hold a credential, and whose new value nobody is known to have given.
fn in_doubt(outside: &impl Outside, facts: &Facts, intent: &Intent, reason: &Reason) -> Vec<Fate> {
    let (located, given) = (differing(facts), Written::in_values(facts.rendered.as_ref()));
    let recovered = Recovered::of(&located, &past(outside, facts, &given), true);
    let is_open = |field: &Field| {
        let object = located.object(field);
        let is_given = given.contains(&object.id.text_at(&field.path, &field.text.as_str().into()));
        let counts = *reason == Reason::NoLog || (object.id.is_secret() && object.id.is_data(&field.path));
        field.is_for_credentials && counts && facts.applies(object) && object.outlives_an_upgrade() && !is_given
    };
    let fields = located.fields.iter().zip(&recovered.deployed);
    let fields = fields.filter(|(field, deployed)| {
        deployed.text.as_ref().is_some_and(|it| *it != field.text) && !deployed.is_deleted && is_open(field)
    });
    let fate = |(field, _): (&Field, _)| {
        let (id, path) = (&located.object(field).id, &field.path);
        Fate::new(
            id,
            path,
            match intent.instruction(facts, id, path) {
                Some(Instruction::RenewByFlag) => Outcome::Replaced(Reason::Flag),
                Some(Instruction::RenewByRule) => Outcome::Replaced(Reason::Rule),
                _ => Outcome::Stops(reason.clone()),
            },
        )
    };
    fields.filter(|_| intent.keeps()).map(fate).collect()
}

/// Nothing is guessed: the first judgement stands, and what may be a credential stops the upgrade.
pub fn without_log(outside: &impl Outside, first: Assessment, intent: &Intent, error: &anyhow::Error) -> Gathered {
    let may_lose = first.verdict() == Verdict::Real && outside.may_draw(&first.facts);
    let fates = if may_lose { in_doubt(outside, &first.facts, intent, &Reason::NoLog) } else { Vec::new() };
    let note = format!("nothing shows what the chart generates, because {error}");
    Gathered { plan: Plan { fates, ..Plan::default() }, notes: vec![note], ..first.into() }
}

/// helmfile renders a chart to patch it, and hands Helm the result.
pub fn prerendered(outside: &impl Outside, first: Assessment, intent: &Intent) -> Result<Gathered> {
    if !intent.keeps() {
        return Ok(first.into());
    }
    let mut facts = first.facts.clone();
    let (edits, mut fates) = by_rules(outside, &mut facts, intent)?;
    let evidence =
        Evidence { plain: facts.new.clone(), fresh: facts.new.clone(), is_applied: true, ..Evidence::default() };
    facts.new = edits.iter().fold(facts.new, |manifest, edits| edit::applied(&manifest, edits));
    // Here the new values are known, and say whether the user gave another.
    fates.retain(|fate| fate.outcome != Outcome::Replaced(Reason::Withdrawn));
    let mut open = in_doubt(outside, &facts, intent, &Reason::NoChart);
    open.retain(|fate| !fates.iter().any(|known| (&known.id, &known.path) == (&fate.id, &fate.path)));
    fates.extend(open);
    let mut assessment = judged(outside, Facts { replay: Some(evidence), ..facts })?;
    assessment.about_release = first.about_release;
    let fates = fates.into_iter().map(|fate| Fate { outcome: intent.outcome(fate.outcome), ..fate }).collect();
    let plan = Plan { fates, replaces_render: edits.iter().any(|edits| !edits.is_empty()), ..Plan::default() };
    Ok(Gathered { plan, ..assessment.into() })
}

impl Sources {
    /// Terraform's `helm_driver` reaches no post-renderer. The tool may lack the right to list what it does not use.
    fn latest_under_either_driver(&self, name: &str) -> Result<Option<Release>> {
        let expected = self.latest(&self.namespace, name);
        let Driver::Objects(resource) = self.helm.settings.driver else { return expected };
        let other = if resource == "secrets" { "configmaps" } else { "secrets" };
        let other = self.cluster().map_err(Into::into).and_then(|it| it.newest(other, &self.namespace, name));
        let is_forbidden = |error: &anyhow::Error| matches!(error.downcast_ref(), Some(cluster::Error::Forbidden(_)));
        let found = match (expected, other) {
            (Err(error), Ok(found @ Some(_))) | (Ok(found), Err(error)) if is_forbidden(&error) => [found, None],
            (expected, other) => [expected?, other.with_context(|| format!("cannot read the release {name}"))?],
        };
        let newest = found.into_iter().flatten().max_by_key(|it| it.info.last_deployed.parse::<Timestamp>().ok());
        Ok(newest.map(|release| Release { stored_in: self.namespace.clone(), ..release }))
    }

    /// The stream to apply, and what was done to it.
    pub fn post_render(&self, name: &str, stream: &str, policy: Policy) -> Result<(String, Gathered)> {
        let deployed = self.latest_under_either_driver(name)?;
        let question = Question::Upgrade(Upgrade { rendered_by: RenderedBy::Caller, ..Upgrade::default() });
        let mut facts = Facts { question, policy, deployed, ..Facts::default() };
        let (namespace, revision, values) = match facts.installed() {
            Some(old) => (old.namespace.clone(), old.revision + 1, old.values.clone()),
            None => (self.namespace.clone(), 1, Default::default()),
        };
        let parse = |stream: &str| merged::parse(stream, &namespace);
        facts.old = facts.installed().map_or_else(|| parse(""), |deployed| deployed.objects(None));
        facts.new = parse(stream);
        facts.rendered =
            Some(Release { name: name.into(), namespace: namespace.clone(), revision, values, ..Release::default() });
        let (edits, fates) = by_rules(self, &mut facts, &Intent::default())?;
        let stream = edits.iter().fold(stream.to_owned(), |stream, edits| edit::apply(&stream, &namespace, edits));
        let mut assessment = judged(self, Facts { new: parse(&stream), ..facts })?;
        let holds = Holds::of(&assessment);
        let stream = edit::apply(&stream, &namespace, &holds.holds);
        // For a hold, a hook that the tool did not show may have changed. For the report, it has not gone.
        assessment.changes.retain(|change| change.pair.new.is_some() || change.pair.object().role() == Role::Resource);
        Ok((stream, Gathered { plan: Plan { fates, holds, ..Plan::default() }, ..assessment.into() }))
    }
}
