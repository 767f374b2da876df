//! What somebody wrote by hand stays, what the copy cannot account for comes from Helm, and nothing depends on luck.

use crate::site::{IS_HELM_4, Site};
use crate::templates::{SECRET_CHECKSUM, drawn_secret, secret};

fn patch_secret(site: &Site, patch: &str) {
    site.ok(&format!("kubectl patch secret app --type merge --patch '{patch}'"));
}

#[test]
fn a_password_of_any_shape_that_somebody_wrote_stays_in_every_later_upgrade() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    patch_secret(&site, r#"{"stringData": {"password": "correct horse, battery!"}}"#);
    for tag in 3..5 {
        site.upgrades(&format!("--set tag={tag}")).says("keeps Secret/app");
        site.skips(&format!("--set tag={tag}"));
    }
    assert_eq!(site.secret("app", "password"), "correct horse, battery!");
    site.upgrades(&format!("--renew Secret/app {}", if *IS_HELM_4 { "--force-conflicts" } else { "" }));
    site.edit("app/templates/secret.yaml", "randAlphaNum 24", "randAlphaNum 32");
    site.upgrade("").exits(1).says("another length");
}

#[test]
fn a_key_that_somebody_removed_is_generated_anew_unless_another_key_holds_its_value() {
    let site = Site::new();
    let more = "  copy: {{ $word | b64enc }}\n  alone: {{ randAlphaNum 20 | b64enc }}\n";
    site.template("secret", &format!("{{{{ $word := randAlphaNum 20 }}}}\n{}{more}", secret("$word")));
    site.install("");
    let [password, alone] = ["password", "alone"].map(|key| site.secret("app", key));
    patch_secret(&site, r#"{"data": {"password": null, "alone": null}}"#);
    site.upgrades("").says("renews Secret/app data.alone");
    assert!(site.secret("app", "password") == password && site.secret("app", "alone") != alone);
}

#[test]
fn a_private_key_of_another_type_stops_unless_the_values_ask_for_it() {
    let site = Site::new();
    site.template("secret", &secret(r#"genPrivateKey (.Values.type | default "ecdsa")"#));
    site.install("");
    site.edit("app/templates/secret.yaml", "ecdsa", "ed25519");
    site.upgrade("").exits(1).says("--renew Secret/app:password");
    site.edit("app/templates/secret.yaml", "ed25519", "ecdsa");
    site.upgrades("--set type=ed25519").says("renews Secret/app");
}

#[test]
fn a_changed_default_rotates_by_a_switch_and_stops_for_a_length() {
    let site = Site::new();
    let looked_up = r#"lookup "v1" "Secret" .Release.Namespace "app" | dig "data" "password" "" | b64dec"#;
    site.template(
        "secret",
        &secret(&format!("or (and (not .Values.rotate) ({looked_up})) (randAlphaNum (int .Values.length))")),
    );
    site.edit("app/values.yaml", "level:", "length: 20\nlevel:");
    site.install("");
    let first = site.secret("app", "password");
    site.edit("app/values.yaml", "level:", "rotate: true\nlevel:");
    site.upgrades("").says("renews Secret/app");
    assert_ne!(site.secret("app", "password"), first);
    site.edit("app/values.yaml", "length: 20", "length: 32");
    site.upgrade("").exits(1).says("another length");
}

#[test]
fn pods_with_a_floating_image_restart_for_a_checksum_and_not_for_a_password() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.extend_container("env: [{name: DB_PASSWORD, value: {{ randAlphaNum 20 }} }]");
    site.install("");
    site.skips("");
    site.edit("app/templates/workload.yaml", "args: [serve]", "args: [serve]\n          imagePullPolicy: Always");
    site.upgrades("");
    let template = || site.live("deployment/app", ".spec.template");
    let (before, password) = (template(), site.secret("app", "password"));
    let warning = site.upgrades("").says("will not restart").stderr;
    assert_eq!(template(), before);
    let rule = warning[warning.find("  renew:").unwrap()..].lines().take_while(|line| line.starts_with("  "));
    site.write("rules", &rule.collect::<Vec<_>>().join("\n"));
    site.upgrades("--rules rules");
    assert_ne!(template(), before);

    site.annotate_pods(SECRET_CHECKSUM);
    site.upgrades("");
    let before = template();
    site.upgrades("").does_not_say("will not restart");
    assert!(template() != before && site.secret("app", "password") == password);
}

#[test]
fn short_draws_are_kept_wherever_they_stand_and_hide_no_change_beside_them() {
    let site = Site::new();
    let data = r#"{{- range until 12 }}
  coin{{ . }}: {{ randInt 0 2 | quote }}
{{- end }}
  line: "{{ randInt 0 60 }} {{ randInt 0 3 }} * * {{ .Values.day | default 1 }}""#;
    site.template("cron", &format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: cron}}\ndata:\n{data}"));
    site.install("");
    let deployed = site.live("configmap/cron", ".data");
    site.skips("");
    site.upgrades("--set day=2");
    assert_eq!(site.live("configmap/cron", ".data"), deployed.replace("* * 1", "* * 2"));
}

/// Returns the words that make the plugin use a Helm which first edits each copy of the chart with this `sed` script.
fn spoiling_the_copy(site: &Site, file: &str, script: &str) -> &'static str {
    site.intercept_helm(&format!(
        r#"for word; do
             if [[ $word == $TMPDIR/* && -f $word/templates/{file} ]]; then sed -i '{script}' "$word/templates/{file}"; fi
           done"#
    ))
}

#[test]
fn a_field_in_which_the_copy_is_wrong_comes_from_helm() {
    let site = Site::new();
    site.template("secret", &format!("{}  user: YXBw\n", drawn_secret()));
    site.install("");
    let (password, helm) =
        (site.secret("app", "password"), spoiling_the_copy(&site, "secret.yaml", "s/YXBw/cm9vdA==/"));
    site.adds(0, &format!("{helm} helm nochange upgrade web app"));
    site.adds(1, &format!("{helm} helm nochange upgrade web app --set tag=3"));
    assert_eq!([site.secret("app", "user"), site.secret("app", "password")], ["app".into(), password]);

    // The copy still renders what is deployed, and Helm does not.
    site.edit("app/templates/secret.yaml", "YXBw", "cm9vdA==");
    let helm = spoiling_the_copy(&site, "secret.yaml", "s/cm9vdA==/YXBw/");
    site.run(&format!("{helm} helm nochange check web app --set tag=3")).exits(2);
}

#[test]
fn a_draw_that_the_copy_fails_to_log_stops_the_upgrade_and_a_post_renderers_does_not() {
    let site = Site::new();
    site.template("secret", &format!("{}  salt: U0FMVA==\n", drawn_secret()));
    site.install("");
    let helm = spoiling_the_copy(&site, "secret.yaml", "s/^  password:.*/  password: {{ randAlphaNum 24 | b64enc }}/");
    site.run(&format!("{helm} helm nochange upgrade web app")).exits(1).says("cannot follow");

    let password = site.secret("app", "password");
    site.upgrades(site.post_renderer(r#"sed "s|U0FMVA==|$(openssl rand -hex 9 | base64)|""#));
    assert!(site.secret("app", "password") == password && site.secret("app", "salt") != "SALT");
}

#[test]
fn a_copy_that_does_not_render_stops_only_for_what_moves_and_says_why() {
    let site = Site::new();
    site.template("secret", &format!("{}  level: {{{{ b64enc .Values.level }}}}\n", drawn_secret()));
    site.install("");
    let helm = spoiling_the_copy(&site, "secret.yaml", r#"s/^kind:/{{ fail "out of order" }}&/"#);
    let stop = site.run(&format!("{helm} helm nochange upgrade web app --set level=debug")).exits(1);
    stop.says("out of order").says("data.password").hides("data.level");
    site.adds(1, &format!("{helm} helm nochange upgrade web app --set level=debug,password=typed-by-me"));
}

#[test]
fn a_forgotten_password_stops_although_the_chart_reads_another_key_of_its_secret_back() {
    let site = Site::new();
    let given = "  given: {{ .Values.password | default (randAlphaNum 20) | b64enc }}\n";
    site.template("secret", &(crate::templates::kept_secret() + given));
    site.install("--set password=Vq7nLx2RtB9wKd4HsZ6m");
    site.upgrade("--set tag=3").exits(1).says("Secret/app data.given");
    assert_eq!(site.revision(), 1);
}

#[test]
fn an_escaped_password_is_not_replaced_when_the_text_before_it_changes() {
    let site = Site::new();
    let url = r#"printf "url = db://app:%s@db\n" (randAlpha 12 | printf "%s+/" | urlquery)"#;
    site.template("secret", &crate::templates::secret(url));
    site.install("");
    site.edit("app/templates/secret.yaml", "//app:", "//service:");
    site.upgrade("").exits(1).says("Secret/app data.password");
}
