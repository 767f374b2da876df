//! This module lists the keys of the values that could take the place of a generated value. They are guesses until a
//! render proves them.

use lazy_regex::regex;
use serde_json::{Map, Value};

use crate::audit::templates::code_behind;
use crate::chart::Templates;
use crate::manifest::release::overlay;
use crate::manifest::yaml;
use crate::verdict::facts::Facts;

/// A key of the values, as its steps from the top. `auth.password` is `["auth", "password"]`.
pub type ValuesKey = Vec<String>;

/// The keys that are worth trying for one generated field.
#[derive(Default)]
pub struct Candidates {
    /// The keys that could be given the deployed text, because they are unset or empty, or hold a template. Those
    /// nearest to the field come first.
    pub texts: Vec<ValuesKey>,
    /// The keys that are `false`, and may make the chart read the deployed value back if they are turned on.
    pub switches: Vec<ValuesKey>,
}

/// Returns the candidates for the field with the key `field` in the template file `source`. There are none if the check
/// has not read the chart's templates.
pub fn of_field(facts: &Facts, source: &str, field: Option<&str>) -> Candidates {
    let (Some(replay), Some((folder, _))) = (&facts.replay, source.rsplit_once("/templates/")) else {
        return Candidates::default();
    };
    let field_code = code_behind(&replay.templates, source, field);
    let is_generated_here = regex!(r"\b(rand[A-Z]|gen[A-Z]|uuidv4|bcrypt|htpasswd|now\b|tpl\b)").is_match(&field_code);
    let file_code = code_behind(&replay.templates, source, None);
    // Inside a `with`, the field's code has only the end of its key, so the file's `with` actions are searched too.
    let scopes = file_code.lines().filter(|action| regex!(r"^\{\{-? *with ").is_match(action));
    let field_code = [field_code.as_str()].into_iter().chain(scopes).collect::<Vec<_>>().join("\n");
    let code = if is_generated_here { &field_code } else { &file_code };
    let subcharts: ValuesKey = folder.split("/charts/").skip(1).map(str::to_owned).collect();
    let values = Value::Object(in_effect(facts, &replay.templates, folder, &subcharts));

    let value_of = |key: &ValuesKey| key.iter().fold(&values, |value, step| &value[step]);
    let is_free = |key: &ValuesKey| {
        let names_an_object =
            regex!("(?i)existing|(name|namespace|override|enabled|ref)$").is_match(&key[key.len() - 1]);
        let value = value_of(key);
        !names_an_object
            && (value.is_null() || value.as_str().is_some_and(|text| text.is_empty() || text.contains("{{")))
    };
    let is_switch = |key: &ValuesKey| *value_of(key) == false && file_code.contains("lookup");
    let from_top = |key: ValuesKey| if key[0] == "global" { key } else { [subcharts.clone(), key].concat() };
    Candidates {
        texts: named_in(code, &values).into_iter().filter(is_free).map(from_top).collect(),
        switches: named_in(&file_code, &values).into_iter().filter(is_switch).map(from_top).collect(),
    }
}

/// Returns the values that the templates in `folder` see: that chart's defaults, overlaid with the top chart's and the
/// user's.
fn in_effect(facts: &Facts, templates: &Templates, folder: &str, subcharts: &[String]) -> Map<String, Value> {
    let defaults = templates.iter().find(|(path, _)| *path == format!("{folder}/values.yaml"));
    let defaults = defaults.and_then(|(_, text)| yaml::parse(text).ok()?.as_object().cloned()).unwrap_or_default();
    let layers = facts
        .rendered
        .iter()
        .flat_map(|release| release.chart.iter().map(|chart| &chart.values).chain([&release.values]));
    let of_subchart =
        layers.filter_map(|layer| subcharts.iter().try_fold(layer, |values, name| values.get(name)?.as_object()));
    of_subchart.cloned().fold(defaults, overlay)
}

/// Returns the keys that `code` spells out, and then those that it may reach through `with`, a variable or `index`.
fn named_in(code: &str, values: &Value) -> Vec<ValuesKey> {
    let spelled = regex!(r#"\.Values\.([\w.]*\w)|"(\w+(?:\.\w+)+)""#).captures_iter(code).filter_map(|found| {
        let key: ValuesKey = found.get(1).or(found.get(2))?.as_str().split('.').map(str::to_owned).collect();
        // A quoted text with dots is more often the name of a helper, so it counts only if the values have that key.
        (found.get(1).is_some() || values.pointer(&format!("/{}", key.join("/"))).is_some()).then_some(key)
    });
    let is_in_code = |step: &String| {
        [format!(".{step}"), format!("\"{step}")].iter().any(|start| {
            code.match_indices(start).any(|(at, _)| !code[at + start.len()..].starts_with(char::is_alphanumeric))
        })
    };
    let mut keys: Vec<ValuesKey> = spelled.collect();
    let mut unvisited = vec![(ValuesKey::new(), values)];
    while let Some((key, value)) = unvisited.pop() {
        match value.as_object() {
            Some(map) => unvisited.extend(
                map.iter()
                    .filter(|(step, _)| is_in_code(step))
                    .map(|(step, child)| ([key.clone(), vec![step.clone()]].concat(), child)),
            ),
            None => keys.push(key),
        }
    }
    let mut seen = std::collections::HashSet::new();
    keys.retain(|key| seen.insert(key.clone()));
    keys
}
