//! Keeping, `--renew` and `--record`, with controllers that show each restart.

use serde_json::json;

use crate::shim::WRAPPER;
use crate::site::{IS_HELM_4, Site, eventually};
use crate::templates::*;

/// A chart whose pods hash a generated password, and whose replicas are a value.
pub fn generating(site: Site) -> Site {
    site.template("secret", &drawn_secret());
    site.annotate_pods(SECRET_CHECKSUM);
    site.edit("app/templates/workload.yaml", "replicas: 2", "replicas: {{ .Values.replicas | default 2 }}");
    site
}

fn installed_with(templates: &[(&str, &str)]) -> Site {
    let site = generating(Site::with_controllers());
    templates.iter().for_each(|(name, text)| site.template(name, text));
    site.install("");
    assert_eq!(site.rollouts("deployment/app"), 1);
    site
}

fn password(site: &Site) -> String {
    site.secret("app", "password")
}

#[test]
fn a_password_and_its_pods_outlive_five_upgrades_and_a_rollback() {
    let site = installed_with(&[]);
    let first = password(&site);
    site.check("--set replicas=3").says("Kept as deployed");
    for replicas in 3..8 {
        site.bump("app");
        let flags = format!("--set replicas={replicas}");
        let predicted = site.check(&format!("{flags} -o json")).exits(2).hides(&first).json();
        crate::schema::validate("report", &predicted).unwrap();
        assert_eq!((&predicted["kept"][0]["path"], &predicted["restarts"]), (&json!("data.password"), &json!([])));
        site.upgrades(&flags).says("keeps Secret/app data.password").hides(&first).hides("warning");
        assert_eq!(site.live("deployment/app", ".spec.replicas"), replicas.to_string());
        site.skips(&flags);
    }
    site.ok("helm rollback web 3");
    assert_eq!((password(&site), site.rollouts("deployment/app")), (first.clone(), 1));
    site.check("--keep --set replicas=9 -o markdown").says("Kept as deployed").hides(&first);
    site.adds(1, "helm upgrade web app");
    assert_eq!((password(&site) == first, site.rollouts("deployment/app")), (false, 2));
}

#[test]
fn renew_draws_one_group_anew_and_restarts_only_the_pods_that_hash_it() {
    let site = installed_with(&[("tls", CHAIN)]);
    let (first, authority) = (password(&site), site.secret("trust", "ca.crt"));
    site.upgrades("--renew secret/tls:tls.key").says("renews Secret/trust").says("keeps Secret/app");
    site.ok(CHAIN_VERIFIES);
    let renewed = site.secret("trust", "ca.crt");
    assert_eq!((password(&site), renewed == authority, site.rollouts("deployment/app")), (first.clone(), false, 1));

    site.upgrades("--keep=required --renew Secret/app").says("Deployment/app restarts");
    assert_eq!(
        (password(&site) == first, site.secret("trust", "ca.crt"), site.rollouts("deployment/app")),
        (false, renewed, 2)
    );
    site.upgrade("--renew Secret/mistyped").exits(1).says("generates no value");
    site.upgrade("--renew password").exits(1).says("KIND/NAME");
    assert_eq!(site.revision(), 3);
}

#[test]
fn required_stops_before_a_value_is_replaced() {
    let site = installed_with(&[("tls", CHAIN)]);
    site.check("--keep=required --set host=other.test").exits(1).says("other hosts");
    site.run("HELM_NOCHANGE_KEEP=required helm nochange upgrade web app --set host=other.test")
        .exits(1)
        .says("--renew");
    assert_eq!(site.revision(), 1);
    let first = password(&site);
    site.upgrades("--keep --set host=other.test").says("renews Secret/tls").says("renews Secret/trust");
    site.ok(CHAIN_VERIFIES);
    assert_eq!(password(&site), first);
}

#[test]
fn a_render_that_differs_from_the_judged_one_is_refused() {
    let site = installed_with(&[]);
    let (first, intercept) =
        (password(&site), site.intercept_helm("[[ $* == *post-render* ]] && set -- \"$@\" --set level=other"));
    site.run(&format!("{intercept} helm nochange upgrade web app --set replicas=3")).exits(1).says("ConfigMap/app");
    assert_eq!((site.revision(), password(&site)), (1, first.clone()));
    site.adds(1, &format!("{intercept} helm nochange upgrade web app --keep=false --set replicas=3 --report report"));
    assert_eq!((password(&site) == first, site.rollouts("deployment/app")), (false, 2));
    assert_eq!(site.ok("cat report").json()["kept"], json!([]));
}

#[test]
fn hashes_encodings_and_custom_resources_follow_the_kept_password() {
    let shared = r#"{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: shared}
stringData:
  password: {{ $password }}
  digest: {{ print .Values.level $password | sha256sum | quote }}
  htpasswd: {{ htpasswd "app" $password | quote }}
  docker: '{"auth": "{{ print .Values.level ":" $password | b64enc }}"}'
---
{apiVersion: tests.example/v1, kind: Widget, metadata: {name: knob}, spec: {url: 'db://{{ $password }}@{{ .Values.level }}'}}
"#;
    let site = installed_with(&[("shared", shared)]);
    let (first, hash) = (site.secret("shared", "password"), site.secret("shared", "htpasswd"));
    site.upgrades("--keep --set level=warning").hides(&first);
    assert_eq!((site.secret("shared", "password"), site.secret("shared", "htpasswd")), (first.clone(), hash));
    assert_eq!(site.live("widget/knob", ".spec.url"), format!("db://{first}@warning"));
    site.ok(&format!("printf warning{first} | sha256sum")).says(&site.secret("shared", "digest"));
    assert!(site.secret("shared", "docker").contains(&site.ok(&format!("printf warning:{first} | base64 -w0")).stdout));
    site.skips("--keep --set level=warning");
}

#[test]
fn a_password_that_a_hook_shares_is_kept_only_where_helm_lets_hooks_be_edited() {
    let shared = "{{- $password := randAlphaNum 20 }}
{apiVersion: v1, kind: Secret, metadata: {name: shared}, stringData: {password: {{ $password }} }}
---
{apiVersion: v1, kind: Secret, metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}, stringData: {password: {{ $password }} }}";
    let site = installed_with(&[("shared", shared)]);
    let (own, first) = (password(&site), site.secret("shared", "password"));
    if *IS_HELM_4 {
        site.upgrades("--set replicas=3").says("keeps Secret/hook");
    } else {
        site.upgrade("--set replicas=3").exits(1).says("does not let a post-renderer edit hooks");
        site.upgrades("--set replicas=3 --renew Secret/shared");
    }
    assert_eq!(site.secret("hook", "password"), site.secret("shared", "password"));
    assert_eq!((password(&site), site.secret("shared", "password") == first), (own, *IS_HELM_4));
}

#[test]
fn a_value_survives_a_failed_upgrade_and_does_not_come_back_once_deleted() {
    let site = installed_with(&[]);
    let first = password(&site);
    site.upgrade("--keep --set replicas=3 --wait --timeout 1s").exits(1);
    site.upgrades("--keep --set replicas=3");
    assert_eq!(password(&site), first);
    site.ok("kubectl delete secret app");
    site.upgrades("--keep --no-drift --set replicas=4").says("missing from the cluster");
    assert_ne!(password(&site), first);
}

#[test]
fn a_digest_of_a_draw_is_said_to_be_replaced_once_its_secret_is_deleted() {
    let site = Site::new();
    site.template("secret", &secret(".Values.password | default (randAlphaNum 20) | sha256sum"));
    site.install("");
    site.upgrade("--set replicas=3").exits(1).says("--renew Secret/app:password");
    site.ok("kubectl delete secret app");
    site.upgrades("").says("Secret/app data.password").says("missing from the cluster");
}

#[test]
fn a_password_full_of_marks_that_cannot_be_found_stops_the_upgrade() {
    let site = Site::new();
    site.template("secret", &format!("{{{{ $drawn := randAscii 20 }}}}\n{}", secret(r#"print "new_" $drawn"#)));
    site.install("");
    set_by_hand(&site, "a_!J-K-@q=Xw?Y*@VN(Z .");
    site.upgrade("").exits(1).says("the text that goes may be the deployed one");
}

#[test]
fn a_password_that_only_looks_escaped_for_a_url_is_not_kept_in_part() {
    let site = Site::new();
    site.template("secret", &secret(r#"print "db://app:" (randAscii 12) "@primary""#));
    site.install("");
    let deployed = "db://app:h7K%40@dW1nB@db";
    set_by_hand(&site, deployed);
    site.upgrade("").exits(1).says("--renew Secret/app:password");
    site.write(".nochange.yaml", "keep: [{kind: Secret, path: data.password}]");
    site.upgrade("").exits(1).says("edit the live field");
    assert_eq!(password(&site), deployed);
}

#[test]
fn a_rule_keeps_no_setting_beside_the_password() {
    for word in ["$word", "(lower $word)"] {
        let site = installed_under_a_rule(&format!(r#"print "db://" .Values.user ":" {word} "@db""#), "--set user=app");
        let deployed = password(&site);
        site.upgrades("--set user=app,tag=3");
        site.edit("app/templates/secret.yaml", ".Values.user", r#""svc""#);
        site.upgrade("--set user=app,tag=3").exits(1).says("the text around it changes");
        assert_eq!(password(&site), deployed);

        let edited = deployed.replace("//app:", "//svc:");
        set_by_hand(&site, &edited);
        site.upgrades("--set user=app,tag=4");
        assert_eq!(password(&site), edited);
    }
}

/// `expression` may use `$word`, which is drawn.
fn installed_under_a_rule(expression: &str, flags: &str) -> Site {
    let site = Site::new();
    site.template("secret", &format!("{{{{ $word := randAlpha 16 }}}}\n{}", secret(expression)));
    site.install(flags);
    site.write(".nochange.yaml", "keep: [{kind: Secret, path: data.password}]");
    site
}

fn set_by_hand(site: &Site, password: &str) {
    site.ok(&format!(r#"kubectl patch secret app --patch '{{"stringData": {{"password": "{password}"}}}}'"#));
}

#[test]
fn a_rule_keeps_no_setting_that_the_chart_removes() {
    for word in ["$word", "(lower $word)"] {
        let site = installed_under_a_rule(&format!(r#"print "pw=" {word} ";ssl=no;db=a""#), "");
        site.edit("app/templates/secret.yaml", ";ssl=no", "");
        site.upgrade("").exits(1).says("the text around it changes");
        site.edit("app/templates/secret.yaml", "randAlpha 16", "randAlpha 32");
        site.upgrade("").exits(1).says("the text around it changes");

        let edited = password(&site).replace(";ssl=no", "");
        set_by_hand(&site, &edited);
        site.upgrades("");
        assert_eq!(password(&site), edited);
    }
}

#[test]
fn a_setting_that_the_values_remove_after_a_password_goes_and_the_password_stays() {
    let site = installed_under_a_rule("print $word .Values.ssl", "--set 'ssl=;ssl=no'");
    let first = password(&site).replace(";ssl=no", "");
    site.ok("mv .nochange.yaml rules");
    site.upgrades("--set ssl=");
    assert_eq!(password(&site), first);

    site.ok("mv rules .nochange.yaml");
    set_by_hand(&site, &format!("{first};ssl=no"));
    site.upgrades("--set 'ssl=;ssl=no'");
    assert_eq!(password(&site), format!("{first};ssl=no"));

    set_by_hand(&site, &format!("{first}@2026;ssl=no"));
    site.upgrades(&format!("--set ssl= {}", if *IS_HELM_4 { "--force-conflicts" } else { "" }));
    assert_eq!(password(&site), format!("{first}@2026"));
}

#[test]
fn a_rule_keeps_no_setting_that_the_values_remove_after_a_reshaped_password() {
    let site = installed_under_a_rule("print (lower $word) .Values.ssl", "--set 'ssl=;ssl=no'");
    set_by_hand(&site, "horse;ssl=no");
    site.upgrades(&format!("--set 'ssl=;ssl=no' {}", if *IS_HELM_4 { "--force-conflicts" } else { "" }));
    site.upgrade("--set ssl=").exits(1).says("--renew Secret/app:password");
    assert_eq!(password(&site), "horse;ssl=no");
}

#[test]
fn a_rule_keeps_a_bcrypt_hash_of_a_password_that_is_stored_nowhere() {
    let site = installed_under_a_rule(r#"htpasswd "ops" (print $word .Values.password)"#, "--set password=");
    let deployed = password(&site);
    site.upgrades("--set password=,tag=3");
    site.upgrade("--set password=grey-marten,tag=3").exits(1).says("--renew Secret/app:password");
    assert_eq!(password(&site), deployed);
}

#[test]
fn a_rule_copies_no_file_whole() {
    let site = installed_under_a_rule(r#"print "level=info\npw=" (lower $word)"#, "");
    site.upgrade("--set tag=3").exits(1).says("does not copy a whole file").hides(".nochange.yaml");
}

#[test]
fn a_rule_keeps_no_letters_that_are_joined_to_a_reshaped_password() {
    let site = installed_under_a_rule(r#"print "test" (lower $word)"#, "");
    site.bump("app");
    site.skips("");
    site.edit("app/templates/secret.yaml", r#""test""#, r#""live""#);
    site.upgrade("").exits(1).says("the text around it changes");
}

#[test]
fn a_rule_keeps_a_salted_digest_only_while_the_values_in_it_stay() {
    let site = installed_under_a_rule("print $word .Values.password | sha256sum", "--set password=pale-ferret");
    let deployed = password(&site);
    site.upgrades("--set password=pale-ferret,tag=3");
    site.upgrade("--set password=grey-marten,tag=3").exits(1).says("your new values may go into it");

    site.write("app/values.yaml", "{tag: '2', level: info, password: pale-ferret}");
    site.upgrades("--set tag=4");
    site.edit("app/values.yaml", "pale-ferret", "grey-marten");
    site.upgrade("--set tag=4").exits(1).says("your new values may go into it");
    assert_eq!(password(&site), deployed);
}

#[test]
fn a_password_that_was_lengthened_by_hand_is_not_cut_back_when_its_text_changes() {
    let site = installed_under_a_rule(r#"print "db://app:" $word "@db""#, "");
    let first = password(&site);
    site.edit("app/templates/secret.yaml", "@db", "@primary");
    for added in ["-v2", "@2026", " two"] {
        let deployed = first.replace("@db", &format!("{added}@db"));
        set_by_hand(&site, &deployed);
        for rules in ["{}", "keep: [{kind: Secret, path: data.password}]"] {
            site.write(".nochange.yaml", rules);
            site.upgrade("").exits(1).says("cannot tell which part is the deployed value");
        }
        assert_eq!(password(&site), deployed);
    }
}

#[test]
fn a_rule_keeps_a_password_of_another_shape_whole_or_not_at_all() {
    let site = Site::new();
    site.template("secret", &secret(r#"print "db://app:" (randAlphaNum 12) "@primary""#));
    site.install("");
    site.write(".nochange.yaml", "keep: [{kind: Secret, path: data.password}]");
    set_by_hand(&site, "db://app:horse@battery-staple@db");
    site.upgrade("").exits(1).says("cannot tell which part is the deployed value").hides("battery");
    assert_eq!(password(&site), "db://app:horse@battery-staple@db");
    set_by_hand(&site, "db://app:horse-battery-staple@db");
    site.upgrades(if *IS_HELM_4 { "--force-conflicts" } else { "" });
    assert_eq!(password(&site), "db://app:horse-battery-staple@primary");
}

#[test]
fn record_stores_the_new_version_with_no_restart_and_no_hook() {
    let site = installed_with(&[("hook", UPGRADE_HOOK)]);
    let (first, hook) = (password(&site), site.live("configmap/migration", ".metadata.uid"));
    site.skips("--record");
    site.bump("app");
    assert_eq!(site.check("--record -o json").exits(0).json()["recorded"], true);
    site.adds(1, "helm nochange upgrade web app --record").says("stores revision 2 with chart app-1.0.1");
    site.ok("helm list").says("app-1.0.1");
    assert_eq!((password(&site), site.rollouts("deployment/app")), (first, 1));
    assert_eq!(site.live("configmap/migration", ".metadata.uid"), hook);
    site.skips("--record");
}

#[test]
fn record_skips_where_it_would_change_more_than_the_record() {
    let site = generating(Site::with_controllers());
    site.annotate_pods(RANDOM_RESTART);
    site.write(".nochange.yaml", "ignore: [{path: '**.rollme'}]");
    site.install("");
    site.bump("app");
    site.skips("--record").says("--record leaves the record as it is").says("rollme");
}

#[test]
fn a_kill_leaves_no_secret_that_others_could_read() {
    let site = installed_with(&[]);
    let seen = "{ echo \"$@\"; env; } >>seen; [[ $* == *post-render* ]] && touch reached && kill -KILL $PPID $$";
    site.run(&format!("umask 0; {} helm nochange upgrade web app --keep --set replicas=3", site.intercept_helm(seen)));
    eventually("the upgrade began", || site.path("reached").exists());
    site.ok("cat seen").hides(&password(&site));
    site.ok(&format!("grep -rl {} tmp", site.live("secret/app", ".data.password"))).says("orders");
    site.ok("find tmp -maxdepth 1 -name 'helm-nochange-*' -perm /077; rm -r tmp/helm-nochange-*").prints("");
}

#[test]
fn helmfile_keeps_through_the_wrapper_and_the_shim_alone_warns_or_fails() {
    let site = installed_with(&[]);
    let first = password(&site);
    site.write(
        "helmfile.yaml",
        &format!("releases: [{{name: web, namespace: {}, chart: ./app, values: [{{replicas: 3}}]}}]", site.namespace),
    );
    site.ok("helm nochange shim install");
    site.ok("HELM_NOCHANGE_HOLD=true helmfile diff").says("only the wrapper").says("app, Secret");
    site.run("HELM_NOCHANGE_KEEP=true helmfile diff").exits(1).says("only the wrapper");
    let helmfile = format!("HELMFILE_HELM_BINARY={WRAPPER} helmfile");
    site.ok(&format!("{helmfile} diff"))
        .says("replicas: 3")
        .says("keeps Secret/app")
        .hides("app, Secret")
        .does_not_say("only the wrapper");
    site.adds(1, &format!("{helmfile} apply"));
    site.adds(0, &format!("{helmfile} apply"));
    site.bump("app");
    site.adds(0, &format!("{helmfile} apply"));
    site.adds(1, &format!("HELM_NOCHANGE_RECORD=true {helmfile} apply"));
    site.ok("helm list").says("app-1.0.1");
    assert_eq!((password(&site), site.rollouts("deployment/app")), (first, 1));
}
