//! The text around a random value that the log does not show, which is what two renders of its field share.

use lazy_regex::regex;

/// Whether `deployed` has all of that text, so that copying it whole would undo no change of the chart or the values.
pub fn is_as_deployed(renders: [&str; 2], deployed: &str) -> bool {
    let [one, other, deployed] = [renders[0], renders[1], deployed].map(parts);
    let start = one.iter().zip(&other).take_while(|(one, other)| one == other).count();
    let end = one.iter().rev().zip(other.iter().rev()).take_while(|(one, other)| one == other).count();
    // Two random values may begin or end with the same mark, but hardly with the same two parts.
    let is_chance = |shared: &[&str]| shared.len() < 2;
    let (start, end) = (&one[..start], &one[one.len() - end..]);
    let mut between = one.windows(3).filter(|run| other.windows(3).any(|it| it == *run));
    (is_chance(start) || deployed.starts_with(start))
        && (is_chance(end) || deployed.ends_with(end))
        && between.all(|run| deployed.windows(3).any(|it| it == run))
}

/// Words, and each mark between them.
fn parts(text: &str) -> Vec<&str> {
    regex!(r"(?s)[[:alnum:]]+|.").find_iter(text).map(|part| part.as_str()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_random_parts_may_differ() {
        for (rendered, deployed, expected) in [
            ("#", "horse-battery!", true),
            ("db://app:#@db/a", "db://app:horse@battery@db/a", true),
            ("db://app:#@db/0?key=#", "db://app:horse@db/0?key=staple", true),
            ("db://svc:#@db/a", "db://app:horse@db/a", false),
            ("db://app:#@db/a?ssl=on", "db://app:horse@db/a", false),
            ("db://app:#@db/a", "db://app:horse@db/a?ssl=on", false),
            ("db://app:#@db/1?key=#", "db://app:horse@db/0?key=staple", false),
            ("svc:#", "app:horse", false),
        ] {
            let [one, other] = ["qm3xt8vl", "h7kdw1nb"].map(|drawn| rendered.replace('#', drawn));
            assert_eq!(super::is_as_deployed([&one, &other], deployed), expected, "{rendered}");
        }
    }
}
