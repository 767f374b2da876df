//! The three jobs of `timing` under helmfile, over many releases: through the plugin's wrapper, and with helm-diff.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::latency;
use crate::release::Release;
use crate::tools::{Helm, median, seconds, succeed, table};

const RELEASES: usize = 20;
const ROUNDS: usize = 3;
const ADDED: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-added\n";

pub fn measure(helm_diff: &Path) -> Result<()> {
    let (ours, theirs) = (Helm::with_plugins()?, Helm::with_helm_diff(helm_diff)?);
    let example = Release::of(&ours, &Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/web"));
    let with_added = example.copied_to("added")?.chart;
    fs::write(with_added.join("templates/added.yaml"), ADDED)?;
    let mut fleet = Fleet { charts: [example.chart, with_added], file: ours.folder().join("helmfile.yaml"), level: 0 };
    fleet.write(&fleet.charts[0])?;
    succeed(theirs.command("helmfile sync --skip-deps --file").arg(&fleet.file))?;

    let wrapper = succeed(
        ours.command("sh -ec").arg(r#"lines=$(helm nochange shim env); eval "$lines"; echo "$HELMFILE_HELM_BINARY""#),
    )?;
    let places = [
        ("on loopback".to_owned(), PathBuf::from(std::env::var("KUBECONFIG")?)),
        (format!("{} ms away", latency::DELAY.as_millis()), latency::start(ours.folder())?),
    ];
    let mut rows = Vec::new();
    for (place, kubeconfig) in places {
        let mut samples: [[Vec<f64>; 2]; 3] = Default::default();
        for _ in 0..ROUNDS {
            for (at, (helm, binary)) in [(&ours, wrapper.trim()), (&theirs, "helm")].into_iter().enumerate() {
                for (job, seconds) in fleet.jobs(helm, binary, &kubeconfig)?.into_iter().enumerate() {
                    samples[job][at].push(seconds);
                }
            }
        }
        let share = |[ours, theirs]: [f64; 2]| format!("{:.2} ({ours:.1} s of {theirs:.1} s)", ours / theirs);
        rows.push([place].into_iter().chain(samples.map(|job| share(job.map(median)))).collect());
    }
    let releases = format!("{RELEASES} releases");
    table(&[&releases, "`diff`, unchanged", "`diff`, an object is added", "`apply`, a changed value"], rows);
    Ok(())
}

/// Releases of the example chart. Every other one generates its password.
struct Fleet {
    /// The chart as it is deployed, and with one more object.
    charts: [PathBuf; 2],
    file: PathBuf,
    /// The value that each `apply` changes.
    level: usize,
}

impl Fleet {
    fn write(&self, chart: &Path) -> Result<()> {
        let entry = |at: usize| {
            let key = if at.is_multiple_of(2) { "given" } else { "" };
            let values = json!({"sessionKey": key, "logLevel": format!("level-{}", self.level)});
            json!({"name": format!("web-{at}"), "namespace": format!("web-{at}"), "chart": chart, "values": [values]})
        };
        // helmfile refuses a file that is JSON as a whole.
        Ok(fs::write(&self.file, format!("releases: {}\n", Value::from_iter((0..RELEASES).map(entry))))?)
    }

    /// Returns the seconds of each job. `binary` is what helmfile runs as Helm.
    fn jobs(&mut self, helm: &Helm, binary: &str, kubeconfig: &Path) -> Result<[f64; 3]> {
        let run = |fleet: &Self, chart: usize, words: &str, code: i32| {
            fleet.write(&fleet.charts[chart])?;
            let mut command = helm.command(&format!("helmfile {words} --skip-deps --file"));
            seconds(command.arg(&fleet.file).env("HELMFILE_HELM_BINARY", binary).env("KUBECONFIG", kubeconfig), code)
        };
        let (unchanged, added) = (run(self, 0, "diff", 0)?, run(self, 1, "diff --detailed-exitcode", 2)?);
        self.level += 1;
        Ok([unchanged, added, run(self, 0, "apply --detailed-exitcode", 2)?])
    }
}
