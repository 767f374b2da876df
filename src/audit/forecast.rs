//! Whether the deployed record shows that a check will need the log of the chart's copy. It bears on time alone.

use std::collections::HashSet;

use lazy_regex::regex;
use serde_json::Value;

use super::templates::code_behind;
use crate::chart::Templates;
use crate::manifest::release::overlay;
use crate::manifest::{Manifest, Object, Role, is_in_subchart, walk};
use crate::verdict::count_reproduced;
use crate::verdict::facts::{Facts, OptionalPart};

fn draws(code: &str) -> bool {
    regex!(r"(?-u)[\s({|](rand[AN]\w+|randBytes|gen[CSP]\w+|uuidv4|htpasswd|bcrypt|now)\b").is_match(code)
}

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
    compared.into_iter().any(|object| is_drawn_again(object, &templates, &values))
}

/// An install that draws a password once for the Secret and once for its checksum leaves such a digest. Only in a
/// subchart, whose templates the record lacks, does its proof need the copy.
fn has_unexplained_secret_checksum(manifest: &Manifest) -> bool {
    let found = |object| regex!(r#""checksum/[a-z-]*secret":"([0-9a-f]{64})""#).captures_iter(object);
    let of_subcharts = manifest.objects.iter().filter(|object| is_in_subchart(&object.source));
    let digests = of_subcharts.flat_map(|object| found(&object.canonical));
    let digests: HashSet<&str> = digests.filter_map(|found| Some(found.get(1)?.as_str())).collect();
    count_reproduced(manifest, digests.iter().copied()) < digests.len()
}

fn is_drawn_again(object: &Object, templates: &Templates, values: &Value) -> bool {
    if !(object.id.has_data() || object.role() == Role::Test) {
        return false;
    }
    let whole = code_behind(templates, &object.source, None);
    if object.role() == Role::Test {
        return draws(&whole);
    }
    // The values may hold the call that salts a hash.
    let is_salted = |value: &[u8]| whole.contains("tpl") && memchr::memmem::find(value, b"$2a$10$").is_some();
    let data = object.data();
    if !draws(&whole) && !data.iter().any(|(_, value)| is_salted(value)) {
        return false;
    }
    let (mut given, mut is_lookup_off) = (HashSet::new(), false);
    walk("", values, &mut |key, value| {
        given.extend(value.as_str().map(|text| text.trim().as_bytes()));
        is_lookup_off |= *value == false && regex!("(?i)^(keep|reuse)").is_match(key) && whole.contains(key);
    });
    data.iter().filter(|(_, value)| !given.contains(value.trim_ascii())).any(|(key, value)| {
        let code = code_behind(templates, &object.source, Some(key));
        (draws(&code) || is_salted(value)) && (is_lookup_off || !code.contains("lookup"))
    })
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;
    use serde_json::json;

    use crate::verdict::tests::facts::{secret, sha256, upgrade};

    #[test]
    fn the_log_is_foreseen_for_a_draw_that_nothing_replaces() {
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
            facts.deployed.as_mut().unwrap().chart.as_mut().unwrap().templates = serde_json::from_value(file).unwrap();
            assert_eq!(super::needs_log(&facts), expected, "{action}");
        }
    }

    #[test]
    fn the_log_is_foreseen_for_an_installs_checksum_of_another_draw() {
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
