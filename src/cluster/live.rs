//! The release's objects as the cluster has them.

use std::collections::BTreeSet;

use http::Request;
use serde::Deserialize;
use serde_json::Value;

use super::{Cluster, Error, Resource, escaped};
use crate::manifest::Object;
use crate::manifest::patch::{DryRunAnswer, Write, WriteVerb};

/// `None` is an object, or a whole kind, that the cluster does not have.
pub type Live = Result<Option<Value>, Error>;

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

fn root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escaped(group), escaped(version)),
        None => format!("/api/{}", escaped(api_version)),
    }
}

impl Cluster {
    fn discover(&self, objects: &[&Object]) {
        self.discover_versions(objects.iter().map(|object| &object.api_version).collect());
    }

    pub(super) fn discover_versions(&self, mut unknown: BTreeSet<&String>) {
        unknown.retain(|version| !self.served.borrow().contains_key(*version));
        let answers = self.all(unknown.iter().map(|version| self.get::<Resources>(root(version))));
        let lists =
            answers.into_iter().map(|answer| answer.map(|list| list.map(|list| list.resources).unwrap_or_default()));
        self.served.borrow_mut().extend(unknown.into_iter().cloned().zip(lists));
    }

    fn address(&self, object: &Object) -> Result<Option<String>, Error> {
        let served = self.served.borrow();
        let resources = served[&object.api_version].as_ref().map_err(Error::clone)?;
        let resource =
            resources.iter().find(|resource| resource.kind == object.id.kind && !resource.name.contains('/'));
        Ok(resource.map(|resource| {
            let scope = resource.namespaced.then(|| format!("/namespaces/{}", escaped(&object.id.namespace)));
            let scope = scope.unwrap_or_default();
            format!("{}{scope}/{}/{}", root(&object.api_version), resource.name, escaped(&object.id.name))
        }))
    }

    pub fn read(&self, objects: &[&Object]) -> Vec<Live> {
        self.discover(objects);
        self.all(objects.iter().map(|object| async move {
            let Some(address) = self.address(object)? else { return Ok(None) };
            self.get(address).await
        }))
    }

    /// Whether the cluster is known to serve the kind of each object.
    pub fn serves(&self, objects: &[&Object]) -> bool {
        self.discover(objects);
        objects.iter().all(|object| matches!(self.address(object), Ok(Some(_))))
    }

    /// The objects whose kind the cluster is known not to serve in their version.
    pub fn unserved<'a>(&self, objects: &[&'a Object]) -> Vec<&'a Object> {
        self.discover(objects);
        objects.iter().copied().filter(|object| matches!(self.address(object), Ok(None))).collect()
    }

    pub fn autoscalers(&self, namespace: &str) -> Result<Vec<Value>, Error> {
        let path = format!("/apis/autoscaling/v1/namespaces/{}/horizontalpodautoscalers", escaped(namespace));
        let list: Option<Value> = self.runtime.block_on(self.get(path))?;
        Ok(list.and_then(|list| list["items"].as_array().cloned()).unwrap_or_default())
    }

    /// Lists the objects of the kind that a live CRD defines, each by its namespace and name. The first page is enough to
    /// show that there are more than a release holds.
    pub fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>, Error> {
        let (spec, text) = (&definition["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        let served = spec["versions"].as_array().into_iter().flatten().find(|version| version["served"] == true);
        let version = format!("{}/{}", text(&spec["group"]), text(&served.ok_or(Error::Malformed)?["name"]));
        let path = format!("{}/{}?limit=500", root(&version), escaped(&text(&spec["names"]["plural"])));
        let request = Request::get(path).header("Accept", super::METADATA_ONLY);
        let list: Option<Value> = self.runtime.block_on(self.send(request, Vec::new()))?;
        let list = list.ok_or(Error::Refused(http::StatusCode::NOT_FOUND))?;
        let names = |item: &Value| (text(&item["metadata"]["namespace"]), text(&item["metadata"]["name"]));
        Ok(list["items"].as_array().into_iter().flatten().map(names).collect())
    }

    /// Applies a JSON patch to the object, in the name of this field manager.
    pub fn patch(&self, object: &Object, patch: &Value, manager: &str) -> Result<(), Error> {
        let gone = || Error::Refused(http::StatusCode::NOT_FOUND);
        self.discover(&[object]);
        let address = self.address(object)?.ok_or_else(gone)?;
        let request = Request::patch(format!("{address}?fieldManager={}", escaped(manager)))
            .header("Content-Type", "application/json-patch+json");
        let stored: Option<Value> = self.runtime.block_on(self.send(request, patch.to_string().into_bytes()))?;
        stored.map(drop).ok_or_else(gone)
    }

    /// What the server would make of each write. Nothing is stored.
    pub fn try_writes(&self, writes: &[Write]) -> Vec<DryRunAnswer> {
        self.discover(&Vec::from_iter(writes.iter().map(|write| write.object)));
        let answers = self.all(writes.iter().map(|write| self.try_write(write)));
        answers
            .into_iter()
            .map(|answer| answer.unwrap_or_else(|error| DryRunAnswer::Unknown(error.to_string())))
            .collect()
    }

    async fn try_write(&self, Write { object, verb, body }: &Write<'_>) -> Result<DryRunAnswer, Error> {
        let Some(address) = self.address(object)? else { return Ok(DryRunAnswer::Unserved) };
        let (method, content_type, options) = match verb {
            WriteVerb::Create => ("POST", "json", "Ignore"),
            WriteVerb::Replace => ("PUT", "json", "Ignore"),
            WriteVerb::Apply { force: true } => ("PATCH", "apply-patch+yaml", "Strict&force=true"),
            WriteVerb::Apply { force: false } => ("PATCH", "apply-patch+yaml", "Strict"),
            WriteVerb::StrategicMerge => ("PATCH", "strategic-merge-patch+json", "Ignore"),
            WriteVerb::Merge => ("PATCH", "merge-patch+json", "Ignore"),
        };
        let address = address.rsplit_once('/').filter(|_| *verb == WriteVerb::Create).map_or(&*address, |(all, _)| all);
        let request = Request::builder()
            .method(method)
            .uri(format!("{address}?dryRun=All&fieldManager=helm&fieldValidation={options}"))
            .header("Content-Type", format!("application/{content_type}"));
        let (status, answer) = self.exchange(request, body.to_string().into_bytes()).await?;
        match serde_json::from_slice::<Value>(&answer) {
            Ok(stored) if status.is_success() => Ok(DryRunAnswer::Stored(stored)),
            Ok(said) if said["kind"] == "Status" => Ok(DryRunAnswer::Refused(status.as_u16(), said)),
            _ if status.is_success() => Err(Error::Malformed),
            _ => Err(Error::Refused(status)),
        }
    }
}
