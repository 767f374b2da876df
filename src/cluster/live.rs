//! This module reads a release's objects as the cluster has them, and asks the API server what it would make of a
//! write.

use std::collections::BTreeSet;

use http::Request;
use serde::Deserialize;
use serde_json::Value;

use super::{ApiResource, Cluster, ClusterError, escaped};
use crate::manifest::Object;
use crate::manifest::patch::{DryRunAnswer, Write, WriteVerb};

/// The result of reading one live object. `None` means that the cluster does not have the object, or its whole kind.
pub type LiveRead = Result<Option<Value>, ClusterError>;

#[derive(Deserialize)]
struct ApiResourceList {
    resources: Vec<ApiResource>,
}

/// Returns the URL path of an API version, such as `/apis/apps/v1` or `/api/v1`.
fn api_root(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", escaped(group), escaped(version)),
        None => format!("/api/{}", escaped(api_version)),
    }
}

impl Cluster {
    /// Fetches the resources of the objects' API versions, which `path_of` needs.
    fn discover(&self, objects: &[&Object]) {
        self.discover_versions(objects.iter().map(|object| &object.api_version).collect());
    }

    /// Fetches the resources of each API version that has not been asked for yet, and remembers them or the error. A
    /// version that the cluster does not serve gets an empty list.
    pub(super) fn discover_versions(&self, mut unknown: BTreeSet<&String>) {
        unknown.retain(|version| !self.served.borrow().contains_key(*version));
        let answers = self.run_all(unknown.iter().map(|version| self.get::<ApiResourceList>(api_root(version))));
        let lists =
            answers.into_iter().map(|answer| answer.map(|list| list.map(|list| list.resources).unwrap_or_default()));
        self.served.borrow_mut().extend(unknown.into_iter().cloned().zip(lists));
    }

    /// Returns the object's URL path, or `None` if the cluster does not serve its kind. Panics unless `discover` has
    /// been called for the object.
    fn path_of(&self, object: &Object) -> Result<Option<String>, ClusterError> {
        let served = self.served.borrow();
        let resources = served[&object.api_version].as_ref().map_err(ClusterError::clone)?;
        let resource =
            resources.iter().find(|resource| resource.kind == object.id.kind && !resource.name.contains('/'));
        Ok(resource.map(|resource| {
            let scope = if resource.namespaced {
                format!("/namespaces/{}", escaped(&object.id.namespace))
            } else {
                String::new()
            };
            format!("{}{scope}/{}/{}", api_root(&object.api_version), resource.name, escaped(&object.id.name))
        }))
    }

    /// Reads the live version of each object, and returns the results in the order of `objects`.
    pub fn read(&self, objects: &[&Object]) -> Vec<LiveRead> {
        self.discover(objects);
        self.run_all(objects.iter().map(|object| async move {
            let Some(address) = self.path_of(object)? else { return Ok(None) };
            self.get(address).await
        }))
    }

    /// Tells whether the cluster is known to serve the kind of each object.
    pub fn serves(&self, objects: &[&Object]) -> bool {
        self.discover(objects);
        objects.iter().all(|object| matches!(self.path_of(object), Ok(Some(_))))
    }

    /// Returns the objects whose kind the cluster is known not to serve in their API version.
    pub fn unserved<'a>(&self, objects: &[&'a Object]) -> Vec<&'a Object> {
        self.discover(objects);
        objects.iter().copied().filter(|object| matches!(self.path_of(object), Ok(None))).collect()
    }

    /// Lists the HorizontalPodAutoscalers of a namespace.
    pub fn autoscalers(&self, namespace: &str) -> Result<Vec<Value>, ClusterError> {
        let path = format!("/apis/autoscaling/v1/namespaces/{}/horizontalpodautoscalers", escaped(namespace));
        let list: Option<Value> = self.runtime.block_on(self.get(path))?;
        Ok(list.and_then(|list| list["items"].as_array().cloned()).unwrap_or_default())
    }

    /// Lists the objects of the kind that a live CRD defines, each by its namespace and name. The first page is enough
    /// to show that there are more than a release holds.
    pub fn objects_of(&self, definition: &Value) -> Result<Vec<(String, String)>, ClusterError> {
        let (spec, text) = (&definition["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        let served = spec["versions"].as_array().into_iter().flatten().find(|version| version["served"] == true);
        let version = format!("{}/{}", text(&spec["group"]), text(&served.ok_or(ClusterError::Malformed)?["name"]));
        let path = format!("{}/{}?limit=500", api_root(&version), escaped(&text(&spec["names"]["plural"])));
        let request = Request::get(path).header("Accept", super::METADATA_ONLY);
        let list: Option<Value> = self.runtime.block_on(self.send(request, Vec::new()))?;
        let list = list.ok_or(ClusterError::Refused(http::StatusCode::NOT_FOUND))?;
        let names = |item: &Value| (text(&item["metadata"]["namespace"]), text(&item["metadata"]["name"]));
        Ok(list["items"].as_array().into_iter().flatten().map(names).collect())
    }

    /// Applies a JSON patch to the object, in the name of this field manager.
    pub fn patch(&self, object: &Object, patch: &Value, manager: &str) -> Result<(), ClusterError> {
        let gone = || ClusterError::Refused(http::StatusCode::NOT_FOUND);
        self.discover(&[object]);
        let address = self.path_of(object)?.ok_or_else(gone)?;
        let request = Request::patch(format!("{address}?fieldManager={}", escaped(manager)))
            .header("Content-Type", "application/json-patch+json");
        let stored: Option<Value> = self.runtime.block_on(self.send(request, patch.to_string().into_bytes()))?;
        stored.map(drop).ok_or_else(gone)
    }

    /// Sends each write as a dry run, and returns the server's answers in the same order. Nothing is stored.
    pub fn try_writes(&self, writes: &[Write]) -> Vec<DryRunAnswer> {
        self.discover(&Vec::from_iter(writes.iter().map(|write| write.object)));
        let answers = self.run_all(writes.iter().map(|write| self.try_write(write)));
        answers
            .into_iter()
            .map(|answer| answer.unwrap_or_else(|error| DryRunAnswer::Unknown(error.to_string())))
            .collect()
    }

    async fn try_write(&self, Write { object, verb, body }: &Write<'_>) -> Result<DryRunAnswer, ClusterError> {
        let Some(address) = self.path_of(object)? else { return Ok(DryRunAnswer::Unserved) };
        let (method, content_type, options) = match verb {
            WriteVerb::Create => ("POST", "json", "Ignore"),
            WriteVerb::Replace => ("PUT", "json", "Ignore"),
            WriteVerb::Apply { force: true } => ("PATCH", "apply-patch+yaml", "Strict&force=true"),
            WriteVerb::Apply { force: false } => ("PATCH", "apply-patch+yaml", "Strict"),
            WriteVerb::StrategicMerge => ("PATCH", "strategic-merge-patch+json", "Ignore"),
            WriteVerb::Merge => ("PATCH", "merge-patch+json", "Ignore"),
        };
        // A new object is posted to its collection, so the path loses the object's name.
        let address = match address.rsplit_once('/') {
            Some((collection, _)) if *verb == WriteVerb::Create => collection,
            _ => address.as_str(),
        };
        let request = Request::builder()
            .method(method)
            .uri(format!("{address}?dryRun=All&fieldManager=helm&fieldValidation={options}"))
            .header("Content-Type", format!("application/{content_type}"));
        let (status, answer) = self.exchange(request, body.to_string().into_bytes()).await?;
        match serde_json::from_slice::<Value>(&answer) {
            Ok(stored) if status.is_success() => Ok(DryRunAnswer::Stored(stored)),
            Ok(refusal) if refusal["kind"] == "Status" => Ok(DryRunAnswer::Refused(status.as_u16(), refusal)),
            _ if status.is_success() => Err(ClusterError::Malformed),
            _ => Err(ClusterError::Refused(status)),
        }
    }
}
