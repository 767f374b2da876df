//! Reading a chart's templates, for advice.

use std::collections::HashSet;

use lazy_regex::regex;

use crate::chart::Templates;

/// The text of the template file that an object's `source` names.
pub fn file_of<'t>(templates: &'t Templates, source: &str) -> Option<&'t str> {
    let (_, file) = source.rsplit_once("/templates/")?;
    let in_file = || templates.iter().filter(|(path, _)| path.ends_with(&format!("/templates/{file}")));
    // An alias hides the subchart's own name, so any subchart with that file is the next best.
    let depth = |path: &str| path.matches("/charts/").count();
    let found =
        in_file().find(|(path, _)| path == source).or_else(|| in_file().find(|(path, _)| depth(path) == depth(source)));
    found.map(|(_, text)| text.as_str())
}

pub fn lines_that_print<'t>(file: &'t str, field: &str) -> Vec<&'t str> {
    file.lines().filter(|line| line.contains(&format!("{field}:")) || line.contains(&format!("{field}\":"))).collect()
}

/// The lines that set the variables which `code` uses, and the helpers that it includes.
pub fn used_by<'t>(code: &str, file: &'t str, templates: &'t Templates) -> Vec<&'t str> {
    references(code).flat_map(|name| definitions(name, file, templates)).collect()
}

/// Variables with their `$`, and the names of helpers with their quotes.
fn references(code: &str) -> impl Iterator<Item = &str> {
    let found = regex!(r#"(\$[[:word:]]+)|(?:include|template) ("[^"]+")"#).captures_iter(code);
    found.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()))
}

fn definitions<'t>(name: &str, file: &'t str, templates: &'t Templates) -> Vec<&'t str> {
    if name.starts_with('$') {
        let settings = [format!("{name} :="), format!("{name} =")];
        return file.lines().filter(|line| settings.iter().any(|setting| line.contains(setting))).collect();
    }
    let opening = format!("define {name}");
    Vec::from_iter(templates.iter().find_map(|(_, text)| text.split_once(&opening)?.1.split("define \"").next()))
}

/// The actions behind a field, or behind the whole file, with all that they use, the nearest first.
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

/// The actions of a text that are not comments.
fn actions_in(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"(?s)\{\{-?\s*/\*.*?\*/|(\{\{.*?\}\})")
        .captures_iter(text)
        .filter_map(|action| Some(action.get(1)?.as_str()))
}

/// A line of `file`, with the lines below it if its value stands there.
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
