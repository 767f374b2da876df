//! Faults and habits of single versions of Helm.

use std::io::{Read, Write};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::site::Site;
use crate::templates::{drawn_secret, secret};

/// Changes the stored record of a revision, so that it has the form in which another Helm writes it.
fn rewrite_record(site: &Site, revision: u32, change: impl FnOnce(&mut Value)) {
    let name = format!("sh.helm.release.v1.web.v{revision}");
    let (packed, mut text) = (BASE64_STANDARD.decode(site.secret(&name, "release")).unwrap(), String::new());
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut text).unwrap();
    let mut record = serde_json::from_str(&text).unwrap();
    change(&mut record);
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(record.to_string().as_bytes()).unwrap();
    let patch = json!({"stringData": {"release": BASE64_STANDARD.encode(packer.finish().unwrap())}});
    site.write("patch.json", &patch.to_string());
    site.ok(&format!("kubectl patch secret {name} --patch-file patch.json"));
}

#[test]
fn a_helm_that_refuses_a_joined_separator_runs_without_a_hold_and_is_named_where_a_value_is_kept() {
    let helm = std::env::var("NOCHANGE_HELM_4_1_1").expect("run these tests with scripts/test.sh");
    // Helm misreads the first document of a file, and refuses a later one.
    for before in ["", "apiVersion: v1\nkind: Service\nmetadata: {name: first}\nspec: {clusterIP: None}\n"] {
        let site = Site::new();
        let joined = "---\n{{- if true -}}\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: joined}\n{{- end }}\n";
        site.template("joined", &format!("{before}{joined}"));
        site.template("secret", &drawn_secret().replace("{{ .Chart.Name }}", "auth"));
        let upgrade =
            |flags: &str| site.run(&format!("HELM_NOCHANGE_HELM={helm} helm nochange upgrade web app {flags}"));
        upgrade("--install").exits(0).says("Helm runs with no post-renderer");
        let password = site.secret("auth", "password");
        site.bump("app");
        upgrade("--set more=1").exits(1).says("Helm 4.1.2 mends");
        assert_eq!((site.secret("auth", "password"), site.revision()), (password.clone(), 1));
        upgrade(&format!("--set password={password}")).exits(0).says("nothing is held");
    }
}

#[test]
fn old_values_whose_json_fills_4096_bytes_are_not_lost() {
    let site = Site::new();
    site.template("secret", &secret("randAlphaNum (.Values.length | default 16 | int)"));
    let values = |length: u32| {
        let unpadded = json!({"length": length, "padding": ""}).to_string().len();
        site.write("values.json", &format!("{}\n", json!({"length": length, "padding": "x".repeat(4096 - unpadded)})));
    };
    values(24);
    site.install("-f values.json");
    site.skips("--render template --reuse-values");
    values(32);
    site.upgrades("-f values.json").says("renews Secret/app");
}

#[test]
fn helm_template_supports_no_skip_where_reused_values_render_otherwise() {
    let site = Site::new();
    site.template(
        "options",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: options}, data: {all: {{ toJson .Values | quote }}}}",
    );
    site.install("--set tag=3");
    site.check("--render template --reuse-values").exits(0);
    site.ok("helm upgrade web app --set level=null");
    site.check("--render template --reuse-values").exits(2).says("--reuse-values");

    site.ok("helm upgrade web app --set tag=3");
    site.edit("app/values.yaml", "level:", "port: 80\nlevel:");
    site.check("--render template --reuse-values").exits(2).says("a new default");
}

#[test]
fn a_kept_value_in_a_last_block_keeps_its_end() {
    let site = Site::new();
    site.template(
        "secret",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\nstringData:\n  password: |\n    {{ randAlphaNum 24 }}\n",
    );
    site.install("");
    let with_newline = site.secret("app", "password");
    site.upgrades("--set tag=3");
    assert_eq!(site.secret("app", "password"), with_newline);

    // This is what a Helm leaves that strips the white space before `---`.
    let stripped = with_newline.trim_end();
    site.ok("helm uninstall web");
    site.install("");
    let drawn = site.secret("app", "password");
    rewrite_record(&site, 1, |record| {
        let manifest = record["manifest"].as_str().unwrap().replace("password: |", "password: |-");
        record["manifest"] = manifest.replace(drawn.trim_end(), stripped).into();
    });
    site.ok(&format!(r#"kubectl patch secret app -p '{{"stringData": {{"password": "{stripped}"}}}}'"#));
    site.skips("");
    site.upgrades("--set tag=3").says("keeps Secret/app");
    site.skips("--set tag=3");
    assert_eq!(site.secret("app", "password"), stripped);

    site.edit("app/templates/secret.yaml", "stringData:", "# The program wants the newline.\nstringData:");
    site.check("--set tag=3").exits(2);
}

#[test]
fn a_rollback_with_a_description_of_its_own_is_still_a_rollback() {
    let site = Site::installed();
    site.ok("helm upgrade web app --set tag=3; helm rollback web 1");
    rewrite_record(&site, 3, |record| {
        (record["info"]["description"], record["info"]["rollback_revision"]) =
            ("Back to the good image".into(), 1.into());
    });
    site.ok("helm nochange history web").says("rollback to 1");
}
