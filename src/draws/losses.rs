//! The credentials that a replay would replace although no decision says so. Doubt never replaces a credential.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::admit::{could_draw, words};
use super::decide::Decision;
use super::fate::{Fate, Instructions, Outcome, Reason};
use super::locate::{Located, Render, is_short, text_in};
use super::pattern::layers;
use super::pem;
use super::recover::{Past, Recovered};
use crate::chart::{Call, Kind};
use crate::manifest::{Id, Manifest, Partners, Path, Seen};

/// A shorter word inside other text may look like a draw by chance.
const SHORTEST_INSIDE: usize = 12;
const MOST_REPLAYS: usize = 8;

/// The text of each of the located fields in another render.
pub fn texts_in(located: &Located, other: &Manifest) -> Vec<Option<String>> {
    let partners = Partners::new(&located.render.objects, other);
    let of_object = |fields: &[super::Field]| {
        let tree = partners.object(fields[0].position).map(|it| it.stored_tree()).unwrap_or_default();
        fields.iter().map(|field| text_in(&tree, &field.path)).collect::<Vec<_>>()
    };
    located.fields.chunk_by(|one, other| one.position == other.position).flat_map(of_object).collect()
}

/// `replay_again` renders with the same values given back. It is called only if a field changes for no known cause.
pub fn find(
    (recovered, decision): (&Recovered, &Decision),
    (past, instructions): (&Past, &Instructions),
    replay: &Render,
    replay_again: impl Fn() -> Option<Render>,
) -> Vec<Fate> {
    let (located, mut lost, mut suspects) = (recovered.located, Vec::new(), Vec::new());
    let replayed = texts_in(located, &replay.objects);
    for (at, (field, deployed)) in located.fields.iter().zip(&recovered.deployed).enumerate() {
        let object = located.object(field);
        let (Some(old), Some(new)) = (&deployed.text, &replayed[at]) else { continue };
        let is_meant = field.is_for_credentials || instructions.keeps(&object.id, &field.path);
        if old == new || !(is_meant && instructions.applies(object) && object.outlives_an_upgrade()) {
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
            let is_unknown = |word: &&str| !known.contains(word) && !past.written.knows_openly(word);
            // Marks cut a password into short words, so those of one line count together.
            old.lines().any(|line| words(line).filter(is_unknown).map(str::len).sum::<usize>() > 2)
        };
        if (misread && !deployed.is_deleted) || (gets_new && loses_text()) {
            lost.push((at, Reason::NotFound));
        } else if !gets_new && !draws.iter().any(is_replaced) {
            suspects.push(at);
        }
    }
    let is_unseen = |call: &&Call| call.kind.is_drawn() && !decision.given.results.contains_key(&call.id);
    let unseen = Vec::from_iter(replay.log.calls.iter().filter(is_unseen));
    suspects.retain(|_| !replay.log.texts.is_empty() || !unseen.is_empty());
    for _ in 0..MOST_REPLAYS {
        if suspects.is_empty() {
            break;
        }
        let again = replay_again().map(|again| texts_in(located, &again.objects));
        let moves = |at: &mut usize| again.as_ref().is_none_or(|again| again[*at] != replayed[*at]);
        lost.extend(suspects.extract_if(.., moves).map(|at| (at, Reason::FollowsLostDraw)));
        // A short draw may have come out the same twice.
        suspects.retain(|at| {
            unseen.iter().any(|call| is_short(call) && located.object(&located.fields[*at]).may_be_from(call.file()))
        });
    }
    let lost = lost.into_iter().map(|(at, reason)| {
        let field = &located.fields[at];
        let is_deleted = recovered.deployed[at].is_deleted;
        let outcome = if is_deleted { Outcome::Replaced(Reason::Deleted) } else { Outcome::Stops(reason) };
        Fate::new(&located.object(field).id, &field.path, outcome)
    });
    let mut lost: Vec<Fate> = lost.chain(vanished(located, decision, past, &replay.objects)).collect();
    for Fate { id, path, outcome } in &mut lost {
        *outcome = instructions.renewal(id, path).map_or(outcome.clone(), Outcome::Replaced);
    }
    lost.retain(|fate| fate.stops() || !decision.fates.contains(fate));
    lost
}

/// A key that goes, while a new draw would admit a value in it, has probably been renamed or moved.
fn vanished(located: &Located, decision: &Decision, past: &Past, replay: &Manifest) -> Vec<Fate> {
    let is_new = |draw: &usize| {
        matches!(located.kind(*draw), Kind::Text | Kind::Key | Kind::Certificate)
            && !decision.outcomes.contains_key(draw)
            && located.fields_of(*draw).any(|it| it.is_for_credentials && located.object(it).outlives_an_upgrade())
    };
    let new: Vec<usize> = (0..located.draws.len()).filter(is_new).collect();
    if new.is_empty() {
        return Vec::new();
    }
    let with_data = replay.objects.iter().filter(|object| object.id.has_data());
    let trees: HashMap<&Id, Value> = with_data.clone().map(|object| (&object.id, object.stored_tree())).collect();
    let staying = with_data.flat_map(|object| object.data()).map(|(_, value)| value);
    let staying = Vec::from_iter(staying.map(|value| String::from_utf8_lossy(&value).into_owned()));
    let is_lost = |value: &str| {
        let stays = |text: &String| text == value || (value.len() >= SHORTEST_INSIDE && text.contains(value));
        !staying.iter().chain(decision.kept.values()).any(stays) && !past.written.contains(value)
    };
    let admits = |draw: &usize, value: &str| match pem::canonical(value) {
        Some(block) => block.contains("KEY-----") && pem::admit(&block, &located.draws[*draw].text, past.now).is_ok(),
        None => could_draw(located.call(*draw), value),
    };

    let mut fates = Vec::new();
    let deployed = past.record.resources().into_iter().filter(|object| object.id.has_data());
    for object in deployed.filter(|object| !matches!(past.live.get(&object.id), Some(Seen::Missing))) {
        for (key, value) in object.data() {
            let (path, text) = (Path::of(&["data", &key]), String::from_utf8_lossy(&value));
            if trees.get(&object.id).is_some_and(|tree| path.get(tree).is_some()) || !is_lost(&text) {
                continue;
            }
            let stored = text_in(&object.stored_tree(), &path).unwrap_or_default();
            let inside = words(&text).chain(pem::blocks(&text).map(|block| block.as_str()));
            let inside = inside.filter(|value| value.len() >= SHORTEST_INSIDE);
            let mut values = [&*text, &*stored].into_iter().chain(inside);
            let taker = values.find_map(|value| new.iter().find(|draw| admits(draw, value) && is_lost(value)));
            // A certificate's key goes with its chain, as in any renewal.
            let outcome = |draw: &usize| {
                if located.kind(*draw) == Kind::Certificate { Outcome::Replaced } else { Outcome::Stops }
            };
            fates.extend(taker.map(|draw| Fate::new(&object.id, &path, outcome(draw)(Reason::KeyGone))));
        }
    }
    fates
}
