//! The renders that an upgrade's fingerprint needs.

use anyhow::Result;
use serde_json::Value;

use super::outside::{HelmAndCluster, RenderVariant};
use crate::manifest::release::Release;
use crate::plan::OtherRenders;
use crate::random_values::{CopyRender, Fate};
use crate::review::changes::{self, Reviewed};
use crate::review::{beside_the_objects, fingerprint, stand_ins};
use crate::verdict::facts::Facts;

/// A stand-in may lead the chart to further calls, which need stand-ins in turn.
const MOST_ROUNDS: usize = 4;

/// Returns the fingerprint, and the renders that it took.
pub fn of(outside: &impl HelmAndCluster, facts: &Facts, fates: &[Fate]) -> Result<(String, OtherRenders)> {
    let changes = changes::of(facts, fates)?;
    let judged = changes::values_in(&changes, &facts.new, &facts.new);
    let is_steady = match &facts.replay {
        _ if changes.is_empty() || facts.chart_is_prerendered() => true,
        _ if facts.base.is_some() || !facts.installed().is_some_and(Release::is_deployed) => false,
        _ if facts.rendered.as_ref().is_some_and(Release::uses_its_revision) => false,
        Some(replay) => {
            replay.unsteady_files.is_empty() && changes::values_in(&changes, &facts.new, &replay.plain) == judged
        }
        None => false,
    };
    let (mut described, others) = match is_steady {
        true => (changes::described(&changes, [&judged, &judged]), OtherRenders::default()),
        // The copy may not render, or the chart may refuse a stand-in. Helm's own renders then still show what moves.
        false => match with_stand_ins(outside, facts, &changes, &judged) {
            Ok(Some(found)) => found,
            Ok(None) if !outside.has_post_renderer() && !outside.may_draw(facts) => {
                (changes::described(&changes, [&judged, &judged]), OtherRenders::default())
            }
            _ => {
                let again = outside.render_chart(facts, RenderVariant::Same)?;
                let described =
                    changes::described(&changes, [&judged, &changes::values_in(&changes, &facts.new, &again)]);
                (described, OtherRenders { manifests: vec![again], ..OtherRenders::default() })
            }
        },
    };
    described.extend(beside_the_objects(facts, fates));
    Ok((fingerprint(facts, &described), others))
}

/// Returns `None` if the chart makes no call that is logged.
fn with_stand_ins(
    outside: &impl HelmAndCluster,
    facts: &Facts,
    changes: &[Reviewed],
    judged: &[Value],
) -> Result<Option<(Vec<Value>, OtherRenders)>> {
    let mut given = stand_ins::at_first(facts);
    let Some(mut first) = outside.render_copy(facts, &given, RenderVariant::Same)? else { return Ok(None) };
    for _ in 0..MOST_ROUNDS {
        if !stand_ins::add_for_draws(&mut given, &first.log) {
            break;
        }
        first = outside.render_copy(facts, &given, RenderVariant::Same)?.unwrap_or(first);
    }
    let values_in = |render: &CopyRender| {
        stand_ins::without_generated_blocks(changes::values_in(changes, &facts.new, &render.objects), &render.log)
    };
    let values = values_in(&first);
    // Two renders that agree show already that nothing moves.
    let second = if values == judged { None } else { outside.render_copy(facts, &given, RenderVariant::Same)? };
    let mut described = changes::described(changes, [&values, &values_in(second.as_ref().unwrap_or(&first))]);
    if second.is_some() {
        described.extend(stand_ins::hidden_inputs(&first.log));
    }
    let unsteady_files = stand_ins::unsteady_files(&first.log);
    let manifests = [first].into_iter().chain(second).map(|render| render.objects).collect();
    Ok(Some((described, OtherRenders { manifests, unsteady_files })))
}
