//! This module has a type for the index of an object in a manifest. Two renders may hold their objects in different
//! orders, so the type says which manifest an index belongs to, and the compiler refuses to mix them up.
//!
//! "The copy" is the rewritten chart that logs its random calls. A "replay" is a render of the copy in which those
//! calls are given their results.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::{Manifest, Object};

/// The marker for the manifest that is judged and applied. That is Helm's own render, or the replay that takes its
/// place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Judged {}

/// The marker for the render of the copy in which the random values were logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Logged {}

/// The marker for the manifest of a stored revision.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Recorded {}

/// An index into the objects of a manifest. `M` says which manifest: [`Judged`], [`Logged`] or [`Recorded`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Position<M> {
    index: usize,
    #[serde(skip)]
    manifest: PhantomData<M>,
}

impl<M> Position<M> {
    /// Returns the position with this index. The caller has to make sure that it is an index into the manifest `M`.
    pub fn new(index: usize) -> Self {
        Self { index, manifest: PhantomData }
    }

    /// Returns the plain index into [`Manifest::objects`].
    pub fn index(self) -> usize {
        self.index
    }

    /// Returns all positions from the first on, without end, to zip with a list that is in the manifest's order.
    pub fn each() -> impl Iterator<Item = Self> {
        (0..).map(Self::new)
    }
}

impl Manifest {
    /// Returns each object with its position. The caller says with `M` which manifest this is.
    pub fn with_positions<M>(&self) -> impl Iterator<Item = (Position<M>, &Object)> {
        Position::each().zip(self.objects.iter().map(AsRef::as_ref))
    }
}
