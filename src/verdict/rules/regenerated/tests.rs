use serde_json::json;

use crate::verdict::facts::Facts;
use crate::verdict::ruling::{Cause, Rule};
use crate::verdict::tests::facts::{secret, upgrade};
use crate::verdict::tests::widget;

const DRAWS: [&str; 3] = ["Qm3xT8vLp2Zr", "h7KdW1nB9sYe", "u5RcJ0fA6gXo"];

fn drawn(object: impl Fn(&str) -> String) -> Facts {
    let [old, new, second] = DRAWS.map(object);
    upgrade(&old, &new).traced(&second)
}

fn password() -> Facts {
    drawn(|draw| secret("auth", &[("password", draw)]))
}

#[test]
fn it_applies_in_data_in_bundles_and_in_test_hooks() {
    let pod = |events: &'static str| {
        move |draw: &str| {
            format!(
                "{{apiVersion: v1, kind: Pod, metadata: {{name: a, annotations: {{helm.sh/hook: {events}}}}}, spec: {{x: {draw}}}}}"
            )
        }
    };
    for (facts, path, is_excused) in [
        (password(), "password", true),
        (drawn(|draw| widget(&format!("{{caBundle: {draw}}}"))), "caBundle", true),
        (drawn(pod("test")), "spec.x", true),
        (drawn(pod("pre-upgrade")), "spec.x", false),
        (drawn(|draw| widget(&format!("{{data: {{password: {draw}}}}}"))), "password", false),
    ] {
        let assessment = facts.judged();
        assert_eq!(assessment.at(path).falls_under(Rule::Regenerated), is_excused, "{path}");
        assert_eq!(assessment.at(path).ruling.cause(), Some(Cause::DrawnEveryRender));
    }
}

#[test]
fn each_missing_piece_of_evidence_keeps_the_value_real() {
    let with = |change: fn(&mut Facts)| {
        let mut facts = password();
        change(&mut facts);
        facts
    };
    let [old, new, _] = DRAWS.map(|draw| secret("auth", &[("password", draw)]));
    let typed = |draw: &str| password().with_values(json!({"a": draw}), json!({"a": draw}));
    for (facts, reason) in [
        (password().with_values(json!({}), json!({"a": 1})), "the values changed too"),
        (with(|facts| facts.deployed.as_mut().unwrap().chart = None), "not known to be as deployed"),
        (
            with(|facts| {
                drop(facts.rendered.as_mut().unwrap().chart.as_mut().unwrap().values.insert("a".into(), 1.into()))
            }),
            "not known to be as deployed",
        ),
        (with(|facts| facts.live.clear()), "not seen in the cluster"),
        (with(|facts| facts.trace.as_mut().unwrap().shows_regeneration = false), "differs on every render"),
        (upgrade(&old, &new).traced(&old), "a rotation is due"),
        (upgrade(&old, &new).traced(&new), ""),
        (typed(DRAWS[0]), "differs on every render"),
        (typed(DRAWS[1]), "differs on every render"),
    ] {
        let assessment = facts.judged();
        let finding = assessment.at("password");
        assert!(finding.is_real() && finding.ruling.to_string().ends_with(reason), "{reason}: {finding:?}");
        assert!(!assessment.could_use_trace());
    }
}

#[test]
fn a_typed_value_is_not_worth_a_trace() {
    let [old, new, _] = DRAWS.map(|draw| secret("auth", &[("password", draw)]));
    let assessment = upgrade(&old, &new).with_values(json!({"a": DRAWS[0]}), json!({"a": DRAWS[1]})).judged();
    assert_eq!(assessment.at("password").ruling.cause(), Some(Cause::TypedByUser));
    assert!(!assessment.wants_trace(crate::verdict::Purpose::Verdict));
}

#[test]
fn only_a_real_upgrade_replaces_a_credential() {
    assert_eq!(password().judged().replaced_credentials().len(), 0);
    assert_eq!(password().with_values(json!({}), json!({"a": 1})).judged().replaced_credentials().len(), 1);
}
