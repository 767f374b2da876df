//! What the report says that an upgrade does to the cluster is what `helm upgrade` then does.

use crate::drift::apply_methods;
use crate::site::{IS_HELM_4, Site};
use crate::templates::{AUTOSCALER, WIDGET, WIDGET_DEFINITION, secret};

const WEBHOOK: &str = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
  metadata: {name: {{ .Release.Namespace }} }, webhooks: [{name: none.example.test, admissionReviewVersions: [v1],
  sideEffects: None, clientConfig: {caBundle: '', service: {name: app, namespace: none}}}]}";
const LEDGER: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: ledger}}";

fn autoscale(site: &Site, replicas: u32) {
    site.ok(&format!(
        "kubectl patch deployment app --subresource scale --field-manager kube-controller-manager --type merge -p 'spec: {{replicas: {replicas}}}'"
    ));
}

fn replicas(site: &Site) -> String {
    site.live("deployment/app", ".spec.replicas")
}

#[test]
fn what_a_controller_set_outlives_a_real_upgrade_until_the_chart_changes_it() {
    for (install, repair) in apply_methods() {
        let site = Site::new();
        site.template("autoscaler", AUTOSCALER);
        site.template("webhook", WEBHOOK);
        site.install(install);
        autoscale(&site, 12);
        site.ok(r#"kubectl patch mutatingwebhookconfiguration $HELM_NAMESPACE --field-manager injector -p '{"webhooks": [{"name": "none.example.test", "clientConfig": {"caBundle": "Y2E="}}]}'"#);
        let bundle = || site.live("mutatingwebhookconfiguration/$HELM_NAMESPACE", "..caBundle");

        site.check("--set tag=3 --keep=false").says("undoes what a controller set in spec.replicas of Deployment/app");
        site.upgrades("--set tag=3").says("keeps Deployment/app spec.replicas").does_not_say("would refuse");
        assert_eq!([replicas(&site), bundle()], ["12", "Y2E="]);
        site.skips("--set tag=3");

        // With a hold beside it, and with no look at drift.
        autoscale(&site, 7);
        site.bump("app");
        site.upgrades("--no-drift --set tag=3,level=debug");
        assert_eq!([replicas(&site), bundle()], ["7", "Y2E="]);
        site.skips("");
        site.ok("helm nochange explain web").hides("replicas");

        site.bump("app");
        site.adds(1, "helm nochange upgrade web app --record");
        assert_eq!([replicas(&site), bundle()], ["7", "Y2E="]);

        site.edit("app/templates/workload.yaml", "replicas: 2", "replicas: 7");
        site.check("").exits(2).says("spec.replicas: 2 -> 7");
        site.edit("app/templates/workload.yaml", "replicas: 7", "replicas: 2");
        site.ok(&format!("helm upgrade web app {repair}"));
        assert_eq!([replicas(&site), bundle()], ["2", ""]);
    }
}

#[test]
fn replicas_are_carried_only_for_an_autoscaler_that_stays_and_a_secrets_data_never() {
    let (site, repair) = (Site::new(), apply_methods()[0].1);
    site.template("autoscaler", AUTOSCALER);
    site.template("secret", &secret("\"\""));
    site.install("");
    autoscale(&site, 12);
    site.ok(r#"kubectl patch secret app --field-manager issuer -p '{"stringData": {"password": "issued-later-52"}}'"#);
    site.ok("rm app/templates/autoscaler.yaml");
    site.upgrades(repair).says("no autoscaler or").says("data.password of Secret/app").hides("issued-later-52");
    assert_eq!(replicas(&site), "2");
    site.ok("helm get manifest web").hides("issued-later-52");

    site.write("outside.yaml", AUTOSCALER);
    site.ok("kubectl create -f outside.yaml");
    autoscale(&site, 9);
    site.upgrades("--set tag=3");
    assert_eq!(replicas(&site), "9");
}

#[test]
fn after_a_failure_the_report_starts_from_the_last_deployed_revision() {
    let site = Site::new();
    site.template("ledger", &format!("{{{{ if not .Values.lean }}}}\n{LEDGER}\n{{{{ end }}}}"));
    site.template("gate", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Values.gate | default \"gate\" }}, annotations: {helm.sh/hook: pre-upgrade}}}");
    site.install("");
    // The second failure prunes the first, and leaves a gap in the history.
    for _ in 0..3 {
        site.run("helm upgrade web app --history-max 2 --set tag=3,lean=true,gate=No_Name").exits(1);
    }
    let check = site.check("--set tag=3,lean=true -o json").exits(2).says("Helm starts from revision 1");
    assert_eq!(check.finding("image")["old"], "example.test/app:2.0.0");
    assert_eq!(check.json()["deleted"][0], "ConfigMap/ledger");
    site.ok("kubectl get configmap ledger; helm upgrade web app --set tag=3,lean=true");
    site.run("kubectl get configmap ledger").exits(1);
}

/// The cause of the refusal that is foretold, if Helm then meets one.
#[track_caller]
fn refusal(site: &Site, flags: &str) -> Option<String> {
    let check = site.check(&format!("{flags} -o json")).exits(2).does_not_say("could not be asked");
    let cause = check.json()["refusals"][0]["cause"].as_str().map(str::to_owned);
    site.run(&format!("helm upgrade web app {flags}")).exits(i32::from(cause.is_some()));
    cause
}

#[test]
fn a_refusal_is_foretold_if_and_only_if_helm_meets_it() {
    for (install, _) in apply_methods() {
        let server_side = |cause| install.ends_with("true").then_some(cause);
        let site = Site::new();
        site.extend_container("env: [{name: A, value: a}]\n          ports: [{name: web, containerPort: 80}]");
        site.template("widget", WIDGET);
        site.install(install);
        site.ok("cp -R app as-installed; kubectl set resources deployment app --limits memory=2Gi");
        for (old, new, cause) in [
            ("matchLabels:", "matchExpressions: [{key: app, operator: Exists}]\n    matchLabels:", Some("immutable")),
            ("replicas: 2", "replicas: -1", Some("invalid")),
            ("args: [serve]", "resources: {limits: {memory: 3Gi}}", server_side("conflict")),
            ("value: a}", "value: a}, {name: A, value: b}", server_side("invalid")),
            ("args: [serve]", "arguments: [serve]", server_side("invalid")),
            // A patch that left the old value or the old port in place would be refused.
            ("value: a}", "valueFrom: {fieldRef: {fieldPath: metadata.name}}}", None),
            ("containerPort: 80", "containerPort: 81", None),
        ] {
            site.ok("cp as-installed/templates/* app/templates");
            site.edit("app/templates/workload.yaml", old, new);
            assert_eq!(refusal(&site, "").as_deref(), cause, "{install} {new}");
        }
        site.template("new", &LEDGER.replace("ledger", "No_Name"));
        assert_eq!(refusal(&site, "").as_deref(), Some("invalid"));
    }
}

#[test]
fn the_server_is_asked_in_the_way_that_the_flags_choose() {
    let site = Site::new();
    site.install(apply_methods().last().unwrap().0);
    // A patch would leave the variable's value beside its new source.
    site.ok("kubectl set env deployment/app A=a");
    site.extend_container("env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]");
    assert_eq!(refusal(&site, "").as_deref(), Some("invalid"));
    assert_eq!(refusal(&site, "--force"), None);
    if *IS_HELM_4 {
        assert_eq!(refusal(&site, "--server-side=true --set tag=3"), None);
        site.ok("kubectl set image deployment/app main=other");
        assert_eq!(refusal(&site, "--force-conflicts"), None);
    }
}

#[test]
fn admission_is_asked_and_every_report_says_so_without_the_secret() {
    let site = Site::new();
    site.template("secret", &secret(".Values.password"));
    site.install("--set password=first-one-77");
    site.write("policy.yaml", &format!("
{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {{name: {0}}}, spec: {{
  matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [secrets]}}]}},
  matchConditions: [{{name: ours, expression: \"request.namespace == '{0}' && request.name == 'app'\"}}],
  validations: [{{expression: 'false', messageExpression: \"'too weak: ' + string(object.data.password)\"}}]}}}}
---
{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {{name: {0}}},
  spec: {{policyName: {0}, validationActions: [Deny]}}}}", site.namespace));
    site.ok("kubectl create -f policy.yaml");
    crate::site::eventually("the policy holds", || {
        site.run("kubectl label secret app a=b --dry-run=server").code == Some(1)
    });
    let flags = "--set password=second-one-88";
    for command in [
        format!("check web app {flags} --report checked"),
        format!("diff upgrade web app {flags}"),
        "report checked".into(),
    ] {
        site.run(&format!("helm nochange {command}"))
            .says("would refuse Secret/app")
            .says("too weak")
            .hides("second-one-88");
    }
    assert_eq!(refusal(&site, flags).as_deref(), Some("admission"));
    site.ok("kubectl delete -f policy.yaml");
}

#[test]
fn the_server_is_not_asked_where_the_upgrade_itself_clears_the_way() {
    let site = Site::new();
    let definition = WIDGET_DEFINITION.replace("tests.example", &format!("{}.example", site.namespace));
    let schema = |fields: &str| {
        let open = "x-kubernetes-preserve-unknown-fields: true";
        definition.replace(open, &format!("properties: {{spec: {{type: object, properties: {{size: {{{fields}}}}}}}}}"))
    };
    site.template("definition", &schema("type: integer, maximum: 0"));
    site.install("");
    site.await_group(&format!("{}.example/v1", site.namespace));
    site.template("definition", &schema("type: integer"));
    site.template("widget", &WIDGET.replace("tests.example", &format!("{}.example", site.namespace)));
    site.check("").exits(2).says("first has to apply CustomResourceDefinition").does_not_say("would refuse");

    site.ok("rm app/templates/{widget,definition}.yaml");
    let elsewhere = "web app --install --create-namespace -n $HELM_NAMESPACE-new";
    site.run(&format!("helm nochange check {elsewhere}"))
        .says("namespace does not exist yet")
        .does_not_say("would refuse");
    site.ok(&format!("helm upgrade {elsewhere}"));
}

#[test]
fn an_object_of_another_release_and_one_that_becomes_a_hook_are_said_to_be_deleted() {
    let site = Site::new();
    for name in ["ledger", "gate", "own"] {
        site.template(name, &LEDGER.replace("ledger", name));
    }
    site.install("");
    site.ok("kubectl annotate configmap ledger --overwrite meta.helm.sh/release-name=other; rm app/templates/{ledger,own}.yaml");
    site.template("gate", &LEDGER.replace("ledger", "gate, annotations: {helm.sh/hook: pre-install}"));
    assert_eq!(site.check("-o json").json()["warnings"].as_array().unwrap().len(), 2);
    site.ok("helm nochange diff upgrade web app")
        .says("deletes ConfigMap/ledger, which now belongs to the release other")
        .says("gate, ConfigMap (v1) has been removed")
        .says("ConfigMap/gate becomes a hook");
    site.ok("helm upgrade web app; kubectl get configmap ledger gate --ignore-not-found").hides("ledger").hides("gate");
}

#[test]
fn aggregated_rights_go_with_their_aggregation() {
    let site = Site::new();
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: {{ .Release.Namespace }} }, rules: [],
      {{ if not .Values.alone }}aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}{{ end }} }";
    site.template("role", role);
    site.install("");
    site.ok("kubectl patch clusterrole $HELM_NAMESPACE --field-manager clusterrole-aggregation-controller \
             -p 'rules: [{apiGroups: [\"\"], resources: [secrets], verbs: [get]}]'");
    let rights = || site.live("clusterrole/$HELM_NAMESPACE", ".rules[*].verbs[*]");
    site.upgrades("--set tag=3");
    assert_eq!(rights(), "get");
    let force = if *crate::site::IS_HELM_4 { "--force-conflicts" } else { "" };
    site.upgrades(&format!("--set alone=true {force}")).says("undoes what a controller set in rules");
    assert_eq!(rights(), "");
}

#[test]
fn the_live_resource_policy_decides_what_is_deleted() {
    let site = Site::new();
    let map = |name: &str, annotations: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{{annotations}}}}}}}\n"
        )
    };
    site.template("maps", &(map("stays", "a: b") + &map("goes", "helm.sh/resource-policy: keep")));
    site.install("");
    site.ok(
        "kubectl annotate cm stays helm.sh/resource-policy=keep; kubectl annotate cm goes helm.sh/resource-policy-",
    );
    site.template("maps", "");
    assert_eq!(site.check("-o json").json()["deleted"], serde_json::json!(["ConfigMap/goes"]));
    site.ok("helm upgrade web app >&2; kubectl get cm stays goes --ignore-not-found -o name")
        .prints("configmap/stays\n");
}

#[test]
fn helms_error_for_a_refused_secret_is_masked() {
    let site = Site::new();
    site.template("secret", &format!("{}immutable: true\n", crate::templates::secret(".Values.word")));
    site.install("--set word=amber-otter-51");
    site.upgrade("--set word=coral-finch-72 --allow Secret/app")
        .exits(1)
        .says("UPGRADE FAILED")
        .hides("amber-otter-51")
        .hides("coral-finch-72");
}
