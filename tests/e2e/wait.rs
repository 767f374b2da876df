//! A skip keeps the health check that `--wait` makes. The server has no controllers, so the tests set the status.

use std::thread;

use crate::site::{IS_HELM_4, Site, eventually};

fn make_ready(site: &Site) {
    let status = r#"{"status": {"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}}"#;
    site.ok(&format!("kubectl patch deployment app --subresource status --type merge -p '{status}'"));
}

#[test]
fn a_skip_fails_while_a_workload_is_not_ready() {
    let site = Site::installed();
    let flags = ["--wait", "--atomic", if *IS_HELM_4 { "--rollback-on-failure" } else { "--wait --wait-for-jobs" }];
    for flag in flags {
        site.upgrade(&format!("{flag} --timeout 1s")).exits(1).says("not ready").says("Deployment/app");
    }
    site.skips("--wait=false");
    site.skips("--wait-for-jobs --timeout 1s");
    make_ready(&site);
    for flag in flags {
        site.skips(&format!("{flag} --timeout 1s"));
    }
    assert_eq!(site.revision(), 1);
}

#[test]
fn a_skip_waits_for_a_workload_that_becomes_ready() {
    let site = Site::installed();
    site.write("log", "");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| site.upgrade("--wait --timeout 5m 2>log"));
        eventually("the upgrade is skipped", || site.read("log").contains("skipped"));
        assert!(!waiting.is_finished());
        make_ready(&site);
        waiting.join().unwrap().exits(0);
    });
}

#[test]
fn jobs_are_waited_for_only_when_asked() {
    let site = Site::new();
    site.template("job", "{apiVersion: batch/v1, kind: Job, metadata: {name: seed}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}");
    site.install("");
    make_ready(&site);
    site.skips("--wait --timeout 1s");
    site.upgrade("--wait --wait-for-jobs --timeout 1s").exits(1).says("Job/seed").hides("Deployment/app");
    site.ok(r#"kubectl patch job seed --subresource status --type merge -p '{"status": {"succeeded": 1}}'"#);
    site.skips("--wait --wait-for-jobs --timeout 1s");
}
