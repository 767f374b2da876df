//! What its place in an object says about a value.

use serde_json::Value;

use super::names::{Claim, claim, names_a_secret, names_an_id, names_something_public};
use super::random::random_in;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Secrecy {
    #[default]
    Ordinary,
    /// A name, an image, a port or a label.
    Public,
    Annotations,
    /// A digest or an ID, which may look random.
    Id,
    /// Under a name such as `password`.
    Named(Claim),
    /// The data of a Secret as a whole, which may stand inside another object.
    DataBlock {
        is_base64: bool,
    },
    Data {
        is_base64: bool,
        key: DataKey,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DataKey {
    Public,
    Neutral,
    Secret,
}

impl Secrecy {
    fn by_name(name: &str) -> Self {
        match claim(name) {
            Some(claim) => Self::Named(claim),
            None if names_something_public(name) => Self::Public,
            None if names_an_id(name) => Self::Id,
            None => Self::Ordinary,
        }
    }

    /// That of the field `key` of `parent`, which is at this one.
    pub fn of_field(self, parent: &Value, key: &str) -> Self {
        // A field `key` names the key of a Secret or a label, unless it looks like the key itself.
        let names_a_key = || key == "key" && parent[key].as_str().is_some_and(|text| random_in(text).is_empty());
        match self {
            Self::Data { .. } | Self::DataBlock { .. } => self.of_place(parent, key),
            _ if names_a_key() => Self::Public,
            _ => self.of_place(parent, key),
        }
    }

    /// The same by names alone, whatever the value looks like.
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
            // A copy of the whole object, in which the data is in base64.
            (Self::Annotations, _) if key.contains("last-applied") || key == "kapp.k14s.io/original" => {
                Self::Data { is_base64: false, key: DataKey::Public }
            }
            (Self::Annotations, _) if claim(key) == Some(Claim::UnlessName) => Self::Ordinary,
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

    /// That of an item of a list, which may follow a flag such as `--password`.
    pub fn of_item(self, list: &Value, index: usize) -> Self {
        let is_flag = |text: &str| text.starts_with('-') && !text.contains([' ', '=']);
        let flag = index.checked_sub(1).and_then(|before| list[before].as_str()).filter(|text| is_flag(text));
        let is_value = !list[index].as_str().is_some_and(|text| text.starts_with("--"));
        // The short flags of a few clients.
        let is_password = match (list[0].as_str().unwrap_or_default().rsplit('/').next().unwrap_or_default(), flag) {
            ("redis-cli" | "valkey-cli", Some("-a")) | ("curl", Some("-u" | "--user")) => true,
            (program, Some("-p")) => program.starts_with("mongo"),
            (program, _) => {
                let is_glued = list[index].as_str().is_some_and(|text| text.starts_with("-p") && text.len() > 2);
                is_glued && (program.starts_with("mysql") || program.starts_with("mariadb"))
            }
        };
        match flag.filter(|flag| is_value && (claim(flag).is_some() || names_an_id(flag))) {
            _ if is_password => Self::Named(Claim::Sure),
            Some(flag) => Self::by_name(flag),
            None => self,
        }
    }

    /// Calls `visit` with each scalar under `value`, and its secrecy.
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
                hidden.extend(word.as_str().filter(|_| secrecy == Secrecy::Named(Claim::Sure)));
            });
            assert_eq!(hidden, expected);
        }
    }
}
