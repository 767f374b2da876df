//! Keeping the end of a credential that stands last in its document, in a block such as `password: |`.
//!
//! Whether that value ends in a newline depends on the version of Helm, and on whether a post-renderer ran.

use super::edit::Edit;
use crate::manifest::{Logged, Manifest, Partners};
use crate::random_values::{Decision, OldChart, Outcome, RecoveredValues, text_in};

/// Returns the edits that give each such value in `judged` its deployed bytes, if it is kept.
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
        let [own, old] = [&text, deployed].map(|it| object.id.text_at(&field.path, &it.as_str().into()));
        let ends_otherwise = own != old && own.trim_end() == old.trim_end();
        let is_kept =
            || decision.fates.iter().any(|it| it.is_at(&object.id, &field.path) && it.outcome == Outcome::Kept);
        // A template that is edited may mean the change.
        let is_meant = old_chart.rewritten.contains(&*object.source);
        (ends_otherwise && is_kept() && !is_meant && is_last_block(&object.document, &own))
            .then(|| Edit::of_stored_text(object, &field.path, &text, deployed))
    };
    located.field_ids().filter_map(edit).collect()
}

/// Tells whether the document ends in this value, as a block that does not strip its last newline.
fn is_last_block(document: &str, value: &str) -> bool {
    let mut lines = document.trim_end().lines().rev();
    value.trim_end().lines().rev().all(|own| lines.next().is_some_and(|line| line.trim() == own.trim()))
        && lines.next().is_some_and(|header| header.trim_end().trim_end_matches('+').ends_with(['|', '>']))
}
