//! Starting the quick render, and deciding whether its result may serve.

use super::Sources;
use crate::cluster;
use crate::helm::line::Line;
use crate::helm::quick::{self, OrWhyNot, require};
use crate::helm::render::{Renderer, release_in};
use crate::helm::{Running, records};
use crate::manifest::Manifest;
use crate::manifest::release::Release;
use crate::verdict::facts::Facts;

const FAILED: &str = "it failed";

pub struct QuickRender {
    pub renderer: Renderer,
    running: Running,
    /// Helm's own word on the release, where it might read another cluster than the plugin does.
    status: Option<Running>,
}

impl Sources {
    pub(super) fn start_quick(&self, line: &Line, deployed: Option<&Release>) -> OrWhyNot<QuickRender> {
        let deployed = deployed.ok_or("the release is not installed")?;
        let renderer = Renderer::dry_run(line).seeded(quick::seed(deployed, line)?);
        let running = renderer.start(&self.helm).map_err(|_| FAILED)?;
        let is_in_doubt = quick::is_script(&self.helm) || !cluster::is_beyond_doubt(&self.helm.settings);
        let status = is_in_doubt.then(|| records::start_status(&self.helm, &self.namespace, &deployed.name));
        Ok(QuickRender { renderer, running, status: status.transpose().map_err(|_| FAILED)? })
    }

    pub(super) fn finish_quick(&self, quick: QuickRender, facts: &Facts) -> OrWhyNot<(Renderer, Release, Manifest)> {
        let (QuickRender { renderer, running, status }, deployed) = (quick, facts.deployed.as_ref().ok_or(FAILED)?);
        let is_served = self.cluster().is_ok_and(|cluster| cluster.serves(&facts.old.resources()));
        require(is_served, "the cluster may not serve a kind of the release")?;
        let rendered = renderer.finish(&self.helm, running, &self.namespace).map_err(|_| FAILED)?;
        let new = rendered.objects(Some(&facts.old));
        quick::accept(deployed, &facts.old, &rendered, &new, &renderer.line)?;
        if let Some(status) = status {
            let seen = status.finish().ok().and_then(|stdout| release_in(stdout).ok());
            let is_same = |seen: Release| {
                seen.revision == deployed.revision && seen.first_deployed() == deployed.first_deployed()
            };
            require(seen.is_some_and(is_same), "`helm status` does not show the release that the plugin read")?;
        }
        Ok((renderer, rendered, new))
    }
}
