//! Rewriting the calls in one pipeline.
//!
//! A draw often reaches the output in another form, as in `randAlphaNum 9 | lower`. So the result of each further step
//! is logged too, as long as all its other operands are literals. Such a step hides no change of the values or of the
//! cluster. The same holds for a helper that is called with literals and reads nothing else.

use std::collections::{BTreeMap, BTreeSet};

use super::functions::{CallKind, formats_a_time, only_respells, reads_only_its_operands};
use super::lex;
use super::log::CallSite;
use super::reach::Reaches;

/// The layout in which Go writes a time in JSON and YAML, as a string in a template.
const TIME_IN_JSON: &str = r#""2006-01-02T15:04:05.999999999Z07:00""#;

/// What an expression is made from, if that is literals and nothing else, or literals and one of these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Literals,
    Chance,
    Now,
    ShiftedNow,
}

struct Expression {
    text: String,
    /// With the expression as it can stand in a helper of its own, with nothing logged.
    closed: Option<(Source, String)>,
}

#[derive(Default)]
pub struct Calls {
    pub reaches: Reaches,
    pub sites: Vec<CallSite>,
    /// The helpers that the rewritten calls include, by name.
    pub helpers: BTreeMap<String, String>,
    /// The helpers that draw samples for the template at hand, each with its name.
    pub samples: Vec<(String, String)>,
    /// The sites that have such a helper.
    pub sampled: BTreeSet<usize>,
    /// The file and line of the action at hand.
    pub place: String,
}

/// The parts of `tokens` outside all parentheses: between bars, or each operand.
fn split<'a, 't>(tokens: &'a [&'t str], at_bars: bool) -> Vec<&'a [&'t str]> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(*token == "(") - i32::from(token.starts_with(')'));
        if depth == 0 && (!at_bars || *token == "|") {
            parts.push(&tokens[std::mem::replace(&mut start, at + 1)..at + usize::from(!at_bars)]);
        }
    }
    parts.push(&tokens[start..]);
    parts.retain(|part| !part.is_empty());
    parts
}

fn is_spelled_as_float(operand: &str) -> bool {
    lex::is_number(operand) && operand.contains(['.', 'e', 'E', 'p', 'P'])
}

/// The variables that a pipeline sets, with their `:=` or `=`, and the rest of it.
pub fn split_declaration<'a, 't>(tokens: &'a [&'t str]) -> (&'a [&'t str], &'a [&'t str]) {
    tokens.split_at(match tokens {
        [_, ":=" | "=", ..] => 2,
        [_, ",", _, ":=" | "=", ..] => 4,
        _ => 0,
    })
}

impl Calls {
    pub fn pipeline(&mut self, tokens: &[&str], is_printed: bool) -> String {
        self.steps(tokens, is_printed).text
    }

    /// A new number for a call, an include or a `range`, as a string in a template.
    pub fn site(&mut self, kind: Option<CallKind>, function: &str, first_inner: usize) -> String {
        self.sites.push(CallSite { kind, function: function.to_owned(), place: self.place.clone(), first_inner });
        format!("\"{}\"", self.sites.len() - 1)
    }

    fn steps(&mut self, tokens: &[&str], is_printed: bool) -> Expression {
        let (declared, tokens) = split_declaration(tokens);
        let (commands, first) = (split(tokens, true), self.sites.len());
        let mut so_far: Option<Expression> = None;
        for (at, command) in commands.iter().enumerate() {
            let next = commands.get(at + 1).map(|next| next[0]);
            let mut step = self.command(command, so_far.take(), first, next);
            let is_time = matches!(step.closed, Some((Source::Now | Source::ShiftedNow, _)));
            let becomes_text = next.map_or(is_printed && declared.is_empty(), only_respells);
            if is_time && becomes_text {
                // The time is logged as the text that the next function would make of it.
                let is_marshalled = matches!(next, Some("toJson" | "toYaml"));
                let as_text: &[&str] = if is_marshalled { &["date", TIME_IN_JSON] } else { &["toString"] };
                step = self.command(as_text, Some(step), first, next);
            }
            so_far = Some(step);
        }
        let Expression { text, closed } = so_far.unwrap_or(Expression { text: String::new(), closed: None });
        Expression { text: [declared, &[&text]].concat().join(" "), closed: closed.filter(|_| declared.is_empty()) }
    }

    fn operand(&mut self, tokens: &[&str]) -> Expression {
        let (inside, fields) = match tokens {
            ["(", inside @ .., closing] => (self.steps(inside, false), &closing[1..]),
            [token] => match lex::function(token) {
                Some(name) => (self.command(&[name], None, self.sites.len(), None), &token[name.len()..]),
                None => {
                    let is_literal = !lex::reads_dot(token) && !token.starts_with('$');
                    let closed = is_literal.then(|| (Source::Literals, (*token).to_owned()));
                    return Expression { text: (*token).to_owned(), closed };
                }
            },
            _ => return Expression { text: tokens.join(" "), closed: None },
        };
        Expression { text: format!("({}){fields}", inside.text), closed: inside.closed.filter(|_| fields.is_empty()) }
    }

    /// `first` is the first site of the pipeline, and `next` the function that takes the result.
    fn command(&mut self, tokens: &[&str], piped: Option<Expression>, first: usize, next: Option<&str>) -> Expression {
        let operands = split(tokens, false);
        let function = lex::function(tokens[0]).filter(|name| *name == tokens[0]);
        let mut inputs: Vec<Expression> =
            operands[usize::from(function.is_some())..].iter().map(|operand| self.operand(operand)).collect();
        if function.and_then(CallKind::of).is_some() {
            // Go makes an integer of `1e1` for a function that takes one, but not for the list that carries it there.
            for input in inputs.iter_mut().filter(|input| is_spelled_as_float(&input.text)) {
                input.text = format!("(int {})", input.text);
            }
        }
        let arguments: String = inputs.iter().map(|input| format!(" {}", input.text)).collect();
        let before = piped.as_ref().map(|piped| format!("{} | ", piped.text)).unwrap_or_default();
        inputs.extend(piped);
        let Some(function) = function else {
            let closed = inputs.pop().filter(|_| inputs.is_empty()).and_then(|alone| alone.closed);
            return Expression { text: before + arguments.trim_start(), closed };
        };

        let helper = if function == "include" { operands.get(1).and_then(|name| lex::string(name[0])) } else { None };
        let helper = helper.as_deref();
        let mut closed = self.closed(function, helper, &inputs);
        let kind = CallKind::of(function).filter(|kind| match kind {
            CallKind::MapOrder => next != Some("sortAlpha"),
            CallKind::Shuffle => closed.is_none(),
            _ => true,
        });
        let hands_state_on = match function {
            "include" => helper.is_none_or(|name| self.reaches.named(name).needs_state),
            _ => function == "tpl",
        };
        let mut text = before;
        if let Some(kind) = kind {
            let site = self.site(Some(kind), function, self.sites.len());
            let name = self.logging_helper(kind, function, inputs.len());
            text += &format!("list $ncState $ncId {site}{arguments} | include \"{name}\" | get $ncState");
            if matches!(kind, CallKind::Text | CallKind::Number) && closed.is_none() {
                // The length may come from the values. Samples are drawn with the one that the call last had.
                let last: String = (0..inputs.len()).map(|at| format!(" (index . {site} {at})")).collect();
                closed = Some((Source::Chance, format!("({function}{last})")));
            }
        } else if hands_state_on {
            let site = self.site(None, function, self.sites.len());
            text += &format!("list $ncState $ncId {site}{arguments} | include \"nochange.{function}\"");
        } else {
            text += &format!("{function}{arguments}");
        }

        let is_source = matches!(kind, Some(CallKind::Text | CallKind::Number | CallKind::Clock));
        let is_formatted = formats_a_time(function) || only_respells(function);
        let step = match closed {
            _ if is_source => None,
            Some((Source::Chance, _)) if !only_respells(function) => Some(CallKind::Text),
            Some((Source::Now, _)) if is_formatted => Some(CallKind::Time),
            Some((Source::ShiftedNow, _)) if is_formatted => Some(CallKind::ShiftedTime),
            _ => None,
        };
        if let Some(step) = step {
            let site = self.site(Some(step), function, first);
            text += &format!(" | list $ncState $ncId {site} | include \"nochange.step\" | get $ncState");
        }
        if let Some((_, unlogged)) = closed.as_ref().filter(|_| step.or(kind) == Some(CallKind::Text)) {
            let site = self.sites.len() - 1;
            self.samples.push((format!("nochange.sample.{site}"), format!("{{{{ {unlogged} }}}}")));
            self.sampled.insert(site);
        }
        Expression { text, closed: closed.filter(|_| !step.is_some_and(CallKind::is_time)) }
    }

    fn closed(&self, function: &str, helper: Option<&str>, inputs: &[Expression]) -> Option<(Source, String)> {
        let reach = helper.map(|name| self.reaches.named(name));
        let unread = Some((Source::Literals, "nil".to_owned())).filter(|_| reach.is_some_and(|it| !it.reads_argument));
        let inputs: Vec<_> =
            inputs.iter().map(|input| input.closed.as_ref().or(unread.as_ref())).collect::<Option<_>>()?;
        let own = match (CallKind::of(function), reach) {
            (Some(CallKind::Clock), _) => Source::Now,
            (_, Some(reach)) if reach.reads_outside => return None,
            (_, Some(reach)) if reach.draws => Source::Chance,
            (_, None) if function == "include" || !reads_only_its_operands(function) => return None,
            (Some(kind), _) if kind.is_drawn() => Source::Chance,
            _ => Source::Literals,
        };
        let mut sources: Vec<Source> = inputs.iter().map(|(source, _)| *source).chain([own]).collect();
        sources.retain(|source| *source != Source::Literals);
        let source = match sources[..] {
            [] => Source::Literals,
            [Source::Now] if function.to_lowercase().contains("modify") => Source::ShiftedNow,
            [time @ (Source::Now | Source::ShiftedNow)] => {
                let keeps_it = own == Source::Now || function.to_lowercase().contains("modify");
                (keeps_it || formats_a_time(function) || only_respells(function)).then_some(time)?
            }
            _ => sources.iter().all(|source| *source == Source::Chance).then_some(Source::Chance)?,
        };
        let operands: String = inputs.iter().map(|(_, text)| format!(" {text}")).collect();
        Some((source, format!("({function}{operands})")))
    }

    /// Templates cannot call a function by its name, so each function and number of arguments has a helper.
    fn logging_helper(&mut self, kind: CallKind, function: &str, arguments: usize) -> String {
        if matches!(kind, CallKind::MapOrder | CallKind::Clock | CallKind::Lookup) {
            return format!("nochange.{function}");
        }
        let returned = match (kind, function) {
            (CallKind::Number, _) => "atoi .",
            (CallKind::Salted, "htpasswd") => r#"print (index $ 3) ":" ."#,
            // A key that was not stored gets a stand-in, which no call that is given back will use.
            (CallKind::Certificate, _) => {
                r#"buildCustomCert (b64enc .Cert) (or .Key (genPrivateKey "ecdsa") | b64enc)"#
            }
            _ => ".",
        };
        let call: String = (0..arguments).map(|at| format!(" (index $ {})", at + 3)).collect();
        let name = format!("nochange.{function}.{arguments}");
        let body = format!(
            r#"{{{{ $state := first . }}}}{{{{ with include "nochange.enter" . | get $state }}}}{{{{ $_ := set $state "result" ({returned}) }}}}
            {{{{- else }}}}{{{{ $_ := set $state "result" ({function}{call}) }}}}{{{{ end }}}}{{{{ include "nochange.leave" . }}}}"#
        );
        self.helpers.insert(name.clone(), body);
        name
    }
}
