use base64::prelude::*;

use super::Draws;
use super::pattern::Spelling;
use crate::verdict::Verdict;
use crate::verdict::facts::Facts;
use crate::verdict::tests::facts::{Issued, issue, secret, upgrade};

/// Two draws for each of the deployed release, the true render and the traced one.
const PLAIN: [[&str; 2]; 3] =
    [["Qm3xT8vLp2Zr", "E4tMz8NbV3yH"], ["h7KdW1nB9sYe", "c2PwG6kS0jLq"], ["u5RcJ0fA6gXo", "b9FiO7aD5mTv"]];
const PUNCTUATED: [[&str; 2]; 3] = [["p#1 x!Lm9$\"a", ""], ["A&z_09(kQe<\\", ""], ["7Bq%w;Zr-t+/", ""]];

type Template = fn([&str; 2]) -> String;

fn facts(draws: [[&str; 2]; 3], old: Template, new: Template) -> Facts {
    let side = |at: usize, other: Template| secret("auth", &[("password", draws[at][0]), ("other", &other(draws[at]))]);
    upgrade(&side(0, old), &side(1, new)).traced(&side(2, new))
}

#[test]
fn one_draw_is_found_however_it_is_spelled() {
    let templates: [(_, Template); 8] = [
        (PLAIN, |[draw, _]| format!("db://app:{draw}@db/app")),
        (PLAIN, |[draw, _]| format!("prefix{draw}/path")),
        (PLAIN, |[draw, _]| format!("Basic {}", BASE64_STANDARD.encode(format!("ops:{draw}")))),
        (PLAIN, |[draw, _]| BASE64_STANDARD.encode(BASE64_STANDARD.encode(draw))),
        (PUNCTUATED, |[draw, _]| format!("a: 1\npassword: {draw} # b\n")),
        (PUNCTUATED, |[draw, _]| format!("db://app:{}@db", Spelling::Url.spell(draw))),
        (PUNCTUATED, |[draw, _]| format!("password: {draw:?}")),
        (PUNCTUATED, |[draw, _]| format!("{{\"password\":\"{}\"}}", Spelling::Json.spell(draw))),
    ];
    for (values, template) in templates {
        let facts = facts(values, template, template);
        let draws = Draws::of(&facts);
        assert_eq!(draws.deployed_values(&facts), [[values[0][0]].into()], "{}", template(values[1]));
        assert!(draws.places.iter().all(|place| place.pattern.write(&|_| Some(values[0][0].into())) == place.deployed));
    }
}

#[test]
fn a_draw_is_found_by_what_stands_before_it_when_other_text_changes() {
    let cases: [(Template, Template, bool); 5] = [
        (|[_, own]| format!("db://app:{own}@db"), |[_, own]| format!("db://app:{own}@primary"), true),
        (|[_, own]| format!("host=a token={own}"), |[_, own]| format!("host=bb\nport=1 token={own}\n"), true),
        (|[_, own]| format!("db://app:{own}@db"), |[_, own]| format!("db://ops:{own}@db"), false),
        (|[_, own]| format!("a: 1\nold_token={own}"), |[_, own]| format!("a: 1\nnewtoken={own}"), false),
        (
            |[shared, own]| format!("- user: a\n  token: {shared}\n- user: b\n  token: {own}\n"),
            |[shared, own]| format!("- user: b\n  token: {own}\n- user: a\n  token: {shared}\n"),
            true,
        ),
    ];
    for (old, new, is_found) in cases {
        let facts = facts(PLAIN, old, new);
        let draws = Draws::of(&facts);
        let found: Vec<_> =
            draws.deployed_values(&facts).into_iter().flatten().filter(|value| *value != PLAIN[0][0]).collect();
        assert_eq!(found, Vec::from_iter(is_found.then_some(PLAIN[0][1])), "{}", new(PLAIN[1]));
    }
}

#[test]
fn deployed_values_have_to_be_related_as_the_fresh_ones_are() {
    let shared: [Template; 3] =
        [|[draw, _]| format!("db://app:{draw}@db"), |[draw, _]| draw.to_uppercase(), |[draw, _]| draw[..8].to_owned()];
    let own: [Template; 3] =
        [|[_, draw]| format!("db://app:{draw}@db"), |[_, draw]| draw.to_uppercase(), |[_, draw]| draw[..8].to_owned()];
    for (shared, own) in shared.into_iter().zip(own) {
        for (old, new, verdict) in
            [(shared, shared, Verdict::Spurious), (own, own, Verdict::Spurious), (own, shared, Verdict::Real)]
        {
            assert_eq!(facts(PLAIN, old, new).judged().verdict(), verdict, "{} {}", old(PLAIN[0]), new(PLAIN[1]));
        }
    }
    assert_eq!(facts(PLAIN, shared[0], own[0]).judged().verdict(), Verdict::Real);
}

#[test]
fn a_deployed_certificate_has_to_fit_the_deployed_key_and_authority() {
    let chain = || {
        let authority = issue("ca.test", [2030, 2034], None);
        (issue("a.test", [2030, 2034], Some(&authority)), authority)
    };
    let side = |certificate: &Issued, key: &Issued, authority: &Issued| {
        secret("tls", &[("crt", &certificate.certificate), ("key", &key.key), ("ca", &authority.certificate)])
    };
    let [(own, authority), (other, other_authority), first, second] = [(); 4].map(|()| chain());
    let [first, second] = [first, second].map(|(own, authority)| side(&own, &own, &authority));
    for (old, verdict) in [
        (side(&own, &own, &authority), Verdict::Spurious),
        (side(&own, &other, &authority), Verdict::Real),
        (side(&own, &own, &other_authority), Verdict::Real),
    ] {
        assert_eq!(upgrade(&old, &first).traced(&second).judged().verdict(), verdict);
    }
}

#[test]
fn a_copy_in_another_form_belongs_with_its_draw() {
    let hexadecimal: Template = |[draw, _]| hex::encode(draw);
    assert_eq!(Draws::of(&facts(PLAIN, hexadecimal, hexadecimal)).groups(&[]), [0, 0]);

    let [old, first, second] = [(); 3].map(|()| {
        let pem = issue("a.test", [2030, 2034], None).certificate;
        let body: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
        secret("tls", &[("crt", &pem), ("xml", &format!("<x>{body}</x>"))])
    });
    assert_eq!(Draws::of(&upgrade(&old, &first).traced(&second)).groups(&[]), [0, 0]);
}

#[test]
fn a_draw_that_needs_no_escape_is_still_escaped_where_the_template_would() {
    let side = |at: usize| {
        format!(
            "---\n# Source: web/templates/a.yaml\n{}",
            secret("auth", &[("url", &format!("db://a:{}@db", PLAIN[at][0]))])
        )
    };
    for (action, expected) in [("$word | urlquery", "db://a:b%2B@db"), ("$word", "db://a:b+@db")] {
        let mut facts = upgrade(&side(0), &side(1)).traced(&side(2));
        facts.trace.as_mut().unwrap().templates =
            vec![("web/templates/a.yaml".into(), format!("url: {{{{ {action} }}}}"))];
        assert_eq!(
            Draws::of(&facts).places[0].pattern.write(&|_| Some("b+".into())),
            Some(BASE64_STANDARD.encode(expected))
        );
    }
}
