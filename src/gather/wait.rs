//! The health check that `--wait` makes of an upgrade, for one that was skipped.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Sources;
use crate::cluster::{Cluster, Error};
use crate::helm::line::Line;
use crate::manifest::release::Release;
use crate::manifest::{Manifest, Object};
use crate::settings::parse_duration;
use crate::verdict::readiness::{Readiness, Strategy, Wait};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// What Helm 4's watcher makes of `--timeout 0`.
const WATCHERS_FALLBACK: Duration = Duration::from_secs(30);
const INTERVAL: Duration = Duration::from_secs(1);

/// How the line asks Helm to wait, if it does.
pub fn asked_for(line: &Line, rendered: &Release) -> Option<Wait> {
    let implied = ["atomic", "rollback-on-failure"].iter().any(|flag| line.is_on(flag));
    let is_watcher = rendered.apply_method.is_some() && line.value("wait") != Some("legacy");
    (implied || line.is_on("wait")).then(|| Wait {
        strategy: if is_watcher { Strategy::Watcher } else { Strategy::Legacy },
        jobs: line.is_on("wait-for-jobs"),
    })
}

impl Sources {
    pub fn wait_until_ready(&self, wait: Wait, line: &Line, deployed: &Manifest) -> Result<()> {
        let timeout = line.value("timeout").map_or(Ok(DEFAULT_TIMEOUT), parse_duration)?;
        let timeout = if timeout.is_zero() && wait.is_watcher() { WATCHERS_FALLBACK } else { timeout };
        let (first, mut renewed, started) = (self.cluster()?, None, Instant::now());
        let mut pending: Vec<&Object> =
            deployed.resources().into_iter().filter(|object| wait.concerns(&object.id)).collect();
        loop {
            let (mut obstacles, mut is_hopeless) = (Vec::new(), false);
            let cluster: &Cluster = renewed.as_ref().unwrap_or(first);
            cluster.allow(timeout.saturating_sub(started.elapsed()).max(INTERVAL));
            let states = cluster.read(&pending);
            // A token can expire during a long wait.
            if states.iter().any(|state| matches!(state, Err(Error::Unauthorized))) {
                renewed = Some(Cluster::connect(&self.helm.settings)?);
            }
            let mut states = states.into_iter();
            pending.retain(|object| {
                let state = match states.next().expect("a state for each object") {
                    Ok(Some(live)) => wait.judge(&object.id, &live),
                    Ok(None) => Readiness::Waiting("it does not exist".into()),
                    Err(error @ Error::Forbidden(_)) => Readiness::Failed(error.to_string()),
                    Err(error) => Readiness::Waiting(error.to_string()),
                };
                is_hopeless |= matches!(state, Readiness::Failed(_));
                let (Readiness::Waiting(why) | Readiness::Failed(why)) = state else { return false };
                obstacles.push(format!("  {}: {why}", object.id));
                true
            });
            if pending.is_empty() {
                return Ok(());
            }
            let left = timeout.saturating_sub(started.elapsed());
            if is_hopeless || left.is_zero() {
                bail!(
                    "the upgrade was skipped, but the release is not ready after {} s:\n{}",
                    started.elapsed().as_secs(),
                    obstacles.join("\n")
                );
            }
            std::thread::sleep(INTERVAL.min(left));
        }
    }
}
