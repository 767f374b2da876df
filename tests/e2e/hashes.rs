//! Hashes that a chart reshapes, or whose function is not traced, look like random strings and are not.

use crate::site::Site;

const RESHAPED: [&str; 9] = [
    "print $salt (print $salt $word | sha256sum) | b64enc",
    "htpasswd \"ops\" $word | replace \"$\" \"$$\"",
    "print $salt $word | sha256sum | upper",
    "print $salt $word | sha256sum | substr 8 40",
    "print $salt $word | sha256sum | b64enc | trunc 32",
    "print $salt $word | sha512sum",
    "derivePassword 1 \"maximum\" $word $salt \"site\"",
    "print ($salt | upper) $word | sha256sum",
    "print $short \":\" (print $short $word | sha256sum)",
];

/// A Secret for each expression, once on the key's line and once in a block below it.
fn installed(expressions: &[&str], word: &str) -> Site {
    let site = Site::new();
    for (at, expression) in expressions.iter().enumerate() {
        for (form, value) in
            [("line", format!("{{{{ {expression} | quote }}}}")), ("block", format!("|\n    {{{{ {expression} }}}}"))]
        {
            let draws =
                format!("{{{{ $word := {word} }}}}{{{{ $salt := randAlphaNum 12 }}}}{{{{ $short := randAlpha 4 }}}}");
            let head = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {form}-{at}}}");
            site.template(
                &format!("{form}-{at}"),
                &format!("{draws}\n{head}\nstringData:\n  hash: {value}\n  salt: {{{{ $salt | quote }}}}\n"),
            );
        }
    }
    site.write("app/word", "amber-otter-51");
    site.install("--set word=amber-otter-51");
    site
}

fn objects(entries: &serde_json::Value, is_wanted: impl Fn(&serde_json::Value) -> bool) -> usize {
    entries.as_array().unwrap().iter().filter(|entry| entry["path"] == "data.hash" && is_wanted(entry)).count()
}

#[test]
fn a_password_that_changes_behind_a_hash_is_real_and_is_not_kept() {
    let site = installed(&RESHAPED, ".Files.Get \"word\"");
    site.write("app/word", "coral-finch-72");
    let findings = site.explain("-o json").json()["findings"].take();
    assert_eq!(objects(&findings, |finding| finding["real"] == true), 2 * RESHAPED.len(), "{findings:#}");
    let kept = site.check("--keep -o json").exits(2).json()["kept"].take();
    assert_eq!(objects(&kept, |field| !field["object"].as_str().unwrap().ends_with("-8")), 0, "{kept:#}");
}

#[test]
fn such_a_hash_is_kept_while_its_values_stay() {
    let site = installed(&RESHAPED[..6], ".Values.word");
    let kept =
        |flags: &str| site.check(&format!("--keep --reuse-values -o json {flags}")).exits(2).json()["kept"].take();
    assert_eq!(objects(&kept("--set word=coral-finch-72"), |_| true), 0);
    assert!(objects(&kept("--set tag=3"), |_| true) >= 8);
    site.check("--renew Deployment/app").exits(1).says("generates no value");
}

#[test]
fn a_hash_of_a_draw_alone_and_a_verified_one_are_excused() {
    let plain = [
        "randAlphaNum 20 | sha256sum | upper",
        "sha512sum (randAlphaNum 20)",
        "print $salt $word | sha256sum",
        RESHAPED[8],
    ];
    installed(&plain, ".Values.word").check("").exits(0);
}
