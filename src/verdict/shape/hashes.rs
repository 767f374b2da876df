//! Hashes among generated values. Where the trace shows a hash's input, the deployed one has to be of that input.

use super::doubt::{OTHER_SHAPE, Passed, require};
use crate::verdict::facts::Facts;
use crate::verdict::trace::{Function, Trace};

/// Shorter draws could stand in a hash's input by chance.
const SHORTEST_DRAW: usize = 6;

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
        let verifies = bcrypt::verify(self.as_deployed(password), deployed).unwrap_or(false);
        require(verifies, "the deployed hash is of another password")
    }

    /// A digest of draws that the release does not hold is just one more random string.
    pub fn compare_digest(&self, deployed: &str, second: &str) -> Passed {
        let Some((function, input)) = self.trace.input_of(second) else { return Ok(()) };
        let old_input = self.as_deployed(input);
        let reproduces =
            |function: Function| function.digest(&old_input).is_some_and(|digest| digest.starts_with(deployed));
        require(old_input == input || reproduces(function), "the deployed hash is of other text")
    }

    /// `input` with the deployed salts and passwords in place of those that the traced render drew.
    fn as_deployed(&self, input: &str) -> String {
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
        draws.retain(|(drawn, _)| drawn.len() >= SHORTEST_DRAW);
        draws.iter().fold(input.to_owned(), |input, (drawn, deployed)| input.replace(drawn, deployed))
    }
}
