//! The credentials that a replay would replace although no decision says so. Doubt never replaces a credential.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::admit::{could_draw, words};
use super::decide::Decision;
use super::fate::{Fate, Outcome, Reason, Wishes};
use super::locate::{Located, Render, text_in};
use super::pattern::layers;
use super::recover::{Past, Recovered};
use crate::chart::Kind;
use crate::manifest::{Id, Manifest, Seen, partners_in_renders};

/// The text of each of the located fields in another render.
pub fn texts_in(located: &Located, other: &Manifest) -> Vec<Option<String>> {
    let partners = partners_in_renders(other, &located.render.objects);
    let of_object = |fields: &[super::Field]| {
        let tree = partners[fields[0].position].map(|at| other.objects[at].stored_tree()).unwrap_or_default();
        fields.iter().map(|field| text_in(&tree, &field.path)).collect::<Vec<_>>()
    };
    located.fields.chunk_by(|one, other| one.position == other.position).flat_map(of_object).collect()
}

/// `replay_again` renders with the same values given back. It is called only if a field changes for no known cause.
pub fn find(
    (recovered, decision): (&Recovered, &Decision),
    (past, wishes): (&Past, &Wishes),
    replay: &Render,
    replay_again: impl FnOnce() -> Option<Render>,
) -> Vec<Fate> {
    let (located, mut lost, mut suspects) = (recovered.located, Vec::new(), Vec::new());
    let replayed = texts_in(located, &replay.objects);
    for (at, (field, deployed)) in located.fields.iter().zip(&recovered.deployed).enumerate() {
        let object = located.object(field);
        let (Some(old), Some(new)) = (&deployed.text, &replayed[at]) else { continue };
        let is_meant = field.is_for_credentials || wishes.keeps(&object.id, &field.path);
        if old == new || deployed.is_deleted || !(is_meant && wishes.applies(object) && object.outlives_an_upgrade()) {
            continue;
        }
        let mut draws: Vec<usize> = field.pattern.slots().iter().map(|slot| slot.draw).collect();
        draws.retain(|draw| located.kind(*draw).is_drawn());
        let is_replaced = |draw: &usize| decision.outcomes.get(draw).is_some_and(|outcome| *outcome != Outcome::Kept);
        let new = layers(new).join("\n");
        let misread = deployed.readings.iter().any(|found| {
            let is_block = found.spelled.starts_with("-----");
            decision.kept.contains_key(&found.draw) && !is_block && !new.contains(&found.spelled)
        });
        let gets_new = draws.iter().any(|draw| !decision.kept.contains_key(draw) && !is_replaced(draw));
        let loses_text = || {
            let known = deployed.readings.iter().filter(|found| is_replaced(&found.draw)).map(|found| &*found.spelled);
            let known: HashSet<&str> = known.chain([&*new]).flat_map(words).collect();
            let old = object.id.text_at(&field.path, &old.as_str().into());
            words(&old).any(|word| word.len() > 2 && !known.contains(word) && !past.written.knows_openly(word))
        };
        if misread || (gets_new && loses_text()) {
            lost.push((at, Reason::NotFound));
        } else if !gets_new && !draws.iter().any(is_replaced) {
            suspects.push(at);
        }
    }
    let draws_unseen = !replay.log.texts.is_empty()
        || replay.log.calls.iter().any(|call| call.kind.is_drawn() && !decision.given.results.contains_key(&call.id));
    if draws_unseen && !suspects.is_empty() {
        let again = replay_again().map(|again| texts_in(located, &again.objects));
        suspects.retain(|at| again.as_ref().is_none_or(|again| again[*at] != replayed[*at]));
        lost.extend(suspects.into_iter().map(|at| (at, Reason::FollowsLostDraw)));
    }
    let lost = lost.into_iter().map(|(at, reason)| {
        let field = &located.fields[at];
        Fate::new(&located.object(field).id, &field.path, Outcome::Stops(reason))
    });
    let mut lost: Vec<Fate> = lost.chain(vanished(located, decision, past, &replay.objects)).collect();
    for Fate { id, path, outcome } in &mut lost {
        *outcome = wishes.renewal(id, path).map_or(outcome.clone(), Outcome::Replaced);
    }
    lost
}

/// A Secret's key that goes while a new draw would admit its value has probably been renamed.
fn vanished(located: &Located, decision: &Decision, past: &Past, replay: &Manifest) -> Vec<Fate> {
    let is_new = |draw: &usize| {
        located.kind(*draw) == Kind::Text
            && !decision.outcomes.contains_key(draw)
            && located
                .fields_of(*draw)
                .any(|field| field.is_for_credentials && located.object(field).outlives_an_upgrade())
    };
    let new: Vec<usize> = (0..located.draws.len()).filter(is_new).collect();
    let with_data = replay.objects.iter().filter(|object| !new.is_empty() && object.id.holds_data());
    let trees: HashMap<&Id, Value> = with_data.clone().map(|object| (&object.id, object.stored_tree())).collect();
    let staying: HashSet<Vec<u8>> = with_data.flat_map(|object| object.data()).map(|(_, value)| value).collect();
    let secrets = past.record.resources().into_iter().filter(|object| !new.is_empty() && object.id.is_secret());
    let secrets = secrets.filter(|secret| !matches!(past.live.get(&secret.id), Some(Seen::Missing)));
    let mut fates = Vec::new();
    for (secret, (key, value)) in secrets.flat_map(|secret| secret.data().into_iter().map(move |entry| (secret, entry)))
    {
        let (path, text) = (crate::manifest::Path::of(&["data", &key]), String::from_utf8_lossy(&value));
        let is_gone = trees.get(&secret.id).is_none_or(|tree| path.get(tree).is_none()) && !staying.contains(&value);
        let spellings = [text.to_string(), text_in(&secret.stored_tree(), &path).unwrap_or_default()];
        let would_admit = |draw: &usize| spellings.iter().any(|text| could_draw(located.call(*draw), text));
        if is_gone
            && !decision.kept.values().any(|kept| *kept == text)
            && !past.written.holds(&text)
            && new.iter().any(would_admit)
        {
            fates.push(Fate::new(&secret.id, &path, Outcome::Stops(Reason::KeyGone)));
        }
    }
    fates
}
