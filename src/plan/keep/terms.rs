//! What is asked of keeping, and what becomes of a field.

use std::collections::BTreeSet;
use std::str::FromStr;

use crate::manifest::{Id, Object, Path, Role};
use crate::mask::names_a_secret;
use crate::verdict::draws::{Draws, Place};
use crate::verdict::facts::{Facts, RenderedBy};

/// A Secret, another object or one key of it, whose generated values the user wants drawn anew.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
#[display("{kind}/{name}{}", key.as_ref().map(|key| format!(":{key}")).unwrap_or_default())]
pub struct Renew {
    kind: String,
    name: String,
    key: Option<String>,
}

impl FromStr for Renew {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (_, kind, name, key) = lazy_regex::regex_captures!(r"^(\w+)/([^:/]+)(?::(.+))?$", text)
            .ok_or("write KIND/NAME or KIND/NAME:KEY")?;
        Ok(Self { kind: kind.into(), name: name.into(), key: Some(key.into()).filter(|_| !key.is_empty()) })
    }
}

impl Renew {
    pub fn names(&self, id: &Id, path: &Path) -> bool {
        id.kind.eq_ignore_ascii_case(&self.kind)
            && id.name == self.name
            && self.key.as_deref().is_none_or(|key| path.last_key() == Some(key) || path.to_string() == key)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Hooks {
    /// As on Helm 4.
    ReachPostRenderers,
    StayAsRendered,
}

impl Hooks {
    pub fn of(facts: &Facts) -> Self {
        // Only Helm 4 names an apply method.
        let is_helm_4 = facts.rendered.as_ref().is_some_and(|rendered| rendered.apply_method.is_some());
        if is_helm_4 { Self::ReachPostRenderers } else { Self::StayAsRendered }
    }
}

pub struct Wishes<'a> {
    pub renew: &'a [Renew],
    pub hooks: Hooks,
}

/// Whether the value in this place is to be kept. Without a chart, only the user can say that it is generated.
pub fn is_wanted(facts: &Facts, place: &Place, draws: &Draws) -> bool {
    let object = &facts.new.objects[place.position];
    match facts.is_rendered_by(RenderedBy::Caller) {
        true => facts.policy.rules.keeps(facts.release_name(), &object.id, &place.path),
        false => is_meant_to_last(object, place, draws),
    }
}

#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum Renewal {
    #[display("--renew names it, or a value that belongs with it")]
    Asked,
    #[display("{_0}")]
    Forced(String),
}

/// A field with a generated value that is deployed. One that holds several values can be both kept and renewed.
#[derive(Debug, Clone, PartialEq)]
pub struct Fate {
    pub id: Id,
    pub path: Path,
    /// `None` if it is kept.
    pub renewal: Option<Renewal>,
}

/// Whether a value in this place is there to last. One in a label, an annotation or a pod's plain variable is there
/// to move, as a chart's way of restarting pods.
pub fn is_meant_to_last(object: &Object, place: &Place, draws: &Draws) -> bool {
    let keys = place.path.keys();
    if object.role() == Role::Test || object.runs_at_install_only() {
        return false;
    }
    if object.id.is_data(&place.path) {
        return true;
    }
    let is_in_pod = keys.iter().any(|key| matches!(*key, "containers" | "initContainers" | "volumes"));
    let names_it = || {
        let words = format!("{} {}", place.path, place.pattern.fixed_text());
        words.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).any(names_a_secret)
    };
    let drawn: BTreeSet<usize> = place.pattern.draws().into_iter().collect();
    !keys.iter().any(|key| key.ends_with("etadata") || matches!(*key, "annotations" | "labels" | "podAnnotations"))
        && !drawn.iter().all(|draw| draws.draws[*draw].is_time())
        && (!is_in_pod || names_it())
}
