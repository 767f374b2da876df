//! The fates of all credentials of a render, and so what the replay is given.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::chain::{self, Chain};
use super::credential::{Gathered, Gatherer, OldValueRenders};
use super::fate::{Author, Credential};
use super::index::{FieldId, LoggedValueId};
use super::instructions::{Instructions, Keep, ReplayPurpose};
use super::locate::{CopyRender, LocatedValues};
use super::outcome::{Fate, FateReason, Outcome};
use super::recover::{DeployedState, RecoveredValues};
use super::{DISTINCTIVE, hooks, twins};
use crate::chart::{Call, CallKind, CopyInput, GivenResult, Log};

#[derive(Default)]
pub struct Decision {
    /// A draw that is new, or no credential, has no outcome.
    pub outcomes: BTreeMap<LoggedValueId, Outcome>,
    /// The deployed values that the replay is given.
    pub kept: HashMap<LoggedValueId, String>,
    /// The times of the render that the verdict excuses, and that an upgrade lets move.
    pub excused_times: HashSet<LoggedValueId>,
    /// The credentials for which the release has no value yet.
    pub new: HashSet<LoggedValueId>,
    /// The draws that belong together, as the keys and certificates of a chain do. Each other draw stands alone.
    pub groups: Vec<Vec<LoggedValueId>>,
    pub given: CopyInput,
    /// The same without the values of new credentials. A field that two such replays agree on depends on none.
    pub given_but_new: CopyInput,
    /// Whether the replay can differ from the render that it follows.
    pub needs_replay: bool,
    pub fates: Vec<Fate>,
    /// The fields that keep a value which somebody wrote, and which the chart could not have generated.
    pub by_hand: Vec<FieldId>,
    /// The fields that share a draw with a hook which cannot be edited, and so must be as Helm itself renders them.
    pub left_to_helm: Vec<FieldId>,
}

/// Returns what makes a render draw all that this one drew, at the same time of day.
pub fn same_results(log: &Log) -> CopyInput {
    let results = results_of(log, |kind| kind.is_drawn() || kind == CallKind::Cipher);
    CopyInput { results, clock: log.clock(), ..CopyInput::default() }
}

/// Returns what spares a render the generation of keys and bcrypt hashes, which takes most of its time. A call with the
/// same arguments gets this log's result, which is as good as any that it would draw.
pub fn slow_results(log: &Log) -> CopyInput {
    let results = results_of(log, |kind| matches!(kind, CallKind::Key | CallKind::Certificate | CallKind::Salted));
    CopyInput { results, with_samples: true, ..CopyInput::default() }
}

fn results_of(log: &Log, is_wanted: fn(CallKind) -> bool) -> BTreeMap<String, GivenResult> {
    let calls = log.calls.iter().filter(|call| is_wanted(call.kind));
    calls.map(|it| (it.id.clone(), GivenResult { value: it.as_given(), args: Some(it.args.clone()) })).collect()
}

impl Decision {
    /// `refuted` are the calls whose deployed value an earlier replay has shown not to work.
    pub fn of<'a>(
        recovered: &'a RecoveredValues,
        control: OldValueRenders<'a>,
        (past, instructions): (&'a DeployedState, &'a Instructions),
        refuted: &'a HashSet<String>,
    ) -> Self {
        let (gatherer, located) = (Gatherer { recovered, control, past, instructions, refuted }, recovered.located);
        let chains = chain::all(located);
        let mut decision = Self { groups: chains.iter().map(|chain| chain.shown.clone()).collect(), ..Self::default() };
        let mut credentials: Vec<Gathered> = chains.iter().map(|chain| gatherer.chain(chain)).collect();
        for draw in located.draw_ids().filter(|draw| !gatherer.places(*draw).is_empty()) {
            match located.kind(draw) {
                CallKind::Time | CallKind::ShiftedTime => match gatherer.time(draw) {
                    Some(time) if instructions.scope == ReplayPurpose::Verdict => {
                        drop(decision.kept.insert(draw, time))
                    }
                    Some(_) => drop(decision.excused_times.insert(draw)),
                    None => {}
                },
                CallKind::Text | CallKind::Number | CallKind::Shuffle | CallKind::Salted => {
                    credentials.push(gatherer.text(draw))
                }
                _ => {}
            }
        }
        note_splits(&mut credentials, &gatherer);
        let in_hooks = match instructions.scope {
            ReplayPurpose::Upgrade { edits_hooks: false } => hooks::shared(located, &chains, instructions),
            _ => BTreeMap::new(),
        };
        decision.left_to_helm = in_hooks.keys().flat_map(|draw| located[*draw].fields.clone()).collect();
        for mut gathered in credentials {
            gathered.credential.hook = gathered.draws.iter().find_map(|draw| in_hooks.get(draw)).cloned();
            decision.add(gathered, &gatherer);
        }
        decision.fates.sort_by_cached_key(|it| (it.id.to_string(), it.path.to_string(), format!("{:?}", it.outcome)));
        decision.fates.dedup();

        decision.given_but_new = decision.give(&gatherer, &chains, false).0;
        let has_twins;
        (decision.given, has_twins) = decision.give(&gatherer, &chains, true);
        decision.needs_replay = instructions.keep != Keep::Off && (has_twins || !decision.kept.is_empty());
        decision
    }

    fn add(&mut self, Gathered { credential, draws, values }: Gathered, gatherer: &Gatherer) {
        let (located, keep) = (gatherer.recovered.located, gatherer.instructions.keep);
        let Some(outcome) = credential.fate(keep) else {
            self.new.extend(draws.into_iter().filter(|draw| !gatherer.places(*draw).is_empty()));
            return;
        };
        let places = Vec::from_iter(draws.iter().flat_map(|draw| gatherer.places(*draw)));
        if outcome == Outcome::Kept {
            self.kept.extend(values);
            let is_foreign = credential.author == Author::Person || (credential.is_chain && credential.has_keep_rule);
            if is_foreign && (credential.misfit.is_some() || credential.author == Author::Given) {
                self.by_hand.extend(&places);
            }
        }
        let rule_helps = matches!(outcome, Outcome::Stops(_))
            && Credential { has_keep_rule: true, ..credential }.fate(keep) == Some(Outcome::Kept);
        for field in places.into_iter().map(|field| &located[field]) {
            self.fates.push(Fate { rule_helps, ..Fate::new(&located.object(field).id, &field.path, outcome.clone()) });
        }
        self.outcomes.extend(draws.into_iter().map(|draw| (draw, outcome.clone())));
    }

    /// Returns the calls that were given a deployed value which does not fit the input that they had in the replay.
    pub fn refuted_by(&self, located: &LocatedValues, replay: &CopyRender) -> Vec<String> {
        let kept: HashMap<&str, &String> =
            self.kept.iter().map(|(draw, value)| (&*located.call(*draw).id, value)).collect();
        let is_refuted =
            |call: &&Call| kept.get(&*call.id).is_some_and(|value| !located.input_checks.fits(call, value));
        replay.log.calls.iter().filter(is_refuted).map(|call| call.id.clone()).collect()
    }

    /// Returns the calls that are given a certificate without its key. The copy makes up a key for each.
    pub fn with_stand_in_keys<'l>(&self, located: &'l LocatedValues) -> impl Iterator<Item = &'l Call> {
        let lacks_key = |call: &&Call| self.given.results.get(&call.id).is_some_and(|it| it.value["Key"].is_null());
        located.render.log.of_kind(CallKind::Certificate).filter(lacks_key)
    }

    /// Returns what a replay is given, and whether a second run of a template gets the draws of its first. A credential
    /// that is not kept gets its own fresh value again, so that a replay draws only what nothing shows.
    fn give(&self, gatherer: &Gatherer, chains: &[Chain], with_new: bool) -> (CopyInput, bool) {
        let located = gatherer.recovered.located;
        let mut results = BTreeMap::new();
        for draw in located.draw_ids().filter(|draw| !located[*draw].fields.is_empty()) {
            let call = located.call(draw);
            let is_settled = call.kind.is_time()
                || call.kind == CallKind::Cipher
                || self.outcomes.contains_key(&draw)
                || if with_new { self.new.contains(&draw) } else { located.is_in_a_name(draw) };
            let returned = match self.kept.get(&draw) {
                _ if matches!(call.kind, CallKind::Hash | CallKind::Key | CallKind::Certificate) || !is_settled => {
                    continue;
                }
                Some(value) => GivenResult { value: value.as_str().into(), args: None },
                None => GivenResult { value: located[draw].text.as_str().into(), args: Some(call.args.clone()) },
            };
            results.insert(call.id.clone(), returned);
        }
        for chain in chains.iter().filter(|chain| with_new || self.outcomes.contains_key(&chain.shown[0])) {
            results.extend(chain.results(located, &self.kept));
        }
        let twins = twins::results(located, &results);
        let has_twins = !twins.is_empty();
        results.extend(twins);
        (CopyInput { results, clock: located.render.log.clock(), ..CopyInput::default() }, has_twins)
    }
}

/// Two calls never draw one long value. A changed template that has two calls in its place means the values to differ.
fn note_splits(credentials: &mut [Gathered], gatherer: &Gatherer) {
    let located = gatherer.recovered.located;
    let mut by_value: HashMap<String, Vec<usize>> = HashMap::new();
    for (at, gathered) in credentials.iter().enumerate() {
        for (draw, value) in &gathered.values {
            if located.kind(*draw) == CallKind::Text && value.len() >= DISTINCTIVE {
                by_value.entry(value.clone()).or_default().push(at);
            }
        }
    }
    for sharing in by_value.into_values().filter(|sharing| sharing.len() > 1) {
        let mut fields = sharing.iter().flat_map(|at| located.fields_of(credentials[*at].draws[0]));
        let is_rewritten = fields.any(|it| gatherer.past.old_chart.rewritten.contains(&*located.object(it).source));
        // Once one of them is settled by the user, the others are no longer in doubt.
        let is_settled = |it: &Credential| it.has_keep_rule || it.renewal.is_some();
        if is_rewritten && !sharing.iter().any(|at| is_settled(&credentials[*at].credential)) {
            for at in sharing {
                credentials[at].credential.misfit.get_or_insert(FateReason::Split);
                credentials[at].credential.fits_old_values = false;
            }
        }
    }
}
