//! Keys, certificates and their authorities, which are kept together or renewed together.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::fate::{Outcome, Reason};
use super::grounds::Grounds;
use super::locate::{Located, texts_of};
use super::pem::{self, Flaw, require};
use super::recover::Stored;
use crate::chart::{Call, Kind, Returned};
use crate::manifest::walk;

pub struct Chain {
    /// Positions in the log.
    calls: Vec<usize>,
    /// Its draws that stand in a field.
    pub shown: Vec<usize>,
}

/// The keys and certificates among a call's arguments.
fn blocks_given_to(call: &Call) -> Vec<String> {
    let mut blocks = Vec::new();
    walk("", &call.arguments().into(), &mut |_, value| {
        blocks
            .extend(pem::blocks(value.as_str().unwrap_or_default()).filter_map(|block| pem::canonical(block.as_str())))
    });
    blocks
}

/// A call belongs with those whose results are its arguments.
pub fn all(located: &Located) -> Vec<Chain> {
    let (log, shown) = (&located.render.log.calls, located.shown());
    let mut chains: Vec<Vec<usize>> = Vec::new();
    for at in (0..log.len()).filter(|at| matches!(log[*at].kind, Kind::Key | Kind::Certificate)) {
        let given = blocks_given_to(&log[at]);
        let feeds_it =
            |chain: &mut Vec<usize>| chain.iter().flat_map(|at| texts_of(&log[*at])).any(|it| given.contains(&it));
        let joined = chains.extract_if(.., feeds_it).flatten().chain([at]).collect();
        chains.push(joined);
    }
    let chain = |calls: Vec<usize>| {
        let texts = calls.iter().flat_map(|at| texts_of(&log[*at]));
        let shown: std::collections::BTreeSet<usize> = texts.filter_map(|text| shown.get(&*text).copied()).collect();
        Chain { calls, shown: shown.into_iter().collect() }
    };
    chains.into_iter().map(chain).filter(|chain| !chain.shown.is_empty()).collect()
}

/// Each fresh block of a chain: `None` if no field shows it, and else the deployed block, if there is one.
type Blocks<'a> = HashMap<&'a str, Option<String>>;

impl Chain {
    /// With the deployed value of each draw, if the chain is kept. One that is new has no outcome.
    pub fn decide(&self, grounds: &Grounds) -> Option<(Outcome, Vec<(usize, String)>)> {
        let (located, deployed) = (grounds.recovered.located, &grounds.recovered.deployed);
        let places: Vec<usize> = self.shown.iter().flat_map(|draw| grounds.places(*draw)).collect();
        let (mut blocks, mut is_split, mut is_withdrawn, mut is_switched) = (Blocks::new(), false, false, false);
        for draw in self.shown.iter().copied() {
            let mut fields = located.draws[draw].fields.clone();
            fields.retain(|field| grounds.instructions.applies(located.object(&located.fields[*field])));
            let lasting = Some(grounds.places(draw)).filter(|places| !places.is_empty());
            let stored = grounds.stored(draw, lasting.as_ref().unwrap_or(&fields));
            let value = if let Stored::OneOf(values) = &stored { values.first().cloned() } else { None };
            is_split |= stored == Stored::Several;
            is_withdrawn |= grounds.is_written(draw, value.as_slice());
            is_switched |= grounds.reads_back(draw, &places) == Some(true);
            blocks.extend((!fields.is_empty()).then_some((&*located.draws[draw].text, value)));
        }
        let outcome = match grounds.renewal(&places) {
            _ if places.iter().any(|field| deployed[*field].is_unknown) => Outcome::Stops(Reason::Unreadable),
            _ if places.is_empty() || (!is_split && blocks.values().all(Option::is_none)) => return None,
            Some(asked) => Outcome::Replaced(asked),
            _ if is_withdrawn && grounds.named_by_keep(&places).is_empty() => Outcome::Stops(Reason::Withdrawn),
            _ if self.shown.iter().any(|draw| grounds.is_deleted(&grounds.places(*draw))) => {
                Outcome::Replaced(Reason::Deleted)
            }
            _ if is_switched => Outcome::Replaced(Reason::Switched),
            _ if is_split => Outcome::Replaced(Reason::Chain(Flaw::Unrelated)),
            _ => self
                .admit(grounds, &blocks)
                .map_or_else(|flaw| Outcome::Replaced(Reason::Chain(flaw)), |()| Outcome::Kept),
        };
        let value = |draw: &usize| Some((*draw, blocks.get(&*located.draws[*draw].text)?.clone()?));
        let values = self.shown.iter().filter_map(value).filter(|_| outcome == Outcome::Kept).collect();
        Some((outcome, values))
    }

    fn admit(&self, grounds: &Grounds, blocks: &Blocks) -> Result<(), Flaw> {
        let log = &grounds.recovered.located.render.log.calls;
        let drawn: Vec<String> = self.calls.iter().flat_map(|at| given_or_drawn(&log[*at]).1).collect();
        // What the replay will have in the place of a block. One that the user gave is itself.
        let known = |block: &String| match drawn.contains(block) {
            true => blocks.get(&**block).cloned().flatten(),
            false => Some(block.clone()),
        };
        for (fresh, deployed) in blocks {
            deployed.iter().try_for_each(|deployed| pem::admit(deployed, fresh, grounds.past.now))?;
        }
        for call in self.calls.iter().map(|at| &log[*at]).filter(|call| call.kind == Kind::Certificate) {
            let [certificate, key] = &texts_of(call)[..] else { return Err(Flaw::OtherKind) };
            let given = given_or_drawn(call).0;
            let authority = given.iter().find(|block| block.contains("CERTIFICATE"));
            let is_lost = |block: &String| blocks.get(&**block).is_some_and(Option::is_none);
            match (blocks.get(&**certificate), known(key)) {
                (Some(Some(deployed)), deployed_key) => {
                    require(!is_lost(key) && !authority.is_some_and(is_lost), Flaw::LostPart)?;
                    require(deployed_key.is_none_or(|key| pem::is_key_of(&key, deployed)), Flaw::Unrelated)?;
                    let signer = authority.and_then(known);
                    require(signer.is_none_or(|signer| pem::is_signed_by(deployed, &signer)), Flaw::Unrelated)?;
                }
                // It is new, so the call will run, with all that it is given.
                (Some(None), deployed_key) => {
                    let has_own_key = deployed_key.is_none() || given.contains(key);
                    require(
                        has_own_key && given.iter().all(|block| known(block).is_some() || block == key),
                        Flaw::LostPart,
                    )?;
                }
                (None, _) => {}
            }
        }
        Ok(())
    }

    /// What the chain's calls are given.
    pub fn results(&self, located: &Located, kept: &HashMap<usize, String>) -> Vec<(String, Returned)> {
        let (log, shown) = (&located.render.log.calls, located.shown());
        let drawn: Vec<String> = self.calls.iter().flat_map(|at| given_or_drawn(&log[*at]).1).collect();
        let deployed = |block: &String| shown.get(&**block).and_then(|draw| kept.get(draw));
        let result = |call: &Call| {
            let texts = texts_of(call);
            let is_shown = texts.iter().any(|text| shown.contains_key(&**text));
            let returned = match &texts[..] {
                [key] if deployed(key).is_some() => Returned { value: json!(deployed(key)), args: None },
                [certificate, key] if texts.iter().any(|text| deployed(text).is_some()) => {
                    let key = deployed(key).or(Some(key).filter(|key| !drawn.contains(key)));
                    let is_new = shown.contains_key(&**certificate) && deployed(certificate).is_none();
                    let value = json!({"Cert": deployed(certificate).unwrap_or(certificate), "Key": key});
                    Returned { value, args: is_new.then(|| Value::Null.to_string()) }
                }
                // One that is not applied must not run either: its authority may have a stand-in key.
                _ => {
                    let given = Vec::from_iter(blocks_given_to(call).into_iter().filter(|it| drawn.contains(it)));
                    let has_stand_in =
                        given.iter().any(|it| deployed(it).is_some()) && given.iter().any(|it| deployed(it).is_none());
                    Returned {
                        value: call.result.clone(),
                        args: (is_shown && !has_stand_in).then(|| call.args.clone()),
                    }
                }
            };
            (call.id.clone(), returned)
        };
        self.calls.iter().map(|at| result(&log[*at])).collect()
    }
}

/// The blocks that a call takes, and those that it makes.
fn given_or_drawn(call: &Call) -> (Vec<String>, Vec<String>) {
    let (given, mut drawn) = (blocks_given_to(call), texts_of(call));
    drawn.truncate(if call.site.function.ends_with("WithKey") { 1 } else { 2 });
    (given, drawn)
}
