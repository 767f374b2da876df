//! Helm installs the files under `crds/` once, and cannot do without a kind that its manifests hold.

use crate::chart_sources::publish;
use crate::site::Site;
use crate::templates::{WIDGET, WIDGET_DEFINITION};

/// A definition or an object in a group that no other test has.
fn own(site: &Site, group: &str, text: &str) -> String {
    text.replace("tests.example", &format!("{group}.{}.example", site.namespace))
}

#[test]
fn crds_that_differ_are_named_on_a_skip_with_a_command_that_applies_them() {
    let site = Site::new();
    let dependencies = "dependencies: [{name: db, version: 1.0.0, alias: store}, {name: idle, version: 1.0.0, condition: idle.enabled}]";
    site.copy_chart("db");
    site.copy_chart("idle");
    site.ok(&format!(
        "rm -r {{db,idle}}/templates; mkdir app/charts; mv db idle app/charts; echo '{dependencies}' >>app/Chart.yaml"
    ));
    site.ok("echo 'idle: {enabled: false}' >>app/values.yaml");
    let charts = [("app", "top"), ("app/charts/db", "db"), ("app/charts/idle", "idle")];
    let write = |text: &str| {
        charts.iter().for_each(|(chart, group)| site.write(&format!("{chart}/crds/a.yaml"), &own(&site, group, text)))
    };
    write(WIDGET_DEFINITION);
    site.install("");
    site.skips("").hides("crds/");

    write(&WIDGET_DEFINITION.replace("type: object", "type: object, description: newer"));
    site.bump("app");
    publish(&site);
    site.check("--skip-crds").hides("crds/");
    site.skips("").says("widgets.top.").says("widgets.db.").hides("widgets.idle.");
    site.ok("helm upgrade web app");
    site.ok("helm nochange diff upgrade web app").says("widgets.top.");
    assert_eq!(site.live("crd/widgets.top.$HELM_NAMESPACE.example", "..description"), "");

    site.bump("app");
    publish(&site);
    let remote = site.ok("helm nochange check web shop/app").says("widgets.db.");
    site.ok(remote.stdout.lines().find(|line| line.contains("helm show crds")).unwrap());
    site.check("").exits(0).hides("crds/");
}

#[test]
fn a_first_install_may_bring_the_kinds_of_its_objects() {
    let site = Site::new();
    site.template("widget", &own(&site, "new", WIDGET));
    let diff = "helm nochange diff upgrade web app --allow-unreleased --detailed-exitcode";
    site.check("--install").exits(1);
    site.run(diff).exits(1);

    site.write("app/crds/a.yaml", &own(&site, "new", WIDGET_DEFINITION));
    site.check("--install --skip-crds").exits(1);
    site.check("--install").exits(2).says("Widget/knob");
    site.run(diff).exits(2).says("knob, Widget");
    site.upgrade("--install").exits(0).does_not_say("cannot check this");
    site.skips("--install");
}

#[test]
fn a_stored_kind_that_is_no_longer_served_comes_with_the_way_out() {
    let site = Site::new();
    site.write("kind.yaml", &own(&site, "gone", WIDGET_DEFINITION));
    site.ok("kubectl create -f kind.yaml");
    site.await_group(&own(&site, "gone", "tests.example/v1"));
    site.template("widget", &own(&site, "gone", WIDGET));
    site.install("");
    site.ok("kubectl delete -f kind.yaml; rm app/templates/widget.yaml");
    crate::site::eventually("the kind is gone", || site.run("helm upgrade web app --dry-run=server").code == Some(1));
    site.check("")
        .exits(1)
        .says("revision 1 holds Widget/knob")
        .says("Install its CRD again")
        .says("helm mapkubeapis web");
    site.ok("kubectl create -f kind.yaml");
    crate::site::eventually("Helm can upgrade", || site.run("helm upgrade web app").code == Some(0));
}
