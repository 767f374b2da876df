//! Why a real difference comes back on every upgrade: chance, the clock, the revision or the version.
//! This only explains. It excuses nothing.

use lazy_regex::regex;

use crate::manifest::diff::Difference;
use crate::manifest::release::Release;
use crate::manifest::{Id, Object};
use crate::verdict::case::{Case, Field, Inputs};
use crate::verdict::pinning::pinning_key;
use crate::verdict::ruling::{Changed, Ruling, Variation};
use crate::verdict::shape::follows_clock;
use crate::verdict::templates::reads_only_the_clock;

pub fn rule(field: &Field, case: &Case) -> Option<Ruling> {
    of_field(field, case).map(|variation| Ruling::changed(Changed::Varies(variation)))
}

pub fn of_field(field: &Field, case: &Case) -> Option<Variation> {
    let (path, first) = (field.path(), field.difference.new.as_ref());
    let again = field
        .second
        .map(|tree| path.get(tree))
        .filter(|again| *again != first && !field.is_among(&case.facts.decided.kept));
    if let (Some(trace), Some(again)) = (&case.facts.trace, again) {
        let [first, again] = [first, again].map(|value| value.map(|value| field.new.id.text_at(path, value)));
        let is_clock = first.zip(again).is_some_and(|(first, again)| follows_clock(&first, &again))
            || reads_only_the_clock(&trace.templates, &field.new.source, path.last_key());
        let key = path.last_key().and_then(|key| pinning_key(&trace.templates, &field.new.source, key));
        return Some(if is_clock { Variation::Clock(key) } else { Variation::Drawn(key) });
    }
    if follows_version(field, case) {
        return Some(Variation::ChartVersion);
    }
    let inputs = case.inputs.filter(|inputs| inputs.same_values && inputs.same_chart != Some(false))?;
    let (old, new) = field.difference.strings()?;
    at_old_revision(&inputs, new).iter().any(|text| text == old).then_some(Variation::Revision)
}

/// Whether the two values differ by the version of the top chart, or of the chart that the object's label names.
fn follows_version(field: &Field, case: &Case) -> bool {
    let of_release = |release: &Release| Some(release.chart.as_ref()?.metadata.version.clone());
    let of_label = |object: &Object| {
        let label = regex!(r#""(?:helm\.sh/)?chart":"[^"]*?-(v?[0-9]+\.[0-9][^"]*)""#).captures(&object.canonical)?;
        Some(label[1].to_owned())
    };
    let Difference { path, old: Some(old), new: Some(new) } = field.difference else { return false };
    let [old, new] = [old, new].map(|value| field.new.id.text_at(path, value));
    let of_inputs = case.inputs.and_then(|inputs| of_release(inputs.old).zip(of_release(inputs.new)));
    let mut versions = of_inputs.into_iter().chain(of_label(field.old).zip(of_label(field.new)));
    // An image whose tag equals the chart's version is a new image all the same.
    path.last_key() != Some("image")
        && versions.any(|(before, after)| before != after && new.replace(&after, &before) == old)
}

/// For an object that is added because its name moves.
pub fn of_name(case: &Case, position: usize, id: &Id) -> Option<Variation> {
    let inputs = case.inputs?;
    if case.facts.trace.as_ref().is_some_and(|trace| trace.second(position).is_none()) {
        return Some(Variation::Drawn(None));
    }
    let was_deployed =
        |name: &String| case.facts.old.objects.iter().any(|old| old.id.kind == id.kind && old.id.name == *name);
    at_old_revision(&inputs, &id.name).iter().any(was_deployed).then_some(Variation::Revision)
}

/// `text` with the new revision's number put back to the old, at each of its first few places.
pub fn at_old_revision(inputs: &Inputs, text: &str) -> Vec<String> {
    let (old, new) = (inputs.old.revision, inputs.new.revision.to_string());
    let joins = |c: char| c.is_ascii_digit() || c == '.';
    let ends = text.match_indices(&new).map(|(at, found)| (&text[..at], &text[at + found.len()..]));
    let alone = ends.filter(|(before, after)| !before.ends_with(joins) && !after.starts_with(joins));
    alone.take(16).map(|(before, after)| format!("{before}{old}{after}")).collect()
}
