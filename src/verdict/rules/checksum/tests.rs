//! This module tests each proof of a checksum, beside cases that look the same and have to stay real.

use serde_json::json;

use crate::random_values::WhyVarying;
use crate::verdict::facts::Facts;
use crate::verdict::ruling::{ChurnCause, Proof};
use crate::verdict::tests::facts::{secret, sha256, upgrade};
use crate::verdict::tests::{CONFIG, WORKLOAD, bumped, edited, joined};

fn side(objects: &str, digest: &str) -> String {
    joined(&[objects, &edited(WORKLOAD, "none", &format!("'{digest}'"))])
}

/// Returns the facts of an upgrade whose log shows the hashed text. It takes the objects and the hashed text, first as
/// deployed and then as rendered now.
fn logged([old, new]: [(&str, &str); 2]) -> Facts {
    upgrade(&side(old.0, &sha256(old.1)), &side(new.0, &sha256(new.1))).logged(new.1, None)
}

#[track_caller]
fn expect(facts: Facts, proof: Option<Proof>, cause: ChurnCause) {
    let assessment = facts.judged();
    let finding = assessment.at("digest");
    let found = (finding.ruling.checksum().and_then(|(proof, _)| proof), finding.ruling.cause(), finding.is_real());
    assert_eq!(found, (proof, Some(cause), proof.is_none()), "{finding:?}");
}

#[test]
fn logged_text_is_excused_once_the_deployed_lines_are_put_back() {
    let (next, quoted) = (bumped(CONFIG), edited(CONFIG, "info", "'info'"));
    let changed = edited(&next, "info", "debug");
    for (objects, salt, proof, cause) in [
        (&next, "salt", Some(Proof::BothSides), ChurnCause::VersionLabel),
        (&quoted, "salt", Some(Proof::BothSides), ChurnCause::Formatting),
        (&next, "pepper", None, ChurnCause::TextInNoObject),
        (&changed, "salt", None, ChurnCause::TextInNoObject),
    ] {
        let text = format!("{salt}\n{objects}");
        expect(logged([(CONFIG, &format!("salt\n{CONFIG}")), (objects, &text)]), proof, cause);
    }
    expect(logged([(CONFIG, CONFIG), (&changed, &changed)]), None, ChurnCause::CoveredObjectChanged);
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
        let facts = logged([(&objects, "a value that is lost"), (&objects, &text)]);
        assert_eq!(facts.judged().at("digest").is_real(), !is_covered, "{text}");
    }
}

#[test]
fn text_with_a_random_value_in_it_is_excused_if_it_is_an_object_with_no_change() {
    let auth = secret("auth", &[("password", "Qm3xT8vL"), ("user", "ops")]);
    let facts = |text: &str, holds| logged([(&auth, "another value"), (&auth, text)]).logged(text, Some(holds));
    expect(facts(&auth, WhyVarying::Chance), Some(Proof::GeneratedAnew), ChurnCause::GeneratedEveryRender);
    expect(facts(&edited(&auth, "b3Bz", "ZGV2"), WhyVarying::Chance), None, ChurnCause::GeneratedEveryRender);
    expect(facts("z8NbV3yH", WhyVarying::Chance), None, ChurnCause::GeneratedEveryRender);
    expect(facts("2029-05-11T10:58:59Z", WhyVarying::Clock), None, ChurnCause::Clock);
}

#[test]
fn a_digest_of_the_revision_is_named_so() {
    expect(logged([(CONFIG, "r1"), (CONFIG, "r2")]), None, ChurnCause::Revision);
}

#[test]
fn a_short_digest_needs_both_sides_or_a_log() {
    let short = |objects: &str, text: &str| side(objects, &sha256(text)[..10]);
    let next = bumped(CONFIG);
    assert!(!upgrade(&short(CONFIG, CONFIG), &short(&next, &next)).judged().at("digest").is_real());
    assert!(upgrade(&short(CONFIG, "other"), &short(&next, &next)).judged().at("digest").is_real());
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

const GENERATED: &str = "Qm3xT8vLp2Zr";

#[test]
fn a_lost_value_needs_a_value_that_stands_nowhere_in_the_inputs() {
    let lost = |objects: &str| upgrade(&side(objects, &sha256("lost")), &side(objects, &sha256(objects)));
    let with = |value: &str| secret("auth", &[("password", value)]);
    expect(lost(&with(GENERATED)), Some(Proof::ValueNeverStored), ChurnCause::GeneratedTwiceAtInstall);
    expect(
        lost(&edited(CONFIG, "info", GENERATED)),
        Some(Proof::ValueNeverStored),
        ChurnCause::GeneratedTwiceAtInstall,
    );
    expect(lost(CONFIG), None, ChurnCause::Unknown);
    expect(lost(&edited(CONFIG, "info", &format!("\"a\\n{GENERATED}{GENERATED}\""))), None, ChurnCause::Unknown);
    for value in [GENERATED, &format!("db://app:{GENERATED}@prod/web"), "UW0zeFQ4dkxwMlpy"] {
        let values = json!({"password": GENERATED});
        expect(lost(&with(value)).with_values(values.clone(), values), None, ChurnCause::Unknown);
    }
    let mut as_default = lost(&with(GENERATED));
    for release in [&mut as_default.newest, &mut as_default.rendered] {
        release.as_mut().unwrap().chart.as_mut().unwrap().values.insert("password".into(), GENERATED.into());
    }
    expect(as_default, None, ChurnCause::Unknown);
}

#[test]
fn only_the_copy_shows_that_a_subcharts_value_is_not_written_in_it() {
    let text = secret("auth", &[("password", GENERATED)]);
    let objects = format!("# Source: web/charts/db/templates/a.yaml\n{text}");
    assert!(upgrade(&side(&objects, &sha256("lost")), &side(&objects, &sha256(&text))).judged().at("digest").is_real());
    let mut facts = logged([(&objects, "lost"), (&objects, &text)]);
    facts.replay.as_mut().unwrap().templates =
        [("web/charts/db/values.yaml".into(), format!("password: {GENERATED}"))].into();
    expect(facts, None, ChurnCause::Unknown);
    expect(
        logged([(&objects, "lost"), (&objects, &text)]),
        Some(Proof::ValueNeverStored),
        ChurnCause::GeneratedTwiceAtInstall,
    );
}

#[test]
fn a_lost_value_is_of_the_revision_that_stored_the_data() {
    let [now, before] = [GENERATED, "h7KdW1nB9sYe"].map(|value| secret("auth", &[("password", value)]));
    let (deployed, lagging, other) =
        (side(&now, &sha256("lost")), side(&before, &sha256("lost")), side(&before, &sha256("a")));
    let same_data = side(&now, &sha256("a"));
    let facts = |earlier: &[Option<&str>]| upgrade(&deployed, &side(&now, &sha256(&now))).after(3, earlier);
    for (earlier, is_excused) in [
        (&[Some(&*deployed), Some(&deployed)][..], true),
        (&[Some(&*other)], true),
        (&[Some(&*lagging)], false),
        (&[Some(&*deployed), Some(&lagging)], false),
        (&[Some(&*same_data)], false),
        (&[Some(&*deployed), None], false),
    ] {
        let assessment = facts(earlier).judged();
        assert_eq!(
            (assessment.at("digest").is_real(), assessment.wants_revision()),
            (!is_excused, None),
            "{earlier:?}"
        );
    }
    assert_eq!(facts(&[]).judged().wants_revision(), Some(2));
    assert_eq!(facts(&[Some(&deployed)]).judged().wants_revision(), Some(1));

    let mut rolled_back = facts(&[Some(&same_data)]);
    rolled_back.newest.as_mut().unwrap().info.description = "Rollback to 1".into();
    assert!(!rolled_back.judged().at("digest").is_real());
}

#[test]
fn a_held_digest_is_shown_by_the_earlier_revisions() {
    let next = bumped(CONFIG);
    let facts =
        |first: &str| upgrade(&side(&next, &sha256(CONFIG)), &side(&next, &sha256(&next))).after(2, &[Some(first)]);
    expect(facts(&side(CONFIG, &sha256(CONFIG))), Some(Proof::Held), ChurnCause::Unknown);
    expect(facts(&side(&edited(CONFIG, "info", "debug"), &sha256(CONFIG))), None, ChurnCause::Unknown);
    expect(facts(&side(&next, &sha256(CONFIG))), None, ChurnCause::Unknown);
}

#[test]
fn every_object_that_holds_the_hashed_data_is_covered() {
    let twin = |level: &str| edited(&edited(CONFIG, "name: web", "name: twin"), "info", level);
    let objects = joined(&[CONFIG, &twin("info")]);
    let old = joined(&[CONFIG, &twin("debug")]);
    let searched = upgrade(&side(&old, &sha256("level: debug")), &side(&objects, &sha256("level: info")));
    for facts in [searched, logged([(&old, "level: debug"), (&objects, "level: info")])] {
        expect(facts, None, ChurnCause::CoveredObjectChanged);
    }
}
