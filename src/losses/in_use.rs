//! The rule "something in use is deleted": `existingClaim` names the chart's own claim, so Helm deletes that.

use std::collections::HashMap;

use super::loss::{Loss, LossCause};
use super::upgrade::PlannedUpgrade;
use crate::manifest::workload::PodTemplate;
use crate::manifest::{Id, Object, Path, definition};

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
            _ => with_objects(upgrade, object, &deleted),
        };
        losses.extend(cause.map(|cause| Loss::of_object(&object.id, cause)));
    }
    let secrets = upgrade.applied.resources().into_iter().filter(|object| object.id.is_secret());
    let applied: HashMap<&Id, &Object> = secrets.map(|object| (&object.id, object)).collect();
    for old in upgrade.facts.old.resources().into_iter().filter(|old| upgrade.exists(&old.id)) {
        let Some(new) = applied.get(&old.id).filter(|new| new.canonical != old.canonical) else { continue };
        let (staying, live) = (new.stored_tree(), upgrade.facts.live_object(&old.id));
        for (key, _) in old.data() {
            let path = Path::of(&["data", &key]);
            let goes = path.get(&staying).is_none() && live.is_none_or(|live| path.get(live).is_some());
            if let (true, Some(user)) = (goes, users.of_object(&old.id, Some(&key))) {
                losses.push(Loss::of_field(&old.id, &path, LossCause::InUse(user.clone())));
            }
        }
    }
    losses
}

/// A workload of the new release for each Secret, key of a Secret and volume claim that a pod template names.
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

    fn of_object(&self, id: &Id, key: Option<&str>) -> Option<&'a Id> {
        self.0.get(&(id.clone(), key.map(str::to_owned))).copied()
    }
}

/// Deleting a CRD deletes all its objects. Those that the upgrade deletes anyway are no further loss.
fn with_objects(upgrade: &PlannedUpgrade, object: &Object, deleted: &[&Object]) -> Option<LossCause> {
    let (group, kind) = definition::defined_by(object)?;
    let live = upgrade.facts.live_object(&object.id).cloned().unwrap_or_else(|| object.tree());
    let goes_anyway = |(namespace, name): &&(String, String)| {
        let is_it =
            |id: &Id| id.is(&group, &kind) && id.name == *name && (namespace.is_empty() || id.namespace == *namespace);
        deleted.iter().any(|object| is_it(&object.id))
    };
    match upgrade.outside.objects_of(&live).map(|objects| objects.iter().filter(|it| !goes_anyway(it)).count()) {
        Ok(0) => None,
        Ok(count) => Some(LossCause::Definition(count)),
        Err(why) => {
            Some(LossCause::Unchecked(format!("the upgrade deletes it, and its objects cannot be listed: {why}")))
        }
    }
}
