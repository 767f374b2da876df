//! Charts from archives, repositories and registries, each with a value that only the traced render can prove.

use crate::servers::{Registry, serve_files};
use crate::site::Site;
use crate::templates::{SECRET_CHECKSUM, drawn_secret};

/// Adds the chart as it is now to the repository `shop`, and returns that repository's URL.
pub fn publish(site: &Site) -> String {
    let url = format!("http://{}", serve_files(site.path("shop")));
    site.ok(&format!("helm package app -d shop; helm repo index shop; helm repo add --force-update shop {url}"));
    url
}

fn site_that_needs_the_trace() -> Site {
    let site = Site::new();
    site.template("secret", &drawn_secret());
    site.annotate_pods(SECRET_CHECKSUM);
    site
}

#[track_caller]
fn is_proved_and_upgraded(site: &Site, chart: &str) {
    site.ok(&format!("helm install web {chart}"));
    site.adds(0, &format!("helm nochange upgrade web {chart}")).says("generated values");
    site.adds(1, &format!("helm nochange upgrade web {chart} --set tag=3"));
}

#[test]
fn an_archive_is_traced() {
    let site = site_that_needs_the_trace();
    site.ok("helm package app");
    is_proved_and_upgraded(&site, "app-1.0.0.tgz");
}

#[test]
fn a_repositorys_chart_is_traced_by_name_by_repo_flag_and_by_url() {
    let site = site_that_needs_the_trace();
    let url = publish(&site);
    for chart in ["shop/app --version '~1.0'".into(), format!("app --repo {url}"), format!("{url}/app-1.0.0.tgz")] {
        site.ok("rm -rf app; helm uninstall web --ignore-not-found");
        is_proved_and_upgraded(&site, &chart);
    }
}

#[test]
fn a_registrys_chart_is_traced_and_its_values_kept() {
    let site = site_that_needs_the_trace();
    let registry = Registry::start(site.path("registry"));
    site.ok(&format!("helm package app; helm push app-1.0.0.tgz oci://{} --plain-http; rm -r app", registry.address));
    let chart = format!("oci://{}/app --version '^1' --plain-http", registry.address);
    is_proved_and_upgraded(&site, &chart);
    let password = site.secret("app", "password");
    site.run(&format!("helm nochange check web {chart} --set tag=4")).exits(2);
    site.adds(1, &format!("helm nochange upgrade web {chart} --set tag=4 --keep"));
    assert_eq!(site.secret("app", "password"), password);
}

#[test]
fn packaged_nested_and_aliased_subcharts_are_traced_and_left_untouched() {
    let site = site_that_needs_the_trace();
    site.copy_chart("db");
    site.copy_chart("db/charts/cache");
    site.ok("helm package db -d app/charts");
    site.edit("app/Chart.yaml", "name: app", "dependencies: [{name: db, version: 1.0.0, alias: store}]\nname: app");
    site.install("");
    site.ok("cp -R app before");

    let report = site.check("-o json").exits(0).json();
    let findings = report["findings"].as_array().unwrap();
    let mut regenerated: Vec<_> = findings
        .iter()
        .filter(|finding| finding["rule"] == "regenerated")
        .map(|finding| finding["object"].as_str().unwrap())
        .collect();
    regenerated.sort_unstable();
    assert_eq!(regenerated, ["Secret/app", "Secret/cache", "Secret/store"]);
    site.ok("diff -r app before");
}

#[test]
fn progress_lines_of_a_dependency_update_do_not_disturb() {
    let site = Site::new();
    site.copy_chart("db");
    site.edit(
        "app/Chart.yaml",
        "name: app",
        "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]\nname: app",
    );
    site.install("--dependency-update");
    site.ok("rm -r app/charts app/Chart.lock");
    site.skips("--dependency-update");
}

#[test]
fn a_downloader_plugin_serves_an_upgrade_that_keeps() {
    let site = Site::new();
    site.template("secret", &crate::templates::drawn_secret());
    site.install("");
    let password = site.secret("app", "password");
    site.write_script("vault/get", r#"cat "$HELM_PLUGIN_DIR/${4#vault://}""#);
    site.write("vault/plugin.yaml", "{name: vault, version: 1.0.0, downloaders: [{command: get, protocols: [vault]}]}");
    site.ok("helm plugin install ./vault");
    for (level, folder) in [("warn", ""), ("error", "HELM_PLUGINS=helm-home/plugins")] {
        site.write("vault/values", &format!("level: {level}"));
        site.adds(1, &format!("{folder} helm nochange upgrade web app --keep -f vault://values"));
        assert_eq!(site.live("configmap/app", ".data.level"), level);
        assert_eq!(site.secret("app", "password"), password);
    }
}

#[test]
fn the_copy_has_the_dependencies_that_helm_fetches_into_a_fresh_checkout() {
    let site = site_that_needs_the_trace();
    site.copy_chart("db");
    let dependency = "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]\nname: app";
    site.edit("app/Chart.yaml", "name: app", dependency);
    site.install("--dependency-update");
    site.ok("rm -r app/charts app/Chart.lock");
    site.check("--dependency-update").exits(0).says("generated values");
}

#[test]
fn a_folder_with_the_charts_name_wins_over_the_repo_flag_where_it_does_for_helm() {
    let site = site_that_needs_the_trace();
    let url = publish(&site);
    site.template("local", "{apiVersion: v1, kind: ConfigMap, metadata: {name: local}}");
    is_proved_and_upgraded(&site, &format!("app --repo {url}"));
    assert_eq!(site.ok("helm get manifest web").stdout.contains("name: local"), !*crate::site::IS_HELM_4);
}
