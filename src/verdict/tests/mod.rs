//! This module tests the judge as a whole on pairs of manifests, and holds the sample objects that other tests share.
//! The tests that need more facts are next to their rules.

pub mod facts;
mod properties;

use serde_json::{Value, json};

use super::facts::{Facts, Policy, Question};
use super::rules_file::Rules;
use super::ruling::Rule;
use super::{Assessment, Verdict};
use crate::chart::functions::{digests, sha256};

/// A sample ConfigMap with a version label.
pub const CONFIG: &str = "\
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  labels:
    helm.sh/chart: web-1.0.0
data:
  level: info
";
/// A sample Deployment whose pod template has version labels, and an annotation `digest` in which to put a checksum.
pub const WORKLOAD: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, helm.sh/chart: web-1.0.0, app.kubernetes.io/version: v7}
      annotations: {digest: none}
    spec:
      containers:
        - name: main
          image: web:7
          args: [a, b]
          resources: {limits: {cpu: 500m}}
";

#[derive(Default)]
struct Trial<'a> {
    rules: &'a str,
    /// The user's values, old and new. With none, only the manifests are known.
    values: Option<[Value; 2]>,
}

impl Trial<'_> {
    fn judge(&self, old: &str, new: &str) -> Assessment {
        let policy = Policy { rules: Rules::parse("rules", self.rules).unwrap().into(), ..Policy::default() };
        let facts = Facts { policy, question: Question::Revisions, ..facts::upgrade(old, new) };
        match self.values.clone() {
            Some([old, new]) => facts.with_values(old, new).judged(),
            None => Facts { newest: None, ..facts }.judged(),
        }
    }

    #[track_caller]
    fn excuses(&self, rule: Rule, old: &str, new: &str) {
        let assessment = self.judge(old, new);
        assert_eq!(assessment.verdict(), Verdict::Spurious, "{new}");
        assert!(assessment.findings().any(|(_, finding)| finding.falls_under(rule)), "{new}");
    }

    #[track_caller]
    fn upholds(&self, old: &str, new: &str) {
        assert_eq!(self.judge(old, new).verdict(), Verdict::Real, "{new}");
    }
}

fn plain() -> Trial<'static> {
    Trial::default()
}

fn with_values(old: Value, new: Value) -> Trial<'static> {
    Trial { values: Some([old, new]), ..Trial::default() }
}

/// Returns `text` with `old` replaced by `new`. It panics if `old` is absent, so that no test passes by changing
/// nothing.
#[track_caller]
pub fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old}");
    text.replace(old, new)
}

/// Returns `text` with a newer chart version in its labels.
pub fn bumped(text: &str) -> String {
    edited(text, "web-1.0.0", "web-1.1.0-rc.1_build5")
}

/// Returns one manifest that consists of these documents.
pub fn joined(documents: &[&str]) -> String {
    documents.join("---\n")
}

/// Returns a custom resource with this `spec`.
pub fn widget(spec: &str) -> String {
    format!("{{apiVersion: x.test/v1, kind: Widget, metadata: {{name: w}}, spec: {spec}}}\n")
}

#[test]
fn formatting_is_what_parses_alike() {
    assert_eq!(plain().judge(CONFIG, CONFIG).verdict(), Verdict::Identical);
    plain().excuses(Rule::Formatting, CONFIG, &edited(CONFIG, "level: info", "'level': \"info\" # same"));
    plain().excuses(Rule::Formatting, &joined(&[CONFIG, WORKLOAD]), &joined(&[WORKLOAD, CONFIG]));
    plain().excuses(Rule::Formatting, &format!("# Source: a.yaml\n{CONFIG}"), &format!("# Source: b.yaml\n{CONFIG}"));
    plain().excuses(Rule::Formatting, &widget("{a: 0644, b: yes}"), &widget("{b: true, a: 420}"));
}

#[test]
fn formatting_is_not_order_in_lists_types_or_emptiness() {
    for (old, new) in [
        ("[a, b]", "[b, a]"),
        ("[{name: a}, {name: b}]", "[{name: b}, {name: a}]"),
        ("{a: yes}", "{a: 'yes'}"),
        ("{a: 0400}", "{a: 400}"),
        ("{a: null}", "{a: {}}"),
        ("{a: null}", "{}"),
        ("{a: []}", "{}"),
        ("{labels: {}}", "{}"),
        ("{a: \"x\\n\"}", "{a: x}"),
    ] {
        plain().upholds(&widget(old), &widget(new));
        plain().upholds(&widget(new), &widget(old));
    }
}

#[test]
fn the_order_of_two_objects_with_one_identity_counts() {
    let other = edited(CONFIG, "info", "debug");
    plain().upholds(&joined(&[CONFIG, &other]), &joined(&[&other, CONFIG]));
}

#[test]
fn equivalent_spellings_are_those_of_built_in_kinds() {
    plain().excuses(Rule::Equivalent, WORKLOAD, &edited(WORKLOAD, "500m", "0.5"));
    plain().upholds(WORKLOAD, &edited(WORKLOAD, "500m", "500M"));
    plain().upholds(&widget("{resources: {limits: {cpu: 500m}}}"), &widget("{resources: {limits: {cpu: 0.5}}}"));
    plain().upholds(&edited(CONFIG, "info", "1Gi"), &edited(CONFIG, "info", "1024Mi"));

    plain().excuses(Rule::Equivalent, CONFIG, &edited(CONFIG, "name: web", "name: web\n  namespace: prod"));
    plain().upholds(CONFIG, &edited(CONFIG, "name: web", "name: web\n  namespace: test"));

    let secret = |data: &str| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, {data}}}");
    plain().excuses(Rule::Equivalent, &secret("data: {a: b3Bz}"), &secret("stringData: {a: ops}"));
    plain().upholds(&secret("data: {a: b3Bz}"), &secret("stringData: {a: b3Bz}"));
}

#[test]
fn empty_annotations_are_equivalent_only_where_helm_fills_them() {
    let upgrade = with_values(json!({}), json!({}));
    let spelled_out = edited(CONFIG, "name: web", "name: web\n  annotations:");
    upgrade.excuses(Rule::Equivalent, CONFIG, &spelled_out);
    plain().upholds(CONFIG, &spelled_out);
    upgrade.upholds(&edited(WORKLOAD, "annotations: {digest: none}", ""), &edited(WORKLOAD, "{digest: none}", "null"));
}

#[test]
fn a_version_label_is_excused_on_objects_and_pod_templates() {
    plain().excuses(Rule::VersionLabel, CONFIG, &bumped(CONFIG));
    plain().excuses(Rule::VersionLabel, WORKLOAD, &edited(&bumped(WORKLOAD), "v7", "v8"));
    let old_style = edited(CONFIG, "helm.sh/chart", "chart");
    plain().excuses(Rule::VersionLabel, &old_style, &edited(&old_style, "1.0.0", "v1.0.0"));
}

#[test]
fn a_version_elsewhere_or_of_another_chart_is_real() {
    for label in ["api-1.0.0", "web-2-1.0.0", "web-stable"] {
        plain().upholds(CONFIG, &edited(CONFIG, "web-1.0.0", label));
    }
    plain().upholds(CONFIG, &edited(CONFIG, "helm.sh/chart: web-1.0.0", "other: label"));
    for old in [
        edited(CONFIG, "labels", "annotations"),
        edited(CONFIG, "level: info", "chart: web-1.0.0"),
        edited(WORKLOAD, "matchLabels: {app: web}", "matchLabels: {helm.sh/chart: web-1.0.0}"),
        edited(
            WORKLOAD,
            "  selector:",
            "  volumeClaimTemplates: [{metadata: {labels: {helm.sh/chart: web-1.0.0}}}]\n  selector:",
        ),
    ] {
        plain().upholds(&old, &bumped(&old));
    }
}

#[test]
fn a_restart_that_would_deliver_something_is_real() {
    let field = |path: &str| format!("env: [{{name: A, valueFrom: {{fieldRef: {{fieldPath: \"{path}\"}}}}}}]");
    for (old, new, delivers) in [
        ("web:7", "web:latest", true),
        ("web:7", "host:5000/web", true),
        ("web:7", "web:7\n          imagePullPolicy: Always", true),
        ("web:7", "web:latest\n          imagePullPolicy: IfNotPresent", false),
        ("web:7", "web@sha256:0a\n          imagePullPolicy: Always", false),
        ("args: [a, b]", &field("metadata.labels['helm.sh/chart']"), true),
        ("args: [a, b]", &field("metadata.labels"), true),
        ("args: [a, b]", &field("metadata.labels['app']"), false),
    ] {
        let workload = edited(WORKLOAD, old, new);
        assert_eq!(plain().judge(&workload, &bumped(&workload)).verdict() == Verdict::Real, delivers, "{new}");
    }
}

#[test]
fn a_label_that_a_selector_or_the_user_names_is_real() {
    let selecting = |version: &str| widget(&format!("{{podSelector: {{app.kubernetes.io/version: {version}}}}}"));
    let sides = |selector: &str| {
        [WORKLOAD.to_owned(), edited(WORKLOAD, "v7", "v8")].map(|workload| joined(&[&workload, selector]))
    };
    let ([old, new], [other_old, other_new]) = (sides(&selecting("v7")), sides(&selecting("v1")));
    plain().upholds(&old, &new);
    plain().excuses(Rule::VersionLabel, &other_old, &other_new);

    with_values(json!({}), json!({"labels": {"version": "v8"}})).upholds(&other_old, &other_new);
    with_values(json!({}), json!({"other": "v80"})).excuses(Rule::VersionLabel, &other_old, &other_new);
}

fn generated() -> String {
    facts::secret("auth", &[("password", "Qm3xT8vLp2Zr")])
}

fn with_digest(config: &str, hashed: &str) -> String {
    joined(&[config, &edited(WORKLOAD, "none", &format!("'{}'", sha256(hashed)))])
}

#[test]
fn a_checksum_is_excused_by_the_text_behind_it() {
    for function in 0..2 {
        let side =
            |config: &str| joined(&[config, &edited(WORKLOAD, "none", &digests(&format!("\n{config}"))[function])]);
        plain().excuses(Rule::Checksum, &side(CONFIG), &side(&bumped(CONFIG)));
        plain().upholds(&side(CONFIG), &side(&edited(&bumped(CONFIG), "info", "debug")));
    }
    let unexplained = with_digest(CONFIG, "text that nothing shows");
    plain().upholds(&unexplained, &with_digest(CONFIG, "level: info"));
}

#[test]
fn a_checksum_is_not_excused_by_its_name_its_shape_or_text_that_names_no_object() {
    let old = with_digest(CONFIG, CONFIG);
    for hashed in ["an outside object", "", "{}", &format!("{CONFIG}# outside: 2\n"), "info"] {
        let new = with_digest(CONFIG, hashed);
        plain().upholds(&edited(&old, "digest", "checksum/config"), &edited(&new, "digest", "checksum/config"));
    }
    let [old, new] = [CONFIG, &bumped(CONFIG)].map(|config| with_digest(config, config));
    plain().upholds(&edited(&old, "web:7", "web"), &edited(&new, "web:7", "web"));
    let typed = json!({"digest": sha256(CONFIG)});
    with_values(typed, json!({})).upholds(&old, &new);
}

#[test]
fn a_checksum_of_one_value_needs_unchanged_user_values() {
    let [old, new] = ["lost", "Qm3xT8vLp2Zr"].map(|hashed| with_digest(&generated(), hashed));
    with_values(json!({}), json!({})).excuses(Rule::Checksum, &old, &new);
    with_values(json!({}), json!({"other": 1})).upholds(&old, &new);
}

#[test]
fn a_deployed_digest_that_stays_unexplained_may_have_covered_changed_values() {
    let [old, new] = [format!("{}token", generated()), generated()].map(|hashed| with_digest(&generated(), &hashed));
    with_values(json!({}), json!({})).excuses(Rule::Checksum, &old, &new);
    with_values(json!({"restart": "token"}), json!({})).upholds(&old, &new);

    let [old, new] = [CONFIG, &bumped(CONFIG)].map(|config| with_digest(config, config));
    with_values(json!({"restart": "token"}), json!({})).excuses(Rule::Checksum, &old, &new);
}

#[test]
fn nothing_is_regenerated_without_a_replay() {
    let [old, new] = ["Qm3xT8vLp2Zr", "h7KdW1nB9sYe"].map(|value| edited(CONFIG, "info", value));
    with_values(json!({}), json!({})).upholds(&old, &new);
}

#[test]
fn a_users_rule_excuses_what_it_names_and_no_more() {
    let new = edited(WORKLOAD, "web:7", "web:8");
    for (rule, matches) in [
        ("path: 'spec.template.spec.containers[name=main].image'", true),
        ("path: 'spec.*.spec.containers[*].im*', kind: Deploy*, name: web, release: w?b, namespace: prod", true),
        ("path: 'spec.template.spec.containers[0]'", true),
        ("path: '**.image'", true),
        ("path: 'spec.template.spec.containers[name=side].image'", false),
        ("path: 'spec.template.spec.containers[*].image.tag'", false),
        ("path: '*.image'", false),
        ("path: spec.temp", false),
        ("path: spec, kind: StatefulSet", false),
        ("path: spec, name: ''", false),
        ("path: spec, release: api", false),
        ("path: spec, namespace: test", false),
    ] {
        let trial = Trial { rules: &format!("ignore: [{{{rule}}}]"), ..Trial::default() };
        if matches { trial.excuses(Rule::Ignored, WORKLOAD, &new) } else { trial.upholds(WORKLOAD, &new) }
    }
}

#[test]
fn a_rule_for_a_field_does_not_excuse_the_loss_of_what_holds_it() {
    let trial = Trial { rules: "ignore: [{path: data.level}]", ..Trial::default() };
    trial.upholds(&joined(&[CONFIG, WORKLOAD]), WORKLOAD);
    trial.upholds(
        &edited(CONFIG, "level: info", "level: info\n  other: x"),
        &edited(CONFIG, "data:\n  level: info\n", ""),
    );
}

#[test]
fn a_rule_can_be_limited_to_drift_or_to_a_missing_object() {
    use super::rules_file::Concern::{Drift, Manifests, Missing};
    let facts = facts::upgrade(CONFIG, CONFIG);
    for (only, matched) in
        [("", [true; 3]), ("only: drift", [false, true, true]), ("only: missing", [false, false, true])]
    {
        let rules = Rules::parse("rules", &format!("ignore: [{{path: '**', {only}}}]")).unwrap();
        let ignores =
            |concern| rules.ignoring(None, (&facts.old.objects[0].id, &Default::default(), concern)).is_some();
        assert_eq!([Manifests, Drift, Missing].map(ignores), matched);
    }
    assert!(Rules::parse("rules", "ignore: [{path: a, only: live}]").is_err());
}
