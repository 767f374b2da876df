//! All that a check asks of Helm and of the cluster.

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

/// How far back a deployed digest is followed through the revisions.
const MOST_EARLIER: usize = 32;

/// How a further render differs from the upgrade's own.
#[derive(Clone, Copy)]
pub enum RenderVariant<'a> {
    Same,
    /// It has these values in place of the user's.
    Values(&'a Map<String, Value>),
    WithoutPostRenderer,
}

pub trait ClusterReader {
    fn read(&self, objects: &[&Object]) -> Vec<(Id, LiveObject)>;
    /// Another revision of the same release, unless it was pruned.
    fn revision(&self, of: &Release, number: u32) -> Option<Release>;
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

pub trait HelmAndCluster: ClusterReader {
    /// The deployed release, Helm's own render, and the live objects.
    fn facts(&self) -> Result<Facts>;
    /// Renders the chart itself once more.
    fn render_chart(&self, facts: &Facts, variant: RenderVariant) -> Result<Manifest>;
    /// Returns `None` if the chart makes no call that is logged.
    fn render_copy(&self, facts: &Facts, given: &CopyInput, variant: RenderVariant) -> Result<Option<CopyRender>>;
    fn has_post_renderer(&self) -> bool;
    /// Lists the objects of the kind that this CRD defines, each by its namespace and name.
    fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>>;
    /// Those of the chart that was copied.
    fn templates(&self) -> Arc<Templates>;
    /// False only if the lexer finds no random call in the chart or the values.
    fn may_draw(&self, facts: &Facts) -> bool;
    /// Whether Helm shows hooks to a post-renderer.
    fn edits_hooks(&self) -> bool;
    /// Those of the namespaces in which a workload has been scaled.
    fn autoscalers(&self, facts: &Facts) -> Vec<Value>;
    fn try_writes(&self, writes: &[Write]) -> Vec<DryRunAnswer>;
    fn definitions(&self, facts: &Facts) -> CrdComparison;
    fn newest(&self) -> Result<Option<ListedRevision>>;
}

/// The judgement, with the earlier revisions that a deployed checksum needs.
pub fn judged(cluster: &impl ClusterReader, facts: Facts) -> Result<Assessment> {
    let mut assessment = judge(facts)?;
    while let Some(revision) = assessment.wants_revision() {
        let mut facts = assessment.facts;
        let later = facts.deployed.as_ref().filter(|_| facts.earlier.len() < MOST_EARLIER);
        let earlier = later.and_then(|later| cluster.revision(later, revision));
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
        if let Some(error) = read.as_ref().err().filter(|error| error.is::<cluster::Error>()) {
            self.note_unanswered(format!("revision {number} could not be read: {error:#}"));
        }
        read.unwrap_or_default()
    }
}
