//! Whether two stored values look like draws of one template.

use lazy_regex::regex;

use crate::mask::Spelling;
use crate::random_values::pem;

const SHORTEST: usize = 4;

/// Splits at punctuation, but keeps whole the things whose inner punctuation is a matter of chance.
fn tokens(text: &str) -> Vec<&str> {
    let token = regex!(
        r"(?x) -----BEGIN\ [A-Z\ ]+-----[^-]+-----END\ [A-Z\ ]+----- | \$2[abxy]?\$[0-9]{2}\$[./A-Za-z0-9]{53}
        | [0-9]{4}-[0-9]{2}-[0-9]{2}[T\ ][0-9:.]+ | [A-Za-z0-9+/]+={0,2} | (?s:.)"
    );
    token.find_iter(text).map(|token| token.as_str()).collect()
}

pub fn look_like_draws(one: &str, other: &str) -> bool {
    let decoded = |token: &str| Spelling::Base64.read(token).filter(|text| text.len() >= 10);
    let are_alike = |(one, other): (&&str, &&str)| match (decoded(one), decoded(other), pem::canonical(one)) {
        _ if one == other => true,
        (.., Some(block)) => {
            pem::canonical(other).is_some_and(|it| pem::admit(&block, &it, jiff::Timestamp::UNIX_EPOCH).is_ok())
        }
        (Some(one), Some(other), _) => look_like_draws(&one, &other),
        _ => (one.contains(':') && other.contains(':')) || (one.len() == other.len() && one.len() >= SHORTEST),
    };
    let [first, second] = [one, other].map(tokens);
    // Random punctuation gives no tokens to go by.
    let share_a_run = one.as_bytes().windows(SHORTEST).zip(other.as_bytes().windows(SHORTEST)).any(|(a, b)| a == b);
    (first.len() == second.len() && first.iter().zip(&second).all(are_alike))
        || (one.len() == other.len() && one.len() >= 2 * SHORTEST && !one.contains('\n') && !share_a_run)
}
