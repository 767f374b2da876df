//! A proof has to account for what is deployed, and not just explain the render.

use crate::site::{IS_HELM_4, Site};
use crate::templates::{UPGRADE_HOOK, drawn_secret, secret};

#[test]
fn a_digest_that_also_covered_a_deleted_outside_object_is_real() {
    let site = Site::new();
    let outside = r#"(lookup "v1" "ConfigMap" .Release.Namespace "more").data"#;
    site.template("_hashed", &format!(r#"{{{{ define "hashed" }}}}{{{{ include (print .Template.BasePath "/config.yaml") . }}}}{{{{ with {outside} }}}}{{{{ toYaml . }}}}{{{{ end }}}}{{{{ end }}}}"#));
    site.annotate_pods(r#"checksum/config: {{ include "hashed" . | sha256sum }}"#);
    site.ok("kubectl create configmap more --from-literal a=b; helm install web app; kubectl delete configmap more");
    site.upgrades("");
    site.skips("");
}

#[test]
fn a_digest_of_a_live_object_restarts_the_pods_one_upgrade_late() {
    let site = Site::new();
    site.annotate_pods(
        r#"checksum/live: {{ (lookup "v1" "ConfigMap" .Release.Namespace "app").data | toYaml | sha256sum }}"#,
    );
    site.ok("helm install web app; helm upgrade web app; helm upgrade web app --set level=Qm3xT8vLp2Zr");
    site.check("").exits(2).does_not_say("for nothing");
    site.upgrades("--hold").hides("held");
    site.skips("");
}

#[test]
fn a_subcharts_generated_value_outlives_its_version_and_a_fixed_one_is_not_taken_for_it() {
    let site = Site::new();
    site.copy_chart("app/charts/db");
    site.write("app/charts/db/templates/secret.yaml", &secret("\"changeme\""));
    site.install("");
    site.write("app/charts/db/templates/secret.yaml", &secret("randAlpha 24"));
    site.bump("app/charts/db");
    site.upgrade("").exits(1).says("another length, alphabet or type");
    site.upgrades("--renew Secret/db");
    site.bump("app/charts/db");
    site.skips("");
}

#[test]
fn a_subchart_that_starts_to_share_its_password_is_real() {
    let site = Site::new();
    site.copy_chart("app/charts/db");
    let template = |in_url: &str| {
        let url = format!("  url: {{{{ print \"db://app:\" {in_url} \"@db\" | b64enc }}}}\n");
        site.write(
            "app/charts/db/templates/secret.yaml",
            &format!("{{{{ $own := randAlpha 20 }}}}\n{}{url}", secret("$own")),
        );
    };
    template("(randAlpha 20)");
    site.install("");
    site.skips("");
    template("$own");
    site.check("").exits(2).says("places that now hold different ones");
}

#[test]
fn a_lasting_hook_that_pods_need_comes_back() {
    let site = Site::new();
    site.template(
        "secret",
        &drawn_secret().replace("metadata:", "metadata:\n  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}"),
    );
    site.extend_container("envFrom: [{secretRef: {name: app}}]");
    site.install("");
    site.skips("");
    site.ok("kubectl delete secret app");
    site.check("--no-hooks").exits(0);
    site.run("helm nochange diff upgrade web app --detailed-exitcode").exits(2);
    site.check("").exits(2).says("missing from the cluster");
    site.upgrades("");
    site.ok("kubectl get secret app");
}

#[test]
fn a_script_that_scales_is_drift_unless_an_autoscaler_targets_the_workload() {
    let site = Site::installed();
    site.ok(r#"kubectl patch deployment app --subresource scale --type merge --field-manager script -p '{"spec": {"replicas": 4}}'"#);
    site.check("").exits(2).says("changed in the cluster by script");
    site.ok("kubectl autoscale deployment app --max 9");
    site.skips("");
}

#[test]
fn a_revision_that_lands_after_the_dry_run_is_no_skip() {
    let site = Site::installed();
    let intercept = site.intercept_helm(
        r#"[[ $1 == upgrade ]] || exec helm "$@"
           answer=$(helm "$@")
           env -u HELM_DRIVER -u HELM_MEMORY_DRIVER_DATA helm upgrade web app --set tag=9 >/dev/null
           exec printf '%s\n' "$answer""#,
    );
    site.run(&format!("{intercept} helm nochange check web app --no-drift")).exits(2).says("history changed");
}

#[test]
fn a_release_of_the_same_name_elsewhere_is_not_taken_for_this_one() {
    let site = Site::installed();
    site.ok("HELM_DRIVER=configmap helm upgrade --install web app");
    let intercept = site.intercept_helm("export HELM_DRIVER=configmap");
    site.run(&format!("{intercept} helm nochange check web app")).exits(2).says("another release of this name");
}

#[test]
fn the_rule_for_a_job_that_is_gone_hides_no_new_image() {
    let site = Site::new();
    site.template("job", "{apiVersion: batch/v1, kind: Job, metadata: {name: seed}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}");
    site.ok("helm install web app; kubectl delete job seed");
    site.explain("| sed -n '/^ *ignore:/,/path:/p' >rules; mv rules .nochange.yaml");
    site.skips("");
    site.edit("app/templates/job.yaml", "a:1", "a:2");
    site.check("").exits(2).says("a:2");
}

#[test]
fn stored_revisions_that_differ_only_in_a_hook_differ() {
    let site = Site::new();
    site.template("hook", UPGRADE_HOOK);
    site.install("");
    site.edit("app/templates/hook.yaml", "step: one", "step: two");
    site.ok("helm upgrade web app");
    for words in ["revision web 1 2", "rollback web 1"] {
        site.run(&format!("helm nochange diff {words} --detailed-exitcode")).exits(2).says("step: two");
    }
}

#[test]
fn a_list_that_is_a_hook_counts_with_its_own_annotations() {
    let site = Site::new();
    let item = "{apiVersion: v1, kind: ConfigMap, metadata: {name: step}}";
    site.template(
        "hooks",
        &format!(
            "apiVersion: v1\nkind: List\nmetadata:\n  annotations: {{helm.sh/hook: pre-delete}}\nitems: [{item}]\n"
        ),
    );
    site.install(if *IS_HELM_4 { "--server-side=false" } else { "" });
    site.skips("");
    site.edit("app/templates/hooks.yaml", "pre-delete", "pre-upgrade");
    site.check("").exits(2).says("pre-delete -> pre-upgrade");
}

#[test]
fn a_skip_says_when_it_leaves_other_defaults_on_record() {
    let site = Site::installed();
    site.skips("").hides("--reuse-values");
    site.edit("app/values.yaml", "level:", "retries: 3\nlevel:");
    site.skips("").says("a later --reuse-values will use the old ones");
}

#[test]
fn going_to_and_from_reused_values_leaves_a_drawn_password_excused() {
    let site = Site::new();
    site.copy_chart("app/charts/db");
    site.edit("app/Chart.yaml", "name: app", "dependencies: [{name: db, version: 1.0.0}]\nname: app");
    site.template("secret", &drawn_secret());
    let values = "--set level=debug,global.tier=a,db.level=warn";
    site.install(values);
    site.skips("--reuse-values");
    site.ok("helm upgrade web app --reuse-values");
    site.skips(values).does_not_say("default values differ");
}
