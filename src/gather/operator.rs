//! This module renders a release as operator-sdk's Helm operator does when it decides whether to upgrade.
//!
//! By default the operator makes a dry run on the client, in which `lookup` finds nothing. It upgrades for any
//! difference in the text.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::Sources;
use crate::helm::line::CommandLine;
use crate::helm::render::{Renderer, template_as_upgrade};
use crate::manifest::release::Release;
use crate::manifest::{Manifest, Partners, Role};
use crate::verdict::facts::RenderedBy;

/// The note that tells the user what such a render presumes about the operator.
pub const PRESUMPTION: &str = "this is rendered from the stored values with a `lookup` that finds nothing, which presumes the \
    operator's default dry run. The operator upgrades for any difference in the text, also for one that does not matter";

impl Sources {
    /// Renders the next revision of `deployed` as the operator would, and returns the renderer with it. The stored
    /// values are used unless the command line gives any.
    pub(super) fn render_as_operator(&self, line: &CommandLine, deployed: &Release) -> Result<(Renderer, Release)> {
        let served = self.cluster()?.capabilities().context("cannot ask the cluster what it serves")?;
        let (renderer, values) = template_as_upgrade(&self.helm, line, Some(deployed), RenderedBy::NoCluster)?;
        let renderer = renderer.with("kube-version", &served.version).with("api-versions", &served.apis.join(","));
        let rendered = renderer.run(&self.helm, &self.namespace)?;
        Ok((
            renderer,
            Release { revision: deployed.revision + 1, values, apply_method: deployed.apply_method, ..rendered },
        ))
    }
}

/// Returns the template files whose text differs between two renders, even if only in a comment. Hooks are left out,
/// since the operator compares none.
pub fn moving_files([one, other]: [&Manifest; 2]) -> BTreeSet<String> {
    let partners = Partners::<crate::manifest::Judged>::new(one, other);
    let resources = one.with_positions().filter(|(_, object)| object.role() == Role::Resource);
    let moving = resources.filter(|(at, object)| partners.object(*at).is_none_or(|it| it.document != object.document));
    moving.map(|(_, object)| object.source.to_string()).collect()
}
