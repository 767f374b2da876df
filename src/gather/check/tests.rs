//! These tests run whole checks against a scripted Helm and cluster.

use serde_json::json;

use super::script::{Chart, ChartRun, Scripted};
use super::{CheckResult, check};
use crate::chart::CallKind;
use crate::chart::functions::sha256;
use crate::manifest::LiveObject;
use crate::plan::Intent;
use crate::random_values::Outcome::{self, Kept, Replaced, Stops};
use crate::random_values::{FateReason, Keep};
use crate::verdict::tests::facts::secret;
use crate::verdict::{Assessment, Verdict};

fn password(run: &mut ChartRun) -> String {
    let generated = run.generate("password", run.values["length"].as_u64().unwrap_or(20) as usize);
    secret("auth", &[("password", &run.value("password").unwrap_or(generated))])
}

fn checked(world: &Scripted) -> CheckResult {
    check(world, &Intent { keep: Keep::On, ..Intent::default() }).unwrap()
}

fn outcomes(world: &Scripted) -> Vec<Outcome> {
    checked(world).plan.fates.into_iter().map(|fate| fate.outcome).collect()
}

/// An upgrade that is real for a value which the chart does not use.
fn upgraded(old: Chart, new: Chart) -> Scripted {
    let mut world = Scripted::installed(old, json!({})).with(json!({"other": 1}));
    world.chart = new;
    world
}

#[test]
fn each_render_is_asked_for_only_when_it_is_needed() {
    let fixed = Scripted::installed(password, json!({"password": "typed"}));
    let nonce: Chart =
        |run| format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a, labels: {{a: {}}}}}}}", run.generate("a", 9));
    for (world, verdict, renders) in [
        (fixed, Verdict::Identical, "chart"),
        (Scripted::installed(password, json!({})), Verdict::Spurious, "chart copy replay"),
        (Scripted::installed(nonce, json!({})), Verdict::Real, "chart copy"),
        (upgraded(password, password), Verdict::Real, "chart copy old-values replay"),
    ] {
        assert_eq!((checked(&world).assessment.verdict(), &*world.renders.borrow().join(" ")), (verdict, renders));
    }
}

#[test]
fn the_users_values_decide_between_keeping_replacing_and_stopping() {
    for (old, new, expected) in [
        (json!({}), json!({"other": 1}), vec![Kept]),
        (json!({}), json!({"password": "typed"}), vec![]),
        (json!({"password": "Qm3xT8vLp2Zrh7KdW1nB"}), json!({}), vec![Stops(FateReason::Withdrawn)]),
        (json!({"password": "abc"}), json!({}), vec![Stops(FateReason::Withdrawn)]),
        (json!({}), json!({"length": 32}), vec![Replaced(FateReason::OtherKindAsked)]),
    ] {
        assert_eq!(outcomes(&Scripted::installed(password, old.clone()).with(new)), expected, "{old}");
    }
}

#[test]
fn a_change_of_the_chart_stops_unless_a_rule_settles_it() {
    let longer: Chart = |run| secret("auth", &[("password", &run.generate("password", 32))]);
    let digest: Chart = |run| secret("auth", &[("password", &sha256(&run.generate("password", 20)))]);
    for (old, new, stop) in
        [(password as Chart, longer, FateReason::NotAdmitted), (digest, digest, FateReason::FollowsLostValue)]
    {
        let mut world = upgraded(old, new);
        assert_eq!(outcomes(&world), [Stops(stop)]);
        assert!(checked(&world).plan.fates[0].rule_helps);
        world.rules = "renew: [{path: data.password}]";
        assert_eq!(outcomes(&world), [Replaced(FateReason::Rule)]);
        world.rules = "keep: [{path: data.password}]";
        let CheckResult { assessment, plan, .. } = checked(&world);
        let is_as_deployed = assessment.facts.new.objects[0].canonical == assessment.facts.old.objects[0].canonical;
        assert!(is_as_deployed && !plan.stops());
    }
}

#[test]
fn a_short_value_that_meets_another_by_chance_is_still_excused_and_kept() {
    let chart: Chart = |run| secret("auth", &[("backup", &run.month("backup")), ("prune", &run.month("prune"))]);
    for seed in 1..100 {
        let world = Scripted::installed(chart, json!({}));
        world.seed.set(seed);
        assert_ne!(checked(&world).assessment.verdict(), Verdict::Real, "seed {seed}");
        world.seed.set(seed);
        assert_eq!(outcomes(&world.with(json!({"other": 1}))), [Kept, Kept], "seed {seed}");
    }
}

#[test]
fn a_short_value_inside_text_is_kept_whatever_is_generated() {
    let chart: Chart = |run| secret("auth", &[("schedule", &format!("0 0 * {} *", run.month("month")))]);
    for seed in 1..100 {
        let world = upgraded(chart, chart);
        world.seed.set(seed);
        let CheckResult { assessment: Assessment { facts, .. }, plan, .. } = checked(&world);
        assert_eq!(
            (&facts.new.objects[0].canonical, plan.stops()),
            (&facts.old.objects[0].canonical, false),
            "seed {seed}"
        );
    }
}

#[test]
fn a_rule_to_renew_makes_no_upgrade_real_and_the_flag_does() {
    let mut world = Scripted::installed(password, json!({}));
    world.rules = "renew: [{path: data.password}]";
    assert_eq!(checked(&world).assessment.verdict(), Verdict::Spurious);
    let renewing =
        |name: &str| check(&world, &Intent { keep: Keep::On, renew: vec![name.parse().unwrap()], ..Intent::default() });
    assert_eq!(renewing("secret/auth").unwrap().assessment.verdict(), Verdict::Real);
    assert!(renewing("secret/other").is_err());
}

#[test]
fn the_live_value_is_kept_and_a_deleted_one_does_not_come_back() {
    let twice: Chart = |run| {
        let generated = run.generate("password", 20);
        ["auth", "copy"].map(|name| secret(name, &[("password", &generated)])).join("---\n")
    };
    let rotated = Scripted::installed(password, json!({"password": "Qm3xT8vLp2Zrh7KdW1nB"}));
    let mut world = upgraded(password, password);
    world.live.clone_from(&rotated.live);
    assert_eq!(checked(&world).assessment.facts.new.objects[0].data()[0].1, b"Qm3xT8vLp2Zrh7KdW1nB");
    world.live.clear();
    assert_eq!(outcomes(&world), [Replaced(FateReason::Deleted)]);

    let mut world = upgraded(twice, twice);
    world.live.extend(rotated.live);
    assert_eq!(outcomes(&world), [Stops(FateReason::PlacesDisagree), Stops(FateReason::PlacesDisagree)]);
    world.live.retain(|id, _| id.name == "copy");
    assert_eq!(outcomes(&world), [Kept, Kept]);
}

#[test]
fn a_switch_that_turns_reading_back_off_asks_for_a_new_value() {
    let chart: Chart = |run| {
        let generated = run.generate("password", 20);
        run.call("lookup", CallKind::Lookup, json!(["v1", "Secret", "prod", "auth"]), |_| "".into());
        match run.live.values().find_map(LiveObject::object) {
            Some(live) if run.value("rotate").is_none() => live.to_string(),
            _ => secret("auth", &[("password", &generated)]),
        }
    };
    assert_eq!(
        outcomes(&Scripted::installed(chart, json!({})).with(json!({"rotate": "yes"}))),
        [Replaced(FateReason::Switched)]
    );
}

#[test]
fn a_bcrypt_hash_stays_while_it_verifies() {
    let chart: Chart = |run| {
        let password = run.value("word").unwrap_or_else(|| run.generate("password", 20));
        secret("auth", &[("hash", &run.bcrypt(&password))])
    };
    for (old, new, expected) in [
        (json!({"word": "first"}), json!({"word": "first", "other": 1}), Kept),
        (json!({"word": "first"}), json!({"word": "other"}), Replaced(FateReason::OtherInput)),
        (json!({}), json!({"other": 1}), Stops(FateReason::FollowsLostValue)),
    ] {
        assert_eq!(outcomes(&Scripted::installed(chart, old).with(new)), [expected]);
    }
}

#[test]
fn a_shuffled_text_stays_while_it_has_the_characters_of_its_input() {
    let chart: Chart = |run| {
        let word = run.value("word").unwrap();
        let shuffled = run.call("shuffle", CallKind::Shuffle, json!([word]), |random| {
            let mut letters = Vec::from_iter(word.chars());
            random.shuffle(&mut letters);
            String::from_iter(letters).into()
        });
        secret("auth", &[("password", shuffled.as_str().unwrap())])
    };
    for (word, expected) in [("lkjihgfedcba", Kept), ("abcdefghijkz", Stops(FateReason::FollowsLostValue))] {
        let world = Scripted::installed(chart, json!({"word": "abcdefghijkl"}));
        assert_eq!(outcomes(&world.with(json!({"word": word}))), [expected]);
    }
}

#[test]
fn the_old_values_gave_a_password_only_if_a_render_with_them_shows_it() {
    let mut world = Scripted::installed(password, json!({}));
    let generated = String::from_utf8(world.deployed.objects(None).objects[0].data().remove(0).1).unwrap();
    for (key, expected) in [("url", Kept), ("password", Stops(FateReason::Withdrawn))] {
        world.deployed.values = json!({key: generated}).as_object().unwrap().clone();
        assert_eq!(outcomes(&world), [expected], "{key}");
    }
}

#[test]
fn two_passwords_that_were_made_the_same_by_hand_both_stay() {
    let chart: Chart = |run| {
        let [admin, user] = ["admin", "user"].map(|name| run.value("both").unwrap_or_else(|| run.generate(name, 20)));
        secret("auth", &[("admin", &admin), ("user", &user)])
    };
    let mut world = upgraded(chart, chart);
    world.live = Scripted::installed(chart, json!({"both": "Qm3xT8vLp2Zrh7KdW1nB"})).live;
    assert_eq!(outcomes(&world), [Kept, Kept]);
}

#[test]
fn a_password_that_the_replay_spells_otherwise_is_not_said_to_be_kept() {
    fn with_slash(run: &mut ChartRun) -> String {
        let fresh = |random: &mut fastrand::Rng| format!("{:08x}/{:08x}", random.u32(..), random.u32(..)).into();
        run.call("password", CallKind::Text, json!([]), fresh).as_str().unwrap().to_owned()
    }
    let plain: Chart = |run| secret("auth", &[("password", &with_slash(run))]);
    let escaped: Chart = |run| secret("auth", &[("password", &with_slash(run).replace('/', "%2F"))]);
    assert_eq!(outcomes(&upgraded(escaped, escaped)), [Kept]);
    assert_eq!(outcomes(&upgraded(plain, escaped)), [Stops(FateReason::NotFound)]);
}

#[test]
fn a_file_that_is_included_again_gets_the_random_values_of_its_own_render() {
    let chart: Chart = |run| {
        let (own, again) = (run.generate("password", 20), run.generate("include\x1f@\x1fpassword", 20));
        let metadata = json!({"name": "a", "annotations": {"checksum": sha256(&again)}});
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata});
        format!("{}---\n{pod}", secret("auth", &[("password", &own)]))
    };
    let applied = checked(&upgraded(chart, chart)).assessment.facts.new.objects;
    let password = String::from_utf8(applied[0].data().remove(0).1).unwrap();
    assert_eq!(applied[1].tree()["metadata"]["annotations"]["checksum"], sha256(&password));
}

#[test]
fn a_password_that_a_hook_shares_needs_a_helm_that_edits_hooks() {
    let chart: Chart = |run| {
        let generated = run.generate("password", 20);
        let hook = secret(
            "hook\n  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}",
            &[("a", &generated)],
        );
        format!("{}---\n{hook}", secret("auth", &[("password", &generated)]))
    };
    let mut world = upgraded(chart, chart);
    assert_eq!(outcomes(&world), [Kept]);
    world.edits_hooks = false;
    assert!(matches!(&outcomes(&world)[..], [Stops(FateReason::Hook(hook))] if hook.name == "hook"));
}

#[test]
fn with_no_log_nothing_is_guessed() {
    let mut world = Scripted::installed(password, json!({}));
    world.copy_renders = false;
    assert_eq!(
        (checked(&world).assessment.verdict(), outcomes(&world)),
        (Verdict::Real, vec![Stops(FateReason::NoLog)])
    );
    assert_eq!(outcomes(&world.with(json!({"password": "typed"}))), []);
}

#[test]
fn the_deployed_revision_must_still_be_the_newest_at_the_end() {
    for (newest, is_current) in [(1, true), (2, false), (0, false)] {
        let mut world = Scripted::installed(password, json!({}));
        world.newest = newest;
        let CheckResult { assessment, outdated, .. } = checked(&world);
        assert_eq!((assessment.verdict() != Verdict::Real, outdated.is_none()), (is_current, is_current));
        assert_eq!(checked(&world.with(json!({"other": 1}))).outdated.is_none(), is_current);
    }
}
