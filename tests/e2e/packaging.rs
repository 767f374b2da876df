//! Each way to install the plugin, outside the checkout, with the main job run from it.

use std::sync::LazyLock;

use crate::run::Run;
use crate::servers::serve_files;
use crate::site::{CHECKOUT, IS_HELM_4, Site};

const BINARY: &str = env!("CARGO_BIN_EXE_helm-nochange");

/// The path of an archive for this machine, with the binary that the other tests run.
static ARCHIVE: LazyLock<String> = LazyLock::new(|| {
    let package = format!("NOCHANGE_BINARY='{BINARY}' \"$CHECKOUT/scripts/package.sh\" $NOCHANGE_SANDBOX/dist");
    Site::without_plugin().ok(&package).stdout.trim().to_owned()
});

const COPY_SOURCE: &str = "mkdir source; (cd \"$CHECKOUT\"; tar -c .gitignore Cargo.* ./*.y*ml install-binary.sh scripts src/main.rs) | tar -xC source";

/// A PATH with Helm and the basic tools, and no cargo.
const WITHOUT_RUST: &str = "mkdir -p basics
    for tool in helm sh bash env git curl dirname chmod cp ln mkdir mv rm sed tr uname sha256sum tar gzip; do
      [[ -e basics/$tool ]] || ln -s \"$(command -v $tool)\" basics
    done; PATH=$PWD/basics";

const PUBLISH: &str =
    "git -C source add -A; git -C source -c user.name=test -c user.email=test@example.test commit -qm next
    git -C source push -q --tags ../served/nochange.git main; git -C served/nochange.git update-server-info";

const RELEASE: &str = concat!("served/nochange/releases/download/v", env!("CARGO_PKG_VERSION"));

/// Publishes the source with its tag and its release on loopback, as a forge would, and returns the forge's address.
fn forge(site: &Site) -> String {
    site.ok(&format!(
        "{COPY_SOURCE}; git init -qb main source; git init -qb main --bare served/nochange.git; {PUBLISH}"
    ));
    site.ok(&format!("git -C source tag v{}; touch source/note; {PUBLISH}", env!("CARGO_PKG_VERSION")));
    site.ok(&format!("mkdir -p {RELEASE}; cp {} {RELEASE}; source/scripts/seal.sh {RELEASE}", *ARCHIVE));
    format!("http://{}", serve_files(site.path("served")))
}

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
    let install = match *IS_HELM_4 {
        true => format!("helm plugin install --verify=false {}", *ARCHIVE),
        false => format!("tar -xzf {}; helm plugin install ./nochange", *ARCHIVE),
    };
    site.ok(&format!("{WITHOUT_RUST}; {install}"));
    does_the_main_job_and_uninstalls(&site);
}

#[test]
fn a_signed_archive_is_verified() {
    let site = Site::without_plugin();
    site.ok(&format!(
        "mkdir dist; cp {} dist; export TMPDIR=/tmp GNUPGHOME=$(TMPDIR=/tmp mktemp -d); trap 'gpgconf --kill all; rm -rf $GNUPGHOME' EXIT
         unlocked='--batch --quiet --pinentry-mode loopback --passphrase throwaway'
         gpg $unlocked --quick-generate-key test@example.test rsa2048 sign
         NOCHANGE_SIGNING_KEY=$(gpg $unlocked --armor --export-secret-keys) NOCHANGE_SIGNING_PASSPHRASE=throwaway \"$CHECKOUT/scripts/seal.sh\" dist
         gpgv --keyring ./dist/signing-key.gpg dist/*.prov",
        *ARCHIVE
    ));
    // Helm 3 verifies no plugin.
    if *IS_HELM_4 {
        let install = format!(
            "helm plugin install --keyring dist/signing-key.gpg http://{}/$(basename dist/*.tgz)",
            serve_files(site.path("dist"))
        );
        site.ok(&install);
        does_the_main_job_and_uninstalls(&site);
        site.run(&format!("echo >>dist/*.tgz; {install}")).exits(1).says("sha256");
    }
}

/// The crate that cargo builds here only starts the tests' binary. `scripts/demo.sh` installs the real one in this way.
#[test]
fn a_folder_is_built_with_cargo_and_fails_loudly_without() {
    let site = Site::without_plugin();
    site.ok(COPY_SOURCE);
    site.write("source/Cargo.toml", "[package]\nname = 'helm-nochange'\nedition = '2024'\n");
    let main = format!(
        "use std::os::unix::process::CommandExt;
         fn main() {{
             let mut args = std::env::args_os();
             panic!(\"{{}}\", std::process::Command::new({BINARY:?}).arg0(args.next().unwrap()).args(args).exec());
         }}"
    );
    site.write("source/src/main.rs", &main);
    site.ok("cd source; cargo generate-lockfile --offline");
    let install = "unset CARGO_TARGET_DIR; helm plugin install ./source";
    site.run(&format!("{WITHOUT_RUST}; {install}")).exits(1).says("cargo is not on PATH");
    site.ok(&format!("helm plugin uninstall nochange; {install}")).says("building with cargo");
    does_the_main_job_and_uninstalls(&site);
}

#[test]
fn a_git_url_installs_and_updates_with_no_rust() {
    let site = Site::without_plugin();
    let forge = forge(&site);
    site.ok(&format!("{WITHOUT_RUST}; helm plugin install {} {forge}/nochange.git", unsigned())).says("downloading");

    let update = format!("{WITHOUT_RUST}; helm plugin update nochange");
    site.edit("source/plugin.yaml", env!("CARGO_PKG_VERSION"), "99.0.0");
    site.ok(PUBLISH);
    site.run(&update).says("SHA256SUMS cannot be fetched").says("installed before is unchanged");
    site.ok("helm nochange --version; helm-home/plugins/*/bin/helm-nochange-wrapper list")
        .says(env!("CARGO_PKG_VERSION"));

    // Bytes after the end of a program do not disturb it, and tell it from the first.
    let next = "served/nochange/releases/download/v99.0.0";
    site.ok(&format!(
        "mkdir {next}; tar -xzf {0}; echo updated >>nochange/bin/helm-nochange
         tar -czf {next}/$(basename {0} | sed 's/-[0-9.]*-/-99.0.0-/') nochange; source/scripts/seal.sh {next}",
        *ARCHIVE
    ));
    site.ok(&update);
    site.ok("cmp nochange/bin/helm-nochange helm-home/plugins/*/bin/helm-nochange");
    does_the_main_job_and_uninstalls(&site);
}

#[test]
fn a_download_that_is_missing_cut_altered_or_not_offered_is_a_clear_error() {
    let site = Site::without_plugin();
    let folder = format!("{}/mirror", forge(&site));
    let hook = |spoil: &str| -> Run {
        site.ok(&format!("rm -rf served/mirror; cp -R {RELEASE} served/mirror; cd served/mirror; {spoil}"));
        let run = site.run(&format!(
            "{WITHOUT_RUST}; HELM_NOCHANGE_DOWNLOAD_URL={} sh source/install-binary.sh",
            folder.replace("//", "//ci:amber-otter-51@")
        ));
        site.ok("ls -A source/bin").prints("");
        run.exits(1).hides("amber-otter-51")
    };
    hook("rm *.tgz").says(".tgz cannot be fetched");
    hook("rm SHA256SUMS").says("SHA256SUMS cannot be fetched");
    hook("sed -i s/unknown/other/ SHA256SUMS").says("lists no archive");
    hook("truncate -s 1000 *.tgz").says("does not match its checksum");

    // It only has to be found, or not to be run.
    site.write_script("basics/cargo", "echo cargo ran; exit 1");
    hook("echo >>*.tgz").says("does not match its checksum").hides("cargo");
    hook("rm *.tgz").says("cannot be fetched; building with cargo").says("cargo ran");
    site.ok("echo >>source/src/main.rs");
    hook("").says("differs from the release").says("cargo ran").hides("downloading");
    site.ok("rm basics/{cargo,uname}");
    site.write_script("basics/uname", "echo Plan9");
    hook("").says("no release is built for Plan9");
}

#[test]
fn the_steps_of_the_github_action_install_the_plugin_and_the_shim() {
    let site = Site::without_plugin();
    let server = forge(&site);
    site.ok("rm -rf source/.git");
    let action: serde_json::Value =
        yaml_serde::from_slice(&std::fs::read(format!("{CHECKOUT}/action.yml")).unwrap()).unwrap();
    for shim in ["false", "true"] {
        for step in action["runs"]["steps"].as_array().unwrap() {
            let mut command = site.command(&format!("{WITHOUT_RUST}; {}", step["run"].as_str().unwrap()));
            for (name, expression) in step["env"].as_object().unwrap() {
                command.env(
                    name,
                    match expression.as_str().unwrap() {
                        "${{ inputs.shim }}" => shim,
                        "${{ inputs.download-url }}" => action["inputs"]["download-url"]["default"].as_str().unwrap(),
                        "${{ github.action_repository }}" => "nochange",
                        other => panic!("the test does not know {other}"),
                    },
                );
            }
            command.envs([
                ("GITHUB_ACTION_PATH", "source"),
                ("GITHUB_OUTPUT", "output"),
                ("GITHUB_PATH", "path"),
                ("GITHUB_SERVER_URL", &server),
            ]);
            Run::of(&mut command).exits(0).says("downloading");
        }
        assert_eq!(site.run("helm diff version").code == Some(0), shim == "true");
    }
    // A self-hosted runner deletes the action's folder between jobs.
    site.ok("rm -r source; helm diff version");
    site.ok("source output; $wrapper list; PATH=$(tail -1 path) helm-nochange --version");
    does_the_main_job_and_uninstalls(&site);
}
