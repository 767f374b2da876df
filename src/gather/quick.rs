//! This module starts the quick render, and decides whether its result may be used.
//!
//! The quick render is a dry run that is handed the deployed record, as [`crate::helm::quick`] explains. It leaves out
//! checks that the normal dry run makes against the cluster, so this module makes them.

use super::Sources;
use crate::cluster;
use crate::helm::line::CommandLine;
use crate::helm::quick::{self, OrWhyNot, require};
use crate::helm::render::{Renderer, release_in};
use crate::helm::{RunningHelm, records};
use crate::manifest::release::Release;
use crate::manifest::{LiveObject, Manifest, Object};
use crate::verdict::facts::Facts;

/// The reason that `--debug` gives if the quick render itself fails.
const FAILED: &str = "it failed";
/// The reason that `--debug` gives if the normal dry run might refuse a kind.
const UNSERVED: &str = "the cluster may not serve a kind of the release";

/// A quick render that has been started.
pub struct QuickRender {
    pub renderer: Renderer,
    running: RunningHelm,
    /// A running `helm status`, which shows the release as Helm sees it. It is started only if Helm might read another
    /// cluster than the plugin does.
    status: Option<RunningHelm>,
}

impl Sources {
    /// Starts the quick render from the deployed record, or returns why that is not possible.
    pub(super) fn start_quick(&self, line: &CommandLine, deployed: Option<&Release>) -> OrWhyNot<QuickRender> {
        let deployed = deployed.ok_or("the release is not installed")?;
        let renderer = Renderer::dry_run(line).seeded(quick::seed(deployed, line)?);
        let running = renderer.start(&self.helm).map_err(|_| FAILED)?;
        let may_read_other_cluster =
            quick::is_script(&self.helm) || !cluster::helm_reads_kubeconfig_alike(&self.helm.settings);
        let status = if may_read_other_cluster {
            Some(records::start_status(&self.helm, &self.namespace, &deployed.name).map_err(|_| FAILED)?)
        } else {
            None
        };
        Ok(QuickRender { renderer, running, status })
    }

    /// Waits for the quick render. Returns its renderer, release and objects, or else why it cannot be used.
    ///
    /// It reads the objects that are new to the release, and adds the answers to `facts`. With `may_be_unreadable`, the
    /// render is used even if the cluster does not say whether a new object exists.
    pub(super) fn finish_quick(
        &self,
        QuickRender { renderer, running, status }: QuickRender,
        facts: &mut Facts,
        may_be_unreadable: bool,
    ) -> OrWhyNot<(Renderer, Release, Manifest)> {
        let deployed = facts.newest.as_ref().ok_or(FAILED)?;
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
        let has_own_name = |object: &&Object| {
            let metadata = &object.tree()["metadata"];
            metadata["name"] == object.id.name && metadata["generateName"].is_null()
        };
        require(created.iter().all(has_own_name), "a new object has no name of its own")?;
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

    /// Tells whether the cluster is known to serve the kinds of all these objects.
    fn serves(&self, objects: &[&Object]) -> bool {
        self.cluster().is_ok_and(|cluster| cluster.serves(objects))
    }
}
