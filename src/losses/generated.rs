//! This module has the rule for a secret that the chart once generated, and that the upgrade would lose. For example, a
//! new chart moves a key out of a file into a field of its own, and generates it again there.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::loss::{Loss, LossCause};
use super::places::{Changes, Place, contains_value, lasting, replacement_of};
use super::upgrade::PlannedUpgrade;
use crate::chart::fixed_files;
use crate::manifest::release::Release;
use crate::mask::{credentials_in, unescaped};
use crate::random_values::pattern::layers;
use crate::random_values::{WrittenTexts, differ_only_in_defaults, pem, with_old_defaults};

/// Returns the fields that would lose a secret which the old chart may have generated. There are none unless the new
/// chart generates a new credential, or is the same chart as before.
pub fn losses(upgrade: &PlannedUpgrade, changes: &Changes) -> Vec<Loss> {
    let (facts, generates_anew) = (upgrade.facts, !upgrade.generated.new_values.is_empty());
    let Some((old, new)) = facts.installed().zip(facts.rendered.as_ref()) else { return Vec::new() };
    let only_defaults_differ = differ_only_in_defaults(Some(old), Some(new));
    let is_same_chart = only_defaults_differ
        && old.chart.as_ref().zip(new.chart.as_ref()).is_some_and(|(one, other)| {
            one.has_defaults_of(other, &old.values) && one.files.iter().all(|file| other.files.contains(file))
        });
    if !upgrade.can_render || !(generates_anew || is_same_chart) {
        return Vec::new();
    }
    let sources = LazyCell::new(|| WrittenSources::of(old));
    let old_values = if only_defaults_differ { with_old_defaults(Some(old), Some(new)) } else { old.values.clone() };
    let with_old_values =
        LazyCell::new(|| if old_values == new.values { None } else { upgrade.evidence.render_with(&old_values).ok() });

    let mut losses = Vec::new();
    for place in changes.places.iter().filter(|place| place.is_for_credentials) {
        let leaves = |value: &&str| {
            !changes.is_still_applied(value)
                && sources.may_have_generated(upgrade, place, value)
                && is_lost(upgrade, place, value, is_same_chart, &sources)
        };
        let is_meant = |value: &&str| {
            let old_values_text = with_old_values.as_ref().and_then(|render| place.text_in(&lasting(render)));
            old_values_text.is_some_and(|old_values_text| is_removed_by_values(upgrade, place, value, &old_values_text))
        };
        let mut values = secrets_of(upgrade, place).into_iter().filter(leaves);
        if values.any(|value| !is_meant(&value)) && upgrade.evidence.may_generate() {
            let cause = LossCause::GeneratedLeaves { is_generated_anew: generates_anew };
            losses.push(Loss::of_field(&place.object.id, &place.path, cause));
        }
    }
    losses
}

/// Tells whether the user's new values have taken the value out of the field. They have if its place is still there in
/// `old_values_text`, which is the field's text when the new chart is rendered with the old values.
fn is_removed_by_values(upgrade: &PlannedUpgrade, place: &Place, value: &str, old_values_text: &str) -> bool {
    let Some(applied) = &place.applied else { return true };
    let (before, next) =
        (replacement_of(&place.live, value, old_values_text), replacement_of(&place.live, value, applied));
    if contains_value(old_values_text, value)
        || (before.is_some() && before != next && !next.is_some_and(|it| is_newly_generated(upgrade, it)))
    {
        return true;
    }
    // The value may be only a part of what was generated. The name at the start of its line then has to show its place.
    let name_in = |line: &str| line.split(['=', ':']).next().unwrap_or_default().to_owned();
    let name = place.live.lines().find(|line| line.contains(value)).map(name_in);
    let lines_in = |text: &str| text.lines().filter(|line| Some(name_in(line)) == name).count();
    lines_in(applied) < lines_in(old_values_text)
}

/// Returns the values in a field that are secret by their name or their look. In a Secret, it is enough for a value to
/// be
/// as long as one that the chart now generates.
fn secrets_of<'p>(upgrade: &PlannedUpgrade, place: &'p Place) -> Vec<&'p str> {
    let is_like_a_new_one = upgrade.generated.new_values.iter().any(|new| new.len() == place.live.len());
    match credentials_in(place.secrecy, &place.live) {
        none if none.is_empty() && is_like_a_new_one && place.object.id.is_secret() => vec![&place.live],
        found => found,
    }
}

/// Tells whether the text contains a value that the chart generates for a new credential, also if that is escaped or in
/// base64.
fn is_newly_generated(upgrade: &PlannedUpgrade, text: &str) -> bool {
    let forms = [layers(text), layers(&unescaped(text))].concat();
    forms.iter().any(|form| upgrade.generated.new_values.iter().any(|new| contains_value(form, new.trim())))
}

/// Tells whether the value's disappearance is a loss, and not a change that somebody meant. That is judged by what
/// takes its place in the field.
fn is_lost(
    upgrade: &PlannedUpgrade,
    place: &Place,
    value: &str,
    is_same_chart: bool,
    sources: &WrittenSources,
) -> bool {
    let (facts, generated, id) = (upgrade.facts, upgrade.generated, &place.object.id);
    let generates_anew = !generated.new_values.is_empty();
    let lookups = generated.lookups.iter().filter(|(file, _)| place.object.may_be_from(file));
    let is_own =
        |[kind, name]: &[String; 2]| facts.old.objects.iter().any(|it| it.id.kind == *kind && it.id.name == *name);
    let (own_lookups, outside_lookups): (Vec<_>, Vec<_>) = lookups.partition(|(_, target)| is_own(target));
    let Some(applied) = &place.applied else {
        // The field is removed. That is no loss for the key of a certificate if the chart generates a new certificate,
        // since certificates are renewed without being asked for, and their keys go with them.
        let is_renewed_key =
            generated.new_values.iter().any(|new| new.contains("CERTIFICATE")) && has_certificate(upgrade, &place.live);
        let stays_in_cluster = upgrade.leaving().iter().any(|it| it.id == *id && facts.outlives_the_release(it));
        return !is_renewed_key && (generates_anew || !stays_in_cluster);
    };
    match replacement_of(&place.live, value, applied) {
        Some(next) if is_newly_generated(upgrade, next) => true,
        // Anything else that differs between renders, such as a time or ciphertext, was judged before this last check.
        _ if generated.differs_between_renders(id, &place.path)
            && !is_newly_generated(upgrade, applied)
            && applied.lines().count() >= place.live.lines().count() =>
        {
            false
        }
        None => generates_anew || applied.lines().count() < place.live.lines().count(),
        // The new text may come from an object outside the release, which the template reads with `lookup`.
        Some(_) if !outside_lookups.is_empty() => false,
        Some(next) => {
            next.is_empty() || (is_same_chart && (!own_lookups.is_empty() || sources.in_chart.contains(next)))
        }
    }
}

/// The sources other than a random function from which a deployed value can have come.
struct WrittenSources {
    in_values: WrittenTexts,
    in_chart: WrittenTexts,
    /// The template files of the old chart that could not generate anything.
    fixed: HashSet<String>,
}

impl WrittenSources {
    fn of(old: &Release) -> Self {
        let charts = old.chart.iter();
        let templates = charts.flat_map(|chart| {
            chart.templates.iter().map(|file| (format!("{}/{}", chart.metadata.name, file.name), file.text()))
        });
        let fixed = fixed_files(&Vec::from_iter(templates));
        Self { in_values: WrittenTexts::by_user([old]), in_chart: WrittenTexts::in_chart(Some(old)), fixed }
    }

    /// Tells whether the old chart may have generated the value. It has not if the value is part of an object's name,
    /// comes from a template that generates nothing, or is written in the old values or the old chart.
    fn may_have_generated(&self, upgrade: &PlannedUpgrade, place: &Place, value: &str) -> bool {
        let is_in_a_name = upgrade.facts.old.objects.iter().any(|object| contains_value(&object.id.name, value));
        !is_in_a_name
            && !self.fixed.contains(&*place.object.source)
            && !self.in_values.contains(value)
            && !self.in_chart.contains(value)
    }
}

/// Tells whether the text is a private key whose certificate is deployed too.
fn has_certificate(upgrade: &PlannedUpgrade, text: &str) -> bool {
    let data = upgrade.facts.old.objects.iter().filter(|object| object.id.has_data()).flat_map(|object| object.data());
    let texts = Vec::from_iter(data.map(|(_, bytes)| String::from_utf8_lossy(&bytes).into_owned()));
    let certificates = || texts.iter().flat_map(|text| pem::blocks(text));
    pem::blocks(text).any(|key| certificates().any(|block| pem::is_key_of(key.as_str(), block.as_str())))
}
