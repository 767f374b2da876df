//! Rewriting the calls in a template. Each becomes an `include` of a helper that we add to the copy.

use std::ops::Range;

use base64::prelude::*;
use serde_json::{Map, Value};

use super::lex::{Token, actions};
use crate::verdict::trace::{CLOCK_SHIFT_SECONDS, Call, Function, MARK_END, MARK_PATTERN, MARK_START};

/// Put in place of the length that a digest is cut to, so that its mark survives.
const UNCUT: &str = "1000000000";

/// How the copy differs from the chart.
#[derive(Default, Clone, Copy)]
pub struct Edits<'a> {
    /// Hash calls print their input after their result.
    pub marks: bool,
    pub moved_clock: bool,
    pub bumped_version: bool,
    /// What `lookup` finds, by `KIND/NAME`, in place of a cluster.
    pub lookups: Option<&'a Map<String, Value>>,
}

pub struct Rewriter<'a> {
    pub edits: Edits<'a>,
    pub calls: Vec<Call>,
}

type Replacement = (Range<usize>, String);

impl Rewriter<'_> {
    pub fn rewrite(&mut self, file: &str, template: &str) -> String {
        let mut replacements = Vec::new();
        for tokens in actions(template) {
            // A mark would turn a comparison of digests the other way.
            let compares = tokens.iter().any(|token| matches!(token.text, "eq" | "ne"));
            for (at, token) in tokens.iter().enumerate() {
                let place = || format!("{file}:{}", template[..token.span.start].matches('\n').count() + 1);
                match (token.text, function(token.text)) {
                    (_, Some(function)) if self.edits.marks && !compares => {
                        replacements.extend(self.mark(function, &tokens, at, place()))
                    }
                    ("now", _) if self.edits.moved_clock => {
                        replacements
                            .push((token.span.clone(), format!("(now | dateModify `-{CLOCK_SHIFT_SECONDS}s`)")));
                    }
                    // Ciphertext differs on every render and can hide any change, so it must not pass for random.
                    ("encryptAES", _) if self.edits.marks => {
                        replacements.extend(through_list(&tokens, at, "len | toString"))
                    }
                    ("lookup", _) if self.edits.lookups.is_some() => {
                        replacements.extend(through_list(&tokens, at, "include `nochange.lookup` | fromJson"));
                    }
                    _ => {}
                }
            }
        }
        replacements.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut text, mut done) = (String::with_capacity(template.len()), 0);
        for (span, replacement) in replacements {
            text.push_str(template.get(done..span.start).unwrap_or_default());
            text.push_str(&replacement);
            done = span.end;
        }
        text + &template[done..]
    }

    fn mark(&mut self, function: Function, tokens: &[Token], at: usize, place: String) -> Vec<Replacement> {
        // Raw strings, because the call may stand inside a quoted YAML value.
        let include = format!("include `nochange.{}`", self.calls.len());
        let length = cut_length(tokens, at).filter(|_| matches!(function, Function::Sha256 | Function::Sha1));
        self.calls.push(Call { function, cut: length.and_then(|token| token.text.parse().ok()), place });
        if function == Function::Htpasswd {
            return through_list(tokens, at, &include).into();
        }
        [(tokens[at].span.clone(), include)]
            .into_iter()
            .chain(length.map(|token| (token.span.clone(), UNCUT.to_owned())))
            .collect()
    }

    /// The template file that defines what the rewritten calls include.
    pub fn helpers(&self) -> String {
        let mut text = String::new();
        for (number, call) in self.calls.iter().enumerate() {
            let (name, input) = match call.function {
                Function::Sha256 => ("sha256sum", "."),
                Function::Sha1 => ("sha1sum", "."),
                Function::Bcrypt => ("bcrypt", "."),
                Function::Htpasswd => ("htpasswd (index . 0)", "(index . 1)"),
            };
            let cut = call.cut.map(|length| format!(" | trunc {length}")).unwrap_or_default();
            let result = format!("regexReplaceAll `{MARK_PATTERN}` {input} `` | {name}{cut}");
            let mark = format!("{MARK_START}{number}.{{{{ b64enc {input} | replace `/` `_` }}}}{MARK_END}");
            text += &format!("{{{{ define `nochange.{number}` }}}}{{{{ {result} }}}}{mark}{{{{ end }}}}\n");
        }
        if let Some(objects) = self.edits.lookups {
            let objects = BASE64_STANDARD.encode(Value::Object(objects.clone()).to_string());
            let found = format!(
                "get (b64dec `{objects}` | fromJson) (print (index . 1) `/` (index . 3)) | default dict | toJson"
            );
            text += &format!("{{{{ define `nochange.lookup` }}}}{{{{ {found} }}}}{{{{ end }}}}\n");
        }
        text
    }
}

fn function(name: &str) -> Option<Function> {
    match name {
        "sha256sum" => Some(Function::Sha256),
        "sha1sum" => Some(Function::Sha1),
        "bcrypt" => Some(Function::Bcrypt),
        "htpasswd" => Some(Function::Htpasswd),
        _ => None,
    }
}

/// `include` takes one argument, so a call with several becomes `list ARGUMENTS | PIPELINE`.
fn through_list(tokens: &[Token], at: usize, pipeline: &str) -> [Replacement; 2] {
    let end = tokens[command_end(tokens, at) - 1].span.end;
    [(tokens[at].span.clone(), "list".to_owned()), (end..end, format!(" | {pipeline}"))]
}

/// The position after the last argument of the command that starts at `at`.
fn command_end(tokens: &[Token], at: usize) -> usize {
    let mut depth = 0;
    let ends = |position: &usize| {
        depth += i32::from(tokens[*position].text == "(") - i32::from(tokens[*position].text == ")");
        depth < 0 || (depth == 0 && tokens[*position].text == "|")
    };
    (at..tokens.len()).find(ends).unwrap_or(tokens.len())
}

fn opening_of(tokens: &[Token], closing: usize) -> Option<usize> {
    let mut depth = 0;
    (0..=closing).rev().find(|position| {
        depth += i32::from(tokens[*position].text == ")") - i32::from(tokens[*position].text == "(");
        depth == 0
    })
}

/// The `N` of a `trunc N` or `substr 0 N` that takes the result of the call at `at` directly.
fn cut_length<'t>(tokens: &'t [Token<'t>], at: usize) -> Option<&'t Token<'t>> {
    let texts: Vec<&str> = tokens.iter().map(|token| token.text).collect();
    let mut end = command_end(tokens, at);
    let length = loop {
        match &texts[end..] {
            ["|", "trunc", _, ..] => break end + 2,
            ["|", "substr", "0", _, ..] => break end + 3,
            [")", ..] => {
                let opening = opening_of(tokens, end)?;
                match &texts[..opening] {
                    [.., "trunc", _] | [.., "substr", "0", _] => break opening - 1,
                    [] | [.., "(" | ":=" | "="] => end += 1,
                    _ => return None,
                }
            }
            _ => return None,
        }
    };
    Some(&tokens[length]).filter(|token| token.text.parse::<usize>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewrite(template: &str) -> (String, Vec<Option<usize>>) {
        let mut rewriter =
            Rewriter { edits: Edits { marks: true, moved_clock: true, ..Edits::default() }, calls: Vec::new() };
        let text = rewriter.rewrite("file", template).replace("include `nochange.0`", "CALL").replace(UNCUT, "ALL");
        (text, rewriter.calls.iter().map(|call| call.cut).collect())
    }

    #[test]
    fn calls_are_rewritten_piped_or_called_whole_or_cut() {
        for (template, expected, cut) in [
            ("{{ .a | sha256sum }}", "{{ .a | CALL }}", None),
            ("{{- sha1sum (print .a) | trunc 8 -}}", "{{- CALL (print .a) | trunc ALL -}}", Some(8)),
            ("{{ trunc 7 (.a | sha256sum) }}", "{{ trunc ALL (.a | CALL) }}", Some(7)),
            ("{{ $h := (sha256sum .a) | substr 0 9 }}", "{{ $h := (CALL .a) | substr 0 ALL }}", Some(9)),
            ("{{ print .b (sha256sum .a) | trunc 9 }}", "{{ print .b (CALL .a) | trunc 9 }}", None),
            (
                "{{ (htpasswd .u (print \")\" .p)).x | quote }}",
                "{{ (list .u (print \")\" .p) | CALL).x | quote }}",
                None,
            ),
        ] {
            assert_eq!(rewrite(template), (expected.to_owned(), vec![cut]));
        }
    }

    #[test]
    fn look_alikes_are_left_alone() {
        for template in [
            "run: sha256sum now",
            "{{/* {{ now }} sha256sum */}}",
            "{{ .Values.now }} {{ $now }} {{ (x).bcrypt }}",
            "{{ \"}} \\\" now\" }} {{ `{{ now }}` }}",
            "# an open {{\nhtpasswd: x }}",
            "{{ if eq (sha256sum .a) .b }}",
        ] {
            assert_eq!(rewrite(template), (template.to_owned(), vec![]));
        }
    }
}
