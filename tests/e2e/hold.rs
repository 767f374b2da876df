//! `--hold`, in an umbrella chart whose application changes while its broker does not.

use crate::chart_sources::publish;
use crate::run::Run;
use crate::site::{Site, eventually};
use crate::templates::{CONFIG_CHECKSUM, SECRET_CHECKSUM, UPGRADE_HOOK, drawn_secret, kept_secret};

const BROKER: &str = "app/charts/broker/templates/workload.yaml";

fn umbrella() -> Site {
    let site = Site::with_controllers();
    site.copy_chart("app/charts/broker");
    site.edit(BROKER, "kind: Deployment", "kind: StatefulSet");
    site
}

fn bump_both(site: &Site) {
    site.bump("app");
    site.bump("app/charts/broker");
}

fn rollouts(site: &Site) -> [usize; 2] {
    ["deployment/app", "statefulset/broker"].map(|workload| site.rollouts(workload))
}

/// Installs, raises both versions, and upgrades the application's image.
fn release_with(site: &Site, flags: &str) -> Run {
    site.install("");
    assert_eq!(rollouts(site), [1, 1]);
    bump_both(site);
    site.upgrades(&format!("--hold --set tag=3 {flags}"))
}

#[test]
fn the_broker_keeps_its_pods_until_it_really_changes() {
    let site = umbrella();
    site.write("app/charts/broker/templates/secret.yaml", &kept_secret());
    site.edit(BROKER, "owner: tests", &format!("{CONFIG_CHECKSUM}\n        {SECRET_CHECKSUM}"));
    site.template("hook", UPGRADE_HOOK);
    site.install("");
    for release in 1..=5 {
        bump_both(&site);
        let flags = format!("--hold --set tag=3.{release}");
        let predicted = site.check(&format!("{flags} -o json")).exits(2).json();
        assert_eq!([&predicted["held"][0], &predicted["restarts"][0]], ["StatefulSet/broker", "Deployment/app"]);
        site.upgrades(&flags).says("held StatefulSet/broker").says("Deployment/app restarts");
        assert_eq!(rollouts(&site), [release + 1, 1]);
        site.skips(&flags);
    }
    assert_eq!(site.live("statefulset/broker", ".metadata.labels.helm\\.sh/chart"), "broker-1.0.5");
    site.ok("helm rollback web 3");
    assert_eq!(rollouts(&site), [6, 1]);
    site.upgrades("--hold --reuse-values --set broker.level=debug").says("StatefulSet/broker restarts");
    assert_eq!(rollouts(&site)[1], 2);
    site.adds(1, "helm upgrade web app");
}

#[test]
fn daemon_sets_and_cron_jobs_are_held_and_hooks_are_not() {
    let site = umbrella();
    let template = |policy| {
        format!(
            "{{metadata: {{labels: {{app: x, helm.sh/chart: 'app-{{{{ .Chart.Version }}}}'}}}}, spec: {{restartPolicy: {policy}, containers: [{{name: a, image: 'a:1'}}]}}}}"
        )
    };
    let daemons = |metadata| {
        format!(
            "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {metadata}\nspec: {{selector: {{matchLabels: {{app: x}}}}, template: {}}}",
            template("Always")
        )
    };
    site.template("daemons", &daemons("{name: agent}"));
    site.template("hook", &daemons("{name: puller, annotations: {helm.sh/hook: 'post-upgrade'}}"));
    site.template("cron", &format!("{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: sweep}}, spec: {{schedule: '@daily', jobTemplate: {{spec: {{template: {}}}}}}}}}", template("Never")));
    release_with(&site, "").says("held DaemonSet/agent").says("held CronJob/sweep");
    assert_eq!(site.rollouts("daemonset/agent"), 1);
    let versions = ["daemonset/agent", "cronjob/sweep", "daemonset/puller"]
        .map(|workload| site.live(workload, "..labels.helm\\.sh/chart"));
    assert_eq!(versions, ["app-1.0.0", "app-1.0.0", "app-1.0.1"]);
}

#[test]
fn a_workload_that_refers_to_changed_data_restarts() {
    for reference in [
        "envFrom: [{configMapRef: {name: broker}}]",
        "env: [{name: LEVEL, valueFrom: {configMapKeyRef: {name: broker, key: level}}}]",
        "tty: true\n      volumes: [{name: a, configMap: {name: broker}}]",
        "tty: true\n      volumes: [{name: a, projected: {sources: [{configMap: {name: broker}}]}}]",
    ] {
        let site = umbrella();
        site.edit(BROKER, "args: [serve]", reference);
        release_with(&site, "--set broker.level=debug").says("depends on ConfigMap/broker");
        assert_eq!(rollouts(&site), [2, 2]);
    }
}

#[test]
fn a_workload_that_refers_to_regenerated_data_restarts() {
    let site = umbrella();
    site.write("app/charts/broker/templates/secret.yaml", &drawn_secret());
    site.edit(BROKER, "args: [serve]", "envFrom: [{secretRef: {name: broker}}]");
    release_with(&site, "--keep=false").says("depends on Secret/broker");
    assert_eq!(rollouts(&site), [2, 2]);

    // The same workload is held once its Secret stays as it is.
    site.write("app/charts/broker/templates/secret.yaml", &kept_secret());
    bump_both(&site);
    site.upgrades("--hold --set tag=4");
    assert_eq!(rollouts(&site), [3, 2]);
}

#[test]
fn a_workload_whose_label_a_selector_names_restarts() {
    let site = umbrella();
    let selector = "{helm.sh/chart: 'broker-{{ .Chart.Version }}'}";
    site.write("app/charts/broker/templates/service.yaml", &format!("{{apiVersion: v1, kind: Service, metadata: {{name: broker}}, spec: {{clusterIP: None, selector: {selector} }}}}"));
    release_with(&site, "").says("StatefulSet/broker restarts");
    assert_eq!(rollouts(&site), [2, 2]);

    // The same workload is held once the Service selects by another label.
    site.edit("app/charts/broker/templates/service.yaml", selector, "{app: broker}");
    site.upgrades("--set tag=3");
    bump_both(&site);
    site.upgrades("--hold --set tag=4");
    assert_eq!(rollouts(&site), [3, 2]);
}

#[test]
fn a_digest_that_the_new_side_alone_cannot_prove_restarts() {
    let site = umbrella();
    site.edit(BROKER, "owner: tests", &CONFIG_CHECKSUM.replace("| sha256sum", "| print \"salt\" | sha256sum"));
    release_with(&site, "").says("the next check could not prove");
    assert_eq!(rollouts(&site), [2, 2]);
}

#[test]
fn the_users_post_renderer_runs_first() {
    let site = umbrella();
    let flags = format!("{} --post-renderer-args filtered", site.post_renderer("sed \"s/serve/$1/\""));
    site.install(&flags);
    bump_both(&site);
    site.upgrades(&format!("--hold --set tag=3 {flags}"));
    assert_eq!((rollouts(&site), site.live("deployment/app", "..args[0]").as_str()), ([2, 1], "filtered"));
}

/// Helm 4 writes every document anew around a post-renderer, which the next check has to see through.
#[test]
fn a_held_upgrade_stores_the_other_objects_as_they_were_rendered() {
    let site = umbrella();
    for (name, annotations) in [("null", ""), ("empty", " {}")] {
        let data = "  folded: >\n    a\n      b\n\n    c\n  kept: |+\n    text  \n\n  quoted: 'on'\n  last: |\n    end";
        site.template(name, &format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: x-{name}\n  labels:{annotations}\n  annotations:{annotations}\ndata:\n{data}"));
    }
    release_with(&site, "").says("held StatefulSet/broker");
    site.skips("--hold --set tag=3");
    site.skips("--set tag=3");
}

#[test]
fn a_template_that_arrives_otherwise_than_it_was_judged_is_not_held() {
    let site = umbrella();
    site.install("");
    bump_both(&site);
    let intercept = site.intercept_helm("[[ $1 == upgrade && $* != *--dry-run* ]] && set -- \"$@\" --set broker.tag=9");
    site.adds(1, &format!("{intercept} helm nochange upgrade web app --hold --set tag=3"))
        .says("nothing is held, because StatefulSet/broker");
    assert_eq!(site.live("statefulset/broker", "..image"), "example.test/broker:9");
}

#[test]
fn the_chart_version_that_was_judged_is_the_one_applied() {
    let site = umbrella();
    site.install("");
    bump_both(&site);
    publish(&site);
    site.bump("app");
    let newer = "helm package app -d shop; helm repo index shop; helm repo update";
    let intercept = site.intercept_helm(&format!("if [[ $* == *post-render* ]]; then {newer}; fi"));
    site.adds(1, &format!("{intercept} helm nochange upgrade web shop/app --version '^1' --hold --set tag=3"));
    site.ok("helm list").says("app-1.0.1");
}

#[test]
fn a_killed_upgrade_leaves_no_plugin_that_helm_would_load() {
    for victim in ["$PPID $$", "$$"] {
        let site = umbrella();
        site.install("");
        bump_both(&site);
        let plugins = site.ok("helm plugin list; ls -A helm-home/plugins").stdout;
        let intercept =
            site.intercept_helm(&format!("[[ $* == *post-render* ]] && touch reached && kill -KILL {victim}"));
        assert_ne!(site.run(&format!("{intercept} helm nochange upgrade web app --hold --set tag=3")).code, Some(0));
        eventually("the upgrade began", || site.path("reached").exists());
        site.ok("helm plugin list; ls -A helm-home/plugins").prints(&plugins);
        if victim != "$$" {
            // Nothing can clean up after SIGKILL.
            site.ok("rm -r tmp/helm-nochange-*");
        }
    }
}

#[test]
fn the_next_check_skips_after_twelve_holds_have_pruned_the_history() {
    let site = umbrella();
    site.write("app/charts/broker/templates/secret.yaml", &kept_secret());
    site.edit(BROKER, "owner: tests", &format!("{CONFIG_CHECKSUM}\n        {SECRET_CHECKSUM}"));
    site.install("");
    for release in 1..=12 {
        bump_both(&site);
        site.upgrade(&format!("--hold --set tag=3.{release}")).exits(0).says("held StatefulSet/broker");
    }
    site.run("helm get manifest web --revision 1").exits(1);
    site.skips("--set tag=3.12");
    assert_eq!(rollouts(&site)[1], 1);
}

#[test]
fn a_hold_that_left_no_record_is_shown_by_the_earlier_revisions() {
    let site = umbrella();
    site.edit(BROKER, "owner: tests", CONFIG_CHECKSUM);
    site.install("");
    let digest = site.live("statefulset/broker", "..annotations.checksum/config");
    bump_both(&site);
    let hold = site.post_renderer(&format!("sed 's|checksum/config: .*|checksum/config: {digest}|'"));
    site.ok(&format!("helm upgrade web app {hold}; helm upgrade web app {hold}"));
    site.skips("");
    site.ok("kubectl delete secret sh.helm.release.v1.web.v1");
    site.check("").exits(2);
}

#[test]
fn a_workload_whose_service_account_changes_restarts() {
    let site = umbrella();
    let account =
        "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, annotations: {role: {{ .Values.level }} }}}";
    site.write("app/charts/broker/templates/account.yaml", account);
    site.edit(BROKER, "      containers:", "      serviceAccountName: robot\n      containers:");
    site.ok("rm app/charts/broker/templates/config.yaml");
    release_with(&site, "").says("held StatefulSet/broker");
    site.upgrades("--hold --set tag=3,broker.level=other").says("depends on ServiceAccount/robot");
    assert_eq!(rollouts(&site), [2, 2]);
}

/// Stored manifests hold this comment, so its text may never change.
#[test]
fn a_hold_records_the_digest_and_the_objects_that_it_covers() {
    let site = umbrella();
    site.edit(BROKER, "owner: tests", CONFIG_CHECKSUM);
    release_with(&site, "");
    let digest = site.live("statefulset/broker", "..annotations.checksum/config");
    let objects = site.ok("printf '%s ConfigMap/broker' $HELM_NAMESPACE | sha256sum | head -c 16").stdout;
    site.ok("helm get manifest web")
        .says(&format!("# helm nochange held the digest {digest} of the objects {objects}\n"));
}
