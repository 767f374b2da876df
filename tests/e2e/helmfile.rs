//! Real helmfile, unmodified, over three releases in two namespaces with a nested file.

use crate::shim::WRAPPER;
use crate::site::{IS_OLDEST_HELM, Site};
use crate::templates::{CONFIG_CHECKSUM, SECRET_CHECKSUM, drawn_secret, kept_secret};

const HELMFILE: &str = "\
helmfiles: [nested/helmfile.yaml]
releases:
  - {name: web, namespace: NAMESPACE, chart: ./app, values: [{level: info}]}
  - {name: kept, namespace: NAMESPACE, chart: ./kept}
";
const NESTED: &str = "\
releases:
  - {name: drawn, namespace: NAMESPACE-b, chart: ../drawn}
";

fn site() -> Site {
    let site = Site::new();
    site.annotate_pods(CONFIG_CHECKSUM);
    for (chart, secret) in [("kept", kept_secret()), ("drawn", drawn_secret())] {
        site.copy_chart(chart);
        site.write(&format!("{chart}/templates/secret.yaml"), &secret);
        site.edit(&format!("{chart}/templates/workload.yaml"), "owner: tests", SECRET_CHECKSUM);
    }
    site.write("helmfile.yaml", &HELMFILE.replace("NAMESPACE", &site.namespace));
    site.write("nested/helmfile.yaml", &NESTED.replace("NAMESPACE", &site.namespace));
    site
}

fn helmfile(words: &str) -> String {
    format!("env -u HELM_NAMESPACE {words}")
}

/// Runs helmfile, and returns the newest revision of `web`, `kept` and `drawn`.
#[track_caller]
fn revisions_after(site: &Site, words: &str) -> [u64; 3] {
    site.ok(&helmfile(words));
    ["web", "kept", "drawn -n $HELM_NAMESPACE-b"]
        .map(|release| site.ok(&format!("helm status {release} -o json")).json()["version"].as_u64().unwrap())
}

#[test]
fn apply_upgrades_only_what_really_changed() {
    let site = site();
    site.ok("helm nochange shim install");
    site.run(&helmfile("helmfile diff --detailed-exitcode")).exits(2);
    assert_eq!(revisions_after(&site, "helmfile apply"), [1, 1, 1]);
    assert_eq!(revisions_after(&site, "helmfile apply"), [1, 1, 1]);

    ["app", "kept", "drawn"].into_iter().for_each(|chart| site.bump(chart));
    site.ok(&helmfile("helmfile diff --detailed-exitcode"));
    assert_eq!(revisions_after(&site, "HELM_NOCHANGE_REPORT=$PWD/report.jsonl helmfile apply"), [1, 1, 1]);
    assert_eq!(site.read("report.jsonl").matches(r#""verdict":"spurious""#).count(), 3);

    site.edit("helmfile.yaml", "level: info", "level: debug");
    site.run(&helmfile("helmfile diff --detailed-exitcode")).exits(2).says("+   level: \"debug\"");
    assert_eq!(revisions_after(&site, "helmfile apply"), [2, 1, 1]);

    site.run("helm upgrade kept ./kept --wait --timeout 1s").exits(1);
    assert_eq!(revisions_after(&site, "helmfile apply"), [2, 3, 1]);
    site.run(&helmfile("helmfile diff --detailed-exitcode --diff-args=--mistyped")).exits(1).says("--mistyped");
}

#[test]
fn the_features_that_helmfile_gates_on_the_version_work() {
    let site = site();
    site.ok("helm nochange shim install");
    let switch_on = |features| site.edit("helmfile.yaml", "chart: ./app,", &format!("chart: ./app, {features},"));
    switch_on("suppressOutputLineRegex: [replicas]");
    site.ok(&helmfile("helmfile -l name=web diff")).says("image").hides("replicas");
    // The oldest Helm refuses the flags of these two.
    if !*IS_OLDEST_HELM {
        site.ok("kubectl create configmap app --from-literal level=info");
        switch_on("takeOwnership: true, insecureSkipTLSVerify: true");
        site.ok(&helmfile("helmfile -l name=web diff")).says("changed ownership").says("image").hides("replicas");
    }
    assert_eq!(revisions_after(&site, "helmfile apply"), [1, 1, 1]);
    assert_eq!(
        revisions_after(&site, "helmfile apply --suppress-secrets --context 3 --color --include-tests"),
        [1, 1, 1]
    );
}

#[test]
fn sync_skips_and_holds_through_the_wrapper() {
    let site = site();
    let sync = format!("HELMFILE_HELM_BINARY={WRAPPER} helmfile sync");
    assert_eq!(revisions_after(&site, &sync), [1, 1, 1]);
    ["app", "kept", "drawn"].into_iter().for_each(|chart| site.bump(chart));
    assert_eq!(revisions_after(&site, &sync), [1, 1, 1]);
    assert_eq!(revisions_after(&site, &sync.replace("sync", "apply")), [1, 1, 1]);

    site.write("app/templates/account.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: backup}}");
    assert_eq!(revisions_after(&site, &format!("HELM_NOCHANGE_HOLD=true {sync}")), [2, 1, 1]);
    assert_eq!(site.live("deployment/app", ".spec.template.metadata.labels.helm\\.sh/chart"), "app-1.0.0");
}

#[test]
fn five_releases_give_one_comment_with_five_rows() {
    let site = site();
    site.copy_chart("same");
    site.copy_chart("broken");
    site.copy_chart("fresh");
    let write = |releases: &[&str]| {
        let entry = |name: &&str| format!("  - {{name: {name}, namespace: {}, chart: ./{name}}}\n", site.namespace);
        site.write("helmfile.yaml", &format!("releases:\n{}", releases.iter().map(entry).collect::<String>()));
    };
    write(&["same", "kept", "drawn", "broken", "app"]);
    site.ok(&format!("helm nochange shim install; {}", helmfile("helmfile sync")));
    write(&["same", "kept", "drawn", "broken", "app", "fresh"]);
    site.edit("helmfile.yaml", "./app}", "./app, installed: false}");
    site.bump("kept");
    site.edit("drawn/values.yaml", "2.0.0", "3.0.0");
    site.write("broken/templates/refusal.yaml", "{{ fail \"set a host\" }}");

    site.run(&helmfile("\"$CHECKOUT/examples/ci/comment.sh\"")).exits(1);
    let comment = site.read("comment.md").replace(&format!("{}/", site.namespace), "");
    let rows: Vec<&str> = comment.lines().filter(|line| line.starts_with("| ")).skip(1).collect();
    let expected = [
        "| broken | error |  |  |  |  |",
        "| drawn | real | drawn-1.0.0 | **change 1:** Deployment/drawn | Deployment/drawn |  |",
        "| fresh | real (install) | fresh-1.0.0 | **add 2:** ConfigMap/fresh, Deployment/fresh |  |  |",
        "| kept | spurious (skipped) | kept-1.0.0 → 1.0.1 | only version labels, checksums of unchanged data |  |  |",
        "| same | identical (skipped) | same-1.0.0 |  |  |  |",
    ];
    assert_eq!(rows, expected, "{comment}");
    site.ok("cat comment.md")
        .says("Deleted if they are installed: app")
        .says("set a host")
        .hides(&site.secret("drawn", "password"));
    let failed = site.ok("grep broken nochange.jsonl").json();
    crate::schema::validate("report", &failed).unwrap();
    assert_eq!(failed["verdict"], "real");
}
