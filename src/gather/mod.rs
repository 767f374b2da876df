//! Fetching the evidence that the judge asks for, from Helm and from the cluster.

mod drift;
mod stored;
mod upgrade;
pub mod wait;

use std::cell::OnceCell;

use anyhow::{Context, Result};

use crate::cluster::records::Driver;
use crate::cluster::{self, Cluster};
use crate::helm::settings::Settings;
use crate::helm::{self, Helm};
use crate::manifest::Manifest;
use crate::manifest::release::Release;
use crate::verdict::{Finding, Judgement, Rule};
pub use stored::{between_revisions, judge_manifests, judge_revisions};
pub use upgrade::{Purpose, Question, Render, StoredValues};

/// A judgement with the two sides that it is about.
pub struct Assessment {
    pub judgement: Judgement,
    pub old: Manifest,
    pub new: Manifest,
    pub deployed: Option<Release>,
    pub rendered: Option<Release>,
    /// Secrets that turned up outside the manifests.
    pub secrets: Vec<String>,
    /// What the evidence could not show.
    pub notes: Vec<String>,
}

impl Assessment {
    /// What stands for a judgement that could not be made.
    pub fn of_doubt(name: &str, namespace: &str, reason: String) -> Self {
        Self {
            judgement: Judgement { changes: Vec::new(), about_release: vec![Finding::real(Rule::Unverified, reason)] },
            old: Manifest::default(),
            new: Manifest::default(),
            deployed: None,
            rendered: Some(Release { name: name.to_owned(), namespace: namespace.to_owned(), ..Release::default() }),
            secrets: Vec::new(),
            notes: Vec::new(),
        }
    }
}

pub struct Sources {
    pub helm: Helm,
    pub namespace: String,
    cluster: OnceCell<Result<Cluster>>,
}

impl Sources {
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self { namespace: cluster::namespace(&settings), helm: Helm::new(settings)?, cluster: OnceCell::new() })
    }

    pub fn cluster(&self) -> Result<&Cluster, cluster::Error> {
        let connected = self.cluster.get_or_init(|| Cluster::connect(&self.helm.settings));
        connected.as_ref().map_err(|error| cluster::Error::Unreachable(format!("{error:#}")))
    }

    /// Reads records with the client, or with Helm where Helm may get further than the client does.
    fn read_records<T>(
        &self,
        directly: impl FnOnce(&Cluster, Driver) -> Result<T>,
        with_helm: impl FnOnce(&Helm) -> Result<T>,
    ) -> Result<T> {
        let Some(driver) = Driver::named(&self.helm.settings.driver) else { return with_helm(&self.helm) };
        match self.cluster().map_err(anyhow::Error::from).and_then(|cluster| directly(cluster, driver)) {
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(cluster::Error::Unauthorized | cluster::Error::Unreachable(_))
                ) =>
            {
                with_helm(&self.helm).map_err(|_| error)
            }
            result => result,
        }
    }

    pub fn latest(&self, name: &str) -> Result<Option<Release>> {
        let directly =
            |cluster: &Cluster, driver| match cluster.revisions(driver, &self.namespace, name)?.into_iter().max() {
                Some(newest) => cluster
                    .record(driver, &self.namespace, name, newest)?
                    .context("its newest record vanished")
                    .map(Some),
                None => Ok(None),
            };
        self.read_records(directly, |helm| helm::records::get(helm, name, None))
            .with_context(|| format!("cannot read the release {name}"))
    }

    /// The stored revisions, oldest first. A release without any is an error.
    pub fn revisions(&self, name: &str) -> Result<Vec<u32>> {
        let directly = |cluster: &Cluster, driver| Ok(cluster.revisions(driver, &self.namespace, name)?);
        let mut revisions = self
            .read_records(directly, |helm| helm::records::revisions(helm, name))
            .with_context(|| format!("cannot read the release {name}"))?;
        anyhow::ensure!(!revisions.is_empty(), "there is no release {name} in the namespace {}", self.namespace);
        revisions.sort_unstable();
        Ok(revisions)
    }

    pub fn revision(&self, name: &str, revision: u32) -> Result<Release> {
        let directly = |cluster: &Cluster, driver| cluster.record(driver, &self.namespace, name, revision);
        let found = self.read_records(directly, |helm| helm::records::get(helm, name, Some(revision)))?;
        found.with_context(|| {
            format!("the release {name} has no stored revision {revision} in the namespace {}", self.namespace)
        })
    }
}
