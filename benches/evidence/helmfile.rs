//! `helmfile diff` over many unchanged releases, against the Helm calls that helm-diff makes for them.

use std::path::Path;
use std::time::Instant;
use std::{fs, thread};

use anyhow::Result;
use serde_json::{Value, json};

use crate::release::Release;
use crate::timing::helm_diffs_calls;
use crate::tools::{Helm, median, succeed, table, timed};

const RELEASES: usize = 20;
const ROUNDS: usize = 5;

pub fn measure() -> Result<()> {
    let helm = Helm::with_plugins()?;
    succeed(&mut helm.command("helm nochange shim install"))?;
    let chart = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/web");
    let mut rows = Vec::new();
    for (kind, key) in [("steady", "given"), ("regenerating", "")] {
        let flags = vec![format!("--set=sessionKey={key}")];
        let releases: Vec<Release> = (0..RELEASES)
            .map(|at| Release { name: format!("{kind}-{at}"), ..Release::of(&helm, &chart).with(flags.clone()) })
            .collect();
        let entries = releases.iter().map(|release| json!({"name": release.name, "namespace": release.name, "chart": chart, "values": [{"sessionKey": key}]}));
        // helmfile refuses a file that is JSON as a whole.
        fs::write(helm.folder().join("helmfile.yaml"), format!("releases: {}\n", Value::from_iter(entries)))?;
        succeed(&mut helm.command("helmfile sync --skip-deps"))?;

        let mut samples = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            samples[0].push(seconds(|| {
                succeed(&mut helm.command("helmfile diff --skip-deps --detailed-exitcode")).map(drop)
            })?);
            samples[1].push(seconds(|| all_at_once(&releases))?);
        }
        let [ours, theirs] = samples.map(median);
        rows.push(vec![
            format!("{RELEASES} {kind} releases"),
            format!("{ours:.2}"),
            format!("{theirs:.2}"),
            format!("{:.2}", ours / theirs),
        ]);
    }
    table(&["", "`helmfile diff`, s", "helm-diff's calls, s", "Ratio"], rows);
    Ok(())
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64())
}

/// Side by side, as helmfile runs its diffs.
fn all_at_once(releases: &[Release]) -> Result<()> {
    let calls = |release| helm_diffs_calls(release).iter_mut().try_for_each(|call| timed(call).map(drop));
    thread::scope(|scope| {
        let threads: Vec<_> = releases.iter().map(|release| scope.spawn(move || calls(release))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("no call panics"))
    })
}
