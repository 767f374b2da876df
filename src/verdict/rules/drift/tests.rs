//! This module tests which differences between a live object and its manifest count as drift.

use serde_json::{Value, json};

use super::patches_to_try;
use crate::manifest::release::ApplyMethod;
use crate::manifest::{Path, yaml};
use crate::verdict::Verdict;
use crate::verdict::facts::{Facts, LiveObject, PatchResult, Policy, Question, UpgradeOptions};
use crate::verdict::tests::facts::upgrade;
use crate::verdict::tests::{CONFIG, WORKLOAD, edited, joined};

const DEPLOYMENT: &str = "apps/v1 Deployment";
const WIDGET: &str = "x.test/v1 Widget";

/// Returns the facts about an unchanged object with `wanted` as its spec, whose live spec is `live`. `managers` has the
/// fields that others own.
fn facts(kind: &str, wanted: &str, live: &str, managers: &[Value]) -> Facts {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let object = |spec| format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}, spec: {spec}}}");
    let mut facts = Facts { policy: Policy::default(), ..upgrade(&object(wanted), &object(wanted)) };
    let mut live = super::as_applied(yaml::parse(&object(live)).unwrap(), facts.rendered.as_ref().unwrap());
    live["metadata"]["managedFields"] = managers.into();
    facts.live.values_mut().for_each(|seen| *seen = LiveObject::Found(live.clone().into()));
    facts
}

fn manager(name: &str, subresource: &str, fields: Value) -> Value {
    json!({"manager": name, "subresource": subresource, "fieldsV1": {"f:spec": fields}})
}

fn server_side(mut facts: Facts) -> Facts {
    facts.rendered.as_mut().unwrap().apply_method = Some(ApplyMethod::ServerSide);
    facts
}

fn drifted(facts: Facts) -> String {
    let assessment = facts.judged();
    let drift = assessment.findings().filter(|(_, finding)| finding.is_drift());
    drift.map(|(_, finding)| finding.path().to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn only_what_the_chart_sets_can_drift() {
    let limits = |cpu| format!("{{containers: [{{name: a, resources: {{limits: {{cpu: {cpu}}}}}}}]}}");
    for (wanted, live, expected) in [
        ("{a: 1}", "{a: 1, added: 2}", ""),
        ("{a: 1}", "{a: 2}", "spec.a"),
        ("{a: 1, b: 1}", "{b: 1}", "spec.a"),
        ("{a: null, b: {}}", "{a: 2, b: {c: 1}}", ""),
        ("{paused: false, env: [], text: '', nodeSelector: {}, hostPort: 0}", "{}", ""),
        ("{replicas: 0}", "{}", "spec.replicas"),
        ("{paused: true}", "{}", "spec.paused"),
        ("{env: [a]}", "{}", "spec.env"),
        ("{selector: {}}", "{}", "spec.selector"),
        ("{storageClassName: ''}", "{}", "spec.storageClassName"),
        ("{labels: {a: ''}}", "{}", "spec.labels.a"),
        ("{selector: {a: ''}}", "{selector: {}}", "spec.selector.a"),
        ("{nodeSelector: {a: ''}}", "{}", "spec.nodeSelector.a"),
        ("{args: [a, b]}", "{args: [a, c]}", "spec.args[1]"),
        ("{args: [a]}", "{args: [a, b]}", "spec.args"),
        ("{env: [{name: a}, {name: b}]}", "{env: [{name: a}, {name: x}, {name: b}]}", ""),
        ("{env: [{name: a}, {name: b}]}", "{env: [{name: b}, {name: a}]}", "spec.env"),
        ("{env: [{name: a}, {name: b}]}", "{env: [{name: a}]}", "spec.env[name=b]"),
        (&limits("0.5"), &limits("500m"), ""),
        (&limits("0.5"), &limits("600m"), "spec.containers[name=a].resources.limits.cpu"),
    ] {
        assert_eq!(drifted(facts(DEPLOYMENT, wanted, live, &[])), expected, "{wanted} {live}");
    }
    assert_eq!(drifted(server_side(facts(WIDGET, "{paused: false}", "{}", &[]))), "spec.paused");
}

#[test]
fn it_matters_who_wrote_a_field() {
    let owns = |name, key: &str| manager(name, "", json!({format!("f:{key}"): {}}));
    let within = |key: &str| manager("tool", "", json!({format!("f:{key}"): {"f:b": {}}}));
    let scales = |name| manager(name, "scale", json!({"f:replicas": {}}));
    let in_item =
        |name: &str| manager("tool", "", json!({"f:env": {format!(r#"k:{{"name":"{name}"}}"#): {"f:all": {}}}}));
    let (item, more) = ("{env: [{name: a, all: {x: 1}}]}", "{env: [{name: a, all: {x: 1, z: 2}}]}");
    for (wanted, live, owner, expected) in [
        ("{replicas: 2}", "{replicas: 5}", scales("kube-controller-manager"), ""),
        ("{replicas: 2}", "{replicas: 5}", scales("OpenAPI-Generator"), "spec.replicas"),
        ("{replicas: 2}", "{replicas: 5}", scales("kubectl"), "spec.replicas"),
        ("{replicas: 2}", "{replicas: 5}", owns("kube-controller-manager", "replicas"), "spec.replicas"),
        ("{token: ''}", "{token: x}", owns("issuer", "token"), ""),
        ("{token: ''}", "{token: x}", owns("octavia", "token"), ""),
        ("{token: ''}", "{token: x}", owns("issuer", "other"), "spec.token"),
        ("{type: ''}", "{type: ClusterIP}", owns("issuer", "other"), ""),
        ("{type: ''}", "{type: NodePort}", owns("issuer", "other"), "spec.type"),
        ("{token: ''}", "{token: x}", owns("kubectl-edit", "token"), "spec.token"),
        ("{token: ''}", "{token: x}", owns("OpenAPI-Generator", "token"), "spec.token"),
        ("{strategy: {type: a}}", "{strategy: {type: a, b: 1}}", owns("tool", "strategy"), "spec.strategy"),
        ("{strategy: {type: a}}", "{strategy: {type: a, b: 1}}", within("strategy"), "spec.strategy.b"),
        ("{strategy: {}}", "{strategy: {type: a, b: 1}}", within("strategy"), ""),
        ("{other: {type: a}}", "{other: {type: a, b: 1}}", within("other"), ""),
        ("{selector: {a: b}}", "{selector: {a: b, c: d}}", owns("helm-controller", "selector"), ""),
        ("{token: a}", "{token: x}", owns("issuer", "token"), "spec.token"),
        ("{rules: []}", "{rules: [a]}", owns("aggregator", "rules"), ""),
        ("{rules: null}", "{rules: [a]}", owns("kubectl-edit", "rules"), "spec.rules"),
        ("{labels: null}", "{labels: {a: b}}", owns("kubectl-label", "labels"), ""),
        ("{caBundle: ''}", "{caBundle: x}", owns("kubectl-patch", "caBundle"), ""),
        ("{template: {a: ''}}", "{template: {a: x}}", owns("injector", "template"), "spec.template.a"),
        ("{selector: {a: b}}", "{selector: {a: b, c: d}}", owns("tool", "selector"), "spec.selector"),
        ("{selector: {a: b}}", "{selector: {a: b, c: d}}", owns("helm", "selector"), ""),
        ("{selector: {a: b}}", "{selector: {a: b}}", owns("tool", "selector"), ""),
        (item, more, in_item("a"), "spec.env[name=a].all"),
        (item, more, in_item("b"), ""),
    ] {
        assert_eq!(
            drifted(facts(DEPLOYMENT, wanted, live, std::slice::from_ref(&owner))),
            expected,
            "{wanted} {owner}"
        );
    }
    let policy =
        facts("networking.k8s.io/v1 NetworkPolicy", "{ingress: []}", "{ingress: [{}]}", &[owns("tool", "ingress")]);
    let assessment = server_side(policy).judged();
    assert_eq!(
        (assessment.at("ingress").manager(), assessment.will_conflict(assessment.changes[0].id())),
        (Some("tool"), true)
    );
}

#[test]
fn the_servers_answer_settles_a_suspect() {
    for (answer, reason) in [
        (PatchResult::To(json!({"spec": {"a": 2}})), None),
        (PatchResult::To(json!({"spec": {"a": 1}})), Some("changed in the cluster")),
        (PatchResult::Rejected, Some("changed in the cluster, and the server may refuse to change it back")),
        (PatchResult::Unknown("no".into()), Some("changed in the cluster, it seems: no (--no-drift skips this check)")),
    ] {
        let mut facts = facts(DEPLOYMENT, "{a: 1}", "{a: 2}", &[]);
        facts.patched.insert(facts.old.objects[0].id.clone(), answer);
        assert_eq!(facts.judged().findings().next().map(|(_, finding)| finding.ruling.to_string()).as_deref(), reason);
    }
}

#[test]
fn the_server_is_asked_only_about_suspects_that_the_upgrade_would_patch() {
    let patches = |facts: Facts| {
        let patches = patches_to_try(&facts, facts.rendered.as_ref().unwrap());
        Value::from_iter(patches.into_iter().map(|patch| patch.body["spec"].clone()))
    };
    assert_eq!(patches(facts(DEPLOYMENT, "{a: 1}", "{a: 1}", &[])), json!([]));
    assert_eq!(patches(facts(WIDGET, "{a: 1}", "{a: 2}", &[])), json!([]));
    assert_eq!(patches(server_side(facts(WIDGET, "{a: 1}", "{a: 2}", &[]))), json!([{"a": 1}]));

    let service = |ports| facts("v1 Service", &format!("{{ports: {ports}}}"), "{}", &[]);
    let shared = "[{port: 53}, {port: 53}]";
    assert_eq!(patches(service(shared))[0]["ports"][2], json!({"$patch": "replace"}));
    assert_eq!(patches(server_side(service(shared)))[0]["ports"][2], Value::Null);
    assert_eq!(patches(service("[{port: 53}, {port: 54}]"))[0]["ports"][2], Value::Null);
}

#[test]
fn client_side_apply_repairs_no_custom_resource_but_for_helms_own_labels() {
    let assessment = facts(WIDGET, "{a: 1}", "{a: 2}", &[]).judged();
    assert!(assessment.at("spec.a").is_note() && assessment.verdict() == Verdict::Identical);

    let mut facts = facts(WIDGET, "{a: 1}", "{a: 1}", &[]);
    let Some(LiveObject::Found(live)) = facts.live.values_mut().next() else { panic!("it is live") };
    let live = std::sync::Arc::make_mut(live);
    Path::of(&["metadata", "labels"]).set(live, None);
    assert_eq!(drifted(facts), r#"metadata.labels["app.kubernetes.io/managed-by"]"#);
}

#[test]
fn an_object_that_is_missing_or_was_not_read_is_never_unchanged() {
    for (seen, name) in [
        (Some(LiveObject::Missing), "drift"),
        (Some(LiveObject::Unreadable("no".into())), "unverified"),
        (None, "unverified"),
    ] {
        let mut facts = facts(DEPLOYMENT, "{a: 1}", "{a: 1}", &[]);
        facts.live = seen.map(|seen| (facts.old.objects[0].id.clone(), seen)).into_iter().collect();
        let assessment = facts.judged();
        assert_eq!((assessment.verdict(), assessment.at("").ruling.name()), (Verdict::Real, name));
    }
}

#[test]
fn taking_an_object_over_shows_its_ownership_and_its_fields() {
    let mut facts = Facts { old: Default::default(), ..facts(DEPLOYMENT, "{a: 1}", "{a: 1}", &[]) };
    facts
        .live
        .values_mut()
        .for_each(|seen| *seen = LiveObject::Found(json!({"metadata": {}, "spec": {"a": 2}}).into()));
    facts.question =
        Question::Upgrade(UpgradeOptions { switches: vec!["take-ownership".into()], ..UpgradeOptions::default() });
    let assessment = facts.judged();
    assert_eq!(["spec.a", "release-name\"]"].map(|path| assessment.at(path).ruling.name()), ["drift", "ownership"]);
}

#[test]
fn anyone_may_scale_a_workload_that_an_autoscaler_targets_but_not_to_nothing() {
    for (live, target, expected) in
        [("{replicas: 5}", "a", ""), ("{replicas: 5}", "b", "spec.replicas"), ("{replicas: 0}", "a", "spec.replicas")]
    {
        let mut facts = facts(DEPLOYMENT, "{replicas: 2}", live, &[manager("k3s", "scale", json!({"f:replicas": {}}))]);
        assert_eq!(super::namespaces_with_scaling(&facts, facts.rendered.as_ref().unwrap(), false), ["prod"].into());
        facts.autoscalers.push(json!({"metadata": {"namespace": "prod"}, "spec": {"scaleTargetRef": {"kind": "Deployment", "name": target}}}));
        assert_eq!(drifted(facts), expected);
    }
}

#[test]
fn a_hook_is_watched_if_it_lasts_runs_again_and_is_referred_to() {
    let user = edited(WORKLOAD, "args: [a, b]", "envFrom: [{configMapRef: {name: settings}}]");
    for (annotations, workload, is_watched) in [
        ("helm.sh/hook: 'pre-install,pre-upgrade'", &*user, true),
        ("helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: before-hook-creation", &user, true),
        ("helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded", &user, false),
        ("helm.sh/hook: pre-install", &user, false),
        ("helm.sh/hook: pre-upgrade", WORKLOAD, false),
    ] {
        let hook = edited(CONFIG, "name: web", &format!("name: settings\n  annotations: {{{annotations}}}"));
        let manifest = joined(&[&hook, workload]);
        for seen in [LiveObject::Missing, LiveObject::Found(json!({"data": {"level": "edited"}}).into())] {
            let mut facts = Facts { policy: Policy::default(), ..upgrade(&manifest, &manifest) };
            facts.live.insert(facts.old.objects[0].id.clone(), seen);
            assert_eq!(facts.judged().changes[0].is_real(), is_watched, "{annotations}");
        }
    }
}

#[test]
fn server_side_apply_removes_what_helm_applied_and_the_manifest_lacks() {
    let ports = json!({"f:ports": {r#"k:{"port":1,"protocol":"TCP"}"#: {}, r#"k:{"port":1,"protocol":"UDP"}"#: {}}});
    let both = "{ports: [{port: 1, protocol: TCP}, {port: 1, protocol: UDP}]}";
    for (wanted, live, fields, expected) in [
        ("{a: 1}", "{a: 1, b: 2}", json!({"f:a": {}, "f:b": {}}), "spec.b"),
        ("{a: 1}", "{a: 1, b: 2}", json!({"f:a": {}}), ""),
        ("{a: null}", "{a: {b: 2}}", json!({"f:a": {"f:b": {}}}), "spec.a.b"),
        ("{ports: [{port: 1}]}", both, ports.clone(), "spec.ports"),
        ("{ports: [{port: 1}, {port: 1, protocol: UDP}]}", both, ports, ""),
        ("{nodeSelector: {a: b}}", "{nodeSelector: {a: b, c: d}}", json!({"f:nodeSelector": {}}), "spec.nodeSelector"),
        ("{nodeSelector: {a: b}}", "{nodeSelector: {a: b}}", json!({"f:nodeSelector": {}}), ""),
        ("{nodeSelector: null}", "{nodeSelector: {c: d}}", json!({"f:nodeSelector": {}}), "spec.nodeSelector"),
        ("{fieldRef: {a: b}}", "{fieldRef: {a: b, c: d}}", json!({"f:fieldRef": {}}), ""),
    ] {
        let helm = [json!({"manager": "helm", "operation": "Apply", "fieldsV1": {"f:spec": fields}})];
        assert_eq!(drifted(server_side(facts(DEPLOYMENT, wanted, live, &helm))), expected, "{wanted}");
    }
}

#[test]
fn an_empty_field_of_a_cron_jobs_pods_is_a_setting() {
    let spec = |value: &str| {
        format!("{{jobTemplate: {{spec: {{template: {{spec: {{containers: [], hostname: '{value}'}}}}}}}}}}")
    };
    let filler = [manager("injector", "", json!({"f:jobTemplate": {}}))];
    let facts = facts("batch/v1 CronJob", &spec(""), &spec("x"), &filler);
    assert!(super::left_to_controllers(&facts, &facts.old.objects[0]).is_empty());
    assert!(drifted(facts).starts_with("spec.jobTemplate"));
}
