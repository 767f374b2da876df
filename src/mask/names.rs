//! What the name of a field, a variable or a flag says about its value.

use lazy_regex::regex;

/// The words of `dbPass`, `DB_PASS` or `db.pass`, in lower case with spaces between.
fn words(name: &str) -> String {
    let words = regex!("[A-Z]+[a-z]*|[a-z]+").find_iter(name).map(|word| word.as_str().to_ascii_lowercase());
    words.collect::<Vec<_>>().join(" ")
}

/// Whether a text has any of the words that make a name a secret's. Most have none, and need no closer look.
pub fn may_name_a_secret(text: &str) -> bool {
    regex!("(?i-u)pass|pwd|secret|token|key|cred|cookie|auth|salt|sig").is_match(text)
}

pub fn names_a_secret(name: &str) -> bool {
    let secret = regex!(
        r"(?x) (passw(or)?ds? | passphrase | secret | token | (api|access|secret|private|license)key | requirepass | masterauth) \b
        | \b (pass | pwd | dbpass | credentials? | cookie | tokens | salt | sig | signature) \b
        | \b (api|access|private|license|encryption|encrypt|signing|master|auth|app|account|client|shared|session|hmac|admin|root|routing|service|write) \ keys? \b
        | \b (authorization | basic\ auth) $"
    );
    // Names such as `secretName`, `passwordKey` or `token.ttl` say where a secret is, or what it is like.
    let about_one = regex!(
        r"(?x) ^ (existing|use|enable|disable|automount|create|allow|require|skip|max|min|proxy\ pass|fastcgi\ pass) \b
        | \b (existing | checksum | digest) \b
        | \b (names?|ref|file|files|path|dir|url|uri|length|enabled|ttl|expiry|expiration|expires|lifetime|timeout|duration|seconds
            |type|mode|namespace|id|policy|header|endpoint|size|method|provider|algorithm|encryption|class|store|domain|secure
            |user|username|host|port|prefix|selector|audience|issuer|version|yaml|yml|conf|sh|tpl|lua) $
        | \b (password|token|cookie|credentials?) \ (secret\ )? key $ | \b (password|token|credentials|pull|tls|cert|ca) \ secret $"
    );
    may_name_a_secret(name) && {
        let words = words(name);
        secret.is_match(&words) && !about_one.is_match(&words)
    }
}

/// Whether the value could as well be the name of a Secret, as under `secret` or `auth-secret`.
pub fn may_name_an_object(name: &str) -> bool {
    regex!("(?i)secret$").is_match(name)
}

/// Names, addresses and the like, which stand in a Secret beside the password and everywhere else in the open.
pub fn names_something_public(name: &str) -> bool {
    let public = regex!(
        r"\b(name|user|username|host|hostname|port|image|repository|registry|tag|database|db|dbname|namespace|region|bucket|email|type|kind|provider|protocol|scheme|mode|sslmode|enabled|version|app|instance|component)$"
    );
    public.is_match(&words(name)) && !names_a_secret(name)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_that_holds_a_secret_is_told_from_one_that_points_at_it() {
        let secrets = "password db_pass dbPass PGPASSWORD SECRET_KEY_BASE ENCRYPTION_KEY adminPassword clientSecret apiKey \
            api-key secretKey AWS_SECRET_ACCESS_KEY erlangCookie bearer_token client-key-data pass password2 requirepass";
        let others = "secretName existingSecret passwordKey adminPasswordKey tokenFile PASSWORD_FILE bypass compass key \
            passthrough checksum/secret automountServiceAccountToken ALLOW_EMPTY_PASSWORD imagePullSecrets tokenTTL \
            topologyKey proxy_pass secretKeyRef password.sh tlsSecret";
        secrets.split(' ').for_each(|name| assert!(super::names_a_secret(name), "{name}"));
        others.split(' ').for_each(|name| assert!(!super::names_a_secret(name), "{name}"));
    }
}
