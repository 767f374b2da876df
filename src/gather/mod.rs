//! Fetching evidence from Helm and from the cluster. `check` is one check from top to bottom.

mod ahead;
mod check;
mod check_result;
mod definitions;
mod facts;
mod fingerprint;
mod harmless;
mod last_check;
mod lint;
mod live;
mod operator;
mod outside;
mod past;
mod pin;
mod quick;
mod real;
mod replay;
mod rollback;
mod ruled;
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
pub use outside::judged;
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

pub struct Sources {
    pub helm: Helm,
    /// The namespace of the command.
    pub namespace: String,
    cluster: RefCell<Option<Result<Rc<Cluster>, cluster::Error>>>,
    /// Files under `crds/`, and how they compare with the cluster's.
    compared_ahead: RefCell<Option<(Vec<CrdFile>, CrdComparison)>>,
    /// The live objects that were read ahead of need, by their identity and `apiVersion`. Each serves one read.
    live_ahead: RefCell<HashMap<(Id, String), Value>>,
    /// Which renders served, and why, for `--debug`.
    pub log: RefCell<Vec<String>>,
    /// After a render has failed: the secrets that Helm could quote when it fails again.
    pub quotable: RefCell<Option<Masker>>,
    /// The first question of this check that got an error in place of an answer.
    unanswered: RefCell<Option<String>>,
}

impl Sources {
    pub fn new(settings: Settings) -> Result<Self> {
        Helm::new(settings).map(Self::with)
    }

    pub fn with(helm: Helm) -> Self {
        Self {
            namespace: cluster::namespace(&helm.settings),
            helm,
            cluster: RefCell::default(),
            compared_ahead: RefCell::default(),
            live_ahead: RefCell::default(),
            log: RefCell::default(),
            quotable: RefCell::default(),
            unanswered: RefCell::default(),
        }
    }

    fn debug(&self, line: impl Into<String>) {
        self.log.borrow_mut().push(line.into());
    }

    /// Notes a failure that a later run may not meet. The check goes on, but no upgrade may rest on it.
    fn note_unanswered(&self, what: String) {
        self.unanswered.borrow_mut().get_or_insert(what);
    }

    /// Turns to the namespace that holds the release's records, if that is another than its own, as Flux allows.
    pub fn follow_records(&mut self, name: &str) -> bool {
        let is_of_release = |((namespace, _), revisions): &((String, String), BTreeSet<u32>)| {
            let newest = revisions.last().and_then(|newest| self.revision(namespace, name, *newest).ok());
            newest.is_some_and(|release| release.namespace == self.namespace)
        };
        let is_absent = self.listed(&self.namespace, name).is_ok_and(|listed| listed.is_empty());
        let everywhere = is_absent.then(|| self.inventory(None, Some(name)).ok()).flatten().unwrap_or_default();
        let [((namespace, _), _)] = &Vec::from_iter(everywhere.into_iter().filter(is_of_release))[..] else {
            return false;
        };
        self.helm.settings.set_namespace(namespace);
        self.namespace.clone_from(namespace);
        true
    }

    pub fn inventory(&self, namespace: Option<&str>, name: Option<&str>) -> Result<Inventory> {
        let Driver::Objects(resource) = self.helm.settings.driver else {
            anyhow::bail!("releases can be listed only where Helm stores them in Secrets or ConfigMaps");
        };
        self.cluster()?.inventory(resource, namespace, name).context("cannot list the releases")
    }

    /// Forgets what could not be reached.
    pub fn reconnect(&self) {
        self.cluster.take();
    }

    /// Logs in the first time, and again when the credentials expire.
    pub fn cluster(&self) -> Result<Rc<Cluster>, cluster::Error> {
        let mut known = self.cluster.borrow_mut();
        known.take_if(|known| known.as_ref().is_ok_and(|cluster| cluster.has_lapsed()));
        // Helm renews its token for any request, so the release need not exist.
        let renew = || drop(self.helm.output("status", &["nochange-login"]));
        known.get_or_insert_with(|| Cluster::connect(&self.helm.settings, renew).map(Rc::new)).clone()
    }

    /// Reads records with the client, or with Helm where Helm may get further than the client does.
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
                        cluster::Error::Unauthorized | cluster::Error::Unreachable(_) | cluster::Error::Unsupported(_)
                    )
                ) =>
            {
                with_helm(&self.helm).map_err(|_| error)
            }
            result => result,
        }
    }

    pub fn latest(&self, namespace: &str, name: &str) -> Result<Option<Release>> {
        let directly = |cluster: &Cluster, resource: &str| cluster.newest(resource, namespace, name);
        self.read_records(directly, |helm| helm::records::get(helm, namespace, name, None))
            .map(|found| found.map(|release| Release { stored_in: namespace.to_owned(), ..release }))
            .with_context(|| format!("cannot read the release {name}"))
    }

    /// The last deployed revision, if the newest is another.
    fn base_of(&self, newest: &Release) -> Result<Option<Release>> {
        if matches!(newest.info.status, Status::Deployed | Status::Uninstalled) {
            return Ok(None);
        }
        self.last_before(newest, Release::is_deployed)
    }

    /// Returns the newest of the revisions before `later` that is wanted.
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

    pub fn existing(&self, namespace: &str, name: &str) -> Result<Release> {
        self.latest(namespace, name)?.with_context(|| NotStored::release(namespace, name))
    }

    fn listed(&self, namespace: &str, name: &str) -> Result<Vec<ListedRevision>> {
        let directly = |cluster: &Cluster, resource: &str| Ok(cluster.revisions(resource, namespace, name)?);
        let unstamped = |revision| ListedRevision { revision, stored_as: None };
        self.read_records(directly, |helm| {
            Ok(helm::records::revisions(helm, namespace, name)?.into_iter().map(unstamped).collect())
        })
    }

    /// The stored revisions, oldest first. A release without any is an error.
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

    /// Returns `None` for a revision that is not stored.
    pub fn stored(&self, namespace: &str, name: &str, revision: u32) -> Result<Option<Release>> {
        let directly = |cluster: &Cluster, resource: &str| cluster.record(resource, namespace, name, revision);
        let found = self.read_records(directly, |helm| helm::records::get(helm, namespace, name, Some(revision)))?;
        Ok(found.map(|release| Release { stored_in: namespace.to_owned(), ..release }))
    }

    pub fn revision(&self, namespace: &str, name: &str, revision: u32) -> Result<Release> {
        self.stored(namespace, name, revision)?.with_context(|| {
            NotStored(format!("the release {name} has no stored revision {revision} in the namespace {namespace}"))
        })
    }
}
