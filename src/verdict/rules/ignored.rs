//! This module is the rule `ignored`, which excuses the differences that the user's rules file names under `ignore`.

use crate::manifest::{Id, Path};
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::rules_file::Concern;
use crate::verdict::ruling::{Excuse, Ruling};

/// Excuses a changed field if one of the user's ignore rules names it.
pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    at(case, &field.new.id, field.path(), Concern::Manifests)
}

/// Excuses a difference of any kind at `path`, if an ignore rule names it. An empty path means the whole object.
pub fn at(case: &Case, id: &Id, path: &Path, concern: Concern) -> Option<Ruling> {
    let cited = case.facts.policy.rules.ignoring(case.facts.release_name(), (id, path, concern))?;
    Some(Ruling::Excused(Excuse::Ignored(cited)))
}
