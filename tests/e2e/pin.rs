//! `pin`, and the advice that `explain` proves in the same way.

use serde_json::json;

use crate::keep::generating;
use crate::site::Site;
use crate::templates::*;

pub fn generated(site: &Site) -> [String; 4] {
    [("app", "password"), ("tls", "tls.crt"), ("tls", "tls.key"), ("trust", "ca.crt")]
        .map(|(name, key)| site.secret(name, key))
}

fn keys(site: &Site, exit_code: i32) -> Vec<String> {
    let report = site.run("helm nochange pin web app -o json").exits(exit_code).json();
    report["pinned"].as_array().unwrap().iter().map(|row| row["key"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn plain_upgrades_with_the_file_change_no_pinned_field() {
    let site = generating(Site::new());
    site.template("tls", CHAIN);
    site.write("app/values.yaml", "{tag: '2', level: info, tls: {certificate: '', key: '', authority: ''}}");
    site.install("--set replicas=3");
    let deployed = generated(&site);
    site.write("certificate", &deployed[1]);
    let end = site.ok("openssl x509 -in certificate -noout -enddate -dateopt iso_8601").stdout;
    site.ok("umask 0; helm nochange pin web app --to pins.yaml")
        .says("pins 4 of 4")
        .hides(&deployed[0])
        .says("restarts Deployment/app")
        .says(&format!(
            "the certificate in tls.certificate expires on {}",
            end.trim_start_matches("notAfter=").split(' ').next().unwrap()
        ));
    site.ok("ls -l pins.yaml").says("-rw-------");
    site.ok("for _ in 1 2; do helm upgrade web app --set replicas=3 -f pins.yaml; done");
    assert_eq!(generated(&site), deployed);
    assert_eq!(site.check("--set replicas=3 -f pins.yaml -o json").json()["verdict"], "identical");
}

#[test]
fn no_file_is_overwritten_and_no_value_printed_unasked() {
    let site = generating(Site::new());
    site.run("helm nochange pin web app --install").exits(1).says("not installed");
    site.install("");
    let password = site.secret("app", "password");
    site.write("mine.yaml", "mine");
    site.run("helm nochange pin web app --to mine.yaml").exits(1).says("overwrites no file");
    assert_eq!(site.read("mine.yaml"), "mine");
    site.run("helm nochange pin web app --to -").exits(1).hides(&password);
    site.ok("helm nochange pin web app --to - --show-secrets").says(&password);
    site.ok("helm nochange pin web app --to flux.yaml --for flux; kubectl apply -f flux.yaml").says("valuesFrom");
    assert!(site.secret("web-pinned-values", "values.yaml").contains(&password));
}

#[test]
fn a_certificate_is_not_pinned_without_its_key() {
    let site = generating(Site::new());
    site.template("tls", &CHAIN.replace("$tls.key | default ", ""));
    site.write("app/values.yaml", "{tag: '2', level: info, tls: {certificate: '', authority: ''}}");
    site.install("");
    assert_eq!(keys(&site, 2), ["password"]);
    site.ok("helm nochange pin web app --for argocd").says("ignoreDifferences").says("/data/tls.key");
    let for_flux = site.run("helm nochange pin web app --for flux -o json").exits(2).json();
    assert_eq!(for_flux["snippets"].as_array().unwrap().len(), 1);
    site.run("helm nochange pin web app | sed -n '/^  ignore:/,/^$/p' >rules").exits(2);
    site.ok("mv rules .nochange.yaml");
    assert_eq!(site.check("-o json").finding("[\"tls.key\"]")["rule"], "ignored");
}

#[test]
fn switches_subcharts_and_keys_that_a_schema_checks_are_found() {
    let site = Site::new();
    site.copy_chart("app/charts/db");
    site.write("app/charts/db/templates/secret.yaml", &secret(".Values.auth.password | default (randAlphaNum 24)"));
    site.write("app/charts/db/values.yaml", "{tag: '2', level: info, auth: {password: ''}}");
    let schema = json!({"properties": {"auth": {"properties": {"password": {"pattern": "^(|.{24})$"}}}}});
    site.write("app/charts/db/values.schema.json", &schema.to_string());
    let found = r#"lookup "v1" "Secret" .Release.Namespace "app" | dig "data" "password" "" | b64dec"#;
    site.template("secret", &secret(&format!("and .Values.reuse ({found}) | default (randAlphaNum 24)")));
    site.write("app/values.yaml", "{tag: '2', level: info, reuse: false}");
    site.install("");
    assert_eq!(keys(&site, 0), ["db.auth.password", "reuse"]);
}

#[test]
fn explain_names_only_keys_that_a_render_proved() {
    let site = generating(Site::new());
    site.install("");
    let finding = site.explain("-o json").finding("data.password");
    assert_eq!((&finding["pinnedBy"], &finding["pinProved"]), (&json!("password"), &json!(true)));

    site.template("secret", &secret("print (randAlphaNum 24) .Values.suffix | trunc 24"));
    site.ok("helm upgrade web app");
    assert_eq!(site.check("-o json").finding("data.password")["pinProved"], false);
    site.explain("").hides("suffix").says("helm nochange upgrade").hides("postrender");
}

#[test]
fn a_password_that_was_rotated_by_hand_is_pinned_as_it_is_now() {
    let site = generating(Site::new());
    site.install("");
    site.ok(r#"kubectl patch secret app -p '{"stringData": {"password": "Vq7nLx2RtB9wKd4HsZ6mVq7n"}}'"#);
    site.ok("helm nochange pin web app --to - --show-secrets").says("Vq7nLx2RtB9wKd4HsZ6mVq7n");
}

#[test]
fn a_key_is_found_from_a_block_inside_a_with_and_no_hash_of_a_given_value_is_pinned() {
    let site = Site::new();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: app}\nstringData:\n  users: |\n    {{ tpl .users $ }}";
    site.template("secret", &format!("{{{{- with .Values.gateway }}}}\n{secret}\n{{{{- end }}}}\n"));
    site.write("app/values.yaml", "{tag: '2', level: info, gateway: {users: 'ops {{ randAlpha 20 }}'}}");
    site.install("");
    site.ok("helm nochange pin web app --to pins.yaml").says("pins 1 of 1").says("gateway.users");

    site.edit("app/values.yaml", "ops {{ randAlpha 20 }}", "{{ htpasswd \"ops\" \"amber-otter-51\" }}");
    site.ok("helm upgrade web app; helm nochange pin web app")
        .says("found nothing to pin")
        .says("a hash of a value that you give");
}

#[test]
fn a_salted_digest_of_a_given_value_is_pinned_only_through_its_salt() {
    let site = Site::new();
    let digest = ".Values.digest | default (print $salt .Values.word | sha256sum)";
    site.template(
        "secret",
        &format!(
            "{{{{ $salt := .Values.salt | default (randAlpha 20) }}}}\n{}  salt: {{{{ b64enc $salt }}}}",
            secret(digest)
        ),
    );
    site.write("app/values.yaml", "{tag: '2', level: info, word: amber-otter-51, salt: '', digest: ''}");
    site.install("");
    assert_eq!(keys(&site, 0), ["salt", "salt"]);
}
