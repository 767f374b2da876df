//! This module decides the fates of all credentials of a render, and from those what the replay is given.
//!
//! The *fate* of a credential is that it is kept, is replaced, or stops the upgrade. The *replay* is the next render of
//! the chart's copy, in which the calls of the kept credentials return their deployed values.
//!
//! Some mistakes show only in the replay, such as a kept bcrypt hash that does not match its password. The caller then
//! marks that call as *refuted* and decides again, until a replay refutes nothing more.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::chain::{self, Chain};
use super::credential::{CredentialGatherer, GatheredCredential, OldValueRenders};
use super::fate::{Author, Credential};
use super::index::{FieldId, LoggedValueId};
use super::instructions::{Instructions, Keep, ReplayPurpose};
use super::locate::{CopyRender, LocatedValues};
use super::outcome::{Fate, FateReason, Outcome};
use super::recover::{DeployedState, RecoveredValues};
use super::{DISTINCTIVE, hooks, twins};
use crate::chart::{Call, CallKind, CopyInput, GivenResult, Log};

/// What becomes of each logged value of a render, and the input for the replay that carries that out.
#[derive(Default)]
pub struct Decision {
    /// The outcome for each logged value of a deployed credential. A value that is new, or is no credential, has none.
    pub outcomes: BTreeMap<LoggedValueId, Outcome>,
    /// The deployed values that the replay is given.
    pub kept: HashMap<LoggedValueId, String>,
    /// The times of the render that the verdict excuses, and that an upgrade lets change.
    pub excused_times: HashSet<LoggedValueId>,
    /// The logged values of the credentials for which the release has no value yet.
    pub new: HashSet<LoggedValueId>,
    /// The logged values that belong together, as the keys and certificates of a chain do. Every other value stands
    /// alone.
    pub groups: Vec<Vec<LoggedValueId>>,
    /// What the copy is given in the replay.
    pub given: CopyInput,
    /// The input for a replay in which new credentials are generated once more. If such a replay agrees with the first
    /// on a field, the field depends on no new credential.
    pub given_without_new: CopyInput,
    /// True if the replay can differ from the first render of the copy, and so has to be run.
    pub needs_replay: bool,
    /// The outcomes by field, sorted by object and path, as the report shows them.
    pub fates: Vec<Fate>,
    /// The fields that keep a value which somebody wrote, and which the chart could not have generated. The stored
    /// manifest marks them, so that later upgrades keep them too.
    pub by_hand: Vec<FieldId>,
    /// The fields that share a random value with a hook which cannot be edited, and so must be as Helm itself renders
    /// them.
    pub left_to_helm: Vec<FieldId>,
}

/// Returns the input that makes a render repeat this log: every random call returns the same result, and the clock
/// shows the same time. A call whose arguments have changed still runs.
pub fn same_results(log: &Log) -> CopyInput {
    let results = results_of(log, |kind| kind.is_random() || kind == CallKind::Cipher);
    CopyInput { results, clock: log.clock(), ..CopyInput::default() }
}

/// Returns the input that spares a render the generation of keys, certificates and bcrypt hashes, which takes most of
/// its time. A call with the same arguments gets this log's result, which is as good as any that it would generate.
pub fn slow_results(log: &Log) -> CopyInput {
    let results = results_of(log, |kind| matches!(kind, CallKind::Key | CallKind::Certificate | CallKind::Salted));
    CopyInput { results, with_samples: true, ..CopyInput::default() }
}

/// Returns the results of the wanted calls by their identity, each to be used only if the call has the same arguments
/// again.
fn results_of(log: &Log, is_wanted: fn(CallKind) -> bool) -> BTreeMap<String, GivenResult> {
    let calls = log.calls.iter().filter(|call| is_wanted(call.kind));
    calls.map(|it| (it.id.clone(), GivenResult { value: it.as_given(), args: Some(it.args.clone()) })).collect()
}

impl Decision {
    /// Decides what becomes of each logged value. `refuted` has the identities of the calls whose deployed value an
    /// earlier replay has shown not to work.
    pub fn of<'a>(
        recovered: &'a RecoveredValues,
        old_renders: OldValueRenders<'a>,
        (deployed_state, instructions): (&'a DeployedState, &'a Instructions),
        refuted: &'a HashSet<String>,
    ) -> Self {
        let (gatherer, located) =
            (CredentialGatherer { recovered, old_renders, deployed_state, instructions, refuted }, recovered.located);
        let chains = chain::all(located);
        let mut decision = Self { groups: chains.iter().map(|chain| chain.shown.clone()).collect(), ..Self::default() };
        let mut credentials: Vec<GatheredCredential> = chains.iter().map(|chain| gatherer.chain(chain)).collect();
        for value_id in located.value_ids().filter(|value_id| !gatherer.places(*value_id).is_empty()) {
            match located.kind(value_id) {
                CallKind::Time | CallKind::ShiftedTime => match gatherer.time(value_id) {
                    Some(time) if instructions.purpose == ReplayPurpose::Verdict => {
                        decision.kept.insert(value_id, time);
                    }
                    Some(_) => {
                        decision.excused_times.insert(value_id);
                    }
                    None => {}
                },
                CallKind::Text | CallKind::Number | CallKind::Shuffle | CallKind::Salted => {
                    credentials.push(gatherer.text(value_id))
                }
                // Keys and certificates were gathered with their chains, and no other kind of value is ever kept.
                _ => {}
            }
        }
        note_splits(&mut credentials, &gatherer);
        let in_hooks = match instructions.purpose {
            ReplayPurpose::Upgrade { edits_hooks: false } => hooks::shared(located, &chains, instructions),
            _ => BTreeMap::new(),
        };
        decision.left_to_helm = in_hooks.keys().flat_map(|value_id| located[*value_id].fields.clone()).collect();
        for mut candidate in credentials {
            candidate.credential.hook = candidate.value_ids.iter().find_map(|value_id| in_hooks.get(value_id)).cloned();
            decision.add(candidate, &gatherer);
        }
        decision.fates.sort_by_cached_key(|it| (it.id.to_string(), it.path.to_string(), format!("{:?}", it.outcome)));
        decision.fates.dedup();

        decision.given_without_new = decision.replay_input(&gatherer, &chains, false).0;
        let has_twins;
        (decision.given, has_twins) = decision.replay_input(&gatherer, &chains, true);
        decision.needs_replay = instructions.keep != Keep::Off && (has_twins || !decision.kept.is_empty());
        decision
    }

    /// Decides the fate of one credential, and records it for each of its values and fields.
    fn add(
        &mut self,
        GatheredCredential { credential, value_ids, deployed_values }: GatheredCredential,
        gatherer: &CredentialGatherer,
    ) {
        let (located, keep) = (gatherer.recovered.located, gatherer.instructions.keep);
        let Some(outcome) = credential.fate(keep) else {
            self.new.extend(value_ids.into_iter().filter(|value_id| !gatherer.places(*value_id).is_empty()));
            return;
        };
        let places = Vec::from_iter(value_ids.iter().flat_map(|value_id| gatherer.places(*value_id)));
        if outcome == Outcome::Kept {
            self.kept.extend(deployed_values);
            // The next upgrade will find this value in the record, and needs a mark to know that it was not generated.
            let is_users_own = credential.author == Author::Person || (credential.is_chain && credential.has_keep_rule);
            if is_users_own && (credential.misfit.is_some() || credential.author == Author::Given) {
                self.by_hand.extend(&places);
            }
        }
        let rule_helps = matches!(outcome, Outcome::Stops(_))
            && Credential { has_keep_rule: true, ..credential }.fate(keep) == Some(Outcome::Kept);
        for field in places.into_iter().map(|field| &located[field]) {
            self.fates.push(Fate { rule_helps, ..Fate::new(&located.object(field).id, &field.path, outcome.clone()) });
        }
        self.outcomes.extend(value_ids.into_iter().map(|value_id| (value_id, outcome.clone())));
    }

    /// Returns the identities of the calls that were given a deployed value which does not fit the input that they had
    /// in the replay.
    pub fn refuted_by(&self, located: &LocatedValues, replay: &CopyRender) -> Vec<String> {
        let kept: HashMap<&str, &String> =
            self.kept.iter().map(|(value_id, value)| (&*located.call(*value_id).id, value)).collect();
        let is_refuted =
            |call: &&Call| kept.get(&*call.id).is_some_and(|value| !located.input_checks.fits(call, value));
        replay.log.calls.iter().filter(is_refuted).map(|call| call.id.clone()).collect()
    }

    /// Returns the calls that are given a certificate without its key, because the key was not found in the release.
    /// The copy makes up a key for each.
    pub fn with_stand_in_keys<'l>(&self, located: &'l LocatedValues) -> impl Iterator<Item = &'l Call> {
        let lacks_key = |call: &&Call| self.given.results.get(&call.id).is_some_and(|it| it.value["Key"].is_null());
        located.render.log.of_kind(CallKind::Certificate).filter(lacks_key)
    }

    /// Returns what a replay is given, and whether that includes results for twins, which are the second runs of a
    /// template for a checksum.
    ///
    /// A kept credential gets its deployed value. One that is not kept gets its own fresh value again, so that the
    /// replay generates only those credentials anew that no field shows. New credentials get their fresh values too,
    /// but only if `with_new` is true.
    fn replay_input(&self, gatherer: &CredentialGatherer, chains: &[Chain], with_new: bool) -> (CopyInput, bool) {
        let located = gatherer.recovered.located;
        let mut results = BTreeMap::new();
        for value_id in located.value_ids().filter(|value_id| !located[*value_id].fields.is_empty()) {
            let call = located.call(value_id);
            let gets_result = call.kind.is_time()
                || call.kind == CallKind::Cipher
                || self.outcomes.contains_key(&value_id)
                || if with_new { self.new.contains(&value_id) } else { located.is_in_a_name(value_id) };
            let returned = match self.kept.get(&value_id) {
                // A digest is always computed, and keys and certificates get their results from their chain below.
                _ if matches!(call.kind, CallKind::Hash | CallKind::Key | CallKind::Certificate) || !gets_result => {
                    continue;
                }
                Some(value) => GivenResult { value: value.as_str().into(), args: None },
                None => GivenResult { value: located[value_id].text.as_str().into(), args: Some(call.args.clone()) },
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

/// Marks the credentials that share one deployed value, although the chart now generates a value for each.
///
/// Two calls never generate the same long value. So if a changed template has two calls where the release has one
/// value, the chart means them to differ, and keeping the value for both would defeat that.
fn note_splits(credentials: &mut [GatheredCredential], gatherer: &CredentialGatherer) {
    let located = gatherer.recovered.located;
    let mut by_value: HashMap<String, Vec<usize>> = HashMap::new();
    for (at, candidate) in credentials.iter().enumerate() {
        for (value_id, value) in &candidate.deployed_values {
            if located.kind(*value_id) == CallKind::Text && value.len() >= DISTINCTIVE {
                by_value.entry(value.clone()).or_default().push(at);
            }
        }
    }
    for sharing in by_value.into_values().filter(|sharing| sharing.len() > 1) {
        let mut fields = sharing.iter().flat_map(|at| located.fields_of(credentials[*at].value_ids[0]));
        let is_rewritten =
            fields.any(|it| gatherer.deployed_state.old_chart.rewritten.contains(&*located.object(it).source));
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
