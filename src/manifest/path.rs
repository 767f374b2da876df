//! This module has the path of a field in an object, as reports print it and rules name it. An example is
//! `spec.containers[name=web].image`.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::emit::quoted;

/// One step of a [`Path`], which leads into a map or a list.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    Key(Box<str>),
    /// An item of a list. It is found by its `name` field if `name` is set, and otherwise by `index`.
    Item {
        index: u32,
        name: Option<Box<str>>,
    },
}

impl Step {
    /// Returns the step to an item of a list. If `name` is given, the item is found by that and not by `index`.
    pub fn item(index: usize, name: Option<&str>) -> Self {
        Self::Item { index: index as u32, name: name.map(Into::into) }
    }

    /// Returns the key of a step into a map, or `None` for a step into a list.
    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Item { .. } => None,
        }
    }

    /// Returns the index of the item that this step leads to, or `None` if the list has no such item. If several items
    /// have the name, it is the first.
    pub fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Item { name: Some(name), .. } => items.iter().position(|item| item["name"] == **name),
            Self::Item { index, name: None } => Some(*index as usize).filter(|index| *index < items.len()),
            Self::Key(_) => None,
        }
    }

    /// Returns the index of the item like [`Self::position`], but searches outwards from the index at which the item
    /// was. It is for callers to whom any item of that name will do.
    pub fn nearest(&self, items: &[Value]) -> Option<usize> {
        let Self::Item { index, name: Some(name) } = self else { return self.position(items) };
        let from = items.len().min(*index as usize);
        let mut outwards =
            (0..items.len()).flat_map(|distance| [Some(from + distance), from.checked_sub(distance + 1)]).flatten();
        outwards.find(|at| items.get(*at).is_some_and(|item| item["name"] == **name))
    }

    /// Returns the child of `value` that this step leads to, if there is one.
    pub fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match value {
            Value::Array(items) => items.get(self.position(items)?),
            _ => value.get(self.key()?),
        }
    }

    /// Returns the child of `value` that this step leads to. If a map lacks the key, an empty map is added under it.
    fn get_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match value {
            Value::Array(items) => self.position(items).map(|at| &mut items[at]),
            Value::Object(map) => Some(map.entry(self.key()?).or_insert_with(|| Value::Object(Default::default()))),
            _ => None,
        }
    }
}

/// The steps from the root of an object to one of its fields. The empty path means the whole object.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// Returns the path that follows these keys through nested maps.
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Step::Key((*key).into())).collect())
    }

    /// Tells whether the path has no steps, and so means the whole object.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the steps as keys, with `[]` for an item of a list, so that a path can be matched against slice
    /// patterns.
    pub fn keys(&self) -> Vec<&str> {
        self.0.iter().map(|step| step.key().unwrap_or("[]")).collect()
    }

    /// Returns the key of the last step, or `None` if the path is empty or ends at an item of a list.
    pub fn last_key(&self) -> Option<&str> {
        self.0.last()?.key()
    }

    /// Tells whether the first steps are these keys. A step into a list matches no key, not even `[]`.
    pub fn starts_with(&self, keys: &[&str]) -> bool {
        self.0.len() >= keys.len() && self.0.iter().zip(keys).all(|(step, key)| step.key() == Some(key))
    }

    /// Calls `visit` with `step` added to the path, and removes the step again afterwards.
    pub fn within<T>(&mut self, step: Step, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.0.push(step);
        let result = visit(self);
        self.0.pop();
        result
    }

    /// Returns the field at this path, or `None` if the tree does not have it.
    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step.get(value))
    }

    /// Sets the field to `value`, or removes it if `value` is `None`. Maps that are missing on the way to the field are
    /// added, even for a removal. If the path does not fit the tree in another way, the field is not set.
    pub fn set(&self, root: &mut Value, value: Option<Value>) {
        let Some((last, parents)) = self.0.split_last() else { return };
        let Some(parent) = parents.iter().try_fold(root, |value, step| step.get_mut(value)) else { return };
        match (parent, last, value) {
            (Value::Object(map), Step::Key(key), Some(value)) => drop(map.insert(key.to_string(), value)),
            (Value::Object(map), Step::Key(key), None) => drop(map.remove(&**key)),
            (Value::Array(items), Step::Item { index, .. }, value) => match (last.position(items), value) {
                (Some(at), Some(value)) => items[at] = value,
                (Some(at), None) => drop(items.remove(at)),
                (None, Some(value)) => items.insert(items.len().min(*index as usize), value),
                (None, None) => {}
            },
            _ => {}
        }
    }
}

/// Tells whether a key or a name can be printed without quotes. `also_allowed` has further characters that need none.
fn is_bare(text: &str, also_allowed: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c) || also_allowed.contains(c))
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (at, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if is_bare(key, "") => write!(out, "{}{key}", if at == 0 { "" } else { "." }),
                Step::Key(key) => write!(out, "[{}]", quoted(key)),
                Step::Item { name: Some(name), .. } if is_bare(name, ".") => write!(out, "[name={name}]"),
                Step::Item { name: Some(name), .. } => write!(out, "[name={}]", quoted(name)),
                Step::Item { index, name: None } => write!(out, "[{index}]"),
            }?;
        }
        Ok(())
    }
}
