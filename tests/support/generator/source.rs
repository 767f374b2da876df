//! The random functions: how a chart calls each, and a value that the call could have drawn.

use base64::prelude::*;
use fastrand::Rng;

use super::{one_in, pick};

/// Builds a key from many small draws, none of which can be found alone.
pub const DIGITS_HELPER: &str =
    r#"{{- define "digits" }}{{ range until . }}{{ randInt 0 16 | printf "%x" }}{{ end }}{{ end }}"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    AlphaNum,
    Alpha,
    Numeric,
    Ascii,
    Lowered,
    Raised,
    Encoded,
    Cut,
    Digested,
    Bytes,
    HexBytes,
    Digits,
    Uuid,
    /// A number from 1 to 3.
    SmallNumber,
    /// So many letters and digits, and fewer than eight.
    Short(usize),
    Key(&'static str),
    SelfSigned,
    Chain,
}

use Source::*;

impl Source {
    pub fn random(random: &mut Rng) -> Self {
        // An RSA key costs more than all the rest of a trial.
        if one_in(random, 100) {
            Chain
        } else if one_in(random, 14) {
            pick(random, &[Key("ecdsa"), Key("ed25519"), SelfSigned])
        } else if one_in(random, 12) {
            pick(random, &[SmallNumber, SmallNumber, Short(1), Short(3), Short(6)])
        } else if one_in(random, 4) {
            AlphaNum
        } else {
            pick(
                random,
                &[Alpha, Numeric, Ascii, Lowered, Raised, Encoded, Cut, Digested, Bytes, HexBytes, Digits, Uuid],
            )
        }
    }

    /// The pipeline that draws. `spelled` is how the template gets at `length`.
    pub fn call(self, length: usize, spelled: &str) -> String {
        match self {
            AlphaNum => format!("randAlphaNum {spelled}"),
            Alpha => format!("randAlpha {spelled}"),
            Numeric => format!("randNumeric {spelled}"),
            Ascii => format!("randAscii {spelled}"),
            Lowered => format!("randAlphaNum {spelled} | lower"),
            Raised => format!("upper (randAlpha {spelled})"),
            Encoded => format!("randAlphaNum {spelled} | b64enc"),
            Cut => format!("randAlphaNum {spelled} | trunc 12"),
            Digested => format!("randAlphaNum {spelled} | sha256sum"),
            Bytes => format!("randBytes {spelled}"),
            HexBytes => format!(r#"printf "%x" (randBytes {spelled} | b64dec)"#),
            Digits => format!(r#"include "digits" {length}"#),
            Uuid => "uuidv4".into(),
            SmallNumber => "randInt 1 4 | toString".into(),
            Short(length) => format!("randAlphaNum {length}"),
            Key(kind) => format!(r#"genPrivateKey "{kind}""#),
            SelfSigned => {
                r#"genSelfSignedCertWithKey "app" nil (list $.Values.input) 365 (genPrivateKey "ecdsa")"#.into()
            }
            Chain => r#"genSignedCert "app" nil (list $.Values.input) 365 $authority"#.into(),
        }
    }

    /// None for keys and certificates. Helm draws those, and they are known by the fields that hold them.
    pub fn sample(self, length: usize, random: &mut Rng) -> Option<String> {
        let mut text =
            |length: usize, draw: fn(&mut Rng) -> char| (0..length).map(|_| draw(random)).collect::<String>();
        let hex: fn(&mut Rng) -> char = |random| random.digit(16);
        Some(match self {
            AlphaNum => text(length, Rng::alphanumeric),
            Alpha => text(length, Rng::alphabetic),
            Numeric => text(length, |random| random.digit(10)),
            Ascii => text(length, |random| random.char(' '..='~')),
            Lowered => text(length, Rng::alphanumeric).to_lowercase(),
            Raised => text(length, Rng::uppercase),
            Encoded => BASE64_STANDARD.encode(text(length, Rng::alphanumeric)),
            Cut => text(12, Rng::alphanumeric),
            Digested => text(64, hex),
            Bytes => BASE64_STANDARD.encode((0..length).map(|_| random.u8(..)).collect::<Vec<_>>()),
            HexBytes => text(2 * length, hex),
            Digits => text(length, hex),
            Uuid => {
                let [a, b, c, d, e] = [8, 4, 3, 3, 12].map(|length| text(length, hex));
                format!("{a}-{b}-4{c}-{}{d}-{e}", pick(random, &['8', '9', 'a', 'b']))
            }
            SmallNumber => text(1, |random| random.char('1'..='3')),
            Short(length) => text(length, Rng::alphanumeric),
            Key(_) | SelfSigned | Chain => return None,
        })
    }

    /// How many characters each draw has.
    pub fn width(self, length: usize) -> Option<usize> {
        self.sample(length, &mut Rng::with_seed(0)).map(|sample| sample.len())
    }

    pub fn is_pem(self) -> bool {
        matches!(self, Key(_) | SelfSigned | Chain)
    }

    pub fn is_certificate(self) -> bool {
        matches!(self, SelfSigned | Chain)
    }

    pub fn has_length(self) -> bool {
        !self.is_pem() && !self.is_short() && self != Uuid
    }

    /// Tells whether two draws may be equal by chance.
    pub fn is_short(self) -> bool {
        matches!(self, SmallNumber | Short(_))
    }

    /// Tells whether one call draws the whole value.
    pub fn is_one_call(self) -> bool {
        self != Digits
    }

    /// Tells whether a draw can be recognised as random without its name. One of letters or digits alone may not be.
    pub fn always_looks_random(self) -> bool {
        matches!(self, AlphaNum | Digested | HexBytes | Uuid)
    }

    /// Whether a URL or JSON may spell a draw otherwise.
    pub fn needs_escapes(self) -> bool {
        matches!(self, Ascii | Bytes | Encoded)
    }
}
