//! This module finds the credentials that a chart generates although no log shows it.
//!
//! The log comes from the copy, a rewritten chart that records its random calls. The copy may miss a call or fail to
//! render, but two renders by Helm still show which fields differ each time. Such a credential cannot be kept, so its
//! *fate* is to stop the upgrade, unless it was deleted or the user accepts a new value.

use std::sync::LazyLock;

use anyhow::Result;

use super::helm_and_cluster::{ClusterReader, HelmAndCluster, RenderVariant};
use crate::cross_check::credentials;
use crate::manifest::Manifest;
use crate::random_values::{
    CopyRender, DeployedState, Fate, FateReason, FieldId, Instructions, LocatedValues, OldChart, Outcome,
    RecoveredValues, WrittenTexts, same_results,
};
use crate::verdict::facts::Facts;

/// Returns what the facts alone say of the deployed release, with nothing known of its values or its chart.
pub fn deployed_state<'a>(cluster: &impl ClusterReader, facts: &'a Facts) -> DeployedState<'a> {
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
    if recovered[field].is_deleted {
        Fate::new(id, path, Outcome::Replaced(FateReason::Deleted))
    } else {
        Fate::new(id, path, instructions.stop_unless_accepted(id, path, reason))
    }
}

/// The renders that are compared with Helm's first one in order to find such credentials.
pub struct ComparedRenders<'a> {
    /// Helm's second render of the chart itself.
    pub helm_again: &'a Manifest,
    /// The manifest that the upgrade applies.
    pub judged: &'a Manifest,
    /// The render of the copy with the deployed values from which `judged` was made, if there is one.
    pub replay: Option<&'a CopyRender>,
}

/// Returns a fate for each deployed credential that differs between Helm's two renders, and that the upgrade would take
/// from Helm's render and so replace.
pub fn fates(
    helm_and_cluster: &impl HelmAndCluster,
    facts: &Facts,
    renders: &ComparedRenders,
    instructions: &Instructions,
    reason: FateReason,
) -> Result<Vec<Fate>> {
    let located = LocatedValues::of(CopyRender::without_log(facts.new.clone()), renders.helm_again);
    let (mut live, mut unread) = (facts.live.clone(), located.objects_with_credentials(&facts.old));
    unread.retain(|object| !live.contains_key(&object.id));
    live.extend(helm_and_cluster.read(&unread));
    let recovered =
        RecoveredValues::of(&located, &DeployedState { live: &live, ..deployed_state(helm_and_cluster, facts) }, true);

    let (texts, replayed) = (located.texts_in(renders.judged), renders.replay.map(|it| located.texts_in(&it.objects)));
    let mut fields = credentials::changing(&recovered, instructions, &texts);
    fields.retain(|field| replayed.as_ref().is_none_or(|replayed| replayed[field.0] != texts[field.0]));
    if !fields.is_empty()
        && helm_and_cluster.has_post_renderer()
        && is_steady_without_post_renderer(helm_and_cluster, facts, renders.replay)?
    {
        return Ok(Vec::new());
    }
    Ok(fields.into_iter().map(|field| fate(&recovered, field, instructions, reason.clone())).collect())
}

/// Tells whether two renders agree once the user's post-renderer is left out. Randomness that comes from that program
/// counts as a plain change.
fn is_steady_without_post_renderer(
    helm_and_cluster: &impl HelmAndCluster,
    facts: &Facts,
    replay: Option<&CopyRender>,
) -> Result<bool> {
    let render = || -> Result<Vec<Box<str>>> {
        let manifest = match replay {
            Some(replay) => helm_and_cluster
                .render_copy(facts, &same_results(&replay.log), RenderVariant::WithoutPostRenderer)?
                .map(|it| it.objects),
            None => Some(helm_and_cluster.render_chart(facts, RenderVariant::WithoutPostRenderer)?),
        };
        Ok(manifest.iter().flat_map(|it| &it.objects).map(|object| object.canonical.clone()).collect())
    };
    Ok(render()? == render()?)
}
