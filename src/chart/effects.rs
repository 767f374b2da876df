//! This module works out what each helper and file of a chart can do, by itself and through all that it includes. The
//! rewriter hands the state only to the templates that need it.

use std::collections::{HashMap, HashSet};
use std::ops::BitOrAssign;

use super::Templates;
use super::functions::{CallKind, may_generate, reads_only_its_operands};
use super::lex::{self, Action};

/// The things that a template may do when it runs. They are read from its text, so a branch that never runs counts too.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TemplateEffects {
    /// The template makes a call that is logged, or hands the state on to another template.
    pub needs_state: bool,
    /// The template makes a call that can affect a verdict, or runs a template that is not known beforehand.
    pub varies: bool,
    /// The template generates a random value that may be a credential.
    pub generates: bool,
    /// The template depends on more than its argument and simple chance, for example on the clock or the cluster.
    pub reads_outside: bool,
    /// The template itself reads dot or `$`.
    pub reads_argument: bool,
}

impl BitOrAssign for TemplateEffects {
    /// Adds the effects of an included template. `reads_argument` is left out, because that template has an argument of
    /// its own.
    fn bitor_assign(&mut self, other: Self) {
        self.needs_state |= other.needs_state;
        self.varies |= other.varies;
        self.generates |= other.generates;
        self.reads_outside |= other.reads_outside;
    }
}

/// The effects that are assumed for a helper that no file defines. A text for `tpl` may define it, and it may then do
/// anything.
const UNKNOWN: TemplateEffects =
    TemplateEffects { needs_state: true, varies: true, generates: false, reads_outside: true, reads_argument: true };

/// The effects of all templates of a chart, by the name of a helper or the [`key`] of a file. Templates that share a
/// name count as one, since any of them may be the one that Helm uses.
#[derive(Default)]
pub struct ChartEffects(HashMap<String, TemplateEffects>);

/// Returns the key under which a template is known. For a helper that is its name. For a file it is the path from
/// `/templates/` on, since a subchart's alias changes what comes before that.
fn key(name: &str) -> &str {
    name.rfind("/templates/").map_or(name, |at| &name[at..])
}

/// The body of a file, a `define` or a `block`, without the bodies that are defined inside it.
pub struct TemplateBody<'a, 't> {
    /// The path of the file, or the name of the `define` or `block`.
    pub name: String,
    pub actions: Vec<&'a Action<'t>>,
}

/// Returns the body of the file, and then those of its `define`s and `block`s in the order in which they begin. `ends`
/// is what [`lex::ends`] returns for the actions.
pub fn bodies<'a, 't>(file: &str, actions: &'a [Action<'t>], ends: &[usize]) -> Vec<TemplateBody<'a, 't>> {
    let mut bodies = vec![TemplateBody { name: file.to_owned(), actions: Vec::new() }];
    // This has the index of each body that has not ended yet, with the index of the action that ends it.
    let mut open: Vec<(usize, usize)> = Vec::new();
    for (at, action) in actions.iter().enumerate() {
        if open.pop_if(|(_, end)| *end == at).is_some() {
            continue;
        }
        if action.keyword() != "define" {
            let innermost = open.last().map_or(0, |(body, _)| *body);
            bodies[innermost].actions.push(action);
        }
        if let ["define" | "block", name, ..] = action.tokens[..] {
            open.push((bodies.len(), ends[at]));
            bodies.push(TemplateBody { name: lex::string(name).unwrap_or_default(), actions: Vec::new() });
        }
    }
    bodies
}

/// Returns what the actions do by themselves, and the names of the templates that they include.
fn own_effects<'a, 't: 'a>(actions: impl IntoIterator<Item = &'a Action<'t>>) -> (TemplateEffects, Vec<String>) {
    let (mut effects, mut included) = (TemplateEffects::default(), Vec::new());
    for tokens in actions.into_iter().map(|action| &action.tokens) {
        for (at, token) in tokens.iter().enumerate() {
            effects.reads_argument |= lex::reads_dot(token) || token.starts_with("$.") || *token == "$";
            let Some(function) = lex::function(token) else { continue };
            let kind = CallKind::of(function);
            let includes = matches!(function, "include" | "template" | "block");
            let name = if includes { tokens.get(at + 1).and_then(|name| lex::string(name)) } else { None };
            let is_computed = includes && name.is_none();
            let runs_unknown = is_computed || function == "tpl";
            included.extend(name);
            effects |= TemplateEffects {
                needs_state: runs_unknown || kind.is_some(),
                varies: runs_unknown || kind.is_some_and(|kind| kind != CallKind::Lookup),
                generates: kind.is_some_and(CallKind::is_random),
                reads_outside: is_computed || !reads_only_its_operands(function),
                reads_argument: false,
            };
        }
    }
    (effects, included)
}

/// Returns the files whose render follows from the chart and the values alone, with no random value, clock or `lookup`.
pub fn fixed_files(templates: &Templates) -> HashSet<String> {
    // With `set` or a merge, a random value can pass from file to file through a map that all files share.
    let changes_a_map = |text: &str| text.contains("set ") || text.contains("erge");
    if templates.iter().any(|(_, text)| changes_a_map(text)) && templates.iter().any(|(_, text)| may_generate(text)) {
        return HashSet::new();
    }
    let chart = ChartEffects::of(templates);
    let is_fixed =
        |file: &&String| matches!(chart.named(file), TemplateEffects { generates: false, reads_outside: false, .. });
    templates.iter().map(|(file, _)| file).filter(is_fixed).cloned().collect()
}

impl ChartEffects {
    /// Works out the effects of every helper and file in these templates.
    pub fn of(templates: &Templates) -> Self {
        let (mut chart, mut includes) = (Self::default(), Vec::new());
        for (file, text) in templates.iter().filter(|(file, _)| file.contains("/templates/")) {
            let actions = lex::actions(text).unwrap_or_default();
            for TemplateBody { name, actions } in
                lex::ends(&actions).iter().flat_map(|ends| bodies(file, &actions, ends))
            {
                let (effects, included) = own_effects(actions);
                let known = chart.0.entry(key(&name).to_owned()).or_default();
                *known |= effects;
                known.reads_argument |= effects.reads_argument;
                includes.extend(included.into_iter().map(|included| (name.clone(), included)));
            }
        }
        // Each template inherits the effects of those that it includes, until nothing changes any more.
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (name, included) in &includes {
                let inherited = chart.named(included);
                let known = chart.0.get_mut(key(name)).expect("every scope was entered");
                let before = *known;
                *known |= inherited;
                has_grown |= *known != before;
            }
        }
        chart
    }

    /// Returns the effects of the helper or file with this name, or [`UNKNOWN`] if the chart does not have it.
    pub fn named(&self, name: &str) -> TemplateEffects {
        self.0.get(key(name)).copied().unwrap_or(UNKNOWN)
    }

    /// Notes a helper that a text for `tpl` defines, so that it is handed the state. If a file defines the same name,
    /// its entry is left as it is, because the callers of that name are rewritten already.
    pub fn add_helper_of_text(&mut self, name: &str) {
        self.0.entry(key(name).to_owned()).or_insert(UNKNOWN);
    }

    /// Returns what these actions can do, by themselves and through the templates that they include.
    pub fn of_actions<'a, 't: 'a>(&self, actions: impl IntoIterator<Item = &'a Action<'t>>) -> TemplateEffects {
        let (mut effects, included) = own_effects(actions);
        for name in included {
            effects |= self.named(&name);
        }
        effects
    }

    /// Returns the names of the helpers and files that take the state with their argument.
    pub fn with_state(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, effects)| effects.needs_state).map(|(name, _)| name.as_str())
    }
}
