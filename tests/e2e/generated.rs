//! A sample of the generated charts, and proof that their judge can find fault.

use std::env;
use std::ops::Range;

use crate::generator::{Failure, Lab, Outcome, PLUGIN, try_seeds};

/// `NOCHANGE_SEEDS` is one seed, or a range such as `100..300`.
fn seeds() -> Range<u64> {
    let Ok(chosen) = env::var("NOCHANGE_SEEDS") else { return 0..40 };
    let seed = |text: &str| text.parse::<u64>().expect("NOCHANGE_SEEDS is SEED or FIRST..END");
    chosen.split_once("..").map_or_else(|| seed(&chosen)..seed(&chosen) + 1, |(first, end)| seed(first)..seed(end))
}

#[test]
fn generated_charts_end_as_their_twins() {
    let tally = try_seeds(seeds(), PLUGIN).unwrap();
    println!("{tally}");
    assert!(tally.failures().is_empty(), "\n{}", tally.failures());
}

#[test]
fn plain_helm_is_caught_losing_credentials() {
    let tally = try_seeds(0..6, &["upgrade"]).unwrap();
    assert!(tally.failed(Failure::LostUnannounced) > 0 && tally.failed(Failure::Error) == 0, "{}", tally.failures());
}

#[test]
fn a_helm_that_never_upgrades_is_caught_skipping() {
    let tally = try_seeds(0..6, &["upgrade", "--dry-run=server"]).unwrap();
    assert!(tally.failed(Failure::SkippedWrongly) > 0 && tally.failed(Failure::Error) == 0, "{}", tally.failures());
}

#[test]
fn an_upgrade_with_another_setting_is_caught_differing_from_the_twin() {
    let tally = try_seeds(0..4, &[PLUGIN, &["--set=level=other"]].concat()).unwrap();
    let caught = tally.count(
        |outcome| matches!(outcome, Outcome::Failed(Failure::AppliedOtherwise, reason) if reason.contains("the twin's is")),
    );
    assert!(caught > 0, "{}", tally.failures());
}

#[test]
fn an_installed_twin_leaves_the_record_that_its_chart_does() {
    let lab = Lab::new().unwrap();
    for seed in seeds().step_by(8) {
        let [chart, twin] = lab.records_of_chart_and_twin(seed).unwrap();
        assert_eq!(chart, twin, "seed {seed}");
    }
}
