//! The user's own rules: the rule `ignored`, and releases that are never skipped.

mod pattern;

use std::cell::Cell;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer};
use wildmatch::WildMatch;

use crate::manifest::{Id, Path, emit, yaml};
use pattern::Pattern;

const VERSION: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Syntax(#[from] yaml::Error),
    #[error(transparent)]
    Form(#[from] yaml_serde::Error),
    #[error("it has version {0}, and this release of the plugin reads version {VERSION}")]
    Version(u32),
    #[error("line {0}: an `always` rule needs `release` or `namespace`")]
    AlwaysWhat(usize),
}

#[derive(Default, serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `ignore` and `always`")]
struct File {
    version: Option<u32>,
    ignore: Option<Vec<Ignore>>,
    always: Option<Vec<Always>>,
}

#[derive(Debug, serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rule such as `path: spec.replicas`")]
struct Ignore {
    #[serde(default)]
    release: Glob,
    #[serde(default)]
    namespace: Glob,
    #[serde(default)]
    kind: Glob,
    #[serde(default)]
    name: Glob,
    path: Pattern,
    reason: Option<String>,
    #[serde(skip)]
    used: Cell<bool>,
}

#[derive(Debug, serde::Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rule such as `release: web`")]
struct Always {
    #[serde(default)]
    release: Glob,
    #[serde(default)]
    namespace: Glob,
    reason: Option<String>,
}

/// An absent glob matches anything. An empty one matches nothing, so that a blank never widens a rule.
#[derive(Debug, Default)]
struct Glob(Option<WildMatch>);

impl Glob {
    fn allows(&self, text: Option<&str>) -> bool {
        self.0.as_ref().is_none_or(|glob| text.is_some_and(|text| glob.matches(text)))
    }
}

impl<'de> Deserialize<'de> for Glob {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Self(Some(WildMatch::new(&String::deserialize(input)?))))
    }
}

impl<'de> Deserialize<'de> for Pattern {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // Only an error raised in a visitor gets the line of the value itself.
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Pattern;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a path such as spec.replicas")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Pattern, E> {
                text.parse().map_err(|problem| E::custom(format!("malformed path: {problem}")))
            }
        }
        input.deserialize_str(Visitor)
    }
}

#[derive(Debug, Default)]
pub struct Rules {
    file: String,
    ignore: Vec<(usize, Ignore)>,
    always: Vec<(usize, Always)>,
}

impl Rules {
    pub fn parse(file: &str, text: &str) -> Result<Self, Error> {
        // These come first, as they also refuse nesting that would stall the next parser.
        let (ignore_lines, always_lines) = (yaml::item_lines(text, "ignore")?, yaml::item_lines(text, "always")?);
        let (mut ignore, mut always) = (Vec::new(), Vec::new());
        for document in yaml_serde::Deserializer::from_str(text) {
            let content = Option::<File>::deserialize(document)?.unwrap_or_default();
            if let Some(version) = content.version.filter(|version| *version != VERSION) {
                return Err(Error::Version(version));
            }
            ignore.extend(content.ignore.into_iter().flatten());
            always.extend(content.always.into_iter().flatten());
        }
        let rules = Self {
            file: file.to_owned(),
            ignore: with_lines(ignore_lines, ignore),
            always: with_lines(always_lines, always),
        };
        match rules.always.iter().find(|(_, rule)| rule.release.0.is_none() && rule.namespace.0.is_none()) {
            Some((line, _)) => Err(Error::AlwaysWhat(*line)),
            None => Ok(rules),
        }
    }

    fn cite(&self, line: usize, reason: Option<&str>) -> String {
        format!("{}:{line}{}", self.file, reason.map(|reason| format!(": {reason}")).unwrap_or_default())
    }

    /// The place and reason of the first rule that ignores this field.
    pub fn excuse(&self, release: Option<&str>, id: &Id, path: &Path) -> Option<String> {
        let matching = self.ignore.iter().filter(|(_, rule)| {
            let in_scope = rule.release.allows(release) && rule.namespace.allows(Some(&id.namespace));
            in_scope && rule.kind.allows(Some(&id.kind)) && rule.name.allows(Some(&id.name)) && rule.path.matches(path)
        });
        let (line, rule) = matching.inspect(|(_, rule)| rule.used.set(true)).min_by_key(|(line, _)| *line)?;
        Some(self.cite(*line, rule.reason.as_deref()))
    }

    /// The place and reason of a rule that forbids skipping this release.
    pub fn always(&self, release: &str, namespace: &str) -> Option<String> {
        let (line, rule) = self
            .always
            .iter()
            .find(|(_, rule)| rule.release.allows(Some(release)) && rule.namespace.allows(Some(namespace)))?;
        Some(self.cite(*line, rule.reason.as_deref()))
    }

    /// The places of the ignore rules that have matched nothing.
    pub fn unused(&self) -> Vec<String> {
        self.ignore.iter().filter(|(_, rule)| !rule.used.get()).map(|(line, _)| self.cite(*line, None)).collect()
    }
}

fn with_lines<T>(lines: Vec<usize>, rules: Vec<T>) -> Vec<(usize, T)> {
    lines.into_iter().chain(std::iter::repeat(1)).zip(rules).collect()
}

/// A rule, ready to paste, that ignores this field.
pub fn suggestion(id: &Id, path: &Path) -> String {
    let path = if path.is_empty() { "**".to_owned() } else { path.to_string() };
    let [kind, name, path] = [&id.kind, &id.name, &path].map(|text| emit::inline_string(text));
    format!("ignore:\n  - kind: {kind}\n    name: {name}\n    path: {path}\n")
}
