//! How many generated fields `pin --for argocd` makes stable. A sync is `helm template` and `kubectl apply`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::keep::{Fields, moved};
use crate::release::Release;
use crate::tools::{Helm, succeed, table};

pub fn measure(folder: &Path) -> Result<()> {
    let (helm, mut rows) = (Helm::with_plugins()?, Vec::new());
    for release in Release::each_in(&helm, folder)? {
        rows.extend(trial(&release).with_context(|| release.name.clone())?);
    }
    table(&["Chart", "Generated fields", "Stable as deployed", "Under ignoreDifferences"], rows);
    Ok(())
}

/// Nothing for a chart whose data is the same in two renders.
fn trial(release: &Release) -> Result<Option<Vec<String>>> {
    let render = |release: &Release| {
        succeed(release.with_chart("helm template --skip-tests --kube-version 1.34.3").arg("--no-hooks=false"))
    };
    let (synced, file) = (render(release)?, release.helm.folder().join(&release.name).display().to_string());
    let deployed = Fields::of(&synced).data;
    let generated = moved(&deployed, &Fields::of(&render(release)?).data);
    if generated.is_empty() {
        return Ok(None);
    }
    apply_definitions(release, &file)?;
    fs::write(&file, &synced)?;
    succeed(&mut release.helm.command(&format!("kubectl create namespace {}", release.name)))?;
    // With `--namespace`, kubectl would refuse the objects that name another one.
    succeed(&mut release.helm.command(&format!("kubectl config set-context --current --namespace {}", release.name)))?;
    succeed(&mut release.helm.command(&format!("kubectl apply --server-side -f {file}")))?;
    let pin = format!("helm nochange pin --for argocd -o json --to {file}.pins");
    let report: serde_json::Value = serde_json::from_str(&succeed(&mut release.with_chart(&pin))?)?;

    let pinned = release.with([format!("--values={file}.pins")]);
    let later = [Fields::of(&render(&pinned)?).data, Fields::of(&render(&pinned)?).data];
    let is_stable = |field: &&&String| later.iter().all(|data| data.get(**field) == deployed.get(**field));
    let (stable, ignored) = (generated.iter().filter(is_stable).count(), report["snippets"][0]["text"].as_str());
    let is_ignored = |field: &&&String| {
        let (object, key) = field.split_once(' ').unwrap_or_default();
        let name = object.split_once('/').unwrap_or_default().1;
        !is_stable(field) && ignored.is_some_and(|text| text.contains(name) && text.contains(&format!("/{key}")))
    };
    let counts = [generated.len(), stable, generated.iter().filter(is_ignored).count()];
    Ok(Some([release.name.clone()].into_iter().chain(counts.map(|count| count.to_string())).collect()))
}

/// A sync applies the chart's `crds/` before the objects of those kinds.
fn apply_definitions(release: &Release, file: &str) -> Result<()> {
    let definitions = succeed(release.helm.command("helm show crds").arg(&release.chart))?;
    if !definitions.trim().is_empty() {
        fs::write(file, definitions)?;
        succeed(&mut release.helm.command(&format!("kubectl apply --server-side -f {file}")))?;
        succeed(&mut release.helm.command(&format!("kubectl wait --for=condition=Established -f {file}")))?;
    }
    Ok(())
}
