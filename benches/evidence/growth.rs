//! The time and memory of `compare`, and the time of `check`, as their input grows.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use wait4::Wait4;

use crate::release::Release;
use crate::tools::{BINARY, Helm, median, table};

const EXAMPLE: &str = include_str!("../../examples/old.yaml");
const MEGABYTE: usize = 1_000_000;

/// Writes one side of a trial, of about the given size.
type Side = fn(&mut dyn Write, usize, bool) -> std::io::Result<()>;

fn copies(out: &mut dyn Write, bytes: usize, edit: impl Fn(usize, String) -> String) -> std::io::Result<()> {
    (0..bytes / EXAMPLE.len())
        .try_for_each(|at| out.write_all(edit(at, EXAMPLE.replace("name: web", &format!("name: web-{at}"))).as_bytes()))
}

fn config_map(out: &mut dyn Write, mut lines: impl Iterator<Item = String>) -> std::io::Result<()> {
    out.write_all(b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: large}\ndata:\n  text: |\n")?;
    lines.try_for_each(|line| writeln!(out, "    {line}"))
}

fn changed(text: String, is_new: bool) -> String {
    if is_new { text.replace("2.4.0", "2.5.0").replace("info", "warn").replace("1.0.0", "1.0.1") } else { text }
}

pub fn measure() -> Result<()> {
    let trials: [(&str, &[usize], Side); 4] = [
        ("few differences", &[5, 50], |out, bytes, is_new| {
            copies(out, bytes, |at, text| changed(text, is_new && at < 5))
        }),
        ("every object differs", &[5, 50], |out, bytes, is_new| copies(out, bytes, |_, text| changed(text, is_new))),
        ("one line", &[1], |out, bytes, is_new| {
            config_map(out, [changed("info".repeat(bytes / 4), is_new)].into_iter())
        }),
        ("50,000 lines, all changed", &[1], |out, _, is_new| {
            config_map(out, (0..50_000).map(|at| changed(format!("info {at:010}"), is_new)))
        }),
    ];
    let (folder, mut rows) = (tempfile::tempdir()?, Vec::new());
    let files = ["old", "new"].map(|name| folder.path().join(name));
    for (name, sizes, side) in trials {
        let mut first = None;
        for size in sizes {
            for (file, is_new) in files.iter().zip([false, true]) {
                side(&mut BufWriter::new(File::create(file)?), size * MEGABYTE, is_new)?;
            }
            let runs = (0..5).map(|_| compare(&files[0], &files[1])).collect::<Result<Vec<_>>>()?;
            let (seconds, peak) =
                (median(runs.iter().map(|run| run.0).collect()), median(runs.iter().map(|run| run.1).collect()));
            let input = (fs::metadata(&files[0])?.len() + fs::metadata(&files[1])?.len()) as f64;
            let growth = first.replace(seconds).map(|first| format!("{:.1}", seconds / first)).unwrap_or_default();
            rows.push(vec![
                format!("{size} MB, {name}"),
                format!("{seconds:.2}"),
                growth,
                format!("{:.0}", peak / MEGABYTE as f64),
                format!("{:.1}", peak / input),
            ]);
        }
    }
    table(&["Each input", "Time, s", "/ time at 5 MB", "Peak memory, MB", "/ both inputs"], rows);
    checks()
}

/// `check` of a real upgrade to a new version, which keeps each password and holds half of the workloads.
fn checks() -> Result<()> {
    let (helm, mut rows) = (Helm::with_plugins()?, Vec::new());
    let chart = Release::of(&helm, &Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/large"));
    let bumped = chart.bumped()?.chart;
    for (key, what, size) in [("keys", "changed keys in one object", 1_000), ("objects", "objects", 300)] {
        let mut first = None;
        for size in [size, 10 * size] {
            let flags = [format!("--set={key}={size}"), "--qps=1000".into(), "--burst-limit=2000".into()];
            let installed = Release { name: format!("{key}-{size}"), ..chart.with(flags) };
            installed.install()?;
            let upgrade = Release { chart: bumped.clone(), ..installed.with(["--set=level=warn".into()]) };
            let run = |_| {
                let ended = upgrade
                    .with_chart("helm nochange check")
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()?
                    .wait4()?;
                ensure!(ended.status.code() == Some(2), "check ended with {}", ended.status);
                Ok((ended.rusage.utime + ended.rusage.stime).as_secs_f64())
            };
            let seconds = median((0..3).map(run).collect::<Result<_>>()?);
            let growth = first.replace(seconds).map(|first| format!("{:.1}", seconds / first)).unwrap_or_default();
            rows.push(vec![format!("{size} {what}"), format!("{seconds:.2}"), growth]);
        }
    }
    table(&["`check` of", "CPU with Helm's, s", "/ CPU at a tenth"], rows);
    Ok(())
}

/// Seconds, and peak memory in bytes.
fn compare(old: &Path, new: &Path) -> Result<(f64, f64)> {
    let started = Instant::now();
    let ended = Command::new(BINARY).arg("compare").args([old, new]).stdout(Stdio::null()).spawn()?.wait4()?;
    ensure!(ended.status.code() == Some(2), "compare ended with {}", ended.status);
    Ok((started.elapsed().as_secs_f64(), ended.rusage.maxrss as f64))
}
