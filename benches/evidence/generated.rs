//! What becomes of generated charts, whose right outcome is known.

use anyhow::{Context, Result, ensure};

use crate::generator::{PLUGIN, try_seeds};

pub fn measure(count: &str, first_seed: &str) -> Result<()> {
    let count: u64 = count.parse().context("COUNT is a number")?;
    let first: u64 = first_seed.parse().context("FIRST_SEED is a number")?;
    let tally = try_seeds(first..first.checked_add(count).context("there are not so many seeds")?, PLUGIN)?;
    let failures = tally.failures();
    eprint!("{failures}");
    print!("\n{tally}");
    ensure!(failures.is_empty(), "some charts failed, as told above");
    Ok(())
}
