//! This module reads the command line of `diff` as leniently as helm-diff does.

use clap::error::{ContextKind, ErrorKind};

use super::flags;
use crate::cli::output::Console;

const NO_UNINSTALL: &str = "\
there is no `diff uninstall`, here or in helm-diff. `helm get manifest RELEASE` prints what an uninstall would delete.
For a release that is named uninstall, write `diff upgrade uninstall CHART`.
";

/// Parses `words`, which start with the program and `diff`. It puts the subcommand first, and drops unknown flags
/// where the user has asked for that.
pub fn parse<T>(
    console: &Console,
    definition: &clap::Command,
    words: &mut Vec<String>,
    parse_strictly: impl Fn(&[String]) -> Result<T, clap::Error>,
) -> Result<T, clap::Error> {
    let is_subcommand = |word: &String| {
        word == "help" || definition.find_subcommand("diff").is_some_and(|diff| diff.find_subcommand(word).is_some())
    };
    let is_name = |at: &usize| !words[*at].starts_with('-');
    let may_be_a_value = |at: usize| words[at - 1].starts_with('-') && !words[at - 1].contains('=');
    let first_name = (2..words.len()).filter(is_name).find(|at| is_subcommand(&words[*at]) || !may_be_a_value(*at));
    match first_name {
        Some(at) if is_subcommand(&words[at]) => words[2..=at].rotate_right(1),
        Some(at) if words[at] == "uninstall" => {
            return Err(clap::Error::raw(ErrorKind::InvalidSubcommand, NO_UNINSTALL));
        }
        Some(_) => {
            console.warn("`helm diff` without a subcommand is deprecated; use `helm diff upgrade`");
            words.insert(2, "upgrade".into());
        }
        None if words[2..] == ["--version"] => words[2] = "version".into(),
        None => {}
    }
    // Under HELM_DIFF_IGNORE_UNKNOWN_FLAGS, each round drops one unknown flag, with the value that follows it.
    loop {
        let parsed = parse_strictly(words);
        let error = parsed.as_ref().err().filter(|error| {
            error.kind() == ErrorKind::UnknownArgument && flags::is_set("HELM_DIFF_IGNORE_UNKNOWN_FLAGS")
        });
        let unknown = error
            .and_then(|error| error.get(ContextKind::InvalidArg))
            .map(ToString::to_string)
            .filter(|flag| flag.starts_with('-'));
        let has_flag = |word: &str, flag: &str| {
            word.split('=').next() == Some(flag) || (flag.len() == 2 && word.starts_with(flag))
        };
        let Some((at, flag)) =
            unknown.and_then(|flag| Some((words.iter().position(|word| has_flag(word, &flag))?, flag)))
        else {
            return parsed;
        };
        console.warn(&format!("ignoring the unknown flag {flag}"));
        let takes_next = words.remove(at) == flag && words.get(at).is_some_and(|next| !next.starts_with('-'));
        if takes_next {
            words.remove(at);
        }
    }
}
