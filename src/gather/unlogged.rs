//! Credentials that the chart generates where no log shows it. Two renders by Helm still show which fields move.

use std::sync::LazyLock;

use anyhow::Result;

use super::outside::{ClusterReader, HelmAndCluster, RenderVariant};
use crate::cross_check::credentials;
use crate::manifest::Manifest;
use crate::random_values::{
    CopyRender, DeployedState, Fate, FateReason, FieldId, Instructions, LocatedValues, OldChart, Outcome,
    RecoveredValues, WrittenTexts, same_results,
};
use crate::verdict::facts::Facts;

/// Returns what the facts alone say of the deployed release, with nothing known of its values or its chart.
pub fn past<'a>(cluster: &impl ClusterReader, facts: &'a Facts) -> DeployedState<'a> {
    static UNKNOWN: LazyLock<(WrittenTexts, OldChart)> = LazyLock::new(Default::default);
    DeployedState {
        record: &facts.old,
        live: &facts.live,
        prefers_live: true,
        has_failed_since: facts.base.is_some(),
        in_values: &UNKNOWN.0,
        in_chart: &UNKNOWN.0,
        old_chart: &UNKNOWN.1,
        now: cluster.now(),
    }
}

/// Returns the fate of a field whose deployed value cannot stay.
pub fn fate(recovered: &RecoveredValues, field: FieldId, instructions: &Instructions, reason: FateReason) -> Fate {
    let located = recovered.located;
    let (id, path) = (&located.object(&located[field]).id, &located[field].path);
    match recovered[field].is_deleted {
        true => Fate::new(id, path, Outcome::Replaced(FateReason::Deleted)),
        false => Fate::new(id, path, instructions.stop_unless_accepted(id, path, reason)),
    }
}

pub struct Renders<'a> {
    pub helm_again: &'a Manifest,
    /// What the upgrade applies.
    pub judged: &'a Manifest,
    /// The replay that it was made from, if there is one.
    pub replay: Option<&'a CopyRender>,
}

/// Returns a fate for each deployed credential that moves between Helm's renders, and that is taken from one of them.
pub fn fates(
    outside: &impl HelmAndCluster,
    facts: &Facts,
    renders: &Renders,
    instructions: &Instructions,
    reason: FateReason,
) -> Result<Vec<Fate>> {
    let located = LocatedValues::of(CopyRender::without_log(facts.new.clone()), renders.helm_again);
    let (mut live, mut unread) = (facts.live.clone(), located.objects_with_credentials(&facts.old));
    unread.retain(|object| !live.contains_key(&object.id));
    live.extend(outside.read(&unread));
    let recovered = RecoveredValues::of(&located, &DeployedState { live: &live, ..past(outside, facts) }, true);

    let (texts, replayed) = (located.texts_in(renders.judged), renders.replay.map(|it| located.texts_in(&it.objects)));
    let mut fields = credentials::changing(&recovered, instructions, &texts);
    fields.retain(|field| replayed.as_ref().is_none_or(|replayed| replayed[field.0] != texts[field.0]));
    if !fields.is_empty() && outside.has_post_renderer() && is_steady_by_itself(outside, facts, renders.replay)? {
        return Ok(Vec::new());
    }
    Ok(fields.into_iter().map(|field| fate(&recovered, field, instructions, reason.clone())).collect())
}

/// Tells whether nothing moves without the user's post-renderer. What that program makes is a plain change.
fn is_steady_by_itself(outside: &impl HelmAndCluster, facts: &Facts, replay: Option<&CopyRender>) -> Result<bool> {
    let render = || -> Result<Vec<Box<str>>> {
        let manifest = match replay {
            Some(replay) => outside
                .render_copy(facts, &same_results(&replay.log), RenderVariant::WithoutPostRenderer)?
                .map(|it| it.objects),
            None => Some(outside.render_chart(facts, RenderVariant::WithoutPostRenderer)?),
        };
        Ok(manifest.iter().flat_map(|it| &it.objects).map(|object| object.canonical.clone()).collect())
    };
    Ok(render()? == render()?)
}
