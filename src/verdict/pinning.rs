//! Finding the values key that would take the place of a generated value. It is advice, never evidence.

use lazy_regex::regex;

/// Looks at the template line that prints `field`, and at the variables and helpers that it uses.
pub fn pinning_key(templates: &[(String, String)], source: &str, field: &str) -> Option<String> {
    let (charts, file) = source.rsplit_once("/templates/")?;
    let in_file = || templates.iter().filter(|(path, _)| path.ends_with(&format!("/templates/{file}")));
    // An alias hides the subchart's own name, so any subchart with that file is the next best.
    let depth = |path: &str| path.matches("/charts/").count();
    let (_, text) = in_file()
        .find(|(path, _)| path == source)
        .or_else(|| in_file().find(|(path, _)| depth(path) == depth(source)))?;

    let prints_field = |line: &&str| line.contains(&format!("{field}:")) || line.contains(&format!("{field}\":"));
    let lines: Vec<&str> = text.lines().filter(prints_field).collect();
    let key = (0..3).find_map(|depth| lines.iter().find_map(|line| values_key(line, text, templates, depth)))?;
    let subcharts = charts.split("/charts/").skip(1).filter(|_| !key.starts_with("global."));
    Some(subcharts.chain([key.as_str()]).collect::<Vec<_>>().join("."))
}

fn values_key(code: &str, file: &str, templates: &[(String, String)], depth: usize) -> Option<String> {
    // The inputs of these shape what is generated; they do not replace it.
    if ["genCA", "genSignedCert", "genSelfSignedCert", "htpasswd ", "bcrypt "].iter().any(|call| code.contains(call)) {
        return None;
    }
    if depth == 0 {
        let mut keys = regex!(r#""providedValues" \(list "([\w.]+)"|\.Values\.([\w.]+)"#)
            .captures_iter(code)
            .filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
        return keys
            .find(|key| !key.to_lowercase().contains("existing") && !key.ends_with("enabled"))
            .map(str::to_owned);
    }
    regex!(r#"(\$\w+)|(?:include|template) ("[^"]+")"#).captures_iter(code).find_map(|found| {
        let definition = match (found.get(1), found.get(2)) {
            (Some(variable), _) => file.lines().find(|line| line.contains(&format!("{} :=", variable.as_str())))?,
            (_, name) => {
                let opening = format!("define {}", name?.as_str());
                templates.iter().find_map(|(_, text)| text.split_once(&opening))?.1.split("define \"").next()?
            }
        };
        values_key(definition, file, templates, depth - 1)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_key_is_followed_through_variables_and_helpers() {
        for (template, key) in [
            ("password: {{ .Values.auth.password | default (randAlpha 9) }}", Some("db.auth.password")),
            ("password: {{ .Values.global.password | default (randAlpha 9) }}", Some("global.password")),
            ("{{ $p := .Values.word | default (randAlpha 9) }}\npassword: {{ $p }}", Some("db.word")),
            ("{{ define \"p\" }}{{ .Values.word }}{{ end }}\npassword: {{ include \"p\" . }}", Some("db.word")),
            ("password: {{ .Values.existingSecret | default (randAlpha 9) }}", None),
            ("password: {{ bcrypt .Values.word }}", None),
        ] {
            let path = "web/charts/db/templates/a.yaml";
            assert_eq!(super::pinning_key(&[(path.into(), template.into())], path, "password").as_deref(), key);
        }
    }
}
