//! `lint`, with no cluster.

use crate::run::Run;
use crate::site::Site;
use crate::templates::{CONFIG_CHECKSUM, SECRET_CHECKSUM, drawn_secret, kept_secret};

fn lint(site: &Site, flags: &str) -> Run {
    site.run(&format!("KUBECONFIG=/dev/null helm nochange lint app {flags}"))
}

fn site_with_steady_pods() -> Site {
    let site = Site::new();
    site.edit("app/templates/workload.yaml", "{{- include \"labels\" . | nindent 8 }}", "app: app");
    site
}

#[test]
fn a_version_that_stays_out_of_pod_templates_is_clean() {
    lint(&site_with_steady_pods(), "").exits(0).says("clean");
}

#[test]
fn what_a_version_bump_would_restart_is_named_with_its_file_and_fix() {
    let site = Site::new();
    site.annotate_pods(CONFIG_CHECKSUM);
    let run = lint(&site, "-o json").exits(2);
    for (path, fix) in
        [("checksum/config", "hash the object's data"), ("[\"helm.sh/chart\"]", "keep version labels out")]
    {
        let finding = run.finding(path);
        assert_eq!([&finding["rule"], &finding["template"]], ["version-bump", "app/templates/workload.yaml"]);
        assert!(finding["fix"].as_str().unwrap().contains(fix));
    }
}

#[test]
fn a_drawn_value_is_found_unless_values_or_lookup_keep_it() {
    let site = site_with_steady_pods();
    site.template("secret", &drawn_secret());
    lint(&site, "").exits(2).says("Differs on every render").says("Secret/app data.password");
    lint(&site, "--set password=given").exits(0);

    site.template("secret", &kept_secret());
    lint(&site, "").exits(0);
    site.annotate_pods(SECRET_CHECKSUM);
    lint(&site, "-o markdown").exits(2).says("first upgrade after an install");
}

#[test]
fn a_chart_that_does_not_render_is_an_error() {
    let site = Site::new();
    lint(&site, "--output-dir out").exits(1).says("--output-dir");
    site.template("broken", "{{ required \"a host is needed\" .Values.host }}");
    lint(&site, "").exits(1).says("a host is needed");
}

#[test]
fn the_report_goes_to_a_file_or_alone_to_standard_output() {
    let site = Site::new();
    site.run("helm nochange lint app --report lint.md").exits(2);
    assert!(site.read("lint.md").starts_with("### 1 finding"));
    assert_eq!(site.run("helm nochange lint app --report -").says("1 finding").json()["schemaVersion"], 1);
    assert!(!site.path("-").exists());
}

#[test]
fn a_version_in_a_field_that_cannot_change_is_found() {
    let site = site_with_steady_pods();
    site.template("service", "{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{port: 80}], selector: {chart: app-{{ .Chart.Version }} }}}");
    lint(&site, "").exits(0);
    site.template(
        "store",
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: store}, spec: {
        selector: {matchLabels: &labels {app.kubernetes.io/version: v1}},
        template: {metadata: {labels: *labels}, spec: {containers: [{name: main, image: 'store:1'}]}},
        volumeClaimTemplates: [{metadata: {name: disk, labels: {helm.sh/chart: app-{{ .Chart.Version }} }},
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}",
    );
    let run = lint(&site, "-o json").exits(2);
    for path in ["matchLabels[\"app.kubernetes.io/version\"]", "labels[\"helm.sh/chart\"]"] {
        assert_eq!(run.finding(path)["rule"], "immutable-version");
    }
    site.install("");
    site.bump("app");
    site.run("helm upgrade web app").exits(1).says("updates to statefulset spec");
}
