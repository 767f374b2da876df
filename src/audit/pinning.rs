//! This module guesses from a template's text which key of the values would take the place of a generated value. The
//! guess is advice, and never evidence. [`super::pin`] proves such keys by rendering.

use lazy_regex::regex;

use super::templates::{file_of, lines_that_print, used_by};

/// Returns the key of the values that probably sets `field` in the template file `source`, such as `db.auth.password`.
/// It looks at the lines that print the field, and then at the variables and helpers that those use.
pub fn pinning_key(templates: &[(String, String)], source: &str, field: &str) -> Option<String> {
    let ((charts, _), text) = source.rsplit_once("/templates/").zip(file_of(templates, source))?;
    let lines = lines_that_print(text, field);
    let key = (0..3).find_map(|depth| lines.iter().find_map(|line| values_key(line, text, templates, depth)))?;
    if key.starts_with("global.") {
        return Some(key);
    }
    let subcharts = charts.split("/charts/").skip(1);
    Some(subcharts.chain([key.as_str()]).collect::<Vec<_>>().join("."))
}

/// Returns the first suitable key of the values that is exactly `depth` variables or helpers away from `code`.
fn values_key(code: &str, file: &str, templates: &[(String, String)], depth: usize) -> Option<String> {
    // A value that goes into one of these functions only shapes what is generated, and does not replace it.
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
    used_by(code, file, templates).into_iter().find_map(|used| values_key(used, file, templates, depth - 1))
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
