//! Drift is what the upgrade would repair: no less, and no more.

use crate::servers::Relay;
use crate::site::{IS_HELM_4, Site};
use crate::templates::{UPGRADE_HOOK, WIDGET, secret};

/// The flags of each apply method that this Helm has: for the install, and for an upgrade that repairs.
pub fn apply_methods() -> Vec<(&'static str, &'static str)> {
    if *IS_HELM_4 {
        vec![("--server-side=true", "--force-conflicts"), ("--server-side=false", "")]
    } else {
        vec![("", "")]
    }
}

#[test]
fn what_was_deleted_or_edited_is_repaired_once() {
    for (install, repair) in apply_methods() {
        let site = Site::new();
        site.template("class", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: {{ .Release.Namespace }} }, value: 5, description: ours}");
        site.template("widget", WIDGET);
        site.install(install);
        for change in [
            "delete configmap app",
            "delete widgets.tests.example knob",
            "set image deployment/app main=example.test/app:hotfix",
            "scale deployment app --replicas 5",
            r#"patch configmap app -p '{"data": {"level": null}}'"#,
            r#"patch deployment app --type json -p '[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "-v"}]'"#,
            r#"patch priorityclass $HELM_NAMESPACE -p '{"description": "theirs"}'"#,
        ] {
            site.ok(&format!("kubectl {change}"));
            site.check("--no-drift").exits(0);
            site.upgrades(repair);
            site.check("").exits(0).says("identical");
        }
    }
}

#[test]
fn the_report_names_the_field_both_values_and_the_manager() {
    let site = Site::installed();
    site.ok(r#"kubectl patch configmap app --field-manager tuner -p '{"data": {"level": "trace"}}'"#);
    let finding = site.check("-o json").exits(2).finding("data.level");
    assert_eq!(
        ["rule", "old", "new", "manager"].map(|key| finding[key].as_str().unwrap()),
        ["drift", "trace", "info", "tuner"]
    );
    let text = site.check("").says("path: data.level");
    assert_eq!(text.stdout.contains("will conflict without --force-conflicts"), *IS_HELM_4);
    site.explain("").says("changed in the cluster by tuner");

    site.write(".nochange.yaml", "ignore: [{kind: ConfigMap, path: data.level}]");
    site.skips("");
}

#[test]
fn an_edited_secret_is_drift_and_stays_secret() {
    let site = Site::new();
    site.template("secret", &secret("\"chart-side-91\""));
    site.install("");
    site.ok(r#"kubectl patch secret app -p '{"stringData": {"password": "live-side-47"}}'"#);
    for flags in ["", "-o json"] {
        site.check(flags).exits(2).says("data.password").hides("chart-side-91").hides("live-side-47");
    }
}

#[test]
fn what_the_server_and_others_add_is_not_drift() {
    for (install, _) in apply_methods() {
        let site = Site::new();
        site.extend_container(
            "resources: {limits: {cpu: 0.25, memory: 2048Mi}, requests: {}}\n          tty: false\n          env: []",
        );
        site.template("hook", UPGRADE_HOOK);
        site.template("service", "{apiVersion: v1, kind: Service, metadata: {name: app, annotations: null}, spec: {clusterIP: '', ports: [{port: 80}]}}");
        site.template(
            "secret",
            "{apiVersion: v1, kind: Secret, metadata: {name: app}, data: {filled: ''}, stringData: {user: ops}}",
        );
        site.install(install);
        site.ok(r#"
            kubectl delete configmap migration
            kubectl rollout restart deployment app
            kubectl label configmap app seen=yes
            kubectl set env deployment/app ADDED=1 --field-manager injector
            kubectl patch secret app --field-manager issuer -p '{"stringData": {"filled": "later"}}'
            kubectl patch deployment app -p '{"spec": {"template": {"spec": {"containers": [{"name": "sidecar", "image": "proxy"}]}}}}'
            kubectl patch deployment app --subresource scale --type merge --field-manager autoscaler -p '{"spec": {"replicas": 9}}'
        "#);
        site.check("").exits(0).says("identical");
    }
}

#[test]
fn an_edited_custom_resource_counts_only_where_the_upgrade_would_repair_it() {
    for (install, repair) in apply_methods() {
        let site = Site::new();
        site.template("widget", WIDGET);
        site.install(install);
        site.ok(r#"kubectl patch widgets.tests.example knob --type merge -p '{"spec": {"size": 2}}'"#);
        let check = site.check("").says("spec.size");
        site.ok(&format!("helm upgrade web app {repair}"));
        check.exits(if site.live("widgets.tests.example/knob", ".spec.size") == "1" { 2 } else { 0 });
    }
}

#[test]
fn the_check_writes_nothing_to_the_cluster() {
    let site = Site::new();
    site.template("secret", &crate::templates::drawn_secret());
    site.install("");
    site.ok("kubectl set image deployment/app main=other");
    let relay = Relay::start();
    site.explain(&format!("--kube-apiserver {}", relay.url)).says("changed in the cluster");

    let writes: Vec<_> = relay.requests().into_iter().filter(|request| !request.starts_with("GET ")).collect();
    assert!(!writes.is_empty() && writes.iter().all(|write| write.contains("dryRun=All")), "{writes:?}");
}

#[test]
fn a_field_that_the_chart_leaves_null_is_drift_once_it_is_set_by_hand() {
    for (install, repair) in apply_methods() {
        let site = Site::new();
        site.template("policy", "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: app}, spec: {podSelector: {}, ingress: null}}");
        site.edit("app/templates/workload.yaml", "owner: tests", "");
        site.extend_container("resources:");
        site.install(install);
        site.ok("kubectl rollout restart deployment app");
        site.check("").exits(0);
        site.ok(r#"kubectl patch networkpolicy app -p '{"spec": {"ingress": [{}]}}'"#);
        site.upgrades(repair).says("NetworkPolicy/app");
        assert_eq!(site.live("networkpolicy/app", ".spec.ingress"), "");
        site.check("").exits(0);
    }
}

#[test]
fn what_no_upgrade_would_change_does_not_loop() {
    let site = Site::new();
    let ports = "[{name: t, port: 53, protocol: TCP, nodePort: 0}, {name: u, port: 53, protocol: UDP, nodePort: 0}]";
    site.template(
        "service",
        &format!(
            "{{apiVersion: v1, kind: Service, metadata: {{name: dns}}, spec: {{type: NodePort, ports: {ports}}}}}"
        ),
    );
    site.template("widget", &WIDGET.replace("name: knob", "name: knob, labels: {app.kubernetes.io/managed-by: Helm}"));
    site.install(apply_methods().last().unwrap().0);
    site.check("").exits(0);
    site.ok("kubectl label widgets.tests.example knob --overwrite app.kubernetes.io/managed-by=operator; helm upgrade web app");
    site.check("").exits(0);
}

/// Demands that `check` is real just if a plain upgrade then changes the field, and says whether it did.
#[track_caller]
fn is_changed_by_helm(site: &Site, repair: &str, object: &str, field: &str) -> bool {
    let (check, before) = (site.check(""), site.live(object, field));
    site.ok(&format!("helm upgrade web app {repair}"));
    let is_changed = site.live(object, field) != before;
    check.exits(if is_changed { 2 } else { 0 });
    is_changed
}

#[test]
fn what_the_manifest_lacks_is_drift_where_the_upgrade_would_remove_it() {
    for (install, repair) in apply_methods() {
        let (site, is_server_side) = (Site::new(), install.ends_with("true"));
        site.edit("app/templates/workload.yaml", "replicas: 2", "strategy: {type: RollingUpdate}");
        site.extend_container("{{ if .Values.extra }}env: [{name: EXTRA}]{{ end }}");
        site.install(install);
        site.ok("kubectl patch deployment app -p 'spec: {strategy: {rollingUpdate: {maxSurge: 3}}}'");
        assert_eq!(is_changed_by_helm(&site, repair, "deployment/app", ".spec.strategy"), !is_server_side);

        // The records as an upgrade leaves them that is killed, once its pending one is deleted.
        site.ok("kubectl get secrets -l owner=helm -o yaml >records; helm upgrade web app --set extra=true");
        site.ok("kubectl delete secrets -l owner=helm; kubectl create -f records");
        assert_eq!(is_changed_by_helm(&site, repair, "deployment/app", "..env"), is_server_side);
        site.check("").exits(0);
    }
}

#[test]
fn an_empty_value_that_a_killed_upgrade_filled_is_drift() {
    let site = Site::new();
    let spec = "{type: '{{ .Values.type }}', clusterIP: '', externalTrafficPolicy: '', ports: [{port: 80}]}";
    site.template("service", &format!("{{apiVersion: v1, kind: Service, metadata: {{name: app}}, spec: {spec} }}"));
    site.install("");
    site.check("").exits(0);
    site.ok("kubectl get secrets -l owner=helm -o yaml >records; helm upgrade web app --set type=NodePort");
    site.ok("kubectl delete secrets -l owner=helm; kubectl create -f records");
    assert!(is_changed_by_helm(&site, apply_methods()[0].1, "service/app", ".spec.type"));
}

#[test]
fn an_empty_value_that_a_script_filled_is_drift() {
    let site = Site::new();
    site.install("--set level=");
    site.ok("kubectl patch configmap app --field-manager OpenAPI-Generator -p 'data: {level: trace}'");
    assert!(is_changed_by_helm(&site, apply_methods()[0].1, "configmap/app", ".data"));
}

#[test]
fn a_version_label_counts_if_the_live_pods_always_pull_or_an_object_reads_it() {
    let site = Site::new();
    site.install("--set tag=latest");
    site.ok("helm upgrade web app --set tag=main");
    site.bump("app");
    site.check("").exits(2).says("pull their image anew");
    site.ok("helm upgrade web app");
    assert_eq!(site.live("deployment/app", "..imagePullPolicy"), "Always");

    for (label, code) in [("app", 0), ("helm.sh/chart", 2)] {
        let site = Site::new();
        site.template("monitor", &WIDGET.replace("size: 1", &format!("podTargetLabels: [{label}]")));
        site.install("");
        site.bump("app");
        site.check("").exits(code);
    }
}
