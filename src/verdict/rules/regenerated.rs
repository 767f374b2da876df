//! The rule `regenerated`: Helm would render the field otherwise, and the replay reproduces it.

use super::{ignored, variation};
use crate::manifest::diff::{Difference, ItemMatching, differences};
use crate::manifest::{Partners, Position, Role};
use crate::random_values::WhyVarying;
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::finding::{Change, ComparedWith, Finding};
use crate::verdict::rules_file::Concern;
use crate::verdict::ruling::{Excuse, Ruling, Variation, WhyChanged};

/// Nothing is given back to a hook that this upgrade does not run, since Helm 3 stores its own render of that anyway.
pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let is_idle = case.facts.replay.as_ref()?.in_idle_hooks.contains(&(field.position, field.path().clone()));
    variation::of_field(field, case)
        .filter(|_| is_idle)
        .map(|variation| Ruling::Excused(Excuse::Regenerated(variation)))
}

/// Names the true cause for a checksum that was given its fresh value so that pods pull their floating image. No logged
/// call of the replay has that result, so the rule `checksum` could only say that its text was not found.
pub fn for_floating_image(field: &ChangedField, case: &Case) -> Option<Ruling> {
    let (replay, (_, digest)) = case.facts.replay.as_ref().zip(field.difference.strings())?;
    let origin = replay.origin(field.position, field.path())?;
    let is_digest = lazy_regex::regex!("^[0-9a-f]{8,64}$").is_match(digest);
    let is_replayed = replay.hashes.iter().any(|hash| hash.result.starts_with(digest));
    (is_digest && !is_replayed && case.facts.pulls_anew_for(field.new, field.path()))
        .then(|| Ruling::changed(WhyChanged::FloatingImage(origin.into())))
}

/// The replay shows no difference in these fields, so they are found in Helm's own render.
pub fn add_findings(case: &Case, changes: &mut [Change]) {
    let facts = case.facts;
    let Some(replay) = &facts.replay else { return };
    let [in_plain, in_fresh] = [&replay.plain, &replay.fresh].map(|render| Partners::new(&facts.new, render));
    for (position, change) in Position::each().zip(changes).take(facts.new.objects.len()) {
        let (Some((old, new)), Some(plain), Some(fresh)) =
            (change.pair.both(), in_plain.object(position), in_fresh.object(position))
        else {
            continue;
        };
        if plain.canonical == new.canonical {
            continue;
        }
        let items = if new.role() == Role::Test { ItemMatching::ByPosition } else { ItemMatching::ByName };
        let [old, plain, fresh, replayed] = [old, plain, fresh, new].map(|object| object.stored_tree());
        let is_sorted =
            replay.sorted_files.contains(&*new.source) || (new.source.is_empty() && !replay.sorted_files.is_empty());
        let reproduced =
            differences(&old, &plain, items).into_iter().filter(|it| it.path.get(&old) == it.path.get(&replayed));
        let finding = |difference: Difference| {
            let drawn = difference.path.get(&fresh).filter(|drawn| difference.path.get(&old) != Some(drawn));
            let origin = replay.origin(position, &difference.path).unwrap_or(WhyVarying::Chance);
            // Where nothing was given back or sorted, the copy has met the deployed value by chance.
            let ruling = match drawn {
                _ if facts.pulls_anew_for(new, &difference.path) => {
                    Ruling::changed(WhyChanged::FloatingImage(origin.into()))
                }
                Some(_) => Ruling::Excused(Excuse::Regenerated(origin.into())),
                None if replay.settled.contains(&(position, difference.path.clone())) => {
                    Ruling::Excused(Excuse::Regenerated(origin.into()))
                }
                None if is_sorted => Ruling::Excused(Excuse::Regenerated(Variation::MapOrder)),
                None => Ruling::changed(WhyChanged::Varies(origin.into())),
            };
            let ruling = ignored::at(case, &new.id, &difference.path, Concern::Manifests).unwrap_or(ruling);
            // The masks know the logged draws, and not those of Helm's own render.
            let new = drawn.cloned().or(difference.new);
            let compared = if replay.is_applied { ComparedWith::WithUnappliedRender } else { ComparedWith::Manifests };
            Finding { difference: Difference { new, ..difference }, compared, ruling }
        };
        let findings: Vec<Finding> = reproduced.map(finding).collect();
        change.findings.extend(findings);
    }
}
