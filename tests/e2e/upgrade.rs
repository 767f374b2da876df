//! `upgrade` as a drop-in for `helm upgrade`, and what `check` says of it.

use serde_json::json;

use crate::shim::WRAPPER;
use crate::site::{IS_HELM_4, Site};
use crate::templates::{UPGRADE_HOOK, drawn_secret, secret};

#[test]
fn a_version_bump_is_skipped_and_a_new_image_is_applied() {
    let site = Site::installed();
    site.check("").exits(0).says("identical");
    site.bump("app");
    site.skips("").prints("").says("version labels").says("stays at revision 1, with chart app-1.0.0 on record");
    site.check("--strict").exits(2);
    site.run("HELM_NOCHANGE_STRICT=true helm nochange check web app").exits(2);

    site.upgrades("--set tag=2.1.0").says("has been upgraded");
    assert_eq!(site.live("deployment/app", "..image"), "example.test/app:2.1.0");
    site.skips("--set tag=2.1.0");
}

#[test]
fn check_names_changes_restarts_deletions_and_hooks() {
    let site = Site::new();
    site.template("hook", UPGRADE_HOOK);
    site.install("");
    site.ok("rm app/templates/config.yaml");
    let text = site.check("--set tag=3").exits(2).hides("\x1b");
    assert!(text.stdout.starts_with("real: "));
    text.says("containers[name=main].image: example.test/app:2.0.0 -> example.test/app:3");

    let report = site.check("--set tag=3 -o json").exits(2).json();
    let lists = ["restarts", "deleted", "hooks"].map(|list| report[list].clone());
    assert_eq!(lists, [json!(["Deployment/app"]), json!(["ConfigMap/app"]), json!(["ConfigMap/migration"])]);
    site.check("--set tag=3 -o markdown").exits(2).says("### real");
    assert_eq!(site.revision(), 1);
}

#[test]
fn flags_may_stand_anywhere_and_unknown_ones_reach_helm() {
    let site = Site::new();
    site.write("more.yaml", "level: warn\n");
    site.ok("helm nochange upgrade -if more.yaml --timeout 1m web --description first app");
    site.adds(0, "helm nochange --burst-limit 200 upgrade --no-drift --values=more.yaml -- web app");

    let intercept = site.intercept_helm(
        r#"printf '%s|' "$@" >>calls; echo >>calls; [[ $* == *--from-the-future* ]] && set -- "${@:1:$#-2}""#,
    );
    site.adds(0, &format!("{intercept} helm nochange upgrade web app --from-the-future 'a b'"));
    site.adds(1, &format!("{intercept} helm nochange upgrade web --set 'level=a b' app --from-the-future x"));
    assert!(site.read("calls").ends_with("\nupgrade|web|--set|level=a b|app|--from-the-future|x|\n"));
}

#[test]
fn the_usual_path_starts_one_helm_and_a_replay_two_more() {
    let site = Site::installed();
    // `helm status` runs only because a script stands in Helm's place.
    let intercept = site.intercept_helm("[[ $1 == status ]] || echo \"$1\" >>calls");
    site.bump("app");
    site.ok(&format!("{intercept} helm nochange check web app"));
    assert_eq!(site.read("calls"), "upgrade\n");

    site.template("secret", &drawn_secret());
    site.ok(&format!("helm upgrade web app; rm calls; {intercept} helm nochange check web app"));
    assert_eq!(site.read("calls"), "upgrade\nupgrade\nupgrade\n");
}

#[test]
fn pipes_are_read_once_and_serve_the_check_and_the_upgrade() {
    let site = Site::installed();
    for (level, flags) in [
        ("stdin", "-f - <<<'level: stdin'"),
        ("substituted", "-f <(echo 'level: substituted')"),
        ("file", "--set-file level=<(printf file)"),
        ("device", "--values=/dev/stdin < <(echo 'level: device')"),
    ] {
        site.upgrades(flags);
        assert_eq!(site.live("configmap/app", ".data.level"), level);
        site.skips(flags);
    }
}

#[test]
fn a_users_dry_run_never_upgrades() {
    let site = Site::installed();
    for flags in ["--dry-run", "--dry-run=server", "--dry-run --hold"] {
        site.adds(0, &format!("helm nochange upgrade web app --set tag=3 {flags}")).says("example.test/app:3");
    }
    site.upgrades("--set tag=3 --dry-run=none");
}

#[test]
fn a_switch_that_helm_reads_as_off_is_off() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    let password = site.secret("app", "password");
    let spellings: &[&str] = match *IS_HELM_4 {
        true => &["--dry-run=False", "--dry-run=0", "--atomic --rollback-on-failure=0 --timeout 1s"],
        false => &["--dry-run=", "--dry-run=false"],
    };
    for (tag, off) in spellings.iter().chain(&["--help=false"]).enumerate() {
        site.adds(1, &format!("{WRAPPER} upgrade web app --keep --set tag=v{tag} {off}"));
        assert_eq!(site.secret("app", "password"), password, "{off}");
    }
    let refused = if *IS_HELM_4 { "--dry-run=" } else { "--dry-run=False" };
    site.upgrade(&format!("--keep --set tag=3 {refused}")).exits(1).says("nvalid dry-run");
}

#[test]
fn a_skip_prints_the_deployed_release_as_helm_would() {
    let site = Site::new();
    let installed = site.ok("helm install web app --set level=warn -o json").json();
    site.bump("app");
    assert_eq!(site.skips("-o json").json(), installed);
    let yaml: serde_json::Value = yaml_serde::from_str(&site.skips("--output yaml").stdout).unwrap();
    assert_eq!(yaml, installed);
    assert_eq!(site.upgrades("--set level=debug -o json").json()["version"], 2);
}

#[test]
fn stored_values_count_unless_they_are_always_reset() {
    let site = Site::new();
    site.install("--set level=warn");
    site.skips("");
    site.skips("--reuse-values");
    site.skips("--set level=warn,unused=1 --reset-values").says("unused values");
    site.check("--reset-values").exits(2);
    site.upgrades("--set level=warn,unused=1").says("the stored values change: unused");
}

#[test]
fn flags_that_act_on_an_unchanged_release_are_real() {
    let site = Site::installed();
    site.upgrades("--labels team=web");
    site.skips("--labels team=web");
    site.upgrades("--labels team=null");
    site.check("--force").exits(2);
    site.check("--force=false").exits(0);
    if *IS_HELM_4 {
        site.skips("--server-side true");
        site.upgrades("--server-side false");
        site.skips("--server-side auto");
    } else {
        site.check("--recreate-pods").exits(2);
    }
}

#[test]
fn only_a_deployed_release_is_skipped() {
    let site = Site::new();
    site.check("").exits(1);
    site.upgrade("").exits(1);
    site.check("--install").exits(2).says("not installed");
    site.upgrade("--install").exits(0);

    site.run("helm upgrade web app --set tag=3 --wait --timeout 1s").exits(1);
    site.upgrades("--set tag=3").says("revision 2 is failed");
    site.ok("helm uninstall web --keep-history");
    site.upgrades("--set tag=3 --install").says("uninstalled");
}

#[test]
fn helms_own_failure_is_the_users() {
    let site = Site::installed();
    site.edit("app/templates/workload.yaml", "replicas: 2", "replicas: -1");
    site.upgrade("--allow Deployment/app").exits(1).says("UPGRADE FAILED");
    site.template("broken", "{{ fail \"no such luck\" }}");
    site.check("").exits(1).says("no such luck");
    site.upgrade("").exits(1).says("cannot check this").says("UPGRADE FAILED");
}

#[test]
fn secrets_are_masked_in_every_output_unless_asked_for() {
    let site = Site::new();
    site.template("secret", &secret(".Values.login"));
    site.extend_container("env: [{name: DSN, value: 'db://app:{{ .Values.login }}@db'}]");
    site.install("--set login=old-lantern-52");
    for command in [
        "check",
        "check -o json",
        "check -o markdown",
        "check --debug=true 2> >(grep -v pluginName)",
        "explain",
        "diff upgrade",
        "diff upgrade --output structured",
    ] {
        let run = site.run(&format!(
            "helm nochange {command} web app --set login=new-compass-17 --report report.md || cat report.md"
        ));
        run.says("password").hides("old-lantern-52").hides("new-compass-17");
    }
    site.check("--set login=new-compass-17 --show-secrets").says("old-lantern-52 -> new-compass-17");

    site.template("broken", "{{ fail (print \"bad: \" .Values.login) }}");
    site.check("--set login=new-compass-17").exits(1).says("bad: ").hides("new-compass-17");
    site.check("").exits(1).says("bad: ").hides("old-lantern-52");
}

#[test]
fn hide_secret_does_not_hide_a_change_from_the_judge() {
    let site = Site::new();
    site.template("secret", &secret("\"first-value\""));
    site.install("");
    site.check("--hide-secret").exits(0);
    site.template("secret", &secret("\"other-value\""));
    site.check("--hide-secret").exits(2);
}

#[test]
fn the_users_post_renderer_is_part_of_the_render() {
    let site = Site::new();
    let filter = site.post_renderer("sed \"s/serve/$1/\"");
    site.install(&format!("{filter} --post-renderer-args one"));
    site.skips(&format!("{filter} --post-renderer-args one"));
    site.upgrades(&format!("{filter} --post-renderer-args two"));
}

#[test]
fn helm_template_serves_as_the_second_renderer() {
    let site = Site::new();
    site.template("hook", UPGRADE_HOOK);
    site.install("--set level=warn");
    site.bump("app");
    site.skips("--render template").says("rendered by `helm template`");
    site.skips("--render template --set level=warn --wait=false");
    site.check("--render template --set level=warn,other=null").exits(2);
    site.check("--render template --set level=debug").exits(2);

    site.template("secret", &drawn_secret());
    site.upgrades("--render template");
    site.skips("--render template");
}

#[test]
fn helm_template_cannot_vouch_for_a_chart_that_uses_its_revision() {
    let site = Site::new();
    site.annotate_pods("revision: '{{ .Release.Revision }}'");
    site.install("");
    site.check("--render template").exits(2).says("uses its revision");
}

#[test]
fn the_report_file_has_an_entry_for_an_upgrade_that_was_not_judged_or_failed() {
    let site = Site::installed();
    site.template("broken", "password: {{ .Values.password }}");
    site.upgrade("--set 'password=*lone-curlew-28' --report report.json").exits(1);
    let report =
        site.ok("cat report.json").says("cannot check this").says("Helm exited with 1").hides("lone-curlew-28").json();
    assert_eq!([&report["verdict"], &report["release"]], ["real", "web"]);
}

#[test]
fn without_a_temporary_folder_piped_values_still_reach_helm() {
    let site = Site::installed();
    site.ok("TMPDIR=$PWD/missing helm nochange upgrade web app -f <(echo 'level: debug')").says("so Helm runs it");
    assert_eq!(site.live("configmap/app", ".data.level"), "debug");
}
