//! This module handles the checksums that a `keep:` rule names, where there is no chart to show what they cover.
//!
//! Such a checksum keeps its deployed digest as long as no Secret or ConfigMap changes that could concern its workload.

use serde_json::Value;

use super::edit::Edit;
use crate::chart::functions::sha256;
use crate::manifest::diff::{ItemMatching, differences};
use crate::manifest::workload::PodTemplate;
use crate::manifest::{DATA_BLOCKS, Id, Object, Pair, Path, Role, pair};
use crate::random_values::{Fate, FateReason, Instruction, Outcome};
use crate::verdict::facts::Facts;

/// Tells whether the field is a hexadecimal digest in the annotations of a pod template.
pub fn is_checksum(path: &Path, text: &str) -> bool {
    matches!(path.keys()[..], [.., "template", "metadata", "annotations", _])
        && lazy_regex::regex!("^[0-9a-f]{8,64}$").is_match(text)
}

/// Returns the edits that keep or change each checksum under `keep:`, and the fates that report which of the two
/// happened. The render in `facts` must already have the kept values in it.
pub fn settle(facts: &Facts) -> (Vec<Edit>, Vec<Fate>) {
    let (pairs, mut edits, mut fates) = (pair(&facts.old, &facts.new), Vec::new(), Vec::new());
    let is_rolled_out = facts.newest.as_ref().is_some_and(|release| release.is_deployed());
    if !is_rolled_out {
        return (edits, fates);
    }
    for (old, new) in pairs.iter().filter_map(Pair::both).filter(|(old, new)| old.canonical != new.canonical) {
        for difference in differences(&old.stored_tree(), &new.stored_tree(), ItemMatching::ByName) {
            let has_keep_rule = facts.policy.rules.instruction(facts.release_name(), &new.id, &difference.path)
                == Some(Instruction::Keep);
            let are_digests = |(old, new): &(&str, &str)| {
                old.len() == new.len() && [old, new].iter().all(|it| is_checksum(&difference.path, it))
            };
            let Some((deployed, fresh)) = difference.strings().filter(|sides| has_keep_rule && are_digests(sides))
            else {
                continue;
            };
            let changed = changed_data(new, &pairs, facts);
            // If the digest has to change, the new one is derived from the data and not taken from the render, so that
            // Terraform's plan and its apply agree.
            let data: String = changed.iter().map(|(id, data)| format!("\n{id} {data}")).collect();
            let next = sha256(&format!("{deployed}{data}"));
            let digest = if changed.is_empty() { deployed } else { &next[..deployed.len()] };
            edits.push(Edit::new(new, difference.path.clone(), fresh.into(), digest.into()));
            let outcome =
                changed.first().map_or(Outcome::Kept, |(id, _)| Outcome::Replaced(FateReason::Covers((*id).clone())));
            fates.push(Fate::new(&new.id, &difference.path, outcome));
        }
    }
    (edits, fates)
}

/// Returns the Secrets and ConfigMaps whose data changes, each with its new data. Unless this workload refers to them,
/// two kinds are left out: those that other workloads refer to, and hooks that are missing from the render, since the
/// calling tool may just not show them.
fn changed_data<'a>(workload: &Object, pairs: &'a [Pair], facts: &Facts) -> Vec<(&'a Id, Value)> {
    let refers_to = |object: &Object, id: &Id| {
        PodTemplate::of(&object.id, &object.tree()).is_some_and(|template| template.mentions(id))
    };
    let data = |side: &Option<std::sync::Arc<Object>>| {
        side.as_ref()
            .map(|object| object.stored_tree())
            .map(|tree| Value::from_iter(DATA_BLOCKS.map(|block| tree[block].clone())))
    };
    let changed = pairs.iter().filter(|pair| {
        pair.object().id.has_data() && pair.object().is_applied_by_upgrade() && data(&pair.old) != data(&pair.new)
    });
    let concerns_workload = |pair: &&Pair| {
        let (id, is_unseen_hook) = (&pair.object().id, pair.new.is_none() && pair.object().role() == Role::Hook);
        refers_to(workload, id) || (!is_unseen_hook && !facts.new.objects.iter().any(|other| refers_to(other, id)))
    };
    changed.filter(concerns_workload).map(|pair| (&pair.object().id, data(&pair.new).unwrap_or_default())).collect()
}
