//! This module reads the release records that Helm stores in Secrets or ConfigMaps. Like Helm, it needs no right but
//! `list`. The parameter `resource` is always `secrets` or `configmaps`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use base64::prelude::*;
use http::Request;
use serde::Deserialize;

use super::{Cluster, ClusterError, METADATA_ONLY, escaped};
use crate::manifest::release::{ListedRevision, OwnerReference, RecordError, Release};

/// The error for a list request that gets a 404. That must not be taken for an empty list.
const NO_LIST: ClusterError = ClusterError::Refused(http::StatusCode::NOT_FOUND);

/// The error for a record that was listed as the newest, and was deleted before it could be read.
#[derive(Debug, thiserror::Error)]
#[error("its newest record vanished")]
struct RecordVanished;

/// Returns the URL path of the Secrets or ConfigMaps in a namespace.
fn collection(resource: &str, namespace: &str) -> String {
    format!("/api/v1/namespaces/{}/{resource}", escaped(namespace))
}

/// One page of the server's list of Secrets or ConfigMaps.
#[derive(Deserialize)]
struct RecordList {
    #[serde(default)]
    metadata: Paging,
    items: Option<Vec<RecordObject>>,
}

#[derive(Default, Deserialize)]
struct Paging {
    /// The token that fetches the next page. It is empty on the last page.
    #[serde(default, rename = "continue")]
    next: String,
}

/// The stored revisions of each release, by the namespace of its records and its name.
pub type Inventory = BTreeMap<(String, String), BTreeSet<u32>>;

/// The Secret or ConfigMap that holds one revision. Its data is empty if only metadata was asked for.
#[derive(Deserialize)]
struct RecordObject {
    metadata: RecordMetadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecordMetadata {
    #[serde(default)]
    name: String,
    #[serde(default)]
    namespace: String,
    resource_version: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    owner_references: Vec<OwnerReference>,
}

impl Cluster {
    fn page(&self, request: http::request::Builder) -> Result<RecordList, ClusterError> {
        self.runtime.block_on(self.send(request, Vec::new()))?.ok_or(NO_LIST)
    }

    fn list(&self, request: http::request::Builder) -> Result<Vec<RecordObject>, ClusterError> {
        Ok(self.page(request)?.items.unwrap_or_default())
    }

    /// Lists the stored revisions of many releases. With no `namespace` it looks in the whole cluster, and with no
    /// `name` it lists every release.
    pub fn inventory(
        &self,
        resource: &str,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Inventory, ClusterError> {
        const PAGE: usize = 250;
        let collection = namespace.map_or(format!("/api/v1/{resource}"), |namespace| collection(resource, namespace));
        let name_selector = name.map(|name| format!(",name%3D{}", escaped(name))).unwrap_or_default();
        let (mut inventory, mut next) = (Inventory::new(), String::new());
        loop {
            let path = format!(
                "{collection}?labelSelector=owner%3Dhelm{name_selector}&limit={PAGE}&continue={}",
                escaped(&next)
            );
            let page = self.page(Request::get(path).header("Accept", METADATA_ONLY))?;
            for RecordObject { metadata: RecordMetadata { namespace, mut labels, .. }, .. } in
                page.items.into_iter().flatten()
            {
                let revision = labels.get("version").and_then(|version| version.parse().ok());
                if let Some((name, revision)) = labels.remove("name").zip(revision) {
                    inventory.entry((namespace, name)).or_default().insert(revision);
                }
            }
            next = page.metadata.next;
            if next.is_empty() {
                return Ok(inventory);
            }
        }
    }

    /// Lists the stored revisions of one release, in no particular order, without fetching their contents.
    pub fn revisions(&self, resource: &str, namespace: &str, name: &str) -> Result<Vec<ListedRevision>, ClusterError> {
        listed_revisions(
            self.list(Request::get(release_query(resource, namespace, name)).header("Accept", METADATA_ONLY))?,
        )
    }

    /// Returns the newest revision of a release, whatever its status, or `None` if it has no records.
    pub fn newest(&self, resource: &str, namespace: &str, name: &str) -> Result<Option<Release>> {
        // An operator deletes each record as soon as the next is deployed, so one that vanishes gets a second try.
        match self.newest_once(resource, namespace, name) {
            Err(error) if error.is::<RecordVanished>() => self.newest_once(resource, namespace, name),
            result => result,
        }
    }

    /// Makes one try at reading the newest revision. That is usually the deployed one, so the deployed record is
    /// fetched while the revisions are listed.
    fn newest_once(&self, resource: &str, namespace: &str, name: &str) -> Result<Option<Release>> {
        let path = release_query(resource, namespace, name);
        let requests = [Request::get(&path).header("Accept", METADATA_ONLY), Request::get(path + ",status%3Ddeployed")];
        let mut lists =
            self.run_all(requests.into_iter().map(|request| self.send::<RecordList>(request, Vec::new()))).into_iter();
        let mut next_list =
            || Ok::<_, ClusterError>(lists.next().transpose()?.flatten().ok_or(NO_LIST)?.items.unwrap_or_default());
        let Some(newest) = listed_revisions(next_list()?)?.into_iter().max() else { return Ok(None) };
        let is_newest = |item: &RecordObject| item.metadata.name == record_name(name, newest.revision);
        match next_list().unwrap_or_default().into_iter().find(is_newest) {
            Some(item) => decode(item, resource).map(Some),
            None => self.record(resource, namespace, name, newest.revision)?.ok_or(RecordVanished.into()).map(Some),
        }
    }

    /// Returns one revision of a release, or `None` if it is not stored.
    pub fn record(&self, resource: &str, namespace: &str, name: &str, revision: u32) -> Result<Option<Release>> {
        let record = record_name(name, revision);
        let path = format!("{}?fieldSelector=metadata.name%3D{}", collection(resource, namespace), escaped(&record));
        self.list(Request::get(path))?.pop().map(|item| decode(item, resource)).transpose()
    }
}

/// Returns the URL that lists a release's records. It ends in the label selector, so that a caller can add to that.
fn release_query(resource: &str, namespace: &str, name: &str) -> String {
    format!("{}?labelSelector=owner%3Dhelm,name%3D{}", collection(resource, namespace), escaped(name))
}

fn record_name(release: &str, revision: u32) -> String {
    format!("sh.helm.release.v1.{release}.v{revision}")
}

/// Returns the revision that each record's labels name. A record with no such number is an error.
fn listed_revisions(items: Vec<RecordObject>) -> Result<Vec<ListedRevision>, ClusterError> {
    let revision_of = |RecordObject { metadata, .. }| {
        Some(ListedRevision {
            revision: metadata.labels.get("version")?.parse().ok()?,
            stored_as: metadata.resource_version,
        })
    };
    items.into_iter().map(|item| revision_of(item).ok_or(ClusterError::Malformed)).collect()
}

/// Decodes the release in a record, and adds what only the Secret or ConfigMap knows: its labels, its controlling owner
/// and its `resourceVersion`.
fn decode(RecordObject { metadata, mut data }: RecordObject, resource: &str) -> Result<Release> {
    let stored = data.remove("release").unwrap_or_default();
    let decoded = |stored| BASE64_STANDARD.decode(stored).map_err(|_| RecordError::Base64);
    let encoded = if resource == "secrets" { decoded(stored) } else { Ok(stored.into()) };
    let release = encoded
        .and_then(|encoded| Release::from_record(&encoded))
        .with_context(|| format!("cannot read the release record {}", metadata.name))?;
    let controller = metadata.owner_references.into_iter().find(|owner| owner.controller);
    Ok(Release { controller, labels: Some(metadata.labels), stored_as: metadata.resource_version, ..release })
}
