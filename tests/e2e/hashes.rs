//! Hashes that a chart reshapes, or that the checksum rule does not know, look like random strings and are not.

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
fn a_password_that_changes_behind_a_hash_is_real() {
    let site = installed(&RESHAPED, ".Files.Get \"word\"");
    site.write("app/word", "coral-finch-72");
    let findings = site.explain("-o json").json()["findings"].take();
    assert_eq!(objects(&findings, |finding| finding["real"] == true), 2 * RESHAPED.len(), "{findings:#}");
}

#[test]
fn the_chart_computes_such_a_hash_again_from_the_kept_salt() {
    let site = installed(&RESHAPED[..6], ".Values.word");
    let all = |key: &str| site.live("secrets -l owner!=helm", &format!(".items[*].data.{key}"));
    let (salts, hashes) = (all("salt"), all("hash"));
    site.upgrades("--reuse-values --set tag=3");
    assert_eq!((all("salt"), all("hash")), (salts.clone(), hashes.clone()));

    site.upgrades("--reuse-values --set word=coral-finch-72");
    assert_eq!(all("salt"), salts);
    assert!(all("hash").split(' ').zip(hashes.split(' ')).all(|(now, before)| now != before));
    let salt = site.secret("line-5", "salt");
    site.ok(&format!("printf {salt}coral-finch-72 | sha512sum")).says(&site.secret("line-5", "hash"));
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

#[test]
fn line_endings_alone_move_no_checksum_of_the_charts_own_text() {
    let site = Site::new();
    site.write("app/run.sh", "set -e\nserve\n");
    site.template("script", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: script}\ndata:\n  run.sh: |{{ .Files.Get \"run.sh\" | nindent 4 }}");
    site.annotate_pods(crate::templates::CONFIG_CHECKSUM);
    site.annotate_pods("checksum/script: {{ .Files.Get \"run.sh\" | sha256sum }}");
    site.annotate_pods(
        "checksum/outside: {{ (lookup \"v1\" \"ConfigMap\" .Release.Namespace \"outside\").data.a | sha256sum }}",
    );
    site.ok("kubectl create configmap outside --from-literal a=$'one\\r\\ntwo'");
    site.install("");
    let data = || site.live("configmap/app configmap/script", "..data");
    let before = data();
    for (old, new) in [("\n", "\r\n"), ("\r\n", "\n")] {
        ["app/run.sh", "app/templates/config.yaml"].iter().for_each(|file| site.edit(file, old, new));
        site.skips("").says("checksum/config").says("checksum/script");
        site.ok("helm upgrade web app");
        assert_eq!(data(), before);
    }
    site.ok(r#"kubectl patch configmap outside -p '{"data": {"a": "one\ntwo"}}'"#);
    site.check("").exits(2).says("checksum/outside");
}
