//! Charts with a known truth, to try the installed plugin on. Nothing here uses the plugin's own code.
//!
//! A seed gives a chart, its values and up to two changes. The chart has a twin, which takes each draw from its values.
//! The twin is installed with seeded draws, and its record is then given the chart's templates and values. So the
//! release is one that the chart could have made, and even a draw that only a digest shows is known. After the upgrade,
//! the cluster must hold what Helm renders from the twin with those draws.
//!
//! The case also says which stops are due. The upgrade has to report each of them, and no other.

mod case;
pub mod change;
mod chart;
pub mod cluster;
mod compare;
mod due;
#[allow(dead_code, reason = "the benchmark does not test the generator")]
mod fidelity;
mod files;
mod helm;
mod judge_draws;
mod judge_stops;
mod mail;
mod objects;
mod outcome;
mod place;
mod record;
mod report;
mod source;
mod stop;
mod storage;
mod tally;
mod templates;
mod trial;
mod truth;
mod values;

use std::sync::Mutex;
use std::thread;

use anyhow::Result;

use self::case::Case;
#[allow(unused_imports, reason = "the benchmark is told how many seeds to try")]
pub use self::case::SEEDS_PER_ROUND;
use self::change::Change;
pub use self::outcome::{Failure, Outcome};
pub use self::tally::Tally;
pub use self::trial::Lab;

const WORKERS: usize = 2;

/// The words after `helm` that upgrade through the plugin.
pub const PLUGIN: &[&str] = &["nochange", "upgrade"];

/// Upgrades the chart of each seed with `helm` and these words.
pub fn try_seeds(seeds: impl Iterator<Item = u64> + Send, words: &[&str]) -> Result<Tally> {
    let (seeds, tally) = (Mutex::new(seeds), Mutex::new(Tally::default()));
    let next = || seeds.lock().unwrap().next();
    let work = || -> Result<()> {
        let lab = Lab::new()?;
        while let Some(seed) = next() {
            let outcome = lab.try_seed(seed, words);
            tally.lock().unwrap().outcomes.insert(seed, outcome);
        }
        Ok(())
    };
    thread::scope(|scope| {
        [(); WORKERS].map(|()| scope.spawn(work)).into_iter().try_for_each(|worker| worker.join().unwrap())
    })?;
    Ok(tally.into_inner()?)
}

/// Returns the first seed whose case has this change alone, and no `--allow`.
#[allow(dead_code, reason = "the benchmark does not test the generator")]
pub fn first_seed_with(change: Change) -> u64 {
    let fits = |case: Case| case.changes == [change] && case.allowed.is_empty();
    (0..u64::MAX).find(|seed| fits(Case::of(*seed))).expect("every change is in the list of changes")
}

fn pick<T: Clone>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn one_in(random: &mut fastrand::Rng, odds: u32) -> bool {
    random.u32(..odds) == 0
}
