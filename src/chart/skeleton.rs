//! The skeleton of a text for `tpl`: its actions, with a mark in place of the plain text around them.
//!
//! A chart may build such a text from a password or the time, so that it is another text in every render. Its skeleton
//! stays the same. So we rewrite the skeleton, and `nochange.tpl` in `runtime.tpl` puts the plain text back into it.

use std::sync::LazyLock;

use regex::Regex;

/// This stands before, between and after the actions.
pub const GAP: &str = "\0nochange\0";

/// This matches one action or comment. It means the same to Go and to Rust, and both use it.
pub const ACTION: &str = concat!(
    r"(?s)\{\{(?:",
    r"(?:-[ \t\r\n])?/\*.*?\*/(?:[ \t\r\n]-)?",
    r#"|(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`|[^"'`])*?"#,
    r")\}\}"
);

/// Returns the skeleton of a text, as the copy computes it while it renders.
pub fn of(text: &str) -> String {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(ACTION).expect("the pattern is valid"));
    let actions: Vec<&str> = PATTERN.find_iter(text).map(|action| action.as_str()).collect();
    format!("{GAP}{}{GAP}", actions.join(GAP))
}
