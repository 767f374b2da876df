//! This module keeps the trailing newline of a credential as it is deployed.
//!
//! If a value is the last thing in its document, in a block such as `password: |`, then whether it ends in a newline
//! depends on the version of Helm, and on whether a post-renderer ran.

use super::edit::Edit;
use crate::manifest::{Logged, Manifest, Partners};
use crate::random_values::{Decision, OldChart, Outcome, RecoveredValues, text_in};

/// Returns the edits that give a kept credential in `judged` its deployed bytes, where it is such a last block and
/// differs only in trailing white space.
pub fn as_deployed(
    recovered: &RecoveredValues,
    decision: &Decision,
    old_chart: &OldChart,
    judged: &Manifest,
) -> Vec<Edit> {
    let located = recovered.located;
    let in_judged = Partners::<Logged>::new(&located.render.objects, judged);
    let edit = |at| {
        let (field, deployed) = (&located[at], recovered[at].text.as_ref()?);
        let object = in_judged.object(field.position)?;
        let text = text_in(&object.stored_tree(), &field.path)?;
        let [new, old] = [&text, deployed].map(|it| object.id.text_at(&field.path, &it.as_str().into()));
        let differs_only_at_end = new != old && new.trim_end() == old.trim_end();
        let is_kept =
            || decision.fates.iter().any(|it| it.is_at(&object.id, &field.path) && it.outcome == Outcome::Kept);
        // If the new chart has edited the template, the change may be intended.
        let is_meant = old_chart.rewritten.contains(&*object.source);
        (differs_only_at_end && is_kept() && !is_meant && is_last_block(&object.document, &new))
            .then(|| Edit::of_stored_text(object, &field.path, &text, deployed))
    };
    located.field_ids().filter_map(edit).collect()
}

/// Tells whether the document ends in this value, as a block that does not strip its last newline.
fn is_last_block(document: &str, value: &str) -> bool {
    let mut lines = document.trim_end().lines().rev();
    value.trim_end().lines().rev().all(|expected| lines.next().is_some_and(|line| line.trim() == expected.trim()))
        && lines.next().is_some_and(|header| header.trim_end().trim_end_matches('+').ends_with(['|', '>']))
}
