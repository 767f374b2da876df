//! This module compiles regular expressions in Go's syntax, as users wrote them for helm-diff.

use lazy_regex::regex;
use regex::{Captures, Regex};

/// Compiles a pattern in Go's syntax. Unlike the `regex` crate, Go accepts `\Q…\E`, and takes a brace that starts no
/// repetition literally. So those are escaped first.
pub fn parse(pattern: &str) -> Result<Regex, regex::Error> {
    Regex::new(&regex!(r"\\Q(.*?)(?:\\E|$)|\\[pPx]\{\^?\w+\}|\\.|\{[0-9]+(?:,[0-9]*)?\}|(\{)").replace_all(
        pattern,
        |found: &Captures| match found.get(1).or(found.get(2)) {
            Some(literal) => regex::escape(literal.as_str()),
            None => found[0].to_owned(),
        },
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn gos_literals_stay_literal() {
        for (pattern, matching, other) in
            [("a: {}", "a: {}", "a: "), (r"\Qa.b\E$", "a.b", "axb"), (r"^a{2}\{\p{Lu}", "aa{B", "a{B")]
        {
            let regex = super::parse(pattern).unwrap();
            assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        }
    }
}
