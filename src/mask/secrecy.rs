//! This module judges from a value's place in an object whether the value is a secret. A caller starts at the root with
//! the default [`Secrecy`], and derives that of each field and item from its parent's.

use serde_json::Value;

use super::names::{SecretClaim, claim, names_a_secret, names_an_id, names_something_public};
use super::random::random_in;

/// What a place in an object says about the values in it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Secrecy {
    /// The place says nothing, so only the text of a value can show that it is a secret.
    #[default]
    Ordinary,
    /// A name, an image, a port or a label.
    Public,
    /// The place is a map of annotations, whose keys have rules of their own.
    Annotations,
    /// The place holds a digest or an ID, which may look random without being a secret.
    Id,
    /// The place has a name that suggests a secret, such as `password`.
    Named(SecretClaim),
    /// The place is the whole data map of a Secret, which may be embedded in another object.
    DataBlock { is_base64: bool },
    /// The place is one value in the data of a Secret. Such a value is always hidden there, whatever its key.
    Data { is_base64: bool, key: DataKey },
}

/// What a key in a Secret's data says about its value. That decides whether the value is also hidden where it recurs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataKey {
    /// The key names something public, such as `username` or `host`.
    /// The key names something public, such as `username` or `host`.
    Public,
    /// The key does not say whether the value is a secret.
    Neutral,
    /// The key names a secret, such as `password`.
    Secret,
}

impl Secrecy {
    /// Returns the secrecy that the name of a field, a variable or a flag gives to its value.
    fn by_name(name: &str) -> Self {
        match claim(name) {
            Some(claim) => Self::Named(claim),
            None if names_something_public(name) => Self::Public,
            None if names_an_id(name) => Self::Id,
            None => Self::Ordinary,
        }
    }

    /// Returns the secrecy of the field `key` in the map `parent`. `self` is the secrecy of `parent`.
    pub fn of_field(self, parent: &Value, key: &str) -> Self {
        // A field called `key` usually names an entry of a Secret or a label, which is public. If its value looks
        // random, it may be a secret key itself.
        let names_a_key = || key == "key" && parent[key].as_str().is_some_and(|text| random_in(text).is_empty());
        match self {
            Self::Data { .. } | Self::DataBlock { .. } => self.of_place(parent, key),
            _ if names_a_key() => Self::Public,
            _ => self.of_place(parent, key),
        }
    }

    /// Returns the secrecy of a field like [`Self::of_field`], but judges by names alone, whatever the value looks
    /// like.
    pub fn of_place(self, parent: &Value, key: &str) -> Self {
        let is_named = matches!(self, Self::Named(_));
        match (self, key) {
            (Self::Data { .. }, _) => self,
            (Self::DataBlock { is_base64 }, _) => {
                let key = match Self::by_name(key) {
                    Self::Public => DataKey::Public,
                    Self::Named(_) if names_a_secret(key) => DataKey::Secret,
                    _ => DataKey::Neutral,
                };
                Self::Data { is_base64, key }
            }
            // These annotations hold a copy of the whole object, which has a Secret's data in base64.
            (Self::Annotations, _) if key.contains("last-applied") || key == "kapp.k14s.io/original" => {
                Self::Data { is_base64: false, key: DataKey::Public }
            }
            (Self::Annotations, _) if claim(key) == Some(SecretClaim::UnlessName) => Self::Ordinary,
            (_, "stringData") => Self::DataBlock { is_base64: false },
            (_, "data" | "binaryData") if parent["kind"] == "Secret" || is_named => Self::DataBlock { is_base64: true },
            (_, "annotations") => Self::Annotations,
            (_, "labels" | "matchLabels" | "selector") => Self::Public,
            (Self::Named(claim), _) => claim.of_entry(key).map_or_else(|| Self::by_name(key), Self::Named),
            (_, "value") => parent["name"].as_str().or(parent["key"].as_str()).map_or(Self::Ordinary, Self::by_name),
            (Self::Public, _) if !names_a_secret(key) && parent[key].is_string() && key.contains(['/', '.']) => {
                Self::Public
            }
            _ => Self::by_name(key),
        }
    }

    /// Returns the secrecy of an item of a list whose own secrecy is `self`. The list may be a command line, in which
    /// the item follows a flag such as `--password`.
    pub fn of_item(self, list: &Value, index: usize) -> Self {
        let is_flag = |text: &str| text.starts_with('-') && !text.contains([' ', '=']);
        let flag = index.checked_sub(1).and_then(|before| list[before].as_str()).filter(|text| is_flag(text));
        let is_value = !list[index].as_str().is_some_and(|text| text.starts_with("--"));
        // A few well-known clients take a password after a short flag, or joined to it.
        let is_password = match (list[0].as_str().unwrap_or_default().rsplit('/').next().unwrap_or_default(), flag) {
            ("redis-cli" | "valkey-cli", Some("-a")) | ("curl", Some("-u" | "--user")) => true,
            (program, Some("-p")) => program.starts_with("mongo"),
            (program, _) => {
                let is_glued = list[index].as_str().is_some_and(|text| text.starts_with("-p") && text.len() > 2);
                is_glued && (program.starts_with("mysql") || program.starts_with("mariadb"))
            }
        };
        match flag {
            _ if is_password => Self::Named(SecretClaim::Sure),
            Some(flag) if is_value && (claim(flag).is_some() || names_an_id(flag)) => Self::by_name(flag),
            _ => self,
        }
    }

    /// Calls `visit` with each scalar under `value`, and with the scalar's secrecy. `self` is the secrecy of `value`.
    pub fn each_scalar(self, value: &Value, visit: &mut impl FnMut(Self, &Value)) {
        match value {
            Value::Object(map) => {
                map.iter().for_each(|(key, child)| self.of_field(value, key).each_scalar(child, visit))
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, item)| self.of_item(value, at).each_scalar(item, visit))
            }
            _ => visit(self, value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clients_password_is_known_in_a_list_of_arguments() {
        for (command, expected) in [
            ("redis-cli -a word ping", "word"),
            ("/usr/bin/mysqladmin ping -uroot -pword", "-pword"),
            ("curl -u app:word localhost", "app:word"),
            ("ls -a word -pword", ""),
        ] {
            let mut hidden = String::new();
            Secrecy::default().each_scalar(&Value::from_iter(command.split(' ')), &mut |secrecy, word| {
                if secrecy == Secrecy::Named(SecretClaim::Sure) {
                    hidden.extend(word.as_str());
                }
            });
            assert_eq!(hidden, expected);
        }
    }
}
