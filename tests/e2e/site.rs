//! A user's working folder: a chart in `app`, a namespace, and Helm folders with the plugin installed.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::generator::cluster::Cluster;
use crate::run::Run;
use crate::templates::WIDGET_DEFINITION;

pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

static HELM_VERSION: LazyLock<String> =
    LazyLock::new(|| Run::of(Command::new("helm").args(["version", "--short"])).exits(0).stdout);
pub static IS_HELM_4: LazyLock<bool> = LazyLock::new(|| HELM_VERSION.starts_with("v4"));
pub static IS_OLDEST_HELM: LazyLock<bool> = LazyLock::new(|| HELM_VERSION.starts_with("v3.14"));

pub struct Site {
    folder: tempfile::TempDir,
    pub namespace: String,
    kubeconfig: PathBuf,
    cluster: Cluster,
}

impl Site {
    pub fn without_plugin() -> Self {
        static DEFINED: Once = Once::new();
        Self::in_cluster("kubeconfig", &DEFINED)
    }

    fn in_cluster(kubeconfig: &str, defined: &Once) -> Self {
        // Without this, the tests would write to whichever cluster the user's kubeconfig names.
        let sandbox = PathBuf::from(env::var_os("NOCHANGE_SANDBOX").expect("run these tests with scripts/test.sh"));
        // Random letters could spell a word that a test expects not to find.
        let namespace = format!("site-{:012}", fastrand::u64(..1_000_000_000_000));
        let folder = tempfile::Builder::new().prefix(&namespace).rand_bytes(0).tempdir_in(&sandbox).unwrap();
        let kubeconfig = sandbox.join(kubeconfig);
        let cluster = Cluster::connect(&kubeconfig).unwrap();
        cluster.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}})).unwrap();
        let site = Self { folder, namespace, kubeconfig, cluster };
        site.ok("mkdir tmp; cp -R \"$CHECKOUT/tests/e2e/app\" app");

        defined.call_once(|| {
            site.write("widgets.yaml", WIDGET_DEFINITION);
            site.ok("kubectl apply -f widgets.yaml");
            site.await_group("tests.example/v1");
        });
        site
    }

    pub fn new() -> Self {
        Self::without_plugin().with_plugin()
    }

    /// In a cluster whose controllers roll workloads out.
    pub fn with_controllers() -> Self {
        static DEFINED: Once = Once::new();
        Self::in_cluster("with-controllers", &DEFINED).with_plugin()
    }

    /// As `helm plugin install` leaves it: a link to the folder, whose hook has run. `packaging.rs` runs that command.
    fn with_plugin(self) -> Self {
        self.ok(concat!(
            "mkdir -p nochange/bin helm-home/plugins; ln -s \"$PWD/nochange\" helm-home/plugins
             cp \"$CHECKOUT\"/{plugin.yaml,completion.yaml,install-binary.sh} nochange
             ln -s '",
            env!("CARGO_BIN_EXE_helm-nochange"),
            "' nochange/bin; sh nochange/install-binary.sh"
        ));
        self
    }

    /// With the chart installed as it is, as the release `web`.
    pub fn installed() -> Self {
        let site = Self::new();
        site.install("");
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        let script = format!("kubectl() {{ command kubectl -n \"$HELM_NAMESPACE\" \"$@\"; }}\n{script}");
        command.args(["-euo", "pipefail", "-c", &script]).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("HELM_NAMESPACE", &self.namespace).env("CHECKOUT", CHECKOUT).env("TMPDIR", self.path("tmp"));
        command.env("KUBECONFIG", &self.kubeconfig);
        // The cache has a `plugins` folder of its own, so it cannot share the data's home.
        command.envs(["HELM_CONFIG_HOME", "HELM_DATA_HOME"].map(|home| (home, self.path("helm-home"))));
        command.envs(["HELM_CACHE_HOME", "HELMFILE_CACHE_HOME"].map(|home| (home, self.path("cache"))));
        command
    }

    pub fn run(&self, script: &str) -> Run {
        Run::of(&mut self.command(script))
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> Run {
        self.run(script).exits(0)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn write_script(&self, name: &str, body: &str) {
        // Through a child, since a file that any thread here has open for writing cannot be run.
        self.write("script", &format!("#!/usr/bin/env bash\n{body}\n"));
        self.ok(&format!("mkdir -p \"$(dirname {name})\"; cp script {name}"));
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} does not hold {old:?}");
        self.write(name, &text.replace(old, new));
    }

    pub fn template(&self, name: &str, text: &str) {
        self.write(&format!("app/templates/{name}.yaml"), text);
    }

    pub fn annotate_pods(&self, annotation: &str) {
        self.edit("app/templates/workload.yaml", "owner: tests", &format!("owner: tests\n        {annotation}"));
    }

    pub fn extend_container(&self, field: &str) {
        self.edit("app/templates/workload.yaml", "args: [serve]", &format!("args: [serve]\n          {field}"));
    }

    /// Raises the version of the chart in this folder.
    pub fn bump(&self, chart: &str) {
        let file = format!("{chart}/Chart.yaml");
        let patch: u32 =
            self.read(&file).split("\nversion: 1.0.").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
        self.edit(&file, &format!("\nversion: 1.0.{patch}"), &format!("\nversion: 1.0.{}", patch + 1));
    }

    /// Copies the chart as it is now to `folder`, under the name that ends the path.
    pub fn copy_chart(&self, folder: &str) {
        self.ok(&format!("cp -R app copy; mkdir -p \"$(dirname {folder})\"; mv copy {folder}"));
        let name = Path::new(folder).file_name().unwrap().to_string_lossy();
        self.edit(&format!("{folder}/Chart.yaml"), "name: app", &format!("name: {name}"));
    }

    /// A post-renderer that runs `body`, and the flag that names it to this Helm.
    pub fn post_renderer(&self, body: &str) -> &'static str {
        self.write_script("filter/run", body);
        if !*IS_HELM_4 {
            return "--post-renderer ./filter/run";
        }
        let plugin = "{apiVersion: v1, name: filter, version: 1.0.0, type: postrenderer/v1, runtime: subprocess,\n\
                      runtimeConfig: {platformCommand: [{command: '${HELM_PLUGIN_DIR}/run'}]}}";
        self.write("filter/plugin.yaml", plugin);
        self.ok("helm plugin install ./filter");
        "--post-renderer filter"
    }

    /// Puts a script between the plugin and Helm, and returns the words that make the plugin use it.
    pub fn intercept_helm(&self, before_helm: &str) -> &'static str {
        self.write_script("intercept", &format!("{before_helm}\nexec helm \"$@\""));
        "HELM_NOCHANGE_HELM=$PWD/intercept"
    }

    /// The schema takes Helm longer to load than the chart takes to install.
    #[track_caller]
    pub fn install(&self, flags: &str) {
        self.ok(&format!("helm install web app --disable-openapi-validation {flags}"));
    }

    pub fn check(&self, flags: &str) -> Run {
        self.run(&format!("helm nochange check web app {flags}"))
    }

    pub fn explain(&self, flags: &str) -> Run {
        self.ok(&format!("helm nochange explain web app {flags}"))
    }

    pub fn upgrade(&self, flags: &str) -> Run {
        self.run(&format!("helm nochange upgrade web app {flags}"))
    }

    /// `path` begins with a resource of the core group.
    fn get(&self, path: &str) -> Value {
        self.cluster.send("GET", &format!("/api/v1/namespaces/{}/{path}", self.namespace), &Value::Null).unwrap()
    }

    pub fn revision(&self) -> u64 {
        let records = self.get("secrets?labelSelector=owner%3Dhelm,name%3Dweb");
        let number = |record: &Value| record["metadata"]["labels"]["version"].as_str()?.parse().ok();
        records["items"].as_array().unwrap().iter().filter_map(number).max().expect("there is no release")
    }

    /// Until the server lists the kinds of a new CRD. `kubectl wait` fails while that has no conditions yet.
    pub fn await_group(&self, version: &str) {
        let get = |path: &str| self.cluster.send("GET", path, &Value::Null).unwrap_or_default();
        eventually("the kind is served", || {
            get(&format!("/apis/{version}"))["resources"].is_array() && get("/apis").to_string().contains(version)
        });
    }

    /// A field of a live object, as kubectl prints it.
    pub fn live(&self, object: &str, field: &str) -> String {
        self.ok(&format!("kubectl get {object} -o 'jsonpath={{{field}}}'")).stdout
    }

    /// How many ReplicaSets or ControllerRevisions the controllers have made for a workload. Each is a restart.
    pub fn rollouts(&self, workload: &str) -> usize {
        eventually("the controller saw the workload", || {
            let both = self.live(workload, ".metadata.generation} {.status.observedGeneration");
            both.split_once(' ').is_some_and(|(wanted, observed)| wanted == observed)
        });
        // The controller of Deployments scales first, and makes the ReplicaSet of a new template in a second pass.
        eventually("the template has its ReplicaSet", || {
            let parts = ".spec.template.metadata.annotations}{.spec.template.spec";
            let of_each = ["range .items[*]}{", parts, "}{end"].concat();
            !workload.starts_with("deployment/")
                || self.live("replicasets", &of_each).contains(&self.live(workload, parts))
        });
        let owners = self.live("replicasets,controllerrevisions", "..ownerReferences[0].name");
        owners.split(' ').filter(|owner| workload.ends_with(&format!("/{owner}"))).count()
    }

    /// A value of a live Secret.
    pub fn secret(&self, name: &str, key: &str) -> String {
        let stored = &self.get(&format!("secrets/{name}"))["data"][key];
        String::from_utf8(BASE64_STANDARD.decode(stored.as_str().expect("there is no such key")).unwrap()).unwrap()
    }

    /// Demands that `script` succeeds and adds `revisions` to the release.
    #[track_caller]
    pub fn adds(&self, revisions: u64, script: &str) -> Run {
        let before = self.revision();
        let run = self.ok(script);
        assert_eq!(self.revision() - before, revisions, "{script}\n{}", run.stderr);
        run.does_not_say("cannot check this")
    }

    #[track_caller]
    pub fn skips(&self, flags: &str) -> Run {
        self.adds(0, &format!("helm nochange upgrade web app {flags}")).says("skipped")
    }

    #[track_caller]
    pub fn upgrades(&self, flags: &str) -> Run {
        self.adds(1, &format!("helm nochange upgrade web app {flags}")).says("nochange: real")
    }

    pub fn scratch_files(&self) -> Vec<String> {
        let names = fs::read_dir(self.path("tmp"))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned());
        names.filter(|name| name.starts_with("helm-nochange")).collect()
    }
}

/// Every test also shows that the plugin leaves no file behind.
impl Drop for Site {
    fn drop(&mut self) {
        assert!(thread::panicking() || self.scratch_files().is_empty(), "left behind: {:?}", self.scratch_files());
    }
}

#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}
