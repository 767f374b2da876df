//! This module finds the fixed text around a random value that the log of the chart's copy does not show.
//!
//! A `keep:` rule can ask for such a field to be copied whole from the deployed release. That is safe only if the field
//! differs in nothing but its random part. The text that all renders of the field share is its *frame*, and the
//! deployed text has to fit that frame:
//!
//! ```text
//! one render       db://app:qm3xt8vl@db/a
//! another render   db://app:h7kdw1nb@db/a
//! fits             db://app:pz4w9rk2@db/a
//! does not fit     db://app:pz4w9rk2@db/a?ssl=on
//! ```
//!
//! A few random values may agree in a character by chance. That makes the frame too large, and never too small. So a
//! text that fits the frame of some renders fits the true frame, and for one that does not, the caller can try more
//! renders.

use crate::random_values::pattern::may_include_settings;
use crate::random_values::words;

/// The text that several renders of one field share at their start and at their end.
pub struct SharedText {
    start: Vec<char>,
    end: Vec<char>,
    /// What each render has between `start` and `end`. If the field has several random values, this includes the fixed
    /// text between them.
    insides: Vec<Vec<char>>,
}

impl SharedText {
    /// Returns the frame of these texts of one field. There has to be at least one.
    pub fn of(renders: &[String]) -> Self {
        let mut insides: Vec<Vec<char>> = renders.iter().map(|text| text.chars().collect()).collect();
        // This takes the shared start off all texts and reverses what is left. So a second call takes the shared end,
        // and restores the order.
        let mut take_shared = || {
            let length = (0..).take_while(|at| shared_at(&insides, *at).is_some()).count();
            let shared = insides[0][..length].to_vec();
            for text in &mut insides {
                *text = text[length..].iter().rev().copied().collect();
            }
            shared
        };
        let (start, mut end) = (take_shared(), take_shared());
        end.reverse();
        Self { start, end, insides }
    }

    /// Returns the first render from its first random character to its last.
    pub fn random_part(&self) -> String {
        String::from_iter(&self.insides[0])
    }

    /// Tells whether `deployed` can be copied whole without undoing a change in the text around the random values.
    pub fn fits(&self, deployed: &str) -> bool {
        let deployed = Vec::from_iter(deployed.chars());
        let inside = deployed.strip_prefix(&self.start[..]).and_then(|rest| rest.strip_suffix(&self.end[..]));
        let Some(inside) = inside else { return false };
        let (length, text) = (self.insides[0].len(), String::from_iter(inside));
        if self.insides.iter().any(|other| other.len() != length) {
            // The renders differ in length, so positions say nothing, and no word between two random values can be
            // compared. The text fits only if there is no such word, and if it has no punctuation that the renders
            // lack.
            let renders = Vec::from_iter(self.insides.iter().map(String::from_iter));
            let is_shared = |word: &str| renders.iter().all(|text| words(text).any(|it| it == word));
            let is_rendered = |c: char| c.is_alphanumeric() || renders.iter().any(|it| it.contains(c));
            return !words(&renders[0]).any(is_shared) && text.chars().all(is_rendered);
        }
        let mut shared = (0..length).filter_map(|at| Some((at, shared_at(&self.insides, at)?)));
        if inside.len() == length {
            return shared.all(|(at, c)| inside[at] == c);
        }
        // The deployed text has another length. A `keep:` rule accepts that for a single value, unless the text may
        // include settings which the upgrade removes.
        let fills_field = self.start.is_empty() && self.end.is_empty();
        shared.next().is_none() && !may_include_settings(&text, fills_field, |word| word.len() == length)
    }
}

/// Returns the character that all texts have at this position, if they have the same one.
fn shared_at(texts: &[Vec<char>], at: usize) -> Option<char> {
    texts[0].get(at).copied().filter(|c| texts.iter().all(|text| text.get(at) == Some(c)))
}

#[cfg(test)]
mod tests {
    use super::SharedText;

    fn frame(rendered: &str, values: &[&str]) -> SharedText {
        SharedText::of(&Vec::from_iter(values.iter().map(|generated| rendered.replace('#', generated))))
    }

    #[test]
    fn only_the_random_parts_may_differ() {
        for (rendered, deployed, expected) in [
            ("#", "horse-battery!", true),
            ("#", "pz4w9rk2;ssl=off", false),
            ("db://app:#@db/a", "db://app:pz4w9rk2@db/a", true),
            ("db://app:#@db/a", "db://app:horse@db/a", true),
            ("db://app:#@db/0?key=#", "db://app:pz4w9rk2@db/0?key=c5yj6fs0", true),
            ("db://svc:#@db/a", "db://app:pz4w9rk2@db/a", false),
            ("db://app:#@db/a?ssl=on", "db://app:pz4w9rk2@db/a", false),
            ("db://app:#@db/a", "db://app:pz4w9rk2@db/a?ssl=on", false),
            ("db://app:#@db/1?key=#", "db://app:pz4w9rk2@db/0?key=c5yj6fs0", false),
            ("db://app:#@db?key=#", "db://app:pz4w9rk2@db?ssl=off&key=c5yj6fs0", false),
            ("password=#;db=a", "password=horse;ssl=off;db=a", false),
            ("live#", "testpz4w9rk2", false),
            ("#!", "pz4w9rk2", false),
            ("#:#", "pz4w9rk2,c5yj6fs0", false),
        ] {
            let frame = frame(rendered, &["qm3xt8vl", "h7kdw1nb"]);
            assert_eq!(frame.fits(deployed), expected, "{rendered} {deployed}");
        }
    }

    #[test]
    fn values_of_no_one_length_may_have_only_marks_between_them() {
        let times = frame("# # * * *", &["12", "9"]);
        assert_eq!(times.random_part(), "12 12");
        assert!(times.fits("5 17 * * *"));
        assert!(!times.fits("5,35 17 * * *"));
        assert!(!frame("id=#,on,off,#", &["12", "9"]).fits("id=5,off,on,17"));
    }

    #[test]
    fn a_further_render_takes_back_what_others_shared_by_chance() {
        assert!(!frame("#", &["qm3xt8vl", "q7kdw8nb"]).fits("pz4w9rk2"));
        assert!(frame("#", &["qm3xt8vl", "q7kdw8nb", "c5yj6fs0"]).fits("pz4w9rk2"));
    }
}
