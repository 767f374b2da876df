//! This module finds the template code behind a rendered field. It searches the text and does not parse it, so its
//! results are good only for advice.

use std::collections::HashSet;

use lazy_regex::regex;

use crate::chart::Templates;

/// Returns the text of the template file that an object's `source` names.
pub fn file_of<'t>(templates: &'t Templates, source: &str) -> Option<&'t str> {
    let (_, file) = source.rsplit_once("/templates/")?;
    let in_file = || templates.iter().filter(|(path, _)| path.ends_with(&format!("/templates/{file}")));
    // An alias hides the subchart's own name, so any subchart with that file is the next best.
    let depth = |path: &str| path.matches("/charts/").count();
    let found =
        in_file().find(|(path, _)| path == source).or_else(|| in_file().find(|(path, _)| depth(path) == depth(source)));
    found.map(|(_, text)| text.as_str())
}

/// Returns the lines of a template file that have `field` as a YAML or JSON key.
pub fn lines_that_print<'t>(file: &'t str, field: &str) -> Vec<&'t str> {
    file.lines().filter(|line| line.contains(&format!("{field}:")) || line.contains(&format!("{field}\":"))).collect()
}

/// Returns the lines that set the variables which `code` uses, and the bodies of the helpers that it includes.
pub fn used_by<'t>(code: &str, file: &'t str, templates: &'t Templates) -> Vec<&'t str> {
    references(code).flat_map(|name| definitions(name, file, templates)).collect()
}

/// Returns the variables that `code` uses, with their `$`, and the names of the helpers that it includes, with their
/// quotes.
fn references(code: &str) -> impl Iterator<Item = &str> {
    let found = regex!(r#"(\$[[:word:]]+)|(?:include|template) ("[^"]+")"#).captures_iter(code);
    found.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}

/// Returns the lines of `file` that set a variable, or the body of a helper. `name` is as [`references`] gives it.
fn definitions<'t>(name: &str, file: &'t str, templates: &'t Templates) -> Vec<&'t str> {
    if name.starts_with('$') {
        let settings = [format!("{name} :="), format!("{name} =")];
        return file.lines().filter(|line| settings.iter().any(|setting| line.contains(setting))).collect();
    }
    let opening = format!("define {name}");
    Vec::from_iter(templates.iter().find_map(|(_, text)| text.split_once(&opening)?.1.split("define \"").next()))
}

/// Returns the template actions behind a field, followed by those of all variables and helpers that they use, the
/// nearest first. It starts from the whole file if no field is given, or if no line prints the field.
pub fn code_behind(templates: &Templates, source: &str, field: Option<&str>) -> String {
    let Some(file) = file_of(templates, source) else { return String::new() };
    let lines = field.map(|field| lines_that_print(file, field)).filter(|lines| !lines.is_empty());
    let mut found =
        lines.map_or(vec![file], |lines| lines.into_iter().map(|line| with_its_block(file, line)).collect());
    let (mut seen, mut at) = (HashSet::new(), 0);
    while let Some(code) = found.get(at) {
        let unseen = references(code).filter(|name| seen.insert(*name));
        found.extend(unseen.flat_map(|name| definitions(name, file, templates)));
        at += 1;
    }
    found.into_iter().flat_map(actions_in).collect::<Vec<_>>().join("\n")
}

/// Returns the `{{ … }}` actions of a text that are not comments.
fn actions_in(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"(?s)\{\{-?\s*/\*.*?\*/|(\{\{.*?\}\})")
        .captures_iter(text)
        .filter_map(|action| Some(action.get(1)?.as_str()))
}

/// Returns `line` together with the lines below it, if its value is written there. `line` must be a slice of `file`.
fn with_its_block<'t>(file: &'t str, line: &'t str) -> &'t str {
    if !regex!(r":\s*([|>]|$)").is_match(line) {
        return line;
    }
    let rest = &file[line.as_ptr().addr() - file.as_ptr().addr()..];
    let indent = |line: &str| line.len() - line.trim_start().len();
    let belongs = |(at, next): &(usize, &str)| {
        *at == 0 || indent(next) > indent(line) || next.trim().is_empty() || next.trim_start().starts_with("{{")
    };
    &rest[..rest.split_inclusive('\n').enumerate().take_while(belongs).map(|(_, line)| line.len()).sum()]
}
