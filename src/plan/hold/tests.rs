//! These tests show which workloads keep their deployed pod template, and why the others do not.

use serde_json::json;

use super::Holds;
use crate::manifest::release::Status;
use crate::plan::edit;
use crate::verdict::Verdict;
use crate::verdict::facts::Facts;
use crate::verdict::rules_file::Rules;
use crate::verdict::tests::facts::{secret, sha256, upgrade};
use crate::verdict::tests::{CONFIG, WORKLOAD, bumped, edited, joined, widget};

/// Returns an upgrade that is real because its values change, and that raises the chart's version.
fn real_upgrade(old: &str, new: &str) -> Facts {
    upgrade(old, &bumped(new)).with_values(json!({}), json!({"other": 1}))
}

/// Returns `held`, the reason for a refusal, or an empty text if the workload is no candidate for a hold.
fn outcome(facts: Facts) -> String {
    let Holds { holds, not_held } = Holds::of(&facts.judged());
    holds.iter().map(|_| "held".to_owned()).chain(not_held.into_iter().map(|(_, reason)| reason)).collect()
}

fn with_config(config: &str, container: &str) -> String {
    joined(&[config, &edited(WORKLOAD, "resources: {limits: {cpu: 500m}}", container)])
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
        (&job, &job, "held"),
    ] {
        assert_eq!(outcome(real_upgrade(old, new)), expected, "{new}");
    }
}

#[test]
fn nothing_is_held_if_no_revision_was_ever_deployed() {
    let mut facts = real_upgrade(WORKLOAD, WORKLOAD);
    facts.newest.as_mut().unwrap().info.status = Status::Failed;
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
fn a_selector_ends_a_hold_only_if_it_depends_on_the_labels_value() {
    for (selector, expected) in [
        ("{helm.sh/chart: other-9.0.0}", "held"),
        ("{helm.sh/chart: web-1.0.0}", ""),
        ("{matchExpressions: [{key: helm.sh/chart, operator: In, values: [a]}]}", ""),
    ] {
        let selecting = joined(&[WORKLOAD, &widget(&format!("{{selector: {selector}}}"))]);
        assert_eq!(outcome(real_upgrade(&selecting, &selecting)), expected, "{selector}");
    }
}

#[test]
fn an_ignored_field_is_not_held() {
    let mut facts = real_upgrade(WORKLOAD, &edited(WORKLOAD, "web:7", "web:8"));
    facts.policy.rules = Rules::parse("", "ignore: [{path: '**.image'}]").unwrap().into();
    assert!(outcome(facts).ends_with("image is neither a version label nor a checksum"));
}

#[test]
fn a_checksum_is_held_only_if_the_next_check_can_prove_it() {
    for (salt, expected) in [("", "held"), ("salt\n", "the next check could not prove a held digest")] {
        let side = |config: &str| joined(&[config, &edited(WORKLOAD, "none", &sha256(&format!("{salt}{config}")))]);
        let facts = real_upgrade(&side(CONFIG), &side(&bumped(CONFIG)));
        assert_eq!(outcome(facts.logged(&format!("{salt}{}", bumped(CONFIG)), None)), expected);
    }
}

#[test]
fn whatever_could_feed_the_pods_blocks_the_hold_when_it_changes() {
    let object = |kind: &str, name: &str, value: &str| {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        format!(
            "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: {name}}}, spec: {{target: tls, a: {value}}}}}\n"
        )
    };
    for (kind, name, container, is_held) in [
        ("v1 ServiceAccount", "robot", "tty: true\n      serviceAccountName: robot", false),
        ("v1 ServiceAccount", "default", "tty: true", false),
        ("v1 ServiceAccount", "default", "tty: true\n      serviceAccountName: robot", true),
        ("v1 ConfigMap", "routes", "args: [--from=prod/routes]", false),
        ("v1 ConfigMap", "routes", "args: [--from=prod/routes-b]", true),
        ("v1 ConfigMap", "digest", "tty: true", false),
        ("x.test/v1 Sealed", "auth", "envFrom: [{secretRef: {name: auth}}]", false),
        ("x.test/v1 Certificate", "other", "envFrom: [{secretRef: {name: tls}}]", false),
        ("x.test/v1 Certificate", "other", "envFrom: [{secretRef: {name: auth}}]", true),
        ("v1 Namespace", "prod", "tty: true", false),
        ("v1 LimitRange", "limits", "tty: true", false),
        ("v1 Service", "web", "tty: true", true),
        ("networking.k8s.io/v1 Ingress", "web", "tty: true", true),
    ] {
        let [old, new] = ["1", "2"].map(|value| with_config(&object(kind, name, value), container));
        let alone = with_config("", container);
        for (old, new) in [(&old, &new), (&alone, &new), (&old, &alone)] {
            assert_eq!(outcome(real_upgrade(old, new)) == "held", is_held, "{new}");
        }
        assert_eq!(outcome(real_upgrade(&old, &old)), "held");
    }
}

#[test]
fn a_label_whose_new_value_another_object_names_is_not_held() {
    for (spec, is_held) in [
        ("{from: ['k8s:helm.sh/chart=web-1.1.0-rc.1_build5']}", false),
        ("{podMetadata: {labels: {helm.sh/chart: web-1.1.0-rc.1_build5}}}", true),
        ("{other: web-1.1.0-rc.1_build5}", true),
    ] {
        let manifest = joined(&[WORKLOAD, &widget(spec)]);
        assert_eq!(outcome(real_upgrade(&manifest, &manifest)) == "held", is_held, "{spec}");
    }
}

#[test]
fn a_removed_secret_may_have_been_under_a_digest_that_cannot_be_reproduced() {
    let [kept, removed] =
        [("red", "Qm3xT8vLp2Zr"), ("blue", "h7KdW1nB9sYe")].map(|(name, value)| secret(name, &[("a", value)]));
    let side = |objects: &[&str], text: &str| joined(&[&joined(objects), &edited(WORKLOAD, "none", &sha256(text))]);
    let scaled = edited(&side(&[&kept], &kept), "  selector:", "  replicas: 3\n  selector:");
    assert_eq!(outcome(upgrade(&side(&[&kept], "lost"), &scaled)), "held");
    assert!(outcome(upgrade(&side(&[&kept, &removed], "lost"), &scaled)).contains("depends on Secret/blue"));
}

#[test]
fn the_record_of_a_hold_accounts_for_its_digest_once_the_history_is_pruned() {
    let side = |config: &str| joined(&[config, &edited(WORKLOAD, "none", &sha256(config))]);
    let new = bumped(&side(&bumped(CONFIG)));
    let holds = Holds::of(&real_upgrade(&side(CONFIG), &side(&bumped(CONFIG))).judged()).holds;
    let applied = edit::apply(&new, "prod", &holds);
    // Stored releases hold this line, so its form must not change.
    let stored = format!("# helm nochange held the digest {} of the objects 04e7d49a0b9964ee\n", sha256(CONFIG));
    assert!(applied.contains(&stored), "{applied}");
    let next = |applied: &str, new: &str| upgrade(applied, new).after(9, &[None]).judged().verdict();
    assert_eq!(next(&applied, &new), Verdict::Spurious);
    assert_eq!(next(&edited(&applied, "# helm nochange held", "#"), &new), Verdict::Real);

    // The record is for the objects that the digest covered, and for no others.
    let other = edited(&bumped(CONFIG), "name: web", "name: other");
    let moved = joined(&[&other, &edited(&new, &sha256(&bumped(CONFIG)), &sha256(&other))]);
    assert_eq!(next(&joined(&[&other, &applied]), &moved), Verdict::Real);
}
