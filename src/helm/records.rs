//! This module reads release records through Helm's own commands, for when the Kubernetes client cannot read them.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::render::release_in;
use super::{Helm, RunningHelm};
use crate::manifest::release::Release;

/// Returns one revision, or the newest if `revision` is `None`. Returns `None` if there is no such release.
/// `helm status` gives the manifest, hooks and values in one call.
pub fn get(helm: &Helm, namespace: &str, name: &str, revision: Option<u32>) -> Result<Option<Release>> {
    match helm.output(
        "status",
        &["--output=json", "-n", namespace, &format!("--revision={}", revision.unwrap_or(0)), "--", name],
    ) {
        Ok(stdout) => release_in(stdout).map(Some),
        Err(_) if is_absent(helm, namespace, name) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Starts asking Helm for the newest revision, which it finds by its own reading of the kubeconfig.
pub fn start_status(helm: &Helm, namespace: &str, name: &str) -> Result<RunningHelm> {
    helm.start("status", ["--output=json", "-n", namespace, "--", name].map(str::to_owned))
}

/// Returns the numbers of the stored revisions, which are none if there is no such release.
pub fn revisions(helm: &Helm, namespace: &str, name: &str) -> Result<Vec<u32>> {
    #[derive(Deserialize)]
    struct Entry {
        revision: u32,
    }
    match helm.output("history", &["--output=json", "-n", namespace, "--max=1000000", "--", name]) {
        Ok(stdout) => {
            let entries: Vec<Entry> =
                serde_json::from_slice(&stdout).context("cannot read what `helm history` printed")?;
            Ok(entries.into_iter().map(|entry| entry.revision).collect())
        }
        Err(_) if is_absent(helm, namespace, name) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// Tells whether the release is known not to exist. Only a listing that succeeds shows that, since the text of a
/// failure could mean anything.
fn is_absent(helm: &Helm, namespace: &str, name: &str) -> bool {
    let filter = format!("--filter=^{}$", regex::escape(name));
    let states = ["--deployed", "--failed", "--pending", "--superseded", "--uninstalled", "--uninstalling"];
    let listed = helm.output("list", &[&["--output=json", "-n", namespace, &filter][..], &states].concat());
    listed.is_ok_and(|stdout| {
        serde_json::from_slice::<Vec<IgnoredAny>>(&stdout).is_ok_and(|releases| releases.is_empty())
    })
}
