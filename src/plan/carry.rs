//! Carrying a controller's live values through an upgrade, and reading the chart's own back from the record.

use serde_json::{Value, json};

use super::edit::{self, Edit};
use crate::manifest::{Id, Manifest, Object, Path, Role, Step};
use crate::verdict::{Assessment, left_to_controllers, will_be_targeted};

/// Starts a comment in the stored manifest. The object, the field and the chart's value follow as JSON.
const RECORD: &str = "# helm nochange carried the live value in place of ";

#[derive(Clone, Default)]
pub struct ControllerFields {
    pub edits: Vec<Edit>,
    /// The fields of controllers that the upgrade sets back all the same.
    pub overwritten: Vec<(Id, Path, WhySetBack)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WhySetBack {
    NotKeeping,
    /// The release's record would hold it.
    SecretData,
    NoController,
}

impl ControllerFields {
    pub fn of(assessment: &Assessment, keeps: bool) -> Self {
        let (facts, mut carried) = (&assessment.facts, Self::default());
        let sides = assessment.changes.iter().filter_map(|change| change.pair.both());
        for (old, new) in sides.filter(|(_, new)| new.role() == Role::Resource) {
            for (path, live) in left_to_controllers(facts, old) {
                let (before, tree) = (old.stored_tree(), new.stored_tree());
                // Only its content tells an item with no name from another in its place.
                let unnamed = path.0.iter().position(|step| matches!(step, Step::Item { name: None, .. }));
                let whole = Path(path.0[..unnamed.map_or(path.0.len(), |at| at + 1)].to_vec());
                let Some(own) = path.get(&tree).filter(|_| whole.get(&before) == whole.get(&tree)) else { continue };
                let why = match path.keys()[..] {
                    ["data", ..] if new.id.is_secret() => WhySetBack::SecretData,
                    ["spec", "replicas"] if !will_be_targeted(&new.id, facts) => WhySetBack::NoController,
                    ["rules"] if new.id.kind == "ClusterRole" && tree["aggregationRule"].is_null() => {
                        WhySetBack::NoController
                    }
                    _ if !keeps => WhySetBack::NotKeeping,
                    _ => {
                        let comments =
                            vec![format!("{RECORD}{}", json!([new.id.to_string(), steps(&path, &tree), own]))];
                        carried.edits.push(Edit { comments, ..Edit::new(new, path, own.clone(), live) });
                        continue;
                    }
                };
                carried.overwritten.push((new.id.clone(), path, why));
            }
        }
        carried
    }
}

fn steps(path: &Path, tree: &Value) -> Vec<Value> {
    let mut parent = tree;
    let written = |step: &Step| {
        let position = parent.as_array().and_then(|items| step.position(items));
        parent = step.get(parent).unwrap_or(&Value::Null);
        step.key().map_or(position.into(), Value::from)
    };
    path.0.iter().map(written).collect()
}

/// A stored manifest with the chart's own values in place of the carried ones.
pub fn undone(stored: Manifest) -> Manifest {
    let undo = |object: &Object, record: &str| {
        let (name, steps, own): (String, Vec<Value>, Value) = serde_json::from_str(record).ok()?;
        let step = |it: &Value| match it.as_str() {
            Some(key) => Some(Step::Key(key.into())),
            None => Some(Step::item(it.as_u64()? as usize, None)),
        };
        let path = Path(steps.iter().map(step).collect::<Option<_>>()?);
        let live = path.get(&object.tree()).filter(|_| name == object.id.to_string())?.clone();
        let others =
            object.document.lines().filter(|line| line.starts_with("# helm nochange") && !line.starts_with(RECORD));
        Some(Edit { comments: others.map(str::to_owned).collect(), ..Edit::new(object, path, live, own) })
    };
    let edits = stored.objects.iter().flat_map(|object| {
        let records = object.document.lines().take_while(|line| line.starts_with('#'));
        records.filter_map(move |line| undo(object, line.strip_prefix(RECORD)?))
    });
    match Vec::from_iter(edits) {
        edits if edits.is_empty() => stored,
        edits => edit::applied(&stored, &edits),
    }
}
