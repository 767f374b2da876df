//! This module is the rule `regenerated`. It excuses a field that Helm would render with a new random value, time or
//! map order, if the replay reproduces the deployed field.
//!
//! The *copy* is a rewritten copy of the chart that logs its random calls. A *replay* is a render of the copy in which
//! those calls are given the deployed values as their results.

use super::{ignored, variation};
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::{Partners, Position, Role};
use crate::random_values::WhyVarying;
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::finding::{Change, ComparedWith, Finding};
use crate::verdict::rules_file::Concern;
use crate::verdict::ruling::{Excuse, Ruling, Variation, WhyChanged};

/// Excuses a generated value in a hook that this upgrade does not run. The replay gives no deployed values to such a
/// hook, since Helm 3 stores its own render of it anyway, so the field still differs there.
pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let is_in_idle_hook = case.facts.replay.as_ref()?.in_idle_hooks.contains(&(field.position, field.path().clone()));
    if !is_in_idle_hook {
        return None;
    }
    variation::of_field(field, case).map(|variation| Ruling::Excused(Excuse::Regenerated(variation)))
}

/// Returns the true reason why a checksum is real, if it was given its fresh value on purpose so that the pods restart
/// and pull their floating image (one whose tag may point to another build by now). No logged call of the replay has
/// that result, so the rule `checksum` could only say that the hashed text was not found.
pub fn for_floating_image(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let (replay, (_, digest)) = case.facts.replay.as_ref().zip(field.difference.strings())?;
    let origin = replay.origin(field.position, field.path())?;
    let is_digest = lazy_regex::regex!("^[0-9a-f]{8,64}$").is_match(digest);
    let is_replayed = replay.hashes.iter().any(|hash| hash.result.starts_with(digest));
    (is_digest && !is_replayed && case.facts.pulls_anew_for(field.new, field.path()))
        .then(|| Ruling::changed(WhyChanged::FloatingImage(origin.into())))
}

/// Adds a finding for each field that Helm would change and that the replay renders as deployed. The judged manifest is
/// the replay, which shows no difference in these fields, so they are found in Helm's own render.
pub fn add_findings(case: &Case, changes: &mut [Change]) {
    let facts = case.facts;
    let Some(replay) = &facts.replay else { return };
    let [in_helm_render, in_first_copy] =
        [&replay.helm_render, &replay.first_copy_render].map(|render| Partners::new(&facts.new, render));
    for (position, change) in Position::each().zip(changes).take(facts.new.objects.len()) {
        let (Some((old, new)), Some(from_helm), Some(from_first_copy)) =
            (change.pair.both(), in_helm_render.object(position), in_first_copy.object(position))
        else {
            continue;
        };
        if from_helm.canonical == new.canonical {
            continue;
        }
        let items = if new.role() == Role::Test { ItemMatching::ByPosition } else { ItemMatching::ByName };
        let [old, from_helm, from_first_copy, replayed] =
            [old, from_helm, from_first_copy, new].map(|object| object.stored_tree());
        let is_sorted =
            replay.sorted_files.contains(&*new.source) || (new.source.is_empty() && !replay.sorted_files.is_empty());
        let reproduced =
            differences(&old, &from_helm, items).into_iter().filter(|it| it.path.get(&old) == it.path.get(&replayed));
        let finding = |difference: Difference| {
            let generated =
                difference.path.get(&from_first_copy).filter(|generated| difference.path.get(&old) != Some(generated));
            let origin = replay.origin(position, &difference.path).unwrap_or(WhyVarying::Chance);
            // If the copy's fresh render has the deployed value too, although no call was given a result and no map was
            // sorted, then it met that value by chance. That excuses nothing.
            let ruling = match generated {
                _ if facts.pulls_anew_for(new, &difference.path) => {
                    Ruling::changed(WhyChanged::FloatingImage(origin.into()))
                }
                Some(_) => Ruling::Excused(Excuse::Regenerated(origin.into())),
                None if replay.with_deployed_values.contains(&(position, difference.path.clone())) => {
                    Ruling::Excused(Excuse::Regenerated(origin.into()))
                }
                None if is_sorted => Ruling::Excused(Excuse::Regenerated(Variation::MapOrder)),
                None => Ruling::changed(WhyChanged::Varies(origin.into())),
            };
            let ruling = ignored::at(case, &new.id, &difference.path, Concern::Manifests).unwrap_or(ruling);
            // The finding shows the copy's value, because the masker knows the logged random values but not those of
            // Helm's own render.
            let new = generated.cloned().or(difference.new);
            let compared = if replay.is_applied { ComparedWith::UnappliedRender } else { ComparedWith::Manifests };
            Finding { difference: Difference { new, ..difference }, compared, ruling }
        };
        let findings: Vec<Finding> = reproduced.map(finding).collect();
        change.findings.extend(findings);
    }
}
