//! This module finds out from a release's records whether a controller manages the release, and which one.

use std::fmt;

use serde_json::Value;

use super::release::{OwnerReference, Release};
use super::{Id, Manifest, flux};

/// A controller that runs Helm for a release, with the object that tells it what to deploy.
#[derive(Debug, Clone, PartialEq)]
pub enum Manager {
    /// Flux manages the release for this HelmRelease.
    Flux(Id),
    /// An operator manages the release for this custom resource.
    Operator(Id),
}

impl Manager {
    /// Returns the controller that wrote this revision, or `None` if a person or a pipeline did. `objects` are the
    /// objects of the revision.
    pub fn of(release: &Release, objects: &Manifest) -> Option<Self> {
        let Some(OwnerReference { api_version, kind, name, .. }) = release.controller.clone() else {
            return flux::helm_release(objects).map(Self::Flux);
        };
        let group = api_version.split_once('/').map_or("", |(group, _)| group).to_owned();
        Some(Self::Operator(Id { group, kind, namespace: release.stored_in.clone(), name }))
    }

    /// Returns the HelmRelease that a live object's labels name. This finds Flux even if it keeps the release records
    /// in another namespace.
    pub fn of_live_object(live: &Value) -> Option<Self> {
        flux::named_by(live).map(Self::Flux)
    }

    /// Returns the HelmRelease or the custom resource, which users edit instead of upgrading the release themselves.
    pub fn id(&self) -> &Id {
        let (Self::Flux(id) | Self::Operator(id)) = self;
        id
    }
}

impl fmt::Display for Manager {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let tool = if matches!(self, Self::Flux(_)) { "Flux" } else { "an operator" };
        write!(out, "{tool} for {} in {}", self.id(), self.id().namespace)
    }
}
