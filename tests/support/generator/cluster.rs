//! The sandbox's API server. A request costs far less than a start of kubectl.

use std::path::Path;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::objects::{self, Objects};

/// The kinds that generated charts have, each with the root of its API and its version.
const KINDS: [(&str, &str, &str); 5] = [
    ("api", "v1", "Secret"),
    ("api", "v1", "ConfigMap"),
    ("api", "v1", "PersistentVolumeClaim"),
    ("apis", "apps/v1", "Deployment"),
    ("apis", "apps/v1", "StatefulSet"),
];

pub struct Cluster {
    client: Client,
    runtime: Runtime,
}

impl Cluster {
    pub fn connect(kubeconfig: &Path) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(async {
            let file = Kubeconfig::read_from(kubeconfig)?;
            anyhow::Ok(Client::try_from(Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?)?)
        })?;
        Ok(Self { client, runtime })
    }

    pub fn new_namespace(&self) -> Result<Namespace<'_>> {
        let created = self.send("POST", "/api/v1/namespaces", &json!({"metadata": {"generateName": "generated-"}}))?;
        Ok(Namespace { cluster: self, name: created["metadata"]["name"].as_str().context("no name")?.into() })
    }

    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let media_type = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { serde_json::to_vec(body)? };
        let request =
            http::Request::builder().method(method).uri(path).header("Content-Type", media_type).body(body)?;
        self.runtime.block_on(self.client.request(request)).with_context(|| format!("{method} {path}"))
    }
}

pub struct Namespace<'a> {
    cluster: &'a Cluster,
    pub name: String,
}

impl Namespace<'_> {
    /// `path` begins with a resource of the core group.
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        self.cluster.send(method, &format!("/api/v1/namespaces/{}/{path}", self.name), body)
    }

    pub fn live_objects(&self) -> Result<Objects> {
        let mut documents = Vec::new();
        for (root, version, kind) in KINDS {
            let (namespace, resource) = (&self.name, kind.to_lowercase());
            let path = format!("/{root}/{version}/namespaces/{namespace}/{resource}s?labelSelector=helm.sh/chart");
            let mut list = self.cluster.send("GET", &path, &Value::Null)?;
            for mut item in list["items"].as_array_mut().map(std::mem::take).unwrap_or_default() {
                (item["apiVersion"], item["kind"]) = (version.into(), kind.into());
                item["metadata"]["managedFields"].take();
                documents.push(item);
            }
        }
        objects::flatten(documents)
    }
}
