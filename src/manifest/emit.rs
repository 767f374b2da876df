//! This module writes a tree as YAML text that Kubernetes reads back as the same tree.

use std::fmt::Write;

use serde_json::Value;

use super::scalar;

/// Returns the tree as YAML in block style, with a newline at the end. Use [`to_document`] for text that Helm is to
/// read.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write_block(&mut out, value, 0, false);
    out
}

/// Returns an object as YAML for Helm to read. Each version of Helm trims the end of a document in its own way, so if
/// the last value ends in a newline, it is written in quotes.
pub fn to_document(object: &Value) -> String {
    fn last_scalar(value: &Value) -> &Value {
        match value {
            Value::Object(map) => map.values().next_back().map_or(value, last_scalar),
            Value::Array(items) => items.last().map_or(value, last_scalar),
            _ => value,
        }
    }
    let mut text = to_yaml(object);
    if let Some(last) = last_scalar(object).as_str().filter(|last| last.ends_with('\n') && fits_literal(last)) {
        let up_to_header: usize = text.split_inclusive('\n').rev().skip(last.lines().count()).map(str::len).sum();
        text.replace_range(up_to_header - "|\n".len().., &(quoted(last) + "\n"));
    }
    text
}

/// Writes `value` with `indent` spaces before each line. If `continues_line` is set, the first line has been started
/// already, and gets no indentation.
fn write_block(out: &mut String, value: &Value, indent: usize, mut continues_line: bool) {
    let mut start_line = |out: &mut String| {
        if !std::mem::take(&mut continues_line) {
            out.push_str(&" ".repeat(indent));
        }
    };
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (key, child) in map {
                start_line(out);
                out.push_str(&inline_string(key));
                match child {
                    Value::Object(map) if !map.is_empty() => write_nested(out, child, indent + 2),
                    Value::Array(items) if !items.is_empty() => write_nested(out, child, indent),
                    _ => {
                        out.push_str(": ");
                        write_block(out, child, indent + 2, true);
                    }
                }
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                start_line(out);
                out.push_str("- ");
                write_block(out, item, indent + 2, true);
            }
        }
        Value::String(text) if indent > 0 && fits_literal(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                let _ = writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { indent });
            }
        }
        Value::String(text) => out.push_str(&(inline_string(text) + "\n")),
        _ => out.push_str(&format!("{value}\n")),
    }
}

/// Ends the line of a key, and writes the key's map or list on the lines below.
fn write_nested(out: &mut String, value: &Value, indent: usize) {
    out.push_str(":\n");
    write_block(out, value, indent, false);
}

/// Tells whether a YAML reader may refuse the character or change it, unless it is escaped.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Tells whether the text has several lines and can be written unchanged as a literal block, after `|` or `|-`.
fn fits_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && text.chars().all(|c| matches!(c, '\n' | '\t') || !needs_escape(c))
}

/// Returns a string as YAML on one line. It is quoted unless every YAML reader would read it as exactly this string.
pub fn inline_string(text: &str) -> String {
    let looks_like_a_time =
        text.starts_with(|c: char| c.is_ascii_digit()) && (text.contains(':') || text.as_bytes().get(4) == Some(&b'-'));
    let plain = text.starts_with(|c: char| c.is_ascii_alphanumeric() || "/_$(+".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
        && !looks_like_a_time
        && scalar::resolve(text).is_some_and(|value| value.is_string());
    if plain { text.to_owned() } else { quoted(text) }
}

/// Returns the text in double quotes, escaped so that it is valid both as YAML and as JSON.
pub fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    for c in Value::from(text).to_string().chars() {
        if needs_escape(c) {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::yaml;

    #[test]
    fn a_document_reads_the_same_however_its_end_is_trimmed() {
        for last in ["word\n", "word", "a: |\n\n  b\n", "a\nb", "word\n\n"] {
            let object = serde_json::json!({"first": "one\ntwo\n", "last": [{"password": last}]});
            let text = to_document(&object);
            assert_eq!(
                [text.trim_end(), &format!("{text}\n")].map(|it| yaml::parse(it).unwrap()),
                [(); 2].map(|()| object.clone())
            );
        }
    }
}
