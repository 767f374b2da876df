//! This module defines, as two traits, all that a check asks of Helm and of the cluster.
//!
//! `real.rs` implements them for the user's Helm and cluster, and the check's tests implement them with a script. *The
//! copy* is a rewritten copy of the chart that logs its random calls, and can be given their results.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::Sources;
use crate::chart::{CopyInput, Templates};
use crate::cluster;
use crate::manifest::patch::{DryRunAnswer, Write};
use crate::manifest::release::{ListedRevision, Release};
use crate::manifest::{Id, LiveObject, Manifest, Object};
use crate::plan::CrdComparison;
use crate::random_values::CopyRender;
use crate::verdict::facts::Facts;
use crate::verdict::{Assessment, judge};

/// Through how many earlier revisions a deployed checksum is followed at most.
const MOST_EARLIER_REVISIONS: usize = 32;

/// How a further render differs from the upgrade's own.
#[derive(Clone, Copy)]
pub enum RenderVariant<'a> {
    /// The render has the upgrade's own values and flags.
    Same,
    /// The render has these values in place of the user's.
    Values(&'a Map<String, Value>),
    /// The render leaves out the user's post-renderer.
    WithoutPostRenderer,
}

/// A source of live objects and earlier revisions, which is enough for work that renders nothing.
pub trait ClusterReader {
    /// Returns what the cluster has for each object, in the same order.
    fn read(&self, objects: &[&Object]) -> Vec<(Id, LiveObject)>;
    /// Returns another revision of the same release, or `None` if it was pruned or cannot be read.
    fn revision(&self, of: &Release, number: u32) -> Option<Release>;
    /// Returns the current time, by which the remaining life of a certificate is judged.
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

/// A source of all the evidence about one upgrade, including further renders of it.
pub trait HelmAndCluster: ClusterReader {
    /// Returns the deployed release, Helm's own render, and the live objects. A check calls it before all else.
    fn facts(&self) -> Result<Facts>;
    /// Renders the chart itself once more.
    fn render_chart(&self, facts: &Facts, variant: RenderVariant) -> Result<Manifest>;
    /// Renders the copy, whose calls return the results in `given`. Returns `None` if the chart makes no call that is
    /// logged.
    fn render_copy(&self, facts: &Facts, given: &CopyInput, variant: RenderVariant) -> Result<Option<CopyRender>>;
    /// Tells whether the user gives the upgrade a post-renderer.
    fn has_post_renderer(&self) -> bool;
    /// Lists the objects of the kind that this CRD defines, each by its namespace and name.
    fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>>;
    /// Returns the templates and default values of the chart that was copied. They are empty if there is no copy yet.
    fn templates(&self) -> Arc<Templates>;
    /// Tells whether the upgrade may generate a random value. It is false only if the lexer finds no random call in the
    /// chart or the values.
    fn may_generate(&self, facts: &Facts) -> bool;
    /// Tells whether Helm shows hooks to a post-renderer, as Helm 4 does and Helm 3 does not.
    fn edits_hooks(&self) -> bool;
    /// Returns the HorizontalPodAutoscalers of the namespaces in which a workload has been scaled.
    fn autoscalers(&self, facts: &Facts) -> Vec<Value>;
    /// Sends each write to the API server as a dry run, and returns the answers in the same order.
    fn try_writes(&self, writes: &[Write]) -> Vec<DryRunAnswer>;
    /// Returns how the chart's `crds/` compare with the cluster's CRDs.
    fn definitions(&self, facts: &Facts) -> CrdComparison;
    /// Lists the release's revisions anew, and returns the newest.
    fn newest(&self) -> Result<Option<ListedRevision>>;
}

/// Judges the facts. As long as the judge needs an earlier revision to tell what a deployed checksum covers, it fetches
/// that revision and judges again.
pub fn judge_with_history(cluster: &impl ClusterReader, facts: Facts) -> Result<Assessment> {
    let mut assessment = judge(facts)?;
    while let Some(revision) = assessment.wants_revision() {
        let mut facts = assessment.facts;
        let earlier = match &facts.newest {
            Some(deployed) if facts.earlier.len() < MOST_EARLIER_REVISIONS => cluster.revision(deployed, revision),
            _ => None,
        };
        let objects = earlier.as_ref().map(|release| release.objects(Some(&facts.old)));
        facts.earlier.push(earlier.zip(objects));
        assessment = judge(facts)?;
    }
    Ok(assessment)
}

impl ClusterReader for Sources {
    fn read(&self, objects: &[&Object]) -> Vec<(Id, LiveObject)> {
        self.read(objects)
    }

    fn revision(&self, of: &Release, number: u32) -> Option<Release> {
        let read = self.stored(&of.stored_in, &of.name, number);
        if let Some(error) = read.as_ref().err().filter(|error| error.is::<cluster::ClusterError>()) {
            self.note_unanswered(format!("revision {number} could not be read: {error:#}"));
        }
        read.unwrap_or_default()
    }
}
