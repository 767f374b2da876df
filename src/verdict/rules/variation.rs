//! This module explains why a real difference comes back on every upgrade: it follows a random value, the clock, a
//! map's order, the revision or the chart's version. It only explains, and excuses nothing.

use lazy_regex::regex;

use crate::manifest::diff::Difference;
use crate::manifest::release::Release;
use crate::manifest::{Id, Judged, Object, Position};
use crate::verdict::case::{Case, ChangedField, Inputs};
use crate::verdict::ruling::{Ruling, Variation, WhyChanged};

/// Returns a real ruling that explains the changed field, or `None` if there is nothing to say about it. Besides a
/// variation, it recognizes a changed final newline, and data that comes from the user's values.
pub fn rule(field: &ChangedField, case: &Case) -> Option<Ruling> {
    if let Some((old, new)) = field.difference.strings() {
        let [old, new] = [old, new].map(|text| field.new.id.text_at(field.path(), &text.into()));
        if old != new && old.trim_end_matches('\n') == new.trim_end_matches('\n') {
            return Some(Ruling::changed(WhyChanged::LastNewline));
        }
    }
    let is_in_user_values = |value: &Option<serde_json::Value>| {
        value.as_ref().is_some_and(|value| case.is_in_user_values(&field.new.id.text_at(field.path(), value)))
    };
    let is_data = field.new.id.is_data(field.path()) && field.difference.strings().is_some();
    let typed = (is_data && (is_in_user_values(&field.difference.old) || is_in_user_values(&field.difference.new)))
        .then_some(WhyChanged::TypedData);
    of_field(field, case).map(WhyChanged::Varies).or(typed).map(Ruling::changed)
}

/// Returns why the field differs although nobody changed it, or `None` if nothing shows such a reason.
pub fn of_field(field: &ChangedField, case: &Case) -> Option<Variation> {
    // A field that is new is a change of the chart, whatever its value follows from. And if the replay was given the
    // deployed value of every random call in a field, what still differs there is not random.
    if let Some(replay) = &case.facts.replay
        && field.difference.old.is_some()
        && !replay.with_deployed_values.contains(&(field.position, field.path().clone()))
        && let Some(origin) = replay.origin(field.position, field.path())
    {
        return Some(origin.into());
    }
    if follows_version(field, case) {
        return Some(Variation::ChartVersion);
    }
    let inputs = case.inputs.filter(|inputs| inputs.same_values && inputs.same_chart != Some(false))?;
    let (old, new) = field.difference.strings()?;
    at_old_revision(&inputs, new).iter().any(|text| text == old).then_some(Variation::Revision)
}

/// Tells whether the two values differ only by the version of the top chart, or by that of the chart which the object's
/// label names.
fn follows_version(field: &ChangedField, case: &Case) -> bool {
    let of_release = |release: &Release| Some(release.chart.as_ref()?.metadata.version.clone());
    let of_label = |object: &Object| {
        let label = regex!(r#""(?:helm\.sh/)?chart":"[^"]*?-(v?[0-9]+\.[0-9][^"]*)""#).captures(&object.canonical)?;
        Some(label[1].to_owned())
    };
    let Difference { path, old: Some(old), new: Some(new) } = field.difference else { return false };
    let [old, new] = [old, new].map(|value| field.new.id.text_at(path, value));
    let of_inputs = case.inputs.and_then(|inputs| of_release(inputs.old).zip(of_release(inputs.new)));
    let of_labels = field.labelled_versions.get_or_init(|| of_label(field.old).zip(of_label(field.new)));
    let mut versions = of_inputs.into_iter().chain(of_labels.clone());
    // An image whose tag equals the chart's version is a new image all the same.
    path.last_key() != Some("image")
        && versions.any(|(before, after)| before != after && new.replace(&after, &before) == old)
}

/// Returns why an added object's name differs from one upgrade to the next, if it is random or has the revision in it.
pub fn of_name(case: &Case, position: Position<Judged>, id: &Id) -> Option<Variation> {
    let inputs = case.inputs?;
    if case.facts.replay.as_ref().is_some_and(|replay| replay.renamed.contains(&position)) {
        return Some(Variation::Random);
    }
    let was_deployed =
        |name: &String| case.facts.old.objects.iter().any(|old| old.id.kind == id.kind && old.id.name == *name);
    at_old_revision(&inputs, &id.name).iter().any(was_deployed).then_some(Variation::Revision)
}

/// Returns what `text` could have been at the old revision. Each result has one occurrence of the new revision's number
/// replaced by the old number, and only the first 16 occurrences are tried.
pub fn at_old_revision(inputs: &Inputs, text: &str) -> Vec<String> {
    let (old, new) = (inputs.old.revision, inputs.new.revision.to_string());
    let continues_number = |c: char| c.is_ascii_digit() || c == '.';
    let around_matches = text.match_indices(&new).map(|(at, found)| (&text[..at], &text[at + found.len()..]));
    let alone = around_matches
        .filter(|(before, after)| !before.ends_with(continues_number) && !after.starts_with(continues_number));
    alone.take(16).map(|(before, after)| format!("{before}{old}{after}")).collect()
}
