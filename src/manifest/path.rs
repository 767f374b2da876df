//! The place of a field in an object, as reports print it and rules name it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::emit::quoted;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    Key(Box<str>),
    /// A list item, found by its `name` where it has one.
    Item {
        index: u32,
        name: Option<Box<str>>,
    },
}

impl Step {
    pub fn item(index: usize, name: Option<&str>) -> Self {
        Self::Item { index: index as u32, name: name.map(Into::into) }
    }

    pub fn key(&self) -> Option<&str> {
        match self {
            Self::Key(key) => Some(key),
            Self::Item { .. } => None,
        }
    }

    pub fn position(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Item { name: Some(name), .. } => items.iter().position(|item| item["name"] == **name),
            Self::Item { index, name: None } => Some(*index as usize).filter(|index| *index < items.len()),
            Self::Key(_) => None,
        }
    }

    /// The same, searched outwards from where the item was, for a caller to whom any item of that name will do.
    pub fn nearest(&self, items: &[Value]) -> Option<usize> {
        let Self::Item { index, name: Some(name) } = self else { return self.position(items) };
        let from = items.len().min(*index as usize);
        let mut outwards = (0..items.len()).flat_map(|far| [Some(from + far), from.checked_sub(far + 1)]).flatten();
        outwards.find(|at| items.get(*at).is_some_and(|item| item["name"] == **name))
    }

    pub fn get<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        match value {
            Value::Array(items) => items.get(self.position(items)?),
            _ => value.get(self.key()?),
        }
    }

    fn get_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match value {
            Value::Array(items) => self.position(items).map(|at| &mut items[at]),
            Value::Object(map) => Some(map.entry(self.key()?).or_insert_with(|| Value::Object(Default::default()))),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn of(keys: &[&str]) -> Self {
        Self(keys.iter().map(|key| Step::Key((*key).into())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The steps as keys, with `[]` for a list item, for matching against slices.
    pub fn keys(&self) -> Vec<&str> {
        self.0.iter().map(|step| step.key().unwrap_or("[]")).collect()
    }

    pub fn last_key(&self) -> Option<&str> {
        self.0.last()?.key()
    }

    pub fn starts_with(&self, keys: &[&str]) -> bool {
        self.0.len() >= keys.len() && self.0.iter().zip(keys).all(|(step, key)| step.key() == Some(key))
    }

    /// Runs `visit` with `step` added.
    pub fn within<T>(&mut self, step: Step, visit: impl FnOnce(&mut Self) -> T) -> T {
        self.0.push(step);
        let result = visit(self);
        self.0.pop();
        result
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step.get(value))
    }

    /// Sets the field, or removes it for `None`. A path that does not fit the tree changes nothing.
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

fn is_bare(text: &str, also: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c) || also.contains(c))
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
