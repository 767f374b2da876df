//! Holds the cluster against the twin's render. Only a version label and a checksum may stay behind.

use std::collections::BTreeSet;

use super::judge_draws::{Draws, Seen};
use super::objects::{Field, Objects};

/// The first field in which they differ.
pub fn difference(twin: &Objects, seen: &Seen, draws: &Draws) -> Option<String> {
    let fields: BTreeSet<&Field> = twin.keys().chain(seen.after.keys()).collect();
    let field =
        fields.into_iter().find(|field| twin.get(field) != seen.after.get(field) && !is_excused(field, seen, draws))?;
    Some(format!("{field} is {:?}, and the twin's is {:?}", seen.after.get(field), twin.get(field)))
}

/// Whether the upgrade left all as it was, but for version labels and checksums over files of the release.
pub fn changed_nothing(seen: &Seen) -> bool {
    let matters = |field: &Field| !is_version_label(field) && !is_file_checksum(field);
    agree(&seen.before, &seen.after, matters)
}

fn is_excused(field: &Field, seen: &Seen, draws: &Draws) -> bool {
    let Some(value) = seen.after.get(field) else { return false };
    let stayed = seen.installed.get(field) == Some(value);
    if is_version_label(field) {
        return stayed && (seen.was_skipped || field.path.starts_with("spec.template."));
    }
    if !is_file_checksum(field) {
        return false;
    }
    let part = field.object.trim_start_matches("Deployment/").trim_end_matches("-server");
    let covered = [format!("Secret/{part}"), format!("ConfigMap/{part}"), format!("Deployment/{part}-worker")];
    if stayed {
        let matters = |field: &Field| covered.contains(&field.object) && !is_version_label(field);
        agree(&seen.installed, &seen.after, matters) || agree(&seen.before, &seen.after, matters)
    } else {
        // Where Helm runs untouched, the checksum is of a second draw that nobody sees.
        covered.iter().any(|object| draws.redrawn.contains(object))
    }
}

fn agree(one: &Objects, other: &Objects, matters: impl Fn(&Field) -> bool) -> bool {
    one.keys().chain(other.keys()).all(|field| !matters(field) || one.get(field) == other.get(field))
}

fn is_version_label(field: &Field) -> bool {
    field.path.ends_with("labels.helm.sh/chart")
}

fn is_file_checksum(field: &Field) -> bool {
    field.path.ends_with("annotations.checksum/file")
}
