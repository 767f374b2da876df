//! The time and memory of `history -A` as the number of releases grows.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use base64::prelude::*;
use serde_json::{Value, json};
use wait4::Wait4;

use crate::release::Release;
use crate::tools::{BINARY, Helm, median, succeed, table};

pub fn measure() -> Result<()> {
    let helm = Helm::with_plugins()?;
    let release = Release::of(&helm, &Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/web"));
    let upgrade = |_| succeed(&mut release.with_chart("helm upgrade --install --create-namespace -o json"));
    let revisions = (0..10).map(upgrade).collect::<Result<Vec<String>>>()?;
    release.uninstall()?;

    let (mut rows, mut first) = (Vec::new(), None);
    for (from, releases) in [(0, 10), (10, 100)] {
        let records = (from..releases)
            .flat_map(|at| revisions.iter().zip(1..).map(move |(json, revision)| record(at, revision, json)));
        fs::write(
            helm.folder().join("records"),
            json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(records)}).to_string(),
        )?;
        succeed(&mut helm.command("kubectl create --validate=false -n web -f records"))?;
        let runs = (0..5).map(|_| audit()).collect::<Result<Vec<_>>>()?;
        let [seconds, peak] = [0, 1].map(|at| median(runs.iter().map(|run| run[at]).collect()));
        let growth = seconds / *first.get_or_insert(seconds);
        rows.push(vec![
            releases.to_string(),
            format!("{seconds:.2}"),
            format!("{growth:.1}"),
            format!("{:.1}", peak / 1e6),
        ]);
    }
    table(&["Releases of 10 revisions", "Time, s", "/ time for 10", "Peak memory, MB"], rows);
    Ok(())
}

fn record(release: usize, revision: u32, json: &str) -> Value {
    let labels = json!({"owner": "helm", "name": format!("web-{release}"), "version": revision.to_string()});
    let metadata = json!({"name": format!("sh.helm.release.v1.web-{release}.v{revision}"), "labels": labels});
    let stored = json.replace("\"status\":\"deployed\"", "\"status\":\"superseded\"");
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"release": BASE64_STANDARD.encode(stored)}})
}

/// Seconds, and peak memory in bytes.
fn audit() -> Result<[f64; 2]> {
    let started = Instant::now();
    let ended = Command::new(BINARY).args(["history", "-A"]).stdout(Stdio::null()).spawn()?.wait4()?;
    ensure!(ended.status.success(), "history ended with {}", ended.status);
    Ok([started.elapsed().as_secs_f64(), ended.rusage.maxrss as f64])
}
