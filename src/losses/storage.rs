//! The rule "storage is left behind": a renamed StatefulSet would start with empty volumes.

use super::loss::{Cause, Loss};
use super::upgrade::Upgrade;
use crate::manifest::workload::PodTemplate;
use crate::manifest::{Id, Manifest, Object};

const CLAIM: &str = "PersistentVolumeClaim";

/// A volume claim, or a StatefulSet's template for claims.
struct Claim<'a> {
    owner: &'a Object,
    /// The claims of a template have this name, with the number of their pod after it.
    name: String,
}

impl Claim<'_> {
    fn is_template(&self) -> bool {
        self.owner.id.kind != CLAIM
    }

    /// Tells whether a claim of this name is this one, or was made from it.
    fn covers(&self, namespace: &str, name: &str) -> bool {
        let number = name.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('-'));
        let is_made_from_it = self.is_template() && number.is_some_and(|number| number.parse::<u32>().is_ok());
        namespace == self.owner.id.namespace && (name == self.name || is_made_from_it)
    }

    fn is_same_storage(&self, other: &Self) -> bool {
        self.covers(&other.owner.id.namespace, &other.name) || other.covers(&self.owner.id.namespace, &self.name)
    }
}

fn claims(manifest: &Manifest) -> Vec<Claim<'_>> {
    let mut claims = Vec::new();
    for owner in manifest.resources() {
        if owner.id.is("", CLAIM) {
            claims.push(Claim { owner, name: owner.id.name.clone() });
        } else if owner.id.kind == "StatefulSet" {
            let tree = owner.tree();
            let templates = tree["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
            let names = templates.filter_map(|template| template["metadata"]["name"].as_str());
            claims.extend(names.map(|name| Claim { owner, name: format!("{name}-{}", owner.id.name) }));
        }
    }
    claims
}

/// Returns the workloads of a manifest whose pods mount the claim by its name.
fn mounting<'m>(manifest: &'m Manifest, claim: &Claim) -> Vec<&'m Id> {
    let mounts = |workload: &&Object| {
        let tree = workload.tree();
        PodTemplate::of(&workload.id, &tree)
            .is_some_and(|it| it.claims().any(|name| claim.covers(&workload.id.namespace, name)))
    };
    let workloads = manifest.resources().into_iter().filter(|object| object.canonical.contains("claimName"));
    workloads.filter(mounts).map(|workload| &workload.id).collect()
}

pub fn losses(upgrade: &Upgrade) -> Vec<Loss> {
    let (old, new) = (claims(&upgrade.facts.old), claims(upgrade.applied));
    let is_in = |claim: &Claim, others: &[Claim]| others.iter().any(|other| other.is_same_storage(claim));
    let coming = new.iter().find(|claim| !is_in(claim, &old));
    let deleted = upgrade.deleted();
    let mut losses = Vec::new();
    for claim in old.iter().filter(|claim| !is_in(claim, &new) && upgrade.exists(&claim.owner.id)) {
        let id = &claim.owner.id;
        let is_deleted = deleted.iter().any(|object| object.id == *id)
            && (!claim.is_template()
                || claim.owner.tree()["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete");
        // Helm deletes a hook's object before it creates it, whatever its resource policy.
        let hook = upgrade.applied.objects.iter().find(|object| object.id == *id && !claim.is_template());
        let is_still_mounted = !mounting(upgrade.applied, claim).is_empty();
        let stays = |workload: &&Id| upgrade.applied.resources().iter().any(|object| object.id == **workload);
        let cause = match (coming, mounting(&upgrade.facts.old, claim).into_iter().find(stays)) {
            _ if hook.is_some_and(|hook| is_deleted || upgrade.facts.applies(hook)) => Cause::ClaimBecomesHook,
            _ if is_still_mounted && !is_deleted => continue,
            (Some(coming), _) => Cause::ClaimReplaced { by: coming.owner.id.clone() },
            (None, Some(workload)) if is_deleted => Cause::ClaimUnmounted(workload.clone()),
            (None, None) if is_deleted => Cause::ClaimDeleted,
            _ => continue,
        };
        losses.push(Loss::of_object(id, cause));
    }
    losses
}
