//! This module handles a CronJob's schedule that the chart makes from the time of the render, such as `37 05 * * *`.
//! Such a schedule differs in each render, which is no reason to upgrade.
//!
//! The *copy* of the chart, which is rewritten to log its calls and can be given a clock, renders once more at another
//! time. The numbers that change then come from the time, and all else is fixed.

use jiff::{SignedDuration, Timestamp};
use lazy_regex::regex;

use super::edit::Edit;
use crate::chart::{CallKind, CopyInput};
use crate::manifest::{Manifest, Object, Path};
use crate::random_values::{CopyRender, DeployedState, same_results, text_in, texts_of};

/// A shift that changes the second, the minute, the hour, the day, the weekday and the month.
const SHIFT: SignedDuration = SignedDuration::from_secs(((32 * 24 + 1) * 60 + 1) * 60 + 1);

/// Returns the edits that give each such schedule in `judged` its deployed text, if a render at another time could give
/// that text. `render_at` renders the copy, and is called only if a schedule differs.
pub fn as_deployed<E>(
    render: &CopyRender,
    deployed_state: &DeployedState,
    judged: &Manifest,
    render_at: impl FnOnce(&CopyInput) -> Result<CopyRender, E>,
) -> Result<Vec<Edit>, E> {
    let path = Path::of(&["spec", "schedule"]);
    let schedule = |manifest: &Manifest, job: &Object| {
        text_in(&manifest.objects.iter().find(|it| it.id == job.id && it.role() == job.role())?.tree(), &path)
    };
    // A deployed schedule that somebody wrote in the values or the chart did not come from the clock.
    let was_written = |job: &Object, text: &str| {
        deployed_state.in_values.contains(text)
            || deployed_state.in_chart.contains(text)
            || deployed_state.old_chart.fixed.contains(&*job.source)
    };
    let mut changed = Vec::new();
    for job in judged.objects.iter().filter(|object| object.id.is_schedule(&path)) {
        if let Some((old, new)) = schedule(deployed_state.record, job).zip(text_in(&job.tree(), &path))
            && old != new
            && !was_written(job, &old)
        {
            changed.push((job, old, new));
        }
    }
    let now = render.log.clock().and_then(|clock| clock.parse::<Timestamp>().ok());
    let Some(now) = now else { return Ok(Vec::new()) };
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let later = render_at(&CopyInput { clock: Some((now + SHIFT).to_string()), ..same_results(&render.log) })?;

    let edit = |(job, old, new): (&std::sync::Arc<Object>, String, String)| {
        let [first, second] = [schedule(&render.objects, job)?, schedule(&later.objects, job)?];
        // A number that the chart computes from the time could hide a change, so each has to be a logged time.
        let is_logged = without_times(render, &first) == without_times(&later, &second);
        (is_logged && differs_by_time([&old, &new], [&first, &second]))
            .then(|| Edit::new(job, path.clone(), new.into(), old.into()))
    };
    Ok(changed.into_iter().filter_map(edit).collect())
}

/// Returns the text with a placeholder in place of each time that the render has logged.
fn without_times(render: &CopyRender, text: &str) -> String {
    let calls = render.log.calls.iter().filter(|call| matches!(call.kind, CallKind::Time | CallKind::ShiftedTime));
    calls.flat_map(texts_of).fold(text.to_owned(), |text, time| text.replacen(&time, "\0", 1))
}

/// Tells whether `old` and `new` differ only in the numbers and names that also differ between `first` and `second`,
/// which are the schedule as rendered at two times.
fn differs_by_time([old, new]: [&str; 2], [first, second]: [&str; 2]) -> bool {
    let parts = |text| Vec::from_iter(regex!("[0-9]+|[A-Za-z]+|.").find_iter(text).map(|part| part.as_str()));
    let [old, new, first, second] = [old, new, first, second].map(parts);
    let class = |part: &str| part.chars().next().map(|c| (c.is_ascii_digit(), c.is_ascii_alphabetic()));
    [&new, &first, &second].iter().all(|it| it.len() == old.len())
        && (0..old.len()).all(|at| old[at] == new[at] || (first[at] != second[at] && class(old[at]) == class(new[at])))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_parts_that_follow_the_clock_may_differ() {
        let renders = ["37 05 * * 1", "38 06 * * 1"];
        for (deployed, expected) in
            [("12 23 * * 1", true), ("12 23 * * 2", false), ("* 23 * * 1", false), ("12,42 23 * * 1", false)]
        {
            assert_eq!(super::differs_by_time([deployed, renders[0]], renders), expected, "{deployed}");
        }
    }
}
