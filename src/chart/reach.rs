//! What each helper and file can do, by itself and through all that it includes.

use std::collections::{HashMap, HashSet};
use std::ops::BitOrAssign;

use super::Templates;
use super::functions::{Kind, may_draw, reads_only_its_operands};
use super::lex::{self, Action};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Reach {
    /// It makes a call that is logged, or hands the state on.
    pub needs_state: bool,
    /// It makes a call that bears on a verdict, or includes a template whose name is computed.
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

/// By the name of a helper, or the key of a file. All that share a name count as one, as any of them may win.
#[derive(Default)]
pub struct Reaches(HashMap<String, Reach>);

/// A file by its path below `templates`, since an alias changes what stands before that.
pub fn key(name: &str) -> &str {
    name.rfind("/templates/").map_or(name, |at| &name[at..])
}

/// The actions of a file that stand in no `define`, and those of each `define` under its name.
pub fn scopes<'a, 't>(file: &'t str, actions: &'a [Action<'t>], ends: &[usize]) -> Vec<(&'t str, Vec<&'a Action<'t>>)> {
    let (mut scopes, mut at) = (vec![(key(file), Vec::new())], 0);
    while let Some(action) = actions.get(at) {
        match action.tokens[..] {
            ["define" | "block", name, ..] => {
                scopes.push((lex::string(name).unwrap_or(name), actions[at + 1..ends[at]].iter().collect()));
                scopes[0].1.extend((action.keyword() == "block").then_some(action));
                at = ends[at];
            }
            _ => scopes[0].1.push(action),
        }
        at += 1;
    }
    scopes
}

/// What the actions do by themselves, and the names that they include.
fn own<'a, 't: 'a>(actions: impl IntoIterator<Item = &'a Action<'t>>) -> (Reach, Vec<&'t str>) {
    let (mut reach, mut included) = (Reach::default(), Vec::new());
    for tokens in actions.into_iter().map(|action| &action.tokens) {
        for (at, token) in tokens.iter().enumerate() {
            reach.reads_argument |= token.starts_with('.') || token.starts_with("$.") || *token == "$";
            // A template that may print all of `.Release` has to take the state out of it first.
            reach.needs_state |= token.ends_with(".Release");
            let Some(function) = lex::function(token) else { continue };
            let kind = Kind::of(function);
            let includes = matches!(function, "include" | "template" | "block");
            let name = tokens.get(at + 1).and_then(|name| lex::string(name)).filter(|_| includes);
            let is_computed = includes && name.is_none();
            included.extend(name.map(key));
            reach |= Reach {
                needs_state: kind.is_some() || is_computed || function == "tpl",
                varies: is_computed || kind.is_some_and(|kind| kind != Kind::Lookup),
                draws: kind.is_some_and(Kind::is_drawn),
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
            for (name, actions) in lex::ends(&actions).iter().flat_map(|ends| scopes(file, &actions, ends)) {
                let (reach, included) = own(actions);
                let known = reaches.0.entry(name.to_owned()).or_default();
                *known |= reach;
                known.reads_argument |= reach.reads_argument;
                includes.extend(included.into_iter().map(|included| (name, included)));
            }
        }
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (name, included) in &includes {
                let inherited = reaches.named(included);
                let known = reaches.0.get_mut(*name).expect("every scope was entered");
                let before = *known;
                *known |= inherited;
                has_grown |= *known != before;
            }
        }
        reaches
    }

    /// Nothing is known of a helper that only text for `tpl` defines.
    pub fn named(&self, name: &str) -> Reach {
        self.0.get(key(name)).copied().unwrap_or(Reach { reads_outside: true, ..Reach::default() })
    }

    pub fn of_actions<'a, 't: 'a>(&self, actions: impl IntoIterator<Item = &'a Action<'t>>) -> Reach {
        let (mut reach, included) = own(actions);
        included.into_iter().for_each(|name| reach |= self.named(name));
        reach
    }

    /// The helpers and files that take the state with their argument.
    pub fn with_state(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, reach)| reach.needs_state).map(|(name, _)| name.as_str())
    }
}
