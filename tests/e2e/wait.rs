//! Under `--wait`, only a release that is ready is skipped. The server has no controllers, so the tests set the status.

use serde_json::{Value, json};

use crate::servers::{Fault, Relay};
use crate::site::{IS_HELM_4, Site};
use crate::templates::{SECRET_CHECKSUM, drawn_secret};

fn set_status(site: &Site, object: &str, status: Value) {
    site.ok(&format!("kubectl patch {object} --subresource status --type merge -p '{}'", json!({"status": status})));
}

fn make_ready(site: &Site) {
    let status = json!({"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2});
    set_status(site, "deployment/app", status);
}

/// With `object` in place of the workload.
fn installed_with(object: &str) -> Site {
    let site = Site::new();
    site.template("workload", object);
    site.install("");
    site
}

/// Demands that `check` and plain Helm both find the release ready, or both do not. Helm's failure is rolled back.
#[track_caller]
fn agrees_with_helm(site: &Site, flags: &str, is_ready: bool) {
    site.check(flags).exits(if is_ready { 0 } else { 2 });
    let (timeout, code) = if is_ready { ("5m", 0) } else { ("2s", 1) };
    site.run(&format!("helm upgrade web app {flags} --timeout {timeout}")).exits(code);
    if !is_ready {
        site.ok("helm rollback web");
    }
}

#[test]
fn a_workload_that_is_not_ready_is_real_only_where_helm_would_wait() {
    let site = Site::installed();
    let own = if *IS_HELM_4 { ["--rollback-on-failure", "--wait=legacy"] } else { ["--wait=1", "--wait=True"] };
    let waiting = [&["--wait --no-drift", "--atomic"][..], &own].concat();
    for flags in &waiting {
        let finding = site.check(&format!("{flags} -o json")).exits(2).says("Deployment/app is not ready").finding("");
        assert_eq!(finding["rule"], "not-ready");
    }
    site.skips(if *IS_HELM_4 { "--wait=hookOnly" } else { "--wait=0" });
    site.skips("--wait-for-jobs");
    make_ready(&site);
    for flags in &waiting {
        site.skips(flags);
    }
    site.ok("kubectl delete deployment app");
    site.check("--wait --no-drift").exits(2).says("it does not exist");
}

#[test]
fn a_wait_that_fails_keeps_the_password_and_leaves_its_own_revision_to_roll_back() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.annotate_pods(SECRET_CHECKSUM);
    site.install("");
    let password = site.secret("app", "password");
    site.upgrades("--keep --set level=warn");
    let pods = site.live("deployment/app", ".spec.template");
    site.upgrade("--keep --set level=warn --wait --timeout 1s").exits(1).says("Deployment/app is not ready");
    assert_eq!(site.secret("app", "password"), password);
    assert_eq!(site.live("deployment/app", ".spec.template"), pods);
    site.ok("helm rollback web");
    assert_eq!(site.live("configmap/app", ".data.level"), "warn");
}

#[test]
fn readiness_costs_no_second_read_and_a_failed_read_is_doubt() {
    let (site, relay) = (Site::installed(), Relay::start());
    make_ready(&site);
    let flags = format!("--wait --kube-apiserver {}", relay.url);
    site.check(&flags).exits(0);
    assert_eq!(relay.requests().iter().filter(|request| request.contains("/deployments/app")).count(), 1);
    relay.spoil("/deployments/app", Fault::Status(500));
    site.check(&format!("{flags} --no-drift")).exits(2).says("Deployment/app may not be ready");
}

#[test]
fn a_running_job_counts_only_when_asked_and_helm_4_minds_a_failed_one() {
    let site = installed_with(
        "{apiVersion: batch/v1, kind: Job, metadata: {name: seed}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}",
    );
    set_status(&site, "job/seed", json!({"startTime": "2020-01-01T00:00:00Z"}));
    agrees_with_helm(&site, "--wait", true);
    agrees_with_helm(&site, "--wait --wait-for-jobs", false);
    let conditions = ["FailureTarget", "Failed"].map(|kind| json!({"type": kind, "status": "True"}));
    set_status(&site, "job/seed", json!({"conditions": conditions}));
    agrees_with_helm(&site, "--wait", !*IS_HELM_4);
}

#[test]
fn helm_4_minds_a_claim_that_is_being_deleted() {
    let site = installed_with(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    set_status(&site, "pvc/data", json!({"phase": "Bound"}));
    agrees_with_helm(&site, "--wait", true);
    site.ok("kubectl delete pvc data --wait=false");
    agrees_with_helm(&site, "--wait", !*IS_HELM_4);
}

#[test]
fn a_paused_deployment_is_ready() {
    let site = Site::new();
    site.edit("app/templates/workload.yaml", "replicas: 2", "replicas: 2\n  paused: true");
    site.install("");
    agrees_with_helm(&site, "--wait", true);
}

#[test]
fn helm_4_takes_a_pod_that_has_ended_for_ready() {
    let site = installed_with(
        "{apiVersion: v1, kind: Pod, metadata: {name: once}, spec: {containers: [{name: a, image: 'a:1'}]}}",
    );
    set_status(&site, "pod/once", json!({"phase": "Failed"}));
    agrees_with_helm(&site, "--wait", *IS_HELM_4);
}
