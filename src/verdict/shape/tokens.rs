//! Rendered text as a row of tokens, so that two renders of it can be laid side by side.

use std::sync::LazyLock;

use base64::prelude::*;
use regex::Regex;

use super::clock;

pub const PEM_PATTERN: &str = "-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----";

/// Splits at punctuation, but keeps whole the things whose inner punctuation is a matter of chance.
pub fn tokens(text: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = [
            PEM_PATTERN,
            r"\$2[abxy]?\$[0-9]{2}\$[./A-Za-z0-9]{53}",
            "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
            clock::PATTERN,
            "[A-Za-z0-9+/]+={0,2}",
            "(?s).",
        ];
        Regex::new(&kinds.map(|kind| format!("(?:{kind})")).join("|")).expect("a valid pattern")
    });
    TOKEN.find_iter(text).map(|token| token.as_str()).collect()
}

/// Whether the punctuation stands between the same tokens, as it does unless it is itself random.
pub fn have_same_punctuation(one: &[&str], two: &[&str]) -> bool {
    let is_punctuation = |token: &str| token.chars().count() == 1 && !token.starts_with(char::is_alphanumeric);
    one.len() == two.len() && one.iter().zip(two).all(|(a, b)| a == b || !(is_punctuation(a) || is_punctuation(b)))
}

/// Text in base64, such as a certificate. Random letters of this length never decode to text.
pub fn encoded_text(token: &str) -> Option<String> {
    let bytes = BASE64_STANDARD_NO_PAD.decode(token.trim_end_matches('=')).ok().filter(|bytes| bytes.len() >= 10)?;
    String::from_utf8(bytes)
        .ok()
        .filter(|text| text.bytes().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()))
}
