//! What is reviewed is what is deployed.

use crate::site::{IS_HELM_4, Site};
use crate::templates::{
    CHAIN, CONFIG_CHECKSUM, RANDOM_RESTART, SECRET_CHECKSUM, UPGRADE_HOOK, drawn_secret, kept_secret, secret,
};

const SET_UP: &str = r#"eval "$(helm nochange shim env)"; unset HELM_NAMESPACE"#;
const RELEASES: [&str; 5] = ["api", "web", "idle", "packed", "fresh"];

fn review(site: &Site, flags: &str) {
    site.ok(&format!("rm -f review.jsonl; helm nochange diff upgrade --install web app {flags} --report review.jsonl"));
}

fn deploy(site: &Site, flags: &str) -> crate::run::Run {
    site.upgrade(&format!("--install {flags} --reviewed review.jsonl"))
}

/// Four installed releases in two state files. Three of them have a change, and a fifth is new.
fn helmfile_site() -> Site {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.annotate_pods(SECRET_CHECKSUM);
    RELEASES.iter().chain(&["extra"]).for_each(|name| site.copy_chart(&format!("charts/{name}")));
    let entry = |name: &str, chart: &str, values: &str| {
        format!("  - {{name: {name}, namespace: {}, chart: ../{chart}, values: [{{{values}}}]}}\n", site.namespace)
    };
    let first = entry("api", "charts/api", "password: amber-otter-51") + &entry("web", "charts/web", "tag: one");
    let second = entry("idle", "charts/idle", "level: info") + &entry("packed", "packed-1.0.0.tgz", "level: warn");
    site.write("helmfile.d/1.yaml", &format!("releases:\n{first}"));
    site.write("helmfile.d/2.yaml", &format!("releases:\n{second}"));
    site.ok(&format!("{SET_UP}; helm package charts/packed; helmfile sync"));

    site.edit("helmfile.d/1.yaml", "amber-otter-51", "coral-finch-72");
    site.edit("helmfile.d/1.yaml", "tag: one", "tag: two");
    site.bump("charts/idle");
    let second = second.replace("warn", "debug") + &entry("fresh", "charts/fresh", "level: info");
    site.write("helmfile.d/2.yaml", &format!("releases:\n{second}"));
    site
}

#[test]
fn helmfile_deploys_what_was_reviewed_and_stops_for_anything_else() {
    let site = helmfile_site();
    let (namespace, kept) = (&site.namespace, site.secret("web", "password"));
    site.ok(r#"unset HELM_NAMESPACE; "$CHECKOUT/examples/ci/comment.sh"; cat comment.md nochange.jsonl"#)
        .says("5 releases: 3 real, 1 real (install), 1 spurious (skipped)")
        .says("only version labels")
        .hides("coral-finch-72")
        .hides("| Cluster");
    let deploy = || {
        site.run(&format!("{SET_UP}; export HELM_NOCHANGE_REVIEWED=$PWD/nochange.jsonl; helmfile diff; helmfile apply"))
    };
    let records = || site.live("secrets -l owner=helm", ".items[*].metadata.name");
    let before = records();

    site.ok("mkdir reviewed; cp -R helmfile.d charts packed-1.0.0.tgz reviewed");
    let extra = format!("  - {{name: extra, namespace: {namespace}, chart: ../charts/extra}}");
    for (change, words) in [
        ("sed -i 's/tag: two/tag: three/' helmfile.d/1.yaml", "example.test/web:three"),
        ("sed -i s/coral-finch-72/slate-heron-93/ helmfile.d/1.yaml", "a hidden value differs"),
        ("sed -i 's/serve/migrate/' charts/packed/templates/workload.yaml; helm package charts/packed", "migrate"),
        (&format!("echo '{extra}' >>helmfile.d/2.yaml"), "the review has no line"),
        ("kubectl set image deployment/packed main=example.test/packed:hotfix", "that the review does not show"),
    ] {
        site.ok(change);
        deploy().exits(1).says(words).hides("slate-heron-93");
        assert_eq!(records(), before, "{change}");
        site.ok("cp -R reviewed/* .");
    }
    site.ok("kubectl set image deployment/packed main=example.test/packed:2.0.0");
    deploy().exits(0).says("keeps Secret/web");
    assert_eq!([site.secret("api", "password"), site.secret("web", "password")], ["coral-finch-72".into(), kept]);
    assert_eq!(records().split(' ').count(), before.split(' ').count() + 4);
    deploy().exits(0);
}

#[test]
fn two_runs_agree_although_the_chart_draws_and_what_the_user_gives_still_counts() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.template("chain", CHAIN);
    let more =
        "  login: {{ htpasswd `admin` .Values.word | quote }}\n  stamp: {{ now | date .Values.layout | quote }}\n";
    site.template("more", &format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: more}}\nstringData:\n{more}"));
    site.template("named", "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'run-{{ randAlpha 5 | lower }}'}}");
    site.annotate_pods(&format!("{RANDOM_RESTART}\n        {SECRET_CHECKSUM}"));
    for flags in ["--set word=amber-otter-51", "--set word=coral-finch-72 --renew Secret/app --renew Secret/tls"] {
        let flags = format!("{flags} --set layout=15:04:05");
        review(&site, &flags);
        site.ok("sleep 1");
        for other in ["--set word=slate-heron-93", "--set host=other.test", "--set layout=04:05"] {
            deploy(&site, &format!("{flags} {other}")).exits(1).says("differs from the review").hides("slate-heron-93");
        }
        deploy(&site, &flags).exits(0);
    }
    assert_eq!(site.revision(), 2);
}

#[test]
fn a_review_shows_the_drift_that_the_deploy_undoes_and_covers_that_value_alone() {
    let site = Site::installed();
    site.ok("kubectl set image deployment/app main=example.test/app:hotfix");
    let quiet = site.ok(
        "helm nochange diff upgrade web app --detailed-exitcode --report quiet.jsonl; helm nochange report quiet.jsonl",
    );
    quiet.says("**with drift**").says("app:hotfix");

    let shown = site.ok("helm nochange diff upgrade web app --set level=debug --report review.jsonl");
    let shown = shown.says("app:hotfix").says("Deployment/app restarts").does_not_say("would refuse");
    assert_eq!(shown.stdout.contains("--force-conflicts"), *IS_HELM_4);
    let told = site.ok("helm nochange diff upgrade web app --set level=debug --force-conflicts=false");
    assert_eq!(told.stdout.contains("would refuse"), *IS_HELM_4);
    site.ok("helm nochange diff upgrade web app --set level=debug --force-conflicts").hides("--force-conflicts");

    let flags =
        if *IS_HELM_4 { "--set level=debug --force-conflicts --no-drift" } else { "--set level=debug --no-drift" };
    site.ok("kubectl set image deployment/app main=example.test/app:second");
    deploy(&site, flags).exits(1).says("app:second");
    site.ok("kubectl set image deployment/app main=example.test/app:hotfix");
    deploy(&site, flags).exits(0);
}

#[test]
fn after_a_failed_try_the_review_still_holds_and_going_back_shows_both_images() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    for flags in ["--set tag=one", "--set tag=two --renew Secret/app"] {
        review(&site, flags);
        deploy(&site, &format!("{flags} --wait --timeout 1s")).exits(1).does_not_say("review");
        if flags.contains("two") {
            site.ok("helm nochange diff upgrade web app --set tag=one").says("app:two").says("app:one");
        }
        deploy(&site, flags).exits(0);
    }
}

#[test]
fn an_upgrade_that_cannot_be_judged_or_that_helm_renders_otherwise_stops() {
    let site = Site::installed();
    review(&site, "--set tag=3");
    let deploy = |before_helm: &str| {
        let helm = site.intercept_helm(before_helm);
        site.run(&format!("{helm} helm nochange upgrade web app --set tag=3 --keep=false --reviewed review.jsonl"))
    };
    deploy("[[ $* == *--dry-run* ]] && kill -KILL $$").exits(1).says("could not be compared with the review");
    deploy("[[ $1 == upgrade && $* != *--dry-run* ]] && exec helm \"$@\" --set level=other")
        .exits(1)
        .says("is not rendered as it was");
    assert_eq!(site.revision(), 1);
}

#[test]
fn a_review_that_is_unusable_is_an_error_and_a_skip_needs_no_line() {
    let site = Site::installed();
    review(&site, "--set tag=3");
    let whole = site.read("review.jsonl");
    site.upgrade("--set tag=3 --reviewed review.jsonl --report ./review.jsonl")
        .exits(1)
        .says("--report names the file");
    assert_eq!(site.read("review.jsonl"), whole);
    for (text, words) in [
        ("\n", "it holds no line that `check` or `diff` wrote"),
        (&whole[..whole.len() / 2], "is not a line of JSON"),
        (&whole.replacen('{', r#"{"error":"it failed","#, 1), "the review has no line"),
    ] {
        site.write("review.jsonl", text);
        deploy(&site, "--set tag=3").exits(1).says(words);
    }
    site.skips("--reviewed review.jsonl");
    site.upgrade("--reviewed absent.jsonl").exits(1).says("cannot use the review");
    site.write("review.jsonl", &format!("\u{feff}{}\r\n\r\n", whole.trim()));
    deploy(&site, "--set tag=3").exits(0);
}

#[test]
fn the_shim_alone_fails_before_a_plain_upgrade_loses_something_and_its_line_cures_that() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    let password = site.secret("app", "password");
    site.write(
        "helmfile.yaml",
        &format!("releases: [{{name: web, namespace: {}, chart: ./app, values: [{{tag: one}}]}}]", site.namespace),
    );
    site.ok(
        "helm nochange shim install; helmfile diff; HELM_NOCHANGE_KEEP=false helm diff upgrade web app --set tag=3",
    );
    site.run("HELM_NOCHANGE_KEEP=false helmfile diff --detailed-exitcode").exits(2);
    let refusal = site.run("helmfile apply").exits(1).says("Secret/app data.password");
    let line = refusal.stderr.lines().map(str::trim).find(|line| line.starts_with("eval ")).unwrap();
    site.ok(&format!("{line}; {line}; helmfile apply"));
    assert_eq!((site.secret("app", "password"), site.revision()), (password, 2));
    site.run(r#"rm nochange/bin/helm-nochange-wrapper; eval "$(helm nochange shim env)""#).exits(1);
}

#[test]
fn a_comment_fails_the_job_for_a_stop_and_leaves_out_a_checksum_whose_object_it_shows() {
    let site = Site::new();
    site.template("secret", &secret(".Values.password | default `changeme`"));
    site.annotate_pods(CONFIG_CHECKSUM);
    site.install("--set password=amber-otter-51");
    let comment = || site.run("helm nochange report review.jsonl --fail-on stop,error");
    review(&site, "--reuse-values --set level=debug");
    comment().exits(0).says("data.level").hides("checksum/config");
    review(&site, "--set level=debug");
    comment().exits(1).says("1 stopped");
    site.edit("app/templates/workload.yaml", "replicas: 2", "replicas: -1");
    review(&site, "--reuse-values");
    comment().exits(1).says("refused by the server");
    review(&site, "--reuse-values --allow Deployment/app");
    comment().exits(0);
}

#[test]
fn pin_fails_for_a_credential_that_it_leaves_and_honours_a_keep_rule() {
    let site = Site::installed();
    site.ok("helm nochange pin web app").says("found nothing to pin");
    site.template("secret", &secret("randAlphaNum 24"));
    site.ok("helm upgrade web app");
    for (tool, code) in [("helm", 2), ("flux", 2), ("terraform", 0), ("argocd", 0)] {
        site.run(&format!("helm nochange pin web app --for {tool}")).exits(code);
    }
    site.template("secret", &drawn_secret().replace("24", "32"));
    site.run("helm nochange pin web app").exits(2).says("would still replace Secret/app data.password");
    site.write(".nochange.yaml", "keep: [{kind: Secret, path: data.password}]");
    site.ok("helm nochange pin web app --to pinned.yaml");
    assert!(site.read("pinned.yaml").contains(&site.secret("app", "password")));
}

#[test]
fn a_hotfix_counts_where_the_upgrade_adds_that_field_and_not_where_it_equals_the_new_value() {
    let site = Site::installed();
    site.extend_container("resources: {limits: {memory: 256Mi}}");
    review(&site, "--set tag=3");
    site.ok("kubectl set image deployment/app main=example.test/app:3; kubectl set resources deployment/app --limits memory=2Gi");
    let flags = if *IS_HELM_4 { "--set tag=3 --force-conflicts" } else { "--set tag=3" };
    deploy(&site, flags).exits(1).says("2Gi -> 256Mi").hides("image");
}

#[test]
fn a_review_that_showed_no_upgrade_lets_no_hook_run() {
    let site = Site::new();
    site.template("hook", UPGRADE_HOOK);
    site.install("");
    review(&site, "--set unused=1");
    deploy(&site, "--set unused=1").exits(1).says("ConfigMap/migration");
    site.check("--set unused=1 --report review.jsonl").exits(2);
    deploy(&site, "--set unused=1").exits(0);
}

#[test]
fn a_second_try_matches_although_the_chart_reads_its_revision_and_what_the_first_left() {
    let site = Site::new();
    site.template("secret", &kept_secret());
    site.template("hook", &UPGRADE_HOOK.replace("migration", "migration-{{ .Release.Revision }}"));
    for flags in ["--set tag=one", "--set tag=two"] {
        review(&site, flags);
        deploy(&site, &format!("{flags} --wait --timeout 1s")).exits(1).does_not_say("review");
        deploy(&site, flags).exits(0);
    }
}

#[test]
fn an_install_is_reviewed_with_its_crds_and_with_the_credentials_that_it_replaces() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    let file = |text: &str| {
        site.write(
            "app/crds/a.yaml",
            &format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: {text}}}}}"),
        )
    };
    file("one");
    review(&site, "");
    file("two");
    deploy(&site, "").exits(1).says("differs from the review");
    file("one");
    deploy(&site, "--wait --timeout 1s").exits(1).does_not_say("review");
    deploy(&site, "--keep=false").exits(1).says("differs from the review");
}
