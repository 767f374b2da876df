//! This module reads the user's rules file, `.nochange.yaml`, and tells which of its rules apply to a field or a
//! release. It also writes the rules that reports offer for pasting.
//!
//! The file lists differences to ignore, fields to keep, renew or mask, losses to allow, and releases that are never
//! skipped. `pattern` parses and matches the paths in those rules.

mod pattern;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::manifest::outline::{self, YamlNode};
use crate::manifest::yaml::Error;
use crate::manifest::{Id, Path, Step, emit};
use crate::random_values::Instruction;
use pattern::PathPattern;

/// The only version of the file's format that this plugin reads.
const VERSION: &str = "1";

/// The contents of a rules file, with a list for each of its top-level keys. The default has no rules.
#[derive(Debug, Default)]
pub struct Rules {
    ignore: Vec<FieldRule>,
    keep: Vec<FieldRule>,
    renew: Vec<FieldRule>,
    mask: Vec<FieldRule>,
    always: Vec<UserRule>,
    allow: Vec<Allowance>,
}

/// An `allow` rule, which names a loss that one upgrade may cause. It names the deployed revision, so that a forgotten
/// entry allows nothing later.
#[derive(Debug)]
struct Allowance {
    rule: UserRule,
    revision: u32,
    /// The fields that may be lost. `None` means the whole object.
    path: Option<PathPattern>,
}

impl Allowance {
    fn new(file: &str, rule: &YamlNode) -> Result<Self, Error> {
        const NAMES: [&str; 7] = ["release", "namespace", "kind", "name", "revision", "path", "reason"];
        let fields = rule.fields(NAMES)?;
        if let Some(at) = fields[..5].iter().position(Option::is_none) {
            return Err(rule.error(format!("an `allow` rule needs `{}`", NAMES[at])));
        }
        let [globs @ .., Some(revision), path, reason] = fields else { unreachable!("the revision is there") };
        let pattern = |path: &YamlNode| path.text()?.parse().map_err(|it| path.error(format!("malformed path: {it}")));
        Ok(Self {
            rule: UserRule::new(file, rule, &globs, reason)?,
            revision: revision.text()?.parse().map_err(|_| revision.error("`revision` takes a number"))?,
            path: path.map(pattern).transpose()?,
        })
    }
}

/// The kind of a difference, by what was compared. The `only` key limits an ignore rule to some of these kinds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Concern {
    /// The deployed manifest differs from the new one.
    Manifests,
    /// A live field differs from the chart's.
    Drift,
    /// An object of the chart is missing from the cluster.
    Missing,
}

/// A difference as an ignore rule sees it: the object, the path of the field, and the kind of difference.
pub type DifferingField<'a> = (&'a Id, &'a Path, Concern);

/// A rule that names fields, from one of the lists `ignore`, `keep`, `renew` and `mask`.
#[derive(Debug)]
struct FieldRule {
    rule: UserRule,
    path: PathPattern,
    /// The kind of difference that the rule is limited to, if any. `Drift` includes missing objects.
    only: Option<Concern>,
}

impl FieldRule {
    fn new(file: &str, rule: &YamlNode) -> Result<Self, Error> {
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

    fn matches(&self, release: Option<&str>, (id, path, concern): DifferingField) -> bool {
        let names = [release, Some(&id.namespace), Some(&id.kind), Some(&id.name)];
        let is_concerned =
            self.only.is_none_or(|only| only == concern || (only, concern) == (Concern::Drift, Concern::Missing));
        is_concerned && self.rule.matches_names(&names) && self.path.matches(path)
    }
}

/// The parts that all rules have in common: where the rule is written, why, and which names it applies to.
#[derive(Debug)]
struct UserRule {
    /// The file and the line of the rule, as `FILE:LINE`.
    place: String,
    reason: Option<String>,
    /// The patterns for the release, the namespace, the kind and the name, in that order. An absent pattern matches
    /// anything. An empty one matches no name, so that a value left blank never widens a rule.
    globs: Vec<Option<WildMatch>>,
}

impl UserRule {
    fn new(file: &str, rule: &YamlNode, globs: &[Option<&YamlNode>], reason: Option<&YamlNode>) -> Result<Self, Error> {
        let globs = globs.iter().map(|glob| glob.map(|glob| glob.text().map(WildMatch::new)).transpose());
        Ok(Self {
            place: format!("{file}:{}", rule.line),
            reason: reason.filter(|reason| !reason.is_null()).map(YamlNode::text).transpose()?.map(str::to_owned),
            globs: globs.collect::<Result<_, _>>()?,
        })
    }

    /// Tells whether each pattern matches the name in the same position. A pattern never matches an unknown name.
    fn matches_names(&self, names: &[Option<&str>]) -> bool {
        let matches = |glob: &WildMatch, name: Option<&str>| name.is_some_and(|name| glob.matches(name));
        self.globs.iter().zip(names).all(|(glob, name)| glob.as_ref().is_none_or(|glob| matches(glob, *name)))
    }

    fn place_and_reason(&self) -> String {
        match &self.reason {
            Some(reason) => format!("{}: {reason}", self.place),
            None => self.place.clone(),
        }
    }
}

impl Rules {
    /// Parses the text of a rules file. `file` is the name by which reports refer to it. An unknown key, a malformed
    /// path or an unknown version is an error.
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
            for rule in ignore.map_or(Ok(&[][..]), YamlNode::items)? {
                rules.ignore.push(FieldRule::new(file, rule)?);
            }
            for (name, list, parsed) in
                [("keep", keep, &mut rules.keep), ("renew", renew, &mut rules.renew), ("mask", mask, &mut rules.mask)]
            {
                for rule in list.map_or(Ok(&[][..]), YamlNode::items)? {
                    let field_rule = FieldRule::new(file, rule)?;
                    if field_rule.only.is_some() {
                        return Err(rule.error(format!("`only` is about drift, and has no meaning under `{name}`")));
                    }
                    parsed.push(field_rule);
                }
            }
            for rule in allow.map_or(Ok(&[][..]), YamlNode::items)? {
                rules.allow.push(Allowance::new(file, rule)?);
            }
            for rule in always.map_or(Ok(&[][..]), YamlNode::items)? {
                let [globs @ .., reason] = rule.fields(["release", "namespace", "reason"])?;
                if globs.iter().all(Option::is_none) {
                    return Err(rule.error("an `always` rule needs `release` or `namespace`"));
                }
                rules.always.push(UserRule::new(file, rule, &globs, reason)?);
            }
        }
        Ok(rules)
    }

    /// Returns the file, line and reason of the first rule that ignores this difference, if one does.
    pub fn ignoring(&self, release: Option<&str>, field: DifferingField) -> Option<String> {
        self.ignore.iter().find(|rule| rule.matches(release, field)).map(|found| found.rule.place_and_reason())
    }

    /// Returns the instruction to renew or to keep the generated value in this field, or `None` if no rule names it. A
    /// `renew` rule wins over a `keep` rule.
    pub fn instruction(&self, release: Option<&str>, id: &Id, path: &Path) -> Option<Instruction> {
        let names_field =
            |rules: &[FieldRule]| rules.iter().any(|rule| rule.matches(release, (id, path, Concern::Manifests)));
        if names_field(&self.renew) {
            Some(Instruction::RenewByRule)
        } else if names_field(&self.keep) {
            Some(Instruction::Keep)
        } else {
            None
        }
    }

    /// Tells whether an `allow:` rule names the field in an upgrade from this revision. The rule's namespace is the
    /// object's, as in every other rule.
    pub fn allows(&self, release: Option<&str>, revision: u32, id: &Id, path: &Path) -> bool {
        let names = [release, Some(&id.namespace), Some(&id.kind), Some(&id.name)];
        self.allow.iter().any(|allowance| {
            allowance.revision == revision
                && allowance.rule.matches_names(&names)
                && allowance.path.as_ref().is_none_or(|own| own.matches(path))
        })
    }

    /// Returns the paths that `mask` rules hide in an object. If the release is not known, the rules for every release
    /// apply.
    pub fn masks(&self, release: Option<&str>, id: &Id) -> Masks<'_> {
        let names = [release, Some(&id.namespace), Some(&id.kind), Some(&id.name)];
        let applies = |rule: &&FieldRule| {
            let mut globs = rule.rule.globs.iter().zip(names);
            globs.all(|(glob, name)| glob.as_ref().zip(name).is_none_or(|(glob, name)| glob.matches(name)))
        };
        Masks(self.mask.iter().filter(applies).map(|rule| &rule.path).collect())
    }

    /// Returns the file, line and reason of the first rule that forbids skipping this release, if one does.
    pub fn always(&self, release: &str, namespace: &str) -> Option<String> {
        self.always
            .iter()
            .find(|rule| rule.matches_names(&[Some(release), Some(namespace)]))
            .map(UserRule::place_and_reason)
    }

    /// Returns the file and line of each ignore rule that matches none of these differences.
    pub fn unused(&self, release: Option<&str>, fields: &[DifferingField]) -> Vec<String> {
        let unused = self.ignore.iter().filter(|rule| !fields.iter().any(|field| rule.matches(release, *field)));
        unused.map(|unused| unused.rule.place.clone()).collect()
    }
}

/// The paths in one object whose values the user's `mask` rules hide.
pub struct Masks<'a>(Vec<&'a PathPattern>);

impl Masks<'_> {
    /// Tells whether no `mask` rule applies to the object.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the masked scalars inside `value`, each with its JSON pointer relative to `value`. `path` says where
    /// `value` is in the object, and is the same again when the call returns.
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
            _ if self.0.iter().any(|mask| mask.matches(path)) => vec![(String::new(), value)],
            _ => Vec::new(),
        }
    }
}

/// Returns the YAML of a rule that names this field and as little else as a rule can, ready to paste under the name of
/// its list. `more` holds further keys of the rule, with their values as YAML.
pub fn entry(release: Option<&str>, id: &Id, path: &Path, more: &[(&'static str, String)]) -> String {
    let of_release = release.into_iter().flat_map(|release| [("release", release), ("namespace", &id.namespace)]);
    let quoted = |(key, text): (&'static str, &str)| (!text.is_empty()).then(|| (key, emit::inline_string(text)));
    let names = of_release.chain([("kind", &*id.kind), ("name", &id.name)]).filter_map(quoted);
    let keys = names.chain(more.iter().cloned()).chain(quoted(("path", &path.to_string())));
    let lines = Vec::from_iter(keys.map(|(key, text)| format!("{key}: {text}")));
    format!("  - {}\n", lines.join("\n    "))
}

/// Returns an `ignore:` rule for this difference, ready to paste. The rule names no release, so that it also works for
/// `lint` and `compare`, which know none.
pub fn ignore_rule((id, path, concern): DifferingField) -> String {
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
