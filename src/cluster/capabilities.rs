//! This module asks the cluster for what a chart sees as `.Capabilities`. A render that does not ask the cluster itself
//! has to be given those.

use serde_json::Value;

use super::{Cluster, ClusterError};

/// The version of Kubernetes that a cluster runs, and the APIs that it serves.
pub struct Capabilities {
    pub version: String,
    /// Each API version, alone and with each of its kinds, as in `apps/v1` and `apps/v1/Deployment`.
    pub apis: Vec<String>,
}

impl Cluster {
    /// Returns the cluster's version together with the APIs that it serves.
    pub fn capabilities(&self) -> Result<Capabilities, ClusterError> {
        Ok(Capabilities { version: self.version()?, apis: self.apis()? })
    }

    /// Returns the version of Kubernetes, such as `v1.34.3`.
    pub fn version(&self) -> Result<String, ClusterError> {
        Ok(self.get_json("/version")?["gitVersion"].as_str().ok_or(ClusterError::Malformed)?.to_owned())
    }

    /// Returns each API version that the cluster serves, alone and with each of its kinds.
    pub fn apis(&self) -> Result<Vec<String>, ClusterError> {
        let groups = self.get_json("/apis")?;
        let versions = groups["groups"].as_array().into_iter().flatten().filter_map(|it| it["versions"].as_array());
        let versions = versions.flatten().filter_map(|version| version["groupVersion"].as_str());
        let mut apis: Vec<String> = versions.chain(["v1"]).map(str::to_owned).collect();
        self.discover_versions(apis.iter().collect());
        for (version, resources) in &*self.served.borrow() {
            apis.extend(resources.iter().flatten().map(|resource| format!("{version}/{}", resource.kind)));
        }
        Ok(apis)
    }

    /// Fetches a document that every API server has, so a 404 is an error here.
    fn get_json(&self, path: &str) -> Result<Value, ClusterError> {
        self.runtime.block_on(self.get(path.into()))?.ok_or(ClusterError::Malformed)
    }
}
