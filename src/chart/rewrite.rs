//! This module rewrites one template for the copy, which is the chart that logs its calls. It makes the state and the
//! identity, which the parent module explains, available to every call in the template.
//!
//! A caller passes the two by wrapping them in a map together with the real argument, which we call the handover. So
//! wherever dot would be that map, the rewritten template reads [`REAL_DOT`] instead.
//!
//! All text stays on its line, so Helm's messages about the copy name the chart's own line numbers.

use super::effects::{self, TemplateBody};
use super::expression::{RewrittenCalls, split_declaration};
use super::lex::{self, Action};
use super::log::{NOTES_END, NOTES_START};
use super::runtime::define;

/// The variable that holds a template's real argument, since dot may hold the caller's handover instead.
pub const REAL_DOT: &str = "$ncDot";

/// The actions with which a template finds the state, its identity and its real argument.
const BEGIN: [&str; 6] = [
    r#"$ncFrame := dict "dot" ."#,
    r#"include "nochange.begin" $ncFrame"#,
    "$ncState := $ncFrame.state",
    "$ncId := $ncFrame.id",
    "$ncDot := $ncFrame.dot",
    "$ = $ncDot",
];
/// The action with which a file leaves the state for the next one.
const END: &str = r#"include "nochange.end" $ncFrame"#;

/// The place that a template comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum TemplateOrigin<'a> {
    /// A file under `templates`, with its path from the top chart's name on.
    File(&'a str),
    /// A text that `tpl` evaluates.
    Text,
}

/// The properties of the body of a file, a `define` or a `block` that decide which actions are added around it.
#[derive(Clone, Copy)]
struct Wrapping {
    /// The body's callers hand it the state with its argument.
    takes_state: bool,
    /// Helm renders the body as a file, so it has to take the state out of the context, where the chart could read it.
    is_rendered: bool,
}

impl Wrapping {
    /// Returns the actions to add at the start of the body.
    fn begin(self) -> &'static [&'static str] {
        if self.takes_state || self.is_rendered { &BEGIN } else { &[] }
    }

    /// Returns the actions to add at the end of the body.
    fn end(self) -> &'static [&'static str] {
        if self.is_rendered { &[END] } else { &[] }
    }
}

/// The body of a file, a `define` or a `block` that has not ended yet.
struct OpenBody {
    wrapping: Wrapping,
    is_block: bool,
    /// One entry for each open `if`, `with` and `range`, which says whether its current branch has set dot.
    sets_dot: Vec<bool>,
}

/// The rewriting of one template while it is under way, action by action.
struct TemplateWalk<'a> {
    calls: &'a mut RewrittenCalls,
    /// The wrappings of the `define`s and `block`s that are still to come, in their order.
    wrappings: std::vec::IntoIter<Wrapping>,
    /// The bodies that have begun and not ended, with the innermost one last.
    bodies: Vec<OpenBody>,
}

/// Returns the rewritten template. Returns `None` if it can stay as it is, or if Helm could not parse it.
pub fn template(calls: &mut RewrittenCalls, origin: TemplateOrigin, text: &str) -> Option<String> {
    let actions = lex::actions(text)?;
    let ends = lex::ends(&actions)?;
    let path = match origin {
        TemplateOrigin::File(path) => path,
        TemplateOrigin::Text => "text for tpl",
    };
    let is_notes = path.split_once('/').is_some_and(|(_, inside)| inside == "templates/NOTES.txt");
    let wrapping_of = |body: &TemplateBody| {
        // A body with no action reads nothing, and has to stay as it is. Go does not let an empty body replace another
        // template of the same name, and with our actions it would no longer be empty.
        let has_actions = !body.actions.is_empty();
        let takes_state = origin == TemplateOrigin::Text || calls.effects.named(&body.name).needs_state;
        Wrapping { takes_state: has_actions && takes_state, is_rendered: has_actions && is_rendered(&body.name) }
    };
    let mut wrappings: Vec<Wrapping> = effects::bodies(path, &actions, &ends).iter().map(wrapping_of).collect();
    wrappings[0].is_rendered |= is_notes;
    if wrappings.iter().all(|wrapping| wrapping.begin().is_empty()) {
        return None;
    }

    let outermost = wrappings.remove(0);
    let bodies = vec![OpenBody { wrapping: outermost, is_block: false, sets_dot: Vec::new() }];
    let mut walk = TemplateWalk { calls, wrappings: wrappings.into_iter(), bodies };
    let (mut body, mut done, mut line) = (String::new(), 0, 1);
    for (at, action) in actions.iter().enumerate() {
        let (between, written) = (&text[done..action.span.start], &text[action.span.clone()]);
        line += line_ends(between);
        walk.calls.place = format!("{path}:{line}");
        body += between;
        match walk.rewrite(action, &actions[at..=ends[at].max(at)])? {
            Replacement::None => body += written,
            Replacement::Actions(new) => {
                let new = new.join(" }}{{ ");
                let lost_lines = "\n".repeat(line_ends(written).saturating_sub(line_ends(&new)));
                body += &format!("{} {new}{lost_lines} {}", action.open, action.close);
            }
        }
        line += line_ends(written);
        done = action.span.end;
    }
    body += &text[done..];
    if body.ends_with('{') {
        // Go would take this brace for the start of the action that we add after it, so the two are kept apart.
        body += r#" {{- "" }}"#;
    }
    if is_notes {
        // The marks around the notes are printed only if Helm renders the file, and not if a template includes it.
        let mark = |mark| format!("{{{{ if $ncFrame.isRenderedByHelm }}}}{mark}{{{{ end }}}}");
        body = mark(NOTES_START) + &body + &mark(NOTES_END);
    }

    // The helpers for samples go into this template, so that Helm parses them only if it parses the template.
    let samples: String = walk.calls.samples.drain(..).map(|(name, body)| define(&name, &body)).collect();
    let as_template = |actions: &[&str]| actions.iter().map(|action| format!("{{{{ {action} }}}}")).collect::<String>();
    Some(samples + &as_template(outermost.begin()) + &body + &as_template(outermost.end()))
}

fn line_ends(text: &str) -> usize {
    text.matches('\n').count()
}

/// Tells whether Helm renders the template of this name by itself, as it does each file that is no partial.
fn is_rendered(name: &str) -> bool {
    name.contains("/templates/") && name.rsplit('/').next().is_some_and(|file| !file.starts_with('_'))
}

/// What the copy has in place of one action.
enum Replacement {
    /// The action stays as it was written.
    None,
    /// These actions take its place. Each is given without its `{{` and `}}`.
    Actions(Vec<String>),
}

fn owned(actions: &[&str]) -> Vec<String> {
    actions.iter().map(|action| (*action).to_owned()).collect()
}

impl TemplateWalk<'_> {
    /// Rewrites the next action. `up_to_end` has that action, and if it opens a block, all actions up to the block's
    /// `end`. Returns `None` if Helm could not parse the template.
    fn rewrite(&mut self, action: &Action, up_to_end: &[Action]) -> Option<Replacement> {
        let body = self.bodies.last_mut()?;
        let keyword = action.keyword();
        if keyword == "end" {
            return match body.sets_dot.pop() {
                Some(_) => Some(Replacement::None),
                None => self.close_body(),
            };
        }
        if keyword == "else" {
            *body.sets_dot.last_mut()? = false;
        }
        let takes_state = body.wrapping.takes_state;
        let dot_is_handover = takes_state && !body.sets_dot.contains(&true);
        match action.tokens[..] {
            ["if", ..] => body.sets_dot.push(false),
            ["with" | "range", ..] => body.sets_dot.push(true),
            ["else", "with", ..] => *body.sets_dot.last_mut()? = true,
            _ => {}
        }

        let mut tokens = owned(&action.tokens);
        if dot_is_handover {
            for token in tokens.iter_mut().filter(|token| lex::reads_dot(token)) {
                *token = format!("{REAL_DOT}{}", token.trim_end_matches('.'));
            }
        }
        let tokens: Vec<&str> = tokens.iter().map(String::as_str).collect();
        let needs_state = |actions: &[Action]| takes_state && self.calls.effects.of_actions(actions).needs_state;
        Some(Replacement::Actions(match keyword {
            "define" | "block" => self.open_body(&tokens, needs_state(&up_to_end[..1]))?,
            "range" if needs_state(up_to_end) => self.range(&tokens[1..]),
            _ if needs_state(&up_to_end[..1]) => vec![self.with_logged_calls(&tokens)],
            _ if tokens != action.tokens => vec![tokens.join(" ")],
            _ => return Some(Replacement::None),
        }))
    }

    /// Rewrites the action that opens a `define` or a `block`. A `block` is a `define` that is also called in place.
    /// The copy makes that call as it makes any other, and leaves the `block` in a branch that never runs.
    fn open_body(&mut self, tokens: &[&str], needs_state: bool) -> Option<Vec<String>> {
        let (name, is_block) = (tokens.get(1)?, tokens[0] == "block");
        let mut actions = if is_block {
            let call = [&["template"], &tokens[1..]].concat();
            let call = if needs_state { self.with_logged_calls(&call) } else { call.join(" ") };
            vec![call, "if false".to_owned(), format!("block {name} .")]
        } else {
            vec![format!("define {name}")]
        };
        let wrapping = self.wrappings.next()?;
        actions.extend(owned(wrapping.begin()));
        self.bodies.push(OpenBody { wrapping, is_block, sets_dot: Vec::new() });
        Some(actions)
    }

    /// Rewrites the `end` of a `define` or a `block`. A `block` needs a second `end`, for the branch that it was put
    /// in.
    fn close_body(&mut self) -> Option<Replacement> {
        let body = self.bodies.pop()?;
        let ends: &[&str] = if body.is_block { &["end", "end"] } else { &["end"] };
        Some(Replacement::Actions(owned(&[body.wrapping.end(), ends].concat())))
    }

    /// Returns an action with its calls rewritten so that they are logged. A `template` action becomes an `include`, so
    /// that it can go through the helper that hands the state on.
    fn with_logged_calls(&mut self, tokens: &[&str]) -> String {
        if let ["template", name, argument @ ..] = tokens {
            let argument = if argument.is_empty() { vec!["nil"] } else { [&["("], argument, &[")"]].concat() };
            return self.calls.pipeline(&[&["include", name], &argument[..]].concat(), true);
        }
        let keywords = tokens.iter().take_while(|token| matches!(**token, "if" | "else" | "with")).count();
        let pipeline = self.calls.pipeline(&tokens[keywords..], keywords == 0);
        [&tokens[..keywords], &[&pipeline]].concat().join(" ")
    }

    /// Rewrites a `range` so that each pass adds its item to the identity. Go still ranges over the chart's own
    /// collection with the chart's own variables, whatever their kind.
    fn range(&mut self, tokens: &[&str]) -> Vec<String> {
        let (declared, collection) = split_declaration(tokens);
        let collection = self.calls.pipeline(collection, false);
        let site = self.calls.site(None, "range", 0);
        let labelled =
            format!(r#"{collection} | list $ncState $ncRange {site} | include "nochange.range" | get $ncRange"#);
        vec![
            "$ncRange := dict".to_owned(),
            [&["range"], declared, &[&labelled]].concat().join(" "),
            r#"$ncId := include "nochange.pass" $ncRange | print $ncId"#.to_owned(),
        ]
    }
}
