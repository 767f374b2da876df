//! This module finds the *suspects* of a live object: the fields that may have drifted, as far as reading the object
//! can show. It errs on the side of suspicion. One suspect too many costs a dry-run patch, but one too few would be a
//! wrong skip.

use serde_json::Value;

use super::owners::{self, FieldOwner};
use crate::manifest::diff::{is_string_map, item_names};
use crate::manifest::{Id, Path, Step, quantity};

/// The fields that the server leaves out when they are `false` or `0`. In other fields such a value is a setting.
const DROPPED_WHEN_ZERO: [&str; 16] = [
    "hostNetwork",
    "hostPID",
    "hostIPC",
    "stdin",
    "stdinOnce",
    "tty",
    "readOnly",
    "initialDelaySeconds",
    "minReadySeconds",
    "paused",
    "publishNotReadyAddresses",
    "hostPort",
    "nodePort",
    "globalDefault",
    "preserveUnknownFields",
    "deprecated",
];
/// The maps that the server leaves out when they are empty. Other empty maps, such as selectors, mean something.
const DROPPED_WHEN_EMPTY: [&str; 5] = ["nodeSelector", "limits", "requests", "matchLabels", "parameters"];

/// Tells whether the live value is one that the API server puts in place of an empty one.
pub fn is_server_default(id: &Id, path: &Path, live: &Value) -> bool {
    let default = match path.last_key().unwrap_or_default() {
        _ if !id.is_built_in() || path.starts_with(&["metadata"]) => return false,
        "clusterIP" | "clusterIPs" | "ipFamilies" | "volumeName" => return !id.has_data(),
        "type" if id.is_secret() => "Opaque",
        "type" => "ClusterIP",
        "sessionAffinity" => "None",
        "ipFamilyPolicy" => "SingleStack",
        "podManagementPolicy" => "OrderedReady",
        "apiGroup" => "rbac.authorization.k8s.io",
        _ => return false,
    };
    path.get(live).is_some_and(|value| value == default)
}

/// Returns the fields in which `live` does not have what `wanted` says, and those to which one of the `others` has
/// added something that an upgrade would remove.
pub fn suspects(id: &Id, wanted: &Value, live: &Value, others: &[FieldOwner]) -> Vec<Path> {
    let mut screen = Screen { id, found: Vec::new() };
    screen.check_field(&mut Path::default(), wanted, Some(live));
    for owner in others {
        screen.check_fields_of_others(&mut Path::default(), wanted, live, owner.fields);
    }
    screen.found
}

/// Tells whether applying this value could remove what others have put into the field. That is so for a map, a list or
/// a null. A null in place of a map such as `annotations` is the exception, since others may add to those.
fn may_be_replaced(key: &str, wanted: &Value) -> bool {
    wanted.is_object() || wanted.is_array() || (wanted.is_null() && !is_string_map(key))
}

/// The state of one walk through an object, which collects its suspects in `found`.
struct Screen<'a> {
    id: &'a Id,
    found: Vec<Path>,
}

impl Screen<'_> {
    /// Records the field at `path`, or the fields inside it, as suspects wherever `live` lacks what `wanted` says.
    fn check_field(&mut self, path: &mut Path, wanted: &Value, live: Option<&Value>) {
        let in_place = match (wanted, live.filter(|live| !live.is_null())) {
            (Value::Null, _) => true,
            (Value::Object(wanted), live)
                if !wanted.is_empty() && (live.is_some_and(Value::is_object) || self.may_vanish(path)) =>
            {
                for (key, value) in wanted {
                    path.within(Step::Key(key.as_str().into()), |path| {
                        self.check_field(path, value, live.and_then(|live| live.get(key)))
                    });
                }
                true
            }
            (Value::Object(_), Some(Value::Object(_))) => true,
            (Value::Array(wanted), Some(Value::Array(live))) => self.check_list(path, wanted, live),
            (_, None) => self.is_dropped(path, wanted),
            (_, Some(live)) => {
                live == wanted || (quantity::is_quantity_field(self.id, path) && quantity::equal(wanted, live))
            }
        };
        if !in_place {
            self.found.push(path.clone());
        }
    }

    /// Checks the items of a list, and tells whether the list itself is as wanted: its named items are in the same
    /// order, or else it has the same length.
    fn check_list(&mut self, path: &mut Path, wanted: &[Value], live: &[Value]) -> bool {
        // Others may add named items, such as a sidecar. If the list is one that an upgrade replaces as a whole,
        // `check_fields_of_others` finds them.
        if let (Some((names, _)), Some((_, positions))) = (item_names(wanted), item_names(live)) {
            for (index, name) in names.iter().enumerate() {
                let item = positions.get(name).map(|at| &live[*at]);
                path.within(Step::item(index, Some(name)), |path| self.check_field(path, &wanted[index], item));
            }
            return names.iter().filter_map(|name| positions.get(name)).is_sorted();
        }
        if wanted.len() == live.len() {
            for (index, (wanted, live)) in wanted.iter().zip(live).enumerate() {
                path.within(Step::item(index, None), |path| self.check_field(path, wanted, Some(live)));
            }
        }
        wanted.len() == live.len()
    }

    /// Tells whether the field is a map that the server leaves out when it is empty.
    fn may_vanish(&self, path: &Path) -> bool {
        path.last_key().is_some_and(|key| is_string_map(key) || DROPPED_WHEN_EMPTY.contains(&key))
    }

    /// Tells whether the server leaves out the wanted value when it stores the object, so that its absence is not
    /// drift.
    fn is_dropped(&self, path: &Path, wanted: &Value) -> bool {
        let keys = path.keys();
        let (parent, key) = match keys.as_slice() {
            [.., parent, key] => (*parent, *key),
            keys => ("", keys.first().copied().unwrap_or_default()),
        };
        let is_entry = is_string_map(parent) || DROPPED_WHEN_EMPTY.contains(&parent) || parent == "selector";
        (self.id.is_built_in() || keys.first() == Some(&"metadata"))
            && !is_entry
            && match wanted {
                Value::Array(items) => items.is_empty(),
                Value::Object(map) => map.is_empty() && self.may_vanish(path),
                Value::String(text) => text.is_empty() && key != "storageClassName",
                _ => (*wanted == false || *wanted == 0) && DROPPED_WHEN_ZERO.contains(&key),
            }
    }

    /// Records the lists and maps that another manager has changed and that an upgrade replaces as a whole, along with
    /// whatever that manager put in. `fields` is the part of that manager's field set for `path`.
    fn check_fields_of_others(&mut self, path: &mut Path, wanted: &Value, live: &Value, fields: &Value) {
        if wanted.is_null() || (owners::is_whole(fields) && !path.is_empty()) {
            if wanted != live && !self.found.iter().any(|found| found.0.starts_with(&path.0)) {
                self.found.push(path.clone());
            }
            return;
        }
        match (wanted, live) {
            (Value::Object(wanted), Value::Object(live)) => {
                for (key, wanted) in wanted.iter().filter(|(key, value)| may_be_replaced(key, value)) {
                    if let (Some(live), Some(fields)) = (live.get(key), fields.get(format!("f:{key}"))) {
                        path.within(Step::Key(key.as_str().into()), |path| {
                            self.check_fields_of_others(path, wanted, live, fields)
                        });
                    }
                }
            }
            (Value::Array(wanted), Value::Array(live)) => {
                let named = item_names(wanted).is_some() && item_names(live).is_some();
                for (index, wanted) in wanted.iter().enumerate() {
                    let step = Step::item(index, if named { wanted["name"].as_str() } else { None });
                    let item =
                        if named { live.iter().find(|item| item["name"] == wanted["name"]) } else { live.get(index) };
                    if let Some((live, fields)) = item.and_then(|item| Some((item, owners::item_fields(fields)(item)?)))
                    {
                        path.within(step, |path| self.check_fields_of_others(path, wanted, live, fields));
                    }
                }
            }
            _ => {}
        }
    }
}
