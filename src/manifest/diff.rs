//! This module finds the fields in which two trees differ. Two trees that are not equal always give at least one
//! difference.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{Path, Step};

/// One field that differs between two trees, with its value in each.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Difference {
    pub path: Path,
    /// The old value. It is `None` if the field is absent, which is not the same as null.
    pub old: Option<Value>,
    /// The new value, or `None` if the field is absent.
    pub new: Option<Value>,
}

impl Difference {
    /// Returns the old and the new value if both are strings.
    pub fn strings(&self) -> Option<(&str, &str)> {
        Some((self.old.as_ref()?.as_str()?, self.new.as_ref()?.as_str()?))
    }
}

/// The way in which the items of an old and a new list are paired for comparison.
#[derive(Clone, Copy, PartialEq)]
pub enum ItemMatching {
    /// Items are paired by their `name` if each has one that is unique in its list, and otherwise by position.
    ByName,
    /// Items are paired by position. If the lists differ in length, the whole list is one difference.
    ByPosition,
}

/// Returns the fields in which two trees differ, each at the deepest path at which the two sides can be paired.
pub fn differences(old: &Value, new: &Value, items: ItemMatching) -> Vec<Difference> {
    let mut comparison = TreeComparison { items, found: Vec::new() };
    comparison.field(&mut Path::default(), Some(old), Some(new));
    comparison.found
}

/// Returns the `name` of each item in order, and the index of each name. Returns `None` if an item has no name, or if
/// two have the same.
pub fn item_names(items: &[Value]) -> Option<(Vec<&str>, HashMap<&str, usize>)> {
    let names: Vec<&str> = items.iter().map(|item| item["name"].as_str()).collect::<Option<_>>()?;
    let positions: HashMap<_, _> = names.iter().copied().zip(0..).collect();
    (positions.len() == names.len()).then_some((names, positions))
}

/// Tells whether the field of this name is a map whose keys the chart chooses, such as `labels`.
pub fn is_string_map(key: &str) -> bool {
    matches!(key, "labels" | "annotations" | "data" | "stringData" | "binaryData")
}

/// A comparison of two trees that is under way, with the differences that it has found so far.
struct TreeComparison {
    items: ItemMatching,
    found: Vec<Difference>,
}

impl TreeComparison {
    /// Compares one field. If a map such as `labels` is on one side only, each of its keys is a difference of its own.
    fn field(&mut self, path: &mut Path, old: Option<&Value>, new: Option<&Value>) {
        let is_compared_by_key = |map: &Map<_, _>| !map.is_empty() && path.last_key().is_some_and(is_string_map);
        match (old, new) {
            _ if old == new => {}
            (Some(Value::Object(old)), Some(Value::Object(new))) => self.map(path, old, new),
            (Some(Value::Object(old)), None) if is_compared_by_key(old) => self.map(path, old, &Map::new()),
            (None, Some(Value::Object(new))) if is_compared_by_key(new) => self.map(path, &Map::new(), new),
            (Some(Value::Array(old)), Some(Value::Array(new))) => self.list(path, old, new),
            _ => self.push(path, old.cloned(), new.cloned()),
        }
    }

    fn push(&mut self, path: &Path, old: Option<Value>, new: Option<Value>) {
        self.found.push(Difference { path: path.clone(), old, new });
    }

    fn map(&mut self, path: &mut Path, old: &Map<String, Value>, new: &Map<String, Value>) {
        for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
            path.within(Step::Key(key.as_str().into()), |path| self.field(path, old.get(key), new.get(key)));
        }
    }

    fn list(&mut self, path: &mut Path, old: &[Value], new: &[Value]) {
        if self.items == ItemMatching::ByName && self.named_list(path, old, new).is_some() {
            return;
        }
        if old.len() != new.len() {
            return self.push(path, Some(old.into()), Some(new.into()));
        }
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            path.within(Step::item(index, None), |path| self.field(path, Some(old), Some(new)));
        }
    }

    /// Compares two lists by the names of their items. A change in the order of the shared items is a difference at the
    /// list itself, with the names as its values. Returns `None` and records nothing if the items lack unique names.
    fn named_list(&mut self, path: &mut Path, old: &[Value], new: &[Value]) -> Option<()> {
        let ((old_names, in_old), (new_names, in_new)) = (item_names(old)?, item_names(new)?);
        let kept_in_old = old_names.iter().filter(|name| in_new.contains_key(*name));
        if !kept_in_old.eq(new_names.iter().filter(|name| in_old.contains_key(*name))) {
            self.push(path, Some(old_names.clone().into()), Some(new_names.clone().into()));
        }
        for (index, name) in old_names.iter().enumerate().filter(|(_, name)| !in_new.contains_key(*name)) {
            path.within(Step::item(index, Some(name)), |path| self.field(path, Some(&old[index]), None));
        }
        for (index, name) in new_names.iter().enumerate() {
            let before = in_old.get(name).map(|at| &old[*at]);
            path.within(Step::item(index, Some(name)), |path| self.field(path, before, Some(&new[index])));
        }
        Some(())
    }
}
