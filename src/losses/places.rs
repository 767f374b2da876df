//! This module lists the fields that an upgrade changes or removes, as text, for the two rules on secrets. Such a field
//! is called a *place*.

use std::collections::HashMap;

use serde_json::Value;

use super::loss::Becomes;
use super::upgrade::PlannedUpgrade;
use crate::manifest::{Id, Manifest, Object, Path, Role};
use crate::mask::{Secrecy, names_a_secret};
use crate::random_values::{DISTINCTIVE, each_scalar, is_for_credentials};

/// A deployed field that the upgrade changes or removes. A Secret's base64 is decoded in all its texts.
pub struct Place<'a> {
    pub object: &'a Object,
    pub path: Path,
    /// What the field's name and position say about whether it is secret.
    pub secrecy: Secrecy,
    /// This is set if the field is one where credentials are stored, such as a Secret's key.
    pub is_for_credentials: bool,
    /// The text in the release's record.
    pub recorded: String,
    /// The text in the cluster, or the recorded one if the live object is not known. It is never empty.
    pub live: String,
    /// The text after the upgrade, or `None` if the field is removed.
    pub applied: Option<String>,
}

/// The fields in which the deployed release and the applied manifest differ.
#[derive(Default)]
pub struct Changes<'a> {
    pub places: Vec<Place<'a>>,
    /// The keys that Secrets gain and that are secret by their name, each given as its Secret and its value.
    pub new_secret_keys: Vec<(Id, String)>,
    /// The texts of the applied fields that are new or changed, each with the deployed text of that field.
    arriving: Vec<(String, String)>,
    /// The texts of all fields of the applied Secrets and ConfigMaps, and of the other objects that are new or changed.
    applied: Vec<String>,
}

/// Returns the text of a field that holds a string or a number. A null gives an empty text, since an unquoted empty
/// value renders as null.
pub fn text_at(id: &Id, path: &Path, tree: &Value) -> Option<String> {
    match path.get(tree)? {
        Value::Null => Some(String::new()),
        value @ (Value::String(_) | Value::Number(_)) => Some(id.text_at(path, value)),
        _ => None,
    }
}

/// Returns the objects that are in the cluster once this manifest is applied, by their identity.
pub fn lasting(manifest: &Manifest) -> HashMap<&Id, &Object> {
    let objects = manifest.objects.iter().filter(|object| object.outlives_an_upgrade());
    // CRDs are left out, because a schema has fields that are named like passwords, but holds none.
    objects.filter(|object| object.id.kind != "CustomResourceDefinition").map(|it| (&it.id, &**it)).collect()
}

impl<'a> Changes<'a> {
    /// Compares the deployed objects with those that the upgrade applies.
    pub fn of(upgrade: &PlannedUpgrade<'a>) -> Self {
        let (facts, mut changes) = (upgrade.facts, Self::default());
        let (old, new) = (lasting(&facts.old), lasting(upgrade.applied));
        let is_same = |id: &Id| old.get(id).zip(new.get(id)).is_some_and(|(old, new)| old.canonical == new.canonical);
        // Of two objects with one name, the later one is what the cluster has.
        let is_lasting = |object: &&Object| old.get(&object.id).is_some_and(|lasting| std::ptr::eq(*lasting, *object));
        for object in facts.old.objects.iter().map(AsRef::as_ref).filter(is_lasting) {
            let (id, successor) = (&object.id, new.get(&object.id));
            // A hook changes only if the upgrade runs it again.
            let is_touched = successor.map_or(object.role() == Role::Resource, |it| facts.applies(it));
            if is_same(id) || !is_touched || !upgrade.exists(id) {
                continue;
            }
            let applied = successor.map(|it| it.stored_tree()).unwrap_or_default();
            each_scalar(object, &object.stored_tree(), &mut |path, secrecy, value| {
                let recorded = id.text_at(path, value);
                let live = facts.live_object(id).map_or(Some(recorded.clone()), |live| text_at(id, path, live));
                let applied = text_at(id, path, &applied);
                if let Some(live) = live.filter(|live| !live.is_empty() && applied.as_ref() != Some(live)) {
                    let is_for_credentials = is_for_credentials(object, path, secrecy, &recorded);
                    changes.places.push(Place {
                        object,
                        path: path.clone(),
                        secrecy,
                        is_for_credentials,
                        recorded,
                        live,
                        applied,
                    });
                }
            });
        }
        for object in new.values().filter(|object| object.id.has_data() || !is_same(&object.id)) {
            let (id, before) = (&object.id, old.get(&object.id).map(|it| it.stored_tree()).unwrap_or_default());
            each_scalar(object, &object.stored_tree(), &mut |path, _, value| {
                let (text, before) = (id.text_at(path, value), text_at(id, path, &before).unwrap_or_default());
                if text != before {
                    changes.arriving.push((text.clone(), before));
                }
                changes.applied.push(text);
            });
            if !id.is_secret() {
                continue;
            }
            let tree = object.stored_tree();
            for key in tree["data"].as_object().into_iter().flat_map(|data| data.keys()) {
                if before["data"].get(key).is_none()
                    && names_a_secret(key)
                    && let Some(text) = text_at(id, &Path::of(&["data", key]), &tree)
                {
                    changes.new_secret_keys.push((id.clone(), text));
                }
            }
        }
        changes
    }

    /// Tells whether the value is in a Secret, a ConfigMap or a new or changed object after the upgrade.
    pub fn is_still_applied(&self, value: &str) -> bool {
        self.applied.iter().any(|text| contains_value(text, value))
    }

    /// Tells whether the upgrade puts the value into a field that did not have it before.
    pub fn gets_a_new_place(&self, value: &str) -> bool {
        self.arriving.iter().any(|(text, before)| contains_value(text, value) && !contains_value(before, value))
    }
}

/// Tells whether the text contains the value. A short value has to be a word of its own, since it could be part of
/// another word by chance.
pub fn contains_value(text: &str, value: &str) -> bool {
    if value.len() < DISTINCTIVE { crate::random_values::pattern::has_word(text, value) } else { text.contains(value) }
}

/// Returns the text that `new` has where `old` has the value. That is all of `new` if the value is all of `old`.
/// Otherwise it is taken from a changed line that begins like the value's line, and is `None` if no such line can be
/// told.
pub fn replacement_of<'t>(old: &str, value: &str, new: &'t str) -> Option<&'t str> {
    if old.trim() == value {
        return Some(new.trim());
    }
    let (before, after) = old.split_once(value)?;
    let (start, end) = (before.rsplit('\n').next()?, after.lines().next().unwrap_or_default());
    if !start.contains(char::is_alphanumeric) {
        return None;
    }
    let mut changed = new.lines().filter(|line| !old.lines().any(|known| known == *line));
    let rest = changed.find_map(|line| line.strip_prefix(start.trim_end()))?;
    let rest = rest.strip_suffix(end).or_else(|| rest.split(end.chars().next()?).next()).unwrap_or(rest);
    Some(rest.trim().trim_matches(['"', '\'']))
}

impl Place<'_> {
    /// Returns whether the upgrade removes the field, empties it or gives it another value.
    pub fn becomes(&self) -> Becomes {
        match self.applied.as_deref() {
            None => Becomes::Removed,
            Some("") => Becomes::Empty,
            Some(_) => Becomes::Other,
        }
    }

    /// Returns the field's text in another render of the release.
    pub fn text_in(&self, objects: &HashMap<&Id, &Object>) -> Option<String> {
        text_at(&self.object.id, &self.path, &objects.get(&self.object.id)?.stored_tree())
    }
}
