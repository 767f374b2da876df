//! What each helper and file can do, by itself and through all that it includes.

use std::collections::{HashMap, HashSet};
use std::ops::BitOrAssign;

use super::Templates;
use super::functions::{CallKind, may_draw, reads_only_its_operands};
use super::lex::{self, Action};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Reach {
    /// It makes a call that is logged, or hands the state on.
    pub needs_state: bool,
    /// It makes a call that bears on a verdict, or runs a template that is not known beforehand.
    pub varies: bool,
    pub draws: bool,
    /// It reads more than its argument.
    pub reads_outside: bool,
    pub reads_argument: bool,
}

impl BitOrAssign for Reach {
    fn bitor_assign(&mut self, other: Self) {
        self.needs_state |= other.needs_state;
        self.varies |= other.varies;
        self.draws |= other.draws;
        self.reads_outside |= other.reads_outside;
    }
}

/// What is assumed of a helper that no file defines. A text for `tpl` may define it, and it may then do anything.
const UNKNOWN: Reach =
    Reach { needs_state: true, varies: true, draws: false, reads_outside: true, reads_argument: true };

/// By the name of a helper, or the key of a file. All that share a name count as one, as any of them may win.
#[derive(Default)]
pub struct Reaches(HashMap<String, Reach>);

/// A file by its path below `templates`, since an alias changes what stands before that.
fn key(name: &str) -> &str {
    name.rfind("/templates/").map_or(name, |at| &name[at..])
}

/// The body of a file, a `define` or a `block`, without the bodies that are defined inside it.
pub struct Scope<'a, 't> {
    pub name: String,
    pub actions: Vec<&'a Action<'t>>,
}

/// Returns the scope of the file, and then those of its `define`s and `block`s in the order in which they begin.
pub fn scopes<'a, 't>(file: &str, actions: &'a [Action<'t>], ends: &[usize]) -> Vec<Scope<'a, 't>> {
    let mut scopes = vec![Scope { name: file.to_owned(), actions: Vec::new() }];
    // Each scope that has not ended yet is here with the position of its `end`.
    let mut open: Vec<(usize, usize)> = Vec::new();
    for (at, action) in actions.iter().enumerate() {
        if open.pop_if(|(_, end)| *end == at).is_some() {
            continue;
        }
        if action.keyword() != "define" {
            let innermost = open.last().map_or(0, |(scope, _)| *scope);
            scopes[innermost].actions.push(action);
        }
        if let ["define" | "block", name, ..] = action.tokens[..] {
            open.push((scopes.len(), ends[at]));
            scopes.push(Scope { name: lex::string(name).unwrap_or_default(), actions: Vec::new() });
        }
    }
    scopes
}

/// What the actions do by themselves, and the names that they include.
fn own<'a, 't: 'a>(actions: impl IntoIterator<Item = &'a Action<'t>>) -> (Reach, Vec<String>) {
    let (mut reach, mut included) = (Reach::default(), Vec::new());
    for tokens in actions.into_iter().map(|action| &action.tokens) {
        for (at, token) in tokens.iter().enumerate() {
            reach.reads_argument |= lex::reads_dot(token) || token.starts_with("$.") || *token == "$";
            let Some(function) = lex::function(token) else { continue };
            let kind = CallKind::of(function);
            let includes = matches!(function, "include" | "template" | "block");
            let name = if includes { tokens.get(at + 1).and_then(|name| lex::string(name)) } else { None };
            let is_computed = includes && name.is_none();
            let runs_unknown = is_computed || function == "tpl";
            included.extend(name);
            reach |= Reach {
                needs_state: runs_unknown || kind.is_some(),
                varies: runs_unknown || kind.is_some_and(|kind| kind != CallKind::Lookup),
                draws: kind.is_some_and(CallKind::is_drawn),
                reads_outside: is_computed || !reads_only_its_operands(function),
                reads_argument: false,
            };
        }
    }
    (reach, included)
}

/// The files whose render follows from the chart and the values alone.
pub fn fixed_files(templates: &Templates) -> HashSet<String> {
    // A draw can pass from file to file through a map that all share.
    let changes_a_map = |text: &str| text.contains("set ") || text.contains("erge");
    if templates.iter().any(|(_, text)| changes_a_map(text)) && templates.iter().any(|(_, text)| may_draw(text)) {
        return HashSet::new();
    }
    let reaches = Reaches::of(templates);
    let is_fixed = |file: &&String| matches!(reaches.named(file), Reach { draws: false, reads_outside: false, .. });
    templates.iter().map(|(file, _)| file).filter(is_fixed).cloned().collect()
}

impl Reaches {
    pub fn of(templates: &Templates) -> Self {
        let (mut reaches, mut includes) = (Self::default(), Vec::new());
        for (file, text) in templates.iter().filter(|(file, _)| file.contains("/templates/")) {
            let actions = lex::actions(text).unwrap_or_default();
            for Scope { name, actions } in lex::ends(&actions).iter().flat_map(|ends| scopes(file, &actions, ends)) {
                let (reach, included) = own(actions);
                let known = reaches.0.entry(key(&name).to_owned()).or_default();
                *known |= reach;
                known.reads_argument |= reach.reads_argument;
                includes.extend(included.into_iter().map(|included| (name.clone(), included)));
            }
        }
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (name, included) in &includes {
                let inherited = reaches.named(included);
                let known = reaches.0.get_mut(key(name)).expect("every scope was entered");
                let before = *known;
                *known |= inherited;
                has_grown |= *known != before;
            }
        }
        reaches
    }

    pub fn named(&self, name: &str) -> Reach {
        self.0.get(key(name)).copied().unwrap_or(UNKNOWN)
    }

    /// Notes a helper that a text for `tpl` defines, so that it is handed the state. If a file defines the same name,
    /// its callers are rewritten already, and that stays as it is.
    pub fn add_helper_of_text(&mut self, name: &str) {
        self.0.entry(key(name).to_owned()).or_insert(UNKNOWN);
    }

    pub fn of_actions<'a, 't: 'a>(&self, actions: impl IntoIterator<Item = &'a Action<'t>>) -> Reach {
        let (mut reach, included) = own(actions);
        included.into_iter().for_each(|name| reach |= self.named(&name));
        reach
    }

    /// The helpers and files that take the state with their argument.
    pub fn with_state(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, reach)| reach.needs_state).map(|(name, _)| name.as_str())
    }
}
