//! This module finds tokens that look random. That look is reason enough to hide a token, but it is no evidence that
//! the token is a credential.

use std::collections::HashSet;
use std::ops::Range;

use lazy_regex::regex;

use super::names::names_an_id;
use super::places::line_before;

/// The letters that commonly follow each letter from `a` to `z`, in English words and in the names of settings.
const FOLLOWERS: [&str; 26] = [
    "bcdgilmnprstuvy",
    "aeilou",
    "acehiklortu",
    "adeiosu",
    "acdefglmnpqrstvwx",
    "aefiou",
    "aeinorsu",
    "aeio",
    "abcdefglmnoprstvz",
    "",
    "eis",
    "adeilostuy",
    "aeimopu",
    "acdefginost",
    "abcdfgklmnoprstuvw",
    "aeiloprstu",
    "u",
    "acdegikmnorstuvy",
    "acehiopstu",
    "acehilorstuy",
    "abceilmnprst",
    "aei",
    "aeio",
    "p",
    "s",
    "",
];
/// The number of letters and digits from which any token can count as random.
const SHORTEST: usize = 16;
/// The length from which a token with both cases and digits can count as random. Inside a path or a name it has to be a
/// little longer.
const SHORTEST_MIXED: usize = 12;

/// Returns the share of the pairs of neighbouring characters that are common in words. It is about 0.9 in names, and
/// about 0.2 in random text.
fn wordiness(text: &str) -> f32 {
    let fits = |pair: &&[u8]| match pair {
        [one, next] if one.is_ascii_lowercase() && next.is_ascii_uppercase() => false,
        [one, next] if one.is_ascii_alphabetic() => {
            FOLLOWERS[usize::from(one.to_ascii_lowercase() - b'a')].as_bytes().contains(&next.to_ascii_lowercase())
        }
        _ => false,
    };
    text.as_bytes().windows(2).filter(fits).count() as f32 / (text.len() - 1) as f32
}

fn is_lower_case(piece: &str) -> bool {
    piece.bytes().all(|c| c.is_ascii_lowercase())
}

/// Tells whether a piece of letters and digits reads as a word. The test depends on the length, because the shorter a
/// piece is, the more easily it reads as a word by chance. That holds above all in a text with many capitals.
fn is_word(piece: &str, among_capitals: bool) -> bool {
    match piece.len() {
        ..5 if among_capitals => false,
        ..7 if is_lower_case(piece) && !piece.bytes().all(|c| c.is_ascii_hexdigit()) => true,
        ..5 => false,
        5..SHORTEST_MIXED => wordiness(piece) > 0.7,
        _ => wordiness(piece) > if is_lower_case(piece) { 0.6 } else { 0.5 },
    }
}

/// Tells whether `part` is long and varied enough to be a random token. It is a stretch of letters, digits and
/// punctuation with no word in it. `stands_alone` says that no word is joined to it either.
fn looks_random(part: &str, stands_alone: bool) -> bool {
    let count = |class: fn(&u8) -> bool| part.bytes().filter(class).count();
    let [upper, lower, digits] = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit].map(count);
    let is_mixed = upper > 1 && lower > 1 && digits > 0;
    // A long piece tells a token from a version, a date or the name of a cipher, which come in short pieces.
    let has_long_piece = part.split(|c: char| !c.is_ascii_alphanumeric()).any(|piece| piece.len() >= 10);
    let is_long = (is_mixed && part.len() >= if stands_alone { SHORTEST_MIXED } else { SHORTEST_MIXED + 2 })
        || (upper + lower > 2 && upper + lower + digits >= SHORTEST && (is_mixed || has_long_piece));
    is_long && part.bytes().collect::<HashSet<_>>().len() > 6
}

/// Tells whether a whole value is a digest, a UUID, or letters and digits that read as no word.
pub fn is_random_word(value: &str) -> bool {
    let is_long_enough = regex!("^[A-Za-z0-9]{10,}$").is_match(value) && !regex!("^[0-9]+$").is_match(value);
    regex!("^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$").is_match(value) || (is_long_enough && !is_word(value, false))
}

/// Tells whether the text around a token says that it is a digest, an ID or a name.
fn is_marked_as_id(before: &str, after: &str) -> bool {
    let name = regex!(r#"(?-u)([\w./-]+)\\?["']?[ \t]*[:=][ \t]*\\?["']?[\w./:@-]*$"#).captures(before);
    let lead = regex!(
        r"(?x-u) (\b(sha[0-9]+[:-] | (vpc|subnet|sg|ami|vol|snap|eni|eipalloc|fs|fsap)- | (ssh|ecdsa-sha2)-[a-z0-9]+\ | arn:aws[\w:/.-]*)
        | (github\.com/[\w./-]+/(blob|tree|raw|commit|archive) | raw\.githubusercontent\.com/[\w.-]+/[\w.-]+)/ )$"
    );
    lead.is_match(before)
        || name.is_some_and(|name| names_an_id(&name[1]) && !name[0].contains("://"))
        || regex!(r"(?-u)^[a-z0-9.-]{0,80}\.(com|net|org|io|dev|cloud|local|internal)\b").is_match(after)
}

/// Returns the spans of the password hashes in a text, and of the tokens that look random. Certificates are left out,
/// and so are tokens that the text around them shows to be a digest, an ID or a host.
pub fn random_in(text: &str) -> Vec<Range<usize>> {
    // Certificates are public, also in base64, so they are matched whole and skipped below. A private key among them
    // is found by its form, in `places`.
    let runs = regex!(
        r"(?x) -----BEGIN\ (?:CERTIFICATE|PUBLIC\ KEY)-----[^-]* | LS0tLS1CRUdJTi[A-Za-z0-9+/]+ | [A-Za-z0-9+/_.!\#$%&*@^~?-]{12,}"
    );
    // A password's hash is found by its prefix, because its salt can be too short to look random.
    let hashes = regex!(r"\$(2[abxy]|apr1|[156y]|argon2[id]*)\$[[:word:]./$=,+]{8,}").find_iter(text);
    let mut found: Vec<_> = hashes.map(|hash| hash.range()).collect();
    for run in runs.find_iter(text).filter(|run| !regex!("^(-----BEGIN |LS0tLS1CRUdJTi)").is_match(run.as_str())) {
        let has_capitals = run.as_str().bytes().filter(u8::is_ascii_uppercase).count() > 3;
        let matches = Vec::from_iter(regex!("[A-Za-z0-9]+").find_iter(run.as_str()));
        let piece = |(at, piece): (usize, &regex::Match)| {
            let neighbours = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|at| matches.get(at));
            let among_capitals = has_capitals && !neighbours.map(regex::Match::as_str).any(is_lower_case);
            (piece.range(), is_word(piece.as_str(), among_capitals))
        };
        let pieces = Vec::from_iter(matches.iter().enumerate().map(piece));
        for part in pieces.split(|(_, is_word)| *is_word).filter(|part| !part.is_empty()) {
            let span = run.start() + part[0].0.start..run.start() + part[part.len() - 1].0.end;
            if looks_random(&text[span.clone()], part.len() == pieces.len())
                && !is_marked_as_id(line_before(text, span.start), &text[span.end..])
            {
                found.push(span);
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::random_in;

    #[test]
    fn nearly_every_generated_token_is_found_whole() {
        let (lower, digits) = ("abcdefghijklmnopqrstuvwxyz", "0123456789");
        let mixed = format!("{lower}{}{digits}", lower.to_uppercase());
        let mut random = fastrand::Rng::with_seed(1);
        for (alphabet, length, most_missed) in [
            (mixed.clone(), 16, 10),
            (format!("{mixed}+/"), 40, 10),
            (format!("{mixed}-_"), 32, 10),
            (format!("{mixed}!#$%&*"), 20, 50),
            (format!("{lower}{digits}"), 20, 10),
            (format!("abcdef{digits}"), 32, 0),
            (lower.to_owned(), 24, 50),
        ] {
            let is_missed = |_: &u32| {
                let token: String =
                    (0..length).filter_map(|_| random.choice(alphabet.as_bytes())).map(|c| *c as char).collect();
                random_in(&format!("to {token} now")).iter().map(|span| span.len()).sum::<usize>() + 3 < length
            };
            let missed = (0..1000).filter(is_missed).count();
            assert!(missed <= most_missed, "{missed} of {alphabet}");
        }
    }

    #[test]
    fn digests_ids_and_names_are_not() {
        let hex = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b";
        for text in [
            "checksum/secret: HEX",
            "run example.test/app@sha256:HEX",
            "image: example.test/app:1.2-HEX",
            r#"{"uid": "HEX"} --client-id=HEX"#,
            "https://HEX.gr7.eu-west-1.eks.amazonaws.com subnet-0a1b2c3d4e5f67890",
            "https://github.com/a/b/blob/HEX/README.md",
            "-----BEGIN CERTIFICATE-----\nHEX\n-----END CERTIFICATE-----",
            "preferredDuringSchedulingIgnoredDuringExecution TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 2024-01-02T03-04-05Z",
            "node_namespace_pod_container:container_cpu_usage_seconds_total:sum_irate5m -XX:MaxRAMPercentage=75",
        ] {
            assert!(random_in(&text.replace("HEX", hex)).is_empty(), "{text}");
        }
        assert!(!random_in("admin:$apr1$salt$hash").is_empty());
        for text in ["https://chat.example.test/hooks/HEX", r#"{"id": 1, "header": "HEX"}"#, "sk-proj-HEX"] {
            assert_eq!(random_in(&text.replace("HEX", hex)).iter().map(|span| span.len()).sum::<usize>(), 40, "{text}");
        }
    }
}
