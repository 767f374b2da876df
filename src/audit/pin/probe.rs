//! This module finds out where a key's value goes, and in which encoding. It reads a *probe*, which here is a render
//! with a recognizable marker as the value of each key.

use base64::prelude::*;
use regex::Regex;

use crate::mask::Spelling;

fn decoded(text: &str) -> Option<String> {
    Spelling::Base64.read(text)
}

/// Returns the marker for the key with this number. It is valid base64 of a text that can be recognized too, so that it
/// also shows in a chart that wants its value in base64.
pub fn marker(number: usize) -> String {
    BASE64_STANDARD.encode(format!("nochange{number:06}x"))
}

/// Returns the number of each marker in `probed`, with the value that its key needs for the field to become `wanted`.
/// `markers` is the number of markers in use. The result is empty if the text around the markers does not match
/// `wanted`.
pub fn values_that_give(wanted: &str, probed: &str, markers: usize) -> Vec<(usize, String)> {
    type Undo = fn(&str) -> Option<String>;
    // Each entry has the start and the end of a marker in `probed`, its number, and how to undo the chart's encoding.
    let mut found: Vec<(usize, usize, usize, Undo)> = Vec::new();
    for (number, given) in (0..markers).map(marker).enumerate() {
        let forms: [(String, Undo); 3] = [
            (decoded(&given).unwrap_or_default(), |text| Some(BASE64_STANDARD.encode(text))),
            (BASE64_STANDARD.encode(&given), decoded),
            (given, |text| Some(text.to_owned())),
        ];
        for (form, undo) in forms {
            found.extend(probed.match_indices(&form).map(|(at, _)| (at, at + form.len(), number, undo)));
        }
    }
    found.sort_by_key(|(start, ..)| *start);
    let (mut pattern, mut done) = (String::from("(?s)^"), 0);
    for (start, end, ..) in &found {
        pattern += &(regex::escape(&probed[done..*start]) + "(.+?)");
        done = *end;
    }
    let pattern = Regex::new(&format!("{pattern}{}$", regex::escape(&probed[done..]))).ok();
    let Some(parts) = pattern.and_then(|pattern| pattern.captures(wanted)) else { return Vec::new() };
    found.iter().enumerate().filter_map(|(at, (_, _, number, undo))| Some((*number, undo(&parts[at + 1])?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_given_in_the_encoding_that_the_chart_expects() {
        let [one, two] = [0, 1].map(marker);
        for (probed, wanted, expected) in [
            (one.clone(), "pw", vec![(0, "pw")]),
            (decoded(&one).unwrap(), "pw", vec![(0, "cHc=")]),
            (BASE64_STANDARD.encode(&two), "cHc=", vec![(1, "pw")]),
            (format!("db://{two}:{one}@db"), "db://app:pw@db", vec![(1, "app"), (0, "pw")]),
            (format!("db://{one}@primary"), "db://pw@db", vec![]),
            ("pw".into(), "pw", vec![]),
        ] {
            let found = values_that_give(wanted, &probed, 2);
            assert_eq!(Vec::from_iter(found.iter().map(|(number, value)| (*number, value.as_str()))), expected);
        }
    }
}
