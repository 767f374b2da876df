//! Release records in Secrets or ConfigMaps. Like Helm, it needs no right but `list`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use base64::prelude::*;
use http::Request;
use serde::Deserialize;

use super::{Cluster, Error, escaped};
use crate::manifest::release::{Listed, RecordError, Release};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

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
    namespace: String,
    resource_version: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

impl Cluster {
    fn page(&self, request: http::request::Builder) -> Result<List, Error> {
        self.runtime.block_on(self.send(request, Vec::new()))?.ok_or(Error::Refused(http::StatusCode::NOT_FOUND))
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

    pub fn revisions(&self, resource: &str, namespace: &str, name: &str) -> Result<Vec<Listed>, Error> {
        let path = format!("{}?labelSelector=owner%3Dhelm,name%3D{}", collection(resource, namespace), escaped(name));
        let items = self.list(Request::get(path).header("Accept", METADATA_ONLY))?;
        let listed = |Item { metadata, .. }| {
            Some(Listed {
                revision: metadata.labels.get("version")?.parse().ok()?,
                stored_as: metadata.resource_version,
            })
        };
        items.into_iter().map(|item| listed(item).ok_or(Error::Malformed)).collect()
    }

    pub fn record(&self, resource: &str, namespace: &str, name: &str, revision: u32) -> Result<Option<Release>> {
        let record = format!("sh.helm.release.v1.{name}.v{revision}");
        let path = format!("{}?fieldSelector=metadata.name%3D{}", collection(resource, namespace), escaped(&record));
        let Some(mut item) = self.list(Request::get(path))?.pop() else { return Ok(None) };
        let stored = item.data.remove("release").unwrap_or_default();
        let decoded = |stored| BASE64_STANDARD.decode(stored).map_err(|_| RecordError::Base64);
        let encoded = if resource == "secrets" { decoded(stored) } else { Ok(stored.into()) };
        let release = encoded
            .and_then(|encoded| Release::from_record(&encoded))
            .with_context(|| format!("cannot read the release record {record}"))?;
        Ok(Some(Release { labels: Some(item.metadata.labels), stored_as: item.metadata.resource_version, ..release }))
    }
}
