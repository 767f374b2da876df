//! Reports name the true cause, and lead with what the user changed.

use crate::site::Site;
use crate::templates::{SECRET_CHECKSUM, WIDGET, drawn_secret};

#[test]
fn the_users_change_comes_before_what_rides_along_and_a_certificate_gets_one_warning() {
    let site = Site::new();
    site.template(
        "secret",
        "{{ $pair := genSelfSignedCert \"app\" nil nil 365 }}\n\
         {apiVersion: v1, kind: Secret, metadata: {name: tls}, data: {\n\
         crt: {{ b64enc $pair.Cert }}, key: {{ b64enc $pair.Key }}, ca: {{ b64enc $pair.Cert }} }}",
    );
    site.annotate_pods(SECRET_CHECKSUM);
    site.install("");
    let run =
        site.check("--keep=false --set level=debug").says("needed for 1 object, and generates new values for 2 more");
    assert!(run.stdout.find("ConfigMap/app") < run.stdout.find("Secret/tls"), "{}", run.stdout);
    assert_eq!(site.check("--keep=false --set level=debug -o json").json()["warnings"].as_array().unwrap().len(), 1);
}

#[test]
fn the_value_of_a_hook_that_only_an_install_runs_is_not_said_to_be_replaced() {
    let site = Site::new();
    site.template(
        "secret",
        &drawn_secret().replace("metadata:", "metadata:\n  annotations: {helm.sh/hook: pre-install}"),
    );
    site.install("");
    site.check("--set level=debug").exits(2).does_not_say("replaces");
}

#[test]
fn values_that_add_an_object_are_not_said_to_make_no_difference() {
    let site = Site::new();
    site.template("widget", &format!("{{{{ if .Values.widget }}}}\n{WIDGET}{{{{ end }}}}"));
    site.install("");
    site.check("--set widget=true").exits(2).does_not_say("no real difference");
}

#[test]
fn the_clock_and_the_charts_version_are_named_as_causes() {
    let site = Site::new();
    site.extend_container(
        r#"env: [{name: SCHEDULE, value: "{{ now | date "05.000000" }} 3 * * *"}, {name: CHART, value: "app {{ .Chart.Version }}"}]"#,
    );
    site.install("");
    site.bump("app");
    let run = site.explain("-o json");
    assert_eq!(
        [&run.finding("SCHEDULE].value")["cause"], &run.finding("CHART].value")["cause"]],
        ["clock", "chart-version"]
    );
}
