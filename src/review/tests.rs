//! These tests check that the fingerprint changes with every real change of an upgrade, and with nothing else.

use serde_json::json;

use super::{changes, fingerprint};
use crate::verdict::facts::{Facts, OptionalPart, Strictness};
use crate::verdict::tests::facts::{secret, upgrade};
use crate::verdict::tests::{CONFIG, bumped, edited, joined};

fn of(facts: &Facts) -> String {
    let changes = changes::of(facts, &[]).unwrap();
    let values = changes::values_in(&changes, &facts.new, &facts.new);
    fingerprint(facts, &changes::described(&changes, [&values, &values]))
}

#[test]
fn it_follows_every_real_change_and_each_secret_value() {
    let auth = |password| joined(&[CONFIG, &secret("auth", &[("password", password)])]);
    let sides = [
        (auth("one"), auth("one")),
        (auth("one"), auth("two")),
        (auth("one"), auth("three")),
        (auth("three"), auth("two")),
        (auth("one"), CONFIG.to_owned()),
        (CONFIG.to_owned(), auth("one")),
        (CONFIG.to_owned(), auth("two")),
    ];
    let all = std::collections::HashSet::<String>::from_iter(sides.iter().map(|(old, new)| of(&upgrade(old, new))));
    assert_eq!(all.len(), sides.len());
}

#[test]
fn it_follows_neither_noise_nor_what_only_one_command_counts() {
    let new = edited(CONFIG, "info", "debug");
    let mut other = upgrade(CONFIG, &bumped(&new)).with_values(json!({}), json!({"unused": 1}));
    (other.policy.strictness, other.policy.left_out) =
        (Strictness::Strict, vec![OptionalPart::Drift, OptionalPart::KeptObjects]);
    assert_eq!(of(&other), of(&upgrade(CONFIG, &new)));
}

#[test]
fn it_is_another_one_for_a_release_that_was_installed_again() {
    let [first, second] = ["2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"].map(|time| {
        let mut facts = upgrade(CONFIG, CONFIG);
        facts.newest.as_mut().unwrap().info.first_deployed = time.into();
        of(&facts)
    });
    assert_ne!(first, second);
}

#[test]
fn a_field_that_moves_between_two_renders_gives_only_its_path() {
    let described = |level: &str, words: [&str; 2]| {
        let renders = words.map(|word| upgrade("", &edited(CONFIG, "info", &format!("{level}\n  word: {word}"))));
        let changes = changes::of(&renders[0], &[]).unwrap();
        let [first, second] = [0, 1].map(|at| changes::values_in(&changes, &renders[0].new, &renders[at].new));
        changes::described(&changes, [&first, &second])
    };
    assert_eq!(described("info", ["a", "b"]), described("info", ["c", "d"]));
    assert_ne!(described("info", ["a", "b"]), described("debug", ["a", "b"]));
}
