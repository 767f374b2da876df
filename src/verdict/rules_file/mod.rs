//! The user's rules file: differences to ignore, fields to keep or to renew, and releases that are never skipped.

mod pattern;

use wildmatch::WildMatch;

use crate::draws::Wish;
use crate::manifest::outline::{self, Node};
use crate::manifest::yaml::Error;
use crate::manifest::{Id, Path, emit};
use pattern::Pattern;

const VERSION: &str = "1";

#[derive(Debug, Default)]
pub struct Rules {
    ignore: Vec<FieldRule>,
    keep: Vec<FieldRule>,
    renew: Vec<FieldRule>,
    always: Vec<UserRule>,
}

/// What a difference is between.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Concern {
    Manifests,
    /// A live field and the chart's.
    Drift,
    /// An object that the cluster lacks, and the chart's.
    Missing,
}

pub type Target<'a> = (&'a Id, &'a Path, Concern);

#[derive(Debug)]
struct FieldRule {
    rule: UserRule,
    path: Pattern,
    only: Option<Concern>,
}

impl FieldRule {
    fn new(file: &str, rule: &Node) -> Result<Self, Error> {
        let [globs @ .., path, only, reason] =
            rule.fields(["release", "namespace", "kind", "name", "path", "only", "reason"])?;
        let path = path.ok_or_else(|| rule.error("missing field `path`"))?;
        let pattern = path.text()?.parse().map_err(|problem| path.error(format!("malformed path: {problem}")))?;
        let only = only.map(|only| match only.text()? {
            "drift" => Ok(Concern::Drift),
            "missing" => Ok(Concern::Missing),
            _ => Err(only.error("`only` takes `drift` or `missing`")),
        });
        Ok(Self { rule: UserRule::new(file, rule, &globs, reason)?, path: pattern, only: only.transpose()? })
    }

    fn matches(&self, release: Option<&str>, (id, path, concern): Target) -> bool {
        let names = [release, Some(&id.namespace), Some(&id.kind), Some(&id.name)];
        let is_concerned =
            self.only.is_none_or(|only| only == concern || (only, concern) == (Concern::Drift, Concern::Missing));
        is_concerned && self.rule.allows(&names) && self.path.matches(path)
    }
}

#[derive(Debug)]
struct UserRule {
    /// The file and the line.
    place: String,
    reason: Option<String>,
    /// For the release, the namespace, the kind and the name. An absent one matches anything.
    /// An empty one matches nothing, so that a blank never widens a rule.
    globs: Vec<Option<WildMatch>>,
}

impl UserRule {
    fn new(file: &str, rule: &Node, globs: &[Option<&Node>], reason: Option<&Node>) -> Result<Self, Error> {
        let globs = globs.iter().map(|glob| glob.map(|glob| glob.text().map(WildMatch::new)).transpose());
        Ok(Self {
            place: format!("{file}:{}", rule.line),
            reason: reason.filter(|reason| !reason.is_null()).map(Node::text).transpose()?.map(str::to_owned),
            globs: globs.collect::<Result<_, _>>()?,
        })
    }

    fn allows(&self, names: &[Option<&str>]) -> bool {
        let allows = |glob: &WildMatch, name: Option<&str>| name.is_some_and(|name| glob.matches(name));
        self.globs.iter().zip(names).all(|(glob, name)| glob.as_ref().is_none_or(|glob| allows(glob, *name)))
    }

    fn cited(&self) -> String {
        self.reason.iter().fold(self.place.clone(), |place, reason| format!("{place}: {reason}"))
    }
}

impl Rules {
    pub fn parse(file: &str, text: &str) -> Result<Self, Error> {
        let mut rules = Self::default();
        for document in outline::documents(text)?.iter().filter(|document| !document.is_null()) {
            let [version, ignore, keep, renew, always] =
                document.fields(["version", "ignore", "keep", "renew", "always"])?;
            if let Some(version) = version.filter(|version| !version.is_null() && version.text() != Ok(VERSION)) {
                let found = version.text()?;
                return Err(version
                    .error(format!("it has version {found}, and this release of the plugin reads version {VERSION}")));
            }
            for rule in ignore.map_or(Ok(&[][..]), Node::items)? {
                rules.ignore.push(FieldRule::new(file, rule)?);
            }
            for (name, list, parsed) in [("keep", keep, &mut rules.keep), ("renew", renew, &mut rules.renew)] {
                for rule in list.map_or(Ok(&[][..]), Node::items)? {
                    let misplaced = || rule.error(format!("`only` is about drift, and has no meaning under `{name}`"));
                    parsed
                        .push(Some(FieldRule::new(file, rule)?).filter(|it| it.only.is_none()).ok_or_else(misplaced)?);
                }
            }
            for rule in always.map_or(Ok(&[][..]), Node::items)? {
                let [globs @ .., reason] = rule.fields(["release", "namespace", "reason"])?;
                if globs.iter().all(Option::is_none) {
                    return Err(rule.error("an `always` rule needs `release` or `namespace`"));
                }
                rules.always.push(UserRule::new(file, rule, &globs, reason)?);
            }
        }
        Ok(rules)
    }

    /// The place and reason of the first rule that ignores this field.
    pub fn ignoring(&self, release: Option<&str>, target: Target) -> Option<String> {
        self.ignore.iter().find(|rule| rule.matches(release, target)).map(|found| found.rule.cited())
    }

    pub fn wish(&self, release: Option<&str>, id: &Id, path: &Path) -> Option<Wish> {
        let names =
            |rules: &[FieldRule]| rules.iter().any(|rule| rule.matches(release, (id, path, Concern::Manifests)));
        names(&self.renew).then_some(Wish::RenewByRule).or_else(|| names(&self.keep).then_some(Wish::Keep))
    }

    /// The place and reason of a rule that forbids skipping this release.
    pub fn always(&self, release: &str, namespace: &str) -> Option<String> {
        self.always.iter().find(|rule| rule.allows(&[Some(release), Some(namespace)])).map(UserRule::cited)
    }

    /// The places of the ignore rules that match none of these fields.
    pub fn unused(&self, release: Option<&str>, fields: &[Target]) -> Vec<String> {
        let unused = self.ignore.iter().filter(|rule| !fields.iter().any(|field| rule.matches(release, *field)));
        unused.map(|unused| unused.rule.place.clone()).collect()
    }
}

/// A rule for this list, ready to paste, that names this field and as little else as a rule can.
pub fn suggestion(list: &str, (id, path, concern): Target) -> String {
    let only = match concern {
        Concern::Manifests => "",
        Concern::Drift => "    only: drift\n",
        Concern::Missing => "    only: missing\n",
    };
    let path = if path.is_empty() { "**".to_owned() } else { path.to_string() };
    let [kind, name, path] = [&id.kind, &id.name, &path].map(|text| emit::inline_string(text));
    format!("{list}:\n  - kind: {kind}\n    name: {name}\n{only}    path: {path}\n")
}
