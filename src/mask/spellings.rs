//! This module has the ways in which a template can encode or escape a value, which we call its spellings. With them a
//! secret is also recognized in base64, in JSON or in a URL.

use base64::prelude::*;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use strum::VariantArray;

/// The lengths that a password has. A password can be part of a longer text, while a longer secret is a whole file.
const PASSWORD_BYTES: std::ops::RangeInclusive<usize> = 8..=128;
const ESCAPED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// The characters that Go's JSON encoder escapes although JSON does not require it, each with its escape.
const IN_JSON: [(&str, &str); 3] = [("&", "\\u0026"), ("<", "\\u003c"), (">", "\\u003e")];
/// The characters that the template function `html` escapes, each with its escape. `&` has to come first.
const IN_HTML: [(&str, &str); 5] = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&#39;"), ("\"", "&#34;")];

/// One way in which a template can write a value.
#[derive(Clone, Copy, VariantArray)]
pub enum Spelling {
    Plain,
    Base64,
    /// The value as `quote` prints it, without the quotes around it.
    Quoted,
    /// The value as `toJson` prints it, without the quotes around it.
    Json,
    /// The value with each `'` doubled, as between YAML's single quotes.
    SingleQuoted,
    /// The value as `html` prints it.
    Html,
    /// The value as `urlquery` prints it, with `+` for a space.
    Query,
    /// The value in percent-encoding, with `%20` for a space.
    UrlPath,
    /// The value as `b64enc` and then `urlquery` print it.
    Base64InUrl,
    /// The value with each `$` doubled, which protects it from the expansion of variables by Kubernetes or a shell.
    Dollars,
}

impl Spelling {
    /// Returns every spelling, with the plain one first.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    /// Returns the value written in this spelling.
    pub fn spell(self, value: &str) -> String {
        let replaced = |text, pairs: &[_]| {
            pairs.iter().fold(text, |text: String, (from, to): &(&str, &str)| text.replace(from, to))
        };
        match self {
            Self::Plain => value.to_owned(),
            Self::Base64 => BASE64_STANDARD.encode(value),
            Self::Quoted => {
                let quoted = serde_json::Value::from(value).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            Self::Json => replaced(Self::Quoted.spell(value), &IN_JSON),
            Self::SingleQuoted => value.replace('\'', "''"),
            Self::Html => replaced(value.to_owned(), &IN_HTML),
            Self::Query => Self::UrlPath.spell(value).replace("%20", "+"),
            Self::UrlPath => utf8_percent_encode(value, ESCAPED_IN_URLS).to_string(),
            Self::Base64InUrl => Self::Query.spell(&Self::Base64.spell(value)),
            Self::Dollars => value.replace('$', "$$"),
        }
    }

    /// Returns the value for which [`Self::spell`] gives exactly this text, or `None` if there is no such value.
    pub fn read(self, text: &str) -> Option<String> {
        let value = match self {
            Self::Plain => text.to_owned(),
            Self::Base64 => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?,
            Self::Quoted | Self::Json => serde_json::from_str(&format!("\"{text}\"")).ok()?,
            Self::SingleQuoted => text.replace("''", "'"),
            Self::Html => IN_HTML.iter().rfold(text.to_owned(), |text, (mark, entity)| text.replace(entity, mark)),
            Self::Query => Self::UrlPath.read(&text.replace('+', "%20"))?,
            Self::UrlPath => percent_decode_str(text).decode_utf8().ok()?.into_owned(),
            Self::Base64InUrl => Self::Base64.read(&Self::Query.read(text)?)?,
            Self::Dollars => text.replace("$$", "$"),
        };
        (self.spell(&value) == text).then_some(value)
    }
}

/// Returns the text with the escapes of URLs, JSON and HTML undone, wherever they are in it. Unlike [`Spelling::read`],
/// it works on a longer text of which only parts are escaped.
pub fn unescaped(text: &str) -> String {
    let text = percent_decode_str(text).decode_utf8_lossy().into_owned();
    IN_JSON.iter().chain(IN_HTML.iter().rev()).fold(text, |text, (mark, escape)| text.replace(escape, mark))
}

/// Returns the secret in each spelling. For a password it also returns the three forms that it can take inside the
/// base64 of a longer text, where the form depends on its offset.
pub fn spellings(secret: &[u8]) -> Vec<String> {
    let text = std::str::from_utf8(secret).unwrap_or_default().trim();
    let mut spellings: Vec<String> = Spelling::all().map(|way| way.spell(text)).collect();
    spellings.push(BASE64_STANDARD.encode(secret));
    if PASSWORD_BYTES.contains(&secret.len()) {
        let whole_groups = |bytes: &[u8]| BASE64_STANDARD.encode(&bytes[..bytes.len() / 3 * 3]);
        spellings.extend((0..3).map(|skipped| whole_groups(&secret[skipped..])));
    }
    spellings
}

/// Returns the number of bytes that `secret` takes up at the start of `text`, or `None` if the text does not start with
/// it. The lines of the secret may be indented differently there.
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
