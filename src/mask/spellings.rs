//! The ways in which a template can spell a secret.

use base64::prelude::*;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// Passwords are this long, and stand inside other text. Longer secrets are files.
const PASSWORD_BYTES: std::ops::RangeInclusive<usize> = 8..=128;

/// The secret as it is, and as `b64enc`, `quote`, `toJson`, `toYaml`, `html` and `urlquery` print it.
pub fn spellings(secret: &[u8]) -> Vec<String> {
    const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    let text = std::str::from_utf8(secret).unwrap_or_default().trim();
    let quoted = Value::from(text).to_string();
    let quoted = &quoted[1..quoted.len() - 1];
    let in_json = quoted.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
    let mut spellings =
        vec![text.to_owned(), BASE64_STANDARD.encode(secret), quoted.to_owned(), in_json, text.replace('\'', "''")];
    let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&#39;"), ("\"", "&#34;")];
    spellings.push(entities.iter().fold(text.to_owned(), |text, (mark, entity)| text.replace(mark, entity)));
    if !text.contains('\n') {
        let in_url = utf8_percent_encode(text, ESCAPED_IN_URLS).to_string();
        spellings.extend([in_url.replace("%20", "+"), in_url]);
    }
    if PASSWORD_BYTES.contains(&secret.len()) {
        // Inside longer text, such as `user:password`, base64 spells it in one of three ways.
        let whole_groups = |bytes: &[u8]| BASE64_STANDARD.encode(&bytes[..bytes.len() / 3 * 3]);
        spellings.extend((0..3).map(|skipped| whole_groups(&secret[skipped..])));
    }
    spellings
}

/// The length of `secret` at the start of `text`, however its lines are indented there.
pub fn length_at_start(secret: &str, text: &str) -> Option<usize> {
    let mut lines = secret.lines().map(str::trim);
    let rest = text.strip_prefix(lines.next()?)?;
    Some(text.len() - lines.try_fold(rest, |rest, line| rest.trim_start().strip_prefix(line))?.len())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_secret_is_known_as_html_prints_it() {
        assert!(super::spellings(b"a&b'<c>").contains(&"a&amp;b&#39;&lt;c&gt;".to_owned()));
    }
}
