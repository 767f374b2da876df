//! This module rewrites the calls in one pipeline so that they are logged.
//!
//! A random value often reaches the output in another form, as in `randAlphaNum 9 | lower`. So the result of each
//! further step is logged too, as long as all its other operands are literals. Giving such a step its result hides no
//! change of the values or of the cluster. The same holds for a helper that is called with literals and reads nothing
//! else.
//!
//! We call an expression *closed* if it is made only from literals, or from literals and either chance or the clock.

use std::collections::{BTreeMap, BTreeSet};

use super::effects::ChartEffects;
use super::functions::{CallKind, formats_a_time, only_respells, reads_only_its_operands};
use super::lex;
use super::log::CallSite;

/// The layout in which Go writes a time in JSON and YAML, as a string in a template.
const TIME_IN_JSON: &str = r#""2006-01-02T15:04:05.999999999Z07:00""#;

/// What a closed expression is made from, apart from literals.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// The expression has nothing but literals.
    Literals,
    /// The expression has one or more random values.
    Chance,
    /// The expression has the time of the render.
    Now,
    /// The expression has the time of the render with a duration added to it.
    ShiftedNow,
}

/// A pipeline, a command or an operand after it has been rewritten.
struct Expression {
    /// The rewritten text, with its calls logged.
    text: String,
    /// What the expression is made from, and a text for it that logs nothing and can run in a helper of its own, to
    /// generate samples. It is `None` if the expression is not closed.
    closed: Option<(Source, String)>,
}

/// The call sites of one chart that have been rewritten so far, and the helpers that they need.
#[derive(Default)]
pub struct RewrittenCalls {
    /// What each helper and file of the chart can do.
    pub effects: ChartEffects,
    /// All sites so far. The number of a site is its index here.
    pub sites: Vec<CallSite>,
    /// The bodies of the helpers that the rewritten calls include, by name.
    pub helpers: BTreeMap<String, String>,
    /// The name and the body of each helper that generates samples for the template that is being rewritten. Samples
    /// are further results of a call, which show its length and alphabet.
    pub samples: Vec<(String, String)>,
    /// The sites that have a helper which generates samples.
    pub sampled: BTreeSet<usize>,
    /// The file and the line of the action that is being rewritten.
    pub place: String,
}

/// Splits tokens outside all parentheses. With `at_bars` it splits a pipeline into its commands, and otherwise a
/// command into its operands.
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

/// Splits a pipeline into the variables that it sets, with their `:=` or `=`, and the rest. The first part is empty if
/// it sets none.
pub fn split_declaration<'a, 't>(tokens: &'a [&'t str]) -> (&'a [&'t str], &'a [&'t str]) {
    tokens.split_at(match tokens {
        [_, ":=" | "=", ..] => 2,
        [_, ",", _, ":=" | "=", ..] => 4,
        _ => 0,
    })
}

impl RewrittenCalls {
    /// Returns a pipeline with its calls rewritten so that they are logged. `is_printed` says that the result goes to
    /// the output, unless the pipeline assigns it to a variable.
    pub fn pipeline(&mut self, tokens: &[&str], is_printed: bool) -> String {
        self.steps(tokens, is_printed).text
    }

    /// Adds a site for a call, an include or a `range`, and returns its number as a string literal for a template.
    pub fn site(&mut self, kind: Option<CallKind>, function: &str, first_inner: usize) -> String {
        self.sites.push(CallSite { kind, function: function.to_owned(), place: self.place.clone(), first_inner });
        format!("\"{}\"", self.sites.len() - 1)
    }

    /// Rewrites a pipeline command by command, and finds out whether it is closed.
    fn steps(&mut self, tokens: &[&str], is_printed: bool) -> Expression {
        let (declared, tokens) = split_declaration(tokens);
        let (commands, first_site) = (split(tokens, true), self.sites.len());
        let mut so_far: Option<Expression> = None;
        for (at, command) in commands.iter().enumerate() {
            let next = commands.get(at + 1).map(|next| next[0]);
            let mut step = self.command(command, so_far.take(), first_site, next);
            let is_time = matches!(step.closed, Some((Source::Now | Source::ShiftedNow, _)));
            let becomes_text = next.map_or(is_printed && declared.is_empty(), only_respells);
            if is_time && becomes_text {
                // The time is logged as the text that the next function would make of it.
                let is_marshalled = matches!(next, Some("toJson" | "toYaml"));
                let as_text: &[&str] = if is_marshalled { &["date", TIME_IN_JSON] } else { &["toString"] };
                step = self.command(as_text, Some(step), first_site, next);
            }
            so_far = Some(step);
        }
        let Expression { text, closed } = so_far.unwrap_or(Expression { text: String::new(), closed: None });
        let closed = if declared.is_empty() { closed } else { None };
        Expression { text: [declared, &[&text]].concat().join(" "), closed }
    }

    /// Rewrites one operand, which is a single token or a pipeline in parentheses.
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
        let closed = if fields.is_empty() { inside.closed } else { None };
        Expression { text: format!("({}){fields}", inside.text), closed }
    }

    /// Rewrites one command of a pipeline, and returns the pipeline up to and including it. `piped` is the pipeline
    /// before the command, `first_site` is the first site of the pipeline, and `next` is the function that takes the
    /// result.
    fn command(
        &mut self,
        tokens: &[&str],
        piped: Option<Expression>,
        first_site: usize,
        next: Option<&str>,
    ) -> Expression {
        let operands = split(tokens, false);
        let function = lex::function(tokens[0]).filter(|name| *name == tokens[0]);
        let mut inputs: Vec<Expression> =
            operands[usize::from(function.is_some())..].iter().map(|operand| self.operand(operand)).collect();
        if function.and_then(CallKind::of).is_some() {
            // Go converts `1e1` to an integer for a function that takes one. It does not for the list that carries the
            // arguments to our helper, so the conversion is written out.
            for input in inputs.iter_mut().filter(|input| is_spelled_as_float(&input.text)) {
                input.text = format!("(int {})", input.text);
            }
        }
        let arguments: String = inputs.iter().map(|input| format!(" {}", input.text)).collect();
        let before = piped.as_ref().map(|piped| format!("{} | ", piped.text)).unwrap_or_default();
        inputs.extend(piped);
        let Some(function) = function else {
            let closed = if inputs.len() == 1 { inputs.remove(0).closed } else { None };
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
            "include" => helper.is_none_or(|name| self.effects.named(name).needs_state),
            _ => function == "tpl",
        };
        let mut text = before;
        if let Some(kind) = kind {
            let site = self.site(Some(kind), function, self.sites.len());
            let name = self.logging_helper(kind, function, inputs.len());
            text += &format!("list $ncState $ncId {site}{arguments} | include \"{name}\" | get $ncState");
            if matches!(kind, CallKind::Text | CallKind::Number) && closed.is_none() {
                // The arguments, such as a length, may come from the values. The result still counts as closed, and
                // samples are generated with the arguments that the call last had.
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
            let site = self.site(Some(step), function, first_site);
            text += &format!(" | list $ncState $ncId {site} | include \"nochange.step\" | get $ncState");
        }
        if step.or(kind) == Some(CallKind::Text)
            && let Some((_, unlogged)) = &closed
        {
            let site = self.sites.len() - 1;
            self.samples.push((format!("nochange.sample.{site}"), format!("{{{{ {unlogged} }}}}")));
            self.sampled.insert(site);
        }
        // Once a time has been logged as text, no later step on it is logged.
        let closed = if step.is_some_and(CallKind::is_time) { None } else { closed };
        Expression { text, closed }
    }

    /// Returns what a call is made from and its text without logging, or `None` if the call is not closed. If the call
    /// is an `include` with a literal name, `helper` is that name.
    fn closed(&self, function: &str, helper: Option<&str>, inputs: &[Expression]) -> Option<(Source, String)> {
        let effects = helper.map(|name| self.effects.named(name));
        // If a helper never reads its argument, it does not matter what that is, and `nil` can take its place.
        let ignores_argument = effects.is_some_and(|effects| !effects.reads_argument);
        let placeholder = if ignores_argument { Some((Source::Literals, "nil".to_owned())) } else { None };
        let inputs: Vec<_> =
            inputs.iter().map(|input| input.closed.as_ref().or(placeholder.as_ref())).collect::<Option<_>>()?;
        let own_source = match (CallKind::of(function), effects) {
            (Some(CallKind::Clock), _) => Source::Now,
            (_, Some(effects)) if effects.reads_outside => return None,
            (_, Some(effects)) if effects.generates => Source::Chance,
            (_, None) if function == "include" || !reads_only_its_operands(function) => return None,
            (Some(kind), _) if kind.is_random() => Source::Chance,
            _ => Source::Literals,
        };
        let mut sources: Vec<Source> = inputs.iter().map(|(source, _)| *source).chain([own_source]).collect();
        sources.retain(|source| *source != Source::Literals);
        let source = match sources[..] {
            [] => Source::Literals,
            [Source::Now] if function.to_lowercase().contains("modify") => Source::ShiftedNow,
            [time @ (Source::Now | Source::ShiftedNow)] => {
                let returns_a_time = own_source == Source::Now || function.to_lowercase().contains("modify");
                if !(returns_a_time || formats_a_time(function) || only_respells(function)) {
                    return None;
                }
                time
            }
            _ if sources.iter().all(|source| *source == Source::Chance) => Source::Chance,
            _ => return None,
        };
        let operands: String = inputs.iter().map(|(_, text)| format!(" {text}")).collect();
        Some((source, format!("({function}{operands})")))
    }

    /// Returns the name of the helper that calls this function and logs it, and writes that helper unless `runtime.tpl`
    /// has it. Templates cannot call a function by its name, so each function and number of arguments needs its own
    /// helper.
    fn logging_helper(&mut self, kind: CallKind, function: &str, arguments: usize) -> String {
        if matches!(kind, CallKind::MapOrder | CallKind::Clock | CallKind::Lookup) {
            return format!("nochange.{function}");
        }
        let returned = match (kind, function) {
            (CallKind::Number, _) => "atoi .",
            (CallKind::Salted, "htpasswd") => r#"print (index $ 3) ":" ."#,
            // If the certificate's key was not stored, a new one fills its place. No call that is given its result will
            // use that key.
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
