//! This module guesses from the deployed record whether a check will need the *copy* of the chart, which is rewritten
//! to log its random calls.
//!
//! If so, the copy starts to render beside Helm's own render. A wrong guess costs time, and never changes the verdict.

use std::collections::HashSet;

use lazy_regex::regex;
use serde_json::Value;

use super::templates::code_behind;
use crate::chart::Templates;
use crate::manifest::release::overlay;
use crate::manifest::{Manifest, Object, Role, is_in_subchart, walk};
use crate::verdict::count_reproduced;
use crate::verdict::facts::{Facts, OptionalPart};

/// Tells whether template code seems to call a random function or read the clock.
fn has_random_call(code: &str) -> bool {
    regex!(r"(?-u)[\s({|](rand[AN]\w+|randBytes|gen[CSP]\w+|uuidv4|htpasswd|bcrypt|now)\b").is_match(code)
}

/// Tells whether the check will probably need the log of the copy.
pub fn needs_log(facts: &Facts) -> bool {
    let Some((deployed, chart)) = facts.installed().and_then(|deployed| Some((deployed, deployed.chart.as_ref()?)))
    else {
        return false;
    };
    if deployed.revision == 1 && has_unexplained_secret_checksum(&facts.old) {
        return true;
    }
    let templates: Vec<_> =
        chart.templates.iter().map(|file| (format!("{}/{}", chart.metadata.name, file.name), file.text())).collect();
    let values = Value::from(overlay(chart.values.clone(), deployed.values.clone()));
    let compared = facts.old.objects.iter().filter(|object| match object.role() {
        Role::Resource => true,
        Role::Hook => facts.policy.covers(OptionalPart::Hooks),
        Role::Test => facts.policy.covers(OptionalPart::Hooks) && facts.policy.covers(OptionalPart::Tests),
    });
    compared.into_iter().any(|object| is_generated_again(object, &templates, &values))
}

/// Tells whether a subchart's object has a checksum of a Secret that no text of the manifest reproduces.
///
/// An install leaves such a digest if it generates a password once for the Secret and once more for the checksum. The
/// proof of that needs the copy only in a subchart, whose templates the record lacks.
fn has_unexplained_secret_checksum(manifest: &Manifest) -> bool {
    let found = |object| regex!(r#""checksum/[a-z-]*secret":"([0-9a-f]{64})""#).captures_iter(object);
    let of_subcharts = manifest.objects.iter().filter(|object| is_in_subchart(&object.source));
    let digests = of_subcharts.flat_map(|object| found(&object.canonical));
    let digests: HashSet<&str> = digests.filter_map(|found| Some(found.get(1)?.as_str())).collect();
    count_reproduced(manifest, digests.iter().copied()) < digests.len()
}

/// Tells whether the next render will probably generate a value anew in this Secret, ConfigMap or test. A value is not
/// generated anew if the values give it, or if the chart reads it back with `lookup`.
fn is_generated_again(object: &Object, templates: &Templates, values: &Value) -> bool {
    if !(object.id.has_data() || object.role() == Role::Test) {
        return false;
    }
    let file_code = code_behind(templates, &object.source, None);
    if object.role() == Role::Test {
        return has_random_call(&file_code);
    }
    // The call that makes a bcrypt hash may be in the values, from where the template runs it with `tpl`.
    let is_salted = |value: &[u8]| file_code.contains("tpl") && memchr::memmem::find(value, b"$2a$10$").is_some();
    let data = object.data();
    if !has_random_call(&file_code) && !data.iter().any(|(_, value)| is_salted(value)) {
        return false;
    }
    let (mut given, mut is_lookup_off) = (HashSet::new(), false);
    walk("", values, &mut |key, value| {
        if let Some(text) = value.as_str() {
            given.insert(text.trim().as_bytes());
        }
        is_lookup_off |= *value == false && regex!("(?i)^(keep|reuse)").is_match(key) && file_code.contains(key);
    });
    data.iter().filter(|(_, value)| !given.contains(value.trim_ascii())).any(|(key, value)| {
        let code = code_behind(templates, &object.source, Some(key));
        (has_random_call(&code) || is_salted(value)) && (is_lookup_off || !code.contains("lookup"))
    })
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;
    use serde_json::json;

    use crate::verdict::tests::facts::{secret, sha256, upgrade};

    #[test]
    fn the_log_is_foreseen_for_a_random_value_that_nothing_replaces() {
        let manifest =
            format!("---\n# Source: web/templates/a.yaml\n{}", secret("auth", &[("password", "Qm3xT8vLp2Zr")]));
        for (action, values, expected) in [
            (".Values.password | default (randAlphaNum 12)", json!({}), true),
            (".Values.password | default (randAlphaNum 12)", json!({"password": "Qm3xT8vLp2Zr"}), false),
            ("lookup \"v1\" | default (randAlphaNum 12)", json!({}), false),
            ("and .Values.keepIt (lookup \"v1\") | default (randAlphaNum 12)", json!({"keepIt": false}), true),
            (".Release.Name", json!({}), false),
        ] {
            let mut facts = upgrade(&manifest, &manifest).with_values(values, json!({}));
            let file = json!([{"name": "templates/a.yaml", "data": BASE64_STANDARD.encode(format!("password: {{{{ {action} }}}}"))}]);
            facts.newest.as_mut().unwrap().chart.as_mut().unwrap().templates = serde_json::from_value(file).unwrap();
            assert_eq!(super::needs_log(&facts), expected, "{action}");
        }
    }

    #[test]
    fn the_log_is_foreseen_for_an_installs_checksum_of_another_random_value() {
        let stored = secret("auth", &[("password", "Qm3xT8vLp2Zr")]);
        let inner = "web/charts/db";
        for (hashed, revision, chart, expected) in [
            ("other", 1, inner, true),
            ("other", 2, inner, false),
            (&*stored, 1, inner, false),
            ("other", 1, "web", false),
        ] {
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "annotations": {"checksum/secret": sha256(hashed)}}});
            let manifest = format!("{stored}---\n# Source: {chart}/templates/a.yaml\n{pod}");
            assert_eq!(super::needs_log(&upgrade(&manifest, &manifest).after(revision, &[])), expected);
        }
    }
}
