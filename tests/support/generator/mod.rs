//! Charts with a known truth, to try the installed plugin on. Nothing here uses the plugin's own code.
//!
//! A seed gives a chart, its values and up to two changes. The chart has a twin, which takes each draw from its values.
//! The twin is installed with seeded draws, and its record is then given the chart's templates and values. So the
//! release is one that the chart could have made, and even a draw that only a digest shows is known. After the upgrade,
//! the cluster must hold what Helm renders from the twin with those draws.

mod case;
mod change;
mod chart;
pub mod cluster;
mod compare;
#[allow(dead_code, reason = "the benchmark does not test the generator")]
mod fidelity;
mod files;
mod helm;
mod judge;
mod objects;
mod outcome;
mod place;
mod record;
mod source;
mod tally;
mod templates;
mod trial;
mod truth;
mod values;

use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use anyhow::Result;

pub use self::outcome::{Failure, Outcome};
pub use self::tally::Tally;
pub use self::trial::Lab;

const WORKERS: usize = 2;

/// The words after `helm` that upgrade through the plugin.
pub const PLUGIN: &[&str] = &["nochange", "upgrade"];

/// Upgrades the chart of each seed with `helm` and these words.
pub fn try_seeds(seeds: Range<u64>, words: &[&str]) -> Result<Tally> {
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

fn pick<T: Clone>(random: &mut fastrand::Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn one_in(random: &mut fastrand::Rng, odds: u32) -> bool {
    random.u32(..odds) == 0
}
