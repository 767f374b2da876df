use serde_json::json;

use super::{Holds, edits};
use crate::manifest::Manifest;
use crate::manifest::release::Status;
use crate::plan::edit;
use crate::verdict::facts::Facts;
use crate::verdict::rules_file::Rules;
use crate::verdict::tests::facts::{sha256, traced_sha256, upgrade};
use crate::verdict::tests::{CONFIG, WORKLOAD, bumped, edited, joined, widget};

/// An upgrade that is real for its values, and raises the chart's version.
fn real_upgrade(old: &str, new: &str) -> Facts {
    upgrade(old, &bumped(new)).with_values(json!({}), json!({"other": 1}))
}

/// `held`, the reason for a refusal, or nothing where holding is not in question.
fn outcome(facts: Facts) -> String {
    let Holds { holds, refused } = Holds::of(&facts.judged());
    holds.iter().map(|_| "held".to_owned()).chain(refused.into_iter().map(|(_, reason)| reason)).collect()
}

fn with_config(config: &str, container: &str) -> String {
    joined(&[config, &edited(WORKLOAD, "args: [a, b]", container)])
}

#[test]
fn a_workload_is_held_if_its_pod_template_has_nothing_but_noise() {
    let hook = edited(WORKLOAD, "  name: web\n", "  name: web\n  annotations: {helm.sh/hook: pre-upgrade}\n");
    let job = edited(WORKLOAD, "apps/v1\nkind: Deployment", "batch/v1\nkind: Job");
    for (old, new, expected) in [
        (WORKLOAD, WORKLOAD, "held"),
        (WORKLOAD, &edited(WORKLOAD, "  selector:", "  replicas: 3\n  selector:"), "held"),
        (WORKLOAD, &edited(WORKLOAD, "500m", "0.5"), "held"),
        (WORKLOAD, &edited(WORKLOAD, "web:7", "web:8"), ""),
        (&bumped(WORKLOAD), WORKLOAD, ""),
        (&hook, &hook, ""),
        (&job, &job, ""),
    ] {
        assert_eq!(outcome(real_upgrade(old, new)), expected, "{new}");
    }
}

#[test]
fn nothing_is_held_in_a_skip_or_after_a_failure() {
    assert_eq!(outcome(upgrade(WORKLOAD, &bumped(WORKLOAD))), "");
    let mut facts = real_upgrade(WORKLOAD, WORKLOAD);
    facts.deployed.as_mut().unwrap().info.status = Status::Failed;
    assert_eq!(outcome(facts), "");
}

#[test]
fn data_that_changes_restarts_the_pods_that_refer_to_it() {
    let changed = edited(CONFIG, "info", "debug");
    for (config, container, is_held) in [
        (CONFIG, "envFrom: [{configMapRef: {name: web}}]", true),
        (&changed, "envFrom: [{configMapRef: {name: web}}]", false),
        (&changed, "env: [{name: A, valueFrom: {configMapKeyRef: {name: web, key: level}}}]", false),
    ] {
        let outcome = outcome(real_upgrade(&with_config(CONFIG, container), &with_config(config, container)));
        assert!(outcome.contains(if is_held { "held" } else { "depends on ConfigMap/web" }), "{container}: {outcome}");
    }
}

#[test]
fn a_label_that_a_selector_names_and_an_ignored_field_are_not_held() {
    let selecting = joined(&[WORKLOAD, &widget("{selector: {helm.sh/chart: other}}")]);
    assert_eq!(outcome(real_upgrade(&selecting, &selecting)), "a selector names its label helm.sh/chart");

    let mut facts = real_upgrade(WORKLOAD, &edited(WORKLOAD, "web:7", "web:8"));
    facts.policy.rules = Rules::parse("", "ignore: [{path: '**.image'}]").unwrap().into();
    assert!(outcome(facts).ends_with("image is neither a version label nor a checksum"));
}

#[test]
fn a_checksum_is_held_only_if_the_next_check_can_prove_it() {
    for (salt, expected) in [("", "held"), ("salt\n", "the next check could not prove a held digest")] {
        let side = |config: &str, hash: fn(&str) -> String| {
            joined(&[config, &edited(WORKLOAD, "none", &hash(&format!("{salt}{config}")))])
        };
        let facts = real_upgrade(&side(CONFIG, sha256), &side(&bumped(CONFIG), sha256));
        assert_eq!(outcome(facts.traced(&bumped(&side(&bumped(CONFIG), traced_sha256)))), expected);
    }
}

#[test]
fn the_hold_is_made_only_where_the_template_and_its_data_arrive_as_judged() {
    let old = with_config(CONFIG, "envFrom: [{configMapRef: {name: web}}]");
    let holds = Holds::of(&real_upgrade(&old, &old).judged()).holds;
    let new = bumped(&old);
    for (stream, is_held) in
        [(&new, true), (&edited(&new, "info", "debug"), false), (&edited(&new, "web:7", "web:8"), false)]
    {
        let (applied, _) = edit::apply(stream, "prod", &edits(&holds, &Manifest::parse(stream, "prod", None)));
        assert_eq!(applied.contains("web-1.0.0"), is_held, "{applied}");
        assert_eq!(applied == *stream, !is_held);
    }
}
