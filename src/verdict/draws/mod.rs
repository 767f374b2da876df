//! The values that a chart draws anew on each render: where each stands, what is deployed in its place, and how
//! they are related. One draw can stand in many fields, and one field can hold many draws.

mod links;
pub mod pattern;
mod split;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde_json::Value;

use super::facts::Facts;
use super::templates::code_behind;
use crate::manifest::diff::{Difference, Items, differences};
use crate::manifest::{Object, Path, Role, partners};
pub use links::Link;
use pattern::{Reading, TextPattern};
use split::Splitter;
pub use split::{Draw, SHORTEST_SOUGHT};

/// A field that holds draws.
pub struct Place {
    /// That of the object in the render.
    pub position: usize,
    pub path: Path,
    pub pattern: TextPattern,
    /// The field as it is deployed, and the draws that were found in that.
    pub deployed: Option<String>,
    pub readings: Vec<Reading>,
}

#[derive(Default)]
pub struct Draws {
    pub draws: Vec<Draw>,
    pub places: Vec<Place>,
    pub links: Vec<Link>,
    /// What differs between the renders and is no text: a number, a key, or with an empty path an object's name.
    pub unread: Vec<(usize, Path)>,
}

impl Draws {
    pub fn of(facts: &Facts) -> Self {
        let Some(trace) = &facts.trace else { return Self::default() };
        let (mut fields, mut unread) = (Vec::new(), Vec::new());
        for (position, object) in facts.new.objects.iter().enumerate() {
            match trace.second(position) {
                None => unread.push((position, Path::default())),
                Some(second) if second.canonical == object.canonical => {}
                Some(second) => {
                    let items = if object.role() == Role::Test { Items::ByPosition } else { Items::ByName };
                    for difference in differences(&object.stored_tree(), &second.stored_tree(), items) {
                        match difference.strings() {
                            Some(_) => fields.push((position, difference)),
                            None => unread.push((position, difference.path)),
                        }
                    }
                }
            }
        }
        let split_all = |splitter: &mut Splitter| {
            let split = fields.iter().filter_map(|(position, difference)| {
                let (first, second) = difference.strings()?;
                let (object, path) = (&facts.new.objects[*position], &difference.path);
                splitter.escapes_for_urls =
                    code_behind(&trace.templates, &object.source, path.last_key()).contains("urlquery");
                let is_encoded = is_base64(object, path);
                Some(if is_encoded { splitter.encoded(first, second) } else { splitter.plain(first, second) })
            });
            split.collect::<Vec<_>>()
        };
        // The first pass finds the draws that stand alone, by which the second splits those that run together.
        let mut splitter = Splitter::default();
        split_all(&mut splitter);
        let mut splitter = Splitter::knowing(splitter.draws);
        let patterns = split_all(&mut splitter);

        let deployed_at = partners(&facts.old, &facts.new);
        let place = |((position, difference), pattern): ((usize, Difference), TextPattern)| {
            let tree = deployed_at[position].map(|at| facts.old.objects[at].stored_tree());
            let deployed = tree.as_ref().and_then(|tree| difference.path.get(tree)).and_then(Value::as_str);
            let readings = deployed.map(|text| pattern.find(text)).unwrap_or_default();
            Place { position, path: difference.path, pattern, deployed: deployed.map(str::to_owned), readings }
        };
        let places = fields.into_iter().zip(patterns).map(place).collect();
        Self { links: links::between(&splitter.draws), draws: splitter.draws, places, unread }
    }

    /// For each draw, the lowest number among the draws that links or `more` pairs tie it to, directly or not.
    pub fn groups(&self, more: &[[usize; 2]]) -> Vec<usize> {
        let mut groups: Vec<usize> = (0..self.draws.len()).collect();
        for pair in self.links.iter().map(|link| &link.between).chain(more) {
            let [one, other] = pair.map(|draw| groups[draw]);
            if one != other {
                groups.iter_mut().filter(|group| **group == one.max(other)).for_each(|group| *group = one.min(other));
            }
        }
        groups
    }

    /// For each draw, the values that are deployed in its places. Hooks that only an install runs are left out:
    /// they are stored, but nothing applies them again.
    pub fn deployed_values(&self, facts: &Facts) -> Vec<BTreeSet<&str>> {
        let mut values = vec![BTreeSet::new(); self.draws.len()];
        for place in self.places.iter().filter(|place| !facts.new.objects[place.position].runs_at_install_only()) {
            for (draw, value) in &place.readings {
                values[*draw].insert(value.as_str());
            }
        }
        values
    }

    /// The draws whose deployed values do not stand in a relation that the fresh ones do.
    pub fn with_broken_relations(&self, deployed: &[BTreeSet<&str>]) -> BTreeSet<usize> {
        let is_broken = |link: &&Link| match link.between.map(|draw| deployed[draw].first()) {
            [Some(one), Some(other)] => !link.holds_for([one, other]),
            _ => false,
        };
        let split = (0..deployed.len()).filter(|draw| deployed[*draw].len() > 1);
        self.links.iter().filter(is_broken).flat_map(|link| link.between).chain(split).collect()
    }

    /// The fields whose deployed values are related otherwise than the fresh ones, by more or by less.
    pub fn related_otherwise(&self, facts: &Facts) -> Vec<(usize, Path)> {
        let deployed = self.deployed_values(facts);
        let mut odd = self.with_broken_relations(&deployed);
        let distinct = |draw: &usize| self.draws[*draw].first.len() >= SHORTEST_SOUGHT && !self.draws[*draw].is_time();
        let sought: Vec<usize> = (0..deployed.len()).filter(distinct).collect();
        let was_one_with = |one: usize, other: usize| one != other && !deployed[one].is_disjoint(&deployed[other]);
        odd.extend(sought.iter().filter(|one| sought.iter().any(|other| was_one_with(**one, *other))));
        let places = self.places.iter().filter(|place| place.pattern.draws().iter().any(|draw| odd.contains(draw)));
        places.map(|place| (place.position, place.path.clone())).collect()
    }
}

fn is_base64(object: &Object, path: &Path) -> bool {
    object.id.is_data(path)
        && (path.starts_with(&["binaryData"]) || (object.id.is_secret() && path.starts_with(&["data"])))
}
