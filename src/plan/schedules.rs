//! A CronJob's schedule that the chart makes from the time of the render, such as `37 05 * * *`.
//!
//! The copy renders once more at another time. The numbers that move then are the time, and all else is fixed.

use jiff::{SignedDuration, Timestamp};
use lazy_regex::regex;

use super::edit::Edit;
use crate::chart::{CallKind, CopyInput};
use crate::manifest::{Manifest, Object, Path};
use crate::random_values::{CopyRender, DeployedState, same_results, text_in, texts_of};

/// A shift that changes the second, the minute, the hour, the day, the weekday and the month.
const SHIFT: SignedDuration = SignedDuration::from_secs(((32 * 24 + 1) * 60 + 1) * 60 + 1);

/// Returns the edits that give each such schedule in `judged` its deployed text, if another time would render that.
pub fn as_deployed<E>(
    render: &CopyRender,
    past: &DeployedState,
    judged: &Manifest,
    render_at: impl FnOnce(&CopyInput) -> Result<CopyRender, E>,
) -> Result<Vec<Edit>, E> {
    let path = Path::of(&["spec", "schedule"]);
    let schedule = |manifest: &Manifest, job: &Object| {
        text_in(&manifest.objects.iter().find(|it| it.id == job.id && it.role() == job.role())?.tree(), &path)
    };
    let was_written = |job: &Object, text: &str| {
        past.in_values.contains(text) || past.in_chart.contains(text) || past.old_chart.fixed.contains(&*job.source)
    };
    let mut changed = Vec::new();
    for job in judged.objects.iter().filter(|object| object.id.is_schedule(&path)) {
        if let Some((old, new)) = schedule(past.record, job).zip(text_in(&job.tree(), &path))
            && old != new
            && !was_written(job, &old)
        {
            changed.push((job, old, new));
        }
    }
    let now = render.log.clock().and_then(|clock| clock.parse::<Timestamp>().ok());
    let Some(now) = now.filter(|_| !changed.is_empty()) else { return Ok(Vec::new()) };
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

fn without_times(render: &CopyRender, text: &str) -> String {
    let calls = render.log.calls.iter().filter(|call| matches!(call.kind, CallKind::Time | CallKind::ShiftedTime));
    calls.flat_map(texts_of).fold(text.to_owned(), |text, time| text.replacen(&time, "\0", 1))
}

/// Tells whether `old` and `new` differ only in the numbers and names that differ between the two renders.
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
