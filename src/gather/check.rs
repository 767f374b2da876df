//! This module runs the whole check of one upgrade: whether it can be skipped, and what to apply if it cannot.
//!
//! [`check`] lists the steps, and the functions below it follow in the same order. They use these words:
//!
//! - *The copy* is a rewritten copy of the chart that writes each random call and its result to a *log*.
//! - A *replay* is a render of the copy in which those calls return given results, usually the deployed values.
//! - A credential's *fate* says whether it is kept, is replaced, or stops the upgrade.
//! - A *hold* keeps a workload's deployed pod template, so that its pods do not restart for nothing.

#[cfg(test)]
mod script;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail};

use super::check_result::CheckResult;
use super::helm_and_cluster::{HelmAndCluster, RenderVariant, judge_with_history};
use super::replay::Replayer;
use super::{fingerprint, last_check, shown_drift, standalone, unlogged};
use crate::losses::GeneratedValues;
use crate::manifest::{Address, Id};
use crate::plan::carry::ControllerFields;
use crate::plan::hold::Holds;
use crate::plan::refusal::Refusals;
use crate::plan::{Intent, Plan};
use crate::random_values::{FateReason, Instructions, ReplayPurpose};
use crate::verdict::facts::{Facts, OptionalPart, RenderedBy};
use crate::verdict::ruling::{HISTORY_CHANGED, Rule, WhyReal};
use crate::verdict::{Assessment, Finding, Verdict};

/// The error for a `--renew` that names no generated value. It is the user's mistake, which running a plain upgrade
/// would not put right.
#[derive(Debug, thiserror::Error)]
#[error("--renew names {address}, where the chart generates no value on an upgrade")]
pub struct NothingToRenew {
    pub address: Address,
    /// The Secret that the address names, if the chart reads that Secret back with `lookup`. It comes with the
    /// names of its keys.
    pub read_back: Option<(Id, Vec<String>)>,
}

/// Checks one upgrade, and returns the verdict together with the plan for running it. It changes nothing in the
/// cluster.
pub fn check(helm_and_cluster: &impl HelmAndCluster, intent: &Intent) -> Result<CheckResult> {
    // Step 1: judge Helm's own render against the deployed release. This settles most checks.
    let facts = helm_and_cluster.facts()?;
    let first = with_renewal(judge_with_history(helm_and_cluster, facts)?, intent);
    let is_one_release = first.facts.is_of_one_release();

    // Step 2: find the values that the chart generates, and judge again with the deployed ones in their place.
    let mut result =
        if is_one_release { account_for_random_values(helm_and_cluster, first, intent)? } else { first.into() };

    // Step 3: add drift, for a command that shows it although its verdict does not count it.
    result.assessment = with_shown_drift(helm_and_cluster, result.assessment, intent)?;

    // Step 4: plan the upgrade, if one is to run.
    if result.assessment.verdict() == Verdict::Real {
        plan_real_upgrade(helm_and_cluster, &mut result, intent);
    } else if updates_record(&result.assessment, intent) {
        plan_record_update(helm_and_cluster, &mut result);
    } else {
        result.plan = Plan::default();
    }

    // Step 5: compare the chart's `crds/` with the cluster, and find what the planned upgrade would lose.
    result.crds = helm_and_cluster.definitions(&result.assessment.facts);
    if result.assessment.verdict() == Verdict::Real || result.plan.records {
        result.losses = last_check::losses(helm_and_cluster, &result, intent);
    }

    // Step 6: look for a `--renew` or an `--allow` that matches nothing.
    if is_one_release && result.assessment.facts.installed().is_some() {
        ensure_renewals_match(&result, intent)?;
    }
    result.notes.extend(last_check::unused_allows(&result, intent));

    // Step 7: compute the fingerprint, if a report or a review needs it.
    add_fingerprint(helm_and_cluster, &mut result, intent)?;

    // Step 8: make sure that no other upgrade has come in between. This has to be the last read.
    Ok(confirm_newest_revision(helm_and_cluster, result, intent, is_one_release))
}

/// Makes the verdict real if `--renew` asks for new values in an installed release.
fn with_renewal(assessment: Assessment, intent: &Intent) -> Assessment {
    if intent.renew.is_empty() || assessment.facts.installed().is_none() {
        return assessment;
    }
    assessment.made_real(WhyReal::Flag("--renew asks for new values".into()))
}

/// Tells whether `--record` wants the upgrade to run even if it is needless, because the release has another chart or
/// other values on record.
fn updates_record(assessment: &Assessment, intent: &Intent) -> bool {
    intent.record && assessment.has_stale_record()
}

/// Returns the result with the chart's generated values taken into account. `first` is the assessment of Helm's own
/// render, and remains the result if the log could add nothing to it.
fn account_for_random_values(
    helm_and_cluster: &impl HelmAndCluster,
    mut first: Assessment,
    intent: &Intent,
) -> Result<CheckResult> {
    if !needs_log(helm_and_cluster, &mut first, intent) {
        return Ok(first.into());
    }
    if first.facts.chart_is_prerendered() {
        return standalone::check_prerendered(helm_and_cluster, first, intent);
    }
    match judge_by_replay(helm_and_cluster, &first, intent) {
        Ok(Some(result)) => Ok(result),
        Ok(None) => conclude_without_log(helm_and_cluster, first, intent, None),
        Err(error) => conclude_without_log(helm_and_cluster, first, intent, Some(error)),
    }
}

/// Tells whether the copy's log could excuse a difference, explain one, or show a credential that an upgrade would
/// replace. For an install it has to read the chart's Secrets, which it adds to the facts of `first`.
fn needs_log(helm_and_cluster: &impl HelmAndCluster, first: &mut Assessment, intent: &Intent) -> bool {
    let facts = &first.facts;
    if facts.is_rendered_by(RenderedBy::Fallback) {
        return false;
    }
    if facts.installed().is_none() {
        // An install replaces nothing, unless a Secret has outlived an earlier release.
        let secrets =
            facts.new.objects.iter().filter(|it| intent.keeps() && it.id.is_secret() && it.outlives_an_upgrade());
        let live = helm_and_cluster.read(&Vec::from_iter(secrets.map(AsRef::as_ref)));
        let may_exist = live.iter().any(|(_, seen)| !matches!(seen, crate::manifest::LiveObject::Missing));
        first.facts.live.extend(live);
        return may_exist;
    }
    let may_be_random = |finding: &Finding| {
        matches!(finding.ruling.why_real(), Some(WhyReal::Changed(_) | WhyReal::Added(_)))
            || matches!(finding.ruling.rule(), Some(Rule::Ignored | Rule::Checksum))
    };
    match first.verdict() {
        Verdict::Real => intent.holds() || intent.is_reviewed || first.any(may_be_random),
        _ => updates_record(first, intent) || (intent.explain && first.any(may_be_random)),
    }
}

/// Judges a replay in place of Helm's own render, and plans what to keep if the upgrade is to run. Returns `None` if
/// the chart makes no call that is logged.
fn judge_by_replay(
    helm_and_cluster: &impl HelmAndCluster,
    first: &Assessment,
    intent: &Intent,
) -> Result<Option<CheckResult>> {
    let Some(mut replayer) = Replayer::start(helm_and_cluster, &first.facts, intent)? else { return Ok(None) };

    // The upgrade is needless if nothing real changes once every value that can be kept is kept.
    let is_surely_real = first.about_release.iter().any(Finding::is_real) || replayer.has_lasting_change(first);
    let mut needless = None;
    if !is_surely_real {
        let assessment = judge_with_history(helm_and_cluster, replayer.replay(ReplayPurpose::Verdict, false)?.facts)?;
        if assessment.verdict() != Verdict::Real {
            needless = Some(assessment);
        }
    }

    let (assessment, plan, generated) = match needless {
        Some(needless) if !updates_record(&needless, intent) => (needless, Plan::default(), GeneratedValues::default()),
        // The upgrade runs, for a real change or for `--record`. So the manifest to judge is the one that it applies.
        needless => {
            let purpose = if needless.is_some() { ReplayPurpose::Verdict } else { replayer.purpose_of_upgrade() };
            let (facts, plan, generated) = replayer.plan(purpose)?;
            (with_renewal(judge_with_history(helm_and_cluster, facts)?, intent), plan, generated)
        }
    };
    let as_deployed = if intent.explain { Some(replayer.replay(ReplayPurpose::Verdict, true)?) } else { None };
    Ok(Some(CheckResult { plan, generated, as_deployed, ..assessment.into() }))
}

/// Concludes a check that has no log, because the copy has no calls or did not render. `failure` says why it did not.
///
/// The first assessment remains valid. For a real upgrade, a second render by Helm shows which credentials differ
/// between renders, and so would be lost.
fn conclude_without_log(
    helm_and_cluster: &impl HelmAndCluster,
    first: Assessment,
    intent: &Intent,
    failure: Option<anyhow::Error>,
) -> Result<CheckResult> {
    let mut result = CheckResult { copy_failure: failure.map(|error| format!("{error:#}")), ..first.into() };
    let facts = &result.assessment.facts;
    if result.assessment.verdict() == Verdict::Real && intent.keeps() && helm_and_cluster.may_generate(facts) {
        let helm_again = helm_and_cluster.render_chart(facts, RenderVariant::Same)?;
        let renders = unlogged::ComparedRenders { helm_again: &helm_again, judged: &facts.new, replay: None };
        let reason = if result.copy_failure.is_some() { FateReason::NoLog } else { FateReason::Unlogged };
        let find_fates =
            |instructions: &Instructions| unlogged::fates(helm_and_cluster, facts, &renders, instructions, reason);
        let fates = intent.with_instructions(facts, ReplayPurpose::Upgrade { edits_hooks: true }, find_fates)?;
        result.generated = GeneratedValues::between(facts, &helm_again);
        result.plan = Plan { fates, ..Plan::default() };
    }
    Ok(result)
}

/// Adds drift to the assessment if the command is to show drift, and has left it out of the verdict.
fn with_shown_drift(
    helm_and_cluster: &impl HelmAndCluster,
    assessment: Assessment,
    intent: &Intent,
) -> Result<Assessment> {
    let facts = &assessment.facts;
    if !intent.shows_drift || facts.policy.covers(OptionalPart::Drift) || facts.installed().is_none() {
        return Ok(assessment);
    }
    let upgrade_runs = assessment.verdict() == Verdict::Real || updates_record(&assessment, intent);
    if upgrade_runs || intent.notes_drift {
        shown_drift::add(helm_and_cluster, assessment, upgrade_runs)
    } else {
        Ok(assessment)
    }
}

/// Completes the plan of a real upgrade with its holds and with the fields that controllers have set. It then asks the
/// API server, in dry runs, whether it would refuse any of the writes.
fn plan_real_upgrade(helm_and_cluster: &impl HelmAndCluster, result: &mut CheckResult, intent: &Intent) {
    let CheckResult { assessment, plan, refusals, .. } = result;
    read_remaining_objects(helm_and_cluster, &mut assessment.facts);
    plan.holds = if intent.holds() { Holds::of(assessment) } else { Holds::default() };
    // A credential that stops the upgrade has a fresh value in the manifest, which the server need not judge.
    if plan.stops() {
        return;
    }
    plan.carried = ControllerFields::of(assessment, intent.keeps());
    *refusals = Refusals::of(assessment, plan, |writes| helm_and_cluster.try_writes(writes));
    // helmfile gives `--force-conflicts` to the upgrade alone, so a conflict that `diff` finds may not stop it.
    if intent.is_ahead_of_time && assessment.facts.upgrade().is_some_and(|flags| !flags.sets_force_conflicts) {
        refusals.set_conflicts_aside();
    }
}

/// Plans a needless upgrade that runs only to bring the record up to date. If that would change anything else, the plan
/// is left empty and a note says why.
fn plan_record_update(helm_and_cluster: &impl HelmAndCluster, result: &mut CheckResult) {
    let CheckResult { assessment, plan, notes, .. } = result;
    read_remaining_objects(helm_and_cluster, &mut assessment.facts);
    *plan = std::mem::take(plan).for_recording(assessment).unwrap_or_else(|why| {
        notes.push(format!("--record leaves the record as it is, because {why}"));
        Plan::default()
    });
}

/// Reads the live objects that have not been read yet, and the autoscalers. An upgrade that runs acts on every live
/// object, whether or not drift was looked for.
fn read_remaining_objects(helm_and_cluster: &impl HelmAndCluster, facts: &mut Facts) {
    let mut unread = [facts.old.resources(), facts.new.resources_beyond(&facts.old)].concat();
    unread.retain(|object| !facts.live.contains_key(&object.id));
    let live = helm_and_cluster.read(&unread);
    facts.live.extend(live);
    facts.autoscalers = helm_and_cluster.autoscalers(facts).into_iter().chain(facts.autoscalers.clone()).collect();
}

/// Fails with [`NothingToRenew`] if a `--renew` names neither a credential nor anything that the upgrade would lose.
fn ensure_renewals_match(result: &CheckResult, intent: &Intent) -> Result<()> {
    let CheckResult { assessment, plan, losses, generated, .. } = result;
    let of_fates = plan.fates.iter().map(|fate| (&fate.id, &fate.path));
    let fields = Vec::from_iter(of_fates.chain(losses.iter().map(|loss| (&loss.id, &loss.path))));
    let matches_nothing = |address: &&Address| !fields.iter().any(|(id, path)| address.names(id, path));
    let Some(address) = intent.renew.iter().find(matches_nothing) else { return Ok(()) };
    let mut secrets = assessment.facts.new.objects.iter().filter(|object| object.id.is_secret());
    let secret = secrets.find(|secret| address.names_object(&secret.id) && generated.is_looked_up(&secret.id));
    let read_back = secret.map(|secret| (secret.id.clone(), secret.data().into_iter().map(|(key, _)| key).collect()));
    bail!(NothingToRenew { address: address.clone(), read_back })
}

/// Adds the hash of the upgrade's real changes, if the check goes into a report or has to match a review.
fn add_fingerprint(helm_and_cluster: &impl HelmAndCluster, result: &mut CheckResult, intent: &Intent) -> Result<()> {
    if intent.writes_report || (intent.is_reviewed && result.assessment.verdict() == Verdict::Real) {
        let (fingerprint, other_renders) =
            fingerprint::of(helm_and_cluster, &result.assessment.facts, &result.plan.fates)?;
        result.fingerprint = Some(fingerprint);
        result.plan.reviewed = intent.is_reviewed.then_some(other_renders);
    }
    Ok(())
}

/// Lists the revisions once more, to see that the judged one is still the newest.
///
/// If it is not, if the list cannot be read, or if Helm rendered another release than the plugin read (`is_one_release`
/// is false), the result is marked as outdated and a skip becomes a real upgrade. An explanation needs no such read,
/// and neither does a real upgrade that runs as plain Helm would run it.
fn confirm_newest_revision(
    helm_and_cluster: &impl HelmAndCluster,
    mut result: CheckResult,
    intent: &Intent,
    is_one_release: bool,
) -> CheckResult {
    let is_real = result.assessment.verdict() == Verdict::Real;
    let is_plain_upgrade = is_real && !intent.holds() && !intent.is_reviewed;
    if intent.explain || is_plain_upgrade {
        return result;
    }
    let why_real = match helm_and_cluster.newest() {
        Ok(newest) if newest == result.assessment.facts.listed() && is_one_release => return result,
        Ok(_) => WhyReal::Release(HISTORY_CHANGED.into()),
        Err(error) => WhyReal::Unverified(format!("the release's revisions could not be listed again: {error:#}")),
    };
    result.outdated = Some(why_real.to_string());
    if !is_real {
        result.assessment = result.assessment.made_real(why_real);
        result.plan = Plan::default();
    }
    result
}
