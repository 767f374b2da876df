//! The rule `regenerated`: a value that the chart draws afresh on every render.

#[cfg(test)]
mod tests;

use super::{checksum, variation};
use crate::manifest::Role;
use crate::verdict::case::{Case, Field};
use crate::verdict::ruling::{Changed, Excuse, Ruling, Variation};
use crate::verdict::shape::{ShapeTest, hides_its_input};
use crate::verdict::subcharts;

pub fn rule(field: &Field, case: &Case) -> Option<Ruling> {
    // A digest in a test hook that is not excused here is for the next rule.
    ruling(field, case).filter(|ruling| ruling.ground().is_none() || !checksum::may_apply(field))
}

fn ruling(field: &Field, case: &Case) -> Option<Ruling> {
    let (object, path) = (field.new, field.path());
    let in_place = object.role() == Role::Test || object.id.is_data(path) || path.last_key() == Some("caBundle");
    let inputs = case.inputs.filter(|_| in_place && field.difference.strings().is_some())?;
    let old = object.id.text_at(path, field.difference.old.as_ref()?);
    let new = object.id.text_at(path, field.difference.new.as_ref()?);
    let variation = variation::of_field(field, case);
    let is_volatile = matches!(variation, Some(Variation::Drawn(_) | Variation::Clock(_)));
    if case.is_typed(&old) || case.is_typed(&new) {
        return (!is_volatile).then(|| Ruling::changed(Changed::TypedData));
    }
    let same_inputs = inputs.same_values && inputs.same_chart == Some(true);
    let Some(trace) = &case.facts.trace else {
        return Some(Ruling::changed_unless_traced(
            variation.map_or(Changed::Unexplained, Changed::Varies),
            same_inputs,
        ));
    };
    let variation = variation.filter(|_| is_volatile && trace.shows_regeneration)?;
    let again = object.id.text_at(path, path.get(field.second?)?);

    let proven = if field.is_among(&case.facts.decided.renewed) {
        Err("--renew asks for a new value")
    } else if !inputs.same_values {
        Err("the values changed too")
    } else if !same_inputs {
        Err("the chart's templates or default values are not known to be as deployed")
    } else if subcharts::may_have_moved(case.facts, &object.source) {
        Err("the version of a subchart may have moved, and no record holds the templates of the deployed one")
    } else if again == old {
        Err("only with the clock as it is now, so a rotation is due")
    } else if case.facts.has_to_exist(object) && case.facts.live_object(&object.id).is_none() {
        Err("the object was not seen in the cluster")
    } else if hides_its_input(case.facts, field.position, path) {
        Err("it holds a hash that cannot be verified, since the chart reshapes it or its function is not traced")
    } else {
        ShapeTest { facts: case.facts, trace, role: object.role() }.compare(&old, &new, &again)
    };
    let proven = match proven {
        Ok(()) if case.is_related_otherwise(field) => {
            Err("the deployed value is tied to others otherwise than the fresh one")
        }
        proven => proven,
    };
    Some(match proven {
        Ok(()) => Ruling::Excused(Excuse::Regenerated(variation)),
        Err(doubt) => Ruling::changed(Changed::NotRegenerated(variation, doubt)),
    })
}
