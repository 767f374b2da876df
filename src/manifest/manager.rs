//! The controller that manages a release, as its records show it.

use std::fmt;

use serde_json::Value;

use super::release::{OwnerReference, Release};
use super::{Id, Manifest, flux};

#[derive(Debug, Clone, PartialEq)]
pub enum Manager {
    /// Flux manages the release for this HelmRelease.
    Flux(Id),
    /// An operator manages it for this custom resource.
    Operator(Id),
}

impl Manager {
    /// Returns who wrote this revision, unless that was a person or a pipeline. `objects` are those of the revision.
    pub fn of(release: &Release, objects: &Manifest) -> Option<Self> {
        let Some(OwnerReference { api_version, kind, name, .. }) = release.controller.clone() else {
            return flux::helm_release(objects).map(Self::Flux);
        };
        let group = api_version.split_once('/').map_or("", |(group, _)| group).to_owned();
        Some(Self::Operator(Id { group, kind, namespace: release.stored_in.clone(), name }))
    }

    /// Returns the HelmRelease that a live object names. Flux may keep the records in another namespace.
    pub fn of_live_object(live: &Value) -> Option<Self> {
        flux::named_by(live).map(Self::Flux)
    }

    /// Returns the object that users change in place of the release.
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
