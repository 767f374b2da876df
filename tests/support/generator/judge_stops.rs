//! Holds the stops in the plugin's report against those that the generator expects.

use super::outcome::{Cause, Failure, Outcome};
use super::report::{Entry, Report};
use super::stop::{Stop, Target};

/// The stops that a case calls for, parted by whether its `--allow` flags lift them.
pub struct ExpectedStops {
    standing: Vec<Stop>,
    lifted: Vec<Stop>,
}

impl ExpectedStops {
    pub fn new(stops: Vec<Stop>, allowed: &[Target]) -> Self {
        let is_lifted = |stop: &Stop| stop.can_be_allowed() && allowed.contains(&stop.targets[0]);
        let (lifted, standing) = stops.into_iter().partition(is_lifted);
        Self { standing, lifted }
    }

    /// Returns the first fault of the report's lists `stops` and `allowed`, whether or not the upgrade stopped.
    pub fn fault(&self, report: &Report) -> Option<Outcome> {
        // The plugin does not ask the server about an upgrade that a credential already stops.
        let server_was_asked = report.stops.iter().all(|entry| entry.cause != "credential");
        let mut due = self.standing.iter().filter(|stop| stop.is_due);
        let is_missing = |stop: &&Stop| {
            let can_be_known = server_was_asked || stop.cause != Cause::NewSelector;
            can_be_known && !is_listed(stop, &report.stops)
        };
        if let Some(stop) = due.find(is_missing) {
            return Some(Outcome::Failed(Failure::MissingStop, format!("it has to stop for {stop}")));
        }
        if let Some(entry) = first_unexpected(&report.stops, &self.standing) {
            return Some(Outcome::Failed(Failure::UndueStop, format!("nothing calls for the stop {entry}")));
        }
        if let Some(entry) = first_unexpected(&report.allowed, &self.lifted) {
            return Some(Outcome::Failed(Failure::UndueStop, format!("nothing calls for the lifted stop {entry}")));
        }
        let unlisted = self.lifted.iter().find(|stop| !is_listed(stop, &report.allowed))?;
        Some(Outcome::Failed(Failure::LostUnannounced, format!("`allowed` has to list {unlisted}")))
    }

    /// Judges an upgrade that stopped.
    pub fn outcome_of_stop(&self, report: &Report) -> Outcome {
        if let Some(fault) = self.fault(report) {
            return fault;
        }
        let is_named = |stop: &&Stop| report.stops.iter().any(|entry| entry.names_one_of(&stop.targets));
        let stop = self.standing.iter().filter(is_named).min_by_key(|stop| (!stop.is_due, stop.cause));
        match stop {
            Some(stop) if stop.is_due => Outcome::Stopped(stop.cause),
            Some(stop) => Outcome::StoppedInDoubt(stop.cause),
            None => Outcome::Failed(Failure::Error, "it failed, and its report names no stop".into()),
        }
    }

    /// Returns the cause of a loss that `--allow` accepts, if there is one.
    pub fn lifted_cause(&self) -> Option<Cause> {
        self.lifted.iter().map(|stop| stop.cause).min()
    }
}

fn is_listed(stop: &Stop, entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.names_one_of(&stop.targets) && stop.reported_causes().contains(&&*entry.cause))
}

fn first_unexpected<'e>(entries: &'e [Entry], stops: &[Stop]) -> Option<&'e Entry> {
    entries.iter().find(|entry| !stops.iter().any(|stop| entry.names_one_of(&stop.targets)))
}
