//! The fields under `keep:` in the rules file that hold no draw of their own: checksums, and those that cannot be kept.

use serde_json::Value;

use super::edit::Edit;
use super::keep::presumed::is_checksum;
use super::keep::{Fate, Renewal};
use crate::manifest::diff::{Items, differences};
use crate::manifest::workload::PodTemplate;
use crate::manifest::{DATA_BLOCKS, Id, Object, Pair, Role, pair};
use crate::verdict::facts::Facts;
use crate::verdict::trace::Function;

/// `facts` has the kept values in its render. The fates are of the named fields that still differ.
pub fn settle(facts: &Facts) -> (Vec<Edit>, Vec<Fate>) {
    let (pairs, mut edits, mut fates) = (pair(&facts.old, &facts.new), Vec::new(), Vec::new());
    for (old, new) in pairs.iter().filter_map(Pair::both).filter(|(old, new)| old.canonical != new.canonical) {
        let moved = differences(&old.stored_tree(), &new.stored_tree(), Items::ByName);
        for moved in
            moved.into_iter().filter(|moved| facts.policy.rules.keeps(facts.release_name(), &new.id, &moved.path))
        {
            let Some((deployed, fresh)) = moved.strings() else { continue };
            let is_rolled_out = facts.deployed.as_ref().is_some_and(|release| release.is_deployed());
            let renewal = if is_rolled_out
                && [deployed, fresh].iter().all(|text| is_checksum(&moved.path, text))
                && deployed.len() == fresh.len()
            {
                let changed = changed_data(new, &pairs, facts);
                // A digest that has to move gets one that follows the data, so that a plan and its apply agree.
                let data: String = changed.iter().map(|(id, data)| format!("\n{id} {data}")).collect();
                let next = Function::Sha256.digest(&format!("{deployed}{data}")).unwrap_or_default();
                let digest = if changed.is_empty() { deployed } else { &next[..deployed.len()] };
                edits.push(Edit::new(new, moved.path.clone(), fresh.into(), digest.into()));
                changed.first().map(|(id, _)| format!("it may be a checksum of {id}, which changes"))
            } else if facts.decided.kept.contains(&(new.id.clone(), moved.path.clone())) {
                continue;
            } else {
                Some("nothing in it looks like a generated value of the deployed shape".to_owned())
            };
            fates.push(Fate { id: new.id.clone(), path: moved.path.clone(), renewal: renewal.map(Renewal::Forced) });
        }
    }
    (edits, fates)
}

/// The Secrets and ConfigMaps that change, but for those that only other workloads refer to.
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
        pair.object().id.holds_data() && pair.object().is_applied_by_upgrade() && data(&pair.old) != data(&pair.new)
    });
    let concerns_it = |pair: &&Pair| {
        let (id, is_unseen_hook) = (&pair.object().id, pair.new.is_none() && pair.object().role() == Role::Hook);
        refers_to(workload, id) || (!is_unseen_hook && !facts.new.objects.iter().any(|other| refers_to(other, id)))
    };
    changed.filter(concerns_it).map(|pair| (&pair.object().id, data(&pair.new).unwrap_or_default())).collect()
}
