//! This module parses and prints the names that users give on the command line for an object or one of its fields:
//! `KIND/NAME` or `KIND/NAME:KEY`.

use std::str::FromStr;

use super::{Id, Path};

/// An object or one of its fields as a user names it, such as `Secret/db:password`. The kind matches in any case.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
#[display("{kind}/{name}{}", key.as_ref().map(|key| format!(":{key}")).unwrap_or_default())]
pub struct Address {
    kind: String,
    name: String,
    /// The last key or the whole path of the field. It is `None` if the address names the whole object.
    key: Option<String>,
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (_, kind, name, key) = lazy_regex::regex_captures!(r"^(\w+)/([^:/,\s]+)(?::(.+))?$", text)
            .ok_or("write KIND/NAME or KIND/NAME:KEY")?;
        let key = if key.is_empty() { None } else { Some(key.into()) };
        Ok(Self { kind: kind.into(), name: name.into(), key })
    }
}

impl Address {
    /// Returns the address of a field, or of the whole object if `path` is empty.
    pub fn of(id: &Id, path: &Path) -> Self {
        let key = match path.last_key() {
            _ if path.is_empty() => None,
            Some(key) if id.is_data(path) => Some(key.to_owned()),
            _ => Some(path.to_string()),
        };
        Self { kind: id.kind.clone(), name: id.name.clone(), key }
    }

    /// Tells whether the address names the field at `path`, either directly or by naming its whole object.
    pub fn names(&self, id: &Id, path: &Path) -> bool {
        if !id.kind.eq_ignore_ascii_case(&self.kind) {
            return false;
        }
        let Some(key) = &self.key else { return id.name == self.name };
        let is_the_field = path.last_key() == Some(key) || path.to_string() == *key;
        // The name of a role or a binding may itself have a colon in it.
        (id.name == self.name && is_the_field) || id.name == format!("{}:{key}", self.name)
    }

    /// Tells whether the address has this object's kind and name, whether or not it also has a key.
    pub fn names_object(&self, id: &Id) -> bool {
        id.kind.eq_ignore_ascii_case(&self.kind) && id.name == self.name
    }

    /// Returns the part after the colon, or `None` if the address names a whole object.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_its_field_and_never_the_whole_object() {
        let id = |kind: &str, name: &str| Id {
            group: String::new(),
            kind: kind.into(),
            namespace: "prod".into(),
            name: name.into(),
        };
        let (key, whole) = (Path::of(&["data", "password"]), Path::default());
        for (text, id, path, expected) in [
            ("secret/db", id("Secret", "db"), &key, true),
            ("Secret/db:password", id("Secret", "db"), &key, true),
            ("Secret/db:user", id("Secret", "db"), &key, false),
            ("Secret/db:password", id("Secret", "db"), &whole, false),
            ("ConfigMap/db", id("Secret", "db"), &whole, false),
            ("RoleBinding/web:reader", id("RoleBinding", "web:reader"), &whole, true),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().names(&id, path), expected, "{text}");
        }
        for malformed in ["db", "Secret/", "Secret/db:", "Secret/a,Secret/b", "prod/Secret/db"] {
            assert!(malformed.parse::<Address>().is_err(), "{malformed}");
        }
    }
}
