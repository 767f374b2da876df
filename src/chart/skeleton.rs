//! This module computes the skeleton of a text that `tpl` evaluates. The skeleton is the text's actions, with a mark in
//! place of the plain text around them.
//!
//! A chart may build such a text from a password or the time, so that the text differs in every render. Its skeleton
//! stays the same. So we rewrite the skeleton, and `nochange.tpl` in `runtime.tpl` puts the plain text back into it.

use std::sync::LazyLock;

use regex::Regex;

/// The mark that replaces the plain text before, between and after the actions.
pub const GAP: &str = "\0nochange\0";

/// A regular expression that matches one action or comment. Both this module and `runtime.tpl` use it, so it has to
/// mean the same in Rust and in Go.
pub const ACTION: &str = concat!(
    r"(?s)\{\{(?:",
    r"(?:-[ \t\r\n])?/\*.*?\*/(?:[ \t\r\n]-)?",
    r#"|(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|[^"'`])*?"#,
    r")\}\}"
);

/// Returns the skeleton of a text, exactly as `nochange.tpl` computes it during a render.
pub fn of(text: &str) -> String {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(ACTION).expect("the pattern is valid"));
    let actions: Vec<&str> = PATTERN.find_iter(text).map(|action| action.as_str()).collect();
    format!("{GAP}{}{GAP}", actions.join(GAP))
}
