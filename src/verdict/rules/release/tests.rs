//! This module tests what makes an upgrade real whatever its manifests say.

use serde_json::json;

use crate::manifest::release::{ApplyMethod, Status};
use crate::verdict::facts::{Facts, Question, RenderedBy, StoredValues, Strictness, UpgradeOptions};
use crate::verdict::rules_file::Rules;
use crate::verdict::tests::facts::upgrade;
use crate::verdict::tests::{CONFIG, bumped};

fn flags(facts: &mut Facts) -> &mut UpgradeOptions {
    let Question::Upgrade(upgrade) = &mut facts.question else { panic!("it is an upgrade") };
    upgrade
}

/// Returns the names of the reasons why the upgrade is real.
fn reasons(facts: Facts) -> String {
    let assessment = facts.judged();
    let real = assessment.findings().filter(|(_, finding)| finding.is_real());
    real.map(|(_, finding)| finding.ruling.name()).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_release_and_the_flags_can_make_equal_manifests_real() {
    type Circumstance = fn(&mut Facts);
    let cases: &[(Circumstance, &str)] = &[
        (|_| {}, ""),
        (|facts| facts.newest = None, "release"),
        (|facts| facts.newest.as_mut().unwrap().info.status = Status::Failed, "release"),
        (|facts| facts.rendered.as_mut().unwrap().revision = 3, "release"),
        (|facts| facts.rendered.as_mut().unwrap().info.first_deployed = "2030-01-01T00:00:00Z".into(), "release"),
        (|facts| flags(facts).switches = vec!["force".into()], "flag"),
        (|facts| flags(facts).switches = vec!["wait".into()], ""),
        (|facts| flags(facts).labels = vec![("team".into(), "web".into())], ""),
        (|facts| flags(facts).labels = vec![("team".into(), "null".into())], "flag"),
        (|facts| flags(facts).labels = vec![("other".into(), "null".into())], ""),
        (|facts| flags(facts).apply_method = Some(ApplyMethod::ServerSide), "flag"),
        (|facts| flags(facts).apply_method = Some(ApplyMethod::ClientSide), ""),
        (|facts| flags(facts).rendered_by = RenderedBy::Template, ""),
        (|facts| flags(facts).rendered_by = RenderedBy::Fallback, "unverified"),
        (|facts| flags(facts).rendered_by = RenderedBy::NoCluster, "unverified"),
        (|facts| facts.policy.rules = Rules::parse("", "always: [{namespace: prod}]").unwrap().into(), "always"),
        (|facts| facts.policy.rules = Rules::parse("", "always: [{release: api}]").unwrap().into(), ""),
    ];
    for (at, (change, expected)) in cases.iter().enumerate() {
        let mut facts = upgrade(CONFIG, CONFIG);
        facts.newest.as_mut().unwrap().labels = Some([("team".into(), "web".into())].into());
        change(&mut facts);
        assert_eq!(reasons(facts), *expected, "case {at}");
    }
}

#[test]
fn stored_values_count_unless_they_are_always_reset() {
    for (values, switch, expected) in [
        (StoredValues::CountUnlessReset, "wait", "values"),
        (StoredValues::CountUnlessReset, "reset-values", ""),
        (StoredValues::Count, "reset-values", "values"),
        (StoredValues::Ignore, "wait", ""),
    ] {
        let mut facts = upgrade(CONFIG, CONFIG).with_values(json!({}), json!({"a": 1}));
        *flags(&mut facts) = UpgradeOptions { values, switches: vec![switch.into()], ..UpgradeOptions::default() };
        assert_eq!(reasons(facts), expected);
    }
}

#[test]
fn a_past_upgrade_was_real_if_it_followed_a_failure() {
    for (status, expected) in [(Status::Superseded, ""), (Status::Failed, "release")] {
        let mut facts = Facts { question: Question::PastUpgrade, ..upgrade(CONFIG, CONFIG) };
        facts.newest.as_mut().unwrap().info.status = status;
        assert_eq!(reasons(facts), expected);
    }
}

#[test]
fn under_strict_a_finding_counts_and_keeps_the_name_of_its_rule() {
    let mut facts = upgrade(CONFIG, &bumped(CONFIG));
    facts.policy.strictness = Strictness::Strict;
    assert_eq!(reasons(facts), "version-label");
}

#[test]
fn defaults_are_stale_only_where_the_users_values_leave_them() {
    let folded = json!({"a": 5, "b": 1, "db": {"global": {"c": 1}}, "none": null});
    for (defaults, is_stale) in [(json!({"a": 2, "b": 1}), false), (folded, false), (json!({"a": 1, "b": 2}), true)] {
        let mut facts = upgrade(CONFIG, CONFIG).with_values(json!({"a": 5}), json!({"a": 5}));
        for (release, defaults) in [(&mut facts.newest, json!({"a": 1, "b": 1})), (&mut facts.rendered, defaults)] {
            release.as_mut().unwrap().chart.as_mut().unwrap().values = defaults.as_object().unwrap().clone();
        }
        assert_eq!(facts.judged().leaves_stale_defaults(), is_stale);
    }
}
