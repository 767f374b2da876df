//! The release's objects as the cluster has them.

use std::collections::BTreeSet;

use http::Request;
use serde::Deserialize;
use serde_json::Value;

use super::{Cluster, Error, Resource, escaped};
use crate::manifest::Object;
use crate::manifest::release::ApplyMethod;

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

    pub fn autoscalers(&self, namespace: &str) -> Result<Vec<Value>, Error> {
        let path = format!("/apis/autoscaling/v1/namespaces/{}/horizontalpodautoscalers", escaped(namespace));
        let list: Option<Value> = self.runtime.block_on(self.get(path))?;
        Ok(list.and_then(|list| list["items"].as_array().cloned()).unwrap_or_default())
    }

    /// What each object would be after the patch that Helm would send. Nothing is stored.
    pub fn try_patches(&self, patches: &[(&Object, Value)], method: ApplyMethod) -> Vec<Live> {
        let (options, content_type) = match method {
            ApplyMethod::ServerSide => ("&force=true", "application/apply-patch+yaml"),
            ApplyMethod::ClientSide => ("", "application/strategic-merge-patch+json"),
        };
        self.discover(&patches.iter().map(|(object, _)| *object).collect::<Vec<_>>());
        self.all(patches.iter().map(|(object, patch)| async move {
            let Some(address) = self.address(object)? else { return Ok(None) };
            let request =
                Request::patch(format!("{address}?dryRun=All&fieldManager=helm&fieldValidation=Ignore{options}"));
            self.send(request.header("Content-Type", content_type), patch.to_string().into_bytes()).await
        }))
    }
}
