//! The fate of each credential, and so what the replay is given.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::admit::fits_input;
use super::fate::{Fate, Instructions, Outcome, Reason, Scope};
use super::grounds::Grounds;
use super::locate::{Located, Render, texts_of};
use super::recover::{Past, Recovered};
use super::{chain, twins};
use crate::chart::{Call, Given, Kind, Returned};
use crate::manifest::{Id, Logged, Path, Position, Role};

#[derive(Default)]
pub struct Decision {
    /// By draw. One that is new, or no credential, has none.
    pub outcomes: BTreeMap<usize, Outcome>,
    /// By draw.
    pub kept: HashMap<usize, String>,
    /// The draws that belong together, as the keys and certificates of a chain do. Each other draw stands alone.
    pub groups: Vec<Vec<usize>>,
    pub given: Given,
    /// Whether the replay can differ from the render that it follows.
    pub needs_replay: bool,
    pub fates: Vec<Fate>,
    /// The fields that share a draw with a hook which cannot be edited, and so must be as Helm itself renders them.
    pub left_to_helm: Vec<(Position<Logged>, Path)>,
}

impl Decision {
    /// `refuted` are the calls whose deployed value did not fit their input in an earlier replay.
    pub fn of<'a>(
        recovered: &'a Recovered,
        control: Option<&'a Recovered>,
        (past, instructions): (&'a Past, &'a Instructions),
        refuted: &HashSet<String>,
    ) -> Self {
        let (grounds, located) = (Grounds { recovered, control, past, instructions }, recovered.located);
        let (chains, mut decision) = (chain::all(located), Self::default());
        for draw in (0..located.draws.len()).filter(|draw| !grounds.places(*draw).is_empty()) {
            let (outcome, value) = match located.kind(draw) {
                Kind::Time => (None, grounds.time(draw)),
                Kind::Text | Kind::Number | Kind::Shuffle | Kind::Salted => grounds.string(draw, refuted).unzip(),
                _ => continue,
            };
            let is_kept = outcome.as_ref().is_none_or(|outcome| *outcome == Outcome::Kept);
            decision.kept.extend(value.filter(|_| is_kept).map(|value| (draw, value)));
            decision.outcomes.extend(outcome.map(|outcome| (draw, outcome)));
        }
        decision.stop_where_split(&grounds);
        for chain in &chains {
            let Some((outcome, values)) = chain.decide(&grounds) else { continue };
            decision.outcomes.extend(chain.shown.iter().map(|draw| (*draw, outcome.clone())));
            decision.kept.extend(values);
        }
        decision.groups = chains.iter().map(|chain| chain.shown.clone()).collect();
        if instructions.scope == (Scope::Upgrade { edits_hooks: false }) {
            decision.yield_to_hooks(&grounds);
        }
        decision.give(&grounds, &chains);
        for (draw, outcome) in &decision.outcomes {
            for field in grounds.places(*draw).into_iter().map(|field| &located.fields[field]) {
                decision.fates.push(Fate::new(&located.object(field).id, &field.path, outcome.clone()));
            }
        }
        decision
            .fates
            .sort_by_cached_key(|fate| (fate.id.to_string(), fate.path.to_string(), format!("{:?}", fate.outcome)));
        decision.fates.dedup();
        decision
    }

    /// The calls that were given a deployed value which does not fit the input that they had in the replay.
    pub fn refuted_by(&self, located: &Located, replay: &Render) -> Vec<String> {
        let kept: HashMap<&str, &String> =
            self.kept.iter().map(|(draw, value)| (&*located.call(*draw).id, value)).collect();
        let is_refuted = |call: &&Call| kept.get(&*call.id).is_some_and(|value| !fits_input(call, value));
        replay.log.calls.iter().filter(is_refuted).map(|call| call.id.clone()).collect()
    }

    /// Two calls never draw one long value. A chart that now has two in its place means the values to differ.
    fn stop_where_split(&mut self, grounds: &Grounds) {
        const NEVER_DRAWN_TWICE: usize = 12;
        let located = grounds.recovered.located;
        let mut by_value: HashMap<String, Vec<usize>> = HashMap::new();
        for (draw, value) in self.kept.iter().filter(|(draw, _)| located.kind(**draw) == Kind::Text) {
            by_value.entry(value.clone()).or_default().push(*draw);
        }
        for (_, draws) in
            by_value.into_iter().filter(|(value, draws)| value.len() >= NEVER_DRAWN_TWICE && draws.len() > 1)
        {
            let is_rewritten = |draw: &usize| {
                located
                    .fields_of(*draw)
                    .any(|it| grounds.past.old_chart.rewritten.contains(&*located.object(it).source))
            };
            let is_ruled = |draw: &usize| !grounds.named_by_keep(&grounds.places(*draw)).is_empty();
            if draws.iter().any(is_rewritten) && !draws.iter().any(is_ruled) {
                self.kept.retain(|draw, _| !draws.contains(draw));
                self.outcomes.extend(draws.into_iter().map(|draw| (draw, Outcome::Stops(Reason::Split))));
            }
        }
    }

    /// Such a hook comes from Helm's own render, so all that it shares a draw with has to come from there too.
    fn yield_to_hooks(&mut self, grounds: &Grounds) {
        let located = grounds.recovered.located;
        let mut shared: BTreeMap<usize, &Id> = BTreeMap::new();
        for field in &located.fields {
            let hook = located.object(field);
            if hook.role() != Role::Hook || !grounds.instructions.applies(hook) {
                continue;
            }
            let mut draws: Vec<usize> = field.pattern.slots().iter().map(|slot| slot.draw).collect();
            if field.path.keys().contains(&"annotations") {
                draws.retain(|draw| located.kind(*draw) != Kind::Hash);
            } else if draws.is_empty() {
                // It follows from a draw in a way that the log does not show.
                draws.extend((0..located.draws.len()).filter(|draw| located.call(*draw).file() == &*hook.source));
            }
            let hashes = draws.iter().filter(|draw| matches!(located.kind(**draw), Kind::Hash | Kind::Salted));
            let inputs: Vec<usize> = hashes.flat_map(|hash| located.draws_in(&located.call(*hash).input())).collect();
            shared.extend(draws.into_iter().chain(inputs).map(|draw| (draw, &hook.id)));
        }
        shared.retain(|draw, _| located.kind(*draw).is_drawn() && !located.draws[*draw].fields.is_empty());
        let mut known = 0;
        while std::mem::replace(&mut known, shared.len()) < shared.len() {
            for (draw, hook) in shared.clone() {
                let neighbours = located.fields_of(draw).flat_map(|field| field.pattern.slots()).map(|slot| slot.draw);
                let chain = self.groups.iter().filter(|group| group.contains(&draw)).flatten().copied();
                shared.extend(neighbours.chain(chain).map(|other| (other, hook)));
            }
        }
        for (draw, hook) in shared {
            let is_of_chain = self.groups.iter().any(|group| group.contains(&draw));
            if let Some(outcome) = self.outcomes.get_mut(&draw).filter(|outcome| **outcome == Outcome::Kept) {
                *outcome = if is_of_chain { Outcome::Replaced } else { Outcome::Stops }(Reason::Hook(hook.clone()));
            }
            self.kept.remove(&draw);
            self.left_to_helm.extend(located.fields_of(draw).map(|field| (field.position, field.path.clone())));
        }
    }

    /// A credential that is not kept is given its own fresh value, so that each replay draws only what nothing shows.
    fn give(&mut self, grounds: &Grounds, chains: &[chain::Chain]) {
        let located = grounds.recovered.located;
        let shown = located.shown();
        let mut results = BTreeMap::new();
        for call in &located.render.log.calls {
            let [text] = &texts_of(call)[..] else { continue };
            let Some(draw) = shown.get(&**text).copied().filter(|draw| located.kind(*draw) == call.kind) else {
                continue;
            };
            let is_settled = call.kind.is_time() || call.kind == Kind::Cipher || !grounds.places(draw).is_empty();
            let returned = match self.kept.get(&draw) {
                _ if matches!(call.kind, Kind::Hash | Kind::Key) || !is_settled => continue,
                Some(value) => Returned { value: value.as_str().into(), args: None },
                None => Returned { value: Value::from(text.as_str()), args: Some(call.args.clone()) },
            };
            results.insert(call.id.clone(), returned);
        }
        results.extend(chains.iter().flat_map(|chain| chain.results(located, &self.kept)));
        let twins = twins::results(located, &results);
        self.needs_replay = !self.kept.is_empty() || !twins.is_empty();
        results.extend(twins);
        self.given = Given { results, clock: located.render.log.clock(), ..Given::default() };
    }
}
