//! This module classifies template functions. The ones that get logged are those whose result does not follow from the
//! chart and the values alone, and the hashes, whose result hides their input.

use sha2::Digest;

use super::lex;

/// The kind of result that a logged call gives.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CallKind {
    /// A random string, or the result of further steps on one whose other operands are literals, as in
    /// `randAlpha 9 | lower`.
    Text,
    /// A random integer from `randInt`.
    Number,
    /// The characters of a given text in random order.
    Shuffle,
    /// A bcrypt hash, which has a random salt.
    Salted,
    /// A generated private key.
    Key,
    /// A generated certificate with its key.
    Certificate,
    /// The ciphertext from `encryptAES`, which differs on every call.
    Cipher,
    /// A reading of the clock, before it is formatted.
    Clock,
    /// The time of the render as text.
    Time,
    /// The time of the render with a duration added to it, as text.
    ShiftedTime,
    /// A digest, such as that of `sha256sum`. It is logged so that its input is known.
    Hash,
    /// The keys or values of a map in Go's order, which is random.
    MapOrder,
    /// A read from the cluster with `lookup`. The object that it finds is not logged.
    Lookup,
}

impl CallKind {
    /// Returns the kind of a template function, or `None` if calls of it are not logged. No function has the kind
    /// `Time` or `ShiftedTime` by itself. Those are given to the step that formats a time.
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

    /// Tells whether the result is a random value that may be a credential. Ciphertext and the order of a map are
    /// random too, but do not count.
    pub fn is_random(self) -> bool {
        matches!(self, Self::Text | Self::Number | Self::Shuffle | Self::Salted | Self::Key | Self::Certificate)
    }

    /// Tells whether the result comes from the clock, formatted or not.
    pub fn is_time(self) -> bool {
        matches!(self, Self::Clock | Self::Time | Self::ShiftedTime)
    }
}

/// Tells whether a function's result follows from its operands alone, or from those and simple chance. That excludes
/// functions that read the clock, the cluster or the network, `tpl`, and those that make keys, certificates, salted
/// hashes, ciphertext or a map's order.
pub fn reads_only_its_operands(function: &str) -> bool {
    !matches!(function, "tpl" | "getHostByName" | "ago")
        && matches!(
            CallKind::of(function),
            None | Some(CallKind::Text | CallKind::Number | CallKind::Shuffle | CallKind::Hash)
        )
}

/// Tells whether a function only encodes, quotes or indents its input, so that a random value can be read back from its
/// result.
pub fn only_respells(function: &str) -> bool {
    matches!(
        function,
        "b64enc" | "b64dec" | "quote" | "squote" | "toString" | "indent" | "nindent" | "toJson" | "toYaml" | "urlquery"
    )
}

/// Tells whether a function turns a time into text.
pub fn formats_a_time(function: &str) -> bool {
    matches!(function, "date" | "dateInZone" | "date_in_zone" | "htmlDate" | "htmlDateInZone" | "unixEpoch")
}

/// Tells whether a text that Helm may run as a template calls a function that generates a random value. If the text
/// cannot be lexed, as with a template inside quoted YAML, it is enough that it has the name of such a function.
pub fn may_generate(text: &str) -> bool {
    let is_random = |word: &str| CallKind::of(word).is_some_and(CallKind::is_random);
    match lex::actions(text) {
        Some(actions) => actions.iter().flat_map(|action| &action.tokens).any(|token| is_random(token)),
        None => text.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random),
    }
}

/// Returns the SHA-256 digest of a text in hex, as `sha256sum` prints it.
pub fn sha256(text: &str) -> String {
    hex::encode(sha2::Sha256::digest(text))
}

/// Returns what `sha256sum` and `sha1sum` give for a text. Only these two digests can prove what a checksum covers.
pub fn digests(text: &str) -> [String; 2] {
    [sha256(text), hex::encode(sha1::Sha1::digest(text))]
}
