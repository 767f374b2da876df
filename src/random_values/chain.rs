//! This module groups keys, certificates and their authorities into *chains*, which are kept together or renewed
//! together. A kept certificate would be useless beside a new key or a new authority.
//!
//! A *block* is one key or certificate in PEM. A *replay* is a render of the chart's copy in which the calls are given
//! their results. Charts often do not store the key of their authority. A replay that gives the authority's call its
//! deployed certificate then has no key to go with it, so the copy makes one up. That is a *stand-in key*, and nothing
//! that is applied may depend on it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::index::{CallId, LoggedValueId};
use super::locate::LocatedValues;
use super::pem::{self, Flaw, require};
use super::results::texts_of;
use crate::chart::{Call, CallKind, GivenResult};
use crate::manifest::walk;

/// A group of calls for keys and certificates that feed one another, such as a `genCA` and each `genSignedCert` that is
/// given its result. A private key that stands alone is a chain of one call.
pub struct Chain {
    calls: Vec<CallId>,
    /// The keys and certificates of the chain that appear in a field. There is at least one.
    pub shown: Vec<LoggedValueId>,
}

/// Returns the keys and certificates among a call's arguments, in canonical form.
fn blocks_given_to(call: &Call) -> Vec<String> {
    let mut blocks = Vec::new();
    walk("", &call.arguments().into(), &mut |_, value| {
        blocks
            .extend(pem::blocks(value.as_str().unwrap_or_default()).filter_map(|block| pem::canonical(block.as_str())))
    });
    blocks
}

/// Returns the chains of a render. A call belongs to the same chain as the calls whose results are among its arguments.
/// A chain of which nothing appears in a field is left out.
pub fn all(located: &LocatedValues) -> Vec<Chain> {
    let mut chains: Vec<Vec<CallId>> = Vec::new();
    for at in located.call_ids().filter(|at| matches!(located[*at].kind, CallKind::Key | CallKind::Certificate)) {
        let given = blocks_given_to(&located[at]);
        let feeds_call =
            |chain: &mut Vec<CallId>| chain.iter().flat_map(|at| texts_of(&located[*at])).any(|it| given.contains(&it));
        let joined = chains.extract_if(.., feeds_call).flatten().chain([at]).collect();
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
    /// Tells whether the chain has a certificate, and is not merely a private key.
    pub fn has_certificates(&self, located: &LocatedValues) -> bool {
        self.calls.iter().any(|at| located[*at].kind == CallKind::Certificate)
    }

    /// Returns the blocks that the chain's own calls generate. A function such as `genCAWithKey` returns the key that
    /// it is handed, and does not generate it.
    fn made(&self, located: &LocatedValues) -> Vec<String> {
        let made_by = |call: &Call| {
            let count = if call.site.function.ends_with("WithKey") { 1 } else { 2 };
            texts_of(call).into_iter().take(count)
        };
        self.calls.iter().flat_map(|at| made_by(&located[*at])).collect()
    }

    /// Returns why the chart could not have generated the deployed blocks, or `None` if it could have.
    ///
    /// `deployed` has the deployed block for each logged one that has any. `missing` are the logged blocks that the
    /// upgrade would store, and that have no deployed value. Of several flaws the gravest is returned, so one that
    /// keeps the blocks from being put back at all comes first.
    pub fn flaw(
        &self,
        located: &LocatedValues,
        deployed: &BTreeMap<LoggedValueId, String>,
        missing: &[LoggedValueId],
        now: Timestamp,
    ) -> Option<Flaw> {
        let deployed_by_fresh: HashMap<&str, &String> =
            deployed.iter().map(|(at, old)| (&*located[*at].text, old)).collect();
        let is_missing = |block: &String| missing.iter().any(|at| located[*at].text == *block);
        let made = self.made(located);
        // This is what the replay will have in the place of a block, if that is known. A block that the user gave stays
        // as it is.
        let in_replay = |block: &String| {
            if made.contains(block) {
                deployed_by_fresh.get(&**block).map(|old| (*old).clone())
            } else {
                Some(block.clone())
            }
        };
        let mut checks = Vec::from_iter(deployed_by_fresh.iter().map(|(fresh, old)| pem::admit(old, fresh, now)));
        for call in self.calls.iter().map(|at| &located[*at]).filter(|call| call.kind == CallKind::Certificate) {
            let [certificate, key] = &texts_of(call)[..] else { return Some(Flaw::Unparsed) };
            let given = blocks_given_to(call);
            let authority = given.iter().find(|block| block.contains("CERTIFICATE"));
            if let Some(old) = deployed_by_fresh.get(&**certificate) {
                // The certificate is deployed, so it has to fit the key and the authority that it will be applied with.
                checks.extend([
                    require(!is_missing(key) && !authority.is_some_and(is_missing), Flaw::LostPart),
                    require(in_replay(key).is_none_or(|key| pem::is_key_of(&key, old)), Flaw::Unrelated),
                    require(
                        authority.and_then(in_replay).is_none_or(|it| pem::is_signed_by(old, &it)),
                        Flaw::Unrelated,
                    ),
                ]);
            } else if is_missing(certificate) {
                // The certificate is new, so its call will run, and needs all that it is handed.
                let has_own_key = in_replay(key).is_none() || given.contains(key);
                let has_arguments = given.iter().all(|block| in_replay(block).is_some() || block == key);
                checks.push(require(has_own_key && has_arguments, Flaw::LostPart));
            }
        }
        checks.into_iter().filter_map(Result::err).min()
    }

    /// Returns what each of the chain's calls is given in the replay, with the call's identity. `kept` has the deployed
    /// values that are put back.
    pub fn results(
        &self,
        located: &LocatedValues,
        kept: &HashMap<LoggedValueId, String>,
    ) -> Vec<(String, GivenResult)> {
        let (shown, made) = (located.shown(), self.made(located));
        let deployed = |block: &String| shown.get(&**block).and_then(|value_id| kept.get(value_id));
        let result = |call: &Call| match &texts_of(call)[..] {
            [key] if deployed(key).is_some() => GivenResult { value: json!(deployed(key)), args: None },
            [certificate, key] if deployed(certificate).or(deployed(key)).is_some() => {
                // A generated key that was never stored is given as null, and the copy makes up a stand-in.
                let key = if made.contains(key) { deployed(key) } else { Some(key) };
                let is_new = shown.contains_key(&**certificate) && deployed(certificate).is_none();
                let value = json!({"Cert": deployed(certificate).unwrap_or(certificate), "Key": key});
                // A result is used only if the call has the given arguments. No call has these, so for a new
                // certificate the call runs.
                GivenResult { value, args: is_new.then(|| Value::Null.to_string()) }
            }
            // Nothing of this call is kept, so it gets its logged result again, and runs only if its arguments have
            // changed. It must not run at all if its result is not applied, or if its authority may have a stand-in
            // key.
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
