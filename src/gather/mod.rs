//! This module fetches the evidence about an upgrade from Helm and from the cluster, and has it judged.
//!
//! [`Sources`] holds the connections to both. This file gives it the methods that read release records, and the other
//! files add further ones. Start reading at `check.rs`, which is one check from top to bottom, and then at
//! `Sources::fetch` in `facts.rs`, which is its first step.
//!
//! - `helm_and_cluster.rs` has the traits through which a check reaches both, and `real.rs` implements them.
//! - `quick.rs` and `ahead.rs` make a check faster. `live.rs` reads live objects, and `definitions.rs` compares CRDs.
//! - `replay.rs` keeps generated values by rendering a rewritten copy of the chart. `keep_rules.rs`, `unlogged.rs` and
//!   `standalone.rs` handle the cases in which that does not work.
//! - `shown_drift.rs`, `last_check.rs` and `fingerprint.rs` are later steps of a check, and `check_result.rs` is its
//!   result.
//! - `harmless.rs` is used after a check has failed, and `rollback.rs` after an upgrade has failed.
//! - `past.rs` fetches for `history` and `explain`, `lint.rs` for `lint`, and `pin.rs` for `pin`. `operator.rs` renders
//!   a release that an operator manages.

mod ahead;
mod check;
mod check_result;
mod definitions;
mod facts;
mod fingerprint;
mod harmless;
mod helm_and_cluster;
mod keep_rules;
mod last_check;
mod lint;
mod live;
mod operator;
mod past;
mod pin;
mod quick;
mod real;
mod replay;
mod rollback;
mod shown_drift;
mod standalone;
mod unlogged;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cluster::records::Inventory;
use crate::cluster::{self, Cluster};
use crate::helm::chart_files::CrdFile;
use crate::helm::{self, Helm};
use crate::manifest::Id;
use crate::manifest::release::{ListedRevision, RecordError, Release, Status};
use crate::mask::Masker;
use crate::plan::CrdComparison;
use crate::settings::{Driver, Settings};
use crate::verdict::ruling::HISTORY_CHANGED;
pub use check::NothingToRenew;
pub use check_result::CheckResult;
pub use facts::{IfRefused, RefusedByHelm, RenderMode, Request};
pub use helm_and_cluster::judge_with_history;
pub use rollback::RollbackRepair;

/// The error for a release, or a revision of one, that is not stored.
#[derive(Debug, derive_more::Display)]
pub struct NotStored(String);

impl NotStored {
    /// Returns the error for a whole release.
    pub fn release(namespace: &str, name: &str) -> Self {
        Self(format!("there is no release {name} in the namespace {namespace}"))
    }
}

/// The user's Helm and cluster, from which a command gets all its evidence.
pub struct Sources {
    pub helm: Helm,
    /// The namespace of the command.
    pub namespace: String,
    /// The client for the cluster, or the error of connecting to it. It is `None` until the first use.
    cluster: RefCell<Option<Result<Rc<Cluster>, cluster::ClusterError>>>,
    /// The files under `crds/` that were compared while Helm rendered, and how they compare with the cluster's CRDs.
    compared_ahead: RefCell<Option<(Vec<CrdFile>, CrdComparison)>>,
    /// The live objects that were read before they were needed, by their identity and `apiVersion`. An entry is removed
    /// by the first read that uses it.
    live_ahead: RefCell<HashMap<(Id, String), Value>>,
    /// The lines that `--debug` prints. They say which renders were used, and why.
    pub log: RefCell<Vec<String>>,
    /// The secrets that Helm could quote if it fails again. It is set once a render has failed, and then masks Helm's
    /// own error output.
    pub error_masker: RefCell<Option<Masker>>,
    /// A description of the first request of this check that failed for a reason that may be temporary.
    unanswered: RefCell<Option<String>>,
}

impl Sources {
    /// Returns the sources for these settings, or an error if Helm cannot be found. It does not connect to the cluster
    /// yet.
    pub fn new(settings: Settings) -> Result<Self> {
        Helm::new(settings).map(Self::with)
    }

    /// Returns the sources that use this Helm and its settings.
    pub fn with(helm: Helm) -> Self {
        Self {
            namespace: cluster::namespace(&helm.settings),
            helm,
            cluster: RefCell::default(),
            compared_ahead: RefCell::default(),
            live_ahead: RefCell::default(),
            log: RefCell::default(),
            error_masker: RefCell::default(),
            unanswered: RefCell::default(),
        }
    }

    /// Adds a line to what `--debug` prints.
    fn debug(&self, line: impl Into<String>) {
        self.log.borrow_mut().push(line.into());
    }

    /// Notes a failure that a later run may not meet. The check goes on, but no upgrade may rely on its result.
    fn note_unanswered(&self, what: String) {
        self.unanswered.borrow_mut().get_or_insert(what);
    }

    /// Switches to the namespace that holds the release's records, and tells whether it did.
    ///
    /// Flux can store the records in another namespace than the release's own. The switch happens only if the command's
    /// namespace has no records, and exactly one namespace has records of this release.
    pub fn follow_records(&mut self, name: &str) -> bool {
        let is_of_release = |((namespace, _), revisions): &((String, String), BTreeSet<u32>)| {
            let newest = revisions.last().and_then(|newest| self.revision(namespace, name, *newest).ok());
            newest.is_some_and(|release| release.namespace == self.namespace)
        };
        let is_absent = self.listed(&self.namespace, name).is_ok_and(|listed| listed.is_empty());
        if !is_absent {
            return false;
        }
        let everywhere = self.inventory(None, Some(name)).unwrap_or_default();
        let [((namespace, _), _)] = &Vec::from_iter(everywhere.into_iter().filter(is_of_release))[..] else {
            return false;
        };
        self.helm.settings.set_namespace(namespace);
        self.namespace.clone_from(namespace);
        true
    }

    /// Returns the stored revisions of each release. `None` stands for all namespaces, or for all names.
    pub fn inventory(&self, namespace: Option<&str>, name: Option<&str>) -> Result<Inventory> {
        let Driver::Objects(resource) = self.helm.settings.driver else {
            anyhow::bail!("releases can be listed only where Helm stores them in Secrets or ConfigMaps");
        };
        self.cluster()?.inventory(resource, namespace, name).context("cannot list the releases")
    }

    /// Forgets the connection to the cluster, or the failure to make one, so that the next request connects anew.
    pub fn reconnect(&self) {
        self.cluster.take();
    }

    /// Returns the client for the cluster. It logs in on the first call, and again when the credentials have expired.
    pub fn cluster(&self) -> Result<Rc<Cluster>, cluster::ClusterError> {
        let mut connection = self.cluster.borrow_mut();
        connection.take_if(|connection| connection.as_ref().is_ok_and(|cluster| cluster.has_lapsed()));
        // Helm renews its token for any request, so the release need not exist.
        let renew = || drop(self.helm.output("status", &["nochange-login"]));
        connection.get_or_insert_with(|| Cluster::connect(&self.helm.settings, renew).map(Rc::new)).clone()
    }

    /// Reads release records with the plugin's own client. It uses Helm instead if the records are not in Secrets or
    /// ConfigMaps, or if the client cannot log in or connect, where Helm may get further.
    fn read_records<T>(
        &self,
        directly: impl FnOnce(&Cluster, &str) -> Result<T>,
        with_helm: impl FnOnce(&Helm) -> Result<T>,
    ) -> Result<T> {
        let Driver::Objects(resource) = self.helm.settings.driver else { return with_helm(&self.helm) };
        match self.cluster().map_err(anyhow::Error::from).and_then(|cluster| directly(&cluster, resource)) {
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(
                        cluster::ClusterError::Unauthorized
                            | cluster::ClusterError::Unreachable(_)
                            | cluster::ClusterError::Unsupported(_)
                    )
                ) =>
            {
                with_helm(&self.helm).map_err(|_| error)
            }
            result => result,
        }
    }

    /// Returns the release's newest revision, whatever its status, or `None` if there is no such release.
    pub fn latest(&self, namespace: &str, name: &str) -> Result<Option<Release>> {
        let directly = |cluster: &Cluster, resource: &str| cluster.newest(resource, namespace, name);
        self.read_records(directly, |helm| helm::records::get(helm, namespace, name, None))
            .map(|found| found.map(|release| Release { stored_in: namespace.to_owned(), ..release }))
            .with_context(|| format!("cannot read the release {name}"))
    }

    /// Returns the last deployed revision before `newest`, from which Helm would start an upgrade. Returns `None` if
    /// `newest` is itself deployed or uninstalled, or if no deployed revision is stored.
    fn base_of(&self, newest: &Release) -> Result<Option<Release>> {
        if matches!(newest.info.status, Status::Deployed | Status::Uninstalled) {
            return Ok(None);
        }
        self.last_before(newest, Release::is_deployed)
    }

    /// Returns the newest revision before `later` for which `is_wanted` holds.
    fn last_before(&self, later: &Release, is_wanted: fn(&Release) -> bool) -> Result<Option<Release>> {
        let (namespace, name) = (&later.stored_in, &later.name);
        for number in self.revisions(namespace, name)?.into_iter().rev().filter(|it| *it < later.revision) {
            match self.stored(namespace, name, number) {
                Ok(Some(release)) if is_wanted(&release) => return Ok(Some(release)),
                // Helm passes over a record that it cannot decode, too.
                Err(error) if !error.is::<RecordError>() => {
                    return Err(error.context(format!("cannot read the release {name}")));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Returns the release's newest revision, and fails with [`NotStored`] if there is no such release.
    pub fn existing(&self, namespace: &str, name: &str) -> Result<Release> {
        self.latest(namespace, name)?.with_context(|| NotStored::release(namespace, name))
    }

    /// Lists the release's stored revisions without decoding their records. The list is empty if there is no release.
    fn listed(&self, namespace: &str, name: &str) -> Result<Vec<ListedRevision>> {
        let directly = |cluster: &Cluster, resource: &str| Ok(cluster.revisions(resource, namespace, name)?);
        let without_resource_version = |revision| ListedRevision { revision, stored_as: None };
        self.read_records(directly, |helm| {
            Ok(helm::records::revisions(helm, namespace, name)?.into_iter().map(without_resource_version).collect())
        })
    }

    /// Returns the numbers of the stored revisions, oldest first. A release without any is an error.
    pub fn revisions(&self, namespace: &str, name: &str) -> Result<Vec<u32>> {
        let listed = self.listed(namespace, name).with_context(|| format!("cannot read the release {name}"))?;
        let mut revisions: Vec<u32> = listed.iter().map(|listed| listed.revision).collect();
        anyhow::ensure!(!revisions.is_empty(), NotStored::release(namespace, name));
        revisions.sort_unstable();
        Ok(revisions)
    }

    /// Returns the newest revision as the list of records shows it now.
    pub fn newest(&self, name: &str) -> Result<Option<ListedRevision>> {
        Ok(self.listed(&self.namespace, name)?.into_iter().max())
    }

    /// Fails unless the newest revision is still the one that was judged.
    pub fn ensure_newest(&self, name: &str, judged: &Option<ListedRevision>) -> Result<()> {
        let newest = self.newest(name).context("the release's revisions could not be listed again")?;
        anyhow::ensure!(newest == *judged, HISTORY_CHANGED);
        Ok(())
    }

    /// Returns one revision of the release, or `None` if it is not stored.
    pub fn stored(&self, namespace: &str, name: &str, revision: u32) -> Result<Option<Release>> {
        let directly = |cluster: &Cluster, resource: &str| cluster.record(resource, namespace, name, revision);
        let found = self.read_records(directly, |helm| helm::records::get(helm, namespace, name, Some(revision)))?;
        Ok(found.map(|release| Release { stored_in: namespace.to_owned(), ..release }))
    }

    /// Returns one revision of the release, and fails with [`NotStored`] if it is not stored.
    pub fn revision(&self, namespace: &str, name: &str, revision: u32) -> Result<Release> {
        self.stored(namespace, name, revision)?.with_context(|| {
            NotStored(format!("the release {name} has no stored revision {revision} in the namespace {namespace}"))
        })
    }
}
