//! This module decides whether a field that a `keep:` rule names can be copied whole from the deployed release.
//!
//! A value is normally kept by a replay: a rewritten copy of the chart renders, and its random calls return the
//! deployed results. That cannot reproduce a field such as the digest of a random value that was never stored. Copying
//! such a field is safe only if it undoes no change of the chart or the values.

use serde_json::{Map, Value};

use super::helm_and_cluster::{HelmAndCluster, RenderVariant};
use crate::chart::CopyInput;
use crate::cross_check::frame::SharedText;
use crate::manifest::release::overlay;
use crate::random_values::{FateReason, FieldId, LocatedValues, changed_defaults, same_results};
use crate::verdict::facts::Facts;

/// How many renders are compared at most. Among so many, random values no longer agree in any place by chance.
const MOST_RENDERS: usize = 12;

/// One render's text for each of the located fields, or `None` where it lacks the field.
type FieldTexts = Vec<Option<String>>;

/// The check of whether fields can be copied, with the renders that it has made so far. All fields share them.
pub struct FieldCopyCheck<'a, O> {
    helm_and_cluster: &'a O,
    facts: &'a Facts,
    located: &'a LocatedValues,
    /// The renders that have other random values than the located render.
    with_other_random_values: Vec<FieldTexts>,
    /// The render with the located render's random values and the user's old values. It is `None` until it is needed,
    /// and `Some(None)` if it failed.
    with_old_values: Option<Option<FieldTexts>>,
}

impl<'a, O: HelmAndCluster> FieldCopyCheck<'a, O> {
    /// Returns a check that has rendered nothing yet. In `facts`, `new` has to be Helm's own render.
    pub fn new(helm_and_cluster: &'a O, facts: &'a Facts, located: &'a LocatedValues) -> Self {
        let with_other_random_values = vec![located.texts_in(&facts.new)];
        Self { helm_and_cluster, facts, located, with_other_random_values, with_old_values: None }
    }

    /// Succeeds if the field can be copied, which it can if chance alone changes it. Otherwise copying would undo a
    /// change of the chart or the values, and the error is the reason to stop.
    pub fn allow_copy(&mut self, at: FieldId, deployed: &str) -> Result<(), FateReason> {
        let field = &self.located[at];
        let plain = |text: &str| self.located.object(field).id.text_at(&field.path, &text.into());
        if plain(deployed).trim().contains('\n') {
            return Err(FateReason::InFile);
        } else if !field.pattern.slots().is_empty() && field.pattern.read(deployed).is_none() {
            return Err(FateReason::TextChanges);
        }
        let (fresh, deployed) = (plain(&field.text), plain(deployed));
        // The frame is the text that all renders share around the random part. Renders can share more by chance, so
        // further ones are made as long as the deployed text does not fit.
        let frame = loop {
            let others = self.with_other_random_values.iter().map(|texts| texts[at.0].as_deref().map(plain));
            let texts: Option<Vec<String>> = [Some(fresh.clone())].into_iter().chain(others).collect();
            let frame = SharedText::of(&texts.ok_or(FateReason::TextChanges)?);
            if frame.fits(&deployed) {
                break frame;
            } else if self.with_other_random_values.len() == MOST_RENDERS {
                return Err(FateReason::TextChanges);
            }
            self.with_other_random_values
                .push(self.render(&CopyInput::default(), RenderVariant::Same).ok_or(FateReason::NoLog)?);
        };

        // A digest hides what else went into it. A render with the same random values and the old values shows whether
        // the new values change it.
        let Some(old_values) = self.old_values() else { return Ok(()) };
        if self.with_old_values.is_none() {
            self.with_old_values =
                Some(self.render(&same_results(&self.located.render.log), RenderVariant::Values(&old_values)));
        }
        let before = self.with_old_values.iter().flatten().find_map(|texts| texts[at.0].as_deref().map(plain));
        let is_edited_to_fit = |before: &str| before.contains(&frame.random_part()) && deployed.len() == fresh.len();
        if before.is_some_and(|it| it == fresh || is_edited_to_fit(&it)) {
            Ok(())
        } else {
            Err(FateReason::OtherValues)
        }
    }

    /// Returns the old values, or `None` if the upgrade has the same. They include the old defaults that have changed,
    /// because in a chart that wraps another, the defaults are the user's values.
    fn old_values(&self) -> Option<Map<String, Value>> {
        let (old, new) = (self.facts.installed(), self.facts.rendered.as_ref());
        let values = overlay(changed_defaults(old, new, |_| true), old?.values.clone());
        (values != new?.values).then_some(values)
    }

    /// Renders the copy, and returns its text for each located field. Returns `None` if it does not render.
    fn render(&self, given: &CopyInput, variant: RenderVariant) -> Option<FieldTexts> {
        let render = self.helm_and_cluster.render_copy(self.facts, given, variant).ok()??;
        Some(self.located.texts_in(&render.objects))
    }
}
