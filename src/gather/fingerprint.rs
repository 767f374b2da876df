//! This module makes the renders that an upgrade's fingerprint needs.
//!
//! The fingerprint is a hash of the upgrade's real changes, by which a deploy finds its line in a review. It has to be
//! the same in every run, so it may not depend on random values or the time. To rule those out, the copy (the rewritten
//! chart that logs its random calls) renders with a fixed *stand-in* for each.

use anyhow::Result;
use serde_json::Value;

use super::helm_and_cluster::{HelmAndCluster, RenderVariant};
use crate::manifest::release::Release;
use crate::plan::OtherRenders;
use crate::random_values::{CopyRender, Fate};
use crate::review::changes::{self, ReviewedChange};
use crate::review::{beside_the_objects, fingerprint, stand_ins};
use crate::verdict::facts::Facts;

/// How often stand-ins are added at most. A stand-in may lead the chart to further calls, which need stand-ins in turn.
const MOST_ROUNDS: usize = 4;

/// Returns the upgrade's fingerprint, and the further renders that were made for it.
pub fn of(helm_and_cluster: &impl HelmAndCluster, facts: &Facts, fates: &[Fate]) -> Result<(String, OtherRenders)> {
    let changes = changes::of(facts, fates)?;
    let judged = changes::values_in(&changes, &facts.new, &facts.new);
    let as_judged = || (changes::described(&changes, [&judged, &judged]), OtherRenders::default());
    let (mut described, others) = if is_same_in_every_run(facts, &changes, &judged) {
        as_judged()
    } else {
        match describe_with_stand_ins(helm_and_cluster, facts, &changes, &judged) {
            Ok(Some(found)) => found,
            Ok(None) if !helm_and_cluster.has_post_renderer() && !helm_and_cluster.may_generate(facts) => as_judged(),
            // The copy may not render, or the chart may refuse a stand-in. A second render by Helm then still shows
            // which fields differ between renders.
            _ => {
                let again = helm_and_cluster.render_chart(facts, RenderVariant::Same)?;
                let described =
                    changes::described(&changes, [&judged, &changes::values_in(&changes, &facts.new, &again)]);
                (described, OtherRenders { manifests: vec![again], ..OtherRenders::default() })
            }
        }
    };
    described.extend(beside_the_objects(facts, fates));
    Ok((fingerprint(facts, &described), others))
}

/// Tells whether the renders made so far show that the changes have the same values in every run. `judged` has their
/// values in the judged manifest.
fn is_same_in_every_run(facts: &Facts, changes: &[ReviewedChange], judged: &[Value]) -> bool {
    if changes.is_empty() || facts.chart_is_prerendered() {
        return true;
    }
    // An install, or an upgrade after a failed one, may render differently on its next try.
    if facts.base.is_some() || !facts.installed().is_some_and(Release::is_deployed) {
        return false;
    }
    if facts.rendered.as_ref().is_some_and(Release::uses_its_revision) {
        return false;
    }
    let Some(replay) = &facts.replay else { return false };
    replay.unsteady_files.is_empty() && changes::values_in(changes, &facts.new, &replay.helm_render) == judged
}

/// Describes the changes by their values in a render of the copy with stand-ins, and returns the renders as well.
/// Returns `None` if the chart makes no call that is logged.
fn describe_with_stand_ins(
    helm_and_cluster: &impl HelmAndCluster,
    facts: &Facts,
    changes: &[ReviewedChange],
    judged: &[Value],
) -> Result<Option<(Vec<Value>, OtherRenders)>> {
    let mut given = stand_ins::at_first(facts);
    let Some(mut first) = helm_and_cluster.render_copy(facts, &given, RenderVariant::Same)? else { return Ok(None) };
    for _ in 0..MOST_ROUNDS {
        if !stand_ins::add_for_random_calls(&mut given, &first.log) {
            break;
        }
        first = helm_and_cluster.render_copy(facts, &given, RenderVariant::Same)?.unwrap_or(first);
    }
    let values_in = |render: &CopyRender| {
        stand_ins::without_generated_blocks(changes::values_in(changes, &facts.new, &render.objects), &render.log)
    };
    let values = values_in(&first);
    // If this render agrees with the judged one, that shows already that nothing differs between renders.
    let second =
        if values == judged { None } else { helm_and_cluster.render_copy(facts, &given, RenderVariant::Same)? };
    let mut described = changes::described(changes, [&values, &values_in(second.as_ref().unwrap_or(&first))]);
    if second.is_some() {
        described.extend(stand_ins::hidden_inputs(&first.log));
    }
    let unsteady_files = stand_ins::unsteady_files(&first.log);
    let manifests = [first].into_iter().chain(second).map(|render| render.objects).collect();
    Ok(Some((described, OtherRenders { manifests, unsteady_files })))
}
