//! Checksums and regenerated values, through real traced renders. Each excuse has its look-alike.

use crate::site::Site;
use crate::templates::{CONFIG_CHECKSUM, RANDOM_RESTART, SECRET_CHECKSUM, drawn_secret, kept_secret, secret};

const CONFIG: &str = r#"(include (print .Template.BasePath "/config.yaml") .)"#;

#[test]
fn a_checksum_is_proved_piped_or_called_whole_or_cut() {
    let site = Site::new();
    for (key, call) in [
        ("piped", "print \"salt\" TEXT | sha256sum"),
        ("called", "sha256sum (print \"salt\" TEXT)"),
        ("sha1", "print \"salt\" TEXT | sha1sum"),
        ("cut", "print \"salt\" TEXT | sha256sum | trunc 7"),
        ("cut-by-call", "trunc 10 (sha1sum TEXT)"),
        ("substring", "TEXT | sha256sum | substr 0 6"),
    ] {
        site.annotate_pods(&format!("{key}: {{{{ {} | quote }}}}", call.replace("TEXT", CONFIG)));
    }
    site.install("");
    site.bump("app");
    site.skips("").says("checksums of unchanged data");
    site.check("--set level=debug --reset-values").exits(2);
}

#[test]
fn a_checksum_in_a_template_string_of_the_values_is_proved() {
    let site = Site::new();
    site.edit("app/values.yaml", "level:", &format!("digest: '{{{{ print \"salt\" {CONFIG} | sha256sum }}}}'\nlevel:"));
    site.annotate_pods("digest: {{ tpl .Values.digest . }}");
    site.install("");
    site.bump("app");
    site.skips("").says("checksums of unchanged data");
}

#[test]
fn a_checksum_that_also_covers_an_outside_object_is_excused_only_while_that_stays() {
    let site = Site::new();
    site.ok("kubectl create configmap routes --from-literal to=a");
    let outside = r#"(lookup "v1" "ConfigMap" .Release.Namespace "routes").data"#;
    site.annotate_pods(&format!("checksum/config: {{{{ print {CONFIG} \"\\n# \" {outside} | sha256sum }}}}"));
    site.install("");
    site.bump("app");
    site.skips("");
    site.ok(r#"kubectl patch configmap routes -p '{"data": {"to": "b"}}'"#);
    site.upgrades("");
}

#[test]
fn a_password_drawn_twice_at_the_install_restarts_nothing() {
    let site = Site::new();
    site.template("secret", &kept_secret());
    site.annotate_pods(SECRET_CHECKSUM);
    site.install("");
    site.skips("");
    site.ok("kubectl delete secret app");
    site.upgrades("--no-drift");
}

#[test]
fn a_drawn_password_is_excused_until_its_chart_or_values_change() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.annotate_pods(SECRET_CHECKSUM);
    site.install("");
    let password = site.live("secret/app", ".data.password");
    site.skips("").says("generated values");
    site.skips("--no-drift");
    assert_eq!(site.live("secret/app", ".data.password"), password);

    site.check("--reset-values --set password=abcdefghijklmnopqrstuvwx").exits(2);
    site.edit("app/templates/secret.yaml", "randAlphaNum", "randNumeric");
    site.check("").exits(2);
}

/// One password of 24 letters and digits in 70 has no digit, so the chart's call alone does not settle these two.
#[test]
fn another_alphabet_is_real_unless_the_new_call_could_have_drawn_the_deployed_value() {
    let site = Site::new();
    site.template("secret", &secret("randAlpha 24"));
    site.install("");
    site.template("secret", &secret("randAlphaNum 24"));
    site.skips("").says("generated values");

    site.template("secret", &secret("print (randAlpha 23) (randNumeric 1)"));
    site.adds(1, "helm upgrade web app");
    site.template("secret", &secret("randAlpha 24"));
    site.check("").exits(2);
}

#[test]
fn a_plain_upgrade_warns_of_the_password_that_it_replaces() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    let warning = "also replaces generated values, in data.password of Secret/app";
    site.check("--keep=false --set tag=3").exits(2).says(warning);
    site.upgrades("--keep=false --set tag=3").says(warning);
}

/// The record holds no subcharts, so there the shape of the value is all the evidence.
#[test]
fn in_a_subchart_a_regenerated_value_of_another_shape_is_real() {
    let certificate = |arguments| format!("(genSelfSignedCert {arguments}).Cert");
    let cases = [
        ("randAlphaNum 24".to_owned(), "randAlphaNum 25".to_owned()),
        ("randAscii 40".into(), "randAscii 41".into()),
        ("print \"ONE=\" (randAscii 40)".into(), "print \"TWO=\" (randAscii 40)".into()),
        ("uuidv4".into(), "randAlphaNum 36".into()),
        ("print \"1.2.3\" (randAlpha 16)".into(), "print \"1.2.4\" (randAlpha 16)".into()),
        ("print (randAlpha 16) \"16.1\"".into(), "print (randAlpha 16) \"17.1\"".into()),
        ("print \"1.2.3\" (randAlpha 1) (randAscii 40)".into(), "print \"1.2.4\" (randAlpha 1) (randAscii 40)".into()),
        ("print \"db://a:\" (randAlphaNum 16) \"@one\"".into(), "print \"db://a:\" (randAlphaNum 16) \"@two\"".into()),
        ("htpasswd \"ops\" \"first\"".into(), "htpasswd \"ops\" \"other\"".into()),
        ("bcrypt \"first\"".into(), "bcrypt \"other\"".into()),
        ("genPrivateKey \"ecdsa\"".into(), "genPrivateKey \"ed25519\"".into()),
        (certificate("\"a\" nil (list \"a.test\") 365"), certificate("\"a\" nil (list \"b.test\") 365")),
        (certificate("\"a\" nil nil 365"), certificate("\"b\" nil nil 365")),
        (certificate("\"a\" nil nil 365"), certificate("\"a\" nil nil 730")),
        ("now | date \"2006-01-02T15:04:05.000Z\"".into(), "now | date \"2006/01/02 15:04:05.000\"".into()),
    ];
    let site = Site::new();
    site.copy_chart("app/charts/db");
    let write = |expressions: Vec<&String>| {
        let data = expressions
            .iter()
            .enumerate()
            .map(|(at, expression)| format!("  case{at}: {{{{ {expression} | b64enc }}}}\n"));
        site.write("app/charts/db/templates/secret.yaml", &(secret("\"fixed\"") + &data.collect::<String>()));
    };
    write(cases.iter().map(|(deployed, _)| deployed).collect());
    site.install("");
    site.check("").exits(0);

    write(cases.iter().map(|(_, changed)| changed).collect());
    let report = site.explain("-o json");
    for (at, case) in cases.iter().enumerate() {
        assert_eq!(report.finding(&format!("case{at}"))["real"], true, "{case:?}");
    }
}

#[test]
fn a_version_that_runs_into_a_random_string_is_real_once_it_changes() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    site.bump("app");
    site.check("").exits(0);

    site.template("secret", &secret("print .Chart.Version (randAlpha 16)"));
    site.upgrades("--renew Secret/app");
    site.check("").exits(0);
    site.bump("app");
    site.check("").exits(2).says("data.password");

    site.template("secret", &secret("print (randAlpha 16) .Chart.AppVersion"));
    site.upgrades("--renew Secret/app");
    site.edit("app/Chart.yaml", "2.0.0", "build7");
    site.upgrades("--renew Secret/app");
    site.edit("app/Chart.yaml", "build7", "build8");
    site.check("").exits(2).says("data.password");
}

#[test]
fn what_expires_is_renewed() {
    for (expression, reason) in [
        ("(genSelfSignedCert \"a\" nil nil 20).Cert", "less than 30 days"),
        ("now | dateModify \"720h\" | date \"2006-01-02T15:04:05.000Z\"", "holds the time"),
        (
            r#"dict "ex" (now | dateModify "1h" | unixEpoch) "id" (randAlpha 9) | toJson | b64enc | trimAll "=""#,
            "data.password: (hidden) -> ",
        ),
    ] {
        let site = Site::new();
        site.template("secret", &secret(expression));
        site.install("");
        // Within the second of the install, an expiry in whole seconds has not moved, and a skip is right.
        std::thread::sleep(std::time::Duration::from_secs(1));
        site.check("").exits(2).says(reason);
    }
}

#[test]
fn a_generated_ca_bundle_and_a_test_hooks_random_name_are_excused() {
    let site = Site::new();
    site.template("widget", "{apiVersion: tests.example/v1, kind: Widget, metadata: {name: a}, spec: {caBundle: {{ (genCA \"ca\" 365).Cert | b64enc }} }}");
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: t-{{ randAlpha 8 | lower }}, annotations: {helm.sh/hook: test}}, spec: {containers: [{name: t, image: probe}]}}";
    site.template("test", pod);
    site.install("");
    site.skips("").says("spec.caBundle").says("metadata.name");

    site.edit("app/templates/widget.yaml", "caBundle", "anchor");
    site.upgrades("");
    site.check("").exits(2);
}

#[test]
fn a_chart_that_asks_for_a_restart_gets_it() {
    for annotation in
        [RANDOM_RESTART, "checksum/any: {{ randAlphaNum 9 | sha256sum }}", "at: '{{ now | date \"15:04:05.000\" }}'"]
    {
        let site = Site::new();
        site.annotate_pods(annotation);
        site.install("");
        site.upgrades("");
    }
}

#[test]
fn a_copy_that_does_not_render_gives_no_proof_and_no_error() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.annotate_pods(CONFIG_CHECKSUM);
    site.install("");
    let refuses_the_copy =
        site.intercept_helm("[[ $* == */helm-nochange-*/chart* ]] && { echo \"no room: $*\" >&2; exit 1; }");
    let check = site.run(&format!("{refuses_the_copy} helm nochange check web app")).exits(2);
    check.says("the copy did not render").says("no room").hides("/helm-nochange-");
}

#[test]
fn a_generated_value_is_real_once_the_outside_input_behind_it_changes() {
    let outside = |key: &str| format!(r#"((lookup "v1" "Secret" .Release.Namespace "outside").data.{key})"#);
    let authority = format!("(buildCustomCert {} {})", outside("crt"), outside("key"));
    let cases = [
        format!("(genSignedCert \"a\" nil nil 365 {authority}).Cert"),
        format!("print $salt \":\" (print $salt {} | sha256sum)", outside("word")),
        format!("encryptAES \"key\" {}", outside("word")),
    ];
    let site = Site::new();
    let data = cases.iter().enumerate().map(|(at, case)| format!("  case{at}: {{{{ {case} | b64enc }}}}\n"));
    site.template(
        "secret",
        &format!("{{{{ $salt := randAlphaNum 12 }}}}\n{}{}", secret("\"fixed\""), data.collect::<String>()),
    );
    let real_after = |word: &str, step: &str| {
        site.ok(&format!(
            "openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=outside -days 900 -out crt -keyout key
             kubectl delete secret outside --ignore-not-found
             kubectl create secret generic outside --from-file crt --from-file key --from-literal word={word}; {step}"
        ));
        let report = site.explain("-o json");
        [0, 1, 2].map(|at| report.finding(&format!("case{at}"))["real"] == true)
    };
    assert_eq!(real_after("first", "helm install web app"), [false, false, true]);
    assert_eq!(real_after("other", ""), [true, true, true]);
}

#[test]
fn a_drawn_password_is_excused_inside_a_file_and_beside_its_own_hash() {
    let site = Site::new();
    let more = "  users: {{ htpasswd \"ops\" $password | b64enc }}\n  env: {{ print \"KEY=\" (randAscii 40) \"\\n\" | b64enc }}\n";
    site.template("secret", &format!("{{{{ $password := randAlphaNum 20 }}}}\n{}{more}", secret("$password")));
    site.install("");
    site.skips("");
}

#[test]
fn a_drawn_value_is_spurious_however_the_values_come_and_a_hash_in_a_charts_file_is_traced() {
    let site = Site::new();
    site.write("app/users", r#"{{ htpasswd "admin" .Values.word }}"#);
    site.template("secret", &format!("{}  users: {{{{ tpl (.Files.Get \"users\") . | b64enc }}}}\n", drawn_secret()));
    site.write("values.yaml", "word: amber-otter-51");
    site.install("-f values.yaml");
    site.skips("--reuse-values");
    site.adds(1, "helm upgrade web app --reuse-values");
    site.skips("-f values.yaml");
    site.check("--set word=brisk-heron-63").exits(2);
}
