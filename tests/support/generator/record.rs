//! The newest revision of the release, as Helm stores it in a Secret.

use std::io::Write;

use anyhow::{Context, Result};
use base64::prelude::*;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::cluster::Namespace;
use super::files::Files;
use super::objects::{self, Objects};

pub struct Record {
    secret: String,
    pub release: Value,
}

impl Record {
    pub fn newest(namespace: &Namespace) -> Result<Self> {
        let list = namespace.send("GET", "secrets?labelSelector=owner%3Dhelm", &Value::Null)?;
        // The list is sorted by name, and no trial makes ten revisions.
        let secret = list["items"].as_array().and_then(|items| items.last()).context("there is no release")?;
        let stored = BASE64_STANDARD.decode(secret["data"]["release"].as_str().unwrap_or_default())?;
        let json = std::io::read_to_string(GzDecoder::new(&*BASE64_STANDARD.decode(stored)?))?;
        let name = secret["metadata"]["name"].as_str().unwrap_or_default();
        Ok(Self { secret: name.into(), release: serde_json::from_str(&json)? })
    }

    /// Its manifest and its hooks.
    pub fn objects(&self) -> Result<Objects> {
        let hooks = self.release["hooks"].as_array().into_iter().flatten().map(|hook| &hook["manifest"]);
        let texts: Vec<&str> = [&self.release["manifest"]].into_iter().chain(hooks).filter_map(Value::as_str).collect();
        objects::parse(&texts.join("\n---\n"))
    }

    /// Leaves no trace of the twin: the record is then that of `chart`, installed with `values`.
    pub fn rewrite(&mut self, namespace: &Namespace, chart: &Files, values: Value) -> Result<()> {
        self.release["config"] = values;
        for template in self.release["chart"]["templates"].as_array_mut().into_iter().flatten() {
            let text = template["name"].as_str().and_then(|name| chart.get(name)).context("an unknown template")?;
            template["data"] = BASE64_STANDARD.encode(text).into();
        }
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(&serde_json::to_vec(&self.release)?)?;
        let patch = json!({"stringData": {"release": BASE64_STANDARD.encode(packed.finish()?)}});
        namespace.send("PATCH", &format!("secrets/{}", self.secret), &patch).map(drop)
    }
}
