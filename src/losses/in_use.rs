//! This module has the rule for an upgrade that deletes something which is still in use. For example, `existingClaim`
//! is set to the claim that the chart has made so far, so the chart stops rendering it and Helm deletes it.

use std::collections::HashMap;

use super::loss::{Loss, LossCause};
use super::upgrade::PlannedUpgrade;
use crate::manifest::workload::PodTemplate;
use crate::manifest::{Id, Object, Path, definition};

/// Returns the deleted Secrets, keys of Secrets and volume claims that pods still name, the deleted Namespaces, and the
/// deleted CRDs that still have objects.
pub fn losses(upgrade: &PlannedUpgrade) -> Vec<Loss> {
    let (deleted, users) = (upgrade.deleted(), Users::of(upgrade));
    let mut losses = Vec::new();
    for object in &deleted {
        let is_created_again = upgrade.applied.objects.iter().any(|hook| {
            hook.id == object.id && upgrade.facts.applies(hook) && hook.hook_events.contains(&"post-upgrade".into())
        });
        let cause = match users.of_object(&object.id, None) {
            Some(user) if !is_created_again => Some(LossCause::InUse(user.clone())),
            _ if object.id.is("", "Namespace") => Some(LossCause::Namespace),
            _ => loss_of_crd(upgrade, object, &deleted),
        };
        if let Some(cause) = cause {
            losses.push(Loss::of_object(&object.id, cause));
        }
    }
    // A Secret that stays can still lose a key that pods name.
    let secrets = upgrade.applied.resources().into_iter().filter(|object| object.id.is_secret());
    let applied: HashMap<&Id, &Object> = secrets.map(|object| (&object.id, object)).collect();
    for old in upgrade.facts.old.resources().into_iter().filter(|old| upgrade.exists(&old.id)) {
        let Some(new) = applied.get(&old.id).filter(|new| new.canonical != old.canonical) else { continue };
        let (new_tree, live) = (new.stored_tree(), upgrade.facts.live_object(&old.id));
        for (key, _) in old.data() {
            let path = Path::of(&["data", &key]);
            let is_removed = path.get(&new_tree).is_none() && live.is_none_or(|live| path.get(live).is_some());
            if is_removed && let Some(user) = users.of_object(&old.id, Some(&key)) {
                losses.push(Loss::of_field(&old.id, &path, LossCause::InUse(user.clone())));
            }
        }
    }
    losses
}

/// A map from each Secret, key of a Secret and volume claim that a pod template of the new release names to the first
/// workload that names it.
struct Users<'a>(HashMap<(Id, Option<String>), &'a Id>);

impl<'a> Users<'a> {
    fn of(upgrade: &PlannedUpgrade<'a>) -> Self {
        let mut users = HashMap::new();
        for workload in upgrade.applied.resources().into_iter().filter(|it| it.canonical.contains("\"containers\":[")) {
            let tree = workload.tree();
            let Some(template) = PodTemplate::of(&workload.id, &tree) else { continue };
            let claims = template.claims().map(|name| ("PersistentVolumeClaim", name, None));
            let secrets =
                template.secrets().into_iter().flat_map(|(name, key)| [("Secret", name, None), ("Secret", name, key)]);
            for (kind, name, key) in claims.chain(secrets) {
                let id = Id { group: String::new(), kind: kind.into(), name: name.into(), ..workload.id.clone() };
                users.entry((id, key.map(str::to_owned))).or_insert(&workload.id);
            }
        }
        Self(users)
    }

    /// Returns a workload that names the object, or that names this key of it if one is given.
    fn of_object(&self, id: &Id, key: Option<&str>) -> Option<&'a Id> {
        self.0.get(&(id.clone(), key.map(str::to_owned))).copied()
    }
}

/// Returns what is lost if the deleted object is a CRD, since deleting a CRD deletes all its objects. Those that the
/// upgrade deletes anyway are no further loss.
fn loss_of_crd(upgrade: &PlannedUpgrade, object: &Object, deleted: &[&Object]) -> Option<LossCause> {
    let (group, kind) = definition::defined_by(object)?;
    let live = upgrade.facts.live_object(&object.id).cloned().unwrap_or_else(|| object.tree());
    let goes_anyway = |(namespace, name): &&(String, String)| {
        let is_same_object =
            |id: &Id| id.is(&group, &kind) && id.name == *name && (namespace.is_empty() || id.namespace == *namespace);
        deleted.iter().any(|object| is_same_object(&object.id))
    };
    match upgrade.evidence.objects_of(&live).map(|objects| objects.iter().filter(|it| !goes_anyway(it)).count()) {
        Ok(0) => None,
        Ok(count) => Some(LossCause::Definition(count)),
        Err(why) => {
            Some(LossCause::Unchecked(format!("the upgrade deletes it, and its objects cannot be listed: {why}")))
        }
    }
}
