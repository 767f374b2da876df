//! Keys, certificates and their authorities, which are kept together or renewed together.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::index::{CallId, LoggedValueId};
use super::locate::LocatedValues;
use super::pem::{self, Flaw, require};
use super::results::texts_of;
use crate::chart::{Call, CallKind, GivenResult};
use crate::manifest::walk;

pub struct Chain {
    calls: Vec<CallId>,
    /// Its draws that stand in a field.
    pub shown: Vec<LoggedValueId>,
}

/// Returns the keys and certificates among a call's arguments.
fn blocks_given_to(call: &Call) -> Vec<String> {
    let mut blocks = Vec::new();
    walk("", &call.arguments().into(), &mut |_, value| {
        blocks
            .extend(pem::blocks(value.as_str().unwrap_or_default()).filter_map(|block| pem::canonical(block.as_str())))
    });
    blocks
}

/// Returns the chains of a render. A call belongs with those whose results are its arguments.
pub fn all(located: &LocatedValues) -> Vec<Chain> {
    let mut chains: Vec<Vec<CallId>> = Vec::new();
    for at in located.call_ids().filter(|at| matches!(located[*at].kind, CallKind::Key | CallKind::Certificate)) {
        let given = blocks_given_to(&located[at]);
        let feeds_it =
            |chain: &mut Vec<CallId>| chain.iter().flat_map(|at| texts_of(&located[*at])).any(|it| given.contains(&it));
        let joined = chains.extract_if(.., feeds_it).flatten().chain([at]).collect();
        chains.push(joined);
    }
    let shown = located.shown();
    let chain = |calls: Vec<CallId>| {
        let texts = calls.iter().flat_map(|at| texts_of(&located[*at]));
        let shown: BTreeSet<LoggedValueId> = texts.filter_map(|text| shown.get(&*text).copied()).collect();
        Chain { calls, shown: shown.into_iter().collect() }
    };
    chains.into_iter().map(chain).filter(|chain| !chain.shown.is_empty()).collect()
}

impl Chain {
    pub fn has_certificates(&self, located: &LocatedValues) -> bool {
        self.calls.iter().any(|at| located[*at].kind == CallKind::Certificate)
    }

    /// Returns the blocks that the chain's own calls make. A key that a call is handed is not made by it.
    fn made(&self, located: &LocatedValues) -> Vec<String> {
        let made_by = |call: &Call| {
            let count = if call.site.function.ends_with("WithKey") { 1 } else { 2 };
            texts_of(call).into_iter().take(count)
        };
        self.calls.iter().flat_map(|at| made_by(&located[*at])).collect()
    }

    /// Returns why the chart could not have made the deployed blocks. `missing` are the draws that the upgrade would
    /// store, and that have no deployed value. What keeps the blocks from being put back at all comes first.
    pub fn flaw(
        &self,
        located: &LocatedValues,
        deployed: &BTreeMap<LoggedValueId, String>,
        missing: &[LoggedValueId],
        now: Timestamp,
    ) -> Option<Flaw> {
        let by_fresh: HashMap<&str, &String> = deployed.iter().map(|(at, old)| (&*located[*at].text, old)).collect();
        let is_missing = |block: &String| missing.iter().any(|at| located[*at].text == *block);
        let made = self.made(located);
        // This is what the replay will have in the place of a block. One that the user gave stays itself.
        let known = |block: &String| match made.contains(block) {
            true => by_fresh.get(&**block).map(|old| (*old).clone()),
            false => Some(block.clone()),
        };
        let mut results = Vec::from_iter(by_fresh.iter().map(|(fresh, old)| pem::admit(old, fresh, now)));
        for call in self.calls.iter().map(|at| &located[*at]).filter(|call| call.kind == CallKind::Certificate) {
            let [certificate, key] = &texts_of(call)[..] else { return Some(Flaw::Unparsed) };
            let given = blocks_given_to(call);
            let authority = given.iter().find(|block| block.contains("CERTIFICATE"));
            if let Some(old) = by_fresh.get(&**certificate) {
                results.extend([
                    require(!is_missing(key) && !authority.is_some_and(is_missing), Flaw::LostPart),
                    require(known(key).is_none_or(|key| pem::is_key_of(&key, old)), Flaw::Unrelated),
                    require(authority.and_then(known).is_none_or(|it| pem::is_signed_by(old, &it)), Flaw::Unrelated),
                ]);
            } else if is_missing(certificate) {
                // The certificate is new, so its call will run, and needs all that it is handed.
                let has_own_key = known(key).is_none() || given.contains(key);
                let has_arguments = given.iter().all(|block| known(block).is_some() || block == key);
                results.push(require(has_own_key && has_arguments, Flaw::LostPart));
            }
        }
        results.into_iter().filter_map(Result::err).min()
    }

    /// Returns what the chain's calls are given in the replay.
    pub fn results(
        &self,
        located: &LocatedValues,
        kept: &HashMap<LoggedValueId, String>,
    ) -> Vec<(String, GivenResult)> {
        let (shown, made) = (located.shown(), self.made(located));
        let deployed = |block: &String| shown.get(&**block).and_then(|draw| kept.get(draw));
        let result = |call: &Call| match &texts_of(call)[..] {
            [key] if deployed(key).is_some() => GivenResult { value: json!(deployed(key)), args: None },
            [certificate, key] if deployed(certificate).or(deployed(key)).is_some() => {
                let key = if made.contains(key) { deployed(key) } else { Some(key) };
                let is_new = shown.contains_key(&**certificate) && deployed(certificate).is_none();
                let value = json!({"Cert": deployed(certificate).unwrap_or(certificate), "Key": key});
                // No call has these arguments, so a new certificate is made afresh.
                GivenResult { value, args: is_new.then(|| Value::Null.to_string()) }
            }
            // A call whose result is not applied must not run either, since its authority may have a stand-in key.
            texts => {
                let is_shown = texts.iter().any(|text| shown.contains_key(&**text));
                let given = Vec::from_iter(blocks_given_to(call).into_iter().filter(|it| made.contains(it)));
                let has_stand_in =
                    given.iter().any(|it| deployed(it).is_some()) && given.iter().any(|it| deployed(it).is_none());
                GivenResult { value: call.result.clone(), args: (is_shown && !has_stand_in).then(|| call.args.clone()) }
            }
        };
        self.calls.iter().map(|at| (located[*at].id.clone(), result(&located[*at]))).collect()
    }
}
