//! Renders that cannot be replayed: one that another tool hands to the post-renderer, and a chart that comes rendered.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::Sources;
use super::check_result::CheckResult;
use super::outside::{ClusterReader, HelmAndCluster, judged};
use super::unlogged::{self, past};
use crate::cluster;
use crate::cross_check::credentials;
use crate::manifest::release::Release;
use crate::manifest::{Role, merged};
use crate::plan::edit::{self, Edit};
use crate::plan::hold::Holds;
use crate::plan::{Intent, Plan, copy, named};
use crate::random_values::{
    CopyRender, DeployedState, Fate, FateReason, Instruction, Instructions, Keep, LocatedValues, Outcome,
    RecoveredValues, ReplayEvidence, ReplayPurpose, WrittenTexts,
};
use crate::settings::Driver;
use crate::verdict::Assessment;
use crate::verdict::facts::{Facts, LiveObject, Policy, Question, RenderedBy, UpgradeOptions};

/// The fields in which the render differs from the record.
fn differing(facts: &Facts) -> LocatedValues {
    LocatedValues::of(CopyRender::without_log(facts.new.clone()), &facts.old)
}

/// The edits that the `keep:` rules ask for, in the order in which they are to be made.
fn by_rules(cluster: &impl ClusterReader, facts: &mut Facts, intent: &Intent) -> Result<([Vec<Edit>; 2], Vec<Fate>)> {
    let located = differing(facts);
    let is_named = |facts: &Facts, id: &_, path: &_| intent.instruction(facts, id, path) == Some(Instruction::Keep);
    let has_rules = located.fields.iter().any(|field| is_named(facts, &located.object(field).id, &field.path));
    let mut unread = located.objects_with_credentials(&facts.old);
    unread.retain(|object| has_rules && !facts.live.contains_key(&object.id));
    for (id, seen) in cluster.read(&unread) {
        if let LiveObject::Unreadable(why) = &seen {
            bail!("cannot read {id}, so its values could not be kept: {why}");
        }
        facts.live.insert(id, seen);
    }
    let (in_values, in_chart) = (&WrittenTexts::by_user(facts.installed()), &WrittenTexts::in_chart(facts.installed()));
    let past = DeployedState { in_values, in_chart, ..past(cluster, facts) };
    let (recovered, given) =
        (RecoveredValues::of(&located, &past, true), WrittenTexts::in_effect(facts.rendered.as_ref()));
    let (copies, mut fates) =
        copy::fields(&recovered, &past, &|id, path, fresh| is_named(facts, id, path) && !given.contains(fresh))?;
    let (checksums, more) = named::settle(&Facts { new: edit::applied(&facts.new, &copies), ..facts.clone() });
    fates.extend(more);
    Ok(([copies, checksums], fates))
}

/// Returns a fate for each key of a Secret that changes to a value which nobody is known to have given.
fn in_doubt(outside: &impl HelmAndCluster, facts: &Facts, instructions: &Instructions) -> Vec<Fate> {
    let (located, given) = (differing(facts), WrittenTexts::in_effect(facts.rendered.as_ref()));
    let recovered = RecoveredValues::of(&located, &past(outside, facts), true);
    let mut fields = credentials::changing(&recovered, instructions, &located.texts_in(&facts.new));
    fields.retain(|at| {
        let (field, id) = (&located[*at], &located.object(&located[*at]).id);
        let is_given = given.contains(&id.text_at(&field.path, &field.text.as_str().into()));
        id.is_secret() && id.is_data(&field.path) && !is_given && !recovered[*at].is_deleted
    });
    let fate = |at| Fate { rule_helps: true, ..unlogged::fate(&recovered, at, instructions, FateReason::NoChart) };
    fields.into_iter().map(fate).collect()
}

/// helmfile renders a chart to patch it, and hands Helm the result.
pub fn prerendered(outside: &impl HelmAndCluster, first: Assessment, intent: &Intent) -> Result<CheckResult> {
    if !intent.keeps() {
        return Ok(first.into());
    }
    let mut facts = first.facts.clone();
    let (edits, mut fates) = by_rules(outside, &mut facts, intent)?;
    let evidence = ReplayEvidence {
        plain: facts.new.clone(),
        fresh: facts.new.clone(),
        is_applied: true,
        ..ReplayEvidence::default()
    };
    facts.new = edits.iter().fold(facts.new, |manifest, edits| edit::applied(&manifest, edits));
    // Here the new values are known, and say whether the user gave another.
    fates.retain(|fate| fate.outcome != Outcome::Replaced(FateReason::Withdrawn));
    let mut open =
        intent.instructing(&facts, ReplayPurpose::Upgrade { edits_hooks: true }, |it| in_doubt(outside, &facts, it));
    open.retain(|fate| !fates.iter().any(|known| known.is_at(&fate.id, &fate.path)));
    fates.extend(open);
    let mut assessment = judged(outside, Facts { replay: Some(evidence), ..facts })?;
    assessment.about_release = first.about_release;
    for fate in fates.iter_mut().filter(|_| intent.keep == Keep::Required) {
        if let Outcome::Replaced(reason @ (FateReason::Chain(_) | FateReason::Hook(_))) = &fate.outcome {
            fate.outcome = Outcome::Stops(reason.clone());
        }
    }
    let plan = Plan { fates, replaces_render: edits.iter().any(|edits| !edits.is_empty()), ..Plan::default() };
    Ok(CheckResult { plan, ..assessment.into() })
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
    pub fn post_render(&self, name: &str, stream: &str, policy: Policy) -> Result<(String, CheckResult)> {
        let deployed = self.latest_under_either_driver(name)?;
        let question =
            Question::Upgrade(UpgradeOptions { rendered_by: RenderedBy::Caller, ..UpgradeOptions::default() });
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
        Ok((stream, CheckResult { plan: Plan { fates, holds, ..Plan::default() }, ..assessment.into() }))
    }
}
