//! This module has the rule for storage that an upgrade leaves behind. For example, a renamed StatefulSet would start
//! with empty volumes.

use super::loss::{Loss, LossCause};
use super::upgrade::PlannedUpgrade;
use crate::manifest::workload::PodTemplate;
use crate::manifest::{Id, Manifest, Object};

const CLAIM_KIND: &str = "PersistentVolumeClaim";

/// A PersistentVolumeClaim, or a StatefulSet's template for such claims.
struct VolumeClaim<'a> {
    /// The PersistentVolumeClaim itself, or the StatefulSet that has the template.
    owner: &'a Object,
    /// The claim's name. For a template it is `TEMPLATE-STATEFULSET`, to which each claim adds the number of its pod.
    name: String,
}

impl VolumeClaim<'_> {
    fn is_template(&self) -> bool {
        self.owner.id.kind != CLAIM_KIND
    }

    /// Tells whether a claim of this name is this one, or was made from it.
    fn covers(&self, namespace: &str, name: &str) -> bool {
        let number = name.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix('-'));
        let is_made_from_it = self.is_template() && number.is_some_and(|number| number.parse::<u32>().is_ok());
        namespace == self.owner.id.namespace && (name == self.name || is_made_from_it)
    }

    /// Tells whether the two stand for the same volumes, as when a plain claim has the name that a template gave it.
    fn is_same_storage(&self, other: &Self) -> bool {
        self.covers(&other.owner.id.namespace, &other.name) || other.covers(&self.owner.id.namespace, &self.name)
    }
}

/// Returns the claims and claim templates of a manifest, leaving out hooks.
fn claims(manifest: &Manifest) -> Vec<VolumeClaim<'_>> {
    let mut claims = Vec::new();
    for owner in manifest.resources() {
        if owner.id.is("", CLAIM_KIND) {
            claims.push(VolumeClaim { owner, name: owner.id.name.clone() });
        } else if owner.id.kind == "StatefulSet" {
            let tree = owner.tree();
            let templates = tree["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
            let names = templates.filter_map(|template| template["metadata"]["name"].as_str());
            claims.extend(names.map(|name| VolumeClaim { owner, name: format!("{name}-{}", owner.id.name) }));
        }
    }
    claims
}

/// Returns the names of the claims that a workload's pods mount.
fn mounted(workload: &Object) -> Vec<String> {
    let tree = workload.tree();
    PodTemplate::of(&workload.id, &tree).map_or(Vec::new(), |it| it.claims().map(str::to_owned).collect())
}

/// Returns the workloads of a manifest whose pods mount the claim by its name.
fn mounting<'m>(manifest: &'m Manifest, claim: &VolumeClaim) -> Vec<&'m Id> {
    let mounts = |workload: &&Object| mounted(workload).iter().any(|name| claim.covers(&workload.id.namespace, name));
    let workloads = manifest.resources().into_iter().filter(|object| object.canonical.contains("claimName"));
    workloads.filter(mounts).map(|workload| &workload.id).collect()
}

/// Returns the claims and StatefulSets whose storage the upgrade deletes or stops using.
pub fn losses(upgrade: &PlannedUpgrade) -> Vec<Loss> {
    let (old, new) = (claims(&upgrade.facts.old), claims(upgrade.applied));
    let is_in = |claim: &VolumeClaim, others: &[VolumeClaim]| others.iter().any(|other| other.is_same_storage(claim));
    let new_claims = Vec::from_iter(new.iter().filter(|claim| !is_in(claim, &old)));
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
        let stays = |workload: &&Id| successor(upgrade, workload).is_some();
        let new_claim = likeliest_replacement(claim, &new_claims);
        let cause = match (new_claim, mounting(&upgrade.facts.old, claim).into_iter().find(stays)) {
            _ if hook.is_some_and(|hook| is_deleted || upgrade.facts.applies(hook)) => LossCause::ClaimBecomesHook,
            _ if is_still_mounted && !is_deleted => continue,
            (Some(new_claim), _) => LossCause::ClaimReplaced { by: new_claim.owner.id.clone() },
            (None, Some(workload)) if is_deleted => LossCause::ClaimUnmounted(workload.clone()),
            (None, _) if claim.is_template() && upgrade.applied.resources().iter().any(|it| it.id == *id) => {
                LossCause::TemplateLeaves
            }
            (None, None) if is_deleted => LossCause::ClaimDeleted,
            _ => continue,
        };
        losses.push(Loss::of_object(id, cause));
    }
    for new_claim in new_claims {
        let replaced = outside_claims_given_up(upgrade, &old, new_claim);
        losses.extend(
            replaced.iter().map(|id| Loss::of_object(id, LossCause::ClaimReplaced { by: new_claim.owner.id.clone() })),
        );
    }
    losses
}

/// Returns the new claim that most likely takes a deployed claim's place, for the message to name. It prefers a claim
/// of the same object, then one from the same template file, and then one of the same kind.
fn likeliest_replacement<'c, 'm>(
    claim: &VolumeClaim,
    new_claims: &[&'c VolumeClaim<'m>],
) -> Option<&'c VolumeClaim<'m>> {
    let old = claim.owner;
    let differences =
        |new: &&VolumeClaim| [new.owner.id != old.id, new.owner.source != old.source, new.owner.id.kind != old.id.kind];
    new_claims.iter().copied().min_by_key(differences)
}

/// Returns the workload that takes over from a deployed one. That is the same object, or a new one of its kind from the
/// same template file, as when a forgotten values file had set `fullnameOverride`.
fn successor<'a>(upgrade: &PlannedUpgrade<'a>, workload: &Id) -> Option<&'a Object> {
    let (old, new) = (upgrade.facts.old.resources(), upgrade.applied.resources_beyond(&upgrade.facts.old));
    let source = &old.iter().find(|object| object.id == *workload)?.source;
    let is_renamed =
        |object: &&Object| object.id.kind == workload.kind && object.source == *source && !source.is_empty();
    upgrade.applied.resources().into_iter().find(|object| object.id == *workload).or(new.into_iter().find(is_renamed))
}

/// Returns the claims outside the release that a workload gives up for a new one, as when `existingClaim` is forgotten.
fn outside_claims_given_up(
    upgrade: &PlannedUpgrade,
    release_claims: &[VolumeClaim],
    new_claim: &VolumeClaim,
) -> Vec<Id> {
    let mut found = Vec::new();
    for old in upgrade.facts.old.resources().into_iter().filter(|object| object.canonical.contains("claimName")) {
        let Some(new) = successor(upgrade, &old.id) else { continue };
        let (namespace, still_mounted) = (&old.id.namespace, mounted(new));
        if new_claim.owner.id == new.id || still_mounted.iter().any(|name| new_claim.covers(namespace, name)) {
            let is_given_up = |name: &String| {
                !still_mounted.contains(name)
                    && !new_claim.covers(namespace, name)
                    && !release_claims.iter().any(|it| it.covers(namespace, name))
            };
            let id = |name| Id { group: String::new(), kind: CLAIM_KIND.into(), namespace: namespace.clone(), name };
            found.extend(mounted(old).into_iter().filter(is_given_up).map(id));
        }
    }
    found
}
