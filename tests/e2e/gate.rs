//! Whatever goes wrong around an upgrade, the password is kept or the upgrade stops.

use crate::servers::{Fault, Relay};
use crate::shim::WRAPPER;
use crate::site::{IS_OLDEST_HELM, Site};
use crate::templates::{AUTOSCALER, ROTATE, ROTATED, SCALE_TO_20, drawn_secret, secret};

fn installed() -> (Site, String) {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    let password = site.secret("app", "password");
    (site, password)
}

#[test]
fn the_password_survives_a_failure_of_each_request_in_turn() {
    let ((site, password), relay) = (installed(), Relay::start());
    let upgrade =
        |tag: usize| site.run(&format!("helm nochange upgrade web app --set tag={tag} --kube-apiserver {}", relay.url));
    upgrade(0).exits(0);
    let (requests, mut codes) = (relay.requests().len(), Vec::new());
    for (request, fault) in (0..requests).zip([Fault::Status(500), Fault::Status(401), Fault::Cut].into_iter().cycle())
    {
        let next = relay.requests().len() + request;
        relay.spoil_numbers(next..next + 1, fault);
        let run = upgrade(request + 1);
        codes.push(run.code);
        assert_eq!(site.secret("app", "password"), password, "{}: {}", relay.requests()[next], run.stderr);
        // Helm leaves its record pending if it cannot write the outcome.
        if run.code != Some(0) {
            site.ok("kubectl delete secret -l status=pending-upgrade");
        }
    }
    // Renders run side by side, so chance decides which of their requests is hit. Helm's own writes always are.
    assert!(codes.contains(&Some(0)) && codes.contains(&Some(1)), "{codes:?}");
}

#[test]
fn a_read_that_fails_is_tried_again_and_is_never_taken_for_the_recorded_value() {
    let ((site, _), relay) = (installed(), Relay::start());
    site.ok(ROTATE);
    let upgrade = |tag: u32| site.upgrade(&format!("--set tag={tag} --kube-apiserver {}", relay.url));
    relay.spoil("/secrets/app", Fault::Message(500, "the storage is busy", 1));
    upgrade(3).exits(0).does_not_say("checking again");
    for fault in [Fault::Status(500), Fault::Status(429), Fault::Cut] {
        relay.spoil("/secrets/app", fault);
        upgrade(4).exits(1).says("Secret/app could not be read").does_not_say("keeps");
    }
    assert_eq!((site.secret("app", "password").as_str(), site.revision()), (ROTATED, 2));
}

#[test]
fn replicas_are_not_reset_because_the_workload_or_its_autoscaler_cannot_be_read() {
    let (site, relay) = (Site::installed(), Relay::start());
    site.write("autoscaler.yaml", AUTOSCALER);
    site.ok(&format!("kubectl apply -f autoscaler.yaml; {SCALE_TO_20}"));
    for request in ["/deployments/app", "/horizontalpodautoscalers"] {
        relay.spoil(request, Fault::Status(500));
        site.upgrade(&format!("--set tag=3 --kube-apiserver {}", relay.url)).exits(1).says("could not be read");
    }
    assert_eq!((site.live("deployment/app", ".spec.replicas").as_str(), site.revision()), ("20", 1));
}

#[test]
fn an_earlier_revision_that_cannot_be_read_is_not_taken_for_absent() {
    let ((site, password), relay) = (installed(), Relay::start());
    site.upgrade("--set tag=3 --wait --timeout 1s").exits(1);
    relay.spoil("web.v1", Fault::Status(500));
    site.upgrade(&format!("--set tag=4 --kube-apiserver {}", relay.url)).exits(1).says("cannot read the release");
    assert_eq!((site.secret("app", "password"), site.revision()), (password, 2));
}

/// Runs `ours`, and lets `theirs` finish just before Helm starts. Returns the password that `theirs` deployed.
fn overtaken(site: &Site, ours: &str, theirs: &str) -> String {
    let other = format!("env -u HELM_NOCHANGE_HELM -u HELM_PLUGINS helm nochange upgrade {theirs} >&2");
    let password = "kubectl get secret app -n $HELM_NAMESPACE -o 'go-template={{base64decode .data.password}}' >theirs";
    let is_real = "[[ $1 == upgrade && $* != *--dry-run* ]]";
    let helm = site.intercept_helm(&format!("{is_real} && mkdir done && {other} && {password}"));
    site.ok(&format!("{helm} helm nochange upgrade {ours}; rmdir done")).says("checking again");
    site.read("theirs")
}

#[test]
fn a_pipeline_that_finishes_just_before_helm_starts_keeps_its_password() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    let installed = overtaken(&site, "--install web app --set tag=3", "--install web app");
    assert_eq!(site.secret("app", "password"), installed);
    let renewed = overtaken(&site, "web app --set tag=4", "web app --renew Secret/app");
    assert_ne!(renewed, installed);
    assert_eq!((site.secret("app", "password"), site.revision()), (renewed, 4));
}

#[test]
fn a_first_install_stores_what_plain_helm_would() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    let text = "data:\n  folded: >\n    one\n      two\n    three\n  last: |\n    word\n";
    site.template("texts", &format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: texts}}\n{text}"));
    site.install("");
    let plain = site.live("configmap/texts", ".data");
    site.ok("helm uninstall web; helm nochange upgrade --install web app");
    assert_eq!(site.live("configmap/texts", ".data"), plain);
    site.skips("");
}

#[test]
fn a_copy_that_fails_once_is_checked_again_and_one_that_keeps_failing_stops_the_upgrade() {
    let (site, password) = installed();
    let upgrade = |tag: u32, if_copy: &str| {
        let helm = site.intercept_helm(&format!("if [[ $* == *render-subchart-notes* ]]; then {if_copy}; fi"));
        site.run(&format!("{helm} helm nochange upgrade web app --set tag={tag}"))
    };
    upgrade(3, "mkdir failed 2>/dev/null && exit 1").exits(0).says("checking again");
    upgrade(4, "exit 1").exits(1).says("did not render").says("run this again");
    assert_eq!((site.secret("app", "password"), site.revision()), (password, 2));
}

#[test]
fn a_last_list_of_revisions_that_keeps_failing_stops_the_upgrade() {
    let ((site, password), relay) = (installed(), Relay::start());
    let command = |verb: &str| format!("helm nochange {verb} web app --set tag=3 --kube-apiserver {}", relay.url);
    site.run(&command("check")).exits(2);
    let last = relay.requests().len() - 1;
    for fault in [Fault::Status(500), Fault::Status(401)] {
        relay.spoil_numbers(relay.requests().len() + last..usize::MAX, fault);
        site.run(&command("upgrade")).exits(1).says("could not be listed again").says("--keep=false");
    }
    assert_eq!((site.secret("app", "password"), site.revision()), (password, 1));
}

#[test]
fn an_upgrade_by_another_pipeline_leads_to_another_check_and_then_to_a_stop() {
    let (site, password) = installed();
    let other = "env -u HELM_NOCHANGE_HELM -u HELM_DRIVER -u HELM_MEMORY_DRIVER_DATA helm nochange upgrade web app --set level=l$$ >&2";
    let once = site.intercept_helm(&format!("[[ $* == *--dry-run* ]] && mkdir done && {other}"));
    site.adds(2, &format!("{once} helm nochange upgrade web app --set tag=3")).says("checking again");
    let always = site.intercept_helm(&format!("[[ $* == *--dry-run* && $* != *subchart-notes* ]] && {other}"));
    site.run(&format!("{always} helm nochange upgrade web app --set tag=4")).exits(1).says("in each of 3 checks");
    assert_eq!(site.secret("app", "password"), password);
    site.ok("helm get values web").hides("tag: 4");
}

#[test]
fn with_no_verdict_helm_runs_only_where_nothing_can_be_lost() {
    let (site, password) = installed();
    let killed = site.intercept_helm("[[ $* == *--dry-run* ]] && kill -KILL $$");
    let upgrade = |setting: &str, words: &str| site.run(&format!("{setting} helm nochange upgrade {words}"));
    upgrade(killed, "web app --set tag=3").exits(1).says("--keep=false");
    upgrade("TMPDIR=absent", "web app --set tag=3").exits(1).says("the upgrade stops");
    upgrade("TMPDIR=absent", "web app -f <(echo 'tag: 3')").exits(1).says("--keep=false");
    assert_eq!((site.secret("app", "password"), site.revision()), (password.clone(), 1));

    site.template("secret", &secret("tpl .Values.word ."));
    upgrade(killed, "web app --set-literal 'word={{ randAlpha 9 }}'").exits(1).says("--keep=false");
    upgrade(killed, &format!("web app --set word={password}")).exits(0).says("cannot check this");
    // The random call is in a file that only `tpl` runs, and that is not UTF-8.
    site.template("secret", &secret("tpl (.Files.Get \"word.txt\") ."));
    site.ok(r"printf '{{/* caf\xe9 */}}{{ randAlpha 9 }}' >app/word.txt");
    upgrade(killed, "web app --set tag=3").exits(1).says("--keep=false");
    site.template("secret", &drawn_secret());
    upgrade(killed, "web app --keep=false --set tag=3").exits(0).says("cannot check this");

    site.ok("helm uninstall web; kubectl create secret generic app");
    upgrade(killed, "--install web app").exits(1).says("--keep=false");
    site.ok("kubectl delete secret app");
    upgrade(killed, "--install web app").exits(0).says("cannot check this");
}

#[test]
fn an_install_keeps_the_password_of_a_secret_that_it_takes_over() {
    let site = Site::new();
    site.template(
        "secret",
        &drawn_secret().replace("metadata:", "metadata:\n  annotations: {helm.sh/resource-policy: keep}"),
    );
    site.install("");
    let password = site.secret("app", "password");
    site.ok("helm uninstall web; helm nochange upgrade --install web app").says("keeps Secret/app");
    if !*IS_OLDEST_HELM {
        site.ok("helm uninstall web; helm nochange upgrade --install other app --take-ownership");
    }
    assert_eq!(site.secret("app", "password"), password);
}

#[test]
fn a_stop_under_helmfile_is_settled_by_the_variable_that_it_prints() {
    let (site, password) = installed();
    site.write("helmfile.yaml", &format!("releases: [{{name: web, namespace: {}, chart: ./app}}]", site.namespace));
    site.edit("app/templates/secret.yaml", "randAlphaNum 24", "randAlphaNum 32");
    let apply = |setting: &str, flags: &str| {
        site.run(&format!("{setting} HELMFILE_HELM_BINARY={WRAPPER} helmfile apply {flags}"))
    };
    let setting = "HELM_NOCHANGE_RENEW='web=Secret/app:password'";
    apply("", "").exits(1).says(setting);
    apply("", "--diff-args '--renew Secret/app:password'").exits(1).says(setting);
    apply("HELM_NOCHANGE_RENEW=other=Secret/app:password", "").exits(1).says(setting);
    assert_eq!(site.secret("app", "password"), password);
    apply(setting, "").exits(0).says("renews Secret/app");
    apply("", "").exits(0);
    assert_eq!((site.secret("app", "password").len(), site.revision()), (32, 2));
}

#[test]
fn a_release_that_helmfile_patches_needs_a_rule_for_its_password() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    let apply = |values: &str| {
        let patch =
            "{target: {kind: ConfigMap, name: app, version: v1}, patch: [{op: add, path: /data/more, value: a}]}";
        let release = format!("name: web, namespace: {}, chart: ./app, values: [{{{values}}}]", site.namespace);
        site.write("helmfile.yaml", &format!("releases: [{{{release}, jsonPatches: [{patch}]}}]"));
        site.run(&format!("HELMFILE_HELM_BINARY={WRAPPER} helmfile apply"))
    };
    apply("tag: 1").exits(0);
    let password = site.secret("app", "password");
    apply("tag: 2").exits(1).says("helmfile has rendered the chart").hides(&password);
    site.write(".nochange.yaml", "keep: [{kind: Secret, path: data.password}]");
    apply("tag: 2").exits(0);
    apply("tag: 2").exits(0);
    assert_eq!((site.secret("app", "password"), site.revision()), (password, 2));

    apply("password: amber-otter-51").exits(0);
    apply("tag: 2").exits(1).says("helmfile has rendered the chart");
    assert_eq!(site.secret("app", "password"), "amber-otter-51");
}
