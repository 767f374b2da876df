//! This module puts text from charts, values and clusters into Markdown, so that it is shown as it is and never read as
//! markup.

use std::io::{Result, Write};

use super::display::printable;

/// Returns the text escaped so that Markdown shows it as it is, also in a table's cell.
pub(super) fn plain(text: &str) -> String {
    let escaped = |c: char| match c {
        '<' | '>' | '&' | '@' => format!("&#{};", u32::from(c)),
        _ if "\\`*_[]#|~$!".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    printable(text).chars().map(escaped).collect()
}

/// Writes a table whose first row is the header. It escapes each cell.
pub(super) fn table<const N: usize>(
    rows: impl IntoIterator<Item = [impl AsRef<str>; N]>,
    out: &mut dyn Write,
) -> Result<()> {
    rows.into_iter().enumerate().try_for_each(|(at, row)| {
        let rule = if at == 0 { format!("\n|{}", "---|".repeat(N)) } else { String::new() };
        writeln!(out, "| {} |{rule}", row.map(|cell| plain(cell.as_ref())).join(" | "))
    })
}

/// Returns a run of backticks that is longer than any in `text`, and at least `least` long.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

/// Returns the text as inline code, even if it contains backticks.
pub(super) fn code(text: &str) -> String {
    let (text, fence) = (printable(text), fence(text, 1));
    let padding = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}

/// Returns the text as a fenced code block, in which lines keep their breaks and their indentation.
pub(super) fn block(language: &str, text: &str) -> String {
    let (body, fence) = (String::from_iter(text.lines().map(|line| printable(line) + "\n")), fence(text, 3));
    format!("{fence}{language}\n{body}{fence}\n")
}

/// Returns the text escaped for the inside of an HTML element, where Markdown's escapes mean nothing.
pub(super) fn in_html(text: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || "/-.,: ".contains(c);
    printable(text).chars().map(|c| if is_safe(c) { c.to_string() } else { format!("&#{};", u32::from(c)) }).collect()
}
