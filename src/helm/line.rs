//! This module splits Helm's command line into flags and names, and edits it.
//!
//! Every word is kept as it was typed, so flags that the plugin does not know reach Helm unchanged.

use anyhow::{Result, bail};

use crate::settings::is_false;

/// The flags of `helm upgrade` that take a value, including Helm's global ones.
const TAKE_A_VALUE: [&str; 36] = [
    "values",
    "set",
    "set-file",
    "set-json",
    "set-literal",
    "set-string",
    "version",
    "repo",
    "post-renderer",
    "post-renderer-args",
    "description",
    "labels",
    "history-max",
    "output",
    "timeout",
    "ca-file",
    "cert-file",
    "key-file",
    "keyring",
    "username",
    "password",
    "server-side",
    "namespace",
    "kube-context",
    "kubeconfig",
    "kube-apiserver",
    "kube-token",
    "kube-as-user",
    "kube-as-group",
    "kube-ca-file",
    "kube-tls-server-name",
    "registry-config",
    "repository-cache",
    "repository-config",
    "burst-limit",
    "qps",
];
/// Further flags that take a value, in Helm 4's `upgrade` or in `template`.
const TAKE_A_VALUE_ELSEWHERE: [&str; 3] = ["content-cache", "kube-version", "api-versions"];
/// The flags that never take the next word as their value, so that such a word is a name. After a flag that is in none
/// of these lists, the next word may be either.
const SWITCHES: [&str; 34] = [
    "reset-values",
    "reuse-values",
    "reset-then-reuse-values",
    "devel",
    "dependency-update",
    "enable-dns",
    "hide-secret",
    "render-subchart-notes",
    "install",
    "atomic",
    "force",
    "wait-for-jobs",
    "no-hooks",
    "cleanup-on-fail",
    "create-namespace",
    "skip-crds",
    "take-ownership",
    "skip-schema-validation",
    "disable-openapi-validation",
    "hide-notes",
    "verify",
    "insecure-skip-tls-verify",
    "pass-credentials",
    "plain-http",
    "help",
    "dry-run",
    "wait",
    "recreate-pods",
    "force-replace",
    "force-conflicts",
    "rollback-on-failure",
    "debug",
    "kube-insecure-skip-tls-verify",
    "is-upgrade",
];
/// The switches that have two names in Helm 4. The last one typed decides.
const ALIASES: [[&str; 2]; 2] = [["atomic", "rollback-on-failure"], ["force", "force-replace"]];
/// The short flags, each with its long name.
const SHORT: [(char, &str); 6] =
    [('f', "values"), ('l', "labels"), ('o', "output"), ('n', "namespace"), ('i', "install"), ('h', "help")];

/// The flags that give values on the command line itself.
pub const SET_FLAGS: [&str; 4] = ["set", "set-json", "set-literal", "set-string"];
/// All flags that give values, in files or on the command line.
pub const VALUES_FLAGS: [&str; 6] = ["values", "set-file", "set", "set-json", "set-literal", "set-string"];

/// One flag of a command line, with its value.
#[derive(Debug, Clone, PartialEq)]
pub struct Flag {
    /// The long name, without dashes.
    pub name: String,
    /// The flag's value, or `None` for a bare switch.
    pub value: Option<String>,
    /// The one or two words as they were typed.
    pub words: Vec<String>,
}

impl Flag {
    /// Returns the flag `--name=value`.
    pub fn with_value(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: Some(value.to_owned()), words: vec![format!("--{name}={value}")] }
    }

    /// Tells whether this switch is on. The Helm version need not be known, since no value means on for one Helm and
    /// off for another. A value that Helm refuses is left for Helm to refuse.
    fn is_on(&self) -> bool {
        match (self.name.as_str(), self.value.as_deref()) {
            ("dry-run", Some("" | "none")) | ("wait", Some("hookOnly")) => false,
            (_, value) => !value.is_some_and(is_false),
        }
    }
}

/// Tells whether this is Helm 4's `--color`, which takes one of three words. helm-diff's `--color` is a switch.
fn is_helms_colour(name: &str, value: &str) -> bool {
    matches!((name, value), ("color" | "colour", "never" | "auto" | "always"))
}

/// One element of a command line. A flag and its value are one element.
#[derive(Debug, Clone, PartialEq)]
enum Word {
    Flag(Flag),
    /// A name, or the value of a flag that the plugin does not know.
    Plain(String),
    /// The word `--`, after which nothing is a flag.
    EndOfFlags,
}

/// The arguments of a Helm command, in their order. Methods take a flag by its long name, without dashes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CommandLine(Vec<Word>);

impl CommandLine {
    /// Parses the arguments, which cannot fail. `own_valued` names further flags that take a value, such as the
    /// plugin's own.
    pub fn parse(args: &[String], own_valued: &[&str]) -> Self {
        let takes_value = |name: &str| {
            [&TAKE_A_VALUE[..], &TAKE_A_VALUE_ELSEWHERE, own_valued].iter().any(|list| list.contains(&name))
        };
        let (mut words, mut args) = (Vec::new(), args.iter().peekable());
        while let Some(arg) = args.next() {
            if arg == "--" {
                words.push(Word::EndOfFlags);
                words.extend(args.by_ref().cloned().map(Word::Plain));
            } else if arg.len() < 2 || !arg.starts_with('-') {
                words.push(Word::Plain(arg.clone()));
            } else {
                let mut flags = flags_in(arg, &takes_value);
                let next = args.peek().map_or("", |next| next.as_str());
                let takes_next = |name: &str| takes_value(name) || is_helms_colour(name, next);
                if let Some(last) = flags.last_mut().filter(|flag| flag.value.is_none() && takes_next(&flag.name)) {
                    last.value = args.next().cloned();
                    last.words.extend(last.value.clone());
                }
                words.extend(flags.into_iter().map(Word::Flag));
            }
        }
        Self(words)
    }

    /// Returns the words to pass to Helm.
    pub fn args(&self) -> Vec<String> {
        let words = self.0.iter().flat_map(|word| match word {
            Word::Flag(flag) => flag.words.clone(),
            Word::Plain(text) => vec![text.clone()],
            Word::EndOfFlags => vec!["--".to_owned()],
        });
        words.collect()
    }

    /// Returns the flags in their order.
    pub fn flags(&self) -> impl Iterator<Item = &Flag> {
        self.0.iter().filter_map(|word| if let Word::Flag(flag) = word { Some(flag) } else { None })
    }

    /// Returns the flags in their order, for editing.
    pub fn flags_mut(&mut self) -> impl Iterator<Item = &mut Flag> {
        self.0.iter_mut().filter_map(|word| if let Word::Flag(flag) = word { Some(flag) } else { None })
    }

    /// Returns the last flag of this name, which is the one that counts for Helm.
    pub fn last(&self, name: &str) -> Option<&Flag> {
        self.flags().filter(|flag| flag.name == name).last()
    }

    /// Returns the value of the last flag of this name, or `None` if there is no such flag or it has no value.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.last(name)?.value.as_deref()
    }

    /// Returns the values of all flags with one of these names, in their order.
    pub fn values<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.flags().filter(|flag| names.contains(&flag.name.as_str())).filter_map(|flag| flag.value.as_deref())
    }

    /// Returns each value that this flag is given, with `true` for a bare switch.
    pub fn typed(&self, name: &str) -> Vec<String> {
        let flags = self.flags().filter(|flag| flag.name == name);
        flags.map(|flag| flag.value.clone().unwrap_or_else(|| "true".into())).collect()
    }

    /// Tells whether this switch is on. Its last occurrence under either of its names decides.
    pub fn is_on(&self, name: &str) -> bool {
        let names = ALIASES.into_iter().find(|names| names.contains(&name)).unwrap_or([name; 2]);
        self.flags().filter(|flag| names.contains(&flag.name.as_str())).last().is_some_and(Flag::is_on)
    }

    /// Removes these flags, and returns them as a line of their own.
    pub fn take(&mut self, names: &[&str]) -> Self {
        Self(
            self.0
                .extract_if(.., |word| matches!(word, Word::Flag(flag) if names.contains(&flag.name.as_str())))
                .collect(),
        )
    }

    /// Removes Helm 4's `--color`, and returns its last value.
    pub fn take_colour(&mut self) -> Option<String> {
        let is_colour = |flag: &Flag| is_helms_colour(&flag.name, flag.value.as_deref().unwrap_or_default());
        let taken = Self(self.0.extract_if(.., |word| matches!(word, Word::Flag(flag) if is_colour(flag))).collect());
        taken.flags().last()?.value.clone()
    }

    /// Returns the line without these flags.
    pub fn without(&self, names: &[&str]) -> Self {
        let mut line = self.clone();
        line.take(names);
        line
    }

    /// Returns a line that has just these flags, and no names.
    pub fn only(&self, names: &[&str]) -> Self {
        self.clone().take(names)
    }

    /// Adds a flag at the start, where no flag that lacks its value can swallow it.
    pub fn prepend(&mut self, flag: Flag) {
        self.0.insert(0, Word::Flag(flag));
    }

    /// Adds a flag so that it follows all others of its name, and so has the last word.
    pub fn add_last(&mut self, flag: Flag) {
        let last = self.0.iter().rposition(|word| matches!(word, Word::Flag(other) if other.name == flag.name));
        self.0.insert(last.map_or(0, |at| at + 1), Word::Flag(flag));
    }

    /// Returns the positions of the words that are no flag's value. If there are more than `expected`, each word after
    /// an unknown flag is taken for that flag's value.
    fn name_positions(&self, expected: usize) -> Vec<usize> {
        let plain: Vec<usize> = (0..self.0.len()).filter(|at| matches!(self.0[*at], Word::Plain(_))).collect();
        let follows_unknown_flag = |at: &usize| {
            matches!(at.checked_sub(1).map(|before| &self.0[before]),
                Some(Word::Flag(flag)) if flag.value.is_none() && !SWITCHES.contains(&flag.name.as_str()))
        };
        if plain.len() <= expected { plain } else { plain.into_iter().filter(|at| !follows_unknown_flag(at)).collect() }
    }

    /// Returns the positional arguments, such as the release and the chart. `expected` is how many the command takes,
    /// which decides whether a word after an unknown flag is one of them.
    pub fn names(&self, expected: usize) -> Vec<&str> {
        let text = |at: usize| if let Word::Plain(text) = &self.0[at] { Some(text.as_str()) } else { None };
        self.name_positions(expected).into_iter().filter_map(text).collect()
    }

    /// Returns the release's name and the chart, and fails unless the line has exactly these two names.
    pub fn release_and_chart(&self) -> Result<(&str, &str)> {
        match self.names(2).as_slice() {
            [release, chart] => Ok((release, chart)),
            names => bail!("expected two names, RELEASE and CHART, and found {}", names.len()),
        }
    }

    /// Returns the line with another chart in place of its last name.
    pub fn with_chart(&self, chart: &str) -> Self {
        let mut line = self.clone();
        if let Some(at) = self.name_positions(2).last() {
            line.0[*at] = Word::Plain(chart.to_owned());
        }
        line
    }

    /// Removes and returns the first word that is no flag: the subcommand.
    pub fn take_first_name(&mut self) -> Option<String> {
        let at = self.0.iter().position(|word| matches!(word, Word::Plain(_)))?;
        Self(vec![self.0.remove(at)]).args().pop()
    }

    /// Tells whether the line asks for a dry run, in which Helm changes nothing.
    pub fn is_dry_run(&self) -> bool {
        self.is_on("dry-run")
    }
}

/// Returns the flags in one word: `--name`, `--name=value`, or short ones run together as in `-if values.yaml`.
fn flags_in(word: &str, takes_value: &impl Fn(&str) -> bool) -> Vec<Flag> {
    let flag = |name: &str, value: Option<&str>, word: String| Flag {
        name: name.to_owned(),
        value: value.map(str::to_owned),
        words: vec![word],
    };
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        return vec![flag(name, value, word.to_owned())];
    }
    let mut flags = Vec::new();
    for (at, letter) in word.char_indices().skip(1) {
        let Some((_, name)) = SHORT.iter().find(|(short, _)| *short == letter) else {
            return vec![flag(word, None, word.to_owned())];
        };
        let rest = &word[at + 1..];
        if !rest.is_empty() && (takes_value(name) || rest.starts_with('=')) {
            flags.push(flag(name, Some(rest.strip_prefix('=').unwrap_or(rest)), format!("-{letter}{rest}")));
            break;
        }
        flags.push(flag(name, None, format!("-{letter}")));
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> CommandLine {
        CommandLine::parse(&text.split(' ').map(str::to_owned).collect::<Vec<_>>(), &[])
    }

    #[test]
    fn names_are_found_among_any_flags() {
        for text in [
            "web ./chart",
            "-i --timeout 5m web --set a=b ./chart --wait",
            "-if values.yaml web ./chart -nprod",
            "--future web ./chart",
            "--future value web ./chart --other=x",
            "--color never --atomic web ./chart",
            "--description --dry-run -- web ./chart",
        ] {
            assert_eq!(line(text).release_and_chart().unwrap(), ("web", "./chart"), "{text}");
        }
        assert!(line("web ./chart more").release_and_chart().is_err());
    }

    #[test]
    fn words_come_back_as_typed() {
        let text = "-f=a.yaml --set x=1 web --future - -z ./chart -ojson -- --wait";
        assert_eq!(line(text).args().join(" "), text);
    }

    #[test]
    fn a_flag_is_not_taken_from_another_flags_value() {
        assert!(!line("--description --dry-run").is_dry_run());
        assert_eq!(line("-io json a").without(&["output"]).args(), ["-i", "a"]);
    }

    #[test]
    fn the_last_of_a_switch_decides_in_each_of_helms_spellings() {
        for (name, on, off) in [
            ("dry-run", "--dry-run=none --dry-run", "--dry-run=server --dry-run=false"),
            ("dry-run", "--dry-run=1", "--dry-run="),
            ("dry-run", "--dry-run=client", "--dry-run=F"),
            ("wait", "--wait=legacy", "--wait=hookOnly"),
            ("install", "-i=T", "-i --install=0"),
            ("atomic", "--atomic=false --rollback-on-failure", "--atomic --rollback-on-failure=False"),
            ("force-replace", "--force", "--force-replace --force=false"),
        ] {
            assert!(line(on).is_on(name) && !line(off).is_on(name), "{on} and {off}");
        }
    }
}
