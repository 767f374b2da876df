//! What a chart sees as `.Capabilities`, for a render that does not ask the cluster itself.

use serde_json::Value;

use super::{Cluster, Error};

pub struct Capabilities {
    pub version: String,
    /// Each API version, alone and with each of its kinds.
    pub apis: Vec<String>,
}

impl Cluster {
    pub fn capabilities(&self) -> Result<Capabilities, Error> {
        Ok(Capabilities { version: self.version()?, apis: self.apis()? })
    }

    /// Returns the version of Kubernetes, such as `v1.34.3`.
    pub fn version(&self) -> Result<String, Error> {
        Ok(self.describe("/version")?["gitVersion"].as_str().ok_or(Error::Malformed)?.to_owned())
    }

    /// Returns each API version that the cluster serves, alone and with each of its kinds.
    pub fn apis(&self) -> Result<Vec<String>, Error> {
        let groups = self.describe("/apis")?;
        let versions = groups["groups"].as_array().into_iter().flatten().filter_map(|it| it["versions"].as_array());
        let versions = versions.flatten().filter_map(|version| version["groupVersion"].as_str());
        let mut apis: Vec<String> = versions.chain(["v1"]).map(str::to_owned).collect();
        self.discover_versions(apis.iter().collect());
        for (version, resources) in &*self.served.borrow() {
            apis.extend(resources.iter().flatten().map(|resource| format!("{version}/{}", resource.kind)));
        }
        Ok(apis)
    }

    fn describe(&self, path: &str) -> Result<Value, Error> {
        self.runtime.block_on(self.get(path.into()))?.ok_or(Error::Malformed)
    }
}
