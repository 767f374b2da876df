//! The template functions whose result is not settled by the chart and the values, and those that hide their input.

use sha2::Digest;

use super::lex;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallKind {
    /// A random string, or what steps with literal operands make of one.
    Text,
    Number,
    Shuffle,
    /// A bcrypt hash.
    Salted,
    Key,
    Certificate,
    Cipher,
    /// A reading of the clock, before it is formatted.
    Clock,
    /// The time of the render as text.
    Time,
    /// That time with something added, as text.
    ShiftedTime,
    Hash,
    /// A list in Go's order of a map, which is random.
    MapOrder,
    Lookup,
}

impl CallKind {
    pub fn of(function: &str) -> Option<Self> {
        Some(match function {
            "randAlphaNum" | "randAlpha" | "randNumeric" | "randAscii" | "randBytes" | "uuidv4" => Self::Text,
            "randInt" => Self::Number,
            "shuffle" => Self::Shuffle,
            "bcrypt" | "htpasswd" => Self::Salted,
            "genPrivateKey" => Self::Key,
            "genCA"
            | "genCAWithKey"
            | "genSelfSignedCert"
            | "genSelfSignedCertWithKey"
            | "genSignedCert"
            | "genSignedCertWithKey" => Self::Certificate,
            "encryptAES" => Self::Cipher,
            "now" => Self::Clock,
            "sha256sum" | "sha1sum" | "sha512sum" | "adler32sum" => Self::Hash,
            "keys" | "values" => Self::MapOrder,
            "lookup" => Self::Lookup,
            _ => return None,
        })
    }

    /// Whether its result is drawn by chance, and so may be a credential.
    pub fn is_drawn(self) -> bool {
        matches!(self, Self::Text | Self::Number | Self::Shuffle | Self::Salted | Self::Key | Self::Certificate)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Clock | Self::Time | Self::ShiftedTime)
    }
}

/// Whether a function's result follows from its operands, or from those and chance alone.
pub fn reads_only_its_operands(function: &str) -> bool {
    !matches!(function, "tpl" | "getHostByName" | "ago")
        && matches!(
            CallKind::of(function),
            None | Some(CallKind::Text | CallKind::Number | CallKind::Shuffle | CallKind::Hash)
        )
}

/// Whether a draw can be read back from what the function makes of it.
pub fn only_respells(function: &str) -> bool {
    matches!(
        function,
        "b64enc" | "b64dec" | "quote" | "squote" | "toString" | "indent" | "nindent" | "toJson" | "toYaml" | "urlquery"
    )
}

pub fn formats_a_time(function: &str) -> bool {
    matches!(function, "date" | "dateInZone" | "date_in_zone" | "htmlDate" | "htmlDateInZone" | "unixEpoch")
}

/// Whether a text that Helm may run as a template calls a function that draws. One that cannot be lexed, as a template
/// inside quoted YAML, does if it names one.
pub fn may_draw(text: &str) -> bool {
    let draws = |word: &str| CallKind::of(word).is_some_and(CallKind::is_drawn);
    match lex::actions(text) {
        Some(actions) => actions.iter().flat_map(|action| &action.tokens).any(|token| draws(token)),
        None => text.split(|c: char| !c.is_ascii_alphanumeric()).any(draws),
    }
}

pub fn sha256(text: &str) -> String {
    hex::encode(sha2::Sha256::digest(text))
}

/// The digests that can prove a checksum.
pub fn digests(text: &str) -> [String; 2] {
    [sha256(text), hex::encode(sha1::Sha1::digest(text))]
}
