//! Secrets in any text, found by what stands around them.

use std::ops::Range;

use base64::prelude::*;
use lazy_regex::regex;

use super::names::{may_name_a_secret, may_name_an_object, names_a_secret};

/// Values that are no secret under any name: switches, references to variables, templates, paths, and a shell's
/// reading of a file.
pub fn is_harmless(value: &str) -> bool {
    let harmless = regex!(
        r#"(?x)^( (?i: true|false|yes|no|on|off|null|none) | ~ | \{\} | \[\] | [|>][+-]? | [\[{] | ""
        | \$\((<\ ?|cat\ ) ("?[$/][[:word:]{}/.-]+"?\) (\ [a-z]+)?)?
        | \$[({][[:word:].:/-]+[)}] | \$[A-Z_]+ | \$__[[:word:]]+\{.*\} | \{\{.*\}\} | (/[a-z][a-z0-9._-]*){2,} | \(hidden(,\ new)?\) | -{8} | \+{8} | REDACTED )?$"#
    );
    harmless.is_match(value)
}

/// Each with whether it could as well be the name of an object.
pub fn secrets_in(text: &str) -> Vec<(Range<usize>, bool)> {
    let mut found = Vec::new();
    let mut add = |span: Range<usize>, name: &str| {
        if !is_harmless(&text[span.clone()]) {
            found.push((span, may_name_an_object(name)));
        }
    };
    // Unicode's word classes would take longer to compile than the rest of a check takes.
    let by_shape = regex!(
        r#"(?x) ://[^\s:/@"']*:([^\s"]+)@ | \S:([^\s:"']+)@tcp\( | ://([[:word:]-]{20,})@ | hooks\.slack\.com/services/([[:word:]/]+)
        | (?i-u: \b(?:bearer|basic))\ ([[:word:].~+/=-]*[0-9=][[:word:].~+/=-]{7,}|[[:word:].~+/=-]{20,})
        | (?-u:\b)(eyJ[[:word:]-]{8,}\.eyJ[[:word:]-]{8,}\.[[:word:]-]{8,} | (?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk_live_)[[:word:]-]{16,})
        | ((?s) -----BEGIN\ [A-Z\ ]*PRIVATE\ KEY.*?(?:-----END\ [A-Z\ ]*-----|$)) | (LS0tLS1CRUdJTi[A-Za-z0-9+/=]+)"#
    );
    for value in by_shape.captures_iter(text).filter_map(|groups| groups.iter().skip(1).flatten().next()) {
        let is_port = regex!("^[0-9]{2,5}[/?,]").is_match(value.as_str());
        let is_certificate = value.as_str().starts_with("LS0tLS1CRUdJTi")
            && BASE64_STANDARD
                .decode(value.as_str())
                .is_ok_and(|pem| memchr::memmem::find(&pem, b"PRIVATE KEY").is_none());
        if !is_port && !is_certificate {
            add(value.range(), "");
        }
    }
    if !may_name_a_secret(text) {
        return found;
    }
    let names = regex!(r"(?i-u)[\w./-]*(?:pass|pwd|secret|token|key|cred|cookie|auth|salt|sig)[\w.-]*").find_iter(text);
    for name in names.filter(|name| names_a_secret(name.as_str())) {
        let line_start = text[..name.start()].rfind('\n').map_or(0, |newline| newline + 1);
        if let Some(span) = value_after(&text[line_start..name.start()], name.as_str(), &text[name.end()..]) {
            add(name.end() + span.start..name.end() + span.end, name.as_str());
        }
    }
    found
}

/// The place in `after` of the value that is given to a name, if the name is that of a setting and not a word in a sentence.
fn value_after(before: &str, name: &str, after: &str) -> Option<Range<usize>> {
    let starts_line = regex!(r#"^[\s#"'-]*(export |set )?$"#).is_match(before);
    let starts_entry = starts_line || before.trim_end().ends_with(['{', ',', '"', '\'']);
    let separators = [
        (true, regex!(r#"^(\\?["'])?[ \t]*(=>|:=|=)[ \t]*"#)),
        (true, regex!(r#"^\\?["'][ \t]*:[ \t]*"#)),
        (starts_entry, regex!(r"^[ \t]*:[ \t]+([|>][+-]?\r?\n\s*)?")),
        (name.starts_with("--"), regex!(r#"^["']?(,[ \t]*|\r?\n\s*-[ \t]+|[ \t]+)"#)),
        (starts_line && regex!(r"^[ \t]+\S+[ \t]*(\r?\n|$)").is_match(after), regex!(r"^[ \t]+")),
        (before.ends_with('<') && !name.starts_with('/'), regex!("^>")),
        (regex!(r#"\( *["']$"#).is_match(before) && regex!(r#"^["'] *, *["']"#).is_match(after), regex!(r"^. *, *")),
        (before.contains("name"), regex!(r#"^["']?(,|\r?\n)\s*"?value"?:[ \t]*"#)),
    ];
    let separator =
        separators.into_iter().filter(|(applies, _)| *applies).find_map(|(_, separator)| separator.find(after))?;
    let rest = &after[separator.end()..];
    let is_query = before.ends_with(['?', '&']);
    let value = match rest {
        _ if rest.starts_with("\\\"") => regex!(r#"^\\"(.*?)\\""#),
        _ if rest.starts_with('"') => regex!(r#"^"((?:[^"\\\n]|\\.)*)"#),
        _ if rest.starts_with('\'') => regex!(r"^'((?:[^'\n]|'')*)"),
        _ if rest.starts_with("--") || rest.starts_with(['=', '{']) => return None,
        _ if before.ends_with('<') => regex!("^([^<]*)"),
        _ if is_query => regex!(r#"^([^\s&"'#]*)"#),
        // To the end of the line, since a password may hold spaces, but not into a comment or the next setting.
        _ if starts_line && !before.contains(['"', '\'']) => {
            regex!(r"^(.*?)[,;]?(?:[ \t]+#|[ \t;]+-{0,2}[[:word:].-]+=|[ \t]+--?[[:word:]]|[ \t]*\\?\r?(?:\n|$))")
        }
        _ => regex!(r#"^(\S*?)(?:["'\]}),;]*(?:\s|$)|[;,][[:word:] ]+=)"#),
    };
    let value = value.captures(rest)?.get(1)?;
    Some(separator.end() + value.start()..separator.end() + value.end())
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
            "Authorization: «Bearer abc»\ncurl -H 'x: Bearer «a1b2c3d4e5»'",
            "cannot read the token: permission denied",
            "checksum/secret: 0a1b\nsecretName: tls\npassword: ${WORD}\ntoken: /var/run/token\nuse_token: true",
            "image: example.test/external-secret:1.2",
            "export DB_PASS=\"$(< \"${FILE}\")\"\nPGPASSWORD=$(cat /run/word) psql -U a\nDB_PASS=«$(echo word)»",
        ] {
            let (plain, mut marked, mut done) = (text.replace(['«', '»'], ""), String::new(), 0);
            let mut spans = super::secrets_in(&plain);
            spans.sort_by_key(|(span, _)| span.start);
            for (span, _) in spans {
                marked += &format!("{}«{}»", &plain[done..span.start], &plain[span.clone()]);
                done = span.end;
            }
            assert_eq!(marked + &plain[done..], text);
        }
    }
}
