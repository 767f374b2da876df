//! What scripts read from helm-diff. The expected values are those that helm-diff 3.15.11 gives, but for the masks.

use serde_json::{Value, json};

use crate::run::Run;
use crate::site::{IS_OLDEST_HELM, Site};
use crate::templates::{SCALE_TO_20, WIDGET, secret};

fn diff(site: &Site, flags: &str) -> Run {
    site.run(&format!("helm nochange diff upgrade web app --detailed-exitcode {flags}"))
}

/// Returns each entry of the first object as its path, field, change, old value and new value.
fn changes(run: Run) -> Value {
    let entries = run.exits(2).json()[0]["changes"].as_array().unwrap().clone();
    entries.iter().map(|it| json!([it["path"], it["field"], it["change"], it["oldValue"], it["newValue"]])).collect()
}

#[test]
fn structured_has_an_entry_for_each_added_leaf_and_each_index() {
    let site = Site::new();
    site.extend_container("securityContext: {runAsUser: 7}");
    site.install("");
    site.edit(
        "app/templates/workload.yaml",
        "securityContext: {runAsUser: 7}",
        "resources: {limits: {cpu: 1, memory: 1Gi}}",
    );
    site.edit("app/templates/workload.yaml", "args: [serve]", "args: [run, -v]\n          lifecycle: {}");
    let container = "spec.template.spec.containers[0]";
    let (args, limits) = (format!("{container}.args"), format!("{container}.resources.limits"));
    let expected = json!([
        [args, "0", "replace", "serve", "run"],
        [args, "1", "add", null, "-v"],
        [container, "lifecycle", "add", null, {}],
        [limits, "cpu", "add", null, 1],
        [limits, "memory", "add", null, "1Gi"],
        [container, "securityContext", "remove", {"runAsUser": 7}, null],
    ]);
    assert_eq!(changes(diff(&site, "--output structured --suppress-output-line-regex .")), expected);
}

#[test]
fn structured_masks_a_value_by_the_name_beside_it_and_still_shows_that_it_changes() {
    let site = Site::new();
    site.extend_container("env: [{name: PIN_PASSWORD, value: owl}, {name: MODE, value: day}]");
    site.install("");
    site.edit(
        "app/templates/workload.yaml",
        "{name: PIN_PASSWORD, value: owl}, {name: MODE, value: day}",
        "{name: MODE, value: day}, {name: PIN_PASSWORD, value: bat}",
    );
    let found = changes(diff(&site, "--output structured").hides("owl").hides("bat"));
    assert_eq!(found[1], json!(["spec.template.spec.containers[0].env[0]", "value", "replace", "(hidden)", "day"]));

    site.ok("helm upgrade web app");
    site.edit("app/templates/workload.yaml", "bat", "elk");
    assert_eq!(changes(diff(&site, "--output structured").hides("elk").hides("bat"))[0][1], "value");
}

#[test]
fn structured_shows_a_secret_as_its_flags_ask_and_a_renamed_object_with_all_its_changes() {
    let site = Site::new();
    site.template("secret", &secret("\"vermilion\""));
    site.install("");
    site.template("secret", &secret("\"ultramarine\""));
    for (flag, expected) in [
        ("", json!([["data", "password", "replace", "--------", "++++++++"]])),
        ("--show-secrets", json!([["data", "password", "replace", "dmVybWlsaW9u", "dWx0cmFtYXJpbmU="]])),
        ("--show-secrets-decoded", json!([["stringData", "password", "replace", "vermilion", "ultramarine"]])),
    ] {
        assert_eq!(changes(diff(&site, &format!("--output structured {flag}"))), expected);
    }
    site.template("secret", &secret("\"\""));
    assert_eq!(changes(diff(&site, "--output structured")), json!([["data", "password", "replace", "--------", ""]]));
    diff(&site, "").says("+   password: \"\"");
    site.template("secret", &secret("\"vermilion\""));
    site.edit("app/templates/config.yaml", "name: {{ .Chart.Name }}", "name: renamed");
    let expected =
        json!([["data", "level", "replace", "info", "debug"], ["metadata", "name", "replace", "app", "renamed"]]);
    assert_eq!(changes(diff(&site, "--output structured --find-renames 0.5 --set level=debug")), expected);
}

#[test]
fn dyff_shows_every_line_of_a_long_value() {
    let site = Site::new();
    let text =
        "{{ $all := . }}text: \"{{ range until 60 }}{{ repeat 200 `x` }} {{ . }} {{ $all.Values.level }}\\n{{ end }}\"";
    site.edit("app/templates/config.yaml", "level: {{ .Values.level | quote }}", text);
    site.install("");
    diff(&site, "--output dyff --set level=debug").exits(2).says(" 59 info").says(" 59 debug").does_not_say("-o json");
}

#[test]
fn a_missing_release_has_helms_words_and_revision_0_is_the_newest() {
    let site = Site::installed();
    for words in
        ["upgrade absent app", "revision absent 1", "revision web 9", "rollback absent 1", "release web absent"]
    {
        site.run(&format!("helm nochange diff {words}")).exits(1).says("Error: release: not found");
    }
    site.ok("helm upgrade web app --set tag=3");
    site.ok("helm nochange diff revision web 0").prints("");
    site.ok("helm nochange diff revision web 0 1").says("-           image: example.test/app:3");
    site.ok("helm nochange diff rollback web 0").prints("").says("the one before");
}

#[test]
fn two_releases_are_headed_by_their_templates() {
    let site = Site::new();
    site.template(
        "config",
        &format!(
            "{}---\n{}",
            site.read("app/templates/config.yaml"),
            WIDGET.replace("1}", "{{ len .Values.level }} }")
        ),
    );
    site.ok("helm install web app; helm install web app -n $HELM_NAMESPACE-b --create-namespace --set level=debug");
    site.ok("helm nochange diff release web $HELM_NAMESPACE-b/web --output simple").prints(
        "app/templates/config.yaml to be changed.\napp/templates/config.yaml 2 to be changed.\n\
         Plan: 0 to add, 2 to change, 0 to destroy, 0 to change ownership.\n",
    );
}

#[test]
fn an_object_that_is_taken_over_shows_its_two_owners() {
    let site = Site::installed();
    site.ok("kubectl create configmap found; kubectl annotate configmap found meta.helm.sh/release-{name=other,namespace=shop}");
    site.template("found", "{apiVersion: v1, kind: ConfigMap, metadata: {name: found}}");
    let owners = format!("changed ownership:\n- shop/other\n+ {}/web\n", site.namespace);
    diff(&site, "--take-ownership").says(if *IS_OLDEST_HELM { "unknown flag" } else { &owners });
}

#[test]
fn a_client_dry_run_reads_nothing_and_serves_no_review() {
    let site = Site::installed();
    let guard = site.intercept_helm("[[ $1 == template && $* != *--dry-run* ]] || exit 1");
    let run =
        site.ok(&format!("{guard} helm nochange diff upgrade web app --dry-run --kube-as-user nobody --output simple"));
    run.says("Plan: 2 to add, 0 to change").says("reads nothing");
    diff(&site, "--set tag=3 --report review.jsonl").exits(2);
    diff(&site, "--set tag=3 --dry-run=client --reviewed review.jsonl").exits(1).says("cannot compare");
}

#[test]
fn capabilities_that_differ_from_the_clusters_get_a_warning() {
    let site = Site::installed();
    let version = site.ok("kubectl get --raw /version").json()["gitVersion"].as_str().unwrap().replace('v', "");
    for flag in ["", "--disable-validation"] {
        diff(&site, &format!("{flag} --kube-version {version} -a apps/v1 -a v1/Pod")).exits(0).does_not_say("warning");
        let run = diff(&site, &format!("{flag} --kube-version 1.20.0 -a apps/v1,absent.example/v1")).exits(0);
        run.says("--kube-version is 1.20.0, but").says("--api-versions names absent.example/v1, which");
    }
}

#[test]
fn what_plain_helm_does_beside_the_real_change_is_listed() {
    let site = Site::installed();
    site.ok(&format!("helm nochange shim install; {SCALE_TO_20}"));
    site.bump("app");
    site.template("widget", WIDGET);
    let run = site.ok("helm diff upgrade web app --three-way-merge").says("app, Deployment (apps) has changed:");
    run.says("-   replicas: 20\n+   replicas: 2\n").says("+         helm.sh/chart: app-1.0.1").says("(20 -> 2)");
}

#[test]
fn after_a_failed_upgrade_the_way_back_is_shown() {
    let site = Site::installed();
    site.run("helm upgrade web app --set tag=broken --wait --timeout 1s").exits(1);
    let found = changes(diff(&site, "--reset-values --output structured"));
    assert_eq!([&found[0][3], &found[0][4]], ["example.test/app:broken", "example.test/app:2.0.0"]);
}

#[test]
fn a_real_diff_opens_with_the_charts_and_the_counts() {
    let site = Site::new();
    site.template("secret", &secret(".Values.password"));
    site.install("--set password=brisk-heron-63");
    site.ok("cp -R app first");
    site.bump("app");
    let first_line = |run: Run| run.stdout.lines().next().unwrap_or_default().to_owned();
    let expected = "nochange: chart app-1.0.0 -> app-1.0.1: 2 changed objects, 1 restart, 1 changed credential";
    for flags in ["", "--output dyff", "--render template"] {
        assert_eq!(first_line(diff(&site, &format!("--set password=calm-ibis-19,tag=3 {flags}"))), expected);
    }
    site.edit("app/values.yaml", "info", "warn");
    let local = site.ok("helm nochange diff local first app --set password=a");
    assert!(first_line(local).starts_with("nochange: chart app-1.0.0 -> app-1.0.1: "));
    // The label is no change, and stands as the upgrade will leave it.
    diff(&site, "").says("\n      helm.sh/chart: app-1.0.1\n  data:");
}

#[test]
fn a_secrets_key_is_a_credential_only_if_a_secret_part_changes() {
    let site = Site::new();
    let file = r#"{apiVersion: v1, kind: Secret, metadata: {name: agent}, stringData: {
        agent.yaml: "log_level: {{ .Values.level }}\npassword: {{ .Values.a }}", word: "{{ .Values.token }}" }}"#;
    site.template("agent", file);
    site.install("--set a=brisk-heron-63,token=walrus");
    for (setting, expected) in [
        ("level=debug", "0 changed credentials"),
        ("a=calm-ibis-19", "1 changed credential"),
        ("token=narwhal", "1 changed credential"),
    ] {
        diff(&site, &format!("--reuse-values --set {setting}")).exits(2).says(expected).hides("log_level");
    }
}
