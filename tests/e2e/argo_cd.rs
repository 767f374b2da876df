//! `pin --for argocd`. A sync is `helm template` and `kubectl apply`, which write no release record.

use serde_json::json;

use crate::keep::generating;
use crate::site::Site;
use crate::templates::{kept_secret, secret};

fn sync(site: &Site, flags: &str) {
    site.ok(&format!("helm template web app --api-versions tests.example/v1/Widget {flags} | kubectl apply -f -"));
}

#[test]
fn a_password_that_lookup_would_keep_is_pinned_from_the_live_secret() {
    let site = generating(Site::new());
    let found = r#"lookup "v1" "Secret" .Release.Namespace "app" | dig "data" "password" "" | b64dec"#;
    site.template(
        "secret",
        &secret(&format!("and .Values.reuse ({found}) | default .Values.password | default (randAlpha 24)")),
    );
    let hook = r#"{{- if .Capabilities.APIVersions.Has "tests.example/v1/Widget" }}
{apiVersion: v1, kind: Secret, metadata: {name: once, annotations: {helm.sh/hook: pre-install}},
 stringData: {token: {{ .Values.token | default (randAlpha 24) }} }}
{{- end }}"#;
    site.template("once", hook);
    site.write("app/values.yaml", "{tag: '2', level: info, reuse: false, password: '', token: ''}");
    site.run("helm nochange pin web app --for argocd").exits(1).says("none of the chart's objects");
    sync(&site, "");
    let secrets = || [site.secret("app", "password"), site.secret("once", "token")];
    let deployed = secrets();
    site.ok("helm nochange pin web app --for argocd --to pins.yaml").says("pins 2 of 2").hides(&deployed[0]);
    site.ok("cat pins.yaml").hides("reuse");
    sync(&site, "-f pins.yaml");
    site.ok("helm template web app -f pins.yaml | kubectl diff -f -");
    assert_eq!(secrets(), deployed);
}

#[test]
fn what_no_key_pins_is_ignored_under_both_of_its_names() {
    let site = generating(Site::new());
    site.template("secret", &kept_secret());
    sync(&site, "");
    let report = site.ok("helm nochange pin web app --for argocd -o json").json();
    let snippet: serde_json::Value = yaml_serde::from_str(report["snippets"][0]["text"].as_str().unwrap()).unwrap();
    let pointers = |at: usize| &snippet["spec"]["ignoreDifferences"][at]["jsonPointers"];
    assert_eq!(pointers(0), &json!(["/data/password", "/stringData/password"]));
    assert_eq!(pointers(1), &json!(["/spec/template/metadata/annotations/checksum~1secret"]));
    assert_eq!(snippet["spec"]["syncPolicy"]["syncOptions"], json!(["RespectIgnoreDifferences=true"]));
}
