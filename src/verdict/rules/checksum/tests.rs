use serde_json::json;

use crate::verdict::facts::Facts;
use crate::verdict::ruling::{Cause, Proof};
use crate::verdict::tests::facts::{secret, sha256, traced_sha256, upgrade};
use crate::verdict::tests::{CONFIG, WORKLOAD, bumped, edited, joined};

fn side(objects: &str, digest: &str) -> String {
    joined(&[objects, &edited(WORKLOAD, "none", &format!("'{digest}'"))])
}

/// Takes the objects and the hashed text as deployed, as rendered, and as traced.
fn traced([old, new, second]: [(&str, &str); 3]) -> Facts {
    upgrade(&side(old.0, &sha256(old.1)), &side(new.0, &sha256(new.1)))
        .traced(&side(second.0, &traced_sha256(second.1)))
}

#[track_caller]
fn expect(facts: Facts, proof: Option<Proof>, cause: Cause) {
    let assessment = facts.judged();
    let finding = assessment.at("digest");
    let found = (finding.ruling.checksum().and_then(|(proof, _)| proof), finding.ruling.cause(), finding.is_real());
    assert_eq!(found, (proof, Some(cause), proof.is_none()), "{finding:?}");
}

#[test]
fn traced_text_is_excused_once_the_deployed_lines_are_put_back() {
    let (next, quoted) = (bumped(CONFIG), edited(CONFIG, "info", "'info'"));
    let changed = edited(&next, "info", "debug");
    for (objects, salt, proof, cause) in [
        (&next, "salt", Some(Proof::BothSides), Cause::VersionLabel),
        (&quoted, "salt", Some(Proof::BothSides), Cause::Formatting),
        (&next, "pepper", None, Cause::TextInNoObject),
        (&changed, "salt", None, Cause::TextInNoObject),
    ] {
        let text = format!("{salt}\n{objects}");
        expect(traced([(CONFIG, &format!("salt\n{CONFIG}")), (objects, &text), (objects, &text)]), proof, cause);
    }
    expect(traced([(CONFIG, CONFIG), (&changed, &changed), (&changed, &changed)]), None, Cause::CoveredObjectChanged);
}

#[test]
fn the_new_side_covers_whole_objects_or_data_blocks_and_nothing_more() {
    let auth = secret("auth", &[("password", "Qm3xT8vLp2Zr"), ("user", "ops")]);
    let data = "password: UW0zeFQ4dkxwMlpy\nuser: b3Bz\n";
    for (text, is_covered) in [
        (auth.clone(), true),
        (format!("\n{auth}---\n{CONFIG}<no value>"), true),
        (format!("{auth}{CONFIG}"), true),
        (data.to_owned(), true),
        ("data: {password: UW0zeFQ4dkxwMlpy, user: b3Bz}".into(), true),
        ("{password: Qm3xT8vLp2Zr, user: ops}".into(), true),
        ("Qm3xT8vLp2Zr".into(), true),
        ("password: UW0zeFQ4dkxwMlpy".into(), false),
        (format!("{data}more: eA==\n"), false),
        (format!("{auth}# outside: 2\n"), false),
        (format!("{auth}{}", edited(CONFIG, "name: web", "name: outside")), false),
        (format!("{}{auth}", secret("auth", &[("password", "outside")])), false),
    ] {
        let objects = joined(&[&auth, CONFIG]);
        let facts = traced([(&objects, "a draw that is lost"), (&objects, &text), (&objects, &text)]);
        assert_eq!(facts.judged().at("digest").is_real(), !is_covered, "{text}");
    }
}

#[test]
fn text_that_is_drawn_anew_differs_from_its_object_in_regenerated_values_alone() {
    let draws = ["Qm3xT8vL", "p2Zrh7Kd", "W1nB9sYe", "u5RcJ0fA", "6gXoE4tM", "z8NbV3yH"];
    let [old, old_text, new, text, second, second_text] =
        draws.map(|draw| secret("auth", &[("password", draw), ("user", "ops")]));
    let facts = |second_text: &str| traced([(&old, &old_text), (&new, &text), (&second, second_text)]);
    expect(facts(&second_text), Some(Proof::DrawnAnew), Cause::DrawnEveryRender);
    expect(facts(&edited(&second_text, "b3Bz", "ZGV2")), None, Cause::DrawnEveryRender);
    expect(facts(&second_text).with_values(json!({}), json!({"a": 1})), None, Cause::DrawnEveryRender);
    expect(facts("z8NbV3yH"), None, Cause::DrawnEveryRender);
    expect(facts("2029-05-11T10:58:59Z"), None, Cause::Clock);
}

#[test]
fn a_digest_of_the_revision_is_named_so() {
    expect(traced([(CONFIG, "r1"), (CONFIG, "r2"), (CONFIG, "r2")]), None, Cause::Revision);
}

#[test]
fn a_short_digest_needs_both_sides_or_a_trace() {
    let short = |objects: &str, text: &str| side(objects, &sha256(text)[..10]);
    let next = bumped(CONFIG);
    assert!(!upgrade(&short(CONFIG, CONFIG), &short(&next, &next)).judged().at("digest").is_real());
    assert!(upgrade(&short(CONFIG, "other"), &short(&next, &next)).judged().hangs_on_trace());
}

#[test]
fn a_digest_over_an_object_with_a_digest_follows_that_one() {
    let sides = |config: &str| {
        let inner = edited(
            &edited(CONFIG, "name: web", "name: inner"),
            "  labels:",
            &format!("  annotations: {{of: '{}'}}\n  labels:", sha256(config)),
        );
        side(&joined(&[config, &inner]), &sha256(&inner))
    };
    assert!(!upgrade(&sides(CONFIG), &sides(&bumped(CONFIG))).judged().at("digest").is_real());
    let changed = upgrade(&sides(CONFIG), &sides(&edited(CONFIG, "info", "debug"))).judged();
    assert!(changed.at("digest").is_real());
}
