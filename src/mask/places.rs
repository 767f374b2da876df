//! This module finds secrets inside any text, such as a URL, a script or a configuration file, by what is around them.
//!
//! It does not parse the text, whose format is unknown. It looks for fixed forms, such as the password in a URL, and
//! for values that follow a name such as `password`. The test at the end has an example of each syntax.

use std::ops::Range;

use base64::prelude::*;
use lazy_regex::regex;

use super::names::{SecretClaim, claim, telling_parts};

/// The most bytes that are examined before or after a name or a token. Reading a long line whole would cost too much.
const NEAR: usize = 200;
/// The most bytes in which the closing bracket of a list or a map is looked for.
const LONGEST_LIST: usize = 8_192;

/// The span of a text that may be a secret, with a claim that says how sure that is.
type ClaimedSpan = (Range<usize>, SecretClaim);

/// Tells whether a value is no secret under any name. That is so for the empty text, switches, references to variables,
/// templates, paths, text that is masked already, and a shell command that reads a file or a Secret.
pub fn is_harmless(value: &str) -> bool {
    let harmless = regex!(
        r#"(?x)^( (?i: true|false|yes|no|on|off|null|none) | ~ | \{\} | \[\] | [|>][+-]? | [\[{] | ""
        | \$\(kubectl(\ get\ .*)? | \$\((<\ ?|cat\ ) ("?[$/][[:word:]{}/.-]+"?\) (\ [a-z]+)?)?
        | \$[({][[:word:].:/-]+[)}] | \$([A-Z_]+|[a-z]+(_[a-z]+)+) | \$__[[:word:]]+\{.*\} | \{\{.*\}\} | (/[a-z][a-z0-9._-]*){2,} | \(hidden(,\ new)?\) | -{8} | \+{8} | REDACTED )?$"#
    );
    harmless.is_match(value)
}

/// Returns the part of the line that comes before the byte `at`, but no more than [`NEAR`] bytes of it.
pub fn line_before(text: &str, at: usize) -> &str {
    text[text.ceil_char_boundary(at.saturating_sub(NEAR))..at].rsplit('\n').next().unwrap_or_default()
}

/// Returns the spans of the values that are where a secret would be, each with a claim that says how sure that is. The
/// spans are in no particular order, and may overlap.
pub fn secrets_in(text: &str) -> Vec<ClaimedSpan> {
    let mut found: Vec<ClaimedSpan> = by_shape(text).map(|span| (span, SecretClaim::Sure)).collect();
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let mut end = 0;
    while let Some(part) = telling_parts().find_at(text, end) {
        let start = end + text[end..part.start()].trim_end_matches(|c| is_in_name(c) || c == '/').len();
        end = text.len() - text[part.end()..].trim_start_matches(is_in_name).len();
        let Some(claim) = claim(&text[start..end]) else { continue };
        let values = values_after(line_before(text, start), &text[start..end], &text[end..], claim);
        found.extend(values.into_iter().map(|(span, claim)| (end + span.start..end + span.end, claim)));
    }
    // In a list of environment variables, an entry may have its `value` before its `name`.
    for entry in regex!(r#"- value: ["']?([^\n]*?)["']?\r?\n[ \t]*name: ["']?([[:word:].-]+)"#).captures_iter(text) {
        found.extend(entry.get(1).map(|value| value.range()).zip(claim(&entry[2])));
    }
    found.retain(|(span, _)| !is_harmless(&text[span.clone()]));
    found
}

/// Returns the spans of the secrets that a fixed form gives away. Examples are the password in a URL or in a known
/// command, a vendor's token and a private key.
fn by_shape(text: &str) -> impl Iterator<Item = Range<usize>> {
    // The pattern uses ASCII word classes. Unicode's would take longer to compile than the rest of a check takes.
    let shapes = regex!(
        r#"(?x) ://[^\s:/"']*:([^\s"]+)@ | \S:([^\s:"']+)@tcp\( | ://([[:word:]-]{20,})@ | https?://([[:word:]-]{8,})@
        | jdbc:oracle:[a-z]+:[[:word:]]+/([^\s@]+)@ | hooks\.slack\.com/services/([[:word:]/]+)
        | (?i-u: \b(?:bearer|basic))\ ([[:word:].~+/=-]*[0-9=][[:word:].~+/=-]{7,}|[[:word:].~+/=-]{20,})
        | (?i-u: identified\ (?:with\ \w+\ )?(?:by|as)\s+) (?:'((?:[^'\n]|'')+)' | "([^"\n]+)" | ([[:word:]]+);)
        | (?m: ^user\ [^\n]*?\ >(\S+)) | (?-u:\b)login\s+\S+\s+password\s+(\S+)
        | (?: curl\ (?:[^\n]*?\ )?(?:-u|--user)\ ["']?[^\s:]+: | (?:mysql[a-z]*|mariadb)\ (?:[^\n]*?\ )?-p["']? | redis-cli\ (?:[^\n]*?\ )?-a\ ["']?) ([^\s"']+)
        | (?m: ^[\ \t]*"[[:word:].@-]+"\ "([^"\n]+)"\r?$) | (?i-u: [\ _]auth)[\ \t]+[[:word:].-]+:([^\s/"']\S*)
        | (?: auth-pass\ \S+ | insecure-password | rabbitmqctl\ (?:add_user|change_password)\ \S+ | mc\ alias\ set(?:\ \S+){3}
            | mongo[a-z]*\ (?:[^\n]*?\ )?-p)\ ["']?([^\s"']+)
        | (?-u:\b)(eyJ[[:word:]-]{8,}\.eyJ[[:word:]-]{8,}\.[[:word:]-]{8,} | (?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_)[[:word:]-]{16,})
        | ((?s) -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY.*?(?:-----END\ [A-Z\ ]*-----|$)) | (LS0tLS1CRUdJTi[A-Za-z0-9+/=]+)"#
    );
    let is_secret = |value: &regex::Match| {
        let is_port = regex!("^[0-9]{2,5}[/?,]").is_match(value.as_str());
        let is_certificate = value.as_str().starts_with("LS0tLS1CRUdJTi")
            && BASE64_STANDARD
                .decode(value.as_str())
                .is_ok_and(|pem| memchr::memmem::find(&pem, b"PRIVATE KEY").is_none());
        !is_port && !is_certificate
    };
    let values = shapes.captures_iter(text).filter_map(|groups| groups.iter().skip(1).flatten().next());
    values.filter(is_secret).map(|value| value.range())
}

/// Returns the offset in `after` at which the value of a name begins. Returns `None` if the name is just a word in a
/// sentence, and not the name of a setting.
///
/// `before` is the line up to the name, and `after` is all text after the name. `starts_line` says that the line has
/// nothing before the name but indentation, punctuation or a word such as `export`.
fn value_start(before: &str, name: &str, after: &str, starts_line: bool) -> Option<usize> {
    let starts_entry = starts_line || before.trim_end().ends_with(['{', ',', '"', '\'']);
    let is_tag = regex!("<([[:word:]]+:)?$").is_match(before) && !name.starts_with('/');
    let is_attribute = before.contains('<') && before.ends_with(['"', '\'']);
    // Some forms below count only after a name that ends in `password`, because errors say `secret "name" not found`.
    let is_password = name.to_ascii_lowercase().ends_with("password");
    // Each entry has a condition, and a pattern for what separates the name from the value. The first that fits counts.
    let separators = [
        (before.ends_with("${"), regex!("^:[-=]?")),
        (true, regex!(r#"^(\\?["']\]?|\])?[ \t]*(=>|:=|\|\|=|=)[ \t]*"#)),
        (true, regex!(r#"^\\?["'][ \t]*:[ \t]*"#)),
        (starts_entry, regex!(r"(?m)^[ \t]*:([ \t]+|\r?$)")),
        (regex!(r#"^: *["']"#).is_match(after), regex!("^: *")),
        (name.starts_with("--"), regex!(r#"^["']?(,[ \t]*|\r?\n\s*-[ \t]+|[ \t]+(\\\r?\n\s*)?)"#)),
        (is_password && regex!(r#"^(\s+|\s*\(\s*)["']"#).is_match(after), regex!(r"^[\s(]+")),
        (is_password && starts_line, regex!("^:")),
        (before.ends_with("header "), regex!("^ +")),
        (is_password, regex!(r"^ (?i-u:for) \S+ *= *")),
        (starts_line && regex!(r"^[ \t]+\S+[ \t]*(\r?\n|$)").is_match(after), regex!(r"^[ \t]+")),
        (is_tag, regex!(r"^( value=|( [^<>\n]*[^/])?>)")),
        (is_attribute, regex!(r#"^["'](\s+value=|\s*>(\s*<value>)?)"#)),
        (before.ends_with('>'), regex!(r"^</(name|key)>\s*<(value|string)>")),
        (
            regex!(r#"[[:word:]]\(\s*["']$"#).is_match(before) && regex!(r#"^["']\s*,\s*["']"#).is_match(after),
            regex!(r"^.\s*,\s*"),
        ),
        (before.contains("name"), regex!(r#"^["']?(,|\r?\n)\s*"?value"?:[ \t]*"#)),
    ];
    let near = &after[..after.floor_char_boundary(NEAR)];
    let mut separators = separators.into_iter().filter(|(applies, _)| *applies);
    separators
        .find_map(|(_, separator)| separator.find(near).filter(|found| found.start() == 0))
        .map(|found| found.end())
}

/// Returns the spans in `after` of the values that are given to a name. There are several if the name is given a list,
/// a map or a block of lines. `before` is the line up to the name, and `after` is all text after it.
fn values_after(before: &str, name: &str, after: &str, claim: SecretClaim) -> Vec<ClaimedSpan> {
    let starts_line = regex!(r#"^[\s#"':-]*(export |set )?$"#).is_match(before);
    let Some(start) = value_start(before, name, after, starts_line) else { return Vec::new() };
    let (separator, rest) = after.split_at(start);
    let is_element = separator.ends_with('>') && !separator.ends_with("=>");
    // A header that has a line to itself needs no rule of its own, since its value runs to the end of that line.
    let has_own_line = starts_line && !before.contains(['"', '\'']);
    let is_inline_header = !has_own_line && name.to_ascii_lowercase().ends_with("authorization");
    let is_quoted_header = is_inline_header && before.ends_with(['"', '\'']) && separator.starts_with(':');
    let found = match regex!(r"^([|>][+-]?[0-9]?)?[ \t]*\r?\n").captures(rest) {
        Some(head) if !is_element => {
            let indent = if starts_line { before.len() } else { before.len() - before.trim_start().len() };
            let lines = rest[head[0].len()..].split_inclusive('\n').take_while(|line| {
                let depth = line.len() - line.trim_start().len();
                line.trim().is_empty() || depth > indent || (depth == indent && line[depth..].starts_with("- "))
            });
            let block = &rest[..head[0].len() + lines.map(str::len).sum::<usize>()];
            let lines = regex!(r"\S([^\n]*\S)?").find_iter(block).skip(1).map(|line| (line.range(), claim));
            if head.get(1).is_some() { lines.collect() } else { entries(block, claim) }
        }
        // In an `Authorization` header, the secret follows a word that names the scheme.
        _ if is_inline_header
            && let Some(groups) = regex!(r#"^(?i-u:bearer|basic|token) +(\{\{.*?\}\}|[^\s"'\\]+)"#).captures(rest) =>
        {
            Vec::from_iter(groups.get(1).map(|token| (token.range(), claim)))
        }
        _ if is_quoted_header && let Some(value) = regex!(r#"^[^"'\\\n]+"#).find(rest) => vec![(value.range(), claim)],
        // A value that starts with a scheme, such as Spring's `{noop}`, is one value and not a map.
        _ if let Some(value) = regex!(r#"^\{[[:word:]-]+\}[^\s"',;)}][^\s"']*"#).find(rest) => {
            vec![(value.range(), claim)]
        }
        _ if regex!(r"^(\[|\{[^{%]|(array)?\(\s*[\x22'])").is_match(rest) => entries(bracketed(rest), claim),
        _ => Vec::from_iter(scalar(before, rest, has_own_line, is_element).map(|span| (span, claim))),
    };
    found.into_iter().map(|(span, claim)| (start + span.start..start + span.end, claim)).collect()
}

/// Returns the text up to the bracket that closes its first one. If none closes it, it returns the first line.
fn bracketed(text: &str) -> &str {
    let mut depth = 0;
    let closes = |c: u8| {
        depth += i32::from(b"[{(".contains(&c)) - i32::from(b"]})".contains(&c));
        depth == 0 && b"]})".contains(&c)
    };
    let near = &text[..text.floor_char_boundary(LONGEST_LIST)];
    near.bytes().position(closes).map_or_else(|| near.lines().next().unwrap_or_default(), |end| &text[..end])
}

/// Returns the spans of the values in a list or a map of any syntax. `claim` is that of the name which the list or map
/// is given to.
fn entries(text: &str, claim: SecretClaim) -> Vec<ClaimedSpan> {
    let entry = regex!(
        r#"(?xm) \#\ .* | (?:array)?\( | -[\ \t] | (?: \\?["']?([[:word:]./-]+) (?: \\?["'][\ \t]*(?::|=>?) | :(?:[\ \t]|\r?$) | [\ \t]+=>? ) [\ \t]* )
          (?: \\?"((?:[^"\\\n]|\\[^"])*)\\?" | '([^'\n]*)' | ([^\s,\[\]{}"'](?:[^\n,\]}]*[^\s,\]}])?) )?
        | \\?"((?:[^"\\\n]|\\[^"])*)\\?" | '([^'\n]*)' | ([^\s,\[\]{}"'](?:[^\n,\]}]*[^\s,\]}])?)"#
    );
    let value = |groups: regex::Captures| {
        let claim = groups.get(1).map_or(Some(claim), |key| claim.of_entry(key.as_str()))?;
        Some((groups.iter().skip(2).flatten().next()?.range(), claim))
    };
    entry.captures_iter(text).filter_map(value).collect()
}

/// Returns the span of the single value at the start of `rest`, without its quotes. Returns `None` if something else
/// follows, such as the next flag. `has_own_line` says that the name starts its line, outside any quotes.
/// `is_element` says that the value is the content of an XML element.
fn scalar(before: &str, rest: &str, has_own_line: bool, is_element: bool) -> Option<Range<usize>> {
    let value = match rest {
        _ if is_element => regex!(r"^\s*(?:<!\[CDATA\[((?s).*?)\]\]>|([^<]*[^<\s]))"),
        _ if rest.starts_with("\"\"\"") => regex!(r#"(?s)^"""\s*(.*?)\s*(?:"""|$)"#),
        _ if rest.starts_with("'''") => regex!(r"(?s)^'''\s*(.*?)\s*(?:'''|$)"),
        _ if rest.starts_with("\\\"") => regex!(r#"^\\"(.*?)\\""#),
        _ if rest.starts_with('"') => regex!(r#"^"((?:[^"\\\n]|\\.)*)"#),
        _ if rest.starts_with('\'') => regex!(r"^'((?:\\'|[^'\n]|''|'[[:alnum:]])*)"),
        _ if rest.starts_with("<<") => regex!(r"(?s)^<<[^\n]*\n\s*(.*?)\s*(?:\n\s*[A-Z]+;?\r?\n|$)"),
        _ if before.ends_with("${") => regex!("^([^}?$]*)"),
        _ if rest.starts_with("--") || rest.starts_with(['=', '{']) => return None,
        _ if before.ends_with(['?', '&']) => regex!(r#"^([^\s&"'#]*)"#),
        // The value runs to the end of the line, since a password may have spaces. A comment or the next setting ends
        // it earlier.
        _ if has_own_line => {
            regex!(r"^(.*?)[,;]?(?:[ \t]+#|[ \t;]+-{0,2}[[:word:].-]+=|[ \t]+--?[[:word:]]|[ \t]*\\?\r?(?:\n|$))")
        }
        _ => regex!(r#"^(\S*?)(?:["'\]}),;]*(?:\s|$)|[;,][[:word:] ]+=|,")"#),
    };
    value.captures(rest)?.iter().skip(1).flatten().next().map(|value| value.range())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_secret_is_found_and_nothing_else() {
        for text in [
            "amqp://app:«p@ss/1»@broker:5672/",
            "redis://:«word»@db and http://db:8080/a?mail=a@b.test",
            "app:«word»@tcp(db:3306)/app",
            "josé:«word»@tcp(db:3306)/app",
            "https://a.test/hook?user=a&token=«abc»&b=1",
            "--db-password=«two words»",
            "run --password=«word» --user=a --token «abc» --password --next",
            "- --password\n- «word»\n- other",
            r#"["--password", "«word»", "--password=«abc»", "a"]"#,
            "host: a\n  password: «two words» # note\n  user: b",
            "password: '«it''s»'\ntoken: \"«a\\\"b»\"",
            "password: |\n  «word»\nuser: a",
            "{user: a, password: «word», b: 1}",
            "export DB_PASS=«word»\nuser=a",
            "host=a password=«word» user=b",
            "Server=a;Password=«word»;User Id=b",
            r#"{"apiKey":"«abc»","pin_token":«4711»} {\"secret\":\"«abc»\"}"#,
            "requirepass «word»\nthe password is wrong",
            "<user>a</user><password>«word»</password>\nlevel: info",
            "define('DB_PASSWORD', '«word»'); get(\"token\", None)",
            "- name: DB_PASSWORD\n  value: «word»\n- name: USER\n  value: a",
            "Authorization: «Token one two»",
            "Authorization: «Bearer abc»\ncurl -H 'x: Bearer «a1b2c3d4e5»'",
            "curl -H \"Authorization: Bearer «my-token»\" -H 'Proxy-Authorization: «ApiKey word»' http://a.test",
            "curl -H \"Authorization: Bearer $TOKEN\" http://a.test\nrun authorization=«word» user=a",
            "postgres://app@corp.test:«word»@db/app https://«0a1b2c3d»@trace.test/7 ssh://git@a.test/b",
            "jdbc:oracle:thin:app/«word»@db\ncurl -s -u app:«word» a.test\nmysql -u root -p«word» app",
            "password:\n  «word»\nuser: a\ntoken:\nlevel: info",
            "db:\n  password: >-\n    «one two»\n\n    «three»\n  user: a",
            "api_keys:\n- «one»\n- '«two»'\nhosts:\n- a",
            "passwords:\n  # by user\n  ann: «one»\n  bob: \"«two»\"\n  type: plain\nlevel: info",
            "secret:\n  secretName: tls\n  defaultMode: 420\n  optional: true\n  items:\n    - key: a\n      path: b",
            "tokens = [\n  \"«one»\",\n  \"«two»\"\n]\nhosts = [\"a\"]",
            r#"{"passwords":{"ann":"«one»"},"token":«4711»,"user":"a"} 'secrets' => array('«one»', '«two»'), 'a'"#,
            "CREATE USER a WITH PASSWORD '«one»'; CREATE USER b IDENTIFIED BY '«it''s»';",
            "SET PASSWORD FOR 'a'@'%' = '«one»'; SELECT PASSWORD('«two»');",
            "<password>\n  «word»\n</password><token kind=\"a\"><![CDATA[«a<b»]]></token>",
            "<a name=\"password\" value=\"«one»\"/><entry key=\"db.password\">«two»</entry>",
            "<name>db.password</name>\n<value>«word»</value>",
            "mail['smtp_password'] = \"«one»\"\nlogin(password: '«two»', :token => '«three»')",
            "$config['db']['password'] = '«it\\'s»'; $secret = '«it's»';",
            "password = \"\"\"\n«one\ntwo»\n\"\"\"\nsecret = '''«three»'''",
            "create user a identified by «one»;\nuser default on >«two» ~*\nmachine a login b password «three»",
            "<db:password>«one»</db:password><password value=\"«two»\"/>\n:password: «three»\ndb.password:«four»",
            "SECRET_KEY = (\n  \"«one»\"\n)\npassword = <<EOT\n«two»\nEOT\nrun ${PASSWORD:-«three»} ${TOKEN:?unset}",
            "proxy_set_header X-Api-Key «one»;\nproxy_set_header Authorization $http_authorization;",
            "password=«{noop}word»\nenv:\n- value: «one»\n  name: DB_PASSWORD\n- value: a\n  name: DB_USER",
            "\"app\" \"«one»\"\nsentinel auth-pass main «two»\nstats auth admin:«three»\nuser a insecure-password «four» groups b",
            "mongosh -u a -p «one»\nrabbitmqctl add_user a «two»\nmc alias set s3 http://a b «three»\nuse auth https://a.test",
            "run --password \\\n  «word» --user a",
            "num_tokens: 256\nTOKEN_LEEWAY=30s --cookie-expire=168h\ngrpc_pass backend;\nmessage_key: msg\nmaps_key: «Ab12»",
            "GRAPH_AUTH=«admin/horse»\nSMTP_AUTH=login\nPATH_AUTH=/login",
            "secrets \"db\" is forbidden, and secret \"db\" not found",
            "cannot read the token: permission denied",
            "checksum/secret: 0a1b\nsecretName: tls\npassword: ${WORD}\ntoken: /var/run/token\nuse_token: true",
            "image: example.test/external-secret:1.2",
            "  export DB_PASSWORD=$(kubectl get secret --namespace \"a\" db -o jsonpath=\"{.data.password}\" | base64 -d)",
            "export DB_PASS=\"$(< \"${FILE}\")\"\nPGPASSWORD=$(cat /run/word) psql -U a\nDB_PASS=«$(echo word)»",
        ] {
            let (plain, mut marked, mut done) = (text.replace(['«', '»'], ""), String::new(), 0);
            let mut spans = super::secrets_in(&plain);
            spans.retain(|(span, claim)| !claim.spares(&plain[span.clone()]));
            spans.sort_by_key(|(span, _)| span.start);
            spans.dedup_by_key(|(span, _)| span.start);
            for (span, _) in spans {
                marked += &format!("{}«{}»", &plain[done..span.start], &plain[span.clone()]);
                done = span.end;
            }
            assert_eq!(marked + &plain[done..], text);
        }
    }
}
