//! This module finds *pins*: the values under which a chart renders its generated fields as they are deployed. A key of
//! the values is accepted only when a render has proved it.
//!
//! Say a Secret has `url: db://app:{{ .Values.password | default (randAlpha 9) }}@db`.
//!
//! 1. [`candidates`] reads `password` from the template, as a key that is unset.
//! 2. A render with a marker in that key gives `db://app:MARKER@db`, and [`probe`] reads what the deployed URL has
//!    there.
//! 3. A render with that value has to give the deployed field, and change nothing else.
//!
//! The file `search.rs` drives these steps.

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

/// One key of the values, with the value that makes the chart render some generated fields as they are deployed.
#[derive(Clone)]
pub struct Pin {
    key: ValuesKey,
    value: Value,
    /// The fields that this key pins.
    pub fields: Vec<(Id, Path)>,
}

impl Pin {
    /// Returns the key as the user writes it, such as `auth.password`.
    pub fn name(&self) -> String {
        self.key.join(".")
    }

    /// Tells whether these values set the key too, so that they would undo the pin if they came after it.
    pub fn is_set_in(&self, values: &Map<String, Value>) -> bool {
        let (last, parents) = self.key.split_last().expect("a key has a step");
        let parent = parents.iter().try_fold(values, |values, step| values.get(step)?.as_object());
        parent.is_some_and(|parent| parent.contains_key(last))
    }

    /// Returns when the first of the certificates in the pinned value expires, or `None` if it has no certificate.
    pub fn expiry(&self) -> Option<Timestamp> {
        let layers = layers(self.value.as_str()?);
        layers.iter().flat_map(|layer| pem::blocks(layer)).filter_map(|block| pem::expiry(block.as_str())).min()
    }
}

/// The reason why a generated field is not pinned.
pub enum Unpinned {
    /// No key was found that gives the deployed value.
    NoKey,
    /// The field has no deployed value yet.
    NotDeployed,
    /// An upgrade would not keep the deployed value either, for this reason.
    NotKept(FateReason),
    /// The field is a hash of a value that the user gives. If it were pinned, it would go on verifying the old value
    /// after a change.
    HashOfGivenValue,
    /// The field still differs between renders, and is no credential or depends on the order of a map.
    Moves(WhyVarying),
}

/// The result of the search for pins.
#[derive(Default)]
pub struct Pinning {
    pub pins: Vec<Pin>,
    /// The fields that the chart generates, with the checksums that follow them.
    pub generated: Vec<(Id, Path)>,
    /// The generated fields that still differ between renders with the pins, each with the reason.
    pub unpinned: Vec<(Id, Path, Unpinned)>,
    /// The generated fields that hold settings too, as files do. No `keep:` rule may name them where there is no chart.
    pub files: Vec<(Id, Path)>,
    /// The workloads that restart once more, because with the pins their checksums settle at other values than the
    /// deployed ones.
    pub restart_once: Vec<Id>,
    /// The template files whose text still differs between renders with the pins. It is filled only for an operator's
    /// release.
    pub moving_files: BTreeSet<String>,
    /// This is set if the chart reads its revision, which no value can pin. It is filled only for an operator's
    /// release.
    pub uses_revision: bool,
}

impl Pinning {
    /// Returns all pins as one tree of values, as it is written to the values file.
    pub fn values(&self) -> Map<String, Value> {
        values_of(&self.pins)
    }

    /// Returns those of the fields that a post-renderer with no chart can be told to keep.
    pub fn keepable(&self, fields: &[(Id, Path)]) -> Vec<(Id, Path)> {
        fields.iter().filter(|field| !self.files.contains(field)).cloned().collect()
    }

    /// Returns the pin that gives this field its deployed value, if there is one.
    pub fn pin_of(&self, id: &Id, path: &Path) -> Option<&Pin> {
        self.pins.iter().find(|pin| pin.fields.iter().any(|field| field.0 == *id && field.1 == *path))
    }

    /// Returns the name of the key that pins this field, if there is one.
    pub fn key_of(&self, id: &Id, path: &Path) -> Option<String> {
        self.pin_of(id, path).map(Pin::name)
    }
}

/// Merges the pins into one tree of values.
fn values_of(pins: &[Pin]) -> Map<String, Value> {
    let nested = |pin: &Pin| {
        pin.key.iter().rfold(pin.value.clone(), |value, step| Map::from_iter([(step.clone(), value)]).into())
    };
    pins.iter().filter_map(|pin| nested(pin).as_object().cloned()).fold(Map::new(), overlay)
}
