//! Release records in Secrets or ConfigMaps. Like Helm, it needs no right but `list`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use base64::prelude::*;
use http::Request;
use serde::Deserialize;

use super::{Cluster, Error, METADATA_ONLY, escaped};
use crate::manifest::release::{ListedRevision, OwnerReference, RecordError, Release};

const NO_LIST: Error = Error::Refused(http::StatusCode::NOT_FOUND);

#[derive(Debug, thiserror::Error)]
#[error("its newest record vanished")]
struct Vanished;

/// `resource` is `secrets` or `configmaps`.
fn collection(resource: &str, namespace: &str) -> String {
    format!("/api/v1/namespaces/{}/{resource}", escaped(namespace))
}

#[derive(Deserialize)]
struct List {
    #[serde(default)]
    metadata: Paging,
    items: Option<Vec<Item>>,
}

#[derive(Default, Deserialize)]
struct Paging {
    #[serde(default, rename = "continue")]
    next: String,
}

/// The stored revisions of each release, by the namespace of its records and its name.
pub type Inventory = BTreeMap<(String, String), BTreeSet<u32>>;

#[derive(Deserialize)]
struct Item {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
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
    fn page(&self, request: http::request::Builder) -> Result<List, Error> {
        self.runtime.block_on(self.send(request, Vec::new()))?.ok_or(NO_LIST)
    }

    fn list(&self, request: http::request::Builder) -> Result<Vec<Item>, Error> {
        Ok(self.page(request)?.items.unwrap_or_default())
    }

    /// In one namespace or all, and of one release or all.
    pub fn inventory(&self, resource: &str, namespace: Option<&str>, name: Option<&str>) -> Result<Inventory, Error> {
        const PAGE: usize = 250;
        let collection = namespace.map_or(format!("/api/v1/{resource}"), |namespace| collection(resource, namespace));
        let named = name.map(|name| format!(",name%3D{}", escaped(name))).unwrap_or_default();
        let (mut inventory, mut next) = (Inventory::new(), String::new());
        loop {
            let path =
                format!("{collection}?labelSelector=owner%3Dhelm{named}&limit={PAGE}&continue={}", escaped(&next));
            let page = self.page(Request::get(path).header("Accept", METADATA_ONLY))?;
            for Item { metadata: Metadata { namespace, mut labels, .. }, .. } in page.items.into_iter().flatten() {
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

    pub fn revisions(&self, resource: &str, namespace: &str, name: &str) -> Result<Vec<ListedRevision>, Error> {
        listed(self.list(Request::get(of_release(resource, namespace, name)).header("Accept", METADATA_ONLY))?)
    }

    /// The newest revision is usually the deployed one, so that is fetched while the revisions are listed.
    pub fn newest(&self, resource: &str, namespace: &str, name: &str) -> Result<Option<Release>> {
        // An operator deletes each record as soon as the next is deployed.
        self.newest_once(resource, namespace, name).or_else(|error| match error.is::<Vanished>() {
            true => self.newest_once(resource, namespace, name),
            false => Err(error),
        })
    }

    fn newest_once(&self, resource: &str, namespace: &str, name: &str) -> Result<Option<Release>> {
        let path = of_release(resource, namespace, name);
        let requests = [Request::get(&path).header("Accept", METADATA_ONLY), Request::get(path + ",status%3Ddeployed")];
        let mut lists =
            self.all(requests.into_iter().map(|request| self.send::<List>(request, Vec::new()))).into_iter();
        let mut next = || Ok::<_, Error>(lists.next().transpose()?.flatten().ok_or(NO_LIST)?.items.unwrap_or_default());
        let Some(newest) = listed(next()?)?.into_iter().max() else { return Ok(None) };
        let is_newest = |item: &Item| item.metadata.name == record_name(name, newest.revision);
        match next().unwrap_or_default().into_iter().find(is_newest) {
            Some(item) => decode(item, resource).map(Some),
            None => self.record(resource, namespace, name, newest.revision)?.ok_or(Vanished.into()).map(Some),
        }
    }

    pub fn record(&self, resource: &str, namespace: &str, name: &str, revision: u32) -> Result<Option<Release>> {
        let record = record_name(name, revision);
        let path = format!("{}?fieldSelector=metadata.name%3D{}", collection(resource, namespace), escaped(&record));
        self.list(Request::get(path))?.pop().map(|item| decode(item, resource)).transpose()
    }
}

fn of_release(resource: &str, namespace: &str, name: &str) -> String {
    format!("{}?labelSelector=owner%3Dhelm,name%3D{}", collection(resource, namespace), escaped(name))
}

fn record_name(release: &str, revision: u32) -> String {
    format!("sh.helm.release.v1.{release}.v{revision}")
}

fn listed(items: Vec<Item>) -> Result<Vec<ListedRevision>, Error> {
    let listed = |Item { metadata, .. }| {
        Some(ListedRevision {
            revision: metadata.labels.get("version")?.parse().ok()?,
            stored_as: metadata.resource_version,
        })
    };
    items.into_iter().map(|item| listed(item).ok_or(Error::Malformed)).collect()
}

fn decode(Item { metadata, mut data }: Item, resource: &str) -> Result<Release> {
    let stored = data.remove("release").unwrap_or_default();
    let decoded = |stored| BASE64_STANDARD.decode(stored).map_err(|_| RecordError::Base64);
    let encoded = if resource == "secrets" { decoded(stored) } else { Ok(stored.into()) };
    let release = encoded
        .and_then(|encoded| Release::from_record(&encoded))
        .with_context(|| format!("cannot read the release record {}", metadata.name))?;
    let controller = metadata.owner_references.into_iter().find(|owner| owner.controller);
    Ok(Release { controller, labels: Some(metadata.labels), stored_as: metadata.resource_version, ..release })
}
