//! This module has the rule for secrets that the user gave to the deployed revision, and that the upgrade would lose.
//! That happens in two ways:
//!
//! - The secret is *forgotten*. For example, the secrets file did not reach the pipeline, so a password becomes
//!   `changeme`. A render with the missing secrets put back shows which fields they filled.
//! - The secret is *ignored*. It is still in the values, but the new chart no longer puts it into its field.

use lazy_regex::regex;
use serde_json::Value;

use super::loss::{Loss, LossCause};
use super::places::{Changes, Place, contains_value, lasting, replacement_of};
use super::upgrade::PlannedUpgrade;
use crate::manifest::diff::item_names;
use crate::manifest::release::Release;
use crate::manifest::workload::PodTemplate;
use crate::manifest::{Id, Manifest, Path, Step};
use crate::mask::{Secrecy, Spelling, credentials_in};
use crate::random_values::pattern::layers;
use crate::random_values::{DISTINCTIVE, as_text};

/// An entry of a revision's values that holds a secret, which as a rule means that the masks would hide it.
struct GivenSecret {
    /// The entry's path in the values.
    key: Path,
    value: Value,
    /// The secret parts of the value, such as the password of a URL. Mostly that is the whole value.
    secrets: Vec<String>,
}

/// Returns the fields that would lose a secret from the deployed values, because it is forgotten or ignored.
pub fn losses(upgrade: &PlannedUpgrade, changes: &Changes) -> Vec<Loss> {
    let Some((old, new)) = upgrade.facts.installed().zip(upgrade.facts.rendered.as_ref()) else { return Vec::new() };
    let [old_values, new_values] = [old, new].map(|release| Value::from(release.values.clone()));
    let mut given = Vec::new();
    collect_secrets(&mut Path::default(), Secrecy::default(), &old_values, &mut given);
    if given.is_empty() && old_values == new_values {
        return Vec::new();
    }
    add_by_their_field(&mut Path::default(), &old_values, changes, &mut given);
    // A secret that gets a new place has been moved on purpose.
    given.retain(|entry| !entry.secrets.iter().all(|secret| changes.gets_a_new_place(secret)));
    // A secret that falls back to the chart's default counts as missing too. People copy a chart's values.yaml, and
    // give their secrets in a second file on top of it.
    let defaults = Value::from(new.chart.as_ref().map(|chart| chart.values.clone()).unwrap_or_default());
    let is_missing = |entry: &GivenSecret| match entry.key.get(&new_values) {
        Some(value) if !value.is_null() && value != "" => {
            *value != entry.value && entry.key.get(&defaults) == Some(value)
        }
        _ => true,
    };
    let (missing, mut still_given): (Vec<GivenSecret>, Vec<GivenSecret>) = given.into_iter().partition(is_missing);
    still_given.retain(|entry| entry.key.get(&new_values) == Some(&entry.value));

    let mut losses = ignored(upgrade, changes, &still_given, new);
    if upgrade.can_render {
        losses.extend(forgotten(upgrade, changes, missing, [&old_values, &new_values]));
    }
    losses
}

/// Adds to `found` each entry under `value` that is secret by its name or its look. `key` is the path of `value`.
fn collect_secrets(key: &mut Path, secrecy: Secrecy, value: &Value, found: &mut Vec<GivenSecret>) {
    match value {
        Value::Object(map) => {
            for (name, child) in map {
                key.within(Step::Key(name.as_str().into()), |key| {
                    collect_secrets(key, secrecy.of_field(value, name), child, found)
                });
            }
        }
        Value::Array(items) => {
            let names = item_names(items);
            for (at, item) in items.iter().enumerate() {
                let step = Step::item(at, names.as_ref().map(|(names, _)| names[at]));
                key.within(step, |key| collect_secrets(key, secrecy.of_item(value, at), item, found));
            }
        }
        Value::String(_) | Value::Number(_) => {
            let text = as_text(value);
            let is_known_harmless = matches!(secrecy, Secrecy::Public | Secrecy::Id) && !text.contains("://");
            let secrets = if is_known_harmless { Vec::new() } else { credentials_in(secrecy, &text) };
            if !secrets.is_empty() {
                let secrets = secrets.into_iter().map(str::to_owned).collect();
                found.push(GivenSecret { key: key.clone(), value: value.clone(), secrets });
            }
        }
        _ => {}
    }
}

/// Adds the values that no name in the values shows to be secret, such as `jwt.key`, if they fill a Secret's key that
/// is
/// secret by its own name.
fn add_by_their_field(key: &mut Path, value: &Value, changes: &Changes, found: &mut Vec<GivenSecret>) {
    match value {
        Value::Object(map) => {
            for (name, child) in map {
                key.within(Step::Key(name.as_str().into()), |key| add_by_their_field(key, child, changes, found));
            }
        }
        Value::String(text) if text.len() >= DISTINCTIVE && found.iter().all(|known| known.key != *key) => {
            let fills = |place: &Place| {
                place.object.id.is_secret()
                    && place.recorded == *text
                    && credentials_in(place.secrecy, text) == [text.trim()]
            };
            if changes.places.iter().any(fills) {
                found.push(GivenSecret { key: key.clone(), value: value.clone(), secrets: vec![text.clone()] });
            }
        }
        _ => {}
    }
}

/// Returns the fields that lose a missing secret. Those are the fields that the upgrade changes, but that a render with
/// the missing secrets put back leaves as they are deployed. `old` and `new` are the user's values.
fn forgotten(
    upgrade: &PlannedUpgrade,
    changes: &Changes,
    mut missing: Vec<GivenSecret>,
    [old, new]: [&Value; 2],
) -> Vec<Loss> {
    let mut restored = new.clone();
    missing.retain(|entry| put_back(&entry.key, old, &mut restored));
    let suspects = Vec::from_iter(changes.places.iter().filter(|place| {
        let is_masked =
            || place.secrecy == Secrecy::Ordinary && !credentials_in(place.secrecy, &place.recorded).is_empty();
        place.is_for_credentials || (!place.path.keys().contains(&"annotations") && is_masked())
    }));
    if missing.is_empty() {
        return Vec::new();
    }
    let (Some(first), Some(values)) = (suspects.first(), restored.as_object()) else { return Vec::new() };
    let Ok(render) = upgrade.evidence.render_with(values) else {
        // A chart may refuse a password beside `existingSecret`, or under a key that it has given up. The field that
        // held the password is then gone.
        let stays =
            |place: &&Place| place.applied.is_some() && missing.iter().any(|entry| entry.is_in(&place.recorded));
        if !suspects.iter().any(stays) {
            return Vec::new();
        }
        let why = "the chart does not render with the secrets that the deployed revision was given";
        return vec![Loss::of_object(&first.object.id, LossCause::Unchecked(why.into()))];
    };
    let (objects, mut containing_secret, mut depending_on_secret) = (lasting(&render), Vec::new(), Vec::new());
    for place in suspects {
        let Some(restored) = place.text_in(&objects) else {
            // The forgotten values may also have named the object, as `fullnameOverride` does.
            let is_renamed = |entry: &&GivenSecret| {
                entry.is_in(&place.recorded) && entry.fills_another_object(&render, upgrade.applied, changes)
            };
            let lost = Vec::from_iter(missing.iter().filter(is_renamed));
            if !lost.is_empty() {
                containing_secret.push(forgotten_loss(place, lost));
            }
            continue;
        };
        // With `existingSecret`, a chart may still render its own Secret for a password, and no pod reads that.
        let is_named_in = |manifest: &Manifest| is_named_by_pods(manifest, &place.object.id);
        if place.applied.is_none() && is_named_in(&upgrade.facts.old) && !is_named_in(&render) {
            continue;
        }
        let loses = |entry: &&GivenSecret| {
            entry.is_in(&place.recorded)
                && entry.is_in(&restored)
                && !place.applied.as_ref().is_some_and(|new| entry.is_in(new))
        };
        let lost = Vec::from_iter(missing.iter().filter(loses));
        if !lost.is_empty() {
            containing_secret.push(forgotten_loss(place, lost));
        } else if restored == place.recorded && place.applied.as_ref() != Some(&restored) {
            depending_on_secret.push(forgotten_loss(place, missing.iter().collect()));
        }
    }
    // Other fields depend on a secret without containing it, such as a switch for authentication. They are reported
    // only if no field that contains the secret shows the loss.
    if containing_secret.is_empty() { depending_on_secret } else { containing_secret }
}

/// Tells whether a pod template in the manifest needs the object.
fn is_named_by_pods(manifest: &Manifest, id: &Id) -> bool {
    let mut objects = manifest.objects.iter().filter(|object| object.canonical.contains(&id.name));
    objects.any(|object| PodTemplate::of(&object.id, &object.tree()).is_some_and(|template| template.needs(id)))
}

/// Returns the loss of a field, and blames it on these missing entries of the values.
fn forgotten_loss(place: &Place, given: Vec<&GivenSecret>) -> Loss {
    let keys = given.iter().map(|entry| entry.key.to_string()).collect();
    Loss::of_field(&place.object.id, &place.path, LossCause::Forgotten { keys, becomes: place.becomes() })
}

/// Copies one value of `old` into `values`, and tells whether that was possible. An item that the user has taken out of
/// a list is not forgotten, but a list that is missing as a whole is.
fn put_back(key: &Path, old: &Value, values: &mut Value) -> bool {
    let prefix = |length: usize| Path(key.0[..length].to_vec());
    // `gap` is the length of the shortest start of the key that is missing or empty in `values`.
    let gap =
        (1..=key.0.len()).find(|length| prefix(*length).get(values).is_none_or(|value| value.is_null() || value == ""));
    let Some(gap) = gap else {
        key.set(values, key.get(old).cloned());
        return true;
    };
    // If the rest of the key goes through a list that is missing, the whole list is copied.
    let list = key.0[gap - 1..].iter().position(|step| step.key().is_none());
    let copied = match list {
        Some(0) if gap < key.0.len() || key.get(values).is_none() => return false,
        Some(0) | None => key.clone(),
        Some(list) => prefix(gap - 1 + list),
    };
    prefix(gap).set(values, Some(Value::Object(Default::default())));
    copied.set(values, copied.get(old).cloned());
    copied.get(values) == copied.get(old)
}

/// Returns the fields that get a default or nothing in place of a secret that is still in the user's values.
fn ignored(upgrade: &PlannedUpgrade, changes: &Changes, given: &[GivenSecret], new: &Release) -> Vec<Loss> {
    // Another of the user's secrets may take the place on purpose. The user's other values do not count, because a user
    // name such as `admin` is also a common default password.
    let (mut by_user, mut losses) = (Vec::new(), Vec::new());
    collect_secrets(&mut Path::default(), Secrecy::default(), &new.values.clone().into(), &mut by_user);
    let is_from_user = |text: &str| given.iter().chain(&by_user).any(|entry| entry.is_in(text));
    let old_chart = upgrade.facts.installed().and_then(|old| old.chart.as_ref());
    let is_new_chart = match (old_chart, &new.chart) {
        (Some(old), Some(chart)) => {
            old.metadata.version != chart.metadata.version || !old.renders_like(chart, &new.values)
        }
        _ => true,
    };
    let has_same_values = upgrade.facts.installed().is_some_and(|old| old.values == new.values);
    // If only the values differ, the user has asked for the change.
    if !is_new_chart && !has_same_values {
        return losses;
    }
    for place in changes.places.iter().filter(|place| place.is_for_credentials) {
        let ignored_loss = |lost: &GivenSecret| {
            let cause = LossCause::NoLongerRead { key: lost.key.to_string(), becomes: place.becomes() };
            Loss::of_field(&place.object.id, &place.path, cause)
        };
        let Some(applied) = &place.applied else {
            // The key may have been renamed, together with the key in the values that fills it.
            let mut new_keys = changes.new_secret_keys.iter().filter(|(id, _)| *id == place.object.id);
            let has_other_value = new_keys.any(|(_, text)| !is_from_user(text) && !is_reference(text));
            let is_lost = |entry: &&GivenSecret| {
                entry.secrets.iter().any(|secret| place.recorded.trim() == secret && !changes.is_still_applied(secret))
            };
            if has_other_value {
                losses.extend(given.iter().find(is_lost).map(ignored_loss));
            }
            continue;
        };
        let is_default = |secret: &String| {
            let Some(next) = replacement_of(&place.recorded, secret, applied) else { return false };
            let is_generated =
                upgrade.generated.differs_between_renders(&place.object.id, &place.path) && !next.is_empty();
            // A reference to the secret or another encoding of it is no default.
            let is_derived = is_reference(next)
                || layers(next).iter().any(|layer| contains_value(layer, secret))
                || Spelling::all()
                    .any(|spelling| next.contains(&spelling.spell(secret)) || spelling.spell(next) == *secret);
            next.is_empty()
                || !(is_generated || is_derived || is_from_user(next) || regex!("^[0-9a-f]{32,}$").is_match(next))
        };
        let is_lost = |entry: &&GivenSecret| {
            entry.secrets.iter().any(|secret| {
                contains_value(&place.recorded, secret) && !contains_value(applied, secret) && is_default(secret)
            })
        };
        losses.extend(given.iter().find(is_lost).map(ignored_loss));
    }
    losses
}

/// Tells whether the text refers to a variable, a file or a template, and so may get the secret in another way.
fn is_reference(text: &str) -> bool {
    text.starts_with(['$', '/', '{'])
}

impl GivenSecret {
    /// Tells whether the upgrade applies an object that would have held this secret, and applies the secret nowhere.
    fn fills_another_object(&self, restored: &Manifest, applied: &Manifest, changes: &Changes) -> bool {
        let applied = lasting(applied);
        let mut objects =
            restored.objects.iter().filter(|object| object.id.has_data() && applied.contains_key(&object.id));
        !self.secrets.iter().any(|secret| changes.is_still_applied(secret))
            && objects.any(|object| object.data().iter().any(|(_, data)| self.is_in(&String::from_utf8_lossy(data))))
    }

    /// Tells whether the text contains one of this entry's secrets in any encoding, or a bcrypt hash of one.
    fn is_in(&self, text: &str) -> bool {
        let is_in_layer = |layer: &String, secret: &String| {
            let mut hashes = regex!(r"\$2[abxy]\$(0[4-9]|1[0-2])\$[./A-Za-z0-9]{53}").find_iter(layer);
            Spelling::all().any(|spelling| contains_value(layer, &spelling.spell(secret)))
                || hashes.any(|hash| bcrypt::verify(secret, hash.as_str()).unwrap_or(false))
        };
        layers(text).iter().any(|layer| self.secrets.iter().any(|secret| is_in_layer(layer, secret)))
    }
}
