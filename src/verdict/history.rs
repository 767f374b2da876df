//! What a release's past upgrades add up to.

use std::collections::BTreeSet;

use serde::Serialize;

use super::assessment::{Assessment, Verdict};
use super::finding::{Change, Finding};
use super::ruling::Ground;

#[derive(Default)]
pub struct Tally {
    /// The revisions that could be compared with the one before.
    pub upgrades: usize,
    pub unchanged: usize,
    moved_each_time: BTreeSet<Moved>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moved {
    pub object: String,
    pub path: String,
}

impl Tally {
    pub fn add(&mut self, upgrade: &Assessment) {
        let moved = upgrade.findings().filter(|(_, finding)| finding.alters_object() && !finding.path().is_empty());
        let moved = moved.filter_map(|(change, finding)| {
            Some(Moved { object: change?.id().to_string(), path: finding.path().to_string() })
        });
        self.moved_each_time =
            moved.filter(|field| self.upgrades == 0 || self.moved_each_time.contains(field)).collect();
        self.upgrades += 1;
        self.unchanged += usize::from(upgrade.verdict() != Verdict::Real);
    }

    /// The fields that moved in every upgrade. What moved once has not recurred.
    pub fn recurring(&self) -> Vec<&Moved> {
        self.moved_each_time.iter().filter(|_| self.upgrades > 1).collect()
    }
}

/// The real finding that best says why an upgrade ran, and how many others there are beside the stored values.
pub fn main_cause(upgrade: &Assessment) -> Option<(Option<&Change>, &Finding, usize)> {
    let is_values = |finding: &Finding| matches!(finding.ruling.ground(), Some(Ground::Values(_)));
    let real = || upgrade.findings().filter(|(_, finding)| finding.is_real());
    let (change, first) =
        real().min_by_key(|(_, finding)| (is_values(finding), finding.ruling.checksum().is_some()))?;
    Some((change, first, real().filter(|(_, finding)| !is_values(finding)).count().saturating_sub(1)))
}
