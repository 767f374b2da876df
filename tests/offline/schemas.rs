//! The JSON Schemas agree with the program.

use crate::rules::{RULES, compare_with};
use crate::schema::validate;
use crate::{NEW, OLD, compare};

#[test]
fn the_rules_schema_accepts_what_the_plugin_accepts() {
    for (old, new) in [
        ("", ""),
        ("kind:", "name:"),
        ("kind:", "knid:"),
        ("path:", "name:"),
        ("kind: Deployment", "only: drift"),
        ("kind: Deployment", "only: live"),
        ("version: 1", "version: 2"),
        ("release:", "reason:"),
        ("release:", "namespace:"),
    ] {
        let rules = RULES.replace(old, new);
        let accepted = compare_with(rules.as_bytes(), "").code != Some(1);
        assert_eq!(validate("rules", &yaml_serde::from_str(&rules).unwrap()).is_ok(), accepted, "{rules}");
    }
}

#[test]
fn reports_fit_their_schema() {
    for new in [OLD, NEW, &NEW.replace("name: web", "name: api")] {
        let mut report = compare(OLD, new, "-o json").json();
        validate("report", &report).unwrap();
        report["verdict"] = "perhaps".into();
        assert!(validate("report", &report).is_err());
    }
}
