//! This module judges from the name of a field, a variable or a flag whether its value is a secret, something public or
//! an ID.

use lazy_regex::regex;

/// A name's claim that its value is a secret. Most variants also say which ordinary values the name could have instead.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SecretClaim {
    /// The value is a secret, as under `password`.
    Sure,
    /// The value is a secret unless it is the name of a Secret, as it can be under `secret` or `auth-secret`.
    UnlessName,
    /// The value is a secret unless it is a number, a duration or a switch, as it can be under `TOKEN_LEEWAY`.
    UnlessSetting,
    /// The name is a plural such as `passwords`. Each entry under it is a secret, unless it is a setting or a name.
    Several,
    /// The value is a secret unless it is a setting or plain words, as it can be under `messageKey`.
    UnlessWord,
    /// The value is a secret unless it names a method. `DB_AUTH` may hold a method such as `login`, or a user's name
    /// and password with a separator between them.
    UnlessMethod,
}

impl SecretClaim {
    /// Tells whether the value is one of the ordinary values that the name allows, and so need not be hidden.
    pub fn spares(self, value: &str) -> bool {
        let is_setting = || {
            regex!(r"^(-?[0-9]{1,5}(\.[0-9]+)?|([0-9]{1,5}(ms|[smhdw]))+|(?i-u:enabled|disabled|always|never|auto))$")
                .is_match(value)
        };
        match self {
            Self::Sure | Self::UnlessName => false,
            Self::UnlessSetting | Self::Several => is_setting(),
            Self::UnlessMethod => Self::UnlessWord.spares(value) && !regex!("^[^/]+/").is_match(value),
            Self::UnlessWord => {
                is_setting()
                    || regex!("^([A-Za-z._/ -]*|[a-z]+:[0-9]{1,5}|[a-z0-9-]+([./][a-z0-9_-]+)+)$").is_match(value)
            }
        }
    }

    /// Tells whether the value may just be the name of something. It is then no secret if that name is known to be
    /// public.
    pub fn allows_a_name(self) -> bool {
        matches!(self, Self::UnlessName | Self::Several) || self.is_weak()
    }

    /// Tells whether the name only hints at a secret, so that a plain word under it is not taken for one.
    fn is_weak(self) -> bool {
        matches!(self, Self::UnlessWord | Self::UnlessMethod)
    }

    /// Returns the claim for the entry `key` of a map whose own name makes this claim. Returns `None` if the key only
    /// describes a secret, as `secretName` does.
    pub fn of_entry(self, key: &str) -> Option<Self> {
        match (claim(key), &*words(key)) {
            (Some(own), _) if !own.is_weak() => Some(own),
            (_, "value" | "default") => Some(if self == Self::UnlessName { Self::Sure } else { self }),
            (_, "user" | "key") => Some(Self::UnlessWord),
            (_, words) if only_describes_a_secret(words) => None,
            _ if self == Self::Several && !names_something_public(key) => Some(self),
            _ => Some(Self::UnlessWord),
        }
    }
}

/// Returns the words of a name in lower case, with spaces between them. `dbPass`, `DB_PASS` and `db.pass` all give
/// `db pass`.
fn words(name: &str) -> String {
    let words = regex!("[A-Z]+[a-z]*|[a-z]+").find_iter(name).map(|word| word.as_str().to_ascii_lowercase());
    words.collect::<Vec<_>>().join(" ")
}

/// Returns a pattern for the parts of words that can make a name that of a secret. Most texts have none of them, and
/// need no closer look.
pub fn telling_parts() -> &'static regex::Regex {
    regex!("(?i-u)pass|pw|psw|psk|secret|token|key|cred|cookie|auth|salt|pepper|sig")
}

/// Tells whether the words of a name only say where a secret is or what it is like, as those of `secretName`,
/// `passwordKey` and `token.ttl` do.
fn only_describes_a_secret(words: &str) -> bool {
    let describing = regex!(
        r"(?x-u) ^ (existing|use|enable|disable|automount|create|allow|require|skip|max|min) \b
        | \b (existing | checksum | digest | (proxy|fastcgi|grpc|uwsgi|scgi|memcached)\ pass | (max|min|num)\ (\w+\ )*tokens | tokens\ per) \b
        | \b (names?|ref|file|files|path|dir|url|uri|length|enabled|ttl|expiry|expiration|expires?|lifetime|timeout|duration
            |seconds|minutes|hours|days|ms|interval|age|limit|count|budget|description|title|pattern|format|same\ ?site
            |type|mode|namespace|id|policy|header|endpoint|size|method|provider|algorithm|encryption|class|store|domain|secure
            |user|username|host|port|prefix|selector|audience|issuer|version|yaml|yml|conf|sh|tpl|lua) $
        | \b (password|token|cookie|credentials?) \ (secret\ )? key $ | \b (password|token|credentials|pull|tls|cert|ca) \ secrets? $"
    );
    describing.is_match(words) && !regex!("secret id$|password [a-z]+ user$").is_match(words)
}

/// Returns how strongly a name suggests that its value is a secret, or `None` if it does not suggest that at all.
pub fn claim(name: &str) -> Option<SecretClaim> {
    let secret = regex!(
        r"(?x-u) (passw(or)?ds? | passphrase | passcode | pwd | secret | token | requirepass | masterauth) \b
        | \b (db|root|admin|bind|user|smtp|mail|ldap|mysql|pg|redis|key|store|ssh|ftp|auth|master)? (pass | pw | pswd?) \b
        | \b (credentials? | creds | cookie | tokens | secrets | salt | pepper | psk | sig | signature | secret\ id) \b
        | (api|access|secret|private|license|encryption|signing|master) keys? \b
        | \b (api|access|private|license|encryption|encrypt|signing|master|auth|app|account|client|shared|session|hmac|admin|root|routing|service|write) \ ?keys? \b
        | \b (authorization | basic\ auth) $"
    );
    let non_secret_key = regex!(
        r"(?-u)\b(public|pub|topology|label|annotation|taint|sort|partition|primary|cache|idempotency|restart|rollout) key$"
    );
    if !telling_parts().is_match(name) {
        return None;
    }
    let words = words(name);
    if only_describes_a_secret(&words) {
        return None;
    }
    let last = words.rsplit(' ').next().unwrap_or_default();
    // `Some(true)` means that the name ends in a word for a secret, and `Some(false)` that other words follow it.
    Some(match secret.find_iter(&words).last().map(|found| found.end() == words.len()) {
        Some(true) if last == "secret" => SecretClaim::UnlessName,
        Some(true) if last.ends_with('s') && !last.ends_with("ss") => SecretClaim::Several,
        Some(true) => SecretClaim::Sure,
        Some(false) if last == "key" || words.contains("password") => SecretClaim::Sure,
        Some(false) => SecretClaim::UnlessSetting,
        None if non_secret_key.is_match(&words) => return None,
        None if name.ends_with("_KEY") => SecretClaim::UnlessSetting,
        None if words.ends_with(" key") => SecretClaim::UnlessWord,
        None if name.ends_with("_AUTH") => SecretClaim::UnlessMethod,
        None => return None,
    })
}

/// Tells whether a name clearly says that its value is a secret. A mere hint, as in `messageKey`, is not enough.
pub fn names_a_secret(name: &str) -> bool {
    claim(name).is_some_and(|claim| !claim.is_weak())
}

/// Tells whether a name is that of a user, a host, an image or the like. Such values are often in a Secret beside the
/// password, but they are in the open everywhere else.
pub fn names_something_public(name: &str) -> bool {
    let public = regex!(
        r"(?-u)\b(name|user|username|host|hostname|port|image|repository|registry|tag|database|db|dbname|namespace|region|bucket|email|type|kind|provider|protocol|scheme|mode|sslmode|enabled|version|app|instance|component)$"
    );
    public.is_match(&words(name)) && !names_a_secret(name)
}

/// Tells whether a name says that its value is a digest, an ID or a name, and so is no secret even if it looks random.
pub fn names_an_id(name: &str) -> bool {
    let id = regex!(
        r"(?x-u) \b(checksums?|digest|sha|shasum|md|fingerprint|thumbprint)\b | (hash|checksum)$ | ^hash\b
        | \b(ids?|uid|uuid|guid|arn|commit|revision|ref|etag|name|image|tag|version|public\ key|subnets|groups)$"
    );
    id.is_match(&words(name)) && !names_a_secret(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_that_holds_a_secret_is_told_from_one_that_points_at_it() {
        let secrets = "password db_pass dbPass PGPASSWORD SECRET_KEY_BASE ENCRYPTION_KEY adminPassword clientSecret apiKey \
            api-key secretKey AWS_SECRET_ACCESS_KEY erlangCookie bearer_token client-key-data pass password2 requirepass \
            DB_PW rootpw SMTPPASS MAPS_KEY VAULT_SECRET_ID ENCRYPTIONKEY storepass DB_PASSWORD_ADMIN_USER";
        let others = "secretName existingSecret passwordKey adminPasswordKey tokenFile PASSWORD_FILE bypass compass key \
            passthrough checksum/secret automountServiceAccountToken ALLOW_EMPTY_PASSWORD imagePullSecrets tokenTTL \
            topologyKey proxy_pass secretKeyRef password.sh tlsSecret LLM_MAX_TOKENS num_tokens --cookie-expire grpc_pass \
            SSH_PUBLIC_KEY CACHE_KEY upward";
        secrets.split(' ').for_each(|name| assert!(super::names_a_secret(name), "{name}"));
        others.split(' ').for_each(|name| assert!(!super::names_a_secret(name), "{name}"));
    }
}
