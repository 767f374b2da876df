//! The rule "a secret was forgotten": the secrets file did not reach the pipeline, so a password becomes `changeme`.

use lazy_regex::regex;
use serde_json::Value;

use super::loss::{Cause, Loss};
use super::places::{Changes, Place, holds, lasting, successor};
use super::upgrade::Upgrade;
use crate::draws::Written;
use crate::draws::pattern::layers;
use crate::manifest::diff::item_names;
use crate::manifest::release::Release;
use crate::manifest::{Path, Step};
use crate::mask::{Secrecy, Spelling, credentials_in};

/// A value of the deployed revision that the masks would hide.
struct Given {
    key: Path,
    value: Value,
    /// Its secret parts.
    secrets: Vec<String>,
}

pub fn losses(upgrade: &Upgrade) -> Vec<Loss> {
    let Some((old, new)) = upgrade.facts.installed().zip(upgrade.facts.rendered.as_ref()) else { return Vec::new() };
    let [old_values, new_values] = [old, new].map(|release| Value::from(release.values.clone()));
    let mut given = Vec::new();
    collect(&mut Path::default(), Secrecy::default(), &old_values, &mut given);
    if given.is_empty() {
        return Vec::new();
    }
    let changes = Changes::of(upgrade);
    // A secret that gets a new place has been moved on purpose.
    given.retain(|it| !it.secrets.iter().all(|secret| changes.moves(secret)));
    let is_missing = |it: &Given| it.key.get(&new_values).is_none_or(|value| value.is_null() || value == "");
    let (missing, mut still_given): (Vec<Given>, Vec<Given>) = given.into_iter().partition(is_missing);
    still_given.retain(|it| it.key.get(&new_values) == Some(&it.value));

    let mut losses = ignored(upgrade, &changes, &still_given, new);
    if upgrade.can_render {
        losses.extend(forgotten(upgrade, &changes, missing, [&old_values, &new_values]));
    }
    losses
}

fn collect(key: &mut Path, secrecy: Secrecy, value: &Value, found: &mut Vec<Given>) {
    match value {
        Value::Object(map) => map.iter().for_each(|(name, child)| {
            key.within(Step::Key(name.as_str().into()), |key| {
                collect(key, secrecy.of_field(value, name), child, found)
            });
        }),
        Value::Array(items) => {
            let names = item_names(items);
            for (at, item) in items.iter().enumerate() {
                let step = Step::item(at, names.as_ref().map(|(names, _)| names[at]));
                key.within(step, |key| collect(key, secrecy.of_item(value, at), item, found));
            }
        }
        Value::String(_) | Value::Number(_) => {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let is_known = matches!(secrecy, Secrecy::Public | Secrecy::Id) && !text.contains("://");
            let secrets = if is_known { Vec::new() } else { credentials_in(secrecy, &text) };
            if !secrets.is_empty() {
                let secrets = secrets.into_iter().map(str::to_owned).collect();
                found.push(Given { key: key.clone(), value: value.clone(), secrets });
            }
        }
        _ => {}
    }
}

/// Returns the fields that a render with the missing secrets put back leaves as they are deployed.
fn forgotten(upgrade: &Upgrade, changes: &Changes, mut missing: Vec<Given>, [old, new]: [&Value; 2]) -> Vec<Loss> {
    let mut restored = new.clone();
    missing.retain(|it| put_back(&it.key, old, &mut restored));
    let suspects = Vec::from_iter(changes.places.iter().filter(|place| {
        let is_masked =
            || place.secrecy == Secrecy::Ordinary && !credentials_in(place.secrecy, &place.recorded).is_empty();
        place.is_for_credentials || (!place.path.keys().contains(&"annotations") && is_masked())
    }));
    let (Some(first), Some(values), false) = (suspects.first(), restored.as_object(), missing.is_empty()) else {
        return Vec::new();
    };
    let Ok(render) = upgrade.outside.render_with(values) else {
        // A chart may refuse a password beside `existingSecret`, or under a key that it has given up. The field that
        // held the password is then gone.
        let stays = |place: &&Place| place.applied.is_some() && missing.iter().any(|it| it.is_in(&place.recorded));
        if !suspects.iter().any(stays) {
            return Vec::new();
        }
        let why = "the chart does not render with the secrets that the deployed revision was given";
        return vec![Loss::of_object(&first.object.id, Cause::Unchecked(why.into()))];
    };
    let (objects, mut holding, mut following) = (lasting(&render), Vec::new(), Vec::new());
    for place in suspects {
        let Some(restored) = place.text_in(&objects) else { continue };
        let loses = |it: &&Given| {
            it.is_in(&place.recorded) && it.is_in(&restored) && !place.applied.as_ref().is_some_and(|new| it.is_in(new))
        };
        let lost = Vec::from_iter(missing.iter().filter(loses));
        if !lost.is_empty() {
            holding.push(loss(place, lost));
        } else if restored == place.recorded && place.applied.as_ref() != Some(&restored) {
            following.push(loss(place, missing.iter().collect()));
        }
    }
    // Other fields follow a secret too, such as a switch for authentication. They are named if nothing else shows it.
    if holding.is_empty() { following } else { holding }
}

fn loss(place: &Place, given: Vec<&Given>) -> Loss {
    let keys = given.iter().map(|it| it.key.to_string()).collect();
    Loss::of_field(&place.object.id, &place.path, Cause::Forgotten { keys, becomes: place.becomes() })
}

/// Copies one value of `old` into `values`, and tells whether that was possible. An item that the user has taken out of
/// a list is not forgotten, but a list that is missing as a whole is.
fn put_back(key: &Path, old: &Value, values: &mut Value) -> bool {
    let start = |length: usize| Path(key.0[..length].to_vec());
    let gap = (1..=key.0.len()).find(|length| start(*length).get(values).is_none_or(|it| it.is_null() || it == ""));
    let Some(gap) = gap else { return true };
    let list = key.0[gap - 1..].iter().position(|step| step.key().is_none());
    let whole = match list {
        Some(0) if gap < key.0.len() || key.get(values).is_none() => return false,
        Some(0) | None => key.clone(),
        Some(list) => start(gap - 1 + list),
    };
    start(gap).set(values, Some(Value::Object(Default::default())));
    whole.set(values, whole.get(old).cloned());
    whole.get(values) == whole.get(old)
}

/// Returns the fields that stay under a new chart, and get a default or nothing in place of a secret that is still given.
fn ignored(upgrade: &Upgrade, changes: &Changes, given: &[Given], new: &Release) -> Vec<Loss> {
    let (by_user, mut losses) = (Written::by_user([new]), Vec::new());
    let old_chart = upgrade.facts.installed().and_then(|old| old.chart.as_ref());
    let is_new_chart = match (old_chart, &new.chart) {
        (Some(old), Some(chart)) => {
            old.metadata.version != chart.metadata.version || !old.renders_like(chart, &new.values)
        }
        _ => true,
    };
    let has_same_values = upgrade.facts.installed().is_some_and(|old| old.values == new.values);
    for place in changes.places.iter().filter(|place| place.is_for_credentials && (is_new_chart || has_same_values)) {
        let Some(applied) = &place.applied else { continue };
        let is_default = |secret: &String| {
            let Some(next) = successor(&place.recorded, secret, applied) else { return false };
            let is_generated = upgrade.generated.moves(&place.object.id, &place.path) && !next.is_empty();
            // A reference to a variable or a file gets the secret in another way, and so does another spelling of it.
            let is_derived = next.starts_with(['$', '/', '{'])
                || layers(next).iter().any(|it| holds(it, secret))
                || Spelling::all().any(|way| next.contains(&way.spell(secret)) || way.spell(next) == *secret);
            next.is_empty()
                || !(is_generated || is_derived || by_user.contains(next) || regex!("^[0-9a-f]{32,}$").is_match(next))
        };
        let is_lost = |it: &&Given| {
            it.secrets
                .iter()
                .any(|secret| holds(&place.recorded, secret) && !holds(applied, secret) && is_default(secret))
        };
        if let Some(lost) = given.iter().find(is_lost) {
            let cause = Cause::Ignored { key: lost.key.to_string(), becomes: place.becomes() };
            losses.push(Loss::of_field(&place.object.id, &place.path, cause));
        }
    }
    losses
}

impl Given {
    /// Tells whether the text holds one of its secrets in any spelling, or a bcrypt hash of it.
    fn is_in(&self, text: &str) -> bool {
        let is_in_layer = |layer: &String, secret: &String| {
            let mut hashes = regex!(r"\$2[abxy]\$(0[4-9]|1[0-2])\$[./A-Za-z0-9]{53}").find_iter(layer);
            Spelling::all().any(|way| holds(layer, &way.spell(secret)))
                || hashes.any(|hash| bcrypt::verify(secret, hash.as_str()).unwrap_or(false))
        };
        layers(text).iter().any(|layer| self.secrets.iter().any(|secret| is_in_layer(layer, secret)))
    }
}
