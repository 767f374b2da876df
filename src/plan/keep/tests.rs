use base64::prelude::*;
use serde_json::json;

use super::{Hooks, Keeping, Renew, Renewal, Wishes};
use crate::manifest::Manifest;
use crate::plan::orders::Orders;
use crate::plan::{Insistence, Plan};
use crate::verdict::draws::Draws;
use crate::verdict::draws::pattern::Spelling;
use crate::verdict::facts::{Facts, Seen};
use crate::verdict::tests::facts::{bcrypt_of, issue, marked, secret, sha256, traced_sha256, upgrade};
use crate::verdict::trace::Function;

/// As deployed, as the check rendered it, as the trace did, and as the upgrade does.
const PASSWORDS: [&str; 4] = ["Qm3xT8vLp2Zr", "h7KdW1nB9sYe", "u5RcJ0fA6gXo", "E4tMz8NbV3yH"];

fn keeping(facts: &Facts, renew: &[&str], hooks: Hooks) -> Keeping {
    let renew: Vec<Renew> = renew.iter().map(|text| text.parse().unwrap()).collect();
    Keeping::of(facts, &Draws::of(facts), &Wishes { renew: &renew, hooks })
}

fn carried_out(facts: &Facts, keeping: Keeping, arrived: &str) -> Option<Manifest> {
    let orders = Orders::new(&Plan { keeping: Some(keeping), ..Plan::default() }, &facts.new, Insistence::KeptValues);
    let orders: Orders = serde_json::from_str(&serde_json::to_string(&orders).unwrap()).unwrap();
    Some(Manifest::parse(&orders.carry_out(arrived).0?, "prod", None))
}

fn value_in(manifest: &Manifest, name: &str, key: &str) -> String {
    let object = manifest.objects.iter().find(|object| object.id.name == name).unwrap();
    String::from_utf8(object.data().into_iter().find(|(own, _)| own == key).unwrap().1).unwrap()
}

/// `kept`, or why the first field that is renewed is so.
fn outcome(facts: &Facts) -> String {
    let fates = keeping(facts, &[], Hooks::ReachPostRenderers).fates;
    assert!(!fates.is_empty());
    fates.into_iter().find_map(|fate| fate.renewal).map_or("kept".into(), |renewal| renewal.to_string())
}

fn of_passwords(old: &str, template: impl Fn(&str) -> String) -> Facts {
    let side = |password: &str| secret("auth", &[("password", password)]);
    upgrade(&side(old), &side(&template(PASSWORDS[1]))).traced(&side(&template(PASSWORDS[2])))
}

#[test]
fn a_value_is_kept_only_if_it_was_generated_alike_and_is_live() {
    let plain = || of_passwords(PASSWORDS[0], str::to_owned);
    let with_live = |seen: Seen| {
        let mut facts = plain();
        facts.live.values_mut().for_each(|live| *live = seen.clone());
        facts
    };
    let joined = |old: &str, new: &str| {
        of_passwords(&format!("{old}{}", PASSWORDS[0]), |draw| format!("{new}{draw}"))
            .with_values(json!({"stage": old}), json!({"stage": new}))
    };
    for (facts, expected) in [
        (plain(), "kept"),
        (plain().with_values(json!({}), json!({"replicas": 3})), "kept"),
        (joined("dev", "dev"), "kept"),
        (joined("dev", "prd"), "it holds a value that changes"),
        (of_passwords("Qm3xT8vL", str::to_owned), "another shape"),
        (plain().with_values(json!({"password": PASSWORDS[0]}), json!({})), "was given"),
        (plain().with_values(json!({}), json!({"old": BASE64_STANDARD.encode(PASSWORDS[0])})), "was given"),
        (with_live(Seen::Missing), "missing from the cluster"),
        (with_live(Seen::Unreadable("forbidden".into())), "could not be read"),
        (with_live(Seen::Found(json!({"data": {"password": BASE64_STANDARD.encode(PASSWORDS[3])}}))), "another value"),
    ] {
        assert!(outcome(&facts).contains(expected), "{}, and not {expected}", outcome(&facts));
    }
}

#[test]
fn two_deployed_values_that_become_one_are_renewed() {
    let side = |one, other| secret("auth", &[("a", one), ("b", other)]);
    let [old, first, second, other] = PASSWORDS;
    assert!(
        outcome(&upgrade(&side(old, other), &side(first, first)).traced(&side(second, second))).contains("several")
    );
}

#[test]
fn a_hash_of_a_given_password_is_kept_until_that_changes() {
    let side = |hash: &str| secret("auth", &[("hash", hash)]);
    for (password, expected) in [("given-one", "kept"), ("given-two", "it is a hash of text that changes")] {
        let traced = marked(Function::Bcrypt, password, &bcrypt_of(password, 3));
        let facts = upgrade(&side(&bcrypt_of("given-one", 1)), &side(&bcrypt_of(password, 2))).traced(&side(&traced));
        assert_eq!(outcome(&facts), expected);
    }
}

#[test]
fn a_value_in_an_annotation_is_there_to_move() {
    let side =
        |value| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, annotations: {{rollme: {value}}}}}}}");
    let facts = upgrade(&side(PASSWORDS[0]), &side(PASSWORDS[1])).traced(&side(PASSWORDS[2]));
    assert!(!keeping(&facts, &[], Hooks::ReachPostRenderers).keeps_any());
}

#[test]
fn a_value_that_a_hook_shares_is_renewed_where_no_edit_reaches_hooks() {
    let side = |password| {
        let hook = secret("hook", &[("copy", password)])
            .replace("  name: hook", "  name: hook\n  annotations: {helm.sh/hook: pre-upgrade}");
        format!("{}---\n{hook}", secret("auth", &[("password", password)]))
    };
    let facts = upgrade(&side(PASSWORDS[0]), &side(PASSWORDS[1])).traced(&side(PASSWORDS[2]));
    assert_eq!(
        [Hooks::ReachPostRenderers, Hooks::StayAsRendered].map(|hooks| keeping(&facts, &[], hooks).forced().count()),
        [0, 2]
    );
}

#[test]
fn a_chain_is_renewed_as_a_whole_if_a_new_certificate_needs_the_authoritys_key() {
    let side = |hosts: &[&str]| {
        let authority = issue("ca.test", [2030, 2034], None);
        let issued = hosts.iter().map(|host| (host, issue(host, [2030, 2034], Some(&authority))));
        let own = issued.map(|(host, own)| secret(host, &[("crt", &own.certificate), ("key", &own.key)]));
        own.chain([secret("trust", &[("ca", &authority.certificate)])]).collect::<Vec<_>>().join("---\n")
    };
    for (hosts, renew, renewed) in [(&["a"][..], &[][..], 0), (&["a", "b"], &[], 3), (&["a"], &["secret/a:key"], 3)] {
        let facts = upgrade(&side(&["a"]), &side(hosts)).traced(&side(hosts));
        let fates = keeping(&facts, renew, Hooks::ReachPostRenderers).fates;
        let is_as_expected = |renewal: &Renewal| (*renewal == Renewal::Asked) != renew.is_empty();
        assert_eq!(
            (fates.len(), fates.iter().filter(|fate| fate.renewal.as_ref().is_some_and(is_as_expected)).count()),
            (3, renewed)
        );
    }
}

#[test]
fn a_stream_that_differs_in_more_than_its_draws_is_refused() {
    let side = |password: &str, host: &str, level| {
        secret("auth", &[("password", password), ("url", &format!("db://{password}@{host}")), ("level", level)])
    };
    let [old, first, second, last] = PASSWORDS.map(|password| side(password, "db", "info"));
    let facts = upgrade(&old, &first).traced(&second);
    for (arrived, is_taken) in [
        (last.clone(), true),
        (side(PASSWORDS[3], "other", "info"), false),
        (side(PASSWORDS[3], "db", "debug"), false),
        (last.replace(&BASE64_STANDARD.encode(PASSWORDS[3]), &BASE64_STANDARD.encode(PASSWORDS[2])), false),
        (format!("{last}---\n{}", secret("more", &[("copy", PASSWORDS[3])])), false),
        (String::new(), false),
    ] {
        let applied = carried_out(&facts, keeping(&facts, &[], Hooks::ReachPostRenderers), &arrived);
        assert_eq!(
            applied.map(|applied| value_in(&applied, "auth", "url")),
            is_taken.then(|| format!("db://{}@db", PASSWORDS[0]))
        );
    }
}

/// A chart of Secrets. Each draw stands alone in `draws`, and each field is derived from two draws and a fixed word.
#[derive(Clone)]
struct Model {
    lengths: Vec<usize>,
    fields: Vec<(Derivation, [usize; 2], &'static str)>,
}

type Derivation = fn([&str; 2], &str, &dyn Fn(&str) -> String) -> String;

const DERIVATIONS: [Derivation; 11] = [
    |[draw, _], _, _| draw.to_owned(),
    |[draw, _], word, _| format!("postgres://app:{}@{word}:5432/app", Spelling::Url.spell(draw)),
    |[draw, _], word, _| format!("Basic {}", BASE64_STANDARD.encode(format!("{word}:{draw}"))),
    |[draw, _], _, _| BASE64_STANDARD.encode(BASE64_STANDARD.encode(draw)),
    |[one, other], word, _| format!("host: {word}\nfirst: {one}\nsecond: \"{other}\"\n"),
    |[one, other], _, _| format!("{one}{other}"),
    |[draw, _], _, _| draw.to_uppercase(),
    |[draw, _], _, _| draw[..8].to_owned(),
    |[draw, _], _, hash| hash(draw),
    |[one, other], word, hash| hash(&format!("{word}:{one}:{other}")),
    |[draw, _], word, hash| format!("{word} {}", hash(&BASE64_STANDARD.encode(draw))),
];
const WORDS: [&str; 3] = ["db", "primary", "cache-1"];

impl Model {
    fn random(random: &mut fastrand::Rng) -> Self {
        let mut model =
            Self { lengths: (0..random.usize(1..4)).map(|_| random.usize(12..33)).collect(), fields: Vec::new() };
        model.fields = (0..random.usize(1..6)).map(|_| model.field(random)).collect();
        model
    }

    fn field(&self, random: &mut fastrand::Rng) -> (Derivation, [usize; 2], &'static str) {
        (
            random.choice(DERIVATIONS).unwrap(),
            [(); 2].map(|()| random.usize(..self.lengths.len())),
            random.choice(WORDS).unwrap(),
        )
    }

    fn changed(&self, random: &mut fastrand::Rng) -> Self {
        let (mut model, at) = (self.clone(), random.usize(..self.fields.len()));
        match random.usize(..5) {
            0 => model.fields[at].2 = random.choice(WORDS).unwrap(),
            1 => model.fields[at] = self.field(random),
            2 => model.fields.push(self.field(random)),
            3 => model.lengths[0] += 4,
            _ => {}
        }
        model
    }

    fn draw(&self, random: &mut fastrand::Rng) -> Vec<String> {
        self.lengths.iter().map(|length| (0..*length).map(|_| random.alphanumeric()).collect()).collect()
    }

    fn render(&self, draws: &[String], hash: fn(&str) -> String) -> String {
        let alone = draws.iter().enumerate().map(|(at, draw)| secret(&format!("draw-{at}"), &[("value", draw)]));
        let derived = self.fields.iter().enumerate().map(|(at, (derive, from, word))| {
            secret(&format!("field-{at}"), &[("value", &derive(from.map(|draw| draws[draw].as_str()), word, &hash))])
        });
        alone.chain(derived).collect::<Vec<_>>().join("---\n")
    }
}

/// What is applied has to be a render of the new chart, for some choice of deployed and fresh draws.
#[test]
fn every_relation_of_the_fresh_render_holds_in_the_applied_one() {
    let (mut kept, mut all) = (0, 0);
    for seed in 0..400 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let old = Model::random(random);
        let (new, deployed) = (old.changed(random), old.draw(random));
        let [first, second, last] = [(); 3].map(|()| new.draw(random));
        let facts = upgrade(&old.render(&deployed, sha256), &new.render(&first, sha256))
            .traced(&new.render(&second, traced_sha256));
        let renews = random.u8(..5) == 0;
        let keeping = keeping(&facts, if renews { &["Secret/draw-0"] } else { &[] }, Hooks::ReachPostRenderers);
        let predicted: Vec<bool> = facts
            .new
            .objects
            .iter()
            .map(|object| keeping.keeps_whole(&object.id, &crate::manifest::Path::of(&["data", "value"])))
            .collect();
        let Some(applied) = carried_out(&facts, keeping, &new.render(&last, sha256)) else {
            panic!("seed {seed}: refused")
        };

        let chosen: Vec<String> =
            (0..last.len()).map(|at| value_in(&applied, &format!("draw-{at}"), "value")).collect();
        let expected = Manifest::parse(&new.render(&chosen, sha256), "prod", None);
        for (applied, expected) in applied.objects.iter().zip(&expected.objects) {
            assert_eq!(applied.data(), expected.data(), "seed {seed}: {}", applied.id);
        }
        for (at, chosen) in chosen.iter().enumerate() {
            assert_eq!(chosen, if predicted[at] { &deployed[at] } else { &last[at] }, "seed {seed}");
            assert!(!predicted[at] || (chosen.len() == new.lengths[at] && !(renews && at == 0)), "seed {seed}");
            (kept, all) = (kept + usize::from(predicted[at]), all + 1);
        }
    }
    assert!(kept * 2 > all, "only {kept} of {all} were kept");
}
