//! The five situations that the plugin exists for.

use crate::chart_sources::publish;
use crate::site::Site;
use crate::templates::{SECRET_CHECKSUM, SECRET_QUOTED_AT_INSTALL, UPGRADE_HOOK};

#[test]
fn flux_syncs_an_unchanged_chart_with_upgrade_hooks_again_and_again() {
    let site = Site::new();
    site.template("hook", UPGRADE_HOOK);
    site.install("");
    let hook = site.live("configmap/migration", ".metadata.uid");
    for _ in 0..3 {
        site.skips("--install").says("hooks not run: ConfigMap/migration");
    }
    assert_eq!(site.live("configmap/migration", ".metadata.uid"), hook);

    site.edit("app/templates/hook.yaml", "step: one", "step: two");
    site.upgrades("--install");
    assert_eq!(site.live("configmap/migration", ".data.step"), "two");
}

#[test]
fn terraform_names_a_version_with_and_without_v_or_by_a_range() {
    let site = Site::new();
    publish(&site);
    site.ok("helm install web shop/app --version 1.0.0");
    for version in ["v1.0.0", "1.0.0", "'^1'", "'>=0.9 <2'"] {
        site.adds(0, &format!("helm nochange upgrade web shop/app --version {version}"));
    }

    site.bump("app");
    site.edit("app/values.yaml", "info", "debug");
    publish(&site);
    site.adds(0, "helm nochange upgrade web shop/app --version v1.0.0");
    site.adds(1, "helm nochange upgrade web shop/app --version '^1'");
}

#[test]
fn operator_sdk_reconciles_subcharts_with_defaults_of_their_own() {
    let site = Site::new();
    site.copy_chart("app/charts/db");
    site.edit("app/charts/db/values.yaml", "info", "quiet");
    site.install("--set db.tag=9.0.0");
    site.skips("--set db.tag=9.0.0");

    site.edit("app/charts/db/values.yaml", "quiet", "loud");
    site.upgrades("--set db.tag=9.0.0").says("ConfigMap/db");
}

#[test]
fn pulumi_finds_the_same_chart_at_another_path() {
    let site = Site::installed();
    site.ok("mkdir 'build 2'; cp -R app 'build 2/chart'; helm package app");
    site.adds(0, "helm nochange upgrade web \"$PWD/build 2/chart\"");
    site.adds(0, "helm nochange upgrade web app-1.0.0.tgz");
}

#[test]
fn helmfile_meets_a_secret_whose_quoting_depends_on_lookup() {
    let site = Site::new();
    site.template("secret", SECRET_QUOTED_AT_INSTALL);
    site.annotate_pods(SECRET_CHECKSUM);
    site.install("");
    site.skips("--reset-values").says("formatting").says("checksum").hides("pale-ferret-806");
    site.ok("helm upgrade web app");
    site.check("--reset-values").exits(0).says("identical");
}
