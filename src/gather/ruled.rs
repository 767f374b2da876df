//! Whether a field that a `keep:` rule names, and that no replay reproduces, can be copied from the deployed release.

use serde_json::{Map, Value};

use super::outside::{HelmAndCluster, RenderVariant};
use crate::chart::CopyInput;
use crate::cross_check::frame::Frame;
use crate::manifest::release::overlay;
use crate::random_values::{FateReason, FieldId, LocatedValues, changed_defaults, same_results};
use crate::verdict::facts::Facts;

/// By then, random values have stopped agreeing in any place.
const MOST_RENDERS: usize = 12;

/// One render's text for each of the located fields.
type Texts = Vec<Option<String>>;

pub struct Renders<'a, O> {
    outside: &'a O,
    facts: &'a Facts,
    located: &'a LocatedValues,
    /// Each with other draws than the located render.
    redrawn: Vec<Texts>,
    with_old_values: Option<Option<Texts>>,
}

impl<'a, O: HelmAndCluster> Renders<'a, O> {
    /// `facts` has Helm's own render.
    pub fn new(outside: &'a O, facts: &'a Facts, located: &'a LocatedValues) -> Self {
        let redrawn = vec![located.texts_in(&facts.new)];
        Self { outside, facts, located, redrawn, with_old_values: None }
    }

    /// It can if chance alone changes it. Otherwise the copy would undo a change of the chart or the values.
    pub fn allow_copy(&mut self, at: FieldId, deployed: &str) -> Result<(), FateReason> {
        let field = &self.located[at];
        let plain = |text: &str| self.located.object(field).id.text_at(&field.path, &text.into());
        if plain(deployed).trim().contains('\n') {
            return Err(FateReason::InFile);
        } else if !field.pattern.slots().is_empty() && field.pattern.read(deployed).is_none() {
            return Err(FateReason::TextChanges);
        }
        let (fresh, deployed) = (plain(&field.text), plain(deployed));
        let frame = loop {
            let others = self.redrawn.iter().map(|texts| texts[at.0].as_deref().map(plain));
            let texts: Option<Vec<String>> = [Some(fresh.clone())].into_iter().chain(others).collect();
            let frame = Frame::of(&texts.ok_or(FateReason::TextChanges)?);
            if frame.fits(&deployed) {
                break frame;
            } else if self.redrawn.len() == MOST_RENDERS {
                return Err(FateReason::TextChanges);
            }
            self.redrawn.push(self.render(&CopyInput::default(), RenderVariant::Same).ok_or(FateReason::NoLog)?);
        };

        // A digest hides what else went into it. The same draws with the old values show that.
        let Some(old_values) = self.old_values() else { return Ok(()) };
        if self.with_old_values.is_none() {
            self.with_old_values =
                Some(self.render(&same_results(&self.located.render.log), RenderVariant::Values(&old_values)));
        }
        let before = self.with_old_values.iter().flatten().find_map(|texts| texts[at.0].as_deref().map(plain));
        let is_edited_to_fit = |before: &str| before.contains(&frame.random_part()) && deployed.len() == fresh.len();
        before.is_some_and(|it| it == fresh || is_edited_to_fit(&it)).then_some(()).ok_or(FateReason::OtherValues)
    }

    /// If the upgrade has others. In a chart that wraps another, the defaults are the user's values.
    fn old_values(&self) -> Option<Map<String, Value>> {
        let (old, new) = (self.facts.installed(), self.facts.rendered.as_ref());
        let values = overlay(changed_defaults(old, new, |_| true), old?.values.clone());
        (values != new?.values).then_some(values)
    }

    fn render(&self, given: &CopyInput, variant: RenderVariant) -> Option<Texts> {
        let render = self.outside.render_copy(self.facts, given, variant).ok()??;
        Some(self.located.texts_in(&render.objects))
    }
}
