//! Rewriting one template, so that the state and the identity reach every call in it.
//!
//! All text stays where it is, on the same line, so Helm's messages about the copy name the chart's own lines.

use super::expression::{Calls, split_declaration};
use super::lex::{self, Action};
use super::log::{NOTES_END, NOTES_START};
use super::reach::{self, Scope};
use super::runtime::define;

/// The variable that holds a template's real argument, where dot holds what the caller handed over.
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

/// Where a template comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin<'a> {
    /// A file under `templates`, with its path from the top chart's name on.
    File(&'a str),
    /// A text that `tpl` evaluates.
    Text,
}

/// What the body of a file, a `define` or a `block` needs around it.
#[derive(Clone, Copy)]
struct Frame {
    /// Its callers hand it the state with its argument.
    takes_state: bool,
    /// Helm renders it as a file, so it has to take the state out of the context that it can read.
    is_rendered: bool,
}

impl Frame {
    fn begin(self) -> &'static [&'static str] {
        if self.takes_state || self.is_rendered { &BEGIN } else { &[] }
    }

    fn end(self) -> &'static [&'static str] {
        if self.is_rendered { &[END] } else { &[] }
    }
}

/// The body of a file, a `define` or a `block` that has not ended yet.
struct Body {
    frame: Frame,
    is_block: bool,
    /// For each open `if`, `with` and `range`, whether the branch at hand has set dot.
    sets_dot: Vec<bool>,
}

struct Walk<'a> {
    calls: &'a mut Calls,
    /// The frames of the `define`s and `block`s that are still to come.
    frames: std::vec::IntoIter<Frame>,
    /// The innermost body is the last.
    bodies: Vec<Body>,
}

/// Returns the rewritten template. Returns `None` if it can stay as it is, or if Helm could not parse it.
pub fn template(calls: &mut Calls, origin: Origin, text: &str) -> Option<String> {
    let actions = lex::actions(text)?;
    let ends = lex::ends(&actions)?;
    let path = match origin {
        Origin::File(path) => path,
        Origin::Text => "text for tpl",
    };
    let is_notes = path.split_once('/').is_some_and(|(_, inside)| inside == "templates/NOTES.txt");
    let frame_of = |scope: &Scope| {
        // A body with no action reads nothing. It stays as it is, because an empty one does not replace a namesake.
        let acts = !scope.actions.is_empty();
        let takes_state = origin == Origin::Text || calls.reaches.named(&scope.name).needs_state;
        Frame { takes_state: acts && takes_state, is_rendered: acts && is_rendered(&scope.name) }
    };
    let mut frames: Vec<Frame> = reach::scopes(path, &actions, &ends).iter().map(frame_of).collect();
    frames[0].is_rendered |= is_notes;
    if frames.iter().all(|frame| frame.begin().is_empty()) {
        return None;
    }

    let own = frames.remove(0);
    let bodies = vec![Body { frame: own, is_block: false, sets_dot: Vec::new() }];
    let mut walk = Walk { calls, frames: frames.into_iter(), bodies };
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
        // Go would take this brace for the start of the action that we add.
        body += r#" {{- "" }}"#;
    }
    if is_notes {
        // A template may include the notes, and must not get the marks.
        let mark = |mark| format!("{{{{ if $ncFrame.isRenderedByHelm }}}}{mark}{{{{ end }}}}");
        body = mark(NOTES_START) + &body + &mark(NOTES_END);
    }

    // The samples stay with their template, so that Helm parses them only if it parses that.
    let samples: String = walk.calls.samples.drain(..).map(|(name, body)| define(&name, &body)).collect();
    let spelled = |actions: &[&str]| actions.iter().map(|action| format!("{{{{ {action} }}}}")).collect::<String>();
    Some(samples + &spelled(own.begin()) + &body + &spelled(own.end()))
}

fn line_ends(text: &str) -> usize {
    text.matches('\n').count()
}

/// Tells whether Helm renders the template of this name by itself, as it does each file that is no partial.
fn is_rendered(name: &str) -> bool {
    name.contains("/templates/") && name.rsplit('/').next().is_some_and(|file| !file.starts_with('_'))
}

/// What stands in the copy in place of one action.
enum Replacement {
    /// The action stays as it was written.
    None,
    /// The insides of these actions take its place.
    Actions(Vec<String>),
}

fn owned(actions: &[&str]) -> Vec<String> {
    actions.iter().map(|action| (*action).to_owned()).collect()
}

impl Walk<'_> {
    /// Rewrites the next action. `up_to_end` has that action, and if it opens a block, all actions up to the `end`.
    /// Returns `None` if Helm could not parse the template.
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
        let takes_state = body.frame.takes_state;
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
        let needs_state = |actions: &[Action]| takes_state && self.calls.reaches.of_actions(actions).needs_state;
        Some(Replacement::Actions(match keyword {
            "define" | "block" => self.open_body(&tokens, needs_state(&up_to_end[..1]))?,
            "range" if needs_state(up_to_end) => self.range(&tokens[1..]),
            _ if needs_state(&up_to_end[..1]) => vec![self.with_logged_calls(&tokens)],
            _ if tokens != action.tokens => vec![tokens.join(" ")],
            _ => return Some(Replacement::None),
        }))
    }

    /// Rewrites a `define` or a `block`. A `block` is a `define` that is also called where it stands. The copy makes
    /// that call as it makes any other, and leaves the `block` in a branch that never runs.
    fn open_body(&mut self, tokens: &[&str], needs_state: bool) -> Option<Vec<String>> {
        let (name, is_block) = (tokens.get(1)?, tokens[0] == "block");
        let mut actions = if is_block {
            let call = [&["template"], &tokens[1..]].concat();
            let call = if needs_state { self.with_logged_calls(&call) } else { call.join(" ") };
            vec![call, "if false".to_owned(), format!("block {name} .")]
        } else {
            vec![format!("define {name}")]
        };
        let frame = self.frames.next()?;
        actions.extend(owned(frame.begin()));
        self.bodies.push(Body { frame, is_block, sets_dot: Vec::new() });
        Some(actions)
    }

    fn close_body(&mut self) -> Option<Replacement> {
        let body = self.bodies.pop()?;
        let ends: &[&str] = if body.is_block { &["end", "end"] } else { &["end"] };
        Some(Replacement::Actions(owned(&[body.frame.end(), ends].concat())))
    }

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
        let named =
            format!(r#"{collection} | list $ncState $ncRange {site} | include "nochange.range" | get $ncRange"#);
        vec![
            "$ncRange := dict".to_owned(),
            [&["range"], declared, &[&named]].concat().join(" "),
            r#"$ncId := include "nochange.pass" $ncRange | print $ncId"#.to_owned(),
        ]
    }
}
