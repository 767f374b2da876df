//! This module keeps values in renders whose chart the plugin cannot render again with the deployed values.
//!
//! There are two such cases: a manifest that another tool hands to the plugin as its post-renderer, and a chart that
//! helmfile has rendered already. Nothing shows which values were generated there, so only the fields that a `keep:`
//! rule names are kept. A field's *fate* says whether it is kept, is replaced, or stops the upgrade. A *hold* keeps a
//! workload's deployed pod template, so that its pods do not restart for nothing.

use anyhow::{Context, Result, bail};
use jiff::Timestamp;

use super::Sources;
use super::check_result::CheckResult;
use super::helm_and_cluster::{ClusterReader, HelmAndCluster, judge_with_history};
use super::unlogged::{self, deployed_state};
use crate::cluster;
use crate::cross_check::credentials;
use crate::manifest::release::Release;
use crate::manifest::{Role, merged};
use crate::plan::edit::{self, Edit};
use crate::plan::hold::Holds;
use crate::plan::{Intent, Plan, keep_fields, named};
use crate::random_values::{
    CopyRender, DeployedState, Fate, FateReason, Instruction, Instructions, Keep, LocatedValues, Outcome,
    RecoveredValues, ReplayEvidence, ReplayPurpose, WrittenTexts,
};
use crate::settings::Driver;
use crate::verdict::Assessment;
use crate::verdict::facts::{Facts, LiveObject, Policy, Question, RenderedBy, UpgradeOptions};

/// Returns the fields in which the render differs from the record.
fn differing_fields(facts: &Facts) -> LocatedValues {
    LocatedValues::of(CopyRender::without_log(facts.new.clone()), &facts.old)
}

/// Returns the edits that the `keep:` rules ask for, and the fates of those fields. The edits are to be made in their
/// order: first the copied values, and then the checksums. It adds the live objects that it reads to `facts`.
fn edits_for_keep_rules(
    cluster: &impl ClusterReader,
    facts: &mut Facts,
    intent: &Intent,
) -> Result<([Vec<Edit>; 2], Vec<Fate>)> {
    let located = differing_fields(facts);
    let has_keep_rule =
        |facts: &Facts, id: &_, path: &_| intent.instruction(facts, id, path) == Some(Instruction::Keep);
    let has_rules = located.fields.iter().any(|field| has_keep_rule(facts, &located.object(field).id, &field.path));
    let mut unread = located.objects_with_credentials(&facts.old);
    unread.retain(|object| has_rules && !facts.live.contains_key(&object.id));
    for (id, seen) in cluster.read(&unread) {
        if let LiveObject::Unreadable(why) = &seen {
            bail!("cannot read {id}, so its values could not be kept: {why}");
        }
        facts.live.insert(id, seen);
    }
    let (in_values, in_chart) = (&WrittenTexts::by_user(facts.installed()), &WrittenTexts::in_chart(facts.installed()));
    let state = DeployedState { in_values, in_chart, ..deployed_state(cluster, facts) };
    let (recovered, given) =
        (RecoveredValues::of(&located, &state, true), WrittenTexts::in_effect(facts.rendered.as_ref()));
    let (copies, mut fates) = keep_fields::fields(&recovered, &state, &|id, path, fresh| {
        has_keep_rule(facts, id, path) && !given.contains(fresh)
    })?;
    let (checksums, checksum_fates) =
        named::settle(&Facts { new: edit::applied(&facts.new, &copies), ..facts.clone() });
    fates.extend(checksum_fates);
    Ok(([copies, checksums], fates))
}

/// Returns a fate for each key of a Secret that changes to a value which nobody is known to have given.
fn unexplained_secret_changes(
    helm_and_cluster: &impl HelmAndCluster,
    facts: &Facts,
    instructions: &Instructions,
) -> Vec<Fate> {
    let (located, given) = (differing_fields(facts), WrittenTexts::in_effect(facts.rendered.as_ref()));
    let recovered = RecoveredValues::of(&located, &deployed_state(helm_and_cluster, facts), true);
    let mut fields = credentials::changing(&recovered, instructions, &located.texts_in(&facts.new));
    fields.retain(|at| {
        let (field, id) = (&located[*at], &located.object(&located[*at]).id);
        let is_given = given.contains(&id.text_at(&field.path, &field.text.as_str().into()));
        id.is_secret() && id.is_data(&field.path) && !is_given && !recovered[*at].is_deleted
    });
    let fate = |at| Fate { rule_helps: true, ..unlogged::fate(&recovered, at, instructions, FateReason::NoChart) };
    fields.into_iter().map(fate).collect()
}

/// Applies the `keep:` rules to a chart that comes rendered, and judges the result. helmfile makes such a chart when it
/// renders one in order to patch it, and then hands Helm the result.
pub fn check_prerendered(
    helm_and_cluster: &impl HelmAndCluster,
    first: Assessment,
    intent: &Intent,
) -> Result<CheckResult> {
    if !intent.keeps() {
        return Ok(first.into());
    }
    let mut facts = first.facts.clone();
    let (edits, mut fates) = edits_for_keep_rules(helm_and_cluster, &mut facts, intent)?;
    let evidence = ReplayEvidence {
        helm_render: facts.new.clone(),
        first_copy_render: facts.new.clone(),
        is_applied: true,
        ..ReplayEvidence::default()
    };
    facts.new = edits.iter().fold(facts.new, |manifest, edits| edit::applied(&manifest, edits));
    // Here the new values are known, and say whether the user gave another.
    fates.retain(|fate| fate.outcome != Outcome::Replaced(FateReason::Withdrawn));
    let mut unexplained = intent.with_instructions(&facts, ReplayPurpose::Upgrade { edits_hooks: true }, |it| {
        unexplained_secret_changes(helm_and_cluster, &facts, it)
    });
    unexplained.retain(|fate| !fates.iter().any(|known| known.is_at(&fate.id, &fate.path)));
    fates.extend(unexplained);
    let mut assessment = judge_with_history(helm_and_cluster, Facts { replay: Some(evidence), ..facts })?;
    assessment.about_release = first.about_release;
    if intent.keep == Keep::Required {
        for fate in &mut fates {
            if let Outcome::Replaced(reason @ (FateReason::Chain(_) | FateReason::Hook(_))) = &fate.outcome {
                fate.outcome = Outcome::Stops(reason.clone());
            }
        }
    }
    let plan = Plan { fates, replaces_render: edits.iter().any(|edits| !edits.is_empty()), ..Plan::default() };
    Ok(CheckResult { plan, ..assessment.into() })
}

impl Sources {
    /// Returns the release's newest revision, whether it is stored in a Secret or in a ConfigMap.
    ///
    /// Terraform's `helm_driver` setting reaches no post-renderer, so both are tried. The tool may lack the right to
    /// list the kind that it does not use.
    fn latest_under_either_driver(&self, name: &str) -> Result<Option<Release>> {
        let expected = self.latest(&self.namespace, name);
        let Driver::Objects(resource) = self.helm.settings.driver else { return expected };
        let other = if resource == "secrets" { "configmaps" } else { "secrets" };
        let other = self.cluster().map_err(Into::into).and_then(|it| it.newest(other, &self.namespace, name));
        let is_forbidden =
            |error: &anyhow::Error| matches!(error.downcast_ref(), Some(cluster::ClusterError::Forbidden(_)));
        let found = match (expected, other) {
            (Err(error), Ok(found @ Some(_))) | (Ok(found), Err(error)) if is_forbidden(&error) => [found, None],
            (expected, other) => [expected?, other.with_context(|| format!("cannot read the release {name}"))?],
        };
        let newest = found.into_iter().flatten().max_by_key(|it| it.info.last_deployed.parse::<Timestamp>().ok());
        Ok(newest.map(|release| Release { stored_in: self.namespace.clone(), ..release }))
    }

    /// Applies the `keep:` rules and the holds to the YAML `stream` that another tool has rendered. Returns the stream
    /// to apply, and what was done to it.
    pub fn post_render(&self, name: &str, stream: &str, policy: Policy) -> Result<(String, CheckResult)> {
        let deployed = self.latest_under_either_driver(name)?;
        let question =
            Question::Upgrade(UpgradeOptions { rendered_by: RenderedBy::Caller, ..UpgradeOptions::default() });
        let mut facts = Facts { question, policy, newest: deployed, ..Facts::default() };
        let (namespace, revision, values) = match facts.installed() {
            Some(old) => (old.namespace.clone(), old.revision + 1, old.values.clone()),
            None => (self.namespace.clone(), 1, Default::default()),
        };
        let parse = |stream: &str| merged::parse(stream, &namespace);
        facts.old = facts.installed().map_or_else(|| parse(""), |deployed| deployed.objects(None));
        facts.new = parse(stream);
        facts.rendered =
            Some(Release { name: name.into(), namespace: namespace.clone(), revision, values, ..Release::default() });
        let (edits, fates) = edits_for_keep_rules(self, &mut facts, &Intent::default())?;
        let stream = edits.iter().fold(stream.to_owned(), |stream, edits| edit::apply(&stream, &namespace, edits));
        let mut assessment = judge_with_history(self, Facts { new: parse(&stream), ..facts })?;
        let holds = Holds::of(&assessment);
        let stream = edit::apply(&stream, &namespace, &holds.holds);
        // The tool may not show its hooks to a post-renderer. The holds had to assume that such a hook has changed, but
        // the report must not call it removed.
        assessment.changes.retain(|change| change.pair.new.is_some() || change.pair.object().role() == Role::Resource);
        Ok((stream, CheckResult { plan: Plan { fates, holds, ..Plan::default() }, ..assessment.into() }))
    }
}
