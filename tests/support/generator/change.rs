//! What can happen to the chart, the values and the cluster between the install and the upgrade.

use fastrand::Rng;

use super::case::{ByHand, Case};
use super::chart::{Draw, Route};
use super::place::{Form, Site};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    VersionBump,
    NewSetting,
    NewComment,
    TextAroundDraws,
    AddedDraw,
    AddedAlias,
    MovedLines,
    LongerDraw,
    UnrelatedValue,
    HostBesideDraws,
    DigestInput,
    ListReordered,
    ListExtended,
    ListShortened,
    PasswordGiven,
    PasswordWithdrawn,
    RotationSwitch,
    RotatedByHand,
    LookedUpObject,
    SecretDeleted,
}

use Change::*;

/// Those that few charts allow stand twice, and so do the most usual.
pub const CHANGES: &[Change] = &[
    VersionBump,
    VersionBump,
    NewSetting,
    NewComment,
    TextAroundDraws,
    AddedDraw,
    AddedAlias,
    AddedAlias,
    MovedLines,
    LongerDraw,
    UnrelatedValue,
    UnrelatedValue,
    HostBesideDraws,
    DigestInput,
    DigestInput,
    ListReordered,
    ListReordered,
    ListExtended,
    ListExtended,
    ListShortened,
    PasswordGiven,
    PasswordWithdrawn,
    PasswordWithdrawn,
    RotationSwitch,
    RotatedByHand,
    RotatedByHand,
    LookedUpObject,
    LookedUpObject,
    SecretDeleted,
];

impl Change {
    /// None, with nothing changed, if the case has nothing for this change to act on.
    pub fn apply(self, case: &mut Case, random: &mut Rng) -> Option<()> {
        let (old, new) = (&case.old, &mut case.new);
        let has_form = |test: fn(Form) -> bool| old.chart.draws().flat_map(|draw| &draw.places).any(|at| test(at.form));
        let has_loop = old.chart.draws().any(|draw| draw.each.is_some());
        let part = random.usize(..old.chart.parts.len());
        match self {
            VersionBump => new.chart.is_bumped = true,
            NewSetting => new.chart.has_new_setting = true,
            NewComment => new.chart.has_new_comment = true,
            TextAroundDraws if has_form(Form::has_fixed_text) => new.chart.is_reworded = true,
            AddedDraw => new.chart.parts[part].draws.insert(0, Draw::random(random, "zulu")),
            AddedAlias if old.chart.has_subchart() && old.chart.aliases == ["one"] => {
                new.chart.aliases.insert(0, "two")
            }
            MovedLines => new.chart.is_reversed = true,
            LongerDraw => new.chart.parts[part].draws.last_mut().filter(|draw| draw.source.has_length())?.length += 8,
            UnrelatedValue => new.values.level = "debug",
            HostBesideDraws if has_form(Form::escapes) => new.values.host = "replica.example.test",
            DigestInput if has_form(|form| matches!(form, Form::DigestWithValue | Form::Member(_))) => {
                new.values.input = "other.test"
            }
            ListReordered if has_loop => new.values.users.reverse(),
            ListExtended if has_loop => new.values.users.insert(random.usize(..=new.values.users.len()), "audit"),
            ListShortened if has_loop => drop(new.values.users.remove(0)),
            PasswordGiven => {
                let draw = old.chart.draws().find(|draw| draw.fallback.is_some())?;
                new.values.given.insert(draw.name, draw.source.sample(draw.length, random)?);
            }
            PasswordWithdrawn => drop(new.values.given.remove(old.values.given.keys().next()?)),
            RotationSwitch if old.chart.draws().any(|draw| draw.route == Route::ReadBack) => new.values.rotate = true,
            RotatedByHand if case.by_hand.is_none() => {
                let instance = old.instances().into_iter().find(|instance| {
                    let (draw, place) = (instance.draw, instance.draw.places[0]);
                    let is_whole_key = matches!(place.site, Site::Data | Site::StringData) && place.form == Form::Plain;
                    is_whole_key && !instance.part.is_hook && !old.values.given.contains_key(draw.name)
                })?;
                let password = instance.draw.source.sample(instance.draw.length, random)?;
                case.by_hand = Some(ByHand::Rotated { field: instance.slots[0].field.clone(), password });
            }
            LookedUpObject if old.looks_outside() => new.outside = "coral-finch",
            SecretDeleted if case.by_hand.is_none() && !old.chart.parts[part].is_hook => {
                let part = &old.chart.parts[part];
                case.by_hand = Some(ByHand::Deleted(format!("Secret/{}-{}", old.chart.scopes(part)[0], part.name)));
            }
            _ => return None,
        }
        Some(())
    }
}
