//! `explain` tells the causes apart.

use crate::site::Site;
use crate::templates::*;

fn site_with(annotation: &str, secret: Option<&str>, flags: &str) -> Site {
    let site = Site::new();
    site.annotate_pods(annotation);
    secret.inspect(|secret| site.template("secret", secret));
    site.install(flags);
    site
}

#[track_caller]
fn has_cause(site: &Site, flags: &str, key: &str, cause: &str, real: bool) {
    let run = site.explain(&format!("{flags} -o json"));
    crate::schema::validate("report", &run.json()).unwrap();
    let finding = run.finding(key);
    assert_eq!((&finding["cause"], &finding["real"]), (&cause.into(), &real.into()), "{finding:#}");
}

#[test]
fn a_version_label_in_the_hashed_text_or_a_real_change_of_it() {
    let site = site_with(CONFIG_CHECKSUM, None, "");
    site.bump("app");
    has_cause(&site, "", "checksum/config", "version-label", false);
    site.explain("")
        .says("Deployment/app would restart, for nothing")
        .says("app/templates/workload.yaml:18")
        .says("ConfigMap/app, with no real change");
    has_cause(&site, "--set level=debug", "checksum/config", "covered-object-changed", true);
}

#[test]
fn formatting_with_the_hashed_text_shown_only_on_request() {
    let site = site_with(SECRET_CHECKSUM, Some(SECRET_QUOTED_AT_INSTALL), "");
    has_cause(&site, "", "checksum/secret", "formatting", false);
    site.explain("").says("in formatting alone, at password").says("hash the object's data").hides("pale-ferret-806");
    site.explain("--show-secrets").says("|   password: cGFsZS1mZXJyZXQtODA2");
}

#[test]
fn a_password_drawn_twice_at_the_install() {
    has_cause(
        &site_with(SECRET_CHECKSUM, Some(&kept_secret()), ""),
        "",
        "checksum/secret",
        "drawn-twice-at-install",
        false,
    );
}

#[test]
fn a_value_drawn_on_every_render_with_the_key_that_pins_it() {
    let site = site_with(SECRET_CHECKSUM, Some(&drawn_secret()), "");
    has_cause(&site, "", "checksum/secret", "drawn-every-render", false);
    assert_eq!(site.explain("-o json").finding("data.password")["pinnedBy"], "password");
}

#[test]
fn the_clock_and_the_revision() {
    let annotations = [
        "at: '{{ now | date \"2006-01-02T15:04:05.000Z\" }}'",
        "at-hashed: {{ now | toString | sha256sum }}",
        "number: '{{ .Release.Revision }}'",
        "number-hashed: {{ print \"r\" .Release.Revision | sha256sum }}",
    ];
    let site = site_with(&annotations.join("\n        "), None, "");
    for (key, cause) in [("at", "clock"), ("at-hashed", "clock"), ("number", "revision"), ("number-hashed", "revision")]
    {
        has_cause(&site, "", &format!("annotations.{key}"), cause, true);
    }
}

#[test]
fn text_that_is_in_no_object() {
    let site = site_with("checksum/routes: {{ toYaml .Values.routes | sha256sum }}", None, "--set routes.to=a");
    has_cause(&site, "--reset-values --set routes.to=b", "checksum/routes", "text-in-no-object", true);
}

#[test]
fn a_digest_that_the_user_typed_or_that_nothing_explains() {
    let [old, new] = ["ab", "cd"].map(|digits| digits.repeat(32));
    let site = site_with(
        &format!("typed: {{{{ .Values.digest }}}}\n        fixed: {}", "1e".repeat(32)),
        None,
        &format!("--set digest={old}"),
    );
    site.edit("app/templates/workload.yaml", "1e1e", "2f2f");
    has_cause(&site, &format!("--set digest={new}"), "typed", "typed-by-user", true);
    has_cause(&site, "", "fixed", "unknown", true);
    site.explain("").says("unknown: ");
}

#[test]
fn a_stored_revision_is_explained_without_the_chart() {
    let site = site_with(CONFIG_CHECKSUM, None, "");
    site.run("helm nochange explain web").exits(1).says("revision 1 is the install");
    site.bump("app");
    site.ok("helm upgrade web app; helm upgrade web app --set tag=3; rm -r app");
    site.ok("helm nochange explain web --revision 2").says("spurious: revision 2").says("restarted, for nothing");
    site.ok("helm nochange explain web").says("real: revision 3").says("example.test/app:3");
    site.run("helm nochange explain web --revision 9").exits(1).says("no stored revision 9");
}
