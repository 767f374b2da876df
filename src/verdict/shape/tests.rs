use base64::prelude::*;

use crate::verdict::facts::Facts;
use crate::verdict::ruling::Cause;
use crate::verdict::tests::facts::{bcrypt_of, issue, marked, secret, sha256, traced_sha256, upgrade};
use crate::verdict::trace::Function;

fn facts(sides: [&str; 3]) -> Facts {
    let [old, new, second] = sides.map(|value| secret("auth", &[("value", value)]));
    upgrade(&old, &new).traced(&second)
}

/// Takes the deployed value, the two fresh ones, and the words of the doubt, if there is to be one.
#[track_caller]
fn expect(sides: [&str; 3], doubt: &str) {
    let assessment = facts(sides).judged();
    let finding = assessment.at("value");
    let is_right = finding.is_real() != doubt.is_empty() && finding.ruling.to_string().contains(doubt);
    assert!(is_right, "{sides:?} gave: {}", finding.ruling);
}

#[test]
fn text_has_the_fixed_parts_and_the_lengths_of_the_fresh_values() {
    for (deployed, first, second, doubt) in [
        ("Qm3xT8vL", "h7KdW1nB", "u5RcJ0fA", ""),
        ("Qm3xT8v", "h7KdW1nB", "u5RcJ0fA", "another shape"),
        ("Qm3xT8vL", "h7KdW1nB", "u5RcJ0f", "another shape"),
        ("db://a:Qm3xT8vL@one", "db://a:h7KdW1nB@one", "db://a:u5RcJ0fA@one", ""),
        ("db://a:Qm3xT8vL@two", "db://a:h7KdW1nB@one", "db://a:u5RcJ0fA@one", "not generated"),
        ("Qm3xT8vL@one", "h7KdW1nB@one:5", "u5RcJ0fA@one:5", "another shape"),
        ("/v1/Qm3xT8vL", "/v1/h7KdW1nB", "/v1/u5RcJ0fA", ""),
        ("/v2/Qm3xT8vL", "/v1/h7KdW1nB", "/v1/u5RcJ0fA", "another shape"),
        ("Qm3xT8vL+v2", "h7KdW1nB+v1", "u5RcJ0fA+v1", "another shape"),
        ("productionQm3xT8vL", "productionh7KdW1nB", "productionu5RcJ0fA", ""),
        ("protectionQm3xT8vL", "productionh7KdW1nB", "productionu5RcJ0fA", "another shape"),
        ("Qm3xT8vLproductive", "h7KdW1nBproduction", "u5RcJ0fAproduction", "another shape"),
        // Two draws can agree in their first or last characters by chance.
        ("Qm3xT8vLp2Zr", "h7KdW1nB9sYe", "h7KcJ0fA6sYe", ""),
        ("Qm3xT8vLp2Z=", "h7KdW1nB9sY=", "u5RcJ0fA6gX=", ""),
        ("Qm3xT8vLp2Zr", "h7KdW1nB9sY=", "u5RcJ0fA6gX=", "another shape"),
        ("1.2.3QmxT", "1.2.3hKdW", "1.2.3uRcJ", ""),
        ("1.2.4QmxT", "1.2.3hKdW", "1.2.3uRcJ", "a version that changes"),
        ("QmxT17.1", "hKdW16.1", "uRcJ16.1", "a version that changes"),
        ("QmxT7.a", "hKdW6.a", "uRcJ6.a", ""),
        ("0f3a9c1e", "7b2d40e5", "c81f6a93", ""),
        ("Qm3xT8vL", "7b2d40e5", "c81f6a93", "other characters"),
        ("0f3a9c1e7b2d40e5c81f", "h7KdW1nB9sYeQm3xT8vL", "u5RcJ0fA6gXop2ZrE4tM", "other characters"),
        ("Qm3xT8vLp2ZrE4tM", "h7kdw1nb9syeqm3x", "u5rcj0fa6gxop2zr", "other characters"),
        ("17", "23", "48", "expiry date"),
        ("17204", "23961", "48537", ""),
    ] {
        expect([deployed, first, second], doubt);
    }
}

#[test]
fn random_punctuation_passes_between_fixed_text() {
    for (deployed, first, second, doubt) in [
        ("p#1 x!Lm9$", "A&z_09(kQe", "7Bq%w;Zr-t", ""),
        ("p#1 x!Lm9", "A&z_09(kQe", "7Bq%w;Zr-t", "another shape"),
        ("KEY=p#1 x!Lm9$\n", "KEY=A&z_09(kQe\n", "KEY=7Bq%w;Zr-t\n", ""),
        ("KEX=p#1 x!Lm9$\n", "KEY=A&z_09(kQe\n", "KEY=7Bq%w;Zr-t\n", "another shape"),
        ("p#1 x!Lm9$;two", "A&z_09(kQe;one", "7Bq%w;Zr-t;one", "another shape"),
        ("p#1 :two:x!Lm9$", "A&z_:one:09(kQe", "7Bq%:one:w;Zr-t", "another shape"),
        ("1.2.4p#1 x!Lm9$", "1.2.3A&z_09(kQe", "1.2.3bBq%w;Zr-t", "another shape"),
    ] {
        expect([deployed, first, second], doubt);
    }
}

#[test]
fn base64_is_looked_into() {
    let [first, second] = ["h7KdW1nB", "u5RcJ0fA"].map(|draw| BASE64_STANDARD.encode(format!("ops:{draw}")));
    for (deployed, doubt) in [("ops:Qm3xT8vL", ""), ("dev:Qm3xT8vL", "not generated")] {
        expect([&BASE64_STANDARD.encode(deployed), &first, &second], doubt);
    }
}

#[test]
fn the_charts_version_counts_wherever_it_stands() {
    let mut facts = facts(["QmxTvLpZ7", "hKdWnBsY8", "uRcJfAgX8"]);
    for (release, version) in [(&mut facts.deployed, "7"), (&mut facts.rendered, "8")] {
        release.as_mut().unwrap().chart.as_mut().unwrap().metadata.app_version = version.into();
    }
    assert!(facts.judged().at("value").ruling.to_string().contains("a version that changes"));
}

#[test]
fn a_time_is_that_of_the_render_and_no_expiry() {
    for (deployed, first, second, doubt) in [
        ("2030-01-02T03:04:05Z", "2030-06-15T12:00:00Z", "2029-05-11T10:58:59Z", ""),
        ("2030-01-02", "2030-06-15", "2029-05-11", ""),
        ("2030-01-02 03:04", "2030-06-15 12:00", "2029-05-11 10:58", ""),
        ("1893456000", "1907755200", "1873191539", ""),
        ("2030-01-02T03:04:05+02:00", "2030-06-15T14:00:00+02:00", "2029-05-11T12:58:59+02:00", ""),
        ("Wed, 02 Jan 2030 03:04:05 UTC", "Sat, 15 Jun 2030 12:00:00 UTC", "Fri, 11 May 2029 10:58:59 UTC", ""),
        ("Wed Jan  2 03:04:05 UTC 2030", "Sat Jun 15 12:00:00 UTC 2030", "Fri May 11 10:58:59 UTC 2029", ""),
        ("2030/01/02 03:04:05", "2030-06-15T12:00:00Z", "2029-05-11T10:58:59Z", "another shape"),
        ("2030-01-02T03:04:05Z", "2030-07-15T12:00:00Z", "2029-06-10T10:58:59Z", "may be an expiry"),
        ("2030-01-02T03:04:05Z", "2030-06-14T12:00:00Z", "2029-05-10T10:58:59Z", "may be an expiry"),
        ("2030-08-02T03:04:05Z", "2030-06-15T12:00:00Z", "2029-05-11T10:58:59Z", "still to come"),
        ("2030-06-15T15:00:00+02:00", "2030-06-15T14:00:00+02:00", "2029-05-11T12:58:59+02:00", "still to come"),
    ] {
        expect([deployed, first, second], doubt);
        assert_eq!(facts([deployed, first, second]).judged().at("value").ruling.cause(), Some(Cause::Clock));
    }
}

#[test]
fn a_hash_is_of_the_input_that_the_trace_shows() {
    let (first, second) = (bcrypt_of("right", 1), bcrypt_of("right", 2));
    let traced = marked(Function::Bcrypt, "right", &second);
    expect([&bcrypt_of("right", 3), &first, &traced], "");
    expect([&bcrypt_of("wrong", 3), &first, &traced], "another password");
    expect([&bcrypt_of("right", 3).replace("$04$", "$05$"), &first, &traced], "another shape");
    expect([&bcrypt_of("right", 3), &first, &second], "could not be traced");

    let salted =
        |salt: &str, word: &str, hash: fn(&str) -> String| format!("{salt}:{}", hash(&format!("{salt}{word}")));
    let (first, second) = (salted("h7KdW1nB", "right", sha256), salted("u5RcJ0fA", "right", traced_sha256));
    expect([&salted("Qm3xT8vL", "right", sha256), &first, &second], "");
    expect([&salted("Qm3xT8vL", "wrong", sha256), &first, &second], "other text");
}

#[test]
fn a_certificate_is_for_the_same_hosts_and_lifetime_and_has_time_left() {
    let [first, second] = [(); 2].map(|()| issue("a.test", [2030, 2034], None));
    for (deployed, doubt) in [
        (issue("a.test", [2029, 2033], None).certificate, ""),
        (issue("b.test", [2029, 2033], None).certificate, "other hosts"),
        (issue("a.test", [2029, 2035], None).certificate, "another lifetime"),
        (issue("a.test", [2026, 2030], None).certificate, "less than 30 days"),
        (first.key.clone(), "another type"),
    ] {
        expect([&deployed, &first.certificate, &second.certificate], doubt);
    }
    expect([&issue("b.test", [2029, 2033], None).key, &first.key, &second.key], "");
    let other_size = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap().serialize_pem();
    expect([&other_size, &first.key, &second.key], "another size");
}

#[test]
fn an_authority_that_two_renders_share_has_signed_the_deployed_certificate_too() {
    let [outside, other] = [(); 2].map(|()| issue("ca.test", [2020, 2040], None));
    let signed = |authority| issue("a.test", [2030, 2034], Some(authority)).certificate;
    expect([&signed(&outside), &signed(&outside), &signed(&outside)], "");
    expect([&signed(&other), &signed(&outside), &signed(&outside)], "another key or authority");
}
