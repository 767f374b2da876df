//! Hooks, schedules and holds that make no upgrade or restart, each beside a look-alike that does.

use crate::site::Site;
use crate::templates::CONFIG_CHECKSUM;

const PODS: &str = "{restartPolicy: Never, containers: [{name: main, image: 'example.test/task:1'}]}";

fn hook(name: &str, events: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: \"{name}\", annotations: {{helm.sh/hook: '{events}'}} }} }}"
    )
}

fn cron_job(schedule: &str) -> String {
    format!(
        "apiVersion: batch/v1\nkind: CronJob\nmetadata: {{name: beat}}\nspec:\n  schedule: \"{schedule}\"\n  \
         jobTemplate: {{spec: {{template: {{spec: {PODS} }} }} }}"
    )
}

/// Makes the next upgrade real for a new object, with a new version label on the pods.
fn change_beside_the_pods(site: &Site) {
    site.bump("app");
    site.template("more", "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'more-{{ .Chart.Version }}'}}");
}

#[test]
fn a_hook_that_leaves_counts_unless_only_an_install_runs_it() {
    let site = Site::new();
    site.template("install", &hook("first", "pre-install,post-install"));
    site.template("delete", &hook("last", "pre-install,pre-delete"));
    site.install("");
    site.template("install", "");
    site.skips("").says("a hook that only an install runs");
    site.template("delete", "");
    site.check("").exits(2).says("would no longer run");
}

#[test]
fn a_new_install_hook_is_not_created_and_pods_that_need_it_get_a_warning() {
    let site = Site::installed();
    site.template("install", &hook("signing", "pre-install"));
    site.check("").exits(0).does_not_say("warning");
    site.extend_container("envFrom: [{secretRef: {name: signing}}]");
    site.check("").exits(2).says("need Secret/signing").does_not_say("would be created");
    site.ok("kubectl create secret generic signing");
    site.check("").exits(2).does_not_say("warning");
}

#[test]
fn a_hooks_name_may_follow_the_revision_and_no_other_number() {
    let site = Site::new();
    site.template("step", &hook("step-{{ .Release.Revision }}", "pre-upgrade"));
    site.template("migration", &hook("migration-1", "pre-upgrade"));
    site.install("");
    site.bump("app");
    site.skips("");
    site.template("migration", &hook("migration-2", "pre-upgrade"));
    site.check("").exits(2).says("Secret/migration-2");
}

#[test]
fn a_schedule_is_excused_for_its_time_or_its_random_number_and_not_for_its_fixed_part() {
    for varying in ["{{ now | date `05` }} 3", "{{ now | dateModify `10m` | date `05 15` }}", "{{ randInt 0 60 }} 3"] {
        let site = Site::new();
        site.template("beat", &cron_job(&format!("{varying} * * 0")));
        site.install("");
        site.ok("sleep 1");
        site.skips("");
        site.template("beat", &cron_job(&format!("{varying} * * 6")));
        site.upgrades("");
        assert!(site.live("cronjob/beat", ".spec.schedule").ends_with(" 6"));
    }
}

#[test]
fn a_fixed_schedule_that_comes_to_vary_is_a_change() {
    let site = Site::new();
    site.template("beat", &cron_job("07 03 * * *"));
    site.install("");
    for varying in ["{{ now | date `04 15` }} * * *", "0{{ randInt 0 7 }} 03 * * *"] {
        site.template("beat", &cron_job(varying));
        site.check("").exits(2);
    }
}

#[test]
fn a_job_is_held_while_it_exists_even_if_its_configuration_changes() {
    let site = Site::new();
    let pods = PODS.replace("name: main", "name: main, envFrom: [{configMapRef: {name: app}}]");
    let labels = "{helm.sh/chart: 'app-{{ .Chart.Version }}'}";
    site.template("job", &format!("{{apiVersion: batch/v1, kind: Job, metadata: {{name: init}}, spec: {{template: {{metadata: {{labels: {labels} }}, spec: {pods} }} }} }}"));
    site.install("");
    site.bump("app");
    site.upgrades("--set level=debug").says("held Job/init");
    site.ok("kubectl delete job init");
    site.upgrades("--set level=debug").hides("held Job/init");
    assert!(site.live("job/init", ".spec.template.metadata.labels").contains("app-1.0.1"));
}

#[test]
fn a_time_in_data_ends_a_hold_only_if_something_changes_beside_it() {
    let site = Site::new();
    site.edit("app/templates/config.yaml", "data:\n  level", "data:\n  stamp: 'at {{ now | unixEpoch }}'\n  level");
    site.extend_container("envFrom: [{configMapRef: {name: app}}]");
    site.install("");
    site.ok("sleep 1");
    change_beside_the_pods(&site);
    site.upgrades("").says("held Deployment/app").does_not_say("warning");
    site.edit("app/templates/config.yaml", "'at ", "'since ");
    site.upgrades("").says("Deployment/app restarts");
}

#[test]
fn a_hashed_block_that_keeps_its_newlines_ends_no_hold() {
    let site = Site::new();
    site.edit(
        "app/templates/config.yaml",
        "level: {{ .Values.level | quote }}\n",
        "file: |+\n    {{ .Values.level }}\n\n\n",
    );
    site.annotate_pods(CONFIG_CHECKSUM);
    site.install("");
    change_beside_the_pods(&site);
    site.upgrades("").says("held Deployment/app");
    site.skips("");
    site.upgrades("--set level=debug").says("Deployment/app restarts");
}

#[test]
fn a_change_of_only_the_last_newlines_in_a_hashed_block_is_real() {
    let site = Site::new();
    site.edit(
        "app/templates/config.yaml",
        "level: {{ .Values.level | quote }}\n",
        "file: |+\n    text\n\n  other: b\n",
    );
    site.annotate_pods(CONFIG_CHECKSUM);
    site.install("");
    site.bump("app");
    site.edit("app/templates/config.yaml", "text\n", "text\n\n");
    site.upgrades("").says("Deployment/app restarts");
    assert_eq!(site.live("configmap/app", ".data.file"), "text\n\n\n");
}

#[test]
fn after_a_failed_revision_a_workload_is_held_if_that_left_it_alone() {
    let site = Site::installed();
    site.template("bad", "{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {ports: [{port: -1}]}}");
    site.run("helm upgrade web app").exits(1);
    site.template("bad", "");
    change_beside_the_pods(&site);
    site.upgrades("").says("held Deployment/app");

    site.run("helm upgrade web app --wait --timeout 1s").exits(1);
    let generation = site.live("deployment/app", ".metadata.generation");
    site.upgrades("").hides("held Deployment/app");
    assert_eq!(site.live("deployment/app", ".metadata.generation"), generation);
}

#[test]
fn an_empty_annotations_that_leaves_is_no_change_and_a_full_one_is() {
    for (annotations, code) in [("{}", 0), ("{team: a}", 2)] {
        let (site, line) = (Site::new(), format!("metadata:\n  annotations: {annotations}"));
        site.edit("app/templates/config.yaml", "metadata:", &line);
        site.install("");
        site.edit("app/templates/config.yaml", &line, "metadata:");
        site.check("").exits(code);
    }
}

#[test]
fn pods_that_read_changed_data_only_at_their_start_are_named_with_the_command_that_restarts_them() {
    let volume = "\n      volumes: [{name: files, configMap: {name: app}}]";
    let projected = "\n      volumes: [{name: files, projected: {sources: [{configMap: {name: app}}]}}]";
    for (container, is_stale) in [
        ("envFrom: [{configMapRef: {name: app}}]".to_owned(), true),
        ("env: [{name: A, valueFrom: {configMapKeyRef: {name: app, key: other, optional: true}}}]".into(), false),
        (format!("volumeMounts: [{{name: files, mountPath: /a, subPath: level}}]{volume}"), true),
        (format!("volumeMounts: [{{name: files, mountPath: /a}}]{volume}"), false),
        (format!("volumeMounts: [{{name: files, mountPath: /a, subPath: level}}]{projected}"), true),
        (format!("volumeMounts: [{{name: files, mountPath: /a}}]{projected}"), false),
    ] {
        let site = Site::new();
        site.extend_container(&container);
        site.install("");
        site.check("--set level=debug --set tag=3").does_not_say("does not restart");
        let run = site.upgrades("--set level=debug");
        let command = run.stderr.lines().find(|line| line.contains("rollout restart"));
        assert_eq!(command.is_some(), is_stale, "{container}");
        command.into_iter().for_each(|command| drop(site.ok(command).says("restarted")));
    }
}
