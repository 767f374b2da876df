//! The plugin named `diff`, and the wrapper.

use crate::site::Site;

pub const WRAPPER: &str = "$PWD/nochange/bin/helm-nochange-wrapper";

fn site_with_another_diff() -> Site {
    let site = Site::new();
    site.write("helm-home/plugins/theirs/plugin.yaml", "name: diff\nversion: 3.9.0\ncommand: echo the original\n");
    site.ok("cp -R helm-home/plugins/theirs before");
    site
}

#[test]
fn installing_and_uninstalling_can_be_repeated() {
    let site = Site::new();
    site.ok("helm nochange shim status").says("not installed");
    site.ok("helm nochange shim install; helm nochange shim install; helm diff version").says("3.15.11\n");
    site.ok(r#"eval "$(helm nochange shim install | grep export)"; "$HELMFILE_HELM_BINARY" diff version"#)
        .says("3.15.11");
    site.ok("helm nochange shim uninstall; helm nochange shim uninstall");
    site.ok("ls -A helm-home/plugins").prints("nochange\n");
}

#[test]
fn helm_diff_is_set_aside_only_on_request_and_comes_back_whole() {
    let site = site_with_another_diff();
    site.run("helm nochange shim install").exits(1).says("--replace");
    site.ok("helm diff").prints("the original\n");

    site.ok("helm nochange shim install --replace; helm nochange shim install --replace");
    site.ok("helm diff version").prints("3.15.11\n");
    site.ok("helm nochange shim status").says("set aside");
    site.ok("helm nochange shim uninstall; diff -r before helm-home/plugins/theirs; helm diff").says("the original");
}

#[test]
fn an_interrupted_replacement_can_be_finished_or_undone() {
    for (command, result) in [("install", "3.15.11"), ("uninstall", "the original")] {
        let site = site_with_another_diff();
        // The state between the two renames of an install.
        site.ok("helm nochange shim install --replace; cd helm-home/plugins; mv helm-diff .nochange-shim/staged");
        site.ok(&format!("helm plugin list; helm nochange shim {command} >/dev/null; helm diff version")).says(result);
    }
}

#[test]
fn uninstalling_the_plugin_leaves_no_dead_shim() {
    let site = site_with_another_diff();
    site.ok("helm nochange shim install --replace; helm plugin uninstall nochange");
    site.ok("ls -A helm-home/plugins; helm diff").prints("theirs\nthe original\n");
}

#[test]
fn the_wrapper_takes_diff_and_upgrade_and_hands_on_the_rest() {
    let site = Site::new();
    site.ok(&format!("{WRAPPER} install web app; {WRAPPER} version --short"))
        .says(&site.ok("helm version --short").stdout);
    site.adds(0, &format!("{WRAPPER} --kube-context admin upgrade --install web app -n $HELM_NAMESPACE"));
    site.adds(1, &format!("{WRAPPER} upgrade web app --set tag=3"));
    site.run(&format!("{WRAPPER} --kubeconfig $KUBECONFIG diff upgrade web app --set tag=4 --detailed-exitcode"))
        .exits(2);
    site.run(&format!("{WRAPPER} status absent")).exits(1).says("not found");
}

#[test]
fn the_wrapper_never_finds_itself_as_helm() {
    let site = Site::installed();
    site.ok(&format!("mkdir first; ln -s {WRAPPER} first/helm"));
    site.adds(0, "PATH=$PWD/first:$PATH helm upgrade web app");
    site.ok("PATH=$PWD/first:$PATH helm nochange check web app");
    site.run("PATH=$PWD/first first/helm list").exits(1).says("cannot find Helm");

    site.write_script("looping/helm", &format!("exec {WRAPPER} \"$@\""));
    site.run("PATH=$PWD/looping:$PATH helm list").exits(1).says("leads back to the wrapper");
}
