//! Starting the quick render, and deciding whether its result may serve.

use super::Sources;
use crate::cluster;
use crate::helm::line::CommandLine;
use crate::helm::quick::{self, OrWhyNot, require};
use crate::helm::render::{Renderer, release_in};
use crate::helm::{RunningHelm, records};
use crate::manifest::release::Release;
use crate::manifest::{LiveObject, Manifest, Object};
use crate::verdict::facts::Facts;

const FAILED: &str = "it failed";
const UNSERVED: &str = "the cluster may not serve a kind of the release";

pub struct QuickRender {
    pub renderer: Renderer,
    running: RunningHelm,
    /// Helm's own word on the release, where it might read another cluster than the plugin does.
    status: Option<RunningHelm>,
}

impl Sources {
    pub(super) fn start_quick(&self, line: &CommandLine, deployed: Option<&Release>) -> OrWhyNot<QuickRender> {
        let deployed = deployed.ok_or("the release is not installed")?;
        let renderer = Renderer::dry_run(line).seeded(quick::seed(deployed, line)?);
        let running = renderer.start(&self.helm).map_err(|_| FAILED)?;
        let is_in_doubt = quick::is_script(&self.helm) || !cluster::is_beyond_doubt(&self.helm.settings);
        let status = is_in_doubt.then(|| records::start_status(&self.helm, &self.namespace, &deployed.name));
        Ok(QuickRender { renderer, running, status: status.transpose().map_err(|_| FAILED)? })
    }

    /// Waits for the quick render, and adds what it reads of the new objects to `facts`. With `may_be_unreadable`, it also
    /// serves if the cluster does not say whether a new object exists.
    pub(super) fn finish_quick(
        &self,
        QuickRender { renderer, running, status }: QuickRender,
        facts: &mut Facts,
        may_be_unreadable: bool,
    ) -> OrWhyNot<(Renderer, Release, Manifest)> {
        let deployed = facts.deployed.as_ref().ok_or(FAILED)?;
        require(self.serves(&facts.old.resources()), UNSERVED)?;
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

        // The normal dry run refuses a new object whose kind is not served, or which exists and has another owner.
        let created = quick::to_be_created(&facts.old, &new);
        require(self.serves(&created), UNSERVED)?;
        let is_named = |object: &&Object| object.tree()["metadata"]["name"] == object.id.name;
        require(created.iter().all(is_named), "a new object has no name of its own")?;
        let live = self.read(&created);
        for (_, seen) in &live {
            match seen {
                LiveObject::Missing => {}
                LiveObject::Found(_) => return Err("an object that is new to the release exists already"),
                LiveObject::Unreadable(_) => require(may_be_unreadable, "a new object could not be read")?,
            }
        }
        facts.live.extend(live);
        Ok((renderer, rendered, new))
    }

    fn serves(&self, objects: &[&Object]) -> bool {
        self.cluster().is_ok_and(|cluster| cluster.serves(objects))
    }
}
