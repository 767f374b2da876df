//! A sample of the generated charts, and proof that their judge can find fault.

use std::env;

use crate::generator::change::{Change, MailChange};
use crate::generator::{Failure, Lab, Outcome, PLUGIN, SEEDS_PER_ROUND, first_seed_with, try_seeds};

/// `NOCHANGE_SEEDS` holds seeds and ranges, as in `7,100..300`. Without it, the seeds are enough to try every change.
fn seeds() -> impl Iterator<Item = u64> {
    let chosen = env::var("NOCHANGE_SEEDS").unwrap_or_else(|_| format!("0..{SEEDS_PER_ROUND}"));
    let seed = |text: &str| text.parse::<u64>().expect("NOCHANGE_SEEDS is a list of SEED or FIRST..END");
    let range = |text: &str| match text.split_once("..") {
        Some((first, end)) => seed(first)..seed(end),
        None => seed(text)..seed(text) + 1,
    };
    let ranges: Vec<_> = chosen.split(',').map(range).collect();
    ranges.into_iter().flatten()
}

/// Upgrades the first chart that has this change through the plugin, with a flag that the judge does not know of.
fn outcome_with_flag(change: MailChange, flag: &str) -> Outcome {
    Lab::new().unwrap().try_seed(first_seed_with(Change::Mail(change)), &[PLUGIN, &[flag]].concat())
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
fn a_stop_that_is_not_due_is_caught() {
    // The case forgets only a plain setting. The flag empties the password too, so the plugin stops.
    let outcome = outcome_with_flag(MailChange::SettingForgotten, "--set=mailPassword=");
    let is_caught = matches!(&outcome, Outcome::Failed(Failure::UndueStop, reason)
        if reason.starts_with("nothing calls for the stop Secret/app-mail"));
    assert!(is_caught, "{outcome:?}");
}

#[test]
fn a_missing_stop_is_caught() {
    let outcome = outcome_with_flag(MailChange::PasswordForgotten, "--allow=Secret/app-mail:password");
    let is_caught = matches!(&outcome, Outcome::Failed(Failure::MissingStop, reason)
        if reason.starts_with("it has to stop for Secret/app-mail:password"));
    assert!(is_caught, "{outcome:?}");
}

#[test]
fn an_installed_twin_leaves_the_record_that_its_chart_does() {
    let lab = Lab::new().unwrap();
    for seed in seeds().step_by(8) {
        let [chart, twin] = lab.records_of_chart_and_twin(seed).unwrap();
        assert_eq!(chart, twin, "seed {seed}");
    }
}
