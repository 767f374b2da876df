//! The whole check of one upgrade.

#[cfg(test)]
mod script;
#[cfg(test)]
mod tests;

use anyhow::{Result, bail};

use super::check_result::CheckResult;
use super::outside::{HelmAndCluster, RenderVariant, judged};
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

/// The user's mistake, which no plain upgrade would put right.
#[derive(Debug, thiserror::Error)]
#[error("--renew names {address}, where the chart generates no value on an upgrade")]
pub struct NothingToRenew {
    pub address: Address,
    /// The Secret that it names, if the chart reads that back with `lookup`.
    pub read_back: Option<Id>,
}

pub fn check(outside: &impl HelmAndCluster, intent: &Intent) -> Result<CheckResult> {
    // Helm's own render settles most checks.
    let mut first = with_renewal(judged(outside, outside.facts()?)?, intent);
    let is_one_release = first.facts.is_of_one_release();

    // Otherwise the chart shows what it draws, and renders again with what is deployed.
    let mut gathered = match is_one_release && needs_log(outside, &mut first, intent) {
        false => first.into(),
        true if first.facts.chart_is_prerendered() => standalone::prerendered(outside, first, intent)?,
        true => match by_replay(outside, &first, intent) {
            Ok(Some(replayed)) => replayed,
            Ok(None) => without_log(outside, first, intent, None)?,
            Err(error) => without_log(outside, first, intent, Some(error))?,
        },
    };
    let Assessment { facts, .. } = &gathered.assessment;
    if intent.shows_drift && !facts.policy.covers(OptionalPart::Drift) && facts.installed().is_some() {
        let runs =
            gathered.assessment.verdict() == Verdict::Real || (intent.record && gathered.assessment.has_stale_record());
        if runs || intent.notes_drift {
            gathered.assessment = shown_drift::add(outside, gathered.assessment, runs)?;
        }
    }
    let CheckResult { assessment, plan, notes, refusals, definitions, .. } = &mut gathered;

    // What runs is held. What is skipped runs only to bring the record up to date.
    if assessment.verdict() == Verdict::Real {
        read_the_rest(outside, &mut assessment.facts);
        plan.holds = if intent.holds() { Holds::of(assessment) } else { Holds::default() };
        // A credential that stops the upgrade has a fresh value in the manifest, which the server need not judge.
        if !plan.stops() {
            plan.carried = ControllerFields::of(assessment, intent.keeps());
            *refusals = Refusals::of(assessment, plan, |writes| outside.try_writes(writes));
            // helmfile gives `--force-conflicts` to the upgrade alone.
            if intent.is_ahead_of_time && assessment.facts.upgrade().is_some_and(|flags| !flags.names_conflicts) {
                refusals.set_conflicts_aside();
            }
        }
    } else if intent.record && assessment.has_stale_record() {
        read_the_rest(outside, &mut assessment.facts);
        *plan = std::mem::take(plan).for_recording(assessment).unwrap_or_else(|why| {
            notes.push(format!("--record leaves the record as it is, because {why}"));
            Plan::default()
        });
    } else {
        *plan = Plan::default();
    }
    *definitions = outside.definitions(&assessment.facts);
    if assessment.verdict() == Verdict::Real || plan.records {
        gathered.losses = last_check::losses(outside, &gathered, intent);
    }
    if is_one_release && gathered.assessment.facts.installed().is_some() {
        ensure_renewed(&gathered, intent)?;
    }
    gathered.notes.extend(last_check::unused_allows(&gathered, intent));
    if intent.writes_report || (intent.is_reviewed && gathered.assessment.verdict() == Verdict::Real) {
        let (fingerprint, others) = fingerprint::of(outside, &gathered.assessment.facts, &gathered.plan.fates)?;
        gathered.fingerprint = Some(fingerprint);
        gathered.plan.reviewed = intent.is_reviewed.then_some(others);
    }
    let assessment = &gathered.assessment;

    // The last read is the list of revisions, in which the deployed one must still be the newest.
    if !intent.explain && (assessment.verdict() != Verdict::Real || intent.holds() || intent.is_reviewed) {
        let ground = match outside.newest() {
            Ok(newest) if newest == assessment.facts.listed() && is_one_release => return Ok(gathered),
            Ok(_) => WhyReal::Release(HISTORY_CHANGED.into()),
            Err(error) => WhyReal::Unverified(format!("the release's revisions could not be listed again: {error:#}")),
        };
        gathered.outdated = Some(ground.to_string());
        if gathered.assessment.verdict() != Verdict::Real {
            (gathered.assessment, gathered.plan) = (gathered.assessment.made_real(ground), Plan::default());
        }
    }
    Ok(gathered)
}

fn ensure_renewed(
    CheckResult { assessment, plan, losses, generated, .. }: &CheckResult,
    intent: &Intent,
) -> Result<()> {
    let of_fates = plan.fates.iter().map(|fate| (&fate.id, &fate.path));
    let fields = Vec::from_iter(of_fates.chain(losses.iter().map(|loss| (&loss.id, &loss.path))));
    let is_idle = |address: &&Address| !fields.iter().any(|(id, path)| address.names(id, path));
    let Some(address) = intent.renew.iter().find(is_idle) else { return Ok(()) };
    let mut secrets = assessment.facts.new.objects.iter().map(|object| &object.id).filter(|id| id.is_secret());
    let read_back = secrets.find(|id| address.names_object(id) && generated.is_looked_up(id)).cloned();
    bail!(NothingToRenew { address: address.clone(), read_back })
}

fn with_renewal(assessment: Assessment, intent: &Intent) -> Assessment {
    match intent.renew.is_empty() || assessment.facts.installed().is_none() {
        true => assessment,
        false => assessment.made_real(WhyReal::Flag("--renew asks for new values".into())),
    }
}

/// An upgrade that runs acts on every live object, whether or not drift was looked for.
fn read_the_rest(outside: &impl HelmAndCluster, facts: &mut Facts) {
    let mut unread = [facts.old.resources(), facts.new.resources_beyond(&facts.old)].concat();
    unread.retain(|object| !facts.live.contains_key(&object.id));
    let live = outside.read(&unread);
    facts.live.extend(live);
    facts.autoscalers = outside.autoscalers(facts).into_iter().chain(facts.autoscalers.clone()).collect();
}

/// Whether the log could excuse a difference, explain one, or show a credential that an upgrade would replace.
fn needs_log(outside: &impl HelmAndCluster, first: &mut Assessment, intent: &Intent) -> bool {
    let facts = &first.facts;
    if facts.is_rendered_by(RenderedBy::Fallback) {
        return false;
    }
    if facts.installed().is_none() {
        // An install replaces nothing, unless a Secret has outlived an earlier release.
        let secrets =
            facts.new.objects.iter().filter(|it| intent.keeps() && it.id.is_secret() && it.outlives_an_upgrade());
        let live = outside.read(&Vec::from_iter(secrets.map(AsRef::as_ref)));
        let may_exist = live.iter().any(|(_, seen)| !matches!(seen, crate::manifest::LiveObject::Missing));
        first.facts.live.extend(live);
        return may_exist;
    }
    let may_vary = |finding: &Finding| {
        matches!(finding.ruling.why_real(), Some(WhyReal::Changed(_) | WhyReal::Added(_)))
            || matches!(finding.ruling.rule(), Some(Rule::Ignored | Rule::Checksum))
    };
    match first.verdict() {
        Verdict::Real => intent.holds() || intent.is_reviewed || first.any(may_vary),
        _ => (intent.record && first.has_stale_record()) || (intent.explain && first.any(may_vary)),
    }
}

/// `None` if the chart makes no call that is logged.
fn by_replay(outside: &impl HelmAndCluster, first: &Assessment, intent: &Intent) -> Result<Option<CheckResult>> {
    let Some(mut replayer) = Replayer::start(outside, &first.facts, intent)? else { return Ok(None) };
    let judge = |facts: Facts| judged(outside, facts);

    // Would anything change if all stayed that can?
    let is_settled = first.about_release.iter().any(Finding::is_real) || replayer.has_lasting_change(first);
    let unchanged = if is_settled { None } else { Some(replayer.replay(ReplayPurpose::Verdict, false)?) };
    let unchanged =
        unchanged.map(|replayed| judge(replayed.facts)).transpose()?.filter(|it| it.verdict() != Verdict::Real);

    let (assessment, plan, generated) = match unchanged {
        Some(unchanged) if !(intent.record && unchanged.has_stale_record()) => {
            (unchanged, Plan::default(), GeneratedValues::default())
        }
        // Then the judged manifest is the one to apply.
        unchanged => {
            let scope = if unchanged.is_some() { ReplayPurpose::Verdict } else { replayer.scope_of_upgrade() };
            let (facts, plan, generated) = replayer.plan(scope)?;
            (with_renewal(judge(facts)?, intent), plan, generated)
        }
    };
    let as_deployed = intent.explain.then(|| replayer.replay(ReplayPurpose::Verdict, true)).transpose()?;
    Ok(Some(CheckResult { plan, generated, as_deployed, ..assessment.into() }))
}

/// Concludes a check that has no log, because the copy has no calls or did not render. The first judgement stands.
fn without_log(
    outside: &impl HelmAndCluster,
    first: Assessment,
    intent: &Intent,
    failure: Option<anyhow::Error>,
) -> Result<CheckResult> {
    let mut gathered = CheckResult { copy_failure: failure.map(|error| format!("{error:#}")), ..first.into() };
    let facts = &gathered.assessment.facts;
    if gathered.assessment.verdict() == Verdict::Real && intent.keeps() && outside.may_draw(facts) {
        let helm_again = outside.render_chart(facts, RenderVariant::Same)?;
        let renders = unlogged::Renders { helm_again: &helm_again, judged: &facts.new, replay: None };
        let reason = if gathered.copy_failure.is_some() { FateReason::NoLog } else { FateReason::Unlogged };
        let find = |instructions: &Instructions| unlogged::fates(outside, facts, &renders, instructions, reason);
        let fates = intent.instructing(facts, ReplayPurpose::Upgrade { edits_hooks: true }, find)?;
        gathered.generated = GeneratedValues::between(facts, &helm_again);
        gathered.plan = Plan { fates, ..Plan::default() };
    }
    Ok(gathered)
}
