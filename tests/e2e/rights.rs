//! A read that is forbidden never stands for "absent" or "unchanged".

use crate::site::Site;
use crate::templates::drawn_secret;

const READER: &str = "--kube-as-user reader";

fn grant(site: &Site, verbs: &str, resources: &str) {
    let role = format!("{verbs}-{resources}").replace(',', "-");
    site.ok(&format!("kubectl create role {role} --verb {verbs} --resource {resources}; kubectl create rolebinding {role} --role {role} --user reader"));
    let (verb, resource) = (verbs.split(',').next().unwrap(), resources.split(',').next().unwrap());
    crate::site::eventually("the role holds", || {
        site.run(&format!("kubectl auth can-i {verb} {resource} --as reader")).code == Some(0)
    });
}

#[test]
fn a_user_who_may_only_read_gets_verdicts() {
    let site = Site::installed();
    grant(&site, "list", "secrets");
    grant(&site, "get", "configmaps,deployments");
    site.check(READER).exits(0);
    site.ok(&format!("helm nochange history web {READER}"));

    site.check(&format!("{READER} --set tag=3")).exits(2).says("could not be asked whether it accepts Deployment/app");

    site.ok("kubectl set image deployment/app main=other");
    site.check(READER).exits(2).says("cannot patch resource \"deployments\"").says("--no-drift");
}

#[test]
fn a_kind_that_may_not_be_read_is_doubt() {
    let site = Site::installed();
    grant(&site, "list", "secrets");
    grant(&site, "get", "configmaps");
    site.check(READER)
        .exits(2)
        .says("cannot get resource \"deployments\"")
        .says("--no-drift")
        .does_not_say("missing from the cluster");
    site.check(&format!("{READER} --no-drift")).exits(0);
}

#[test]
fn a_generated_secret_that_may_not_be_read_is_doubt_unless_the_record_is_trusted() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    grant(&site, "list", "secrets");
    site.check(READER).exits(2).says("cannot get resource \"secrets\"");
    site.check(&format!("{READER} --no-drift")).exits(0).says("generated values");
}

#[test]
fn a_release_that_may_not_be_read_is_not_taken_for_absent() {
    let site = Site::installed();
    grant(&site, "get", "configmaps,deployments");
    for command in ["check web app --install", "diff upgrade web app --allow-unreleased", "history web"] {
        site.run(&format!("helm nochange {command} {READER}")).exits(1).says("cannot list resource \"secrets\"");
    }
    site.upgrade(&format!("--install {READER}")).exits(1).does_not_say("skipped");
}

#[test]
fn the_role_in_the_manual_is_enough() {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.install("");
    site.ok(r#"sed -n '/^apiVersion: rbac/,/^```/p' "$CHECKOUT/docs/drift.md" | sed '$d' | kubectl create -f -"#);
    site.ok("kubectl create rolebinding reader --role nochange --user reader");
    crate::site::eventually("the role holds", || site.check(READER).code == Some(0));
}

#[test]
fn the_defaults_that_fluxs_manager_owns_need_no_dry_run() {
    let site = Site::new();
    site.extend_container("env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]");
    site.install(crate::drift::apply_methods().last().unwrap().0);
    grant(&site, "list", "secrets");
    grant(&site, "get", "configmaps,deployments");
    for (manager, code) in [("other", 2), ("helm-controller", 0)] {
        let rename = format!("sed 's/manager: .*/manager: {manager}/'");
        site.ok(&format!("kubectl get deployment app -o yaml --show-managed-fields | {rename} | kubectl replace -f -"));
        site.check(READER).exits(code);
    }
    site.ok("helm upgrade web app");
    assert_eq!(site.live("deployment/app", ".metadata.generation"), "1");
}

#[test]
fn a_new_object_that_may_not_be_read_is_shown_by_diff_and_not_guessed_at_by_upgrade() {
    let site = Site::installed();
    grant(&site, "get,list", "secrets");
    site.template("more", "{apiVersion: v1, kind: ConfigMap, metadata: {name: more}}");
    let diff = |start: &str| site.run(&format!("{start} app --detailed-exitcode {READER}")).exits(2);
    let added = "more, ConfigMap (v1) has been added";
    diff("helm nochange diff upgrade web").says(added).says("ConfigMap/more may exist already");
    diff("HELM_NOCHANGE_QUICK=false helm nochange diff upgrade web").says(added);
    diff("helm nochange diff upgrade --allow-unreleased other").says(added);
    site.check(READER).exits(1).says("forbidden");
    site.upgrade(READER).exits(1);
    assert_eq!(site.revision(), 1);

    site.write(".nochange.yaml", "ignore: [{name: more, path: '**'}]");
    diff("helm nochange diff upgrade web");
}
