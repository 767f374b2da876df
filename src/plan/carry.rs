//! This module carries the values that controllers have set, such as an autoscaler's replicas, through an upgrade.
//!
//! The upgrade applies the live value in place of the chart's. A comment in the stored manifest records the chart's own
//! value, so that the next check can put it back and still see whether the chart changes it.

use serde_json::{Value, json};

use super::edit::{self, Edit};
use crate::manifest::{Id, Manifest, Object, Path, Role, Step};
use crate::verdict::{Assessment, left_to_controllers, will_be_targeted};

/// The start of the comment that records a carried field in the stored manifest. The object, the field and the chart's
/// value follow as JSON.
const COMMENT_PREFIX: &str = "# helm nochange carried the live value in place of ";

/// What an upgrade does to the fields that controllers have set in the live objects.
#[derive(Clone, Default)]
pub struct ControllerFields {
    /// The edits that each put a controller's live value in place of the chart's.
    pub edits: Vec<Edit>,
    /// The fields that the upgrade sets back to the chart's value although a controller has set them.
    pub overwritten: Vec<(Id, Path, WhySetBack)>,
}

/// The reason why a controller's value is not carried through the upgrade.
#[derive(Clone, Copy, PartialEq)]
pub enum WhySetBack {
    /// Keeping is turned off, as by `--keep=false`.
    NotKeeping,
    /// The field is in a Secret's data, and carrying it would copy the secret into the release's record.
    SecretData,
    /// No autoscaler will manage the replicas after the upgrade, or the ClusterRole has no `aggregationRule`.
    NoController,
}

impl ControllerFields {
    /// Decides for each field that a controller has set whether it is carried or set back. Nothing is carried unless
    /// `keeps` is set.
    ///
    /// A field that the chart itself changes is in neither list, because that change is meant.
    pub fn of(assessment: &Assessment, keeps: bool) -> Self {
        let (facts, mut carried) = (&assessment.facts, Self::default());
        let sides = assessment.changes.iter().filter_map(|change| change.pair.both());
        for (old, new) in sides.filter(|(_, new)| new.role() == Role::Resource) {
            for (path, live) in left_to_controllers(facts, old) {
                let (old_tree, tree) = (old.stored_tree(), new.stored_tree());
                // A list item with no name can be told from another in its position only by its content. So if the path
                // goes through such an item, the whole item has to be unchanged.
                let unnamed = path.0.iter().position(|step| matches!(step, Step::Item { name: None, .. }));
                let compared = Path(path.0[..unnamed.map_or(path.0.len(), |at| at + 1)].to_vec());
                if compared.get(&old_tree) != compared.get(&tree) {
                    continue;
                }
                let Some(chart_value) = path.get(&tree) else { continue };
                let why = match path.keys()[..] {
                    ["data", ..] if new.id.is_secret() => WhySetBack::SecretData,
                    ["spec", "replicas"] if !will_be_targeted(&new.id, facts) => WhySetBack::NoController,
                    ["rules"] if new.id.kind == "ClusterRole" && tree["aggregationRule"].is_null() => {
                        WhySetBack::NoController
                    }
                    _ if !keeps => WhySetBack::NotKeeping,
                    _ => {
                        let comments = vec![format!(
                            "{COMMENT_PREFIX}{}",
                            json!([new.id.to_string(), steps_as_json(&path, &tree), chart_value])
                        )];
                        carried.edits.push(Edit { comments, ..Edit::new(new, path, chart_value.clone(), live) });
                        continue;
                    }
                };
                carried.overwritten.push((new.id.clone(), path, why));
            }
        }
        carried
    }
}

/// Returns the path in the form that the comment stores: a string for each key, and a position in `tree` for each list
/// item.
fn steps_as_json(path: &Path, tree: &Value) -> Vec<Value> {
    let mut parent = tree;
    let as_json = |step: &Step| {
        let position = parent.as_array().and_then(|items| step.position(items));
        parent = step.get(parent).unwrap_or(&Value::Null);
        step.key().map_or(position.into(), Value::from)
    };
    path.0.iter().map(as_json).collect()
}

/// Returns a stored manifest with the chart's own values in place of the carried ones, as its comments record them.
pub fn undone(stored: Manifest) -> Manifest {
    let undo = |object: &Object, record: &str| {
        let (name, steps, chart_value): (String, Vec<Value>, Value) = serde_json::from_str(record).ok()?;
        let step = |it: &Value| match it.as_str() {
            Some(key) => Some(Step::Key(key.into())),
            None => Some(Step::item(it.as_u64()? as usize, None)),
        };
        let path = Path(steps.iter().map(step).collect::<Option<_>>()?);
        if name != object.id.to_string() {
            return None;
        }
        let live = path.get(&object.tree())?.clone();
        // An edited document loses its comments, so the plugin's other comments are written again.
        let other_comments = object
            .document
            .lines()
            .filter(|line| line.starts_with("# helm nochange") && !line.starts_with(COMMENT_PREFIX));
        Some(Edit {
            comments: other_comments.map(str::to_owned).collect(),
            ..Edit::new(object, path, live, chart_value)
        })
    };
    let edits = stored.objects.iter().flat_map(|object| {
        let records = object.document.lines().take_while(|line| line.starts_with('#'));
        records.filter_map(move |line| undo(object, line.strip_prefix(COMMENT_PREFIX)?))
    });
    let edits = Vec::from_iter(edits);
    if edits.is_empty() { stored } else { edit::applied(&stored, &edits) }
}
