//! This module guesses whether two stored values are random results of one and the same template.

use lazy_regex::regex;

use crate::mask::Spelling;
use crate::random_values::pem;

/// The length of the shortest token that may be taken for a random one.
const SHORTEST_RANDOM: usize = 4;

/// Splits a text at punctuation. PEM blocks, bcrypt hashes, times and base64 stay whole, because the punctuation inside
/// them is a matter of chance.
fn tokens(text: &str) -> Vec<&str> {
    let token = regex!(
        r"(?x) -----BEGIN\ [A-Z\ ]+-----[^-]+-----END\ [A-Z\ ]+----- | \$2[abxy]?\$[0-9]{2}\$[./A-Za-z0-9]{53}
        | [0-9]{4}-[0-9]{2}-[0-9]{2}[T\ ][0-9:.]+ | [A-Za-z0-9+/]+={0,2} | (?s:.)"
    );
    token.find_iter(text).map(|token| token.as_str()).collect()
}

/// Tells whether the two texts have the same shape, and differ only in parts that could be random values or times.
pub fn look_randomly_generated(one: &str, other: &str) -> bool {
    let decoded = |token: &str| Spelling::Base64.read(token).filter(|text| text.len() >= 10);
    let are_alike = |(one, other): (&&str, &&str)| match (decoded(one), decoded(other), pem::canonical(one)) {
        _ if one == other => true,
        (.., Some(block)) => {
            pem::canonical(other).is_some_and(|it| pem::admit(&block, &it, jiff::Timestamp::UNIX_EPOCH).is_ok())
        }
        (Some(one), Some(other), _) => look_randomly_generated(&one, &other),
        _ => (one.contains(':') && other.contains(':')) || (one.len() == other.len() && one.len() >= SHORTEST_RANDOM),
    };
    let [first, second] = [one, other].map(tokens);
    // A value with random punctuation splits into other tokens each time. Two such values count as alike if they have
    // the same length and no run of characters in common at the same position.
    let share_a_run =
        one.as_bytes().windows(SHORTEST_RANDOM).zip(other.as_bytes().windows(SHORTEST_RANDOM)).any(|(a, b)| a == b);
    (first.len() == second.len() && first.iter().zip(&second).all(are_alike))
        || (one.len() == other.len() && one.len() >= 2 * SHORTEST_RANDOM && !one.contains('\n') && !share_a_run)
}
