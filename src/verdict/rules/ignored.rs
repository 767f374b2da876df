//! The rule `ignored`: what the user's rules file names.

use crate::manifest::{Id, Path};
use crate::verdict::case::{Case, ChangedField};
use crate::verdict::rules_file::Concern;
use crate::verdict::ruling::{Excuse, Ruling};

pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    at(case, &field.new.id, field.path(), Concern::Manifests)
}

pub fn at(case: &Case, id: &Id, path: &Path, concern: Concern) -> Option<Ruling> {
    let cited = case.facts.policy.rules.ignoring(case.facts.release_name(), (id, path, concern))?;
    Some(Ruling::Excused(Excuse::Ignored(cited)))
}
