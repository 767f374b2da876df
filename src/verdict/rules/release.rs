//! This module finds what makes an upgrade real whatever the manifests say: the state of the release, the flags,
//! changed values, and evidence that is too weak for a skip.

#[cfg(test)]
mod tests;

use serde_json::Value;

use super::drift;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::release::{Release, Status};
use crate::manifest::{LiveObject, Object, walk};
use crate::verdict::facts::{Facts, Question, RenderedBy, StoredValues, UpgradeOptions};
use crate::verdict::readiness;
use crate::verdict::ruling::{Excuse, HISTORY_CHANGED, Ruling, WhyReal};

/// The flags that make Helm act on unchanged objects too.
const FORCING_FLAGS: [&str; 3] = ["force", "force-replace", "recreate-pods"];

/// Returns the rulings that are about the release as a whole. All of them are real, except for the one that excuses
/// changed values under `--reset-values`.
pub fn rulings(facts: &Facts) -> Vec<Ruling> {
    let (deployed, Some(rendered)) = (facts.newest.as_ref(), &facts.rendered) else { return Vec::new() };
    let changed_values = || changed_values(facts.base.as_ref().or(deployed)?, rendered);
    let reasons = match &facts.question {
        Question::Upgrade(UpgradeOptions { rendered_by: RenderedBy::NoCluster, .. }) => {
            let reason = "--dry-run=client reads nothing from the cluster, so every object shows as added";
            vec![WhyReal::Unverified(reason.into())]
        }
        Question::Upgrade(UpgradeOptions { rendered_by: RenderedBy::Caller, .. }) => {
            vec![WhyReal::Release("a post-renderer cannot skip an upgrade".into())]
        }
        Question::Upgrade(upgrade) => {
            let values = changed_values().and_then(|keys| match upgrade.values {
                StoredValues::Ignore => None,
                StoredValues::CountUnlessReset if upgrade.has("reset-values") => {
                    Some(Ruling::Excused(Excuse::UnusedValues(keys)))
                }
                _ => Some(Ruling::Real(WhyReal::Values(keys))),
            });
            let reasons = reasons_to_upgrade(facts, upgrade, rendered).into_iter().map(Ruling::Real);
            return reasons.chain(values).chain(doubts(facts, upgrade).map(Ruling::Real)).collect();
        }
        Question::PastUpgrade => {
            let failed =
                deployed.filter(|earlier| !matches!(earlier.info.status, Status::Superseded | Status::Deployed));
            let failed = failed.map(|earlier| format!("revision {} was {}", earlier.revision, earlier.info.status));
            failed.map(WhyReal::Release).into_iter().chain(changed_values().map(WhyReal::Values)).collect()
        }
        _ => Vec::new(),
    };
    reasons.into_iter().map(Ruling::Real).collect()
}

/// Returns the reasons to run the upgrade that come from the release's state, the flags, the user's `always` rules and
/// objects that are not ready.
fn reasons_to_upgrade(facts: &Facts, upgrade: &UpgradeOptions, rendered: &Release) -> Vec<WhyReal> {
    let Some(latest) = &facts.newest else { return vec![WhyReal::Release("the release is not installed".into())] };
    let mut found = Vec::new();
    if !latest.is_deployed() {
        let base = facts.base.as_ref().map(|base| format!(", so Helm starts from revision {}", base.revision));
        let (revision, status) = (latest.revision, &latest.info.status);
        found.push(WhyReal::Release(format!(
            "revision {revision} is {status}, not deployed{}",
            base.unwrap_or_default()
        )));
    } else if rendered.revision != latest.revision + 1 {
        found.push(WhyReal::Release(HISTORY_CHANGED.into()));
    } else if upgrade.rendered_by == RenderedBy::DryRun && latest.first_deployed() != rendered.first_deployed() {
        let reason = "Helm found another release of this name than the plugin did, perhaps in another cluster";
        found.push(WhyReal::Release(reason.into()));
    }
    let forcing = FORCING_FLAGS.into_iter().filter(|flag| upgrade.has(flag));
    found.extend(forcing.map(|flag| WhyReal::Flag(format!("--{flag} acts on unchanged objects too"))));
    for (key, value) in &upgrade.labels {
        // The value `null` removes a label.
        let wanted = Some(value).filter(|value| *value != "null");
        if latest.labels.as_ref().is_none_or(|stored| stored.get(key) != wanted) {
            found.push(WhyReal::Flag(format!("--labels sets the release's label {key}")));
        }
    }
    if upgrade.apply_method.is_some_and(|wanted| wanted != latest.method()) {
        found.push(WhyReal::Flag("--server-side switches the release's apply method".into()));
    }
    found.extend(facts.policy.rules.always(&rendered.name, &rendered.namespace).map(WhyReal::Always));
    found.extend(readiness::reasons_to_wait(facts));
    found
}

/// Returns the reasons why the evidence is too weak to support a skip.
fn doubts(facts: &Facts, upgrade: &UpgradeOptions) -> impl Iterator<Item = WhyReal> {
    let has_null = || {
        let mut found = false;
        for (key, value) in facts.rendered.iter().flat_map(|rendered| &rendered.values) {
            walk(key, value, &mut |_, value| found |= value.is_null());
        }
        found
    };
    let of_render = facts.installed().and_then(|latest| match upgrade.rendered_by {
        RenderedBy::Fallback => Some(
            "Helm refused the dry run, and a render by `helm template` in its place cannot support a skip. It \
                 shows generated values as changed, even those that the upgrade would keep",
        ),
        RenderedBy::Template if latest.uses_its_revision() => {
            Some("the chart uses its revision, which `helm template` cannot render")
        }
        RenderedBy::Template if upgrade.reuses_defaults() && (upgrade.has_new_defaults || has_null()) => {
            Some("under --reuse-values Helm treats a null value or a new default otherwise than `helm template` can")
        }
        _ => None,
    });
    let is_unreadable = facts.watches_drift() && facts.old.unreadable().next().is_some();
    let of_drift = is_unreadable.then(|| drift::unverified("a document of the manifest cannot be read"));
    let of_render = of_render.map(|doubt| WhyReal::Unverified(doubt.into()));
    of_render.into_iter().chain(of_drift).chain(unreadable_new_object(facts))
}

/// Returns a doubt if the cluster did not say whether an object that the upgrade adds is there already.
fn unreadable_new_object(facts: &Facts) -> Option<WhyReal> {
    facts.installed()?;
    facts.new.resources_beyond(&facts.old).into_iter().find_map(|Object { id, .. }| match facts.live.get(id)? {
        LiveObject::Unreadable(why) => Some(WhyReal::Unverified(format!(
            "{id} may exist already, and Helm has to read it before it upgrades: {why}"
        ))),
        LiveObject::Found(_) | LiveObject::Missing => None,
    })
}

/// Returns the first few keys in which the user's values differ, as text for a report, or `None` if they are the same.
/// They matter even if no object changes, because a later upgrade reuses the stored values unless it resets them.
fn changed_values(old: &Release, new: &Release) -> Option<String> {
    const MAX_KEYS: usize = 5;
    let [old, new] = [old, new].map(|release| Value::Object(release.values.clone()));
    let changed = differences(&old, &new, ItemMatching::ByPosition);
    let mut keys: Vec<String> = changed.iter().take(MAX_KEYS).map(|difference| difference.path.to_string()).collect();
    if changed.len() > MAX_KEYS {
        keys.push(format!("{} more", changed.len() - MAX_KEYS));
    }
    (!changed.is_empty()).then(|| keys.join(", "))
}
