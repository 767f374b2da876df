//! What the name of a field, a variable or a flag says about its value.

use lazy_regex::regex;

/// How sure a name is that its value is a secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    Sure,
    /// Under `secret` or `auth-secret` the name of a Secret can stand too.
    UnlessName,
    /// `TOKEN_LEEWAY` may be a number, a duration or a switch.
    UnlessSetting,
    /// As under `passwords`, where each entry is one, unless it is a setting or a name.
    Several,
    /// `messageKey` may just as well be a plain word.
    UnlessWord,
    /// `DB_AUTH` is a method, or a user's name and password with a mark between them.
    UnlessMethod,
}

impl Claim {
    /// Whether the value is of the kind that this name leaves open.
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

    pub fn allows_a_name(self) -> bool {
        matches!(self, Self::UnlessName | Self::Several) || self.is_weak()
    }

    fn is_weak(self) -> bool {
        matches!(self, Self::UnlessWord | Self::UnlessMethod)
    }

    /// That of an entry of the map which stands under this one.
    pub fn of_entry(self, key: &str) -> Option<Self> {
        match (claim(key), &*words(key)) {
            (Some(own), _) if !own.is_weak() => Some(own),
            (_, "value" | "default") => Some(if self == Self::UnlessName { Self::Sure } else { self }),
            (_, "user" | "key") => Some(Self::UnlessWord),
            (_, words) if is_about_one(words) => None,
            _ if self == Self::Several && !names_something_public(key) => Some(self),
            _ => Some(Self::UnlessWord),
        }
    }
}

/// The words of `dbPass`, `DB_PASS` or `db.pass`, in lower case with spaces between.
fn words(name: &str) -> String {
    let words = regex!("[A-Z]+[a-z]*|[a-z]+").find_iter(name).map(|word| word.as_str().to_ascii_lowercase());
    words.collect::<Vec<_>>().join(" ")
}

/// The parts of words that can make a name a secret's. Most texts have none, and need no closer look.
pub fn telling_parts() -> &'static regex::Regex {
    regex!("(?i-u)pass|pw|psw|psk|secret|token|key|cred|cookie|auth|salt|pepper|sig")
}

/// Names such as `secretName`, `passwordKey` or `token.ttl` say where a secret is, or what it is like.
fn is_about_one(words: &str) -> bool {
    let about_one = regex!(
        r"(?x-u) ^ (existing|use|enable|disable|automount|create|allow|require|skip|max|min) \b
        | \b (existing | checksum | digest | (proxy|fastcgi|grpc|uwsgi|scgi|memcached)\ pass | (max|min|num)\ (\w+\ )*tokens | tokens\ per) \b
        | \b (names?|ref|file|files|path|dir|url|uri|length|enabled|ttl|expiry|expiration|expires?|lifetime|timeout|duration
            |seconds|minutes|hours|days|ms|interval|age|limit|count|budget|description|title|pattern|format|same\ ?site
            |type|mode|namespace|id|policy|header|endpoint|size|method|provider|algorithm|encryption|class|store|domain|secure
            |user|username|host|port|prefix|selector|audience|issuer|version|yaml|yml|conf|sh|tpl|lua) $
        | \b (password|token|cookie|credentials?) \ (secret\ )? key $ | \b (password|token|credentials|pull|tls|cert|ca) \ secrets? $"
    );
    about_one.is_match(words) && !regex!("secret id$|password [a-z]+ user$").is_match(words)
}

pub fn claim(name: &str) -> Option<Claim> {
    let secret = regex!(
        r"(?x-u) (passw(or)?ds? | passphrase | passcode | pwd | secret | token | requirepass | masterauth) \b
        | \b (db|root|admin|bind|user|smtp|mail|ldap|mysql|pg|redis|key|store|ssh|ftp|auth|master)? (pass | pw | pswd?) \b
        | \b (credentials? | creds | cookie | tokens | secrets | salt | pepper | psk | sig | signature | secret\ id) \b
        | (api|access|secret|private|license|encryption|signing|master) keys? \b
        | \b (api|access|private|license|encryption|encrypt|signing|master|auth|app|account|client|shared|session|hmac|admin|root|routing|service|write) \ ?keys? \b
        | \b (authorization | basic\ auth) $"
    );
    let open_key = regex!(
        r"(?-u)\b(public|pub|topology|label|annotation|taint|sort|partition|primary|cache|idempotency|restart|rollout) key$"
    );
    let words = telling_parts().is_match(name).then(|| words(name)).filter(|words| !is_about_one(words))?;
    let last = words.rsplit(' ').next().unwrap_or_default();
    Some(match secret.find_iter(&words).last().map(|found| found.end() == words.len()) {
        Some(true) if last == "secret" => Claim::UnlessName,
        Some(true) if last.ends_with('s') && !last.ends_with("ss") => Claim::Several,
        Some(true) => Claim::Sure,
        Some(false) if last == "key" || words.contains("password") => Claim::Sure,
        Some(false) => Claim::UnlessSetting,
        None if open_key.is_match(&words) => return None,
        None if name.ends_with("_KEY") => Claim::UnlessSetting,
        None if words.ends_with(" key") => Claim::UnlessWord,
        None if name.ends_with("_AUTH") => Claim::UnlessMethod,
        None => return None,
    })
}

pub fn names_a_secret(name: &str) -> bool {
    claim(name).is_some_and(|claim| !claim.is_weak())
}

/// Names, addresses and the like, which stand in a Secret beside the password and everywhere else in the open.
pub fn names_something_public(name: &str) -> bool {
    let public = regex!(
        r"(?-u)\b(name|user|username|host|hostname|port|image|repository|registry|tag|database|db|dbname|namespace|region|bucket|email|type|kind|provider|protocol|scheme|mode|sslmode|enabled|version|app|instance|component)$"
    );
    public.is_match(&words(name)) && !names_a_secret(name)
}

/// Whether a value that looks random is a digest, an ID or a name under this one.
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
