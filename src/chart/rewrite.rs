//! Rewriting whole templates, so that the state and the identity reach every call.

use std::collections::BTreeMap;

use base64::prelude::*;
use serde_json::{Value, json};

use super::Templates;
use super::expression::{Calls, split_declaration};
use super::functions::{Kind, sha256};
use super::lex::{self, Action};
use super::log::{Given, LOG_END, LOG_START, Log, NOTES_END, NOTES_START};
use super::reach::{self, Reaches};

/// Takes the state from the argument, if the caller put it there.
const UNPACK: &str = r#"{{ $ncS := dict }}{{ $ncI := "" }}{{ $ncD := . }}{{ $ncR := false }}
    {{- if and (typeIs "map[string]interface {}" .) (hasKey . "ncS") }}{{ $ncS = .ncS }}{{ $ncI = .ncI }}{{ $ncD = .ncD }}"#;
/// While a file runs the state is not in `.Release`, which the chart may print.
const FROM_RELEASE: &str = r#"{{ else if and (kindIs "map" .) .Release .Template }}{{ $ncR = .Release }}
    {{- $ncS = or $ncR.nochange (include "nochange.state" . | b64dec | fromJson) }}{{ $_ := unset $ncR "nochange" }}
    {{- $ncI = print "\x1f@" .Template.Name }}"#;
/// `with` would skip the body for an empty argument.
const ENTER: &str =
    r#"{{ else }}{{ $ncS = include "nochange.unlogged" . | fromJson }}{{ end }}{{ range list $ncD }}{{ $ = . "#;
const LEAVE: &str = r#"{{ end }}{{ if $ncR }}{{ $_ := set $ncR "nochange" $ncS }}{{ end }}"#;

/// How the log leaves Helm. The file's name makes it the last to be rendered.
#[derive(Clone, Copy, PartialEq)]
pub enum Outlet {
    /// As no object, and past every post-renderer.
    Notes,
    /// `helm template` prints no notes.
    Comment,
}

pub struct Rewriter {
    pub(super) calls: Calls,
    /// The rewritten texts for `tpl`, by the digest of each as it was.
    texts: BTreeMap<String, String>,
}

impl Rewriter {
    pub fn new(templates: &Templates) -> Self {
        Self { calls: Calls { reaches: Reaches::of(templates), ..Calls::default() }, texts: BTreeMap::new() }
    }

    /// A file under `templates`, unless it can stay as it is.
    pub fn file(&mut self, path: &str, text: &str) -> Option<String> {
        let rewritten = self.rewrite(path, text, FROM_RELEASE);
        let is_notes = path.split_once('/').is_some_and(|(_, inside)| inside == "templates/NOTES.txt");
        match is_notes {
            true => Some(format!("{NOTES_START}{}{NOTES_END}", rewritten.as_deref().unwrap_or(text))),
            false => rewritten,
        }
    }

    /// Whether the files have any call whose log could bear on a verdict, or text for `tpl` that may have one.
    pub fn has_calls(&self) -> bool {
        self.calls.sites.iter().any(|site| site.kind.map_or(site.function == "tpl", |kind| kind != Kind::Lookup))
    }

    /// Rewrites texts for when `tpl` evaluates them, and says whether a render could now log more.
    pub fn adopt_texts(&mut self, texts: &[String]) -> bool {
        let nests = |action: &Action| action.tokens.contains(&"tpl");
        let varies = |text: &String| {
            lex::actions(text).is_some_and(|all| self.calls.reaches.of_actions(&all).varies || all.iter().any(nests))
        };
        if !texts.iter().any(varies) {
            return false;
        }
        let known = self.texts.len();
        for text in texts {
            let rewritten = self.rewrite("text for tpl", text, "");
            self.texts.extend(rewritten.map(|rewritten| (sha256(text), rewritten)));
        }
        self.texts.len() > known
    }

    /// The files that the copy has beside the chart's own, by their path in it.
    pub fn runtime(&self, given: &Given, outlet: Outlet) -> [(&'static str, String); 2] {
        let set = |names: &mut dyn Iterator<Item = &str>| Value::from_iter(names.map(|name| (name, true)));
        let mut sampled = self.calls.helpers.keys().map(String::as_str).filter(|_| given.results.is_empty());
        let state = json!({
            "log": {}, "counts": {}, "lastArgs": {}, "samples": {}, "seen": {},
            "given": given.results, "clock": given.clock, "reversed": given.reverses_maps, "cluster": given.cluster,
            "texts": self.texts, "sampled": set(&mut sampled), "takesState": set(&mut self.calls.reaches.with_state()),
        });
        let state = ("nochange.state".to_owned(), BASE64_STANDARD.encode(state.to_string()));
        let helpers = self.calls.helpers.iter().chain([(&state.0, &state.1)]);
        let helpers: String =
            helpers.map(|(name, body)| format!("{{{{ define \"{name}\" }}}}{body}{{{{ end }}}}\n")).collect();
        let log = r#"{{ pick (or .Release.nochange dict) "log" "samples" "seen" | toJson | b64enc }}"#;
        let name = if outlet == Outlet::Notes { "templates/!NOTES.txt" } else { "templates/!log.yaml" };
        [
            ("templates/_nochange.tpl", include_str!("runtime.tpl").to_owned() + &helpers),
            (name, format!("{LOG_START}{log}{LOG_END}")),
        ]
    }

    /// Takes the log out of a render's notes or manifest.
    pub fn take_log(&self, text: &mut String) -> Option<Log> {
        let mut log = Log::take(text, &self.calls.sites)?;
        let is_open =
            |text: &String| lex::actions(text).is_some_and(|all| self.calls.reaches.of_actions(&all).needs_state);
        log.texts.retain(is_open);
        Some(log)
    }

    /// A `define` cannot stand inside the `range` that a file's body is put into, so it moves to the end.
    fn rewrite(&mut self, path: &str, text: &str, from_release: &str) -> Option<String> {
        let actions = lex::actions(text)?;
        let ends = lex::ends(&actions)?;
        let takes_state = |(name, body): (&str, Vec<&Action>)| {
            let reaches = &self.calls.reaches;
            !body.is_empty() && (reaches.named(name).needs_state || reaches.of_actions(body).needs_state)
        };
        let wrapped: Vec<bool> = reach::scopes(path, &actions, &ends).into_iter().map(takes_state).collect();
        if !wrapped.contains(&true) {
            return None;
        }

        let mut out =
            [if wrapped[0] { format!("{UNPACK}{from_release}{ENTER}}}}}") } else { String::new() }, String::new()];
        let (mut scopes, mut inside, mut done, mut line) = (wrapped[1..].iter(), None, 0, 1);
        for (at, action) in actions.iter().enumerate() {
            let (Action { open, close, .. }, between) = (action, &text[done..action.span.start]);
            let into = usize::from(inside.is_some());
            out[into] += between;
            line += between.matches('\n').count();
            self.calls.place = format!("{path}:{line}");
            let own = &text[action.span.clone()];
            (done, line) = (action.span.end, line + own.matches('\n').count());
            match (action.keyword(), inside) {
                (keyword @ ("define" | "block"), None) => {
                    let is_wrapped = *scopes.next()?;
                    let start = if is_wrapped { format!("}}}}{UNPACK}{ENTER}") } else { String::new() };
                    // A `block` is a `define` that is also called where it stands.
                    let call = [&["template"], &action.tokens[1..]].concat();
                    let call = if keyword == "block" { self.action(&call) } else { "\"\"".into() };
                    out[0] += &format!("{open} {call} }}}}");
                    out[1] += &format!("{{{{ define {} {start}{close}", action.tokens.get(1)?);
                    inside = Some((at, is_wrapped));
                }
                ("define" | "block", Some(_)) => return None,
                ("end", Some((start, is_wrapped))) if ends[start] == at => {
                    out[into] += &format!("{open} {} end }}}}", if is_wrapped { "end }}{{" } else { "" });
                    out[0] += &format!("{{{{ \"\" {close}");
                    inside = None;
                }
                _ if self.calls.reaches.of_actions(&actions[at..=ends[at].max(at)]).needs_state => {
                    out[into] += &format!("{open} {} {close}", self.action(&action.tokens));
                }
                _ => out[into] += own,
            }
        }
        Some([&*out[0], &text[done..], if wrapped[0] { LEAVE } else { "" }, &out[1]].concat())
    }

    fn action(&mut self, tokens: &[&str]) -> String {
        match tokens {
            ["range", rest @ ..] => self.range(rest),
            ["template", name, argument @ ..] => {
                let argument = if argument.is_empty() { vec!["nil"] } else { [&["("], argument, &[")"]].concat() };
                self.calls.pipeline(&[&["include", name], &argument[..]].concat(), true)
            }
            _ => {
                let keywords = tokens.iter().take_while(|token| matches!(**token, "if" | "else" | "with")).count();
                format!("{} {}", tokens[..keywords].join(" "), self.calls.pipeline(&tokens[keywords..], keywords == 0))
            }
        }
    }

    /// Each pass adds its item to the identity. Go has no key for a range over a number, so that becomes a list.
    fn range(&mut self, tokens: &[&str]) -> String {
        let (declared, collection) = split_declaration(tokens);
        let collection = self.calls.pipeline(collection, false);
        let (key, value) = match declared {
            [] => ("$ncK", "$ncV"),
            [value, ":="] => ("$ncK", *value),
            [key, ",", value, ":="] => (if key == value { "$ncK" } else { *key }, *value),
            _ => return format!("range {} {collection}", declared.join(" ")),
        };
        format!(
            r#"$ncC := {collection} }}}}{{{{ if hasPrefix "int" (kindOf $ncC) }}}}{{{{ $ncC = int $ncC | until }}}}{{{{ end }}}}
            {{{{- range {key}, {value} := $ncC }}}}{{{{ $ncI := list $ncC {key} . | include "nochange.item" | print $ncI "\x1f=""#
        )
    }
}
