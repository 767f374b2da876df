//! The place of an object in a manifest. Two renders may hold their objects in another order, so its type says in which.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::{Manifest, Object};

/// The manifest that is judged and applied: Helm's own render, or the replay in its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Judged {}

/// The render of the chart's copy in which the draws were logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Logged {}

/// The manifest of a stored revision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Recorded {}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Position<M> {
    index: usize,
    #[serde(skip)]
    manifest: PhantomData<M>,
}

impl<M> Position<M> {
    pub fn new(index: usize) -> Self {
        Self { index, manifest: PhantomData }
    }

    pub fn index(self) -> usize {
        self.index
    }

    /// The positions from the first on, to zip with a list that is in the manifest's order.
    pub fn each() -> impl Iterator<Item = Self> {
        (0..).map(Self::new)
    }
}

impl Manifest {
    pub fn with_positions<M>(&self) -> impl Iterator<Item = (Position<M>, &Object)> {
        Position::each().zip(self.objects.iter().map(AsRef::as_ref))
    }
}
