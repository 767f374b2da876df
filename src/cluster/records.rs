//! Release records in Secrets or ConfigMaps. Like Helm, it needs no right but `list`.

use std::collections::BTreeMap;

use anyhow::Context;
use base64::prelude::*;
use http::Request;
use serde::Deserialize;

use super::{Cluster, Error, escaped};
use crate::manifest::release::{RecordError, Release};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    Secret,
    ConfigMap,
}

impl Driver {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "" | "secret" | "secrets" => Some(Self::Secret),
            "configmap" | "configmaps" => Some(Self::ConfigMap),
            _ => None,
        }
    }

    fn collection(self, namespace: &str) -> String {
        format!(
            "/api/v1/namespaces/{}/{}",
            escaped(namespace),
            if self == Self::Secret { "secrets" } else { "configmaps" }
        )
    }
}

#[derive(Deserialize)]
struct List {
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Metadata,
    #[serde(default)]
    data: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

impl Cluster {
    fn list(&self, request: http::request::Builder) -> Result<Vec<Item>, Error> {
        let list: Option<List> = self.runtime.block_on(self.send(request, Vec::new()))?;
        Ok(list.ok_or(Error::Refused(http::StatusCode::NOT_FOUND))?.items.unwrap_or_default())
    }

    pub fn revisions(&self, driver: Driver, namespace: &str, name: &str) -> Result<Vec<u32>, Error> {
        let path = format!("{}?labelSelector=owner%3Dhelm,name%3D{}", driver.collection(namespace), escaped(name));
        let items = self.list(Request::get(path).header("Accept", METADATA_ONLY))?;
        items
            .iter()
            .map(|item| {
                item.metadata.labels.get("version").and_then(|number| number.parse().ok()).ok_or(Error::Malformed)
            })
            .collect()
    }

    pub fn record(
        &self,
        driver: Driver,
        namespace: &str,
        name: &str,
        revision: u32,
    ) -> anyhow::Result<Option<Release>> {
        let record = format!("sh.helm.release.v1.{name}.v{revision}");
        let path = format!("{}?fieldSelector=metadata.name%3D{}", driver.collection(namespace), escaped(&record));
        let Some(mut item) = self.list(Request::get(path))?.pop() else { return Ok(None) };
        let stored = item.data.remove("release").unwrap_or_default();
        let encoded = if driver == Driver::Secret {
            BASE64_STANDARD.decode(stored).map_err(|_| RecordError::Base64)
        } else {
            Ok(stored.into())
        };
        let release = encoded
            .and_then(|encoded| Release::from_record(&encoded))
            .with_context(|| format!("cannot read the release record {record}"))?;
        Ok(Some(Release { labels: Some(item.metadata.labels), ..release }))
    }
}
