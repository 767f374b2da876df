//! Where a draw is written, in which form, and how to read it back from there.

use base64::prelude::*;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::objects::{Field, Objects};
use super::stop::Target;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Site {
    Data,
    StringData,
    SecretLine,
    ConfigMap,
    ConfigMapLine,
    Variable,
    Annotation,
    PodAnnotation,
    /// A Secret in another template file.
    Client,
}

impl Site {
    pub fn is_in_secret(self) -> bool {
        matches!(self, Self::Data | Self::StringData | Self::SecretLine)
    }

    pub fn is_line(self) -> bool {
        matches!(self, Self::SecretLine | Self::ConfigMapLine)
    }

    pub fn is_data(self) -> bool {
        !matches!(self, Self::Variable | Self::Annotation | Self::PodAnnotation)
    }

    pub fn holds_credentials(self) -> bool {
        self.is_data() || self == Self::Variable
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Plain,
    Base64,
    Url,
    Json,
    Prefixed,
    Upper,
    Cut,
    Digest(&'static str),
    DigestWithValue,
    DigestWithLookup,
    Bcrypt,
    Htpasswd,
    /// A field of a certificate.
    Member(&'static str),
    Authority,
}

impl Form {
    pub const READABLE: &[Self] = &[Self::Plain, Self::Plain, Self::Base64, Self::Url, Self::Json, Self::Prefixed];
    pub const LOSSY: &[Self] = &[
        Self::Upper,
        Self::Cut,
        Self::Digest("sha1sum"),
        Self::Digest("sha256sum"),
        Self::Digest("sha512sum"),
        Self::DigestWithValue,
        Self::DigestWithValue,
        Self::DigestWithLookup,
        Self::DigestWithLookup,
        Self::Bcrypt,
        Self::Htpasswd,
    ];

    pub fn is_readable(self) -> bool {
        Self::READABLE.contains(&self)
    }

    pub fn escapes(self) -> bool {
        matches!(self, Self::Url | Self::Json)
    }

    pub fn has_fixed_text(self) -> bool {
        matches!(self, Self::Url | Self::Json | Self::Prefixed)
    }

    /// Tells whether the text is the draw with some of it changed or cut off. No logged call returns such a text.
    pub fn reshapes(self) -> bool {
        matches!(self, Self::Upper | Self::Cut)
    }

    pub fn is_salted(self) -> bool {
        matches!(self, Self::Bcrypt | Self::Htpasswd)
    }

    /// The draw that `text` spells.
    pub fn read(self, text: &str) -> Option<String> {
        match self {
            Self::Plain => Some(text.into()),
            Self::Base64 => String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok(),
            Self::Url => {
                let (_, password) = text.rsplit_once('@')?.0.rsplit_once(':')?;
                Some(percent_decode_str(&password.replace('+', " ")).decode_utf8().ok()?.into())
            }
            Self::Json => Some(serde_json::from_str::<Value>(text).ok()?["password"].as_str()?.into()),
            Self::Prefixed => Some(text.split_once('_')?.1.into()),
            _ => None,
        }
    }

    /// Whether `text` is a salted hash of `password`.
    pub fn verifies(self, text: &str, password: &str) -> bool {
        let hash = if self == Self::Htpasswd { text.strip_prefix("app:") } else { Some(text) };
        hash.is_some_and(|hash| bcrypt::verify(password, hash).unwrap_or(false))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub site: Site,
    pub form: Form,
    /// The end of its key. It is empty, or a word that calls the value a secret.
    pub key_suffix: &'static str,
}

impl Place {
    pub fn new(site: Site, form: Form) -> Self {
        Self { site, form, key_suffix: "" }
    }

    /// Tells whether it is a key of its own in the part's Secret.
    pub fn is_whole_key(self) -> bool {
        matches!(self.site, Site::Data | Site::StringData)
    }

    /// Tells whether the draw can be read here as a credential. One in an annotation may be meant to restart pods.
    pub fn spells_credential(self) -> bool {
        self.form.is_readable() && self.site.holds_credentials()
    }
}

/// A place as rendered, for one alias and one item of a loop.
pub struct Slot {
    pub place: Place,
    /// The name under which the twin can be told this slot's whole text.
    pub id: String,
    pub field: Field,
    /// The key or the variable by which a report names the field.
    field_name: String,
    key: String,
}

impl Slot {
    pub fn new(place: Place, scope: &str, part: &str, key: String) -> Self {
        let object = match place.site {
            Site::Data | Site::StringData | Site::SecretLine => format!("Secret/{scope}-{part}"),
            Site::ConfigMap | Site::ConfigMapLine | Site::Annotation => format!("ConfigMap/{scope}-{part}"),
            Site::Variable | Site::PodAnnotation => format!("Deployment/{scope}-{part}-worker"),
            Site::Client => format!("Secret/{scope}-{part}-client"),
        };
        let field_name = match place.site {
            Site::SecretLine | Site::ConfigMapLine => "app.conf".into(),
            Site::Variable => format!("{key}_PASSWORD"),
            _ => key.clone(),
        };
        let path = match place.site {
            Site::Variable => format!("spec.template.spec.containers.main.env.{field_name}.value"),
            Site::Annotation => format!("metadata.annotations.{key}"),
            Site::PodAnnotation => format!("spec.template.metadata.annotations.{key}"),
            _ => format!("data.{field_name}"),
        };
        Self { place, id: format!("{scope}/{key}"), field: Field { object, path }, field_name, key }
    }

    pub fn target(&self) -> Target {
        Target::key(self.field.object.clone(), &self.field_name)
    }

    pub fn text<'a>(&self, objects: &'a Objects) -> Option<&'a str> {
        let text = objects.get(&self.field)?;
        if !self.place.site.is_line() {
            return Some(text);
        }
        text.lines().find_map(|line| line.strip_prefix(&self.key)?.strip_prefix(" = ")?.strip_suffix(';'))
    }
}
