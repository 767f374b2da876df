//! This module finds random values that are too short to be recognised by their text, such as the `17` of
//! `randInt 0 60`.
//!
//! Another call may return the same text, and fixed text may contain it. So the chart's copy renders again, with other
//! results for these calls and everything else as before. Such a render is a *probe*. The results of one call in the
//! first render and in each probe are its *series*, and `probe` chooses them so that each call has a series of its own.
//! A value is in the place where the renders of a field show its series:
//!
//! ```text
//!                minute   hour   schedule
//! first render   17       17     17 17 * * *
//! probe          5        20     5 20 * * *
//! ```

use std::ops::Range;

use super::DISTINCTIVE;
use super::index::CallId;
use super::results::texts_of;
use crate::chart::{Call, CallKind, Log};

/// Returns the calls that need probes, in the order of the log. If any call of an expression has a short result, these
/// are all of its calls, from the random function to the last step.
///
/// A long text that is built from several random values needs no probe if `is_shown` finds it in the render, since it
/// then counts as one value.
pub(super) fn calls_to_probe(log: &Log, is_shown: impl Fn(&Call) -> bool) -> Vec<CallId> {
    let is_short = |call: &Call| texts_of(call).iter().any(|text| text.len() < DISTINCTIVE);
    let (mut found, mut end) = (Vec::new(), log.calls.len());
    // A step is logged after its operands, so going backwards meets each expression at its last step.
    while let Some(last) = end.checked_sub(1) {
        let call = &log.calls[last];
        let first = if call.kind == CallKind::Text { log.first_operand(last) } else { last };
        let random_calls = Vec::from_iter((first..end).filter(|at| log.calls[*at].kind.is_random()));
        let sources = random_calls.iter().filter(|at| log.first_operand(**at) == **at).count();
        if sources > 1 && !is_short(call) {
            end = if is_shown(call) { first } else { last };
            continue;
        }
        if random_calls.iter().any(|at| is_short(&log.calls[*at])) {
            found.extend(random_calls.into_iter().map(CallId));
        }
        end = first;
    }
    found.sort_unstable();
    found
}

/// Returns the byte ranges at which candidates are found in the first of `texts`, which are the texts of one field in
/// the first render and in each probe.
///
/// A candidate is an identifier with its series. It is found where every text goes on with the candidate's result for
/// that render. `candidates_at` returns the candidates that may begin a given text, the longest first.
pub(super) fn align<'c, T: Copy + 'c>(
    texts: &[&str],
    candidates_at: impl Fn(&str) -> Vec<&'c (T, Vec<String>)>,
) -> Vec<(Range<usize>, T)> {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let (mut rests, mut found) = (texts.to_vec(), Vec::new());
    while let Some(next) = rests[0].chars().next() {
        let start = texts[0].len() - rests[0].len();
        let is_here = |(_, series): &&(T, Vec<String>)| {
            series.len() == rests.len()
                && rests.iter().zip(series).all(|(rest, result)| rest.starts_with(result.as_str()))
        };
        let lengths: Vec<usize> = if let Some((candidate, series)) = candidates_at(rests[0]).into_iter().find(is_here) {
            found.push((start..start + series[0].len(), *candidate));
            series.iter().map(String::len).collect()
        } else if rests.iter().all(|rest| rest.starts_with(next)) {
            vec![next.len_utf8(); rests.len()]
        } else {
            // Something else differs here, such as a digest. The renders may agree again after this word.
            rests.iter().map(|rest| rest.len() - rest.trim_start_matches(is_in_word).len()).collect()
        };
        if lengths.iter().all(|length| *length == 0) {
            break;
        }
        for (rest, length) in rests.iter_mut().zip(lengths) {
            *rest = &rest[length..];
        }
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_value_stands_only_where_the_renders_show_its_series() {
        let series = |name: char, texts: [&str; 2]| (name, texts.map(str::to_owned).to_vec());
        let candidates = [series('m', ["17", "5"]), series('h', ["17", "20"]), series('d', ["1", "2"])];
        for (texts, expected) in [
            (["17 17 * * 17", "5 20 * * 17"], "m0..2 h3..5"),
            (["a 9f3c 1", "a 07e1b 2"], "d7..8"),
            (["18", "6"], ""),
            (["17", "17"], ""),
        ] {
            let found = super::align(&texts, |_| candidates.iter().collect());
            let found = Vec::from_iter(found.iter().map(|(span, name)| format!("{name}{span:?}")));
            assert_eq!(found.join(" "), expected, "{texts:?}");
        }
    }
}
