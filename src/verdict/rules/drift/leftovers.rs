//! Fields of a live object that the manifest lacks, and that the upgrade would remove all the same.

use serde_json::Value;

use super::owners::{self, Owner};
use crate::manifest::diff::{ItemMatching, differences, item_names};
use crate::manifest::patch::clears_other_keys;
use crate::manifest::{Id, Path, Step};

/// Server-side apply removes what Helm applied before, as in an upgrade that was killed.
pub fn of_helm(wanted: &Value, live: &Value) -> Vec<Path> {
    let mut found = Vec::new();
    if let Some(fields) = owners::applied_by_helm(live) {
        unwanted(&mut Path::default(), Some(wanted), live, fields, &mut found);
    }
    found.retain(|path| !path.starts_with(&["status"]));
    found
}

fn unwanted(path: &mut Path, wanted: Option<&Value>, live: &Value, fields: &Value, found: &mut Vec<Path>) {
    let Some(wanted) = wanted else { return found.push(path.clone()) };
    if owners::is_whole(fields) {
        // In other values that are one piece, what the manifest lacks may be the server's default.
        let has_no_defaults = path.last_key().is_some_and(|key| key.ends_with("elector") || key == "tolerations");
        let has_more = || differences(wanted, live, ItemMatching::ByPosition).iter().any(|it| it.old.is_none());
        let is_filled = wanted.is_null() && !live.is_null() && !owners::is_whole(live);
        return found.extend((has_no_defaults && (is_filled || has_more())).then(|| path.clone()));
    }
    for (key, live) in live.as_object().into_iter().flatten() {
        if let Some(fields) = fields.get(format!("f:{key}")) {
            path.within(Step::Key(key.as_str().into()), |path| unwanted(path, wanted.get(key), live, fields, found));
        }
    }
    let Some(items) = live.as_array() else { return };
    let (is_named, fields_of) = (item_names(items).is_some(), owners::item_fields(fields));
    let wanted = Vec::from_iter(wanted.as_array().into_iter().flatten().filter_map(|it| Some((it, fields_of(it)?))));
    for (index, live) in items.iter().enumerate() {
        let Some(own) = fields_of(live) else { continue };
        let wanted = wanted.iter().find(|(_, fields)| std::ptr::eq(*fields, own)).map(|(item, _)| *item);
        let step = Step::item(index, live["name"].as_str().filter(|_| is_named));
        path.within(step, |path| unwanted(path, wanted, live, own, found));
    }
}

/// Client-side apply clears what others added beside the chart's keys, in the few maps that are a choice of one.
pub fn of_others(id: &Id, wanted: &Value, live: &Value, others: &[Owner]) -> Vec<Path> {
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
