//! This module finds the fields of a live object that the manifest lacks, and that the upgrade would remove. Most extra
//! fields survive an upgrade and are not drift, but these are.

use serde_json::Value;

use super::owners::{self, FieldOwner};
use crate::manifest::diff::{ItemMatching, differences, item_names};
use crate::manifest::patch::clears_other_keys;
use crate::manifest::{Id, Path, Step};

/// Returns the fields that Helm applied before and that the manifest lacks, as after an upgrade that was killed.
/// Server-side apply removes those.
pub fn of_helm(wanted: &Value, live: &Value) -> Vec<Path> {
    let mut found = Vec::new();
    if let Some(fields) = owners::applied_by_helm(live) {
        collect_unwanted(&mut Path::default(), Some(wanted), live, fields, &mut found);
    }
    found.retain(|path| !path.starts_with(&["status"]));
    found
}

/// Adds to `found` the fields at or under `path` that are in Helm's field set `fields`, but not in `wanted`.
fn collect_unwanted(path: &mut Path, wanted: Option<&Value>, live: &Value, fields: &Value, found: &mut Vec<Path>) {
    let Some(wanted) = wanted else {
        found.push(path.clone());
        return;
    };
    if owners::is_whole(fields) {
        // Helm owns this value as a whole, so the field set does not show who added what the manifest lacks. It may be
        // the server's default, except in selectors and tolerations, which have none.
        let has_no_defaults = path.last_key().is_some_and(|key| key.ends_with("elector") || key == "tolerations");
        let has_more = || differences(wanted, live, ItemMatching::ByPosition).iter().any(|it| it.old.is_none());
        let is_filled = wanted.is_null() && !live.is_null() && !owners::is_whole(live);
        if has_no_defaults && (is_filled || has_more()) {
            found.push(path.clone());
        }
        return;
    }
    for (key, live) in live.as_object().into_iter().flatten() {
        if let Some(fields) = fields.get(format!("f:{key}")) {
            path.within(Step::Key(key.as_str().into()), |path| {
                collect_unwanted(path, wanted.get(key), live, fields, found)
            });
        }
    }
    let Some(items) = live.as_array() else { return };
    let (is_named, fields_of) = (item_names(items).is_some(), owners::item_fields(fields));
    let wanted = Vec::from_iter(wanted.as_array().into_iter().flatten().filter_map(|it| Some((it, fields_of(it)?))));
    for (index, live) in items.iter().enumerate() {
        let Some(fields_of_item) = fields_of(live) else { continue };
        let wanted = wanted.iter().find(|(_, fields)| std::ptr::eq(*fields, fields_of_item)).map(|(item, _)| *item);
        let step = Step::item(index, if is_named { live["name"].as_str() } else { None });
        path.within(step, |path| collect_unwanted(path, wanted, live, fields_of_item, found));
    }
}

/// Returns the keys that others added beside the chart's, and that client-side apply would clear. It does so only in
/// the few maps that hold one of several alternatives, such as a Deployment's `strategy` or a volume.
pub fn of_others(id: &Id, wanted: &Value, live: &Value, others: &[FieldOwner]) -> Vec<Path> {
    let mut found = Vec::new();
    if !others.is_empty() {
        for difference in differences(wanted, live, ItemMatching::ByName).into_iter().filter(|it| it.old.is_none()) {
            let (path, parent) = (&difference.path, Path(difference.path.0[..difference.path.0.len() - 1].to_vec()));
            let is_cleared = clears_other_keys(id, &parent.keys()) && !parent.get(wanted).is_some_and(owners::is_whole);
            if is_cleared && others.iter().any(|owner| owner.owns(live, path)) {
                found.push(difference.path);
            }
        }
    }
    found
}
