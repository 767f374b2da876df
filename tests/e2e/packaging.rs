//! Each way to install the plugin, outside the checkout, with the main job run from it.

use std::sync::Mutex;

use crate::servers::serve_files;
use crate::site::{IS_HELM_4, Site};

/// The builds share one target folder, where each would replace the others' binary.
static BUILDING: Mutex<()> = Mutex::new(());

const COPY_SOURCE: &str = "mkdir source; (cd \"$CHECKOUT\"; tar -c Cargo.* ./*.yaml install-binary.sh src benches fuzz/Cargo.toml fuzz/targets) | tar -xC source";
/// A PATH with Helm and the basic tools, and no cargo.
const WITHOUT_RUST: &str = "mkdir -p basics; for tool in helm sh dirname chmod ln tar gzip; do ln -sf \"$(command -v $tool)\" basics; done; PATH=$PWD/basics";

fn unsigned() -> &'static str {
    if *IS_HELM_4 { "--verify=false" } else { "" }
}

fn does_the_main_job_and_uninstalls(site: &Site) {
    site.ok("helm nochange --version").says(env!("CARGO_PKG_VERSION"));
    site.ok("helm __complete nochange check --no-d").says("--no-drift");
    site.install("");
    site.bump("app");
    site.skips("");
    site.upgrades("--set tag=3");
    site.ok("\"$(helm nochange shim install | sed -n 's/^wrapper: //p')\" list").says("web");
    site.ok("helm diff upgrade web app --detailed-exitcode");
    site.ok("helm plugin uninstall nochange; helm plugin list | wc -l | tr -d ' '").says("\n1\n");
}

#[test]
fn the_archive_installs_with_no_rust() {
    let site = Site::without_plugin();
    let building = BUILDING.lock();
    let archive = site.ok("\"$CHECKOUT/scripts/package.sh\" dist").stdout;
    drop(building);
    let install = match *IS_HELM_4 {
        true => format!("helm plugin install --verify=false {archive}"),
        false => format!("tar -xzf {archive} helm plugin install ./nochange"),
    };
    site.ok(&format!("{WITHOUT_RUST}; {install}"));
    does_the_main_job_and_uninstalls(&site);
}

#[test]
fn a_folder_is_built_with_cargo_and_fails_loudly_without() {
    let site = Site::without_plugin();
    site.ok(COPY_SOURCE);
    site.run(&format!("{WITHOUT_RUST}; helm plugin install ./source")).exits(1).says("cargo is not on PATH");
    let building = BUILDING.lock();
    site.ok("helm plugin uninstall nochange; helm plugin install ./source");
    drop(building);
    does_the_main_job_and_uninstalls(&site);
}

#[test]
fn a_git_url_installs_and_updates() {
    let site = Site::without_plugin();
    let publish =
        "git -C source add -A; git -C source -c user.name=test -c user.email=test@example.test commit -qm next
                   git -C source push -q ../served/nochange.git main; git -C served/nochange.git update-server-info";
    site.ok(&format!(
        "{COPY_SOURCE}; git init -qb main source; git init -qb main --bare served/nochange.git; {publish}"
    ));
    let building = BUILDING.lock();
    site.ok(&format!("helm plugin install {} http://{}/nochange.git", unsigned(), serve_files(site.path("served"))));

    site.edit("source/src/main.rs", "    helm_nochange::run", "    eprintln!(\"updated\");\n    helm_nochange::run");
    site.ok(&format!("{publish}; helm plugin update nochange"));
    drop(building);
    site.ok("helm nochange --version").says("updated");
    does_the_main_job_and_uninstalls(&site);
}
