//! Public charts stepped through their published versions, with no flag. It reads the stored manifests with another
//! YAML parser, and takes no count from the plugin.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::keep::{Fields, dry_run, moved};
use crate::release::Release;
use crate::tools::{Helm, succeed, table};

fn folders_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut folders: Vec<PathBuf> =
        fs::read_dir(folder)?.flatten().map(|it| it.path()).filter(|it| it.is_dir()).collect();
    folders.sort();
    Ok(folders)
}

pub fn measure(folder: &Path) -> Result<()> {
    let (helm, mut rows) = (Helm::with_plugins()?, Vec::new());
    succeed(&mut helm.command("helm nochange shim install"))?;
    for series in folders_in(folder)? {
        for way in ["upgrade", "helmfile"] {
            let release = Release::of(&helm, &series);
            let release = Release { name: format!("{}-{}", release.name, &way[..1]), ..release };
            let counts = step_through(&release, &folders_in(&series)?, way == "helmfile")?;
            let name = series.file_name().unwrap_or_default().to_string_lossy().into_owned();
            rows.push([name, way.into()].into_iter().chain(counts.map(|count| count.to_string())).collect());
            release.uninstall()?;
        }
    }
    let header = [
        "Chart",
        "By",
        "Skipped",
        "Upgraded",
        "Stopped",
        "Generated fields",
        "Replaced",
        "Restarts",
        "Needless restarts",
    ];
    table(&header, rows);
    Ok(())
}

fn step_through(release: &Release, versions: &[PathBuf], by_helmfile: bool) -> Result<[usize; 7]> {
    let at = |version: &PathBuf| Release { chart: version.clone(), ..release.clone() };
    at(&versions[0]).install()?;
    let [mut skipped, mut upgraded, mut stopped, mut most_generated, mut replaced, mut restarts, mut needless] = [0; 7];
    for next in versions[1..].iter().map(at) {
        let (before, revision) = (Fields::deployed(release)?, revision_of(release)?);
        let renders = [Fields::of(&dry_run(&next)?), Fields::of(&dry_run(&next)?)];
        let generated = moved(&renders[0].data, &renders[1].data);
        let output =
            if by_helmfile { helmfile_apply(&next)? } else { next.with_chart("helm nochange upgrade") }.output()?;
        if !output.status.success() {
            eprintln!("{}: {}", next.chart.display(), String::from_utf8_lossy(&output.stderr));
            stopped += 1;
            continue;
        }
        *if revision_of(release)? == revision { &mut skipped } else { &mut upgraded } += 1;
        let after = Fields::deployed(release)?;
        let (changed, restarted) = (moved(&before.data, &after.data), moved(&before.pods, &after.pods));
        let lost: Vec<_> = changed.iter().filter(|field| generated.contains(field)).collect();
        // Pods whose template moved in labels and checksums alone have a reason only if some of their data changed.
        let is_needless = |name: &&&String| {
            let [old, new] = [&before, &after].map(|side| side.pods.get(**name).map(without_noise));
            let named = |field: &String| {
                after.pods[**name].to_string().contains(field.split(['/', ' ']).nth(1).unwrap_or_default())
            };
            let added = moved(&after.data, &before.data);
            old == new && !changed.iter().chain(&added).any(|field| named(field))
        };
        let idle: Vec<_> = restarted.iter().filter(is_needless).collect();
        if !lost.is_empty() || !idle.is_empty() {
            let said = String::from_utf8_lossy(&output.stderr);
            eprintln!("{}: replaced {lost:?}, restarted for nothing {idle:?}\n{said}", next.chart.display());
        }
        most_generated = most_generated.max(generated.len());
        (replaced, restarts, needless) = (replaced + lost.len(), restarts + restarted.len(), needless + idle.len());
    }
    Ok([skipped, upgraded, stopped, most_generated, replaced, restarts, needless])
}

fn revision_of(release: &Release) -> Result<Value> {
    Ok(serde_json::from_str::<Value>(&succeed(&mut release.about("helm history --max 1 -o json"))?)?[0]["revision"]
        .take())
}

fn without_noise(template: &Value) -> Value {
    let mut template = template.clone();
    for map in ["labels", "annotations"] {
        let entries = template["metadata"][map].as_object().into_iter().flatten();
        let is_noise = |key: &str| {
            key.contains("checksum") || ["helm.sh/chart", "chart", "app.kubernetes.io/version"].contains(&key)
        };
        template["metadata"][map] = json!(BTreeMap::from_iter(entries.filter(|(key, _)| !is_noise(key))));
    }
    template
}

fn helmfile_apply(release: &Release) -> Result<std::process::Command> {
    let entry = json!({"name": release.name, "namespace": release.name, "chart": release.chart, "values": Vec::from_iter(&release.values)});
    fs::write(release.helm.folder().join("helmfile.yaml"), format!("releases: [{entry}]\n"))?;
    let mut command = release.helm.command("helmfile apply --skip-deps --no-hooks");
    command.env("HELMFILE_HELM_BINARY", release.helm.wrapper());
    Ok(command)
}
