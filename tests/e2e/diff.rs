//! helm-diff's interface.

use serde_json::json;

use crate::run::Run;
use crate::site::{IS_OLDEST_HELM, Site};
use crate::templates::{CONFIG_CHECKSUM, UPGRADE_HOOK, WIDGET, drawn_secret, secret};

fn diff(site: &Site, flags: &str) -> Run {
    site.run(&format!("helm nochange diff upgrade web app --detailed-exitcode {flags}"))
}

/// The Deployment changes, the ConfigMap goes, and a Secret comes.
fn site_with_three_changes() -> Site {
    let site = Site::installed();
    site.edit("app/values.yaml", "2.0.0", "3.0.0");
    site.ok("rm app/templates/config.yaml");
    site.template("secret", &secret("\"brisk-heron-63\""));
    site
}

#[test]
fn a_spurious_upgrade_prints_nothing_and_a_real_one_leaves_the_noise_out() {
    let site = Site::new();
    site.annotate_pods(CONFIG_CHECKSUM);
    site.install("");
    site.bump("app");
    diff(&site, "").exits(0).prints("").says("version labels");
    diff(&site, "--strict").exits(2).says("+     helm.sh/chart: app-1.0.1");

    let run = diff(&site, "--set tag=3 -C 0").exits(2).says("Error: identified at least one change");
    let changed: Vec<_> = run.stdout.lines().filter(|line| line.starts_with(['+', '-'])).collect();
    assert_eq!(changed, ["-           image: example.test/app:2.0.0", "+           image: example.test/app:3"]);
    run.says("\n...\n").says("not shown: version labels");
    site.ok("helm nochange diff upgrade web app --set tag=3");
}

#[test]
fn each_format_has_helm_diffs_headers_and_keys() {
    let site = site_with_three_changes();
    let namespace = &site.namespace;
    let [changed, removed, added] =
        ["Deployment (apps)", "ConfigMap (v1)", "Secret (v1)"].map(|kind| format!("{namespace}, app, {kind}"));
    let run = diff(&site, "").exits(2).hides("brisk-heron-63").says("+   password: ++++++++");
    let headers: Vec<_> = run.stdout.lines().filter(|line| line.starts_with(namespace)).collect();
    assert_eq!(
        headers,
        [format!("{changed} has changed:"), format!("{removed} has been removed:"), format!("{added} has been added:")]
    );

    let plan = "Plan: 1 to add, 1 to change, 1 to destroy, 0 to change ownership.";
    diff(&site, "--output simple")
        .prints(&format!("{changed} to be changed.\n{removed} to be removed.\n{added} to be added.\n{plan}\n"));
    let rows = site.ok("HELM_DIFF_OUTPUT=json helm nochange diff upgrade web app").json();
    assert_eq!(
        rows[0],
        json!({"api": "apps", "kind": "Deployment", "namespace": namespace, "name": "app", "change": "MODIFY"})
    );
    assert_eq!(diff(&site, "--output template").json(), rows);

    let change = json!({"path": "spec.template.spec.containers[0]", "field": "image", "change": "replace",
        "oldValue": "example.test/app:2.0.0", "newValue": "example.test/app:3.0.0"});
    let entries = diff(&site, "--output structured").json();
    assert_eq!(
        [&entries[0]["changes"][0], &entries[1]["resourceStatus"]],
        [&change, &json!({"oldExists": true, "newExists": false})]
    );

    site.write(
        "list.tpl",
        "{{ range $at, $row := . }}{{ $row.Change }} {{ $row.Kind }}{{ if not (last $at $) }}, {{ end }}{{ end }}",
    );
    site.ok("HELM_DIFF_TPL=list.tpl helm nochange diff upgrade web app --output template")
        .prints("MODIFY Deployment, REMOVE ConfigMap, ADD Secret\n");
    diff(&site, "--output dyff").exits(2).says("containers[name=main].image");
}

#[test]
fn flags_that_hide_or_colour_output_leave_the_exit_code() {
    let site = site_with_three_changes();
    diff(&site, "-q --suppress Deployment")
        .exits(2)
        .says("+ Changes suppressed on sensitive content of type Secret")
        .hides("image");
    diff(&site, "--suppress-output-line-regex image:")
        .exits(2)
        .says("has changed, but diff is empty after suppression.");
    diff(&site, "--show-secrets-decoded").exits(2).says("password: brisk-heron-63");
    diff(&site, "--show-secrets").exits(2).says("YnJpc2staGVyb24tNjM=");
    diff(&site, "--normalize-manifests --strip-trailing-cr").exits(2).says("- serve");
    site.ok("HELM_DIFF_COLOR=true helm nochange diff upgrade web app").says("\x1b[");
    site.ok("HELM_DIFF_COLOR=true helm nochange diff upgrade web app --no-color").hides("\x1b[");
}

#[test]
fn a_rename_is_one_change_when_asked_for() {
    let site = Site::installed();
    site.edit("app/templates/config.yaml", "name: {{ .Chart.Name }}", "name: renamed");
    diff(&site, "--output simple").says("1 to add, 0 to change, 1 to destroy");
    diff(&site, "--output simple -D 0.5").says("0 to add, 1 to change, 0 to destroy");
}

#[test]
fn a_flag_that_cannot_work_is_refused_by_name() {
    let site = Site::installed();
    for flag in ["--detaild-exitcode", "--adopt", "--include-crds"] {
        diff(&site, flag).exits(1).says(flag);
    }
    site.ok(
        "HELM_DIFF_IGNORE_UNKNOWN_FLAGS=true helm nochange diff upgrade web app --other x -oyaml --kube-version 1.20.0",
    )
    .says("--other");
}

#[test]
fn drift_tests_and_stored_values_count_only_when_asked_for() {
    let site = Site::new();
    site.template("hook", UPGRADE_HOOK);
    site.template("test", &UPGRADE_HOOK.replace("pre-install,pre-upgrade", "test").replace("migration", "probe"));
    site.install("");
    site.edit("app/templates/test.yaml", "one", "two");
    site.ok("kubectl set image deployment/app main=hotfix");
    diff(&site, "--set unused=1").exits(0);
    diff(&site, "--set unused=1 --include-values").exits(2);
    diff(&site, "--include-tests").exits(2).says("probe, ConfigMap");
    diff(&site, "--three-way-merge").exits(2).says("image: hotfix");

    site.edit("app/templates/hook.yaml", "one", "two");
    diff(&site, "").exits(2);
    diff(&site, "--no-hooks").exits(0);
}

#[test]
fn taking_over_an_object_shows_its_ownership_and_its_live_fields() {
    let site = Site::installed();
    site.ok("kubectl create configmap found --from-literal key=theirs");
    site.template("found", "{apiVersion: v1, kind: ConfigMap, metadata: {name: found}, data: {key: ours}}");
    let run = diff(&site, "--take-ownership");
    match *IS_OLDEST_HELM {
        true => run.exits(1).says("unknown flag: --take-ownership"),
        false => run.exits(2).says("found, ConfigMap (v1) changed ownership:").says("-   key: theirs"),
    };
}

#[test]
fn a_missing_failed_or_uninstalled_release_is_a_change() {
    let site = Site::new();
    diff(&site, "").exits(1).says("Release was not present in Helm.");
    diff(&site, "--allow-unreleased").exits(2).says("has been added:").does_not_say("not present");
    site.run("helm install web app; helm upgrade web app --wait --timeout 1s").exits(1);
    diff(&site, "").exits(2).says("revision 2 is failed");
    site.ok("helm uninstall web --keep-history");
    diff(&site, "--allow-unreleased").exits(2);
}

#[test]
fn without_validation_it_needs_no_crds_and_only_a_client_dry_run_needs_no_cluster() {
    let site = Site::installed();
    diff(&site, "--disable-validation").exits(0);
    site.template(
        "gadget",
        "{apiVersion: absent.example/v1, kind: Gadget, metadata: {name: '{{ .Capabilities.KubeVersion.Minor }}'}}",
    );
    diff(&site, "").exits(1);
    diff(&site, "--disable-validation").exits(2).says("Gadget (absent.example) has been added").hides("Deployment");
    diff(&site, "--dry-run=client").exits(2).says("Deployment (apps) has been added").says("reads nothing");
    // Given no cluster at all, Helm would try a default address.
    let guard = site.intercept_helm("[[ $1 == template ]] || exit 1");
    let offline =
        |flags: &str| site.run(&format!("{guard} KUBECONFIG=/dev/null helm nochange diff upgrade web app {flags}"));
    let shown = offline("--dry-run=client --kube-version 1.29.0 --detailed-exitcode").exits(2);
    shown.says("29, Gadget").says("Deployment (apps) has been added");
    for flags in ["", "--kube-context mistyped"] {
        offline(&format!("--disable-validation --allow-unreleased {flags}")).exits(1).says("cannot read the release");
    }
}

#[test]
fn stored_revisions_releases_and_local_charts_are_compared() {
    let site = Site::installed();
    site.ok("cp -R app first");
    site.bump("app");
    site.ok("helm upgrade web app; helm upgrade web app --set tag=3");
    let run = |words: &str| site.run(&format!("helm nochange diff {words} --detailed-exitcode"));
    run("revision web 1 2").exits(0).prints("");
    run("revision web 3 1").exits(2).says("+           image: example.test/app:3");
    run("revision web 1").exits(0).says("has changed");
    run("rollback web 1").exits(2).says("-           image: example.test/app:3");
    run("local first app").exits(0).prints("");
    site.edit("first/values.yaml", "info", "warn");
    run("local first app").exits(2).says("level");
    run("--context 3 upgrade web app --three-way-merge=1").exits(0).hides("deprecated");
    run("web app --set tag=3").exits(0).says("deprecated");
    site.ok("helm nochange diff version").prints("3.15.11\n");

    site.ok("helm install twin app -n $HELM_NAMESPACE-b --create-namespace --set tag=3");
    run("release web $HELM_NAMESPACE-b/twin").exits(0).prints("");
    site.ok("helm upgrade twin app -n $HELM_NAMESPACE-b --set tag=4");
    run("release web $HELM_NAMESPACE-b/twin").exits(2).says("app:4");
}

#[test]
fn many_runs_at_once_each_add_their_whole_entry_to_the_report() {
    let site = Site::installed();
    site.ok("for file in all.jsonl all.md; do for tag in 2.0.0 3 4 5 6 7; do
               HELM_NOCHANGE_REPORT=$file helm nochange diff upgrade web app --set tag=$tag &
             done; done; wait");
    let entries: Vec<serde_json::Value> =
        site.read("all.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((entries.len(), entries.iter().filter(|entry| entry["verdict"] == "real").count()), (6, 5));
    assert_eq!(site.read("all.md").lines().filter(|line| line.starts_with("### ")).count(), 6);
}

#[test]
fn an_object_that_moves_between_releases_and_a_pending_release_are_changes() {
    let site = Site::installed();
    site.write("other/Chart.yaml", "{apiVersion: v2, name: other, version: 1.0.0}");
    site.write("other/templates/widget.yaml", WIDGET);
    site.ok("helm install other other");
    site.template("widget", WIDGET);
    diff(&site, "").exits(2).says("Widget/knob belongs to the release other");
    site.ok(
        "kubectl annotate widgets.tests.example knob --overwrite meta.helm.sh/release-{name=web,namespace=elsewhere}",
    );
    diff(&site, "").exits(2).says("Widget/knob belongs to the release web in elsewhere");

    site.ok("rm app/templates/widget.yaml");
    site.ok(
        "kubectl get secret sh.helm.release.v1.web.v1 -o 'jsonpath={.data.release}' | base64 -d | base64 -d | gunzip |
        sed 's/\"status\":\"deployed\"/\"status\":\"pending-upgrade\"/' | gzip | base64 -w0 >record
        kubectl patch secret sh.helm.release.v1.web.v1 --patch-file <(echo \"stringData: {release: $(cat record)}\")
        kubectl label secret sh.helm.release.v1.web.v1 --overwrite status=pending-upgrade",
    );
    diff(&site, "").exits(2).says("another operation on the release is in progress");
}

#[test]
fn suppression_matches_lines_as_the_chart_wrote_them_and_helmfiles_flags_pass() {
    let site = Site::installed();
    diff(&site, r#"--set level=debug --suppress-output-line-regex 'level: "\w+"'"#).hides("level: debug");
    for flags in
        ["--suppress-output-line-regex -name --namespace $HELM_NAMESPACE", "--suppress-output-line-regex=-name"]
    {
        diff(&site, &format!("--set level=debug {flags}")).exits(2).says("debug");
    }
    diff(&site, "--set level=debug --server-side=false").exits(2);
}

#[test]
fn a_diff_ends_with_the_restarts_and_credentials_that_it_does_not_show() {
    let site = Site::new();
    site.template("secret", &drawn_secret().replace("{{ .Chart.Name }}", "login"));
    site.ok("helm install web app; helm nochange shim install");
    site.bump("app");
    site.template("widget", WIDGET);
    let run = site.ok("helm diff upgrade web app");
    let end =
        "nochange: Deployment/app restarts, needlessly\nnochange: a credential changes: Secret/login data.password\n";
    assert!(run.stdout.ends_with(end), "{}", run.stdout);
    diff(&site, "").exits(2).says("0 restarts").hides("app restarts").does_not_say("credential changes");
    diff(&site, "--set level=debug").exits(2).says("nochange: Deployment/app restarts\n");
}

#[test]
fn a_change_shows_although_its_sides_are_masked_alike_or_its_object_is_renamed() {
    let site = Site::new();
    let pair = |one, other| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: pair}}, data: {{a_pw: {one}, b_pw: {other}}}}}")
    };
    site.template("pair", &pair("walrus-1", "heron-2"));
    site.install("");
    site.template("pair", &pair("heron-2", "heron-2"));
    diff(&site, "").exits(2).says("data.a_pw: changed, in a part that is hidden").hides("heron");

    site.edit("app/templates/config.yaml", "name: {{ .Chart.Name }}", "name: renamed");
    diff(&site, "--output dyff --find-renames 0.5").exits(2).says("+   name: renamed");
    site.run("helm nochange diff uninstall web").exits(1).says("there is no `diff uninstall`").hides("deprecated");
}
