//! The user's rules file: differences to ignore, fields to keep, renew or mask, losses to allow, and releases that
//! are never skipped.

mod pattern;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::manifest::outline::{self, Node};
use crate::manifest::yaml::Error;
use crate::manifest::{Id, Path, Step, emit};
use crate::random_values::Instruction;
use pattern::Pattern;

const VERSION: &str = "1";

#[derive(Debug, Default)]
pub struct Rules {
    ignore: Vec<FieldRule>,
    keep: Vec<FieldRule>,
    renew: Vec<FieldRule>,
    mask: Vec<FieldRule>,
    always: Vec<UserRule>,
    allow: Vec<Allowance>,
}

/// A loss that one upgrade may cause. It names the deployed revision, so that a forgotten entry allows nothing later.
#[derive(Debug)]
struct Allowance {
    rule: UserRule,
    revision: u32,
    /// With no path it is about the whole object.
    path: Option<Pattern>,
}

impl Allowance {
    fn new(file: &str, rule: &Node) -> Result<Self, Error> {
        const NAMES: [&str; 7] = ["release", "namespace", "kind", "name", "revision", "path", "reason"];
        let fields = rule.fields(NAMES)?;
        if let Some(at) = fields[..5].iter().position(Option::is_none) {
            return Err(rule.error(format!("an `allow` rule needs `{}`", NAMES[at])));
        }
        let [globs @ .., Some(revision), path, reason] = fields else { unreachable!("the revision is there") };
        let pattern = |path: &Node| path.text()?.parse().map_err(|it| path.error(format!("malformed path: {it}")));
        Ok(Self {
            rule: UserRule::new(file, rule, &globs, reason)?,
            revision: revision.text()?.parse().map_err(|_| revision.error("`revision` takes a number"))?,
            path: path.map(pattern).transpose()?,
        })
    }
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
            let [version, ignore, keep, renew, mask, always, allow] =
                document.fields(["version", "ignore", "keep", "renew", "mask", "always", "allow"])?;
            if let Some(version) = version.filter(|version| !version.is_null() && version.text() != Ok(VERSION)) {
                let found = version.text()?;
                return Err(version
                    .error(format!("it has version {found}, and this release of the plugin reads version {VERSION}")));
            }
            for rule in ignore.map_or(Ok(&[][..]), Node::items)? {
                rules.ignore.push(FieldRule::new(file, rule)?);
            }
            for (name, list, parsed) in
                [("keep", keep, &mut rules.keep), ("renew", renew, &mut rules.renew), ("mask", mask, &mut rules.mask)]
            {
                for rule in list.map_or(Ok(&[][..]), Node::items)? {
                    let misplaced = || rule.error(format!("`only` is about drift, and has no meaning under `{name}`"));
                    parsed
                        .push(Some(FieldRule::new(file, rule)?).filter(|it| it.only.is_none()).ok_or_else(misplaced)?);
                }
            }
            for rule in allow.map_or(Ok(&[][..]), Node::items)? {
                rules.allow.push(Allowance::new(file, rule)?);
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

    pub fn instruction(&self, release: Option<&str>, id: &Id, path: &Path) -> Option<Instruction> {
        let names =
            |rules: &[FieldRule]| rules.iter().any(|rule| rule.matches(release, (id, path, Concern::Manifests)));
        names(&self.renew)
            .then_some(Instruction::RenewByRule)
            .or_else(|| names(&self.keep).then_some(Instruction::Keep))
    }

    /// Tells whether an `allow:` rule names the field in an upgrade from this revision. The rule's namespace is the
    /// object's, as in every other rule.
    pub fn allows(&self, release: Option<&str>, revision: u32, id: &Id, path: &Path) -> bool {
        let names = [release, Some(&id.namespace), Some(&id.kind), Some(&id.name)];
        self.allow.iter().any(|it| {
            it.revision == revision && it.rule.allows(&names) && it.path.as_ref().is_none_or(|own| own.matches(path))
        })
    }

    /// The paths that are masked in an object. Where no release is known, a rule for any release applies.
    pub fn masks(&self, release: Option<&str>, id: &Id) -> Masks<'_> {
        let names = [release, Some(&id.namespace), Some(&id.kind), Some(&id.name)];
        let applies = |rule: &&FieldRule| {
            let mut globs = rule.rule.globs.iter().zip(names);
            globs.all(|(glob, name)| glob.as_ref().zip(name).is_none_or(|(glob, name)| glob.matches(name)))
        };
        Masks(self.mask.iter().filter(applies).map(|rule| &rule.path).collect())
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

pub struct Masks<'a>(Vec<&'a Pattern>);

impl Masks<'_> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The masked scalars of the value at `path`, each with its JSON pointer in that value.
    pub fn within<'v>(&self, path: &mut Path, value: &'v Value) -> Vec<(String, &'v Value)> {
        let mut under = |step, token: String, child| {
            let found = path.within(step, |path| self.within(path, child));
            found.into_iter().map(move |(pointer, scalar)| (format!("/{token}{pointer}"), scalar))
        };
        match value {
            _ if self.is_empty() => Vec::new(),
            Value::Object(map) => map
                .iter()
                .flat_map(|(key, child)| {
                    under(Step::Key(key.as_str().into()), key.replace('~', "~0").replace('/', "~1"), child)
                })
                .collect(),
            Value::Array(items) => {
                let items = items.iter().enumerate();
                items
                    .flat_map(|(at, item)| under(Step::item(at, item["name"].as_str()), at.to_string(), item))
                    .collect()
            }
            _ => Vec::from_iter(self.0.iter().any(|mask| mask.matches(path)).then(|| (String::new(), value))),
        }
    }
}

/// Returns a rule, ready to paste under its list's name, that names this field and as little else as a rule can.
/// `more` are further keys of the rule.
pub fn entry(release: Option<&str>, id: &Id, path: &Path, more: &[(&'static str, String)]) -> String {
    let of_release = release.into_iter().flat_map(|release| [("release", release), ("namespace", &id.namespace)]);
    let quoted = |(key, text): (&'static str, &str)| (!text.is_empty()).then(|| (key, emit::inline_string(text)));
    let names = of_release.chain([("kind", &*id.kind), ("name", &id.name)]).filter_map(quoted);
    let keys = names.chain(more.iter().cloned()).chain(quoted(("path", &path.to_string())));
    let lines = Vec::from_iter(keys.map(|(key, text)| format!("{key}: {text}")));
    format!("  - {}\n", lines.join("\n    "))
}

/// Returns an `ignore:` rule for this difference, ready to paste. It names no release, so that it also serves `lint` and
/// `compare`, which know none.
pub fn ignore_rule((id, path, concern): Target) -> String {
    let mut more = Vec::new();
    match concern {
        Concern::Manifests => {}
        Concern::Drift => more.push(("only", "drift".into())),
        Concern::Missing => more.push(("only", "missing".into())),
    }
    if path.is_empty() {
        more.push(("path", emit::inline_string("**")));
    }
    format!("ignore:\n{}", entry(None, id, path, &more))
}
