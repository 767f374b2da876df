//! This module tests properties of the judge on objects that are generated from a fixed seed.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Trial, plain};
use crate::manifest::emit::{quoted, to_yaml};
use crate::manifest::{Path, Step};
use crate::verdict::rules::version_label;
use crate::verdict::ruling::Rule;
use crate::verdict::{Verdict, rules_file};

/// Returns a strategy for map keys that mean something to a rule, or that need quotes in a path.
fn key() -> impl Strategy<Value = String> {
    let telling = select(&[
        "name",
        "metadata",
        "labels",
        "annotations",
        "data",
        "chart",
        "helm.sh/chart",
        "checksum/a",
        "caBundle",
        "items",
    ]);
    prop_oneof![telling.prop_map(str::to_owned), "[a-c.\"\\[\\] =]{0,3}"]
}

fn leaf() -> impl Strategy<Value = Value> {
    prop_oneof![
        select(vec![
            json!(null),
            json!(true),
            json!(0),
            json!(0.5),
            json!({}),
            json!([]),
            json!("yes"),
            json!("0644"),
            json!("500m")
        ]),
        "web-1\\.[0-9]\\.0|[0-9a-f]{64}|[a-z#:' \n\té-]{0,8}".prop_map(Value::from),
    ]
}

fn tree() -> impl Strategy<Value = Value> {
    leaf().prop_recursive(4, 24, 4, |inner| {
        let map = prop::collection::vec((key(), inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![3 => map, 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
    })
}

fn object() -> impl Strategy<Value = Value> {
    let kind = select(&[("v1", "ConfigMap"), ("v1", "Secret"), ("apps/v1", "Deployment"), ("x.test/v1", "Widget")]);
    (kind, tree(), tree(), tree(), tree()).prop_map(|((api_version, kind), labels, pod, data, spec)| {
        json!({
            "apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "labels": labels}, "data": data,
            "spec": {"other": spec, "template": {"metadata": {"annotations": pod}, "spec": {"containers": [{"name": "c", "image": "i:1"}]}}},
        })
    })
}

fn leaves(path: &mut Path, value: &Value, found: &mut Vec<Path>) {
    match value {
        Value::Object(map) if !map.is_empty() => map
            .iter()
            .for_each(|(key, child)| path.within(Step::Key(key.as_str().into()), |path| leaves(path, child, found))),
        Value::Array(items) if !items.is_empty() => items
            .iter()
            .enumerate()
            .for_each(|(at, item)| path.within(Step::item(at, None), |path| leaves(path, item, found))),
        _ => found.push(path.clone()),
    }
}

/// Returns the object with one leaf replaced or removed, unless that leaf is a version label or part of its identity.
fn with_leaf(object: &Value, pick: Index, leaf: Option<Value>) -> Option<Value> {
    let mut paths = Vec::new();
    leaves(&mut Path::default(), object, &mut paths);
    paths.retain(|path| match path.keys().as_slice() {
        ["metadata", "labels", key] => !version_label::KEYS.contains(key),
        keys => !matches!(keys, ["apiVersion" | "kind"] | ["metadata", "name"]),
    });
    let mut changed = object.clone();
    pick.get(&paths).set(&mut changed, leaf);
    (changed != *object).then_some(changed)
}

/// Returns the value as YAML in flow style, with keys in reverse order, other quotes, other spellings and comments.
fn restyled(value: &Value) -> String {
    let list = |parts: Vec<String>| parts.join(", # note\n  ");
    match value {
        Value::Object(map) => format!(
            "{{{}}}",
            list(map.iter().rev().map(|(key, child)| format!("{}: {}", quoted(key), restyled(child))).collect())
        ),
        Value::Array(items) => format!("[{}]", list(items.iter().map(restyled).collect())),
        Value::String(text) if text.contains(['\n', '\t']) => quoted(text),
        Value::String(text) => format!("'{}'", text.replace('\'', "''")),
        Value::Null => "~".into(),
        Value::Bool(_) => "On".into(),
        Value::Number(number) => number.as_u64().map_or("5e-1".into(), |whole| format!("0x{whole:x}")),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_change_of_a_leaf_is_real(old in object(), pick: Index, leaf in prop::option::of(leaf())) {
        let new = with_leaf(&old, pick, leaf);
        prop_assume!(new.is_some());
        plain().upholds(&to_yaml(&old), &to_yaml(&new.unwrap()));
    }

    #[test]
    fn restyling_is_never_real(object in object()) {
        plain().excuses(Rule::Formatting, &to_yaml(&object), &restyled(&object));
    }

    #[test]
    fn a_path_as_it_is_printed_works_as_a_rule(old in object(), pick: Index, leaf in leaf()) {
        let new = with_leaf(&old, pick, Some(leaf));
        prop_assume!(new.is_some());
        let (old, new) = (to_yaml(&old), to_yaml(&new.unwrap()));
        let assessment = plain().judge(&old, &new);
        let suggested: Vec<String> = assessment.findings().map(|(change, finding)| rules_file::ignore_rule((change.unwrap().id(), finding.path(), finding.concern()))).collect();
        let trial = Trial { rules: &suggested.join("---\n"), ..Trial::default() };
        prop_assert_eq!(trial.judge(&old, &new).verdict(), Verdict::Spurious);
    }
}
