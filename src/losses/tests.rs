//! These tests show each rule where it stops an upgrade, beside the changes that look the same and must not stop one.

use serde_json::{Map, Value, json};

use super::*;
use crate::manifest::{LiveObject, Manifest};
use crate::plan::refusal::{Refusal, Refusals};
use crate::verdict::facts::Facts;
use crate::verdict::tests::facts::{secret, upgrade};

const WORD: &str = "Vq7nLx2RtB9wKd4HsZ6m";
const OTHER: &str = "Hq2mZ7tKc9VbXw3nQ8vL";

/// What a scripted chart renders to say that it fails.
const REFUSED: &str = "refused";

type Chart = fn(&Value) -> String;

/// A chart that is a function of its values, in a cluster where every CRD has the object `prod/knob`.
struct Scripted(Chart);

impl FurtherEvidence for Scripted {
    fn render_with(&self, values: &Map<String, Value>) -> Result<Manifest, String> {
        match self.0(&values.clone().into()).as_str() {
            REFUSED => Err("the chart refuses these values".into()),
            text => Ok(Manifest::parse(text, "prod", None)),
        }
    }

    fn objects_of(&self, _: &Value) -> Result<Vec<(String, String)>, String> {
        Ok(vec![("prod".into(), "knob".into())])
    }

    fn may_generate(&self) -> bool {
        true
    }
}

struct Case {
    facts: Facts,
    chart: Chart,
    generated: GeneratedValues,
    refusals: Refusals,
    intent: Intent,
}

impl Case {
    fn of(old: &[&str], new: &[&str]) -> Self {
        let intent = Intent { keep: Keep::On, ..Intent::default() };
        let facts = upgrade(&old.join("\n---\n"), &new.join("\n---\n"));
        Self {
            facts,
            chart: |_| String::new(),
            generated: GeneratedValues::default(),
            refusals: Refusals::default(),
            intent,
        }
    }

    fn of_values(chart: Chart, old: Value, new: Value) -> Self {
        let case = Self::of(&[&chart(&old)], &[&chart(&new)]);
        Self { facts: case.facts.with_values(old, new), chart, ..case }
    }

    fn with_new_chart(mut self) -> Self {
        let chart = self.facts.rendered.as_mut().unwrap().chart.as_mut().unwrap();
        chart.templates = serde_json::from_value(json!([{"name": "templates/new.yaml"}])).unwrap();
        self
    }

    fn generating(mut self, value: &str) -> Self {
        self.generated.new_values.push(value.into());
        self
    }

    fn find(&self) -> Vec<Loss> {
        let Self { facts, generated, refusals, .. } = self;
        let evidence = &Scripted(self.chart);
        let upgrade =
            PlannedUpgrade { facts, applied: &facts.new, fates: &[], generated, refusals, evidence, can_render: true };
        find(&upgrade, &self.intent)
    }

    /// Returns each loss as its consequence, its place and the name of its cause.
    fn losses(&self) -> String {
        let line = |loss: Loss| {
            let cause = String::from_iter(format!("{:?}", loss.cause).chars().take_while(char::is_ascii_alphabetic));
            format!("{:?} {} {} {cause}", loss.consequence, loss.id, loss.path).replace("  ", " ")
        };
        self.find().into_iter().map(line).collect::<Vec<_>>().join("; ")
    }
}

fn claim(name: &str) -> String {
    format!("{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}}}")
}

fn kept(object: &str) -> String {
    object.replace("metadata: {", "metadata: {annotations: {helm.sh/resource-policy: keep}, ")
}

fn workload(pod: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: app}}, spec: {{template: {{spec: {{{pod}}}}}}}}}"
    )
}

fn mounting(name: &str) -> String {
    workload(&format!("containers: [], volumes: [{{persistentVolumeClaim: {{claimName: {name}}}}}]"))
}

fn stateful(name: &str, template: &str) -> String {
    let spec = format!("{{volumeClaimTemplates: [{{metadata: {{name: {template}}}}}]}}");
    format!("{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: {name}}}, spec: {spec}}}")
}

#[test]
fn a_forgotten_secret_stops_and_a_deliberate_change_does_not() {
    let chart: Chart = |values| {
        let text = |value: &Value, default: &str| value.as_str().unwrap_or(default).to_owned();
        let password = values["password"].as_str().or(values["auth"]["password"].as_str()).unwrap_or("changeme");
        let users = values["users"].as_array().into_iter().flatten().map(|user| text(&user["password"], "") + ",");
        let file = format!("level={}\ntoken={}", text(&values["level"], "info"), text(&values["token"], ""));
        let data = [("password", password), ("file", &file), ("users", &String::from_iter(users))];
        if values["existingSecret"].is_null() { secret("auth", &data) } else { String::new() }
    };
    let users = json!([{"name": "ann", "password": WORD}, {"name": "bob", "password": OTHER}]);
    for (old, new, expected) in [
        (json!({"password": "horse"}), json!({}), "Stops Secret/auth data.password Forgotten"),
        (json!({"password": WORD}), json!({"password": null}), "Stops Secret/auth data.password Forgotten"),
        (json!({"token": WORD}), json!({"level": "debug"}), "Stops Secret/auth data.file Forgotten"),
        (json!({"users": users}), json!({}), "Stops Secret/auth data.users Forgotten"),
        (
            json!({"users": users}),
            json!({"users": [users[0], {"name": "bob"}]}),
            "Stops Secret/auth data.users Forgotten",
        ),
        (json!({"password": WORD}), json!({"passwrod": WORD}), "Stops Secret/auth data.password Forgotten"),
        (json!({"users": users}), json!({"users": [users[0]]}), ""),
        (json!({"password": WORD}), json!({"password": OTHER}), ""),
        (json!({"password": WORD}), json!({"auth": {"password": WORD}}), ""),
        (json!({"password": WORD}), json!({"existingSecret": "vault"}), ""),
        (json!({"level": "debug"}), json!({}), ""),
    ] {
        assert_eq!(Case::of_values(chart, old.clone(), new.clone()).losses(), expected, "{old} {new}");
    }
}

#[test]
fn a_new_chart_that_ignores_a_given_secret_stops_unless_it_puts_that_elsewhere() {
    for (new, expected) in [
        (&[("password", "changeme")][..], "Stops Secret/auth data.password NoLongerRead"),
        (&[("password", "")], "Stops Secret/auth data.password NoLongerRead"),
        (&[("password", ""), ("admin", WORD)], ""),
        (&[("password", "${PASSWORD}")], ""),
        (&[("user", "app")], ""),
    ] {
        let mut case = Case::of(&[&secret("auth", &[("password", WORD)])], &[&secret("auth", new)]).with_new_chart();
        case.facts = case.facts.with_values(json!({"password": WORD}), json!({"password": WORD}));
        assert_eq!(case.losses(), expected, "{new:?}");
    }
}

#[test]
fn a_generated_secret_may_not_leave_while_a_new_one_comes() {
    let file = format!("listen = 80\nsigning = {WORD}\n");
    let stop = "Stops Secret/auth data.old GeneratedLeaves";
    for (old, new, expected) in [
        (WORD, &[("new", OTHER)][..], stop),
        (&file, &[("old", "listen = 80\n"), ("new", OTHER)], stop),
        ("0f8fad5b-d9cb-469f-a165-70867728950e", &[("new", OTHER)], stop),
        (WORD, &[("moved", WORD), ("new", OTHER)], ""),
        ("verbose", &[("new", OTHER)], ""),
        (&file, &[("old", "listen = 80\nsigning = Zr8Kq2Lm5Tx9Wc4Vb7Nd\n"), ("new", OTHER)], ""),
    ] {
        let case = Case::of(&[&secret("auth", &[("old", old)])], &[&secret("auth", new)]).with_new_chart();
        assert_eq!(case.generating(OTHER).losses(), expected, "{old} {new:?}");
    }
    let dropped = || Case::of(&[&secret("auth", &[("old", WORD)])], &[]);
    assert_eq!((&*dropped().losses(), &*dropped().with_new_chart().losses()), (stop, ""));
}

#[test]
fn a_warning_about_a_secret_hides_no_stop_for_one_of_its_keys() {
    let old = secret("auth", &[("password", "brisk-heron-63"), ("signing", WORD)]);
    let new = secret("auth", &[("password", "changeme"), ("fresh", OTHER)]);
    let mut case = Case::of(&[&old], &[&new]).with_new_chart().generating(OTHER);
    case.facts = case.facts.with_values(json!({"password": "brisk-heron-63"}), json!({}));
    case.chart = |_| REFUSED.into();
    assert_eq!(case.losses(), "Warns Secret/auth Unchecked; Stops Secret/auth data.signing GeneratedLeaves");
}

#[test]
fn a_generated_secret_that_the_values_switch_off_may_leave() {
    let chart: Chart =
        |values| if values["cache"] == true { secret("cache", &[("password", WORD)]) } else { String::new() };
    assert_eq!(Case::of_values(chart, json!({"cache": true}), json!({})).generating(OTHER).losses(), "");
}

#[test]
fn what_pods_name_is_not_deleted() {
    let auth = "{apiVersion: v1, kind: Secret, metadata: {name: auth}, stringData: {user: app, level: info}}";
    let without_key = auth.replace("user: app, ", "");
    let by_key =
        workload("containers: [{env: [{valueFrom: {secretKeyRef: {name: auth, key: user, optional: true}}}]}]");
    let by_item =
        workload("containers: [], volumes: [{projected: {sources: [{secret: {name: auth, items: [{key: user}]}}]}}]");
    let whole = workload("containers: [{envFrom: [{secretRef: {name: auth}}]}]");
    let pulling = workload("containers: [], imagePullSecrets: [{name: auth}]");
    for (old, new, expected) in [
        (auth, [&whole, ""], "Stops Secret/auth InUse"),
        (auth, [&pulling, ""], "Stops Secret/auth InUse"),
        (auth, [&by_key, &without_key], "Stops Secret/auth data.user InUse"),
        (auth, [&by_item, &without_key], "Stops Secret/auth data.user InUse"),
        (auth, [&whole, &without_key], ""),
        (auth, [&whole.replace("auth", "other"), ""], ""),
        (&kept(auth), [&whole, ""], ""),
        (&claim("store"), [&mounting("store"), ""], "Stops PersistentVolumeClaim/store InUse"),
        (&kept(&claim("store")), [&mounting("store"), ""], ""),
        ("{apiVersion: v1, kind: Namespace, metadata: {name: jobs}}", ["", ""], "Stops Namespace/jobs Namespace"),
    ] {
        assert_eq!(Case::of(&[old], &new).losses(), expected, "{old} {new:?}");
    }
    let mut gone = Case::of(&[auth], &[&whole]);
    gone.facts.live.values_mut().for_each(|seen| *seen = LiveObject::Missing);
    assert_eq!(gone.losses(), "");
}

#[test]
fn a_crd_goes_only_with_the_releases_own_objects() {
    let definition = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets},
        spec: {group: x.test, names: {kind: Widget}}}";
    let own = "{apiVersion: x.test/v1, kind: Widget, metadata: {name: knob}}";
    assert_eq!(Case::of(&[definition], &[]).losses(), "Stops CustomResourceDefinition/widgets Definition");
    assert_eq!(Case::of(&[definition, own], &[]).losses(), "");
}

#[test]
fn storage_is_not_left_behind() {
    let (store, none) = (claim("store"), String::new());
    let hook = store.replace("metadata: {", "metadata: {annotations: {helm.sh/hook: pre-install}, ");
    for (old, new, expected) in [
        ([&store, &none], [&claim("data"), &none], "Stops PersistentVolumeClaim/store ClaimReplaced"),
        ([&kept(&store), &none], [&claim("data"), &none], "Stops PersistentVolumeClaim/store ClaimReplaced"),
        ([&stateful("db", "data"), &none], [&stateful("db-main", "data"), &none], "Stops StatefulSet/db ClaimReplaced"),
        ([&store, &none], [&stateful("db", "data"), &none], "Stops PersistentVolumeClaim/store ClaimReplaced"),
        ([&store, &none], [&hook, &none], "Stops PersistentVolumeClaim/store ClaimBecomesHook"),
        ([&store, &mounting("store")], [&workload(""), &none], "Stops PersistentVolumeClaim/store ClaimUnmounted"),
        ([&store, &mounting("store")], [&none, &none], "Warns PersistentVolumeClaim/store ClaimDeleted"),
        ([&kept(&store), &none], [&mounting("store"), &claim("data")], ""),
        ([&stateful("db", "data"), &none], [&mounting("data-db-0"), &claim("logs")], ""),
        ([&stateful("db", "data"), &none], [&none, &none], ""),
        ([&store, &none], [&store, &claim("data")], ""),
    ] {
        assert_eq!(Case::of(&old.map(String::as_str), &new.map(String::as_str)).losses(), expected, "{old:?} {new:?}");
    }
}

#[test]
fn a_refusal_stops_unless_something_may_clear_the_way_first() {
    let hook = |event: &str| {
        workload("containers: []")
            .replace("{name: app}", &format!("{{name: hook, annotations: {{helm.sh/hook: {event}}}}}"))
    };
    for (refusal, hook, is_ahead_of_time, expected) in [
        (Refusal::Immutable(String::new()), String::new(), false, "Stops"),
        (Refusal::Conflict(Vec::new()), hook("post-upgrade"), false, "Stops"),
        (Refusal::Immutable(String::new()), hook("pre-upgrade"), false, "Warns"),
        (Refusal::Immutable(String::new()), String::new(), true, "Foreseen"),
        (Refusal::Invalid("provided port is already allocated".into()), String::new(), false, "Warns"),
        (Refusal::Admission(String::new()), String::new(), false, "Warns"),
    ] {
        let mut case = Case::of(&[], &[&workload(""), &hook]);
        case.refusals.refused.push((case.facts.new.objects[0].id.clone(), refusal));
        case.intent.is_ahead_of_time = is_ahead_of_time;
        assert_eq!(case.losses(), format!("{expected} Deployment/app Refused"));
    }
}

#[test]
fn a_stop_is_lifted_only_by_what_names_it() {
    let rule = "allow: [{release: web, namespace: prod, kind: PersistentVolumeClaim, name: store, revision: 1}]";
    for (keep, allow, renew, rules, expected) in [
        (Keep::On, "PersistentVolumeClaim/store", "a/b", "", "Allowed"),
        (Keep::On, "PersistentVolumeClaim/data", "a/b", "", "Stops"),
        (Keep::On, "a/b", "PersistentVolumeClaim/store", "", "Stops"),
        (Keep::On, "a/b", "a/b", rule, "Allowed"),
        (Keep::On, "a/b", "a/b", &rule.replace("revision: 1", "revision: 2"), "Stops"),
        (Keep::On, "a/b", "a/b", &rule.replace("web", "api"), "Stops"),
        (Keep::Off, "a/b", "a/b", "", "Unguarded"),
    ] {
        let mut case = Case::of(&[&claim("store")], &[&claim("data")]);
        case.intent =
            Intent { keep, allow: vec![allow.parse().unwrap()], renew: vec![renew.parse().unwrap()], ..case.intent };
        case.facts.policy.rules = crate::verdict::rules_file::Rules::parse("", rules).unwrap().into();
        assert_eq!(case.losses(), format!("{expected} PersistentVolumeClaim/store ClaimReplaced"));
    }
}

#[test]
fn a_secret_is_also_forgotten_behind_a_plain_key_a_copied_default_or_another_name() {
    let chart: Chart = |values| {
        let text = |value: &Value, default: &str| value.as_str().unwrap_or(default).to_owned();
        let data =
            [("password", &*text(&values["password"], "changeme")), ("JWT_SECRET", &*text(&values["jwt"]["key"], ""))];
        secret(&text(&values["name"], "auth"), &data)
    };
    for (old, new, expected) in [
        (json!({"jwt": {"key": "a-long-phrase"}}), json!({}), "Stops Secret/auth data.JWT_SECRET Forgotten"),
        (json!({"jwt": {"key": "a-long-phrase"}}), json!({"jwt": {"key": "another-phrase"}}), ""),
        (json!({"password": WORD}), json!({"password": "changeme"}), "Stops Secret/auth data.password Forgotten"),
        (json!({"password": WORD, "name": "wiki"}), json!({}), "Stops Secret/wiki data.password Forgotten"),
        (json!({"password": WORD, "name": "wiki"}), json!({"password": WORD}), ""),
    ] {
        let mut case = Case::of_values(chart, old.clone(), new.clone());
        case.facts
            .rendered
            .as_mut()
            .unwrap()
            .chart
            .as_mut()
            .unwrap()
            .values
            .insert("password".into(), "changeme".into());
        assert_eq!(case.losses(), expected, "{old} {new}");
    }
}

#[test]
fn a_secret_that_pods_stop_reading_is_not_forgotten() {
    let chart: Chart = |values| {
        let name = values["existingSecret"].as_str().unwrap_or("auth");
        let pods = workload(&format!("containers: [{{envFrom: [{{secretRef: {{name: {name}}}}}]}}]"));
        let own = values["password"].as_str().map(|password| secret("auth", &[("password", password)]));
        format!("{}---\n{pods}", own.unwrap_or_default())
    };
    let losses = |new| Case::of_values(chart, json!({"password": WORD}), new).losses();
    assert_eq!([losses(json!({"existingSecret": "mine"})), losses(json!({}))], ["", "Stops Secret/auth InUse"]);
}

#[test]
fn a_new_chart_may_not_put_the_users_name_or_a_default_under_another_key_in_a_secrets_place() {
    let values = json!({"user": "admin", "password": WORD});
    for (new, expected) in [
        (("password", "admin"), "Stops Secret/auth data.password NoLongerRead"),
        (("admin-password", "changeme"), "Stops Secret/auth data.password NoLongerRead"),
        (("admin-password", WORD), ""),
    ] {
        let mut case = Case::of(&[&secret("auth", &[("password", WORD)])], &[&secret("auth", &[new])]).with_new_chart();
        case.facts = case.facts.with_values(values.clone(), values.clone());
        assert_eq!(case.losses(), expected, "{new:?}");
    }
}

#[test]
fn an_outside_claim_or_a_claim_template_is_not_given_up_unasked() {
    let own = claim("store");
    assert_eq!(
        Case::of(&[&mounting("mine")], &[&own, &mounting("store")]).losses(),
        "Stops PersistentVolumeClaim/mine ClaimReplaced"
    );
    assert_eq!(
        Case::of(&[&mounting("mine")], &[&claim("cache"), &own, &mounting("store")]).losses(),
        "Stops PersistentVolumeClaim/mine ClaimReplaced"
    );
    assert_eq!(Case::of(&[&mounting("mine")], &[&own, &mounting("mine")]).losses(), "");
    assert_eq!(Case::of(&[&mounting("mine")], &[&mounting("other")]).losses(), "");
    let without = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}}";
    assert_eq!(Case::of(&[&stateful("db", "data")], &[without]).losses(), "Stops StatefulSet/db TemplateLeaves");
}

#[test]
fn among_several_new_claims_the_one_from_the_same_template_file_is_named() {
    let named = |prefix: &str| {
        ["jobs", "db", "cache"]
            .map(|part| format!("# Source: app/{part}.yaml\n{}", stateful(&format!("{prefix}-{part}"), "data")))
    };
    let [old, new] = ["old", "new"].map(named);
    let losses = Case::of(&old.each_ref().map(String::as_str), &new.each_ref().map(String::as_str)).find();
    assert_eq!(losses.len(), 3);
    for Loss { id, cause, .. } in losses {
        assert!(
            matches!(cause, super::LossCause::ClaimReplaced { by } if by.name == id.name.replace("old", "new")),
            "{id}"
        );
    }
}
