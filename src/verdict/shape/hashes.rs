//! Hashes among generated values. Where the trace shows a hash's input, the deployed one has to be of that input.

use base64::prelude::*;

use super::doubt::{OTHER_SHAPE, Passed, require};
use crate::verdict::facts::Facts;
use crate::verdict::trace::Trace;

/// Shorter draws could stand in a hash's input by chance.
const SHORTEST_DRAW: usize = 6;
/// A salt can be shorter all the same. A match by chance only costs a needless upgrade.
const SHORTEST_SALT: usize = 3;

pub struct Hashes<'a> {
    pub facts: &'a Facts,
    pub trace: &'a Trace,
    /// The tokens of the value that holds the hash: as the traced render drew each, and as it is deployed.
    pub neighbours: Vec<(&'a str, &'a str)>,
}

impl Hashes<'_> {
    pub fn compare_bcrypt(&self, deployed: &str, second: &str) -> Passed {
        let cost = |hash: &'_ str| hash.rsplit_once('$').map(|(cost, _)| cost.to_owned());
        require(cost(deployed) == cost(second), OTHER_SHAPE)?;
        let password = self.trace.password_of(second).ok_or("the password behind the hash could not be traced")?;
        let verifies = bcrypt::verify(as_deployed(password, &self.draws(), SHORTEST_DRAW), deployed).unwrap_or(false);
        require(verifies, "the deployed hash is of another password")
    }

    /// A digest of draws that the release does not hold is just one more random string.
    pub fn compare_digest(&self, deployed: &str, second: &str) -> Passed {
        let Some((function, input)) = self.trace.input_of(second) else { return Ok(()) };
        let draws = self.draws();
        let reproduces = |shortest| {
            function.digest(&as_deployed(input, &draws, shortest)).is_some_and(|digest| digest.starts_with(deployed))
        };
        let is_in_input = |(drawn, _): &(String, String)| {
            let decoded = BASE64_STANDARD.decode(drawn).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let mut views = [drawn.clone(), BASE64_STANDARD.encode(drawn)].into_iter().chain(decoded);
            views.any(|view| view.len() >= SHORTEST_SALT && input.to_lowercase().contains(&view.to_lowercase()))
        };
        let is_verified = [SHORTEST_DRAW, SHORTEST_SALT].into_iter().any(reproduces);
        require(is_verified || !draws.iter().any(is_in_input), "the deployed hash is of other text")
    }

    /// The salts and passwords that a hash may be of: as the traced render drew each, and as it is deployed.
    fn draws(&self) -> Vec<(String, String)> {
        let mut draws: Vec<(String, String)> =
            self.neighbours.iter().map(|(second, old)| ((*second).into(), (*old).into())).collect();
        for (at, object) in self.facts.new.objects.iter().enumerate().filter(|(_, object)| object.id.holds_data()) {
            let old = self.facts.old.objects.iter().find(|old| old.id == object.id);
            let Some((second, old)) = self.trace.second(at).zip(old) else { continue };
            let (first, old) = (object.data(), old.data());
            for (key, drawn) in second.data().into_iter().filter(|entry| !first.contains(entry)) {
                let deployed =
                    old.iter().find(|(old_key, _)| *old_key == key).map(|(_, value)| String::from_utf8_lossy(value));
                draws.extend(deployed.map(|deployed| (String::from_utf8_lossy(&drawn).into(), deployed.into())));
            }
        }
        draws.retain(|(drawn, deployed)| drawn != deployed);
        draws
    }
}

fn as_deployed(input: &str, draws: &[(String, String)], shortest: usize) -> String {
    let draws = draws.iter().filter(|(drawn, _)| drawn.len() >= shortest);
    draws.fold(input.to_owned(), |input, (drawn, deployed)| input.replace(drawn, deployed))
}
