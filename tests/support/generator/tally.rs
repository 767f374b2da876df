//! The outcomes of many trials, as Markdown tables.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::{Failure, Outcome};

#[derive(Default)]
pub struct Tally {
    /// By seed.
    pub outcomes: BTreeMap<u64, Outcome>,
}

impl Tally {
    pub fn count(&self, test: impl Fn(&Outcome) -> bool) -> usize {
        self.outcomes.values().filter(|outcome| test(outcome)).count()
    }

    pub fn failed(&self, failure: Failure) -> usize {
        self.count(|outcome| matches!(outcome, Outcome::Failed(other, _) if *other == failure))
    }

    /// Each failure with its seed, its reason and its chart. Empty if there is none.
    pub fn failures(&self) -> String {
        let failures = self.outcomes.iter().filter_map(|(seed, outcome)| match outcome {
            Outcome::Failed(failure, reason) => Some(format!(
                "seed {seed} {failure}: {reason}\nTo run it alone: NOCHANGE_SEEDS={seed} scripts/test.sh generated_charts\n\n"
            )),
            _ => None,
        });
        failures.collect()
    }

    fn share(&self, count: usize) -> String {
        format!("{:.1}%", 100.0 * count as f64 / self.outcomes.len().max(1) as f64)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let rows = [
            ("skipped rightly", self.count(|outcome| matches!(outcome, Outcome::SkippedRightly))),
            ("applied as its twin", self.count(|outcome| matches!(outcome, Outcome::AppliedAsTwin))),
            ("upgraded needlessly", self.count(|outcome| matches!(outcome, Outcome::Needless))),
            ("stopped, as was due", self.count(|outcome| matches!(outcome, Outcome::Stopped(_)))),
            ("stopped, where it may also go on", self.count(|outcome| matches!(outcome, Outcome::StoppedInDoubt(_)))),
            ("replaced a credential, and said so", self.count(|outcome| matches!(outcome, Outcome::Announced(_)))),
            ("went on by `--allow`, and said so", self.count(|outcome| matches!(outcome, Outcome::Allowed(_)))),
        ];
        let failures = Failure::ALL.map(|failure| (format!("**{failure}**"), self.failed(failure)));
        writeln!(out, "| Outcome | Charts | Share |\n|---|--:|--:|")?;
        for (name, count) in rows.map(|(name, count)| (name.to_owned(), count)).into_iter().chain(failures) {
            writeln!(out, "| {name} | {count} | {} |", self.share(count))?;
        }

        let causes = self.outcomes.values().filter_map(|outcome| match outcome {
            Outcome::Stopped(cause)
            | Outcome::StoppedInDoubt(cause)
            | Outcome::Announced(cause)
            | Outcome::Allowed(cause) => Some(*cause),
            _ => None,
        });
        writeln!(
            out,
            "\n| Cause | Due stop | Stop in doubt | Replaced | Allowed | Share |\n|---|--:|--:|--:|--:|--:|"
        )?;
        for cause in causes.collect::<BTreeSet<_>>() {
            let columns = [Outcome::Stopped, Outcome::StoppedInDoubt, Outcome::Announced, Outcome::Allowed];
            let counts = columns.map(|column| self.count(|outcome| *outcome == column(cause)));
            let [due, in_doubt, replaced, allowed] = counts;
            let share = self.share(counts.iter().sum());
            writeln!(out, "| {cause} | {due} | {in_doubt} | {replaced} | {allowed} | {share} |")?;
        }
        Ok(())
    }
}
