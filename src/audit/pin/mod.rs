//! The values under which a chart renders its generated fields as they are deployed. Only a render proves a key.
//!
//! Say a Secret has `url: db://app:{{ .Values.password | default (randAlpha 9) }}@db`.
//!
//! 1. [`candidates`] reads `password` from the template, as a key that is unset.
//! 2. A render with a marker in that key gives `db://app:MARKER@db`, and [`probe`] reads what the deployed URL has there.
//! 3. A render with that value has to give the deployed field, and change nothing else.

mod candidates;
mod probe;
mod search;

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::manifest::release::overlay;
use crate::manifest::{Id, Path};
use crate::random_values::pattern::layers;
use crate::random_values::{FateReason, WhyVarying, pem};
use candidates::ValuesKey;
pub use search::search;

#[derive(Clone)]
pub struct Pin {
    key: ValuesKey,
    value: Value,
    pub fields: Vec<(Id, Path)>,
}

impl Pin {
    pub fn name(&self) -> String {
        self.key.join(".")
    }

    /// Whether these values would undo it, if they came after it.
    pub fn is_set_in(&self, values: &Map<String, Value>) -> bool {
        let (last, parents) = self.key.split_last().expect("a key has a step");
        let parent = parents.iter().try_fold(values, |values, step| values.get(step)?.as_object());
        parent.is_some_and(|parent| parent.contains_key(last))
    }

    /// When the first of the certificates in it expires.
    pub fn expiry(&self) -> Option<Timestamp> {
        let layers = layers(self.value.as_str()?);
        layers.iter().flat_map(|layer| pem::blocks(layer)).filter_map(|block| pem::expiry(block.as_str())).min()
    }
}

pub enum Unpinned {
    NoKey,
    NotDeployed,
    NotKept(FateReason),
    /// It would go on verifying the old value after a change.
    HashOfGivenValue,
    Moves(WhyVarying),
}

#[derive(Default)]
pub struct Pinning {
    pub pins: Vec<Pin>,
    /// The fields that the chart generates, with the checksums that follow them.
    pub generated: Vec<(Id, Path)>,
    /// Those of them that still move with the pins, and why.
    pub unpinned: Vec<(Id, Path, Unpinned)>,
    /// Those of them that hold settings too, as files do. No `keep:` rule may name them where there is no chart.
    pub files: Vec<(Id, Path)>,
    /// The workloads whose checksums settle at other values than the deployed ones.
    pub restart_once: Vec<Id>,
    /// For an operator's release: the template files whose text still moves with the pins.
    pub moving_files: BTreeSet<String>,
    /// For an operator's release: whether the chart reads its revision, which no value can pin.
    pub uses_revision: bool,
}

impl Pinning {
    pub fn values(&self) -> Map<String, Value> {
        values_of(&self.pins)
    }

    /// The fields that a post-renderer with no chart can be told to keep.
    pub fn keepable(&self, fields: &[(Id, Path)]) -> Vec<(Id, Path)> {
        fields.iter().filter(|field| !self.files.contains(field)).cloned().collect()
    }

    pub fn pin_of(&self, id: &Id, path: &Path) -> Option<&Pin> {
        self.pins.iter().find(|pin| pin.fields.iter().any(|field| field.0 == *id && field.1 == *path))
    }

    pub fn key_of(&self, id: &Id, path: &Path) -> Option<String> {
        self.pin_of(id, path).map(Pin::name)
    }
}

fn values_of(pins: &[Pin]) -> Map<String, Value> {
    let nested = |pin: &Pin| {
        pin.key.iter().rfold(pin.value.clone(), |value, step| Map::from_iter([(step.clone(), value)]).into())
    };
    pins.iter().filter_map(|pin| nested(pin).as_object().cloned()).fold(Map::new(), overlay)
}
